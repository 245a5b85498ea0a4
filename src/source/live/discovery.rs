//! Which resources a server has, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::link::Link;
use super::transfer::{Call, escaped, garbled};
use super::trouble::Trouble;
use crate::model::Text;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
                          application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Served {
    pub api_version: Text,
    pub kind: Text,
    pub plural: Text,
    pub namespaced: bool,
}

impl Served {
    /// Empty for the core group.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// In all namespaces, if `namespace` is empty.
    pub fn path(&self, namespace: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let scope = if namespace.is_empty() { String::new() } else { format!("/namespaces/{}", escaped(namespace)) };
        format!("/{root}/{}{scope}/{}", self.api_version, self.plural)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    /// By group and kind, each at the version that the server puts first.
    served: BTreeMap<Text, BTreeMap<Text, Served>>,
    /// Groups that exist, but did not say what they serve.
    broken: BTreeSet<Text>,
    /// It took a request for each group, so it is seldom repeated.
    pub was_costly: bool,
}

impl Catalog {
    pub fn find(&self, group: &str, kind: &str) -> Option<&Served> {
        self.served.get(group)?.get(kind)
    }

    pub fn kinds_in(&self, group: &str) -> impl Iterator<Item = &Text> {
        self.served.get(group).into_iter().flat_map(BTreeMap::keys)
    }

    pub fn is_broken(&self, group: &str) -> bool {
        self.broken.contains(group)
    }

    fn add(&mut self, group: &str, version: &str, kind: Text, plural: Text, namespaced: bool) {
        let api_version = if group.is_empty() { version.into() } else { format!("{group}/{version}").into() };
        self.insert(Served { api_version, kind, plural, namespaced });
    }

    fn insert(&mut self, served: Served) {
        self.served.entry(served.group().into()).or_default().entry(served.kind.clone()).or_insert(served);
    }
}

/// The answer of `/api` or `/apis`: `items` if it is aggregated, else only the names of groups or versions.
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
    metadata: Named,
    versions: Vec<GroupVersion>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Named {
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct GroupVersion {
    version: Text,
    freshness: Text,
    resources: Option<Vec<Entry>>,
}

/// The first three fields are those of aggregated discovery, the others those of the older form.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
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

pub async fn discover(link: &Arc<Link>) -> Result<Arc<Catalog>, Trouble> {
    // A plugin that fails would otherwise run once for each of the requests below.
    link.client().await?;
    let patience = link.options.connect_timeout + Duration::from_secs(6);
    let index = |path| Call { accept: AGGREGATED, patience, ..Call::get(path) }.fetch::<Index>(link);
    let (core, others, ()) = tokio::try_join!(index("/api"), index("/apis"), identify(link))?;
    let (mut catalog, mut unread) = (Catalog::default(), Vec::new());
    for index in [core, others] {
        if index.items.is_none() && index.groups.is_none() && index.versions.is_none() {
            return Err(garbled());
        }
        for group in index.items.into_iter().flatten() {
            note_group(&mut catalog, group);
        }
        unread.extend(index.versions.into_iter().flatten().map(|version| (Text::default(), version)));
        for Group { name, versions, .. } in index.groups.into_iter().flatten() {
            // No platform reads Kubernetes' own groups, other than the core.
            if name.contains('.') && !name.ends_with(".k8s.io") {
                unread.extend(versions.into_iter().map(|version| (name.clone(), version.version)));
            }
        }
    }
    catalog.was_costly = !unread.is_empty();
    let reads: Vec<_> = unread.into_iter().map(|(group, version)| read_group(link, group, version)).collect();
    let groups: Vec<_> = futures::stream::iter(reads).buffered(8).collect().await;
    for group in groups {
        note_group(&mut catalog, group);
    }
    let catalog = Arc::new(catalog);
    link.set_catalog(Arc::clone(&catalog));
    Ok(catalog)
}

/// For a most recent read: a new catalog, plus whatever is being watched.
/// Discovery lacks CRDs for a moment after a server starts, and their kinds must not read as not installed.
pub async fn discover_with_watched(link: &Arc<Link>) -> Result<Arc<Catalog>, Trouble> {
    let mut catalog = Catalog::clone(&*discover(link).await?);
    for served in link.watched() {
        catalog.insert(served);
    }
    Ok(Arc::new(catalog))
}

/// The latest catalog, which a running feed keeps fresh.
pub async fn known(link: &Arc<Link>) -> Result<Arc<Catalog>, Trouble> {
    match link.catalog() {
        Some(catalog) => Ok(catalog),
        None => discover(link).await,
    }
}

async fn read_group(link: &Arc<Link>, name: Text, version: Text) -> Group {
    let path = if name.is_empty() { format!("/api/{version}") } else { format!("/apis/{name}/{version}") };
    let answer = Call { patience: link.options.connect_timeout, ..Call::get(&path) }.fetch(link).await;
    // An answer without a list of resources is some other document, and must not read as an empty group.
    let answer = answer.ok().filter(|answer: &GroupVersion| answer.resources.is_some());
    let answer = answer.unwrap_or_else(|| GroupVersion { freshness: "Stale".into(), ..GroupVersion::default() });
    Group { metadata: Named { name }, versions: vec![GroupVersion { version, ..answer }], ..Group::default() }
}

fn note_group(catalog: &mut Catalog, Group { metadata: Named { name: group }, versions, .. }: Group) {
    for GroupVersion { version, freshness, resources } in versions {
        if freshness == "Stale" {
            catalog.broken.insert(group.clone());
        }
        for entry in resources.into_iter().flatten() {
            match entry.response_kind {
                Some(ResponseKind { kind }) => {
                    catalog.add(&group, &version, kind, entry.resource, entry.scope != "Cluster");
                }
                // A subresource, such as `machines/status`, names its parent's kind.
                None if entry.name.contains('/') => {}
                None => catalog.add(&group, &version, entry.kind, entry.name, entry.namespaced),
            }
        }
    }
}

/// Asks once whom the server takes the user for. Older servers cannot say, and the kubeconfig's name stands in.
async fn identify(link: &Arc<Link>) -> Result<(), Trouble> {
    if link.identity.get().is_some() || link.catalog().is_some() {
        return Ok(());
    }
    let review = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"});
    let call = Call::post("/apis/authentication.k8s.io/v1/selfsubjectreviews", &review);
    let answer = Call { patience: link.options.connect_timeout, ..call }.fetch::<Value>(link).await.unwrap_or_default();
    if let Some(name) = answer["status"]["userInfo"]["username"].as_str() {
        link.identity.get_or_init(|| name.into());
    }
    Ok(())
}
