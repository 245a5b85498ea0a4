//! Declares Gardener's reason codes. Within a rank, a machine's own report comes before the operation's summary.

use crate::model::{Advice, Code, IN_MAINTENANCE_WINDOW, Level, NOT_VISIBLE, Rank};

pub static ALL: &[&Code] = &[
    &OPERATION_FAILED,
    &DRAIN_BLOCKED,
    &MACHINE_FAILED,
    &ROLLOUT_FROZEN,
    &OPERATION_ERROR,
    &NON_RETRYABLE_ERROR,
    &NO_PROGRESS,
    &DELETING,
    &CREATING,
    &MIGRATING,
    &HIBERNATED,
    &HIBERNATING,
    &WAKING_UP,
    &RECONCILIATION_IGNORED,
    &POOLS_BEHIND,
    &MANUAL_UPDATE_PENDING,
    &SPEC_NOT_OBSERVED,
    &MAINTENANCE_REQUESTED,
    &RECONCILING,
    &CONTROL_PLANE_MISMATCH,
    &KUBELET_MISMATCH,
    &KUBE_PROXY_MISMATCH,
    &IMAGE_MISMATCH,
    &SPEC_NOT_APPLIED,
    &OLD_MACHINES,
    &IN_PLACE_PENDING,
    &ROLLOUT_REQUESTED,
    &POOL_REMOVED,
    &MACHINE_NOT_READY,
    &MACHINES_MISSING,
    &UNHEALTHY,
    &MAINTENANCE_FAILED,
    &MAINTENANCE_PRECONDITIONS,
    &VERSION_EXPIRED,
    &VERSION_EXPIRING,
    &MACHINE_PRESERVED,
    &OPERATION_WAITING,
    &ROLLOUT_CONFINED,
    &IN_MAINTENANCE_WINDOW,
    &NOT_VISIBLE,
];

/// The pool reasons that mean a version or a machine is still to be rolled out.
pub static BEHIND: &[&Code] = &[
    &CONTROL_PLANE_MISMATCH,
    &KUBELET_MISMATCH,
    &KUBE_PROXY_MISMATCH,
    &IMAGE_MISMATCH,
    &SPEC_NOT_APPLIED,
    &OLD_MACHINES,
    &IN_PLACE_PENDING,
    &MANUAL_UPDATE_PENDING,
    &ROLLOUT_REQUESTED,
    &POOL_REMOVED,
];

pub const OPERATION_FAILED: Code = Code {
    name: "operation-failed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "failed operation",
    meaning: "The last operation has failed, and Gardener will not retry it by itself.",
    advice: Advice::Act("Fix what the error names, then retry."),
};

pub const OPERATION_ERROR: Code = Code {
    name: "operation-error",
    level: Level::Warning,
    rank: Rank::Error,
    cause: "operation error",
    meaning: "An attempt ended in an error, and Gardener retries it. This is common while a large pool rolls.",
    advice: Advice::Act("Fix what the error names. Gardener keeps trying, and gives up after twelve hours of errors."),
};

pub const NON_RETRYABLE_ERROR: Code = Code {
    name: "non-retryable-error",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "non-retryable error",
    meaning: "An error has a code that Gardener does not retry, such as an exceeded quota or bad credentials.",
    advice: Advice::Act("Fix the cause in the cloud account or the spec, then retry."),
};

pub const NO_PROGRESS: Code = Code {
    name: "no-progress",
    level: Level::Blocker,
    rank: Rank::Late,
    cause: "no progress",
    meaning: "Gardener has reported nothing for too long, although a run is under way or pools are behind.",
    advice: Advice::Act("Check the gardenlet and the health of the seed. If the run has ended, reconcile."),
};

pub const DELETING: Code = Code {
    name: "deleting",
    level: Level::Info,
    rank: Rank::Step,
    cause: "deleting",
    meaning: "The Shoot is being deleted.",
    advice: Advice::Wait("look for the resources that the last operation waits for"),
};

pub const CREATING: Code = Code {
    name: "creating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "creating",
    meaning: "The Shoot's first run has not succeeded yet.",
    advice: Advice::Wait("check that a seed was found for the Shoot, and read its last operation"),
};

pub const MIGRATING: Code = Code {
    name: "migrating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "migrating",
    meaning: "The control plane is moving to another seed, so the running versions are unknown.",
    advice: Advice::Wait("check the gardenlets of both seeds"),
};

pub const HIBERNATED: Code = Code {
    name: "hibernated",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "hibernated",
    meaning: "The cluster is hibernated, so it has no nodes and no API server.",
    advice: Advice::Act("Wake it when it is needed. It then starts with the versions in its spec."),
};

