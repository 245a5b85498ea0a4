//! `status` as any kind and version writes it. Each kind keeps its own small part of this.

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::model::{Condition, Conditions, Text, Time};

/// The types that rules ask for. Of the lists that are not shown, only these are kept.
const READ_BY_RULES: &[&str] = &[
    "ControlPlaneInitialized",
    "Creating",
    "Deleting",
    "DrainingSucceeded",
    "HealthCheckSucceeded",
    "InfrastructureReady",
    "MachinesCreated",
    "NodeHealthy",
    "OwnerRemediated",
    "Paused",
    "PreDrainDeleteHookSucceeded",
    "PreTerminateDeleteHookSucceeded",
    "Ready",
    "RemediationAllowed",
    "ScalingDown",
    "ScalingUp",
    "TopologyReconciled",
    "UpToDate",
    "Updating",
    "Upgrading",
    "VolumeDetachSucceeded",
];

#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RawStatus {
    conditions: Vec<Condition>,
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
    #[serde(deserialize_with = "super::version")]
    pub version: Option<Text>,
    pub versions: Vec<VersionCount>,
    pub initialized: bool,
    pub initialization: Initialization,
    pub control_plane_initialized: bool,
    pub control_plane_ready: bool,
    pub node_ref: Option<IgnoredAny>,
    pub node_info: NodeInfo,
    pub deletion: Deletion,
    pub workers: WorkerCount,
    // A new MachinePool may have nothing but these, and its status is then not empty.
    bootstrap_ready: Option<IgnoredAny>,
    infrastructure_ready: Option<IgnoredAny>,
}

/// The other API version's status, inside this one's.
#[derive(Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Nested {
    conditions: Vec<Condition>,
    failure_reason: Text,
    failure_message: Text,
    pub ready_replicas: Option<u32>,
    pub updated_replicas: Option<u32>,
    pub up_to_date_replicas: Option<u32>,
    pub workers: WorkerCount,
}

/// A Cluster's own sum over its worker pools, from Cluster API v1.9.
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
    /// The first of the three lists that is not empty.
    pub shown: Conditions,
    others: Box<[Condition]>,
    pub failure: Option<Text>,
}

impl From<RawStatus> for Health {
    fn from(raw: RawStatus) -> Self {
        let old = raw.deprecated.v1beta1;
        let places = [(&raw.failure_reason, &raw.failure_message), (&old.failure_reason, &old.failure_message)];
        let failure = places.into_iter().find_map(|(reason, message)| match (reason.present(), message.present()) {
            (Some(reason), Some(message)) => Some(format!("{message} ({reason})").into()),
            (reason, message) => reason.or(message).cloned(),
        });
        let lists = [raw.v1beta2.map(|new| new.conditions).unwrap_or_default(), raw.conditions, old.conditions];
        let mut lists = lists.into_iter().filter(|list| !list.is_empty());
        let shown: Conditions = lists.next().unwrap_or_default().into_iter().collect();
        let adds = |other: &Condition| shown.get(&other.kind).is_none() && READ_BY_RULES.contains(&other.kind.as_str());
        Self { others: lists.flatten().filter(adds).collect(), shown, failure }
    }
}

impl Health {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        debug_assert!(READ_BY_RULES.contains(&kind), "{kind} would be lost from the lists that are not shown");
        self.shown.iter().chain(&self.others).find(|condition| condition.kind == kind)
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
