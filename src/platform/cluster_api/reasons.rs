//! Collects the reasons of a Cluster as a whole. Giant Swarm also uses the public functions.

use super::evidence::{about_pool, no_status, not_listed};
use super::machine::message_or_reason;
use super::objects::ClusterObject;
use super::state::{self, ROUTINE_TOPOLOGY_ERROR};
use super::versions::{is_higher, is_skewed, matches, or_unknown};
use super::view::ClusterView;
use super::{causes, codes, release_upgrade, topology};
use crate::model::{Condition, Level, NOT_VISIBLE, Now, Pool, Rank, Reason, State, Text, UNHEALTHY};
use crate::platform::wording::pluralize;
use crate::store::Resource;

/// Returns the cluster's reasons, including those of its pools. `current` is the version that the control plane runs.
pub(super) fn of(view: &ClusterView, current: Option<&Text>, pools: &[Pool], now: &Now) -> Vec<Reason> {
    let mut reasons = failure_reasons(view, now);
    reasons.extend(lifecycle_reasons(view, now).into_iter().chain(of_versions(view, current)).flatten());
    add_pool_reasons(&mut reasons, pools);
    add_own_problem(&mut reasons, view, now);
    if view.state == State::Upgrading && !reasons.iter().any(|reason| reason.is(&codes::ROLLING_OUT)) {
        // Where no pool is rolling, only the Cluster's own condition says what the upgrade waits for.
        let reported = state::rollout_condition(view).filter(|_| view.active_pools().all(|pool| !pool.is_rolling()));
        let is_chosen = reasons.iter().any(|reason| reason.rank == Rank::Choice);
        let rank = if is_chosen { Rank::Note } else { Rank::Step };
        reasons.extend(
            reported
                .map(|condition| codes::ROLLING_OUT.because(quote(condition)).quoting(quote(condition)).ranked(rank)),
        );
    }
    reasons
}

/// Adds the pools' reasons whose codes are not in `reasons` yet. For each code, the most severe one is kept.
pub fn add_pool_reasons(reasons: &mut Vec<Reason>, pools: &[Pool]) {
    let mut found: Vec<(&Reason, usize)> = Vec::new();
    for reason in pools.iter().flat_map(|pool| &pool.reasons) {
        match found.iter_mut().find(|(first, _)| first.code == reason.code) {
            Some((first, others)) => {
                *others += 1;
                *first = std::cmp::min_by_key(*first, reason, |reason| (reason.level, reason.rank));
            }
            None => found.push((reason, 0)),
        }
    }
    found.retain(|(reason, _)| reasons.iter().all(|own| own.code != reason.code));
    reasons.extend(found.into_iter().map(|(reason, others)| {
        let message = match others {
            0 => reason.message.clone(),
            _ => format!("{}; likewise {}", reason.message, pluralize(others, "other pool")).into(),
        };
        Reason { message, ..reason.clone() }
    }));
}

/// A cluster has each code once, so the Cluster's own problem replaces a pool's only if it is worse.
fn add_own_problem(reasons: &mut Vec<Reason>, view: &ClusterView, now: &Now) {
    let is_explained = reasons.iter().any(|reason| reason.rank <= Rank::Late && !reason.is(&NOT_VISIBLE));
    let Some(own) = causes::of_cluster(view, is_explained, now) else { return };
    match reasons.iter_mut().find(|reason| reason.code == own.code) {
        Some(deeper) if (own.rank, own.level) < (deeper.rank, deeper.level) => *deeper = own,
        Some(_) => {}
        None => reasons.push(own),
    }
}

pub fn paused(cluster: &ClusterObject) -> Option<Reason> {
    let field = cluster.paused_by()?;
    let (summary, message) = if cluster.metadata.is_deleting() {
        ("A pause holds its deletion", format!("its deletion is held by {field}; resuming destroys the cluster"))
    } else {
        ("The cluster is paused", format!("the cluster is paused by {field}"))
    };
    Some(codes::PAUSED.because(message).summarized(summary))
}

/// Summarizes a blocking hook by its name, such as `BeforeClusterUpgrade`, if the controller's message contains it.
fn hook_summary(message: &str) -> String {
    let mut words = message.split(|letter: char| !letter.is_ascii_alphabetic());
    let name =
        words.find(|word| ["Before", "After"].iter().any(|time| word.len() > time.len() && word.starts_with(time)));
    name.map_or_else(|| "A hook holds the upgrade".to_owned(), |name| format!("Hook {name} holds the upgrade"))
}

