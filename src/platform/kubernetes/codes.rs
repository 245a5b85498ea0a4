//! The reason codes of a plain cluster.

use crate::model::{Advice, Code, Level, NOT_VISIBLE, Rank, UNHEALTHY, VERSION_UNKNOWN};

pub static ALL: &[&Code] = &[
    &PLAN_FAILED,
    &NODE_QUARANTINED,
    &DRAINING,
    &DISRUPTION_HELD,
    &UPGRADE_SCHEDULED,
    &DRIFTED,
    &UPGRADE_REQUESTED,
    &NOT_VISIBLE,
    &VERSION_UNKNOWN,
    &UNHEALTHY,
    &WORKERS_BEHIND,
    &MIXED_VERSIONS,
    &NODE_CORDONED,
    &MACHINE_NOT_READY,
    &VERSION_SKEW,
    &VERSION_OUTDATED,
    &SPEC_OUTDATED,
    &END_OF_LIFE,
];

pub const PLAN_FAILED: Code = Code {
    name: "plan-failed",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "upgrade job failed",
    meaning: "The Job of a k3s or RKE2 upgrade Plan has failed on a Node.",
    advice: Advice::Act("Read the log of the Plan's Job and fix the cause. Delete the Job to run it again."),
};

pub const NODE_QUARANTINED: Code = Code {
    name: "node-quarantined",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "failed drain",
    meaning: "AKS could not drain a Node, and has set it aside on its old version.",
    advice: Advice::Act("Remove what blocked the drain, delete the Node's machine, and run the upgrade again."),
};

pub const DRAINING: Code = Code {
    name: "draining",
    level: Level::Info,
    rank: Rank::Step,
    cause: "draining",
    meaning: "An old Node is cordoned or being deleted.",
    advice: Advice::Wait("look at the pods that are left on the Node, and at their disruption budgets"),
};

pub const DISRUPTION_HELD: Code = Code {
    name: "disruption-held",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "disruption held",
    meaning: "A budget of the NodePool, or `karpenter.sh/do-not-disrupt`, keeps Karpenter from replacing drifted Nodes.",
    advice: Advice::Act("Wait for the budget's schedule to end, raise the budget, or remove the annotation."),
};

pub const UPGRADE_SCHEDULED: Code = Code {
    name: "upgrade-scheduled",
    level: Level::Info,
    rank: Rank::Choice,
    cause: "scheduled",
    meaning: "A Plan waits for its time window.",
    advice: Advice::Act("Wait for the window, or change the Plan's `spec.window`."),
};

pub const DRIFTED: Code = Code {
    name: "drifted",
    level: Level::Info,
    rank: Rank::Note,
    cause: "drifted",
    meaning: "Karpenter reports that new Nodes would differ from these, and will replace them.",
    advice: Advice::Wait("look for `DisruptionBlocked` Events on the NodeClaim"),
};

pub const UPGRADE_REQUESTED: Code = Code {
    name: "upgrade-requested",
    level: Level::Info,
    rank: Rank::Note,
    cause: "requested",
    meaning: "A Plan selects old Nodes, or kOps has noted that Nodes need an update.",
    advice: Advice::Wait("read the system-upgrade-controller's log, or run `kops rolling-update cluster`"),
};

pub const WORKERS_BEHIND: Code = Code {
    name: "workers-behind",
    level: Level::Info,
    rank: Rank::Note,
    cause: "workers behind",
    meaning: "A pool at rest has a lower minor than the API server, or a lower kubelet than a pool that has just rolled.",
    advice: Advice::Act("Upgrade the pool. On Fargate, restart the pods."),
};

pub const MIXED_VERSIONS: Code = Code {
    name: "mixed-versions",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "mixed versions",
    meaning: "A pool's Nodes differ, and nothing shows a rollout. It may be between two Nodes, or abandoned.",
    advice: Advice::Act("Ask the tool that upgrades the pool whether it is still running. If not, start it again."),
};

pub const NODE_CORDONED: Code = Code {
    name: "node-cordoned",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "cordoned",
    meaning: "A Node is cordoned, and is not known to be old. In a pool that is behind, this may be the first drain.",
    advice: Advice::Act("If nobody is working on the Node, run `kubectl uncordon`."),
};

pub const MACHINE_NOT_READY: Code = Code {
    name: "machine-not-ready",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "node not ready",
    meaning: "A Node's `Ready` condition is not `True`.",
    advice: Advice::Wait("read the Node's conditions and its kubelet's log"),
};

pub const VERSION_SKEW: Code = Code {
    name: "version-skew",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "version skew",
    meaning: "A kubelet is newer than the API server, or older than Kubernetes supports.",
    advice: Advice::Act("Bring the pool within the skew policy before you upgrade the control plane again."),
};

pub const VERSION_OUTDATED: Code = Code {
    name: "version-outdated",
    level: Level::Info,
    rank: Rank::Note,
    cause: "old version",
    meaning: "Nodes run a lower kubelet than their pool's target.",
    advice: Advice::Wait("ask the tool that upgrades the pool why it has stopped"),
};

pub const SPEC_OUTDATED: Code = Code {
    name: "spec-outdated",
    level: Level::Info,
    rank: Rank::Note,
    cause: "old spec",
    meaning: "Nodes are old for another reason than their kubelet, such as their image or a rollout's mark.",
    advice: Advice::Wait("ask the tool that upgrades the pool why it has stopped"),
};

pub const END_OF_LIFE: Code = Code {
    name: "end-of-life",
    level: Level::Warning,
    rank: Rank::Note,
    cause: "end of life",
    meaning: "Upstream Kubernetes no longer patches the API server's minor version. A vendor may support it for longer.",
    advice: Advice::Act("Plan the upgrade to the next minor, and look up your vendor's own date."),
};
