//! Decides which `--from` paths belong to one source.
//!
//! A path without clusters only makes sense beside one that has them. Dumps that each hold clusters stay apart,
//! since their objects may have the same names.

use std::collections::HashSet;

use super::loaded::LoadedPath;

pub fn join(paths: Vec<LoadedPath>) -> Vec<LoadedPath> {
    let has_parts = paths.iter().any(|path| path.is_single_file() && !stands_alone(path));
    let (standalone, parts): (Vec<_>, Vec<_>) = paths.into_iter().enumerate().partition(|(_, path)| stands_alone(path));
    let mut sources: Vec<(usize, LoadedPath)> = Vec::new();
    for (index, path) in standalone {
        match sources.iter_mut().rfind(|(_, source)| completes(source, &path, has_parts)) {
            Some((_, source)) => source.merge(path),
            None => sources.push((index, path)),
        }
    }
    // Nodes form a plain cluster if their folder also holds the server version, or if no other cluster was given.
    let has_clusters = sources.iter().any(|(_, source)| !source.is_saved());
    let bases_with =
        |kind| -> HashSet<_> { parts.iter().filter(|(_, it)| it.holds(kind)).map(|(_, it)| it.base.clone()).collect() };
    let (mut plain, versioned) = (bases_with("Node"), bases_with("ServerVersion"));
    plain.retain(|base| !has_clusters || versioned.contains(base));
    for (index, path) in parts {
        let may_take =
            |source: &LoadedPath| !source.is_saved() && (source.base == path.base || !plain.contains(&path.base));
        // Prefer a source in the same folder, and then the nearest one that was given before this path.
        let distance =
            |(at, source): &&mut (usize, LoadedPath)| (source.base != path.base, *at > index, at.abs_diff(index));
        match sources.iter_mut().filter(|(_, source)| may_take(source)).min_by_key(distance) {
            Some((_, source)) => source.merge(path),
            None => sources.push((index, path)),
        }
    }
    sources.into_iter().map(|(_, source)| source).collect()
}

fn stands_alone(path: &LoadedPath) -> bool {
    path.is_saved() || path.roots().next().is_some()
}

/// Returns whether a single file with clusters is another part of `source`, rather than a dump of its own.
fn completes(source: &LoadedPath, file: &LoadedPath, has_parts: bool) -> bool {
    if source.is_saved()
        || file.is_saved()
        || !file.is_single_file()
        || source.file_name.is_empty()
        || source.base != file.base
    {
        return false;
    }
    let taken: HashSet<_> = source.roots().map(|root| (root.kind, &root.meta().namespace, &root.meta().name)).collect();
    let clashes = file.roots().any(|root| taken.contains(&(root.kind, &root.meta().namespace, &root.meta().name)));
    // One cluster can have several roots, such as a ClusterVersion and its UpgradeConfig.
    let is_one_cluster = source.roots().chain(file.roots()).all(|root| root.kind.per_file);
    !clashes && (has_parts || is_one_cluster)
}
