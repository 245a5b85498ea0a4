//! Remediates a Machine by setting an annotation that asks its MachineHealthCheck to have it replaced.

use chrono::TimeDelta;
use serde_json::json;

use super::{collect_offers, offer, preflight};
use crate::model::{Now, Offer, Patch, Plan, Refusal, Request, Text, Verb};
use crate::platform::cluster_api::kinds::{HEALTH_CHECKS, MACHINES};
use crate::platform::cluster_api::machine::{Machine, Phase, message_or_reason};
use crate::platform::cluster_api::objects::{
    HealthCheck, PAUSED, PoolKind, PoolObject, REMEDIATE, Reference, cluster_key,
};
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::view::ClusterView;
use crate::platform::pointer::{self, DELETION};
use crate::store::{Found, Objects, Resource};

const SKIP: &str = "cluster.x-k8s.io/skip-remediation";

pub fn offers(view: &ClusterView, objects: &Objects, now: &Now) -> Result<Vec<Offer>, Refusal> {
    let is_unhealthy = |machine: &Machine| !matches!(machine.phase, Phase::Ready | Phase::Deleting(..));
    let mut unhealthy: Vec<_> = all_machines(view).filter(|(_, machine)| is_unhealthy(machine)).collect();
    // A failed Machine is the likeliest target, so its obstacle is the one to report.
    unhealthy.sort_by_key(|(_, machine)| machine.phase != Phase::Failed);
    let checks = if unhealthy.is_empty() { None } else { health_checks(view, objects) };
    let results = unhealthy.into_iter().map(|(pool, machine)| {
        check(view, pool, machine, checks.as_deref(), now)?;
        let label = format!("remediate Machine {} of pool {}", machine.name(), pool.name);
        Ok(offer(Verb::Retry, Some(machine.name().clone()), label))
    });
    let is_hidden = view.hidden.contains(&&MACHINES);
    collect_offers(results, if is_hidden { "Machines cannot be listed" } else { "no machine needs replacing" })
}

pub fn plan(view: &ClusterView, objects: &Objects, name: &Text, now: &Now) -> Result<Plan, Refusal> {
    let found = all_machines(view).find(|(_, machine)| machine.name() == name);
    let (pool, machine) = found.ok_or_else(|| Refusal::new(format!("the cluster has no Machine {name}")))?;
    let check = check(view, pool, machine, health_checks(view, objects).as_deref(), now)?;
    let mut effects: Vec<Text> = vec![format!("MachineHealthCheck {} marks it unhealthy.", check.metadata.name).into()];
    let mut warnings: Vec<Text> = Vec::new();
    if let Some(Reference { kind, name, .. }) = check.external_template() {
        effects.push(format!("The provider then acts by {kind} {name}, perhaps with a reboot.").into());
    } else {
        effects.push(format!("The Machine is then drained and deleted, and pool {} makes another.", pool.name).into());
        effects.extend(delay(view, pool));
        warnings.push("The Machine does not come back, nor does data on its own disks.".into());
    }
    let failure = machine.explanation().filter(|_| machine.phase == Phase::Failed);
    effects.extend(failure.map(|why| format!("Fix the cause first, or the next machine fails too: {why}").into()));
    let warning = "The annotation stays: a remediation that is refused or deferred still fires later, even on a \
                   Machine that has recovered, until somebody removes it.";
    warnings.push(warning.into());
    Ok(Plan {
        request: Request { verb: Verb::Retry, target: Some(name.clone()) },
        target: machine.object.target(),
        patch: Patch::Merge(json!({"metadata": {"annotations": {REMEDIATE: ""}}})),
        fallback: None,
        preconditions: pointer::list(&[DELETION, "/status/phase"], &[REMEDIATE, SKIP, PAUSED]),
        changes_nothing: false,
        summary: format!("Remediate Machine {name} of pool {}", pool.name).into(),
        effects,
        warnings,
        pickup_timeout: TimeDelta::minutes(5),
    })
}

/// Returns why the Machine's owner would defer the remediation.
fn delay(view: &ClusterView, pool: &Pool) -> Option<Text> {
    if pool.is(PoolKind::Kubeadm) {
        return Some("The control plane defers it for as long as etcd would lose its quorum.".into());
    }
    let of_pool = || Some(format!("the pool {}", preflight::pool_obstacle(view, pool)?));
    let why = preflight::control_plane_obstacle(view).map(str::to_owned).or_else(of_pool)?;
    Some(format!("Preflight checks defer it while {why}.").into())
}

