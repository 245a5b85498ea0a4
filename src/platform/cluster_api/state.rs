//! What Cluster API claims about a cluster. The first rule that fits decides.

use chrono::TimeDelta;

use super::actions::REMEDIATE;
use super::machine::{Machine, Phase, STARTUP_GRACE};
use super::objects::{PoolKind, reports_rollout};
use super::pool::{Pool, RolloutState};
use super::survey::ClusterView;
use super::{evidence, release, topology};
use crate::model::{Condition, Now, Role};
use crate::platform::Claim;

/// The topology controller reports passing errors too, and retries by itself.
pub const ROUTINE_TOPOLOGY_ERROR: TimeDelta = TimeDelta::minutes(5);

pub fn claim(survey: &ClusterView, now: &Now) -> Claim {
    let cluster = survey.cluster;
    // The control plane's object is up a moment before the Cluster says so.
    let is_denied = cluster.status.health.get("ControlPlaneInitialized").is_some_and(|condition| !condition.is_true());
    let is_up = cluster.status.control_plane_is_up
        || (!is_denied && survey.control_plane_object().is_some_and(|object| object.status.is_up));
    if cluster.metadata.is_deleting() {
        Claim::Deleting
    } else if survey.has_active_failure() || has_lasting_topology_error(survey, now) {
        Claim::Failed
    } else if !is_up {
        if lacks_status(survey, now) { Claim::Unknown } else { Claim::Creating }
    } else if failed_machines(survey).next().is_some() {
        Claim::Failed
    } else if is_upgrading(survey) {
        Claim::Upgrading
    } else if was_never_available(survey) && !survey.active_pools().all(Pool::has_all_machines_ready) {
        Claim::Creating
    } else if survey.active_pools().any(is_pending) || release::is_requested(cluster) {
        Claim::Pending
    } else if was_never_available(survey) && cluster.spec.topology.is_none() {
        // Only a topology lists all the pools, and so proves that none is still to come.
        Claim::Creating
    } else if rollout_condition(survey).is_some() {
        Claim::Upgrading
    } else if topology::is_unobserved(cluster) {
        Claim::Pending
    } else if survey.schedule.is_some() || survey.active_pools().any(|pool| pool.scheduled.is_some()) {
        Claim::Scheduled(evidence::gather(survey, now))
    } else {
        Claim::AtRest(evidence::gather(survey, now))
    }
}

/// A manifest, a stripped dump or a copy made by `clusterctl move`. Only a new Cluster has no status by nature.
pub fn lacks_status(survey: &ClusterView, now: &Now) -> bool {
    let cluster = survey.cluster;
    let is_new = || cluster.metadata.creation_timestamp.is_some_and(|created| !now.reached(created + STARTUP_GRACE));
    (!cluster.status.has_phase && cluster.is_paused()) || (!cluster.status.is_written && !is_new())
}

/// The condition in which the Cluster itself reports a rollout, whether or not its pools are in view.
pub fn rollout_condition<'a>(survey: &ClusterView<'a>) -> Option<&'a Condition> {
    // The Cluster's conditions sum up its pools', including those that do not count.
    let is_misled = survey.pools.iter().any(|pool| pool.is_deleting() || pool.has_false_rollout_report());
    let of_pools = survey.cluster.status.health.all().find(|condition| !is_misled && reports_rollout(condition));
    topology::running_upgrade(survey.cluster).or(of_pools)
}

fn has_lasting_topology_error(survey: &ClusterView, now: &Now) -> bool {
    survey.cluster.topology_error_since().is_some_and(|since| now.reached(since + ROUTINE_TOPOLOGY_ERROR))
}

/// The rollout itself removes an old Machine that has failed, so only a new one fails it.
fn failed_machines<'a, 'b>(survey: &'b ClusterView<'a>) -> impl Iterator<Item = &'b Machine<'a>> {
    let machines = survey.active_pools().filter(|pool| pool.is_rolling()).flat_map(|pool| &pool.machines);
    machines.filter(|machine| machine.phase == Phase::Failed && !machine.has_old_spec())
}

/// Whether each cause of a failure has a remedy on its way: a remediation, or an edit of the topology.
pub fn awaits_retry(survey: &ClusterView, now: &Now) -> bool {
    matches!(survey.claim, Claim::Failed)
        && !survey.has_active_failure()
        && (!has_lasting_topology_error(survey, now) || topology::is_unobserved(survey.cluster))
        && failed_machines(survey).all(|machine| machine.object.metadata.annotations.has(REMEDIATE))
}

fn is_upgrading(survey: &ClusterView) -> bool {
    // Once the control plane has the topology's version, a pool that looks healthy on the old one is mid-upgrade.
    let is_handed_over = survey.cluster.spec.topology.is_some()
        && survey.control_plane().is_some_and(|pool| pool.object.is_some() && !pool.awaits_target);
    let is_managed = |pool: &Pool| pool.role == Role::ControlPlane || pool.entry.is_some();
    let is_left = |pool: &Pool| is_handed_over && is_managed(pool) && (pool.awaits_target || pool.has_old_version());
    topology::is_chained_upgrade_running(survey.cluster)
        || release::is_running(survey.cluster)
        || survey.active_pools().any(|pool| pool.rollout == RolloutState::Begun || is_left(pool))
}

/// A creation ends when the cluster is first available, which is well after its control plane first answers.
fn was_never_available(survey: &ClusterView) -> bool {
    let cluster = survey.cluster;
    let Some(initialized) = cluster.initialized_at() else { return false };
    if cluster.status.health.is_true("Available") {
        return false;
    }
    // The Cluster's condition loses its time when it passes through `Unknown`, and older releases have none.
    let is_unavailable =
        |pool: &Pool| pool.object.is_some_and(|object| object.status.health.is_unavailable_since(initialized));
    cluster.was_never_available() || survey.active_pools().any(is_unavailable)
}

fn is_pending(pool: &Pool) -> bool {
    // A pool that only scales is judged by its Machines, so that an autoscaler's edit does not flash `pending`.
    let is_scaling =
        pool.object.is_some_and(|object| object.replicas().is_some_and(|counted| Some(counted) != pool.desired));
    let rests_on_status = pool.role == Role::ControlPlane
        || (!is_scaling && pool.missing_data.is_none())
        || (pool.is(PoolKind::Deployment)
            && pool.total > Some(0)
            && (pool.sets.is_empty() || pool.machines.is_empty()));
    pool.awaits_target || pool.is_rolling() || (rests_on_status && pool.is_stale())
}
