//! The verdict on one Cluster: its versions, reasons and pools.

use super::machine::words_of;
use super::objects::ClusterObject;
use super::pool::Pool;
use super::pool_reasons::{self, or_unknown};
use super::schedule::{RELEASE, Schedule};
use super::survey::Survey;
use super::versions::{is_higher, is_skewed, matches};
use super::{actions, codes, progress};
use crate::model::{self, Cluster, Condition, Level, NOT_VISIBLE, Now, PlatformName, Reason, State, Text, Version};
use crate::store::{Kind, Objects, Resource};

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
    cluster.reasons = of_failures(&survey);
    cluster.reasons.extend(of_course(&survey).into_iter().chain(of_versions(&survey, current)).flatten());
    add_reasons_of_pools(&mut cluster.reasons, &cluster.pools);
    codes::sort(&mut cluster.reasons);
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

/// Adds each code of the pools that `reasons` lack, with the message of the first pool that has it at its worst.
pub fn add_reasons_of_pools(reasons: &mut Vec<Reason>, pools: &[model::Pool]) {
    let mut found: Vec<(&Reason, usize)> = Vec::new();
    for reason in pools.iter().flat_map(|pool| &pool.reasons) {
        match found.iter_mut().find(|(first, _)| first.code == reason.code) {
            Some((first, others)) => {
                *others += 1;
                *first = std::cmp::min_by_key(*first, reason, |reason| reason.level);
            }
            None => found.push((reason, 0)),
        }
    }
    found.retain(|(reason, _)| reasons.iter().all(|own| own.code != reason.code));
    reasons.extend(found.into_iter().map(|(reason, others)| {
        let message = match others {
            0 => reason.message.clone(),
            1 => format!("{}; likewise 1 other pool", reason.message).into(),
            _ => format!("{}; likewise {others} other pools", reason.message).into(),
        };
        Reason { message, ..reason.clone() }
    }));
}

pub fn not_listed(hidden: &[&Kind]) -> Option<Reason> {
    let mut plurals: Vec<_> = hidden.iter().map(|kind| kind.plural).collect();
    plurals.dedup();
    (!plurals.is_empty()).then(|| NOT_VISIBLE.because(format!("{} are not in view", plurals.join(", "))))
}

pub fn paused(cluster: &ClusterObject) -> Option<Reason> {
    cluster.paused_by().map(|field| codes::PAUSED.because(format!("the cluster is paused by {field}")))
}

pub fn blocking_hook(cluster: &ClusterObject) -> Option<&Condition> {
    cluster.status.health.when_false("TopologyReconciled").filter(|condition| {
        condition.reason() == "LifecycleHookBlocking" || condition.message().contains("hooks are blocking")
    })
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
        complete: pool.complete(),
        reasons: pool_reasons::of(pool, now),
        machines: pool.machines.iter().map(|machine| machine.to_model(pool.is_updated(machine), now)).collect(),
        object: pool.object.map(Resource::reference),
        ..model::Pool::default()
    }
}

fn quote(condition: &Condition) -> &str {
    words_of(condition).map_or("", Text::as_str)
}

fn of_failures(survey: &Survey) -> Vec<Reason> {
    let cluster = survey.cluster;
    let of_control_plane = survey.control_plane_object().and_then(|object| {
        Some(format!("{} ({} {})", object.status.health.failure.as_ref()?, object.kind, object.metadata.name))
    });
    let failure = of_control_plane.or_else(|| cluster.status.health.failure.as_ref().map(Text::to_string));
    let failure = failure.map(|message| {
        if survey.has_standing_failure() {
            return codes::TERMINAL_FAILURE.because(message);
        }
        let message = format!("an earlier failure, since recovered: {message}");
        Reason { level: Level::Warning, ..codes::TERMINAL_FAILURE.because(message) }
    });
    let topology = cluster.topology_error().map(|error| codes::TOPOLOGY_FAILED.because(quote(error)));
    failure.into_iter().chain(topology).collect()
}

fn of_course(survey: &Survey) -> [Option<Reason>; 6] {
    let cluster = survey.cluster;
    let no_control_plane =
        || survey.control_plane().is_none().then(|| NOT_VISIBLE.because("no control plane is in view"));
    [
        cluster.metadata.is_deleting().then(|| codes::DELETING.because("the cluster is being deleted")),
        (survey.state == State::Creating).then(|| codes::CREATING.because("the control plane is not up yet")),
        paused(cluster),
        blocking_hook(cluster).map(|hook| codes::HOOK_BLOCKING.because(format!("a hook holds it: {}", quote(hook)))),
        survey.schedule.map(|schedule| schedule.reason()),
        not_listed(&survey.hidden).or_else(no_control_plane),
    ]
}

fn of_versions(survey: &Survey, current: Option<&Text>) -> [Option<Reason>; 2] {
    let server = survey.server_version();
    let skewed = survey.workers().find(|pool| is_skewed(pool.own, server)).map(|pool| {
        let (own, server) = (or_unknown(pool.own), or_unknown(server));
        codes::VERSION_SKEW.because(format!("workers on {own} are not supported under {server} (pool {})", pool.name))
    });
    let is_behind = |target| is_higher(current, target) && !matches(target, current) && !matches(current, target);
    let behind = survey.workers().find(|pool| is_behind(pool.target)).map(|pool| {
        let (target, current) = (or_unknown(pool.target), or_unknown(current));
        codes::WORKERS_BEHIND.because(format!("workers are left on {target}, below {current} (pool {})", pool.name))
    });
    [skewed, behind]
}
