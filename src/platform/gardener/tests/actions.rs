//! Tests what each action writes, when it is refused, and how it is followed.

use super::*;
use crate::model::{Plan, Preview, Refusal, Request, Stage, Text, Verb};
use crate::platform::gardener::Gardener;
use crate::platform::{Platform, SentWrite, testing};

pub(super) fn plan(verb: Verb, objects: &[Value]) -> Result<Plan, Refusal> {
    testing::plan(&load(objects), "web", &Request { verb, target: None }, now())
}

pub(super) fn update() -> Value {
    profile("1.32.4 1.32.5", &offered("1592.9.0"))
}

#[test]
fn each_action_writes_one_annotation() {
    for (verb, state) in [(Verb::Maintain, "Failed"), (Verb::Retry, "Failed"), (Verb::Reconcile, "Error")] {
        let shoot = running(state);
        let body = crate::action::body(&plan(verb, std::slice::from_ref(&shoot)).unwrap(), &shoot);
        assert_eq!(crate::source::apply_patch(&shoot, &body).unwrap(), shoot.with(operation(verb.as_str())));
    }
}

#[test]
fn a_refusal_names_the_first_obstacle_and_agrees_with_the_offers() {
    let failed = || running("Failed");
    for (verb, shoot, obstacle) in [
        (Verb::Maintain, shoot().with(deleted()).with(operation("retry")), Some("deleted")),
        (Verb::Maintain, shoot().with(run("Restore", "Error")), Some("another seed")),
        (Verb::Maintain, shoot().with(operation("rotate-ca-start")), Some("`rotate-ca-start`")),
        (Verb::Maintain, shoot().with(operation("maintain")), Some("`maintain`")),
        (Verb::Maintain, failed().with(operation("retry")), Some("`retry`")),
        (Verb::Maintain, running("Processing").with(ignored()).with(operation("")), None),
        (Verb::Retry, running("Error"), Some("not failed")),
        (Verb::Retry, failed().with(generation(4, 3)), Some("already due")),
        (Verb::Retry, failed().with(ignored()), Some("ignored")),
        (Verb::Retry, failed().with(operation("retry;reconcile")), Some("`retry;reconcile`")),
        (Verb::Retry, failed().with(operation("retry")), None),
        (Verb::Retry, shoot().with(run("Delete", "Failed")).with(deleted()), None),
        (Verb::Reconcile, shoot().with(json!({"status": null})), Some("no operation")),
        (Verb::Reconcile, failed(), Some("failed")),
        (Verb::Reconcile, shoot().with(ignored()), Some("ignored")),
        (Verb::Reconcile, shoot().with(operation("reconcile")), Some("`reconcile`")),
        (Verb::Pause, shoot(), Some("no pause")),
    ] {
        let objects = [shoot];
        let why = plan(verb, &objects).err().map(|refusal| refusal.0);
        assert_eq!(
            why.as_ref().map(|why| why.contains(obstacle.unwrap())),
            obstacle.map(|_| true),
            "{verb:?}: {why:?}"
        );
        let is_offered = assess_shoot(&objects).actions.offers.iter().any(|offer| offer.request.verb == verb);
        assert_eq!(is_offered, obstacle.is_none(), "{verb:?}: {why:?}");
    }
}

#[test]
fn a_pool_cannot_be_maintained_alone() {
    let request = Request { verb: Verb::Maintain, target: Some("main".into()) };
    assert!(testing::plan(&load(&[shoot()]), "web", &request, now()).unwrap_err().0.contains("whole Shoot"));
}

#[test]
fn a_plan_does_not_move_with_a_runs_progress() {
    let further = json!({"status": {"lastOperation": {"state": "Error", "progress": 80, "lastUpdateTime": now()}}});
    for verb in [Verb::Maintain, Verb::Reconcile] {
        assert_eq!(
            plan(verb, &[running("Processing"), update()]),
            plan(verb, &[shoot().with(further.clone()), update()])
        );
    }
}

