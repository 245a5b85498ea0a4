//! Assigns the objects from files to clusters by their folders, since object names repeat between clusters.
//!
//! A *root folder* holds a ClusterVersion, or an UpgradeConfig that is not below another root folder.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::node::Node;
use super::objects::{ClusterVersion, ConfigPool, Event, Infrastructure, MachineConfig, Operator};
use super::upgrade_config::{ConfigMap, UpgradeConfig};
use crate::model::Text;
use crate::store::{ListKey, Object, Resource};

/// Which cluster an object from a file belongs to. A live object has none, since its source is one cluster.
#[derive(Debug, Default, PartialEq)]
pub struct Filing {
    /// What all objects of that cluster are filed under. `None` for an object of no cluster.
    pub key: Option<Text>,
    /// Only for an object that may stand for its cluster.
    pub name: Option<Name>,
    /// Its folder holds other clusters too.
    pub shares_folder: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Name {
    Known(Text),
    /// That of the source's own folder, unless it is among these names of other clusters.
    OfSource(Vec<Text>),
}

pub fn filing(object: &Object) -> Option<&OnceLock<Filing>> {
    (object.get::<ClusterVersion>().map(|it| &it.filing))
        .or_else(|| object.get::<UpgradeConfig>().map(|it| &it.filing))
        .or_else(|| object.get::<Infrastructure>().map(|it| &it.filing))
        .or_else(|| object.get::<Operator>().map(|it| &it.filing))
        .or_else(|| object.get::<ConfigPool>().map(|it| &it.filing))
        .or_else(|| object.get::<MachineConfig>().map(|it| &it.filing))
        .or_else(|| object.get::<Node>().map(|it| &it.filing))
        .or_else(|| object.get::<ConfigMap>().map(|it| &it.filing))
        .or_else(|| object.get::<Event>().map(|it| &it.filing))
}

/// Returns a file's folder, without the subfolders in which a must-gather stores objects.
fn home(place: &str) -> &str {
    let folder = place.rsplit_once('/').map_or("", |(folder, _)| folder);
    let above = folder.split('/').take_while(|part| !["cluster-scoped-resources", "namespaces"].contains(part));
    &folder[..above.map(|part| part.len() + 1).sum::<usize>().saturating_sub(1)]
}

/// The root folders, each with the last ClusterVersion of each `clusterID` in it.
struct Roots<'a>(BTreeMap<&'a str, BTreeMap<&'a str, &'a ClusterVersion>>);

/// Identifies a cluster by its root folder, and also by its `clusterID` if the folder holds several clusters.
type Seat<'a> = (&'a str, Option<&'a str>);

impl<'a> Roots<'a> {
    fn find(objects: &'a [(ListKey, Object)]) -> Self {
        let mut roots = Self(BTreeMap::new());
        for (place, version) in those::<ClusterVersion>(objects) {
            roots.0.entry(home(place)).or_default().insert(&version.spec.cluster_id, version);
        }
        let alone: Vec<_> = those::<UpgradeConfig>(objects).filter(|(place, _)| roots.owner(place).is_none()).collect();
        roots.0.extend(alone.into_iter().map(|(place, _)| (home(place), BTreeMap::new())));
        roots
    }

