//! Turns events into snapshots. It is synchronous: [`Engine::apply`] each event, then [`Engine::settle`] the batch.

mod changes;
mod estimate;
mod fleet;
mod health;
mod progress;
mod restore;
pub mod run;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeSet;

use chrono::TimeDelta;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Change, Now, RestoredState, Snapshot, Source, SourceState, Text, Time, Update};
use crate::platform;
use crate::store::{ConditionTransition, Event, Objects, RootId, SourceId, Store};
use fleet::Fleet;
use restore::Restored;
use verdict::{Judged, Memory};

pub struct Engine {
    store: Store,
    /// How long an upgrade may go without progress.
    stall_after: TimeDelta,
    fleet: Fleet,
    /// When a verdict will change with no event.
    wakes: BTreeSet<(Time, RootId)>,
    recall: Restored,
    notes: Vec<Change>,
}

impl Engine {
    pub fn new(sources: Vec<Source>, stall_after: TimeDelta) -> Self {
        Self {
            fleet: Fleet::new(sources.as_slice().into()),
            store: Store::new(sources),
            stall_after,
            wakes: BTreeSet::new(),
            recall: Restored::default(),
            notes: Vec::new(),
        }
    }

    pub fn apply(&mut self, source: SourceId, event: Event, now: Time) {
        self.store.apply(source, event, now);
    }

    /// Takes stall clocks, pace and timelines from the clusters as an earlier run left them.
    pub fn recall(&mut self, past: RestoredState) {
        self.recall = past.into();
        self.store.dirty_all();
    }

    /// Adds something that no object shows, such as an action, to the timelines.
    pub fn add_change(&mut self, change: Change) {
        if let Some(root) = change.cluster.as_ref().and_then(|id| self.fleet.root_of(id)) {
            self.store.dirty(root);
        }
        self.notes.push(change);
    }

    /// Assesses what was touched or has come due, and nothing else.
    pub fn flush(&mut self, now: Time) -> Update {
        let mut dirty = self.store.take_dirty();
        dirty.extend(self.wakes.iter().take_while(|(wake, _)| *wake <= now).map(|(_, root)| *root));
        let mut transitions: FxHashMap<Text, Vec<ConditionTransition>> = FxHashMap::default();
        for transition in self.store.take_transitions() {
            transitions.entry(transition.uid.clone()).or_default().push(transition);
        }
        let verdicts = sorted(dirty).into_iter().map(|root| (root, self.judge(root, &transitions, now))).collect();
        let update = self.fleet.update(verdicts, self.store.take_sources(), std::mem::take(&mut self.notes), now);
        // Not part of the update, since the history has it already.
        for change in self.recall.catch_up(self.fleet.snapshot(), now) {
            self.fleet.add_recent(change);
        }
        update
    }

    pub fn snapshot(&self) -> &Snapshot {
        self.fleet.snapshot()
    }

    fn judge(
        &mut self,
        root: RootId,
        transitions: &FxHashMap<Text, Vec<ConditionTransition>>,
        time: Time,
    ) -> Option<Judged> {
        let previous = self.fleet.verdict(root);
        if let Some(wake) = previous.and_then(|previous| previous.wake) {
            self.wakes.remove(&(wake, root));
        }
        let stored = self.store.root(root)?;
        let (objects, now) = (Objects::new(&self.store, stored), Now::new(time));
        let judged = platform::assess(&stored.object, &objects, &now).map(|cluster| {
            let memory = Memory {
                previous: previous.filter(|previous| previous.cluster.object.uid == cluster.object.uid),
                recalled: self.recall.take(&cluster.id).filter(|old| old.object.uid == cluster.object.uid),
                was_live: self.fleet.snapshot().sources[stored.source.0].state == SourceState::Live,
                transitions,
                notes: &self.notes,
            };
            verdict::finish(cluster, stored, &objects, memory, self.stall_after, &now)
        });
        let reads = objects.into_dependencies();
        self.store.subscribe(root, reads);
        self.wakes.extend(judged.as_ref().and_then(|(verdict, _)| verdict.wake).map(|wake| (wake, root)));
        judged
    }
}

/// Judges objects that will not change, such as files or a fresh read.
pub fn assess_once(sources: Vec<(Source, Vec<Event>)>, stall_after: TimeDelta, now: Time) -> Snapshot {
    // Nothing in a first list is news.
    let mut engine = Engine::new(vec![Source::default(); sources.len()], stall_after);
    for (index, (source, events)) in sources.into_iter().enumerate() {
        for event in std::iter::once(Event::Source(source)).chain(events) {
            engine.apply(SourceId(index), event, now);
        }
    }
    engine.flush(now);
    engine.snapshot().clone()
}

fn sorted(roots: FxHashSet<RootId>) -> Vec<RootId> {
    let mut roots = Vec::from_iter(roots);
    roots.sort_unstable();
    roots
}
