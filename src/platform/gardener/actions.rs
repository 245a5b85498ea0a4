//! Plans `maintain`, `retry` and `reconcile`. Each sets one annotation, and never overwrites a value that is there.

use chrono::TimeDelta;
use serde_json::json;

use super::objects::{IGNORE, NEEDS_RETRY, OPERATION, Profile, QUEUED_OPERATION, Shoot};
use super::{effects, forecast};
use crate::model::{Actions, Now, Offer, Patch, Plan, Refusal, Request, Text, Verb};
use crate::platform::pointer::{self, DELETION, GENERATION};
use crate::store::Resource;

pub fn available(shoot: &Shoot) -> Actions {
    let offer = |verb| Some(Offer { request: Request { verb, target: None }, label: allowed(shoot, verb).ok()? });
    Actions {
        maintain: allowed(shoot, Verb::Maintain).into(),
        retry: allowed(shoot, Verb::Retry).into(),
        offers: [Verb::Maintain, Verb::Retry, Verb::Reconcile].into_iter().filter_map(offer).collect(),
    }
}

pub fn plan(shoot: &Shoot, profile: Option<&Profile>, request: &Request, now: &Now) -> Result<Plan, Refusal> {
    let mut plan = Plan {
        request: request.clone(),
        target: shoot.target(),
        patch: Patch::Merge(json!({"metadata": {"annotations": {OPERATION: request.verb.as_str()}}})),
        fallback: None,
        preconditions: preconditions(shoot, request.verb),
        changes_nothing: false,
        summary: allowed(shoot, request.verb)?,
        effects: Vec::new(),
        warnings: Vec::new(),
        // A reconcile only starts after the current run has ended.
        pickup_timeout: TimeDelta::minutes(if request.verb == Verb::Reconcile { 15 } else { 2 }),
    };
    if let Some(target) = &request.target {
        return Err(Refusal::new(format!("Gardener acts on a whole Shoot, not on {target}; name no pool or machine")));
    }
    if request.verb == Verb::Maintain {
        let forecast = forecast::predict(shoot, profile, now);
        plan.changes_nothing = forecast.changes.as_ref().is_some_and(Vec::is_empty) && forecast.errors.is_empty();
        effects::describe_maintenance(&mut plan, shoot, &forecast, now);
    } else {
        effects::describe_run(&mut plan, shoot);
    }
    Ok(plan)
}

/// Returns the fields to test. Gardener removes the annotation at once, so only other fields reveal a racing write.
fn preconditions(shoot: &Shoot, verb: Verb) -> Vec<String> {
    let fields = [GENERATION, DELETION, "/status/lastOperation/type", "/status/lastOperation/state"];
    let mut pointers = pointer::list(&fields, &[OPERATION, IGNORE]);
    if verb == Verb::Maintain {
        pointers.extend(pointer::list(&["/status/lastMaintenance/triggeredTime"], &[QUEUED_OPERATION, NEEDS_RETRY]));
    }
    // Editing a confined Shoot does not raise its generation, and neither does the edit that confines it.
    pointers.push("/spec/maintenance/confineSpecUpdateRollout".to_owned());
    if shoot.is_confined() {
        pointers.extend(pointer::list(&["/spec/kubernetes/version", "/spec/maintenance/autoUpdate"], &[]));
        for index in 0..shoot.pools().len() {
            let fields = ["kubernetes/version", "machine/image/version"];
            pointers.extend(fields.map(|field| format!("/spec/provider/workers/{index}/{field}")));
        }
    }
    pointers
}

/// Returns a summary of what the verb would do, or the first reason to refuse it.
fn allowed(shoot: &Shoot, verb: Verb) -> Result<Text, Refusal> {
    let require = |holds: bool, otherwise: &str| if holds { Ok(()) } else { Err(Refusal::new(otherwise)) };
    let not_ignored = || require(!shoot.is_ignored(), "it is annotated to be ignored (shoot.gardener.cloud/ignore)");
    let summary = match verb {
        Verb::Maintain => {
            require(!shoot.metadata.is_deleting(), "it is being deleted")?;
            require(!shoot.is_migrating(), "it is moving to another seed")?;
            "Start maintenance now".into()
        }
        Verb::Retry => {
            require(shoot.is_failed(), "its last operation has not failed for good")?;
            require(shoot.is_observed(), "a new run is already due")?;
            not_ignored()?;
            format!(
                "Retry the failed {}",
                shoot.status.last_operation.kind.non_empty().map_or("operation", |kind| kind)
            )
            .into()
        }
        Verb::Reconcile => {
            require_no_stale_operation(shoot)?;
            require(!shoot.run_state().is_empty(), "it has had no operation yet")?;
            require(!shoot.is_failed(), "its last operation failed, which only retry restarts")?;
            not_ignored()?;
            "Reconcile now".into()
        }
        Verb::Pause | Verb::Resume => return Err(Refusal::new("Gardener has no pause that is sure to be obeyed")),
    };
    match shoot.waiting_operation() {
        "" => Ok(summary),
        // A stale `retry` takes effect when it is written again.
        "retry" if verb == Verb::Retry => Ok(summary),
        waiting => {
            require_no_stale_operation(shoot)?;
            Err(Refusal::new(format!("`{waiting}` already waits in {OPERATION}, and is never overwritten")))
        }
    }
}

fn require_no_stale_operation(shoot: &Shoot) -> Result<(), Refusal> {
    stale_operation(shoot).map_or(Ok(()), |why| Err(Refusal::new(format!("{why}. {}", removal_advice(shoot)))))
}

/// If the operation in the annotation can never run, returns a sentence that says why.
pub fn stale_operation(shoot: &Shoot) -> Option<String> {
    let waiting = shoot.waiting_operation();
    let why = match waiting {
        "" | "maintain" => None,
        "retry" => (!shoot.is_failed()).then_some("only a failed Shoot takes it"),
        _ => (shoot.is_failed() && shoot.is_observed()).then_some("a failed Shoot takes only `retry`"),
    }?;
    Some(format!("`{waiting}` is left over in {OPERATION} and does not run, since {why}"))
}

pub fn removal_advice(shoot: &Shoot) -> String {
    let meta = &shoot.metadata;
    format!("Remove it with `kubectl annotate shoot {} -n {} {OPERATION}-`", meta.name, meta.namespace)
}
