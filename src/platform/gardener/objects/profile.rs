//! Declares CloudProfiles, which say which versions are offered and how each is classified at a given time.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::Deserialize;

use super::{Cri, Image, namespaced_key, same_core};
use crate::model::{Now, Text, Time};
use crate::platform::macros::{parts, resource};
use crate::store::Key;

/// The supported values, by capability name.
pub type Capabilities = BTreeMap<Text, Vec<Text>>;

resource! {
    CloudProfile { pub spec: Profile },
    keys: |it| vec![Key::Local(it.metadata.name.clone())]
}

resource! {
    /// A project's own profile. Its spec only has overrides, and its status has the result of merging them.
    NamespacedCloudProfile { status: NamespacedProfileStatus },
    keys: |it| vec![Key::Local(namespaced_key(&it.metadata.namespace, &it.metadata.name))]
}

parts! {
    NamespacedProfileStatus { cloud_profile_spec: Profile }
    Profile {
        pub kubernetes: VersionList,
        pub machine_capabilities: Vec<Capability>,
        machine_images: Vec<VersionList>,
        pub machine_types: Vec<MachineType>,
    }
    /// The versions of Kubernetes or of one machine image.
    VersionList { name: Text, pub update_strategy: Text, pub versions: Vec<OfferedVersion> }
    Capability { pub name: Text, pub values: Vec<Text> }
    MachineType { pub name: Text, pub capabilities: Capabilities }
    /// One version in a profile. The fields after `lifecycle` only exist for images.
    OfferedVersion {
        pub version: Text,
        classification: Classification,
        expiration_date: Option<Time>,
        lifecycle: Vec<LifecycleStage>,
        pub architectures: Vec<Text>,
        pub capability_flavors: Vec<Capabilities>,
        pub cri: Vec<Cri>,
        pub in_place_updates: InPlaceSupport,
        pub kubelet_version_constraint: Text,
    }
    LifecycleStage { classification: Classification, start_time: Option<Time> }
    InPlaceSupport { pub supported: bool, pub min_version_for_update: Text }
}

impl NamespacedCloudProfile {
    /// Returns `None` until Gardener has merged the profile with its parent.
    pub fn merged(&self) -> Option<&Profile> {
        Some(&self.status.cloud_profile_spec).filter(|profile| !profile.kubernetes.versions.is_empty())
    }
}

impl Profile {
    pub fn image(&self, name: &str) -> Option<&VersionList> {
        self.machine_images.iter().find(|image| image.name == name)
    }

    /// Image versions are compared as exact text, unlike Kubernetes versions.
    pub fn image_version(&self, Image { name, version }: &Image) -> Option<&OfferedVersion> {
        self.image(name)?.versions.iter().find(|offered| offered.version == *version)
    }

    pub fn kubernetes_version(&self, version: &str) -> Option<&OfferedVersion> {
        self.kubernetes.versions.iter().find(|offered| same_core(&offered.version, version))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Classification {
    Unavailable,
    Preview,
    Deprecated,
    Expired,
    #[default]
    #[serde(other)]
    Supported,
}

impl OfferedVersion {
    pub fn classification(&self, now: &Now) -> Classification {
        self.classification_in(TimeDelta::zero(), now)
    }

    /// Returns the classification that the version will have once `ahead` has passed.
    pub fn classification_in(&self, ahead: TimeDelta, now: &Now) -> Classification {
        let has_come = |time: Time| now.reached(time - ahead);
        if self.lifecycle.is_empty() {
            return if self.expiration_date.is_some_and(has_come) {
                Classification::Expired
            } else {
                self.classification
            };
        }
        let reached = self.lifecycle.iter().rfind(|stage| stage.start_time.is_none_or(has_come));
        reached.map_or(Classification::Unavailable, |stage| stage.classification)
    }

    pub fn expires(&self) -> Option<Time> {
        if self.lifecycle.is_empty() {
            return self.expiration_date;
        }
        self.lifecycle.iter().find(|stage| stage.classification == Classification::Expired)?.start_time
    }
}
