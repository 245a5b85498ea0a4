//! Releases a deferred pool by removing the annotations that hold it from the Cluster's topology.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{GITOPS, join_names, name_test};
use crate::model::{Patch, Plan, Refusal, Request, Text};
use crate::platform::cluster_api::objects::PAUSED;
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::topology::{self, DEFER, HOLD, STEP, WorkerEntry};
use crate::platform::cluster_api::versions::{is_skewed, or_unknown};
use crate::platform::cluster_api::view::ClusterView;
use crate::platform::pointer::{self, DELETION, GENERATION};
use crate::platform::wording::pluralize;
use crate::store::Resource;

pub fn label(view: &ClusterView, pool: &Pool) -> String {
    format!("release pool {} to {}", pool.name, next_version(view, pool))
}

/// Returns the version at which the control plane of a chained upgrade has stopped to wait for its workers.
fn held_step<'a>(view: &ClusterView<'a>) -> Option<&'a Text> {
    let control_plane = view.control_plane().filter(|pool| pool.awaits_target && !pool.is_rolling())?;
    control_plane.spec_version.filter(|own| topology::step(view.cluster).as_ref() == Some(own))
}

/// Whether the pool gets an intermediate version first.
fn is_chained(view: &ClusterView, pool: &Pool) -> bool {
    let is_too_far =
        view.control_plane().is_some_and(|it| it.awaits_target) && is_skewed(pool.spec_version, pool.target);
    held_step(view).is_some_and(|step| Some(step) != pool.spec_version) || is_too_far
}

fn next_version<'a>(view: &ClusterView<'a>, pool: &Pool<'a>) -> &'a str {
    if !is_chained(view, pool) {
        return or_unknown(pool.target);
    }
    held_step(view).filter(|step| Some(*step) != pool.spec_version).map_or("the upgrade plan's next step", Text::as_str)
}

pub fn plan(view: &ClusterView, pool: &Pool, request: &Request) -> Result<Plan, Refusal> {
    let entry = pool.entry.ok_or_else(|| Refusal::new(format!("pool {} is not an entry of a topology", pool.name)))?;
    let (name, next, target) = (&pool.name, next_version(view, pool), or_unknown(pool.target));
    let mut effects: Vec<Text> = vec![format!("When its turn comes, pool {name} is handed {next}.").into()];
    let mut warnings: Vec<Text> = Vec::new();
    if pool.replaces_on_delete() {
        effects.push("Its strategy is OnDelete, so a machine is replaced only when somebody deletes it.".into());
    } else if pool.total != Some(0) {
        let size = pool.total.map_or_else(|| "machines".to_owned(), |total| pluralize(total, "machine"));
        warnings
            .push(format!("It replaces its {size}. Deferring it again does not stop a rollout that has begun.").into());
    }
    if is_chained(view, pool) {
        let warning = format!(
            "This is a chained upgrade. Once no pool holds it back, the control plane moves on towards {target}, \
             and pool {name} is replaced again."
        );
        warnings.push(warning.into());
    }
    let freed = also_freed(&entry);
    if !freed.is_empty() {
        let freed = join_names(freed.into_iter());
        warnings.push(format!("Removing the hold also frees {freed}. Their machines are replaced too.").into());
    }
    effects.extend(pool.paused_by().map(|by| format!("The pool is paused by {by}, so it will not roll yet.").into()));
    effects.push(GITOPS.into());
    let is_ahead = |other: &Pool| other.is_rolling() || (other.awaits_target && other.deferred_by().is_none());
    let may_queue = entry.held_by.is_some() || view.active_pools().any(is_ahead);
    Ok(Plan {
        request: request.clone(),
        target: view.cluster.target(),
        patch: Patch::Json(entry.list.iter().take(entry.index + 1).flat_map(|at| removals(&at, &entry)).collect()),
        fallback: None,
        preconditions: pointer::list(&[GENERATION, DELETION], &[PAUSED, STEP]),
        changes_nothing: false,
        summary: format!("Release pool {name} to {next}").into(),
        effects,
        warnings,
        pickup_timeout: if may_queue { TimeDelta::days(1) } else { TimeDelta::minutes(5) },
    })
}

/// Returns the patch steps that remove from the entry `at` the annotations that defer the entry `released`.
fn removals(at: &WorkerEntry, released: &WorkerEntry) -> Vec<Value> {
    let metadata = &at.spec.metadata;
    let defers = |key: &&str| metadata.annotations.has(key) && (*key == HOLD || at.index == released.index);
    let keys: Vec<&str> = [DEFER, HOLD].into_iter().filter(defers).collect();
    // v1beta2 rejects an empty map, so a map that would be left empty is removed too.
    let paths = if keys.is_empty() {
        Vec::new()
    } else if metadata.annotations.iter().count() > keys.len() {
        keys.iter().map(|key| pointer::annotation(key)).collect()
    } else {
        vec![if metadata.labels.is_empty() { "/metadata" } else { "/metadata/annotations" }.to_owned()]
    };
    let steps = |path| [name_test(at), json!({"op": "remove", "path": format!("{}{path}", at.path())})];
    paths.into_iter().flat_map(steps).collect()
}

/// Returns the other entries that were deferred only by the holds that are removed.
fn also_freed<'a>(released: &WorkerEntry<'a>) -> Vec<&'a str> {
    let has = |entry: &WorkerEntry, key| entry.spec.metadata.annotations.has(key);
    let before_next_hold = released.list.iter().take_while(|entry| entry.index <= released.index || !has(entry, HOLD));
    before_next_hold
        .filter(|entry| released.held_by.is_some() && entry.held_by.is_some())
        .filter(|entry| entry.index != released.index && !has(entry, DEFER))
        .map(|entry| entry.spec.name.as_str())
        .collect()
}
