//! Tests when an upgrade began and last made progress, and which waits are not stalls.

use serde_json::json;

use super::fixture::{Fixture, annotated, bumped, deferred, hosted, queued, rolling, steady};
use crate::model::{Activity, Entry, StallClock};
use crate::platform::testing::{self, minutes_ago, now};

fn control_plane_done(fixture: Fixture, minutes: i64) -> Fixture {
    let fixture = fixture.created("cp-1", minutes + 20).has_since("cp-1", "Ready True", minutes + 15);
    fixture.created("cp-2", minutes + 10).has_since("cp-2", "Ready True", minutes)
}

#[test]
fn the_objects_own_times_date_an_upgrade() {
    let flapped = rolling().created("set-2", 120).created("w-3", 120).has_since("w-3", "Ready True", 1);
    let autoscaled = control_plane_done(queued(), 60).has_since("cp", "RollingOut False", 55);
    let autoscaled = autoscaled.created("cp-2", 3).has_since("cp-2", "Ready True", 2);
    let in_place =
        steady().kubelet("w-1", "v1.33.1").has_since("w-1", "Updating True", 4).has_since("w-2", "Updating False", 6);
    for (case, fixture, want) in [
        ("nothing has begun", bumped(), None),
        ("a Machine became done", rolling(), Some((20, 15))),
        ("one began to drain", rolling().deleting("w-1", 12), Some((20, 12))),
        ("the pool says when", rolling().has_since("md", "RollingOut True", 25), Some((25, 15))),
        ("an old Machine flaps", rolling().has_since("w-1", "Ready True", 1), Some((20, 15))),
        ("a new one flaps", flapped.clone(), Some((120, 120))),
        ("slow infrastructure", flapped.has_since("w-3", "InfrastructureReady True", 5), Some((120, 1))),
        ("a topology opens with its control plane", control_plane_done(queued(), 600), Some((620, 600))),
        ("a finished pool grows", autoscaled, Some((80, 55))),
        ("counters alone", queued().without(&["cp-1", "cp-2"]).has_since("cp", "RollingOut False", 3), Some((3, 3))),
        ("in place", in_place, Some((6, 4))),
        ("hosted", hosted("v1.33.2", Some("1.32")).has_since("cp", "CloudUpdating True", 9), Some((9, 9))),
    ] {
        let cluster = fixture.verdict();
        let want = want.map(|(began, last)| (minutes_ago(began), minutes_ago(last)));
        assert_eq!(cluster.began.zip(cluster.last_progress), want, "{case}");
    }
}

#[test]
fn without_a_topology_only_a_recent_control_plane_is_part_of_the_upgrade() {
    let fixture =
        rolling().spec("cp", &json!({"version": "v1.33.3"})).running("cp-1", "v1.33.3").running("cp-2", "v1.33.3");
    let fixture = fixture.status("cp", &json!({"version": "v1.33.3"}));
    assert_eq!(control_plane_done(fixture.clone(), 30).pool("cp").began, Some(minutes_ago(50)));
    assert_eq!(control_plane_done(fixture, 600).pool("cp").began, None);
    assert_eq!(queued().pool("md").began, None);
}

#[test]
fn a_watch_remembers_when_a_machine_first_joined() {
    let mut store = rolling().store();
    for condition in ["Ready False", "Ready True"] {
        testing::put(&mut store, 0, rolling().has_since("w-3", condition, 1).get("w-3").unwrap(), now());
        assert_eq!(testing::assess(&store, now())[0].last_progress, Some(minutes_ago(15)), "{condition}");
    }
}

