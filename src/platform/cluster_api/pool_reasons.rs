//! Why a pool is not complete. Each message leads with the essence, then names the pool and the Machine.

use std::fmt::Display;

use chrono::TimeDelta;

use super::machine::{Machine, Phase, SpecMatch, Step, blocked_pods, message_or_reason};
use super::objects::{PoolObject, Problem};
use super::pool::{CountSource, MissingData, Pool};
use super::survey::ClusterView;
use super::versions::or_unknown;
use super::{causes, codes};
use crate::model::{Code, Condition, Level, NOT_VISIBLE, Now, Rank, Reason, Role, State, Text, VERSION_UNKNOWN};
use crate::platform::wording::pluralize;

/// Preflight checks are repeated every few seconds, and their message outlives its cause for a while.
const ROUTINE_PREFLIGHT: TimeDelta = TimeDelta::minutes(5);

pub fn of(pool: &Pool, survey: &ClusterView, now: &Now) -> Vec<Reason> {
    let is_paused = survey.cluster.spec.paused || pool.paused_by().is_some();
    let mut reasons = Reasons { pool, is_paused, found: Vec::new() };
    // Most Machines of a fleet have nothing to say, so they are passed over once and not by each rule.
    let notable: Vec<&Machine> = pool
        .machines
        .iter()
        .filter(|machine| !machine.is_ready_and_current() || remediation(machine).is_some())
        .collect();
    reasons.of_spec();
    reasons.of_status(survey);
    reasons.found.extend(blocked_scaling(pool, survey, now).into_iter().chain(causes::of_pool(pool, survey, now)));
    if !notable.is_empty() {
        reasons.of_deletions(&notable, now);
        reasons.of_health(&notable, now);
        reasons.of_versions(&notable);
    }
    // No step runs in a pool that a person holds, so the choice comes first.
    let is_idle = || pool.machines.iter().all(|machine| machine.phase == Phase::Ready);
    if is_paused || (pool.object.is_some_and(PoolObject::replaces_on_delete) && is_idle()) {
        reasons.found.iter_mut().filter(|reason| reason.rank == Rank::Step).for_each(|reason| reason.rank = Rank::Note);
    }
    reasons.found
}

/// Why it cannot be told whether the pool is complete.
pub fn missing_data(pool: &Pool) -> Option<Reason> {
    let (code, summary) = match pool.missing_data? {
        MissingData::ObjectNotVisible if pool.role == Role::ControlPlane => {
            (&NOT_VISIBLE, "the control plane's object is not in view".into())
        }
        MissingData::ObjectNotVisible => (&NOT_VISIBLE, "a topology entry's object is not in view".into()),
        MissingData::NotCreated => (&codes::STATUS_STALE, "the topology controller has not created it yet".into()),
        MissingData::MachinesNotVisible => (&NOT_VISIBLE, "Machines cannot be listed".into()),
        MissingData::NoVersion => (&VERSION_UNKNOWN, "nothing reports which version runs".into()),
        MissingData::InvalidVersion(text) => (&VERSION_UNKNOWN, format!("`{text}` is not a version")),
    };
    Some(code.because(format!("{summary} (pool {})", pool.name)))
}

struct Reasons<'a> {
    pool: &'a Pool<'a>,
    is_paused: bool,
    found: Vec<Reason>,
}

/// The Machines that a rule holds for.
struct Matches<'a> {
    first: &'a Machine<'a>,
    count: usize,
}

fn hit<'a>(machines: &[&'a Machine<'a>], test: impl Fn(&Machine<'a>) -> bool) -> Option<Matches<'a>> {
    matching_by(machines, test, |_| ())
}

/// The Machine with the lowest `key` stands for the others.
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
    let health = &machine.object.status.health;
    // A health check also finds fault with a Machine whose Node a rollout has just deleted.
    let unhealthy = health.when_false("HealthCheckSucceeded").filter(|_| !machine.is_deleting());
    health.when_false("OwnerRemediated").or(unhealthy)
}

