//! Declares OpenShift's reason codes.

use crate::model::{Advice, Code, Level, NOT_VISIBLE, Rank};

/// Within a rank, the deepest cause comes first: a node, its pool, an operator, and last the ClusterVersion's summary.
pub static ALL: &[&Code] = &[
    &UPGRADE_FAILED,
    &INVALID_UPGRADE_CONFIG,
    &RELEASE_NOT_ACCEPTED,
    &DRAIN_BLOCKED,
    &NODE_DEGRADED,
    &POOL_DEGRADED,
    &NODE_UNAVAILABLE,
    &POOL_PAUSED,
    &OPERATOR_UNAVAILABLE,
    &OPERATOR_DEGRADED,
    &CLUSTER_VERSION_FAILING,
    &UPGRADE_WINDOW_MISSED,
    &START_DELAYED,
    &VERSION_NOT_OFFERED,
    &NOT_UPGRADEABLE,
    &UPGRADE_OVERDUE,
    &INSTALLING,
    &CONTROL_PLANE_UPDATING,
    &MULTI_ARCH_MIGRATION,
    &POOL_OUTDATED,
    &STEP_IN_PROGRESS,
    &PREVIOUS_UPDATE_PARTIAL,
    &UPDATE_REQUESTED,
    &UPGRADE_SCHEDULED,
    &UPGRADE_CONFIG_STALE,
    &UPGRADE_CONFIG_IGNORED,
    &CONFIG_ROLLOUT,
    &POOLS_NOT_VISIBLE,
    &NO_STATUS,
    &NODES_UPDATING,
    &NODES_PENDING,
    &NOT_VISIBLE,
];

pub const UPGRADE_FAILED: Code = Code {
    name: "upgrade-failed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "upgrade failed",
    meaning: "The managed upgrade did not commence within its window, and the operator will not retry it. The cluster's version is unchanged.",
    advice: Advice::Act(
        "Fix what blocked the named step. Then schedule a new upgrade in OCM or, with a local source, delete the UpgradeConfig and create it again.",
    ),
};

pub const INVALID_UPGRADE_CONFIG: Code = Code {
    name: "invalid-upgrade-config",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "invalid schedule",
    meaning: "The UpgradeConfig has no valid `upgradeAt`, or neither an image nor a version with a channel. The upgrade would never start, and the operator would not report that.",
    advice: Advice::Act("Correct the UpgradeConfig at its source."),
};

pub const RELEASE_NOT_ACCEPTED: Code = Code {
    name: "release-not-accepted",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "release refused",
    meaning: "The cluster could not fetch or verify the requested release, or one of its preconditions failed.",
    advice: Advice::Act(
        "Read the message, or `oc adm upgrade`. Fix the cause, or withdraw the request with `oc adm upgrade --clear`.",
    ),
};

pub const CLUSTER_VERSION_FAILING: Code = Code {
    name: "cluster-version-failing",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "cluster failing",
    meaning: "The cluster version operator cannot bring the cluster to its release. It keeps trying.",
    advice: Advice::Act("Look into the operators that the message names with `oc describe clusteroperator`."),
};

pub const OPERATOR_UNAVAILABLE: Code = Code {
    name: "operator-unavailable",
    level: Level::Warning,
    rank: Rank::Error,
    cause: "operator down",
    meaning: "One of the platform's operators has been unavailable for five minutes or more.",
    advice: Advice::Act("Run `oc describe clusteroperator NAME`, and check the pods in its namespace."),
};

pub const OPERATOR_DEGRADED: Code = Code {
    name: "operator-degraded",
    level: Level::Warning,
    rank: Rank::Error,
    cause: "operator degraded",
    meaning: "One of the platform's operators has been degraded for five minutes or more.",
    advice: Advice::Act(
        "Run `oc describe clusteroperator NAME`, and fix what it reports. An update cannot finish until then.",
    ),
};

