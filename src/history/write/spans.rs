//! Notes for how long this process saw each source in each state.

use std::sync::Arc;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;
use rustc_hash::FxHashMap;

use crate::model::{Source, SourceState, Text, Time};

/// A process that was not heard for longer was asleep or stopped, and saw nothing.
const LONGEST_SILENCE: TimeDelta = TimeDelta::seconds(15);

/// What this process has seen of a source lately.
#[derive(Clone, Copy, Default)]
pub(super) struct Sight {
    /// When it last stopped seeing the source, or began to run.
    pub lost: Time,
    pub live_since: Option<Time>,
}

#[derive(Default)]
pub(super) struct Spans {
    run: i64,
    heard: Option<Time>,
    sources: Arc<[Source]>,
    sights: FxHashMap<Text, Sight>,
}

impl Spans {
    pub fn run(&self) -> i64 {
        self.run
    }

    pub fn heard(&self) -> Option<Time> {
        self.heard
    }

    pub fn sight(&self, source: &Text) -> Sight {
        self.sights.get(source).copied().unwrap_or_default()
    }

    pub fn is_live(&self, source: &Text) -> bool {
        self.sight(source).live_since.is_some()
    }

    pub fn into_sources(self) -> Arc<[Source]> {
        self.sources
    }

    /// Moves on to `at`, and gives the sources that begin a live span there.
    pub fn advance(&mut self, db: &Connection, at: Time, sources: Option<&Arc<[Source]>>) -> Result<Vec<Source>> {
        let last_heard = self.heard.unwrap_or(at);
        let is_new_run = self.heard.is_none() || (at - last_heard).abs() > LONGEST_SILENCE;
        if is_new_run {
            self.close(db, last_heard)?;
            self.run = db.prepare_cached("INSERT INTO runs (heard) VALUES (?)")?.insert([at])?;
            self.heard = Some(at);
        } else if at > last_heard {
            db.prepare_cached("UPDATE runs SET heard = ? WHERE id = ?")?.execute((at, self.run))?;
            self.heard = Some(at);
        }
        let (before, after) = (Arc::clone(&self.sources), Arc::clone(sources.unwrap_or(&self.sources)));
        let mut returned = Vec::new();
        for (index, source) in after.iter().enumerate() {
            let old = before.get(index).filter(|old| old.name == source.name && !is_new_run);
            if old == Some(source) {
                continue;
            }
            if old.is_some_and(|old| kind(old) == kind(source)) {
                db.prepare_cached("UPDATE spans SET body = ? WHERE source = ? AND run = ? AND until IS NULL")?
                    .execute((serde_json::to_string(source)?, &source.name, self.run))?;
                continue;
            }
            self.turn(db, source, at, if is_new_run { last_heard } else { at })?;
            returned.extend((source.state == SourceState::Live).then(|| source.clone()));
        }
        self.sources = after;
        Ok(returned)
    }

    /// Ends the source's span and begins the next.
    fn turn(&mut self, db: &Connection, source: &Source, at: Time, seen_until: Time) -> Result<()> {
        let sight = self.sights.entry(source.name.clone()).or_insert(Sight { lost: at, live_since: None });
        // A watch is found to be dead some time after it died.
        let last_heard = source.since.filter(|_| source.state == SourceState::Stale && sight.live_since.is_some());
        let turned = last_heard.map_or(at, |heard| heard.min(at));
        if sight.live_since.is_some() {
            sight.lost = turned.min(seen_until);
        }
        sight.live_since = (source.state == SourceState::Live).then_some(at);
        for statement in [
            "DELETE FROM spans WHERE since > ? AND source = ? AND run = ? AND until IS NULL",
            "UPDATE spans SET until = ? WHERE source = ? AND run = ? AND until IS NULL",
        ] {
            db.prepare_cached(statement)?.execute((turned, &source.name, self.run))?;
        }
        if !matches!(source.state, SourceState::Syncing | SourceState::File) {
            db.prepare_cached("INSERT INTO spans (run, source, since, body) VALUES (?, ?, ?, ?)")?.execute((
                self.run,
                &source.name,
                turned,
                serde_json::to_string(source)?,
            ))?;
        }
        Ok(())
    }

    /// Notes that the source's present span says nothing of these clusters.
    pub fn exclude(&self, db: &Connection, source: &Text, clusters: &[i64]) -> Result<()> {
        let statement = "UPDATE spans SET unseen = ? WHERE source = ? AND run = ? AND until IS NULL";
        db.execute(statement, (serde_json::to_string(clusters)?, source, self.run))?;
        Ok(())
    }

    pub fn close(&self, db: &Connection, at: Time) -> Result<()> {
        db.execute("UPDATE spans SET until = max(since, ?) WHERE run = ? AND until IS NULL", (at, self.run))?;
        Ok(())
    }
}

/// What must stay the same throughout a span.
fn kind(source: &Source) -> (SourceState, bool, &[Text]) {
    (source.state, source.partial, &source.namespaces)
}
