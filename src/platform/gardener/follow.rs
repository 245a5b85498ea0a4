//! Tracks the outcome of an operation that was written to a Shoot.
//!
//! The API server removes `retry` and `reconcile` within the request and raises the generation. The maintenance
//! controller removes `maintain` later. A run is attributed to our write once `lastOperation` has changed since.

use serde_json::Value;

use super::effects::effect;
use super::errors::latest_error;
use super::kinds::SHOOT;
use super::objects::Shoot;
use super::state::CONFINED;
use crate::model::{Cluster, Stage, State, Text, Verb};
use crate::platform::SentWrite;
use crate::platform::wording::with_detail;
use crate::store::Object;

pub fn follow(write: &SentWrite) -> (Stage, Text) {
    let Some(current) = write.current else { return SentWrite::gone(write.reply) };
    let (reply, current) = (decode(write.reply), decode(current));
    let (Some(reply), Some(shoot)) =
        (reply.as_ref().and_then(Object::get), current.as_ref().and_then(Object::get::<Shoot>))
    else {
        return (write.stage, "the Shoot cannot be decoded".into());
    };
    if shoot.metadata.uid != write.preview.plan.target.object.uid {
        return SentWrite::gone(write.reply);
    }
    let (stage, message) = progress(write, reply, shoot);
    (stage, message.into())
}

fn decode(object: &Value) -> Option<Object> {
    SHOOT.decode(object.to_string().as_bytes()).filter(|object| object.decode_error.is_none())
}

fn progress(write: &SentWrite, reply: &Shoot, shoot: &Shoot) -> (Stage, String) {
    let plan = &write.preview.plan;
    let verb = plan.request.verb;
    let is_maintain = verb == Verb::Maintain;
    let is_raised = shoot.metadata.generation > plan.target.generation;
    // If the same request also changed the spec, the server only removes `reconcile` later.
    if shoot.waiting_operation() == verb.as_str() && (is_maintain || !is_raised) {
        return (Stage::Sent, format!("`{}` waits in the annotation; nothing has started", verb.as_str()));
    }

    let (before, after) = (&reply.status.last_maintenance, &shoot.status.last_maintenance);
    let was_maintained = is_maintain && before.triggered_time != after.triggered_time;
    if let Some(why) = after.failure().filter(|_| was_maintained) {
        return (Stage::Failed, with_detail("maintenance failed, perhaps only in part", why));
    }
    let has_moved = shoot.status.last_operation != reply.status.last_operation;
    if shoot.is_observed() && (has_moved || is_raised && shoot.is_busy()) {
        return run(write, shoot);
    }
    if is_maintain && shoot.is_failed() && shoot.is_observed() && !is_raised && undone_change(write).is_none() {
        let message = if was_maintained && !plan.changes_nothing {
            "maintained, but the Shoot stays failed: nothing rolls out until the next maintenance or a retry"
        } else {
            "maintenance changed nothing, and the Shoot stays failed until a retry"
        };
        return (Stage::Failed, message.to_owned());
    }
    match (is_raised || was_maintained, is_maintain) {
        (true, true) => (Stage::PickedUp, "maintained; its run has not started yet".to_owned()),
        // A migration raises the generation once more, between its two runs.
        (true, false) => (write.stage, "accepted; the seed has not started the run yet".to_owned()),
        (false, _) => (Stage::Reverted, format!("`{}` was taken away, and nothing has started", verb.as_str())),
    }
}

fn run(write: &SentWrite, shoot: &Shoot) -> (Stage, String) {
    let operation = &shoot.status.last_operation;
    let kind = &operation.kind;
    match shoot.run_state() {
        "Failed" if !shoot.is_throttled() => {
            (Stage::Failed, with_detail(&format!("{kind} failed"), &latest_error(shoot)))
        }
        "Error" | "Aborted" | "Failed" => (Stage::PickedUp, with_detail("Gardener tries again", &latest_error(shoot))),
        "Succeeded" => match undone_change(write) {
            Some(change) => (Stage::Reverted, format!("the run ended, but the spec lacks {change}")),
            None if is_rolled_out(write.cluster) => (Stage::Finished, format!("{kind} succeeded")),
            None => write.unfinished("the run ended, but the cluster is not proven to be done"),
        },
        _ => {
            let percent = operation.progress.unwrap_or(0);
            (Stage::PickedUp, with_detail(&format!("{kind} {percent}%"), &operation.description))
        }
    }
}

/// Whether the rollout is complete, given that a run which began after the write has succeeded.
///
/// Hibernated and confined Shoots are never `up-to-date` in a single read. A hibernated one has nothing to roll out. A
/// confined one with no pool behind only lacks proof that its last run had the current spec, which the caller has.
fn is_rolled_out(cluster: &Cluster) -> bool {
    matches!(cluster.state, State::UpToDate | State::Hibernated) || cluster.routine_status.as_deref() == Some(CONFINED)
}

/// Returns a confirmed change that is still in the forecast, as happens when a GitOps tool restores the old version.
fn undone_change(write: &SentWrite) -> Option<Text> {
    let ahead = write.cluster.maintenance.as_ref()?.changes.as_ref()?;
    ahead.iter().map(effect).find(|change| write.preview.plan.effects.contains(change))
}
