//! A namespace, a kind, a page or an API group cannot be read, and must not be taken for empty.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::lab::{AT_FIRST, Lab, Monitor, READ, answer_first, fronted, list, states};
use crate::support::{Crd, Reaction, RecordedRequest, Upgrade};

pub fn a_namespace_that_does_not_exist_is_named() {
    let lab = Lab::new();
    let (sandbox, absent) = (lab.via(&lab.server.url()), format!("{}-absent", lab.namespace));
    let named = format!("the namespace `{absent}` does not exist");
    let both = ["-n", &lab.namespace, "-n", &absent];
    for command in [
        &["status"][..],
        &["snapshot"],
        &["doctor"],
        &["wait", "-l", "cluster.x-k8s.io/cluster-name=done", "--timeout", "0s"],
    ] {
        sandbox.run(&[command, &both].concat()).exits(5).prints(&named);
    }

    let plurals: Vec<_> = Crd::ALL.iter().map(Crd::plural).collect();
    let resources: Vec<_> = plurals.iter().map(String::as_str).chain(["nodes", "events", "configmaps"]).collect();
    let (unable_to_ask, _) = lab.granting(READ, &resources);
    assert!(!unable_to_ask.run(&["status", "-n", &absent]).exits(0).stderr.contains("does not exist"));

    let monitor = Monitor { terminal: sandbox.terminal(&both), sandbox };
    monitor.terminal.wait_for("lab live, partial");
    monitor.terminal.wait_for(&named);
    lab.server.apply_all(&Upgrade::new(&absent, "late", 1).objects());
    monitor.terminal.send("\x12");
    monitor.settles_on(&[AT_FIRST[0], AT_FIRST[1], ("late", "upgrading")]);
}

type Fault = fn(&RecordedRequest) -> Option<Reaction>;

const PLANES: &str = "/apis/controlplane.cluster.x-k8s.io/v1beta2";

/// Each with the resource that must be named. The server is asked group by group, so that one group can fail.
const FAULTS: [(&str, Fault); 6] = [
    ("machines", |seen| seen.is_list_of("machines").then_some(Reaction::Refuse(500))),
    ("machines", |seen| {
        let is_second_page = seen.query.contains("continue=");
        seen.is_list_of("machines").then(|| if is_second_page { Reaction::Refuse(500) } else { list(&[], "1", "next") })
    }),
    ("kubeadmcontrolplanes", |seen| seen.is_list_of("kubeadmcontrolplanes").then_some(Reaction::Refuse(403))),
    ("kubeadmcontrolplanes", |seen| seen.is_list_of("kubeadmcontrolplanes").then_some(Reaction::Refuse(404))),
    ("controlplane.cluster.x-k8s.io", |seen| seen.path.starts_with(PLANES).then_some(Reaction::Refuse(503))),
    ("controlplane.cluster.x-k8s.io", |seen| seen.path.starts_with(PLANES).then(|| Reaction::Body("{}".to_owned()))),
];

pub fn the_feed_leaves_out_no_kind_page_or_group() {
    let (lab, gateway) = fronted();
    for (resource, fault) in FAULTS {
        gateway.set_rule(move |seen| fault(seen).unwrap_or(Reaction::ForwardPlainly));
        let monitor = lab.open(lab.via(gateway.url()));
        let once = lab.snapshot(&monitor.sandbox).exits(5).json();
        let watched = monitor.until("the first lists to end", |fleet| fleet["sources"][0]["state"] == "live");
        for fleet in [once, watched] {
            let source = &fleet["sources"][0];
            assert!(source["partial"] == true && source["message"].to_string().contains(resource), "{source}");
            assert!(states(&fleet).contains(&("done", "unknown")), "{resource}");
        }
    }
}

/// The command's watch sees everything, and the fault begins with the discovery of its fresh read.
pub fn a_fresh_read_leaves_out_no_kind_page_or_group() {
    let (lab, gateway) = fronted();
    let sandbox = lab.via(gateway.url());
    let (gate, roll) = (["wait", "done", "--timeout", "0s"], ["maintain", "done", "--pool", "done-cp", "--yes"]);
    let run = |command: &[&str], fault: Fault| {
        let (mut discoveries, was_hit) = (0, Arc::new(AtomicBool::new(false)));
        let hit = Arc::clone(&was_hit);
        gateway.set_rule(move |seen| {
            discoveries += usize::from(seen.path == "/apis");
            let answer = fault(seen).filter(|_| discoveries > 1 && !seen.is_watch() && !seen.is_probe());
            hit.fetch_or(answer.is_some(), Ordering::Relaxed);
            answer.unwrap_or(Reaction::ForwardPlainly)
        });
        let ran = sandbox.run(&[command, &["-n", &lab.namespace]].concat());
        assert!(was_hit.load(Ordering::Relaxed), "{ran:?}");
        ran
    };
    for (resource, fault) in FAULTS {
        run(&gate, fault).exits(5);
        run(&roll, fault).exits(1).prints(resource);
    }
    run(&gate, |seen| (seen.path == "/apis").then_some(Reaction::Refuse(500))).exits(5).prints("500");

    // A server that has just started offers no CRDs in discovery, and yet their kinds must be read.
    run(&gate, |seen| match seen.path.as_str() {
        "/apis" => Some(Reaction::Body(json!({"groups": []}).to_string())),
        _ => seen.is_list_of("machines").then_some(Reaction::Refuse(500)),
    })
    .exits(5)
    .prints("cannot list machines");
    assert_eq!(gateway.count(RecordedRequest::is_write), 0);
}

pub fn a_fresh_read_does_not_fall_back_where_the_watch_saw_all_namespaces() {
    let ((lab, gateway), other) = (fronted(), Lab::new());
    gateway.set_rule(|seen| {
        let is_wide = seen.is_list_of("clusters") && !seen.path.contains("/namespaces/");
        if is_wide && !seen.query.contains("resourceVersion=0") { Reaction::Refuse(403) } else { Reaction::Forward }
    });
    let [first, second] = [&lab, &other].map(|lab| format!("{}/done", lab.namespace));
    let ran = lab.via(gateway.url()).run(&["pause", &first, &second, "--dry-run"]).exits(1);
    assert!(!ran.prints("forbidden to list clusters").stderr.contains("is gone"));
}

pub fn a_discovery_that_keeps_failing_is_stale() {
    let (lab, gateway) = fronted();
    let sandbox = lab.via(gateway.url());
    sandbox.write("config/fleetwatch/config.toml", "watch-period = \"1s\"");
    let monitor = lab.monitor(sandbox);
    answer_first(&gateway, usize::MAX, Reaction::Refuse(500), |seen| seen.path == "/apis");
    monitor.until("the cause", |fleet| {
        let source = &fleet["sources"][0];
        source["state"] == "stale" && source["message"].to_string().contains("500")
    });
    gateway.heal();
    monitor.settles_on(&AT_FIRST);
}
