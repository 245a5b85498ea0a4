//! One test for each reason of a cluster.

use chrono::TimeDelta;

use super::*;
use crate::model::Now;
use crate::store::Objects;

#[track_caller]
fn gives(patch: Value, want: &[&str]) -> Vec<Reason> {
    let reasons = judge(&[shoot().with(patch)]).reasons;
    assert_eq!(codes(&reasons), want);
    reasons
}

#[test]
fn a_sound_shoot_has_none() {
    gives(json!({}), &[]);
}

#[test]
fn operation_failed() {
    let reasons = gives(run("Reconcile", "Failed").with(errors(&["ERR_NEW"])), &["operation-failed"]);
    assert_eq!(reasons[0].message, "Reconcile failed: no room [ERR_NEW]");
}

#[test]
fn operation_error() {
    gives(run("Reconcile", "Error"), &["operation-error"]);
    gives(run("Reconcile", "Aborted"), &["operation-error"]);
}

#[test]
fn non_retryable_error() {
    let codes = ["ERR_INFRA_QUOTA_EXCEEDED", "ERR_INFRA_RESOURCES_DEPLETED", "ERR_INFRA_UNAUTHORIZED"];
    let reasons = gives(run("Reconcile", "Failed").with(errors(&codes)), &["operation-failed", "non-retryable-error"]);
    assert!(reasons.iter().all(|reason| reason.cause == "quota" && reason.message.starts_with("quota exceeded")));
    assert!(reasons[1].message.ends_with("ERR_INFRA_QUOTA_EXCEEDED, ERR_INFRA_UNAUTHORIZED"));
}

#[test]
fn deleting() {
    gives(deleted(), &["deleting"]);
}

#[test]
fn creating() {
    gives(run("Create", "Processing"), &["creating"]);
    gives(run("Create", "Failed"), &["operation-failed"]);
}

#[test]
fn migrating() {
    gives(run("Migrate", "Failed"), &["operation-failed", "migrating"]);
}

#[test]
fn hibernated() {
    gives(json!({"spec": {"hibernation": {"enabled": true}}, "status": {"hibernated": true}}), &["hibernated"]);
}

#[test]
fn hibernating() {
    gives(json!({"spec": {"hibernation": {"enabled": true}}}), &["hibernating"]);
}

#[test]
fn waking_up() {
    gives(json!({"status": {"hibernated": true}}), &["waking-up"]);
}

#[test]
fn reconciliation_ignored() {
    gives(ignored(), &["reconciliation-ignored"]);
    gives(annotated("shoot.gardener.cloud/ignore", "yes"), &[]);
}

#[test]
fn pools_behind() {
    gives(in_place_pending("auto"), &["pools-behind"]);
}

#[test]
fn manual_update_pending() {
    gives(in_place_pending("manual"), &["manual-update-pending"]);
}

#[test]
fn spec_not_observed() {
    gives(generation(4, 3), &["spec-not-observed"]);
}

#[test]
fn maintenance_requested() {
    gives(operation("maintain"), &["maintenance-requested"]);
}

#[test]
fn operation_waiting() {
    gives(operation("reconcile;rotate-ca-start"), &["operation-waiting"]);
    gives(operation(""), &[]);
}

#[test]
fn reconciling() {
    let task = json!({"status": {"lastOperation": {"description": "Waiting for etcd"}}});
    let reasons = gives(run("Reconcile", "Processing").with(task), &["reconciling"]);
    assert_eq!(reasons[0].message, "reconciling 45%: Waiting for etcd");
}

#[test]
fn maintenance_failed() {
    gives(json!({"status": {"lastMaintenance": {"state": "Failed"}}}), &["maintenance-failed"]);
}

#[test]
fn unhealthy() {
    let nodes = |status| json!({"status": {"conditions": [{"type": "EveryNodeReady", "status": status}]}});
    gives(nodes("False"), &["unhealthy"]);
    gives(nodes("Unknown"), &["unhealthy"]);
    gives(nodes("Progressing"), &[]);
}

#[test]
fn maintenance_preconditions() {
    let constraint = |kind| json!({"status": {"constraints": [{"type": kind, "status": "False"}]}});
    gives(constraint("MaintenancePreconditionsSatisfied"), &["maintenance-preconditions"]);
    gives(constraint("HibernationPossible"), &[]);
}

#[test]
fn version_expired() {
    for profile in [profile("1.32.4:expired", &listed("1592.9.0")), profile("1.32.4", &listed("1592.9.0:expired"))] {
        assert_eq!(codes(&judge(&[shoot(), profile]).reasons), ["version-expired"]);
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
    gives(confined(), &["rollout-confined"]);
}

#[test]
fn in_maintenance_window() {
    let window = |end| json!({"spec": {"maintenance": {"timeWindow": {"begin": "103000+0100", "end": end}}}});
    gives(window("111500+0100"), &["in-maintenance-window"]);
    gives(window("111459+0100"), &[]);
    gives(window("late"), &[]);
}
