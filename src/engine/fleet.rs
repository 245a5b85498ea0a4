//! Keeps the snapshot in step with the verdicts, showing a cluster once however many contexts reach it.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::changes;
use super::verdict::{Judged, Verdict};
use crate::model::{Change, Cluster, ClusterId, ClusterKey, Snapshot, Source, Time, Update};
use crate::store::RootId;

/// What two verdicts on the same cluster share. Files stay apart: they may show one cluster at two times.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Identity {
    Served(ClusterKey),
    Alone(RootId),
}

impl Identity {
    fn of(root: RootId, verdict: &Verdict) -> Self {
        verdict.cluster.key().filter(|_| verdict.is_live).map_or(Self::Alone(root), Self::Served)
    }
}

#[derive(Debug, Default)]
struct Duplicates {
    roots: Vec<RootId>,
    shown: Option<Arc<Cluster>>,
}

#[derive(Debug, Default)]
pub struct Fleet {
    verdicts: FxHashMap<RootId, Verdict>,
    duplicates: FxHashMap<Identity, Duplicates>,
    snapshot: Snapshot,
}

impl Fleet {
    pub fn new(sources: Arc<[Source]>) -> Self {
        Self { snapshot: Snapshot::new(Time::default(), sources, []), ..Self::default() }
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub fn verdict(&self, root: RootId) -> Option<&Verdict> {
        self.verdicts.get(&root)
    }

    /// A search of the whole fleet, for what happens at the pace of a user.
    pub fn root_of(&self, id: &ClusterId) -> Option<RootId> {
        self.verdicts.iter().find(|(_, verdict)| verdict.cluster.id == *id).map(|(root, _)| *root)
    }

    pub fn update(
        &mut self,
        verdicts: Vec<(RootId, Option<Judged>)>,
        sources: Option<Arc<[Source]>>,
        notes: Vec<Change>,
        now: Time,
    ) -> Update {
        let mut update = Update { at: now, changes: notes, ..Update::default() };
        if let Some(sources) = &sources {
            let pairs = self.snapshot.sources.iter().zip(sources.iter());
            update.changes.extend(pairs.filter_map(|(before, after)| changes::of_source(before, after, now)));
            self.snapshot.sources = Arc::clone(sources);
        }
        update.sources = sources;

        let (mut touched, mut found) = (Vec::new(), FxHashMap::default());
        for (root, judged) in verdicts {
            let (verdict, changes) = judged.unzip();
            found.extend(changes.filter(|changes| !changes.is_empty()).map(|changes| (root, changes)));
            self.replace(root, verdict, &mut touched, now);
        }
        let (mut left, mut entered) = (Vec::new(), Vec::new());
        for identity in touched {
            let Some(duplicates) = self.duplicates.get_mut(&identity) else { continue };
            let verdicts = duplicates.roots.iter().filter_map(|root| Some((root, self.verdicts.get(root)?)));
            let best = verdicts
                .min_by_key(|(_, verdict)| (verdict.cluster.stale_since.is_some(), verdict.has_doubts, verdict.source));
            update.changes.extend(best.and_then(|(root, _)| found.remove(root)).into_iter().flatten());
            let best = best.map(|(_, verdict)| Arc::clone(&verdict.cluster));
            let shown = std::mem::replace(&mut duplicates.shown, best.clone());
            if best.is_none() {
                self.duplicates.remove(&identity);
            }
            if shown.as_ref().map(Arc::as_ptr) != best.as_ref().map(Arc::as_ptr) {
                left.extend(shown.clone().map(|shown| (shown, best.is_none())));
                entered.extend(best.map(|best| (shown.filter(|shown| shown.id == best.id), best)));
            }
        }
        self.show(&left, &entered, &mut update);
        update.clusters = entered;
        for change in &update.changes {
            self.add_recent(change.clone());
        }
        self.snapshot.taken_at = now;
        update
    }

    fn replace(&mut self, root: RootId, verdict: Option<Verdict>, touched: &mut Vec<Identity>, now: Time) {
        let old = self.verdicts.remove(&root);
        if let Some(identity) = old.as_ref().map(|old| Identity::of(root, old)) {
            self.duplicates.entry(identity.clone()).or_default().roots.retain(|other| *other != root);
            touched.push(identity);
        }
        let Some(verdict) = verdict else { return };
        let identity = Identity::of(root, &verdict);
        let duplicates = self.duplicates.entry(identity.clone()).or_default();
        duplicates.roots.push(root);
        let is_first_whole =
            |old: &Option<Verdict>| old.as_ref().is_none_or(|old| !old.has_settled) && verdict.has_settled;
        if duplicates.roots.len() == 1 && is_first_whole(&old) {
            self.seed_recent(&verdict.cluster, now);
        }
        touched.push(identity);
        self.verdicts.insert(root, verdict);
    }

    /// A cluster can pass from one root to another within a batch, and has then not left.
    fn show(
        &mut self,
        left: &[(Arc<Cluster>, bool)],
        entered: &[(Option<Arc<Cluster>>, Arc<Cluster>)],
        update: &mut Update,
    ) {
        let staying: FxHashSet<_> = entered.iter().map(|(_, cluster)| &cluster.id).collect();
        for (_, cluster) in entered {
            self.snapshot.insert(Arc::clone(cluster));
        }
        for (cluster, is_gone) in left.iter().filter(|(cluster, _)| !staying.contains(&cluster.id)) {
            self.snapshot.remove(&cluster.id);
            update.removed.push(cluster.id.clone());
            update.changes.extend(is_gone.then(|| changes::presence(cluster, "removed", update.at)));
        }
    }

    /// What the objects remember, so that the first screen already says what changed lately.
    fn seed_recent(&mut self, cluster: &Cluster, now: Time) {
        for entry in cluster.timeline.unobserved_reports().filter(|entry| now - entry.at < Snapshot::RECENT_PERIOD) {
            self.add_recent(Change::of(&cluster.id, entry.clone()));
        }
    }

    pub fn add_recent(&mut self, change: Change) {
        let recent = &mut self.snapshot.recent;
        if recent.back().is_none_or(|last| last.entry.at <= change.entry.at) {
            recent.push_back(change);
        } else {
            let after = |other: &Change| other.entry.at.cmp(&change.entry.at).then(std::cmp::Ordering::Less);
            let (Ok(index) | Err(index)) = recent.binary_search_by(after);
            recent.insert(index, change);
        }
        if recent.len() > Snapshot::MAX_RECENT.into() {
            recent.pop_front();
        }
    }
}
