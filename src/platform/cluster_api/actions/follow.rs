//! Follows a write: a controller may pick it up and finish it, or another tool may revert it.

use serde::Deserialize;
use serde_json::Value;

use crate::model::{Activity, Patch, Pool, Role, Stage, State, Text, Verb};
use crate::platform::SentWrite;
use crate::platform::cluster_api::join::{CONTROL_PLANE_LABEL, DEPLOYMENT_LABEL};
use crate::platform::cluster_api::machine::message_or_reason;
use crate::platform::cluster_api::objects::{Health, MachineObject};
use crate::platform::cluster_api::progress::REVISION;
use crate::platform::cluster_api::{codes, schedule};

const UNDONE: &str = "the edit was undone, perhaps by a GitOps tool";

pub fn follow(write: &SentWrite) -> (Stage, Text) {
    let plan = &write.preview.plan;
    let (stage, message) = match (plan.request.verb, &plan.request.target, write.current) {
        (Verb::Maintain, None, _) => return schedule::follow(write),
        (Verb::Retry, _, None) => replacement(write),
        (Verb::Resume, _, None) if write.reply["metadata"]["deletionTimestamp"].is_string() => {
            (Stage::Finished, format!("{} {} is deleted", plan.target.object.kind, plan.target.object.name))
        }
        (_, _, None) => (Stage::Failed, format!("{} {} is gone", plan.target.object.kind, plan.target.object.name)),
        (_, _, Some(current)) if is_undone(&plan.patch, write.reply, current) => (Stage::Reverted, UNDONE.to_owned()),
        (Verb::Retry, _, Some(current)) => remediation(current),
        (Verb::Maintain, Some(name), Some(_)) => match pool_of(write, name) {
            None => (Stage::Failed, format!("pool {name} is gone")),
            Some(pool) if is_release(&plan.patch) => release(write, pool),
            Some(pool) => roll(write, pool),
        },
        (verb, _, Some(current)) => pause(write, verb, current),
    };
    (stage, message.into())
}

/// Finds the pool that a plan names, either by its name or as `Kind/name`.
fn pool_of<'a>(write: &SentWrite<'a>, name: &str) -> Option<&'a Pool> {
    let (kind, name) = name.split_once('/').map_or((None, name), |(kind, name)| (Some(kind), name));
    let is_of_kind =
        |pool: &Pool| kind.is_none_or(|kind| pool.object.as_ref().is_some_and(|object| object.kind == kind));
    write.cluster.pools.iter().find(|pool| pool.name == name && is_of_kind(pool))
}

fn is_release(patch: &Patch) -> bool {
    matches!(patch, Patch::Json(steps) if steps.iter().any(|step| step["op"] == "remove"))
}

/// Whether a field that the patch set has changed since the write.
fn is_undone(patch: &Patch, reply: &Value, current: &Value) -> bool {
    fn differs(change: &Value, reply: &Value, current: &Value) -> bool {
        // Go leaves `false` out when it writes an object back.
        let is_unset = |value: &Value| value.is_null() || *value == false;
        match change {
            Value::Object(fields) => fields.iter().any(|(name, part)| differs(part, &reply[name], &current[name])),
            _ => reply != current && !(is_unset(reply) && is_unset(current)),
        }
    }

    let holds = |step: &&Value| step["path"].as_str().and_then(|path| current.pointer(path)) == Some(&step["value"]);
    match patch {
        Patch::Merge(change) => differs(change, reply, current),
        // If a `test` step fails, the entry has moved, so the other paths no longer point to it.
        Patch::Json(steps) => {
            steps.iter().filter(|step| step["op"] == "test").all(|step| holds(&step))
                && steps.iter().filter(|step| step["op"] == "replace").any(|step| !holds(&step))
        }
    }
}

fn release(write: &SentWrite, pool: &Pool) -> (Stage, String) {
    if pool.has(&codes::UPGRADE_DEFERRED) {
        (Stage::Reverted, format!("pool {} is deferred again: {UNDONE}", pool.name))
    } else if pool.has(&codes::UPGRADE_QUEUED) && pool.began.is_none() && write.stage == Stage::Sent {
        // In a chained upgrade a pool stays queued through all steps but the last.
        (Stage::Sent, format!("pool {} is released, and waits for its turn", pool.name))
    } else {
        rollout(write, pool)
    }
}

