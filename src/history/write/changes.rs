//! Stores each change once, however many processes see it.

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use super::spans::Sight;
use crate::history::frame::{hash, is_at_rest};
use crate::model::{Change, Cluster, Entry, Text, Time};
use crate::platform;

/// How far apart two processes may see the same change.
const LAG: TimeDelta = TimeDelta::seconds(30);
/// What comes this soon after a source has returned was learnt from a list, and may have happened long before.
const CATCHING_UP: TimeDelta = TimeDelta::seconds(2);

#[derive(Default)]
pub(super) struct Changes {
    run: i64,
    now: Time,
    /// When any other run was last heard.
    others_heard: Option<Time>,
    /// Rows of other runs that stand for a change of ours. Each does so once, so that a flap stays a flap.
    matched: FxHashMap<i64, Time>,
}

impl Changes {
    pub fn prepare(&mut self, db: &Connection, run: i64, now: Time) -> Result<()> {
        (self.run, self.now) = (run, now);
        let mut query = db.prepare_cached("SELECT max(heard) FROM runs WHERE id <> ?")?;
        self.others_heard = query.query_row([run], |row| row.get(0))?;
        self.matched.retain(|_, matched| now - *matched <= LAG * 2);
        Ok(())
    }

    pub fn store(&mut self, db: &Connection, cluster: i64, change: &Change, sight: Sight) -> Result<()> {
        if self.is_repeat(db, cluster, change, sight)? {
            return Ok(());
        }
        let Entry { at, object, event, reason, message } = &change.entry;
        let (kind, status) = (event.kind(), event.status());
        let key = change.key.non_empty().map(|key| ordered_key(cluster, key));
        db.prepare_cached(
            "INSERT OR IGNORE INTO changes (run, cluster, at, object, type, status, reason, message, key)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        )?
        .execute((self.run, cluster, at, object, kind, status, reason, message, key))?;
        Ok(())
    }

    /// Whether another run has stored a change of the same meaning that this one must be a second sight of.
    fn is_repeat(&mut self, db: &Connection, cluster: i64, change: &Change, sight: Sight) -> Result<bool> {
        let Entry { at, object, event, reason, .. } = &change.entry;
        let (kind, status) = (event.kind(), event.status());
        let earliest = match sight.live_since.filter(|&since| self.now - since > CATCHING_UP) {
            // Only the process that acted knows of an action.
            _ if event.is_action() => return Ok(false),
            // Keys differ between processes only for what a list showed, which happened before the source returned.
            _ if !change.key.is_empty() && sight.live_since.is_some_and(|since| *at >= since) => return Ok(false),
            Some(_) if !change.key.is_empty() => return Ok(false),
            Some(live_since) => live_since.max(*at - LAG),
            None => sight.lost.min(*at),
        };
        if self.others_heard < Some(earliest) {
            return Ok(false);
        }
        let mut query = db.prepare_cached(
            "SELECT id FROM changes WHERE cluster = ? AND at BETWEEN ? AND ? AND run <> ?
             AND object = ? AND type = ? AND status = ? AND reason IS ? ORDER BY at, id",
        )?;
        let mut rows = query.query((cluster, earliest, *at + LAG, self.run, object, kind, status, reason))?;
        while let Some(row) = rows.next()? {
            if self.matched.insert(row.get(0)?, self.now).is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A hash whose high bits rise with the object's version. Changes then enter the index side by side, where a plain hash
/// would have each one rewrite a page of its own.
fn ordered_key(cluster: i64, key: &str) -> i64 {
    const HASH_BITS: u32 = 40;
    let version = key.split('/').next().and_then(|version| version.parse::<i64>().ok());
    let hash = hash((cluster, key));
    version.map_or(hash, |version| version << HASH_BITS | hash & ((1 << HASH_BITS) - 1))
}

/// What was last stored of the same object and type.
pub(super) fn last_status(db: &Connection, cluster: i64, entry: &Entry) -> Result<Option<Text>> {
    let mut query = db.prepare_cached(
        "SELECT status FROM changes WHERE cluster = ? AND object = ? AND type = ? ORDER BY at DESC, id DESC LIMIT 1",
    )?;
    Ok(query.query_row((cluster, &entry.object, entry.event.kind()), |row| row.get(0)).optional()?)
}

/// The start or the good end of an operation that changes nothing, such as an hourly reconcile. It is a heartbeat.
pub(super) fn is_routine(entry: &Entry, before: &Cluster, after: &Cluster) -> bool {
    let is_quiet = |cluster: &Cluster| {
        let operation =
            cluster.operation.as_ref().filter(|operation| operation.kind.is_some() && operation.kind == entry.reason);
        is_at_rest(cluster)
            && operation.and_then(|operation| operation.state.as_deref()).is_some_and(platform::is_normal_operation)
    };
    platform::is_normal_operation_entry(entry) && is_quiet(before) && is_quiet(after)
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
