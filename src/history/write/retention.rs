//! Removes the oldest part of the history, and keeps what replay needs for every later instant.

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;

use crate::model::Time;

/// Run in this order, with the new horizon as `?1`.
const PRUNE: &[&str] = &[
    "UPDATE horizon SET at = max(at, ?1)",
    "DELETE FROM changes WHERE at < ?1",
    "DELETE FROM spans WHERE coalesce(until, (SELECT heard FROM runs WHERE id = run)) < ?1",
    "DELETE FROM runs WHERE heard < ?1 AND id NOT IN (SELECT run FROM spans)",
    // The frame that holds at the horizon stays, and so does the base of any frame that stays.
    "WITH kept AS MATERIALIZED (
         SELECT id, base FROM frames WHERE at >= ?1
         UNION ALL
         SELECT frames.id, base FROM clusters JOIN frames ON frames.id =
             (SELECT id FROM frames WHERE cluster = clusters.id AND at < ?1 ORDER BY at DESC, id DESC LIMIT 1)
         WHERE digest IS NOT NULL AND source IN (SELECT source FROM spans))
     DELETE FROM frames WHERE at < ?1 AND id NOT IN (SELECT id FROM kept UNION SELECT base FROM kept WHERE base NOTNULL)",
    // Upgrades are rare and estimates rest on them, so a cluster keeps its last few whatever their age.
    "DELETE FROM upgrades WHERE coalesce(ended, 0) < ?1 AND (
         NOT EXISTS (SELECT 1 FROM frames WHERE cluster = upgrades.cluster)
         OR (SELECT count(*) FROM upgrades later WHERE cluster = upgrades.cluster AND id > upgrades.id) >= 5)",
];
const PRUNE_CLUSTERS: &str = "DELETE FROM clusters WHERE NOT EXISTS (SELECT 1 FROM frames WHERE cluster = clusters.id)
    AND NOT EXISTS (SELECT 1 FROM changes WHERE cluster = clusters.id)
    AND NOT EXISTS (SELECT 1 FROM upgrades WHERE cluster = clusters.id)";

/// Whichever limit is reached first. The latest state of each watched cluster is kept beyond both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retention {
    pub max_age: TimeDelta,
    pub max_bytes: u64,
}

impl Retention {
    pub(super) fn enforce(self, db: &Connection, now: Time) -> Result<()> {
        let mut horizon = crate::history::read::first_record(db)?.unwrap_or(now);
        // Pruning reads the whole file, so it waits until there is something to gain.
        if now - horizon > self.max_age && now - horizon - self.max_age >= self.max_age / 20 {
            horizon = now - self.max_age;
            prune(db, horizon)?;
        }
        let step = ((now - horizon) / 8).max(TimeDelta::seconds(1));
        while horizon < now && used_bytes(db)? > self.max_bytes {
            horizon = (horizon + step).min(now);
            prune(db, horizon)?;
        }
        Ok(())
    }
}

fn prune(db: &Connection, horizon: Time) -> Result<()> {
    for statement in PRUNE {
        db.execute(statement, [horizon])?;
    }
    db.execute(PRUNE_CLUSTERS, [])?;
    // It gives one page back to the disk for each row that is read.
    Ok(db.pragma_query(None, "incremental_vacuum", |_| Ok(()))?)
}

fn used_bytes(db: &Connection) -> Result<u64> {
    let query = "SELECT (page_count - freelist_count) * page_size
                 FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
    Ok(db.query_row(query, [], |row| row.get::<_, i64>(0))?.unsigned_abs())
}
