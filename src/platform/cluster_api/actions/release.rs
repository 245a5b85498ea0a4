//! Releasing a deferred pool: the annotations that hold it are taken out of the Cluster's topology.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{GITOPS, guard, listed};
use crate::model::{Patch, Plan, Refusal, Request, Text};
use crate::platform::cluster_api::objects::PAUSED;
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::survey::Survey;
use crate::platform::cluster_api::topology::{DEFER, HOLD, Place, STEP};
use crate::platform::cluster_api::versions::or_unknown;
use crate::platform::pointer::{self, DELETION, GENERATION};
use crate::platform::wording::counted;
use crate::store::Resource;

pub fn label(pool: &Pool) -> String {
    format!("release pool {} to {}", pool.name, or_unknown(pool.target))
}

pub fn plan(survey: &Survey, pool: &Pool, request: &Request) -> Result<Plan, Refusal> {
    let place = pool.place.ok_or_else(|| Refusal::new(format!("pool {} is no entry of a topology", pool.name)))?;
    let (name, target) = (&pool.name, or_unknown(pool.target));
    let size = pool.total.map_or_else(|| "machines".to_owned(), |total| counted(total, "machine"));
    let mut effects: Vec<Text> =
        vec![format!("When its turn comes, pool {name} is handed {target} and replaces its {size}.").into()];
    let freed = also_freed(&place);
    if !freed.is_empty() {
        effects.push(format!("Removing the hold also frees {}.", listed(freed.into_iter())).into());
    }
    let mut warnings =
        vec!["A rollout that has begun is not stopped by deferring the pool again.".into(), GITOPS.into()];
    warnings.extend(
        pool.paused_by().map(|field| format!("The pool is paused by {field}, so it will not roll yet.").into()),
    );
    let is_ahead = |other: &Pool| other.is_rolling() || (other.waiting && other.deferred_by().is_none());
    let may_queue = place.held_by.is_some() || survey.lasting().any(is_ahead);
    Ok(Plan {
        request: request.clone(),
        target: survey.cluster.target(),
        patch: Patch::Json(place.list.places().take(place.index + 1).flat_map(|at| removals(&at, &place)).collect()),
        fallback: None,
        rests_on: pointer::list(&[GENERATION, DELETION], &[PAUSED, STEP]),
        changes_nothing: false,
        summary: format!("Release pool {name} to {target}").into(),
        effects,
        warnings,
        patience: if may_queue { TimeDelta::days(1) } else { TimeDelta::minutes(5) },
    })
}

/// The steps that take out of the entry `at` whatever defers the entry `released`.
fn removals(at: &Place, released: &Place) -> Vec<Value> {
    let metadata = &at.entry.metadata;
    let defers = |key: &&str| metadata.annotations.has(key) && (*key == HOLD || at.index == released.index);
    let keys: Vec<&str> = [DEFER, HOLD].into_iter().filter(defers).collect();
    // v1beta2 refuses an empty map, so what would be left empty goes whole.
    let paths = if keys.is_empty() {
        Vec::new()
    } else if metadata.annotations.iter().count() > keys.len() {
        keys.iter().map(|key| pointer::annotation(key)).collect()
    } else {
        vec![if metadata.labels.is_empty() { "/metadata" } else { "/metadata/annotations" }.to_owned()]
    };
    let steps = |path| [guard(at), json!({"op": "remove", "path": format!("{}{path}", at.path())})];
    paths.into_iter().flat_map(steps).collect()
}

/// The other entries that only the removed holds kept back.
fn also_freed<'a>(released: &Place<'a>) -> Vec<&'a str> {
    let has = |place: &Place, key| place.entry.metadata.annotations.has(key);
    let before_next_hold =
        released.list.places().take_while(|place| place.index <= released.index || !has(place, HOLD));
    before_next_hold
        .filter(|place| released.held_by.is_some() && place.held_by.is_some())
        .filter(|place| place.index != released.index && !has(place, DEFER))
        .map(|place| place.entry.name.as_str())
        .collect()
}