/// Returns the stage after each patch. The first patch gives the server's reply.
fn stages(verb: Verb, before: &Value, patches: &[Value]) -> Vec<Stage> {
    let objects = [before.clone(), update()];
    let preview = Preview {
        cluster: assess_shoot(&objects).id,
        cluster_uid: "u-web".into(),
        server: Text::default(),
        user: Text::default(),
        at: now(),
        plan: plan(verb, &objects).unwrap(),
        notes: Vec::new(),
    };
    let reply = before.clone().with(patches[0].clone());
    let mut current = reply.clone();
    let step = |patch: &Value| {
        current = current.take().with(patch.clone());
        let cluster = &assess_shoot(&[current.clone(), update()]);
        Gardener
            .follow(&SentWrite {
                preview: &preview,
                reply: &reply,
                current: Some(&current),
                cluster,
                stage: Stage::Sent,
            })
            .0
    };
    patches.iter().map(step).collect()
}

fn consumed() -> Value {
    json!({"metadata": {"annotations": null}})
}

fn started() -> Value {
    generation(4, 4).with(run("Reconcile", "Processing"))
}

fn ended(state: &str) -> Value {
    run("Reconcile", state).with(json!({"status": {"lastOperation": {"lastUpdateTime": now()}}}))
}

#[test]
fn a_retry_is_followed_to_the_end_of_its_own_run() {
    use Stage::{Failed, Finished, PickedUp, Reverted, Sent};
    let follow = |patches: &[Value]| stages(Verb::Retry, &running("Failed"), patches);
    assert_eq!(
        follow(&[generation(4, 3), started(), ended("Error"), ended("Succeeded")]),
        [Sent, PickedUp, PickedUp, Finished]
    );
    assert_eq!(follow(&[operation("retry"), consumed().with(started()), ended("Failed")]), [Sent, PickedUp, Failed]);
    assert_eq!(follow(&[operation("retry"), consumed()]), [Sent, Reverted]);
    assert_eq!(follow(&[generation(4, 3), json!({"metadata": {"uid": "u-new"}})]), [Sent, Failed]);
}

#[test]
fn an_earlier_runs_success_does_not_finish_a_reconcile() {
    let patches = [generation(4, 3), ended("Succeeded"), started()];
    assert_eq!(stages(Verb::Reconcile, &running("Processing"), &patches), [Stage::Sent, Stage::Sent, Stage::PickedUp]);
    assert_eq!(stages(Verb::Reconcile, &shoot(), &[generation(4, 3), generation(4, 4)]), [Stage::Sent; 2]);
}

#[test]
fn maintenance_is_followed_through_its_report_and_its_run() {
    use Stage::{Failed, Finished, PickedUp, Reverted, Sent};
    let report = |state| json!({"status": {"lastMaintenance": {"state": state, "triggeredTime": now()}}});
    let written =
        || consumed().with(report("Succeeded")).with(generation(4, 3)).with(json!({"spec": version("1.32.5")}));
    let put_back = json!({"spec": version("1.32.4")}).with(ended("Succeeded"));
    let follow = |before: Value, patches: &[Value]| {
        stages(Verb::Maintain, &before, &[&[operation("maintain")], patches].concat())
    };
    assert_eq!(follow(shoot(), &[written(), started(), ended("Succeeded")]), [Sent, PickedUp, PickedUp, Finished]);
    assert_eq!(follow(shoot(), &[written(), started(), put_back]), [Sent, PickedUp, PickedUp, Reverted]);
    assert_eq!(follow(shoot(), &[consumed().with(report("Failed"))]), [Sent, Failed]);
    assert_eq!(follow(shoot().with(report("Failed")), &[consumed().with(generation(4, 3))]), [Sent, PickedUp]);
    assert_eq!(follow(shoot(), &[consumed()]), [Sent, Reverted]);
    assert_eq!(follow(running("Failed").with(json!({"spec": version("1.32.5")})), &[consumed()]), [Sent, Failed]);
    let without_run = consumed().with(report("Succeeded")).with(json!({"spec": version("1.32.5")}));
    assert_eq!(follow(running("Failed").with(confined()), &[without_run]), [Sent, Failed]);
}

