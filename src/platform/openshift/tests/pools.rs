//! Which pool a node belongs to, its phase, and how a pool is counted.

use super::*;
use crate::model::{Activity, Role};

#[test]
fn a_nodes_phase_is_the_first_that_fits() {
    let lab = Lab::on_workers;
    let done = || lab().arrive("worker-0", 5);
    for (case, lab, phase, updated, activity) in [
        ("degraded", lab().moving(&[("state", "Degraded")]), "degraded", false, Activity::Failed),
        ("just chosen", lab().moving(&[("state", "Done")]), "draining", false, Activity::Draining),
        ("drain asked for", lab().moving(&[("desiredDrain", "drain-new")]), "draining", false, Activity::Draining),
        (
            "never drained before",
            lab().moving(&[("desiredDrain", "drain-new"), ("lastAppliedDrain", "")]),
            "updating",
            false,
            Activity::Joining,
        ),
        ("rebooting", lab().moving(&[("post-config-action", "Rebooting")]), "rebooting", false, Activity::Joining),
        (
            "moving to another config",
            lab().moving(&[("desiredConfig", "other")]),
            "unavailable",
            false,
            Activity::NotReady,
        ),
        ("of unknown version", lab().moving(&[("currentConfig", "gone")]), "unavailable", false, Activity::NotReady),
        (
            "updated but under pressure",
            done().condition("Node/worker-0", "DiskPressure", true, 1),
            "unavailable",
            true,
            Activity::NotReady,
        ),
        (
            "updated but for its image",
            done().notes("worker-0", &[("desiredImage", "new")]),
            "unavailable",
            true,
            Activity::NotReady,
        ),
        (
            "updated but not ready",
            done().condition("Node/worker-0", "Ready", false, 1),
            "unavailable",
            true,
            Activity::NotReady,
        ),
        ("not the pool's config", Lab::applying().moving(&[]), "unavailable", false, Activity::NotReady),
        ("a config of the old release", Lab::applying(), "pending", false, Activity::Waiting),
        ("updated in a paused pool", done().pause("worker"), "updated", true, Activity::Done),
        ("paused", lab().pause("worker"), "paused", false, Activity::Waiting),
        ("pending", lab(), "pending", false, Activity::Waiting),
    ] {
        let machine = lab.pool("worker").machines[0].clone();
        assert_eq!(
            (text(machine.phase.as_ref()), machine.updated, machine.activity),
            (phase, Some(updated), activity),
            "{case}"
        );
    }
}

#[test]
fn in_a_migration_a_node_needs_the_pools_config_too() {
    let pool = Lab::migrating().aim("worker").notes("worker-1", &[("desiredConfig", "")]).pool("worker");
    assert_eq!(pool.machines.iter().map(|machine| machine.updated).collect::<Vec<_>>(), [Some(false), Some(true)]);
    assert_eq!(Lab::migrating().aim("worker").moving(&[]).pool("worker").updated, Some(0), "one is on its way");
    assert_eq!(Lab::migrating().pool("worker").updated, Some(2), "both have the pool's config");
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
    let mut lab = Lab::settled().without("Node");
    lab.0.extend(["infra", "gpu", "arbiter", "all"].map(|name| samples::pool(name, OLD, 0, now())));
    lab.0.extend([
        node("compact", &["master", "gpu"]),
        node("twice", &["infra", "gpu"]),
        node("plain", &[]),
        node("win", &[]),
    ]);
    let lab = lab.set("MachineConfigPool/all", "/spec/nodeSelector", json!({}));
    let lab = lab.edit("Node/win", |node| node["metadata"]["labels"]["kubernetes.io/os"] = json!("windows"));
    let pools = lab.cluster().pools;
    let members = |pool: &Pool| pool.machines.iter().map(|machine| machine.name.as_str()).collect::<String>();
    let found: Vec<_> = pools.iter().map(|pool| format!("{}:{}", pool.name, members(pool))).collect();
    assert_eq!(found, ["master:compact", "arbiter:", "worker:plain", "all:", "gpu:twice", "infra:"]);
    assert_eq!((pools[1].role, pools[1].complete, pools[5].role), (Role::ControlPlane, Some(true), Role::Worker));
}

#[test]
fn a_pools_own_counts_serve_only_without_nodes_and_for_the_target() {
    let worker = "MachineConfigPool/worker";
    let half = || Lab::on_workers().without("Node").set(worker, "/status/updatedMachineCount", 1);
    for (case, lab, want) in [
        ("it calls itself updated", Lab::applying(), (Some(2), Some(0), Some(false))),
        ("still on the old config", Lab::applying().without("Node"), (Some(2), Some(0), Some(false))),
        ("under way", half(), (Some(2), Some(1), Some(false))),
        ("not all ready", half().set(worker, "/status/updatedMachineCount", 2), (Some(2), Some(2), Some(false))),
        ("the status is behind", half().set(worker, "/metadata/generation", 2), (Some(2), Some(0), Some(false))),
        (
            "arrived",
            half().set(worker, "/status/configuration/name", samples::rendered("worker", NEW)),
            (Some(2), Some(2), Some(true)),
        ),
        ("a count of zero is left out", half().set(worker, "/status/machineCount", ()), (Some(0), Some(0), Some(true))),
        ("no status", half().set(worker, "/status", ()), (None, None, None)),
        ("no configs", Lab::applying().without("MachineConfig"), (Some(2), None, None)),
    ] {
        let pool = lab.pool("worker");
        assert_eq!((pool.total, pool.updated, pool.complete), want, "{case}");
    }
}

#[test]
fn without_configs_only_a_degraded_phase_is_known() {
    let pool = Lab::on_workers().moving(&[("state", "Degraded")]).without("MachineConfig").pool("worker");
    let found: Vec<_> = pool.machines.iter().map(|machine| (text(machine.phase.as_ref()), machine.updated)).collect();
    assert_eq!(found, [("degraded", None), ("-", None)]);
}

#[test]
fn pools_aim_at_what_is_applied_and_not_at_what_is_scheduled() {
    let alone = || Lab::started(5).without("ClusterVersion").config("/status/history/0/precedingVersion", OLD);
    let commenced =
        alone().config("/status/history/0/conditions/0", json!({"type": "UpgradeCommenced", "status": "True"}));
    for (lab, want) in [(Lab::scheduled(), OLD), (Lab::applying(), NEW), (alone(), OLD), (commenced, NEW)] {
        assert_eq!(text(lab.pool("worker").target_version.as_ref()), want);
    }
}
