//! Decodes the MachineHealthCheck. Only a health check can start a remediation.

use serde::Deserialize;

use super::status::RawStatus;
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
    pub status: Status,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawStatus")]
pub struct Status {
    pub health: Health,
    /// Whether the check selects more Machines than it counts as healthy.
    pub has_unhealthy: bool,
    remediations_allowed: Option<u32>,
}

impl From<RawStatus> for Status {
    fn from(raw: RawStatus) -> Self {
        Self {
            has_unhealthy: raw.expected_machines > raw.current_healthy,
            remediations_allowed: raw.remediations_allowed,
            health: raw.into(),
        }
    }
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
    /// Whether one more unhealthy Machine would stop it from remediating.
    pub fn is_at_limit(&self) -> bool {
        self.status.remediations_allowed == Some(0)
    }

    /// Returns the template with which a provider remediates instead of the Machine's owner.
    pub fn external_template(&self) -> Option<&Reference> {
        let candidates = [&self.spec.remediation.template_ref, &self.spec.remediation_template];
        candidates.into_iter().find(|template| !template.name.is_empty())
    }
}

impl Resource for HealthCheck {
    identity!();

    fn keys(&self) -> Vec<Key> {
        super::index_keys(&self.metadata, &self.spec.cluster_name)
    }
}
