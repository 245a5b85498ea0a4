//! A Node as the Machine Config Operator annotates it, and its phase in an upgrade.

use super::objects::{parts, resource};
use crate::model::{Activity, Condition, Conditions, Machine, Text, Time};
use crate::store::{Key, Meta, Resource};

const PREFIX: &str = "machineconfiguration.openshift.io/";
/// How the Machine Config Operator says that a drain was refused.
pub const DRAIN_FAILURE: &str = "failed to drain node";

resource!(
    Node {
        spec: NodeSpec,
        status: NodeStatus,
        /// When a watch saw it reach its config. Later flaps of `Ready` do not move it.
        #[serde(skip)]
        arrived: Option<Time>,
        /// When a watch last saw it take a step towards another config.
        #[serde(skip)]
        moved: Option<Time>,
    },
    |_| true,
    fn carry_over(&mut self, older: &Self, now: Time) {
        let differs = |name: &&str| older.note(name) != self.note(name);
        let has_moved = ["desiredConfig", "state", "lastAppliedDrain", "post-config-action"].iter().any(differs);
        let arrived = if differs(&"currentConfig") { Some(now) } else { older.arrived_at() };
        self.arrived = arrived.filter(|arrived| older.arrived.is_some() || Some(*arrived) != self.arrived_at());
        self.moved = if has_moved { Some(now) } else { older.moved };
    }
);

parts! {
    NodeSpec { unschedulable: bool, taints: Vec<Taint> }
    Taint { key: Text, time_added: Option<Time> }
    NodeStatus { conditions: Conditions }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Degraded,
    Draining,
    Rebooting,
    Updating,
    Unavailable,
    Updated,
    Paused,
    Pending,
}

impl Phase {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Degraded => "degraded",
            Self::Draining => "draining",
            Self::Rebooting => "rebooting",
            Self::Updating => "updating",
            Self::Unavailable => "unavailable",
            Self::Updated => "updated",
            Self::Paused => "paused",
            Self::Pending => "pending",
        }
    }

    pub fn describes(self, machine: &Machine) -> bool {
        machine.phase.as_deref() == Some(self.as_str())
    }
}

/// What a pool's nodes are measured against.
pub struct Aim<'a> {
    /// `None` where releases cannot be told.
    pub target: Option<&'a Text>,
    /// The pool's rendered config.
    pub goal: &'a str,
    pub is_migrating: bool,
    pub is_paused: bool,
    pub release_of: &'a dyn Fn(&str) -> Option<&'a Text>,
}

impl Node {
    /// One of the operator's annotations; empty if it is missing.
    pub fn note(&self, name: &str) -> &str {
        let found = self.metadata.annotations.iter().find(|(key, _)| key.strip_prefix(PREFIX) == Some(name));
        found.map_or("", |(_, value)| value)
    }

