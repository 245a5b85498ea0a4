//! Tests which pool a node belongs to, its phase, and how a pool is counted.

use super::*;
use crate::model::{Activity, Role};

#[test]
#[rustfmt::skip]
fn a_nodes_phase_is_the_first_that_fits() {
    let fixture = Fixture::on_workers;
    let done = || fixture().arrive("worker-0", 5);
    for (case, fixture, phase, updated, activity) in [
        ("degraded", fixture().moving(&[("state", "Degraded")]), "degraded", false, Activity::Failed),
        ("just chosen", fixture().moving(&[("state", "Done")]), "draining", false, Activity::Draining),
        ("drain asked for", fixture().moving(&[("desiredDrain", "drain-new")]), "draining", false, Activity::Draining),
        (
            "never drained before",
            fixture().moving(&[("desiredDrain", "drain-new"), ("lastAppliedDrain", "")]),
            "updating",
            false,
            Activity::Joining,
        ),
        ("rebooting", fixture().moving(&[("post-config-action", "Rebooting")]), "rebooting", false, Activity::Joining),
        ("moving to another config", fixture().moving(&[("desiredConfig", "other")]), "unavailable", false, Activity::NotReady),
        ("of unknown version", fixture().moving(&[("currentConfig", "gone")]), "unavailable", false, Activity::NotReady),
        ("updated but under pressure", done().condition("Node/worker-0", "DiskPressure", true, 1), "unavailable", true, Activity::NotReady),
        ("updated but for its image", done().annotate("worker-0", &[("desiredImage", "new")]), "unavailable", true, Activity::NotReady),
        ("updated but not ready", done().condition("Node/worker-0", "Ready", false, 1), "unavailable", true, Activity::NotReady),
        ("not the pool's config", Fixture::applying().moving(&[]), "unavailable", false, Activity::NotReady),
        ("a config of the old release", Fixture::applying(), "pending", false, Activity::Waiting),
        ("updated in a paused pool", done().pause("worker"), "updated", true, Activity::Done),
        ("paused", fixture().pause("worker"), "paused", false, Activity::Waiting),
        ("pending", fixture(), "pending", false, Activity::Waiting),
    ] {
        let machine = fixture.pool("worker").machines[0].clone();
        assert_eq!(
            (text(machine.phase.as_ref()), machine.updated, machine.activity),
            (phase, Some(updated), activity),
            "{case}"
        );
    }
}

#[test]
fn in_a_migration_a_node_needs_the_pools_config_too() {
    let pool = Fixture::migrating().render("worker").annotate("worker-1", &[("desiredConfig", "")]).pool("worker");
    assert_eq!(pool.machines.iter().map(|machine| machine.updated).collect::<Vec<_>>(), [Some(false), Some(true)]);
    assert_eq!(Fixture::migrating().render("worker").moving(&[]).pool("worker").updated, Some(0), "one is on its way");
    assert_eq!(Fixture::migrating().pool("worker").updated, Some(2), "both have the pool's config");
}

#[test]
fn each_node_belongs_to_one_pool() {
    let node = |name, roles: &[&str]| {
        let mut node = samples::node(name, "worker", OLD, now());
        for role in roles {
            node["metadata"]["labels"][format!("node-role.kubernetes.io/{role}")] = json!("");
        }
        node
    };
    let mut fixture = Fixture::settled().without("Node");
    fixture.0.extend(["infra", "gpu", "arbiter", "all"].map(|name| samples::pool(name, OLD, 0, now())));
    fixture.0.extend([
        node("compact", &["master", "gpu"]),
        node("twice", &["infra", "gpu"]),
        node("plain", &[]),
        node("win", &[]),
    ]);
    let fixture = fixture.set("MachineConfigPool/all", "/spec/nodeSelector", json!({}));
    let fixture = fixture.edit("Node/win", |node| node["metadata"]["labels"]["kubernetes.io/os"] = json!("windows"));
    let pools = fixture.cluster().pools;
    let members = |pool: &Pool| pool.machines.iter().map(|machine| machine.name.as_str()).collect::<String>();
    let found: Vec<_> = pools.iter().map(|pool| format!("{}:{}", pool.name, members(pool))).collect();
    assert_eq!(found, ["master:compact", "arbiter:", "worker:plain", "all:", "gpu:twice", "infra:"]);
    assert_eq!((pools[1].role, pools[1].complete, pools[5].role), (Role::ControlPlane, Some(true), Role::Worker));
}

#[test]
#[rustfmt::skip]
fn a_pools_own_counts_serve_only_without_nodes_and_for_the_target() {
    let worker = "MachineConfigPool/worker";
    let half = || Fixture::on_workers().without("Node").set(worker, "/status/updatedMachineCount", 1);
    for (case, fixture, want) in [
        ("it calls itself updated", Fixture::applying(), (Some(2), Some(0), Some(false))),
        ("still on the old config", Fixture::applying().without("Node"), (Some(2), Some(0), Some(false))),
        ("under way", half(), (Some(2), Some(1), Some(false))),
        ("not all ready", half().set(worker, "/status/updatedMachineCount", 2), (Some(2), Some(2), Some(false))),
        ("the status is behind", half().set(worker, "/metadata/generation", 2), (Some(2), Some(0), Some(false))),
        ("arrived", half().set(worker, "/status/configuration/name", samples::rendered("worker", NEW)), (Some(2), Some(2), Some(true))),
        ("a count of zero is left out", half().set(worker, "/status/machineCount", ()), (Some(0), Some(0), Some(true))),
        ("no status", half().set(worker, "/status", ()), (None, None, None)),
        ("no configs", Fixture::applying().without("MachineConfig"), (Some(2), None, None)),
    ] {
        let pool = fixture.pool("worker");
        assert_eq!((pool.total, pool.updated, pool.complete), want, "{case}");
    }
}

#[test]
fn without_configs_only_a_degraded_phase_is_known() {
    let pool = Fixture::on_workers().moving(&[("state", "Degraded")]).without("MachineConfig").pool("worker");
    let found: Vec<_> = pool.machines.iter().map(|machine| (text(machine.phase.as_ref()), machine.updated)).collect();
    assert_eq!(found, [("degraded", None), ("-", None)]);
}

#[test]
fn pools_target_the_applied_release_and_not_the_scheduled_one() {
    let alone = || Fixture::started(5).without("ClusterVersion").config("/status/history/0/precedingVersion", OLD);
    let commenced =
        alone().config("/status/history/0/conditions/0", json!({"type": "UpgradeCommenced", "status": "True"}));
    for (fixture, want) in [(Fixture::scheduled(), OLD), (Fixture::applying(), NEW), (alone(), OLD), (commenced, NEW)] {
        assert_eq!(text(fixture.pool("worker").target_version.as_ref()), want);
    }
}
