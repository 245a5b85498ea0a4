//! Writes batches to the file, one transaction at a time.

mod duplicates;
mod identity;
mod retention;
mod selection;
mod spans;
mod step;
mod upgrades;
mod views;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use rusqlite::Connection;

use super::batch::Batch;
use super::database;
use crate::model::Time;
use step::WriterState;

pub use retention::Retention;

const PRUNE_INTERVAL: TimeDelta = TimeDelta::minutes(1);

/// After an error, a writer must be replaced by a new one.
pub(super) struct Writer {
    path: PathBuf,
    db: Connection,
    retention: Retention,
    last_pruned: Option<Time>,
    state: WriterState,
}

impl Writer {
    pub fn open(path: &Path, retention: Retention) -> Result<Self> {
        let db = database::open_to_write(path)?;
        Ok(Self { path: path.into(), db, retention, last_pruned: None, state: WriterState::default() })
    }

    /// Also notes that this process is still watching at `now`.
    pub fn write(&mut self, batches: &[Batch], now: Time) -> Result<()> {
        if batches.is_empty() && self.state.spans.heartbeat() == Some(now) {
            return Ok(());
        }
        ensure!(self.path.exists(), "it was removed; a new one will be started");
        self.db.execute_batch("BEGIN IMMEDIATE")?;
        // A newer fleetwatch may have migrated the file since it was opened.
        database::version(&self.db)?;
        for batch in batches.iter().chain([&Batch { at: now, ..Batch::default() }]) {
            self.state.apply(&self.db, batch)?;
        }
        if self.last_pruned.is_none_or(|last| (now - last).abs() >= PRUNE_INTERVAL) {
            self.last_pruned = Some(now);
            self.retention.enforce(&self.db, now)?;
            self.state.frames.drop_old_prefixes(now);
        }
        Ok(self.db.execute_batch("COMMIT")?)
    }

    pub fn close(self, now: Time) -> Result<()> {
        self.state.spans.close(&self.db, now)
    }

    /// The whole fleet, for the writer that takes over.
    pub fn into_backlog(self) -> Batch {
        let clusters = self.state.fleet.into_iter().map(|(id, cluster)| (id, Some(cluster))).collect();
        Batch { sources: Some(self.state.spans.into_sources()), clusters, ..Batch::default() }
    }
}
