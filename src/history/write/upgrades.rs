//! Keeps the record of each running upgrade in the file, so that any process can finish it.

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::{Connection, OptionalExtension};

use crate::history::changes::{ENTRY_COLUMNS, read_entry};
use crate::history::upgrade::{Observed, Upgrade, proven_version};
use crate::model::{Cluster, Entry, Stage, State, Text, Time, TimelineEvent};

/// The action that starts an upgrade can come this long before it.
const MAX_ACTION_LEAD: TimeDelta = TimeDelta::hours(1);
/// A record that is further in the future was written with a wrong clock.
const MAX_CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);

/// Updates the cluster's record after a new frame. `before` is the frame before that.
pub(super) fn follow(
    db: &Connection,
    row: i64,
    before: Option<&Cluster>,
    cluster: &Cluster,
    observed: Observed,
) -> Result<()> {
    let proven = exchange_proven_version(db, row, cluster)?;
    let (id, mut upgrade) = match latest(db, row, observed.at)? {
        Some((id, mut running)) if running.ended.is_none() => {
            running.end_if_followed(cluster, observed);
            if running.ended.is_some() {
                set_proven_version(db, row, running.to.as_ref())?;
                save(db, Some(id), row, running, observed.at)?;
                return follow(db, row, None, cluster, observed);
            }
            (Some(id), running)
        }
        last => {
            let before = before.filter(|before| before.state != State::Creating);
            let Some(new) = Upgrade::begin(before, proven, cluster, observed.at) else { return Ok(()) };
            // A process that lags still shows the upgrade that another one has finished.
            if last.is_some_and(|(_, last)| last.to == cluster.target_version && new.began <= last.ended) {
                return Ok(());
            }
            (None, new)
        }
    };
    upgrade.advance(cluster, observed);
    save(db, id, row, upgrade, observed.at)
}

/// Ends the running upgrade of a cluster that is gone.
pub(super) fn end_by_removal(db: &Connection, row: i64, observed: Observed) -> Result<()> {
    let Some((id, mut upgrade)) = latest(db, row, observed.at)?.filter(|(_, it)| it.ended.is_none()) else {
        return Ok(());
    };
    upgrade.end_by_removal(observed);
    save(db, Some(id), row, upgrade, observed.at)
}

/// Stores the version that this frame proves, if any, and returns the one that was proven before.
fn exchange_proven_version(db: &Connection, row: i64, cluster: &Cluster) -> Result<Option<Text>> {
    let mut query = db.prepare_cached("SELECT proven_version FROM clusters WHERE id = ?")?;
    let earlier: Option<Text> = query.query_row([row], |row| row.get(0))?;
    if let Some(version) = proven_version(cluster).filter(|version| Some(*version) != earlier.as_ref()) {
        set_proven_version(db, row, Some(version))?;
    }
    Ok(earlier)
}

fn set_proven_version(db: &Connection, row: i64, version: Option<&Text>) -> Result<()> {
    db.prepare_cached("UPDATE clusters SET proven_version = ? WHERE id = ?")?.execute((version, row))?;
    Ok(())
}

fn latest(db: &Connection, row: i64, now: Time) -> Result<Option<(i64, Upgrade)>> {
    let mut query = db.prepare_cached("SELECT id, body FROM upgrades WHERE cluster = ? ORDER BY id DESC LIMIT 1")?;
    let found: Option<(i64, String)> = query.query_row([row], |row| row.try_into()).optional()?;
    let Some((id, body)) = found else { return Ok(None) };
    let (mut upgrade, limit) = (serde_json::from_str::<Upgrade>(&body)?, now + MAX_CLOCK_SKEW);
    // It may be this process's clock that is wrong, so a record that lies wholly in the future is left as it is.
    if upgrade.began.or(upgrade.ended) > Some(limit) {
        return Ok(None);
    }
    upgrade.forget_after(limit);
    Ok(Some((id, upgrade)))
}

fn save(db: &Connection, id: Option<i64>, row: i64, mut upgrade: Upgrade, at: Time) -> Result<()> {
    if upgrade.ended.is_some() {
        upgrade.actions = actions(db, row, upgrade.began.unwrap_or(at) - MAX_ACTION_LEAD, at)?;
    }
    let mut insert =
        db.prepare_cached("INSERT OR REPLACE INTO upgrades (id, cluster, ended, body) VALUES (?, ?, ?, ?)")?;
    insert.execute((id, row, upgrade.ended, serde_json::to_string(&upgrade)?))?;
    Ok(())
}

/// The actions of a period that belong to no earlier upgrade.
fn actions(db: &Connection, row: i64, since: Time, until: Time) -> Result<Vec<Entry>> {
    let mut query = db.prepare_cached(&format!(
        "SELECT {ENTRY_COLUMNS} FROM changes WHERE cluster = ?1 AND at BETWEEN ?2 AND ?3 AND type = ?4
         AND at > (SELECT coalesce(max(ended), 0) FROM upgrades WHERE cluster = ?1 AND ended <= ?3) ORDER BY at, id"
    ))?;
    let entries = query.query_map((row, since, until, TimelineEvent::Action(Stage::Sent).kind()), read_entry)?;
    Ok(entries.collect::<Result<_, _>>()?)
}
