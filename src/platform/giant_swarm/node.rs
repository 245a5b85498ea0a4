//! Finds a vintage cluster's Nodes. They lack Cluster API's annotations, but a label names their MachinePool.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use crate::platform::cluster_api::kinds::{CLUSTERS, EXP_MACHINE_POOLS, MACHINE_POOLS};
use crate::platform::cluster_api::node::machine_pools;
use crate::platform::cluster_api::objects::{CLUSTER_NAME, ClusterObject, PoolObject, cluster_key};
use crate::platform::node::{NODES, Node, NodeUsage};
use crate::store::{Found, Key, Objects, Root};

const POOL_LABEL: &str = "giantswarm.io/machine-pool";

pub static USAGE: NodeUsage = NodeUsage {
    labels: &[POOL_LABEL],
    keys: |node| node.metadata.labels.get(POOL_LABEL).cloned().map(Key::Global).into_iter().collect(),
    ..NodeUsage::NOTHING
};

pub fn possible_owners<'a>(nodes: &[Found<Node>], objects: &Objects<'a>) -> Option<Vec<Root<'a>>> {
    let names: BTreeSet<_> = nodes.iter().filter_map(|node| node.metadata.labels.get(POOL_LABEL)).collect();
    let pools = names.iter().flat_map(|name| {
        [&MACHINE_POOLS, &EXP_MACHINE_POOLS].map(|kind| objects.list_all_sources::<PoolObject>(kind, name))
    });
    let clusters = pools.flatten().flat_map(|pool| {
        let key = cluster_key(&pool.metadata.namespace, pool.metadata.labels.value(CLUSTER_NAME));
        objects.list_in::<ClusterObject>(pool.source, &CLUSTERS, &key)
    });
    (!names.is_empty()).then(|| clusters.map(|cluster| cluster.as_root()).collect())
}

/// Returns the Nodes of the cluster's MachinePools. Azure writes provider IDs in both upper and lower case.
pub fn own_nodes<'a>(cluster: &ClusterObject, objects: &Objects<'a>) -> Vec<Found<'a, Node>> {
    let pools = machine_pools(&cluster_key(&cluster.metadata.namespace, &cluster.metadata.name), objects);
    let of_pool = |pool: &PoolObject| {
        let ids: FxHashSet<_> = pool.spec.provider_ids.iter().map(|id| id.to_lowercase()).collect();
        let mut nodes = objects.list_all_sources::<Node>(&NODES, &pool.metadata.name);
        nodes.retain(|node| ids.contains(&node.spec.provider_id.to_lowercase()));
        nodes
    };
    pools.flat_map(of_pool).collect()
}
