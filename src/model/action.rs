//! Actions as data: what can be asked, what would be written, and what came of it.

use std::collections::BTreeMap;
use std::fmt;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::wording::count;
use super::{ClusterId, ObjectRef, Text, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verb {
    Maintain,
    Retry,
    Reconcile,
    Pause,
    Resume,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Maintain => "maintain",
            Self::Retry => "retry",
            Self::Reconcile => "reconcile",
            Self::Pause => "pause",
            Self::Resume => "resume",
        }
    }

    /// How many of `clusters` are in flight together unless the user chooses. Maintenance replaces machines.
    pub fn default_at_once(self, clusters: usize) -> usize {
        if self == Self::Maintain { 1 } else { clusters }
    }
}

/// What the user must enter before a write, on the screen and in a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// A command asks for the word, and the screen has a button for it.
    Yes,
    Name(Text),
    Count(usize),
}

impl Confirmation {
    /// `clusters` are those that would be written to, without the skipped ones.
    pub fn of<'a>(verb: Verb, clusters: impl IntoIterator<Item = &'a ClusterId>) -> Self {
        match Vec::from_iter(clusters)[..] {
            [only] if verb == Verb::Maintain => Self::Name(only.name.clone()),
            [_] => Self::Yes,
            ref several => Self::Count(several.len()),
        }
    }

    pub fn phrase(&self) -> String {
        match self {
            Self::Yes => "yes".to_owned(),
            Self::Name(name) => name.to_string(),
            Self::Count(count) => count.to_string(),
        }
    }

    /// Completes the request "Type ...".
    pub fn description(&self) -> &'static str {
        match self {
            Self::Yes => "yes",
            Self::Name(_) => "the cluster's name",
            Self::Count(_) => "the number of clusters",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub verb: Verb,
    /// A pool, or for `retry` a machine. Whatever replaces machines is refused without one.
    pub target: Option<Text>,
}

/// A request that the objects allow, to pick from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    #[serde(flatten)]
    pub request: Request,
    /// Such as `roll pool general (replaces 6 machines)`.
    pub label: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Availability {
    pub available: bool,
    /// What would be done, or the first obstacle.
    pub why: Text,
}

impl<T: Into<Text>> From<Result<T, Refusal>> for Availability {
    fn from(verdict: Result<T, Refusal>) -> Self {
        Self { available: verdict.is_ok(), why: verdict.map_or_else(|refusal| refusal.0, Into::into) }
    }
}

/// Judged from the objects alone. Rights, staleness and read-only mode are checked when a user asks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Actions {
    pub maintain: Availability,
    pub retry: Availability,
    pub offers: Vec<Offer>,
}

impl Actions {
    /// Whether `request` names no pool or machine, though its verb is on offer only for those.
    pub fn lacks_target(&self, request: &Request) -> bool {
        let mut offers = self.offers.iter().filter(|offer| offer.request.verb == request.verb).peekable();
        request.target.is_none() && offers.peek().is_some() && offers.all(|offer| offer.request.target.is_some())
    }
}

/// Why nothing was, or will be, written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub Text);

impl Refusal {
    pub fn new(why: impl Into<Text>) -> Self {
        Self(why.into())
    }
}

/// Why a cluster has no plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlanError {
    /// The action does not apply to it.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("it has nothing to change")]
    NothingToChange,
    /// The action may apply, but cannot be sent: the source is read-only or stale, or the server refused the dry run.
    #[error(transparent)]
    Failed(Refusal),
    /// A guard could not run, so it is not known whether the action applies.
    #[error("cannot tell what it would do: {0}")]
    Unread(Text),
}

impl PlanError {
    /// Whether a bulk run has done its job without this cluster.
    pub fn is_skip(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::NothingToChange)
    }
}

impl From<PlanError> for Refusal {
    fn from(error: PlanError) -> Self {
        Self::new(error.to_string())
    }
}

/// The object that a plan writes to, as it was when it was judged.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Target {
    #[serde(flatten)]
    pub object: ObjectRef,
    pub generation: i64,
    pub resource_version: Text,
    /// The values of [`Plan::preconditions`] at the preview.
    #[serde(skip)]
    pub precondition_values: BTreeMap<String, Value>,
}

