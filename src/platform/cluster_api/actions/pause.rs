//! Pauses and resumes a Cluster, a MachineDeployment or a KubeadmControlPlane.
//!
//! A Cluster's `spec.paused` applies to all its objects. The `paused` annotation stops only the controllers of the
//! object that has it, and a MachineDeployment's `spec.paused` only halts its rollout.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{GITOPS, join_names, offer, preflight, target_name};
use crate::model::{Now, Offer, Patch, Plan, Refusal, Request, Target, Text, Verb};
use crate::platform::cluster_api::machine::Machine;
use crate::platform::cluster_api::objects::{ClusterObject, PAUSED, PoolKind, PoolObject, REMEDIATE};
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::view::ClusterView;
use crate::platform::pointer::{self, DELETION, GENERATION, SPEC_PAUSED};
use crate::store::Resource;

const CLUSTER: &str = "the cluster";

pub fn offers<'a>(view: &'a ClusterView) -> impl Iterator<Item = Offer> + 'a {
    let verbs = [(Verb::Resume, view.cluster.is_paused()), (Verb::Pause, !view.cluster.spec.paused)];
    let of_cluster = verbs.into_iter().filter(|(_, applies)| *applies);
    let of_cluster = of_cluster.map(|(verb, _)| offer(verb, None, format!("{} {CLUSTER}", verb.as_str())));
    let of_pools = view.pools.iter().filter(|pool| pausable(pool).is_some()).map(|pool| {
        let verb = if pool.paused_by().is_some() { Verb::Resume } else { Verb::Pause };
        offer(verb, Some(target_name(view, pool)), format!("{} pool {}", verb.as_str(), pool.name))
    });
    of_cluster.chain(of_pools)
}

pub fn pause_cluster(cluster: &ClusterObject) -> Result<Plan, Refusal> {
    if cluster.spec.paused {
        return Err(Refusal::new("the cluster is already paused"));
    }
    let mut effects = vec!["Every controller leaves the cluster alone: no rollout, no scaling and no remediation."];
    if cluster.has_pause_annotation() {
        effects.push("So far it has only the `paused` annotation, under which its machines still roll.");
    }
    if cluster.metadata.is_deleting() {
        effects.push("Its deletion halts where it is, and goes on when it is resumed.");
    }
    let (request, patch) = (Request { verb: Verb::Pause, target: None }, json!({"spec": {"paused": true}}));
    Ok(plan(&request, cluster.target(), patch, CLUSTER, effects.into_iter().map(Text::from).collect()))
}

pub fn resume_cluster(view: &ClusterView, now: &Now) -> Result<Plan, Refusal> {
    let cluster = view.cluster;
    if !cluster.is_paused() {
        return Err(Refusal::new("the cluster is not paused"));
    }
    let mut effects = vec![Text::from("Controllers apply all that was edited meanwhile.")];
    let paused = pool_names(view, |pool| pool.paused_by().is_some());
    if let Some(names) = paused {
        effects.push(format!("These pools have their own pause, which stays: {names}.").into());
    }
    let request = Request { verb: Verb::Resume, target: None };
    let mut plan = plan(&request, cluster.target(), unpause(cluster.has_pause_annotation()), CLUSTER, effects);
    plan.warnings = if cluster.metadata.is_deleting() {
        vec!["The cluster is marked for deletion. The deletion runs, and destroys all its machines.".into()]
    } else {
        resume_warnings(view, now)
    };
    let warning = "clusterctl move pauses a Cluster on both sides. Resumed in mid-move, two management clusters \
                   drive the same machines.";
    plan.warnings.push(warning.into());
    Ok(plan)
}

/// Lists the irreversible work that starts when a paused Cluster is resumed.
fn resume_warnings(view: &ClusterView, now: &Now) -> Vec<Text> {
    let deleted = pool_names(view, |pool| pool.is_deleting() && !pool.object.is_some_and(has_annotation));
    let rolled = pool_names(view, |pool| pool.paused_by().is_none() && has_rollout_due(pool));
    let is_marked = |machine: &&Machine| machine.object.metadata.annotations.has(REMEDIATE);
    let machines = view.active_pools().flat_map(|pool| &pool.machines);
    let leaving: Vec<_> = machines.filter(|machine| machine.is_deleting() || is_marked(machine)).collect();
    // The annotation alone does not stop these Machines from leaving, so their names would keep changing the preview.
    let leaving = (view.cluster.spec.paused && !leaving.is_empty())
        .then(|| join_names(leaving.iter().map(|machine| machine.name().as_str())));
    let overdue = view.schedule.filter(|schedule| now.reached(schedule.at));
    let warnings = [
        deleted.map(|names| format!("The deletion of these pools runs, and destroys their machines: {names}.")),
        rolled.map(|names| format!("The rollout goes on, and replaces machines in: {names}.")),
        leaving.map(|names| format!("These Machines are marked for deletion or remediation, which runs: {names}.")),
        overdue.map(|schedule| format!("The upgrade to release {} is overdue, and starts at once.", schedule.release)),
    ];
    warnings.into_iter().flatten().map(Text::from).collect()
}

