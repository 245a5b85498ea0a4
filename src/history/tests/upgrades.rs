//! The record that an upgrade leaves.

use super::*;
use crate::history::recall;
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
    assert_eq!(file.period(110).upgrades, [], "it has not finished");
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
    assert_eq!(recall(&file.path(), &["eu".into()], at(700)).unwrap().clusters[0].seconds_per_machine, Some(30));
}

#[test]
fn times_that_fell_into_a_gap_are_not_made_up() {
    for (case, last_seen, began) in [("its end", Some(3), Some(at(10))), ("all of it", None, None)] {
        let file = File::new();
        file.watch(10, &[cluster("pay", last_seen)]).quit(20);
        file.watch(900, &[cluster("pay", Some(20))]).quit(901);
        let [(_, upgrade)] = &file.period(901).upgrades[..] else { panic!("{case}: one upgrade") };
        assert_eq!((upgrade.began, upgrade.ended_unseen), (began, true), "{case}");
        assert!(upgrade.pools.iter().all(|turn| turn.took().is_none()), "{case}");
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
    upgrades.into_iter().map(|(_, upgrade)| [upgrade.from, upgrade.to].map(|it| it.unwrap().to_string())).collect()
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
