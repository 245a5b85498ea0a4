//! Tests that a cluster has one row, whichever sources and platforms show it.

use super::*;
use crate::model::{PlatformName, State};

fn cluster_api(provider_id: &str) -> Vec<Value> {
    let object = |kind, name, spec| {
        let metadata = json!({"name": name, "namespace": "team", "uid": format!("{name}-{provider_id}")});
        json!({"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec})
    };
    vec![
        object("Cluster", "pay", json!({})),
        object("Machine", "pay-1", json!({"clusterName": "pay", "providerID": provider_id})),
    ]
}

fn giant_swarm() -> Vec<Value> {
    let labels = json!({
        "cluster.x-k8s.io/cluster-name": "pay",
        "release.giantswarm.io/version": "20.1.0",
        "azure-operator.giantswarm.io/version": "8.0.0",
    });
    let object = |kind, name, spec| {
        let metadata = json!({"name": name, "namespace": "team", "labels": labels});
        json!({"apiVersion": "cluster.x-k8s.io/v1beta1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    vec![object("Cluster", "pay", json!({})), object("MachinePool", "np1", json!({"providerIDList": ["ID://a1"]}))]
}

fn gardener() -> Vec<Value> {
    let (metadata, status) = (json!({"name": "pay", "namespace": "garden-a"}), json!({"technicalID": "shoot--a--pay"}));
    let spec = json!({"kubernetes": {"version": "1.35.2"}, "provider": {"workers": [{"name": "main"}]}});
    vec![
        json!({"apiVersion": "core.gardener.cloud/v1beta1", "kind": "Shoot", "metadata": metadata, "spec": spec, "status": status}),
    ]
}

/// Returns a cluster whose first Node has the labels and annotations of several platforms. Its second has none of them.
fn workload(address: &str) -> Vec<Value> {
    let annotations = json!({
        "cluster.x-k8s.io/cluster-name": "pay",
        "cluster.x-k8s.io/cluster-namespace": "team",
        "cluster.x-k8s.io/machine": "pay-1",
    });
    let labels = json!({
        "topology.kubernetes.io/zone": "north",
        "giantswarm.io/machine-pool": "np1",
        "worker.gardener.cloud/pool": "main",
        "node.gardener.cloud/machine-name": "shoot--a--pay-main-z1-abc-def",
    });
    let first = with(node("a1", NEW), &json!({"metadata": {"annotations": annotations, "labels": labels}}));
    vec![root(address), version(NEW), first, node("a2", NEW)]
}

#[test]
fn another_platforms_cluster_gets_its_nodes_and_no_second_row() {
    for (owner, platform) in [
        (cluster_api("id://a1"), PlatformName::ClusterApi),
        (cluster_api(""), PlatformName::ClusterApi),
        (giant_swarm(), PlatformName::GiantSwarm),
        (gardener(), PlatformName::Gardener),
    ] {
        let mut fleet = Fleet::new(&[&workload("0"), &workload("1"), &[]]);
        fleet.set_state(2, SourceState::Syncing);
        assert_eq!(fleet.rows(), [], "the row waits for the source that may own it");
        for object in &owner {
            fleet.put(2, object);
        }
        fleet.set_state(2, SourceState::Live);
        let row = fleet.only();
        assert_eq!((row.id.platform, row.workload_source.as_deref()), (platform, Some("0")));
        for machine in row.pools.iter().flat_map(|pool| pool.machines.iter()) {
            let found = [&machine.node, &machine.provider_id, &machine.zone].map(Option::as_deref);
            assert_eq!(found, [Some("a1"), Some("id://a1"), Some("north")]);
        }
        assert!(platform == PlatformName::GiantSwarm || row.pools.iter().any(|pool| !pool.machines.is_empty()));

        fleet.forbid(0, &node("a1", NEW));
        assert_eq!(fleet.only().workload_source.as_deref(), Some("1"));
    }
}

#[test]
fn a_workload_source_that_is_lost_changes_no_verdict() {
    let alone = Fleet::new(&[&cluster_api("id://a1")]).only();
    let mut fleet = Fleet::new(&[&cluster_api("id://a1"), &workload("1")]);
    fleet.forbid(1, &node("a1", NEW));
    fleet.set_state(1, SourceState::Stale);
    let row = fleet.only();
    assert_eq!((row.state, row.stale_since, row.reasons), (alone.state, None, alone.reasons));
}

#[test]
fn a_namesake_with_other_machines_does_not_own_the_nodes() {
    let rows = Fleet::new(&[&cluster_api("id://other"), &workload("1")]).rows();
    let mut found: Vec<_> = rows.iter().map(|row| (row.id.platform, row.workload_source.as_deref())).collect();
    found.sort();
    assert_eq!(found, [(PlatformName::ClusterApi, None), (PlatformName::Kubernetes, Some("1"))]);
}

#[test]
fn contexts_share_a_row_if_they_reach_one_cluster() {
    let identity = json!({"apiVersion": "v1", "kind": "SystemNamespace", "metadata": {"uid": "u"}});
    let cluster = |address, name| vec![root(address), version(NEW), node(name, NEW)];
    for (first, second, want) in [
        (cluster("0", "a1"), cluster("1", "a1"), 1),
        (cluster("0", "a1"), [cluster("1", "a1"), vec![identity.clone()]].concat(), 1),
        (cluster("0", "a1"), cluster("1", "b1"), 2),
        (cluster("proxy", "a1"), cluster("proxy", "b1"), 2),
    ] {
        assert_eq!(Fleet::new(&[&first, &second]).rows().len(), want);
    }
    let mut fleet = Fleet::new(&[&[root("same")], &[cluster("same", "a1"), vec![identity]].concat()]);
    fleet.forbid(0, &node("a1", NEW));
    assert_eq!(fleet.only().state, State::UpToDate, "the context that may see the Nodes is shown");
}
