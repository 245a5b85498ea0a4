//! Maintain, retry and reconcile: one annotation, which is never appended to and never overwritten.

use chrono::TimeDelta;
use serde_json::json;

use super::errors::{FinalError, final_errors};
use super::forecast::{self, KUBERNETES};
use super::objects::{IGNORE, NEEDS_RETRY, OPERATION, Profile, QUEUED_OPERATION, Shoot};
use crate::model::{
    Actions, Maintenance, Now, Offer, Patch, Plan, Refusal, Request, Text, Verb, Version, VersionChange, parse_span,
};
use crate::platform::pointer::{self, DELETION, GENERATION};
use crate::store::Resource;

/// From this minor on, a Shoot may have no `spec.addons`.
const WITHOUT_ADDONS: (u64, u64) = (1, 35);
const USUAL_ROTATION_PERIOD: TimeDelta = TimeDelta::days(7);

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
        rests_on: rests_on(shoot, request.verb),
        changes_nothing: false,
        summary: allowed(shoot, request.verb)?,
        effects: Vec::new(),
        warnings: Vec::new(),
        // A reconcile starts only once the run under way has ended.
        patience: TimeDelta::minutes(if request.verb == Verb::Reconcile { 15 } else { 2 }),
    };
    if let Some(target) = &request.target {
        return Err(Refusal::new(format!("Gardener acts on a whole Shoot, not on {target}; name no pool or machine")));
    }
    if request.verb == Verb::Maintain {
        let forecast = forecast::maintenance(shoot, profile, now);
        plan.changes_nothing = forecast.changes.as_ref().is_some_and(Vec::is_empty) && forecast.errors.is_empty();
        describe_forecast(&mut plan, shoot, &forecast);
        describe_maintenance(&mut plan, shoot, &forecast, now);
    } else {
        describe_run(&mut plan, shoot);
    }
    Ok(plan)
}

/// Gardener takes the annotation away at once, so a racing write shows only in the generation or the maintenance report.
fn rests_on(shoot: &Shoot, verb: Verb) -> Vec<String> {
    let fields = [GENERATION, DELETION, "/status/lastOperation/type", "/status/lastOperation/state"];
    let mut pointers = pointer::list(&fields, &[OPERATION, IGNORE]);
    if verb == Verb::Maintain {
        pointers.extend(pointer::list(&["/status/lastMaintenance/triggeredTime"], &[QUEUED_OPERATION, NEEDS_RETRY]));
    }
    // An edit of a confined Shoot raises no generation.
    if shoot.is_confined() {
        pointers.extend(pointer::list(&["/spec/kubernetes/version", "/spec/maintenance"], &[]));
        for index in 0..shoot.pools().len() {
            let fields = ["kubernetes/version", "machine/image/version"];
            pointers.extend(fields.map(|field| format!("/spec/provider/workers/{index}/{field}")));
        }
    }
    pointers
}

/// What the verb would do, or the first obstacle.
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
            format!("Retry the failed {}", shoot.status.last_operation.kind.present().map_or("operation", |kind| kind))
                .into()
        }
        Verb::Reconcile => {
            require(!shoot.run_state().is_empty(), "it has had no operation yet")?;
            require(!shoot.is_failed(), "its last operation failed, which only retry restarts")?;
            not_ignored()?;
            "Reconcile now".into()
        }
        Verb::Pause | Verb::Resume => return Err(Refusal::new("Gardener has no pause that is sure to be obeyed")),
    };
    match shoot.waiting_operation() {
        "" => Ok(summary),
        // One that was left over fires when it is written again.
        "retry" if verb == Verb::Retry => Ok(summary),
        waiting => Err(Refusal::new(format!("`{waiting}` already waits in {OPERATION}, and is never overwritten"))),
    }
}

fn describe_run(plan: &mut Plan, shoot: &Shoot) {
    if shoot.metadata.is_deleting() || shoot.run_type() == "Delete" {
        plan.effects.push("Gardener carries on with the deletion.".into());
        plan.warnings.push("This deletes the cluster, which cannot be undone.".into());
    } else {
        let effect = format!("A run rolls out the present spec (Kubernetes {}) now, window or not.", shoot.version());
        plan.effects.push(effect.into());
        if shoot.is_confined() {
            plan.warnings.push("Changes that wait for the window roll out too, and cannot be undone.".into());
        }
    }
    if plan.request.verb == Verb::Retry {
        if shoot.waiting_operation() == "retry" {
            plan.warnings.push("An earlier `retry` was left in the annotation; writing it again fires it.".into());
        }
        let warn = |error: &&FinalError| {
            Text::from(format!(
                "It fails again unless this is mended: {} ({}). {}",
                error.essence, error.code, error.advice
            ))
        };
        plan.warnings.extend(final_errors(shoot).iter().map(warn));
    }
}