impl Reasons<'_> {
    fn add(&mut self, code: &Code, summary: impl Display) {
        self.found.push(code.because(format!("{summary} (pool {})", self.pool.name)));
    }

    fn add_for_machines(&mut self, code: &Code, summary: impl Display, hit: &Matches, quote: Option<&Text>) {
        self.found.push(code.because(self.message(summary, hit, quote)));
    }

    fn message(&self, summary: impl Display, hit: &Matches, quote: Option<&Text>) -> String {
        let quote = quote.map(|quote| format!(": {quote}")).unwrap_or_default();
        format!("{summary} ({}){quote}", self.place(hit))
    }

    fn place(&self, hit: &Matches) -> String {
        let others = if hit.count > 1 { format!(" and {} more", hit.count - 1) } else { String::new() };
        format!("pool {}, Machine {}{others}", self.pool.name, hit.first.name())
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
        if pool.is_rolling() && pool.object.is_some_and(PoolObject::replaces_on_delete) {
            self.add(&codes::ON_DELETE, "old machines stay until somebody deletes them");
        }
        if let Some(time) = pool.scheduled {
            self.add(&codes::ROLLOUT_SCHEDULED, format_args!("rollout set for {time}"));
        }
    }

    fn of_status(&mut self, survey: &ClusterView) {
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
                None => self.add(&codes::ROLLING_OUT, "the pool is not whole again after its rollout"),
            }
        }
        if let Some(version) = pool.outdated_version {
            self.add(
                &codes::VERSION_OUTDATED,
                format_args!("still reports {version}, not {}", or_unknown(pool.spec_version)),
            );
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
        let rank = if survey.state == State::Unknown { Rank::Late } else { Rank::Note };
        self.found.extend(missing_data(pool).map(|reason| reason.ranked(rank)));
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
            let Some(hit) = matching_by(notable, is_at_step, Machine::deleting_since) else { continue };
            let quote = hit.first.explanation();
            let summary = format!("{} {doing}", machines(hit.count));
            self.found.push(match (hit.first.phase, hit.first.failed_deletion()) {
                (Phase::Deleting(Step::Budget, _), _) => {
                    let message = self.message(blocked_pods(quote.map_or("", Text::as_str)), &hit, quote);
                    code.because(message).routine_for(Reason::ROUTINE_REFUSAL, hit.first.deleting_since(), now)
                }
                (Phase::Deleting(Step::Drain, Some(condition)), _) if condition.reason() == "DrainingFailed" => {
                    let reason = code.overdue(self.message("a drain fails", &hit, quote)).ranked(Rank::Error);
                    reason.routine_for(Reason::ROUTINE_ERROR, condition.since, now)
                }
                (Phase::Deleting(Step::Other, _), Some(problem)) => {
                    causes::reason(code, problem, self.place(&hit), now)
                }
                _ => code.because(self.message(summary, &hit, quote)),
            });
        }
    }

    fn of_health(&mut self, notable: &[&Machine], now: &Now) {
        let is_replaced_anyway = |machine: &Machine| machine.has_old_spec() || self.pool.awaits_target;
        if let Some(hit) = matching_by(notable, |machine| machine.phase == Phase::Failed, is_replaced_anyway) {
            let why = hit.first.explanation().map_or("its phase is Failed", Text::as_str);
            let reason = codes::MACHINE_FAILED.because(self.message(format_args!("machine failed: {why}"), &hit, None));
            self.found.push(if is_replaced_anyway(hit.first) {
                Reason { level: Level::Warning, rank: Rank::Note, ..reason }
            } else {
                reason
            });
        }
        if let Some(hit) = hit(notable, |machine| remediation(machine).is_some()) {
            let quote = remediation(hit.first).and_then(message_or_reason);
            self.add_for_machines(
                &codes::REMEDIATING,
                format_args!("{} found unhealthy", machines(hit.count)),
                &hit,
                quote,
            );
        }
        let worst = |machine: &Machine| (!machine.problem().is_some_and(Problem::is_error), machine.object.created());
        if let Some(hit) = matching_by(notable, |machine| machine.phase == Phase::Provisioning, worst) {
            self.add_unready(&codes::MACHINE_PROVISIONING, ["provisioning", "without a node"], &hit, now);
        }
        if let Some(hit) = matching_by(notable, |machine| matches!(machine.phase, Phase::NotReady(_)), worst) {
            self.add_unready(&codes::MACHINE_NOT_READY, ["joining", "not ready"], &hit, now);
        }
    }

    /// Every new Machine is unready for a while, so it is a step until it is late or its provider reports an error.
    fn add_unready(&mut self, code: &Code, [coming, late]: [&str; 2], hit: &Matches, now: &Now) {
        let (is_young, quote) = (hit.first.is_young(now), hit.first.explanation());
        let error = hit.first.problem().filter(|problem| problem.is_error() && (!is_young || problem.is_explicit));
        self.found.push(match error {
            Some(problem) => causes::reason(code, problem, self.place(hit), now),
            None if is_young || (self.is_paused && hit.first.phase == Phase::Provisioning) => {
                let message = self.message(format_args!("{} {coming}", machines(hit.count)), hit, quote);
                Reason { level: Level::Info, rank: Rank::Step, cause: coming.into(), ..code.because(message) }
            }
            None => code.overdue(self.message(format_args!("{} {late}", machines(hit.count)), hit, quote)),
        });
    }

    fn of_versions(&mut self, notable: &[&Machine]) {
        if let Some(hit) = hit(notable, |machine| machine.in_place_update.is_some()) {
            let summary = format!("{} updating in place", machines(hit.count));
            self.add_for_machines(
                &codes::IN_PLACE_UPDATING,
                summary,
                &hit,
                hit.first.in_place_update.and_then(message_or_reason),
            );
        }
        let is_mismatched = |machine: &Machine| {
            machine.wrong_kubelet && !machine.has_old_version() && machine.in_place_update.is_none()
        };
        if let Some(hit) = hit(notable, is_mismatched) {
            let object = hit.first.object;
            let (runs, asked) = (or_unknown(object.version()), or_unknown(object.spec.version.as_ref()));
            self.add_for_machines(&codes::KUBELET_MISMATCH, format_args!("kubelet is {runs}, not {asked}"), &hit, None);
        }
        if let Some(hit) = hit(notable, Machine::has_old_version) {
            let summary = format!("{} still on {}", machines(hit.count), or_unknown(hit.first.object.version()));
            self.add_for_machines(&codes::VERSION_OUTDATED, summary, &hit, None);
        }
        if let Some(hit) =
            hit(notable, |machine| machine.spec_match == SpecMatch::OldSpec && !machine.has_old_version())
        {
            let quote = hit.first.object.status.health.when_false("UpToDate").and_then(message_or_reason);
            self.add_for_machines(
                &codes::SPEC_OUTDATED,
                format_args!("{} on an old spec", machines(hit.count)),
                &hit,
                quote,
            );
        }
    }
}

