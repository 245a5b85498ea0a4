//! The server is there, but refuses, expires or garbles some of its answers.

use std::time::Duration;

use serde_json::json;

use crate::lab::{AT_FIRST, Lab, answer_first, fronted, gaps, list, states};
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
    let (lab, gateway) = fronted();
    let monitor = lab.monitor(lab.via(gateway.url()));
    let _row = monitor.keep_row("busy");
    let (server, done, mut expired) = (lab.server.clone(), lab.upgrade("done", 0).cluster(), Some(expired));
    gateway.set_rule(move |seen| {
        // No watch is open just now, so only a list can show that the cluster has gone.
        let answer = expired.take_if(|_| seen.is_watch() && seen.is_for("clusters"));
        answer.inspect(|_| server.delete(&done)).unwrap_or(Reaction::Forward)
    });
    assert_eq!(gaps(&monitor.settles_on(&[("busy", "upgrading")]), "busy"), ["lost", "live"]);
}

pub fn an_expired_continue_token_leaves_nothing_of_the_first_page_behind() {
    let (lab, gateway) = fronted();
    let mut first_page = Some(list(&[lab.upgrade("ghost", 0).cluster()], "1", "next page"));
    gateway.set_rule(move |seen| match first_page.take_if(|_| seen.is_list_of("clusters")) {
        Some(page) => page,
        None if seen.query.contains("continue=next+page") => Reaction::Refuse(410),
        None => Reaction::Forward,
    });
    assert_eq!(states(&lab.snapshot(&lab.via(gateway.url())).exits(0).json()), AT_FIRST);
    assert_eq!(gateway.count(|seen| seen.query.contains("continue=")), 1);
}

pub fn a_cache_that_lags_does_not_turn_the_clock_back() {
    let (lab, gateway) = fronted();
    let monitor = lab.monitor(lab.via(gateway.url()));
    let _row = monitor.keep_row("busy");
    let mut expired = Some(Reaction::Refuse(410));
    gateway.set_rule(move |seen| match expired.take_if(|_| seen.is_watch() && seen.is_for("clusters")) {
        Some(answer) => answer,
        None if seen.is_list_of("clusters") && seen.query.contains("resourceVersion=0") => list(&[], "1", ""),
        None => Reaction::Forward,
    });
    let is_most_recent =
        |seen: &RecordedRequest| seen.is_list_of("clusters") && !seen.query.contains("resourceVersion");
    eventually("a most recent list", || (gateway.count(is_most_recent) > 0).then_some(()));
    monitor.settles_on(&AT_FIRST);
}

pub fn a_steady_503_for_one_kind_is_named_and_the_others_carry_on() {
    let (lab, gateway) = fronted();
    answer_first(&gateway, usize::MAX, Reaction::Refuse(503), |seen| seen.is_for("machines"));
    let monitor = lab.open(lab.via(gateway.url()));
    monitor.terminal.wait_for("lab live");
    monitor.terminal.wait_for("503");
    assert!(states(&monitor.fleet()).contains(&("done", "unknown")));

    lab.add("new", 0);
    monitor.until("the new cluster", |fleet| states(fleet).contains(&("new", "unknown")));
    assert_eq!(gateway.count(|seen| seen.is_list_of("clusters")), 1);

    gateway.heal();
    monitor.settles_on(&[AT_FIRST[0], AT_FIRST[1], ("new", "up-to-date")]);
}

pub fn a_steady_503_for_everything_is_stale() {
    let (lab, gateway) = fronted();
    let monitor = lab.monitor(lab.via(gateway.url()));
    gateway.set_rule(|_| Reaction::Refuse(503));
    let fleet = monitor.until("the cause", |fleet| {
        fleet["sources"][0]["message"].as_str().is_some_and(|message| message.starts_with("the server answered 503"))
    });
    assert_eq!((&fleet["sources"][0]["state"], states(&fleet)), (&json!("stale"), AT_FIRST.to_vec()));
    gateway.heal();
    monitor.settles_on(&AT_FIRST);
}

