//! Defines the reason codes of Cluster API.

use crate::model::{Advice, Code, Level, NOT_VISIBLE, Rank, VERSION_UNKNOWN};

/// The most useful codes come first.
pub static ALL: &[&Code] = &[
    &DELETING,
    &TERMINAL_FAILURE,
    &TOPOLOGY_FAILED,
    &MACHINE_FAILED,
    &DRAIN_BLOCKED,
    &HOOK_BLOCKING,
    &KUBELET_MISMATCH,
    &MACHINE_PROVISIONING,
    &MACHINE_NOT_READY,
    &CONTROLLER_ERROR,
    &SCALING_BLOCKED,
    &REMEDIATING,
    &CREATING,
    &DRAINING,
    &VOLUME_DETACH,
    &DELETE_HOOK,
    &MACHINE_DELETING,
    &IN_PLACE_UPDATING,
    &PAUSED,
    &UPGRADE_DEFERRED,
    &ON_DELETE,
    &VERSION_OUTDATED,
    &SPEC_OUTDATED,
    &ROLLING_OUT,
    &STATUS_STALE,
    &UPGRADE_QUEUED,
    &ROLLOUT_SCHEDULED,
    &UPGRADE_SCHEDULED,
    &SCALING,
    &NOT_VISIBLE,
    &VERSION_UNKNOWN,
    &VERSION_SKEW,
    &WORKERS_BEHIND,
];

pub const DELETING: Code = Code {
    name: "deleting",
    level: Level::Info,
    rank: Rank::Step,
    cause: "deleting",
    meaning: "The Cluster, or a pool's object, is being deleted.",
    advice: Advice::Wait("check its finalizers and its remaining Machines"),
};

pub const TERMINAL_FAILURE: Code = Code {
    name: "terminal-failure",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "terminal failure",
    meaning: "A provider reported an error that it will not retry, on the Cluster or its control plane. The field \
              is never cleared, so it may be old.",
    advice: Advice::Act("Fix the cause at the provider. If the infrastructure is ready again, the error is outdated."),
};

pub const TOPOLOGY_FAILED: Code = Code {
    name: "topology-failed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "topology error",
    meaning: "The topology controller cannot apply the ClusterClass. After 5 minutes the cluster counts as failed.",
    advice: Advice::Act("Fix the class, variable or extension that the message names. The controller will retry."),
};

pub const CREATING: Code = Code {
    name: "creating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "creating",
    meaning: "The cluster is being created, and has not been available yet.",
    advice: Advice::Wait("read the Cluster's conditions"),
};

pub const PAUSED: Code = Code {
    name: "paused",
    level: Level::Warning,
    rank: Rank::Choice,
    cause: "paused",
    meaning: "The Cluster or a pool is paused, so its controllers change nothing.",
    advice: Advice::Act("Find out who paused it and why, then resume it."),
};

pub const HOOK_BLOCKING: Code = Code {
    name: "hook-blocking",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "lifecycle hook",
    meaning: "A lifecycle hook is blocking the topology's upgrade.",
    advice: Advice::Act("Ask the hook's owner. If the hook is an annotation, it blocks until they remove it."),
};

pub const MACHINE_FAILED: Code = Code {
    name: "machine-failed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "failed machine",
    meaning: "A Machine has failed, and nothing is deleting it.",
    advice: Advice::Act("Fix the cause, such as quota or a missing image, then use retry to replace the Machine."),
};

pub const DRAIN_BLOCKED: Code = Code {
    name: "drain-blocked",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "disruption budget",
    meaning: "A disruption budget prevents the eviction of a pod from a Machine that is being deleted.",
    advice: Advice::Act("Ask the workload's owner for one more healthy replica or a looser budget."),
};

pub const DRAINING: Code = Code {
    name: "draining",
    level: Level::Info,
    rank: Rank::Step,
    cause: "draining",
    meaning: "Pods are being evicted from a Machine that is being deleted.",
    advice: Advice::Wait("look at the pods that the message names"),
};

pub const VOLUME_DETACH: Code = Code {
    name: "volume-detach",
    level: Level::Info,
    rank: Rank::Step,
    cause: "volume detach",
    meaning: "A drained Machine is waiting for its volumes to detach.",
    advice: Advice::Wait("check the node's VolumeAttachments and the CSI driver"),
};

pub const DELETE_HOOK: Code = Code {
    name: "delete-hook",
    level: Level::Info,
    rank: Rank::Step,
    cause: "deletion hook",
    meaning: "A pre-drain or pre-terminate hook is delaying the deletion of a Machine.",
    advice: Advice::Wait("check the controller that owns the hook's annotation"),
};

pub const MACHINE_DELETING: Code = Code {
    name: "machine-deleting",
    level: Level::Info,
    rank: Rank::Step,
    cause: "machine leaving",
    meaning: "A Machine is being deleted, and is not waiting for a drain, a volume or a hook.",
    advice: Advice::Wait("check its infrastructure object at the provider"),
};

pub const SCALING_BLOCKED: Code = Code {
    name: "scaling-blocked",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "scaling blocked",
    meaning: "The controller refuses to add or remove Machines: a preflight check fails, etcd is unhealthy or a \
              template is missing.",
    advice: Advice::Act("Fix the check that the message names."),
};

