//! What is reported after a write.

use serde_json::json;

use super::lab::{Fixture, asks_for, core, deferred, managed, owned_by, rolling, steady};
use crate::model::{Stage, Verb};
use crate::platform::cluster_api::schedule::{RELEASE, TARGET_RELEASE, TARGET_TIME};
use crate::platform::testing::minutes_ago;

type Then = fn(Fixture) -> Fixture;

fn assert_stages(lab: &Fixture, verb: Verb, target: Option<&str>, cases: &[(Then, Stage)]) {
    for (index, (then, want)) in cases.iter().enumerate() {
        let (stage, message) = lab.follow(verb, target, then);
        assert_eq!(stage, *want, "case {index}: {message}");
    }
}

fn new_set(lab: Fixture) -> Fixture {
    lab.and_set("set-2", "v1.33.2").created("set-2", 0).with("md", &asks_for("v1.33.2"))
}

fn new_machines(lab: Fixture) -> Fixture {
    let add =
        |lab: Fixture, name: &&str| lab.and_machine(name, &owned_by("MachineSet", "set-2"), "v1.33.2").created(name, 0);
    ["w-3", "w-4"].iter().fold(new_set(lab), add)
}

#[test]
fn a_release_is_picked_up_once_the_pool_no_longer_waits() {
    let cases: [(Then, _); 6] = [
        (|lab| lab, Stage::Sent),
        (new_set, Stage::PickedUp),
        (|lab| new_machines(lab).without(&["set", "w-1", "w-2"]), Stage::Finished),
        (|lab| new_machines(lab).failed("w-3"), Stage::Failed),
        (|_| deferred(), Stage::Reverted),
        (|lab| lab.without(&["md"]), Stage::Failed),
    ];
    assert_stages(&deferred(), Verb::Maintain, Some("md"), &cases);
}

#[test]
fn a_roll_is_picked_up_once_something_new_exists() {
    let cases: [(Then, _); 6] = [
        (|lab| lab, Stage::Sent),
        (|lab| new_machines(lab).status("md", &json!({"observedGeneration": 0})), Stage::Sent),
        (new_set, Stage::PickedUp),
        (new_machines, Stage::PickedUp),
        (|lab| new_machines(lab).without(&["set", "w-1", "w-2"]), Stage::Finished),
        (|_| steady(), Stage::Reverted),
    ];
    assert_stages(&steady(), Verb::Maintain, Some("md"), &cases);
}

#[test]
fn another_pools_rollout_is_not_taken_for_ours() {
    let other_rolls: Then = |lab| new_set(lab).spec("md", &json!({"rollout": {"after": minutes_ago(1)}}));
    assert_stages(&steady(), Verb::Maintain, Some("cp"), &[(other_rolls, Stage::Sent)]);

    let with_namesake = steady().and(core("MachineDeployment", "cp", &json!({"status": {"observedGeneration": 1}})));
    let ours_rolls: Then = |lab| lab.created("cp-1", 0).condition_since("cp-1", "Ready True", 0);
    assert_stages(&with_namesake, Verb::Maintain, Some("KubeadmControlPlane/cp"), &[(ours_rolls, Stage::PickedUp)]);
}

#[test]
fn a_roll_through_the_topology_is_not_finished_before_it_begins() {
    fn timed(lab: Fixture) -> Fixture {
        lab.entries(&json!([{"name": "main", "rollout": {"after": minutes_ago(900_000)}}]))
    }

    let lab = timed(managed("v1.33.2")).status("tea", &json!({"observedGeneration": 1}));
    assert_stages(&lab, Verb::Maintain, Some("md"), &[(|lab| lab, Stage::Sent), (timed, Stage::Reverted)]);
}

