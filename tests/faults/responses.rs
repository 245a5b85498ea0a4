//! The server is there, but refuses, expires or garbles some of its answers.

use std::time::Duration;

use serde_json::json;

use crate::fixture::{Fixture, INITIAL_STATES, gaps, list, react_to_first, states, with_gateway};
use crate::support::{ApiServer, Crd, Proxy, Reaction, RecordedRequest, Sandbox, eventually};

pub fn a_410_as_the_status_leads_to_a_new_list() {
    lists_again_after(Reaction::Refuse(410));
}

pub fn a_410_as_an_event_leads_to_a_new_list() {
    let event =
        json!({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}});
    lists_again_after(Reaction::Body(format!("{event}\n")));
}

fn lists_again_after(expired: Reaction) {
    let (fixture, gateway) = with_gateway();
    let monitor = fixture.monitor(fixture.via(gateway.url()));
    let _row = monitor.keep_row("busy");
    let (server, done, mut expired) = (fixture.server.clone(), fixture.upgrade("done", 0).cluster(), Some(expired));
    gateway.set_rule(move |request| {
        // No watch is open just now, so only a list can show that the cluster has gone.
        let answer = expired.take_if(|_| request.is_watch() && request.is_for("clusters"));
        answer.inspect(|_| server.delete(&done)).unwrap_or(Reaction::Forward)
    });
    assert_eq!(gaps(&monitor.wait_for_states(&[("busy", "upgrading")]), "busy"), ["lost", "live"]);
}

pub fn an_expired_continue_token_leaves_nothing_of_the_first_page_behind() {
    let (fixture, gateway) = with_gateway();
    let mut first_page = Some(list(&[fixture.upgrade("ghost", 0).cluster()], "1", "next page"));
    gateway.set_rule(move |request| match first_page.take_if(|_| request.is_list_of("clusters")) {
        Some(page) => page,
        None if request.query.contains("continue=next+page") => Reaction::Refuse(410),
        None => Reaction::Forward,
    });
    assert_eq!(states(&fixture.snapshot(&fixture.via(gateway.url())).exits(0).json()), INITIAL_STATES);
    assert_eq!(gateway.count(|request| request.query.contains("continue=")), 1);
}

pub fn a_cache_that_lags_does_not_turn_the_clock_back() {
    let (fixture, gateway) = with_gateway();
    let monitor = fixture.monitor(fixture.via(gateway.url()));
    let _row = monitor.keep_row("busy");
    let mut expired = Some(Reaction::Refuse(410));
    gateway.set_rule(move |request| match expired.take_if(|_| request.is_watch() && request.is_for("clusters")) {
        Some(answer) => answer,
        None if request.is_list_of("clusters") && request.query.contains("resourceVersion=0") => list(&[], "1", ""),
        None => Reaction::Forward,
    });
    let is_most_recent =
        |request: &RecordedRequest| request.is_list_of("clusters") && !request.query.contains("resourceVersion");
    eventually("a most recent list", || (gateway.count(is_most_recent) > 0).then_some(()));
    monitor.wait_for_states(&INITIAL_STATES);
}

pub fn a_steady_503_for_one_kind_is_named_and_the_others_carry_on() {
    let (fixture, gateway) = with_gateway();
    react_to_first(&gateway, usize::MAX, Reaction::Refuse(503), |request| request.is_for("machines"));
    let monitor = fixture.open(fixture.via(gateway.url()));
    monitor.terminal.wait_for("lab live");
    monitor.terminal.wait_for("503");
    assert!(states(&monitor.fleet()).contains(&("done", "unknown")));

    fixture.add("new", 0);
    monitor.until("the new cluster", |fleet| states(fleet).contains(&("new", "unknown")));
    assert_eq!(gateway.count(|request| request.is_list_of("clusters")), 1);

    gateway.heal();
    monitor.wait_for_states(&[INITIAL_STATES[0], INITIAL_STATES[1], ("new", "up-to-date")]);
}

pub fn a_steady_503_for_everything_is_stale() {
    let (fixture, gateway) = with_gateway();
    let monitor = fixture.monitor(fixture.via(gateway.url()));
    gateway.set_rule(|_| Reaction::Refuse(503));
    let fleet = monitor.until("the cause", |fleet| {
        fleet["sources"][0]["message"].as_str().is_some_and(|message| message.starts_with("the server answered 503"))
    });
    assert_eq!((&fleet["sources"][0]["state"], states(&fleet)), (&json!("stale"), INITIAL_STATES.to_vec()));
    gateway.heal();
    monitor.wait_for_states(&INITIAL_STATES);
}

