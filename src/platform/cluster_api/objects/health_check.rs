//! The MachineHealthCheck, which alone sets off a remediation.

use serde::Deserialize;

use super::{Health, Reference, identity};
use crate::model::{Selector, Text};
use crate::store::{Key, Meta, Resource};

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HealthCheck {
    api_version: Text,
    kind: Text,
    pub metadata: Meta,
    pub spec: Spec,
    pub status: Health,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    cluster_name: Text,
    pub selector: Selector,
    remediation: Remediation,
    remediation_template: Reference,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Remediation {
    template_ref: Reference,
}

impl HealthCheck {
    /// The template by which a provider remediates, in place of the Machine's owner.
    pub fn external_template(&self) -> Option<&Reference> {
        let places = [&self.spec.remediation.template_ref, &self.spec.remediation_template];
        places.into_iter().find(|template| !template.name.is_empty())
    }
}

impl Resource for HealthCheck {
    identity!();

    fn keys(&self) -> Vec<Key> {
        let cluster = super::cluster_of(&self.metadata, &self.spec.cluster_name);
        cluster.map(|cluster| super::filed_under(&self.metadata, cluster)).into_iter().collect()
    }
}
