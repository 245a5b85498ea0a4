//! Decides which lists to read, from the platforms' kinds and the server's discovery.

use rustc_hash::FxHashSet;

use super::resources::{ApiResource, Discovery};
use super::{Options, url};
use crate::model::{PlatformName, Text};
use crate::platform::{self, plain};
use crate::store::{Event, Kind, ListKey, Need, Read, ResourceRef};

/// One list, and the API resource that it is read from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchTarget {
    pub key: ListKey,
    /// This is `None` if discovery does not offer the resource, as when its API group is unavailable.
    pub resource: Option<ApiResource>,
    /// How much verdicts depend on this list. It is the kind's `need`, except that a plain cluster needs its Nodes.
    pub need: Need,
    /// The selectors, as pairs of a query parameter and its value.
    pub selectors: Vec<(&'static str, Text)>,
    /// The namespace to read instead, if listing in all namespaces is forbidden.
    pub fallback: Option<Text>,
}

impl WatchTarget {
    /// Returns whether verdicts depend on this list.
    pub fn is_essential(&self) -> bool {
        self.need != Need::Detail
    }

    /// Returns the path with its selectors. It ends in `?` or `&`, so that parameters can be appended.
    pub fn query(&self, namespace: &str) -> String {
        let path = self.resource.as_ref().map(|resource| resource.path(namespace)).unwrap_or_default();
        let used = self.selectors.iter().filter(|(_, selector)| !selector.is_empty());
        used.fold(path + "?", |query, (name, selector)| format!("{query}{name}={}&", url::encode(selector)))
    }

    /// Returns the name of the only object that is read, if the kind's selector names one.
    pub fn object_name(&self) -> Option<&'static str> {
        self.key.kind.field_selector.strip_prefix("metadata.name=")
    }

    /// Names the list as kubectl would, such as `machines.cluster.x-k8s.io in team-a`.
    pub fn title(&self) -> String {
        let (name, group) = self.key.resource.split_once('.').unwrap_or((&self.key.resource, ""));
        let plural = self.resource.as_ref().map(|resource| resource.plural.as_str());
        let plural = plural.unwrap_or(if self.key.kind.name.is_empty() { name } else { self.key.kind.plural });
        let scope = self.key.namespace.non_empty().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        format!("{plural}{}{group}{scope}", if group.is_empty() { "" } else { "." })
    }
}

/// The kinds and namespaces that one live source reads. The plan grows as objects refer to further kinds.
#[derive(Debug)]
pub struct WatchPlan {
    kinds: Vec<&'static Kind>,
    /// The namespaces given with `-n`. If there are none, all namespaces are read.
    pub namespaces: Vec<Text>,
    fallback: Option<Text>,
    pub referenced: FxHashSet<ResourceRef>,
    /// The lists that are forbidden in all namespaces, and are read in `fallback` instead.
    pub fallen_back: FxHashSet<ListKey>,
    management_clusters: bool,
    /// Whether the server counts as a plain cluster.
    pub is_plain: bool,
    /// An object has shown that the server belongs to a platform whose verdicts do not need its Nodes.
    are_nodes_optional: bool,
}

