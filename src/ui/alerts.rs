//! When to ring: once as a cluster fails, stalls or finishes, and never for what the first load finds.

use std::collections::{BTreeSet, HashMap};

use crate::model::{Cluster, ClusterId, Entry, Snapshot, SourceState, State, Tone};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Failed,
    Stalled,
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
    /// The news between two snapshots, bad news first. It looks only at clusters whose state has changed.
    pub fn news(&mut self, before: &Snapshot, after: &Snapshot) -> Vec<(Tone, String)> {
        let fresh = after.recent.iter().rev().take_while(|change| Some(*change) != before.recent.back());
        let changed: BTreeSet<_> = fresh
            .filter(|change| change.entry.kind == Entry::STATE)
            .filter_map(|change| change.cluster.as_ref())
            .collect();
        let mut news: Vec<_> = changed.into_iter().filter_map(|id| self.news_of(id, before, after)).collect();
        news.sort_by_key(|(tone, _)| *tone != Tone::Bad);
        news
    }

    fn news_of(&mut self, id: &ClusterId, before: &Snapshot, after: &Snapshot) -> Option<(Tone, String)> {
        let veiled = self.veiled.remove(id);
        let (old, new) = (before.get(id)?, after.get(id)?);
        let was_loading = before.source(&id.source).is_none_or(|source| source.state == SourceState::Syncing);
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
            Verdict::Done if was != Verdict::Other => Some((Tone::Good, format!("{id} is done"))),
            _ => None,
        }
    }
}
