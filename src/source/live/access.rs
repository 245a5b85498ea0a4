//! Reports what a context's server offers, and which permissions its user lacks there.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::connection::Connection;
use super::context::Context;
use super::discovery::discover;
use super::error::Result;
use super::namespaces;
use super::plan::{self, WatchTarget};
use super::request::ApiRequest;
use super::resources::Discovery;
use crate::model::{PlatformName, Text};
use crate::platform::check_kinds::{self, REQUEST_COUNTS};
use crate::platform::{self, plain};
use crate::source::{ApiError, Server};
use crate::store::{Event, Kind, Need, Read, ResourceRef};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessReport {
    pub kubernetes_version: Option<Text>,
    pub platforms: Vec<PlatformName>,
    /// Warnings about unavailable API groups, missing namespaces, and a server without any known platform.
    pub warnings: Vec<Text>,
    pub resources: Vec<ResourceAccess>,
    /// The name that RBAC knows the user by, if the server reports it.
    #[serde(skip)]
    pub subject: Option<Text>,
    /// Whether an API that verdicts depend on is unavailable, or a namespace given with `-n` does not exist.
    #[serde(skip)]
    pub has_outage: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceAccess {
    #[serde(skip)]
    pub kind: &'static Kind,
    #[serde(skip)]
    pub need: Need,
    pub group: Text,
    pub version: Text,
    pub resource: Text,
    /// This is `None` for all namespaces.
    pub namespace: Option<Text>,
    /// The object's name, if only one object is read.
    pub name: Option<Text>,
    pub missing_verbs: Vec<&'static str>,
}

impl ResourceAccess {
    /// Whether `resource` is a path such as `/metrics`, which RBAC calls a non-resource URL.
    pub fn is_url(&self) -> bool {
        self.resource.starts_with('/')
    }
}

impl Context {
    /// Checks the permissions for each kind that would be read. `verbs` returns the verbs to check for a kind.
    pub async fn access_report(
        &self,
        verbs: impl Fn(&Kind) -> &'static [&'static str],
    ) -> Result<AccessReport, ApiError> {
        let discovery = discover(&self.connection).await?;
        let mut plan = self.plan(platform::kinds());
        // The roots show which further kinds they refer to, and whether only the context's namespace is allowed.
        let roots: Vec<_> = platform::kinds().iter().copied().filter(|kind| kind.need == Need::Root).collect();
        let mut namespace = None;
        for event in self.read(&roots, None).await? {
            match event {
                Event::Apply(_, object) => plan.referenced.extend(object.references()),
                Event::ListRemoved(_) => namespace = Some(self.connection.namespace()),
                Event::ListFailed(..) => plan.referenced.extend(possible_references(&discovery)),
                _ => {}
            }
        }
        plan.classify(&discovery, &[], "");
        let (chosen, is_plain) = (plan.namespaces.clone(), plan.is_plain);
        if is_plain {
            // An object that is read by its name, such as `shoot-info`, can make Nodes optional.
            let named: Vec<_> = platform::kinds().iter().copied().filter(|kind| !kind.namespace.is_empty()).collect();
            plan.add_references(&self.read(&named, None).await?);
        }
        let on_demand = plan.on_demand_targets(&discovery);
        let mut targets = plan.within(namespace.as_deref()).targets(&discovery);
        let mut platforms = plan::platforms(targets.iter().map(|target| &target.key));
        // Pods are only read from a server that is itself a cluster in view, not from one that manages others.
        let is_cluster =
            is_plain || platforms.iter().filter_map(|name| platform::by_name(*name)).any(|it| !it.has_namespaces());
        if is_cluster {
            targets.extend(on_demand);
        }
        let missing =
            namespaces::missing(&self.connection, if platforms.is_empty() { &[] } else { &chosen }, &[]).await;
        let listed = targets.iter().filter(|target| !matches!(target.key.kind.read, Read::Polled(_)));
        let (available, broken): (Vec<_>, Vec<_>) = listed.partition(|target| target.resource.is_some());
        let outages = broken.iter().map(|target| format!("the API of {} is unavailable", target.title()).into());
        let reviews: Vec<_> = available.iter().map(|it| review(&self.connection, it, verbs(it.key.kind))).collect();
        let mut warnings: Vec<_> = outages.chain(missing.iter().map(namespaces::warning)).collect();
        platforms.extend(is_plain.then_some(plain::PLATFORM));
        if platforms.is_empty() {
            warnings.push(plan::no_platform_message());
        }
        let mut resources: Vec<_> = futures::stream::iter(reviews).buffered(4).try_collect().await?;
        if is_cluster {
            resources.extend(review_check(&self.connection, &discovery).await?);
        }
        Ok(AccessReport {
            kubernetes_version: self.version().await.unwrap_or_default(),
            warnings,
            platforms,
            subject: self.connection.username.get().cloned(),
            has_outage: !missing.is_empty() || broken.iter().any(|target| target.is_essential()),
            resources,
        })
    }
}

