//! What the history knows, kept until the sources have been heard.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::changes::watching_again;
use crate::model::{Change, Cluster, ClusterId, Entry, RestoredState, Snapshot, Source, SourceState, Text, Time};

#[derive(Debug, Default)]
pub struct Restored {
    /// Those that have not been met again yet.
    clusters: FxHashMap<ClusterId, Arc<Cluster>>,
    /// By source, oldest first.
    changes: FxHashMap<Text, Vec<Change>>,
}

impl From<RestoredState> for Restored {
    fn from(recalled: RestoredState) -> Self {
        let mut recall = Self::default();
        for change in recalled.changes {
            recall.changes.entry(change.source.clone()).or_default().push(change);
        }
        for cluster in recalled.clusters {
            recall.changes.entry(cluster.id.source.clone()).or_default();
            recall.clusters.insert(cluster.id.clone(), cluster);
        }
        recall
    }
}

impl Restored {
    pub fn take(&mut self, id: &ClusterId) -> Option<Arc<Cluster>> {
        self.clusters.remove(id)
    }

    /// The past of each source that has become live. Only then is it known which part of it is read, and what has gone.
    pub fn catch_up(&mut self, fleet: &Snapshot, now: Time) -> Vec<Change> {
        let mut past = Vec::new();
        if self.changes.is_empty() {
            return past;
        }
        for source in fleet.sources.iter().filter(|source| source.state == SourceState::Live) {
            let Some(mut changes) = self.changes.remove(&source.name) else { continue };
            changes.retain(|change| change.cluster.as_ref().is_none_or(|id| source.covers(id)));
            let edge = changes.iter().rfind(|change| change.entry.kind == Entry::WATCH);
            if edge.is_some_and(|edge| edge.entry.status == "lost") {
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
