//! Gardener's reason codes: those of a cluster, then those of a pool, each in the order in which they are given.

use crate::model::{Advice, Code, IN_MAINTENANCE_WINDOW, Level, NOT_VISIBLE, Rank};

pub static ALL: &[&Code] = &[
    &OPERATION_FAILED,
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
    &OPERATION_WAITING,
    &RECONCILING,
    &MAINTENANCE_FAILED,
    &UNHEALTHY,
    &MAINTENANCE_PRECONDITIONS,
    &VERSION_EXPIRED,
    &VERSION_EXPIRING,
    &ROLLOUT_CONFINED,
    &IN_MAINTENANCE_WINDOW,
    &CONTROL_PLANE_MISMATCH,
    &KUBELET_MISMATCH,
    &KUBE_PROXY_MISMATCH,
    &IMAGE_MISMATCH,
    &SPEC_NOT_APPLIED,
    &OLD_MACHINES,
    &IN_PLACE_PENDING,
    &ROLLOUT_REQUESTED,
    &POOL_REMOVED,
    &MACHINE_FAILED,
    &MACHINE_NOT_READY,
    &MACHINES_MISSING,
    &ROLLOUT_FROZEN,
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
    meaning: "The last operation failed for good: Gardener makes no further attempt by itself.",
    advice: Advice::Act("Mend what the error names, then retry."),
};

pub const OPERATION_ERROR: Code = Code {
    name: "operation-error",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "operation error",
    meaning: "The last attempt ended in an error, and Gardener will try again. Large pools pass through this while they roll.",
    advice: Advice::Act("Read the error if it keeps coming back. After twelve hours of errors the operation fails."),
};

pub const NON_RETRYABLE_ERROR: Code = Code {
    name: "non-retryable-error",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "non-retryable error",
    meaning: "An error has a code that no further attempt can mend, such as a quota or bad credentials.",
    advice: Advice::Act("Mend the cause in the cloud account or the spec, then retry."),
};

pub const NO_PROGRESS: Code = Code {
    name: "no-progress",
    level: Level::Blocker,
    rank: Rank::Error,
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
    advice: Advice::Act("Nothing, unless the deletion fails."),
};

pub const CREATING: Code = Code {
    name: "creating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "creating",
    meaning: "The Shoot's first run has not succeeded yet.",
    advice: Advice::Act("Wait. If no run starts, check that a seed was found for it."),
};

pub const MIGRATING: Code = Code {
    name: "migrating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "migrating",
    meaning: "The control plane is moving to another seed, so what runs cannot be told.",
    advice: Advice::Act("Wait for the move to end before you maintain it."),
};

pub const HIBERNATED: Code = Code {
    name: "hibernated",
    level: Level::Info,
    rank: Rank::Step,
    cause: "hibernated",
    meaning: "The cluster is asleep: it has no nodes and no API server.",
    advice: Advice::Act("Nothing. It takes the spec's versions when it wakes."),
};

pub const HIBERNATING: Code = Code {
    name: "hibernating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "hibernating",
    meaning: "Hibernation was asked for and is not reached yet.",
    advice: Advice::Act("Wait for the run to end."),
};

pub const WAKING_UP: Code = Code {
    name: "waking-up",
    level: Level::Info,
    rank: Rank::Step,
    cause: "waking up",
    meaning: "Hibernation was switched off, and the cluster is not awake yet.",
    advice: Advice::Act("Wait for the run to end."),
};

pub const RECONCILIATION_IGNORED: Code = Code {
    name: "reconciliation-ignored",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "ignored",
    meaning: "The Shoot is annotated to be ignored. Whether the gardenlet obeys that cannot be seen.",
    advice: Advice::Act("Remove the annotation `shoot.gardener.cloud/ignore` once the reason for it has passed."),
};

pub const POOLS_BEHIND: Code = Code {
    name: "pools-behind",
    level: Level::Info,
    rank: Rank::Step,
    cause: "rolling",
    meaning: "At least one pool does not match the spec yet, and does not wait for a person.",
    advice: Advice::Act("Each pool's own reasons say what it waits for."),
};

pub const MANUAL_UPDATE_PENDING: Code = Code {
    name: "manual-update-pending",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "manual update",
    meaning: "A pool is updated in place by hand, and has nodes left. Runs succeed without it.",
    advice: Advice::Act("Label each Node `node.machine.sapcloud.io/selected-for-update=true` when it may be drained."),
};

pub const SPEC_NOT_OBSERVED: Code = Code {
    name: "spec-not-observed",
    level: Level::Info,
    rank: Rank::Step,
    cause: "not started",
    meaning: "The Shoot's generation has risen, and no run has started for it yet.",
    advice: Advice::Act("Wait. If it lasts, check that the seed is ready and that reconciliations are not stopped."),
};

pub const MAINTENANCE_REQUESTED: Code = Code {
    name: "maintenance-requested",
    level: Level::Info,
    rank: Rank::Step,
    cause: "maintenance requested",
    meaning: "`maintain` waits in the operation annotation.",
    advice: Advice::Act("Wait some seconds. It stays while the cloud profile is missing."),
};

pub const OPERATION_WAITING: Code = Code {
    name: "operation-waiting",
    level: Level::Info,
    rank: Rank::Step,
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
    advice: Advice::Act("Wait. The percentage counts tasks, not nodes."),
};