pub const REMEDIATING: Code = Code {
    name: "remediating",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "remediation",
    meaning: "A health check has found a Machine unhealthy.",
    advice: Advice::Act("Read the Machine's OwnerRemediated condition, which says whether a replacement is coming."),
};

pub const UPGRADE_DEFERRED: Code = Code {
    name: "upgrade-deferred",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "deferred",
    meaning: "An annotation in the topology keeps a pool on its old version.",
    advice: Advice::Act("When its workloads are ready, release the pool with maintain."),
};

pub const ON_DELETE: Code = Code {
    name: "on-delete",
    level: Level::Warning,
    rank: Rank::Choice,
    cause: "manual rollout",
    meaning: "The pool's strategy is OnDelete, so old Machines are not replaced automatically.",
    advice: Advice::Act("Delete the old Machines one by one."),
};

pub const IN_PLACE_UPDATING: Code = Code {
    name: "in-place-updating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "updating in place",
    meaning: "A Machine is being updated without being replaced.",
    advice: Advice::Wait("check the update extension"),
};

pub const KUBELET_MISMATCH: Code = Code {
    name: "kubelet-mismatch",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "wrong kubelet",
    meaning: "A Machine asks for the right version, but its kubelet runs a different one.",
    advice: Advice::Act("Check that the machine image contains the version that the pool asks for."),
};

pub const MACHINE_PROVISIONING: Code = Code {
    name: "machine-provisioning",
    level: Level::Info,
    rank: Rank::Step,
    cause: "provisioning",
    meaning: "A Machine has no node yet.",
    advice: Advice::Wait("read the provider's events and the machine's boot log"),
};

pub const MACHINE_NOT_READY: Code = Code {
    name: "machine-not-ready",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "node not ready",
    meaning: "A machine has a node, but is not ready.",
    advice: Advice::Wait("inspect the node, or use retry to replace it"),
};

pub const VERSION_OUTDATED: Code = Code {
    name: "version-outdated",
    level: Level::Info,
    rank: Rank::Step,
    cause: "old version",
    meaning: "Part of a pool still runs a different version from the one that the pool asks for.",
    advice: Advice::Wait("read the pool's conditions and its controller's log"),
};

pub const SPEC_OUTDATED: Code = Code {
    name: "spec-outdated",
    level: Level::Info,
    rank: Rank::Step,
    cause: "old spec",
    meaning: "A Machine has the right version, but comes from an old template or from before the rollout time.",
    advice: Advice::Wait("read the pool's conditions and its controller's log"),
};

pub const UPGRADE_QUEUED: Code = Code {
    name: "upgrade-queued",
    level: Level::Info,
    rank: Rank::Note,
    cause: "queued",
    meaning: "The topology has not passed its version on to a pool yet.",
    advice: Advice::Wait("read the Cluster's TopologyReconciled condition"),
};

pub const STATUS_STALE: Code = Code {
    name: "status-stale",
    level: Level::Info,
    rank: Rank::Step,
    cause: "stale status",
    meaning: "A pool's status describes an earlier spec.",
    advice: Advice::Wait("check that the controller runs and is not paused"),
};

pub const ROLLOUT_SCHEDULED: Code = Code {
    name: "rollout-scheduled",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "scheduled",
    meaning: "A pool has a rollout time that is in the future.",
    advice: Advice::Act("Its Machines are replaced from that time on. Edit the pool to change it."),
};

pub const UPGRADE_SCHEDULED: Code = Code {
    name: "upgrade-scheduled",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "scheduled",
    meaning: "A Giant Swarm release is scheduled for this cluster.",
    advice: Advice::Act("It starts by itself at its time. To start sooner, use maintain."),
};

pub const SCALING: Code = Code {
    name: "scaling",
    level: Level::Info,
    rank: Rank::Note,
    cause: "scaling",
    meaning: "A pool has more or fewer machines than it asks for, and no rollout is running.",
    advice: Advice::Wait("read the pool's conditions"),
};

pub const CONTROLLER_ERROR: Code = Code {
    name: "controller-error",
    level: Level::Warning,
    rank: Rank::Error,
    cause: "controller error",
    meaning: "A condition of the Cluster, a pool or a Machine says that something is wrong. It is `info` for its first \
              10 minutes.",
    advice: Advice::Act("Fix what the message says, on the object that it names. The controller retries by itself."),
};

pub const ROLLING_OUT: Code = Code {
    name: "rolling-out",
    level: Level::Info,
    rank: Rank::Step,
    cause: "rolling out",
    meaning: "A rollout is not over, although no old Machine is in view.",
    advice: Advice::Wait("check what the message names, and the log of its controller"),
};

pub const VERSION_SKEW: Code = Code {
    name: "version-skew",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "version skew",
    meaning: "A worker pool asks for a minor version that is newer than the control plane's, or over three older.",
    advice: Advice::Act("Bring the pool within the range that Kubernetes supports before the next upgrade."),
};

pub const WORKERS_BEHIND: Code = Code {
    name: "workers-behind",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "workers behind",
    meaning: "A worker pool was never asked to follow the control plane's version.",
    advice: Advice::Act("Raise the pool's version, unless it is pinned on purpose."),
};
