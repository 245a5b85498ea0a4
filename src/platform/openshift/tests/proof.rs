//! Tests what proves that a cluster is done, and what prevents that.

use super::*;
use crate::model::State;
use crate::platform::openshift::kinds::CLUSTER_VERSIONS;
use crate::store::{Event, ListKey, SourceId};

const WORKER: &str = "MachineConfigPool/worker";

fn upgraded_config_alone() -> Fixture {
    Fixture::scheduled().phase("Upgraded").without("ClusterVersion")
}

/// Both workers were updated and then went down, before their pool had finished.
fn updated_but_down() -> Fixture {
    let fixture = Fixture::on_workers().arrive("worker-0", 15).arrive("worker-1", 9);
    fixture.condition("Node/worker-0", "Ready", false, 2).condition("Node/worker-1", "Ready", false, 2)
}

/// Returns clusters that are not done, each for a different reason.
pub(crate) fn unfinished() -> Vec<(&'static str, Vec<Value>)> {
    let blocked = [("state", "Degraded"), ("reason", "failed to drain node: worker-0")];
    [
        ("operators are updating", Fixture::applying()),
        ("the workers have not begun", Fixture::on_workers()),
        ("a worker is on its way", Fixture::on_workers().moving(&[])),
        ("a drain is refused", Fixture::on_workers().moving(&blocked)),
        ("the workers are paused", Fixture::on_workers().pause("worker")),
        (
            "one worker is left",
            Fixture::on_workers().arrive("worker-0", 5).set(WORKER, "/status/updatedMachineCount", 1),
        ),
        ("the updated workers are down", updated_but_down()),
        ("a pool cannot render", Fixture::applying().condition(WORKER, "RenderDegraded", true, 9)),
        ("the configs are missing", Fixture::on_workers().moving(&[]).without("MachineConfig")),
        ("the pools are missing", Fixture::on_workers().without("MachineConfigPool")),
        (
            "only the pools' counts show it",
            Fixture::on_workers().without("Node").set(WORKER, "/status/updatedMachineCount", 0),
        ),
        ("a migration", Fixture::migrating()),
        ("the operator is done before the nodes", upgraded_config_alone()),
    ]
    .map(|(case, fixture)| (case, fixture.0))
    .into()
}

#[test]
fn no_unfinished_cluster_is_done_without_any_one_of_its_objects() {
    for (case, objects) in super::unfinished() {
        for lost in 0..=objects.len() {
            let rest: Vec<_> =
                objects.iter().enumerate().filter(|(index, _)| *index != lost).map(|it| it.1.clone()).collect();
            let clusters = testing::assess(&testing::load(&rest), now());
            assert!(clusters.iter().all(|cluster| cluster.state != State::UpToDate), "{case}, less object {lost}");
        }
    }
}

#[test]
fn a_gap_in_the_proof_is_unknown_and_is_named() {
    let mut no_worker_pool = Fixture::on_workers();
    no_worker_pool.0.retain(|object| object["metadata"]["name"] != "worker");
    let mut unrendered = samples::machine_config("worker", OLD);
    unrendered["metadata"] = json!({"name": "99-worker-ssh"});
    let mut stray = samples::node("stray", "worker", "4.1.0", now());
    stray["metadata"]["labels"] = json!({});
    let stray_node = Fixture::settled().and(stray).and(samples::machine_config("worker", "4.1.0"));
    let old_operator = Fixture::settled().and(samples::operator("network", "4.1.0", now()));
    let only_operators = Fixture::settled().without("MachineConfigPool").without("MachineConfig").without("Node");
    for (fixture, code, says) in [
        (Fixture::on_workers().without("MachineConfig"), "not-visible", "without its MachineConfigs"),
        (Fixture::settled().without("MachineConfig").and(unrendered), "not-visible", "without its MachineConfigs"),
        (Fixture::settled().set(WORKER, "/status", ()).set("Node/worker-0", "/status", ()), "not-visible", "are ready"),
        (stray_node, "not-proven", "node stray is on a config of"),
        (old_operator.condition("ClusterOperator/network", "Progressing", true, 5), "not-proven", "operator network"),
        (no_worker_pool, "not-visible", "node worker-0"),
        (only_operators, "not-visible", "none is visible"),
        (Fixture::settled().set(WORKER, "/spec/configuration/name", "gone"), "not-visible", "pool worker asks for"),
        (Fixture::settled().render("worker"), "not-proven", "pool worker reports 4.17.10"),
        (Fixture::settled().moving(&[]), "not-proven", "worker-0 is on its way"),
        (Fixture::settled().version("/metadata/generation", 2), "not-proven", "ClusterVersion's spec has changed"),
        (Fixture::settled().set(WORKER, "/metadata/generation", 2), "not-proven", "pool worker has changed"),
        (Fixture::settled().version("/status/desired/version", NEW), "not-proven", "history reports 4.17.9"),
        (Fixture::settled().set("ClusterOperator/etcd", "/status/versions/0/version", NEW), "not-proven", "etcd"),
        (Fixture::settled().version("/status", ()), "no-status", "no history"),
    ] {
        let cluster = fixture.cluster();
        let why = cluster.why().unwrap();
        assert_eq!((cluster.state, why.code.as_str()), (State::Unknown, code), "{says}");
        assert!(why.message.contains(says), "{why:?}");
    }
}

#[test]
fn a_hosted_cluster_and_a_new_config_of_the_same_release_are_done() {
    let hosted = Fixture::settled().without("MachineConfigPool").without("MachineConfig");
    let hosted = hosted.set("Infrastructure/cluster", "/status/controlPlaneTopology", "External");
    assert_eq!(hosted.cluster().state, State::UpToDate);
    let tuned = Fixture::settled().and(samples::machine_config("worker-tuned", OLD));
    let tuned = tuned.moving(&[("desiredConfig", &samples::rendered("worker-tuned", OLD))]);
    assert_eq!(tuned.cluster().state, State::UpToDate);
}

#[test]
fn an_upgrade_config_is_only_proof_if_there_are_no_other_objects() {
    assert_eq!(upgraded_config_alone().cluster().state, State::Upgrading);
    let mut fixture = upgraded_config_alone();
    fixture.0.retain(|object| object["kind"] == "UpgradeConfig");
    let mut store = fixture.store();
    assert_eq!(only(&store).state, State::UpToDate);
    let list_key = ListKey::new(&CLUSTER_VERSIONS, CLUSTER_VERSIONS.group, CLUSTER_VERSIONS.name);
    store.apply(SourceId(0), Event::ListFailed(list_key, "forbidden".into()), now());
    assert_eq!(only(&store).state, State::Unknown);
}

#[test]
fn a_schedule_leaves_the_present_release_proven_or_not() {
    let verdict = |fixture: Fixture| (fixture.cluster().state, fixture.cluster().at_rest);
    assert_eq!(verdict(Fixture::scheduled()), (State::Pending, true));
    assert_eq!(verdict(Fixture::scheduled().without("MachineConfig")), (State::Pending, false));
}

#[test]
fn an_upgrade_ends_when_its_pool_finishes_and_a_later_outage_starts_none() {
    let cluster = updated_but_down().cluster();
    assert_eq!((cluster.state, codes(&cluster.reasons)), (State::Upgrading, vec!["node-unavailable"]));
    let cluster = Fixture::settled().condition("Node/worker-0", "Ready", false, 9).cluster();
    assert_eq!((cluster.state, codes(&cluster.reasons)), (State::UpToDate, vec!["node-unavailable"]));
    assert_eq!(cluster.pools[1].complete, Some(false));
}
