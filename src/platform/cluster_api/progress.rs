//! When the running upgrade began, when it last moved, and which waits somebody chose: all from the objects' own times.

use std::cmp::Reverse;

use chrono::TimeDelta;

use super::machine::{Life, Machine, Step};
use super::objects::PoolObject;
use super::pool::{Motion, Pool};
use super::survey::Survey;
use super::topology;
use super::versions::or_unknown;
use crate::model::{Cluster, Entry, Role, StallClock, State, Time};

/// Without a topology, pools that were bumped further apart than this are separate upgrades.
const LONGEST_BREAK: TimeDelta = TimeDelta::hours(2);
/// The latest of these are enough to tell the story, however large the cluster.
const MOST_MOMENTS: usize = 120;
/// The type of the entry for a new MachineSet. Its `reason` is the pool's name.
pub const REVISION: &str = "Revision";

/// A pool's part in an upgrade.
#[derive(Clone, Copy, Debug)]
struct Span {
    first: Time,
    last: Time,
}

pub fn fill(cluster: &mut Cluster, survey: &Survey) {
    cluster.pace.sequential = topology::is_sequential(survey.cluster);
    let held = held_pools(survey);
    for (pool, held) in cluster.pools.iter_mut().zip(&held) {
        pool.held = *held;
    }
    cluster.timeline.moments.extend(survey.lasting().filter(|pool| pool.is_rolling()).filter_map(revision));
    if !matches!(survey.state, State::Upgrading | State::Failed) {
        return;
    }
    cluster.pace.clock = clock(survey, &held);
    let spans = spans(survey);
    for ((model, pool), span) in cluster.pools.iter_mut().zip(&survey.pools).zip(&spans) {
        model.began = span.filter(|_| pool.motion != Motion::Due).map(|span| span.first);
    }
    let asked = survey.cluster.status.health.when_false("TopologyReconciled").and_then(|condition| condition.since);
    let asked = asked.filter(|_| survey.state == State::Upgrading);
    cluster.began = spans.iter().flatten().map(|span| span.first).min().or(asked);
    cluster.last_progress = spans.iter().flatten().map(|span| span.last).max().or(asked);
    cluster.timeline.moments.extend(moments(survey, &spans));
}

fn is_open(pool: &Pool) -> bool {
    !pool.is_deleting() && (pool.waiting || pool.is_rolling())
}

fn held_pools(survey: &Survey) -> Vec<bool> {
    let is_chosen = |pool: &Pool| {
        let is_idle = || pool.machines.iter().all(|machine| machine.life == Life::Ready);
        let waits_for_deletion = pool.is_rolling() && pool.object.is_some_and(PoolObject::replaces_on_delete);
        survey.cluster.is_paused()
            || pool.paused_by().is_some()
            || (!pool.is_rolling() && (pool.deferred_by().is_some() || pool.scheduled.is_some()))
            || (waits_for_deletion && is_idle())
    };
    // A pool that queues only behind chosen waits is held by them too.
    let mut running = survey.lasting().filter(|pool| pool.is_rolling()).peekable();
    let is_queue_held = match running.peek() {
        Some(_) => running.all(is_chosen),
        None => topology::blocking_hook(survey.cluster).is_some() && topology::has_hook_annotation(survey.cluster),
    };
    survey.pools.iter().map(|pool| is_chosen(pool) || (is_queue_held && pool.waiting)).collect()
}

fn clock(survey: &Survey, held: &[bool]) -> StallClock {
    let open = || survey.pools.iter().zip(held).filter(|(pool, _)| is_open(pool));
    let running = || open().filter(|(pool, held)| pool.is_rolling() && !**held);
    if open().count() > 0 && open().all(|(_, held)| *held) {
        StallClock::Never
    } else if running().count() > 0 && running().all(|(pool, _)| pool.machines.is_empty()) {
        StallClock::Blind
    } else {
        StallClock::Progress
    }
}

/// The pools that roll, and those that have had their turn in the same upgrade.
fn spans(survey: &Survey) -> Vec<Option<Span>> {
    let mut spans: Vec<_> =
        survey.pools.iter().map(|pool| running_span(pool).filter(|_| !pool.is_deleting())).collect();
    let mut began = spans.iter().flatten().map(|span| span.first).min();
    let is_stepping = topology::is_stepping(survey.cluster);
    let is_new_version = is_stepping || survey.lasting().any(|pool| pool.waiting || pool.has_old_version());
    let may_be_done = |pool: &Pool| !pool.is_deleting() && !pool.is_rolling() && (is_stepping || !pool.waiting);
    let candidates = survey.pools.iter().enumerate().filter(|(_, pool)| may_be_done(pool));
    let mut finished: Vec<_> =
        candidates.filter_map(|(index, pool)| Some((index, pool, finished_span(pool)?))).collect();
    // A topology's upgrade always opens with the control plane, however long ago. From there, go back in time.
    let opens = |pool: &Pool| pool.role == Role::ControlPlane && survey.cluster.spec.topology.is_some();
    finished.sort_by_key(|(_, pool, span)| Reverse((opens(pool), span.last)));
    for (index, pool, span) in finished {
        let leads_up = |began| pool.own == survey.server_version() && span.last + LONGEST_BREAK >= began;
        let is_within = began.is_some_and(|began| span.first >= began);
        if is_within || (is_new_version && (opens(pool) || began.is_some_and(leads_up))) {
            spans[index] = Some(span);
            began = Some(began.map_or(span.first, |began| began.min(span.first)));
        }
    }
    spans
}