impl WatchPlan {
    pub fn new(kinds: &[&'static Kind], options: &Options, context_namespace: Text) -> Self {
        let chosen = options.namespaces.iter().filter(|_| !options.all_namespaces);
        let mut namespaces: Vec<Text> = chosen.map(|name| name.as_str().into()).collect();
        namespaces.sort();
        namespaces.dedup();
        let fallback = (namespaces.is_empty() && !options.all_namespaces).then_some(context_namespace);
        let (referenced, fallen_back) = Default::default();
        let (kinds, management_clusters) = (kinds.to_vec(), options.management_clusters);
        let (is_plain, are_nodes_optional) = (false, false);
        Self { kinds, namespaces, fallback, referenced, fallen_back, management_clusters, is_plain, are_nodes_optional }
    }

    /// Decides whether the server is a plain cluster, and returns the event that adds or removes its root.
    ///
    /// Discovery lacks CRDs for a moment after a server starts, so the kinds that are `watched` count as served.
    pub fn classify(&mut self, discovery: &Discovery, watched: &[&Kind], address: &str) -> Option<Event> {
        let is_served = |kind: &Kind| may_exist(discovery, kind) || watched.contains(&kind);
        let is_plain =
            self.kinds.iter().any(|kind| plain::is_root(kind)) && plain::is_plain(&is_served, self.management_clusters);
        if std::mem::replace(&mut self.is_plain, is_plain) == is_plain {
            return None;
        }
        let (key, root) = plain::root(address)?;
        Some(if is_plain { Event::Apply(key, root) } else { Event::Delete(key, root.id()) })
    }

    /// Limits the plan to `namespace`, if one is given.
    pub fn within(self, namespace: Option<&str>) -> Self {
        match namespace {
            Some(namespace) => Self { namespaces: vec![namespace.into()], fallback: None, ..self },
            None => self,
        }
    }

    /// Adds the resources that the objects refer to, and returns whether the plan has changed.
    pub fn add_references(&mut self, events: &[Event]) -> bool {
        let before = (self.referenced.len(), self.are_nodes_optional);
        for event in events {
            if let Event::Apply(_, object) = event {
                self.referenced.extend(object.references());
                self.are_nodes_optional |= self.is_plain && plain::makes_nodes_optional(object);
            }
        }
        (self.referenced.len(), self.are_nodes_optional) != before
    }

    /// Returns the namespaces whose clusters are read. It is empty if all are read.
    pub fn effective_namespaces(&self) -> Vec<Text> {
        self.namespaces.iter().chain(self.fallback.iter().filter(|_| self.has_fallen_back())).cloned().collect()
    }

    /// Returns whether any root kind is read only in the context's namespace, because the others are forbidden.
    pub fn has_fallen_back(&self) -> bool {
        self.fallen_back.iter().any(|key| key.kind.need == Need::Root)
    }

    /// Returns the lists to read. Root kinds come first, so that rows appear at once.
    pub fn targets(&self, discovery: &Discovery) -> Vec<WatchTarget> {
        let may_exist = |kind: &&Kind| may_exist(discovery, kind);
        let named =
            self.kinds.iter().filter(|kind| matches!(kind.read, Read::Whole | Read::MetadataOnly | Read::Polled(_)));
        let named = named.filter(|kind| self.is_plain || !plain::is_only_for_plain(kind));
        let named = named.filter(|kind| kind.requires_any.is_empty() || kind.requires_any.iter().any(may_exist));
        let referenced = self.referenced.iter().map(|it| (it.kind, it.group.as_str(), it.name.as_str()));
        let resources = named.map(|kind| (*kind, kind.group, kind.name)).chain(referenced);
        let mut targets: Vec<_> =
            resources.flat_map(|(kind, group, name)| self.targets_for(discovery, kind, group, name)).collect();
        let mut seen = FxHashSet::default();
        targets.retain(|target| seen.insert(target.key.clone()));
        targets.sort_by_key(|target| (target.key.kind.need != Need::Root, !target.is_essential()));
        targets
    }

    /// Returns the widest lists that queries may ask for.
    pub fn on_demand_targets(&self, discovery: &Discovery) -> Vec<WatchTarget> {
        let kinds = self.kinds.iter().filter(|kind| kind.read == Read::OnDemand);
        kinds.flat_map(|kind| self.targets_for(discovery, kind, kind.group, kind.name)).collect()
    }

    fn targets_for(&self, discovery: &Discovery, kind: &'static Kind, group: &str, name: &str) -> Vec<WatchTarget> {
        let (key, resource) = (ListKey::new(kind, group, name), discovery.find(group, name));
        let is_essential_here = self.is_plain && !self.are_nodes_optional && plain::is_essential(kind);
        let target = |namespace: Text, fallback| WatchTarget {
            key: ListKey { namespace, ..key.clone() },
            resource: resource.cloned(),
            need: if is_essential_here { Need::Verdict } else { kind.need },
            selectors: vec![("fieldSelector", kind.field_selector.into())],
            fallback,
        };
        match resource {
            _ if matches!(kind.read, Read::Polled(_)) => vec![target(Text::default(), None)],
            None if !discovery.unavailable.contains(group) || name.is_empty() => Vec::new(),
            None | Some(ApiResource { namespaced: false, .. }) => vec![target(Text::default(), None)],
            _ if kind.in_all_namespaces || !kind.namespace.is_empty() => vec![target(kind.namespace.into(), None)],
            _ if self.fallen_back.contains(&key) => vec![target(self.fallback.clone().unwrap_or_default(), None)],
            _ if self.namespaces.is_empty() => vec![target(Text::default(), self.fallback.clone())],
            _ => {
                let home = Text::from(kind.home_namespace);
                let namespaces = self.namespaces.iter().chain(home.non_empty());
                namespaces.map(|namespace| target(namespace.clone(), None)).collect()
            }
        }
    }
}

/// Whether the server offers the kind, or cannot say because the kind's API group is unavailable.
fn may_exist(discovery: &Discovery, kind: &Kind) -> bool {
    discovery.find(kind.group, kind.name).is_some() || discovery.unavailable.contains(kind.group)
}

/// Returns the platforms whose root kinds are among `lists`. A kind that two platforms share counts for the more
/// general one, which is later in `platform::ALL`, because only the objects can tell the two apart.
pub fn platforms<'a>(lists: impl Iterator<Item = &'a ListKey>) -> Vec<PlatformName> {
    let owner = |kind| platform::ALL.iter().rev().find(|platform| platform.kinds().contains(&kind));
    let roots = lists.filter(|key| key.kind.need == Need::Root);
    let mut names: Vec<_> = roots.filter_map(|key| Some(owner(key.kind)?.name())).collect();
    names.sort();
    names.dedup();
    names
}

pub fn no_platform_message() -> Text {
    let roots = platform::kinds().iter().filter(|kind| kind.need == Need::Root && !plain::is_root(kind));
    let names: Vec<_> = roots.map(|kind| format!("{}.{}", kind.plural, kind.group)).collect();
    format!("it has no Nodes, and none of these kinds: {}", names.join(", ")).into()
}
