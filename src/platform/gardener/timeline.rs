//! What a Shoot's objects remember of the past: its timeline, and the times of the running upgrade.

use super::join::{Host, Joined};
use super::kinds::EVENT;
use super::objects::{Event, LastError, Shoot, path};
use super::pools::is_moving;
use super::state::maintained_at;
use crate::model::{Activity, Cluster, Text, Timeline};
use crate::store::{Objects, Resource};

pub fn timeline(shoot: &Shoot, objects: &Objects) -> Timeline {
    let meta = &shoot.metadata;
    let object = Text::from(format!("Shoot/{}", meta.name));
    let mut events = objects.peek::<Event>(&EVENT, &path(&meta.namespace, &meta.name));
    events.retain(|event| event.involved_object.uid.present().is_none_or(|uid| *uid == meta.uid));
    // A dump may hold one Event in both API groups.
    events.dedup_by(|later, first| later.meta().name == first.meta().name);

    // The first error is part of the story.
    let errors = shoot.status.last_errors.iter().skip(1).map(LastError::as_condition);
    let errors = errors.filter_map(|error| Some(error.entry(error.since?, object.clone())));
    let moments = errors.chain(events.iter().filter_map(|event| event.entry(&object))).collect();
    Timeline { trails: vec![shoot.trail(&shoot.status.story)], moments, ..Timeline::default() }
}

/// Sets when an upgrade and each pool's part of it began, and when a machine last came, went or became done.
///
/// The operation's own time is no progress: it moves with every attempt.
pub fn date_upgrade(cluster: &mut Cluster, shoot: &Shoot, joined: &Joined) {
    let run_began = shoot.status.retry_cycle_start_time.or(shoot.status.last_operation.last_update_time);
    let Some(began) = run_began.into_iter().chain(maintained_at(shoot)).min() else { return };
    let mut latest = began;
    for pool in &mut cluster.pools {
        let hosts = joined.pools.get(&pool.name).filter(|_| !pool.machines.is_empty());
        let arrivals = hosts.into_iter().flat_map(|parts| &parts.hosts).filter_map(Host::created);
        let stepped =
            pool.machines.iter().filter(|machine| matches!(machine.activity, Activity::Done | Activity::Draining));
        let steps: Vec<_> =
            arrivals.chain(stepped.filter_map(|machine| machine.since)).filter(|at| *at >= began).collect();
        let is_under_way = is_moving(pool) && pool.machines.is_empty();
        pool.began = steps.iter().min().copied().or(is_under_way.then_some(began));
        latest = steps.into_iter().fold(latest, Ord::max);
    }
    (cluster.began, cluster.last_progress) = (Some(began), Some(latest));
}