/// A change without its preconditions, which are added when it is sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Patch {
    Merge(Value),
    Json(Vec<Value>),
}

impl Patch {
    pub fn to_value(&self) -> Value {
        match self {
            Self::Merge(change) => change.clone(),
            Self::Json(steps) => steps.clone().into(),
        }
    }
}

/// The patch to use instead, where the dry run shows that the server drops the field at `pointer`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fallback {
    pub pointer: &'static str,
    pub patch: Patch,
}

/// One write. It holds no text that moves with the clock, so that two plans of an unchanged target are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub request: Request,
    pub target: Target,
    pub patch: Patch,
    pub fallback: Option<Fallback>,
    /// JSON pointers to the fields of the target that must keep their value, or stay absent, until the write.
    /// A change to one would make the preview untrue, or shows that somebody else has made the same write.
    pub preconditions: Vec<String>,
    /// The action is allowed, but is known to have nothing to change. A bulk run skips it.
    pub changes_nothing: bool,
    /// One line, such as `Retry the failed Reconcile`.
    pub summary: Text,
    /// What will follow.
    pub effects: Vec<Text>,
    /// What cannot be undone.
    pub warnings: Vec<Text>,
    /// How long a controller may take to pick the write up.
    pub pickup_timeout: TimeDelta,
}

/// A plan that passed the server's dry run: what the user sees and confirms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Preview {
    pub cluster: ClusterId,
    /// Of the cluster's own object, which need not be the plan's target.
    pub cluster_uid: Text,
    pub server: Text,
    pub user: Text,
    /// The time that any time in the patch was made from.
    pub at: Time,
    pub plan: Plan,
    /// The server's own warnings.
    pub notes: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// With the object as the server has it after the write.
    Done(Value),
    Refused(Refusal),
    /// It may have been applied, so it is never sent again.
    Unknown(Text),
}

/// How far an action has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Queued,
    Sending,
    Sent,
    PickedUp,
    /// The action has ended, and the run waits for the cluster to be healthy, or to stay so.
    Verifying,
    Finished,
    Failed,
    /// It does not serve after the action, or that cannot be told.
    Unhealthy,
    NotPickedUp,
    Reverted,
    Refused,
    Unknown,
    /// A bulk run stopped before its turn.
    NotSent,
}

impl Stage {
    /// The write is behind it, or will never be sent.
    pub fn has_outcome(self) -> bool {
        !matches!(self, Self::Queued | Self::Sending)
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Sending | Self::Sent | Self::PickedUp | Self::Verifying)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Queued => "queued",
            Self::Sending => "sending",
            Self::Sent => "sent",
            Self::PickedUp => "picked up",
            Self::Verifying => "verifying",
            Self::Finished => "finished",
            Self::Unhealthy => "unhealthy",
            Self::Failed => "failed",
            Self::NotPickedUp => "not picked up",
            Self::Reverted => "reverted",
            Self::Refused => "refused",
            Self::Unknown => "outcome unknown",
            Self::NotSent => "not sent",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub cluster: ClusterId,
    pub verb: Verb,
    pub stage: Stage,
    pub message: Text,
}

impl Report {
    /// Lists the clusters of one run as sent, not sent and unknown, given the last report of each.
    pub fn summary<'a>(reports: impl IntoIterator<Item = &'a Self>) -> Vec<String> {
        let mut groups = ["sent", "not sent", "outcome unknown"].map(|title| (title, Vec::new()));
        let reports = Vec::from_iter(reports);
        for report in &reports {
            let group = match report.stage {
                Stage::Sent
                | Stage::PickedUp
                | Stage::Verifying
                | Stage::Unhealthy
                | Stage::Finished
                | Stage::Failed
                | Stage::NotPickedUp
                | Stage::Reverted => 0,
                Stage::Queued | Stage::NotSent | Stage::Refused => 1,
                Stage::Sending | Stage::Unknown => 2,
            };
            groups[group].1.push(report.cluster.to_string());
        }
        let listed = groups.iter().filter(|(_, names)| reports.len() > 1 && !names.is_empty());
        listed
            .map(|(title, names)| format!("{title} ({}): {}", count(names.len(), "cluster"), names.join(", ")))
            .collect()
    }
}
