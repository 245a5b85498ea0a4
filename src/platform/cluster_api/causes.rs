//! Turns the conditions that are not well into reasons, whatever provider wrote them.

use std::fmt::Display;

use super::codes::CONTROLLER_ERROR;
use super::machine::{Machine, Phase, message_or_reason};
use super::objects::Problem;
use super::pool::Pool;
use super::survey::ClusterView;
use crate::model::{Code, Level, Now, Rank, Reason, Text};
use crate::platform::Claim;

/// A problem is never a blocker. It is a warning once it has outlasted what a sound rollout shows.
pub fn reason(code: &Code, problem: &Problem, place: impl Display, now: &Now) -> Reason {
    let condition = &problem.condition;
    let words = message_or_reason(condition).map_or("no reason is given", Text::as_str).trim_start_matches("* ");
    let reason = code.overdue(format!("{words} ({place}: {} is {})", condition.kind, condition.status));
    let (rank, cause) =
        if problem.is_error() { (Rank::Error, CONTROLLER_ERROR.cause) } else { (Rank::Late, code.cause) };
    Reason { level: Level::Warning, rank, cause: cause.into(), ..reason }.routine_for(
        Reason::ROUTINE_ERROR,
        condition.since,
        now,
    )
}

/// The worst problem of the pool's own objects. A Machine that is not ready has a reason of its own, which quotes it.
pub(super) fn of_pool(pool: &Pool, survey: &ClusterView, now: &Now) -> Option<Reason> {
    let is_unexplained = |machine: &&Machine| machine.phase == Phase::Ready && !pool.is_nodeless();
    let of_machines = pool.machines.iter().filter(is_unexplained).filter_map(|machine| {
        let problem = machine.object.status.health.problems().find(|problem| problem.is_error())?;
        Some((problem, "Machine", machine.name()))
    });
    let of_objects = pool.sets.iter().chain(&pool.object).flat_map(|object| {
        // With Machines in view a summary only repeats what they say.
        let problems = object.status.health.problems().filter(|it| pool.machines.is_empty() || !it.is_summary());
        problems.map(|problem| (problem, object.kind.as_str(), &object.metadata.name))
    });
    let (problem, kind, name) = of_machines.chain(of_objects).min_by_key(|(problem, ..)| problem.order())?;
    let reason = reason(&CONTROLLER_ERROR, problem, format_args!("{kind} {name}"), now);
    // While a Machine comes or goes, etcd and the control plane's pods report errors in every sound rollout.
    let is_noise = reason.level == Level::Info && (pool.has_machine_in_transit(now) || !problem.is_error());
    Some(if is_noise || is_remark_at_rest(problem, survey) { reason.ranked(Rank::Note) } else { reason })
}

/// Providers use false conditions for remarks too. On a cluster at rest, only a plain error is more than a warning.
fn is_remark_at_rest(problem: &Problem, survey: &ClusterView) -> bool {
    matches!(survey.claim, Claim::AtRest(_) | Claim::Scheduled(_)) && !problem.is_explicit
}

/// The worst problem of the Cluster itself. `is_explained` says that a deeper object gives a cause.
pub(super) fn of_cluster(survey: &ClusterView, is_explained: bool, now: &Now) -> Option<Reason> {
    let cluster = survey.cluster;
    // The reason `unhealthy` quotes these.
    let is_about_health = |problem: &Problem| problem.condition.kind.ends_with("Available");
    let mut problems = cluster.status.health.problems();
    let problem = problems.find(|problem| !problem.is_summary() || !(is_explained || is_about_health(problem)))?;
    let reason = reason(&CONTROLLER_ERROR, problem, format_args!("Cluster {}", cluster.metadata.name), now);
    let is_noise = reason.level == Level::Info && (problem.is_summary() || !problem.is_error());
    Some(if is_noise || is_remark_at_rest(problem, survey) { reason.ranked(Rank::Note) } else { reason })
}
