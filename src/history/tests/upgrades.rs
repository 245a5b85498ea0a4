//! Tests the records of upgrades.

use super::*;
use crate::history::batch::enqueue;
use crate::history::{Upgrade, UpgradeOutcome};
use crate::model::{Level, Reason};

#[test]
fn the_record_has_versions_pools_stalls_and_actions_across_a_restart() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.note(9, &[change(9, "Action", "sent", "")]);
    process.see(10, cluster("pay", Some(0)));
    let budget = Reason { cause: "disruption budget".into(), level: Level::Blocker, ..Reason::default() };
    process.see(
        90,
        Cluster { stalled: true, last_progress: Some(at(30)), reasons: vec![budget], ..cluster("pay", Some(5)) },
    );
    process.see(100, cluster("pay", Some(6)));
    process.quit(110);
    assert_eq!(file.period(110).upgrades[0].1.outcome(), UpgradeOutcome::Running);
    file.watch(120, &[cluster("pay", Some(7))]).see(210, cluster("pay", Some(20)));

    let [(_, upgrade)] = &file.period(210).upgrades[..] else { panic!("one upgrade") };
    assert_eq!((upgrade.from.as_deref(), upgrade.to.as_deref()), (Some("1.32.9"), Some("1.33.5")));
    assert_eq!((upgrade.began, upgrade.ended, upgrade.ended_unseen), (Some(at(10)), Some(at(210)), false));
    assert_eq!(upgrade.pools[0].took(), Some(TimeDelta::seconds(200)));
    let stalls: Vec<_> =
        upgrade.stalls.iter().map(|stall| (stall.began, stall.ended, stall.cause.as_deref())).collect();
    assert_eq!(stalls, [(at(30), Some(at(100)), Some("disruption budget"))]);
    assert_eq!(upgrade.actions.len(), 1);
    assert_eq!(upgrade.seconds_per_machine(), None, "a stall is no pace");
}

#[test]
fn the_next_estimate_gets_the_pace_of_the_last_upgrade() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.see(10, cluster("pay", Some(0)));
    process.see(610, cluster("pay", Some(20)));
    assert_eq!(file.history().restore(at(700)).unwrap().clusters[0].seconds_per_machine, Some(30));
}

#[test]
fn times_that_fell_into_a_gap_are_not_made_up() {
    for (case, last_seen, began) in [("its end", Some(3), Some(at(10))), ("all of it", None, None)] {
        let file = File::new();
        file.watch(10, &[cluster("pay", last_seen)]).quit(20);
        file.watch(900, &[cluster("pay", Some(20))]).quit(901);
        let [(_, upgrade)] = &file.period(901).upgrades[..] else { panic!("{case}: one upgrade") };
        assert_eq!((upgrade.began, upgrade.ended_unseen), (began, true), "{case}");
        assert!(upgrade.pools.iter().all(|pool| pool.took().is_none()), "{case}");
    }
}

/// The `from` and `to` of the finished upgrades. Each step is a state, the version that the control plane runs, its
/// target, and the version of the workers.
fn recorded(steps: &[(State, &str, &str, &str)]) -> Vec<[String; 2]> {
    let frame = |&(state, current, target, workers): &(State, &str, &str, &str)| Cluster {
        state,
        current_version: Some(current.into()),
        target_version: Some(target.into()),
        oldest_version: Some(current.min(workers).into()),
        pools: vec![Pool { target_version: Some(workers.into()), ..Pool::default() }],
        ..cluster("pay", None)
    };
    let file = File::new();
    let mut process = file.watch(0, &[frame(&steps[0])]);
    for (step, minute) in steps[1..].iter().zip(1..) {
        process.see(minute * 60, frame(step));
    }
    let upgrades = file.period(3000).upgrades;
    upgrades
        .into_iter()
        .filter(|(_, upgrade)| upgrade.outcome() == UpgradeOutcome::Done)
        .map(|(_, upgrade)| [upgrade.from, upgrade.to].map(|it| it.unwrap().to_string()))
        .collect()
}

#[test]
fn each_version_change_is_one_upgrade() {
    use State::{UpToDate, Upgrading};

    let raised =
        [(UpToDate, "1.32", "1.32", "1.32"), (Upgrading, "1.32", "1.33", "1.32"), (UpToDate, "1.33", "1.33", "1.32")];
    let workers_follow = [(Upgrading, "1.33", "1.33", "1.33"), (UpToDate, "1.33", "1.33", "1.33")];
    let workers_go_back = [(Upgrading, "1.33", "1.33", "1.33"), (UpToDate, "1.33", "1.33", "1.32")];
    let chained = [(Upgrading, "1.33", "1.34", "1.32"), (UpToDate, "1.34", "1.34", "1.34")];
    let pinned =
        [(UpToDate, "1.32", "1.32", "1.31"), (Upgrading, "1.32", "1.33", "1.31"), (UpToDate, "1.33", "1.33", "1.31")];
    assert_eq!(recorded(&[&raised[..], &workers_follow].concat()), [["1.32", "1.33"]]);
    assert_eq!(recorded(&[&raised[..], &chained].concat()), [["1.32", "1.34"]]);
    assert_eq!(recorded(&[&raised[..], &workers_go_back].concat()).len(), 0, "the workers never arrived");
    assert_eq!(recorded(&pinned), [["1.32", "1.33"]]);
}

/// `pay` with five machines done at second 60, and held back by `cause` since.
fn held_by(cause: &str, stalled: bool) -> Cluster {
    let reason = Reason { cause: cause.into(), message: cause.into(), level: Level::Blocker, ..Reason::default() };
    Cluster { stalled, blocked: true, last_progress: Some(at(60)), reasons: vec![reason], ..cluster("pay", Some(5)) }
}

