//! Turns conditions that report a problem into reasons, whichever provider wrote them.

use std::fmt::Display;

use super::codes::CONTROLLER_ERROR;
use super::machine::{Machine, Phase, message_or_reason};
use super::objects::Problem;
use super::pool::Pool;
use super::view::ClusterView;
use crate::model::{Code, Level, Now, ObjectRef, Rank, Reason, Text};
use crate::platform::Claim;
use crate::store::Resource;

/// Builds the reason for a problem. Its level is info at first, and warning once it outlasts a routine error.
pub fn reason(code: &Code, problem: &Problem, location: impl Display, now: &Now) -> Reason {
    let condition = &problem.condition;
    let message = message_or_reason(condition).map_or("no reason is given", Text::as_str).trim_start_matches("* ");
    let reason = code.overdue(format!("{message} ({location}: {} is {})", condition.kind, condition.status));
    let reason = match message_or_reason(condition) {
        Some(message) => reason.quoting(message),
        None => reason.summarized(format!("{} is {}", condition.kind, condition.status)),
    };
    let (rank, cause) =
        if problem.is_error() { (Rank::Error, CONTROLLER_ERROR.cause) } else { (Rank::Late, code.cause) };
    let reason = Reason { level: Level::Warning, rank, cause: cause.into(), ..reason };
    reason.routine_for(Reason::ROUTINE_ERROR, condition.since, now)
}

/// Reports the worst of `problems`, each of which comes with its object. If that problem is only noise, the reason is
/// ranked as a note. `pool` is `None` for problems of the cluster as a whole.
pub fn controller_error<'a>(
    problems: impl Iterator<Item = (&'a Problem, ObjectRef)>,
    pool: Option<&Pool>,
    claim: &Claim,
    now: &Now,
) -> Option<Reason> {
    let (problem, object) = problems.min_by_key(|(problem, ..)| problem.order())?;
    let reason = reason(&CONTROLLER_ERROR, problem, format_args!("{} {}", object.kind, object.name), now).about(object);
    // Every healthy rollout shows brief errors: in etcd and the control plane's pods while a Machine of the pool joins
    // or leaves, and in the cluster's summary conditions, such as `Ready`.
    let is_expected = || pool.map_or(problem.is_summary(), |pool| pool.has_machine_in_transit(now));
    let is_transient = reason.level == Level::Info && (is_expected() || !problem.is_error());
    // Providers also use false conditions for harmless notes, so at rest only an explicit error counts.
    let is_remark = matches!(claim, Claim::AtRest(_) | Claim::Scheduled(_)) && !problem.is_explicit;
    Some(if is_transient || is_remark { reason.ranked(Rank::Note) } else { reason })
}

/// Reports the worst problem in a pool. Machines that are not ready are left out, since they get their own reasons.
pub(super) fn of_pool(pool: &Pool, view: &ClusterView, now: &Now) -> Option<Reason> {
    let is_unexplained = |machine: &&Machine| machine.phase == Phase::Ready && !pool.is_nodeless();
    let of_machines = pool.machines.iter().filter(is_unexplained).filter_map(|machine| {
        Some((machine.health().problems().find(|problem| problem.is_error())?, machine.object.reference()))
    });
    let of_objects = pool.sets.iter().chain(&pool.object).flat_map(|object| {
        // If Machines are in view, a summary condition only repeats what they report.
        let problems = object.status.health.problems().filter(|it| pool.machines.is_empty() || !it.is_summary());
        problems.map(|problem| (problem, object.reference()))
    });
    controller_error(of_machines.chain(of_objects), Some(pool), &view.claim, now)
}

/// Reports the worst problem of the Cluster itself. `is_explained` means that a pool or Machine already gives a cause.
pub(super) fn of_cluster(view: &ClusterView, is_explained: bool, now: &Now) -> Option<Reason> {
    // The reason `unhealthy` already quotes the conditions about availability.
    let is_redundant = |it: &Problem| it.is_summary() && (is_explained || it.condition.kind.ends_with("Available"));
    let problems = view.cluster.status.health.problems().filter(|problem| !is_redundant(problem));
    controller_error(problems.map(|problem| (problem, view.cluster.reference())), None, &view.claim, now)
}