    /// Returns the nearest root folder above a file.
    fn owner(&self, place: &'a str) -> Option<&'a str> {
        let parent = |folder: &&'a str| (!folder.is_empty()).then(|| folder.rsplit_once('/').map_or("", |it| it.0));
        std::iter::successors(Some(home(place)), parent).find(|folder| self.0.contains_key(folder))
    }

    /// In a folder with several clusters, only the ClusterVersions can be assigned.
    fn seat(&self, object: &'a Object) -> Option<Seat<'a>> {
        let folder = self.owner(&object.path)?;
        if self.0.get(folder)?.len() <= 1 {
            return Some((folder, None));
        }
        Some((folder, Some(&object.get::<ClusterVersion>()?.spec.cluster_id)))
    }

    fn may_stand(&self, object: &Object, folder: &str) -> bool {
        let Some(versions) = self.0.get(folder) else { return false };
        match object.get::<ClusterVersion>() {
            Some(version) => versions.values().any(|last| std::ptr::eq(*last, version)),
            None => versions.is_empty() && object.get::<UpgradeConfig>().is_some(),
        }
    }

    fn names(&self, objects: &'a [(ListKey, Object)]) -> BTreeMap<Seat<'a>, Name> {
        let given: BTreeMap<_, _> = those::<Infrastructure>(objects)
            .filter_map(|(place, it)| Some((self.owner(place)?, it.status.infrastructure_name.as_str())))
            .collect();
        let mut names = Vec::new();
        for (&folder, versions) in &self.0 {
            let first_of = |names: [&'a str; 2]| {
                names.into_iter().find(|name| !name.is_empty()).or(folder.rsplit('/').next()).unwrap_or_default()
            };
            if versions.len() > 1 {
                names.extend(versions.keys().map(|&id| ((folder, Some(id)), first_of([id, ""]))));
            } else {
                let (given, id) = (given.get(folder).unwrap_or(&""), versions.keys().next().unwrap_or(&""));
                names.push(((folder, None), first_of([given, id])));
            }
        }
        let mut seen = BTreeSet::new();
        let repeated: BTreeSet<_> = names.iter().map(|(_, name)| *name).filter(|name| !seen.insert(*name)).collect();
        let unique = |folder: &str, name: &str| match name {
            "" => Name::OfSource(seen.iter().map(|&other| other.into()).collect()),
            _ if repeated.contains(name) => {
                Name::Known(format!("{name}@{}", if folder.is_empty() { "." } else { folder }).into())
            }
            _ => Name::Known(name.into()),
        };
        names.iter().map(|&(seat, name)| (seat, unique(seat.0, name))).collect()
    }
}

fn those<R: Resource>(objects: &[(ListKey, Object)]) -> impl Iterator<Item = (&str, &R)> {
    let all = objects.iter().filter_map(|(_, object)| Some((object.path.as_str(), object.get::<R>()?)));
    all.filter(|(_, resource)| !resource.keys().is_empty())
}

/// Sets each object's [`Membership`]. Returns a warning if a folder holds several clusters or lacks a needed kind.
pub fn review(objects: &mut [(ListKey, Object)]) -> Option<Text> {
    keep_versions_apart(objects);
    let roots = Roots::find(objects);
    let names = roots.names(objects);
    for (object, cell) in objects.iter().filter_map(|(_, object)| Some((object, filing(object)?))) {
        let filed = |seat @ (folder, id): Seat| Filing {
            key: Some(format!("{folder}//{}", id.unwrap_or_default()).into()),
            name: names.get(&seat).filter(|_| roots.may_stand(object, folder)).cloned(),
            shares_folder: id.is_some(),
        };
        cell.get_or_init(|| roots.seat(object).map(filed).unwrap_or_default());
    }
    let Some((folder, ids)) = roots.0.iter().find(|(_, ids)| ids.len() > 1) else { return left_out(&roots, objects) };
    let folder = if folder.is_empty() { "one folder" } else { folder };
    let remedy = "each is shown from its ClusterVersion alone, so give each cluster a folder of its own";
    Some(format!("{folder} holds ClusterVersions with {} different clusterIDs: {remedy}", ids.len()).into())
}

/// Returns a warning for the first cluster whose files lack its pools or their configs.
fn left_out<'a>(roots: &Roots<'a>, objects: &'a [(ListKey, Object)]) -> Option<Text> {
    let owners = |holds: fn(&Object) -> bool| -> BTreeSet<_> {
        objects.iter().filter(|(_, it)| holds(it)).filter_map(|(_, it)| roots.owner(&it.path)).collect()
    };
    let hosted = owners(|it| it.get().is_some_and(Infrastructure::is_hosted));
    let needed = [
        ("MachineConfigPools", owners(|it| it.get::<ConfigPool>().is_some())),
        ("MachineConfigs", owners(|it| it.get::<MachineConfig>().is_some())),
    ];
    roots.0.keys().filter(|folder| !hosted.contains(*folder)).find_map(|folder| {
        let missing: Vec<_> = needed.iter().filter(|(_, has)| !has.contains(folder)).map(|(kind, _)| *kind).collect();
        let files = if folder.is_empty() { "the files".to_owned() } else { format!("the files in {folder}") };
        let remedy = "add them to see which release the nodes run";
        (!missing.is_empty()).then(|| format!("{files} hold no {}: {remedy}", missing.join(" or ")).into())
    })
}

/// Gives each cluster's ClusterVersion its own path. All are named `version`, so they would replace each other.
fn keep_versions_apart(objects: &mut [(ListKey, Object)]) {
    let mut first_ids: BTreeMap<Text, Text> = BTreeMap::new();
    for (_, object) in objects {
        let Some(id) = object.get::<ClusterVersion>().map(|version| version.spec.cluster_id.clone()) else { continue };
        if *first_ids.entry(object.path.clone()).or_insert_with(|| id.clone()) != id {
            object.path = format!("{} ({})", object.path, id.replace('/', "")).into();
        }
    }
}
