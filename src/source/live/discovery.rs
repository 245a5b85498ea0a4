//! Asks a server which resources it has.
//!
//! kube's `Discovery` is not used, because an unavailable group must neither fail the rest nor read as not installed.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::connection::Connection;
use super::error::{RequestError, Result};
use super::request::ApiRequest;
use super::resources::{ApiResource, Discovery};
use crate::model::Text;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// The `freshness` of a group version that cannot say what it serves.
const STALE: &str = "Stale";

/// The response of `/api` or `/apis`. It has `items` if it is aggregated, and otherwise only names groups or versions.
#[derive(Deserialize)]
struct Index {
    items: Option<Vec<Group>>,
    groups: Option<Vec<Group>>,
    versions: Option<Vec<Text>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Group {
    name: Text,
    metadata: Metadata,
    versions: Vec<GroupVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupVersion {
    version: Text,
    freshness: Text,
    resources: Option<Vec<ResourceEntry>>,
}

/// Aggregated discovery sets the first three fields, and per-group discovery the others.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceEntry {
    resource: Text,
    response_kind: Option<ResponseKind>,
    scope: Text,
    name: Text,
    kind: Text,
    namespaced: bool,
}

#[derive(Deserialize)]
struct ResponseKind {
    kind: Text,
}

pub async fn discover(connection: &Arc<Connection>) -> Result<Arc<Discovery>> {
    // A plugin that fails would otherwise run once for each of the requests below.
    connection.client().await?;
    let timeout = connection.options.connect_timeout + Duration::from_secs(6);
    let index = |path| ApiRequest { accept: AGGREGATED, timeout, ..ApiRequest::get(path) }.fetch::<Index>(connection);
    let (core, others, ()) = tokio::try_join!(index("/api"), index("/apis"), fetch_username(connection))?;
    let (mut groups, mut unread) = (Vec::new(), Vec::new());
    for index in [core, others] {
        if index.items.is_none() && index.groups.is_none() && index.versions.is_none() {
            return Err(RequestError::InvalidResponse);
        }
        groups.extend(index.items.into_iter().flatten());
        unread.extend(index.versions.into_iter().flatten().map(|version| (Text::default(), version)));
        for Group { name, versions, .. } in index.groups.into_iter().flatten() {
            // No platform reads Kubernetes' own groups, other than the core group.
            if name.contains('.') && !name.ends_with(".k8s.io") {
                unread.extend(versions.into_iter().map(|version| (name.clone(), version.version)));
            }
        }
    }
    let mut discovery = Discovery::default();
    discovery.is_per_group = !unread.is_empty();
    let reads: Vec<_> = unread.into_iter().map(|(group, version)| read_group(connection, group, version)).collect();
    groups.extend(futures::stream::iter(reads).buffered(8).collect::<Vec<_>>().await);
    for group in groups {
        add_group(&mut discovery, group);
    }
    let Discovery { is_per_group, unavailable, .. } = &discovery;
    tracing::debug!(source = %connection.name, is_per_group, ?unavailable, "discovery finished");
    Ok(Arc::clone(connection.known().discovery.insert(Arc::new(discovery))))
}

/// Runs discovery for a consistent read, and adds the resources that are being watched.
/// Discovery lacks CRDs for a moment after a server starts, and their kinds must not read as not installed.
pub async fn discover_with_watched(connection: &Arc<Connection>) -> Result<Arc<Discovery>> {
    let mut discovery = Discovery::clone(&*discover(connection).await?);
    for resource in &connection.known().watched {
        discovery.insert(resource.clone());
    }
    Ok(Arc::new(discovery))
}

/// Returns the latest result, which a running supervisor keeps up to date.
pub async fn cached(connection: &Arc<Connection>) -> Result<Arc<Discovery>> {
    let cached = connection.known().discovery.clone();
    if let Some(discovery) = cached { Ok(discovery) } else { discover(connection).await }
}

async fn read_group(connection: &Arc<Connection>, name: Text, version: Text) -> Group {
    let path = if name.is_empty() { format!("/api/{version}") } else { format!("/apis/{name}/{version}") };
    let request = ApiRequest { timeout: connection.options.connect_timeout, ..ApiRequest::get(&path) };
    let resources = request.fetch::<GroupVersion>(connection).await.ok().and_then(|response| response.resources);
    // A response without a list of resources is some other document, and must not read as an empty group.
    let freshness = if resources.is_some() { Text::default() } else { STALE.into() };
    let versions = vec![GroupVersion { version, freshness, resources }];
    Group { metadata: Metadata { name }, versions, ..Group::default() }
}

fn add_group(discovery: &mut Discovery, Group { metadata: Metadata { name: group }, versions, .. }: Group) {
    for GroupVersion { version, freshness, resources } in versions {
        if freshness == STALE {
            discovery.unavailable.insert(group.clone());
        }
        let api_version: Text = if group.is_empty() { version } else { format!("{group}/{version}").into() };
        for entry in resources.into_iter().flatten() {
            let (kind, plural, namespaced) = match entry.response_kind {
                Some(ResponseKind { kind }) => (kind, entry.resource, entry.scope != "Cluster"),
                // A subresource, such as `machines/status`, names its parent's kind.
                None if entry.name.contains('/') => continue,
                None => (entry.kind, entry.name, entry.namespaced),
            };
            discovery.insert(ApiResource { api_version: api_version.clone(), kind, plural, namespaced });
        }
    }
}

/// Asks once for the user's name. Older servers cannot answer, and then the name in the kubeconfig is shown.
async fn fetch_username(connection: &Arc<Connection>) -> Result<()> {
    if connection.username.get().is_some() || connection.known().discovery.is_some() {
        return Ok(());
    }
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let mut request = ApiRequest::post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review);
    request.timeout = connection.options.connect_timeout;
    let response: Value = request.fetch(connection).await.unwrap_or_default();
    if let Some(name) = response["status"]["userInfo"]["username"].as_str() {
        connection.username.get_or_init(|| name.into());
    }
    Ok(())
}
