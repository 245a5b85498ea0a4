//! Tests wrong clocks and long periods without recording.

use super::*;
use crate::history::UpgradeOutcome;

const DAY: i64 = 86_400;

/// Starts as the program does, with a heartbeat before the first list is complete.
fn start(file: &File, second: i64, cluster: Cluster) -> Process {
    let mut process = file.process(second, LARGE_LIMITS);
    process.list(second, source(SourceState::Syncing), &[]);
    process.list(second + 1, source(SourceState::Live), &[cluster]);
    process
}

/// Records upgrades of `pay` to 1.33.1, 1.33.2 and so on, one every 100 seconds.
fn record_upgrades(file: &File, count: i64) {
    let mut process = file.watch(0, &[cluster("pay", None)]);
    for index in 1..=count {
        let (version, second) = (Some(Text::from(format!("1.33.{index}"))), index * 100);
        for (done, second) in [(0, second), (20, second + 50)] {
            let mut step = cluster("pay", Some(done));
            (step.target_version, step.began) = (version.clone(), Some(at(second)));
            process.see(second, step);
        }
        process.note(second + 50, &[change(second + 50, "Ready", "True", "")]);
    }
    process.quit(count * 100 + 60);
}

#[test]
fn runs_with_a_wrong_clock_remove_nothing() {
    for wrong in [200 * DAY, -200 * DAY] {
        let file = File::new();
        record_upgrades(&file, 7);
        let before = (file.snapshot(120), file.period(760).upgrades);
        for second in [wrong, wrong + 3600] {
            start(&file, second, cluster("pay", Some(20))).quit(second + 200);
        }
        start(&file, 1000, cluster("pay", Some(20))).quit(1010);
        assert_eq!((file.rows("changes"), file.period(1010).upgrades), (7, before.1), "{wrong}");
        assert_eq!(file.snapshot(120).clusters()[0].pools, before.0.clusters()[0].pools, "{wrong}");
        assert_eq!(file.snapshot(1005).clusters()[0].stale_since, None, "{wrong}");
    }
}

#[test]
fn a_clock_that_jumps_ahead_and_back_under_a_recorder_removes_nothing() {
    let file = File::new();
    record_upgrades(&file, 1);
    let mut process = start(&file, 200, cluster("pay", Some(20)));
    for second in [200 * DAY, 300] {
        process.second = second;
        process.list(second, Source { since: Some(at(200)), ..source(SourceState::Stale) }, &[]);
        process.list(second + 1, source(SourceState::Live), &[]);
        process.idle_until(second + 130);
    }
    assert_eq!((file.rows("changes"), file.snapshot(120).clusters()[0].state), (1, State::Upgrading));
    assert_eq!(file.snapshot(400).clusters()[0].stale_since, None);
}

#[test]
fn a_run_in_the_future_leaves_no_stall_and_no_end_in_a_running_upgrade() {
    let stalled = Cluster { stalled: true, last_progress: Some(at(10)), ..cluster("pay", Some(3)) };
    for future in [stalled, cluster("pay", Some(20))] {
        let file = File::new();
        file.watch(10, &[cluster("pay", Some(3))]).quit(20);
        start(&file, 200 * DAY, future).quit(200 * DAY + 5);
        start(&file, 30, cluster("pay", Some(4))).see(40, cluster("pay", Some(20)));
        let [(_, upgrade)] = &file.period(40).upgrades[..] else { panic!("one upgrade") };
        assert_eq!((upgrade.outcome(), upgrade.ended, upgrade.stalls.len()), (UpgradeOutcome::Done, Some(at(40)), 0));
    }
}

#[test]
fn after_a_long_absence_the_old_changes_go_and_the_last_five_upgrades_stay() {
    let file = File::new();
    record_upgrades(&file, 7);
    let done = || Cluster { target_version: Some("1.33.7".into()), ..cluster("pay", Some(20)) };
    start(&file, 100 * DAY, done()).quit(100 * DAY + 100);
    assert_eq!((file.rows("changes"), file.rows("upgrades")), (7, 7), "the clock may be wrong");

    // This run watches another server, so nothing says whether `pay` still exists.
    let mut process = file.process(103 * DAY, LARGE_LIMITS);
    process.list(
        103 * DAY,
        Source { name: "us".into(), server: Some("https://us".into()), ..source(SourceState::Live) },
        &[],
    );
    process.quit(103 * DAY + 1);
    let targets: Vec<_> = file.period(103 * DAY).upgrades.into_iter().filter_map(|(_, upgrade)| upgrade.to).collect();
    assert_eq!((file.rows("changes"), targets.join(" ").as_str()), (0, "1.33.3 1.33.4 1.33.5 1.33.6 1.33.7"));
}

#[test]
fn a_source_that_is_no_longer_watched_keeps_its_last_upgrades() {
    let file = File::new();
    record_upgrades(&file, 2);
    for second in [100 * DAY, 103 * DAY] {
        let mut process = file.process(second, LARGE_LIMITS);
        process.list(second, source(SourceState::Syncing), &[]);
        process.quit(second + 1);
    }
    assert_eq!((file.rows("frames"), file.period(103 * DAY).upgrades.len()), (0, 2));
}

#[test]
fn a_cluster_whose_watched_time_is_all_pruned_is_stale() {
    let file = File::new();
    record_upgrades(&file, 1);
    for second in [100 * DAY, 103 * DAY] {
        let mut process = file.process(second, LARGE_LIMITS);
        process.list(second, source(SourceState::Unreachable), &[]);
        process.quit(second + 1);
    }
    assert_eq!(file.snapshot(103 * DAY).clusters()[0].stale_since, Some(at(150)));
}
