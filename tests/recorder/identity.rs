//! What the history makes of renamed contexts, recreated clusters, fewer rights and a late start.

use serde_json::json;

use crate::fixture::{Fixture, NEW, minutes_ago, verdict, wait_for_next_second};
use crate::support::{Kubeconfig, User, eventually, failed_shoot};

fn record_once(fixture: &Fixture, options: &[&str]) {
    let recorder = fixture.record(options);
    recorder.signal("TERM");
    recorder.finish().exits(0);
    wait_for_next_second();
}

fn write_kubeconfig(fixture: &Fixture, path: &str, context: &str, user: &User) {
    let kubeconfig = Kubeconfig::default().context(context, &fixture.server, &fixture.server.url(), user);
    fixture.sandbox.write(path, &kubeconfig.0.to_string());
}

pub fn a_cluster_that_is_recreated_unseen_under_a_renamed_context_is_no_upgrade() {
    let fixture = Fixture::new("recreated");
    record_once(&fixture, &[]);
    let pay = json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "metadata": {"namespace": "recreated", "name": "pay"}});
    let old = fixture.server.get(&pay).expect("the cluster");
    fixture.server.delete(&pay);
    fixture.server.apply(&json!({"apiVersion": pay["apiVersion"], "kind": "Cluster", "metadata": pay["metadata"], "spec": old["spec"], "status": old["status"]}));
    for (pool, machines) in [("cp", &["cp-0"][..]), ("general", &["general-0", "general-1"])] {
        fixture.set_version(pool, NEW);
        for machine in machines {
            fixture.add_machine(machine, NEW);
        }
    }
    write_kubeconfig(&fixture, ".kube/config", "renamed", &User::admin());
    record_once(&fixture, &[]);
    assert_eq!(fixture.recorded("State"), ["Cluster/pay removed", "Cluster/pay added"]);
    assert_eq!(fixture.recorded("Watch")[..2], ["Source/renamed lost", "Source/renamed live"]);
    assert_eq!([fixture.recorded("Upgrade"), fixture.recorded("Target")].concat(), [""; 0]);
}

pub fn a_process_with_fewer_rights_leaves_the_replay_alone() {
    let fixture = Fixture::new("rights");
    let (_recorder, user) = (fixture.record(&[]), fixture.server.new_user());
    let live = fixture.wait_for_history();
    fixture.server.grant(
        &user,
        None,
        &["get", "list", "watch"],
        &["clusters", "kubeadmcontrolplanes", "machinedeployments"],
    );
    write_kubeconfig(&fixture, "limited", "rights", &user);
    let limited = fixture.sandbox.spawn(&fixture.arguments(&["record", "--kubeconfig", "limited"]));
    eventually("its first list", || limited.stderr().contains("forbidden to list").then_some(()));
    limited.signal("TERM");
    limited.finish().exits(0);
    assert_eq!(verdict(&fixture.sandbox.run(&["snapshot", "--at", &wait_for_next_second()]).json()), live);
    assert_eq!(fixture.recorded("State"), [""; 0]);
}

pub fn a_failure_from_before_the_first_start_is_stored_once() {
    let fixture = Fixture::new("paged");
    let mut shoot = failed_shoot("paged", "shop");
    shoot["status"]["lastOperation"]["lastUpdateTime"] = json!(minutes_ago(49));
    fixture.server.apply(&shoot);
    for _ in 0..2 {
        record_once(&fixture, &[]);
    }
    assert_eq!(
        [fixture.recorded("LastOperation"), fixture.recorded("State")].concat(),
        ["Shoot/shop Failed", "Shoot/shop failed"]
    );
}
