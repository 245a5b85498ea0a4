//! The latest timeline entries that a watch observed for one cluster.

use std::sync::Arc;

use super::Entry;

/// Older entries are only in the history.
const MAX_ENTRIES: usize = 500;
const CHUNK: usize = 16;

/// Entries, oldest first, in small chunks that successive versions of a cluster share.
///
/// `imbl::Vector` copies 64 entries for each one that is added, which dominated the cost of a burst of events.
#[derive(Clone, Debug, Default)]
pub struct EntryLog(Vec<Arc<[Entry]>>);

impl EntryLog {
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Entry> + Clone {
        self.0.iter().flat_map(|chunk| chunk.iter())
    }

    /// Reuses the title of an earlier entry, which halves the memory for an object that flaps.
    fn share_title(&self, entry: Entry) -> Entry {
        let earlier = self.iter().rev().take(4 * CHUNK).find(|earlier| earlier.object == entry.object);
        Entry { object: earlier.unwrap_or(&entry).object.clone(), ..entry }
    }

    fn len(&self) -> usize {
        self.0.iter().map(|chunk| chunk.len()).sum()
    }
}

impl Extend<Entry> for EntryLog {
    fn extend<I: IntoIterator<Item = Entry>>(&mut self, entries: I) {
        let entries: Vec<_> = entries.into_iter().map(|entry| self.share_title(entry)).collect();
        let mut entries = entries.into_iter().peekable();
        while entries.peek().is_some() {
            let open = self.0.pop_if(|chunk| chunk.len() < CHUNK).unwrap_or_default();
            self.0.push(open.iter().cloned().chain(entries.by_ref()).take(CHUNK).collect());
            if self.0.len() > MAX_ENTRIES.div_ceil(CHUNK) + 1 {
                self.0.remove(0);
            }
        }
    }
}

impl FromIterator<Entry> for EntryLog {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        let mut log = Self::default();
        log.extend(entries);
        log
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
        for at_a_time in [1, 7, CHUNK, 2000] {
            let mut log = EntryLog::default();
            for part in entries.chunks(at_a_time) {
                let before = log.clone();
                log.extend(part.iter().cloned());
                assert_ne!(log, before);
            }
            assert!((MAX_ENTRIES..MAX_ENTRIES + 2 * CHUNK).contains(&log.len()));
            assert!(log.iter().eq(&entries[entries.len() - log.len()..]));
            assert_eq!(log, entries.iter().cloned().collect());
        }
    }
}
