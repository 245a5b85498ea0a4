//! Holds what the history restored until the sources have finished their first list.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::changes::watching_again;
use crate::model::{
    Change, Cluster, ClusterId, Entry, RestoredState, Snapshot, Source, SourceState, Text, Time, TimelineEvent,
};

#[derive(Debug, Default)]
pub struct Restored {
    /// The restored clusters that have not been assessed yet.
    clusters: FxHashMap<ClusterId, Arc<Cluster>>,
    /// By source, oldest first.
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

    pub fn take(&mut self, id: &ClusterId) -> Option<Arc<Cluster>> {
        self.clusters.remove(id)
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
            let edge = changes.iter().rfind(|change| change.entry.event.is_watch());
            if edge.is_some_and(|edge| edge.entry.event == TimelineEvent::WatchLost) {
                changes.push(Change::of_source(&source.name, watching_again(&source.name, now)));
            }
            past.extend(changes.into_iter().chain(self.gone(source, fleet, now)));
        }
        past
    }

    fn gone(&mut self, source: &Source, fleet: &Snapshot, now: Time) -> Vec<Change> {
        let is_missed = |id: &ClusterId| id.source == source.name && source.is_complete() && source.covers(id);
        let mut gone: Vec<_> = self.clusters.extract_if(|id, _| is_missed(id)).map(|(_, cluster)| cluster).collect();
        if !gone.is_empty() {
            // A cluster that two contexts reach is shown under one of them, and not always the same.
            let shown: FxHashSet<_> = fleet.clusters().iter().filter_map(|shown| shown.key()).collect();
            gone.retain(|cluster| cluster.key().is_none_or(|key| !shown.contains(&key)));
        }
        gone.sort_by(|a, b| a.id.cmp(&b.id));
        gone.iter().map(|cluster| Change::of(&cluster.id, Entry::removed_during_gap(now, &cluster.object))).collect()
    }
}
