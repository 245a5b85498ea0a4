//! Timeline entries for what a watch sees happen.

use chrono::TimeDelta;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{
    Activity, Change, Cluster, Entry, Machine, Pool, Source, SourceState, State, Text, Time, format_duration,
};
use crate::store::ConditionTransition;

/// An object's own time that is older than this belongs to something else than the change just seen.
const RECENT: TimeDelta = TimeDelta::minutes(2);

/// The condition changes of the objects that are, or just were, this cluster's.
pub fn transitions(
    cluster: &Cluster,
    previous: Option<&Cluster>,
    transitions: &FxHashMap<Text, Vec<ConditionTransition>>,
) -> Vec<Change> {
    if transitions.is_empty() {
        return Vec::new();
    }
    let mut met = FxHashSet::default();
    let trails = std::iter::once(cluster).chain(previous).flat_map(|cluster| &cluster.timeline.objects);
    let own = trails.filter_map(|trail| transitions.get_key_value(&trail.uid)).filter(|(uid, _)| met.insert(*uid));
    own.flat_map(|(_, transitions)| transitions)
        .map(|transition| Change { key: transition.key.clone(), ..Change::of(&cluster.id, transition.entry.clone()) })
        .collect()
}

/// `status` is `added` or `removed`.
pub fn presence(cluster: &Cluster, status: &str, now: Time) -> Change {
    Change::of(&cluster.id, Entry::new(now, cluster.object.title(), Entry::STATE, status, format!("cluster {status}")))
}

/// The edge of a time in which this cluster was not observed.
pub fn gap(previous: Option<&Cluster>, cluster: &Cluster, now: Time) -> Option<Entry> {
    let before = previous?.stale_since;
    (before.is_some() != cluster.stale_since.is_some())
        .then(|| watch(&cluster.id.source, cluster.stale_since, None, now))
}

pub fn of_source(before: &Source, after: &Source, now: Time) -> Option<Change> {
    let lost = match (before.state, after.state) {
        (SourceState::Live, _) if after.is_lost() => Some(after.since.unwrap_or(now)),
        (SourceState::Stale | SourceState::Forbidden, SourceState::Live) => None,
        _ => return None,
    };
    Some(Change::of_source(&after.name, watch(&after.name, lost, after.message.as_deref(), now)))
}

pub fn watching_again(source: &str, now: Time) -> Entry {
    Entry::regained(now, source, "watching again")
}

fn watch(source: &str, lost: Option<Time>, why: Option<&str>, now: Time) -> Entry {
    match lost {
        Some(since) => Entry::lost(since, source, why.unwrap_or("changes from here on may be missing")),
        None => watching_again(source, now),
    }
}

/// The milestones between two verdicts. Machines are compared only under an unbroken watch.
pub fn between(before: &Cluster, after: &Cluster, is_unbroken: bool, now: Time) -> Vec<Change> {
    let mut entries = Vec::new();
    if let (Some(from), Some(to)) = (&before.target_version, &after.target_version)
        && from != to
    {
        entries.push(Entry::new(
            now,
            after.object.title(),
            Entry::TARGET,
            to,
            format!("target changed from {from} to {to}"),
        ));
    }
    for (old, new) in pool_pairs(before, after).filter(|(old, new)| old != new) {
        if is_unbroken {
            entries.extend(machines(after, old, new, now));
        }
        if before.state == State::Upgrading || after.state == State::Upgrading {
            entries.extend(pool(old, new, now));
        }
    }
    entries.extend(state(before, after, now));
    entries.into_iter().map(|entry| Change::of(&after.id, entry)).collect()
}

pub fn pool_pairs<'a>(before: &'a Cluster, after: &'a Cluster) -> impl Iterator<Item = (&'a Pool, &'a Pool)> {
    after
        .pools
        .iter()
        .filter_map(|new| Some((before.pools.iter().find(|old| (&old.name, old.role) == (&new.name, new.role))?, new)))
}

