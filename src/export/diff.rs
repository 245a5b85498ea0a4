//! Compares two snapshots and classifies what happened to each cluster.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::model::{Cluster, ClusterId, Snapshot, Source, SourceState, State, Text};

/// The kinds of change, in the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Failed,
    Stalled,
    /// The cluster was visible before, and is now unknown or stale.
    Unseen,
    Finished,
    Began,
    /// The cluster is no longer failed or stalled.
    Resumed,
    Progressed,
    /// The state or version changed in a way that none of the above describes.
    Changed,
    Came,
    Went,
}

#[derive(Debug, Serialize)]
pub struct Difference<'a> {
    pub change: Kind,
    pub cluster: &'a ClusterId,
    pub before: Option<Side>,
    pub after: Option<Side>,
    pub why: Option<&'a Text>,
}

/// A cluster's state in one of the two snapshots.
#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Side {
    state: State,
    stalled: bool,
    paused: bool,
    stale: bool,
    current_version: Option<Text>,
    target_version: Option<Text>,
    machines_done: Option<u32>,
    /// The fields above in a few words.
    #[serde(skip)]
    pub summary: String,
}

impl Side {
    fn of(cluster: &Cluster) -> Self {
        let is_running = matches!(cluster.state, State::Upgrading | State::Failed);
        let done = cluster.machines_done().filter(|_| is_running);
        let machines = done.map(|(done, total)| format!(", {done}/{total}")).unwrap_or_default();
        Self {
            state: cluster.state,
            stalled: cluster.stalled,
            paused: cluster.paused,
            stale: cluster.stale_since.is_some(),
            current_version: cluster.current_version.clone(),
            target_version: cluster.target_version.clone(),
            machines_done: done.map(|(done, _)| done),
            summary: format!("{} {}{machines}", cluster.status(), cluster.versions()),
        }
    }
}

/// Returns the differences, worst first. Unchanged clusters are left out.
pub fn between<'a>(old: &'a Snapshot, new: &'a Snapshot) -> Vec<Difference<'a>> {
    let mut differences = Vec::new();
    for (before, after) in pairs(old, new) {
        let Some(cluster) = after.or(before) else { continue };
        let change = match (before, after) {
            (Some(before), Some(after)) => classify(before, after),
            (None, _) => Some(Kind::Came),
            (_, None) => Some(if would_show(old, new, &cluster.id) { Kind::Went } else { Kind::Unseen }),
        };
        let why = after.and_then(Cluster::why).map(|reason| &reason.message);
        let (before, after) = (before.map(Side::of), after.map(Side::of));
        differences.extend(change.map(|change| Difference { change, cluster: &cluster.id, before, after, why }));
    }
    differences.sort_by_key(|difference| (difference.change, difference.cluster));
    differences
}

/// Pairs clusters by id, and then by key, because two dumps of one fleet have different source names.
fn pairs<'a>(old: &'a Snapshot, new: &'a Snapshot) -> Vec<(Option<&'a Cluster>, Option<&'a Cluster>)> {
    // A cluster without a key can only be matched by its name.
    let key =
        |cluster: &Cluster| cluster.key().ok_or_else(|| ClusterId { source: Text::default(), ..cluster.id.clone() });
    let mut unmatched = FxHashMap::<_, Vec<&Cluster>>::default();
    for cluster in old.clusters().iter().filter(|cluster| new.get(&cluster.id).is_none()) {
        unmatched.entry(key(cluster)).or_default().push(cluster);
    }
    let (mut pairs, mut paired) = (Vec::new(), FxHashSet::default());
    for after in new.clusters() {
        let same_name = old.get(&after.id).map(AsRef::as_ref);
        let uids = |before: &Cluster| before.object.uid.non_empty().cloned().zip(after.object.uid.non_empty());
        // A cluster that was deleted and recreated counts as both `Went` and `Came`.
        let before = same_name.filter(|before| uids(before).is_none_or(|(before, after)| before == *after));
        let before = before.or_else(|| unmatched.get_mut(&key(after)).filter(|found| found.len() == 1)?.pop());
        paired.extend(before.map(|before| &before.id));
        pairs.push((before, Some(after.as_ref())));
    }
    let missing = old.clusters().iter().filter(|before| !paired.contains(&before.id));
    pairs.extend(missing.map(|before| (Some(before.as_ref()), None)));
    pairs
}

/// Whether the cluster would be in `new` if it still existed.
fn would_show(old: &Snapshot, new: &Snapshot, id: &ClusterId) -> bool {
    let was_file = old.source(&id.source).is_some_and(|source| source.state == SourceState::File);
    let shows = |source: &Source| source.is_complete() && source.covers(id);
    match new.source(&id.source) {
        Some(source) => shows(source),
        None => was_file && new.sources.iter().all(shows),
    }
}

