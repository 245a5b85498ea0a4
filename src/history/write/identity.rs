//! Gives each source and cluster its row, which stays the same when a context is renamed or its server moves.

use std::sync::Arc;

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use crate::history::sources;
use crate::model::{Cluster, ClusterId, Source, Text};

pub(super) type Fleet = FxHashMap<ClusterId, Arc<Cluster>>;

/// Finds or adds the row of the source that a context reaches.
pub(super) fn source_row(db: &Connection, context: &Source, fleet: &Fleet) -> Result<i64> {
    let mut row = sources::find(db, context)?;
    if !db.prepare_cached("SELECT 1 FROM clusters WHERE source = ?")?.exists([row])?
        && let Some(moved) = at_former_address(db, context, fleet)?
    {
        // The new address can have a row already, from when it was unreachable.
        db.execute("UPDATE spans SET source = ? WHERE source = ?", (moved, row))?;
        db.execute("DELETE FROM sources WHERE id = ?", [row])?;
        row = Some(moved);
    }
    let Some(row) = row else {
        let mut insert = db.prepare_cached("INSERT INTO sources (server, name) VALUES (?, ?)")?;
        return Ok(insert.insert((&context.server, &context.name))?);
    };
    let mut update = db.prepare_cached("UPDATE sources SET server = coalesce(?, server), name = ? WHERE id = ?")?;
    update.execute((&context.server, &context.name, row))?;
    Ok(row)
}

/// A source with the same context name and a cluster of the same `uid` is the same server at another address, as
/// happens with a tunnel on a new port.
fn at_former_address(db: &Connection, context: &Source, fleet: &Fleet) -> Result<Option<i64>> {
    let mut query = db.prepare_cached(
        "SELECT source, uid FROM clusters JOIN sources ON sources.id = source WHERE sources.name = ? AND uid <> ''",
    )?;
    let known = query.query_map([&context.name], |row| Ok((row.get(1)?, row.get(0)?)))?;
    let known: FxHashMap<Text, i64> = known.collect::<Result<_, _>>()?;
    let mut own = fleet.values().filter(|cluster| cluster.id.source == context.name);
    Ok(own.find_map(|cluster| known.get(&cluster.object.uid)).copied())
}

/// Finds or adds a cluster's row. `uid` is empty if it is not known. Only a cluster that is shown renames its row.
pub(super) fn cluster_row(db: &Connection, source: i64, id: &ClusterId, uid: &str, is_shown: bool) -> Result<i64> {
    let (namespace, platform) = (id.namespace.as_deref().unwrap_or_default(), id.platform.as_str());
    let key = (source, namespace, &id.name, platform);
    let mut query =
        db.prepare_cached("SELECT id FROM clusters WHERE source = ? AND namespace = ? AND name = ? AND platform = ?")?;
    if let Some(row) = query.query_row(key, |row| row.get(0)).optional()? {
        return Ok(row);
    }
    // A cluster that is the server itself has no namespace, and can be named after the context.
    // Where its `uid` cannot be read, the address stands in. A space in that means that several clusters share it.
    if namespace.is_empty() && !uid.is_empty() {
        let mut rename = db.prepare_cached(
            "UPDATE clusters SET name = iif(?5, ?1, name) WHERE id =
                 (SELECT id FROM clusters WHERE source = ?2 AND namespace = '' AND platform = ?3
                  AND (uid = ?4 OR (uid || ?4 LIKE '%://%' AND uid || ?4 NOT LIKE '% %')) ORDER BY uid = ?4 DESC)
             RETURNING id",
        )?;
        if let Some(row) = rename.query_row((&id.name, source, platform, uid, is_shown), |row| row.get(0)).optional()? {
            return Ok(row);
        }
    }
    Ok(db
        .prepare_cached("INSERT INTO clusters (source, namespace, name, platform) VALUES (?, ?, ?, ?)")?
        .insert(key)?)
}

/// The `uid` of the cluster that the file has in this row. It is `None` if that cluster is gone or not stored yet.
pub(super) fn stored_uid(db: &Connection, row: i64) -> Result<Option<Text>> {
    Ok(db.prepare_cached("SELECT uid FROM clusters WHERE id = ?")?.query_row([row], |row| row.get(0))?)
}
