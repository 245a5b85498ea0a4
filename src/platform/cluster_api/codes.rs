//! The reason codes of Cluster API.

use crate::model::{Code, Level, NOT_VISIBLE};

/// The most useful first.
pub static ALL: &[&Code] = &[
    &DELETING,
    &TERMINAL_FAILURE,
    &TOPOLOGY_FAILED,
    &CREATING,
    &PAUSED,
    &HOOK_BLOCKING,
    &MACHINE_FAILED,
    &DRAIN_BLOCKED,
    &DRAINING,
    &VOLUME_DETACH,
    &DELETE_HOOK,
    &MACHINE_DELETING,
    &SCALING_BLOCKED,
    &REMEDIATING,
    &UPGRADE_DEFERRED,
    &ON_DELETE,
    &IN_PLACE_UPDATING,
    &KUBELET_MISMATCH,
    &MACHINE_PROVISIONING,
    &MACHINE_NOT_READY,
    &VERSION_OUTDATED,
    &SPEC_OUTDATED,
    &UPGRADE_QUEUED,
    &STATUS_STALE,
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
    cause: "deleting",
    meaning: "The Cluster, or a pool's object, is being deleted.",
    advice: "Nothing, unless it lingers: then look at its finalizers and its last Machines.",
};

pub const TERMINAL_FAILURE: Code = Code {
    name: "terminal-failure",
    level: Level::Blocker,
    cause: "terminal failure",
    meaning: "A provider reported an error that it will not retry, on the Cluster or its control plane. The field \
              is never cleared, so it may be old.",
    advice: "Mend the cause at the provider. If the infrastructure is ready again, it is only a leftover.",
};

pub const TOPOLOGY_FAILED: Code = Code {
    name: "topology-failed",
    level: Level::Blocker,
    cause: "topology error",
    meaning: "The topology controller cannot apply the ClusterClass. After 5 minutes the cluster counts as failed.",
    advice: "Mend the class, variable or extension that the message names; the controller retries by itself.",
};

pub const CREATING: Code = Code {
    name: "creating",
    level: Level::Info,
    cause: "creating",
    meaning: "The cluster has not come up for the first time yet.",
    advice: "Wait. If it takes long, read the Cluster's conditions.",
};

pub const PAUSED: Code = Code {
    name: "paused",
    level: Level::Warning,
    cause: "paused",
    meaning: "The Cluster or a pool is paused, so its controllers change nothing.",
    advice: "Find out who paused it and why, then resume it.",
};

pub const HOOK_BLOCKING: Code = Code {
    name: "hook-blocking",
    level: Level::Blocker,
    cause: "lifecycle hook",
    meaning: "A lifecycle hook holds the topology's upgrade.",
    advice: "Ask the hook's owner. A hook that is an annotation stays until they remove it.",
};

pub const MACHINE_FAILED: Code = Code {
    name: "machine-failed",
    level: Level::Blocker,
    cause: "failed machine",
    meaning: "A Machine has failed, and nothing is deleting it.",
    advice: "Mend the cause, such as quota or a missing image, then retry to have the Machine replaced.",
};

pub const DRAIN_BLOCKED: Code = Code {
    name: "drain-blocked",
    level: Level::Blocker,
    cause: "disruption budget",
    meaning: "A disruption budget refuses the eviction of a pod from a Machine that is leaving.",
    advice: "Ask the workload's owner for one more healthy replica or a looser budget.",
};

pub const DRAINING: Code = Code {
    name: "draining",
    level: Level::Info,
    cause: "draining",
    meaning: "Pods are being evicted from a Machine that is leaving.",
    advice: "Wait. If it lasts, look at the pods that the message names.",
};

pub const VOLUME_DETACH: Code = Code {
    name: "volume-detach",
    level: Level::Info,
    cause: "volume detach",
    meaning: "A drained Machine waits for its volumes to detach.",
    advice: "Wait. If it lasts, check the node's VolumeAttachments and the CSI driver.",
};

pub const DELETE_HOOK: Code = Code {
    name: "delete-hook",
    level: Level::Info,
    cause: "deletion hook",
    meaning: "A pre-drain or pre-terminate hook holds the deletion of a Machine.",
    advice: "If it lasts, check the controller that owns the hook's annotation.",
};

pub const MACHINE_DELETING: Code = Code {
    name: "machine-deleting",
    level: Level::Info,
    cause: "machine leaving",
    meaning: "A Machine is being deleted, and waits for no drain, volume or hook.",
    advice: "Wait. If it lasts, check its infrastructure object at the provider.",
};

pub const SCALING_BLOCKED: Code = Code {
    name: "scaling-blocked",
    level: Level::Blocker,
    cause: "scaling blocked",
    meaning: "The controller refuses to add or remove Machines: a preflight check fails, etcd is unhealthy or a \
              template is missing.",
    advice: "Mend the check that the message names.",
};