fn classify(before: &Cluster, after: &Cluster) -> Option<Kind> {
    let is_seen = |cluster: &Cluster| {
        cluster.stale_since.is_none() && (cluster.state != State::Unknown || cluster.routine_status.is_some())
    };
    let was_running = matches!(before.state, State::Upgrading | State::Failed);
    let differ = |version: fn(&Cluster) -> &Option<Text>| {
        version(before).as_ref().zip(version(after).as_ref()).is_some_and(|(before, after)| before != after)
    };
    let (has_moved, is_retargeted) =
        (differ(|cluster| &cluster.current_version), differ(|cluster| &cluster.target_version));
    let (old, new) = (Side::of(before), Side::of(after));
    Some(match after.state {
        State::Failed if before.state != State::Failed => Kind::Failed,
        _ if after.stalled && !before.stalled => Kind::Stalled,
        _ if !is_seen(after) => return is_seen(before).then_some(Kind::Unseen),
        State::UpToDate if was_running || before.state == State::Pending && !is_retargeted || has_moved => {
            Kind::Finished
        }
        State::Upgrading if (!was_running && is_seen(before)) || is_retargeted => Kind::Began,
        State::Upgrading if !after.stalled && !after.paused && (before.stalled || before.state == State::Failed) => {
            Kind::Resumed
        }
        State::Upgrading if was_running && (new.machines_done > old.machines_done || has_moved) => Kind::Progressed,
        _ if before.is_quiet() && after.is_quiet() && is_seen(before) && !has_moved && !is_retargeted => return None,
        _ if (old.state, old.stalled, old.paused, old.stale) != (new.state, new.stalled, new.paused, new.stale) => {
            Kind::Changed
        }
        _ if has_moved || is_retargeted => Kind::Changed,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{ObjectRef, Pool, Time};

    /// Builds a cluster from a state and any of `stalled`, `stale`, `routine`, `new` (version) and `moved` (machine).
    fn cluster(words: &str) -> Cluster {
        let has = |word: &str| words.split(' ').any(|other| other == word);
        let version = Some(Text::from(if has("new") { "1.33" } else { "1.32" }));
        Cluster {
            id: ClusterId { source: "eu".into(), name: "pay".into(), ..ClusterId::default() },
            state: State::ALL.iter().copied().find(|state| has(state.as_str())).unwrap(),
            stalled: has("stalled"),
            stale_since: has("stale").then(Time::default),
            routine_status: has("routine").then(|| "reconciling".into()),
            current_version: if has("pending") { Some("1.32".into()) } else { version.clone() },
            target_version: version,
            pools: vec![Pool { updated: Some(has("moved").into()), total: Some(3), ..Pool::default() }],
            ..Cluster::default()
        }
    }

    fn fleet(source: &str, state: SourceState, clusters: &[Cluster]) -> Snapshot {
        let placed = |cluster: &Cluster| {
            Arc::new(Cluster { id: ClusterId { source: source.into(), ..cluster.id.clone() }, ..cluster.clone() })
        };
        let sources = [Source { name: source.into(), state, ..Source::default() }];
        Snapshot::new(Time::default(), sources.into(), clusters.iter().map(placed))
    }

    fn kinds(old: &Snapshot, new: &Snapshot) -> Vec<Kind> {
        between(old, new).iter().map(|difference| difference.change).collect()
    }

    #[test]
    fn each_change_is_classified() {
        for (before, after, want) in [
            ("upgrading", "up-to-date", Some(Kind::Finished)),
            ("up-to-date", "up-to-date new", Some(Kind::Finished)),
            ("upgrading", "up-to-date stale", Some(Kind::Unseen)),
            ("upgrading", "unknown", Some(Kind::Unseen)),
            ("unknown", "up-to-date", Some(Kind::Changed)),
            ("pending new", "up-to-date", Some(Kind::Changed)),
            ("up-to-date", "upgrading new", Some(Kind::Began)),
            ("unknown", "upgrading", Some(Kind::Changed)),
            ("upgrading", "failed", Some(Kind::Failed)),
            ("upgrading", "upgrading stalled", Some(Kind::Stalled)),
            ("failed", "upgrading", Some(Kind::Resumed)),
            ("upgrading", "upgrading moved", Some(Kind::Progressed)),
            ("upgrading stalled", "upgrading stalled", None),
            ("up-to-date", "unknown routine", None),
        ] {
            let [old, new] = [before, after].map(|words| fleet("eu", SourceState::Live, &[cluster(words)]));
            assert_eq!(kinds(&old, &new), Vec::from_iter(want), "{before} to {after}");
        }
    }

    #[test]
    fn a_cluster_went_only_if_it_would_have_been_seen() {
        let with_uid = |uid: &str| {
            [Cluster { object: ObjectRef { uid: uid.into(), ..ObjectRef::default() }, ..cluster("up-to-date") }]
        };
        let old = fleet("eu", SourceState::Live, &with_uid("a"));
        for (case, new, want) in [
            ("gone", fleet("eu", SourceState::Live, &[]), &[Kind::Went][..]),
            ("unreachable", fleet("eu", SourceState::Unreachable, &[]), &[Kind::Unseen]),
            ("another context", fleet("us", SourceState::Live, &[]), &[Kind::Unseen]),
            ("made again", fleet("eu", SourceState::Live, &with_uid("b")), &[Kind::Came, Kind::Went]),
            ("the same in a dump", fleet("dump.tar", SourceState::File, &with_uid("a")), &[]),
        ] {
            assert_eq!(kinds(&old, &new), want, "{case}");
        }
    }
}