pub const HIBERNATING: Code = Code {
    name: "hibernating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "hibernating",
    meaning: "Hibernation was requested and has not finished yet.",
    advice: Advice::Wait("read the last operation and the gardenlet's log"),
};

pub const WAKING_UP: Code = Code {
    name: "waking-up",
    level: Level::Info,
    rank: Rank::Step,
    cause: "waking up",
    meaning: "Hibernation was switched off, and the cluster is not awake yet.",
    advice: Advice::Wait("read the last operation and the gardenlet's log"),
};

pub const RECONCILIATION_IGNORED: Code = Code {
    name: "reconciliation-ignored",
    level: Level::Warning,
    rank: Rank::Choice,
    cause: "ignored",
    meaning: "The Shoot is annotated to be ignored. fleetwatch cannot see whether the gardenlet obeys that.",
    advice: Advice::Act("Remove the annotation `shoot.gardener.cloud/ignore` when it is no longer needed."),
};

pub const POOLS_BEHIND: Code = Code {
    name: "pools-behind",
    level: Level::Info,
    rank: Rank::Step,
    cause: "rolling",
    meaning: "At least one pool does not match the spec yet, and does not wait for a person.",
    advice: Advice::Wait("open the pools to see what their machines wait for"),
};

pub const MANUAL_UPDATE_PENDING: Code = Code {
    name: "manual-update-pending",
    level: Level::Warning,
    rank: Rank::Choice,
    cause: "manual update",
    meaning: "A pool is updated in place by hand, and has nodes left. Runs succeed without it.",
    advice: Advice::Act("Label each Node `node.machine.sapcloud.io/selected-for-update=true` when it may be drained."),
};

pub const SPEC_NOT_OBSERVED: Code = Code {
    name: "spec-not-observed",
    level: Level::Info,
    rank: Rank::Step,
    cause: "not started",
    meaning: "The Shoot's generation has increased, and no run has started for it yet.",
    advice: Advice::Wait("check that the seed is ready and that reconciliations are not stopped"),
};

pub const MAINTENANCE_REQUESTED: Code = Code {
    name: "maintenance-requested",
    level: Level::Info,
    rank: Rank::Step,
    cause: "maintenance requested",
    meaning: "`maintain` waits in the operation annotation.",
    advice: Advice::Wait("check that the Shoot's cloud profile exists"),
};

pub const OPERATION_WAITING: Code = Code {
    name: "operation-waiting",
    level: Level::Info,
    rank: Rank::Note,
    cause: "operation waiting",
    meaning: "Another operation waits in the operation annotation, which fleetwatch never overwrites.",
    advice: Advice::Act("Let it run, or remove the annotation if it is left over."),
};

pub const RECONCILING: Code = Code {
    name: "reconciling",
    level: Level::Info,
    rank: Rank::Step,
    cause: "reconciling",
    meaning: "A reconcile is under way: an upgrade, another change or the routine run.",
    advice: Advice::Wait("read the last operation and the gardenlet's log"),
};

pub const MAINTENANCE_FAILED: Code = Code {
    name: "maintenance-failed",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "maintenance failed",
    meaning: "The last maintenance could not write some or all of its updates.",
    advice: Advice::Act("Read the failure reason and the forecast, and fix the spec or the profile."),
};

pub const UNHEALTHY: Code = Code {
    name: "unhealthy",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "unhealthy",
    meaning: "One of Gardener's health checks is False or Unknown.",
    advice: Advice::Act("Fix what the message names before you upgrade more clusters."),
};

pub const MAINTENANCE_PRECONDITIONS: Code = Code {
    name: "maintenance-preconditions",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "maintenance at risk",
    meaning: "Gardener sees a risk to maintenance, often a webhook. It still runs the maintenance.",
    advice: Advice::Act("Fix what the constraint names before the next window."),
};

pub const VERSION_EXPIRED: Code = Code {
    name: "version-expired",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "version expired",
    meaning: "A Kubernetes or image version in the spec has expired, so the next maintenance forces an update.",
    advice: Advice::Act("Read the forecast, and update at a time that suits you."),
};

pub const VERSION_EXPIRING: Code = Code {
    name: "version-expiring",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "version expiring",
    meaning: "A Kubernetes or image version in the spec expires within 14 days.",
    advice: Advice::Act("Update before that date, or maintenance will force an update."),
};

pub const ROLLOUT_CONFINED: Code = Code {
    name: "rollout-confined",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "confined",
    meaning: "Changes to the spec wait for the maintenance window, so a succeeded run does not prove that they are rolled out.",
    advice: Advice::Act("Add the shoot's own context to see what runs. Reconcile to roll out now."),
};

