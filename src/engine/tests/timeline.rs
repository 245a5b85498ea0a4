//! Tests what a watch adds to the timelines.

use super::*;
use crate::model::{Change, Entry, TimelineEvent};

fn event_names(update: &Update) -> Vec<String> {
    let events = update.changes.iter().map(|change| &change.entry.event);
    events.map(|event| format!("{} {}", event.kind(), event.status())).collect()
}

#[test]
fn the_first_list_produces_no_events() {
    let mut engine = TestEngine::new(1);
    engine.set_state(SourceState::Syncing);
    engine.flush();
    for object in PAY.steady(NEW, 2).iter().rev() {
        engine.put(object);
        assert_eq!(event_names(&engine.flush()), [""; 0]);
    }
    engine.set_state(SourceState::Live);
    assert_eq!(event_names(&engine.flush()), [""; 0]);
    engine.delete(&PAY.cluster());
    assert_eq!(event_names(&engine.flush()), ["State removed"]);
    engine.put(&PAY.cluster());
    assert_eq!(event_names(&engine.flush()), ["State added"]);
}

#[test]
fn transitions_within_one_batch_are_kept_in_order() {
    let mut engine = TestEngine::with(&PAY.steady(NEW, 1));
    for (version, status) in [("2", "False"), ("3", "True")] {
        let available = condition("Available", status, "Flap", &engine.now.to_string());
        let patch = json!({"metadata": {"resourceVersion": version}, "status": {"conditions": [available]}});
        engine.put(&with(PAY.cluster(), &patch));
    }
    let update = engine.flush();
    assert_eq!(event_names(&update), ["Available False", "Available True"]);
    assert_ne!(update.changes[0].key, update.changes[1].key);
    let entries = engine.pay().timeline.entries();
    let statuses: Vec<_> =
        entries.iter().filter(|entry| entry.event.kind() == "Available").map(|entry| entry.event.status()).collect();
    assert_eq!(statuses, ["False", "True"]);
}

#[test]
fn a_rollout_records_its_milestones_in_order() {
    let mut engine = TestEngine::rolling(2);
    engine.replace(1, 600);
    let seen = engine.pay().timeline.observed;
    let milestones: Vec<_> =
        seen.iter().filter(|entry| entry.is_milestone()).filter_map(|entry| entry.message.as_deref()).collect();
    assert_eq!(
        milestones[1..],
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
    let mut engine = TestEngine::with(&PAY.steady(NEW, 1));
    let lost = engine.now;
    engine.set_state(SourceState::Stale);
    assert_eq!(event_names(&engine.advance(TimeDelta::seconds(11))), ["Watch lost"]);
    engine.set_state(SourceState::Live);
    assert_eq!(event_names(&engine.advance(TimeDelta::minutes(5))), ["Watch live"]);
    let seen = engine.pay().timeline.observed;
    let edges: Vec<_> = seen.iter().filter(|entry| entry.event.is_watch()).map(|entry| entry.at).collect();
    assert_eq!(edges, [lost, engine.now]);
}

#[test]
fn after_a_restart_the_fleets_timeline_has_the_past_the_gap_and_each_change_once() {
    let [failed, fine] = ["Failed", "Succeeded"].map(|run| objects::shoot("garden", "pay", run));
    let pay = TestEngine::with(&[fine]).pay();
    let gone = TestEngine::with(&PAY.steady(NEW, 1)).pay();
    for (is_complete, want) in
        [(true, &["failed", "live", "lost", "paused", "removed"][..]), (false, &["live", "lost", "paused"])]
    {
        let mut engine = TestEngine::new(1);
        let earlier = engine.now - TimeDelta::hours(1);
        let changes = vec![
            Change::of(&pay.id, Entry::new(earlier, "Shoot/pay", TimelineEvent::parse("State", "paused"), "paused")),
            Change::of_source(&"0".into(), Entry::watch_lost(earlier, "0", "not running")),
        ];
        engine.set_state(SourceState::Syncing);
        engine.inner.restore(RestoredState { clusters: vec![pay.clone().into(), gone.clone().into()], changes });
        if is_complete {
            engine.put(&failed);
        }
        engine.flush();
        engine.send(Event::Source(Source { partial: !is_complete, ..source("0", SourceState::Live, engine.now) }));
        engine.flush();
        engine.flush();
        let recent = engine.inner.snapshot().recent.iter().filter(|change| change.entry.is_milestone());
        let mut statuses: Vec<_> = recent.map(|change| change.entry.event.status()).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, want);
    }
}

#[test]
fn a_routine_operation_is_recorded_only_if_its_start_was() {
    let states = |runs: &[&str]| {
        let mut engine = TestEngine::new(1);
        for run in runs {
            engine.put(&objects::shoot("garden", "pay", run));
            engine.flush();
        }
        let seen = engine.pay().timeline.observed;
        let states = seen.iter().filter(|entry| entry.event.kind() == "State");
        states.map(|entry| entry.event.status().to_string()).collect::<Vec<_>>()
    };
    assert_eq!(states(&["Succeeded", "Processing", "Succeeded"]), ["added"]);
    let after_failure = states(&["Failed", "Processing", "Succeeded", "Processing", "Succeeded"]);
    assert_eq!(after_failure, ["added", "unknown", "up-to-date"]);
}