pub const REMEDIATING: Code = Code {
    name: "remediating",
    level: Level::Warning,
    cause: "remediation",
    meaning: "A health check has found a Machine unhealthy.",
    advice: "Wait for its replacement. If none comes, read the Machine's OwnerRemediated condition.",
};

pub const UPGRADE_DEFERRED: Code = Code {
    name: "upgrade-deferred",
    level: Level::Info,
    cause: "deferred",
    meaning: "An annotation in the topology keeps a pool on its old version.",
    advice: "When its workloads are ready, release the pool with maintain.",
};

pub const ON_DELETE: Code = Code {
    name: "on-delete",
    level: Level::Warning,
    cause: "manual rollout",
    meaning: "The pool's strategy is OnDelete, so old Machines are never replaced by themselves.",
    advice: "Delete the old Machines one by one.",
};

pub const IN_PLACE_UPDATING: Code = Code {
    name: "in-place-updating",
    level: Level::Info,
    cause: "updating in place",
    meaning: "A Machine is being updated without being replaced.",
    advice: "Wait. If it lasts, check the update extension.",
};

pub const KUBELET_MISMATCH: Code = Code {
    name: "kubelet-mismatch",
    level: Level::Warning,
    cause: "wrong kubelet",
    meaning: "A Machine asks for the right version, but its kubelet runs another.",
    advice: "Check that the machine image holds the version that the pool asks for.",
};

pub const MACHINE_PROVISIONING: Code = Code {
    name: "machine-provisioning",
    level: Level::Info,
    cause: "provisioning",
    meaning: "A Machine has no node yet.",
    advice: "Wait. If it lasts, read the provider's events and the machine's boot log.",
};

pub const MACHINE_NOT_READY: Code = Code {
    name: "machine-not-ready",
    level: Level::Warning,
    cause: "node not ready",
    meaning: "A machine has a node, but is not ready.",
    advice: "A new one needs a moment. Otherwise inspect the node, or retry to have it replaced.",
};

pub const VERSION_OUTDATED: Code = Code {
    name: "version-outdated",
    level: Level::Info,
    cause: "old version",
    meaning: "Something in a pool still runs another version than the pool asks for.",
    advice: "Wait for the rollout.",
};

pub const SPEC_OUTDATED: Code = Code {
    name: "spec-outdated",
    level: Level::Info,
    cause: "old spec",
    meaning: "A Machine has the right version, but comes from an old template or from before the rollout time.",
    advice: "Wait for the rollout.",
};

pub const UPGRADE_QUEUED: Code = Code {
    name: "upgrade-queued",
    level: Level::Info,
    cause: "queued",
    meaning: "The topology has not handed its version to a pool yet.",
    advice: "Wait for the control plane and the pools before it.",
};

pub const STATUS_STALE: Code = Code {
    name: "status-stale",
    level: Level::Info,
    cause: "stale status",
    meaning: "A pool's status describes an earlier spec.",
    advice: "This passes in seconds. If not, check that the controller runs and is not paused.",
};

pub const ROLLOUT_SCHEDULED: Code = Code {
    name: "rollout-scheduled",
    level: Level::Info,
    cause: "scheduled",
    meaning: "A pool has a rollout time that is still ahead.",
    advice: "Nothing: its Machines are replaced from then on.",
};

pub const UPGRADE_SCHEDULED: Code = Code {
    name: "upgrade-scheduled",
    level: Level::Info,
    cause: "scheduled",
    meaning: "A Giant Swarm release is scheduled for this cluster.",
    advice: "Wait for its time, or bring it forward with maintain.",
};

pub const SCALING: Code = Code {
    name: "scaling",
    level: Level::Info,
    cause: "scaling",
    meaning: "A pool has more or fewer machines than it asks for, outside any rollout.",
    advice: "Wait.",
};

pub const VERSION_UNKNOWN: Code = Code {
    name: "version-unknown",
    level: Level::Warning,
    cause: "version unknown",
    meaning: "Nothing in the objects says which version runs, or what they say is no version.",
    advice: "Check the nodes in the workload cluster itself.",
};

pub const VERSION_SKEW: Code = Code {
    name: "version-skew",
    level: Level::Warning,
    cause: "version skew",
    meaning: "A worker pool asks for a minor above the control plane's, or more than three below it.",
    advice: "Bring the pool within the range that Kubernetes supports before the next upgrade.",
};

pub const WORKERS_BEHIND: Code = Code {
    name: "workers-behind",
    level: Level::Warning,
    cause: "workers behind",
    meaning: "A worker pool was never asked to follow the control plane's version.",
    advice: "Raise the pool's version, unless it is pinned on purpose.",
};
