//! A cluster as it is stored: without its timeline, compressed, and mostly as a difference from an earlier frame.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::sync::Arc;

use anyhow::{Context, Result};
use flate2::Compression;
use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::database::Unusable;
use crate::model::{Actions, Cluster, Condition, ConditionValue, State, Text, Time, Timeline};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body {
    cluster: Cluster,
    max_done: u32,
}

/// A difference is a list of these.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Piece {
    /// A range of the base's bytes.
    Copied(usize, usize),
    New(String),
}

/// A row of `frames`, less its body.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    id: i64,
    base: Option<i64>,
    pub digest: i64,
}

impl Frame {
    /// The frame that holds at a time; `None` if the cluster has not come yet, or is gone.
    pub fn at(db: &Connection, cluster: i64, at: Time) -> Result<Option<Self>> {
        let mut query = db.prepare_cached(
            "SELECT id, base, digest FROM frames WHERE cluster = ? AND at <= ? ORDER BY at DESC, id DESC LIMIT 1",
        )?;
        let found: Option<(_, _, Option<i64>)> = query.query_row((cluster, at), |row| row.try_into()).optional()?;
        Ok(found.and_then(|(id, base, digest)| Some(Self { id, base, digest: digest? })))
    }

    /// Likewise, but for a cluster that is gone, the last frame before that.
    pub fn last_present(db: &Connection, cluster: i64, at: Time) -> Result<Option<Self>> {
        let mut query = db.prepare_cached(
            "SELECT id, base, digest FROM frames WHERE cluster = ? AND at <= ? AND digest NOTNULL
             ORDER BY at DESC, id DESC LIMIT 1",
        )?;
        let found = query.query_row((cluster, at), |row| row.try_into()).optional()?;
        Ok(found.map(|(id, base, digest)| Self { id, base, digest }))
    }

    pub fn load(self, db: &Connection) -> Result<Cluster> {
        let base = self.base.map(|base| text(db, base)).transpose()?;
        let own = text(db, self.id)?;
        let whole = match base {
            Some(base) => rebuild(&base, &own).ok_or_else(|| damaged("a difference does not fit its base"))?,
            None => own,
        };
        let Body { mut cluster, max_done } = serde_json::from_str(&whole).map_err(damaged)?;
        cluster.pace.max_done = max_done;
        Ok(cluster)
    }
}

/// Keeps its compressor, which is dear to make.
pub(super) struct Packer(ZlibEncoder<Vec<u8>>);

impl Packer {
    pub fn new() -> Self {
        Self(ZlibEncoder::new(Vec::new(), Compression::fast()))
    }

    /// The `base` and `body` of a frame that follows `previous`.
    pub fn pack(
        &mut self,
        db: &Connection,
        previous: Option<Frame>,
        cluster: &Cluster,
    ) -> Result<(Option<i64>, Vec<u8>)> {
        let whole = serde_json::to_string(&Body { cluster: bare(cluster), max_done: cluster.pace.max_done })?;
        let mut best = (None, whole);
        if let Some(base) = previous.map(|frame| frame.base.unwrap_or(frame.id)) {
            let pieces = serde_json::to_string(&difference(&text(db, base)?, &best.1))?;
            // Differences grow as the cluster moves away from their base, until a new base is cheaper.
            if pieces.len() < best.1.len() / 4 {
                best = (Some(base), pieces);
            }
        }
        self.0.write_all(best.1.as_bytes())?;
        Ok((best.0, self.0.reset(Vec::new())?))
    }
}

/// Equal for two clusters that differ only by heartbeats, rewritten messages or a routine reconcile.
pub(super) fn digest(cluster: &Cluster) -> Result<i64> {
    let mut essence = bare(cluster);
    let gist = |condition: &Condition| ConditionValue { message: None, ..ConditionValue::clone(condition) }.since(None);
    essence.conditions = cluster.conditions.iter().map(gist).collect();
    essence.eta = cluster.eta.and(Some(Time::default()));
    for machine in essence.pools.iter_mut().flat_map(|pool| Arc::make_mut(&mut pool.machines)) {
        machine.message = None;
    }
    if is_at_rest(cluster) {
        (essence.operation, essence.routine_status, essence.actions) = (None, None, Actions::default());
        for reason in &mut essence.reasons {
            (reason.summary, reason.message) = (Text::default(), Text::default());
        }
    }
    Ok(hash(serde_json::to_vec(&essence)?))
}

pub(super) fn is_at_rest(cluster: &Cluster) -> bool {
    matches!(cluster.state, State::UpToDate | State::Hibernated) || cluster.routine_status.is_some()
}

/// The same in every process of one build. Across builds, a mismatch costs one repeated row.
pub(super) fn hash(value: impl Hash) -> i64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().cast_signed()
}

fn bare(cluster: &Cluster) -> Cluster {
    Cluster { timeline: Timeline::default(), ..cluster.clone() }
}

fn text(db: &Connection, frame: i64) -> Result<String> {
    let mut query = db.prepare_cached("SELECT body FROM frames WHERE id = ?")?;
    let body: Vec<u8> =
        query.query_row([frame], |row| row.get(0)).optional()?.with_context(|| damaged("a frame is missing"))?;
    let mut text = String::new();
    ZlibDecoder::new(body.as_slice()).read_to_string(&mut text).map_err(damaged)?;
    Ok(text)
}

fn damaged(cause: impl std::fmt::Display) -> Unusable {
    Unusable::Damaged(format!("{cause}"))
}

/// Cuts both texts at each `{`, which gives about one part per machine, reason or condition.
fn difference(base: &str, text: &str) -> Vec<Piece> {
    let mut starts = FxHashMap::default();
    let mut offset = 0;
    for part in base.split_inclusive('{') {
        starts.insert(part, offset);
        offset += part.len();
    }
    let mut pieces = Vec::new();
    for part in text.split_inclusive('{') {
        match (pieces.last_mut(), starts.get(part)) {
            (Some(Piece::Copied(_, end)), _) if base[*end..].starts_with(part) => *end += part.len(),
            (_, Some(&start)) => pieces.push(Piece::Copied(start, start + part.len())),
            (Some(Piece::New(new)), None) => new.push_str(part),
            (_, None) => pieces.push(Piece::New(part.into())),
        }
    }
    pieces
}

fn rebuild(base: &str, pieces: &str) -> Option<String> {
    let pieces: Vec<Piece> = serde_json::from_str(pieces).ok()?;
    let parts = pieces.iter().map(|piece| match piece {
        Piece::Copied(start, end) => base.get(*start..*end),
        Piece::New(new) => Some(new.as_str()),
    });
    parts.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_rebuilds_any_text() {
        let mut random = fastrand::Rng::with_seed(6);
        let mut text =
            || (0..random.usize(..40)).filter_map(|_| random.choice(['{', 'a', '語', '"'])).collect::<String>();
        for _ in 0..500 {
            let (base, next) = (text(), text());
            let pieces = serde_json::to_string(&difference(&base, &next)).unwrap();
            assert_eq!(rebuild(&base, &pieces), Some(next), "from {base}");
        }
    }
}
