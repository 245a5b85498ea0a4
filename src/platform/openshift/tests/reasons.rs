//! Tests each reason code with a cluster that has it, a part of its message, and a similar cluster that lacks it.

use std::collections::BTreeSet;

use super::*;

const VERSION: &str = "ClusterVersion/version";

fn messages(fixture: &Fixture, code: &str) -> Vec<Text> {
    let cluster = fixture.cluster();
    let of_pools = cluster.pools.iter().flat_map(|pool| &pool.reasons);
    cluster.reasons.iter().chain(of_pools).filter(|reason| reason.code == code).map(|it| it.message.clone()).collect()
}

macro_rules! codes {
    ($($name:ident: $has:expr, $says:expr, $lacks:expr;)*) => {
        $(#[test]
        fn $name() {
            let code = stringify!($name).replace('_', "-");
            let found = messages(&$has, &code);
            assert!(found.iter().any(|message| message.contains($says)), "{found:?}");
            assert_eq!(messages(&$lacks, &code), Vec::<Text>::new());
        })*

        #[test]
        fn every_code_has_a_test() {
            let names: BTreeSet<_> = super::super::codes::ALL.iter().map(|code| code.name.replace('-', "_")).collect();
            assert_eq!(names, BTreeSet::from([$(stringify!($name).to_owned()),*]));
        }
    };
}

fn blocked() -> Fixture {
    Fixture::on_workers().moving(&[("state", "Degraded"), ("reason", "failed to drain node: worker-0\nafter 1 hour")])
}

fn with_condition(kind: &str, status: &str) -> Fixture {
    Fixture::applying()
        .version("/status/conditions/1", json!({"type": kind, "status": status, "reason": "Why", "message": "how"}))
}

fn due(minutes: i64) -> Fixture {
    Fixture::scheduled().config("/spec/upgradeAt", minutes_ago(minutes))
}

fn unoffered() -> Fixture {
    Fixture::scheduled().version("/status/availableUpdates", ())
}

fn by_image(image: &Value) -> Fixture {
    Fixture::scheduled().config("/spec/desired", json!({"image": image}))
}

fn rolling(fixture: Fixture) -> Fixture {
    fixture.set("MachineConfigPool/worker", "/status/updatedMachineCount", 1)
}

