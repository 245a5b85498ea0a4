//! Assigns the objects from files to clusters by their folders, since object names repeat between clusters.
//!
//! A *root folder* holds a ClusterVersion, or an UpgradeConfig that is not below another root folder.

use std::collections::{BTreeMap, BTreeSet};

use super::kinds;
use super::objects::{ClusterVersion, ConfigPool, Infrastructure, MachineConfig};
use super::upgrade_config::UpgradeConfig;
use crate::model::Text;
use crate::store::{ClusterName, ListKey, Membership, Object, Resource};

/// Returns a file's folder, without the subfolders in which a must-gather stores objects.
fn dump_folder(path: &str) -> &str {
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    let above = folder.split('/').take_while(|part| !["cluster-scoped-resources", "namespaces"].contains(part));
    &folder[..above.map(|part| part.len() + 1).sum::<usize>().saturating_sub(1)]
}

/// The root folders, each with the last ClusterVersion of each `clusterID` in it.
struct Roots<'a>(BTreeMap<&'a str, BTreeMap<&'a str, &'a ClusterVersion>>);

/// Identifies a cluster by its root folder, and also by its `clusterID` if the folder holds several clusters.
type Location<'a> = (&'a str, Option<&'a str>);

impl<'a> Roots<'a> {
    fn find(objects: &'a [(ListKey, Object)]) -> Self {
        let mut roots = Self(BTreeMap::new());
        for (path, version) in of_type::<ClusterVersion>(objects) {
            roots.0.entry(dump_folder(path)).or_default().insert(&version.spec.cluster_id, version);
        }
        let alone: Vec<_> = of_type::<UpgradeConfig>(objects).filter(|(path, _)| roots.owner(path).is_none()).collect();
        roots.0.extend(alone.into_iter().map(|(path, _)| (dump_folder(path), BTreeMap::new())));
        roots
    }

    /// Returns the nearest root folder above a file.
    fn owner(&self, path: &'a str) -> Option<&'a str> {
        let parent = |folder: &&'a str| (!folder.is_empty()).then(|| folder.rsplit_once('/').map_or("", |it| it.0));
        std::iter::successors(Some(dump_folder(path)), parent).find(|folder| self.0.contains_key(folder))
    }

    /// In a folder with several clusters, only a ClusterVersion can be assigned to one.
    fn location(&self, object: &'a Object) -> Option<Location<'a>> {
        let folder = self.owner(&object.path)?;
        if self.0.get(folder)?.len() <= 1 {
            return Some((folder, None));
        }
        Some((folder, Some(&object.get::<ClusterVersion>()?.spec.cluster_id)))
    }

    fn can_represent(&self, object: &Object, folder: &str) -> bool {
        let Some(versions) = self.0.get(folder) else { return false };
        match object.get::<ClusterVersion>() {
            Some(version) => versions.values().any(|last| std::ptr::eq(*last, version)),
            None => versions.is_empty() && object.get::<UpgradeConfig>().is_some(),
        }
    }

    fn names(&self, objects: &'a [(ListKey, Object)]) -> BTreeMap<Location<'a>, ClusterName> {
        let given: BTreeMap<_, _> = of_type::<Infrastructure>(objects)
            .filter_map(|(path, it)| Some((self.owner(path)?, it.status.infrastructure_name.as_str())))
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
            "" => ClusterName::OfSource { taken: seen.iter().map(|&other| other.into()).collect() },
            _ if repeated.contains(name) => {
                ClusterName::Known(format!("{name}@{}", if folder.is_empty() { "." } else { folder }).into())
            }
            _ => ClusterName::Known(name.into()),
        };
        names.iter().map(|&(location, name)| (location, unique(location.0, name))).collect()
    }
}

fn of_type<R: Resource>(objects: &[(ListKey, Object)]) -> impl Iterator<Item = (&str, &R)> {
    let all = objects.iter().filter_map(|(_, object)| Some((object.path.as_str(), object.get::<R>()?)));
    all.filter(|(_, resource)| !resource.keys().is_empty())
}

/// Sets each object's [`Membership`]. Returns a warning if a folder holds several clusters or lacks a needed kind.
pub fn review(objects: &mut [(ListKey, Object)]) -> Option<Text> {
    keep_versions_apart(objects);
    let roots = Roots::find(objects);
    let names = roots.names(objects);
    let membership = |object| {
        let location @ (folder, id) = roots.location(object)?;
        Some(Membership {
            key: Some(format!("{folder}//{}", id.unwrap_or_default()).into()),
            name: names.get(&location).filter(|_| roots.can_represent(object, folder)).cloned(),
            shares_folder: id.is_some(),
        })
    };
    let own = objects.iter().enumerate().filter(|(_, (_, object))| kinds::ALL.contains(&object.kind));
    let memberships: Vec<_> = own.map(|(index, (_, object))| (index, membership(object).unwrap_or_default())).collect();
    let warning = shared_folder(&roots).or_else(|| missing_kinds(&roots, objects));
    for (index, membership) in memberships {
        objects[index].1.membership = Some(Box::new(membership));
    }
    warning
}

fn shared_folder(roots: &Roots) -> Option<Text> {
    let (folder, ids) = roots.0.iter().find(|(_, ids)| ids.len() > 1)?;
    let folder = if folder.is_empty() { "one folder" } else { folder };
    let remedy = "each is shown from its ClusterVersion alone, so give each cluster a folder of its own";
    Some(format!("{folder} holds ClusterVersions with {} different clusterIDs: {remedy}", ids.len()).into())
}

/// Returns a warning for the first cluster whose files lack its pools or their configs.
fn missing_kinds<'a>(roots: &Roots<'a>, objects: &'a [(ListKey, Object)]) -> Option<Text> {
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
