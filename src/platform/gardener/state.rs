//! Decides a Shoot's state. Gardener has no upgrade status, and reports changes and hourly runs alike as `Reconcile`.

use chrono::TimeDelta;

use super::codes::MANUAL_UPDATE_PENDING;
use super::objects::Shoot;
use super::pools::is_moving;
use crate::model::{Condition, Match, NOT_PROVEN, NOT_VISIBLE, Pool, Role, Text, Time};
use crate::platform::wording::with_detail;
use crate::platform::{Claim, Evidence, Observed};

/// Attempts that begin within this time after a maintenance count as the rollout of that maintenance.
const ROLLOUT_DELAY: TimeDelta = TimeDelta::minutes(30);

/// The routine status of a Shoot that is only `unknown` because a change to its spec may be waiting for the window.
pub const CONFINED: &str = "confined";

pub struct StateDecision {
    pub claim: Claim,
    /// This explains an `unknown` state that is not a problem.
    pub routine_status: Option<Text>,
    /// Whether Gardener should be updating the status, so that a lack of updates is a stall.
    pub expects_updates: bool,
}

pub fn decide(shoot: &Shoot, pools: &[Pool], seen_version: Option<&Text>) -> StateDecision {
    let is_moving_any = pools.iter().any(is_moving);
    let (mut routine_status, mut expects_updates) = (None, shoot.is_busy());
    let claim = if let Some(claim) = lifecycle(shoot) {
        claim
    } else if shoot.is_busy() && (is_moving_any || suggests_upgrade(shoot)) {
        Claim::Upgrading
    } else if is_queued(shoot, is_moving_any) {
        Claim::Pending
    } else if is_moving_any {
        expects_updates = pools.iter().any(|pool| is_moving(pool) && !pool.has(&MANUAL_UPDATE_PENDING));
        Claim::Upgrading
    } else if pools.iter().any(|pool| pool.held) {
        Claim::Pending
    } else {
        routine_status = why_unknown(shoot, pools);
        if routine_status.is_some() { Claim::Unknown } else { Claim::AtRest(evidence(shoot, pools, seen_version)) }
    };
    StateDecision { claim, routine_status, expects_updates }
}

/// Returns the state if it does not depend on versions.
fn lifecycle(shoot: &Shoot) -> Option<Claim> {
    if shoot.metadata.is_deleting() || shoot.run_type() == "Delete" {
        Some(Claim::Deleting)
    } else if shoot.is_failed() && !shoot.is_throttled() && shoot.is_observed() {
        Some(Claim::Failed)
    } else if shoot.is_manifest() {
        Some(Claim::Unknown)
    } else if shoot.run_type().is_empty() || shoot.run_type() == "Create" && shoot.run_state() != "Succeeded" {
        Some(Claim::Creating)
    } else if shoot.is_migrating() {
        Some(Claim::Unknown)
    } else {
        (shoot.spec.hibernation.enabled || shoot.status.hibernated).then_some(Claim::Hibernated)
    }
}

/// A succeeded run of the current spec is proof by itself. Without one, each pool must be seen to run its version.
fn evidence(shoot: &Shoot, pools: &[Pool], seen_version: Option<&Text>) -> Evidence {
    let observe = |pool: &Pool| {
        let of_node = pool.machines.iter().find_map(|machine| machine.version.as_ref());
        let reported = if pool.role == Role::ControlPlane { seen_version } else { of_node };
        match reported.zip(pool.target_version.as_ref()) {
            _ if shoot.is_proven() => Observed::RunSucceeded,
            Some((reported, wanted)) => Observed::Runs {
                part: format!("pool {}", pool.name).into(),
                reported: reported.clone(),
                wanted: wanted.clone(),
                compare: Match::Provider,
            },
            None if pool.total == Some(0) => Observed::Empty,
            None => Observed::Unseen(NOT_VISIBLE.because(format!("nothing shows what pool {} runs", pool.name))),
        }
    };
    // The health check lags behind the Nodes, so it counts only where they are not visible.
    let sees_nodes = pools.iter().flat_map(|pool| pool.machines.iter()).any(|machine| machine.version.is_some());
    let mismatch = kubelet_mismatch(shoot).filter(|check| !check.is_true() && !sees_nodes);
    let contrary = mismatch.map(|check| {
        NOT_PROVEN
            .because(with_detail("a kubelet has another version", check.message()))
            .summarized("A kubelet has another version")
    });
    let mut parts = pools.iter().map(observe);
    Evidence {
        target: shoot.version().as_version(),
        control_plane: parts.next().unwrap_or(Observed::Empty),
        pools: parts.collect(),
        contrary: contrary.into_iter().collect(),
    }
}

fn kubelet_mismatch(shoot: &Shoot) -> Option<&Condition> {
    shoot.status.conditions.get("EveryNodeReady").filter(|nodes| nodes.reason() == "KubeletVersionMismatch")
}

/// Whether a run has been requested, or a confined change waits for the window.
fn is_queued(shoot: &Shoot, is_moving_any: bool) -> bool {
    !shoot.is_observed()
        || shoot.waiting_operation() == "maintain"
        || shoot.is_confined() && (is_moving_any || shoot.history.version_changed)
}

/// Whether the Shoot itself shows a sign that the current run changes versions.
fn suggests_upgrade(shoot: &Shoot) -> bool {
    // Maintenance requests a second run after its own, which must not count as a second upgrade.
    let has_same_versions = is_routine(shoot) || shoot.history.last_proven.is_some();
    shoot.history.version_changed
        || !has_same_versions && (maintained_at(shoot).is_some() || kubelet_mismatch(shoot).is_some())
}

/// Whether a watch saw the current generation succeed, so that this run has nothing new to roll out.
fn is_routine(shoot: &Shoot) -> bool {
    shoot.history.rolled_out && !shoot.is_confined()
}

/// Returns when maintenance wrote the versions that the current attempts roll out.
pub fn maintained_at(shoot: &Shoot) -> Option<Time> {
    let last = &shoot.status.last_maintenance;
    let phrases = ["Updated Kubernetes version", "Updated machine image", "upgraded"];
    let (triggered, attempts_began) = (last.triggered_time?, shoot.status.retry_cycle_start_time?);
    let has_updated = phrases.iter().any(|phrase| last.description.contains(phrase));
    (has_updated && attempts_began - triggered <= ROLLOUT_DELAY).then_some(triggered)
}

/// Returns why a Shoot with no pool behind still cannot be called up to date.
fn why_unknown(shoot: &Shoot, pools: &[Pool]) -> Option<Text> {
    if shoot.is_busy() && !is_routine(shoot) && pools.iter().any(|pool| pool.complete != Some(true)) {
        let doing = if shoot.is_retrying() { "retrying" } else { "reconciling" };
        let progress = shoot.status.last_operation.progress;
        return Some(progress.map_or_else(|| doing.into(), |progress| format!("{doing} {progress}%").into()));
    }
    (shoot.is_confined() && !shoot.history.rolled_out && pools.iter().any(|pool| pool.complete.is_none()))
        .then(|| CONFINED.into())
}
