//! Tests that what one process records can be replayed.

use super::*;
use crate::history::Recorder;

#[test]
fn every_second_of_an_upgrade_is_replayed_as_it_was() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    for done in 0..=20 {
        process.see(10 + i64::from(done) * 2, cluster("pay", Some(done)));
    }
    process.quit(60);
    for second in 0..=60_u32 {
        let want = cluster("pay", second.checked_sub(10).map(|elapsed| (elapsed / 2).min(20)));
        let found = Cluster::clone(&file.snapshot(second.into()).clusters()[0]);
        assert_eq!(Cluster { timeline: want.timeline.clone(), ..found }, want, "at {second}");
    }
}

#[test]
fn time_that_nobody_watched_is_a_gap_and_stale() {
    let file = File::new();
    file.watch(10, &[cluster("pay", None)]).quit(20);
    file.watch(50, &[cluster("pay", None)]).idle_until(60);
    assert_eq!(file.summary(100), "20 lost, 50 live, 60 lost");
    for (second, stale_since) in [(10, None), (20, None), (21, Some(20)), (49, Some(20)), (50, None), (99, Some(60))] {
        let snapshot = file.snapshot(second);
        assert_eq!(snapshot.clusters()[0].stale_since, stale_since.map(at), "at {second}");
        assert_eq!(snapshot.sources[0].state == SourceState::Stale, stale_since.is_some(), "at {second}");
    }
    let error = file.history().snapshot_at(at(9)).unwrap_err().to_string();
    assert!(error.contains(&format!("the history begins at {}", at(10))), "{error}");
}

#[test]
fn a_sleep_is_a_gap_from_the_last_heartbeat() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.idle_until(10);
    process.second = 5000;
    process.recorder.flush(Vec::new(), at(5000));
    process.list(5002, Source { since: Some(at(10)), ..source(SourceState::Stale) }, &[]);
    process.list(5004, source(SourceState::Live), &[]);
    process.quit(5010);
    assert_eq!(file.summary(5010), "10 lost, 5004 live");
}

#[test]
fn a_lost_watch_is_a_gap_from_when_it_was_last_heard_and_names_its_cause() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.list(
        30,
        Source { since: Some(at(12)), message: Some("no route".into()), ..source(SourceState::Stale) },
        &[],
    );
    process.list(40, source(SourceState::Live), &[]);
    process.quit(50);
    assert_eq!(file.summary(50), "12 lost, 40 live");
    assert_eq!(file.period(50).changes[0].entry.message, Some("not observed: no route".into()));
}

#[test]
fn a_restart_with_nothing_changed_stores_no_frame() {
    let file = File::new();
    file.watch(0, &[cluster("pay", None)]).quit(5);
    let mut process = file.process(10, LARGE_LIMITS);
    process.list(10, source(SourceState::Syncing), &[Cluster { state: State::Unknown, ..cluster("pay", None) }]);
    process.see(11, cluster("pay", None));
    process.list(12, source(SourceState::Live), &[]);
    process.quit(15);
    assert_eq!((file.rows("frames"), file.rows("changes")), (1, 0));
}

#[test]
fn only_a_source_that_would_show_a_cluster_says_that_it_is_gone() {
    let live = source(SourceState::Live);
    for (case, view, is_gone) in [
        ("whole", live.clone(), true),
        ("its namespace", Source { namespaces: vec!["team".into()], ..live.clone() }, true),
        ("another namespace", Source { namespaces: vec!["other".into()], ..live.clone() }, false),
        ("partly forbidden", Source { partial: true, ..live }, false),
        ("unreachable", source(SourceState::Unreachable), false),
    ] {
        let file = File::new();
        file.watch(0, &[cluster("pay", None)]).quit(5);
        let mut process = file.process(10, LARGE_LIMITS);
        process.list(10, view, &[]);
        process.quit(15);
        let snapshot = file.snapshot(12);
        assert_eq!(
            (snapshot.clusters().is_empty(), file.summary(15).contains("10 removed")),
            (is_gone, is_gone),
            "{case}"
        );
        assert!(snapshot.clusters().iter().all(|cluster| cluster.stale_since == Some(at(5))), "{case}");
        assert_eq!(file.snapshot(4).clusters().len(), 1, "{case}");
    }
}

