//! Holds what the history restored until the sources have finished their first list.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::changes::{presence, watching_again};
use crate::model::{
    Change, Cluster, ClusterEvent, ClusterId, Entry, RestoredState, Snapshot, Source, SourceState, Text, Time,
    TimelineEvent, is_recreated,
};

#[derive(Debug, Default)]
pub struct Restored {
    /// The restored clusters that have not been assessed yet.
    clusters: FxHashMap<ClusterId, Arc<Cluster>>,
    /// The restored changes of each source, oldest first.
    changes: FxHashMap<Text, Vec<Change>>,
}

impl From<RestoredState> for Restored {
    fn from(state: RestoredState) -> Self {
        let mut restored = Self::default();
        for change in state.changes {
            restored.changes.entry(change.source.clone()).or_default().push(change);
        }
        for cluster in state.clusters {
            restored.changes.entry(cluster.id.source.clone()).or_default();
            restored.clusters.insert(cluster.id.clone(), cluster);
        }
        restored
    }
}

impl Restored {
    pub fn has(&self, id: &ClusterId) -> bool {
        self.clusters.contains_key(id)
    }

    /// Removes and returns the restored version of a cluster. If it was recreated, the old one stays for `removals`.
    pub fn take(&mut self, cluster: &Cluster) -> Option<Arc<Cluster>> {
        if is_recreated(&self.clusters.get(&cluster.id)?.object.uid, &cluster.object.uid) {
            return None;
        }
        self.clusters.remove(&cluster.id)
    }

    /// Returns the past changes of each source that has become live. Only then is it known which clusters were removed.
    pub fn catch_up(&mut self, fleet: &Snapshot, now: Time) -> Vec<Change> {
        let mut past = Vec::new();
        if self.changes.is_empty() {
            return past;
        }
        for source in fleet.sources.iter().filter(|source| source.state == SourceState::Live) {
            let Some(mut changes) = self.changes.remove(&source.name) else { continue };
            changes.retain(|change| change.cluster.as_ref().is_none_or(|id| source.covers(id)));
            let last_watch = changes.iter().rfind(|change| change.entry.event.is_watch());
            if last_watch.is_some_and(|change| change.entry.event == TimelineEvent::WatchLost) {
                changes.push(Change::of_source(&source.name, watching_again(&source.name, now)));
            }
            past.extend(changes.into_iter().chain(self.removals(source, fleet, now)));
        }
        past
    }

    /// The changes for the source's clusters that were removed or recreated while no process watched.
    fn removals(&mut self, source: &Source, fleet: &Snapshot, now: Time) -> Vec<Change> {
        let is_gone = |id: &ClusterId| {
            id.source == source.name && (fleet.get(id).is_some() || source.is_complete() && source.covers(id))
        };
        let mut gone: Vec<_> = self.clusters.extract_if(|id, _| is_gone(id)).map(|(_, cluster)| cluster).collect();
        if gone.is_empty() {
            return Vec::new();
        }
        // A cluster that two contexts reach is restored for both, and may be shown under either.
        let shown: FxHashSet<_> = fleet.clusters().iter().filter_map(|shown| shown.key()).collect();
        gone.retain(|cluster| cluster.key().is_none_or(|key| !shown.contains(&key)));
        let keys: FxHashSet<_> = gone.iter().filter_map(|cluster| cluster.key()).collect();
        self.clusters.retain(|_, other| other.key().is_none_or(|key| !keys.contains(&key)));

        gone.sort_by(|a, b| a.id.cmp(&b.id));
        let mut changes = Vec::new();
        for cluster in gone {
            changes.push(Change::of(&cluster.id, Entry::removed_during_gap(now, &cluster.object)));
            if let Some(successor) = fleet.get(&cluster.id) {
                changes.push(presence(successor, ClusterEvent::Added, now));
            }
        }
        changes
    }
}
