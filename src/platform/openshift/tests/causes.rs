//! Tests which reason comes first, and its advice.

use super::*;
use crate::model::{Level, StallClock};

const WORKER: &str = "MachineConfigPool/worker";

fn with_fault(fixture: Fixture, kind: &str, message: &str) -> Fixture {
    let summary = json!({"type": "Degraded", "status": "True", "message": "something is wrong"});
    fixture.set(WORKER, "/status/conditions", [summary, json!({"type": kind, "status": "True", "message": message})])
}

fn cordoned(fixture: Fixture, minutes: i64) -> Fixture {
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "timeAdded": minutes_ago(minutes)});
    fixture.set("Node/worker-0", "/spec", json!({"unschedulable": true, "taints": [taint]}))
}

#[test]
fn the_first_reason_is_the_deepest_cause() {
    let failing = || Fixture::applying().condition("ClusterVersion/version", "Failing", true, 9);
    let rebooting = |minutes| Fixture::on_workers().moving(&[]).condition("Node/worker-0", "Ready", false, minutes);
    let slow = json!({"type": "Progressing", "status": "True", "message": "2 of 6 pods"});
    let slow = Fixture::applying().pause("worker").set("ClusterOperator/dns", "/status/conditions/1", slow);
    let no_nodes = Fixture::on_workers().without("Node").set(WORKER, "/status/updatedMachineCount", 0);
    for (fixture, code, says) in [
        (with_fault(failing(), "RenderDegraded", "bad Ignition"), "pool-degraded", "bad Ignition"),
        (with_fault(no_nodes, "NodeDegraded", "worker-1 has no space"), "pool-degraded", "no space"),
        (failing().condition("ClusterOperator/dns", "Degraded", true, 9), "operator-degraded", "dns"),
        (rebooting(31).condition("ClusterOperator/dns", "Degraded", true, 9), "node-unavailable", "worker-0"),
        (rebooting(8), "pool-outdated", "worker-0 updating"),
        (cordoned(Fixture::on_workers(), 900), "node-unavailable", "cordoned"),
        (slow, "control-plane-updating", "2 of 6 pods"),
        (Fixture::applying().render("master").pause("master"), "pool-paused", "master"),
    ] {
        let why = fixture.cluster().reasons.remove(0);
        assert!(why.code == code && why.message.contains(says), "{why:?}");
    }
}

#[test]
fn a_refused_drain_blocks_after_a_minute() {
    let refused =
        || Fixture::on_workers().moving(&[("state", "Degraded"), ("reason", "failed to drain node: worker-0")]);
    for (fixture, level) in
        [(cordoned(refused(), 0), Level::Info), (cordoned(refused(), 61), Level::Blocker), (refused(), Level::Blocker)]
    {
        let why = fixture.cluster().reasons.remove(0);
        assert_eq!((why.cause.as_str(), why.level), ("disruption budget", level));
    }
}

#[test]
fn resuming_is_advised_only_when_nothing_else_is_left() {
    let paused = || Fixture::on_workers().pause("worker");
    for (case, fixture, advice, has_other_work) in [
        ("all else is done", paused(), "Resume", false),
        ("operators are left", Fixture::applying().pause("worker"), "Leave", true),
        ("a node is still on its way", paused().moving(&[]), "Leave", true),
        ("half-way between EUS releases", paused().version("/spec/channel", "eus-4.18"), "Leave", false),
        ("on the EUS release", paused().version("/spec/channel", "eus-4.17"), "Resume", false),
    ] {
        let cluster = fixture.cluster();
        let reason = cluster.reasons.iter().find(|reason| reason.code == "pool-paused").unwrap();
        assert!(reason.advice.starts_with(advice), "{case}");
        assert_eq!(cluster.why() == Some(reason), !has_other_work, "{case}");
        assert_eq!(cluster.pace.has_other_work, has_other_work, "{case}");
        assert_eq!(cluster.pace.clock == StallClock::Never, !has_other_work, "{case}");
    }
}

#[test]
fn a_step_that_keeps_reporting_an_error_is_not_to_be_waited_for() {
    let advice = |minutes| {
        let since = "/status/history/0/conditions/0/lastTransitionTime";
        Fixture::started(minutes).config(since, minutes_ago(minutes)).cluster().reasons.remove(0).advice
    };
    assert!(advice(9).starts_with("Wait") && !advice(10).starts_with("Wait"));
}

#[test]
fn only_an_operator_that_stays_unavailable_makes_it_unhealthy() {
    let down = |minutes| Fixture::applying().condition("ClusterOperator/dns", "Available", false, minutes).cluster();
    assert_eq!((down(6).healthy, down(6).unhealthy_since), (Some(false), Some(minutes_ago(6))));
    assert_eq!(down(6).why().unwrap().level, Level::Warning);
    assert_eq!(down(4).healthy, Some(true));
    assert_eq!(Fixture::settled().without("ClusterOperator").cluster().healthy, None);
}

#[test]
fn a_reason_is_about_its_node_operator_or_config() {
    let refused = Fixture::on_workers().moving(&[("state", "Degraded"), ("reason", "failed to drain node: worker-0")]);
    let degraded = Fixture::applying().condition("ClusterOperator/dns", "Degraded", true, 9);
    for (fixture, summary, object) in [
        (refused, "Node worker-0 cannot drain in worker", "Node/worker-0"),
        (degraded, "Operator dns is degraded", "ClusterOperator/dns"),
        (with_fault(Fixture::applying(), "RenderDegraded", "cannot render: bad Ignition"), "Bad Ignition", WORKER),
        (Fixture::scheduled(), "Scheduled for", "UpgradeConfig/managed-upgrade-config"),
    ] {
        let why = fixture.cluster().reasons.remove(0);
        assert!(why.summary.starts_with(summary) && why.object.as_deref() == Some(object), "{why:?}");
    }
}

#[test]
fn the_kubernetes_version_is_that_of_the_oldest_kubelet() {
    let old = Fixture::settled().set("Node/worker-0", "/status/nodeInfo/kubeletVersion", "v1.20.3");
    assert_eq!(old.cluster().kubernetes_version.unwrap(), "1.20.3");
    assert_eq!(Fixture::settled().without("Node").cluster().kubernetes_version, None);
}