#[test]
fn a_remediation_ends_when_the_pool_is_complete() {
    fn marked(lab: Fixture) -> Fixture {
        lab.condition("w-3", "HealthCheckSucceeded False HasRemediateAnnotation")
    }

    fn replaced(lab: Fixture) -> Fixture {
        let add = |lab: Fixture, name: &&str| lab.and_machine(name, &owned_by("MachineSet", "set-2"), "v1.33.3");
        ["w-4", "w-5"].iter().fold(lab.without(&["w-3"]), add)
    }

    let lab = rolling().failed("w-3");
    let cases: [(Then, _); 7] = [
        (|lab| lab, Stage::Sent),
        (marked, Stage::PickedUp),
        (|lab| lab.deleting("w-3", 0), Stage::PickedUp),
        (|lab| lab.without(&["w-3"]), Stage::PickedUp),
        (|lab| replaced(lab).failed("w-4"), Stage::Failed),
        (|lab| replaced(lab).without(&["set", "w-1", "w-2"]), Stage::Finished),
        (|_| rolling(), Stage::Reverted),
    ];
    assert_stages(&lab, Verb::Retry, Some("w-3"), &cases);
    let put_off = |lab| marked(lab).condition("w-3", "OwnerRemediated False RemediationDeferred etcd lacks quorum");
    assert!(lab.follow(Verb::Retry, Some("w-3"), put_off).1.ends_with("RemediationDeferred: etcd lacks quorum"));
}

#[test]
fn a_pause_is_finished_when_its_condition_follows() {
    let cases: [(Then, _); 3] = [
        (|lab| lab, Stage::Sent),
        (|lab| lab.condition("tea", "Paused True"), Stage::Finished),
        (|_| steady(), Stage::Reverted),
    ];
    assert_stages(&steady().condition("tea", "Paused False"), Verb::Pause, None, &cases);
    assert_stages(&steady().condition("md", "Paused False"), Verb::Pause, Some("md"), &[(|lab| lab, Stage::Finished)]);
    assert_stages(&steady().paused("tea"), Verb::Resume, None, &[(|_| steady(), Stage::Finished)]);
}

#[test]
fn a_resume_that_lets_a_deletion_run_ends_with_the_object() {
    let lab = steady().paused("md").deleting("md", 1);
    assert_stages(&lab, Verb::Resume, Some("md"), &[(|lab| lab.without(&["md"]), Stage::Finished)]);
}

#[test]
fn a_schedule_is_followed_through_its_removal_to_the_end_of_the_upgrade() {
    const KNOWN: &str = "giantswarm.io/last-known-cluster-upgrade-version";

    fn removed(lab: Fixture) -> Fixture {
        lab.with("tea", &json!({"metadata": {"annotations": {TARGET_RELEASE: null, TARGET_TIME: null}}}))
    }

    fn labelled(lab: Fixture) -> Fixture {
        removed(lab).with("tea", &json!({"metadata": {"labels": {RELEASE: "31.0.0"}}}))
    }

    fn seen(lab: Fixture, is_running: &str) -> Fixture {
        let annotations = json!({KNOWN: "31.0.0", "giantswarm.io/cluster-upgrading": is_running});
        labelled(lab).with("tea", &json!({"metadata": {"annotations": annotations}}))
    }

    let annotations = json!({TARGET_RELEASE: "31.0.0", TARGET_TIME: "03 Mar 26 08:00 UTC", KNOWN: "30.0.0"});
    let lab = steady().with("tea", &json!({"metadata": {"labels": {RELEASE: "30.0.0"}, "annotations": annotations}}));
    let cases: [(Then, _); 7] = [
        (removed, Stage::Sent),
        (labelled, Stage::PickedUp),
        (|lab| seen(lab, "true"), Stage::PickedUp),
        (|lab| seen(lab, "false").without(&["cp"]), Stage::PickedUp),
        (|lab| seen(lab, "true").failed("cp"), Stage::Failed),
        (|lab| seen(lab, "false"), Stage::Finished),
        (|lab| lab.with("tea", &json!({"metadata": {"annotations": {TARGET_RELEASE: "32.0.0"}}})), Stage::Reverted),
    ];
    assert_stages(&lab, Verb::Maintain, None, &cases);
}
