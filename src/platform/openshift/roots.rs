//! Which objects make one cluster, and its name. A live source is one cluster; files hold one for each root folder.

use std::collections::{BTreeMap, BTreeSet};

use super::objects::{CLUSTER_VERSIONS, ClusterVersion, EVERY, INFRASTRUCTURES, Infrastructure, UPGRADE_CONFIGS};
use super::upgrade_config::UpgradeConfig;
use crate::model::{SourceState, Text};
use crate::store::{Found, Kind, Object, Objects, Resource, Shelf};

/// An object and its file.
type Placed<'a, R> = (&'a str, &'a R);

/// A file's folder, less the tree in which a must-gather files objects.
fn home(place: &str) -> &str {
    let folder = place.rsplit_once('/').map_or("", |(folder, _)| folder);
    let above = folder.split('/').take_while(|part| !["cluster-scoped-resources", "namespaces"].contains(part));
    &folder[..above.map(|part| part.len() + 1).sum::<usize>().saturating_sub(1)]
}

/// The nearest of `roots` that a file lies in or below.
fn owner<'a>(roots: &BTreeSet<&str>, place: &'a str) -> Option<&'a str> {
    let parent =
        |folder: &&'a str| (!folder.is_empty()).then(|| folder.rsplit_once('/').map_or("", |(above, _)| above));
    std::iter::successors(Some(home(place)), parent).find(|folder| roots.contains(folder))
}

/// One cluster's share of a source.
pub struct Root<'a> {
    pub name: Text,
    pub version: Option<&'a ClusterVersion>,
    /// By namespace, then name.
    pub configs: Vec<&'a UpgradeConfig>,
    /// `None` where the folder holds several clusters, so that no other object can be told to be this one's.
    folder: Option<&'a str>,
    folders: BTreeSet<&'a str>,
}

impl<'a> Root<'a> {
    /// `None` unless `root` is the object that stands for its cluster.
    pub fn of(root: &'a Object, objects: &Objects<'a>) -> Option<Self> {
        if ![&CLUSTER_VERSIONS, &UPGRADE_CONFIGS].contains(&root.kind) {
            return None;
        }
        let mut versions = with_root::<ClusterVersion>(&CLUSTER_VERSIONS, root, objects);
        versions.retain(|(_, version)| !version.keys().is_empty());
        let configs = with_root::<UpgradeConfig>(&UPGRADE_CONFIGS, root, objects);
        let mut folders: BTreeSet<_> = versions.iter().map(|(place, _)| home(place)).collect();
        let alone: Vec<_> = configs.iter().filter(|(place, _)| owner(&folders, place).is_none()).collect();
        folders.extend(alone.into_iter().map(|(place, _)| home(place)));

        let folder = owner(&folders, &root.place)?;
        let versions = by_folder_and_id(versions);
        let own_versions = versions.get(folder);
        let version = match root.get::<ClusterVersion>() {
            Some(version) => Some(*own_versions?.values().find(|kept| std::ptr::eq(**kept, version))?),
            None if own_versions.is_some() => return None,
            None => None,
        };
        let is_shared = own_versions.is_some_and(|versions| versions.len() > 1);
        let mut found = Self {
            name: Text::default(),
            version,
            configs: Vec::new(),
            folder: (!is_shared).then_some(folder),
            folders,
        };
        found.configs = found.keep_own(configs);
        if version.is_none() && !std::ptr::eq(found.config()?, root.get()?) {
            return None;
        }
        found.name = found.unique_name(folder, &versions, objects);
        Some(found)
    }

