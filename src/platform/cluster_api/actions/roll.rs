//! Rolls a pool, which replaces every Machine on the same spec, as `clusterctl alpha rollout restart` does.

use chrono::TimeDelta;
use serde_json::json;

use super::{GITOPS, name_test, preflight};
use crate::model::{Fallback, Patch, Plan, Refusal, Request, State, Text, Time};
use crate::platform::cluster_api::objects::{PAUSED, PoolKind, PoolObject};
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::versions::or_unknown;
use crate::platform::cluster_api::view::ClusterView;
use crate::platform::pointer::{self, DELETION, GENERATION};
use crate::platform::wording::pluralize;
use crate::store::Resource;

pub fn label(view: &ClusterView, pool: &Pool) -> Result<String, Refusal> {
    let (_, size) = check(view, pool)?;
    Ok(format!("roll pool {} (replaces {})", pool.name, pluralize(size, "machine")))
}

pub fn plan(view: &ClusterView, pool: &Pool, request: &Request, at: Time) -> Result<Plan, Refusal> {
    let (object, size) = check(view, pool)?;
    let (target, (patch, fallback)) = match through_topology(view, pool, at) {
        Some(patch) => (view.cluster.target(), (patch, None)),
        None => (object.target(), on_pool(object, at)),
    };
    let (machines, version) = (pluralize(size, "machine"), or_unknown(pool.spec_version));
    let mut effects: Vec<Text> = vec![
        format!("Pool {} replaces its {machines}, and stays on {version}.", pool.name).into(),
        "Each old node is drained first, within its disruption budgets.".into(),
    ];
    let mut warnings: Vec<Text> = vec!["Replaced machines do not come back, nor does data on their own disks.".into()];
    if object.pool_kind() == PoolKind::Kubeadm {
        if object.surges() {
            effects.push("The provider needs room for one more control plane machine.".into());
        }
        if size == 1 {
            warnings.push("With one replica, etcd passes through two members: losing either stops the API.".into());
            warnings.push("The cluster's endpoint must not be the old machine's own address.".into());
        }
    } else if view.server_version().is_none() {
        effects.push("The control plane's version is not in view, so its preflight checks cannot be predicted.".into());
    }
    effects.push(GITOPS.into());
    Ok(Plan {
        request: request.clone(),
        target,
        patch,
        fallback,
        preconditions: pointer::list(&[GENERATION, DELETION], &[PAUSED]),
        changes_nothing: false,
        summary: format!("Roll pool {}", pool.name).into(),
        effects,
        warnings,
        pickup_timeout: TimeDelta::minutes(5),
    })
}

/// Returns the pool's object and size if the pool can be rolled.
fn check<'a>(view: &ClusterView, pool: &Pool<'a>) -> Result<(&'a PoolObject, u32), Refusal> {
    let refuse = |why: &str| Err(Refusal::new(format!("pool {} {why}", pool.name)));
    match view.state {
        State::UpToDate | State::Unknown => {}
        State::Upgrading if view.pools.iter().any(|pool| pool.deferred_by().is_some()) => {
            return refuse("is not deferred, and an upgrade is running");
        }
        State::Upgrading => return Err(Refusal::new("an upgrade is running, and no pool is deferred")),
        state => return Err(Refusal::new(format!("no pool is rolled while the cluster is {}", state.as_str()))),
    }
    let Some(object) =
        pool.object.filter(|object| matches!(object.pool_kind(), PoolKind::Deployment | PoolKind::Kubeadm))
    else {
        return refuse("is not a MachineDeployment or KubeadmControlPlane, so it has no rollout time to set");
    };
    match pool.desired {
        _ if pool.complete() != Some(true) => refuse("is not complete"),
        _ if pool.paused_by().is_some() => refuse("is paused"),
        None | Some(0) => refuse("asks for no machines"),
        Some(size) if object.pool_kind() == PoolKind::Kubeadm => Ok((object, size)),
        _ if object.replaces_on_delete() => refuse("has the strategy OnDelete, so nothing would be replaced"),
        Some(size) => match preflight::pool_obstacle(view, pool) {
            Some(why) => refuse(&format!("{why}: old machines would go, and preflight checks block new ones")),
            None => Ok((object, size)),
        },
    }
}

/// Patches the topology's rollout time if it has one, since the topology controller would overwrite the pool's.
fn through_topology(view: &ClusterView, pool: &Pool, at: Time) -> Option<Patch> {
    let (entry, path, name_test) = match pool.entry {
        Some(entry) => (entry.spec, entry.path(), Some(name_test(&entry))),
        None if pool.is(PoolKind::Kubeadm) => {
            (&view.cluster.spec.topology.as_ref()?.control_plane, "/spec/topology/controlPlane".to_owned(), None)
        }
        None => return None,
    };
    let replace = json!({"op": "replace", "path": format!("{path}/rollout/after"), "value": at});
    entry.rollout.after.map(|_| Patch::Json(name_test.into_iter().chain([replace]).collect()))
}

fn on_pool(object: &PoolObject, at: Time) -> (Patch, Option<Fallback>) {
    let spec = |spec| Patch::Merge(json!({"spec": spec}));
    match (object.api_version.rsplit('/').next(), object.pool_kind()) {
        (Some("v1beta2"), _) => (spec(json!({"rollout": {"after": at}})), None),
        (Some("v1alpha3"), PoolKind::Kubeadm) => (spec(json!({"upgradeAfter": at})), None),
        (_, pool_kind) => {
            // Before v1.4 a MachineDeployment has no such field, and the server silently drops it.
            let patch = spec(json!({"template": {"metadata": {"annotations": {"cluster.x-k8s.io/restartedAt": at}}}}));
            let fallback =
                (pool_kind == PoolKind::Deployment).then_some(Fallback { pointer: "/spec/rolloutAfter", patch });
            (spec(json!({"rolloutAfter": at})), fallback)
        }
    }
}
