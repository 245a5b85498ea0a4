//! When an upgrade last moved, and whether it has stalled.

use chrono::TimeDelta;

use super::changes;
use crate::model::{Activity, Cluster, Machine, Now, Pool, StallClock, State, Time};

/// Adds what a watch saw to the times that the platform took from the objects.
///
/// Only an unbroken watch knows when a difference from `before` came about.
pub fn track(cluster: &mut Cluster, before: Option<&Cluster>, is_unbroken: bool, now: Time) {
    if !is_running(cluster) {
        if cluster.state != State::Pending {
            (cluster.began, cluster.last_progress) = (None, None);
        }
        return;
    }
    let same_upgrade = before.filter(|before| is_running(before) && before.target_version == cluster.target_version);
    let done_before = same_upgrade.map_or(0, |before| before.pace.high_water.max(done(before)));
    cluster.pace.high_water = done_before.max(done(cluster));
    if let Some(before) = same_upgrade {
        cluster.began = before.began.or(cluster.began);
        cluster.last_progress = cluster.last_progress.max(before.last_progress);
    }
    match before.filter(|_| is_unbroken) {
        Some(before) if same_upgrade.is_some() => {
            // The time spent in a pause is no stall either.
            let resumed = is_held(before) && !is_held(cluster);
            if resumed || done(cluster) > done_before || machines_came_or_went(before, cluster) {
                cluster.last_progress = cluster.last_progress.max(Some(now));
            }
        }
        Some(before) if cluster.state == State::Upgrading && before.state != State::Unknown => {
            (cluster.began, cluster.last_progress) = (Some(now), Some(now));
        }
        _ => {}
    }
    cluster.last_progress = cluster.last_progress.max(cluster.began);
}

pub fn judge_stall(cluster: &mut Cluster, was_stalled: bool, patience: TimeDelta, now: &Now) {
    let is_due = cluster.state == State::Upgrading && !is_held(cluster);
    let deadline = match &cluster.pace.clock {
        StallClock::Progress => cluster.last_progress.filter(|_| is_due).map(|since| since + patience),
        StallClock::Blind => cluster.last_progress.filter(|_| is_due).map(|since| since + patience * 4),
        StallClock::Since(since, ..) => Some(*since + patience),
        StallClock::Never => None,
    };
    // Silence from a stale source is no sign that nothing moves.
    cluster.stalled =
        (was_stalled || cluster.stale_since.is_none()) && deadline.is_some_and(|deadline| now.passed(deadline));
    if let (true, StallClock::Since(_, index, reason)) = (cluster.stalled, &cluster.pace.clock) {
        cluster.reasons.insert((*index).min(cluster.reasons.len()), reason.clone());
    }
}

fn is_running(cluster: &Cluster) -> bool {
    matches!(cluster.state, State::Upgrading | State::Failed)
}

pub fn open_pools(cluster: &Cluster) -> impl Iterator<Item = &Pool> {
    cluster.pools.iter().filter(|pool| pool.complete == Some(false))
}

/// All that is left waits because somebody chose so.
fn is_held(cluster: &Cluster) -> bool {
    let mut open = open_pools(cluster).peekable();
    if open.peek().is_none() { cluster.paused } else { open.all(|pool| pool.held) }
}

/// Machines, operators and steps that are done.
fn done(cluster: &Cluster) -> u32 {
    let pools = cluster.pools.iter().map(|pool| pool.updated.unwrap_or(u32::from(pool.complete == Some(true))));
    let steps = cluster.steps.iter().flatten().map(|step| u32::from(step.status == "True"));
    pools.chain(steps).chain(cluster.operators.map(|operators| operators.updated)).fold(0, u32::saturating_add)
}

/// Only in a pool that is being upgraded: an autoscaler in a finished one must not hide a stall.
fn machines_came_or_went(before: &Cluster, after: &Cluster) -> bool {
    changes::pool_pairs(before, after).filter(|(before, _)| is_behind(before)).any(|(before, after)| {
        before.total != after.total
            || before.machines.iter().zip(&after.machines).any(|(old, new)| old.name != new.name)
    })
}

fn is_behind(pool: &Pool) -> bool {
    let is_old = |machine: &Machine| !matches!(machine.activity, Activity::Done | Activity::Joining);
    pool.complete == Some(false) && (pool.machines.is_empty() || pool.machines.iter().any(is_old))
}
