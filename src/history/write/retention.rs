//! Removes the oldest part of the history, and keeps what is needed to replay every later instant.

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::{Connection, OptionalExtension};

use crate::history::coverage::first_record;
use crate::history::database::release_free_pages;
use crate::model::Time;

/// These run in order. `?1` is the cutoff: the earliest instant that is kept.
const PRUNE: &[&str] = &[
    "DELETE FROM change_rows WHERE at < ?1",
    "DELETE FROM spans WHERE coalesce(until, (SELECT heartbeat FROM runs WHERE id = run)) < ?1",
    "UPDATE spans SET since = ?1 WHERE since < ?1",
    "DELETE FROM runs WHERE heartbeat < ?1 AND id NOT IN (SELECT run FROM spans)",
    // The frame that holds at the cutoff stays, and so does the earlier part of the chain of any frame that stays.
    "WITH RECURSIVE kept (id, base) AS (
         SELECT id, base FROM frames WHERE at >= ?1
         UNION
         SELECT frames.id, base FROM clusters JOIN frames ON frames.id =
             (SELECT id FROM frames WHERE cluster = clusters.id AND at < ?1 ORDER BY at DESC, id DESC LIMIT 1)
         WHERE body NOTNULL AND source IN (SELECT source FROM spans)
         UNION
         SELECT frames.id, frames.base FROM kept JOIN frames ON frames.id = kept.base)
     DELETE FROM frames WHERE at < ?1 AND id NOT IN (SELECT id FROM kept)",
    // Upgrades are rare and estimates rest on them, so a cluster keeps its last five until it is known to be gone.
    "DELETE FROM upgrades WHERE ended < ?1 AND (
         (SELECT count(*) FROM upgrades later WHERE cluster = upgrades.cluster AND id > upgrades.id AND ended NOTNULL) >= 5
         OR (SELECT uid ISNULL FROM clusters WHERE id = upgrades.cluster)
             AND NOT EXISTS (SELECT 1 FROM frames WHERE cluster = upgrades.cluster))",
];

const DELETE_UNUSED: &str = "
    DELETE FROM views WHERE run NOT IN (SELECT id FROM runs);
    DELETE FROM clusters WHERE NOT EXISTS (SELECT 1 FROM frames WHERE cluster = clusters.id)
        AND NOT EXISTS (SELECT 1 FROM change_rows WHERE cluster = clusters.id)
        AND NOT EXISTS (SELECT 1 FROM upgrades WHERE cluster = clusters.id);
    DELETE FROM texts WHERE id NOT IN (
        SELECT object_id FROM change_rows UNION SELECT type_id FROM change_rows UNION SELECT status_id FROM change_rows
        UNION SELECT reason_id FROM change_rows WHERE reason_id NOTNULL
        UNION SELECT message_id FROM change_rows WHERE message_id NOTNULL);";

/// Whichever limit is reached first applies. The latest state of each watched cluster is kept beyond both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub max_age: TimeDelta,
    pub max_bytes: u64,
}

impl Retention {
    pub(super) fn enforce(self, db: &Connection, now: Time) -> Result<()> {
        let margin = self.max_age / 40;
        // A clock that jumped ahead must not delete the history. Age is therefore measured from the latest recorded
        // time that is at least `margin` old, which after a jump is a time before the jump.
        let mut query = db.prepare_cached("SELECT max(min(heartbeat, ?1)) FROM runs WHERE started <= ?1")?;
        if let Some(confirmed) = query.query_row([now - margin], |row| row.get::<_, Option<Time>>(0))? {
            // A process that was killed has left its views behind.
            db.execute("DELETE FROM views WHERE run IN (SELECT id FROM runs WHERE heartbeat < ?)", [confirmed])?;
            let cutoff = confirmed - self.max_age;
            // Pruning reads the whole file, so it waits until there is something to gain.
            if first_record(db)?.is_some_and(|first| cutoff - first > margin) {
                prune(db, cutoff)?;
            }
        }
        let mut cutoff = first_record(db)?.unwrap_or(now);
        while cutoff < now && used_bytes(db)? > self.max_bytes {
            let Some(oldest) = end_of_oldest_eighth(db, cutoff)? else { break };
            cutoff = (oldest + TimeDelta::seconds(1)).min(now);
            prune(db, cutoff)?;
        }
        Ok(())
    }
}

/// Returns the time up to which the oldest eighth of the changes and frames after `since` were recorded.
fn end_of_oldest_eighth(db: &Connection, since: Time) -> Result<Option<Time>> {
    let query =
        "WITH times AS (SELECT at FROM change_rows WHERE at >= ?1 UNION ALL SELECT at FROM frames WHERE at >= ?1)
                 SELECT at FROM times ORDER BY at LIMIT 1 OFFSET (SELECT count(*) / 8 FROM times)";
    Ok(db.query_row(query, [since], |row| row.get(0)).optional()?)
}

fn prune(db: &Connection, cutoff: Time) -> Result<()> {
    for statement in PRUNE {
        db.execute(statement, [cutoff])?;
    }
    db.execute_batch(DELETE_UNUSED)?;
    Ok(release_free_pages(db)?)
}

fn used_bytes(db: &Connection) -> Result<u64> {
    let query = "SELECT (page_count - freelist_count) * page_size
                 FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Ok(db.query_row(query, [], |row| row.get::<_, i64>(0))?.unsigned_abs())
}
