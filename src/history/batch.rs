//! Holds updates until they are written. Only the latest version of each cluster is kept, so they need little memory.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::model::{Change, Cluster, ClusterId, Source, State, Time, Update};

/// With this many batches waiting, further ones are merged, and their clusters share one time.
const MAX_BATCHES: usize = 8;
/// This is about 30 MB. It is only reached if the file cannot be written for a long time.
const MAX_CHANGES: usize = 200_000;

#[derive(Default)]
pub(super) struct Batch {
    pub at: Time,
    /// The sources, if they have changed. They are applied before anything else in this batch.
    pub sources: Option<Arc<[Source]>>,
    pub changes: Vec<Change>,
    /// `None` stands for a cluster that is gone.
    pub clusters: FxHashMap<ClusterId, Option<Arc<Cluster>>>,
    /// The number of changes for which there was no room.
    pub dropped: usize,
}

impl Batch {
    fn merge(&mut self, later: Self) {
        self.at = later.at;
        self.sources = later.sources.or(self.sources.take());
        self.clusters.extend(later.clusters);
        let room = MAX_CHANGES.saturating_sub(self.changes.len());
        self.dropped += later.dropped + later.changes.len().saturating_sub(room);
        self.changes.extend(later.changes.into_iter().take(room));
    }
}

impl Extend<Self> for Batch {
    fn extend<I: IntoIterator<Item = Self>>(&mut self, batches: I) {
        for batch in batches {
            self.merge(batch);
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
    let is_behind = queue.len() >= MAX_BATCHES;
    // Do not merge away an `up-to-date` state between two upgrades, since its frame ends the first upgrade.
    let hides_rest = |last: &Batch| {
        batch.clusters.iter().any(|(id, new)| match (last.clusters.get(id), new) {
            (Some(Some(old)), Some(new)) => old.state == State::UpToDate && new.state != old.state,
            _ => false,
        })
    };
    match queue.last_mut() {
        // A source that was lost and came back must stay two batches, or its gap would vanish.
        Some(last) if batch.sources.is_none() && (is_behind || last.at == batch.at && !hides_rest(last)) => {
            last.merge(batch);
        }
        _ => queue.push(batch),
    }
}
