//! Checks a dump for objects from several servers, for duplicate objects, and for objects whose cluster is missing.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use crate::model::Text;
use crate::model::wording::count;
use crate::platform::{self, Platform, plain};
use crate::store::{Kind, ListKey, Need, Object, Read};

/// Reports a cluster that is in two folders or has two uids. Mixing two dumps would show a state that never existed.
pub fn mixed_dumps(objects: &[(ListKey, Object)]) -> Option<Text> {
    let folder = |object: &Object| PathBuf::from(object.path.as_str()).with_file_name("");
    let mut first = HashMap::new();
    let mut roots = objects.iter().filter(|(list_key, _)| list_key.kind.need == Need::Root && !list_key.kind.per_file);
    roots.find_map(|(list_key, object)| {
        let earlier = *first.entry((list_key, object.id())).or_insert(object);
        // One dump can hold an object both in a list and in a folder below that list.
        let is_one_folder = folder(object).starts_with(folder(earlier)) || folder(earlier).starts_with(folder(object));
        let uids = earlier.meta().uid.non_empty().zip(object.meta().uid.non_empty());
        let (title, one, other) = (object.title(), &earlier.path, &object.path);
        let problem = match uids.is_none_or(|(one, other)| one == other) {
            true if is_one_folder => return None,
            true => format!("{title} is in both {one} and {other}"),
            false if one == other => format!("{one} holds two clusters named {title}, which differ in uid"),
            false => format!("{one} and {other} each hold a cluster named {title}, and they differ in uid"),
        };
        Some(format!("{problem}; give each dump a --from of its own").into())
    })
}

/// Keeps only the copy of each object that the server wrote last, whatever the files are called.
pub fn drop_older_copies(objects: &mut Vec<(ListKey, Object)>) {
    // Resource versions are opaque by contract, but every real server counts them up. A manifest has neither number.
    let revision = |object: &Object| {
        let meta = object.meta();
        (meta.generation, meta.resource_version.parse::<u64>().ok(), meta.uid.non_empty().is_some())
    };
    let mut newest = HashMap::new();
    for (list_key, object) in objects.iter() {
        let key = (object.meta().creation_timestamp, revision(object));
        let known = newest.entry((list_key.clone(), object.id())).or_insert(key);
        *known = key.max(*known);
    }
    // A copy that failed to decode has no revision to compare, so it is kept in case it is the newest.
    objects.retain(|(list_key, object)| {
        object.decode_error.is_some()
            || newest[&(list_key.clone(), object.id())] == (object.meta().creation_timestamp, revision(object))
    });
    objects.sort_by_key(|(_, object)| object.decode_error.is_some());
}

/// Returns an error if the files hold parts of clusters but no cluster, which would look like an empty fleet.
pub fn no_clusters(objects: &[(ListKey, Object)]) -> Option<Text> {
    let holds = |test: &dyn Fn(&Kind) -> bool| objects.iter().any(|(list_key, _)| test(list_key.kind));
    let has_roots = holds(&|kind| kind.need == Need::Root && !plain::is_root(kind));
    if !holds(&|kind| kind.read != Read::OnDemand)
        || has_roots
        || holds(&plain::is_root) && !holds(&plain::is_of_other_platform)
    {
        return None;
    }
    // Two platforms may each decode the same object.
    let mut kinds: BTreeMap<&str, HashSet<_>> = BTreeMap::new();
    for (list_key, object) in objects.iter().filter(|(list_key, _)| !plain::is_root(list_key.kind)) {
        kinds.entry(list_key.resource.split('.').next().unwrap_or_default()).or_default().insert(object.id());
    }
    let held: Vec<_> = kinds.iter().map(|(kind, ids)| count(ids.len(), kind)).collect();
    let is_related =
        |platform: &&&dyn Platform| objects.iter().any(|(list_key, _)| platform.kinds().contains(&list_key.kind));
    let kinds_of_related = platform::ALL.iter().filter(is_related).flat_map(|platform| platform.kinds());
    let roots = kinds_of_related.filter(|kind| kind.need == Need::Root).map(|kind| kind.plural);
    let roots = roots.filter(|plural| !holds(&|kind| kind.plural == *plural));
    let roots: Vec<_> = roots.collect::<BTreeSet<_>>().into_iter().collect();
    let (held, roots) = (held.join(", "), roots.join(" or "));
    Some(format!("the files hold {held}, but none of the {roots} that they belong to; dump those too").into())
}
