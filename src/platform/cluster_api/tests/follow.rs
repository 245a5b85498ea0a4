//! Tests what is reported after a write.

use serde_json::json;

use super::fixture::{Fixture, asks_for, core, deferred, managed, rolling, steady};
use crate::model::Stage::{self, Failed, Finished, PickedUp, Reverted, Sent};
use crate::model::Verb;
use crate::platform::cluster_api::schedule::{RELEASE, TARGET_RELEASE, TARGET_TIME};
use crate::platform::testing::minutes_ago;

type Then = fn(Fixture) -> Fixture;

fn assert_stages(fixture: &Fixture, verb: Verb, target: Option<&str>, cases: &[(Then, Stage)]) {
    for (index, (then, want)) in cases.iter().enumerate() {
        let (stage, message) = fixture.follow(verb, target, then);
        assert_eq!(stage, *want, "case {index}: {message}");
    }
}

fn new_set(fixture: Fixture) -> Fixture {
    fixture.and_set("set-2", "v1.33.2").created("set-2", 0).with("md", &asks_for("v1.33.2"))
}

fn new_machines(fixture: Fixture) -> Fixture {
    ["w-3", "w-4"].iter().fold(new_set(fixture), |it, name| it.and_new_worker(name, "v1.33.2").created(name, 0))
}

#[test]
fn a_release_is_picked_up_once_the_pool_no_longer_waits() {
    let cases: [(Then, _); 6] = [
        (|it| it, Sent),
        (new_set, PickedUp),
        (|it| new_machines(it).without(&["set", "w-1", "w-2"]), Finished),
        (|it| new_machines(it).failed("w-3"), Failed),
        (|_| deferred(), Reverted),
        (|it| it.without(&["md"]), Failed),
    ];
    assert_stages(&deferred(), Verb::Maintain, Some("md"), &cases);
}

#[test]
fn a_roll_is_picked_up_once_something_new_exists() {
    let cases: [(Then, _); 6] = [
        (|it| it, Sent),
        (|it| new_machines(it).status("md", &json!({"observedGeneration": 0})), Sent),
        (new_set, PickedUp),
        (new_machines, PickedUp),
        (|it| new_machines(it).without(&["set", "w-1", "w-2"]), Finished),
        (|_| steady(), Reverted),
    ];
    assert_stages(&steady(), Verb::Maintain, Some("md"), &cases);
}

#[test]
fn another_pools_rollout_is_not_taken_for_ours() {
    let other_rolls: Then = |it| new_set(it).spec("md", &json!({"rollout": {"after": minutes_ago(1)}}));
    assert_stages(&steady(), Verb::Maintain, Some("cp"), &[(other_rolls, Sent)]);

    let with_same_name = steady().and(core("MachineDeployment", "cp", &json!({"status": {"observedGeneration": 1}})));
    let ours_rolls: Then = |it| it.created("cp-1", 0).has_since("cp-1", "Ready True", 0);
    assert_stages(&with_same_name, Verb::Maintain, Some("KubeadmControlPlane/cp"), &[(ours_rolls, PickedUp)]);
}

#[test]
fn a_roll_through_the_topology_is_not_finished_before_it_begins() {
    fn timed(fixture: Fixture) -> Fixture {
        fixture.entries(&json!([{"name": "main", "rollout": {"after": minutes_ago(900_000)}}]))
    }

    let fixture = timed(managed("v1.33.2")).status("tea", &json!({"observedGeneration": 1}));
    assert_stages(&fixture, Verb::Maintain, Some("md"), &[(|it| it, Sent), (timed, Reverted)]);
}

#[test]
fn a_remediation_ends_when_the_pool_is_complete() {
    fn marked(fixture: Fixture) -> Fixture {
        fixture.has("w-3", "HealthCheckSucceeded False HasRemediateAnnotation")
    }

    fn replaced(fixture: Fixture) -> Fixture {
        fixture.without(&["w-3"]).and_new_worker("w-4", "v1.33.3").and_new_worker("w-5", "v1.33.3")
    }

    let fixture = rolling().failed("w-3");
    let cases: [(Then, _); 7] = [
        (|it| it, Sent),
        (marked, PickedUp),
        (|it| it.deleting("w-3", 0), PickedUp),
        (|it| it.without(&["w-3"]), PickedUp),
        (|it| replaced(it).failed("w-4"), Failed),
        (|it| replaced(it).without(&["set", "w-1", "w-2"]), Finished),
        (|_| rolling(), Reverted),
    ];
    assert_stages(&fixture, Verb::Retry, Some("w-3"), &cases);
    let postponed = |it| marked(it).has("w-3", "OwnerRemediated False RemediationDeferred etcd lacks quorum");
    assert!(fixture.follow(Verb::Retry, Some("w-3"), postponed).1.ends_with("RemediationDeferred: etcd lacks quorum"));
}

#[test]
fn a_pause_is_finished_when_its_condition_follows() {
    let cases: [(Then, _); 3] =
        [(|it| it, Sent), (|it| it.has("tea", "Paused True"), Finished), (|_| steady(), Reverted)];
    assert_stages(&steady().has("tea", "Paused False"), Verb::Pause, None, &cases);
    assert_stages(&steady().has("md", "Paused False"), Verb::Pause, Some("md"), &[(|it| it, Finished)]);
    assert_stages(&steady().paused("tea"), Verb::Resume, None, &[(|_| steady(), Finished)]);
}

#[test]
fn a_resume_that_lets_a_deletion_run_ends_with_the_object() {
    let fixture = steady().paused("md").deleting("md", 1);
    assert_stages(&fixture, Verb::Resume, Some("md"), &[(|it| it.without(&["md"]), Finished)]);
}

#[test]
fn a_schedule_is_followed_through_its_removal_to_the_end_of_the_upgrade() {
    const KNOWN: &str = "giantswarm.io/last-known-cluster-upgrade-version";

    fn removed(fixture: Fixture) -> Fixture {
        fixture.with("tea", &json!({"metadata": {"annotations": {TARGET_RELEASE: null, TARGET_TIME: null}}}))
    }

    fn labelled(fixture: Fixture) -> Fixture {
        removed(fixture).label("tea", RELEASE, "31.0.0")
    }

    fn seen(fixture: Fixture, is_running: &str) -> Fixture {
        let fixture = labelled(fixture).annotate("tea", KNOWN, "31.0.0");
        fixture.annotate("tea", "giantswarm.io/cluster-upgrading", is_running)
    }

    let fixture = steady().scheduled("03 Mar 26 08:00 UTC").annotate("tea", KNOWN, "30.0.0");
    let cases: [(Then, _); 7] = [
        (removed, Sent),
        (labelled, PickedUp),
        (|it| seen(it, "true"), PickedUp),
        (|it| seen(it, "false").without(&["cp"]), PickedUp),
        (|it| seen(it, "true").failed("cp"), Failed),
        (|it| seen(it, "false"), Finished),
        (|it| it.annotate("tea", TARGET_RELEASE, "32.0.0"), Reverted),
    ];
    assert_stages(&fixture, Verb::Maintain, None, &cases);
}
