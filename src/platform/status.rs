//! Classifies conditions, operations and events as good or bad. Each platform declares its own exceptions.

use super::ALL;
use crate::model::{Cluster, ClusterEvent, Entry, MachineEvent, PoolEvent, State, TimelineEvent, Tone};

/// By Kubernetes' convention a condition is good when `True`, unless a platform lists it as an exception.
/// `status` may also be the state of an operation or the type of an Event. Pass an empty `kind` to judge it alone.
pub fn condition_tone(kind: &str, status: &str) -> Tone {
    let mut exceptions = ALL.iter().flat_map(|platform| platform.negative_conditions());
    let when_true = exceptions.find(|(name, _)| *name == kind).map(|(_, tone)| *tone);
    match status {
        "True" => when_true.unwrap_or(Tone::Good),
        "False" if when_true.is_some() => Tone::Good,
        "Succeeded" | "Completed" | "Normal" => Tone::Good,
        "False" | "Failed" | "Error" | "Warning" => Tone::Bad,
        "Unknown" | "" => Tone::Unknown,
        _ => Tone::Busy,
    }
}

pub fn event_tone(event: &TimelineEvent) -> Tone {
    use TimelineEvent::{Action, Cluster, Machine, Pool, Reported, WatchLost, WatchResumed};
    match event {
        Reported { kind, status } => condition_tone(kind, status),
        Action(stage) => stage.tone(),
        TimelineEvent::State(State::UpToDate)
        | Cluster(ClusterEvent::Recovered)
        | Pool(PoolEvent::Done)
        | Machine(MachineEvent::Done)
        | WatchResumed => Tone::Good,
        TimelineEvent::State(State::Failed)
        | Cluster(ClusterEvent::Stalled | ClusterEvent::Blocked | ClusterEvent::Unhealthy)
        | Machine(MachineEvent::Failed | MachineEvent::Blocked) => Tone::Bad,
        TimelineEvent::State(State::Unknown) | WatchLost => Tone::Unknown,
        _ => Tone::Busy,
    }
}

/// Whether an operation with this status is running normally or has succeeded.
pub fn is_normal_operation(status: &str) -> bool {
    ALL.iter().any(|platform| platform.normal_operation_states().contains(&status))
}

/// Whether the entry records the start or the successful end of an operation.
pub fn is_normal_operation_entry(entry: &Entry) -> bool {
    entry.reason.is_some() && is_normal_operation(entry.event.status())
}

pub fn has_unfinished_operation(cluster: &Cluster) -> bool {
    let state = cluster.operation.as_ref().and_then(|operation| operation.state.as_ref());
    state.is_some_and(|state| condition_tone("", state) != Tone::Good)
}
