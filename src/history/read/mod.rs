//! Reads the past: the fleet at an instant, and what happened in a period.

mod coverage;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, OptionalExtension};
use rustc_hash::FxHashMap;

use super::Upgrade;
use super::database::{self, ENTRY, entry, explain};
use super::frame::Frame;
use crate::model::{
    Actions, Change, Cluster, ClusterId, Conditions, Entry, ObjectConditions, Pool, RestoredState, Snapshot, Text,
    Time, Timeline, TimelineEvent,
};
use coverage::Coverage;

/// The most entries in a cluster's timeline, and changes in the fleet's. [`between`] gives all.
const TIMELINE: u16 = 300;
const RECENT: u16 = 5000;

/// Those sources as last recorded by `now`. Each timeline ends in a lost watch, unless another process is watching.
pub fn recall(path: &Path, sources: &[Text], now: Time) -> Result<RestoredState> {
    let since = now - Snapshot::RECENT_PERIOD;
    let found = reading(path, |db| {
        let coverage = Coverage::load(db, now)?;
        let mut ids = database::clusters(db, None)?;
        ids.retain(|(_, id)| sources.contains(&id.source));
        let mut clusters = Vec::new();
        for &(row, _) in &ids {
            let Some(mut cluster) = cluster_at(db, &coverage, row, now)? else { continue };
            if cluster.seconds_per_machine.is_none() {
                cluster.seconds_per_machine = last_upgrade(db, row)?.and_then(|last| last.seconds_per_machine());
            }
            clusters.push(Arc::new(progress_of(cluster)));
        }
        let changes = changes(db, &ids.into_iter().collect(), (since, now), Snapshot::MAX_RECENT.into())?;
        Ok((RestoredState { clusters, changes }, coverage))
    });
    let (mut recalled, coverage) = found?.unwrap_or_default();
    recalled.changes.extend(coverage.changes_after(since).filter(|change| sources.contains(&change.source)));
    for source in sources {
        let first = Some(coverage.watch_started(source).unwrap_or(now)).filter(|first| *first >= since);
        recalled.changes.extend(first.map(|first| Change::of_source(source, Entry::watch_started(first, source))));
    }
    recalled.changes.sort_by_key(|change| order(&change.entry));
    Ok(recalled)
}

/// Leaves out what the first list gives anew, which would otherwise be in memory twice.
fn progress_of(cluster: Cluster) -> Cluster {
    let bare = |pool| Pool { reasons: Vec::new(), machines: [].into(), object: None, ..pool };
    Cluster {
        pools: cluster.pools.into_iter().map(bare).collect(),
        timeline: Timeline { observed: cluster.timeline.observed, ..Timeline::default() },
        reasons: Vec::new(),
        conditions: Conditions::default(),
        actions: Actions::default(),
        maintenance: None,
        ..cluster
    }
}

