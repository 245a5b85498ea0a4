//! Tests what proves that a Shoot is done, and what prevents that.

use super::*;
use crate::model::State;

/// Returns Shoots that are not done, each for a different reason.
pub(crate) fn unfinished() -> Vec<(&'static str, Vec<Value>)> {
    let busy = || running("Processing");
    let of_two = |shoot: Value| shoot.with(workers(&[pool("main").with(json!({"minimum": 2}))]));
    let rolling = || deployment().with(json!({"status": {"replicas": 2}}));
    vec![
        ("a run, from the garden alone", vec![busy()]),
        ("between two attempts", vec![busy().with(errors(&[]))]),
        ("failed", vec![running("Failed").with(errors(&["ERR_INFRA_QUOTA_EXCEEDED"])), info("1.32.4"), node("a")]),
        ("throttled", vec![running("Failed").with(errors(&["ERR_INFRA_RATE_LIMITS_EXCEEDED"]))]),
        ("not observed", vec![shoot().with(generation(4, 3)), info("1.31.8"), old_node("a")]),
        ("the control plane is old", vec![busy(), info("1.31.8"), node("a")]),
        ("a kubelet is old", vec![of_two(busy()), info("1.32.4"), node("a"), old_node("b")]),
        ("a machine is old", vec![busy(), rolling(), machine("new", "Running"), old_machine("Running")]),
        ("a new machine fails", vec![busy(), deployment(), machine("new", "CrashLoopBackOff")]),
        ("a confined change waits", vec![shoot().with(confined()), info("1.31.8"), old_node("a")]),
        ("confined, with an old kubelet", vec![shoot().with(confined()), info("1.32.4"), old_node("a")]),
        ("a pool waits for a person", vec![shoot().with(in_place_pending("manual")), old_node("a")]),
        ("being created", vec![shoot().with(run("Create", "Processing"))]),
    ]
}

#[test]
fn no_unfinished_shoot_is_done_without_any_one_of_its_objects() {
    for (case, objects) in super::unfinished() {
        for lost in 1..=objects.len() {
            let rest: Vec<_> =
                objects.iter().enumerate().filter(|(index, _)| *index != lost).map(|it| it.1.clone()).collect();
            assert_ne!(assess_shoot(&rest).state, State::UpToDate, "{case}, less object {lost}");
        }
    }
}

#[test]
fn a_manifest_is_unknown_and_not_being_created() {
    let cluster = assess_shoot(&[shoot().with(json!({"metadata": {"uid": null, "generation": null}, "status": null}))]);
    assert_eq!((cluster.state, codes(&cluster.reasons)), (State::Unknown, vec!["not-proven"]));
}

#[test]
fn a_health_check_that_finds_an_old_kubelet_speaks_against_a_succeeded_run() {
    let check = json!({"type": "EveryNodeReady", "status": "Progressing", "reason": "KubeletVersionMismatch"});
    let doubted = || shoot().with(json!({"status": {"conditions": [check]}}));
    assert_eq!(assess_shoot(&[doubted()]).state, State::Unknown);
    assert_eq!(assess_shoot(&[doubted(), node("a")]).state, State::UpToDate);
}

#[test]
fn a_dead_node_that_is_preserved_holds_nothing_back() {
    let kept = |ready| {
        let conditions = json!([{"type": "Ready", "status": ready}, {"type": "Preserved", "status": "True"}]);
        assess_shoot(&[shoot(), node("a"), old_node("b").with(json!({"status": {"conditions": conditions}}))])
    };
    assert_eq!((kept("Unknown").state, codes(&kept("Unknown").reasons)), (State::UpToDate, vec!["machine-preserved"]));
    assert_eq!(kept("True").state, State::Upgrading);
}

#[test]
fn a_requested_rollout_shows_in_the_revisions() {
    let revision = |number| annotated("deployment.kubernetes.io/revision", number);
    let owned = json!({"metadata": {"ownerReferences": [{"kind": "MachineSet", "name": "set"}]}});
    for (of_set, want) in [("9", (Some(0), Some(1))), ("10", (Some(1), Some(0)))] {
        let set = seed_object("MachineSet", "set", json!({"spec": deployment()["spec"]})).with(revision(of_set));
        let objects = [shoot(), deployment().with(revision("10")), set, machine("m", "Running").with(owned.clone())];
        let pool = assess_shoot(&objects).pools.remove(1);
        assert_eq!((pool.updated, pool.outdated), want);
    }
}
