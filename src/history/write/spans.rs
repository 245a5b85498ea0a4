//! Records for how long this process sees each source in each state.

use std::sync::Arc;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use super::identity::{self, Fleet};
use crate::model::{Source, SourceState, Text, Time};

/// A process that had no heartbeat for longer was asleep or stopped, and saw nothing.
pub(super) const MAX_SILENCE: TimeDelta = TimeDelta::seconds(15);

#[derive(Clone, Copy, Default)]
pub(super) struct WatchTimes {
    /// When this process last lost the source, or else when it started.
    pub lost: Time,
    pub live_since: Option<Time>,
}

/// The state of one of this process's contexts.
#[derive(Clone, Copy, Default)]
struct Watch {
    times: WatchTimes,
    source_row: Option<i64>,
    open_span: Option<i64>,
}

/// A source that has begun a live span.
pub(super) struct Resumed {
    pub source: Source,
    /// The process has only woken up, and what it knows of the source is from before it slept.
    pub has_slept: bool,
}

#[derive(Default)]
pub(super) struct Spans {
    run: i64,
    heartbeat: Option<Time>,
    sources: Arc<[Source]>,
    watches: FxHashMap<Text, Watch>,
    /// The clusters that each source's live span does not cover.
    unseen: FxHashMap<Text, Vec<i64>>,
}

impl Spans {
    pub fn run(&self) -> i64 {
        self.run
    }

    pub fn heartbeat(&self) -> Option<Time> {
        self.heartbeat
    }

    fn watch(&self, name: &Text) -> Watch {
        self.watches.get(name).copied().unwrap_or_default()
    }

    pub fn times(&self, name: &Text) -> WatchTimes {
        self.watch(name).times
    }

    pub fn open_span(&self, name: &Text) -> Option<i64> {
        self.watch(name).open_span
    }

    pub fn source(&self, name: &Text) -> Option<&Source> {
        self.sources.iter().find(|source| source.name == *name)
    }

    /// The names of this source and of any other that has its address.
    pub fn contexts_of_same_server(&self, source: &Source) -> Vec<&Text> {
        let is_same =
            |other: &&Source| other.name == source.name || source.server.is_some() && other.server == source.server;
        self.sources.iter().filter(is_same).map(|other| &other.name).collect()
    }

    pub fn into_sources(self) -> Arc<[Source]> {
        self.sources
    }

    pub fn source_row(&mut self, db: &Connection, name: &Text, fleet: &Fleet) -> Result<i64> {
        if let Some(row) = self.watch(name).source_row {
            return Ok(row);
        }
        let context = self.source(name).cloned().unwrap_or_else(|| Source { name: name.clone(), ..Source::default() });
        let row = identity::source_row(db, &context, fleet)?;
        self.watches.entry(name.clone()).or_default().source_row = Some(row);
        Ok(row)
    }

    /// Records a heartbeat at `at` and any change of the sources. Returns the sources that have begun a live span.
    pub fn advance(
        &mut self,
        db: &Connection,
        at: Time,
        sources: Option<&Arc<[Source]>>,
        fleet: &Fleet,
    ) -> Result<Vec<Resumed>> {
        let last_heartbeat = self.heartbeat.unwrap_or(at);
        let is_new_run = self.heartbeat.is_none() || (at - last_heartbeat).abs() > MAX_SILENCE;
        if is_new_run {
            self.close(db, last_heartbeat)?;
            self.run = db.prepare_cached("INSERT INTO runs (started, heartbeat) VALUES (?1, ?1)")?.insert([at])?;
            self.heartbeat = Some(at);
        } else if at > last_heartbeat {
            db.prepare_cached("UPDATE runs SET heartbeat = ? WHERE id = ?")?.execute((at, self.run))?;
            self.heartbeat = Some(at);
        }
        let after = Arc::clone(sources.unwrap_or(&self.sources));
        let before = std::mem::replace(&mut self.sources, Arc::clone(&after));
        let mut resumed = Vec::new();
        for (index, source) in after.iter().enumerate() {
            let old = before.get(index).filter(|old| old.name == source.name && is_same_span(old, source));
            if is_new_run || old.is_none() {
                self.begin_span(db, source, at, if is_new_run { last_heartbeat } else { at }, fleet)?;
                if source.state == SourceState::Live {
                    resumed.push(Resumed { source: source.clone(), has_slept: old.is_some() && at > last_heartbeat });
                }
            } else if old != Some(source) {
                let mut update = db.prepare_cached("UPDATE spans SET body = ? WHERE id = ?")?;
                update.execute((serde_json::to_string(source)?, self.open_span(&source.name)))?;
            }
        }
        Ok(resumed)
    }