#[test]
fn a_wait_that_somebody_chose_is_not_a_stall() {
    let on_delete = || rolling().spec("md", &json!({"rollout": {"strategy": {"type": "OnDelete"}}}));
    let hooked = || queued().has("tea", "TopologyReconciled False LifecycleHookBlocking");
    let by_person = annotated("before-upgrade.hook.cluster.cluster.x-k8s.io/approval");
    let behind_pause = queued().has("cp-1", "UpToDate False").with("cp", &annotated("cluster.x-k8s.io/paused"));
    for (case, fixture, want) in [
        ("rolling", rolling(), StallClock::Progress),
        ("queued", queued(), StallClock::Progress),
        ("the cluster is paused", rolling().paused("tea"), StallClock::Never),
        ("the pool is paused", rolling().paused("md"), StallClock::Never),
        ("deferred, beside a sick node", deferred().has("cp-1", "Ready False"), StallClock::Never),
        ("queued behind a pause", behind_pause, StallClock::Never),
        ("OnDelete", on_delete(), StallClock::Never),
        ("OnDelete, with a drain", on_delete().deleting("w-1", 50), StallClock::Progress),
        ("an extension's hook", hooked(), StallClock::Progress),
        ("a person's hook", hooked().with("tea", &by_person), StallClock::Never),
        ("no machines to watch", hosted("v1.33.2", Some("1.32")), StallClock::NoMachines),
    ] {
        let cluster = fixture.verdict();
        let is_held = cluster.pools.last().unwrap().held;
        assert_eq!((&cluster.pace.clock, is_held), (&want, want == StallClock::Never), "{case}");
    }
}

#[test]
fn only_a_topology_takes_its_pools_in_turn() {
    let side_by_side = json!({"metadata": {"annotations": {"topology.cluster.x-k8s.io/upgrade-concurrency": "2"}}});
    let fixtures = [queued(), queued().with("tea", &side_by_side), rolling()];
    assert_eq!(fixtures.map(|fixture| fixture.verdict().pace.sequential), [true, false, false]);
}

#[test]
fn a_machine_says_what_it_does_and_since_when() {
    let draining =
        || rolling().deleting("w-3", 4).status("w-3", &json!({"deletion": {"nodeDrainStartTime": minutes_ago(3)}}));
    for (fixture, activity, minutes) in [
        (rolling(), Activity::Done, 15),
        (rolling().kubelet("w-3", "v1.33.2"), Activity::Waiting, 20),
        (rolling().status("w-3", &json!({"nodeRef": null})), Activity::Joining, 20),
        (rolling().created("w-3", 2).has_since("w-3", "Ready False", 1), Activity::Joining, 2),
        (rolling().has_since("w-3", "Ready False", 1), Activity::NotReady, 1),
        (rolling().failed("w-3").has_since("w-3", "Ready False", 7), Activity::Failed, 7),
        (draining(), Activity::Draining, 3),
        (draining().has("w-3", "Deleting True DrainingNode a disruption budget"), Activity::Blocked, 3),
    ] {
        let machine = fixture.pool("md").machines[2].clone();
        assert_eq!((machine.activity, machine.since), (activity, Some(minutes_ago(minutes))));
    }
}

#[test]
fn the_timeline_has_only_the_latest_events_of_the_running_rollout() {
    let statuses = |fixture: Fixture| {
        let mut events = fixture.verdict().timeline.reported;
        events.sort();
        events.iter().map(|Entry { object, event, .. }| format!("{object} {}", event.status())).collect::<Vec<_>>()
    };
    assert_eq!(statuses(steady()), [""; 0]);
    let expected = ["Machine/w-3 created", "MachineSet/set-2 created", "Machine/w-3 done", "Machine/w-1 draining"];
    assert_eq!(statuses(rolling().deleting("w-1", 5)), expected);

    let add = |fixture: Fixture, name: String| fixture.and_new_worker(&name, "v1.33.3").created(&name, 19);
    let crowded = statuses((0..100).map(|index| format!("n-{index}")).fold(rolling().deleting("w-1", 5), add));
    assert_eq!((crowded.len(), crowded.last().unwrap().as_str()), (121, "Machine/w-1 draining"));
}
