//! Tests which state a cluster is in, and which versions it shows.

use serde_json::json;

use super::fixture::{Fixture, annotated, asks_for, bumped, core, deferred, hosted, managed, queued, rolling, steady};
use crate::model::Role;
use crate::model::State::{self, Creating, Deleting, Failed, Pending, Unknown, UpToDate, Upgrading};
use crate::platform::cluster_api::kinds::{DEPLOYMENTS, HEALTH_CHECKS, MACHINE_POOLS, MACHINES, SETS};
use crate::platform::testing::{self, minutes_ago, now};

const TOPOLOGY_ERROR: &str = "TopologyReconciled False ReconcileFailed";

fn assert_state<const N: usize>(state: State, cases: [(&str, Fixture); N]) {
    for (case, fixture) in cases {
        assert_eq!(fixture.verdict().state, state, "{case}");
    }
}

fn not_up() -> Fixture {
    steady().status("cp", &json!({"initialized": null}))
}

/// `md` has no Machine in view, and its status counts `up_to_date` of its two as new.
fn counted(up_to_date: u32) -> Fixture {
    steady().without(&["w-1", "w-2"]).status("md", &json!({"upToDateReplicas": up_to_date}))
}

fn listing(versions: &[&str]) -> Fixture {
    steady().and_machine_pool(&versions.iter().map(|version| json!({"version": version, "replicas": 1})).collect())
}

fn stepping() -> Fixture {
    let step = json!({"topology.internal.cluster.x-k8s.io/upgrade-step": "v1.33.2"});
    managed("v1.35.0").with("tea", &json!({"metadata": {"annotations": step}}))
}

#[test]
fn deletion_outranks_all_else() {
    assert_state(Deleting, [("in a failed rollout", rolling().failed("cp").deleting("tea", 1))]);
}

#[test]
#[rustfmt::skip]
fn failed() {
    assert_state(Failed, [
        ("the control plane's failure", steady().failed("cp")),
        ("the Cluster's failure, even while creating", not_up().failed("tea")),
        ("5 minutes of topology errors", steady().has_since("tea", TOPOLOGY_ERROR, 5)),
        ("a failed Machine in a rolling pool", rolling().failed("w-3")),
        ("the same, ready by a condition that ignores its node", rolling().failed("w-3").has("w-3", "Ready True")),
        ("a failed update in place", steady().has("w-1", "Updating True InPlaceUpdateFailed")),
    ]);
}

#[test]
fn creating() {
    assert_state(Creating, [("nothing is up", not_up()), ("paused, with a phase", not_up().paused("tea"))]);
    assert_eq!(not_up().verdict().current_version, None);
}

#[test]
#[rustfmt::skip]
fn upgrading() {
    assert_state(Upgrading, [
        ("a new Machine", rolling()),
        ("an old Machine leaves first", bumped().deleting("w-1", 1)),
        ("paused on the way", rolling().paused("tea")),
        ("between the steps of a chain", stepping()),
        ("a managed pool waits", queued()),
        ("only a deferred pool is left", deferred()),
        ("a managed pool was just handed it", queued().with("md", &asks_for("v1.33.2"))),
        ("a hosted control plane is behind", hosted("v1.33.2", Some("1.32"))),
        ("a hosted one on an older build", hosted("v1.33.2+rke2r2", Some("v1.33.2+rke2r1"))),
        ("a managed control plane was just handed it", managed("v1.33.2").running("cp-1", "v1.32.6").running("cp-2", "v1.32.6")),
        ("counters show one new machine", counted(1)),
        ("a MachinePool lists one new machine", listing(&["v1.32.6", "v1.33.2"])),
        ("a wrong kubelet", steady().kubelet("w-1", "v1.32.6")),
    ]);
}

#[test]
#[rustfmt::skip]
fn pending() {
    assert_state(Pending, [
        ("nothing is replaced yet", bumped()),
        ("the control plane waits", managed("v1.34.0")),
        ("a step left behind", stepping().has("tea", "TopologyReconciled True")),
        ("a stale control plane", steady().stale("cp")),
        ("a stale pool with no MachineSet", steady().without(&["set", "w-1", "w-2"]).stale("md")),
        ("a stale pool with no Machine in view", counted(2).stale("md")),
        ("counters show no new machine", counted(0)),
        ("stale counters show one", counted(1).stale("md")),
        ("a MachinePool lists no new machine", listing(&["v1.32.6"])),
        ("a rollout time ahead", steady().spec("cp", &json!({"rollout": {"after": minutes_ago(-1)}}))),
        ("a hosted one has not noticed", hosted("v1.33.2", Some("1.32")).stale("cp").status("cp", &json!({"observedGeneration": 1}))),
    ]);
}

