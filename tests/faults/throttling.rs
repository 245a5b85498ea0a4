//! The server answers 429, and asks to be tried again later.

use std::collections::HashSet;

use serde_json::json;

use crate::lab::{AT_FIRST, Lab, answer_first, fronted, gaps, states};
use crate::support::{Gateway, Reaction, RecordedRequest, eventually, path_of};

/// Answers 429 to the first request of each sort, as `sort_of` tells them apart.
fn throttle_each_once(
    gateway: &Gateway,
    sort_of: impl Fn(&RecordedRequest) -> Option<String> + Send + 'static,
    rest: Reaction,
) {
    let mut met = HashSet::new();
    gateway.set_rule(move |seen| {
        if sort_of(seen).is_some_and(|sort| met.insert(sort)) { Reaction::Throttle(Some(1)) } else { rest.clone() }
    });
}

fn is_paused(lab: &Lab) -> bool {
    lab.server.get(&lab.upgrade("busy", 1).cluster()).expect("the cluster")["spec"]["paused"] == true
}

pub fn one_429_is_waited_out_on_every_read() {
    let (lab, gateway) = fronted();
    let sandbox = lab.via(gateway.url());
    let path = |seen: &RecordedRequest| Some(format!("{} {}", seen.path, seen.is_probe()));
    // The second round is for a server that is asked group by group.
    for rest in [Reaction::Forward, Reaction::ForwardPlainly] {
        throttle_each_once(&gateway, path, rest);
        let ran = lab.snapshot(&sandbox).exits(0);
        assert_eq!((states(&ran.json()), ran.stderr.as_str()), (AT_FIRST.to_vec(), ""));
        assert_eq!(ran.json()["sources"][0]["user"], json!("admin"));
    }
    throttle_each_once(&gateway, path, Reaction::Forward);
    sandbox.run(&["doctor", "-n", &lab.namespace]).exits(0).prints("none is missing");
    assert!(gateway.count(|seen| seen.is_for("selfsubjectaccessreviews")) > 1);
}

pub fn one_429_is_waited_out_on_every_step_of_a_write() {
    let (lab, gateway) = fronted();
    let target = path_of(&lab.upgrade("busy", 1).cluster());
    let step = move |seen: &RecordedRequest| {
        let is_fresh_list = seen.is_list_of("machines") && !seen.query.contains("resourceVersion");
        (seen.path == target || is_fresh_list).then(|| format!("{} {} {}", seen.method, seen.path, seen.is_write()))
    };
    throttle_each_once(&gateway, step, Reaction::Forward);
    lab.via(gateway.url()).run(&["pause", "busy", "-n", &lab.namespace, "--yes"]).exits(0).prints("sent");
    assert!(is_paused(&lab));
    let writes: Vec<_> =
        gateway.requests().into_iter().filter(RecordedRequest::is_write).map(|seen| seen.body).collect();
    assert!(matches!(&writes[..], [throttled, sent] if throttled == sent), "{writes:?}");
}

pub fn one_429_on_a_watch_leaves_no_gap() {
    let (lab, gateway) = fronted();
    let monitor = lab.monitor(lab.via(gateway.url()));
    let is_watch = |seen: &RecordedRequest| seen.is_watch() && seen.is_for("machines");
    answer_first(&gateway, 1, Reaction::Throttle(Some(1)), is_watch);
    let before = gateway.count(is_watch);
    eventually("a second try", || (gateway.count(is_watch) >= before + 2).then_some(()));
    assert_eq!(gaps(&monitor.settles_on(&AT_FIRST), "busy"), [""; 0]);
}

pub fn the_wait_is_bounded_and_nothing_is_written() {
    for (retry_after, tries) in [(Some(0), 11), (Some(3600), 1), (None, 1)] {
        let (lab, gateway) = fronted();
        answer_first(&gateway, usize::MAX, Reaction::Throttle(retry_after), RecordedRequest::is_write);
        lab.via(gateway.url()).run(&["pause", "busy", "-n", &lab.namespace, "--yes"]).exits(1).prints("429");
        assert_eq!((gateway.count(RecordedRequest::is_write), is_paused(&lab)), (tries, false), "{retry_after:?}");
    }
}
