//! A namespace, a kind, a page or an API group cannot be read, and must not be taken for empty.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::fixture::{Fixture, INITIAL_STATES, Monitor, READ, list, react_to_first, states, with_gateway};
use crate::support::{Crd, Reaction, RecordedRequest, Upgrade};

pub fn a_namespace_that_does_not_exist_is_named() {
    let fixture = Fixture::new();
    let (sandbox, absent) = (fixture.via(&fixture.server.url()), format!("{}-absent", fixture.namespace));
    let named = format!("the namespace `{absent}` does not exist");
    let both = ["-n", &fixture.namespace, "-n", &absent];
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
    let (unable_to_ask, _) = fixture.user_with(READ, &resources);
    assert!(!unable_to_ask.run(&["status", "-n", &absent]).exits(0).stderr.contains("does not exist"));

    let monitor = Monitor { terminal: sandbox.terminal(&both), sandbox };
    monitor.terminal.wait_for("lab live, partial");
    monitor.terminal.wait_for(&named);
    fixture.server.apply_all(&Upgrade::new(&absent, "late", 1).objects());
    monitor.terminal.send("\x12");
    monitor.wait_for_states(&[INITIAL_STATES[0], INITIAL_STATES[1], ("late", "upgrading")]);
}

type Fault = fn(&RecordedRequest) -> Option<Reaction>;

const CONTROL_PLANE_API: &str = "/apis/controlplane.cluster.x-k8s.io/v1beta2";

/// Each fault comes with the resource that must be named. Discovery is per group, so that one group can fail.
const FAULTS: [(&str, Fault); 6] = [
    ("machines", |request| request.is_list_of("machines").then_some(Reaction::Refuse(500))),
    ("machines", |request| {
        let is_second_page = request.query.contains("continue=");
        request
            .is_list_of("machines")
            .then(|| if is_second_page { Reaction::Refuse(500) } else { list(&[], "1", "next") })
    }),
    ("kubeadmcontrolplanes", |request| request.is_list_of("kubeadmcontrolplanes").then_some(Reaction::Refuse(403))),
    ("kubeadmcontrolplanes", |request| request.is_list_of("kubeadmcontrolplanes").then_some(Reaction::Refuse(404))),
    ("controlplane.cluster.x-k8s.io", |request| {
        request.path.starts_with(CONTROL_PLANE_API).then_some(Reaction::Refuse(503))
    }),
    ("controlplane.cluster.x-k8s.io", |request| {
        request.path.starts_with(CONTROL_PLANE_API).then(|| Reaction::Body("{}".to_owned()))
    }),
];

pub fn the_watches_leave_out_no_kind_page_or_group() {
    let (fixture, gateway) = with_gateway();
    for (resource, fault) in FAULTS {
        gateway.set_rule(move |request| fault(request).unwrap_or(Reaction::ForwardPlainly));
        let monitor = fixture.open(fixture.via(gateway.url()));
        let once = fixture.snapshot(&monitor.sandbox).exits(5).json();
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
    let (fixture, gateway) = with_gateway();
    let sandbox = fixture.via(gateway.url());
    let (gate, roll) = (["wait", "done", "--timeout", "0s"], ["maintain", "done", "--pool", "done-cp", "--yes"]);
    let run = |command: &[&str], fault: Fault| {
        let (mut discoveries, was_hit) = (0, Arc::new(AtomicBool::new(false)));
        let hit = Arc::clone(&was_hit);
        gateway.set_rule(move |request| {
            discoveries += usize::from(request.path == "/apis");
            let answer = fault(request).filter(|_| discoveries > 1 && !request.is_watch() && !request.is_probe());
            hit.fetch_or(answer.is_some(), Ordering::Relaxed);
            answer.unwrap_or(Reaction::ForwardPlainly)
        });
        let output = sandbox.run(&[command, &["-n", &fixture.namespace]].concat());
        assert!(was_hit.load(Ordering::Relaxed), "{output:?}");
        output
    };
    for (resource, fault) in FAULTS {
        run(&gate, fault).exits(5);
        run(&roll, fault).exits(1).prints(resource);
    }
    run(&gate, |request| (request.path == "/apis").then_some(Reaction::Refuse(500))).exits(5).prints("500");

    // A server that has just started offers no CRDs in discovery, and yet their kinds must be read.
    run(&gate, |request| match request.path.as_str() {
        "/apis" => Some(Reaction::Body(json!({"groups": []}).to_string())),
        _ => request.is_list_of("machines").then_some(Reaction::Refuse(500)),
    })
    .exits(5)
    .prints("cannot list machines");
    assert_eq!(gateway.count(RecordedRequest::is_write), 0);
}

pub fn a_fresh_read_does_not_fall_back_where_the_watch_saw_all_namespaces() {
    let ((fixture, gateway), other) = (with_gateway(), Fixture::new());
    gateway.set_rule(|request| {
        let is_wide = request.is_list_of("clusters") && !request.path.contains("/namespaces/");
        if is_wide && !request.query.contains("resourceVersion=0") { Reaction::Refuse(403) } else { Reaction::Forward }
    });
    let [first, second] = [&fixture, &other].map(|fixture| format!("{}/done", fixture.namespace));
    let output = fixture.via(gateway.url()).run(&["pause", &first, &second, "--dry-run"]).exits(1);
    assert!(!output.prints("forbidden to list clusters").stderr.contains("is gone"));
}

pub fn a_discovery_that_keeps_failing_is_stale() {
    let (fixture, gateway) = with_gateway();
    let sandbox = fixture.via(gateway.url());
    sandbox.write("config/fleetwatch/config.toml", "watch-period = \"1s\"");
    let monitor = fixture.monitor(sandbox);
    react_to_first(&gateway, usize::MAX, Reaction::Refuse(500), |request| request.path == "/apis");
    monitor.until("the cause", |fleet| {
        let source = &fleet["sources"][0];
        source["state"] == "stale" && source["message"].to_string().contains("500")
    });
    gateway.heal();
    monitor.wait_for_states(&INITIAL_STATES);
}
