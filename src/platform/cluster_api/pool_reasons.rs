//! Explains why a pool is not complete. Each message starts with a summary, and then names the pool and the Machine.

use std::fmt::Display;

use chrono::TimeDelta;

use super::machine::{Machine, Phase, SpecMatch, Step, blocked_pods, message_or_reason};
use super::objects::{PoolObject, Problem};
use super::pool::{CountSource, Pool};
use super::versions::or_unknown;
use super::view::ClusterView;
use super::{causes, codes, evidence};
use crate::model::{Code, Condition, Level, Now, Rank, Reason, Role, State, Text};
use crate::platform::wording::pluralize;

/// Preflight checks are repeated every few seconds, and their message outlives its cause for a while.
const ROUTINE_PREFLIGHT: TimeDelta = TimeDelta::minutes(5);

pub fn of(pool: &Pool, view: &ClusterView, now: &Now) -> Vec<Reason> {
    let is_paused = view.cluster.spec.paused || pool.paused_by().is_some();
    let mut reasons = Reasons { pool, is_paused, list: Vec::new() };
    // Most Machines give no reason, so they are filtered out once instead of in each rule.
    let is_notable = |machine: &&Machine| !machine.is_ready_on_spec() || remediation(machine).is_some();
    let notable: Vec<_> = pool.machines.iter().filter(is_notable).collect();
    reasons.of_spec();
    reasons.of_status(view);
    reasons.list.extend(blocked_scaling(pool, view, now).into_iter().chain(causes::of_pool(pool, view, now)));
    if !notable.is_empty() {
        reasons.of_deletions(&notable, now);
        reasons.of_health(&notable, now);
        reasons.of_versions(&notable);
    }
    // No step runs in a pool that a person holds, so that person's choice should be the first reason.

    if is_paused || pool.awaits_manual_deletion() {
        reasons.list.iter_mut().filter(|reason| reason.rank == Rank::Step).for_each(|reason| reason.rank = Rank::Note);
    }
    reasons.list
}

struct Reasons<'a> {
    pool: &'a Pool<'a>,
    is_paused: bool,
    list: Vec<Reason>,
}

/// The Machines that match a rule: how many there are, and the one that the message names.
struct Matches<'a> {
    first: &'a Machine<'a>,
    count: usize,
}

impl Matches<'_> {
    /// Returns a phrase such as `2 machines draining`.
    fn summary(&self, state: &str) -> String {
        format!("{} {state}", machines(self.count))
    }
}

fn matching<'a>(machines: &[&'a Machine<'a>], test: impl Fn(&Machine<'a>) -> bool) -> Option<Matches<'a>> {
    matching_by(machines, test, |_| ())
}

/// The message names the matching Machine with the lowest `key`.
fn matching_by<'a, K: Ord>(
    machines: &[&'a Machine<'a>],
    test: impl Fn(&Machine<'a>) -> bool,
    key: impl Fn(&Machine<'a>) -> K,
) -> Option<Matches<'a>> {
    let found = || machines.iter().filter(|machine| test(machine));
    Some(Matches { first: found().min_by_key(|machine| key(machine))?, count: found().count() })
}

fn machines(count: impl Display) -> String {
    pluralize(count, "machine")
}

fn remediation<'a>(machine: &Machine<'a>) -> Option<&'a Condition> {
    let health = machine.health();
    // A health check also flags a Machine whose Node a rollout has just deleted.
    let unhealthy = health.when_false("HealthCheckSucceeded").filter(|_| !machine.is_deleting());
    health.when_false("OwnerRemediated").or(unhealthy)
}

