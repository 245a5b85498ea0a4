//! Implements `maintain`, `retry`, `pause` and `resume`. Offers and plans go through the same checks.

mod follow;
mod pause;
mod preflight;
mod release;
mod remediate;
mod roll;

use std::cell::LazyCell;

use serde_json::{Value, json};

pub use follow::follow;

use super::objects::ClusterObject;
use super::pool::Pool;
use super::state;
use super::topology::WorkerEntry;
use super::view::ClusterView;
use crate::model::{Actions, Availability, Now, Offer, Plan, Refusal, Request, State, Text, Verb};
use crate::store::Objects;

/// A refusal lists this many candidates, and counts the rest.
const MAX_LISTED_NAMES: usize = 8;
const GITOPS: &str = "A GitOps tool that owns this object may undo the edit.";

pub fn offered(view: &ClusterView, objects: &Objects, now: &Now) -> Actions {
    let maintain = maintain_offers(view, now);
    let retry = require_operable(view).and_then(|()| remediate::offers(view, objects, now));
    let availability = |offers: &Result<Vec<Offer>, Refusal>| {
        Availability::from(offers.as_ref().map_err(Refusal::clone).map(|offers| match offers.as_slice() {
            [first, others @ ..] if !others.is_empty() => format!("{}, or {} more", first.label, others.len()).into(),
            _ => offers.first().map(|offer| offer.label.clone()).unwrap_or_default(),
        }))
    };
    Actions {
        maintain: availability(&maintain),
        retry: availability(&retry),
        offers: maintain.into_iter().chain(retry).flatten().chain(pause::offers(view)).collect(),
    }
}

pub fn plan<'a>(
    cluster: &'a ClusterObject,
    objects: &Objects<'a>,
    request: &Request,
    now: &Now,
) -> Result<Plan, Refusal> {
    // The view is lazy so that a Cluster can be paused even if its pools or Machines cannot be listed. Resuming needs
    // them, because it starts whatever is waiting in them.
    let view = &LazyCell::new(|| state::evaluate(cluster, objects, now));
    match (request.verb, &request.target) {
        (Verb::Maintain, Some(name)) => {
            require_operable(view)?;
            let pool = find_pool(view, name)?;
            let request = &Request { verb: Verb::Maintain, target: Some(target_name(view, pool)) };
            if pool.deferred_by().is_some() {
                release::plan(view, pool, request)
            } else {
                roll::plan(view, pool, request, now.time())
            }
        }
        (Verb::Maintain, None) => {
            let offers = maintain_offers(view, now)?;
            match view.schedule {
                Some(schedule) if offers.iter().any(|offer| offer.request == *request) => {
                    schedule.plan(view.state, now)
                }
                _ => Err(needs_target("pool", &offers)),
            }
        }
        (Verb::Retry, target) => {
            require_operable(view)?;
            match target {
                Some(name) => remediate::plan(view, objects, name, now),
                None => Err(needs_target("machine", &remediate::offers(view, objects, now)?)),
            }
        }
        (Verb::Pause, None) => pause::pause_cluster(cluster),
        (Verb::Resume, None) => pause::resume_cluster(view, now),
        (Verb::Pause, Some(name)) => pause::pause_pool(view, find_pool(view, name)?, request),
        (Verb::Resume, Some(name)) => pause::resume_pool(view, find_pool(view, name)?, request),
        (Verb::Reconcile, _) => Err(Refusal::new("Cluster API reconciles by itself, and reads no request to do so")),
    }
}

fn require_operable(view: &ClusterView) -> Result<(), Refusal> {
    match view.state {
        State::Creating => Err(Refusal::new("the cluster is still being created")),
        State::Deleting => Err(Refusal::new("the cluster is being deleted")),
        _ if view.cluster.is_paused() => Err(Refusal::new("the cluster is paused")),
        _ => Ok(()),
    }
}

fn maintain_offers(view: &ClusterView, now: &Now) -> Result<Vec<Offer>, Refusal> {
    require_operable(view)?;
    let of_pool = |pool: &Pool| {
        let label = if pool.deferred_by().is_some() { release::label(view, pool) } else { roll::label(view, pool)? };
        Ok(offer(Verb::Maintain, Some(target_name(view, pool)), label))
    };
    let of_schedule = view.schedule.map(|schedule| schedule.offer(view.state, now));
    let results = of_schedule.into_iter().chain(view.pools.iter().map(of_pool));
    collect_offers(results, "the cluster has no pool in view")
}

/// Returns the offers that passed their checks, or else the first refusal. `none` is the refusal for no results.
fn collect_offers(results: impl Iterator<Item = Result<Offer, Refusal>>, none: &str) -> Result<Vec<Offer>, Refusal> {
    let (mut offers, mut obstacle) = (Vec::new(), None);
    for result in results {
        match result {
            Ok(offer) => offers.push(offer),
            Err(refusal) => obstacle = obstacle.or(Some(refusal)),
        }
    }
    if offers.is_empty() { Err(obstacle.unwrap_or_else(|| Refusal::new(none))) } else { Ok(offers) }
}

fn offer(verb: Verb, target: Option<Text>, label: impl Into<Text>) -> Offer {
    Offer { request: Request { verb, target }, label: label.into() }
}

fn needs_target(noun: &str, offers: &[Offer]) -> Refusal {
    let names = offers.iter().filter_map(|offer| offer.request.target.as_deref());
    Refusal::new(format!("this replaces machines, so it needs one {noun}: {}", join_names(names)))
}

fn join_names<'a>(mut names: impl Iterator<Item = &'a str>) -> String {
    let first = names.by_ref().take(MAX_LISTED_NAMES).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

/// Returns `Kind/name`, which distinguishes pools that have the same name.
fn full_name(pool: &Pool) -> Text {
    pool.object.map_or_else(|| pool.name.clone(), |object| format!("{}/{}", object.kind, pool.name).into())
}

fn target_name(view: &ClusterView, pool: &Pool) -> Text {
    if view.is_ambiguous(&pool.name) { full_name(pool) } else { pool.name.clone() }
}

/// Finds a pool by its name or `Kind/name`, else by its topology entry's name, else by its name without the cluster's.
fn find_pool<'a, 'b>(view: &'b ClusterView<'a>, name: &Text) -> Result<&'b Pool<'a>, Refusal> {
    let mut found: Vec<_> = view.pools.iter().filter(|pool| pool.name == *name || full_name(pool) == *name).collect();
    if found.is_empty() {
        found.extend(view.pools.iter().filter(|pool| pool.entry.is_some_and(|entry| entry.spec.name == *name)));
    }
    if found.is_empty() {
        let prefixed = format!("{}-{name}", view.cluster.metadata.name);
        found.extend(view.pools.iter().filter(|pool| pool.name == prefixed.as_str()));
    }
    match found[..] {
        [pool] => Ok(pool),
        [] => {
            let names = join_names(view.pools.iter().map(|pool| pool.name.as_str()));
            Err(Refusal::new(format!("the cluster has no pool {name}; it has {names}")))
        }
        _ => {
            let names: Vec<_> = found.into_iter().map(full_name).collect();
            let names = join_names(names.iter().map(Text::as_str));
            Err(Refusal::new(format!("{name} matches several pools; name one of {names}")))
        }
    }
}

/// Returns a `test` step that keeps a JSON patch from changing another entry if the list has changed.
fn name_test(entry: &WorkerEntry) -> Value {
    json!({"op": "test", "path": format!("{}/name", entry.path()), "value": entry.spec.name})
}
