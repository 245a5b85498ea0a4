//! Describes the effects of an operation for its preview. Effects that cannot be undone become warnings.

use chrono::TimeDelta;

use super::errors::non_retryable_errors;
use super::forecast::{self, KUBERNETES};
use super::objects::{NEEDS_RETRY, Rotation, RotationRule, Shoot, WorkerPool};
use crate::model::{Forecast, Now, Plan, Text, Verb, Version, VersionChange};

/// From this minor version on, Gardener forbids `spec.addons`.
const FIRST_MINOR_WITHOUT_ADDONS: (u64, u64) = (1, 35);
const DEFAULT_ROTATION_PERIOD: TimeDelta = TimeDelta::days(7);
const HIBERNATED: &str = "It stays hibernated, with no nodes. When it wakes up, its nodes are made from the spec.";
const CONFINED: &str = "Changes of the spec that wait for the window roll out now, and may replace nodes.";

/// Describes `retry` and `reconcile`. The gardenlet continues a deletion or a migration, and otherwise reconciles.
pub fn describe_run(plan: &mut Plan, shoot: &Shoot) {
    let is_retry = plan.request.verb == Verb::Retry;
    if is_retry && shoot.waiting_operation() == "retry" {
        let waiting = "A `retry` is already waiting, and no controller has taken it. Writing it again fires it once.";
        plan.effects.push(waiting.into());
    }
    if shoot.metadata.is_deleting() || shoot.run_type() == "Delete" {
        plan.effects.push("Gardener carries on with the deletion.".into());
        plan.warnings.push("This deletes the cluster, which cannot be undone.".into());
    } else {
        if shoot.is_migrating() {
            let seed = shoot.spec.seed_name.non_empty().map(|name| format!(" ({name})")).unwrap_or_default();
            let warning = format!("The move to another seed{seed} goes on: the control plane is restored there.");
            plan.warnings.push(warning.into());
        }
        let effect = format!("A run rolls out the present spec (Kubernetes {}) now, window or not.", shoot.version());
        plan.effects.push(effect.into());
        if shoot.spec.hibernation.enabled {
            plan.effects.push(HIBERNATED.into());
        } else if is_retry && !shoot.pools().is_empty() {
            plan.effects.push("A rollout of nodes that the failure interrupted goes on.".into());
        }
        if shoot.is_confined() {
            plan.warnings.push(CONFINED.into());
        }
    }
    if is_retry {
        for error in non_retryable_errors(shoot) {
            let (summary, code, advice) = (&error.summary, &error.code, &error.advice);
            plan.effects.push(format!("It fails again unless this is fixed: {summary} ({code}). {advice}").into());
        }
    }
}

pub fn describe_maintenance(plan: &mut Plan, shoot: &Shoot, forecast: &Forecast, now: &Now) {
    if let Some(changes) = &forecast.changes {
        describe_versions(plan, shoot, changes);
        describe_nodes(plan, shoot, changes);
        for error in &forecast.errors {
            let location = error.pool.as_ref().map(|pool| format!(" in pool {pool}")).unwrap_or_default();
            plan.effects.push(format!("{}{location}: {}", error.code, error.message).into());
        }
    } else {
        let warning = "No forecast, since its cloud profile is not visible: versions may change and nodes may be \
                       replaced, which cannot be undone.";
        plan.warnings.push(warning.into());
    }
    if forecast::is_rejected(forecast) {
        plan.effects.push("Gardener is expected to refuse this maintenance as a whole, and to start no run.".into());
        return;
    }
    describe_rollout(plan, shoot, forecast);
    if !shoot.is_failed() {
        let queued = shoot.queued_operation();
        if !queued.is_empty() {
            plan.warnings.push(format!("It also starts `{queued}`, which waits for the next maintenance.").into());
        }
        describe_rotations(plan, shoot, now);
    }
    if shoot.spec.addons.as_ref().is_some_and(|addons| addons.nginx_ingress.enabled) {
        plan.warnings.push("If this landscape forbids the nginx-ingress addon, it is switched off.".into());
    }
}

/// Formats a version change in the way that a plan lists it.
pub fn effect(change: &VersionChange) -> Text {
    change.to_string().into()
}

fn series(version: &str) -> Option<(u64, u64)> {
    Version::parse(version).map(|version| version.series())
}

fn is_new_minor(change: &VersionChange) -> bool {
    change.what == KUBERNETES && series(&change.from) < series(&change.to)
}

fn describe_versions(plan: &mut Plan, shoot: &Shoot, changes: &[VersionChange]) {
    plan.effects.extend(changes.iter().map(effect));
    if changes.is_empty() {
        plan.effects.push("No version changes.".into());
    }
    if changes.iter().any(|change| change.what == KUBERNETES) {
        plan.warnings.push("A Kubernetes update cannot be undone.".into());
    }
    if let Some(change) = changes.iter().find(|change| change.pool.is_none() && is_new_minor(change)) {
        let drops_addons = shoot.spec.addons.is_some() && series(&change.to) >= Some(FIRST_MINOR_WITHOUT_ADDONS);
        let example = if drops_addons { ", among them the nginx-ingress and dashboard addons" } else { "" };
        plan.warnings.push(format!("Settings that {} forbids are removed{example}.", change.to).into());
    }
}

