//! Recognizes changes that another process has stored already.

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::spans::WatchTimes;
use crate::history::changes::hash;
use crate::model::{Change, Entry, Time};

/// How far apart two processes may see the same change.
const MAX_LAG: TimeDelta = TimeDelta::seconds(30);
/// A change that comes this soon after a source became live was learnt from a list, and may be much older.
const LIST_PERIOD: TimeDelta = TimeDelta::seconds(2);

#[derive(Default)]
pub(super) struct Duplicates {
    run: i64,
    now: Time,
    /// The latest heartbeat of any other run.
    others_heartbeat: Option<Time>,
    /// The rows of other runs that already matched a change. Each matches only once, so a repeated change is kept.
    matched: FxHashMap<i64, Time>,
}

impl Duplicates {
    pub fn prepare(&mut self, db: &Connection, run: i64, now: Time) -> Result<()> {
        (self.run, self.now) = (run, now);
        let mut query = db.prepare_cached("SELECT max(heartbeat) FROM runs WHERE id <> ?")?;
        self.others_heartbeat = query.query_row([run], |row| row.get(0))?;
        self.matched.retain(|_, matched| (now - *matched).abs() <= MAX_LAG * 2);
        Ok(())
    }

    /// Whether another run has stored this change with no key or a different one. The unique index catches equal keys.
    pub fn is_duplicate(&mut self, db: &Connection, cluster: i64, change: &Change, watch: WatchTimes) -> Result<bool> {
        let Entry { at, object, event, reason, .. } = &change.entry;
        let earliest = match watch.live_since.filter(|&since| self.now - since > LIST_PERIOD) {
            // Only the process that acted knows of an action.
            _ if event.is_action() => return Ok(false),
            // Keys differ between processes only for what a list showed, which happened before the source was live.
            _ if !change.key.is_empty() && watch.live_since.is_some_and(|since| *at >= since) => return Ok(false),
            Some(_) if !change.key.is_empty() => return Ok(false),
            Some(live_since) => live_since.max(*at - MAX_LAG),
            None => watch.lost.min(*at),
        };
        if self.others_heartbeat < Some(earliest) {
            return Ok(false);
        }
        let mut query = db.prepare_cached(
            "SELECT id FROM changes WHERE cluster = ? AND at BETWEEN ? AND ? AND run <> ?
             AND object = ? AND type = ? AND status = ? AND reason IS ? ORDER BY at, id",
        )?;
        let (kind, status) = (event.kind(), event.status());
        let mut rows = query.query((cluster, earliest, *at + MAX_LAG, self.run, object, kind, status, reason))?;
        while let Some(row) = rows.next()? {
            if self.matched.insert(row.get(0)?, self.now).is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Hashes a change's key so that the high bits rise with the object's `resourceVersion`. Consecutive changes then share
/// a page of the index, where a plain hash would have each one rewrite a page of its own.
pub(super) fn ordered_key(cluster: i64, key: &str) -> i64 {
    const HASH_BITS: u32 = 40;
    let version = key.split('/').next().and_then(|version| version.parse::<i64>().ok());
    let hash = hash((cluster, key));
    version.map_or(hash, |version| version << HASH_BITS | hash & ((1 << HASH_BITS) - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_versions_and_still_tell_changes_apart() {
        assert!((1000..1100).map(|version| ordered_key(1, &format!("{version}/uid/Ready"))).is_sorted());
        let keys = [(1, "7/a/Ready"), (2, "7/a/Ready"), (1, "7/b/Ready"), (1, "7/a/Paused"), (1, "opaque/a/Ready")];
        let keys: std::collections::BTreeSet<_> =
            keys.iter().map(|(cluster, key)| ordered_key(*cluster, key)).collect();
        assert_eq!(keys.len(), 5);
    }
}