pub const POOL_DEGRADED: Code = Code {
    name: "pool-degraded",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "degraded pool",
    meaning: "A node of the pool is degraded, or the pool's config or image cannot be built. It is a warning where the pool has no node left to upgrade.",
    advice: Advice::Act("Fix what the message names. `oc describe machineconfigpool NAME` shows the full text."),
};

pub const POOL_PAUSED: Code = Code {
    name: "pool-paused",
    level: Level::Warning,
    rank: Rank::Choice,
    cause: "pool paused",
    meaning: "The pool is paused, so no further node of it is updated.",
    advice: Advice::Act("Resume the pool when its nodes may drain and reboot."),
};

pub const UPGRADE_WINDOW_MISSED: Code = Code {
    name: "upgrade-window-missed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "window missed",
    meaning: "An OSD upgrade has not commenced within `upgradeWindow.timeOut` of its start. The operator is about to fail it.",
    advice: Advice::Act("Fix what blocks the current step, and be ready to schedule the upgrade again."),
};

pub const START_DELAYED: Code = Code {
    name: "start-delayed",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "start delayed",
    meaning: "An OSD upgrade has not commenced within `upgradeWindow.delayTrigger` of its start.",
    advice: Advice::Act("Fix what blocks the current step before the window runs out."),
};

pub const VERSION_NOT_OFFERED: Code = Code {
    name: "version-not-offered",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "version not offered",
    meaning: "The cluster's channel does not offer the scheduled version, so the upgrade will not start.",
    advice: Advice::Act("Choose one of the versions that `oc adm upgrade` lists, or another channel."),
};

pub const NOT_UPGRADEABLE: Code = Code {
    name: "not-upgradeable",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "not upgradeable",
    meaning: "The cluster reports `Upgradeable=False`, which blocks the scheduled upgrade to a later minor version.",
    advice: Advice::Act("Do what the condition asks, such as acknowledging removed APIs."),
};

pub const UPGRADE_OVERDUE: Code = Code {
    name: "upgrade-overdue",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "upgrade overdue",
    meaning: "The scheduled time passed more than ten minutes ago. The upgrade starts whenever it can.",
    advice: Advice::Act("Read the managed-upgrade-operator's log for why it does not accept the UpgradeConfig."),
};

pub const INSTALLING: Code = Code {
    name: "installing",
    level: Level::Info,
    rank: Rank::Step,
    cause: "installing",
    meaning: "The cluster is being installed and has never completed a release.",
    advice: Advice::Wait("read the installer's log and `oc get clusteroperators`"),
};

pub const CONTROL_PLANE_UPDATING: Code = Code {
    name: "control-plane-updating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "control plane",
    meaning: "The operators are updating to the target release. The control plane's nodes come last.",
    advice: Advice::Wait("run `oc describe clusteroperator` on the operator that is updating, and check its pods"),
};

pub const MULTI_ARCH_MIGRATION: Code = Code {
    name: "multi-arch-migration",
    level: Level::Info,
    rank: Rank::Step,
    cause: "multi-arch migration",
    meaning: "The cluster is moving to the multi-architecture image of the release that it runs.",
    advice: Advice::Wait("look at the nodes, each of which has to reboot"),
};

pub const PREVIOUS_UPDATE_PARTIAL: Code = Code {
    name: "previous-update-partial",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "partial update",
    meaning: "This update began before the previous one had finished, so parts of the cluster may be two releases behind.",
    advice: Advice::Act("Do not request another update until this one has finished."),
};

pub const STEP_IN_PROGRESS: Code = Code {
    name: "step-in-progress",
    level: Level::Info,
    rank: Rank::Step,
    cause: "upgrade step",
    meaning: "The managed upgrade is running. The message names the first step that is not done.",
    advice: Advice::Wait("fix what the step's message names, or read the managed-upgrade-operator's log"),
};

pub const POOL_OUTDATED: Code = Code {
    name: "pool-outdated",
    level: Level::Info,
    rank: Rank::Step,
    cause: "nodes behind",
    meaning: "Some nodes of the pool do not run the target release.",
    advice: Advice::Wait(
        "look for what blocks the pool's nodes in `oc get pdb -A` and the machine-config-controller's log",
    ),
};

