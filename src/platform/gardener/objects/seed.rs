//! Declares a Shoot's objects in its seed. They are in the namespace that is named after the Shoot's technical ID.

use super::{Image, Named, POOL_LABEL, global_keys};
use crate::model::{Conditions, Labels, Text, Time};
use crate::platform::ZONE_LABEL;
use crate::platform::macros::{parts, resource};
use crate::store::Meta;

resource! {
    Worker { pub spec: WorkerSpec },
    keys: |it| global_keys([it.metadata.namespace.clone()])
}

resource! {
    MachineDeployment { pub spec: ReplicaSpec, pub status: DeploymentStatus },
    keys: |it| global_keys([it.metadata.namespace.clone()])
}

resource! {
    MachineSet { pub spec: ReplicaSpec },
    keys: |it| global_keys([it.metadata.namespace.clone()])
}

resource! {
    Machine { pub spec: MachineSpec, pub status: MachineStatus },
    // A Shoot looks up its Machines by namespace, and a Node looks up its Machine by name or provider ID.
    keys: |it| global_keys([&it.metadata.namespace, &it.metadata.name, &it.spec.provider_id].map(Text::clone))
}

parts! {
    WorkerSpec { pub pools: Vec<AppliedPool> }
    AppliedPool { pub name: Text, pub kubernetes_version: Text, pub machine_image: Image }
    ReplicaSpec { pub replicas: u32, template: Template }
    Template { spec: MachineSpec }
    DeploymentStatus {
        pub replicas: u32,
        pub updated_replicas: u32,
        pub ready_replicas: u32,
        pub failed_machines: Vec<FailedMachine>,
        conditions: Conditions,
    }
    FailedMachine { pub name: Text, pub last_operation: MachineOperation }
    MachineOperation { pub description: Text, state: Text }
    MachineSpec {
        pub class: Named,
        #[serde(rename = "providerID")]
        pub provider_id: Text,
        node_template: NodeTemplate,
    }
    NodeTemplate { metadata: TemplateMeta }
    TemplateMeta { labels: Labels }
    MachineStatus { pub current_status: CurrentStatus, pub last_operation: MachineOperation }
    CurrentStatus { pub phase: Text, pub last_update_time: Option<Time>, pub preserve_expiry_time: Option<Time> }
}

impl ReplicaSpec {
    pub fn class(&self) -> &Text {
        &self.template.spec.class.name
    }
}

impl MachineOperation {
    /// Whether the operation has failed. A forced deletion also reports `Failed`, but continues, so it does not count.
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

impl MachineSet {
    /// Whether the deployment has a newer set. A requested rollout keeps the class, and only raises the revision.
    pub fn is_superseded_in(&self, deployment: &MachineDeployment) -> bool {
        let revision = |meta: &Meta| meta.annotations.value("deployment.kubernetes.io/revision").parse::<u64>().ok();
        self.spec.class() != deployment.spec.class()
            || revision(&self.metadata).is_some_and(|own| Some(own) < revision(&deployment.metadata))
    }
}

impl MachineSpec {
    pub fn zone(&self) -> Option<&Text> {
        self.node_template.metadata.labels.get(ZONE_LABEL)
    }

    pub fn pool(&self) -> Option<&Text> {
        self.node_template.metadata.labels.get(POOL_LABEL)?.non_empty()
    }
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