    /// The one that the operator reads. Another serves only where there is nothing else to go by.
    pub fn config(&self) -> Option<&'a UpgradeConfig> {
        let managed = self.configs.iter().find(|config| config.is_managed());
        managed.or(self.configs.first().filter(|_| self.version.is_none())).copied()
    }

    /// This cluster's objects of a kind, by namespace and name. Empty if the kind is not visible.
    pub fn all<R: Resource>(&self, kind: &'static Kind, objects: &Objects<'a>) -> Vec<&'a R> {
        self.keep_own(placed(objects.list(kind, EVERY).unwrap_or_default()))
    }

    /// An object that comes twice counts once: the last in path order.
    fn keep_own<R: Resource>(&self, all: Vec<Placed<'a, R>>) -> Vec<&'a R> {
        let is_own = |(place, _): &Placed<R>| self.folder.is_some() && owner(&self.folders, place) == self.folder;
        let by_name = all.into_iter().filter(is_own).map(|(_, it)| ((&it.meta().namespace, &it.meta().name), it));
        by_name.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    fn unique_name(&self, folder: &str, versions: &Versions, objects: &Objects<'a>) -> Text {
        let source = objects.source();
        let infrastructures: BTreeMap<_, _> = placed(objects.peek::<Infrastructure>(&INFRASTRUCTURES, EVERY))
            .into_iter()
            .filter_map(|(place, it)| Some((owner(&self.folders, place)?, &it.status.infrastructure_name)))
            .collect();
        let name_of = |folder: &str, id: &str| -> Text {
            let is_shared = versions.get(folder).is_some_and(|versions| versions.len() > 1);
            let given = infrastructures.get(folder).filter(|_| !is_shared).map_or("", |name| name.as_str());
            let context = if source.state == SourceState::File { "" } else { source.name.as_str() };
            let names = [given, context, id, folder.rsplit('/').next().unwrap_or_default(), &source.folder];
            names.into_iter().find(|name| !name.is_empty()).unwrap_or(&source.name).into()
        };
        let name = name_of(folder, self.version.map_or("", |version| &version.spec.cluster_id));
        let is_taken = self.folders.iter().filter(|other| **other != folder).any(|other| match versions.get(other) {
            Some(ids) => ids.keys().any(|id| name_of(other, id) == name),
            None => name_of(other, "") == name,
        });
        if is_taken { format!("{name}@{}", if folder.is_empty() { "." } else { folder }).into() } else { name }
    }
}

/// The last ClusterVersion of each folder and `clusterID`.
type Versions<'a> = BTreeMap<&'a str, BTreeMap<&'a str, &'a ClusterVersion>>;

fn by_folder_and_id<'a>(all: impl IntoIterator<Item = Placed<'a, ClusterVersion>>) -> Versions<'a> {
    let mut versions = Versions::new();
    for (place, version) in all {
        versions.entry(home(place)).or_default().insert(&version.spec.cluster_id, version);
    }
    versions
}

fn placed<R>(found: Vec<Found<'_, R>>) -> Vec<Placed<'_, R>> {
    found.into_iter().map(|found| (found.place.as_str(), found.resource)).collect()
}

/// A root that is damaged or has become forbidden is in no list, and still stands for its cluster.
fn with_root<'a, R: Resource>(kind: &'static Kind, root: &'a Object, objects: &Objects<'a>) -> Vec<Placed<'a, R>> {
    let mut all = placed(objects.peek(kind, EVERY));
    let missing = root.get().filter(|root| !all.iter().any(|(_, other)| std::ptr::eq::<R>(*other, *root)));
    all.extend(missing.map(|missing| (root.place.as_str(), missing)));
    all
}

/// Keeps apart each ClusterVersion of a file that holds several clusters, and says if a folder holds several.
pub fn review(objects: &mut [(Shelf, Object)]) -> Option<Text> {
    let mut first_ids: BTreeMap<Text, Text> = BTreeMap::new();
    for (_, object) in &mut *objects {
        let Some(id) = object.get::<ClusterVersion>().map(|version| version.spec.cluster_id.clone()) else { continue };
        if *first_ids.entry(object.place.clone()).or_insert_with(|| id.clone()) != id {
            object.place = format!("{} ({})", object.place, id.replace('/', "")).into();
        }
    }
    let versions = by_folder_and_id(objects.iter().filter_map(|(_, it)| Some((it.place.as_str(), it.get()?))));
    let (folder, ids) = versions.into_iter().find(|(_, ids)| ids.len() > 1)?;
    let folder = if folder.is_empty() { "one folder" } else { folder };
    let remedy = "each is shown from its ClusterVersion alone, so give each cluster a folder of its own";
    Some(format!("{folder} holds ClusterVersions with {} different clusterIDs: {remedy}", ids.len()).into())
}