#[test]
fn a_succeeded_run_finishes_an_action_only_if_the_verdict_agrees() {
    let hibernated = json!({"spec": {"hibernation": {"enabled": true}}, "status": {"hibernated": true}});
    let mismatch = json!({"type": "EveryNodeReady", "status": "False", "reason": "KubeletVersionMismatch"});
    for (case, patch, want) in [
        ("at rest", json!({}), Stage::Finished),
        ("hibernated", hibernated, Stage::Finished),
        ("confined", confined(), Stage::Finished),
        ("a pool waits for a person", in_place_pending("manual"), Stage::PickedUp),
        ("a kubelet is behind", json!({"status": {"conditions": [mismatch]}}), Stage::PickedUp),
    ] {
        let patches = [generation(4, 3), started(), ended("Succeeded").with(patch)];
        assert_eq!(stages(Verb::Retry, &running("Failed"), &patches)[2], want, "{case}");
    }
}

#[test]
fn a_failure_is_not_final_while_a_new_run_is_asked_for() {
    for (case, shoot, is_pending) in [
        ("failed", running("Failed"), false),
        ("the annotation waits", running("Failed").with(operation("retry")), true),
        ("the generation was raised", running("Failed").with(generation(4, 3)), true),
        ("a reconcile never fires", running("Failed").with(operation("reconcile")), false),
        ("not failed", shoot().with(operation("retry")), false),
    ] {
        assert_eq!(assess_shoot(&[shoot]).retry_pending, is_pending, "{case}");
    }
}

#[test]
fn only_a_forecast_that_is_known_and_empty_changes_nothing() {
    let steady = || profile("1.32.4", &offered("1592.9.0"));
    for (case, verb, objects, want) in [
        ("nothing newer", Verb::Maintain, vec![shoot(), steady()], true),
        ("an update", Verb::Maintain, vec![shoot(), update()], false),
        ("no profile", Verb::Maintain, vec![shoot()], false),
        ("a rejected update", Verb::Maintain, vec![shoot().with(in_place_pending("auto")), update()], false),
        ("another verb", Verb::Reconcile, vec![shoot(), steady()], false),
    ] {
        assert_eq!(plan(verb, &objects).unwrap().changes_nothing, want, "{case}");
    }
}

#[test]
fn preconditions_detect_a_racing_write_and_ignore_heartbeats() {
    let heartbeat = json!({"status": {"lastOperation": {"progress": 80, "lastUpdateTime": now()}}});
    let report = json!({"status": {"lastMaintenance": {"triggeredTime": now()}}});
    for (verb, before, change, is_noticed) in [
        (Verb::Retry, running("Failed"), operation("retry"), true),
        (Verb::Retry, running("Failed"), generation(4, 3), true),
        (Verb::Retry, running("Failed"), deleted(), true),
        (Verb::Reconcile, running("Error"), run("Reconcile", "Failed"), true),
        (Verb::Maintain, running("Failed"), report, true),
        (Verb::Maintain, shoot(), confined(), true),
        (Verb::Maintain, shoot(), annotated("maintenance.gardener.cloud/operation", "rotate-ca-start"), true),
        (Verb::Maintain, shoot().with(confined()), json!({"spec": version("1.33.0")}), true),
        (Verb::Maintain, running("Processing"), heartbeat.with(annotated("note", "x")), false),
    ] {
        let (plan, after) = (plan(verb, &[before.clone(), update()]).unwrap(), before.clone().with(change.clone()));
        let differs = |pointer: &String| before.pointer(pointer) != after.pointer(pointer);
        assert_eq!(plan.preconditions.iter().any(differs), is_noticed, "{verb:?} {change}");
    }
}