/// Returns every resource that unreadable roots could refer to, so that one grant of permissions is enough.
fn possible_references(discovery: &Discovery) -> impl Iterator<Item = ResourceRef> {
    platform::kinds().iter().filter(|kind| kind.read == Read::WhenReferenced).flat_map(|&kind| {
        let names =
            discovery.kinds_in(kind.group).filter(|name| **name == kind.name || (kind.could_decode)(kind.group, name));
        names.map(move |name| ResourceRef { kind, group: kind.group.into(), name: name.clone() })
    })
}

async fn review(connection: &Arc<Connection>, target: &WatchTarget, verbs: &[&'static str]) -> Result<ResourceAccess> {
    let kind = target.key.kind;
    let (api_version, plural) = target.resource.as_ref().map_or(("", ""), |it| (&it.api_version, &it.plural));
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let access = ResourceAccess {
        kind,
        need: target.need,
        group: group.into(),
        version: version.into(),
        resource: plural.into(),
        namespace: target.key.namespace.non_empty().cloned(),
        name: target.object_name().map(Text::new),
        missing_verbs: Vec::new(),
    };
    with_missing_verbs(connection, access, verbs).await
}

/// Reviews what `check` reads in all namespaces besides the kinds of the plan.
async fn review_check(connection: &Arc<Connection>, discovery: &Discovery) -> Result<Vec<ResourceAccess>> {
    // The others are built in, although discovery may leave them out.
    let is_served = |kind: &Kind| *kind != REQUEST_COUNTS || discovery.find(kind.group, kind.name).is_some();
    let reviews = check_kinds::READ_BY_CHECK.iter().filter(|kind| is_served(kind)).map(|&kind| {
        let (group, version, resource) = (kind.group.into(), "v1".into(), kind.plural.into());
        let access = ResourceAccess {
            kind,
            need: Need::Detail,
            group,
            version,
            resource,
            namespace: None,
            name: None,
            missing_verbs: Vec::new(),
        };
        let verbs = if access.is_url() { &["get"] } else { &["list"] };
        with_missing_verbs(connection, access, verbs)
    });
    futures::future::try_join_all(reviews).await
}

async fn with_missing_verbs(
    connection: &Arc<Connection>,
    mut access: ResourceAccess,
    verbs: &[&'static str],
) -> Result<ResourceAccess> {
    for verb in verbs {
        let ResourceAccess { group, resource, namespace, name, .. } = &access;
        let spec = if access.is_url() {
            json!({"nonResourceAttributes": {"path": resource, "verb": verb}})
        } else {
            json!({"resourceAttributes": {"group": group, "resource": resource, "namespace": namespace, "name": name, "verb": verb}})
        };
        let review = json!({"spec": spec});
        let request = ApiRequest::post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review);
        if request.fetch::<Value>(connection).await?["status"]["allowed"] != true {
            access.missing_verbs.push(verb);
        }
    }
    Ok(access)
}