fn quote(condition: &Condition) -> &str {
    message_or_reason(condition).map_or("", Text::as_str)
}

fn failure_reasons(view: &ClusterView, now: &Now) -> Vec<Reason> {
    let cluster = view.cluster;
    let of_control_plane = view.control_plane_object().and_then(|object| {
        let failure = object.status.health.failure.as_ref()?;
        let message = format!("{failure} ({} {})", object.kind, object.metadata.name);
        Some(codes::TERMINAL_FAILURE.because(message).quoting(failure).about(object.reference()))
    });
    let of_cluster = |failure: &Text| codes::TERMINAL_FAILURE.because(failure).quoting(failure);
    let failure = of_control_plane.or_else(|| cluster.status.health.failure.as_ref().map(of_cluster));
    let failure = failure.map(|reason| {
        if view.has_active_failure() {
            return reason;
        }
        let message = format!("an earlier failure, since recovered: {}", reason.message).into();
        Reason { level: Level::Warning, rank: Rank::Note, message, ..reason }.summarized("Recovered from a failure")
    });
    let topology = cluster.topology_error().map(|error| {
        let reason = codes::TOPOLOGY_FAILED.because(quote(error)).quoting(quote(error));
        reason.routine_for(ROUTINE_TOPOLOGY_ERROR, cluster.topology_error_since(), now)
    });
    failure.into_iter().chain(topology).collect()
}

fn lifecycle_reasons(view: &ClusterView, now: &Now) -> [Option<Reason>; 8] {
    let cluster = view.cluster;
    let step = if cluster.is_paused() { Rank::Note } else { Rank::Step };
    let deleting = cluster.metadata.is_deleting().then(|| codes::DELETING.because("the cluster is being deleted"));
    let is_serving = !matches!(view.state, State::Creating | State::Deleting);
    let outage = cluster.outage().filter(|_| is_serving).map(|condition| {
        let reason =
            UNHEALTHY.because(format!("{} is False: {}", condition.kind, quote(condition).trim_start_matches("* ")));
        reason.quoting(quote(condition))
    });
    let creating = (view.state == State::Creating).then(|| match cluster.initialized_at() {
        Some(_) => codes::CREATING.because("the cluster is not available yet"),
        None => codes::CREATING.because("the control plane is not up yet"),
    });
    let hook = topology::blocking_hook(cluster).map(|hook| {
        let reason = codes::HOOK_BLOCKING
            .because(format!("a hook holds it: {}", quote(hook)))
            .summarized(hook_summary(quote(hook)));
        let rank = if topology::has_hook_annotation(cluster) { Rank::Choice } else { reason.rank };
        reason.ranked(rank).routine_for(Reason::ROUTINE_REFUSAL, hook.since, now)
    });
    let unobserved = (view.state == State::Pending && topology::is_unobserved(cluster))
        .then(|| codes::STATUS_STALE.because("the topology controller has not seen the latest edit").ranked(step));
    // Missing objects are the main cause only if the state is unknown.
    let unseen = (view.state == State::Unknown && view.lacks_status(now)).then(|| no_status(cluster));
    let rank = if view.state == State::Unknown { Rank::Late } else { Rank::Note };
    [
        deleting.map(|reason| reason.ranked(step)),
        creating,
        outage,
        paused(cluster),
        hook,
        release_upgrade::reason(cluster).or(unobserved),
        view.schedule.map(|schedule| schedule.reason()),
        unseen.or_else(|| not_listed(&view.hidden)).map(|reason| reason.ranked(rank)),
    ]
}

fn of_versions(view: &ClusterView, current: Option<&Text>) -> [Option<Reason>; 2] {
    let server = view.server_version();
    let skewed = view.workers().find(|pool| is_skewed(pool.spec_version, server)).map(|pool| {
        let (own, server) = (or_unknown(pool.spec_version), or_unknown(server));
        let message = format!("workers on {own} are not supported under {server} (pool {})", pool.name);
        about_pool(codes::VERSION_SKEW.because(message), pool)
            .summarized(format!("Unsupported skew of {own} under {server}"))
    });
    let is_behind = |target| is_higher(current, target) && !matches(target, current) && !matches(current, target);
    let behind = view.workers().find(|pool| is_behind(pool.target)).map(|pool| {
        let (target, current) = (or_unknown(pool.target), or_unknown(current));
        let message = format!("workers are left on {target}, below {current} (pool {})", pool.name);
        about_pool(codes::WORKERS_BEHIND.because(message), pool).summarized(format!("Workers are left on {target}"))
    });
    [skewed, behind]
}
