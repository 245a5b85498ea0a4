//! Derives from the objects' timestamps when the running upgrade began and when it last made progress.

use super::facts::Facts;
use super::objects::ClusterVersion;
use super::operators;
use super::pools::AssessedPool;
use super::state::Situation;
use super::upgrade_config::{CONTROL_PLANE_UPGRADED, Phase, UpgradeConfig, WORKERS_UPGRADED};
use crate::model::{Activity, Machine, Pool, Role, StallClock, Time};

pub fn began(facts: &Facts, situation: Situation) -> Option<Time> {
    match situation {
        Situation::ConfigAlone(Phase::Upgrading | Phase::Failed)
        | Situation::ConfigFailed
        | Situation::ConfigUpgrading => facts.config?.started(),
        Situation::Applying | Situation::PoolsBehind => {
            let managed = running_config(facts).filter(|config| config.version() == facts.pool_target());
            let Some(version) = facts.version else { return facts.config?.started() };
            managed.and_then(UpgradeConfig::started).into_iter().chain(version.latest()?.started_time).min()
        }
        _ => None,
    }
}

pub fn last_progress(facts: &Facts, pools: &[AssessedPool], began: Time) -> Time {
    // Every step runs again each minute, and an early step that flaps gets a new time, so only the furthest counts.
    let steps = facts.config.map(UpgradeConfig::steps).unwrap_or_default();
    let furthest_step = steps.iter().rfind(|step| step.status == "True").and_then(|step| step.complete);
    // Until a managed upgrade commences, the times of operators and nodes belong to the previous release.
    let is_released = facts.config_in(Phase::Failed).or(running_config(facts)).is_none_or(|config| {
        config.version() == facts.pool_target() || facts.version.is_some_and(ClusterVersion::is_applying)
    });
    let control_plane_progress = control_plane(facts)
        .into_iter()
        .chain(pools.iter().filter_map(|assessed| machines(assessed, began)))
        .filter(|_| is_released);
    control_plane_progress.chain(furthest_step).fold(began, Time::max)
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
    operators::last_finish(facts, version, update.started_time).max(update.started_time)
}

fn machines(assessed: &AssessedPool, began: Time) -> Option<Time> {
    assessed.pool.complete?;
    let updated = assessed.object.status.conditions.get("Updated");
    if !assessed.is_behind() {
        // A node that flaps in a finished pool must not hide a stall in another.
        let finished = updated.filter(|it| it.is_true()).and_then(|it| it.since);
        let latest = assessed.update_times(began).filter(|at| finished.is_none_or(|finished| *at <= finished)).max();
        return latest.or(finished.filter(|_| assessed.pool.total != Some(0)));
    }
    // `Updating` also becomes true when a pause ends, which is not progress.
    let aimed = updated.filter(|it| it.is_false() && assessed.is_rolling_out()).and_then(|it| it.since);
    let turn = aimed.filter(|aimed| *aimed >= began).or(assessed.pool.began);
    let at_max_unavailable_since = at_max_unavailable_since(assessed);
    assessed.update_times(began).map(|at| at_max_unavailable_since.map_or(at, |full| at.min(full))).chain(turn).max()
}

/// Returns when the nodes now updating filled `maxUnavailable`. No other node can have been updated since then.
fn at_max_unavailable_since(assessed: &AssessedPool) -> Option<Time> {
    let allowed = assessed.object.spec.max_unavailable.non_empty().map_or(Ok(1), |it| it.parse::<usize>()).ok()?;
    let is_under_way = |it: &&Machine| it.activity <= Activity::Joining && it.activity != Activity::NotReady;
    let starts: Vec<_> =
        assessed.pool.machines.iter().filter(is_under_way).map(|it| it.since).collect::<Option<_>>()?;
    starts.iter().max().copied().filter(|_| starts.len() >= allowed)
}

/// Whether the upgrade has work left that does not wait for a paused pool.
pub fn has_other_work(facts: &Facts, pools: &[AssessedPool], situation: Situation) -> bool {
    let is_rolling = |it: &AssessedPool| it.is_behind() && (!it.pool.held || !it.moving().is_empty());
    let waits_for =
        |test: &dyn Fn(&Pool) -> bool| pools.iter().any(|it| test(&it.pool) && it.pool.held && it.is_rolling_out());
    pools.iter().any(is_rolling)
        || match situation {
            Situation::Applying => !waits_for(&|pool| pool.role == Role::ControlPlane),
            Situation::ConfigUpgrading | Situation::ConfigAlone(Phase::Upgrading) => {
                running_step(facts) != Some(WORKERS_UPGRADED) || !waits_for(&|pool| pool.name == "worker")
            }
            _ => false,
        }
}

pub fn running_step<'a>(facts: &Facts<'a>) -> Option<&'a str> {
    Some(&running_config(facts)?.current_step()?.kind)
}

/// Chooses how to detect a stall. The limit is longer if the running step shows neither operators nor machines.
pub fn clock(facts: &Facts, pools: &[AssessedPool], situation: Situation) -> StallClock {
    let shows_nodes = pools.iter().any(|assessed| assessed.pool.complete.is_some() && !assessed.nodes.is_empty());
    if !has_other_work(facts, pools, situation) {
        return StallClock::Never;
    }
    let shows_no_progress = match (situation, running_step(facts)) {
        (Situation::Applying, _) | (_, Some(CONTROL_PLANE_UPGRADED)) => {
            let nodes_have_turn = pools.iter().any(|assessed| assessed.pool.began.is_some());
            facts.is_hosted() || if nodes_have_turn { !shows_nodes } else { operators::counts(facts).is_none() }
        }
        (Situation::PoolsBehind, _) | (_, Some(WORKERS_UPGRADED)) => !shows_nodes,
        _ => false,
    };
    if shows_no_progress { StallClock::NoMachines } else { StallClock::Progress }
}
