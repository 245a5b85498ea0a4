//! When to ring: once as a cluster fails, stalls, has an outage or finishes, and never for what the first load finds.

use std::collections::HashMap;
use std::sync::Arc;

use crate::model::{Cluster, ClusterId, Snapshot, Source, SourceState, State, Tone};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Failed,
    Stalled,
    Unhealthy,
    Underway,
    Done,
    Other,
}

impl Verdict {
    fn of(cluster: &Cluster) -> Option<Self> {
        Some(match cluster.state {
            State::Unknown => return None,
            State::Failed => Self::Failed,
            _ if cluster.stalled => Self::Stalled,
            _ if cluster.outage => Self::Unhealthy,
            // Finished is not healthy, so there is no news until it recovers or this becomes an outage.
            State::UpToDate if cluster.healthy == Some(false) => return None,
            State::Upgrading | State::Pending => Self::Underway,
            State::UpToDate => Self::Done,
            State::Creating | State::Deleting | State::Hibernated => Self::Other,
        })
    }
}

#[derive(Default)]
pub struct Alerts {
    /// The last verdict of clusters that are unknown for now, so that coming back unchanged is no news.
    veiled: HashMap<ClusterId, Verdict>,
}

impl Alerts {
    /// The news between two snapshots, bad news first.
    ///
    /// It compares the clusters themselves, since a snapshot holds only the latest changes. An unchanged cluster
    /// is shared between snapshots and mostly keeps its place, so it costs one comparison of pointers.
    pub fn news(&mut self, before: &Snapshot, after: &Snapshot) -> Vec<(Tone, String)> {
        let mut old = before.clusters().iter();
        let moved = after.clusters().iter().filter(|new| old.next().is_none_or(|old| !Arc::ptr_eq(old, new)));
        let differs = |new: &&Arc<Cluster>| before.get(&new.id).is_some_and(|old| Verdict::of(old) != Verdict::of(new));
        let mut changed: Vec<_> = moved.filter(differs).map(|cluster| &cluster.id).collect();
        changed.sort();
        let mut news: Vec<_> = changed.into_iter().filter_map(|id| self.news_of(id, before, after)).collect();
        news.sort_by_key(|(tone, _)| *tone != Tone::Bad);
        news
    }

    fn news_of(&mut self, id: &ClusterId, before: &Snapshot, after: &Snapshot) -> Option<(Tone, String)> {
        let veiled = self.veiled.remove(id);
        let (old, new) = (before.get(id)?, after.get(id)?);
        // A verdict can rest on another source too. The engine records no change while that one is on its first list.
        let is_syncing = |source: &Source| source.state == SourceState::Syncing;
        let was_loading = before.source(&id.source).is_none_or(is_syncing)
            || before.sources.iter().any(is_syncing) && old.timeline.observed == new.timeline.observed;
        let was = Verdict::of(old).filter(|_| !was_loading).or(veiled).filter(|_| old.object.uid == new.object.uid)?;
        let Some(is) = Verdict::of(new) else {
            self.veiled.insert(id.clone(), was);
            return None;
        };
        let why = new.why().map(|reason| format!(": {}", reason.message)).unwrap_or_default();
        match is {
            _ if is == was => None,
            Verdict::Failed => Some((Tone::Bad, format!("{id} failed{why}"))),
            Verdict::Stalled => Some((Tone::Bad, format!("{id} stalled{why}"))),
            Verdict::Unhealthy => Some((Tone::Bad, format!("{id} is unhealthy{why}"))),
            Verdict::Done if was == Verdict::Unhealthy => Some((Tone::Good, format!("{id} is healthy again"))),
            Verdict::Done if was != Verdict::Other => Some((Tone::Good, format!("{id} is done"))),
            _ => None,
        }
    }
}
