//! Tests what only a watch can know: that a rollout is between two Nodes or two pools.

use super::*;

#[test]
fn an_upgrade_in_place_is_done_only_after_its_last_node_is_back() {
    let mut fleet = Fleet::plain(NEW, &[node("a1", OLD), node("a2", OLD)]);
    assert_eq!(fleet.verdict(), "pending workers-behind 0/2");
    for (change, want) in [
        (cordoned(node("a1", OLD)), "unknown node-cordoned 0/2"),
        (cordoned(node("a1", NEW)), "upgrading node-cordoned 0/2"),
        (node("a1", NEW), "upgrading version-outdated 1/2"),
        (cordoned(node("a2", OLD)), "upgrading draining 1/2"),
        (cordoned(node("a2", NEW)), "upgrading node-cordoned 1/2"),
        (node("a2", NEW), "up-to-date - 2/2"),
        (cordoned(node("a2", NEW)), "up-to-date node-cordoned 1/2"),
    ] {
        fleet.wait(2);
        fleet.put(0, &change);
        assert_eq!(fleet.verdict(), want);
    }
    assert_eq!(fleet.alerts, [AlertKind::Done]);
}

#[test]
fn a_replacement_has_a_pace_and_ends_as_unknown_if_it_is_abandoned() {
    let old: Vec<_> = (0..5).map(|index| node(&format!("old-{index}"), OLD)).collect();
    let mut fleet = Fleet::plain(NEW, &old);
    for (index, gone) in old[..3].iter().enumerate() {
        fleet.wait(5);
        fleet.put(0, &created(node(&format!("new-{index}"), NEW), fleet.now));
        fleet.delete(gone);
        assert_eq!(fleet.verdict(), format!("upgrading version-outdated {}/5", index + 1));
    }
    assert_eq!(fleet.only().eta, Some(fleet.now + TimeDelta::minutes(10)));
    fleet.wait(30);
    assert_eq!(fleet.verdict(), "unknown mixed-versions 3/5");
}

#[test]
fn a_drain_that_lasts_stalls() {
    let mut fleet = Fleet::plain(NEW, &[node("a1", NEW), cordoned(node("a2", OLD))]);
    fleet.wait(31);
    assert!(fleet.only().stalled);
}

#[test]
fn a_patch_upgrade_is_not_done_between_two_pools() {
    let eks = |name, kubelet| member(EKS_POOL, name, kubelet);
    let mut fleet = Fleet::plain(NEW, &[eks("a1", "v1.35.1"), eks("b1", "v1.35.1")]);
    assert_eq!(fleet.verdict(), "up-to-date - 1/1 1/1");
    fleet.put(0, &created(eks("a2", NEW), now()));
    assert_eq!(fleet.verdict(), "upgrading version-outdated 1/2 1/1");
    fleet.delete(&eks("a1", "v1.35.1"));
    fleet.wait(29);
    assert_eq!(fleet.verdict(), "pending workers-behind 1/1 1/1");
    assert_eq!(fleet.alerts, []);
    fleet.wait(1);
    assert_eq!(fleet.verdict(), "up-to-date - 1/1 1/1");
}

#[test]
fn a_pool_whose_old_nodes_go_before_the_new_ones_come_is_not_done() {
    let eks = |name, kubelet| member(EKS_POOL, name, kubelet);
    let emptied = || {
        let mut fleet = Fleet::plain(NEW, &[eks("a1", NEW), eks("b1", OLD)]);
        assert_eq!(fleet.verdict(), "pending workers-behind 1/1 0/1");
        fleet.delete(&eks("b1", OLD));
        assert_eq!(fleet.verdict(), "unknown not-proven 1/1");
        assert_eq!(fleet.alerts, []);
        fleet
    };
    let mut replaced = emptied();
    replaced.put(0, &eks("b2", NEW));
    assert_eq!(replaced.verdict(), "up-to-date - 1/1 1/1");
    let mut removed = emptied();
    removed.wait(30);
    assert_eq!(removed.verdict(), "up-to-date - 1/1");
}

#[test]
fn api_servers_that_answer_in_turn_do_not_finish_an_upgrade() {
    let mut fleet = Fleet::plain(OLD, &[node("a1", OLD)]);
    for answer in [NEW, OLD, NEW, OLD] {
        fleet.wait(1);
        fleet.put(0, &version(answer));
        assert_eq!(fleet.verdict(), "pending workers-behind 0/1");
    }
}