pub fn pause_pool(view: &ClusterView, pool: &Pool, request: &Request) -> Result<Plan, Refusal> {
    let (object, what) = require_pausable(pool)?;
    if pool.paused_by().is_some() {
        return Err(Refusal::new(format!("{what} is already paused")));
    }
    let (patch, mut effects) = if pool.is(PoolKind::Kubeadm) {
        (json!({"metadata": {"annotations": {PAUSED: "true"}}}), control_plane_pause_effects(view, pool))
    } else {
        (json!({"spec": {"paused": true}}), worker_pause_effects(view, pool))
    };
    let is_managed = pool.entry.is_some() || pool.is(PoolKind::Kubeadm) && view.cluster.spec.topology.is_some();
    if is_managed && pool.is_behind() && pool.deferred_by().is_none() {
        effects.push("The topology's upgrade waits for it, and so do the pools that come after it.".into());
    }
    Ok(plan(request, object.target(), patch, &what, effects))
}

fn control_plane_pause_effects(view: &ClusterView, pool: &Pool) -> Vec<Text> {
    let mut effects = vec![Text::from("The control plane is no longer rolled, scaled or remediated.")];
    if pool.is_deleting() {
        effects.push("Its deletion halts where it is, and goes on when it is resumed.".into());
    } else if preflight::control_plane_obstacle(view).is_some() {
        let effect = "While its upgrade is unfinished, preflight checks stop scale-up and remediation in every worker \
                      pool, unless they are switched off.";
        effects.push(effect.into());
    }
    effects
}

fn worker_pause_effects(view: &ClusterView, pool: &Pool) -> Vec<Text> {
    if pool.is_deleting() {
        return vec!["The pool is being deleted, and this pause does not stop that.".into()];
    }
    // Preflight checks run per MachineSet, and the one that scales may have an older version.
    let is_behind = view.cluster.spec.topology.is_some() && pool.is_behind();
    let scaling = match preflight::pool_obstacle(view, pool).or(is_behind.then_some("is behind its topology")) {
        Some(why) => format!(
            "It {why}, so preflight checks stop scale-up and remediation on its old version, unless they are off."
        ),
        None => "It still scales.".to_owned(),
    };
    vec!["Its rollout halts where it is.".into(), scaling.into()]
}

pub fn resume_pool(view: &ClusterView, pool: &Pool, request: &Request) -> Result<Plan, Refusal> {
    let (object, what) = require_pausable(pool)?;
    if pool.paused_by().is_none() {
        return Err(Refusal::new(format!("{what} is not paused")));
    }
    let patch = if pool.is(PoolKind::Kubeadm) {
        json!({"metadata": {"annotations": {PAUSED: null}}})
    } else {
        unpause(has_annotation(object))
    };
    let effect = if view.cluster.spec.paused {
        "Nothing moves until the cluster is resumed too."
    } else {
        "Its controller applies all that was edited meanwhile."
    };
    let mut plan = plan(request, object.target(), patch, &what, vec![effect.into()]);
    if pool.is_deleting() || view.cluster.metadata.is_deleting() {
        plan.warnings.push("It is marked for deletion. The deletion runs, and destroys all its machines.".into());
    } else if has_rollout_due(pool) {
        plan.warnings.push("Its rollout goes on, and replaces machines.".into());
    }
    Ok(plan)
}

fn has_rollout_due(pool: &Pool) -> bool {
    let is_due = pool.is_rolling() || pool.awaits_target && pool.deferred_by().is_none();
    is_due && !pool.is_deleting() && !pool.replaces_on_delete()
}

fn pool_names(view: &ClusterView, test: impl Fn(&Pool) -> bool) -> Option<String> {
    let names = join_names(view.pools.iter().filter(|pool| test(pool)).map(|pool| pool.name.as_str()));
    (!names.is_empty()).then_some(names)
}

fn has_annotation(object: &PoolObject) -> bool {
    object.metadata.annotations.has(PAUSED)
}

fn pausable<'a>(pool: &Pool<'a>) -> Option<&'a PoolObject> {
    pool.object.filter(|object| matches!(object.pool_kind(), PoolKind::Deployment | PoolKind::Kubeadm))
}

/// Returns the pool's object, and a phrase that names the pool.
fn require_pausable<'a>(pool: &Pool<'a>) -> Result<(&'a PoolObject, String), Refusal> {
    let what = format!("pool {}", pool.name);
    let refusal = format!("{what} is not a MachineDeployment or KubeadmControlPlane, so it cannot be paused");
    Ok((pausable(pool).ok_or_else(|| Refusal::new(refusal))?, what))
}

/// The annotation also pauses an object, so resuming removes it.
fn unpause(has_annotation: bool) -> Value {
    let mut patch = json!({"spec": {"paused": false}});
    if has_annotation {
        patch["metadata"] = json!({"annotations": {PAUSED: null}});
    }
    patch
}

fn plan(request: &Request, target: Target, patch: Value, what: &str, mut effects: Vec<Text>) -> Plan {
    // A pause is urgent and reversible, so its only precondition is the field that it sets.
    let preconditions = match request.verb {
        Verb::Pause if patch["spec"].is_null() => pointer::list(&[], &[PAUSED]),
        Verb::Pause => pointer::list(&[SPEC_PAUSED], &[]),
        _ => pointer::list(&[SPEC_PAUSED, GENERATION, DELETION], &[PAUSED]),
    };
    effects.push(GITOPS.into());
    Plan {
        request: request.clone(),
        target,
        patch: Patch::Merge(patch),
        fallback: None,
        preconditions,
        changes_nothing: false,
        summary: format!("{} {what}", if request.verb == Verb::Pause { "Pause" } else { "Resume" }).into(),
        effects,
        warnings: Vec::new(),
        pickup_timeout: TimeDelta::minutes(2),
    }
}
