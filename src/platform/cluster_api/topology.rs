//! Reads a managed topology: its worker entries, the annotations that defer them, and its controller's status.
//!
//! A *chained upgrade* crosses several minor versions, in steps that each upgrade the control plane to the next one.

use super::objects::{ClusterObject, PoolKind, Topology, TopologyEntry};
use crate::model::{Condition, Text};

pub const DEFER: &str = "topology.cluster.x-k8s.io/defer-upgrade";
pub const HOLD: &str = "topology.cluster.x-k8s.io/hold-upgrade-sequence";
pub const STEP: &str = "topology.internal.cluster.x-k8s.io/upgrade-step";
const CONCURRENCY: &str = "topology.cluster.x-k8s.io/upgrade-concurrency";
const HOOK_PREFIX: &str = "before-upgrade.hook.cluster.cluster.x-k8s.io";

/// One of the two lists under `spec.topology.workers`.
#[derive(Clone, Copy, Debug)]
pub struct List<'a> {
    pub entries: &'a [TopologyEntry],
    pub pool_kind: PoolKind,
    pub field: &'static str,
    /// The label that holds an entry's name on its object and its Machines.
    pub label: &'static str,
}

/// A worker entry and its position in its list.
#[derive(Clone, Copy, Debug)]
pub struct WorkerEntry<'a> {
    pub list: List<'a>,
    pub index: usize,
    pub spec: &'a TopologyEntry,
    /// The first entry, up to and including this one, that has the `hold-upgrade-sequence` annotation.
    pub held_by: Option<&'a TopologyEntry>,
}

pub fn worker_entries(topology: &Topology) -> impl Iterator<Item = WorkerEntry<'_>> {
    let deployments = List {
        entries: &topology.workers.machine_deployments,
        pool_kind: PoolKind::Deployment,
        field: "machineDeployments",
        label: "topology.cluster.x-k8s.io/deployment-name",
    };
    let pools = List {
        entries: &topology.workers.machine_pools,
        pool_kind: PoolKind::MachinePool,
        field: "machinePools",
        label: "topology.cluster.x-k8s.io/pool-name",
    };
    deployments.iter().chain(pools.iter())
}

impl<'a> List<'a> {
    pub fn iter(self) -> impl Iterator<Item = WorkerEntry<'a>> {
        self.entries.iter().enumerate().scan(None, move |held_by, (index, entry)| {
            *held_by = held_by.or(entry.metadata.annotations.has(HOLD).then_some(entry));
            Some(WorkerEntry { list: self, index, spec: entry, held_by: *held_by })
        })
    }
}

impl WorkerEntry<'_> {
    /// The annotation that defers it, and the name of the entry that has it.
    pub fn deferred_by(&self) -> Option<(&'static str, &Text)> {
        let own = self.spec.metadata.annotations.has(DEFER).then_some((DEFER, &self.spec.name));
        own.or_else(|| Some((HOLD, &self.held_by?.name)))
    }

    /// Returns the JSON pointer to this entry in the Cluster.
    pub fn path(&self) -> String {
        format!("/spec/topology/workers/{}/{}", self.list.field, self.index)
    }
}

/// Whether a chained upgrade is running. Some releases leave its annotation behind, so the condition is checked too.
pub fn in_chained_upgrade(cluster: &ClusterObject) -> bool {
    !cluster.metadata.annotations.value(STEP).is_empty() && !cluster.status.health.is_true("TopologyReconciled")
}

/// The version of the current step of a chained upgrade.
pub fn step(cluster: &ClusterObject) -> Option<Text> {
    cluster.metadata.annotations.get(STEP)?.as_version()
}

/// Whether the topology controller has yet to act on the latest edit, which may roll a pool on the same version.
pub fn is_unobserved(cluster: &ClusterObject) -> bool {
    let status = &cluster.status;
    // Pausing is an edit too, and older controllers record no generation while paused.
    let of_any_controller = status.observed_generation.map(|seen| seen.saturating_add(cluster.spec.paused.into()));
    let is_behind =
        status.topology_generation.or(of_any_controller).is_some_and(|seen| seen < cluster.metadata.generation);
    let unreconciled = status.health.when_false("TopologyReconciled");
    cluster.spec.topology.is_some()
        && (is_behind || unreconciled.is_some_and(|it| it.reason().ends_with("CreatePending")))
}

/// The condition in which the topology controller says that an upgrade is not over.
pub fn running_upgrade(cluster: &ClusterObject) -> Option<&Condition> {
    cluster.status.health.when_false("TopologyReconciled").filter(|condition| condition.reason().contains("Upgrad"))
}

pub fn is_sequential(cluster: &ClusterObject) -> bool {
    let at_once = cluster.metadata.annotations.value(CONCURRENCY).parse::<u32>().unwrap_or(1);
    cluster.spec.topology.is_some() && at_once <= 1
}

pub fn blocking_hook(cluster: &ClusterObject) -> Option<&Condition> {
    cluster.status.health.when_false("TopologyReconciled").filter(|condition| {
        condition.reason() == "LifecycleHookBlocking" || condition.message().contains("hooks are blocking")
    })
}

/// Whether an annotation acts as an upgrade hook. Unlike an extension's hook, it blocks until somebody removes it.
pub fn has_hook_annotation(cluster: &ClusterObject) -> bool {
    cluster.metadata.annotations.iter().any(|(key, _)| key.starts_with(HOOK_PREFIX))
}
