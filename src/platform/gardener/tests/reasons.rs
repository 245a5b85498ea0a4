//! Tests each reason of a cluster.

use chrono::TimeDelta;

use super::*;
use crate::model::Now;
use crate::store::Objects;

#[track_caller]
fn assert_reasons(patch: Value, want: &[&str]) -> Vec<Reason> {
    let reasons = assess_shoot(&[shoot().with(patch)]).reasons;
    assert_eq!(codes(&reasons), want);
    reasons
}

#[test]
fn a_healthy_shoot_has_none() {
    assert_reasons(json!({}), &[]);
}

#[test]
fn operation_failed() {
    let reasons = assert_reasons(run("Reconcile", "Failed").with(errors(&["ERR_NEW"])), &["operation-failed"]);
    assert_eq!(reasons[0].message, "Reconcile failed: no room [ERR_NEW]");
}

#[test]
fn operation_error() {
    assert_reasons(run("Reconcile", "Error"), &["operation-error"]);
    assert_reasons(run("Reconcile", "Aborted"), &["operation-error"]);
}

#[test]
fn non_retryable_error() {
    let codes = ["ERR_INFRA_QUOTA_EXCEEDED", "ERR_INFRA_RESOURCES_DEPLETED", "ERR_INFRA_UNAUTHORIZED"];
    let reasons =
        assert_reasons(run("Reconcile", "Failed").with(errors(&codes)), &["operation-failed", "non-retryable-error"]);
    assert!(reasons.iter().all(|reason| reason.cause == "quota" && reason.message.starts_with("quota exceeded")));
    assert!(reasons[1].message.ends_with("ERR_INFRA_QUOTA_EXCEEDED, ERR_INFRA_UNAUTHORIZED"));
}

#[test]
fn deleting() {
    assert_reasons(deleted(), &["deleting"]);
}

#[test]
fn creating() {
    assert_reasons(run("Create", "Processing"), &["creating"]);
    assert_reasons(run("Create", "Failed"), &["operation-failed"]);
}

#[test]
fn migrating() {
    assert_reasons(run("Migrate", "Failed"), &["operation-failed", "migrating"]);
}

#[test]
fn hibernated() {
    assert_reasons(
        json!({"spec": {"hibernation": {"enabled": true}}, "status": {"hibernated": true}}),
        &["hibernated"],
    );
}

#[test]
fn hibernating() {
    assert_reasons(json!({"spec": {"hibernation": {"enabled": true}}}), &["hibernating"]);
}

#[test]
fn waking_up() {
    assert_reasons(json!({"status": {"hibernated": true}}), &["waking-up"]);
}

#[test]
fn reconciliation_ignored() {
    assert_reasons(ignored(), &["reconciliation-ignored"]);
    assert_reasons(annotated("shoot.gardener.cloud/ignore", "yes"), &[]);
}

#[test]
fn pools_behind() {
    assert_reasons(in_place_pending("auto"), &["pools-behind"]);
}

#[test]
fn manual_update_pending() {
    assert_reasons(in_place_pending("manual"), &["manual-update-pending"]);
}

#[test]
fn spec_not_observed() {
    assert_reasons(generation(4, 3), &["spec-not-observed"]);
}

#[test]
fn maintenance_requested() {
    assert_reasons(operation("maintain"), &["maintenance-requested"]);
}

#[test]
fn operation_waiting() {
    assert_reasons(operation("reconcile;rotate-ca-start"), &["operation-waiting"]);
    assert_reasons(operation(""), &[]);
}

#[test]
fn reconciling() {
    let task = json!({"status": {"lastOperation": {"description": "Waiting for etcd"}}});
    let reasons = assert_reasons(run("Reconcile", "Processing").with(task), &["reconciling"]);
    assert_eq!(reasons[0].message, "reconciling 45%: Waiting for etcd");
}

#[test]
fn maintenance_failed() {
    assert_reasons(json!({"status": {"lastMaintenance": {"state": "Failed"}}}), &["maintenance-failed"]);
}

#[test]
fn unhealthy() {
    let nodes = |status| json!({"status": {"conditions": [{"type": "EveryNodeReady", "status": status}]}});
    assert_reasons(nodes("False"), &["unhealthy"]);
    assert_reasons(nodes("Unknown"), &["unhealthy"]);
    assert_reasons(nodes("Progressing"), &[]);
}

#[test]
fn maintenance_preconditions() {
    let constraint = |kind| json!({"status": {"constraints": [{"type": kind, "status": "False"}]}});
    assert_reasons(constraint("MaintenancePreconditionsSatisfied"), &["maintenance-preconditions"]);
    assert_reasons(constraint("HibernationPossible"), &[]);
}

#[test]
fn version_expired() {
    for profile in [profile("1.32.4:expired", &offered("1592.9.0")), profile("1.32.4", &offered("1592.9.0:expired"))] {
        assert_eq!(codes(&assess_shoot(&[shoot(), profile]).reasons), ["version-expired"]);
    }
}

#[test]
fn version_expiring() {
    let fortnight = now() + TimeDelta::days(14);
    let later = fortnight + TimeDelta::seconds(1);
    for (expires, want, wake) in [(fortnight, 1, fortnight), (later, 0, now() + TimeDelta::seconds(1))] {
        let stages = json!([{"classification": "supported"}, {"classification": "expired", "startTime": expires}]);
        let store = load(&[shoot(), profile("1.32.4", &json!([{"version": "1592.9.0", "lifecycle": stages}]))]);
        let (root, now) = (store.roots().next().unwrap(), Now::new(now()));
        let cluster = crate::platform::assess(&root.object, &Objects::new(&store, root), &now).unwrap();
        assert_eq!((codes(&cluster.reasons), now.next_deadline()), (vec!["version-expiring"; want], Some(wake)));
        assert_eq!(cluster.maintenance.unwrap().expiries[0].at, expires);
    }
}

#[test]
fn rollout_confined() {
    assert_reasons(confined(), &["rollout-confined"]);
}

#[test]
fn in_maintenance_window() {
    let window = |end| json!({"spec": {"maintenance": {"timeWindow": {"begin": "103000+0100", "end": end}}}});
    assert_reasons(window("111500+0100"), &["in-maintenance-window"]);
    assert_reasons(window("111459+0100"), &[]);
    assert_reasons(window("late"), &[]);
}
