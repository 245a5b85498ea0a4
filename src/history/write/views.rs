//! Lets the process that sees the most of a cluster record it.
//!
//! Processes can differ in their rights and contexts. Each one notes in the table `views` how much it sees of each
//! cluster, and leaves a cluster alone while another running process sees more.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};

use super::spans::MAX_SILENCE;
use crate::model::{Cluster, NOT_VISIBLE, Source, Time};

/// How much of a cluster is visible. A greater value is a fuller view.
pub(super) fn detail(cluster: &Cluster, source: &Source) -> i64 {
    let machines = || cluster.pools.iter().flat_map(|pool| pool.machines.iter());
    let most_important_first = [
        cluster.stale_since.is_none(),
        !cluster.has(&NOT_VISIBLE),
        !cluster.pools.is_empty(),
        machines().next().is_some(),
        machines().any(|machine| machine.version.is_some()),
        !source.partial,
    ];
    most_important_first.into_iter().fold(0, |bits, is_seen| bits << 1 | i64::from(is_seen))
}

#[derive(Default)]
pub(super) struct Views {
    run: i64,
    /// The other runs that are still going.
    others: Vec<i64>,
}

impl Views {
    pub fn load(db: &Connection, run: i64, now: Time) -> Result<Self> {
        let mut query = db.prepare_cached("SELECT id FROM runs WHERE id <> ? AND heartbeat BETWEEN ? AND ?")?;
        let others = query.query_map((run, now - MAX_SILENCE, now + MAX_SILENCE), |row| row.get(0))?;
        Ok(Self { run, others: others.collect::<Result<_, _>>()? })
    }

    /// Notes how much this run sees of a cluster. With `None`, it does not see it.
    pub fn set(&self, db: &Connection, cluster: i64, detail: Option<i64>) -> Result<()> {
        match detail {
            Some(detail) => db
                .prepare_cached(
                    "INSERT INTO views VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET detail = ?3 WHERE detail <> ?3",
                )?
                .execute((self.run, cluster, detail))?,
            None => {
                db.prepare_cached("DELETE FROM views WHERE run = ? AND cluster = ?")?.execute((self.run, cluster))?
            }
        };
        Ok(())
    }

    /// The fullest view that another run has of the cluster.
    pub fn best_of_others(&self, db: &Connection, cluster: i64) -> Result<Option<i64>> {
        let mut best = None;
        for run in &self.others {
            let mut query = db.prepare_cached("SELECT detail FROM views WHERE run = ? AND cluster = ?")?;
            best = best.max(query.query_row((run, cluster), |row| row.get(0)).optional()?);
        }
        Ok(best)
    }
}