fn causes(upgrade: &Upgrade) -> Vec<(&str, i64)> {
    upgrade.stalls.iter().flat_map(|stall| stall.causes.iter()).map(|it| (it.name.as_str(), it.seconds)).collect()
}

#[test]
fn a_stall_has_each_cause_with_how_long_it_held_and_the_longest_first() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.see(60, held_by("quota", false));
    process.see(160, held_by("budget", false));
    process.see(1860, held_by("budget", true));
    process.idle_until(2000);
    let running = &file.period(2000).upgrades[0].1;
    assert_eq!((running.outcome(), causes(running)), (UpgradeOutcome::Stalled, vec![("budget", 1840), ("quota", 100)]));

    process.see(2997, held_by("retry", true));
    process.see(3000, cluster("pay", Some(20)));
    let done = &file.period(3000).upgrades[0].1;
    assert_eq!(causes(done), [("budget", 2837), ("quota", 100), ("retry", 3)]);
    assert_eq!((done.stalls[0].cause.as_deref(), done.stalls[0].message.as_deref()), (Some("budget"), Some("budget")));
}

#[test]
fn a_stall_that_began_before_the_first_load_belongs_to_the_cause_that_is_found() {
    let file = File::new();
    let mut process = file.watch(2996, &[held_by("budget", true)]);
    process.see(2997, held_by("retry", true));
    process.see(3000, cluster("pay", Some(20)));
    assert_eq!(causes(&file.period(3000).upgrades[0].1), [("budget", 2937), ("retry", 3)]);
}

#[test]
fn a_gap_counts_only_for_a_cause_that_is_seen_on_both_sides() {
    for (after, want, ended) in [
        (held_by("budget", true), vec![("budget", 8940)], None),
        (held_by("quota", true), vec![("budget", 1940), ("quota", 0)], None),
        (cluster("pay", Some(20)), vec![("budget", 1940)], Some(at(2000))),
    ] {
        let file = File::new();
        file.watch(1990, &[held_by("budget", true)]).quit(2000);
        file.watch(9000, &[after]).quit(9000);
        let upgrade = &file.period(9000).upgrades[0].1;
        assert_eq!((causes(upgrade), upgrade.stalls[0].ended), (want, ended));
    }
}

#[test]
fn a_blocker_that_passes_before_a_stall_is_in_the_record_too() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.see(60, held_by("budget", false));
    process.see(360, cluster("pay", Some(20)));
    let upgrade = &file.period(360).upgrades[0].1;
    let blockers: Vec<_> = upgrade.blockers.iter().map(|it| (it.name.as_str(), it.seconds)).collect();
    assert_eq!((blockers, upgrade.stalls.len()), (vec![("budget", 300)], 0));
}

/// A Shoot as the garden shows it: with a version only while its last operation has succeeded.
fn shoot(state: State, target: &str) -> Cluster {
    let proven = Some(Text::from(target)).filter(|_| state == State::UpToDate);
    Cluster {
        state,
        proven: proven.is_some(),
        current_version: proven.clone(),
        oldest_version: proven,
        target_version: Some(target.into()),
        pools: Vec::new(),
        ..cluster("pay", None)
    }
}

#[test]
fn an_upgrade_seen_from_the_garden_starts_at_the_last_proven_version() {
    for between in [&[State::Pending, State::Upgrading][..], &[State::Unknown]] {
        let file = File::new();
        file.watch(0, &[shoot(State::UpToDate, "1.32.6")]).quit(5);
        let mut process = file.watch(10, &[shoot(between[0], "1.32.7")]);
        for (state, second) in between.iter().chain(&[State::UpToDate]).zip(20..) {
            process.see(second, shoot(*state, "1.32.7"));
        }
        let [(_, upgrade)] = &file.period(30).upgrades[..] else { panic!("one upgrade after {between:?}") };
        assert_eq!((upgrade.from.as_deref(), upgrade.to.as_deref()), (Some("1.32.6"), Some("1.32.7")));
    }
}

#[test]
fn losing_sight_of_an_old_pool_is_no_upgrade() {
    let file = File::new();
    let pinned = Cluster { oldest_version: Some("1.31.2".into()), ..shoot(State::UpToDate, "1.32.6") };
    file.watch(0, &[pinned]).quit(5);
    file.watch(10, &[shoot(State::UpToDate, "1.32.6")]).quit(15);
    assert_eq!(file.rows("upgrades"), 0);
}

#[test]
fn an_upgrade_that_follows_at_once_is_a_second_record() {
    let next =
        |done| Cluster { state: State::Upgrading, target_version: Some("1.34.1".into()), ..cluster("pay", Some(done)) };
    let without_machines = Cluster { pools: Vec::new(), ..next(20) };
    for (case, frames, want) in [
        ("every machine has arrived", vec![next(20)], "1.32.9 1.33.5, 1.33.5 1.34.1"),
        ("one is left", vec![next(19)], "1.32.9 1.34.1"),
        ("no machine is visible", vec![without_machines.clone()], "1.32.9 1.34.1"),
        (
            "it rests for less than a second",
            vec![cluster("pay", Some(20)), without_machines],
            "1.32.9 1.33.5, 1.33.5 1.34.1",
        ),
    ] {
        let (file, mut queue) = (File::new(), Vec::new());
        let mut process = file.watch(10, &[cluster("pay", Some(19))]);
        for frame in frames {
            enqueue(&mut queue, Batch::from(Update { at: at(11), ..update(&[frame]) }));
        }
        process.recorder.flush(queue, at(11));
        let versions = |(_, it): (_, Upgrade)| format!("{} {}", it.from.unwrap(), it.to.unwrap());
        assert_eq!(file.period(11).upgrades.into_iter().map(versions).collect::<Vec<_>>().join(", "), want, "{case}");
    }
}
