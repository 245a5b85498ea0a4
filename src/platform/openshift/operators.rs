//! Measures the progress of the cluster operators, and estimates their end in the same way as `oc adm upgrade status`.

use chrono::TimeDelta;

use super::facts::Facts;
use super::objects::{ClusterVersion, Operator};
use super::pools::count;
use crate::model::{Condition, Now, Operators, Time};

pub const MACHINE_CONFIG: &str = "machine-config";
/// Operators are briefly unavailable or degraded whenever a node reboots, so shorter outages are ignored.
const GRACE: TimeDelta = TimeDelta::minutes(5);
/// Operators update in stages, and those of one stage finish within this time.
const STAGE_DURATION: TimeDelta = TimeDelta::minutes(30);

/// Returns the operator's condition if it has had that status for at least [`GRACE`].
pub fn lasting_condition<'a>(operator: &'a Operator, kind: &str, status: &str, now: &Now) -> Option<&'a Condition> {
    let condition = operator.status.conditions.get(kind).filter(|it| it.status == status)?;
    condition.since.is_none_or(|since| now.reached(since + GRACE)).then_some(condition)
}

/// Returns whether all operators are available and, if one is not, since when.
pub fn health(facts: &Facts, now: &Now) -> (Option<bool>, Option<Time>) {
    let operators = facts.platform_operators();
    let down: Vec<_> = operators.iter().filter_map(|it| lasting_condition(it, "Available", "False", now)).collect();
    let is_reported = operators.iter().any(|it| it.status.conditions.get("Available").is_some());
    (is_reported.then_some(down.is_empty()), down.iter().filter_map(|it| it.since).min())
}

/// Returns the operators that are updating, in the order in which they started.
pub fn updating<'a>(facts: &Facts<'a>) -> Vec<(&'a Operator, &'a Condition)> {
    let updating = facts.platform_operators().iter().filter(|it| facts.version.is_some_and(|of| is_updating(it, of)));
    let mut updating: Vec<_> =
        updating.filter_map(|it| Some((*it, it.status.conditions.get("Progressing")?))).collect();
    updating.sort_by_key(|(_, progressing)| progressing.since);
    updating
}

/// Whether any operator is not updated, apart from `machine-config`, which waits for the control plane's nodes.
pub fn has_work_before_nodes(facts: &Facts) -> bool {
    let is_open = |it: &Operator| facts.version.is_some_and(|version| !is_updated(it, version));
    facts.platform_operators().iter().any(|it| is_open(it) && it.metadata.name != MACHINE_CONFIG)
}

/// Returns when an operator last reached its version.
///
/// The time of `Progressing` also changes with every later flap. Operators update in stages, so a time long after the
/// start of the current stage is taken to be a flap, and that start is used instead.
pub fn last_finish(facts: &Facts, version: &ClusterVersion, started: Option<Time>) -> Option<Time> {
    let failing = facts.condition("Failing").filter(|it| it.is_true());
    let waits = updating(facts).into_iter().map(|(_, progressing)| progressing).chain(failing);
    let waiting_since = waits.filter_map(|it| it.since).find(|since| Some(*since) >= started);
    let allowance = if has_work_before_nodes(facts) { STAGE_DURATION } else { TimeDelta::zero() };
    let updated = facts.platform_operators().iter().filter(|operator| is_updated(operator, version));
    let finishes = updated.filter_map(|operator| operator.finished_at());
    finishes.map(|at| waiting_since.filter(|since| at > *since + allowance).unwrap_or(at)).max()
}

fn is_updated(operator: &Operator, version: &ClusterVersion) -> bool {
    // In a multi-arch migration, all operators have the right version from the start, and `machine-config` ends last.
    let is_migrating = version.is_migrating() && operator.metadata.name == MACHINE_CONFIG;
    operator.version() == Some(&version.status.desired.version) && !is_migrating
}

fn is_updating(operator: &Operator, version: &ClusterVersion) -> bool {
    !is_updated(operator, version) && operator.status.conditions.is_true("Progressing")
}

pub fn counts(facts: &Facts) -> Option<Operators> {
    let (version, operators) = facts.version.zip(facts.operators.as_ref())?;
    let those = |test: &dyn Fn(&Operator) -> bool| count(operators.iter().filter(|operator| test(operator)));
    let is_available = |operator: &Operator| operator.status.conditions.is_true("Available");
    Some(Operators {
        total: those(&|_| true),
        updated: those(&|operator| is_updated(operator, version)),
        updating: those(&|operator| is_updating(operator, version)),
        waiting: those(&|operator| {
            !is_updated(operator, version) && operator.status.conditions.is_false("Progressing")
        }),
        unavailable: those(&|operator| !is_available(operator)),
        degraded: those(&|operator| is_available(operator) && operator.status.conditions.is_true("Degraded")),
    })
}

/// Estimates when the control plane will be done. This changes once a minute, and is in the past for a slow update.
pub fn estimate_end(facts: &Facts, now: &Now) -> Option<Time> {
    let version = facts.version.filter(|version| version.is_applying() && !version.is_migrating())?;
    let done = counts(facts).filter(|counts| counts.updated < counts.total)?;
    let start = version.latest()?.started_time?;
    let run = TimeDelta::minutes((now.time() - start).num_minutes().max(0));
    now.reached(start + run + TimeDelta::minutes(1));

    let elapsed = last_change(facts, version).filter(|last| *last > start).map_or(run, |last| last - start);
    let share = share_of_time(f64::from(done.updated) / f64::from(done.total));
    let whole = if done.updated > 0 && share > 0.0 && elapsed > TimeDelta::minutes(5) {
        elapsed.as_seconds_f64() / share
    } else {
        previous_duration(version).as_seconds_f64()
    };
    let left = whole - run.as_seconds_f64();
    let length =
        std::time::Duration::try_from_secs_f64(run.as_seconds_f64() + if left > 0.0 { left * 1.2 } else { left / 1.2 });
    Some(start + TimeDelta::from_std(length.ok()?).ok()?)
}

/// Returns when an operator last changed. Once only `machine-config` is left, the others just flap with each reboot.
fn last_change(facts: &Facts, version: &ClusterVersion) -> Option<Time> {
    let changed = |operator: &&Operator| operator.status.conditions.get("Progressing")?.since;
    let open: Vec<_> = facts.platform_operators().iter().filter(|operator| !is_updated(operator, version)).collect();
    match open[..] {
        [last] if last.metadata.name == MACHINE_CONFIG && is_updating(last, version) => changed(last),
        _ => facts.platform_operators().iter().filter_map(changed).max(),
    }
}

/// Maps the share of updated operators to the share of the update's time that has passed, with oc's fitted curve.
fn share_of_time(done: f64) -> f64 {
    let coefficients: &[f64] = match done {
        ..0.25 => &[-0.030_787_88, 2.628_86, -3.823_954],
        0.25..0.9 => &[0.185_121_5, 1.649_94, -4.676_898, 5.451_824, -2.125_286],
        _ => &[25_053.32, -107_394.3, 172_527.2, -123_107.0, 32_921.81],
    };
    coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * done + coefficient)
}

/// Returns how long the previous update took. The oldest history entry is the installation, so it is skipped.
fn previous_duration(version: &ClusterVersion) -> TimeDelta {
    let earlier = match &*version.status.history {
        [_, earlier @ .., _] => earlier.iter().find(|update| update.is_completed()),
        _ => None,
    };
    earlier.and_then(|update| Some(update.completion_time? - update.started_time?)).unwrap_or(TimeDelta::hours(1))
}
