//! Treats each folder that holds Nodes as a plain cluster, and assigns the other objects from files to those clusters.

use std::collections::{BTreeMap, BTreeSet};

use super::kinds::{self, API_SERVER};
use super::node::EKSCTL_CLUSTER;
use crate::model::Text;
use crate::platform::node::Node;
use crate::platform::server_version::SERVER_VERSION;
use crate::store::{ClusterName, ListKey, Membership, Object, Read};

/// Adds a root for each plain cluster. Call it after the platforms' reviews, which claim the Nodes of their own dumps.
///
/// `dump_root` returns the folder of the dump that a path belongs to, and `base_name` is the name of the top folder.
pub fn add_roots(objects: &mut Vec<(ListKey, Object)>, dump_root: fn(&str) -> Option<&str>, base_name: &str) {
    let folder_of = |object: &Object| -> Text {
        let path = object.path.as_str();
        dump_root(path).unwrap_or_else(|| &path[..path.rfind('/').map_or(0, |slash| slash + 1)]).into()
    };
    let is_claimed = |object: &Object| object.membership.as_ref().is_some_and(|it| it.key.is_some());
    let folders_with = |test: &dyn Fn(&Object) -> bool| -> BTreeSet<Text> {
        objects.iter().filter(|(_, object)| test(object)).map(|(_, object)| folder_of(object)).collect()
    };
    let foreign = folders_with(&|it| {
        !it.kind.group.is_empty() && it.kind.read != Read::OnDemand && !kinds::ALL.contains(&it.kind)
    });
    let versioned = folders_with(&|it| *it.kind == SERVER_VERSION);

    let mut names: BTreeMap<Text, Option<Text>> = BTreeMap::new();
    for (_, object) in objects.iter().filter(|(_, object)| !is_claimed(object)) {
        if let Some(node) = object.get::<Node>() {
            let name = names.entry(folder_of(object)).or_default();
            *name = name.take().or_else(|| node.owning_cluster().or(node.metadata.labels.get(EKSCTL_CLUSTER)).cloned());
        }
    }
    let folders: Vec<_> = names.keys().cloned().collect();
    for (_, object) in objects.iter_mut().filter(|(_, it)| kinds::ALL.contains(&it.kind) && !is_claimed(it)) {
        let key = owner(&folder_of(object), &folders).map(key);
        object.membership = Some(Box::new(Membership { key, ..Membership::default() }));
    }

    names.retain(|folder, _| !foreign.contains(folder) || versioned.contains(folder));
    let name_of = |folder: &Text| -> Text {
        let last = folder.trim_end_matches('/').rsplit('/').next().filter(|last| !last.is_empty());
        names[folder].clone().unwrap_or_else(|| last.unwrap_or(base_name).into())
    };
    for folder in names.keys() {
        let Some(mut root) = API_SERVER.decode(b"{}") else { continue };
        let mut name = name_of(folder);
        if names.keys().any(|other| other != folder && name_of(other) == name) {
            name = format!("{name}@{}", folder.strip_suffix('/').unwrap_or(".")).into();
        }
        let name = Some(ClusterName::Known(name));
        root.path = key(folder);
        root.membership = Some(Box::new(Membership { key: Some(key(folder)), name, shares_folder: false }));
        objects.push((ListKey::new(&API_SERVER, "", API_SERVER.name), root));
    }
}

fn key(folder: &Text) -> Text {
    format!("{folder}//nodes").into()
}

/// Returns the nearest of `folders` at or above `folder`, or else the only one below it.
fn owner<'a>(folder: &str, folders: &'a [Text]) -> Option<&'a Text> {
    let above = folders.iter().filter(|other| folder.starts_with(other.as_str())).max_by_key(|other| other.len());
    let mut below = folders.iter().filter(|other| other.starts_with(folder));
    above.or_else(|| below.next().filter(|_| below.next().is_none()))
}
