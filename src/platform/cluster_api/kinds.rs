//! Lists the resources that Cluster API's rules read.

pub use super::objects::CONTROL_PLANES;
use super::objects::{ClusterObject, HealthCheck, MachineObject, PoolObject};
use crate::store::{Kind, Need};

const GROUP: &str = "cluster.x-k8s.io";

pub static ALL: &[&Kind] =
    &[&CLUSTERS, &CONTROL_PLANES, &DEPLOYMENTS, &SETS, &MACHINE_POOLS, &EXP_MACHINE_POOLS, &MACHINES, &HEALTH_CHECKS];

pub static CLUSTERS: Kind = Kind {
    need: Need::Root,
    purpose: "the clusters themselves, their topologies and conditions",
    patched_for: "releasing a deferred pool or a scheduled upgrade; pause and resume",
    ..Kind::of::<ClusterObject>("capi-cluster", GROUP, "Cluster", "clusters")
};

pub static DEPLOYMENTS: Kind = Kind {
    purpose: "worker pools and their target versions",
    patched_for: "rolling or pausing a pool",
    ..Kind::of::<PoolObject>("capi-machine-deployment", GROUP, "MachineDeployment", "machinedeployments")
};

pub static SETS: Kind = Kind {
    purpose: "which Machines come from an old template",
    ..Kind::of::<PoolObject>("capi-machine-set", GROUP, "MachineSet", "machinesets")
};

pub static MACHINE_POOLS: Kind = Kind {
    purpose: "worker pools that a cloud scales",
    ..Kind::of::<PoolObject>("capi-machine-pool", GROUP, "MachinePool", "machinepools")
};

pub static EXP_MACHINE_POOLS: Kind = Kind {
    requires_any: &[&CLUSTERS],
    purpose: "the same pools on Cluster API v0.3 and older Giant Swarm releases",
    ..Kind::of::<PoolObject>("capi-exp-machine-pool", "exp.cluster.x-k8s.io", "MachinePool", "machinepools")
};

pub static MACHINES: Kind = Kind {
    purpose: "proof that every node runs its target, and what holds one back",
    patched_for: "remediating a machine",
    ..Kind::of::<MachineObject>("capi-machine", GROUP, "Machine", "machines")
};

pub static HEALTH_CHECKS: Kind = Kind {
    need: Need::Detail,
    purpose: "whether a Machine can be remediated",
    ..Kind::of::<HealthCheck>("capi-health-check", GROUP, "MachineHealthCheck", "machinehealthchecks")
};
