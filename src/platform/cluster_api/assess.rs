//! The verdict on one Cluster: its versions, reasons and pools.

use super::objects::ClusterObject;
use super::pool::Pool;
use super::schedule::{RELEASE, Schedule};
use super::survey::Survey;
use super::{actions, pool_reasons, progress, reasons};
use crate::model::{self, Cluster, Now, PlatformName, State, Text, Version};
use crate::store::{Objects, Resource};

pub fn assess<'a>(object: &'a ClusterObject, objects: &Objects<'a>, now: &Now) -> Cluster {
    let survey = Survey::new(object, objects, now);
    let mut cluster = object.outline(PlatformName::ClusterApi);
    let asked = object.spec.topology.as_ref().and_then(|topology| topology.version.as_ref());
    let current = current_version(&survey);
    cluster.state = survey.state;
    cluster.current_version = current.cloned();
    cluster.target_version = asked.or_else(|| survey.server_version()).cloned();
    cluster.release = object.metadata.labels.get(RELEASE).and_then(Text::as_version);
    cluster.pools = survey.pools.iter().map(|pool| to_model(pool, now)).collect();
    cluster.reasons = reasons::of(&survey, current, &cluster.pools);
    let rollout = survey.lasting().filter_map(|pool| pool.scheduled).min();
    let release = survey.schedule.map(Schedule::to_model);
    cluster.schedule = release.or(rollout.map(|at| model::Schedule { at, version: None }));
    cluster.timeline.trails.reserve(survey.pools.iter().map(|pool| pool.machines.len() + 1).sum());
    for pool in &survey.pools {
        let of_machines = pool.machines.iter().map(|machine| machine.object.trail(&machine.object.status.health.shown));
        let of_pool = pool.object.map(|object| object.trail(&object.status.health.shown));
        cluster.timeline.trails.extend(of_pool.into_iter().chain(of_machines));
    }
    progress::fill(&mut cluster, &survey);
    cluster.actions = actions::offered(&survey, objects, now);
    cluster
}

fn current_version<'a>(survey: &Survey<'a>) -> Option<&'a Text> {
    let pool = survey.control_plane().filter(|_| survey.state != State::Creating)?;
    let reported = pool.object.and_then(|object| object.reported_versions().next());
    reported.or_else(|| Version::lowest(pool.machines.iter().filter_map(|machine| machine.object.version())))
}

fn to_model(pool: &Pool, now: &Now) -> model::Pool {
    model::Pool {
        name: pool.name.clone(),
        role: pool.role,
        target_version: pool.target.cloned(),
        desired: pool.desired,
        total: pool.total,
        updated: pool.updated,
        outdated: u32::try_from(pool.machines.iter().filter(|machine| machine.is_outdated()).count()).ok(),
        complete: pool.complete(),
        reasons: pool_reasons::of(pool, now),
        machines: pool.machines.iter().map(|machine| machine.to_model(pool.is_updated(machine), now)).collect(),
        object: pool.object.map(Resource::reference),
        ..model::Pool::default()
    }
}