impl Reasons<'_> {
    fn add(&mut self, code: &Code, summary: impl Display) {
        self.list.push(code.because(format!("{summary} (pool {})", self.pool.name)));
    }

    fn add_for(&mut self, code: &Code, summary: impl Display, found: &Matches, quote: Option<&Text>) {
        self.list.push(code.because(self.message(summary, found, quote)));
    }

    fn message(&self, summary: impl Display, found: &Matches, quote: Option<&Text>) -> String {
        let quote = quote.map(|quote| format!(": {quote}")).unwrap_or_default();
        format!("{summary} ({}){quote}", self.location(found))
    }

    fn location(&self, found: &Matches) -> String {
        let others = if found.count > 1 { format!(" and {} more", found.count - 1) } else { String::new() };
        format!("pool {}, Machine {}{others}", self.pool.name, found.first.name())
    }

    fn of_spec(&mut self) {
        let pool = self.pool;
        if pool.is_deleting() {
            self.add(&codes::DELETING, "a pool is being deleted");
        }
        if let Some(field) = pool.paused_by() {
            self.add(&codes::PAUSED, format_args!("paused by {field}"));
        }
        let target = or_unknown(pool.target);
        if let Some((annotation, entry)) = pool.deferred_by() {
            let annotation = annotation.rsplit('/').next().unwrap_or_default();
            self.add(&codes::UPGRADE_DEFERRED, format_args!("{target} is deferred by {annotation} on {entry}"));
        } else if pool.awaits_target {
            self.add(&codes::UPGRADE_QUEUED, format_args!("waits for its turn to get {target}"));
        }
        if pool.is_rolling() && pool.replaces_on_delete() {
            self.add(&codes::ON_DELETE, "old machines stay until somebody deletes them");
        }
        if let Some(time) = pool.scheduled {
            self.add(&codes::ROLLOUT_SCHEDULED, format_args!("rollout set for {time}"));
        }
    }

    fn of_status(&mut self, view: &ClusterView) {
        let pool = self.pool;
        if pool.is_stale() {
            self.add(&codes::STATUS_STALE, "the controller has not seen the latest spec");
        }
        let has_old_machines =
            pool.machines.iter().any(Machine::is_outdated) || pool.count_source == CountSource::Counters;
        if pool.is_rolling() && pool.outdated_version.is_none() && !has_old_machines {
            match pool.rollout_condition() {
                Some(condition) => {
                    let words = message_or_reason(condition).unwrap_or(&condition.kind);
                    self.add(&codes::ROLLING_OUT, format_args!("a rollout is reported: {words}"));
                }
                None => self.add(&codes::ROLLING_OUT, "the pool has not regained its full size after its rollout"),
            }
        }
        if let Some(version) = pool.outdated_version {
            let wanted = or_unknown(pool.spec_version);
            self.add(&codes::VERSION_OUTDATED, format_args!("still reports {version}, not {wanted}"));
        }
        if pool.count_source == CountSource::Counters
            && pool.is_rolling()
            && !(pool.role == Role::ControlPlane && pool.has_old_version())
        {
            self.add(&codes::SPEC_OUTDATED, "its counters show machines on an old spec");
        }
        if matches!(pool.count_source, CountSource::VersionList | CountSource::Counters)
            && let Some((ready, total)) = pool.object.and_then(PoolObject::ready).zip(pool.total)
            && ready < total
        {
            self.add(&codes::MACHINE_NOT_READY, format_args!("{} not ready", machines(total - ready)));
        }
        if let Some((total, desired)) = pool.total.zip(pool.desired)
            && total != desired
            && !pool.is_rolling()
        {
            if pool.lacks_machines() && pool.object.and_then(PoolObject::replicas) == Some(desired) {
                self.add(&codes::SCALING, format_args!("it counts {}, and {total} in view", machines(desired)));
            } else {
                self.add(&codes::SCALING, format_args!("scaling from {total} to {}", machines(desired)));
            }
        }
        // In other states the missing objects are not what holds the cluster back.
        let rank = if view.state == State::Unknown { Rank::Late } else { Rank::Note };
        self.list.extend(evidence::missing_data(pool).map(|reason| reason.ranked(rank)));
    }

    fn of_deletions(&mut self, notable: &[&Machine], now: &Now) {
        for (step, code, doing) in [
            (Step::Budget, &codes::DRAIN_BLOCKED, ""),
            (Step::Drain, &codes::DRAINING, "draining"),
            (Step::Volumes, &codes::VOLUME_DETACH, "detaching volumes"),
            (Step::Hook, &codes::DELETE_HOOK, "held by a deletion hook"),
            (Step::Other, &codes::MACHINE_DELETING, "being deleted"),
        ] {
            let is_at_step = |machine: &Machine| matches!(machine.phase, Phase::Deleting(at, _) if at == step);
            let Some(found) = matching_by(notable, is_at_step, Machine::deleting_since) else { continue };
            let quote = found.first.explanation();

            self.list.push(match (found.first.phase, found.first.failed_deletion()) {
                (Phase::Deleting(Step::Budget, _), _) => {
                    let message = self.message(blocked_pods(quote.map_or("", Text::as_str)), &found, quote);
                    code.because(message).routine_for(Reason::ROUTINE_REFUSAL, found.first.deleting_since(), now)
                }
                (Phase::Deleting(Step::Drain, Some(condition)), _) if condition.reason() == "DrainingFailed" => {
                    let reason = code.overdue(self.message("a drain fails", &found, quote)).ranked(Rank::Error);
                    reason.routine_for(Reason::ROUTINE_ERROR, condition.since, now)
                }
                (Phase::Deleting(Step::Other, _), Some(problem)) => {
                    causes::reason(code, problem, self.location(&found), now)
                }
                _ => code.because(self.message(found.summary(doing), &found, quote)),
            });
        }
    }

    fn of_health(&mut self, notable: &[&Machine], now: &Now) {
        let is_replaced_anyway = |machine: &Machine| machine.has_old_spec() || self.pool.awaits_target;
        if let Some(found) = matching_by(notable, |machine| machine.phase == Phase::Failed, is_replaced_anyway) {
            let why = found.first.explanation().map_or("its phase is Failed", Text::as_str);
            let reason =
                codes::MACHINE_FAILED.because(self.message(format_args!("machine failed: {why}"), &found, None));
            self.list.push(if is_replaced_anyway(found.first) {
                Reason { level: Level::Warning, rank: Rank::Note, ..reason }
            } else {
                reason
            });
        }
        if let Some(found) = matching(notable, |machine| remediation(machine).is_some()) {
            let quote = remediation(found.first).and_then(message_or_reason);
            self.add_for(&codes::REMEDIATING, found.summary("found unhealthy"), &found, quote);
        }
        let worst = |machine: &Machine| (!machine.problem().is_some_and(Problem::is_error), machine.object.created());
        if let Some(found) = matching_by(notable, |machine| machine.phase == Phase::Provisioning, worst) {
            self.add_unready(&codes::MACHINE_PROVISIONING, ["provisioning", "without a node"], &found, now);
        }
        if let Some(found) = matching_by(notable, |machine| matches!(machine.phase, Phase::NotReady(_)), worst) {
            self.add_unready(&codes::MACHINE_NOT_READY, ["joining", "not ready"], &found, now);
        }
    }

    /// Every new Machine is unready at first, so this is a normal step until it is late or its provider reports an
    /// error.
    fn add_unready(&mut self, code: &Code, [coming, late]: [&str; 2], found: &Matches, now: &Now) {
        let (is_young, quote) = (found.first.is_young(now), found.first.explanation());
        let error = found.first.problem().filter(|problem| problem.is_error() && (!is_young || problem.is_explicit));
        self.list.push(match error {
            Some(problem) => causes::reason(code, problem, self.location(found), now),
            None if is_young || (self.is_paused && found.first.phase == Phase::Provisioning) => {
                let message = self.message(found.summary(coming), found, quote);
                Reason { level: Level::Info, rank: Rank::Step, cause: coming.into(), ..code.because(message) }
            }
            None => code.overdue(self.message(found.summary(late), found, quote)),
        });
    }

    fn of_versions(&mut self, notable: &[&Machine]) {
        if let Some(found) = matching(notable, |machine| machine.in_place_update.is_some()) {
            let quote = found.first.in_place_update.and_then(message_or_reason);
            self.add_for(&codes::IN_PLACE_UPDATING, found.summary("updating in place"), &found, quote);
        }
        let is_mismatched = |machine: &Machine| {
            machine.wrong_kubelet && !machine.has_old_version() && machine.in_place_update.is_none()
        };
        if let Some(found) = matching(notable, is_mismatched) {
            let object = found.first.object;
            let (runs, asked) = (or_unknown(object.version()), or_unknown(object.spec.version.as_ref()));
            self.add_for(&codes::KUBELET_MISMATCH, format_args!("kubelet is {runs}, not {asked}"), &found, None);
        }
        if let Some(found) = matching(notable, Machine::has_old_version) {
            let summary = format!("{} still on {}", machines(found.count), or_unknown(found.first.object.version()));
            self.add_for(&codes::VERSION_OUTDATED, summary, &found, None);
        }
        if let Some(found) =
            matching(notable, |machine| machine.spec_match == SpecMatch::OldSpec && !machine.has_old_version())
        {
            let quote = found.first.health().when_false("UpToDate").and_then(message_or_reason);
            self.add_for(&codes::SPEC_OUTDATED, found.summary("on an old spec"), &found, quote);
        }
    }
}

