//! The reasons of a Cluster as a whole. Giant Swarm shares the public ones.

use super::codes;
use super::machine::words_of;
use super::objects::ClusterObject;
use super::survey::Survey;
use super::topology::blocking_hook;
use super::versions::{is_higher, is_skewed, matches, or_unknown};
use crate::model::{Condition, Level, NOT_VISIBLE, Pool, Reason, State, Text};
use crate::store::Kind;

/// `current` is the version that the control plane runs.
pub(super) fn of(survey: &Survey, current: Option<&Text>, pools: &[Pool]) -> Vec<Reason> {
    let mut reasons = of_failures(survey);
    reasons.extend(of_circumstances(survey).into_iter().chain(of_versions(survey, current)).flatten());
    add_those_of_pools(&mut reasons, pools);
    reasons
}

/// Adds each code of the pools that `reasons` lack, with the message of the first pool that has it at its worst.
pub fn add_those_of_pools(reasons: &mut Vec<Reason>, pools: &[Pool]) {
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

fn of_circumstances(survey: &Survey) -> [Option<Reason>; 6] {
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
