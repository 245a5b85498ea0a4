//! The latest entries that a watch saw of one cluster.

use std::sync::Arc;

use super::Entry;

/// The history has the rest.
const MOST: usize = 500;
const RUN: usize = 16;

/// Oldest first, in short runs that a cluster's successive verdicts share.
///
/// `imbl::Vector` would copy 64 entries at each end for every one that is added, which was most of a burst's cost.
#[derive(Clone, Debug, Default)]
pub struct EntryLog(Vec<Arc<[Entry]>>);

impl EntryLog {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.0.iter().flat_map(|run| run.iter())
    }

    /// A flapping object's title is then kept once, which halves what its entries cost.
    fn share_title(&self, entry: Entry) -> Entry {
        let earlier = self.iter().rev().take(4 * RUN).find(|earlier| earlier.object == entry.object);
        Entry { object: earlier.unwrap_or(&entry).object.clone(), ..entry }
    }

    fn len(&self) -> usize {
        self.0.iter().map(|run| run.len()).sum()
    }
}

impl Extend<Entry> for EntryLog {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        let entries: Vec<_> = entries.into_iter().map(|entry| self.share_title(entry)).collect();
        let mut entries = entries.into_iter().peekable();
        while entries.peek().is_some() {
            let open = self.0.pop_if(|run| run.len() < RUN).unwrap_or_default();
            self.0.push(open.iter().cloned().chain(entries.by_ref()).take(RUN).collect());
            if self.0.len() > MOST.div_ceil(RUN) + 1 {
                self.0.remove(0);
            }
        }
    }
}

impl FromIterator<Entry> for EntryLog {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut seen = Self::default();
        seen.extend(entries);
        seen
    }
}

impl PartialEq for EntryLog {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(own, other): (&Arc<[Entry]>, _)| Arc::ptr_eq(own, other) || own == other;
        self.len() == other.len() && self.0.iter().zip(&other.0).all(is_same)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Time;

    #[test]
    fn it_keeps_the_latest_in_order_however_they_arrive() {
        let entries: Vec<_> =
            (0..2000).map(|second| Entry { at: Time::from_unix(second), ..Entry::default() }).collect();
        for at_a_time in [1, 7, RUN, 2000] {
            let mut seen = EntryLog::default();
            for part in entries.chunks(at_a_time) {
                let before = seen.clone();
                seen.extend(part.iter().cloned());
                assert_ne!(seen, before);
            }
            assert!((MOST..MOST + 2 * RUN).contains(&seen.len()));
            assert!(seen.iter().eq(&entries[entries.len() - seen.len()..]));
            assert_eq!(seen, entries.iter().cloned().collect());
        }
    }
}