fn blocked_scaling(pool: &Pool, view: &ClusterView, now: &Now) -> Option<Reason> {
    let blocked = pool.object.iter().chain(&pool.sets).find_map(|object| {
        let health = &object.status.health;
        let mut scaling = ["ScalingUp", "ScalingDown"].into_iter().filter_map(|kind| health.when_true(kind));
        let preflight = || health.when_false("MachinesCreated").filter(|old| old.reason() == "PreflightCheckFailed");
        scaling.find(|condition| condition.message().contains("is blocked")).or_else(preflight)
    })?;
    // A control plane reports this at each step of a healthy rollout, while it waits for a Machine to join or leave.
    if pool.role == Role::ControlPlane && pool.has_machine_in_transit(now) {
        return None;
    }
    let message = format!("scaling is blocked (pool {}): {}", pool.name, message_or_reason(blocked)?);
    let reason = codes::SCALING_BLOCKED.because(message);
    let control_plane = view.control_plane().filter(|_| pool.role == Role::Worker);
    // Preflight checks make workers wait while the control plane changes, which is expected.
    if view.state == State::Creating || control_plane.is_some_and(|it| it.complete() == Some(false)) {
        return Some(Reason { level: Level::Info, rank: Rank::Note, ..reason });
    }
    let machines = control_plane.iter().flat_map(|pool| &pool.machines);
    let settled = machines.filter_map(Machine::done_at).max().max(control_plane.and_then(Pool::rollout_ended));
    Some(reason.routine_for(ROUTINE_PREFLIGHT, blocked.since.map(|since| since.max(settled.unwrap_or(since))), now))
}
