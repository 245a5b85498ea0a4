//! From the platforms' kinds and a server's catalog to the shelves that are read.

use rustc_hash::FxHashSet;

use super::Options;
use super::discovery::{Catalog, Served};
use super::transfer::escaped;
use crate::model::{PlatformName, Text};
use crate::platform;
use crate::store::{Event, Kind, ListKey, Need, Read, ResourceRef};

/// One shelf, and where its objects come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub list_key: ListKey,
    /// `None` while its group does not say what it serves.
    pub served: Option<Served>,
    pub label_selector: &'static str,
    /// Where to read instead, if all namespaces are forbidden.
    pub fallback: Option<Text>,
}

impl Target {
    /// Verdicts rest on it.
    pub fn is_essential(&self) -> bool {
        self.list_key.kind.need != Need::Detail
    }

    /// The path with the kind's selectors, to which further parameters are appended.
    pub fn query(&self, namespace: &str) -> String {
        let kind = self.list_key.kind;
        let selectors = [("labelSelector", self.label_selector), ("fieldSelector", kind.field_selector)];
        let path = self.served.as_ref().map(|served| served.path(namespace)).unwrap_or_default();
        let used = selectors.iter().filter(|(_, selector)| !selector.is_empty());
        used.fold(path + "?", |query, (name, selector)| format!("{query}{name}={}&", escaped(selector)))
    }

    /// The one object that is read, if the kind's selector names one.
    pub fn object_name(&self) -> Option<&'static str> {
        self.list_key.kind.field_selector.strip_prefix("metadata.name=")
    }

    /// As kubectl names it: `machines.cluster.x-k8s.io in team-a`.
    pub fn title(&self) -> String {
        let (name, group) = self.list_key.resource.split_once('.').unwrap_or((&self.list_key.resource, ""));
        let plural = self.served.as_ref().map(|served| served.plural.as_str());
        let plural =
            plural.unwrap_or(if self.list_key.kind.name.is_empty() { name } else { self.list_key.kind.plural });
        let scope = self.list_key.namespace.non_empty().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
        format!("{plural}{}{group}{scope}", if group.is_empty() { "" } else { "." })
    }
}

/// What a feed reads. It grows as objects want further kinds.
#[derive(Debug)]
pub struct Plan {
    kinds: Vec<&'static Kind>,
    /// All of them, if there are none.
    namespaces: Vec<Text>,
    fallback: Option<Text>,
    pub wanted: FxHashSet<ResourceRef>,
    /// Shelves over all namespaces that proved forbidden, where the fallback is not.
    pub narrowed: FxHashSet<ListKey>,
}