    pub fn is_windows(&self) -> bool {
        self.metadata.labels.value("kubernetes.io/os") == "windows"
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    /// Without a status, a node is neither ready nor down.
    pub fn is_down(&self) -> bool {
        self.status.conditions.get("Ready").is_some_and(|ready| !ready.is_true())
    }

    /// A node joins without one.
    pub fn has_config(&self) -> bool {
        !self.note("currentConfig").is_empty()
    }

    /// The operator has asked for a drain or an uncordon that is not done yet.
    pub fn awaits_controller(&self) -> bool {
        self.note("desiredDrain") != self.note("lastAppliedDrain")
    }

    pub fn cordoned_at(&self) -> Option<Time> {
        self.spec.taints.iter().find(|taint| taint.key == "node.kubernetes.io/unschedulable")?.time_added
    }

    /// An update ends with a reboot, so the last time that it became ready is when it reached its config.
    pub fn arrived_at(&self) -> Option<Time> {
        self.arrived.or_else(|| self.status.conditions.get("Ready").filter(|ready| ready.is_true())?.since)
    }

    pub fn machine(&self, aim: &Aim) -> Machine {
        let (current, desired) = (self.note("currentConfig"), self.note("desiredConfig"));
        let version = (aim.release_of)(current);
        let has_migrated = !aim.is_migrating || desired.is_empty() || (current == desired && desired == aim.goal);
        let updated = aim.target.map(|target| version == Some(target) && has_migrated);
        let phase = match updated {
            _ if self.is_degraded() => Some(Phase::Degraded),
            None => None,
            Some(updated) => {
                let is_aimed = (aim.release_of)(desired) == aim.target && current != desired && desired == aim.goal;
                Some(self.phase(updated, !updated && version.is_some() && is_aimed, aim.is_paused))
            }
        };
        let (activity, since, message) = phase.map_or((Activity::Unknown, None, None), |phase| self.doing(phase));
        Machine {
            name: self.metadata.name.clone(),
            version: version.and_then(Text::as_version),
            updated,
            phase: phase.map(|phase| phase.as_str().into()),
            activity,
            since,
            message,
        }
    }

    fn phase(&self, is_updated: bool, is_moving: bool, is_paused: bool) -> Phase {
        let (state, asked, applied) = (self.note("state"), self.note("desiredDrain"), self.note("lastAppliedDrain"));
        let awaits_drain = asked.starts_with("drain-") && !applied.is_empty() && applied != asked;
        let is_down = self.spec.unschedulable || self.ailment().is_some();
        [
            (is_moving && (state == "Done" || awaits_drain), Phase::Draining),
            (is_moving && [state, self.note("post-config-action")].contains(&"Rebooting"), Phase::Rebooting),
            (is_moving, Phase::Updating),
            (is_down || !self.is_settled(), Phase::Unavailable),
            (is_updated, Phase::Updated),
            (is_paused, Phase::Paused),
        ]
        .into_iter()
        .find_map(|(holds, phase)| holds.then_some(phase))
        .unwrap_or(Phase::Pending)
    }

    fn doing(&self, phase: Phase) -> (Activity, Option<Time>, Option<Text>) {
        let cordoned = self.cordoned_at();
        let ailing = self.ailment().and_then(|condition| condition.since);
        match phase {
            Phase::Degraded => {
                let reason = Text::from(self.note("reason"));
                let activity = if reason.contains(DRAIN_FAILURE) { Activity::Blocked } else { Activity::Failed };
                (activity, cordoned.or(self.moved), reason.non_empty().cloned())
            }
            Phase::Draining => (Activity::Draining, cordoned.or(self.moved), None),
            Phase::Rebooting | Phase::Updating => (Activity::Joining, self.moved.or(ailing), None),
            Phase::Unavailable => (Activity::NotReady, ailing.or(cordoned), Some(self.why_unavailable())),
            Phase::Updated => (Activity::Done, self.arrived_at(), None),
            Phase::Paused | Phase::Pending => (Activity::Waiting, None, None),
        }
    }

    fn why_unavailable(&self) -> Text {
        match self.ailment() {
            Some(condition) => format!("{} is {}", condition.kind, condition.status).into(),
            None if !self.has_config() => "no config yet".into(),
            None if self.is_settled() => "cordoned".into(),
            None => "between two configs".into(),
        }
    }

    fn is_degraded(&self) -> bool {
        !self.note("desiredConfig").is_empty() && ["Degraded", "Unreconcilable"].contains(&self.note("state"))
    }

    fn is_settled(&self) -> bool {
        let current = self.note("currentConfig");
        !current.is_empty()
            && current == self.note("desiredConfig")
            && self.note("currentImage") == self.note("desiredImage")
            && self.note("state") == "Done"
    }

    pub fn ailment(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| match condition.kind.as_str() {
            "Ready" => !condition.is_true(),
            "DiskPressure" | "NetworkUnavailable" => !condition.is_false(),
            _ => false,
        })
    }
}