#[test]
fn restoring_gives_the_clocks_and_a_timeline_that_ends_in_the_gap() {
    let file = File::new();
    let mut moving = Cluster { last_progress: Some(at(11)), ..cluster("pay", Some(3)) };
    moving.pace.max_done = 4;
    let mut process = file.watch(10, &[moving]);
    process.note(12, &[change(12, "Available", "False", "a")]);
    process.quit(20);
    let [restored] = &file.history().restore(at(99)).unwrap().clusters[..] else { panic!("one cluster") };
    assert_eq!((restored.last_progress, restored.pace.max_done), (Some(at(11)), 4));
    let seen: Vec<_> = restored.timeline.observed.iter().map(|entry| (entry.at, entry.event.status())).collect();
    assert_eq!(seen, [(at(12), "False"), (at(20), "lost")]);

    let past = |file: &File, name: &str, second| {
        let context = Source { name: name.into(), server: Some(format!("https://{name}").into()), ..Source::default() };
        let restored = History { path: file.path(), contexts: vec![context] }.restore(at(second)).unwrap();
        let describe =
            |change: &Change| format!("{} {}", (change.entry.at - at(0)).num_seconds(), change.entry.event.status());
        (restored.clusters.len(), restored.changes.iter().map(describe).collect::<Vec<_>>().join(", "))
    };
    assert_eq!(past(&file, "eu", 99), (1, "10 live, 12 False, 20 lost".into()));
    assert_eq!(past(&file, "eu", 99_000), (1, "20 lost".into()));
    assert_eq!(past(&file, "us", 99), (0, "99 live".into()));
    assert_eq!(past(&File::new(), "eu", 99), (0, "99 live".into()));
}

#[test]
fn the_thread_loses_no_change_in_a_flood() {
    let file = File::new();
    let recorder = Recorder::start(file.path(), LARGE_LIMITS, |report| panic!("{report:?}"));
    let (now, live) = (Time::now(), source(SourceState::Live));
    recorder.record(Update { at: now, sources: Some([live].into()), ..Update::default() });
    let pay = update(&[cluster("pay", None)]);
    let mut flip = change(0, "Available", "True", "");
    for index in 0..20_000 {
        (flip.entry.at, flip.key) = (now, index.to_string().into());
        recorder.record(Update { at: now, changes: vec![flip.clone()], ..pay.clone() });
    }
    recorder.finish().unwrap();
    assert_eq!((file.rows("changes"), file.rows("frames")), (20_000, 1));
}

#[test]
fn frames_are_replayed_across_chains_and_across_processes_that_take_turns() {
    let file = File::new();
    let mut processes = [(); 2].map(|()| file.watch(0, &[cluster("pay", None)]));
    let state = |second: u32| cluster("pay", Some(second % 20));
    for second in 1..=100 {
        processes[usize::from(second % 3 == 0)].see(second.into(), state(second));
    }
    assert_eq!((file.rows("frames"), file.rows("frames WHERE base ISNULL")), (101, 4));
    for second in 1..=100 {
        assert_eq!(file.snapshot(second.into()).clusters()[0].pools, state(second).pools, "at {second}");
    }
}

#[test]
fn a_cluster_that_comes_back_into_a_partial_view_is_watched_again() {
    let file = File::new();
    file.watch(0, &[cluster("pay", None)]).quit(5);
    let mut process = file.process(10, LARGE_LIMITS);
    process.list(10, Source { partial: true, ..source(SourceState::Live) }, &[]);
    process.see(20, cluster("pay", None));
    process.quit(30);
    assert_eq!([15, 25].map(|second| file.snapshot(second).clusters()[0].stale_since), [Some(at(5)), None]);
}