codes! {
    upgrade_failed: Fixture::started(200).phase("Failed"), "ClusterHealthyBeforeUpgrade: 2 critical alerts",
        Fixture::started(200).phase("Failed").version("/status/history/0/version", NEW);
    invalid_upgrade_config: Fixture::scheduled().config("/spec/upgradeAt", "2026-03-02 12:00:00Z"), "RFC 3339",
        by_image(&json!("other")).config("/spec/upgradeAt", "2026-03-02T14:00:00+02:00");
    release_not_accepted: with_condition("ReleaseAccepted", "False"), "how", Fixture::applying();
    cluster_version_failing: with_condition("Failing", "Unknown"), "Why", with_condition("Failing", "False");
    operator_unavailable: Fixture::settled().condition("ClusterOperator/dns", "Available", false, 5), "dns",
        Fixture::settled().condition("ClusterOperator/dns", "Available", false, 4);
    operator_degraded: Fixture::settled().condition("ClusterOperator/dns", "Degraded", true, 5), "dns",
        Fixture::settled().condition("ClusterOperator/dns", "Degraded", true, 4);
    pool_degraded: blocked(), "worker", blocked().annotate("worker-0", &[("desiredConfig", "")]);
    pool_paused: Fixture::on_workers().pause("worker"), "worker", Fixture::settled().pause("worker");
    upgrade_window_missed: Fixture::started(121).without("ConfigMap"), "2h00m", Fixture::started(120);
    start_delayed: Fixture::started(31), "30m", Fixture::started(121);
    version_not_offered: unoffered(), NEW,
        unoffered().version("/status/conditionalUpdates", [json!({"release": {"version": NEW}})]);
    not_upgradeable: Fixture::scheduled().not_upgradeable(), "AdminAckRequired",
        Fixture::scheduled().condition(VERSION, "Upgradeable", false, 1);
    upgrade_overdue: due(11), NEW, due(10);
    installing: Fixture::settled().version("/status/history", [samples::update(OLD, now(), None)]), OLD, Fixture::applying();
    control_plane_updating: Fixture::applying(), "0/3", Fixture::on_workers();
    multi_arch_migration: Fixture::migrating(), OLD, Fixture::applying().condition(VERSION, "Progressing", true, 1);
    previous_update_partial: Fixture::applying().version("/status/history/1/state", "Partial"), OLD,
        Fixture::on_workers().version("/status/history/1/state", "Partial");
    step_in_progress: Fixture::started(1), "ClusterHealthyBeforeUpgrade: 2 critical alerts", Fixture::scheduled();
    pool_outdated: Fixture::on_workers(), "worker: 0/2", Fixture::scheduled();
    update_requested: Fixture::settled().version("/spec/desiredUpdate/version", NEW), NEW,
        Fixture::settled().version("/spec/desiredUpdate", json!({"version": OLD, "image": "other"}));
    upgrade_scheduled: due(10), "after 60m", due(11);
    upgrade_config_stale: by_image(&samples::release(OLD)["image"]), "outdated", by_image(&json!("other"));
    upgrade_config_ignored: Fixture::scheduled().config("/metadata/name", "mine"), "mine", Fixture::scheduled();
    config_rollout: rolling(Fixture::settled()), "worker", rolling(Fixture::on_workers());
    pools_not_visible: Fixture::settled().without("MachineConfigPool"), "MachineConfigPool", Fixture::settled().without("Node");
    no_status: Fixture::settled().version("/status/history", json!([])), "history", Fixture::scheduled().phase("Unknown");
    drain_blocked: blocked(), "worker-0", blocked().annotate("worker-0", &[("reason", "disk full")]);
    node_degraded: Fixture::on_workers().moving(&[("state", "Unreconcilable"), ("reason", "bad file")]), "bad file", blocked();
    node_unavailable: Fixture::on_workers().set("Node/worker-1", "/spec/unschedulable", true), "cordoned",
        Fixture::settled().set("Node/worker-1", "/spec/unschedulable", true);
    nodes_updating: Fixture::on_workers().moving(&[]), "worker-0", Fixture::on_workers();
    nodes_pending: Fixture::applying().without("Node"), "worker: 2 nodes",
        Fixture::applying().without("Node").pause("worker").pause("master");
    not_visible: Fixture::settled().without("MachineConfig"), "worker", Fixture::settled();
}

#[test]
fn the_window_holds_only_on_osd_before_commencing_and_while_switched_on() {
    let passed = json!([{"type": "UpgradeCommenced", "status": "True"}]);
    for (case, fixture) in [
        ("ARO", Fixture::started(200).config("/spec/type", "ARO")),
        ("the ClusterVersion was told", Fixture::started(200).version("/spec/desiredUpdate/version", NEW)),
        ("the step has passed", Fixture::started(200).config("/status/history/0/conditions", passed)),
        ("switched off", Fixture::started(200).settings("upgradeWindow: {timeOut: 0}")),
    ] {
        assert_eq!(
            [messages(&fixture, "upgrade-window-missed"), messages(&fixture, "start-delayed")].concat(),
            [""; 0],
            "{case}"
        );
    }
}

#[test]
fn reasons_keep_their_order_and_a_blocked_drain_is_the_one_to_show() {
    let cluster = blocked().pause("worker").condition(VERSION, "Failing", true, 1).cluster();
    assert_eq!(codes(&cluster.reasons), ["pool-degraded", "cluster-version-failing", "pool-paused", "pool-outdated"]);
    assert_eq!(codes(&cluster.pools[1].reasons), ["drain-blocked", "pool-paused"]);
    assert_eq!(cluster.why().unwrap().cause, "disruption budget");
}
