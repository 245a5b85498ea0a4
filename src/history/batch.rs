//! Updates that wait for the disk. Of a cluster only the latest is kept, so they need little memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Change, Cluster, ClusterId, Source, Time, Update};

/// Beyond this the disk is behind, and the seconds at which clusters changed are no longer kept apart.
const MOST_BATCHES: usize = 8;
/// About 30 MB, which only a disk that takes nothing for long can fill.
const MOST_CHANGES: usize = 200_000;

#[derive(Default)]
pub(super) struct Batch {
    pub at: Time,
    /// What they became before anything else in this batch.
    pub sources: Option<Arc<[Source]>>,
    pub changes: Vec<Change>,
    /// `None` for one that is gone.
    pub clusters: FxHashMap<ClusterId, Option<Arc<Cluster>>>,
    /// Changes for which there was no room.
    pub dropped: usize,
}

impl Batch {
    fn absorb(&mut self, later: Self) {
        self.at = later.at;
        self.sources = later.sources.or(self.sources.take());
        self.clusters.extend(later.clusters);
        let room = MOST_CHANGES.saturating_sub(self.changes.len());
        self.dropped += later.dropped + later.changes.len().saturating_sub(room);
        self.changes.extend(later.changes.into_iter().take(room));
    }
}

impl Extend<Self> for Batch {
    fn extend<I: IntoIterator<Item = Self>>(&mut self, batches: I) {
        for batch in batches {
            self.absorb(batch);
        }
    }
}

impl From<Update> for Batch {
    fn from(update: Update) -> Self {
        let gone = update.removed.into_iter().map(|id| (id, None));
        let present = update.clusters.into_iter().map(|(_, cluster)| (cluster.id.clone(), Some(cluster)));
        let clusters = gone.chain(present).collect();
        Self { at: update.at, sources: update.sources, changes: update.changes, clusters, dropped: 0 }
    }
}

pub(super) fn enqueue(queue: &mut Vec<Batch>, batch: Batch) {
    let is_behind = queue.len() >= MOST_BATCHES;
    match queue.last_mut() {
        // A source that was lost and came back must stay two batches, or its gap would vanish.
        Some(last) if batch.sources.is_none() && (last.at == batch.at || is_behind) => last.absorb(batch),
        _ => queue.push(batch),
    }
}
