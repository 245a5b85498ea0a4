//! When the running upgrade began, when it last moved, and which waits somebody chose: all from the objects' own times.

use std::cmp::Reverse;

use chrono::TimeDelta;

use super::machine::{Machine, Phase, STARTUP_GRACE, Step};
use super::objects::PoolObject;
use super::pool::{Pool, RolloutState};
use super::survey::ClusterView;
use super::versions::or_unknown;
use super::{release, state, topology};
use crate::model::{Cluster, Entry, MachineEvent, Role, StallClock, State, Time, TimelineEvent};

/// Without a topology, pools that were bumped further apart than this are separate upgrades.
const MAX_PAUSE_BETWEEN_POOLS: TimeDelta = TimeDelta::hours(2);
/// A Machine that comes later than this after the step before it replaces another new one.
const MAX_CREATION_DELAY: TimeDelta = TimeDelta::minutes(5);
/// The latest of these are enough to tell the story, however large the cluster.
const MAX_MACHINE_EVENTS: usize = 120;
/// The type of the entry for a new MachineSet. Its `reason` is the pool's name.
pub const REVISION: &str = "Revision";

/// A pool's part in an upgrade.
#[derive(Clone, Copy, Debug)]
struct RolloutPeriod {
    start: Time,
    last_progress: Time,
}

pub fn fill(cluster: &mut Cluster, survey: &ClusterView) {
    cluster.pace.sequential = topology::is_sequential(survey.cluster);
    let held = held_pools(survey);
    for (pool, held) in cluster.pools.iter_mut().zip(&held) {
        pool.held = *held;
    }
    cluster.timeline.reported.extend(survey.active_pools().filter(|pool| pool.is_rolling()).filter_map(revision));
    if !matches!(survey.state, State::Upgrading | State::Failed) {
        return;
    }
    cluster.pace.clock = clock(survey, &held);
    let periods = periods(survey);
    for ((model, pool), period) in cluster.pools.iter_mut().zip(&survey.pools).zip(&periods) {
        model.began = period.filter(|_| pool.rollout != RolloutState::Due).map(|period| period.start);
    }
    let asked = asked(survey).filter(|_| survey.state == State::Upgrading);
    let released = release::began(survey.cluster);
    cluster.began = periods.iter().flatten().map(|period| period.start).chain(released).min().or(asked);
    cluster.last_progress = periods.iter().flatten().map(|period| period.last_progress).chain(released).max().or(asked);
    cluster.idle_since = resumed(survey);
    cluster.timeline.reported.extend(machine_events(survey, &periods));
}

/// When the upgrade began, where no Machine tells. A refusal is at least as old as the request that it refuses.
fn asked(survey: &ClusterView) -> Option<Time> {
    let reported =
        survey.cluster.status.health.when_false("TopologyReconciled").or_else(|| state::rollout_condition(survey));
    let rolling = survey.active_pools().filter(|pool| pool.is_rolling()).filter_map(|pool| pool.object);
    let problems = rolling.flat_map(|object| object.status.health.problems());
    reported.and_then(|condition| condition.since).or_else(|| problems.filter_map(|it| it.condition.since).max())
}

/// When a pause last ended. Controllers also write `Paused` on every object that is new, which is no resumption.
fn resumed(survey: &ClusterView) -> Option<Time> {
    let open = survey.pools.iter().filter(|pool| is_unfinished(pool));
    let objects =
        open.flat_map(|pool| pool.sets.iter().chain(&pool.object)).map(|it| (&it.metadata, &it.status.health));
    let cluster = (&survey.cluster.metadata, &survey.cluster.status.health);
    let times = objects.chain([cluster]).filter_map(|(meta, health)| {
        let first_write = meta.creation_timestamp? + TimeDelta::minutes(1);
        health.when_false("Paused")?.since.filter(|since| *since > first_write)
    });
    times.max()
}

fn is_unfinished(pool: &Pool) -> bool {
    !pool.is_deleting() && (pool.awaits_target || pool.is_rolling())
}

