//! The API server's cache answers, and the etcd behind it may not.

use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use crate::lab::{AT_FIRST, Lab, READ, answer_first, fronted, gaps, states};
use crate::support::{ApiServer, Crd, Reaction, RecordedRequest, Sandbox, eventually, failed_shoot};

const FOR_EVER: Reaction = Reaction::Delay(Duration::from_hours(1));

pub fn a_frozen_etcd_is_stale_passes_no_gate_and_recovers() {
    let server = ApiServer::bare(&[]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    let lab = Lab::on(server);
    // This user may list in one namespace, and do nothing else.
    let user = lab.server.new_user();
    lab.server.grant(&user, Some(&lab.namespace), &READ[1..], &["*"]);
    let kubeconfig = lab.kubeconfig(&lab.server.url(), &user).with("context", &json!({"namespace": lab.namespace}));
    let monitors = [lab.monitor(Sandbox::new(&kubeconfig)), lab.monitor(lab.via(&lab.server.url()))];
    let _rows = monitors.each_ref().map(|monitor| monitor.keep_row("busy"));
    let sandbox = Sandbox::new(&kubeconfig);
    let commands = [&["status"][..], &["snapshot"], &["wait", "done", "--timeout", "0s"]];
    for command in commands {
        sandbox.run(command).exits(0);
    }

    lab.server.freeze_etcd();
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

    lab.server.thaw_etcd();
    patient.finish().exits(0);
    lab.add("busy", 0);
    for monitor in &monitors {
        assert_eq!(gaps(&monitor.settles_on(&[("busy", "up-to-date"), AT_FIRST[1]]), "busy"), ["lost", "live"]);
    }
}

pub fn rows_come_before_the_proof_and_done_only_after_it() {
    let (lab, gateway) = fronted();
    answer_first(&gateway, usize::MAX, FOR_EVER, RecordedRequest::is_probe);
    let monitor = lab.open(lab.via(gateway.url()));
    let early = monitor.until("the first rows", |fleet| states(fleet).len() == 2);
    assert_eq!((&early["sources"][0]["state"], states(&early)[1]), (&json!("syncing"), ("done", "unknown")));
}

pub fn a_quiet_server_stays_live() {
    let (lab, gateway) = fronted();
    let monitor = lab.monitor(lab.via(gateway.url()));
    let is_proof = |seen: &RecordedRequest| seen.is_probe() && seen.path.starts_with("/apis/cluster.x-k8s.io/");
    eventually("the proof to be repeated", || (gateway.count(is_proof) >= 3).then_some(()));
    assert_eq!(gaps(&monitor.settles_on(&AT_FIRST), "done"), [""; 0]);
    assert_eq!(gateway.count(|seen| seen.is_list_of("clusters")), 1);
}

pub fn a_group_with_its_own_frozen_storage_fails_alone() {
    let (lab, gateway) = fronted();
    lab.server.apply(&failed_shoot(&lab.namespace, "broke"));
    answer_first(&gateway, usize::MAX, FOR_EVER, |seen| seen.is_probe() && seen.path.contains("core.gardener.cloud"));
    let snapshot = lab.snapshot(&lab.via(gateway.url())).exits(5).prints("cannot list shoots").prints("etcd").json();
    assert_eq!((&snapshot["sources"][0]["state"], &states(&snapshot)[1..]), (&json!("live"), &AT_FIRST[..]));
}
