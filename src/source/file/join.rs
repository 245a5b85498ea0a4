//! Which `--from` paths belong to one source.
//!
//! A path without clusters only makes sense beside one that has them. Dumps that each hold clusters stay apart,
//! since their objects may have the same names.

use super::haul::Haul;

pub fn join(hauls: Vec<Haul>) -> Vec<Haul> {
    let has_parts = hauls.iter().any(|haul| haul.is_loose() && !stands_alone(haul));
    let (wholes, parts): (Vec<_>, Vec<_>) = hauls.into_iter().enumerate().partition(|(_, haul)| stands_alone(haul));
    let mut sources: Vec<(usize, Haul)> = Vec::new();
    for (index, haul) in wholes {
        match sources.iter_mut().rfind(|(_, source)| completes(source, &haul, has_parts)) {
            Some((_, source)) => source.absorb(haul),
            None => sources.push((index, haul)),
        }
    }
    for (index, haul) in parts {
        // In the same folder if possible, and then the nearest that was given before it.
        let distance = |(at, source): &&mut (usize, Haul)| (source.base != haul.base, *at > index, at.abs_diff(index));
        match sources.iter_mut().filter(|(_, source)| !source.is_saved()).min_by_key(distance) {
            Some((_, source)) => source.absorb(haul),
            None => sources.push((index, haul)),
        }
    }
    sources.into_iter().map(|(_, source)| source).collect()
}

fn stands_alone(haul: &Haul) -> bool {
    haul.is_saved() || haul.roots().next().is_some()
}

/// Whether a loose file with clusters is another piece of `source`, and no dump of its own.
fn completes(source: &Haul, file: &Haul, has_parts: bool) -> bool {
    if source.is_saved()
        || file.is_saved()
        || !file.is_loose()
        || source.own_place.is_empty()
        || source.base != file.base
    {
        return false;
    }
    let taken: std::collections::HashSet<_> =
        source.roots().map(|root| (root.kind, &root.meta().namespace, &root.meta().name)).collect();
    let clashes = file.roots().any(|root| taken.contains(&(root.kind, &root.meta().namespace, &root.meta().name)));
    // One cluster can have several roots, such as a ClusterVersion and its UpgradeConfig.
    let is_one_cluster = source.roots().chain(file.roots()).all(|root| root.kind.per_file);
    !clashes && (has_parts || is_one_cluster)
}