fn held_pools(survey: &ClusterView) -> Vec<bool> {
    let is_chosen = |pool: &Pool| {
        let is_idle = || pool.machines.iter().all(|machine| machine.phase == Phase::Ready);
        let waits_for_deletion = pool.is_rolling() && pool.object.is_some_and(PoolObject::replaces_on_delete);
        // The annotation stops only the Cluster's own controllers, so a pool that is rolling goes on.
        survey.cluster.spec.paused
            || (survey.cluster.is_paused() && !pool.is_rolling())
            || pool.paused_by().is_some()
            || (!pool.is_rolling() && (pool.deferred_by().is_some() || pool.scheduled.is_some()))
            || (waits_for_deletion && is_idle())
    };
    // A pool that queues only behind chosen waits is held by them too.
    let mut running = survey.active_pools().filter(|pool| pool.is_rolling()).peekable();
    let is_queue_held = match running.peek() {
        Some(_) => running.all(is_chosen),
        // In a chained upgrade, the control plane waits at its step for a pool that is deferred.
        None if survey.active_pools().any(|pool| pool.deferred_by().is_some()) => {
            topology::is_chained_upgrade_running(survey.cluster)
        }
        None => topology::blocking_hook(survey.cluster).is_some() && topology::has_hook_annotation(survey.cluster),
    };
    survey.pools.iter().map(|pool| is_chosen(pool) || (is_queue_held && pool.awaits_target)).collect()
}

fn clock(survey: &ClusterView, held: &[bool]) -> StallClock {
    let open = || survey.pools.iter().zip(held).filter(|(pool, _)| is_unfinished(pool));
    let running = || open().filter(|(pool, held)| pool.is_rolling() && !**held);
    if open().count() > 0 && open().all(|(_, held)| *held) {
        StallClock::Never
    } else if running().count() > 0 && running().all(|(pool, _)| pool.machines.is_empty() || pool.is_in_place) {
        StallClock::NoMachines
    } else {
        StallClock::Progress
    }
}

/// The pools that roll, and those that have had their turn in the same upgrade.
fn periods(survey: &ClusterView) -> Vec<Option<RolloutPeriod>> {
    let mut periods: Vec<_> =
        survey.pools.iter().map(|pool| running_period(pool).filter(|_| !pool.is_deleting())).collect();
    let mut began = periods.iter().flatten().map(|period| period.start).min();
    let is_chained_upgrade_running = topology::is_chained_upgrade_running(survey.cluster);
    let is_new_version =
        is_chained_upgrade_running || survey.active_pools().any(|pool| pool.awaits_target || pool.has_old_version());
    let may_be_done = |pool: &Pool| {
        !pool.is_deleting()
            && !pool.is_rolling()
            && !pool.is_in_place
            && (is_chained_upgrade_running || !pool.awaits_target)
    };
    let candidates = survey.pools.iter().enumerate().filter(|(_, pool)| may_be_done(pool));
    let mut finished: Vec<_> =
        candidates.filter_map(|(index, pool)| Some((index, pool, finished_period(pool)?))).collect();
    // A topology's upgrade always opens with the control plane, however long ago. From there, go back in time.
    let opens = |pool: &Pool| pool.role == Role::ControlPlane && survey.cluster.spec.topology.is_some();
    finished.sort_by_key(|(_, pool, period)| Reverse((opens(pool), period.last_progress)));
    for (index, pool, period) in finished {
        let leads_up = |began| {
            pool.spec_version == survey.server_version() && period.last_progress + MAX_PAUSE_BETWEEN_POOLS >= began
        };
        let is_within = began.is_some_and(|began| period.start >= began);
        if is_within || (is_new_version && (opens(pool) || began.is_some_and(leads_up))) {
            periods[index] = Some(period);
            began = Some(began.map_or(period.start, |began| began.min(period.start)));
        }
    }
    periods
}