    /// Ends the source's open span and begins the next. This process saw nothing between `awake_until` and `at`.
    fn begin_span(
        &mut self,
        db: &Connection,
        source: &Source,
        at: Time,
        awake_until: Time,
        fleet: &Fleet,
    ) -> Result<()> {
        let first = Watch { times: WatchTimes { lost: at, live_since: None }, ..Watch::default() };
        let watch = self.watches.entry(source.name.clone()).or_insert(first);
        let mut since = at;
        if watch.times.live_since.is_some() {
            // A dead watch is noticed late, so the span ends at the last contact.
            if source.state == SourceState::Stale {
                since = source.since.unwrap_or(at).min(at);
            }
            watch.times.lost = since.min(awake_until);
            db.prepare_cached(
                "DELETE FROM views WHERE run = ? AND cluster IN (SELECT id FROM clusters WHERE source = ?)",
            )?
            .execute((self.run, watch.source_row))?;
        }
        watch.times.live_since = (source.state == SourceState::Live).then_some(at);
        for statement in [
            "DELETE FROM spans WHERE since > ? AND id = ? AND run = ?",
            "UPDATE spans SET until = ? WHERE id = ? AND run = ?",
        ] {
            db.prepare_cached(statement)?.execute((since, watch.open_span, self.run))?;
        }
        watch.open_span = None;
        if !matches!(source.state, SourceState::Syncing | SourceState::File) {
            let row = identity::source_row(db, source, fleet)?;
            let mut insert = db.prepare_cached("INSERT INTO spans (run, source, since, body) VALUES (?, ?, ?, ?)")?;
            watch.open_span = Some(insert.insert((self.run, row, since, serde_json::to_string(source)?))?);
            // Cache the row only once the source is live, since its clusters may show that it is a known server.
            watch.source_row = watch.times.live_since.map(|_| row);
        }
        Ok(())
    }

    /// Notes that the source's open span says nothing about these clusters.
    pub fn set_unseen(&mut self, db: &Connection, name: &Text, clusters: Vec<i64>) -> Result<()> {
        let mut update = db.prepare_cached("UPDATE spans SET unseen = ? WHERE id = ?")?;
        update.execute((serde_json::to_string(&clusters)?, self.open_span(name)))?;
        self.unseen.insert(name.clone(), clusters);
        Ok(())
    }

    /// Begins a new span if a cluster that the open one does not cover has come into view.
    pub fn set_seen(&mut self, db: &Connection, name: &Text, cluster: i64, at: Time) -> Result<()> {
        let Some(unseen) = self.unseen.get(name).filter(|unseen| unseen.contains(&cluster)) else { return Ok(()) };
        let unseen = unseen.iter().copied().filter(|other| *other != cluster).collect();
        let watch = self.watches.entry(name.clone()).or_default();
        db.execute("UPDATE spans SET until = ? WHERE id = ?", (at, watch.open_span))?;
        let copy = "INSERT INTO spans (run, source, since, body) SELECT run, source, ?, body FROM spans WHERE id = ?";
        watch.open_span = Some(db.prepare(copy)?.insert((at, watch.open_span))?);
        self.set_unseen(db, name, unseen)
    }

    pub fn close(&self, db: &Connection, at: Time) -> Result<()> {
        db.execute("UPDATE spans SET until = max(since, ?) WHERE run = ? AND until ISNULL", (at, self.run))?;
        db.execute("DELETE FROM views WHERE run = ?", [self.run])?;
        Ok(())
    }
}

fn is_same_span(old: &Source, new: &Source) -> bool {
    (old.state, old.partial, &old.namespaces) == (new.state, new.partial, &new.namespaces)
}