fn running_span(pool: &Pool) -> Option<Span> {
    if !pool.is_rolling() {
        return None;
    }
    let old = || pool.machines.iter().filter(|machine| machine.has_old_spec());
    let new = || pool.machines.iter().filter(|machine| !machine.has_old_spec());
    // After a rollback, the Machines that count as new are the older ones, and did not come in this rollout.
    let last_old = old().filter_map(|machine| machine.object.created()).max();
    let arrivals = || new().filter_map(Machine::arrived).filter(|time| Some(*time) >= last_old);
    let departures = || pool.machines.iter().filter_map(|machine| machine.object.metadata.deletion_timestamp);
    let announced = busy_since(pool, "True").min();
    let revised = newest_set(pool).and_then(|set| set.metadata.creation_timestamp);
    let first = arrivals().chain(departures()).chain(announced).chain(revised).min()?;
    let done = new().filter_map(Machine::done_at);
    Some(Span { first, last: arrivals().chain(departures()).chain(done).chain(revised).fold(first, Time::max) })
}

/// When the pool's conditions of being at work took that status.
fn busy_since<'a>(pool: &Pool<'a>, status: &'a str) -> impl Iterator<Item = Time> + use<'a> {
    // Providers name theirs in the same way, such as `EKSControlPlaneUpdating`.
    let is_busy = |kind: &str| ["RollingOut", "Updating", "Upgrading"].iter().any(|word| kind.ends_with(word));
    let conditions = pool.object.into_iter().flat_map(|object| object.status.health.shown.iter());
    conditions.filter(move |busy| busy.status == status && is_busy(&busy.kind)).filter_map(|busy| busy.since)
}

fn finished_span(pool: &Pool) -> Option<Span> {
    // The end of the rollout, where it is known, keeps an autoscaler's later Machines from counting as progress.
    let ended = busy_since(pool, "False").max();
    let first = pool.machines.iter().filter_map(Machine::arrived).min().or(ended)?;
    let last = ended.filter(|ended| *ended > first).or_else(|| pool.machines.iter().filter_map(Machine::done_at).max());
    Some(Span { first, last: last.unwrap_or(first) })
}

/// The MachineSet that the running rollout made.
fn newest_set<'a>(pool: &Pool<'a>) -> Option<&'a PoolObject> {
    let newest = *pool.sets.iter().max_by_key(|set| set.metadata.creation_timestamp)?;
    let object = pool.object?;
    let is_due = object.rollout_time().filter(|_| pool.scheduled.is_none()) > newest.metadata.creation_timestamp;
    (pool.sets.len() > 1 && !is_due && newest.spec.template == object.spec.template).then_some(newest)
}

fn revision(pool: &Pool) -> Option<Entry> {
    let set = &newest_set(pool)?.metadata;
    let message = format!("{} has a new MachineSet on {}", pool.name, or_unknown(pool.own));
    let entry = Entry::new(set.creation_timestamp?, format!("MachineSet/{}", set.name), REVISION, "created", message);
    Some(Entry { reason: Some(pool.name.clone()), ..entry })
}

fn moments(survey: &Survey, spans: &[Option<Span>]) -> Vec<Entry> {
    let mut steps = Vec::new();
    for (pool, span) in survey.pools.iter().zip(spans).filter_map(|(pool, span)| Some((pool, (*span)?))) {
        for machine in &pool.machines {
            let done = machine.is_settled().then(|| machine.done_at()).flatten();
            let leaving = if matches!(machine.life, Life::Deleting(Step::Budget, _)) { "blocked" } else { "draining" };
            let times = [
                (machine.object.created(), "created"),
                (done, "done"),
                (machine.object.metadata.deletion_timestamp, leaving),
            ];
            steps.extend(
                times.into_iter().filter_map(|(at, step)| Some((at.filter(|at| *at >= span.first)?, step, machine))),
            );
        }
    }
    if steps.len() > MOST_MOMENTS {
        steps.select_nth_unstable_by_key(MOST_MOMENTS, |(at, step, machine)| Reverse((*at, machine.name(), *step)));
        steps.truncate(MOST_MOMENTS);
    }
    let entry = |(at, step, machine): (Time, &str, &Machine)| {
        let (name, version) = (machine.name(), or_unknown(machine.object.version()));
        let message = match step {
            "created" => format!("{name} was created"),
            "done" => format!("{name} is on {version}"),
            "blocked" => format!("{name} began to drain, and a disruption budget blocks it"),
            _ => format!("{name} began to drain"),
        };
        Entry::new(at, format!("Machine/{name}"), Entry::MACHINE, step, message)
    };
    steps.into_iter().map(entry).collect()
}
