//! Tests what a watch can know and a single list cannot.

use super::*;
use crate::model::State::{self, Pending, Unknown, UpToDate, Upgrading};
use crate::platform::testing::{put, store};

/// Returns the state after each patch.
fn states(mut shoot: Value, patches: &[Value]) -> Vec<State> {
    let mut store = store(&["garden"]);
    put(&mut store, 0, &shoot, now());
    let step = |patch: &Value| {
        shoot = shoot.take().with(patch.clone());
        put(&mut store, 0, &shoot, now());
        assess(&store, now())[0].state
    };
    patches.iter().map(step).collect()
}

fn start() -> Value {
    run("Reconcile", "Processing")
}

fn succeed() -> Value {
    run("Reconcile", "Succeeded")
}

fn bump() -> Value {
    json!({"spec": version("1.33.0")})
}

#[test]
fn a_generation_that_succeeded_stays_up_to_date_through_routine_runs() {
    let patches = [start(), run("Reconcile", "Error"), start(), succeed(), generation(4, 4).with(start())];
    assert_eq!(states(shoot(), &patches), [UpToDate, UpToDate, UpToDate, UpToDate, Unknown]);
}

#[test]
fn a_version_that_was_seen_to_change_makes_the_run_an_upgrade_until_it_succeeds() {
    let image = workers(&[pool("main").with(json!({"machine": {"image": {"version": "1592.10.0"}}}))]);
    for change in [bump(), image] {
        let patches = [change.with(generation(4, 3)), generation(4, 4).with(start()), succeed(), start()];
        assert_eq!(states(shoot(), &patches), [Pending, Upgrading, UpToDate, UpToDate]);
    }
    let resized = workers(&[pool("main").with(json!({"maximum": 9}))]);
    assert_eq!(states(shoot(), &[resized.with(generation(4, 4)).with(start())]), [Unknown]);
}

#[test]
fn the_garden_alone_shows_one_upgrade_with_the_version_that_it_left() {
    let maintained = json!({"status": {
        "retryCycleStartTime": minutes_ago(9),
        "lastMaintenance": {"description": "Updated Kubernetes version", "triggeredTime": minutes_ago(10)},
    }});
    let mut shoot = shoot();
    let mut store = load(std::slice::from_ref(&shoot));
    for (patch, state, oldest) in [
        (bump().with(generation(4, 3)).with(maintained), Pending, Some("1.32.4")),
        (generation(4, 4).with(start()), Upgrading, Some("1.32.4")),
        (run("Reconcile", "Failed"), State::Failed, Some("1.32.4")),
        (generation(5, 5).with(start()), Upgrading, Some("1.32.4")),
        (succeed(), UpToDate, None),
        // Maintenance requests a second run.
        (generation(6, 6).with(start()), Unknown, Some("1.33.0")),
        (succeed(), UpToDate, None),
    ] {
        shoot = shoot.with(patch);
        put(&mut store, 0, &shoot, now());
        let cluster = assess(&store, now()).remove(0);
        assert_eq!((cluster.state, cluster.oldest_version.as_deref()), (state, oldest));
    }
}

#[test]
fn a_confined_change_is_pending_until_a_run_that_began_with_it_succeeds() {
    let shoot = || shoot().with(confined());
    assert_eq!(states(shoot(), &[bump(), start(), succeed()]), [Pending, Upgrading, UpToDate]);
    assert_eq!(states(shoot(), &[start(), bump(), succeed()]), [Unknown, Upgrading, Pending]);
    assert_eq!(states(shoot(), &[start(), succeed(), bump()]), [Unknown, UpToDate, Pending]);
}

#[test]
fn a_change_of_the_operations_state_is_recorded_but_not_its_progress() {
    let mut store = load(&[shoot()]);
    let further = json!({"status": {"lastOperation": {"progress": 80, "lastUpdateTime": now()}}});
    for object in [running("Processing"), running("Processing").with(further)] {
        put(&mut store, 0, &object, now());
    }
    let transitions: Vec<_> = store
        .take_transitions()
        .into_iter()
        .map(|transition| (transition.entry.event.kind().to_owned(), transition.entry.event.status().to_owned()))
        .collect();
    assert_eq!(transitions, [("LastOperation".into(), "Processing".into())]);
}
