//! Declares a Shoot's objects in its seed. They are in the namespace that is named after the Shoot's technical ID.

use serde::Deserialize;

use super::{Image, Named, POOL_LABEL, global_keys};
use crate::model::{Conditions, Labels, Text, Time};
use crate::platform::identity;
use crate::store::{Key, Meta, Resource};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Worker {
    api_version: Text,
    kind: Text,
    metadata: Meta,
    pub spec: WorkerSpec,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct WorkerSpec {
    pub pools: Vec<AppliedPool>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AppliedPool {
    pub name: Text,
    pub kubernetes_version: Text,
    pub machine_image: Image,
}

impl Resource for Worker {
    identity!();

    fn keys(&self) -> Vec<Key> {
        global_keys([self.metadata.namespace.clone()])
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineDeployment {
    api_version: Text,
    kind: Text,
    pub metadata: Meta,
    pub spec: ReplicaSpec,
    pub status: DeploymentStatus,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ReplicaSpec {
    pub replicas: u32,
    template: Template,
}

impl ReplicaSpec {
    pub fn class(&self) -> &Text {
        &self.template.spec.class.name
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Template {
    spec: MachineSpec,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeploymentStatus {
    pub replicas: u32,
    pub updated_replicas: u32,
    pub ready_replicas: u32,
    pub failed_machines: Vec<FailedMachine>,
    conditions: Conditions,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct FailedMachine {
    pub name: Text,
    pub last_operation: MachineOperation,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MachineOperation {
    pub description: Text,
    state: Text,
}

impl MachineOperation {
    /// A forced deletion also reports `Failed`, but its description says that it continues, so it does not count.
    pub fn has_failed(&self) -> bool {
        self.state == "Failed" && !self.description.contains("shall continue")
    }

    pub fn is_refused_drain(&self) -> bool {
        self.has_failed() && self.description.to_lowercase().contains("drain")
    }
}

impl MachineDeployment {
    pub fn labelled_pool(&self) -> Option<&Text> {
        self.metadata.labels.get(POOL_LABEL).and_then(Text::non_empty).or_else(|| self.spec.template.spec.pool())
    }

    pub fn is_frozen(&self) -> bool {
        self.metadata.labels.value("freeze") == "True" || self.status.conditions.is_true("Frozen")
    }
}

impl Resource for MachineDeployment {
    identity!();

    fn keys(&self) -> Vec<Key> {
        global_keys([self.metadata.namespace.clone()])
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSet {
    api_version: Text,
    kind: Text,
    pub metadata: Meta,
    pub spec: ReplicaSpec,
}

impl MachineSet {
    /// Whether the deployment has a newer set. A requested rollout keeps the class, and only raises the revision.
    pub fn is_superseded_in(&self, deployment: &MachineDeployment) -> bool {
        let revision = |meta: &Meta| meta.annotations.value("deployment.kubernetes.io/revision").parse::<u64>().ok();
        self.spec.class() != deployment.spec.class()
            || revision(&self.metadata).is_some_and(|own| Some(own) < revision(&deployment.metadata))
    }
}

impl Resource for MachineSet {
    identity!();

    fn keys(&self) -> Vec<Key> {
        global_keys([self.metadata.namespace.clone()])
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    api_version: Text,
    kind: Text,
    pub metadata: Meta,
    pub spec: MachineSpec,
    pub status: MachineStatus,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineSpec {
    pub class: Named,
    #[serde(rename = "providerID")]
    pub provider_id: Text,
    node_template: NodeTemplate,
}

impl MachineSpec {
    pub fn pool(&self) -> Option<&Text> {
        self.node_template.metadata.labels.get(POOL_LABEL)?.non_empty()
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct NodeTemplate {
    metadata: TemplateMeta,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    labels: Labels,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct MachineStatus {
    pub current_status: CurrentStatus,
    pub last_operation: MachineOperation,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CurrentStatus {
    pub phase: Text,
    pub last_update_time: Option<Time>,
    pub preserve_expiry_time: Option<Time>,
}

impl Machine {
    pub fn phase(&self) -> &str {
        &self.status.current_status.phase
    }

    pub fn node_name(&self) -> &str {
        self.metadata.labels.value("node")
    }

    pub fn deployment_name(&self) -> &str {
        self.metadata.labels.value("name")
    }
}

impl Resource for Machine {
    identity!();

    /// A Shoot looks up its Machines by namespace, and a Node looks up its Machine by name or provider ID.
    fn keys(&self) -> Vec<Key> {
        global_keys([&self.metadata.namespace, &self.metadata.name, &self.spec.provider_id].map(Text::clone))
    }
}