pub fn a_failing_detail_leaves_the_source_whole() {
    let (lab, gateway) = fronted();
    answer_first(&gateway, usize::MAX, Reaction::Refuse(503), |seen| seen.is_for("events"));
    assert_eq!(states(&lab.snapshot(&lab.via(gateway.url())).exits(0).prints("cannot list events").json()), AT_FIRST);
}

pub fn a_slow_first_list_is_waited_for_and_a_hung_detail_is_not() {
    let (lab, gateway) = fronted();
    gateway.set_rule(|seen| match seen {
        _ if seen.is_list_of("kubeadmcontrolplanes") => Reaction::Delay(Duration::from_secs(13)),
        _ if seen.is_for("events") => Reaction::Delay(Duration::from_hours(1)),
        _ => Reaction::Forward,
    });
    let monitor = lab.open(lab.via(gateway.url()));
    let early = monitor.until("the first rows", |fleet| states(fleet).len() == 2);
    assert_eq!((&early["sources"][0]["state"], states(&early)[1]), (&json!("syncing"), ("done", "unknown")));
    let warnings = monitor.settles_on(&AT_FIRST)["sources"][0]["warnings"].to_string();
    assert!(warnings.contains(&format!("cannot list events in {}: no answer", lab.namespace)), "{warnings}");
    assert_eq!(gateway.count(|seen| seen.is_list_of("kubeadmcontrolplanes")), 1);
}

pub fn a_compressed_list_is_read() {
    let lab = Lab::new();
    // The server compresses only large answers.
    lab.server.patch(&lab.upgrade("done", 0).worker(0), &json!({"spec": {"extra": "x".repeat(200_000)}}));
    let proxy = Proxy::http(lab.server.port());
    let sandbox = Sandbox::new(&lab.server.kubeconfig().with("cluster", &json!({"proxy-url": proxy.url()})));
    assert_eq!(states(&lab.snapshot(&sandbox).exits(0).json()), AT_FIRST);
}

pub fn what_is_no_whole_list_never_reads_as_an_empty_one() {
    let (lab, gateway) = fronted();
    for body in ["<html>Please log in</html>", r#"{"metadata":{},"items":[{"metadata":{"name":"a"}},"#, "{}"] {
        answer_first(&gateway, usize::MAX, Reaction::Body(body.to_owned()), |seen| seen.is_for("machines"));
        let snapshot = lab.snapshot(&lab.via(gateway.url())).exits(5).prints("cannot list machines").json();
        assert!(states(&snapshot).contains(&("done", "unknown")), "{body}");

        answer_first(&gateway, usize::MAX, Reaction::Body(body.to_owned()), |_| true);
        lab.snapshot(&lab.via(gateway.url())).exits(5).prints("not that of a Kubernetes API server");
    }
}

pub fn a_server_without_aggregated_discovery_is_asked_group_by_group() {
    let (lab, gateway) = fronted();
    gateway.set_rule(|_| Reaction::ForwardPlainly);
    assert_eq!(states(&lab.snapshot(&lab.via(gateway.url())).exits(0).json()), AT_FIRST);
    assert_eq!(gateway.count(|seen| seen.path == "/apis/cluster.x-k8s.io/v1beta2"), 1);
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
    let lab = Lab::on(server);
    let sandbox = lab.via(&lab.server.url());
    let ran = eventually("discovery to list it", || Some(lab.snapshot(&sandbox)).filter(|ran| ran.code != Some(0)));
    assert_eq!(states(&ran.exits(5).prints("cannot list shoots.core.gardener.cloud").json()), AT_FIRST);
    sandbox.run(&["doctor"]).exits(5).prints("shoots.core.gardener.cloud is unavailable");

    let monitor = lab.open(sandbox);
    monitor.terminal.wait_for("lab live, partial");
    monitor.terminal.send("6");
    monitor.terminal.wait_for("shoots.core.gardener.cloud");
    lab.server.delete(&api);
    monitor.settles_on(&AT_FIRST);
}