fn describe_forecast(plan: &mut Plan, shoot: &Shoot, forecast: &Maintenance) {
    let Some(changes) = &forecast.changes else {
        plan.warnings.push(
            "No forecast, since its cloud profile is not visible: versions may change, which cannot be undone.".into(),
        );
        return;
    };
    plan.effects.extend(changes.iter().map(effect));
    if changes.is_empty() {
        plan.effects.push("No version changes.".into());
    }
    if changes.iter().any(|change| change.what == KUBERNETES) {
        plan.warnings.push("A Kubernetes update cannot be undone.".into());
    }
    for error in &forecast.errors {
        let place = error.pool.as_ref().map(|pool| format!(" in pool {pool}")).unwrap_or_default();
        plan.warnings.push(format!("{}{place}: {}", error.code, error.message).into());
    }
    let series = |version: &str| Version::parse(version).map(|version| version.series());
    if let Some(change) =
        changes.iter().find(|change| change.pool.is_none() && series(&change.from) < series(&change.to))
    {
        let drops_addons = shoot.spec.addons.is_some() && series(&change.to) >= Some(WITHOUT_ADDONS);
        let example = if drops_addons { ", among them the nginx-ingress and dashboard addons" } else { "" };
        plan.warnings.push(format!("Settings that {} forbids are removed{example}.", change.to).into());
    }
}

/// A change as a plan lists it.
pub fn effect(change: &VersionChange) -> Text {
    change.to_string().into()
}

/// What maintenance does besides changing versions.
fn describe_maintenance(plan: &mut Plan, shoot: &Shoot, forecast: &Maintenance, now: &Now) {
    let changes_spec = forecast.changes.as_ref().is_some_and(|changes| !changes.is_empty());
    let needs_retry = shoot.is_annotated_true(NEEDS_RETRY);
    if forecast::is_rejected(forecast) {
        plan.effects.push("Gardener is expected to refuse this maintenance as a whole.".into());
    } else if shoot.is_failed() && !changes_spec && !needs_retry {
        plan.warnings.push("This is no retry: on a failed Shoot, a run starts only if the spec changes.".into());
    } else {
        plan.effects
            .push("A run redeploys the infrastructure and DNS records; some control plane pods may restart.".into());
    }
    if shoot.is_confined() {
        plan.effects.push("Changes of the spec that wait for the window roll out now.".into());
    }
    if !shoot.is_failed() {
        let queued = shoot.queued_operation();
        if !queued.is_empty() {
            plan.warnings.push(format!("It also starts `{queued}`, which waits for the next maintenance.").into());
        }
        plan.warnings.extend(due_rotations(shoot, now).map(|what| format!("It also rotates {what}.").into()));
    }
    if shoot.spec.addons.as_ref().is_some_and(|addons| addons.nginx_ingress.enabled) {
        plan.warnings.push("If this landscape forbids the nginx-ingress addon, it is switched off.".into());
    }
    if shoot.is_ignored() {
        plan.warnings.push("It is annotated to be ignored: the spec changes, but nothing may roll out.".into());
    }
}

/// A period of zero switches a rotation off.
fn due_rotations<'a>(shoot: &'a Shoot, now: &'a Now) -> impl Iterator<Item = &'static str> + 'a {
    let rules = shoot.spec.maintenance.auto_rotation.credentials.each();
    rules.into_iter().zip(shoot.status.credentials.rotation.each()).filter_map(|((what, rule), (_, last))| {
        let period = parse_span(&rule?.rotation_period).unwrap_or(USUAL_ROTATION_PERIOD);
        let since = last.and_then(|last| last.last_completion_time).or(shoot.metadata.creation_timestamp);
        (!period.is_zero() && since.is_none_or(|since| now.passed(since + period))).then_some(what)
    })
}
