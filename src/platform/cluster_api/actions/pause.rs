//! Pausing and resuming a Cluster, a MachineDeployment or a KubeadmControlPlane.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{GITOPS, offer, target_name};
use crate::model::{Offer, Patch, Plan, Refusal, Request, Target, Text, Verb};
use crate::platform::cluster_api::objects::{ClusterObject, PAUSED, PoolObject, Shape};
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::survey::Survey;
use crate::platform::pointer::{self, DELETION, GENERATION, SPEC_PAUSED};
use crate::store::Resource;

pub fn offers<'a>(survey: &'a Survey) -> impl Iterator<Item = Offer> + 'a {
    let verb = opposite(survey.cluster.is_paused());
    let of_cluster = offer(verb, None, format!("{} the cluster", verb.as_str()));
    let of_pools = survey.pools.iter().filter(|pool| pausable(pool).is_some()).map(|pool| {
        let verb = opposite(pool.paused_by().is_some());
        offer(verb, Some(target_name(survey, pool)), format!("{} pool {}", verb.as_str(), pool.name))
    });
    std::iter::once(of_cluster).chain(of_pools)
}

pub fn of_cluster(cluster: &ClusterObject, request: &Request) -> Result<Plan, Refusal> {
    check("the cluster", cluster.is_paused(), request)?;
    let patch = by_spec(request.verb, cluster.has_pause_annotation());
    if request.verb == Verb::Pause {
        let effect = "Every controller leaves the cluster alone: no rollout, no scaling and no remediation.";
        return Ok(plan(request, cluster.target(), patch, "the cluster", effect));
    }
    let mut plan =
        plan(request, cluster.target(), patch, "the cluster", "Controllers apply all that was edited meanwhile.");
    let warning = "clusterctl move pauses a Cluster on both sides. Resumed in mid-move, two management clusters \
                   drive the same machines.";
    plan.warnings.insert(0, warning.into());
    Ok(plan)
}

pub fn of_pool(pool: &Pool, request: &Request) -> Result<Plan, Refusal> {
    let what = format!("pool {}", pool.name);
    let object = pausable(pool).ok_or_else(|| {
        Refusal::new(format!("{what} is no MachineDeployment or KubeadmControlPlane, so it has no pause"))
    })?;
    check(&what, pool.paused_by().is_some(), request)?;
    let by_annotation = |value: Value| json!({"metadata": {"annotations": {PAUSED: value}}});
    let (patch, effect) = match (object.shape(), request.verb) {
        (Shape::Kubeadm, Verb::Pause) => {
            (by_annotation(json!("true")), "The control plane is no longer rolled, scaled or remediated.")
        }
        (Shape::Kubeadm, _) => (by_annotation(Value::Null), "Its controller applies all that was edited meanwhile."),
        (_, Verb::Pause) => (by_spec(Verb::Pause, false), "Its rollout halts where it is; it still scales."),
        (_, verb) => (by_spec(verb, object.metadata.annotations.has(PAUSED)), "A rollout that is due goes on."),
    };
    Ok(plan(request, object.target(), patch, &what, effect))
}

fn pausable<'a>(pool: &Pool<'a>) -> Option<&'a PoolObject> {
    pool.object.filter(|object| matches!(object.shape(), Shape::Deployment | Shape::Kubeadm))
}

fn opposite(is_paused: bool) -> Verb {
    if is_paused { Verb::Resume } else { Verb::Pause }
}

fn check(what: &str, is_paused: bool, request: &Request) -> Result<(), Refusal> {
    if request.verb == opposite(is_paused) {
        return Ok(());
    }
    Err(Refusal::new(format!("{what} is {} paused", if is_paused { "already" } else { "not" })))
}

/// The annotation pauses too, so resuming takes it away.
fn by_spec(verb: Verb, has_annotation: bool) -> Value {
    let mut patch = json!({"spec": {"paused": verb == Verb::Pause}});
    if has_annotation {
        patch["metadata"] = json!({"annotations": {PAUSED: null}});
    }
    patch
}

fn plan(request: &Request, target: Target, patch: Value, what: &str, effect: &str) -> Plan {
    // A pause is urgent and can be undone, so it rests only on the field that it sets.
    let rests_on = match request.verb {
        Verb::Pause if patch["spec"].is_null() => pointer::list(&[], &[PAUSED]),
        Verb::Pause => pointer::list(&[SPEC_PAUSED], &[]),
        _ => pointer::list(&[SPEC_PAUSED, GENERATION, DELETION], &[PAUSED]),
    };
    Plan {
        request: request.clone(),
        target,
        patch: Patch::Merge(patch),
        fallback: None,
        rests_on: rests_on,
        changes_nothing: false,
        summary: format!("{} {what}", if request.verb == Verb::Pause { "Pause" } else { "Resume" }).into(),
        effects: vec![effect.into()],
        warnings: vec![Text::from(GITOPS)],
        patience: TimeDelta::minutes(2),
    }
}
