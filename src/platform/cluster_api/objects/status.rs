//! Decodes `status` as any kind and API version writes it. Each kind keeps only the fields that it needs.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::problem::{Problem, RawCondition};
use crate::model::{Condition, Conditions, Text, Time};

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "they are fields of the API")]
pub struct RawStatus {
    conditions: Vec<RawCondition>,
    failure_reason: Text,
    failure_message: Text,
    pub v1beta2: Option<Nested>,
    pub deprecated: Deprecated,
    pub phase: Text,
    pub observed_generation: Option<i64>,
    pub replicas: Option<u32>,
    pub ready_replicas: Option<u32>,
    pub updated_replicas: Option<u32>,
    pub up_to_date_replicas: Option<u32>,
    pub expected_machines: u32,
    pub current_healthy: u32,
    pub remediations_allowed: Option<u32>,
    #[serde(deserialize_with = "super::version")]
    pub version: Option<Text>,
    pub versions: Vec<VersionCount>,
    /// GKE's older name for `version`.
    #[serde(deserialize_with = "super::version")]
    pub current_version: Option<Text>,
    /// The spec that Rancher has applied to every node.
    pub applied_spec: AppliedSpec,
    /// HyperShift's copy of the ClusterVersion's status.
    pub version_status: Option<VersionStatus>,
    pub external_managed_control_plane: bool,
    pub initialized: bool,
    pub initialization: Initialization,
    pub control_plane_initialized: bool,
    pub control_plane_ready: bool,
    pub node_ref: Option<NodeRef>,
    pub failure_domain: Text,
    pub node_info: NodeInfo,
    pub deletion: Deletion,
    pub workers: WorkerCount,
    // These are decoded only so that the status of a new MachinePool, which may have nothing else, counts as written.
    bootstrap_ready: Option<IgnoredAny>,
    infrastructure_ready: Option<IgnoredAny>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeRef {
    pub name: Text,
}

/// The fields of another API version, found in `status.v1beta2` or `status.deprecated.v1beta1`.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Nested {
    conditions: Vec<RawCondition>,
    failure_reason: Text,
    failure_message: Text,
    pub ready_replicas: Option<u32>,
    pub updated_replicas: Option<u32>,
    pub up_to_date_replicas: Option<u32>,
    pub workers: WorkerCount,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AppliedSpec {
    #[serde(deserialize_with = "super::version")]
    pub kubernetes_version: Option<Text>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct VersionStatus {
    pub desired: Release,
    /// The newest release comes first.
    pub history: Vec<Release>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Release {
    #[serde(deserialize_with = "super::version")]
    pub version: Option<Text>,
    pub image: Text,
    state: Text,
}

impl Release {
    pub fn is_completed(&self) -> bool {
        self.state == "Completed"
    }
}

impl RawStatus {
    /// The generation at which the condition of that type was last written.
    pub fn generation_of(&self, kind: &str) -> Option<i64> {
        let new_style = self.v1beta2.iter().flat_map(|new| &new.conditions);
        new_style.chain(&self.conditions).find(|condition| condition.kind == kind)?.observed_generation
    }
}

/// The total over a Cluster's worker pools, which it reports from Cluster API v1.9.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct WorkerCount {
    pub replicas: u32,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Deprecated {
    pub v1beta1: Nested,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct VersionCount {
    #[serde(deserialize_with = "super::version")]
    pub version: Option<Text>,
    pub replicas: u32,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Initialization {
    pub control_plane_initialized: bool,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    #[serde(deserialize_with = "super::version")]
    pub kubelet_version: Option<Text>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Deletion {
    pub node_drain_start_time: Option<Time>,
    pub wait_for_node_volume_detach_start_time: Option<Time>,
}

/// An object's conditions and terminal failure, wherever its API version puts them.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawStatus")]
pub struct Health {
    /// The conditions that are shown: the first non-empty list of `status.v1beta2`, `status` and `status.deprecated`.
    pub primary: Conditions,
    /// The conditions from the remaining lists whose types are not in `primary`.
    others: Box<[Condition]>,
    /// The problem closest to the root cause comes first.
    problems: Box<[Problem]>,
    pub failure: Option<Text>,
}

impl From<RawStatus> for Health {
    fn from(raw: RawStatus) -> Self {
        let old = raw.deprecated.v1beta1;
        let candidates = [(&raw.failure_reason, &raw.failure_message), (&old.failure_reason, &old.failure_message)];
        let failure =
            candidates.into_iter().find_map(|(reason, message)| match (reason.non_empty(), message.non_empty()) {
                (Some(reason), Some(message)) => Some(format!("{message} ({reason})").into()),
                (reason, message) => reason.or(message).cloned(),
            });
        let lists = [raw.v1beta2.map(|new| new.conditions).unwrap_or_default(), raw.conditions, old.conditions];
        let (mut all, mut shown, mut problems) = (Vec::<Condition>::new(), 0, Vec::new());
        for list in lists {
            for mut raw in list {
                let severity = std::mem::take(&mut raw.severity);
                let condition = Condition::from(raw);
                let known = all.iter().find(|known| known.kind == condition.kind);
                // An old-style condition of the same type adds its severity, unless its status contradicts the
                // new-style one.
                if known.is_none_or(|known| known.status == condition.status) {
                    problems.extend(Problem::of(&condition, &severity));
                }
                if known.is_none() {
                    all.push(condition);
                }
            }
            if shown == 0 {
                shown = all.len();
            }
        }
        problems.sort_by_key(Problem::order);
        let others = all.split_off(shown).into();
        Self { primary: all.into_iter().collect(), others, problems: problems.into(), failure }
    }
}

impl Health {
    pub fn all(&self) -> impl Iterator<Item = &Condition> {
        self.primary.iter().chain(&self.others)
    }

    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.all().find(|condition| condition.kind == kind)
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter()
    }

    /// Whether `Available` is not true, and last changed before `time`.
    pub fn is_unavailable_since(&self, time: Time) -> bool {
        self.get("Available").is_some_and(|it| !it.is_true() && it.since.is_some_and(|since| since < time))
    }

    pub fn when_true(&self, kind: &str) -> Option<&Condition> {
        self.get(kind).filter(|condition| condition.is_true())
    }

    pub fn when_false(&self, kind: &str) -> Option<&Condition> {
        self.get(kind).filter(|condition| condition.is_false())
    }

    pub fn is_true(&self, kind: &str) -> bool {
        self.when_true(kind).is_some()
    }

    pub fn is_false(&self, kind: &str) -> bool {
        self.when_false(kind).is_some()
    }
}
