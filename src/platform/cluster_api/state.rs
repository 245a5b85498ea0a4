//! Decides which state Cluster API claims for a cluster. The first rule that applies wins.

use chrono::TimeDelta;

use super::machine::{Machine, Phase};
use super::objects::{ClusterObject, PoolKind, REMEDIATE, reports_rollout};
use super::pool::{Pool, RolloutState};
use super::view::ClusterView;
use super::{evidence, release_upgrade, topology};
use crate::model::{Condition, Now, Role};
use crate::platform::Claim;
use crate::store::Objects;

/// A topology error counts as a failure only after this long, since the controller retries transient errors.
pub const ROUTINE_TOPOLOGY_ERROR: TimeDelta = TimeDelta::minutes(5);

/// Builds the view of a cluster and decides its claim.
pub fn evaluate<'a>(cluster: &'a ClusterObject, objects: &Objects<'a>, now: &Now) -> ClusterView<'a> {
    let mut view = ClusterView::new(cluster, objects, now);
    view.claim = claim(&view, now);
    view.state = view.claim.state();
    view
}

fn claim(view: &ClusterView, now: &Now) -> Claim {
    let cluster = view.cluster;
    // The control plane's object is up a moment before the Cluster says so.
    let is_denied = cluster.status.health.get("ControlPlaneInitialized").is_some_and(|condition| !condition.is_true());
    let is_up = cluster.status.control_plane_is_up
        || (!is_denied && view.control_plane_object().is_some_and(|object| object.status.is_up));
    if cluster.metadata.is_deleting() {
        Claim::Deleting
    } else if view.has_active_failure() || has_lasting_topology_error(view, now) {
        Claim::Failed
    } else if !is_up {
        if view.lacks_status(now) { Claim::Unknown } else { Claim::Creating }
    } else if failed_machines(view).next().is_some() {
        Claim::Failed
    } else if is_upgrading(view) {
        Claim::Upgrading
    } else if was_never_available(view) && !view.active_pools().all(Pool::has_all_machines_ready) {
        Claim::Creating
    } else if view.active_pools().any(is_pending) || release_upgrade::is_requested(cluster) {
        Claim::Pending
    } else if was_never_available(view) && cluster.spec.topology.is_none() {
        // Only a topology lists all the pools, and so proves that none is still to come.
        Claim::Creating
    } else if rollout_condition(view).is_some() {
        Claim::Upgrading
    } else if topology::is_unobserved(cluster) {
        Claim::Pending
    } else if view.schedule.is_some() || view.active_pools().any(|pool| pool.scheduled.is_some()) {
        Claim::Scheduled(evidence::gather(view, now))
    } else {
        Claim::AtRest(evidence::gather(view, now))
    }
}

/// The condition in which the Cluster itself reports a rollout, whether or not its pools are in view.
pub fn rollout_condition<'a>(view: &ClusterView<'a>) -> Option<&'a Condition> {
    // The Cluster's conditions summarize all pools, including those that are being deleted or report a false rollout.
    let is_unreliable = view.pools.iter().any(|pool| pool.is_deleting() || pool.has_false_rollout_report());
    let of_pools = view.cluster.status.health.all().find(|condition| !is_unreliable && reports_rollout(condition));
    topology::running_upgrade(view.cluster).or(of_pools)
}

fn has_lasting_topology_error(view: &ClusterView, now: &Now) -> bool {
    view.cluster.topology_error_since().is_some_and(|since| now.reached(since + ROUTINE_TOPOLOGY_ERROR))
}

/// Returns the new Machines that failed in a rollout. Old ones do not count, because the rollout removes them anyway.
fn failed_machines<'a, 'b>(view: &'b ClusterView<'a>) -> impl Iterator<Item = &'b Machine<'a>> {
    let machines = view.active_pools().filter(|pool| pool.is_rolling()).flat_map(|pool| &pool.machines);
    machines.filter(|machine| machine.phase == Phase::Failed && !machine.has_old_spec())
}

/// Whether a fix is under way for each cause of the failure: a remediation, or an edit of the topology.
pub fn awaits_retry(view: &ClusterView, now: &Now) -> bool {
    matches!(view.claim, Claim::Failed)
        && !view.has_active_failure()
        && (!has_lasting_topology_error(view, now) || topology::is_unobserved(view.cluster))
        && failed_machines(view).all(|machine| machine.object.metadata.annotations.has(REMEDIATE))
}

fn is_upgrading(view: &ClusterView) -> bool {
    // Once the control plane has the topology's version, a pool that looks healthy on the old one is mid-upgrade.
    let is_control_plane_updated = view.cluster.spec.topology.is_some()
        && view.control_plane().is_some_and(|pool| pool.object.is_some() && !pool.awaits_target);
    let is_managed = |pool: &Pool| pool.role == Role::ControlPlane || pool.entry.is_some();
    let is_left_behind = |pool: &Pool| is_control_plane_updated && is_managed(pool) && pool.is_behind();
    topology::in_chained_upgrade(view.cluster)
        || release_upgrade::is_running(view.cluster)
        || view.active_pools().any(|pool| pool.rollout == RolloutState::Begun || is_left_behind(pool))
}

/// Whether the cluster has yet to become available for the first time, which is long after its API first answers.
fn was_never_available(view: &ClusterView) -> bool {
    let cluster = view.cluster;
    let Some(initialized) = cluster.initialized_at() else { return false };
    if cluster.status.health.is_true("Available") {
        return false;
    }
    // Pools are checked too, as the Cluster's `Available` may be missing, or lose its time by passing `Unknown`.
    let is_unavailable =
        |pool: &Pool| pool.object.is_some_and(|object| object.status.health.is_unavailable_since(initialized));
    cluster.was_never_available() || view.active_pools().any(is_unavailable)
}

fn is_pending(pool: &Pool) -> bool {
    // A pool that only scales is assessed by its Machines, so that an autoscaler's edit does not briefly show
    // `pending`.
    let is_scaling =
        pool.object.is_some_and(|object| object.replicas().is_some_and(|counted| Some(counted) != pool.desired));
    let depends_on_status = pool.role == Role::ControlPlane
        || (!is_scaling && pool.missing_data.is_none())
        || (pool.is(PoolKind::Deployment)
            && pool.total > Some(0)
            && (pool.sets.is_empty() || pool.machines.is_empty()));
    pool.awaits_target || pool.is_rolling() || (depends_on_status && pool.is_stale())
}