impl Plan {
    pub fn new(kinds: &[&'static Kind], options: &Options, own_namespace: Text) -> Self {
        let chosen = options.namespaces.iter().filter(|_| !options.all_namespaces);
        let mut namespaces: Vec<Text> = chosen.map(|name| name.as_str().into()).collect();
        namespaces.sort();
        namespaces.dedup();
        let fallback = (namespaces.is_empty() && !options.all_namespaces).then_some(own_namespace);
        Self {
            kinds: kinds.to_vec(),
            namespaces,
            fallback,
            wanted: FxHashSet::default(),
            narrowed: FxHashSet::default(),
        }
    }

    pub fn within(self, namespace: Option<&str>) -> Self {
        match namespace {
            Some(namespace) => Self { namespaces: vec![namespace.into()], fallback: None, ..self },
            None => self,
        }
    }

    /// Says whether the objects want a kind that is not read yet.
    pub fn note_wants(&mut self, events: &[Event]) -> bool {
        let known = self.wanted.len();
        for event in events {
            if let Event::Apply(_, object) = event {
                self.wanted.extend(object.references());
            }
        }
        self.wanted.len() > known
    }

    /// The namespaces given with `-n`.
    pub fn chosen_namespaces(&self) -> &[Text] {
        &self.namespaces
    }

    /// The namespaces whose clusters are read, where that is not all of them.
    pub fn namespaces(&self) -> Vec<Text> {
        self.namespaces.iter().chain(self.fallback.iter().filter(|_| self.has_fallen_back())).cloned().collect()
    }

    /// Whether some kind of cluster is read only in the context's own namespace, because the others are forbidden.
    pub fn has_fallen_back(&self) -> bool {
        self.narrowed.iter().any(|list_key| list_key.kind.need == Need::Root)
    }

    /// Roots come first, so that rows appear at once.
    pub fn targets(&self, catalog: &Catalog) -> Vec<Target> {
        let may_exist = |kind: &&Kind| may_exist(catalog, kind);
        let named = self.kinds.iter().filter(|kind| matches!(kind.read, Read::Whole | Read::MetadataOnly));
        let named = named.filter(|kind| kind.requires_any.is_empty() || kind.requires_any.iter().any(may_exist));
        let wanted = self.wanted.iter().map(|wanted| (wanted.kind, wanted.group.as_str(), wanted.name.as_str()));
        let resources = named.map(|kind| (*kind, kind.group, kind.name)).chain(wanted);
        let mut targets: Vec<_> =
            resources.flat_map(|(kind, group, name)| self.lists(catalog, kind, group, name)).collect();
        let mut met = FxHashSet::default();
        targets.retain(|target| met.insert(target.list_key.clone()));
        targets.sort_by_key(|target| (target.list_key.kind.need != Need::Root, !target.is_essential()));
        targets
    }

    fn lists(&self, catalog: &Catalog, kind: &'static Kind, group: &str, name: &str) -> Vec<Target> {
        let (list_key, served) = (ListKey::new(kind, group, name), catalog.find(group, name));
        let target = |namespace: Text, fallback| Target {
            list_key: ListKey { namespace, ..list_key.clone() },
            served: served.cloned(),
            label_selector: (kind.label_selector)(&|other| may_exist(catalog, other)),
            fallback,
        };
        match served {
            _ if matches!(kind.read, Read::Polled(_)) => vec![target(Text::default(), None)],
            None if !catalog.is_broken(group) || name.is_empty() => Vec::new(),
            None | Some(Served { namespaced: false, .. }) => vec![target(Text::default(), None)],
            _ if !kind.namespace.is_empty() => vec![target(kind.namespace.into(), None)],
            _ if self.narrowed.contains(&list_key) => vec![target(self.fallback.clone().unwrap_or_default(), None)],
            _ if self.namespaces.is_empty() => vec![target(Text::default(), self.fallback.clone())],
            _ => {
                let home = Text::from(kind.home_namespace);
                self.namespaces
                    .iter()
                    .chain(home.non_empty())
                    .map(|namespace| target(namespace.clone(), None))
                    .collect()
            }
        }
    }
}

fn may_exist(catalog: &Catalog, kind: &Kind) -> bool {
    catalog.find(kind.group, kind.name).is_some() || catalog.is_broken(kind.group)
}

/// A root that two platforms share counts for the more general one, since only its objects can tell them apart.
pub fn platforms<'a>(lists: impl Iterator<Item = &'a ListKey>) -> Vec<PlatformName> {
    let owner = |kind| platform::ALL.iter().rev().find(|platform| platform.kinds().contains(&kind));
    let roots = lists.filter(|list_key| list_key.kind.need == Need::Root);
    let mut names: Vec<_> = roots.filter_map(|list_key| Some(owner(list_key.kind)?.name())).collect();
    names.sort();
    names.dedup();
    names
}

/// For a server with no platform.
pub fn sought() -> Text {
    let roots = platform::kinds().iter().filter(|kind| kind.need == Need::Root);
    let names: Vec<_> = roots.map(|kind| format!("{}.{}", kind.plural, kind.group)).collect();
    format!("it serves none of the kinds that were sought: {}", names.join(", ")).into()
}