pub fn a_failing_optional_kind_leaves_the_source_complete() {
    let (fixture, gateway) = with_gateway();
    react_to_first(&gateway, usize::MAX, Reaction::Refuse(503), |request| request.is_for("events"));
    assert_eq!(
        states(&fixture.snapshot(&fixture.via(gateway.url())).exits(0).prints("cannot list events").json()),
        INITIAL_STATES
    );
}

pub fn a_slow_first_list_is_waited_for_and_a_hung_optional_kind_is_not() {
    let (fixture, gateway) = with_gateway();
    gateway.set_rule(|request| match request {
        _ if request.is_list_of("kubeadmcontrolplanes") => Reaction::Delay(Duration::from_secs(13)),
        _ if request.is_for("events") => Reaction::Delay(Duration::from_hours(1)),
        _ => Reaction::Forward,
    });
    let monitor = fixture.open(fixture.via(gateway.url()));
    let early = monitor.until("the first rows", |fleet| states(fleet).len() == 2);
    assert_eq!((&early["sources"][0]["state"], states(&early)[1]), (&json!("syncing"), ("done", "unknown")));
    let warnings = monitor.wait_for_states(&INITIAL_STATES)["sources"][0]["warnings"].to_string();
    assert!(warnings.contains(&format!("cannot list events in {}: no answer", fixture.namespace)), "{warnings}");
    assert_eq!(gateway.count(|request| request.is_list_of("kubeadmcontrolplanes")), 1);
}

pub fn a_compressed_list_is_read() {
    let fixture = Fixture::new();
    // The server compresses only large answers.
    fixture.server.patch(&fixture.upgrade("done", 0).worker(0), &json!({"spec": {"extra": "x".repeat(200_000)}}));
    let proxy = Proxy::http(fixture.server.port());
    let sandbox = Sandbox::new(&fixture.server.kubeconfig().with("cluster", &json!({"proxy-url": proxy.url()})));
    assert_eq!(states(&fixture.snapshot(&sandbox).exits(0).json()), INITIAL_STATES);
}

pub fn an_incomplete_list_never_reads_as_an_empty_one() {
    let (fixture, gateway) = with_gateway();
    for body in ["<html>Please log in</html>", r#"{"metadata":{},"items":[{"metadata":{"name":"a"}},"#, "{}"] {
        react_to_first(&gateway, usize::MAX, Reaction::Body(body.to_owned()), |request| request.is_for("machines"));
        let snapshot = fixture.snapshot(&fixture.via(gateway.url())).exits(5).prints("cannot list machines").json();
        assert!(states(&snapshot).contains(&("done", "unknown")), "{body}");

        react_to_first(&gateway, usize::MAX, Reaction::Body(body.to_owned()), |_| true);
        fixture.snapshot(&fixture.via(gateway.url())).exits(5).prints("not from a Kubernetes API server");
    }
}

pub fn a_server_without_aggregated_discovery_is_asked_group_by_group() {
    let (fixture, gateway) = with_gateway();
    gateway.set_rule(|_| Reaction::ForwardPlainly);
    assert_eq!(states(&fixture.snapshot(&fixture.via(gateway.url())).exits(0).json()), INITIAL_STATES);
    assert_eq!(gateway.count(|request| request.path == "/apis/cluster.x-k8s.io/v1beta2"), 1);
}

pub fn a_broken_aggregated_api_is_named_and_not_taken_for_absent() {
    let server = ApiServer::bare(&[]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    // No such Service exists, so the server has nowhere to send these requests.
    let api = json!({
        "apiVersion": "apiregistration.k8s.io/v1",
        "kind": "APIService",
        "metadata": {"name": "v1beta1.core.gardener.cloud"},
        "spec": {
            "group": "core.gardener.cloud",
            "version": "v1beta1",
            "service": {"namespace": "default", "name": "absent"},
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        },
    });
    server.apply(&api);
    let fixture = Fixture::on(server);
    let sandbox = fixture.via(&fixture.server.url());
    let output =
        eventually("discovery to list it", || Some(fixture.snapshot(&sandbox)).filter(|output| output.code != Some(0)));
    assert_eq!(states(&output.exits(5).prints("cannot list shoots.core.gardener.cloud").json()), INITIAL_STATES);
    sandbox.run(&["doctor"]).exits(5).prints("shoots.core.gardener.cloud is unavailable");

    let monitor = fixture.open(sandbox);
    monitor.terminal.wait_for("lab live, partial");
    monitor.terminal.send("6");
    monitor.terminal.wait_for("shoots.core.gardener.cloud");
    fixture.server.delete(&api);
    monitor.wait_for_states(&INITIAL_STATES);
}
