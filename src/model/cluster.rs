//! One cluster's verdict. Its serialised form is a CLUSTER of the snapshot.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Actions, Code, Conditions, Labels, Level, Maintenance, Pool, Rank, Reason, Text, Time, Timeline};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlatformName {
    #[default]
    ClusterApi,
    GiantSwarm,
    Gardener,
    #[serde(rename = "openshift")]
    OpenShift,
}

impl PlatformName {
    pub const ALL: [Self; 4] = [Self::ClusterApi, Self::GiantSwarm, Self::Gardener, Self::OpenShift];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::ClusterApi => "cluster-api",
            Self::GiantSwarm => "giant-swarm",
            Self::Gardener => "gardener",
            Self::OpenShift => "openshift",
        }
    }

    /// Whether its clusters lie in namespaces. An OpenShift server is itself the cluster.
    pub fn has_namespaces(self) -> bool {
        self != Self::OpenShift
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Failed,
    Upgrading,
    Pending,
    #[default]
    Unknown,
    Creating,
    Deleting,
    Hibernated,
    UpToDate,
}

impl State {
    pub const ALL: [Self; 8] = [
        Self::Failed,
        Self::Upgrading,
        Self::Pending,
        Self::Unknown,
        Self::Creating,
        Self::Deleting,
        Self::Hibernated,
        Self::UpToDate,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Upgrading => "upgrading",
            Self::Pending => "pending",
            Self::Unknown => "unknown",
            Self::Creating => "creating",
            Self::Deleting => "deleting",
            Self::Hibernated => "hibernated",
            Self::UpToDate => "up-to-date",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClusterId {
    pub source: Text,
    pub namespace: Option<Text>,
    pub name: Text,
    pub platform: PlatformName,
}

/// `[NAMESPACE/]NAME`, as commands take it.
impl fmt::Display for ClusterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => formatter.pad(&format!("{namespace}/{}", self.name)),
            None => formatter.pad(&self.name),
        }
    }
}

/// Enough to fetch an object, or to name it to kubectl.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectRef {
    pub api_version: Text,
    pub kind: Text,
    pub namespace: Option<Text>,
    pub name: Text,
    pub uid: Text,
}

impl ObjectRef {
    /// `Kind/name`, as a timeline names it.
    pub fn title(&self) -> Text {
        format!("{}/{}", self.kind, self.name).into()
    }

    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

/// `None` always means that the value cannot be known, or that the platform has no such thing.
///
/// A platform fills in all but the fields marked as the engine's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of the snapshot format")]
pub struct Cluster {
    /// Its `source` is the engine's.
    #[serde(flatten)]
    pub id: ClusterId,
    /// Set from the platform's claim and its evidence.
    pub state: State,
    /// Likewise: it is proven that no upgrade runs. This also holds while the next one is only scheduled.
    pub at_rest: bool,
    /// It has failed, but another attempt is asked for and has not begun, so the failure is not final.
    pub retry_pending: bool,
    pub paused: bool,
    /// The engine's, from [`Pace::clock`].
    pub stalled: bool,
    /// The engine's: an unfinished upgrade has a reason of the level `blocker`.
    pub blocked: bool,
    /// Whether the platform says that the cluster serves. With `false`, a reason says why not.
    pub healthy: Option<bool>,
    /// By the objects' own times; the engine adds what a watch saw.
    pub unhealthy_since: Option<Time>,
    /// The engine's: it has been unhealthy for longer than a sound rollout explains.
    pub outage: bool,
    /// The engine's: since when a source of this verdict has not been heard.
    pub stale_since: Option<Time>,
    /// Stands in for an `unknown` that is no problem, such as `reconciling 45%`.
    #[serde(rename = "aside")]
    pub routine_status: Option<Text>,
    pub current_version: Option<Text>,
    pub target_version: Option<Text>,
    /// The engine's, from the machines. A platform gives it only for machines that it can count but not list.
    pub oldest_version: Option<Text>,
    /// A vendor's release, where the versions above are those of Kubernetes.
    pub release: Option<Text>,
    /// When the running upgrade began, by the objects' own times; the engine adds what a watch saw.
    pub began: Option<Time>,
    /// Likewise, its latest step forward.
    pub last_progress: Option<Time>,
    /// The last progress, moved on by the time spent paused since. A platform gives the end of the latest pause.
    pub idle_since: Option<Time>,
    /// The engine's.
    pub eta: Option<Time>,
    /// The engine's: seconds per machine in this cluster's latest rollout.
    pub seconds_per_machine: Option<u32>,
    /// The platform itself vouches that the spec is rolled out, even where no machine is in view.
    pub proven: bool,
    /// The real cause first. They include the causes of its pools and machines.
    pub reasons: Vec<Reason>,
    pub pools: Vec<Pool>,
    pub conditions: Conditions,
    pub timeline: Timeline,
    pub actions: Actions,
    pub schedule: Option<Schedule>,
    pub operation: Option<Operation>,
    pub maintenance: Option<Maintenance>,
    pub operators: Option<Operators>,
    pub steps: Option<Vec<Step>>,
    pub labels: Labels,
    /// The object that stands for the cluster.
    pub object: ObjectRef,
    #[serde(skip)]
    pub pace: Pace,
}

impl Cluster {
    pub fn has(&self, code: &Code) -> bool {
        self.reasons.iter().any(|reason| reason.is(code))
    }

