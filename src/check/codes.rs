//! Declares the codes of the findings that apply on every platform.

use crate::model::{Advice, Code, Level, Rank};
pub use crate::platform::END_OF_LIFE;

/// Lists the codes for the manual.
#[cfg(test)]
pub static ALL: &[&Code] = &[
    &BUDGET_NEVER,
    &BUDGET_OVERLAP,
    &BUDGET_STALE,
    &BUDGET_EXHAUSTED,
    &NODE_DOWN,
    &NODE_CORDONED,
    &VERSION_SKEW,
    &SKEW_NEXT,
    &GOAL_SKIPS_MINOR,
    &END_OF_LIFE,
    &WEBHOOK_DOWN,
    &REMOVED_API,
    &NOT_RUNNING,
    &UPGRADE_UNFINISHED,
];

pub const BUDGET_NEVER: Code = Code {
    name: "budget-never",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "disruption budget",
    meaning: "A PodDisruptionBudget allows no eviction even when all its pods are healthy. It is a warning if an \
              operator's custom resource owns it, since operators lift such budgets when a Node is cordoned.",
    advice: Advice::Act("Add a replica, or loosen `minAvailable` or `maxUnavailable`."),
};

pub const BUDGET_OVERLAP: Code = Code {
    name: "budget-overlap",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "disruption budget",
    meaning: "Two PodDisruptionBudgets select one running pod. The API server refuses to evict such a pod, \
              whatever they allow.",
    advice: Advice::Act("Narrow one selector, or delete one of the budgets."),
};

pub const BUDGET_STALE: Code = Code {
    name: "budget-stale",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "disruption budget",
    meaning: "The disruption controller has not processed a PodDisruptionBudget, or failed to. Until it does, \
              evictions are refused.",
    advice: Advice::Act(
        "Read the budget's Events. Check that kube-controller-manager runs, and that the pods' owner has a \
         `scale` subresource.",
    ),
};

pub const BUDGET_EXHAUSTED: Code = Code {
    name: "budget-exhausted",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "disruption budget",
    meaning: "A PodDisruptionBudget allows no eviction now, because some of its pods are not healthy. This may \
              pass.",
    advice: Advice::Act("Fix the pods that are not ready, or a drain will wait for them."),
};

pub const NODE_DOWN: Code = Code {
    name: "node-down",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "node down",
    meaning: "A Node is not ready.",
    advice: Advice::Act("Repair or remove the Node."),
};

pub const NODE_CORDONED: Code = Code {
    name: "node-cordoned",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "node cordoned",
    meaning: "A Node is cordoned. On OpenShift this is a blocker, because the Node counts against its pool's \
              `maxUnavailable`.",
    advice: Advice::Act("Find out why it was cordoned, then uncordon or remove it."),
};

pub const VERSION_SKEW: Code = Code {
    name: "version-skew",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "version skew",
    meaning: "A kubelet is newer than the API server, or more than three minors older (two, below 1.25).",
    advice: Advice::Act("Bring these nodes within the supported skew first."),
};

pub const SKEW_NEXT: Code = Code {
    name: "skew-next",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "version skew",
    meaning: "A kubelet would be too old for an API server at the goal.",
    advice: Advice::Act("Upgrade these nodes before the control plane."),
};

pub const GOAL_SKIPS_MINOR: Code = Code {
    name: "goal-skips-minor",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "skips a minor",
    meaning: "The goal is more than one minor ahead of the API server.",
    advice: Advice::Act("Upgrade one minor at a time, and check again before each."),
};

pub const WEBHOOK_DOWN: Code = Code {
    name: "webhook-down",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "dead webhook",
    meaning: "An admission webhook with `failurePolicy: Fail` has no ready endpoint. It is a warning unless it \
              covers new pods, evictions, Nodes or leases.",
    advice: Advice::Act("Restore the webhook's pods, or delete its configuration if it was uninstalled."),
};

pub const REMOVED_API: Code = Code {
    name: "removed-api",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "removed API",
    meaning: "An API that the goal no longer serves was requested. It is a warning unless the client is known.",
    advice: Advice::Act(
        "Move the client to the API's current version. The audit log marks its requests with \
         `k8s.io/deprecated`.",
    ),
};

pub const NOT_RUNNING: Code = Code {
    name: "not-running",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "not running",
    meaning: "The cluster has failed, or is being created or deleted.",
    advice: Advice::Act("Run `fleetwatch status` for this cluster, and resolve that first."),
};

pub const UPGRADE_UNFINISHED: Code = Code {
    name: "upgrade-unfinished",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "upgrade unfinished",
    meaning: "An upgrade or rollout has not finished.",
    advice: Advice::Act("Let it finish before you start another."),
};
