//! How the file grows, and how retention bounds it.

use super::*;
use crate::model::{ConditionValue, Operation};

#[test]
fn heartbeats_and_routine_runs_store_nothing() {
    let file = File::new();
    let mut process = file.watch(0, &[]);
    for beat in 0..50 {
        let condition =
            ConditionValue { message: Some(format!("probed {beat}").into()), ..ConditionValue::default() }.since(None);
        let operation = Some(Operation { progress: Some(beat), ..Operation::default() });
        process.see(
            beat.into(),
            Cluster { conditions: [condition].into_iter().collect(), operation, ..cluster("pay", None) },
        );
    }
    assert_eq!(file.rows("frames"), 1);
}

#[test]
fn an_operation_is_news_only_if_it_goes_wrong_or_changes_something() {
    let file = File::new();
    let mut process = file.watch(0, &[]);
    let runs = [
        (None, "Succeeded"),
        (None, "Processing"),
        (None, "Succeeded"),
        (None, "Error"),
        (None, "Succeeded"),
        (Some(0), "Processing"),
        (Some(20), "Succeeded"),
        (Some(20), "Error"),
        (Some(20), "Processing"),
        (Some(20), "Succeeded"),
        (Some(20), "Processing"),
    ];
    for (second, (done, state)) in (1..).zip(runs) {
        let operation = Operation { kind: Some("Reconcile".into()), state: Some(state.into()), ..Operation::default() };
        let mut flip = change(second, "LastOperation", state, "");
        flip.entry.reason.clone_from(&operation.kind);
        let shoot = Cluster { operation: Some(operation), ..cluster("pay", done) };
        process.send(second, Update { changes: Vec::from_iter((second > 1).then_some(flip)), ..update(&[shoot]) });
    }
    assert_eq!(file.story(11), "4 Error, 5 Succeeded, 6 Processing, 7 Succeeded, 8 Error, 9 Processing, 10 Succeeded");
}

#[test]
fn a_day_of_a_thousand_quiet_clusters_takes_under_five_megabytes() {
    let file = File::new();
    let fleet: Vec<_> = (0..1000).map(|index| cluster(&format!("shop-{index}"), None)).collect();
    let mut process = file.watch(0, &fleet);
    process.idle_until(86_400);
    assert_eq!(file.snapshot(86_400).totals().states[&State::UpToDate], 1000);
    assert!(file.bytes() < 5_000_000, "{}", file.bytes());
}

#[test]
fn age_removes_the_past_and_keeps_what_later_replays_need() {
    let file = File::new();
    let mut process = file.process(0, Retention { max_age: TimeDelta::minutes(10), ..ROOMY });
    process.list(0, source(SourceState::Live), &["pay", "quiet", "gone"].map(|name| cluster(name, None)));
    process.send(5, Update { removed: vec![cluster("gone", None).id], ..Update::default() });
    for done in 0..=20 {
        let second = 10 + i64::from(done) * 100;
        process.see(second, cluster("pay", Some(done)));
        process.note(second, &[change(second, "Machine", "done", "")]);
    }
    process.quit(2010);
    assert!(snapshot_at(&file.path(), at(1200)).unwrap_err().to_string().contains("the history begins at"));
    for second in (1410..=2010_u32).step_by(50) {
        let snapshot = file.snapshot(second.into());
        let want = cluster("pay", Some((second - 10) / 100));
        assert_eq!(
            (snapshot.clusters().len(), &snapshot.get(&want.id).unwrap().pools),
            (2, &want.pools),
            "at {second}"
        );
    }
    assert_eq!((file.rows("changes"), file.rows("clusters"), file.rows("upgrades")), (7, 2, 1));
    assert!(file.rows("frames") <= 11, "{}", file.rows("frames"));
}

#[test]
fn size_removes_the_oldest_and_gives_the_space_back() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    for second in 1..=100 {
        let mut flip = change(second, "Ready", "False", "");
        flip.entry.message = Some("x".repeat(1000).into());
        process.note(second, &vec![flip; 20]);
    }
    process.quit(100);
    assert!(file.bytes() > 2_000_000);
    let mut process = file.process(101, Retention { max_bytes: 1_000_000, ..ROOMY });
    process.list(101, source(SourceState::Live), &[cluster("pay", None)]);
    process.quit(102);
    assert!((500_000..=1_000_000).contains(&file.bytes()), "{}", file.bytes());
    assert!(file.story(100).ends_with("100 False") && file.snapshot(102).clusters().len() == 1);
}
