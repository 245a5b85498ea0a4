//! Turns batches into rows, one transaction at a time. After an error a writer is of no further use.

mod changes;
mod retention;
mod spans;
mod upgrades;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use chrono::TimeDelta;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::batch::Batch;
use super::database::{self, MIGRATIONS};
use super::frame::{self, Frame, Packer};
use crate::model::{Change, Cluster, ClusterId, Entry, Source, Time, Tone};
use crate::platform;
use changes::Changes;
use spans::Spans;

pub use retention::Retention;

const PRUNE_EVERY: TimeDelta = TimeDelta::minutes(1);

pub(super) struct Writer {
    path: PathBuf,
    db: Connection,
    retention: Retention,
    pruned: Option<Time>,
    /// The fleet as the engine has it, whether or not its sources are live.
    clusters: FxHashMap<ClusterId, Arc<Cluster>>,
    spans: Spans,
    changes: Changes,
    packer: Packer,
}

impl Writer {
    pub fn open(path: &Path, retention: Retention) -> Result<Self> {
        Ok(Self {
            path: path.into(),
            db: database::open_to_write(path, MIGRATIONS)?,
            retention,
            pruned: None,
            clusters: FxHashMap::default(),
            spans: Spans::default(),
            changes: Changes::default(),
            packer: Packer::new(),
        })
    }

    /// Also notes that this process is still watching at `now`.
    pub fn write(&mut self, batches: &[Batch], now: Time) -> Result<()> {
        if batches.is_empty() && self.spans.heard() == Some(now) {
            return Ok(());
        }
        ensure!(self.path.exists(), "it was removed; a new one will be started");
        self.db.execute_batch("BEGIN IMMEDIATE")?;
        database::version(&self.db, MIGRATIONS)?;
        for batch in batches {
            self.apply(batch)?;
        }
        self.apply(&Batch { at: now, ..Batch::default() })?;
        if self.pruned.is_none_or(|pruned| (now - pruned).abs() >= PRUNE_EVERY) {
            self.pruned = Some(now);
            self.retention.enforce(&self.db, now)?;
        }
        Ok(self.db.execute_batch("COMMIT")?)
    }

    pub fn close(self, now: Time) -> Result<()> {
        self.spans.close(&self.db, now)
    }

    /// The whole fleet, for the writer that takes over.
    pub fn into_backlog(self) -> Batch {
        let clusters = self.clusters.into_iter().map(|(id, cluster)| (id, Some(cluster))).collect();
        Batch { sources: Some(self.spans.into_sources()), clusters, ..Batch::default() }
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let returned = self.spans.advance(&self.db, batch.at, batch.sources.as_ref())?;
        let is_routine = |change: &Change| {
            let clusters = change
                .cluster
                .as_ref()
                .and_then(|id| Some((self.clusters.get(id)?, batch.clusters.get(id)?.as_ref()?)));
            clusters.is_some_and(|(before, after)| changes::is_routine(&change.entry, before, after))
        };
        let mut news = Vec::new();
        for change in &batch.changes {
            if !is_routine(change) || self.ends_stored_run(change)? {
                news.push(change);
            }
        }
        for (id, cluster) in &batch.clusters {
            match cluster {
                Some(cluster) => self.clusters.insert(id.clone(), Arc::clone(cluster)),
                None => self.clusters.remove(id),
            };
        }
        self.store_changes(&news, batch.at)?;
        for id in batch.clusters.keys() {
            if self.spans.is_live(&id.source) && !returned.iter().any(|source| source.name == id.source) {
                self.store_frame(id, batch.at, false)?;
            }
        }
        returned.iter().try_for_each(|source| self.catch_up(source, batch.at))
    }

    /// A run whose start is in the file needs its end there too, however routine it has become.
    fn ends_stored_run(&self, change: &Change) -> Result<bool> {
        let Some(id) = &change.cluster else { return Ok(false) };
        let last = changes::last_status(&self.db, row_of(&self.db, id)?, &change.entry)?;
        Ok(last.is_some_and(|status| platform::condition_tone("", &status) != Tone::Good))
    }

    fn store_changes(&mut self, changes: &[&Change], now: Time) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.changes.prepare(&self.db, self.spans.run(), now)?;
        // The spans say when a watch was lost, and know whether another process went on watching.
        for change in changes.iter().filter(|change| !change.entry.event.is_watch()) {
            let Some(id) = &change.cluster else { continue };
            self.changes.store(&self.db, row_of(&self.db, id)?, change, self.spans.sight(&id.source))?;
        }
        Ok(())
    }

    /// Brings the file up to date with a source that has become live.
    fn catch_up(&mut self, source: &Source, at: Time) -> Result<()> {
        let held: Vec<_> = self.clusters.keys().filter(|id| id.source == source.name).cloned().collect();
        for id in held {
            self.store_frame(&id, at, true)?;
        }
        let mut missing = database::clusters(&self.db, Some(&source.name))?;
        missing.retain(|(_, id)| source.covers(id) && !self.clusters.contains_key(id));
        if !source.is_complete() {
            let rows: Vec<_> = missing.iter().map(|(row, _)| *row).collect();
            return self.spans.exclude(&self.db, &source.name, &rows);
        }
        for (row, id) in missing {
            let Some(last) = Frame::at(&self.db, row, at)? else { continue };
            let last = last.load(&self.db)?;
            self.store_frame(&id, at, true)?;
            // A cluster that two contexts reach is shown under one of them, and not always the same.
            if last.key().is_some_and(|key| self.clusters.values().any(|cluster| cluster.key().as_ref() == Some(&key)))
            {
                continue;
            }
            self.store_changes(&[&Change::of(&id, Entry::removed_during_gap(at, &last.object))], at)?;
        }
        Ok(())
    }

    /// Compares with the file and not with memory, since another process may have written since.
    fn store_frame(&mut self, id: &ClusterId, at: Time, after_gap: bool) -> Result<()> {
        let (db, cluster) = (&self.db, self.clusters.get(id));
        let row = row_of(db, id)?;
        let previous = Frame::at(db, row, at)?;
        let digest = cluster.map(|cluster| frame::digest(cluster)).transpose()?;
        if digest == previous.map(|frame| frame.digest) {
            return Ok(());
        }
        let (base, body) = cluster.map(|cluster| self.packer.pack(db, previous, cluster)).transpose()?.unzip();
        db.prepare_cached("INSERT INTO frames (cluster, at, digest, base, body) VALUES (?, ?, ?, ?, ?)")?.execute((
            row,
            at,
            digest,
            base.flatten(),
            body,
        ))?;
        match cluster {
            Some(cluster) => upgrades::follow(db, row, previous, cluster, at, after_gap),
            None => upgrades::abandon(db, row),
        }
    }
}

/// Never cached, since another process's retention may remove the row.
fn row_of(db: &Connection, id: &ClusterId) -> Result<i64> {
    let key = (&id.source, id.namespace.as_deref().unwrap_or_default(), &id.name, id.platform.as_str());
    let mut query =
        db.prepare_cached("SELECT id FROM clusters WHERE source = ? AND namespace = ? AND name = ? AND platform = ?")?;
    match query.query_row(key, |row| row.get(0)) {
        Err(rusqlite::Error::QueryReturnedNoRows) => Ok(db
            .prepare_cached("INSERT INTO clusters (source, namespace, name, platform) VALUES (?, ?, ?, ?)")?
            .insert(key)?),
        found => Ok(found?),
    }
}
