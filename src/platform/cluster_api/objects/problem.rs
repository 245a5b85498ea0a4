//! Interprets conditions by Kubernetes' conventions, so that no provider's condition types need to be listed.

use serde::Deserialize;

use crate::model::{Condition, ConditionValue, Text, Time};

/// Suffixes of the types that are true while Machines or a hosted control plane move to a new spec.
const ROLLOUT_WHEN_TRUE: &[&str] = &["RollingOut", "Updating", "Upgrading", "VersionProgressing"];
/// Suffixes of the other types that are good when false. A plain `Progressing` is also true on an idle Deployment.
const BUSY_WHEN_TRUE: &[&str] =
    &["Creating", "Deleting", "Paused", "Progressing", "Remediating", "ScalingDown", "ScalingUp"];
const BAD_WHEN_TRUE: &[&str] = &["Degraded", "Failing", "Failed", "Pressure", "Stalled", "Unavailable"];
/// Suffixes of the types that only count remaining work, or that describe later upgrades.
const NO_CAUSE: &[&str] = &["UpToDate", "Resized", "Upgradeable", "RetrievedUpdates", "UpdatesAvailable"];
/// Types that have a reason code of their own.
const HAVE_OWN_CODE: &[&str] = &[
    "DrainingSucceeded",
    "HealthCheckSucceeded",
    "OwnerRemediated",
    "PreDrainDeleteHookSucceeded",
    "PreTerminateDeleteHookSucceeded",
    "TopologyReconciled",
    "VolumeDetachSucceeded",
];
/// Reasons that only say that Machines come or go, or that have a reason code of their own.
const ROUTINE_REASONS: &[&str] = &[
    "Deleted",
    "Deleting",
    "PreflightCheckFailed",
    "RollingUpdateInProgress",
    "ScalingDown",
    "ScalingUp",
    "Updating",
    "Upgrading",
];
/// Types that summarize other conditions or other objects.
const SUMMARIES: &[&str] = &[
    "Available",
    "ControlPlaneAvailable",
    "ControlPlaneInitialized",
    "ControlPlaneMachinesReady",
    "ControlPlaneReady",
    "MachinesReady",
    "Ready",
    "ReplicasReady",
    "WorkerMachinesReady",
    "WorkersAvailable",
];

/// A condition as any provider writes it.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawCondition {
    #[serde(rename = "type")]
    pub kind: Text,
    status: Text,
    reason: Option<Text>,
    message: Option<Text>,
    pub severity: Text,
    last_transition_time: Option<Time>,
    /// Rancher writes only this time.
    last_update_time: Option<Time>,
    pub observed_generation: Option<i64>,
}

impl From<RawCondition> for Condition {
    fn from(raw: RawCondition) -> Self {
        let RawCondition { kind, status, reason, message, .. } = raw;
        ConditionValue { kind, status, reason, message }.since(raw.last_transition_time.or(raw.last_update_time))
    }
}

/// The variants are ordered from worst to mildest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Error,
    /// A new-style condition has no severity, so it normally counts as a warning if it has a message.
    Warning,
    /// The controller is only waiting for something, or the status is unknown.
    Info,
}

/// A condition that reports something wrong.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub condition: Condition,
    pub severity: Severity,
    /// The controller gave a severity or mentions a failure. Otherwise the message may only describe normal progress.
    pub is_explicit: bool,
}

fn ends_with_any(kind: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| kind.ends_with(ending))
}

/// Whether the type is about a rollout, whatever its status.
pub fn is_about_rollout(condition: &Condition) -> bool {
    ends_with_any(&condition.kind, ROLLOUT_WHEN_TRUE) || condition.kind == "MachinesSpecUpToDate"
}

pub fn reports_rollout(condition: &Condition) -> bool {
    let counts_old_machines = ends_with_any(&condition.kind, &["MachinesUpToDate", "MachinesSpecUpToDate"]);
    if counts_old_machines { condition.is_false() } else { condition.is_true() && is_about_rollout(condition) }
}

impl Problem {
    /// Returns the problem that a condition reports, if any. `severity` is empty for a new-style condition.
    pub(super) fn of(condition: &Condition, severity: &str) -> Option<Self> {
        let (kind, message) = (condition.kind.as_str(), condition.message());
        if condition.is_true() != ends_with_any(kind, BAD_WHEN_TRUE)
            || [ROLLOUT_WHEN_TRUE, BUSY_WHEN_TRUE, NO_CAUSE].iter().any(|endings| ends_with_any(kind, endings))
            || HAVE_OWN_CODE.contains(&kind)
            || ROUTINE_REASONS.contains(&condition.reason())
            || counts_steps(message)
        {
            return None;
        }
        // Cluster API writes `... is false` for a provider that has not reported anything.
        let only_waits = message.starts_with("Waiting") || message.ends_with(" is false");
        let words = format!("{} {message}", condition.reason()).to_lowercase();
        let is_explicit = !severity.is_empty() || words.contains("fail") || words.contains("error");
        let severity = match severity {
            "Error" => Severity::Error,
            "" | "Info" if message.is_empty() => return None,
            _ if only_waits || severity == "Info" || condition.status == "Unknown" => Severity::Info,
            _ => Severity::Warning,
        };
        Some(Self { condition: condition.clone(), severity, is_explicit })
    }

    pub fn is_summary(&self) -> bool {
        SUMMARIES.contains(&self.condition.kind.as_str())
    }

    /// Whether a controller says that something went wrong. A Node that is missing or not ready is only late.
    pub fn is_error(&self) -> bool {
        self.severity < Severity::Info && !self.condition.kind.starts_with("Node")
    }

    /// Returns a sort key that puts the problem closest to the root cause first.
    pub fn order(&self) -> impl Ord + use<> {
        (!self.is_error(), self.is_summary(), self.severity, self.condition.message().is_empty())
    }
}

/// Whether an old-style summary only says `1 of 2 completed`.
pub fn counts_steps(message: &str) -> bool {
    let counts = message.strip_suffix(" completed").and_then(|counts| counts.split_once(" of "));
    counts.is_some_and(|(done, all)| done.parse::<u32>().is_ok() && all.parse::<u32>().is_ok())
}
