//! Estimates when an upgrade will end, from its pace: the seconds that each machine takes.

use chrono::TimeDelta;

use super::progress::open_pools;
use crate::model::{Activity, Cluster, Now, Pool, Role, State, Time};

/// One finished machine is too small a sample for a pace.
const MIN_MACHINES: i64 = 2;

/// An estimate is dropped once a machine has taken four times the pace, and at least this long.
const MIN_OVERRUN: TimeDelta = TimeDelta::minutes(5);

/// The machines that a pool has finished in this upgrade.
#[derive(Clone, Copy, Debug)]
struct Finished {
    machines: i64,
    seconds: i64,
    latest: Time,
}

impl Finished {
    fn of(pool: &Pool, cluster: &Cluster) -> Option<Self> {
        let began = pool.began?;
        let done = pool.machines.iter().filter(|machine| machine.activity == Activity::Done);
        let times = done.filter_map(|machine| machine.since).filter(|since| *since > began);
        let (machines, latest) = match (pool.updated, cluster.last_progress) {
            (Some(updated @ 1..), Some(latest)) if pool.machines.is_empty() && pool.complete == Some(false) => {
                (i64::from(updated), latest.max(began))
            }
            _ => times.fold((0, began), |(count, latest), since| (count + 1, latest.max(since))),
        };
        Some(Self { machines, seconds: (latest - began).num_seconds(), latest })
    }
}

pub fn update(cluster: &mut Cluster, before: Option<&Cluster>, now: &Now) {
    let pools = cluster
        .pools
        .iter()
        .filter(|_| cluster.state == State::Upgrading)
        .filter_map(|pool| Finished::of(pool, cluster));
    let (machines, seconds) =
        pools.fold((0, 0), |(machines, seconds), finished| (machines + finished.machines, seconds + finished.seconds));
    let measured = (machines >= MIN_MACHINES && seconds > 0).then(|| u32::try_from((seconds / machines).max(1)).ok());
    cluster.seconds_per_machine = measured.flatten().or_else(|| before?.seconds_per_machine);
    let is_moving = cluster.state == State::Upgrading && !cluster.stalled && !cluster.blocked && !cluster.paused;
    cluster.eta = if is_moving && cluster.stale_since.is_none() { estimate_end(cluster, now) } else { None };
}

fn estimate_end(cluster: &Cluster, now: &Now) -> Option<Time> {
    let step_ends = cluster.pace.step_ends.filter(|ends| !now.reached(*ends));
    let usual = cluster.seconds_per_machine.map(i64::from);
    let (mut first_stage_ends, mut running_ends, mut queued) = (step_ends, step_ends, Vec::new());
    for pool in open_pools(cluster) {
        if pool.held {
            return None;
        }
        if pool.role == Role::ControlPlane && step_ends.is_some() && pool.began.is_none() {
            continue;
        }
        let (left, usual) = (i64::from(pool.left()?), usual?);
        let Some(finished) = Finished::of(pool, cluster) else {
            queued.push(usual.checked_mul(left)?);
            continue;
        };
        // The cluster's pace counts as one more sample, which steadies the estimate for a pool that has just begun.
        let pace = ((finished.seconds + usual) / (finished.machines + 1)).max(1);
        if now.reached(finished.latest + TimeDelta::try_seconds(pace.checked_mul(4)?)?.max(MIN_OVERRUN)) {
            // The pace no longer describes this rollout.
            return None;
        }
        let ends =
            next_machine(finished.latest, pace, now) + TimeDelta::try_seconds(pace.checked_mul((left - 1).max(0))?)?;
        running_ends = running_ends.max(Some(ends));
        if pool.role == Role::ControlPlane {
            first_stage_ends = first_stage_ends.max(Some(ends));
        }
    }
    let (start, rest) = if cluster.pace.sequential {
        (running_ends, queued.iter().copied().reduce(i64::saturating_add))
    } else {
        (first_stage_ends, queued.iter().copied().max())
    };
    let Some(rest) = rest else { return running_ends };
    let start = start.or_else(|| Some(next_machine(cluster.last_progress?, 1, now)))?;
    running_ends.max(Some(start + TimeDelta::try_seconds(rest)?))
}

/// Returns when the current machine will be done. Once it is overdue, the time advances in steps to stay in the future.
fn next_machine(latest: Time, pace: i64, now: &Now) -> Time {
    let step = (pace / 4).max(15);
    let late = (now.time() - latest).num_seconds() - pace;
    let due = latest + TimeDelta::seconds(if late < 0 { pace } else { pace + (late / step + 1) * step });
    now.reached(due);
    due
}
