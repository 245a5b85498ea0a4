//! The verdict on one Cluster: its versions, reasons and pools.

use super::objects::ClusterObject;
use super::pool::Pool;
use super::schedule::{RELEASE, Schedule};
use super::survey::ClusterView;
use super::{actions, pool_reasons, progress, reasons, state};
use crate::model::{self, Now, PlatformName, State, Text, Version};
use crate::platform::Assessment;
use crate::store::{Objects, Resource};

pub fn assess<'a>(object: &'a ClusterObject, objects: &Objects<'a>, now: &Now) -> Assessment {
    let survey = ClusterView::new(object, objects, now);
    let mut cluster = object.base_verdict(PlatformName::ClusterApi);
    let current = current_version(&survey);
    cluster.current_version = current.cloned();
    cluster.target_version = survey.target().cloned();
    cluster.release = object.metadata.labels.get(RELEASE).and_then(Text::as_version);
    cluster.pools = survey.pools.iter().map(|pool| to_model(pool, &survey, now)).collect();
    cluster.reasons = reasons::of(&survey, current, &cluster.pools, now);
    let health = &object.status.health;
    let is_available = health.is_true("Available") || health.is_true("ControlPlaneAvailable");
    cluster.healthy = if object.outage().is_some() { Some(false) } else { is_available.then_some(true) };
    let outages = ["Available", "ControlPlaneAvailable"].into_iter().filter_map(|kind| health.when_false(kind)?.since);
    cluster.unhealthy_since = outages.min();
    let rollout = survey.active_pools().filter_map(|pool| pool.scheduled).min();
    let release = survey.schedule.map(Schedule::to_model);
    cluster.schedule = release.or(rollout.map(|at| model::Schedule { at, version: None }));
    cluster.timeline.objects.reserve(survey.pools.iter().map(|pool| pool.machines.len() + 1).sum());
    for pool in &survey.pools {
        let of_machines =
            pool.machines.iter().map(|machine| machine.object.object_conditions(&machine.object.status.health.primary));
        let of_pool = pool.object.map(|object| object.object_conditions(&object.status.health.primary));
        cluster.timeline.objects.extend(of_pool.into_iter().chain(of_machines));
    }
    cluster.retry_pending = state::awaits_retry(&survey, now);
    progress::fill(&mut cluster, &survey);
    cluster.actions = actions::offered(&survey, objects, now);
    Assessment { cluster, claim: survey.claim }
}

fn current_version<'a>(survey: &ClusterView<'a>) -> Option<&'a Text> {
    let pool = survey.control_plane().filter(|_| survey.state != State::Creating)?;
    let reported = pool.reported.first().copied();
    reported.or_else(|| Version::lowest(pool.machines.iter().filter_map(|machine| machine.object.version())))
}

fn to_model(pool: &Pool, survey: &ClusterView, now: &Now) -> model::Pool {
    model::Pool {
        name: pool.name.clone(),
        role: pool.role,
        target_version: pool.target.cloned(),
        desired: pool.desired,
        total: pool.total,
        updated: pool.updated,
        outdated: pool.outdated(),
        complete: pool.complete(),
        reasons: pool_reasons::of(pool, survey, now),
        machines: pool.machines.iter().map(|machine| machine.to_model(pool.is_updated(machine), now)).collect(),
        object: pool.object.map(Resource::reference),
        ..model::Pool::default()
    }
}
