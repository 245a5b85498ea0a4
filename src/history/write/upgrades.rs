//! Keeps the record of each cluster's running upgrade in the file, so that any process can finish it.

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::{Connection, OptionalExtension};

use crate::history::Upgrade;
use crate::history::database::{ENTRY, entry};
use crate::history::frame::Frame;
use crate::model::{Cluster, Entry, Stage, State, Time, TimelineEvent};

/// The action that starts an upgrade comes before it.
const LEAD_UP: TimeDelta = TimeDelta::hours(1);

pub(super) fn follow(
    db: &Connection,
    row: i64,
    previous: Option<Frame>,
    cluster: &Cluster,
    at: Time,
    after_gap: bool,
) -> Result<()> {
    let mut query = db.prepare_cached("SELECT id, body FROM upgrades WHERE cluster = ? ORDER BY id DESC LIMIT 1")?;
    let latest: Option<(i64, String)> = query.query_row([row], |row| row.try_into()).optional()?;
    let (id, latest) = match latest {
        Some((id, body)) => (Some(id), Some(serde_json::from_str::<Upgrade>(&body)?)),
        None => (None, None),
    };
    let (id, mut upgrade) = match &latest {
        Some(running) if running.ended.is_none() => (id, running.clone()),
        _ if matches!(cluster.state, State::Upgrading | State::Failed | State::UpToDate) => {
            let before = previous.map(|frame| frame.load(db)).transpose()?;
            let before =
                before.filter(|before| before.object.uid == cluster.object.uid && before.state != State::Creating);
            let Some(new) = Upgrade::begin(before.as_ref(), cluster, at) else { return Ok(()) };
            // A process that lags still shows the upgrade that another has finished.
            let is_over = |last: &Upgrade| last.to == cluster.target_version && new.began <= last.ended;
            if latest.as_ref().is_some_and(is_over) {
                return Ok(());
            }
            (None, new)
        }
        _ => return Ok(()),
    };
    upgrade.advance(cluster, at, after_gap);
    if upgrade.ended.is_some() {
        upgrade.actions = actions(db, row, upgrade.began.unwrap_or(at) - LEAD_UP)?;
    }
    if latest.as_ref() != Some(&upgrade) {
        db.prepare_cached("INSERT OR REPLACE INTO upgrades (id, cluster, ended, body) VALUES (?, ?, ?, ?)")?
            .execute((id, row, upgrade.ended, serde_json::to_string(&upgrade)?))?;
    }
    Ok(())
}

/// Forgets the running upgrade of a cluster that is gone.
pub(super) fn abandon(db: &Connection, row: i64) -> Result<()> {
    db.prepare_cached("DELETE FROM upgrades WHERE cluster = ? AND ended IS NULL")?.execute([row])?;
    Ok(())
}

/// Those since `earliest` that belong to no earlier upgrade.
fn actions(db: &Connection, row: i64, earliest: Time) -> Result<Vec<Entry>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT {ENTRY} FROM changes WHERE cluster = ?1 AND at >= ?2 AND type = ?3
         AND at > (SELECT coalesce(max(ended), 0) FROM upgrades WHERE cluster = ?1) ORDER BY at, id"
    ))?;
    let entries = query.query_map((row, earliest, TimelineEvent::Action(Stage::Sent).kind()), entry)?;
    Ok(entries.collect::<Result<_, _>>()?)
}