/// What the new versions do to the nodes of a pool.
#[derive(Clone, Copy, PartialEq, Eq)]
enum NodeUpdate {
    Replaced,
    InPlace,
    Manual,
    KubeletRestart,
}

impl NodeUpdate {
    /// A new image or Kubernetes minor updates the node. A new patch only restarts its kubelet.
    fn of(pool: &WorkerPool, changes: &[VersionChange]) -> Option<Self> {
        let applies =
            |change: &&VersionChange| change.pool.as_ref().map_or(pool.pinned().is_none(), |name| *name == pool.name);
        let own: Vec<_> = changes.iter().filter(applies).collect();
        if own.is_empty() || pool.maximum == 0 {
            None
        } else if own.iter().all(|change| change.what == KUBERNETES && !is_new_minor(change)) {
            Some(Self::KubeletRestart)
        } else if pool.is_updated_manually() {
            Some(Self::Manual)
        } else if pool.is_in_place() {
            Some(Self::InPlace)
        } else {
            Some(Self::Replaced)
        }
    }
}

fn describe_nodes(plan: &mut Plan, shoot: &Shoot, changes: &[VersionChange]) {
    if shoot.spec.hibernation.enabled {
        plan.effects.push(HIBERNATED.into());
        return;
    }
    for (update, outcome) in [
        (NodeUpdate::Replaced, "is drained and replaced, and data on its own disks is lost"),
        (NodeUpdate::InPlace, "is drained and updated in place"),
        (NodeUpdate::Manual, "waits until a person selects it for an update in place"),
        (NodeUpdate::KubeletRestart, "restarts its kubelet, and stays"),
    ] {
        let pools = shoot.pools().iter().filter(|pool| NodeUpdate::of(pool, changes) == Some(update));
        let names: Vec<_> = pools.map(|pool| pool.name.as_str()).collect();
        if names.is_empty() {
            continue;
        }
        let is_final = matches!(update, NodeUpdate::Replaced | NodeUpdate::InPlace);
        let list = if is_final { &mut plan.warnings } else { &mut plan.effects };
        let noun = if names.len() == 1 { "pool" } else { "pools" };
        list.push(format!("Every node of {noun} {} {outcome}.", names.join(", ")).into());
    }
}

/// Says whether a run follows. Maintenance requests no run for a failed Shoot, so only a new generation starts one.
fn describe_rollout(plan: &mut Plan, shoot: &Shoot, forecast: &Forecast) {
    let keeps_spec = forecast.changes.as_ref().is_some_and(Vec::is_empty);
    let stays_failed = shoot.is_failed() && shoot.is_observed() && !shoot.is_annotated_true(NEEDS_RETRY);
    let effect = if shoot.is_ignored() {
        "It is annotated to be ignored: the spec changes, but nothing may roll out."
    } else if stays_failed && keeps_spec {
        "This is not a retry: on a failed Shoot, a run starts only if the spec changes."
    } else if stays_failed && shoot.is_confined() {
        "No run starts now, since the Shoot is failed and confined. A changed spec rolls out at the next maintenance, \
         or at a retry."
    } else {
        if shoot.is_confined() {
            plan.warnings.push(CONFINED.into());
        }
        if shoot.spec.hibernation.enabled {
            "A run reconciles the hibernated cluster."
        } else {
            "A run redeploys the infrastructure and DNS records; some control plane pods may restart."
        }
    };
    plan.effects.push(effect.into());
}

fn describe_rotations(plan: &mut Plan, shoot: &Shoot, now: &Now) {
    let (rules, last) = (&shoot.spec.maintenance.auto_rotation.credentials, &shoot.status.credentials.rotation);
    // A period of zero switches a rotation off.
    let is_due = |rule: &Option<RotationRule>, last: &Option<Rotation>| {
        let Some(rule) = rule else { return false };
        let period = rule.rotation_period.parse::<kube::core::Duration>().ok();
        let period = period.and_then(|it| TimeDelta::from_std(it.into()).ok()).unwrap_or(DEFAULT_ROTATION_PERIOD);
        let since = last.as_ref().and_then(|last| last.last_completion_time).or(shoot.metadata.creation_timestamp);
        !period.is_zero() && since.is_none_or(|since| now.passed(since + period))
    };
    if is_due(&rules.observability, &last.observability) {
        plan.warnings.push("It also rotates the observability passwords.".into());
    }
    if is_due(&rules.ssh_keypair, &last.ssh_keypair) && shoot.spec.provider.has_ssh_access() {
        plan.warnings.push("It also rotates the SSH key pair.".into());
    }
    if is_due(&rules.etcd_encryption_key, &last.etcd_encryption_key) && !shoot.spec.hibernation.enabled {
        if last.etcd_encryption_key.as_ref().is_some_and(Rotation::is_running) {
            let effect = "The etcd key is still being rotated, so Gardener reports this maintenance as partly failed.";
            plan.effects.push(effect.into());
        } else {
            plan.warnings.push("It also rotates the etcd encryption key.".into());
        }
    }
}