fn running_period(pool: &Pool) -> Option<RolloutPeriod> {
    if !pool.is_rolling() {
        return None;
    }
    let announced = pool.rollout_condition().and_then(|condition| condition.since);
    if pool.is_in_place {
        return announced.map(|first| RolloutPeriod { start: first, last_progress: first });
    }
    let old = || pool.machines.iter().filter(|machine| machine.has_old_spec() || machine.has_old_version());
    // After a rollback, the Machines that count as new are the older ones, and did not come in this rollout.
    let earliest =
        old().filter_map(|machine| machine.object.created()).max().or(announced.map(|it| it - STARTUP_GRACE));
    let new = || {
        pool.machines.iter().filter(|it| !it.has_old_spec() && !it.has_old_version() && it.on_spec_since() >= earliest)
    };
    let revised = pool.newest_set().and_then(|set| set.metadata.creation_timestamp);
    // A new Machine that leaves is a scale-down or a remediation, and no step forward.
    let departures = || old().filter_map(|machine| machine.object.metadata.deletion_timestamp);
    let first = new().filter_map(Machine::on_spec_since).chain(departures()).chain(announced).chain(revised).min()?;
    let steps = new().filter_map(Machine::done_at).chain(departures()).chain(revised).chain(pool.last_departure());
    let last_step = steps.fold(first, Time::max);
    // Where it is not known when the last old Machine went, any arrival may be the first after it.
    let none_went = pool.desired.is_some_and(|desired| old().count() >= desired as usize);
    let is_first =
        |arrived: &Time| !(none_went || pool.last_departure().is_some()) || *arrived <= last_step + MAX_CREATION_DELAY;
    let arrivals = new()
        .filter(|machine| !machine.object.is_remediation())
        .filter_map(|machine| machine.object.changed_in_place().or_else(|| machine.object.created().filter(is_first)));
    Some(RolloutPeriod { start: first, last_progress: arrivals.fold(last_step, Time::max) })
}

fn finished_period(pool: &Pool) -> Option<RolloutPeriod> {
    // The end of the rollout, where it is known, keeps an autoscaler's later Machines from counting as progress.
    let ended = pool.rollout_ended();
    let first = pool.machines.iter().filter_map(Machine::on_spec_since).min().or(ended)?;
    let last = ended.filter(|ended| *ended > first).or_else(|| pool.machines.iter().filter_map(Machine::done_at).max());
    Some(RolloutPeriod { start: first, last_progress: last.unwrap_or(first) })
}

fn revision(pool: &Pool) -> Option<Entry> {
    let set = &pool.newest_set()?.metadata;
    let message = format!("{} has a new MachineSet on {}", pool.name, or_unknown(pool.spec_version));
    let entry = Entry::new(
        set.creation_timestamp?,
        format!("MachineSet/{}", set.name),
        TimelineEvent::reported(REVISION, "created"),
        message,
    );
    Some(Entry { reason: Some(pool.name.clone()), ..entry })
}

fn machine_events(survey: &ClusterView, periods: &[Option<RolloutPeriod>]) -> Vec<Entry> {
    let mut steps = Vec::new();
    for (pool, period) in survey.pools.iter().zip(periods).filter_map(|(pool, period)| Some((pool, (*period)?))) {
        for machine in &pool.machines {
            let done = machine.is_ready_and_current().then(|| machine.done_at()).flatten();
            let leaving = if matches!(machine.phase, Phase::Deleting(Step::Budget, _)) {
                MachineEvent::Blocked
            } else {
                MachineEvent::Draining
            };
            let times = [
                (machine.object.created(), MachineEvent::Created),
                (done, MachineEvent::Done),
                (machine.object.metadata.deletion_timestamp, leaving),
            ];
            steps.extend(
                times.into_iter().filter_map(|(at, step)| Some((at.filter(|at| *at >= period.start)?, step, machine))),
            );
        }
    }
    if steps.len() > MAX_MACHINE_EVENTS {
        steps.select_nth_unstable_by_key(MAX_MACHINE_EVENTS, |(at, step, machine)| {
            Reverse((*at, machine.name(), *step))
        });
        steps.truncate(MAX_MACHINE_EVENTS);
    }
    let entry = |(at, step, machine): (Time, MachineEvent, &Machine)| {
        let (name, version) = (machine.name(), or_unknown(machine.object.version()));
        let message = match step {
            MachineEvent::Created => format!("{name} was created"),
            MachineEvent::Done => format!("{name} is on {version}"),
            MachineEvent::Blocked => format!("{name} began to drain, and a disruption budget blocks it"),
            _ => format!("{name} began to drain"),
        };
        Entry::new(at, format!("Machine/{name}"), TimelineEvent::Machine(step), message)
    };
    steps.into_iter().map(entry).collect()
}
