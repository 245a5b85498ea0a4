//! What a watch adds to the timelines.

use super::*;
use crate::model::{Change, Entry};

fn words(update: &Update) -> Vec<String> {
    update
        .changes
        .iter()
        .map(|change| format!("{} {}", change.entry.event.kind(), change.entry.event.status()))
        .collect()
}

#[test]
fn the_first_list_is_no_news() {
    let mut rig = Rig::new(1);
    rig.set_state(SourceState::Syncing);
    rig.settle();
    for object in PAY.steady(NEW, 2).iter().rev() {
        rig.put(object);
        assert_eq!(words(&rig.settle()), [""; 0]);
    }
    rig.set_state(SourceState::Live);
    assert_eq!(words(&rig.settle()), [""; 0]);
    rig.delete(&PAY.cluster());
    assert_eq!(words(&rig.settle()), ["State removed"]);
    rig.put(&PAY.cluster());
    assert_eq!(words(&rig.settle()), ["State added"]);
}

#[test]
fn a_flip_within_one_batch_survives_in_order() {
    let mut rig = Rig::with(&PAY.steady(NEW, 1));
    for (version, status) in [("2", "False"), ("3", "True")] {
        let available = condition("Available", status, "Flap", &rig.now.to_string());
        rig.put(&with(
            PAY.cluster(),
            &json!({"metadata": {"resourceVersion": version}, "status": {"conditions": [available]}}),
        ));
    }
    let update = rig.settle();
    assert_eq!(words(&update), ["Available False", "Available True"]);
    assert_ne!(update.changes[0].key, update.changes[1].key);
    let entries = rig.pay().timeline.entries();
    let statuses: Vec<_> =
        entries.iter().filter(|entry| entry.event.kind() == "Available").map(|entry| entry.event.status()).collect();
    assert_eq!(statuses, ["False", "True"]);
}

#[test]
fn a_rollout_tells_its_story() {
    let mut rig = Rig::rolling(2);
    rig.replace(1, 600);
    let seen = rig.pay().timeline.observed;
    let story: Vec<_> =
        seen.iter().filter(|entry| entry.is_milestone()).filter_map(|entry| entry.message.as_deref()).collect();
    assert_eq!(
        story[1..],
        [
            "pay-new-0 created in pay-general",
            "pay-general began",
            "upgrading to 1.33.5",
            "pay-new-0 is on 1.33.5 (1/2)",
            "pay-old-0 is gone",
            "pay-new-1 created in pay-general",
            "pay-new-1 is on 1.33.5 (2/2)",
            "pay-old-1 is gone",
            "pay-general complete after 10m",
            "up-to-date after 10m",
        ]
    );
}

#[test]
fn a_lost_watch_leaves_a_gap() {
    let mut rig = Rig::with(&PAY.steady(NEW, 1));
    let lost = rig.now;
    rig.set_state(SourceState::Stale);
    assert_eq!(words(&rig.pass(TimeDelta::seconds(11))), ["Watch lost"]);
    rig.set_state(SourceState::Live);
    assert_eq!(words(&rig.pass(TimeDelta::minutes(5))), ["Watch live"]);
    let seen = rig.pay().timeline.observed;
    let edges: Vec<_> = seen.iter().filter(|entry| entry.event.is_watch()).map(|entry| entry.at).collect();
    assert_eq!(edges, [lost, rig.now]);
}

#[test]
fn after_a_restart_the_fleets_timeline_has_the_past_the_gap_and_each_change_once() {
    let [failed, fine] = ["Failed", "Succeeded"].map(|run| objects::shoot("garden", "pay", run));
    let pay = Rig::with(&[fine]).pay();
    let gone = Rig::with(&PAY.steady(NEW, 1)).pay();
    for (is_whole, want) in
        [(true, &["failed", "live", "lost", "paused", "removed"][..]), (false, &["live", "lost", "paused"])]
    {
        let mut rig = Rig::new(1);
        let earlier = rig.now - TimeDelta::hours(1);
        let changes = vec![
            Change::of(
                &pay.id,
                Entry::new(earlier, "Shoot/pay", crate::model::TimelineEvent::parse("State", "paused"), "paused"),
            ),
            Change::of_source(&"0".into(), Entry::watch_lost(earlier, "0", "not running")),
        ];
        rig.set_state(SourceState::Syncing);
        rig.engine.restore(RestoredState { clusters: vec![pay.clone().into(), gone.clone().into()], changes });
        if is_whole {
            rig.put(&failed);
        }
        rig.settle();
        rig.send(Event::Source(Source { partial: !is_whole, ..source("0", SourceState::Live, rig.now) }));
        rig.settle();
        rig.settle();
        let recent = rig.engine.snapshot().recent.iter().filter(|change| change.entry.is_milestone());
        let mut told: Vec<_> = recent.map(|change| change.entry.event.status()).collect();
        told.sort_unstable();
        assert_eq!(told, want);
    }
}

#[test]
fn a_routine_run_is_no_news_unless_its_start_was_told() {
    let states = |runs: &[&str]| {
        let mut rig = Rig::new(1);
        for run in runs {
            rig.put(&objects::shoot("garden", "pay", run));
            rig.settle();
        }
        let seen = rig.pay().timeline.observed;
        seen.iter()
            .filter(|entry| entry.event.kind() == "State")
            .map(|entry| entry.event.status().to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(states(&["Succeeded", "Processing", "Succeeded"]), ["added"]);
    assert_eq!(
        states(&["Failed", "Processing", "Succeeded", "Processing", "Succeeded"]),
        ["added", "unknown", "up-to-date"]
    );
}