fn blocked_scaling(pool: &Pool, survey: &ClusterView, now: &Now) -> Option<Reason> {
    let blocked = pool.object.iter().chain(&pool.sets).find_map(|object| {
        let health = &object.status.health;
        let mut scaling = ["ScalingUp", "ScalingDown"].into_iter().filter_map(|kind| health.when_true(kind));
        let preflight = || health.when_false("MachinesCreated").filter(|old| old.reason() == "PreflightCheckFailed");
        scaling.find(|condition| condition.message().contains("is blocked")).or_else(preflight)
    })?;
    // A control plane says so at each step of a sound rollout, while it waits for a Machine to come or go.
    if pool.role == Role::ControlPlane && pool.has_machine_in_transit(now) {
        return None;
    }
    let message = format!("scaling is blocked (pool {}): {}", pool.name, message_or_reason(blocked)?);
    let reason = codes::SCALING_BLOCKED.because(message);
    let control_plane = survey.control_plane().filter(|_| pool.role == Role::Worker);
    // Preflight checks make workers wait while the control plane changes. That is their turn, and no fault.
    if survey.state == State::Creating || control_plane.is_some_and(|it| it.complete() == Some(false)) {
        return Some(Reason { level: Level::Info, rank: Rank::Note, ..reason });
    }
    let machines = control_plane.iter().flat_map(|pool| &pool.machines);
    let settled = machines.filter_map(Machine::done_at).max().max(control_plane.and_then(Pool::rollout_ended));
    Some(reason.routine_for(ROUTINE_PREFLIGHT, blocked.since.map(|since| since.max(settled.unwrap_or(since))), now))
}
