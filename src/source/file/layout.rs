//! Which files of a folder or an archive are worth reading, by their paths.

use crate::platform;

/// The folders under which `oc adm must-gather` and `oc adm inspect` file objects.
const CLUSTER_TREE: &str = "cluster-scoped-resources";
const NAMESPACE_TREE: &str = "namespaces";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// Its name says YAML or JSON, so it is a fault if it is neither.
    Objects,
    /// It is read if it turns out to hold objects.
    MaybeObjects,
    Archive,
    /// When a must-gather began and ended.
    Timestamp,
    Skipped,
}

pub fn file_type(place: &str) -> FileType {
    let name = place.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let unpacked = name.strip_suffix(".gz").unwrap_or(&name);
    match unpacked.rsplit_once('.').map(|(_, extension)| extension) {
        _ if is_skipped(place) => FileType::Skipped,
        None if name == "timestamp" => FileType::Timestamp,
        Some("yaml" | "yml" | "json" | "jsonl" | "ndjson") => FileType::Objects,
        Some("tar" | "tgz") => FileType::Archive,
        None | Some("txt" | "out") => FileType::MaybeObjects,
        Some(_) => FileType::Skipped,
    }
}

/// Hidden files, logs of pods, and the resources of a dump that no rule reads: its Secrets, and most of its bulk.
pub fn is_skipped(place: &str) -> bool {
    let parts: Vec<_> = place.split('/').collect();
    let resource = match tree(&parts).map(|at| &parts[at..]) {
        Some([NAMESPACE_TREE, _, "pods", _, ..]) => return true,
        Some([NAMESPACE_TREE, _, group, plural, ..] | [CLUSTER_TREE, group, plural, ..]) => Some((*group, *plural)),
        _ => None,
    };
    parts.iter().any(|part| part.starts_with('.') || *part == "__MACOSX")
        || resource.is_some_and(|(group, plural)| is_unread(group, plural.split('.').next().unwrap_or_default()))
}

/// Only for the groups of Kubernetes and OpenShift themselves: any other may be a provider's.
fn is_unread(group: &str, plural: &str) -> bool {
    let is_built_in = ["core", "apps", "batch", "policy", "autoscaling"].contains(&group)
        || [".k8s.io", ".openshift.io", ".coreos.com"].iter().any(|domain| group.ends_with(domain));
    let group = if group == "core" { "" } else { group };
    is_built_in && !platform::kinds().iter().any(|kind| kind.group == group && kind.plural == plural)
}

fn tree(parts: &[&str]) -> Option<usize> {
    parts.iter().position(|part| [CLUSTER_TREE, NAMESPACE_TREE].contains(part))
}

/// The folder, with its final `/`, of the must-gather that this file shows to be one.
pub fn dump_of(place: &str) -> Option<&str> {
    let (before, _) = place.split_once(CLUSTER_TREE)?;
    (before.is_empty() || before.ends_with('/')).then_some(before)
}

/// Whether a file is one of the many that a must-gather keeps beside its objects, in formats of their own.
pub fn is_by_product(place: &str, dump: &str) -> bool {
    place.strip_prefix(dump).is_some_and(|below| tree(&below.split('/').collect::<Vec<_>>()) != Some(0))
}
