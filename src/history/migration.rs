//! Creates the tables, and converts a file of version 1.
//!
//! Version 1 knew a source by its context's name, kept texts in the rows of `changes`, and stored a frame as
//! zlib-compressed JSON, either whole or as a difference from a whole frame.

use std::io::Read;

use anyhow::{Context, Result};
use flate2::read::ZlibDecoder;
use rusqlite::{Connection, OptionalExtension};
use serde::Deserialize;

use super::changes::{ChangeTable, ENTRY_COLUMNS, read_entry};
use super::error::damaged;
use super::frame::FrameWriter;
use super::upgrade::proven_version;
use crate::model::{Cluster, Text, Time};

const SET_ASIDE: &str = "
    DROP INDEX spans_by_source; DROP INDEX frames_by_cluster; DROP INDEX upgrades_by_cluster;
    DROP INDEX changes_by_time; DROP INDEX changes_by_cluster; DROP INDEX changes_by_key;
    ALTER TABLE clusters RENAME TO old_clusters; ALTER TABLE runs RENAME TO old_runs;
    ALTER TABLE spans RENAME TO old_spans; ALTER TABLE changes RENAME TO old_changes;
    ALTER TABLE frames RENAME TO old_frames; ALTER TABLE upgrades RENAME TO old_upgrades;";

/// Each context name becomes one source, with the last server that was live under it. Spans are cut to start at the
/// `horizon`, the time before which version 1 had deleted everything.
const COPY: &str = "
    INSERT INTO sources (name, server)
    SELECT source, (SELECT body ->> 'server' FROM old_spans WHERE source = named.source AND body ->> 'server' NOTNULL
                    ORDER BY body ->> 'state' = 'live' DESC, id DESC LIMIT 1)
    FROM (SELECT source FROM old_spans UNION SELECT source FROM old_clusters) AS named;

    INSERT INTO clusters (id, source, namespace, name, platform)
    SELECT old.id, sources.id, namespace, old.name, platform
    FROM old_clusters AS old JOIN sources ON sources.name = old.source;

    INSERT INTO runs SELECT id, heard, heard FROM old_runs;

    INSERT INTO spans
    SELECT old.id, run, sources.id, iif(coalesce(until, heard) >= horizon.at, max(since, horizon.at), since),
           until, body, unseen
    FROM old_spans AS old JOIN sources ON sources.name = old.source JOIN old_runs ON old_runs.id = run JOIN horizon;

    INSERT INTO upgrades SELECT * FROM old_upgrades;";

const DROP: &str = "
    DROP TABLE old_clusters; DROP TABLE old_runs; DROP TABLE old_spans; DROP TABLE old_changes;
    DROP TABLE old_frames; DROP TABLE old_upgrades; DROP TABLE horizon;";

pub(super) fn create_tables(db: &Connection) -> Result<()> {
    Ok(db.execute_batch(include_str!("schema.sql"))?)
}

pub(super) fn from_version_1(db: &Connection) -> Result<()> {
    db.execute_batch(SET_ASIDE)?;
    create_tables(db)?;
    db.execute_batch(COPY)?;
    copy_changes(db)?;
    copy_frames(db)?;
    Ok(db.execute_batch(DROP)?)
}

fn copy_changes(db: &Connection) -> Result<()> {
    let mut query = db.prepare(&format!("SELECT {ENTRY_COLUMNS}, run, cluster, key FROM old_changes ORDER BY id"))?;
    let (mut rows, mut table) = (query.query([])?, ChangeTable::default());
    while let Some(row) = rows.next()? {
        table.insert(db, row.get("run")?, row.get("cluster")?, &read_entry(row)?, row.get("key")?)?;
    }
    Ok(())
}

fn copy_frames(db: &Connection) -> Result<()> {
    let mut query =
        db.prepare("SELECT id, cluster, at, digest NOTNULL, base FROM old_frames ORDER BY cluster, at, id")?;
    let mut update = db.prepare(
        "UPDATE clusters SET uid = ?2, proven_version = iif(uid = ?2, coalesce(?3, proven_version), ?3) WHERE id = ?1",
    )?;
    let (mut frames, mut last_row) = (FrameWriter::default(), None);
    for found in query.query_map([], |row| <(i64, i64, Time, bool, Option<i64>)>::try_from(row))? {
        let (frame, row, at, is_present, base) = found?;
        if last_row.replace(row) != Some(row) {
            frames = FrameWriter::default();
        }
        if is_present {
            let cluster = old_frame(db, frame, base)?;
            frames.append(db, row, &cluster, at)?;
            update.execute((row, &cluster.object.uid, proven_version(&cluster)))?;
        } else {
            frames.mark_gone(db, row, at)?;
            update.execute((row, None::<Text>, None::<Text>))?;
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct OldFrame {
    cluster: Cluster,
    #[serde(rename = "highWater")]
    max_done: u32,
}

/// One item of a difference.
#[derive(Deserialize)]
#[serde(untagged)]
enum OldPiece {
    /// A range of the base's bytes.
    Copied(usize, usize),
    New(String),
}

fn old_frame(db: &Connection, frame: i64, base: Option<i64>) -> Result<Cluster> {
    let mut text = old_text(db, frame)?;
    if let Some(base) = base {
        let base = old_text(db, base)?;
        let pieces: Vec<OldPiece> = serde_json::from_str(&text).map_err(damaged)?;
        let parts = pieces.iter().map(|piece| match piece {
            OldPiece::Copied(start, end) => base.get(*start..*end),
            OldPiece::New(new) => Some(new.as_str()),
        });
        text = parts.collect::<Option<_>>().with_context(|| damaged("a frame does not fit its base"))?;
    }
    let OldFrame { mut cluster, max_done } = serde_json::from_str(&text).map_err(damaged)?;
    cluster.pace.max_done = max_done;
    Ok(cluster)
}

fn old_text(db: &Connection, frame: i64) -> Result<String> {
    let mut query = db.prepare_cached("SELECT body FROM old_frames WHERE id = ?")?;
    let body: Option<Vec<u8>> = query.query_row([frame], |row| row.get(0)).optional()?;
    let body = body.with_context(|| damaged("a frame is missing"))?;
    let mut text = String::new();
    ZlibDecoder::new(body.as_slice()).read_to_string(&mut text).map_err(damaged)?;
    Ok(text)
}
