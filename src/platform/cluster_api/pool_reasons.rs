//! Why a pool is not complete. Each message leads with the essence, then names the pool and the Machine.

use std::fmt::{Display, Write};

use super::codes;
use super::machine::{Fit, Life, Machine, Step, blocked_pods, words_of};
use super::objects::PoolObject;
use super::pool::{Basis, Gap, Pool};
use super::versions::or_unknown;
use crate::model::{Code, Condition, Level, NOT_VISIBLE, Now, Reason, Role, Text};
use crate::platform::wording::counted;

/// In the order of [`codes::ALL`].
pub fn of(pool: &Pool, now: &Now) -> Vec<Reason> {
    let mut reasons = Reasons { pool, found: Vec::new() };
    // Most Machines of a fleet have nothing to say, so they are passed over once and not by each rule.
    let notable: Vec<&Machine> =
        pool.machines.iter().filter(|machine| !machine.is_settled() || remediation(machine).is_some()).collect();
    reasons.of_spec();
    reasons.of_status(now);
    if !notable.is_empty() {
        reasons.of_deletions(&notable);
        reasons.of_health(&notable, now);
        reasons.of_versions(&notable);
    }
    crate::model::sort_reasons(&mut reasons.found, codes::ALL);
    reasons.found
}

struct Reasons<'a> {
    pool: &'a Pool<'a>,
    found: Vec<Reason>,
}

/// The Machines that a rule holds for.
struct Hit<'a> {
    first: &'a Machine<'a>,
    count: usize,
}

fn hit<'a>(machines: &[&'a Machine<'a>], test: impl Fn(&Machine<'a>) -> bool) -> Option<Hit<'a>> {
    let mut found = machines.iter().filter(|machine| test(machine));
    Some(Hit { first: found.next()?, count: found.count() + 1 })
}

fn machines(count: impl Display) -> String {
    counted(count, "machine")
}

fn remediation<'a>(machine: &Machine<'a>) -> Option<&'a Condition> {
    let health = &machine.object.status.health;
    health.when_false("OwnerRemediated").or_else(|| health.when_false("HealthCheckSucceeded"))
}