#[test]
#[rustfmt::skip]
fn unknown() {
    let up = json!({"controlPlaneReady": true});
    let no_control_plane = steady().without(&["cp", "cp-1", "cp-2"]).spec("tea", &json!({"controlPlaneRef": null}));
    assert_state(Unknown, [
        ("copied by clusterctl move", not_up().paused("tea").status("tea", &json!({"phase": null}))),
        ("the control plane is not in view", steady().without(&["cp"]).status("tea", &up)),
        ("there is none", no_control_plane.status("tea", &up)),
        ("an entry has no object", managed("v1.33.2").entries(&json!([{"name": "main"}, {"name": "gpu"}]))),
        ("a MachinePool tells nothing", steady().and_machine_pool(&json!(null))),
        ("a kubelet's version is no version", steady().kubelet("w-1", "latest")),
        ("a control plane's is none", hosted("stable", Some("stable"))),
    ]);
    for kind in [&DEPLOYMENTS, &SETS, &MACHINE_POOLS, &MACHINES] {
        let fixture = steady().hiding(kind);
        assert_eq!(fixture.verdict().state, Unknown, "{kind:?}");
        assert!(fixture.reason("not-visible").unwrap().message.starts_with("forbidden"));
    }
}

#[test]
#[rustfmt::skip]
fn up_to_date() {
    assert_state(UpToDate, [
        ("steady", steady()),
        ("paused", steady().with("tea", &annotated("cluster.x-k8s.io/paused"))),
        ("up by the Cluster's word", not_up().has("tea", "ControlPlaneInitialized True")),
        ("an old failure", steady().failed("tea").has("tea", "InfrastructureReady True")),
        ("a passing topology error", steady().has_since("tea", TOPOLOGY_ERROR, 4)),
        ("a failed Machine outside a rollout", steady().failed("w-1")),
        ("an autoscaler's edit", steady().spec("md", &json!({"replicas": 3})).stale("md")),
        ("an autoscaler's edit at zero", counted(0).status("md", &json!({"replicas": 0})).stale("md")),
        ("a rolling pool that is being deleted", rolling().deleting("md", 1)),
        ("an unmanaged pool beside a topology", queued().entries(&json!([]))),
        ("a service ahead of its spec", hosted("v1.32.6", Some("v1.33.2"))),
        ("health checks are forbidden", steady().hiding(&HEALTH_CHECKS)),
        ("another cluster's pool", steady().and(core("MachineDeployment", "x", &json!({}))).spec("x", &json!({"clusterName": "coffee"}))),
    ]);
}

#[test]
fn a_topology_error_counts_from_when_a_watch_saw_it() {
    let mut store = queued().has_since("tea", "TopologyReconciled False ClusterUpgrading", 60).store();
    let failing = queued().has_since("tea", TOPOLOGY_ERROR, 60);
    for seen in [now(), minutes_ago(-3)] {
        testing::put(&mut store, 0, failing.get("tea").unwrap(), seen);
    }
    let states = [4, 5].map(|minutes| testing::assess(&store, minutes_ago(-minutes))[0].state);
    assert_eq!(states, [Upgrading, Failed]);
}

#[test]
fn the_current_version_is_the_lowest_that_the_control_plane_runs() {
    let listed = json!({"versions": [{"version": "v1.32.6", "replicas": 1}, {"version": "v1.33.2", "replicas": 1}]});
    for (case, fixture, want) in [
        ("reported", steady().kubelet("cp-2", "v1.31.0"), "1.33.2"),
        ("listed", steady().status("cp", &listed), "1.32.6"),
        ("from Machines", steady().status("cp", &json!({"version": null})).kubelet("cp-2", "v1.9.1+k0s"), "1.9.1+k0s"),
    ] {
        assert_eq!(fixture.verdict().current_version.unwrap(), want, "{case}");
    }
    assert_eq!(managed("v1.34.0").verdict().target_version.unwrap(), "1.34.0");
}

#[test]
fn the_verdict_has_the_fields_that_wait_and_actions_use() {
    let cluster = queued().paused("tea").label("tea", "env", "prod").verdict();
    assert_eq!(cluster.id.to_string(), "lab/tea");
    assert_eq!((cluster.paused, cluster.labels.value("env")), (true, "prod"));
    let pools: Vec<_> = (cluster.pools.iter())
        .map(|pool| (pool.role, pool.target_version.as_deref().unwrap(), pool.object.as_ref().unwrap().name.as_str()))
        .collect();
    assert_eq!(pools, [(Role::ControlPlane, "1.33.2", "cp"), (Role::Worker, "1.33.2", "md")]);
}

#[test]
#[rustfmt::skip]
fn workers_that_the_cluster_counts_must_be_in_view() {
    let no_workers = || steady().without(&["md", "set", "w-1", "w-2"]);
    let counts = |replicas: u32| json!({"workers": {"replicas": replicas}});
    assert_state(Unknown, [
        ("v1beta2", no_workers().status("tea", &counts(2))),
        ("v1beta1", no_workers().status("tea", &json!({"v1beta2": counts(2)}))),
    ]);
    assert_state(UpToDate, [("none", no_workers().status("tea", &counts(0)))]);
assert_state(UpToDate, [("seen", steady().status("tea", &counts(2)))]);
}
