//! The resources that a server offers, as discovery found them.

use std::collections::{BTreeMap, BTreeSet};

use super::url;
use crate::model::Text;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ApiResource {
    pub api_version: Text,
    pub kind: Text,
    pub plural: Text,
    pub namespaced: bool,
}

impl ApiResource {
    /// Returns the API group, which is empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// Returns the collection's path. An empty `namespace` means all namespaces.
    pub fn path(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope =
            if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", url::encode(namespace)) };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Discovery {
    /// The keys are the group and the kind.
    resources: BTreeMap<Text, BTreeMap<Text, ApiResource>>,
    /// The groups that exist, but did not say what they serve.
    pub unavailable: BTreeSet<Text>,
    /// Whether the server lacks aggregated discovery. Each group then needs a request, so discovery runs less often.
    pub is_per_group: bool,
}

impl Discovery {
    pub fn find(&self, group: &str, kind: &str) -> Option<&ApiResource> {
        self.resources.get(group)?.get(kind)
    }

    pub fn kinds_in(&self, group: &str) -> impl Iterator<Item = &Text> {
        self.resources.get(group).into_iter().flat_map(BTreeMap::keys)
    }

    /// Keeps the first version of each kind, which is the one that the server prefers.
    pub fn insert(&mut self, resource: ApiResource) {
        self.resources.entry(resource.group().into()).or_default().entry(resource.kind.clone()).or_insert(resource);
    }
}