fn state(before: &Cluster, after: &Cluster, now: Time) -> Vec<Entry> {
    let entry = |status: &str, message: String| Entry::new(now, after.object.title(), Entry::STATE, status, message);
    let why = after.why().map(|reason| format!(": {}", reason.message)).unwrap_or_default();
    let mut entries = Vec::new();
    // A routine run that only hides the verdict for a while is no news.
    let is_routine = |cluster: &Cluster| {
        cluster.state == State::Unknown && cluster.routine_status.is_some() || cluster.state == State::UpToDate
    };
    // But once `unknown` has been told, so must its end be.
    let is_untold = || {
        let mut told = before.timeline.observed.iter().rev().filter(|entry| entry.kind == Entry::STATE);
        let last = told.find(|entry| [State::Unknown.as_str(), State::UpToDate.as_str()].contains(&&*entry.status));
        last.is_none_or(|entry| entry.status == State::UpToDate.as_str())
    };
    if before.state != after.state && !(is_routine(before) && is_routine(after) && is_untold()) {
        let state = after.state.as_str();
        let message = match (after.state, before.began, &after.target_version) {
            (State::UpToDate, Some(began), _) => format!("{state} after {}", format_duration(now - began)),
            (State::Upgrading, _, Some(target)) => format!("{state} to {target}"),
            (State::Failed | State::Unknown | State::Pending, ..) => format!("{state}{why}"),
            _ => state.to_owned(),
        };
        entries.push(entry(state, message));
    }
    if before.paused != after.paused {
        let status = if after.paused { "paused" } else { "resumed" };
        entries.push(entry(status, status.to_owned()));
    }
    for (was, is, status) in [(before.blocked, after.blocked, "blocked"), (before.outage, after.outage, "unhealthy")] {
        if is && !was && after.state != State::Failed {
            entries.push(entry(status, format!("{status}{why}")));
        }
    }
    if before.outage && after.healthy == Some(true) {
        entries.push(entry("recovered", "healthy again".to_owned()));
    }
    match (before.stalled, after.stalled) {
        (false, true) => entries.push(entry("stalled", format!("stalled{why}"))),
        (true, false) if before.state == after.state => entries.push(entry("moving", "no longer stalled".to_owned())),
        _ => {}
    }
    entries
}

fn pool(old: &Pool, new: &Pool, now: Time) -> Option<Entry> {
    let name = &new.name;
    let (status, message) = match (old.complete, new.complete, old.began) {
        (Some(false), Some(true), Some(began)) => {
            ("done", format!("{name} complete after {}", format_duration(now - began)))
        }
        (_, Some(false), None) if new.began.is_some() => ("began", format!("{name} began")),
        _ => return None,
    };
    let kind = new.object.as_ref().map_or("Pool", |object| object.kind.as_str());
    Some(Entry::new(now, format!("{kind}/{name}"), Entry::POOL, status, message))
}

fn machines(cluster: &Cluster, old: &Pool, new: &Pool, now: Time) -> Vec<Entry> {
    let entry = |machine: &Machine, own_time: Option<Time>, status: &str, what: String| {
        let at = own_time.filter(|since| *since <= now && now - *since < RECENT).unwrap_or(now);
        let trail = cluster.timeline.objects.iter().rev().find(|trail| trail.name == machine.name);
        let object = format!("{}/{}", trail.map_or("Machine", |trail| trail.kind.as_str()), machine.name);
        Entry::new(at, object, Entry::MACHINE, status, format!("{} {what}", machine.name))
    };
    let mut before: FxHashMap<&Text, &Machine> = old.machines.iter().map(|machine| (&machine.name, machine)).collect();
    let mut entries = Vec::new();
    for machine in &new.machines {
        let was = before.remove(&machine.name).map(|machine| machine.activity);
        if was.is_none() {
            entries.push(entry(machine, machine.since, "created", format!("created in {}", new.name)));
        }
        let why = || machine.message.as_ref().map(|message| format!(": {message}")).unwrap_or_default();
        let (status, what) = match machine.activity {
            activity if was == Some(activity) => continue,
            Activity::Draining => ("draining", "is draining".to_owned()),
            Activity::Blocked => ("blocked", format!("is blocked{}", why())),
            Activity::Failed => ("failed", format!("failed{}", why())),
            Activity::Done => ("done", done(machine, new)),
            _ => continue,
        };
        // These times are often those of an earlier activity, and would put the entry out of order.
        entries.push(entry(machine, machine.since.filter(|_| status == "draining"), status, what));
    }
    let gone = old.machines.iter().filter(|machine| before.contains_key(&machine.name));
    entries.extend(gone.map(|machine| entry(machine, None, "gone", "is gone".to_owned())));
    entries
}

fn done(machine: &Machine, pool: &Pool) -> String {
    let version = machine.version.as_ref().map_or_else(|| "is done".to_owned(), |version| format!("is on {version}"));
    match (pool.updated, pool.size()) {
        (Some(updated), Some(size)) => format!("{version} ({updated}/{size})"),
        _ => version,
    }
}
