//! Describes an action as data: the request, the planned write, and its outcome.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, IntoStaticStr};

use super::wording::count;
use super::{ClusterId, ObjectRef, Text, Time, Tone};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Verb {
    Maintain,
    Retry,
    Reconcile,
    Pause,
    Resume,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        self.into()
    }

    /// The default for `--at-once`. Maintenance replaces machines, so it takes one cluster at a time.
    pub fn default_at_once(self, clusters: usize) -> usize {
        if self == Self::Maintain { 1 } else { clusters }
    }
}

/// What the user must enter before a write, on the screen and in a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// On the command line the user types `yes`. The screen shows a button instead.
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

    /// Returns the words that follow "Type" in the question to the user.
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
    /// The name of a pool, or of a machine for `retry`. An action that replaces machines requires one.
    pub target: Option<Text>,
}

/// A request that the objects allow, for the menu of actions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    #[serde(flatten)]
    pub request: Request,
    /// The text in the menu, such as `roll pool general (replaces 6 machines)`.
    pub label: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Availability {
    pub available: bool,
    /// What the action would do if it is available, and otherwise why it is not.
    pub why: Text,
}

impl<T: Into<Text>> From<Result<T, Refusal>> for Availability {
    fn from(verdict: Result<T, Refusal>) -> Self {
        Self { available: verdict.is_ok(), why: verdict.map_or_else(|refusal| refusal.0, Into::into) }
    }
}

/// The actions that the objects allow. Rights, staleness and read-only mode are checked when a user asks for one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Actions {
    pub maintain: Availability,
    pub retry: Availability,
    pub offers: Vec<Offer>,
}

impl Actions {
    /// Whether `request` names no pool or machine although its verb needs one on this cluster.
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
    /// Objects that the plan depends on could not be read, so it is not known whether the action applies.
    #[error("cannot tell what it would do: {0}")]
    Unread(Text),
}

impl PlanError {
    /// Whether a bulk run can skip this cluster and still succeed.
    pub fn is_skip(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::NothingToChange)
    }
}

impl From<PlanError> for Refusal {
    fn from(error: PlanError) -> Self {
        Self::new(error.to_string())
    }
}

/// The object that a plan writes to, as it was when the plan was made.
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

/// One write. No text in it depends on the clock, so two plans for an unchanged target are equal.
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
    /// What the controller will do in response.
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
    /// The `uid` of the cluster's own object, which may differ from the plan's target.
    pub cluster_uid: Text,
    pub server: Text,
    pub user: Text,
    /// The time at which the plan was made. Timestamps in the patch derive from it.
    pub at: Time,
    pub plan: Plan,
    /// Warnings that are not part of the plan: the server's own, and one for a cluster that is already unhealthy.
    pub notes: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The write succeeded, and the server returned this object.
    Done(Value),
    Refused(Refusal),
    /// It may have been applied, so it is never sent again.
    Unknown(Text),
}

/// How far an action has come.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, Display, EnumString, IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "lowercase")]
pub enum Stage {
    Queued,
    Sending,
    Sent,
    #[strum(serialize = "picked up")]
    PickedUp,
    /// The action has ended, and the run waits for the cluster to be healthy, or to stay so.
    Verifying,
    Finished,
    Failed,
    /// The cluster is unhealthy after the action, or its health cannot be read.
    Unhealthy,
    #[strum(serialize = "not picked up")]
    NotPickedUp,
    /// The write succeeded, but its change was undone or its target was deleted.
    Reverted,
    Refused,
    #[strum(serialize = "outcome unknown")]
    Unknown,
    /// A bulk run stopped before it reached this cluster.
    #[strum(serialize = "not sent")]
    NotSent,
}

impl Stage {
    /// Whether the write has been answered, or will never be sent.
    pub fn has_outcome(self) -> bool {
        !matches!(self, Self::Queued | Self::Sending)
    }

    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Sending | Self::Sent | Self::PickedUp | Self::Verifying)
    }

    pub fn tone(self) -> Tone {
        match self {
            Self::Finished => Tone::Good,
            Self::NotSent => Tone::Unknown,
            _ if self.is_final() => Tone::Bad,
            _ => Tone::Busy,
        }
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
    /// Returns no lines for a run of one cluster.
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
