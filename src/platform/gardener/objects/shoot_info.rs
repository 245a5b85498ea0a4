//! Declares the ConfigMap through which a shoot's API server reports which Shoot it is.

use super::{Shoot, namespaced_key};
use crate::model::Text;
use crate::platform::macros::{parts, resource};
use crate::platform::server_version::SERVER_VERSION;
use crate::store::{Key, ResourceRef};

/// The index key for all objects of a kind in one source. No file has this path.
pub const WHOLE_SOURCE: &str = "/";

resource! {
    /// The ConfigMap `kube-system/shoot-info`.
    ShootInfo { pub data: InfoData },
    keys: |it| {
        if it.metadata.name != "shoot-info" || it.metadata.namespace != "kube-system" {
            return Vec::new();
        }
        vec![Key::Global(it.shoot_key()), Key::Path, Key::Local(WHOLE_SOURCE.into())]
    },
    fn references(&self) -> Option<ResourceRef> {
        Some(ResourceRef { kind: &SERVER_VERSION, group: Text::default(), name: SERVER_VERSION.name.into() })
    }
}

parts! {
    InfoData {
        shoot_name: Text,
        shoot_namespace: Text,
        project_name: Text,
        uid: Text,
        pub kubernetes_version: Text,
    }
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
