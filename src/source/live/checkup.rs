//! What a context's server has, and which rights its user lacks there.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use serde_json::{Value, json};

use super::discovery::{self, Catalog};
use super::link::Link;
use super::plan::{self, Target};
use super::transfer::Call;
use super::trouble::Trouble;
use super::{Context, namespaces};
use crate::model::{PlatformName, Text};
use crate::platform;
use crate::source::{ApiError, Server};
use crate::store::{Event, Kind, Need, Read, ResourceRef};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessReport {
    pub kubernetes_version: Option<Text>,
    pub platforms: Vec<PlatformName>,
    /// Groups that do not answer, and the like.
    pub warnings: Vec<Text>,
    pub resources: Vec<ResourceAccess>,
    /// The name that RBAC knows the user by, if the server tells it.
    #[serde(skip)]
    pub subject: Option<Text>,
    /// An API that verdicts rest on is unavailable, or a namespace that was asked for does not exist.
    #[serde(skip)]
    pub has_outage: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ResourceAccess {
    #[serde(skip)]
    pub kind: &'static Kind,
    pub group: Text,
    pub version: Text,
    pub resource: Text,
    /// `None` for all namespaces.
    pub namespace: Option<Text>,
    /// The one object that is read, if there is only one.
    pub name: Option<Text>,
    pub missing_verbs: Vec<&'static str>,
}

impl Context {
    /// `verbs` says which rights to ask about for a kind.
    pub async fn access_report(
        &self,
        verbs: impl Fn(&Kind) -> &'static [&'static str],
    ) -> Result<AccessReport, ApiError> {
        let catalog = discovery::discover(&self.link).await?;
        let version = Call::get("/version").fetch::<Value>(&self.link).await.unwrap_or_default();
        let mut plan = self.plan(platform::kinds());
        // The roots show which further kinds they want, and whether only the context's namespace is open.
        let roots: Vec<_> = platform::kinds().iter().copied().filter(|kind| kind.need == Need::Root).collect();
        let mut namespace = None;
        for event in self.read(&roots, None).await? {
            match event {
                Event::Apply(_, object) => plan.wanted.extend(object.references()),
                Event::ListRemoved(_) => namespace = Some(self.link.namespace()),
                Event::ListFailed(..) => plan.wanted.extend(likely_wanted(&catalog)),
                _ => {}
            }
        }
        let chosen = plan.chosen_namespaces().to_vec();
        let targets = plan.within(namespace.as_deref()).targets(&catalog);
        let platforms = plan::platforms(targets.iter().map(|target| &target.list_key));
        let missing =
            if platforms.is_empty() { Vec::new() } else { namespaces::missing(&self.link, &chosen, &[]).await };
        let listed = targets.iter().filter(|target| !matches!(target.list_key.kind.read, Read::Polled(_)));
        let (served, broken): (Vec<&Target>, Vec<_>) = listed.partition(|target| target.served.is_some());
        let unavailable = broken.iter().map(|target| format!("the API of {} is unavailable", target.title()).into());
        let reviews: Vec<_> =
            served.iter().map(|target| access(&self.link, target, verbs(target.list_key.kind))).collect();
        let warnings = unavailable.chain(missing.iter().map(namespaces::warning));
        Ok(AccessReport {
            kubernetes_version: version["gitVersion"].as_str().and_then(|version| Text::new(version).as_version()),
            warnings: warnings.chain(platforms.is_empty().then(plan::sought)).collect(),
            platforms,
            subject: self.link.identity.get().cloned(),
            has_outage: !missing.is_empty() || broken.iter().any(|target| target.is_essential()),
            resources: futures::stream::iter(reviews).buffered(4).try_collect().await?,
        })
    }
}

/// What roots that cannot be read may turn out to want, so that one grant is enough.
fn likely_wanted(catalog: &Catalog) -> impl Iterator<Item = ResourceRef> {
    platform::kinds().iter().filter(|kind| kind.read == Read::WhenReferenced).flat_map(|&kind| {
        let names =
            catalog.kinds_in(kind.group).filter(|name| **name == kind.name || (kind.could_decode)(kind.group, name));
        names.map(move |name| ResourceRef { kind, group: kind.group.into(), name: name.clone() })
    })
}

async fn access(link: &Arc<Link>, target: &Target, verbs: &[&'static str]) -> Result<ResourceAccess, Trouble> {
    let kind = target.list_key.kind;
    let (api_version, plural) = target.served.as_ref().map_or(("", ""), |served| (&served.api_version, &served.plural));
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let mut access = ResourceAccess {
        kind,
        group: group.into(),
        version: version.into(),
        resource: plural.into(),
        namespace: target.list_key.namespace.non_empty().cloned(),
        name: target.object_name().map(Text::new),
        missing_verbs: Vec::new(),
    };
    for verb in verbs {
        let ResourceAccess { namespace, name, .. } = &access;
        let attributes =
            json!({"group": group, "resource": plural, "namespace": namespace, "name": name, "verb": verb});
        let review = json!({"spec": {"resourceAttributes": attributes}});
        let call = Call::post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", &review);
        if call.fetch::<Value>(link).await?["status"]["allowed"] != true {
            access.missing_verbs.push(verb);
        }
    }
    Ok(access)
}