fn all_machines<'a, 'b>(view: &'b ClusterView<'a>) -> impl Iterator<Item = (&'b Pool<'a>, &'b Machine<'a>)> {
    view.pools.iter().flat_map(|pool| pool.machines.iter().map(move |machine| (pool, machine)))
}

fn health_checks<'a>(view: &ClusterView, objects: &Objects<'a>) -> Option<Vec<Found<'a, HealthCheck>>> {
    let meta = &view.cluster.metadata;
    objects.list(&HEALTH_CHECKS, &cluster_key(&meta.namespace, &meta.name))
}

/// Returns the health check that would act on the annotation, or the reason why none would.
fn check<'a>(
    view: &ClusterView,
    pool: &Pool,
    machine: &Machine,
    checks: Option<&[Found<'a, HealthCheck>]>,
    now: &Now,
) -> Result<&'a HealthCheck, Refusal> {
    let refuse = |why: &str| Refusal::new(format!("Machine {} {why}", machine.name()));
    if let Some(why) = obstacle_in_machine(machine, now).or_else(|| obstacle_in_pool(view, pool, machine)) {
        return Err(refuse(why));
    }
    let checks = checks.ok_or_else(|| refuse("may have no health check: machinehealthchecks cannot be listed"))?;
    let mut obstacle = None;
    for check in checks.iter().filter(|check| check.spec.selector.matches(&machine.object.metadata.labels)) {
        let why = match check.status.health.when_false("RemediationAllowed") {
            _ if check.metadata.annotations.has(PAUSED) => "is paused".to_owned(),
            Some(limit) => format!("allows no more remediation: {}", message_or_reason(limit).map_or("", Text::as_str)),
            None if check.is_at_limit() && !is_counted(check, machine) => {
                "is at its limit (remediationsAllowed: 0): with one more unhealthy Machine it would remediate none"
                    .to_owned()
            }
            None => return Ok(check.resource),
        };
        obstacle.get_or_insert_with(|| format!("has the MachineHealthCheck {}, which {why}", check.metadata.name));
    }
    Err(refuse(obstacle.as_deref().unwrap_or("is selected by no MachineHealthCheck, so nothing would replace it")))
}

/// Whether the check already counts the Machine as unhealthy. That is only known for a Machine without a Node.
fn is_counted(check: &HealthCheck, machine: &Machine) -> bool {
    !machine.object.has_node() && check.status.has_unhealthy
}

fn obstacle_in_machine(machine: &Machine, now: &Now) -> Option<&'static str> {
    let (health, annotations) = (machine.health(), &machine.object.metadata.annotations);
    let is_failed = machine.phase == Phase::Failed;
    // If the controller cannot reach the workload cluster, even healthy Machines are reported as not ready.
    let is_unreachable =
        health.get("NodeHealthy").is_some_and(|c| matches!(c.reason(), "ConnectionDown" | "InternalError"));
    Some(match machine.phase {
        _ if !machine.object.has_new_style_status() => "may be under a Cluster API too old to read the annotation",
        Phase::Deleting(..) => "is already being deleted",
        Phase::Ready => "is ready",
        _ if !is_failed && machine.is_young(now) => "is under 10 minutes old, and may still come up",
        _ if !is_failed && machine.in_place_update.is_some() => "is being updated in place",
        _ if health.is_false("HealthCheckSucceeded") => "has already been found unhealthy by its health check",
        _ if is_unreachable => "may be healthy: the controller cannot see its node",
        _ if annotations.has(REMEDIATE) => "is already marked for remediation",
        _ if annotations.has(SKIP) => "has the annotation cluster.x-k8s.io/skip-remediation",
        _ if annotations.has(PAUSED) => "is paused",
        _ => return None,
    })
}

fn obstacle_in_pool(view: &ClusterView, pool: &Pool, machine: &Machine) -> Option<&'static str> {
    Some(match pool.object.map(PoolObject::pool_kind) {
        _ if pool.is_deleting() => "is in a pool that is being deleted",
        _ if pool.paused_by().is_some() => "is in a paused pool",
        Some(PoolKind::Deployment | PoolKind::Set) if machine.has_old_spec() => {
            "has an old spec, and only the rollout replaces it"
        }
        Some(PoolKind::Kubeadm) if pool.machines.len() < 2 => "is the only one of its control plane",
        Some(PoolKind::Kubeadm) if preflight::awaits_version(view, pool) => {
            "is in a control plane that waits for its next version"
        }
        Some(PoolKind::Deployment | PoolKind::Set | PoolKind::Kubeadm) => return None,
        _ => "has no owner in view that is known to remediate",
    })
}