pub const MAINTENANCE_FAILED: Code = Code {
    name: "maintenance-failed",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "maintenance failed",
    meaning: "The last maintenance could not write some or all of its updates.",
    advice: Advice::Act("Read its reason and the forecast, and mend the spec or the profile."),
};

pub const UNHEALTHY: Code = Code {
    name: "unhealthy",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "unhealthy",
    meaning: "One of Gardener's health checks is False or Unknown.",
    advice: Advice::Act("Read the condition's message."),
};

pub const MAINTENANCE_PRECONDITIONS: Code = Code {
    name: "maintenance-preconditions",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "maintenance at risk",
    meaning: "Gardener sees a risk to maintenance, often a webhook. It maintains the Shoot all the same.",
    advice: Advice::Act("Mend what the constraint names before the next window."),
};

pub const VERSION_EXPIRED: Code = Code {
    name: "version-expired",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "version expired",
    meaning: "A Kubernetes or image version in the spec has expired, so the next maintenance forces an update.",
    advice: Advice::Act("Read the forecast, and update at a time of your own choosing."),
};

pub const VERSION_EXPIRING: Code = Code {
    name: "version-expiring",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "version expiring",
    meaning: "A Kubernetes or image version in the spec expires within 14 days.",
    advice: Advice::Act("Update before that date, or maintenance will."),
};

pub const ROLLOUT_CONFINED: Code = Code {
    name: "rollout-confined",
    level: Level::Info,
    rank: Rank::Step,
    cause: "confined",
    meaning: "Changes of the spec wait for the maintenance window, so a succeeded run does not prove that the spec runs.",
    advice: Advice::Act("Add the shoot's own context to see what runs. Reconcile to roll out now."),
};

pub const CONTROL_PLANE_MISMATCH: Code = Code {
    name: "control-plane-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "control plane",
    meaning: "The control plane runs another version than the spec asks for.",
    advice: Advice::Act("Wait for the run, or for the window if the rollout is confined."),
};

pub const KUBELET_MISMATCH: Code = Code {
    name: "kubelet-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "kubelet version",
    meaning: "A Node's kubelet differs from its own pool's version.",
    advice: Advice::Act("Wait for the rollout. If the run has ended, look at the node agent on that Node."),
};

pub const KUBE_PROXY_MISMATCH: Code = Code {
    name: "kube-proxy-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "kube-proxy version",
    meaning: "A Node reports a kube-proxy version that differs from its pool's.",
    advice: Advice::Act("Wait for the rollout. If the run has ended, look at that Node."),
};

pub const IMAGE_MISMATCH: Code = Code {
    name: "image-mismatch",
    level: Level::Info,
    rank: Rank::Step,
    cause: "image version",
    meaning: "A Node runs another Garden Linux version than its pool asks for.",
    advice: Advice::Act("Wait for the machine to be replaced or updated."),
};

pub const SPEC_NOT_APPLIED: Code = Code {
    name: "spec-not-applied",
    level: Level::Info,
    rank: Rank::Step,
    cause: "spec not applied",
    meaning: "The seed's Worker lacks this pool, or has other versions for it than the Shoot.",
    advice: Advice::Act("Wait for the run to reach the workers."),
};

pub const OLD_MACHINES: Code = Code {
    name: "old-machines",
    level: Level::Info,
    rank: Rank::Step,
    cause: "old machines",
    meaning: "Machines of an older class, or marked for an update, still exist.",
    advice: Advice::Act("Wait for the rollout. If one does not go, look for what blocks its drain."),
};

pub const IN_PLACE_PENDING: Code = Code {
    name: "in-place-pending",
    level: Level::Info,
    rank: Rank::Step,
    cause: "in-place update",
    meaning: "Gardener is updating this pool's nodes in place.",
    advice: Advice::Act("Wait for the rollout."),
};

pub const ROLLOUT_REQUESTED: Code = Code {
    name: "rollout-requested",
    level: Level::Info,
    rank: Rank::Step,
    cause: "rollout requested",
    meaning: "A `rollout-workers` operation is replacing this pool's machines.",
    advice: Advice::Act("Wait for the rollout."),
};

pub const POOL_REMOVED: Code = Code {
    name: "pool-removed",
    level: Level::Info,
    rank: Rank::Step,
    cause: "pool removed",
    meaning: "The pool has left the spec, but still has Nodes, Machines or MachineDeployments.",
    advice: Advice::Act("Wait for them to go. If one stays, look for what blocks its drain."),
};

pub const MACHINE_FAILED: Code = Code {
    name: "machine-failed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "machine failed",
    meaning: "A Machine could not be created or updated, or has failed since.",
    advice: Advice::Act("Read the machine's message: quota, capacity and credentials are the usual causes."),
};

pub const MACHINE_NOT_READY: Code = Code {
    name: "machine-not-ready",
    level: Level::Info,
    rank: Rank::Step,
    cause: "machine not ready",
    meaning: "A machine is joining, leaving or not ready.",
    advice: Advice::Act("Wait. If it lasts, read the machine's message."),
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
        "Read the machine controller's log in the seed. It thaws once the count is back within bounds.",
    ),
};