fn roll(write: &SentWrite, pool: &Pool) -> (Stage, String) {
    let at = write.preview.at;
    let has_new_set = (write.cluster.timeline.reported.iter())
        .any(|entry| entry.event.kind() == REVISION && entry.reason.as_ref() == Some(&pool.name) && entry.at >= at);
    let has_new_machine = (pool.machines.iter())
        .any(|machine| matches!(machine.activity, Activity::Joining | Activity::Done) && machine.since >= Some(at));
    let shows_in_counters = pool.machines.is_empty() && pool.has(&codes::SPEC_OUTDATED);
    if write.stage == Stage::PickedUp || (write.is_observed() && (has_new_set || has_new_machine || shows_in_counters))
    {
        rollout(write, pool)
    } else {
        (Stage::Sent, format!("pool {} has not begun to roll", pool.name))
    }
}

fn rollout(write: &SentWrite, pool: &Pool) -> (Stage, String) {
    let failure = pool.reasons.iter().find(|reason| reason.is(&codes::MACHINE_FAILED));
    let failure = failure.filter(|_| write.cluster.state == State::Failed && !write.cluster.retry_pending);
    match (failure, pool.updated.zip(pool.size())) {
        _ if pool.complete == Some(true) => (Stage::Finished, format!("pool {} is complete", pool.name)),
        (Some(failure), _) => (Stage::Failed, failure.message.to_string()),
        (None, Some((done, size))) => (Stage::PickedUp, format!("pool {} is rolling: {done}/{size} done", pool.name)),
        (None, None) => (Stage::PickedUp, format!("pool {} is rolling", pool.name)),
    }
}

/// Follows a remediation whose Machine is gone. It ends when the pool is complete again.
fn replacement(write: &SentWrite) -> (Stage, String) {
    let machine = MachineObject::deserialize(write.reply).unwrap_or_default().metadata;
    let role = if machine.labels.has(CONTROL_PLANE_LABEL) { Role::ControlPlane } else { Role::Worker };
    let owner = machine.labels.get(DEPLOYMENT_LABEL).or_else(|| machine.owner("MachineSet"));
    let mut pools: Vec<_> = write.cluster.pools.iter().filter(|pool| pool.role == role).collect();
    // If the Machine does not name its pool (the name may be too long for a label), every pool must be complete.
    if pools.iter().any(|pool| Some(&pool.name) == owner) {
        pools.retain(|pool| Some(&pool.name) == owner);
    }
    match pools.iter().find(|pool| pool.complete != Some(true)).or(pools.first()) {
        Some(pool) => {
            let (stage, message) = rollout(write, pool);
            (stage, format!("the Machine is gone; {message}"))
        }
        None => (Stage::Failed, "the Machine is gone, and so is its pool".to_owned()),
    }
}

fn remediation(current: &Value) -> (Stage, String) {
    let machine = MachineObject::deserialize(current).unwrap_or_default();
    let health = &machine.status.health;
    if machine.metadata.is_deleting() {
        return (Stage::PickedUp, "the Machine is being deleted".to_owned());
    }
    if !health.is_false("HealthCheckSucceeded") {
        return (Stage::Sent, "no health check has seen the annotation yet".to_owned());
    }
    let owner =
        health.when_false("OwnerRemediated").and_then(|owner| Some((owner.reason(), message_or_reason(owner)?)));
    let message = match owner {
        Some((reason, words)) if *words != reason => format!("found unhealthy; its owner says {reason}: {words}"),
        Some((reason, _)) => format!("found unhealthy; its owner says {reason}"),
        None => "found unhealthy by its health check".to_owned(),
    };
    (Stage::PickedUp, message)
}

fn pause(write: &SentWrite, verb: Verb, current: &Value) -> (Stage, String) {
    let object = &write.preview.plan.target.object;
    let health = Health::deserialize(&current["status"]).unwrap_or_default();
    // The `Paused` condition exists since Cluster API v1.9. A MachineDeployment's `spec.paused` does not set it, and on
    // a pool it stays true while the Cluster is paused.
    let is_reliable = object.kind != "MachineDeployment" && !(verb == Verb::Resume && write.cluster.paused);
    let lags = is_reliable && health.get("Paused").is_some_and(|paused| paused.is_true() != (verb == Verb::Pause));
    match verb {
        _ if lags => (Stage::Sent, "the controller has not noticed yet".to_owned()),
        Verb::Pause => (Stage::Finished, format!("{} {} is paused", object.kind, object.name)),
        _ => (Stage::Finished, format!("{} {} is resumed", object.kind, object.name)),
    }
}
