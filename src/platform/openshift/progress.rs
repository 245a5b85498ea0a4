//! When the running upgrade began and last moved, by the objects' own times.

use super::facts::Facts;
use super::objects::ClusterVersion;
use super::operators;
use super::pools::Judged;
use super::state::Basis;
use super::upgrade_config::{CONTROL_PLANE_UPGRADED, Phase, UpgradeConfig, WORKERS_UPGRADED};
use crate::model::{StallClock, Time};

pub fn began(facts: &Facts, basis: Basis) -> Option<Time> {
    match basis {
        Basis::ConfigAlone(Phase::Upgrading | Phase::Failed) | Basis::ConfigFailed | Basis::ConfigUpgrading => {
            facts.config?.started()
        }
        Basis::Applying | Basis::PoolsBehind => {
            let managed = running_config(facts).filter(|config| config.version() == facts.pool_target());
            managed.and_then(UpgradeConfig::started).into_iter().chain(facts.version?.latest()?.started_time).min()
        }
        _ => None,
    }
}

pub fn last_progress(facts: &Facts, pools: &[Judged], began: Time) -> Time {
    // Every step runs again each minute, and an early one that flaps is given a new time.
    let steps = facts.config.map(UpgradeConfig::steps).unwrap_or_default();
    let furthest_step = steps.iter().rfind(|step| step.status == "True").and_then(|step| step.complete);
    // Until a managed upgrade reaches the ClusterVersion, operators and nodes are done with the release before.
    let is_released = facts.config_in(Phase::Failed).or(running_config(facts)).is_none_or(|config| {
        config.version() == facts.pool_target() || facts.version.is_some_and(ClusterVersion::is_applying)
    });
    let of_release = control_plane(facts).into_iter().chain(pools.iter().filter_map(machines)).filter(|_| is_released);
    of_release.chain(furthest_step).fold(began, Time::max)
}

fn running_config<'a>(facts: &Facts<'a>) -> Option<&'a UpgradeConfig> {
    facts.config_in(Phase::Upgrading)
}

fn control_plane(facts: &Facts) -> Option<Time> {
    let version = facts.version?;
    let update = version.latest()?;
    if update.is_completed() {
        return update.completion_time;
    }
    let updated = facts.platform_operators().iter().filter(|operator| operators::is_updated(operator, version));
    updated.filter_map(|operator| operator.finished_at()).chain(update.started_time).max()
}

fn machines(judged: &Judged) -> Option<Time> {
    if judged.pool.complete == Some(true) {
        // What an autoscaler adds to a finished pool must not hide a stall in another.
        let finished = judged.object.status.conditions.get("Updated").filter(|it| it.is_true()).and_then(|it| it.since);
        let latest = judged.arrivals().filter(|arrived| finished.is_none_or(|finished| *arrived <= finished)).max();
        return latest.or(finished.filter(|_| judged.pool.total != Some(0)));
    }
    let created = judged.nodes.iter().filter_map(|node| node.metadata.creation_timestamp);
    judged.arrivals().chain(created).chain(judged.pool.began).max()
}

/// Blind where the step under way shows neither operators nor machines.
pub fn clock(facts: &Facts, pools: &[Judged], basis: Basis) -> StallClock {
    let shows_nodes = pools.iter().any(|judged| judged.pool.complete.is_some() && !judged.nodes.is_empty());
    let is_hosted = facts.infrastructure.is_some_and(|it| it.status.control_plane_topology == "External");
    let step = running_config(facts).and_then(UpgradeConfig::current_step).map(|step| step.kind.as_str());
    let is_blind = match (basis, step) {
        (Basis::Applying, _) | (_, Some(CONTROL_PLANE_UPGRADED)) => {
            let nodes_have_turn = pools.iter().any(|judged| judged.pool.began.is_some());
            is_hosted || if nodes_have_turn { !shows_nodes } else { operators::counts(facts).is_none() }
        }
        (Basis::PoolsBehind, _) | (_, Some(WORKERS_UPGRADED)) => !shows_nodes,
        _ => false,
    };
    if is_blind { StallClock::Blind } else { StallClock::Progress }
}
