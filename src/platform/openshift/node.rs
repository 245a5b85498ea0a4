//! Derives a Node's phase in an upgrade from the annotations of the Machine Config Operator (MCO).

use super::objects::{parts, resource};
use crate::model::{Activity, Condition, Conditions, Machine, Text, Time};
use crate::store::{Key, Meta, Resource};

const PREFIX: &str = "machineconfiguration.openshift.io/";
/// The MCO's message contains this when a drain was refused.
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
        let differs = |name: &&str| older.mco_annotation(name) != self.mco_annotation(name);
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
pub enum NodePhase {
    Degraded,
    Draining,
    Rebooting,
    Updating,
    Unavailable,
    Updated,
    Paused,
    Pending,
}

impl NodePhase {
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

/// What the nodes of one pool should run.
pub struct PoolTarget<'a> {
    /// This is `None` if no MachineConfig that names a release is visible.
    pub target: Option<&'a Text>,
    pub rendered_config: &'a str,
    pub is_migrating: bool,
    pub is_paused: bool,
    pub release_of: &'a dyn Fn(&str) -> Option<&'a Text>,
}

impl Node {
    /// Returns one of the MCO's annotations, or the empty string if it is missing.
    pub fn mco_annotation(&self, name: &str) -> &str {
        let found = self.metadata.annotations.iter().find(|(key, _)| key.strip_prefix(PREFIX) == Some(name));
        found.map_or("", |(_, value)| value)
    }

    pub fn is_windows(&self) -> bool {
        self.metadata.labels.value("kubernetes.io/os") == "windows"
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    /// A node without a status is neither ready nor down.
    pub fn is_down(&self) -> bool {
        self.status.conditions.get("Ready").is_some_and(|ready| !ready.is_true())
    }

    /// A node that has just joined has no config yet.
    pub fn has_config(&self) -> bool {
        !self.mco_annotation("currentConfig").is_empty()
    }

    /// Whether the MCO has requested a drain or an uncordon that is not done yet.
    pub fn awaits_controller(&self) -> bool {
        self.mco_annotation("desiredDrain") != self.mco_annotation("lastAppliedDrain")
    }

    pub fn cordoned_at(&self) -> Option<Time> {
        self.spec.taints.iter().find(|taint| taint.key == "node.kubernetes.io/unschedulable")?.time_added
    }

    /// Returns when the node reached its config. An update ends with a reboot, so by default it is when it became
    /// ready.
    pub fn arrived_at(&self) -> Option<Time> {
        self.arrived.or_else(|| self.status.conditions.get("Ready").filter(|ready| ready.is_true())?.since)
    }

    pub fn machine(&self, target: &PoolTarget) -> Machine {
        let (current, desired) = (self.mco_annotation("currentConfig"), self.mco_annotation("desiredConfig"));
        let version = (target.release_of)(current);
        let has_migrated =
            !target.is_migrating || desired.is_empty() || (current == desired && desired == target.rendered_config);
        let updated = target.target.map(|target| version == Some(target) && has_migrated);
        let phase = match updated {
            _ if self.is_degraded() => Some(NodePhase::Degraded),
            None => None,
            Some(updated) => {
                let has_target_config = (target.release_of)(desired) == target.target
                    && current != desired
                    && desired == target.rendered_config;
                Some(self.phase(updated, !updated && version.is_some() && has_target_config, target.is_paused))
            }
        };
        let (activity, since, message) = phase.map_or((Activity::Unknown, None, None), |phase| self.activity(phase));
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

    fn phase(&self, is_updated: bool, is_moving: bool, is_paused: bool) -> NodePhase {
        let (state, asked, applied) = (
            self.mco_annotation("state"),
            self.mco_annotation("desiredDrain"),
            self.mco_annotation("lastAppliedDrain"),
        );
        let awaits_drain = asked.starts_with("drain-") && !applied.is_empty() && applied != asked;
        let is_down = self.spec.unschedulable || self.bad_condition().is_some();
        [
            (is_moving && (state == "Done" || awaits_drain), NodePhase::Draining),
            (
                is_moving && [state, self.mco_annotation("post-config-action")].contains(&"Rebooting"),
                NodePhase::Rebooting,
            ),
            (is_moving, NodePhase::Updating),
            (is_down || !self.is_settled(), NodePhase::Unavailable),
            (is_updated, NodePhase::Updated),
            (is_paused, NodePhase::Paused),
        ]
        .into_iter()
        .find_map(|(holds, phase)| holds.then_some(phase))
        .unwrap_or(NodePhase::Pending)
    }

    fn activity(&self, phase: NodePhase) -> (Activity, Option<Time>, Option<Text>) {
        let cordoned = self.cordoned_at();
        let unhealthy_since = self.bad_condition().and_then(|condition| condition.since);
        match phase {
            NodePhase::Degraded => {
                let reason = Text::from(self.mco_annotation("reason"));
                let activity = if reason.contains(DRAIN_FAILURE) { Activity::Blocked } else { Activity::Failed };
                (activity, cordoned.or(self.moved), reason.non_empty().cloned())
            }
            NodePhase::Draining => (Activity::Draining, cordoned.or(self.moved), None),
            NodePhase::Rebooting | NodePhase::Updating => (Activity::Joining, self.moved.or(unhealthy_since), None),
            NodePhase::Unavailable => (Activity::NotReady, unhealthy_since.or(cordoned), Some(self.why_unavailable())),
            NodePhase::Updated => (Activity::Done, self.arrived_at(), None),
            NodePhase::Paused | NodePhase::Pending => (Activity::Waiting, None, None),
        }
    }

    fn why_unavailable(&self) -> Text {
        match self.bad_condition() {
            Some(condition) => format!("{} is {}", condition.kind, condition.status).into(),
            None if !self.has_config() => "no config yet".into(),
            None if self.is_settled() => "cordoned".into(),
            None => "between two configs".into(),
        }
    }

    fn is_degraded(&self) -> bool {
        !self.mco_annotation("desiredConfig").is_empty()
            && ["Degraded", "Unreconcilable"].contains(&self.mco_annotation("state"))
    }

    fn is_settled(&self) -> bool {
        let current = self.mco_annotation("currentConfig");
        !current.is_empty()
            && current == self.mco_annotation("desiredConfig")
            && self.mco_annotation("currentImage") == self.mco_annotation("desiredImage")
            && self.mco_annotation("state") == "Done"
    }

    pub fn bad_condition(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| match condition.kind.as_str() {
            "Ready" => !condition.is_true(),
            "DiskPressure" | "NetworkUnavailable" => !condition.is_false(),
            _ => false,
        })
    }
}
