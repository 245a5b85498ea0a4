//! The server answers 429, and asks to be tried again later.

use std::collections::HashSet;

use serde_json::json;

use crate::fixture::{Fixture, INITIAL_STATES, gaps, react_to_first, states, with_gateway};
use crate::support::{Gateway, Reaction, RecordedRequest, eventually, path_of};

/// Answers 429 to the first request of each group that `group_by` returns.
fn throttle_each_once(
    gateway: &Gateway,
    group_by: impl Fn(&RecordedRequest) -> Option<String> + Send + 'static,
    rest: Reaction,
) {
    let mut met = HashSet::new();
    gateway.set_rule(move |request| {
        if group_by(request).is_some_and(|sort| met.insert(sort)) { Reaction::Throttle(Some(1)) } else { rest.clone() }
    });
}

fn is_paused(fixture: &Fixture) -> bool {
    fixture.server.get(&fixture.upgrade("busy", 1).cluster()).expect("the cluster")["spec"]["paused"] == true
}

pub fn one_429_is_waited_out_on_every_read() {
    let (fixture, gateway) = with_gateway();
    let sandbox = fixture.via(gateway.url());
    let path = |request: &RecordedRequest| Some(format!("{} {}", request.path, request.is_probe()));
    // The second round is for a server that is asked group by group.
    for rest in [Reaction::Forward, Reaction::ForwardPlainly] {
        throttle_each_once(&gateway, path, rest);
        let output = fixture.snapshot(&sandbox).exits(0);
        assert_eq!((states(&output.json()), output.stderr.as_str()), (INITIAL_STATES.to_vec(), ""));
        assert_eq!(output.json()["sources"][0]["user"], json!("admin"));
    }
    throttle_each_once(&gateway, path, Reaction::Forward);
    sandbox.run(&["doctor", "-n", &fixture.namespace]).exits(0).prints("none is missing");
    assert!(gateway.count(|request| request.is_for("selfsubjectaccessreviews")) > 1);
}

pub fn one_429_is_waited_out_on_every_step_of_a_write() {
    let (fixture, gateway) = with_gateway();
    let target = path_of(&fixture.upgrade("busy", 1).cluster());
    let step = move |request: &RecordedRequest| {
        let is_fresh_list = request.is_list_of("machines") && !request.query.contains("resourceVersion");
        (request.path == target || is_fresh_list)
            .then(|| format!("{} {} {}", request.method, request.path, request.is_write()))
    };
    throttle_each_once(&gateway, step, Reaction::Forward);
    fixture.via(gateway.url()).run(&["pause", "busy", "-n", &fixture.namespace, "--yes"]).exits(0).prints("sent");
    assert!(is_paused(&fixture));
    let writes: Vec<_> =
        gateway.requests().into_iter().filter(RecordedRequest::is_write).map(|request| request.body).collect();
    assert!(matches!(&writes[..], [throttled, sent] if throttled == sent), "{writes:?}");
}

pub fn one_429_on_a_watch_leaves_no_gap() {
    let (fixture, gateway) = with_gateway();
    let monitor = fixture.monitor(fixture.via(gateway.url()));
    let is_watch = |request: &RecordedRequest| request.is_watch() && request.is_for("machines");
    react_to_first(&gateway, 1, Reaction::Throttle(Some(1)), is_watch);
    let before = gateway.count(is_watch);
    eventually("a second try", || (gateway.count(is_watch) >= before + 2).then_some(()));
    assert_eq!(gaps(&monitor.wait_for_states(&INITIAL_STATES), "busy"), [""; 0]);
}

pub fn the_wait_is_bounded_and_nothing_is_written() {
    for (retry_after, tries) in [(Some(0), 11), (Some(3600), 1), (None, 1)] {
        let (fixture, gateway) = with_gateway();
        react_to_first(&gateway, usize::MAX, Reaction::Throttle(retry_after), RecordedRequest::is_write);
        fixture.via(gateway.url()).run(&["pause", "busy", "-n", &fixture.namespace, "--yes"]).exits(1).prints("429");
        assert_eq!((gateway.count(RecordedRequest::is_write), is_paused(&fixture)), (tries, false), "{retry_after:?}");
    }
}
