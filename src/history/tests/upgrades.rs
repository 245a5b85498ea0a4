//! The record that an upgrade leaves.

use super::*;
use crate::history::recall;
use crate::model::{Level, Reason};

#[test]
fn the_record_has_versions_pools_stalls_and_actions_across_a_restart() {
    let file = File::new();
    let mut process = file.watch(0, &[cluster("pay", None)]);
    process.note(9, &[change(9, Entry::ACTION, "sent", "")]);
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
