//! The reason codes of a drain. A platform may have a code of the same name, for what its own objects say.

use crate::model::{Advice, Code, Level, Rank};

pub static ALL: &[&Code] = &[&DRAIN_BLOCKED, &DRAIN_HELD, &DRAINING];

pub const DRAIN_BLOCKED: Code = Code {
    name: "drain-blocked",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "disruption budget",
    meaning: "A disruption budget prevents the eviction of a pod from a Node that is being drained.",
    advice: Advice::Act("Ask the workload's owner for one more healthy replica or a looser budget."),
};

pub const DRAIN_HELD: Code = Code {
    name: "drain-held",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "pod holds drain",
    meaning: "A pod does not leave a Node that is being drained, because of a finalizer, its kubelet or its own request.",
    advice: Advice::Act("Look at the pod that the message names."),
};

pub const DRAINING: Code = Code {
    name: "draining",
    level: Level::Info,
    rank: Rank::Step,
    cause: "draining",
    meaning: "A drain waits for a pod that is within its grace period.",
    advice: Advice::Wait("look at the pod that the message names"),
};
