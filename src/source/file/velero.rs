//! The layout of a Velero backup.
//!
//! Each object is a file `resources/RESOURCE.GROUP/cluster/NAME.json`, or `.../namespaces/NAMESPACE/NAME.json`. A second
//! copy is in a folder `VERSION-preferredversion` below the resource, and other API versions may have folders too.

use std::collections::HashMap;

use serde_json::Value;

use crate::model::Text;
use crate::platform::{self, DumpInfo, FileRole, Layout};
use crate::store::{ListKey, Object};

/// These resources are never opened: one holds credentials, and the other is most of a backup.
const SKIPPED_RESOURCES: &[&str] = &["secrets", "pods"];
/// The bucket keeps these files beside each backup's archive, as `BACKUP-SUFFIX.json.gz`.
const REPORT_SUFFIXES: &[&str] = &[
    "podvolumebackups",
    "volumesnapshots",
    "volumesnapshotcontents",
    "volumesnapshotclasses",
    "volumeinfo",
    "itemoperations",
    "resource-list",
];

pub struct Velero;

impl Layout for Velero {
    fn role(&self, path: &str) -> Option<FileRole> {
        let is_report = |stem: &str| {
            REPORT_SUFFIXES.iter().any(|suffix| stem.strip_suffix(suffix).is_some_and(|name| name.ends_with('-')))
        };
        match ItemPath::parse(path) {
            Some(item) => SKIPPED_RESOURCES.contains(&item.resource).then_some(FileRole::Skipped),
            None if path.rsplit('/').next() == Some("velero-backup.json") => Some(FileRole::Info(read_status)),
            None => path.strip_suffix(".json.gz").is_some_and(is_report).then_some(FileRole::Skipped),
        }
    }
}

fn read_status(content: &[u8]) -> DumpInfo {
    let backup: Value = serde_json::from_slice(content).unwrap_or_default();
    let has_failed = backup["status"]["phase"].as_str().is_some_and(|phase| phase.contains("Failed"));
    let missing = has_failed.then_some("Velero says that the backup failed in whole or in part; use a completed one");
    DumpInfo { missing, ..DumpInfo::default() }
}

/// The parts of the path of one object's file.
struct ItemPath<'a> {
    /// The path up to and including `resources`.
    backup: &'a str,
    resource: &'a str,
    version: Option<&'a str>,
    /// The rest of the path, which is the same in every version's folder.
    name: &'a str,
}

impl<'a> ItemPath<'a> {
    fn parse(path: &'a str) -> Option<Self> {
        let starts_part = |at: &usize| *at == 0 || path[..*at].ends_with('/');
        let start = path.rmatch_indices("resources/").map(|(at, _)| at).filter(starts_part);
        start
            .map(|at| path.split_at(at + "resources".len()))
            .find_map(|(backup, below)| Self::parse_below(backup, below))
    }

    fn parse_below(backup: &'a str, below: &'a str) -> Option<Self> {
        let (resource, rest) = below.strip_prefix('/')?.strip_suffix(".json")?.split_once('/')?;
        let (version, name) = match rest.split_once('/')? {
            (version, name) if version.starts_with('v') => (Some(version), name),
            _ => (None, rest),
        };
        let is_resource = resource.contains('.')
            || SKIPPED_RESOURCES.contains(&resource)
            || platform::kinds().iter().any(|kind| kind.group.is_empty() && kind.plural == resource);
        let is_item = matches!(name.split('/').collect::<Vec<_>>()[..], ["cluster", _] | ["namespaces", _, _]);
        (is_resource && is_item).then_some(Self { backup, resource, version, name })
    }
}

/// Keeps one copy of each object, in its preferred version if there is one, and treats each backup as a single file.
pub fn merge_versions(objects: &mut Vec<(ListKey, Object)>) {
    let paths: Vec<Text> = objects.iter().map(|(_, object)| object.path.clone()).collect();
    let mut best = HashMap::new();
    for item in paths.iter().filter_map(|path| ItemPath::parse(path)) {
        let rank = (item.version.is_none_or(|version| version.ends_with("-preferredversion")), item.version);
        let known = best.entry((item.backup, item.resource, item.name)).or_insert(rank);
        *known = rank.max(*known);
    }
    let mut paths = paths.iter();
    objects.retain_mut(|(_, object)| {
        let Some(item) = paths.next().and_then(|path| ItemPath::parse(path)) else { return true };
        // Platforms tell clusters apart by their folders, and a backup has a folder for each resource.
        object.path = item.backup.into();
        best[&(item.backup, item.resource, item.name)].1 == item.version
    });
}
