//! Declares the objects through which a shoot's API server reports which Shoot it is and which version it runs.

use serde::Deserialize;

use super::{POOL_LABEL, Shoot, global_keys, namespaced_key};
use crate::model::{Condition, Text};
use crate::platform::gardener::kinds::SERVER_VERSION;
use crate::platform::identity;
use crate::store::{Key, Meta, Resource, ResourceRef};

/// The index key for all objects of a kind in one source. No file has this path.
pub const WHOLE_SOURCE: &str = "/";

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    api_version: Text,
    kind: Text,
    pub metadata: Meta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct NodeSpec {
    #[serde(rename = "providerID")]
    pub provider_id: Text,
    taints: Vec<Taint>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Taint {
    key: Text,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeStatus {
    pub node_info: NodeInfo,
    #[serde(rename = "conditions")]
    pub health: Health,
}

/// The two of a Node's conditions that the rules read.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<Condition>")]
pub struct Health {
    pub ready: Condition,
    pub is_preserved: bool,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeInfo {
    pub kubelet_version: Text,
    pub kube_proxy_version: Text,
    pub os_image: Text,
}

impl From<Vec<Condition>> for Health {
    fn from(conditions: Vec<Condition>) -> Self {
        let is_preserved = conditions.iter().any(|condition| condition.kind == "Preserved" && condition.is_true());
        let ready = conditions.into_iter().find(|condition| condition.kind == "Ready").unwrap_or_default();
        Self { ready, is_preserved }
    }
}

impl Node {
    pub fn pool(&self) -> Option<&Text> {
        self.metadata.labels.get(POOL_LABEL)?.non_empty()
    }

    pub fn machine_name(&self) -> &str {
        self.metadata.labels.value("node.gardener.cloud/machine-name")
    }

    /// Each ID for which its Machine's name starts with `ID-POOL-z` and a digit.
    pub fn technical_ids(&self) -> impl Iterator<Item = &str> {
        let (name, pool) = (self.machine_name(), self.metadata.labels.value(POOL_LABEL));
        name.match_indices('-').filter_map(move |(index, _)| {
            let (id, rest) = name.split_at(index);
            let zone = rest.strip_prefix('-')?.strip_prefix(pool)?.strip_prefix("-z")?;
            zone.starts_with(|first: char| first.is_ascii_digit()).then_some(id)
        })
    }

    /// The machine controller has marked it to be replaced or updated.
    pub fn is_marked_old(&self) -> bool {
        self.spec.taints.iter().any(|taint| taint.key == "deployment.machine.sapcloud.io/prefer-no-schedule")
            || self.metadata.labels.has("node.machine.sapcloud.io/candidate-for-update")
    }

    pub fn is_selected_for_update(&self) -> bool {
        self.metadata.labels.has("node.machine.sapcloud.io/selected-for-update")
    }
}

impl Resource for Node {
    identity!();

    fn keys(&self) -> Vec<Key> {
        if self.pool().is_none() {
            return Vec::new();
        }
        let names = self.technical_ids().chain([self.machine_name(), &self.spec.provider_id]);
        let mut keys = global_keys(names.map(Text::new));
        keys.extend([Key::Path, Key::Local(WHOLE_SOURCE.into())]);
        keys
    }
}

/// The ConfigMap `kube-system/shoot-info`.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ShootInfo {
    api_version: Text,
    kind: Text,
    metadata: Meta,
    pub data: InfoData,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InfoData {
    shoot_name: Text,
    shoot_namespace: Text,
    project_name: Text,
    uid: Text,
    pub kubernetes_version: Text,
}

impl ShootInfo {
    /// Returns one of the [`Shoot::index_keys`]. Older versions of Gardener do not write the namespace.
    pub fn shoot_key(&self) -> Text {
        let InfoData { shoot_name, shoot_namespace, project_name, .. } = &self.data;
        match shoot_namespace.non_empty() {
            Some(namespace) => namespaced_key(namespace, shoot_name),
            None => format!("shoot--{project_name}--{shoot_name}").into(),
        }
    }

    pub fn refers_to(&self, shoot: &Shoot) -> bool {
        self.data.shoot_name == shoot.metadata.name
            && self.data.uid.non_empty().is_none_or(|uid| *uid == shoot.metadata.uid)
            && shoot.index_keys().contains(&self.shoot_key())
    }
}

impl Resource for ShootInfo {
    identity!();

    fn keys(&self) -> Vec<Key> {
        if self.metadata.name != "shoot-info" || self.metadata.namespace != "kube-system" {
            return Vec::new();
        }
        vec![Key::Global(self.shoot_key()), Key::Path, Key::Local(WHOLE_SOURCE.into())]
    }

    fn references(&self) -> Option<ResourceRef> {
        Some(ResourceRef { kind: &SERVER_VERSION, group: Text::default(), name: SERVER_VERSION.name.into() })
    }
}

/// The response of `/version`, which has no metadata.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ServerVersion {
    api_version: Text,
    kind: Text,
    metadata: Meta,
    pub git_version: Text,
}

impl Resource for ServerVersion {
    identity!();

    fn keys(&self) -> Vec<Key> {
        vec![Key::Local(WHOLE_SOURCE.into())]
    }
}
