//! The API server's cache answers, and the etcd behind it may not.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use crate::fixture::{Fixture, INITIAL_STATES, READ, gaps, react_to_first, states, with_gateway};
use crate::support::{ApiServer, Crd, Reaction, RecordedRequest, Sandbox, eventually, failed_shoot};

const HANG: Reaction = Reaction::Delay(Duration::from_hours(1));

pub fn a_frozen_etcd_is_stale_passes_no_gate_and_recovers() {
    let server = ApiServer::bare(&[]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    let fixture = Fixture::on(server);
    // This user may list in one namespace, and do nothing else.
    let user = fixture.server.new_user();
    fixture.server.grant(&user, Some(&fixture.namespace), &READ[1..], &["*"]);
    let kubeconfig =
        fixture.kubeconfig(&fixture.server.url(), &user).with("context", &json!({"namespace": fixture.namespace}));
    let monitors = [fixture.monitor(Sandbox::new(&kubeconfig)), fixture.monitor(fixture.via(&fixture.server.url()))];
    let _rows = monitors.each_ref().map(|monitor| monitor.keep_row("busy"));
    let sandbox = Sandbox::new(&kubeconfig);
    let commands = [&["status"][..], &["snapshot"], &["wait", "done", "--timeout", "0s"]];
    for command in commands {
        sandbox.run(command).exits(0);
    }

    fixture.server.freeze_etcd();
    // An answer may have been on its way just then.
    let frozen_by = Utc::now() + TimeDelta::seconds(5);
    let late = commands.map(|command| sandbox.spawn(command));
    let impatient = sandbox.spawn(&["wait", "done", "--timeout", "3s"]);
    let mut patient = sandbox.spawn(&["wait", "done"]);
    impatient.finish().exits(5);
    let [status, snapshot, _] = late.map(|command| command.finish().exits(5));
    status.prints("lab is stale").prints("etcd");
    assert!(states(&snapshot.json()).contains(&("done", "unknown")), "{snapshot:?}");
    for monitor in &monitors {
        let fleet = monitor.until("the source to be stale", |fleet| fleet["sources"][0]["state"] == "stale");
        assert!(fleet["sources"][0]["message"].to_string().contains("etcd"), "{fleet}");
        let since: DateTime<Utc> = serde_json::from_value(fleet["sources"][0]["since"].clone()).expect("a time");
        assert!(since <= frozen_by, "the cache's answers count as signs of life: {since}");
        assert!(fleet["clusters"].as_array().into_iter().flatten().all(|cluster| cluster["staleSince"].is_string()));
    }
    assert!(patient.is_running());

    fixture.server.thaw_etcd();
    patient.finish().exits(0);
    fixture.add("busy", 0);
    for monitor in &monitors {
        assert_eq!(
            gaps(&monitor.wait_for_states(&[("busy", "up-to-date"), INITIAL_STATES[1]]), "busy"),
            ["lost", "live"]
        );
    }
}

pub fn rows_appear_before_the_storage_probe_and_done_only_after_it() {
    let (fixture, gateway) = with_gateway();
    react_to_first(&gateway, usize::MAX, HANG, RecordedRequest::is_probe);
    let monitor = fixture.open(fixture.via(gateway.url()));
    let early = monitor.until("the first rows", |fleet| states(fleet).len() == 2);
    assert_eq!((&early["sources"][0]["state"], states(&early)[1]), (&json!("syncing"), ("done", "unknown")));
}

pub fn a_quiet_server_stays_live() {
    let (fixture, gateway) = with_gateway();
    let monitor = fixture.monitor(fixture.via(gateway.url()));
    let is_proof =
        |request: &RecordedRequest| request.is_probe() && request.path.starts_with("/apis/cluster.x-k8s.io/");
    eventually("the proof to be repeated", || (gateway.count(is_proof) >= 3).then_some(()));
    assert_eq!(gaps(&monitor.wait_for_states(&INITIAL_STATES), "done"), [""; 0]);
    assert_eq!(gateway.count(|request| request.is_list_of("clusters")), 1);
}

pub fn a_group_with_its_own_frozen_storage_fails_alone() {
    let (fixture, gateway) = with_gateway();
    fixture.server.apply(&failed_shoot(&fixture.namespace, "broke"));
    react_to_first(&gateway, usize::MAX, HANG, |request| {
        request.is_probe() && request.path.contains("core.gardener.cloud")
    });
    let snapshot =
        fixture.snapshot(&fixture.via(gateway.url())).exits(5).prints("cannot list shoots").prints("etcd").json();
    assert_eq!((&snapshot["sources"][0]["state"], &states(&snapshot)[1..]), (&json!("live"), &INITIAL_STATES[..]));
}
