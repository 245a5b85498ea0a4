//! Tests which reason comes first, what counts as progress, and health.

use super::*;
use crate::model::{Level, State};

const REFUSAL: &str = "Drain failed due to - the disruption budget shop/db allows nothing";

fn attempts_since(minutes: i64) -> Value {
    json!({"status": {"retryCycleStartTime": minutes_ago(minutes)}})
}

fn retrying() -> Value {
    running("Processing").with(errors(&[])).with(attempts_since(300))
}

fn leaving(minutes: i64, state: &str, description: &str) -> Value {
    old_machine("Terminating").with(json!({
        "metadata": {"deletionTimestamp": minutes_ago(minutes)},
        "status": {"lastOperation": {"state": state, "description": description}},
    }))
}

#[test]
fn an_error_stays_first_while_it_is_retried() {
    for patch in [json!({}), deleted(), json!({"status": {"hibernated": true}})] {
        let cluster = assess_shoot(&[retrying().with(patch)]);
        assert!(cluster.reports_error() && cluster.why().unwrap().message == "retrying: no room");
    }
    assert_eq!(assess_shoot(&[retrying()]).routine_status.unwrap(), "retrying 45%");
    assert!(!assess_shoot(&[retrying().with(attempts_since(9))]).reports_error());
}

#[test]
fn a_rate_limit_is_not_a_failure() {
    let cluster = assess_shoot(&[running("Failed").with(errors(&["ERR_INFRA_RATE_LIMITS_EXCEEDED"])), old_node("a")]);
    assert_eq!((cluster.state, codes(&cluster.reasons)), (State::Upgrading, vec!["operation-error", "pools-behind"]));
    assert_eq!(cluster.why().unwrap().cause, "rate limit");
}

#[test]
fn a_machines_cause_comes_before_the_operations() {
    let failed = json!([{"name": "m", "lastOperation": {"state": "Failed", "description": REFUSAL}}]);
    let offered = deployment().with(json!({"status": {"failedMachines": failed}}));
    let quoted = retrying().with(json!({"status": {"lastErrors": [{"description": REFUSAL}]}}));
    let with = |machine| vec![retrying(), deployment(), machine];
    let removed = vec![retrying().with(workers(&[])), deployment(), leaving(60, "Failed", REFUSAL)];
    let slow = vec![running("Processing"), deployment(), leaving(11, "Processing", "")];
    let brief = vec![running("Processing"), deployment(), leaving(0, "Failed", REFUSAL)];
    for (objects, code, level, says) in [
        (with(leaving(60, "Failed", REFUSAL)), "drain-blocked", Level::Blocker, "shop/db"),
        (brief, "drain-blocked", Level::Info, "shop/db"),
        (removed, "drain-blocked", Level::Blocker, "shop/db"),
        (vec![retrying(), offered], "drain-blocked", Level::Blocker, "shop/db"),
        (vec![quoted], "operation-error", Level::Blocker, "shop/db"),
        (with(leaving(60, "Failed", "the VM is locked")), "machine-failed", Level::Blocker, "locked"),
        (with(machine("m", "CrashLoopBackOff")), "machine-failed", Level::Blocker, "main: 1 failed"),
        (vec![shoot(), deployment(), machine("m", "Failed")], "machine-failed", Level::Warning, "main: 1 failed"),
        (slow, "machine-not-ready", Level::Warning, "slow to drain"),
    ] {
        let why = assess_shoot(&objects).reasons.remove(0);
        assert!(why.code == code && why.level == level && why.message.contains(says), "{why:?}");
        assert!(!why.advice.starts_with("Wait"), "{why:?}");
    }
}

#[test]
fn a_deliberate_wait_comes_first_only_when_no_step_runs() {
    for (patch, want) in [
        (confined(), "rollout-confined"),
        (confined().with(run("Reconcile", "Processing")), "pools-behind"),
        (ignored().with(generation(4, 3)), "reconciliation-ignored"),
    ] {
        assert_eq!(assess_shoot(&[shoot().with(patch), old_node("a")]).reasons[0].code, want);
    }
}

#[test]
fn recreation_flapping_and_scaling_are_not_progress() {
    let new = |phase, created, changed| {
        machine("new", phase).with(json!({
            "metadata": {"creationTimestamp": minutes_ago(created)},
            "status": {"currentStatus": {"lastUpdateTime": minutes_ago(changed)}},
        }))
    };
    let kept = machine("kept", "Running").with(json!({"metadata": {"creationTimestamp": minutes_ago(900)}}));
    for (case, machines, minutes) in [
        ("the first to come", [old_machine("Running"), new("Pending", 295, 295)], 295),
        ("it joined", [old_machine("Running"), new("Running", 295, 291)], 291),
        ("it was recreated", [old_machine("Running"), new("Pending", 8, 8)], 300),
        ("it flapped", [old_machine("Running"), new("Running", 295, 2)], 295),
        ("a scale-down", [old_machine("Running"), new("Terminating", 900, 2)], 300),
        ("a scale-up of a pool that is not rolled", [kept, new("Running", 8, 5)], 300),
    ] {
        let cluster = assess_shoot(&[&[retrying(), info("1.31.8"), deployment()], &machines[..]].concat());
        assert_eq!(cluster.last_progress, Some(minutes_ago(minutes)), "{case}");
    }
}

#[test]
fn four_checks_say_whether_it_serves() {
    for (kind, status, healthy, first) in [
        ("EveryNodeReady", "False", Some(false), "unhealthy"),
        ("APIServerAvailable", "Unknown", None, "reconciling"),
        ("ControlPlaneHealthy", "Progressing", Some(true), "reconciling"),
        ("ObservabilityComponentsHealthy", "False", None, "reconciling"),
    ] {
        let check = json!({"type": kind, "status": status, "lastTransitionTime": minutes_ago(7)});
        let cluster = assess_shoot(&[running("Processing").with(json!({"status": {"conditions": [check]}}))]);
        assert_eq!((cluster.healthy, cluster.reasons[0].code.as_str()), (healthy, first), "{kind}");
        assert_eq!(cluster.unhealthy_since, (healthy == Some(false)).then(|| minutes_ago(7)), "{kind}");
    }
}