pub const CONTROL_PLANE_MISMATCH: Code = Code {
    name: "control-plane-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "control plane",
    meaning: "The control plane runs a different version than the spec asks for.",
    advice: Advice::Wait("look at the API server's pods in the seed"),
};

pub const KUBELET_MISMATCH: Code = Code {
    name: "kubelet-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "kubelet version",
    meaning: "A Node's kubelet differs from its own pool's version.",
    advice: Advice::Wait("look at the node agent on that Node"),
};

pub const KUBE_PROXY_MISMATCH: Code = Code {
    name: "kube-proxy-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "kube-proxy version",
    meaning: "A Node reports a kube-proxy version that differs from its pool's.",
    advice: Advice::Wait("look at kube-proxy on that Node"),
};

pub const IMAGE_MISMATCH: Code = Code {
    name: "image-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "image version",
    meaning: "A Node runs a different Garden Linux version than its pool asks for.",
    advice: Advice::Wait("look for what blocks the drain of an old machine, or keeps a new one from joining"),
};

pub const SPEC_NOT_APPLIED: Code = Code {
    name: "spec-not-applied",
    level: Level::Info,
    rank: Rank::Step,
    cause: "spec not applied",
    meaning: "The seed's Worker lacks this pool, or has different versions for it than the Shoot.",
    advice: Advice::Wait("read which task the last operation waits for"),
};

pub const OLD_MACHINES: Code = Code {
    name: "old-machines",
    level: Level::Info,
    rank: Rank::Step,
    cause: "old machines",
    meaning: "Machines of an older class, or marked for an update, still exist.",
    advice: Advice::Wait("look for what blocks the drain of an old machine, or keeps a new one from joining"),
};

pub const IN_PLACE_PENDING: Code = Code {
    name: "in-place-pending",
    level: Level::Info,
    rank: Rank::Step,
    cause: "in-place update",
    meaning: "Gardener is updating this pool's nodes in place.",
    advice: Advice::Wait("look at the drain and the node agent of the Node that is being updated"),
};

pub const ROLLOUT_REQUESTED: Code = Code {
    name: "rollout-requested",
    level: Level::Info,
    rank: Rank::Step,
    cause: "rollout requested",
    meaning: "A `rollout-workers` operation is replacing this pool's machines.",
    advice: Advice::Wait("look for what blocks the drain of an old machine, or keeps a new one from joining"),
};

pub const POOL_REMOVED: Code = Code {
    name: "pool-removed",
    level: Level::Info,
    rank: Rank::Step,
    cause: "pool removed",
    meaning: "The pool was removed from the spec, but still has Nodes, Machines or MachineDeployments.",
    advice: Advice::Wait("look for what blocks the drain of its machines"),
};

pub const DRAIN_BLOCKED: Code = Code {
    name: "drain-blocked",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "disruption budget",
    meaning: "A Machine reports that its drain failed. The usual cause is a PodDisruptionBudget that allows no disruption.",
    advice: Advice::Act(
        "Scale up the workload or loosen the budget that the message names. After the pool's drain timeout, its pods are deleted by force.",
    ),
};

pub const MACHINE_PRESERVED: Code = Code {
    name: "machine-preserved",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "preserved machine",
    meaning: "A failed machine is kept for debugging. It gets no updates, and runs succeed without it.",
    advice: Advice::Act("Annotate it `node.machine.sapcloud.io/preserve=false` once it is no longer needed."),
};

pub const MACHINE_FAILED: Code = Code {
    name: "machine-failed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "machine failed",
    meaning: "A Machine could not be created, updated or deleted, or has failed since.",
    advice: Advice::Act("Read the machine's message: quota, capacity and credentials are the usual causes."),
};

pub const MACHINE_NOT_READY: Code = Code {
    name: "machine-not-ready",
    level: Level::Info,
    rank: Rank::Step,
    cause: "machine not ready",
    meaning: "A machine is joining, leaving or not ready.",
    advice: Advice::Wait("read the machine's message, and look at its Node and the pods on it"),
};

pub const MACHINES_MISSING: Code = Code {
    name: "machines-missing",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "machines missing",
    meaning: "The pool has fewer machines than it should.",
    advice: Advice::Act("Look for failed Machines, and at the quota and capacity of the zone."),
};

pub const ROLLOUT_FROZEN: Code = Code {
    name: "rollout-frozen",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "rollout frozen",
    meaning: "The machine controller froze a MachineDeployment for safety, since it has far too many machines.",
    advice: Advice::Act(
        "Read the machine controller's log in the seed. It unfreezes the MachineDeployment once the count is back within its limits.",
    ),
};