impl Reasons<'_> {
    fn add(&mut self, code: &Code, essence: impl Display) {
        self.found.push(code.because(format!("{essence} (pool {})", self.pool.name)));
    }

    fn add_hit(&mut self, code: &Code, essence: impl Display, hit: &Hit, quote: Option<&Text>) {
        let mut message = format!("{essence} (pool {}, Machine {}", self.pool.name, hit.first.name());
        // Writing to a string cannot fail.
        let _ = if hit.count > 1 { write!(message, " and {} more)", hit.count - 1) } else { write!(message, ")") };
        message.extend(quote.into_iter().flat_map(|quote| [": ", quote]));
        self.found.push(code.because(message));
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
        } else if pool.waiting {
            self.add(&codes::UPGRADE_QUEUED, format_args!("waits for its turn to get {target}"));
        }
        if pool.is_rolling() && pool.object.is_some_and(PoolObject::replaces_on_delete) {
            self.add(&codes::ON_DELETE, "old machines stay until somebody deletes them");
        }
        if let Some(time) = pool.scheduled {
            self.add(&codes::ROLLOUT_SCHEDULED, format_args!("rollout set for {time}"));
        }
    }

    fn of_status(&mut self, now: &Now) {
        let pool = self.pool;
        if let Some(message) = blocked_scaling(pool, now) {
            self.found
                .push(codes::SCALING_BLOCKED.because(format!("scaling is blocked (pool {}): {message}", pool.name)));
        }
        if pool.is_stale() {
            self.add(&codes::STATUS_STALE, "the controller has not seen the latest spec");
        }
        if let Some(version) = pool.lagging {
            self.add(&codes::VERSION_OUTDATED, format_args!("still reports {version}, not {}", or_unknown(pool.own)));
        }
        if pool.basis == Basis::Counters
            && pool.is_rolling()
            && !(pool.role == Role::ControlPlane && pool.has_old_version())
        {
            self.add(&codes::SPEC_OUTDATED, "its counters show machines on an old spec");
        }
        if matches!(pool.basis, Basis::VersionList | Basis::Counters)
            && let Some((ready, total)) = pool.object.and_then(PoolObject::ready).zip(pool.total)
            && ready < total
        {
            self.add(&codes::MACHINE_NOT_READY, format_args!("{} not ready", machines(total - ready)));
        }
        if let Some((total, desired)) = pool.total.zip(pool.desired)
            && total != desired
            && !pool.is_rolling()
        {
            self.add(&codes::SCALING, format_args!("scaling from {total} to {}", machines(desired)));
        }
        match pool.gap {
            Some(Gap::Object) if pool.role == Role::ControlPlane => {
                self.add(&NOT_VISIBLE, "the control plane's object is not in view");
            }
            Some(Gap::Object) => self.add(&NOT_VISIBLE, "a topology entry's object is not in view"),
            Some(Gap::Machines) => self.add(&NOT_VISIBLE, "Machines cannot be listed"),
            Some(Gap::Version) => self.add(&codes::VERSION_UNKNOWN, "nothing reports which version runs"),
            Some(Gap::Unreadable(text)) => self.add(&codes::VERSION_UNKNOWN, format_args!("`{text}` is no version")),
            None => {}
        }
    }

    fn of_deletions(&mut self, notable: &[&Machine]) {
        for (step, code, doing) in [
            (Step::Budget, &codes::DRAIN_BLOCKED, ""),
            (Step::Drain, &codes::DRAINING, "draining"),
            (Step::Volumes, &codes::VOLUME_DETACH, "detaching volumes"),
            (Step::Hook, &codes::DELETE_HOOK, "held by a deletion hook"),
            (Step::Other, &codes::MACHINE_DELETING, "being deleted"),
        ] {
            let is_at_step = |machine: &Machine| matches!(machine.life, Life::Deleting(at, _) if at == step);
            let Some(hit) = hit(notable, is_at_step) else { continue };
            let quote = hit.first.explanation();
            let essence = match quote.filter(|_| step == Step::Budget) {
                Some(message) => blocked_pods(message),
                None => format!("{} {doing}", machines(hit.count)),
            };
            self.add_hit(code, essence, &hit, quote);
        }
    }

    fn of_health(&mut self, notable: &[&Machine], now: &Now) {
        if let Some(hit) = hit(notable, |machine| machine.life == Life::Failed) {
            let why = hit.first.explanation().map_or("its phase is Failed", Text::as_str);
            self.add_hit(&codes::MACHINE_FAILED, format_args!("machine failed: {why}"), &hit, None);
        }
        if let Some(hit) = hit(notable, |machine| remediation(machine).is_some()) {
            let quote = remediation(hit.first).and_then(words_of);
            self.add_hit(&codes::REMEDIATING, format_args!("{} found unhealthy", machines(hit.count)), &hit, quote);
        }
        if let Some(hit) = hit(notable, |machine| machine.life == Life::Provisioning) {
            let essence = format!("{} provisioning", machines(hit.count));
            self.add_hit(&codes::MACHINE_PROVISIONING, essence, &hit, hit.first.explanation());
        }
        let is_unready = |machine: &Machine| matches!(machine.life, Life::NotReady(_));
        if let Some(hit) = hit(notable, is_unready) {
            let are_joining = notable.iter().filter(|machine| is_unready(machine)).all(|machine| machine.is_young(now));
            let essence = format!("{} {}", machines(hit.count), if are_joining { "joining" } else { "not ready" });
            self.add_hit(&codes::MACHINE_NOT_READY, essence, &hit, hit.first.explanation());
            // Every new node is unready for a moment, which is no cause for a warning.
            if let Some(reason) = self.found.last_mut().filter(|_| are_joining) {
                reason.level = Level::Info;
            }
        }
    }

    fn of_versions(&mut self, notable: &[&Machine]) {
        if let Some(hit) = hit(notable, |machine| machine.in_place.is_some()) {
            let essence = format!("{} updating in place", machines(hit.count));
            self.add_hit(&codes::IN_PLACE_UPDATING, essence, &hit, hit.first.in_place.and_then(words_of));
        }
        let is_mismatched =
            |machine: &Machine| machine.wrong_kubelet && !machine.has_old_version() && machine.in_place.is_none();
        if let Some(hit) = hit(notable, is_mismatched) {
            let object = hit.first.object;
            let (runs, asked) = (or_unknown(object.version()), or_unknown(object.spec.version.as_ref()));
            self.add_hit(&codes::KUBELET_MISMATCH, format_args!("kubelet is {runs}, not {asked}"), &hit, None);
        }
        if let Some(hit) = hit(notable, Machine::has_old_version) {
            let essence = format!("{} still on {}", machines(hit.count), or_unknown(hit.first.object.version()));
            self.add_hit(&codes::VERSION_OUTDATED, essence, &hit, None);
        }
        if let Some(hit) = hit(notable, |machine| machine.fit == Fit::OldSpec && !machine.has_old_version()) {
            let quote = hit.first.object.status.health.when_false("UpToDate").and_then(words_of);
            self.add_hit(&codes::SPEC_OUTDATED, format_args!("{} on an old spec", machines(hit.count)), &hit, quote);
        }
    }
}

fn blocked_scaling<'a>(pool: &Pool<'a>, now: &Now) -> Option<&'a Text> {
    let blocked = pool.object.iter().chain(&pool.sets).find_map(|object| {
        let health = &object.status.health;
        let mut scaling = ["ScalingUp", "ScalingDown"].into_iter().filter_map(|kind| health.when_true(kind));
        let preflight = || health.when_false("MachinesCreated").filter(|old| old.reason() == "PreflightCheckFailed");
        scaling.find(|condition| condition.message().contains("is blocked")).or_else(preflight)
    })?;
    // A control plane says so at each step of a healthy rollout, while it waits for the Machine in hand.
    let is_in_hand = |machine: &Machine| machine.is_deleting() || machine.is_young(now);
    words_of(blocked).filter(|_| pool.role == Role::Worker || !pool.machines.iter().any(is_in_hand))
}
