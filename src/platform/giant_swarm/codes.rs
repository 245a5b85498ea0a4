//! Defines the reason codes of Giant Swarm's vintage clusters.

use crate::model::{Advice, Code, Level, NOT_VISIBLE, Rank, VERSION_UNKNOWN};
use crate::platform::cluster_api::codes::{self as cluster_api, CONTROLLER_ERROR, PAUSED, UPGRADE_SCHEDULED};

/// The most useful codes come first.
pub static ALL: &[&Code] = &[
    &UNSUPPORTED_PROVIDER,
    &DELETING,
    &CONTROLLER_ERROR,
    &CREATING,
    &PAUSED,
    &GRACE_PERIOD,
    &AWAITING_OPERATOR,
    &UPGRADING,
    &UPGRADE_REQUESTED,
    &NOT_STARTED,
    &NEVER_DEPLOYED,
    &NOT_DEPLOYED,
    &UPGRADE_SCHEDULED,
    &NOT_VISIBLE,
    &VERSION_UNKNOWN,
];

pub const UNSUPPORTED_PROVIDER: Code = Code {
    name: "unsupported-provider",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "not supported",
    meaning: "This is a vintage AWS cluster, whose upgrades are recorded in other objects.",
    advice: Advice::Act("Follow it with Giant Swarm's own tools."),
};

pub const DELETING: Code = Code {
    meaning: "The Cluster is being deleted.",
    advice: Advice::Wait("check its finalizers"),
    ..cluster_api::DELETING
};

pub const CREATING: Code = Code {
    meaning: "The cluster, a control plane node or a node pool is still being created.",
    advice: Advice::Wait("read azure-operator's log"),
    ..cluster_api::CREATING
};

pub const GRACE_PERIOD: Code = Code {
    name: "grace-period",
    level: Level::Info,
    rank: Rank::Step,
    cause: "grace period",
    meaning: "The upgrade began under 5 minutes ago, and the operator never completes one sooner.",
    advice: Advice::Wait("check that azure-operator is running"),
};

pub const AWAITING_OPERATOR: Code = Code {
    name: "awaiting-operator",
    level: Level::Info,
    rank: Rank::Step,
    cause: "awaiting operator",
    meaning: "Every pool is done, but the operator has not recorded the release on the Cluster yet.",
    advice: Advice::Wait("check that azure-operator is running"),
};

pub const UPGRADING: Code = Code {
    name: "upgrading",
    level: Level::Info,
    rank: Rank::Step,
    cause: "replacing nodes",
    meaning: "The operator is replacing the nodes of the control plane or of a node pool.",
    advice: Advice::Wait("look at the workload cluster's Nodes, since only they show a node pool's progress"),
};

pub const UPGRADE_REQUESTED: Code = Code {
    name: "upgrade-requested",
    level: Level::Info,
    rank: Rank::Step,
    cause: "requested",
    meaning: "The requested release is not deployed everywhere, and no upgrade is running.",
    advice: Advice::Wait("check that the release's azure-operator is running"),
};

pub const NOT_STARTED: Code = Code {
    name: "not-started",
    level: Level::Info,
    rank: Rank::Note,
    cause: "queued",
    meaning: "The operator has not copied the Cluster's release to a pool yet.",
    advice: Advice::Wait("read azure-operator's log"),
};

pub const NEVER_DEPLOYED: Code = Code {
    name: "never-deployed",
    level: Level::Info,
    rank: Rank::Note,
    cause: "never deployed",
    meaning: "A control plane node or a node pool has no record of a deployed release.",
    advice: Advice::Wait("read azure-operator's log"),
};

pub const NOT_DEPLOYED: Code = Code {
    name: "not-deployed",
    level: Level::Info,
    rank: Rank::Note,
    cause: "old release",
    meaning: "A pool has been given the Cluster's release, but its nodes last ran a different one.",
    advice: Advice::Wait("read azure-operator's log"),
};