/// The fleet at the end of that second. What nobody was watching then is stale.
pub fn snapshot_at(path: &Path, at: Time) -> Result<Snapshot> {
    let found = reading(path, |db| {
        let Some(first) = first_record(db)? else { return Ok(None) };
        if at < first {
            return Ok(Some(Err(first)));
        }
        let coverage = Coverage::load(db, at)?;
        let mut snapshot = Snapshot::new(at, coverage.sources().collect(), []);
        let ids = database::clusters(db, None)?;
        for (row, _) in &ids {
            if let Some(cluster) = cluster_at(db, &coverage, *row, at)? {
                snapshot.insert(Arc::new(cluster));
            }
        }
        let mut recent = changes(db, &ids.into_iter().collect(), (Time::default(), at), RECENT.into())?;
        recent.extend(coverage.changes_after(first));
        recent.sort_by_key(|change| order(&change.entry));
        snapshot.recent = recent.into();
        Ok(Some(Ok(snapshot)))
    });
    match found?.flatten() {
        Some(Ok(snapshot)) => Ok(snapshot),
        Some(Err(first)) => bail!(TooEarly { first, at }),
        None => bail!(nothing_recorded(path)),
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the history begins at {first}, after {at}; choose a later time")]
pub struct TooEarly {
    pub first: Time,
    at: Time,
}

pub struct Period {
    /// Oldest first, with every gap that reaches into the period.
    pub changes: Vec<Change>,
    /// All that had ended by its end, however long ago.
    pub upgrades: Vec<(ClusterId, Upgrade)>,
}

/// What happened to the chosen clusters from `since` to `until`, both included. `choose` is given each cluster as
/// it last was, those that are gone too.
pub fn between(
    path: &Path,
    (since, until): (Time, Time),
    choose: impl FnOnce(Snapshot) -> Result<Snapshot>,
) -> Result<Period> {
    let known = reading(path, |db| {
        let ids = database::clusters(db, None)?;
        let mut fleet = Snapshot::new(until, Coverage::load(db, until)?.sources().collect(), []);
        for (row, id) in &ids {
            let last = Frame::last_present(db, *row, until)?.map(|frame| frame.load(db)).transpose()?;
            fleet.insert(Arc::new(last.unwrap_or_else(|| Cluster { id: id.clone(), ..Cluster::default() })));
        }
        Ok((ids, fleet))
    });
    let (ids, fleet) = known?.with_context(|| nothing_recorded(path))?;
    let chosen = choose(fleet)?;
    let ids: FxHashMap<_, _> = ids.into_iter().filter(|(_, id)| chosen.get(id).is_some()).collect();
    let period = reading(path, |db| {
        let mut changes = changes(db, &ids, (since, until), -1)?;
        let coverage = Coverage::load(db, until)?;
        changes.extend(coverage.changes_after(since).filter(|change| chosen.source(&change.source).is_some()));
        changes.sort_by_key(|change| order(&change.entry));
        let mut query = db.prepare("SELECT cluster, body FROM upgrades WHERE ended <= ? ORDER BY ended, id")?;
        let mut upgrades = Vec::new();
        for found in query.query_map([until], |row| <(i64, String)>::try_from(row))? {
            let (row, body) = found?;
            if let Some(id) = ids.get(&row) {
                upgrades.push((id.clone(), serde_json::from_str(&body)?));
            }
        }
        Ok(Period { changes, upgrades })
    });
    period?.with_context(|| nothing_recorded(path))
}

/// The earliest instant that can be replayed.
pub(super) fn first_record(db: &Connection) -> Result<Option<Time>> {
    Ok(db.query_row("SELECT max((SELECT min(since) FROM spans), at) FROM horizon", [], |row| row.get(0))?)
}

fn nothing_recorded(path: &Path) -> String {
    format!("nothing is recorded in {} yet; the monitor and `fleetwatch record` fill it", path.display())
}

fn reading<T>(path: &Path, read: impl FnOnce(&Connection) -> Result<T>) -> Result<Option<T>> {
    let result = database::open_to_read(path).and_then(|db| db.as_ref().map(read).transpose());
    result.map_err(explain).with_context(|| format!("cannot read the history in {}", path.display()))
}

/// A gap begins after the changes of its first second, and ends before those of its last.
fn order(entry: &Entry) -> (Time, i8) {
    match entry.event {
        TimelineEvent::WatchLost => (entry.at, 1),
        TimelineEvent::WatchResumed => (entry.at, -1),
        _ => (entry.at, 0),
    }
}

fn cluster_at(db: &Connection, coverage: &Coverage, row: i64, at: Time) -> Result<Option<Cluster>> {
    let Some(frame) = Frame::at(db, row, at)? else { return Ok(None) };
    let mut cluster = frame.load(db)?;
    let mut query = db.prepare_cached(&format!(
        "SELECT {ENTRY} FROM changes WHERE cluster = ? AND at <= ? ORDER BY at DESC, id DESC LIMIT {TIMELINE}"
    ))?;
    let mut seen: Vec<Entry> = query.query_map((row, at), entry)?.collect::<Result<_, _>>()?;
    seen.reverse();
    let first_seen: Time =
        db.prepare_cached("SELECT min(at) FROM frames WHERE cluster = ?")?.query_row([row], |row| row.get(0))?;
    let gaps = coverage.gaps(&cluster.id.source, Some((row, &cluster.id)));
    cluster.stale_since = gaps.last().filter(|gap| gap.returned.is_none()).map(|gap| gap.lost).or(cluster.stale_since);
    let own = gaps.iter().skip(gaps.len().saturating_sub(usize::from(TIMELINE) / 10));
    let own = own.filter(|gap| gap.returned.is_none_or(|returned| returned > first_seen));
    seen.extend(own.flat_map(|gap| gap.entries(&cluster.id.source)));
    seen.sort_by_key(order);
    cluster.timeline.observed = seen.into_iter().collect();
    let (object, conditions) = (cluster.object.clone(), cluster.conditions.clone());
    cluster.timeline.objects =
        vec![ObjectConditions { kind: object.kind, name: object.name, uid: object.uid, conditions }];
    Ok(Some(cluster))
}

/// The latest `limit` of all clusters' changes (-1 for no limit), less those not in `ids`; oldest first.
fn changes(db: &Connection, ids: &FxHashMap<i64, ClusterId>, period: (Time, Time), limit: i64) -> Result<Vec<Change>> {
    let mut query = db.prepare(&format!(
        "SELECT {ENTRY}, cluster FROM changes WHERE at BETWEEN ? AND ? ORDER BY at DESC, id DESC LIMIT {limit}"
    ))?;
    let (mut rows, mut changes) = (query.query(period)?, Vec::new());
    while let Some(row) = rows.next()? {
        let Some(id) = ids.get(&row.get(6)?) else { continue };
        changes.push(Change::of(id, entry(row)?));
    }
    changes.reverse();
    Ok(changes)
}

fn last_upgrade(db: &Connection, row: i64) -> Result<Option<Upgrade>> {
    let mut query =
        db.prepare_cached("SELECT body FROM upgrades WHERE cluster = ? AND ended NOTNULL ORDER BY id DESC LIMIT 1")?;
    let body: Option<String> = query.query_row([row], |row| row.get(0)).optional()?;
    Ok(body.as_deref().map(serde_json::from_str).transpose()?)
}
