//! CloudProfiles: which versions are on offer, and how each is classified at a given time.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::Deserialize;

use super::{Cri, Image, path, same_core};
use crate::model::{Now, Text, Time};
use crate::platform::identity;
use crate::store::{Key, Meta, Resource};

/// Values by the name of a capability.
pub type Capabilities = BTreeMap<Text, Vec<Text>>;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CloudProfile {
    api_version: Text,
    kind: Text,
    metadata: Meta,
    pub spec: Profile,
}

impl Resource for CloudProfile {
    identity!();

    fn keys(&self) -> Vec<Key> {
        vec![Key::Local(self.metadata.name.clone())]
    }
}

/// Its spec holds only what differs from its parent; the status has both, merged.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NamespacedCloudProfile {
    api_version: Text,
    kind: Text,
    metadata: Meta,
    status: Merged,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Merged {
    cloud_profile_spec: Profile,
}

impl NamespacedCloudProfile {
    /// `None` until Gardener has merged it.
    pub fn merged(&self) -> Option<&Profile> {
        Some(&self.status.cloud_profile_spec).filter(|profile| !profile.kubernetes.versions.is_empty())
    }
}

impl Resource for NamespacedCloudProfile {
    identity!();

    fn keys(&self) -> Vec<Key> {
        vec![Key::Local(path(&self.metadata.namespace, &self.metadata.name))]
    }
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Profile {
    pub kubernetes: Offering,
    pub machine_capabilities: Vec<Capability>,
    machine_images: Vec<Offering>,
    pub machine_types: Vec<MachineType>,
}

impl Profile {
    pub fn image(&self, name: &str) -> Option<&Offering> {
        self.machine_images.iter().find(|image| image.name == name)
    }

    /// By exact text, unlike a Kubernetes version.
    pub fn image_version(&self, Image { name, version }: &Image) -> Option<&Listed> {
        self.image(name)?.versions.iter().find(|listed| listed.version == *version)
    }

    pub fn kubernetes_version(&self, version: &str) -> Option<&Listed> {
        self.kubernetes.versions.iter().find(|listed| same_core(&listed.version, version))
    }
}

/// The versions of Kubernetes or of one machine image.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Offering {
    name: Text,
    pub update_strategy: Text,
    pub versions: Vec<Listed>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Capability {
    pub name: Text,
    pub values: Vec<Text>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct MachineType {
    pub name: Text,
    pub capabilities: Capabilities,
}

/// One version in a profile. Only an image's has the fields after `lifecycle`.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Listed {
    pub version: Text,
    classification: Class,
    expiration_date: Option<Time>,
    lifecycle: Vec<LifecycleStage>,
    pub architectures: Vec<Text>,
    pub capability_flavors: Vec<Capabilities>,
    pub cri: Vec<Cri>,
    pub in_place_updates: InPlace,
    pub kubelet_version_constraint: Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Unavailable,
    Preview,
    Deprecated,
    Expired,
    #[default]
    #[serde(other)]
    Supported,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LifecycleStage {
    classification: Class,
    start_time: Option<Time>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InPlace {
    pub supported: bool,
    pub min_version_for_update: Text,
}

impl Listed {
    pub fn class(&self, now: &Now) -> Class {
        self.class_in(TimeDelta::zero(), now)
    }

    /// What it will be once `ahead` has passed.
    pub fn class_in(&self, ahead: TimeDelta, now: &Now) -> Class {
        let has_come = |time: Time| now.reached(time - ahead);
        if self.lifecycle.is_empty() {
            return if self.expiration_date.is_some_and(has_come) { Class::Expired } else { self.classification };
        }
        let reached = self.lifecycle.iter().rfind(|stage| stage.start_time.is_none_or(has_come));
        reached.map_or(Class::Unavailable, |stage| stage.classification)
    }

    pub fn expires(&self) -> Option<Time> {
        if self.lifecycle.is_empty() {
            return self.expiration_date;
        }
        self.lifecycle.iter().find(|stage| stage.classification == Class::Expired)?.start_time
    }
}
