//! A Shoot's state. Gardener has no notion of an upgrade: every change, and the hourly routine, is a "Reconcile".

use chrono::TimeDelta;

use super::codes::MANUAL_UPDATE_PENDING;
use super::objects::Shoot;
use super::pools::is_moving;
use crate::model::{Pool, State, Text, Time};

/// How long after maintenance a series of attempts may begin and still count as its rollout.
const ROLLOUT_DELAY: TimeDelta = TimeDelta::minutes(30);

pub struct Verdict {
    pub state: State,
    /// For an `unknown` that is no problem.
    pub aside: Option<Text>,
    /// Gardener should be reporting, so its silence would be a stall.
    pub is_due: bool,
}

pub fn verdict(shoot: &Shoot, pools: &[Pool], has_seen_version: bool) -> Verdict {
    let is_moving_any = pools.iter().any(is_moving);
    let mut verdict = Verdict { state: State::Unknown, aside: None, is_due: shoot.is_busy() };
    verdict.state = if let Some(state) = lifecycle(shoot) {
        state
    } else if shoot.is_busy() && (is_moving_any || has_hint(shoot)) {
        State::Upgrading
    } else if is_queued(shoot, is_moving_any) {
        State::Pending
    } else if is_moving_any {
        verdict.is_due = pools.iter().any(|pool| is_moving(pool) && !pool.has(&MANUAL_UPDATE_PENDING));
        State::Upgrading
    } else if pools.iter().any(|pool| pool.held) {
        State::Pending
    } else {
        verdict.aside = doubt(shoot, pools, has_seen_version);
        if verdict.aside.is_some() { State::Unknown } else { State::UpToDate }
    };
    verdict
}

/// The states that come before any talk of versions.
fn lifecycle(shoot: &Shoot) -> Option<State> {
    if shoot.metadata.is_deleting() || shoot.run_type() == "Delete" {
        Some(State::Deleting)
    } else if shoot.is_failed() && shoot.is_observed() {
        Some(State::Failed)
    } else if shoot.run_type().is_empty() || shoot.run_type() == "Create" && shoot.run_state() != "Succeeded" {
        Some(State::Creating)
    } else if shoot.is_migrating() {
        Some(State::Unknown)
    } else {
        (shoot.spec.hibernation.enabled || shoot.status.hibernated).then_some(State::Hibernated)
    }
}

/// A run is asked for, or a confined change waits for the window.
fn is_queued(shoot: &Shoot, is_moving_any: bool) -> bool {
    !shoot.is_observed()
        || shoot.waiting_operation() == "maintain"
        || shoot.is_confined() && (is_moving_any || shoot.watched.version_changed)
}

/// Whether the garden alone gives a sign that the run changes versions.
fn has_hint(shoot: &Shoot) -> bool {
    let nodes = shoot.status.conditions.get("EveryNodeReady");
    maintained_at(shoot).is_some() && !is_routine(shoot)
        || nodes.is_some_and(|nodes| nodes.reason() == "KubeletVersionMismatch")
        || shoot.watched.version_changed
}

/// The present generation was seen to succeed, so this run has nothing new to roll out.
fn is_routine(shoot: &Shoot) -> bool {
    shoot.watched.rolled_out && !shoot.is_confined()
}

/// When maintenance wrote the versions that the present series of attempts rolls out.
pub fn maintained_at(shoot: &Shoot) -> Option<Time> {
    let last = &shoot.status.last_maintenance;
    let phrases = ["Updated Kubernetes version", "Updated machine image", "upgraded"];
    let (triggered, attempts_began) = (last.triggered_time?, shoot.status.retry_cycle_start_time?);
    let has_updated = phrases.iter().any(|phrase| last.description.contains(phrase));
    (has_updated && attempts_began - triggered <= ROLLOUT_DELAY).then_some(triggered)
}

/// Why a Shoot with nothing behind still cannot be called up to date.
fn doubt(shoot: &Shoot, pools: &[Pool], has_seen_version: bool) -> Option<Text> {
    if shoot.is_busy() && !is_routine(shoot) && pools.iter().any(|pool| pool.complete != Some(true)) {
        let doing = if matches!(shoot.run_state(), "Error" | "Aborted") { "retrying" } else { "reconciling" };
        let progress = shoot.status.last_operation.progress;
        return Some(progress.map_or_else(|| doing.into(), |progress| format!("{doing} {progress}%").into()));
    }
    (shoot.is_confined() && !has_seen_version && !shoot.watched.rolled_out).then(|| "confined".into())
}
