//! What `maintain`, `retry`, `pause` and `resume` mean here. Offers and plans pass through the same tests.

mod follow;
mod pause;
mod preflight;
mod release;
mod remediate;
mod roll;

use std::cell::LazyCell;

use serde_json::{Value, json};

pub use follow::follow;
pub use remediate::REMEDIATE;

use super::objects::ClusterObject;
use super::pool::Pool;
use super::survey::ClusterView;
use super::topology::WorkerEntry;
use crate::model::{Actions, Availability, Now, Offer, Plan, Refusal, Request, State, Text, Verb};
use crate::store::Objects;

/// A refusal lists this many candidates, and counts the rest.
const MAX_LISTED_NAMES: usize = 8;
const GITOPS: &str = "A GitOps tool that owns this object may undo the edit.";

pub fn offered(survey: &ClusterView, objects: &Objects, now: &Now) -> Actions {
    let maintain = maintain_offers(survey, now);
    let retry = require_operable(survey).and_then(|()| remediate::offers(survey, objects, now));
    let availability = |offers: &Result<Vec<Offer>, Refusal>| {
        Availability::from(offers.as_ref().map_err(Refusal::clone).map(|offers| match offers.as_slice() {
            [first, others @ ..] if !others.is_empty() => format!("{}, or {} more", first.label, others.len()).into(),
            _ => offers.first().map(|offer| offer.label.clone()).unwrap_or_default(),
        }))
    };
    Actions {
        maintain: availability(&maintain),
        retry: availability(&retry),
        offers: maintain.into_iter().chain(retry).flatten().chain(pause::offers(survey)).collect(),
    }
}

pub fn plan<'a>(
    cluster: &'a ClusterObject,
    objects: &Objects<'a>,
    request: &Request,
    now: &Now,
) -> Result<Plan, Refusal> {
    // Pausing a Cluster reads nothing else, so it works where its pools or Machines cannot be listed.
    // Resuming it does not, since it sets off whatever waits in them.
    let survey = &LazyCell::new(|| ClusterView::new(cluster, objects, now));
    match (request.verb, &request.target) {
        (Verb::Maintain, Some(name)) => {
            require_operable(survey)?;
            let pool = find_pool(survey, name)?;
            let request = &Request { verb: Verb::Maintain, target: Some(target_name(survey, pool)) };
            if pool.deferred_by().is_some() {
                release::plan(survey, pool, request)
            } else {
                roll::plan(survey, pool, request, now.time())
            }
        }
        (Verb::Maintain, None) => {
            let offers = maintain_offers(survey, now)?;
            match survey.schedule {
                Some(schedule) if offers.iter().any(|offer| offer.request == *request) => {
                    schedule.plan(survey.state, now)
                }
                _ => Err(needs_target("pool", &offers)),
            }
        }
        (Verb::Retry, target) => {
            require_operable(survey)?;
            match target {
                Some(name) => remediate::plan(survey, objects, name, now),
                None => Err(needs_target("machine", &remediate::offers(survey, objects, now)?)),
            }
        }
        (Verb::Pause, None) => pause::pause_cluster(cluster),
        (Verb::Resume, None) => pause::resume_cluster(survey, now),
        (Verb::Pause, Some(name)) => pause::pause_pool(survey, find_pool(survey, name)?, request),
        (Verb::Resume, Some(name)) => pause::resume_pool(survey, find_pool(survey, name)?, request),
        (Verb::Reconcile, _) => Err(Refusal::new("Cluster API reconciles by itself, and reads no request to do so")),
    }
}

fn require_operable(survey: &ClusterView) -> Result<(), Refusal> {
    match survey.state {
        State::Creating => Err(Refusal::new("the cluster is still being created")),
        State::Deleting => Err(Refusal::new("the cluster is being deleted")),
        _ if survey.cluster.is_paused() => Err(Refusal::new("the cluster is paused")),
        _ => Ok(()),
    }
}

fn maintain_offers(survey: &ClusterView, now: &Now) -> Result<Vec<Offer>, Refusal> {
    require_operable(survey)?;
    let of_pool = |pool: &Pool| {
        let label =
            if pool.deferred_by().is_some() { release::label(survey, pool) } else { roll::label(survey, pool)? };
        Ok(offer(Verb::Maintain, Some(target_name(survey, pool)), label))
    };
    let of_schedule = survey.schedule.map(|schedule| schedule.offer(survey.state, now));
    offers_or_first_refusal(
        of_schedule.into_iter().chain(survey.pools.iter().map(of_pool)),
        "the cluster has no pool in view",
    )
}

/// Those that passed; if none did, the first obstacle.
fn offers_or_first_refusal(
    verdicts: impl Iterator<Item = Result<Offer, Refusal>>,
    none: &str,
) -> Result<Vec<Offer>, Refusal> {
    let (mut offers, mut obstacle) = (Vec::new(), None);
    for verdict in verdicts {
        match verdict {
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

/// `Kind/name`, which tells apart pools of one name.
fn full_name(pool: &Pool) -> Text {
    pool.object.map_or_else(|| pool.name.clone(), |object| format!("{}/{}", object.kind, pool.name).into())
}

fn target_name(survey: &ClusterView, pool: &Pool) -> Text {
    if survey.is_ambiguous(&pool.name) { full_name(pool) } else { pool.name.clone() }
}

/// By its name or `Kind/name`, else by the name of its topology entry, else as the screen shortens it.
fn find_pool<'a, 'b>(survey: &'b ClusterView<'a>, name: &Text) -> Result<&'b Pool<'a>, Refusal> {
    let mut found: Vec<_> = survey.pools.iter().filter(|pool| pool.name == *name || full_name(pool) == *name).collect();
    if found.is_empty() {
        found.extend(survey.pools.iter().filter(|pool| pool.entry.is_some_and(|place| place.spec.name == *name)));
    }
    if found.is_empty() {
        let whole = format!("{}-{name}", survey.cluster.metadata.name);
        found.extend(survey.pools.iter().filter(|pool| pool.name == whole.as_str()));
    }
    match found[..] {
        [pool] => Ok(pool),
        [] => {
            let names = join_names(survey.pools.iter().map(|pool| pool.name.as_str()));
            Err(Refusal::new(format!("the cluster has no pool {name}; it has {names}")))
        }
        _ => {
            let names: Vec<_> = found.into_iter().map(full_name).collect();
            Err(Refusal::new(format!(
                "{name} fits several pools; name one of {}",
                join_names(names.iter().map(Text::as_str))
            )))
        }
    }
}

/// Keeps a JSON patch from reaching another entry, should the list have changed.
fn guard(place: &WorkerEntry) -> Value {
    json!({"op": "test", "path": format!("{}/name", place.path()), "value": place.spec.name})
}
