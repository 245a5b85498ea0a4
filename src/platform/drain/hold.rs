//! Decides whether a drain waits for a pod, and why.

use super::eviction::{self, Refusal};
use super::objects::{Budget, DO_NOT_DISRUPT, Pod};
use crate::model::{Now, Reason, Time, parse_duration};

const DRAIN_LABEL: &str = "cluster.x-k8s.io/drain";

/// The controller that drains a Node, where its rules differ from those of `kubectl drain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drainer {
    ClusterApi { is_node_unreachable: bool },
    Karpenter,
    Other,
}

/// Why a drain waits for a pod.
#[derive(Debug, PartialEq)]
pub enum Hold<'a> {
    Refused(Refusal<'a>),
    /// It is past its deadline, and has finalizers.
    Finalizers,
    /// It is past its deadline, and its kubelet has not confirmed that it stopped.
    Kubelet,
    DoNotDisrupt,
    WaitCompleted,
    /// It was evicted, and has until this time to stop.
    Terminating(Time),
}

impl Hold<'_> {
    /// Since when the pod cannot have left, if the objects tell. The drain may have begun later.
    pub fn since(&self) -> Option<Time> {
        match self {
            Self::Refused(Refusal::Exhausted(budget)) => budget.refusal()?.since,
            Self::Refused(Refusal::Unobserved(budget)) if budget.status.observed_generation == 0 => {
                budget.metadata.creation_timestamp
            }
            _ => None,
        }
    }

    /// Whether it ends by itself.
    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Terminating(_))
    }
}

pub fn of<'a>(pod: &Pod, budgets: &[&'a Budget], drainer: Drainer, now: &Now) -> Option<Hold<'a>> {
    let label = match drainer {
        Drainer::ClusterApi { .. } => pod.metadata.labels.value(DRAIN_LABEL).to_lowercase().replacen('-', "", 1),
        _ => String::new(),
    };
    if pod.stays_on_node() || label == "skip" {
        return None;
    }
    // A deletion timestamp is the end of the grace period, not its start.
    if let Some(deadline) = pod.metadata.deletion_timestamp {
        return match drainer {
            Drainer::ClusterApi { is_node_unreachable: true } => None,
            _ if !now.reached(deadline + Reason::ROUTINE_REFUSAL) => Some(Hold::Terminating(deadline)),
            _ if pod.finalizers.is_empty() => Some(Hold::Kubelet),
            _ => Some(Hold::Finalizers),
        };
    }
    if pod.is_finished() {
        None
    } else if label == "waitcompleted" {
        Some(Hold::WaitCompleted)
    } else if drainer == Drainer::Karpenter && forbids_disruption(pod, now) {
        Some(Hold::DoNotDisrupt)
    } else {
        eviction::refusal(pod, budgets.iter().copied()).map(Hold::Refused)
    }
}

/// The annotation is either `true`, or a duration that counts from the pod's start.
fn forbids_disruption(pod: &Pod, now: &Now) -> bool {
    let value = pod.metadata.annotations.value(DO_NOT_DISRUPT);
    let is_within = |duration| pod.started.is_none_or(|started| !now.reached(started + duration));
    value == "true" || parse_duration(value).is_ok_and(is_within)
}
