//! Decides by its path how a file in a folder or an archive is read.

use super::velero::Velero;
use crate::platform::{self, FileRole, Layout};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileType {
    /// Its name says YAML or JSON, so anything else in it is an error.
    Objects,
    /// It is read if it turns out to hold objects.
    MaybeObjects,
    /// It is read if it holds objects from a server, and not just examples.
    Markdown,
    Archive,
    Skipped,
}

fn layouts() -> impl Iterator<Item = &'static dyn Layout> {
    platform::ALL.iter().flat_map(|platform| platform.layouts()).copied().chain([&Velero as &dyn Layout])
}

/// Returns what the file is for, if its path belongs to the layout of a known kind of dump.
pub fn role(path: &str) -> Option<FileRole> {
    layouts().find_map(|layout| layout.role(path))
}

/// If `path` identifies a known kind of dump, returns the dump's root folder, which is empty or ends with `/`.
pub fn dump_root(path: &str) -> Option<&str> {
    layouts().find_map(|layout| layout.root(path))
}

/// Returns whether the file is one of the logs and reports that the dump in `root` keeps beside its objects.
pub fn is_report(path: &str, root: &str) -> bool {
    let holds_objects = |below: &str| layouts().flat_map(Layout::object_paths).any(|start| below.starts_with(start));
    path.strip_prefix(root).is_some_and(|below| !holds_objects(below))
}

pub fn is_skipped(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with('.') || part == "__MACOSX")
        || matches!(role(path), Some(FileRole::Skipped))
}

pub fn file_type(path: &str) -> FileType {
    let name = path.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    match name.rsplit_once('.').map(|(_, extension)| extension) {
        _ if is_skipped(path) => FileType::Skipped,
        Some("yaml" | "yml" | "json" | "jsonl" | "ndjson") => FileType::Objects,
        Some("tar" | "tgz") => FileType::Archive,
        Some("md" | "markdown") => FileType::Markdown,
        None | Some("txt" | "out") => FileType::MaybeObjects,
        Some(_) if is_resource_name(name) => FileType::MaybeObjects,
        Some(_) => FileType::Skipped,
    }
}

/// Returns whether kubectl would take the name for a resource, as it does `machines.cluster.x-k8s.io` and `nodes.v1.`.
fn is_resource_name(name: &str) -> bool {
    let last_part = name.trim_end_matches('.').rsplit('.').next();
    // Providers have API groups that are not known here, so only the top-level domain is compared.
    let mut domains = platform::kinds().iter().filter_map(|kind| Some(kind.group.rsplit_once('.')?.1));
    // Karpenter's domain is also the extension of shell scripts.
    if last_part == Some("sh") {
        return name.ends_with(".karpenter.sh");
    }
    last_part == Some("v1") || domains.any(|domain| last_part == Some(domain))
}
