//! Decodes the AzureMachine, and reads the label and annotation in which Giant Swarm records releases.

use serde::Deserialize;

use crate::model::{Condition, Text};
use crate::platform::cluster_api::kinds::CLUSTERS;
use crate::platform::cluster_api::objects::{CLUSTER_NAME, Health};
use crate::platform::cluster_api::schedule::RELEASE;
use crate::platform::identity;
use crate::store::{Key, Kind, Meta, Resource};

const GROUP: &str = "infrastructure.cluster.x-k8s.io";
pub const DEPLOYED: &str = "release.giantswarm.io/last-deployed-version";
pub const AZURE_OPERATOR: &str = "azure-operator.giantswarm.io/version";

pub static AZURE_MACHINES: Kind = Kind {
    requires_any: &[&CLUSTERS],
    purpose: "the control plane nodes of Giant Swarm's vintage Azure clusters",
    ..Kind::of::<AzureMachine>("giant-swarm-azure-machine", GROUP, "AzureMachine", "azuremachines")
};

/// The release that an object should be on.
pub fn wanted(meta: &Meta) -> Option<&Text> {
    meta.labels.get(RELEASE)
}

/// The release that its nodes were last seen to run. It may be empty.
pub fn deployed(meta: &Meta) -> Option<&Text> {
    meta.annotations.get(DEPLOYED)
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AzureMachine {
    api_version: Text,
    kind: Text,
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Status,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    #[serde(rename = "providerID")]
    pub provider_id: Text,
    pub failure_domain: Text,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub vm_state: Text,
    #[serde(flatten)]
    pub health: Health,
}

impl Resource for AzureMachine {
    identity!();

    /// The key has no namespace, because the operator looks in all of them.
    fn keys(&self) -> Vec<Key> {
        self.metadata.labels.get(CLUSTER_NAME).cloned().map(Key::Local).into_iter().collect()
    }

    fn conditions(&self) -> &[Condition] {
        &self.status.health.primary
    }
}
