//! Finds sources and their clusters in the file.
//!
//! A source is known by the address of its server, because many kubeconfigs use the same context name.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use rusqlite::{Connection, OptionalExtension};

use crate::model::{ClusterId, Source, Text};

/// The name under which each source is shown, by its row.
pub(super) type SourceNames = BTreeMap<i64, Text>;

/// Returns the row of the source that a context reaches. It matches by name only if an address is missing.
pub(super) fn find(db: &Connection, context: &Source) -> Result<Option<i64>> {
    // Version 1 had a source for each context, so several rows can have one server.
    let mut query = db.prepare_cached(
        "SELECT id FROM sources WHERE server = ?1 OR (name = ?2 AND (server ISNULL OR ?1 ISNULL))
         ORDER BY server IS ?1 DESC, name = ?2 DESC, id DESC LIMIT 1",
    )?;
    Ok(query.query_row((&context.server, &context.name), |row| row.get(0)).optional()?)
}

/// Names every source after the reader's context that reaches it, or else after the one that last recorded it. In that
/// case the address is added if another source, or one of the reader's contexts, has the same name.
pub(super) fn names(db: &Connection, contexts: &[Source]) -> Result<SourceNames> {
    let mut query = db.prepare("SELECT id, name, server FROM sources")?;
    let stored: Vec<(i64, Text, Option<Text>)> =
        query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let mut reached = SourceNames::new();
    for context in contexts {
        let Some(row) = find(db, context)? else { continue };
        if !reached.contains_key(&row) || stored.iter().any(|(id, name, _)| *id == row && *name == context.name) {
            reached.insert(row, context.name.clone());
        }
    }
    let mut names: SourceNames =
        stored.iter().map(|(row, name, _)| (*row, reached.get(row).unwrap_or(name).clone())).collect();
    let all: Vec<_> = names.values().cloned().collect();
    for (row, name, server) in stored.iter().filter(|(row, ..)| !reached.contains_key(row)) {
        let is_other_server = |context: &Source| context.name == *name;
        if all.iter().filter(|other| *other == name).count() > 1 || contexts.iter().any(is_other_server) {
            names.insert(*row, format!("{name} ({})", server.as_deref().unwrap_or("no address")).into());
        }
    }
    Ok(names)
}

/// Every cluster that these sources have had, by its row.
pub(super) fn clusters(db: &Connection, sources: &SourceNames) -> Result<BTreeMap<i64, ClusterId>> {
    let mut query = db.prepare_cached("SELECT id, namespace, name, platform FROM clusters WHERE source = ?")?;
    let mut clusters = BTreeMap::new();
    for (source_row, source) in sources {
        for found in query.query_map([source_row], |row| <(i64, Text, Text, Text)>::try_from(row))? {
            let (row, namespace, name, platform) = found?;
            let known = platform.parse().ok();
            let platform = known.with_context(|| format!("it holds the platform `{platform}`; upgrade fleetwatch"))?;
            let namespace = namespace.non_empty().cloned();
            clusters.insert(row, ClusterId { source: source.clone(), namespace, name, platform });
        }
    }
    Ok(clusters)
}
