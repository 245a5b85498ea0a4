//! Derives a Node's phase in an upgrade from the annotations of the Machine Config Operator (MCO).

use strum::IntoStaticStr;

use crate::model::{Activity, Condition, Machine, Text, Time};
use crate::platform::node::{Node, NodeUsage};

const MCO_PREFIX: &str = "machineconfiguration.openshift.io/";
const OS_LABEL: &str = "kubernetes.io/os";
const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
/// The MCO's message contains this when a drain was refused.
pub const DRAIN_FAILURE: &str = "failed to drain node";

pub static USAGE: NodeUsage = NodeUsage {
    labels: &[OS_LABEL, "node-role.kubernetes.io/"],
    needs_all_labels: may_be_in_pool,
    annotations: &[MCO_PREFIX],
    taints: &[CORDON_TAINT],
    conditions: &["Ready", "DiskPressure", "NetworkUnavailable"],
    carry_over,
    ..NodeUsage::NOTHING
};

/// A pool's `nodeSelector` can use any label. A new node has no annotations yet, but its kubelet sets these labels.
fn may_be_in_pool(node: &Node) -> bool {
    let meta = &node.metadata;
    ["node.openshift.io/os_id", "node-role.kubernetes.io/worker"].iter().any(|label| meta.labels.has(label))
        || meta.annotations.iter().any(|(key, _)| key.starts_with(MCO_PREFIX))
}

fn carry_over(node: &mut Node, older: &Node, now: Time) {
    let differs = |name: &&str| older.mco(name) != node.mco(name);
    let took_step = ["desiredConfig", "state", "lastAppliedDrain", "post-config-action"].iter().any(differs);
    let updated_at = if differs(&"currentConfig") { Some(now) } else { older.config_since() };
    node.updated_at = updated_at.filter(|at| older.updated_at.is_some() || Some(*at) != node.config_since());
    node.last_step_at = if took_step { Some(now) } else { older.last_step_at };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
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
    pub fn describes(self, machine: &Machine) -> bool {
        machine.phase.as_deref() == Some(self.into())
    }
}

/// What the nodes of one pool should run.
pub struct PoolTarget<'a> {
    /// This is `None` if no MachineConfig that names a release is visible.
    pub release: Option<&'a Text>,
    pub rendered_config: &'a str,
    pub is_migrating: bool,
    pub is_paused: bool,
    pub release_of: &'a dyn Fn(&str) -> Option<&'a Text>,
}

impl Node {
    /// Returns one of the MCO's annotations, or the empty string if it is missing.
    pub fn mco(&self, name: &str) -> &str {
        let found = self.metadata.annotations.iter().find(|(key, _)| key.strip_prefix(MCO_PREFIX) == Some(name));
        found.map_or("", |(_, value)| value)
    }

    pub fn is_windows(&self) -> bool {
        self.metadata.labels.value(OS_LABEL) == "windows"
    }

    /// Whether the node reports that it is not ready. A node without a status is neither ready nor down.
    pub fn is_down(&self) -> bool {
        self.ready_condition().is_some_and(|ready| !ready.is_true())
    }

    /// A node that has just joined has no config yet.
    pub fn has_config(&self) -> bool {
        !self.mco("currentConfig").is_empty()
    }

    /// Whether the MCO has requested a drain or an uncordon that is not done yet.
    pub fn awaits_controller(&self) -> bool {
        self.mco("desiredDrain") != self.mco("lastAppliedDrain")
    }

    pub fn cordoned_at(&self) -> Option<Time> {
        self.taint(CORDON_TAINT)?.time_added
    }

    /// Returns when the node reached its config. Updates end with a reboot, so the time of `Ready` is a fallback.
    pub fn config_since(&self) -> Option<Time> {
        self.updated_at.or_else(|| self.ready_condition().filter(|ready| ready.is_true())?.since)
    }

    pub fn machine(&self, target: &PoolTarget) -> Machine {
        let (current, desired) = (self.mco("currentConfig"), self.mco("desiredConfig"));
        let version = (target.release_of)(current);
        let has_migrated =
            !target.is_migrating || desired.is_empty() || (current == desired && desired == target.rendered_config);
        let updated = target.release.map(|release| version == Some(release) && has_migrated);
        let phase = match updated {
            _ if self.is_degraded() => Some(NodePhase::Degraded),
            None => None,
            Some(updated) => {
                let is_assigned = (target.release_of)(desired) == target.release
                    && current != desired
                    && desired == target.rendered_config;
                Some(self.phase(updated, !updated && version.is_some() && is_assigned, target.is_paused))
            }
        };
        let (activity, since, message) = phase.map_or((Activity::Unknown, None, None), |phase| self.activity(phase));
        Machine {
            name: self.metadata.name.clone(),
            version: version.and_then(Text::as_version),
            updated,
            phase: phase.map(|phase| <&str>::from(phase).into()),
            activity,
            since,
            message,
            node: Some(self.metadata.name.clone()),
            provider_id: self.spec.provider_id.non_empty().cloned(),
            zone: self.zone().cloned(),
        }
    }

    fn phase(&self, is_updated: bool, is_moving: bool, is_paused: bool) -> NodePhase {
        let (state, asked, applied) = (self.mco("state"), self.mco("desiredDrain"), self.mco("lastAppliedDrain"));
        let awaits_drain = asked.starts_with("drain-") && !applied.is_empty() && applied != asked;
        let is_down = self.spec.unschedulable || self.bad_condition().is_some();
        match (is_moving, is_updated) {
            (true, _) if state == "Done" || awaits_drain => NodePhase::Draining,
            (true, _) if state == "Rebooting" || self.mco("post-config-action") == "Rebooting" => NodePhase::Rebooting,
            (true, _) => NodePhase::Updating,
            _ if is_down || !self.is_settled() => NodePhase::Unavailable,
            (_, true) => NodePhase::Updated,
            _ if is_paused => NodePhase::Paused,
            _ => NodePhase::Pending,
        }
    }

    fn activity(&self, phase: NodePhase) -> (Activity, Option<Time>, Option<Text>) {
        let cordoned = self.cordoned_at();
        let unhealthy_since = self.bad_condition().and_then(|condition| condition.since);
        match phase {
            NodePhase::Degraded => {
                let reason = Text::from(self.mco("reason"));
                let activity = if reason.contains(DRAIN_FAILURE) { Activity::Blocked } else { Activity::Failed };
                (activity, cordoned.or(self.last_step_at), reason.non_empty().cloned())
            }
            NodePhase::Draining => (Activity::Draining, cordoned.or(self.last_step_at), None),
            NodePhase::Rebooting | NodePhase::Updating => {
                (Activity::Joining, self.last_step_at.or(unhealthy_since), None)
            }
            NodePhase::Unavailable => (Activity::NotReady, unhealthy_since.or(cordoned), Some(self.why_unavailable())),
            NodePhase::Updated => (Activity::Done, self.config_since(), None),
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
        !self.mco("desiredConfig").is_empty() && ["Degraded", "Unreconcilable"].contains(&self.mco("state"))
    }

    fn is_settled(&self) -> bool {
        let current = self.mco("currentConfig");
        !current.is_empty()
            && current == self.mco("desiredConfig")
            && self.mco("currentImage") == self.mco("desiredImage")
            && self.mco("state") == "Done"
    }

    pub fn bad_condition(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| match condition.kind.as_str() {
            "Ready" => !condition.is_true(),
            "DiskPressure" | "NetworkUnavailable" => !condition.is_false(),
            _ => false,
        })
    }
}