pub const UPDATE_REQUESTED: Code = Code {
    name: "update-requested",
    level: Level::Info,
    rank: Rank::Step,
    cause: "update requested",
    meaning: "The ClusterVersion asks for a release that the cluster has not yet accepted.",
    advice: Advice::Wait("run `oc adm upgrade`, and check that the cluster version operator runs"),
};

pub const UPGRADE_SCHEDULED: Code = Code {
    name: "upgrade-scheduled",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "scheduled",
    meaning: "An UpgradeConfig will start an upgrade at its `upgradeAt`.",
    advice: Advice::Act("It starts at that time. `fleetwatch maintain` starts it now."),
};

pub const UPGRADE_CONFIG_STALE: Code = Code {
    name: "upgrade-config-stale",
    level: Level::Info,
    rank: Rank::Note,
    cause: "stale schedule",
    meaning: "The UpgradeConfig waits for, or failed at, a release that the cluster has reached some other way. It does not affect the state.",
    advice: Advice::Act("Delete it, or remove it at its source."),
};

pub const UPGRADE_CONFIG_IGNORED: Code = Code {
    name: "upgrade-config-ignored",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "ignored schedule",
    meaning: "The operator reads only the UpgradeConfig named `managed-upgrade-config`.",
    advice: Advice::Act("Create it again under that name, or delete it."),
};

pub const CONFIG_ROLLOUT: Code = Code {
    name: "config-rollout",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "config rollout",
    meaning: "The pool is rolling out a new config within one release. That is not an upgrade, but its nodes may drain and reboot.",
    advice: Advice::Act("Let it finish before starting an upgrade."),
};

pub const POOLS_NOT_VISIBLE: Code = Code {
    name: "pools-not-visible",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "pools not visible",
    meaning: "MachineConfigPools or MachineConfigs are not visible, as on a hosted control plane. The state does not cover those nodes.",
    advice: Advice::Act("Grant `list` and `watch` on both, or add them to the files."),
};

pub const NO_STATUS: Code = Code {
    name: "no-status",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "no status",
    meaning: "The ClusterVersion has no history, or the UpgradeConfig is in a phase that is not known.",
    advice: Advice::Act("Check that the cluster's operators run, and that the files hold each object's `status`."),
};

pub const DRAIN_BLOCKED: Code = Code {
    name: "drain-blocked",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "disruption budget",
    meaning: "A node has failed to drain for an hour. The usual cause is a PodDisruptionBudget that allows no disruption.",
    advice: Advice::Act(
        "Find the budgets with 0 allowed disruptions in `oc get pdb -A`, and scale up or move their workloads.",
    ),
};

pub const NODE_DEGRADED: Code = Code {
    name: "node-degraded",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "degraded node",
    meaning: "The Machine Config Operator cannot apply the new config to a node.",
    advice: Advice::Act("Read the node's message, and the log of the machine-config-daemon on it."),
};

pub const NODE_UNAVAILABLE: Code = Code {
    name: "node-unavailable",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "node unavailable",
    meaning: "A node has not come back from its reboot, or is cordoned, not ready or between configs for a reason other than this upgrade. It counts against the pool's `maxUnavailable`.",
    advice: Advice::Act("Uncordon, fix or replace the node. If it does not respond, look at its console."),
};

pub const NODES_UPDATING: Code = Code {
    name: "nodes-updating",
    level: Level::Info,
    rank: Rank::Step,
    cause: "nodes updating",
    meaning: "Nodes are draining, updating or rebooting.",
    advice: Advice::Wait("read the log of the machine-config-controller, and of the machine-config-daemon on the node"),
};

pub const NODES_PENDING: Code = Code {
    name: "nodes-pending",
    level: Level::Info,
    rank: Rank::Note,
    cause: "nodes waiting",
    meaning: "Nodes wait for their turn, which comes after the operators and within the pool's `maxUnavailable`.",
    advice: Advice::Wait("check that the pool has its new config, and that its `maxUnavailable` is not used up"),
};