    /// The first reason, which the screen, the commands and the exports all show.
    pub fn why(&self) -> Option<&Reason> {
        self.reasons.first()
    }

    pub fn has_warnings(&self) -> bool {
        self.reasons.iter().any(|reason| reason.level < Level::Info)
    }

    /// Whether a controller reports an error or a refusal that is no longer routine.
    pub fn reports_error(&self) -> bool {
        self.why().is_some_and(|reason| reason.rank == Rank::Error && reason.level < Level::Info)
    }

    pub fn blocker(&self) -> Option<&Reason> {
        self.reasons.iter().find(|reason| reason.level == Level::Blocker)
    }

    /// The incomplete pool that holds the cluster back: a blocked one, else a rolling one, with most machines to go.
    pub fn slowest_pool(&self) -> Option<&Pool> {
        let open = self.pools.iter().rev().filter(|pool| pool.complete == Some(false));
        open.max_by_key(|pool| (pool.is_blocked(), pool.began.is_some(), pool.left()))
    }

    /// Its pools are complete for the old target, which must not read as progress towards the new one.
    pub fn is_not_started(&self) -> bool {
        self.state == State::Pending && self.pools.iter().all(|pool| pool.complete != Some(false))
    }

    /// Machines done and machines that exist, over the pools that can be counted. `None` if none can.
    pub fn machines_done(&self) -> Option<(u32, u32)> {
        let counts = self.pools.iter().filter_map(|pool| Some((pool.updated.unwrap_or(0), pool.total?)));
        let sum = counts.reduce(|sum, pool| (sum.0.saturating_add(pool.0), sum.1.saturating_add(pool.1)));
        sum.filter(|_| self.pools.iter().any(|pool| pool.updated.is_some()))
    }
}

/// What a platform tells the engine so that it can judge stalls and estimate the end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pace {
    pub clock: StallClock,
    /// Pools take their turns one after another, not side by side.
    pub sequential: bool,
    /// Work outside the pools is left, such as operators, so the upgrade can stall while every open pool is held.
    pub has_other_work: bool,
    /// The platform's own guess at the end of the running step, where machines do not show it.
    pub step_ends: Option<Time>,
    /// The engine's: the most that was done at any time in this upgrade, so that flapping is no progress.
    pub max_done: u32,
    /// The engine's: a new machine has gone since the last progress, so the next one to come only replaces it.
    pub is_recreating: bool,
    /// The engine's: when a watch saw the present pause begin.
    pub held_since: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum StallClock {
    /// From the last progress, unless all that is left is held.
    #[default]
    Progress,
    /// The same with four times as long, since the running step shows no machines. An error ends that allowance.
    NoMachines,
    /// The platform's own rule: the stall timeout counts from this time, and the reason is added once it has passed.
    Since(Time, Reason),
    Never,
}

/// An upgrade or rollout that is set for a later time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Schedule {
    pub at: Time,
    pub version: Option<Text>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Operation {
    #[serde(rename = "type")]
    pub kind: Option<Text>,
    pub state: Option<Text>,
    pub progress: Option<u32>,
    pub description: Option<Text>,
}

impl Operation {
    pub const SUCCEEDED: &str = "Succeeded";

    /// The states of an operation that is under way or ended well.
    pub fn is_sound(state: &str) -> bool {
        matches!(state, "Processing" | Self::SUCCEEDED)
    }

    pub fn is_unfinished(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state != Self::SUCCEEDED)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Operators {
    pub total: u32,
    pub updated: u32,
    pub updating: u32,
    pub waiting: u32,
    pub unavailable: u32,
    pub degraded: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Step {
    #[serde(rename = "type")]
    pub kind: Text,
    pub status: Text,
    pub start: Option<Time>,
    pub complete: Option<Time>,
}
