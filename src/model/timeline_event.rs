//! What a timeline entry records. In JSON and in the history, an event is a `type` and a `status`.

use strum::{EnumString, IntoStaticStr};

use super::{Stage, State, Text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum TimelineEvent {
    /// The cluster entered this state.
    State(State),
    Cluster(ClusterEvent),
    /// The cluster's target changed to this version.
    Target(Text),
    Pool(PoolEvent),
    Machine(MachineEvent),
    /// The source could no longer be watched. Until `WatchResumed`, changes may be missing.
    WatchLost,
    WatchResumed,
    /// An action reached this stage. The entry's `reason` is its verb.
    Action(Stage),
    /// An object reported this itself, as a condition, an operation or an Event.
    Reported {
        kind: Text,
        status: Text,
    },
}

/// A change to a cluster that leaves its [`State`] as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum ClusterEvent {
    Added,
    Removed,
    Paused,
    Resumed,
    Stalled,
    /// It is no longer stalled.
    Moving,
    Blocked,
    Unhealthy,
    Recovered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum PoolEvent {
    Began,
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum MachineEvent {
    Blocked,
    Created,
    Done,
    Draining,
    Failed,
    Gone,
}

impl TimelineEvent {
    pub fn reported(kind: impl Into<Text>, status: impl Into<Text>) -> Self {
        Self::Reported { kind: kind.into(), status: status.into() }
    }

    /// The inverse of [`Self::kind`] and [`Self::status`]. A pair that is not one of ours is kept as reported.
    pub fn parse(kind: &str, status: &str) -> Self {
        let own = match (kind, status) {
            ("State", _) => status.parse().map(Self::State).or_else(|_| status.parse().map(Self::Cluster)).ok(),
            ("Target", _) => Some(Self::Target(status.into())),
            ("Pool", _) => status.parse().map(Self::Pool).ok(),
            ("Machine", _) => status.parse().map(Self::Machine).ok(),
            ("Watch", "lost") => Some(Self::WatchLost),
            ("Watch", "live") => Some(Self::WatchResumed),
            ("Action", _) => status.parse().map(Self::Action).ok(),
            _ => None,
        };
        own.unwrap_or_else(|| Self::reported(kind, status))
    }

    /// The `type` field of the entry.
    pub fn kind(&self) -> &str {
        self.fields().0
    }

    pub fn status(&self) -> &str {
        self.fields().1
    }

    fn fields(&self) -> (&str, &str) {
        match self {
            Self::State(state) => ("State", state.into()),
            Self::Cluster(event) => ("State", event.into()),
            Self::Target(version) => ("Target", version),
            Self::Pool(event) => ("Pool", event.into()),
            Self::Machine(event) => ("Machine", event.into()),
            Self::WatchLost => ("Watch", "lost"),
            Self::WatchResumed => ("Watch", "live"),
            Self::Action(stage) => ("Action", stage.into()),
            Self::Reported { kind, status } => (kind, status),
        }
    }

    pub fn is_watch(&self) -> bool {
        matches!(self, Self::WatchLost | Self::WatchResumed)
    }

    pub fn is_action(&self) -> bool {
        matches!(self, Self::Action(_))
    }
}

impl Default for TimelineEvent {
    fn default() -> Self {
        Self::reported("", "")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_keep_their_type_and_status_in_stored_files() {
        for (kind, status, event) in [
            ("State", "up-to-date", TimelineEvent::State(State::UpToDate)),
            ("State", "moving", TimelineEvent::Cluster(ClusterEvent::Moving)),
            ("Machine", "gone", TimelineEvent::Machine(MachineEvent::Gone)),
            ("Watch", "live", TimelineEvent::WatchResumed),
            ("Action", "outcome unknown", TimelineEvent::Action(Stage::Unknown)),
            ("Action", "not picked up", TimelineEvent::Action(Stage::NotPickedUp)),
            ("Pool", "True", TimelineEvent::reported("Pool", "True")),
        ] {
            assert_eq!((event.kind(), event.status()), (kind, status));
            assert_eq!(TimelineEvent::parse(kind, status), event);
        }
    }
}
