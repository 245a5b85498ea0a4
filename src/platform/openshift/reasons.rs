//! Every reason whose rule holds, whatever the state.

use chrono::TimeDelta;

use super::codes;
use super::facts::Facts;
use super::node::Phase as NodePhase;
use super::operators;
use super::pools::Judged;
use super::state::Basis;
use super::upgrade_config::{Phase, UpgradeConfig};
use crate::model::{Code, Condition, Level, NOT_VISIBLE, Now, Reason, State, Text, Time, span};
use crate::platform::wording::{counted, sentence};

/// Operators come and go for moments whenever a node reboots.
const OPERATOR_GRACE: TimeDelta = TimeDelta::minutes(5);
/// Two passes of the managed-upgrade-operator.
const START_GRACE: TimeDelta = TimeDelta::minutes(10);

struct Reasons(Vec<Reason>);

impl Reasons {
    fn add(&mut self, code: &Code, messages: impl IntoIterator<Item = String>) {
        self.0.extend(messages.into_iter().map(|message| code.because(message)));
    }
}

pub fn all(facts: &Facts, pools: &[Judged], basis: Basis, guess: Option<Time>, now: &Now) -> Vec<Reason> {
    let mut reasons = Reasons(Vec::new());
    of_health(&mut reasons, facts, basis, now);
    of_release(&mut reasons, facts, basis, guess, now);
    of_config(&mut reasons, facts, now);
    of_pools(&mut reasons, pools, basis);
    reasons.0
}

fn of_health(reasons: &mut Reasons, facts: &Facts, basis: Basis, now: &Now) {
    let failing = facts.condition("Failing").filter(|failing| failing.is_true() || failing.status == "Unknown");
    reasons.add(&codes::CLUSTER_VERSION_FAILING, failing.map(|it| explained("failing", it)));
    let has_lasted = |condition: &&Condition| condition.since.is_none_or(|since| now.reached(since + OPERATOR_GRACE));
    for operator in facts.platform_operators() {
        let (name, conditions) = (&operator.metadata.name, &operator.status.conditions);
        let unavailable = conditions.get("Available").filter(|it| it.is_false()).filter(has_lasted);
        let degraded = conditions.get("Degraded").filter(|it| it.is_true()).filter(has_lasted);
        reasons
            .add(&codes::OPERATOR_UNAVAILABLE, unavailable.map(|it| explained(&format!("{name} is unavailable"), it)));
        reasons.add(&codes::OPERATOR_DEGRADED, degraded.map(|it| explained(&format!("{name} is degraded"), it)));
    }
    // These hold nothing back once the operators have been through.
    if basis != Basis::Applying {
        for reason in &mut reasons.0 {
            reason.level = Level::Warning;
        }
    }
}

fn of_release(reasons: &mut Reasons, facts: &Facts, basis: Basis, guess: Option<Time>, now: &Now) {
    let target = facts.pool_target().map_or("a release", Text::as_str);
    let refused = facts.condition("ReleaseAccepted").filter(|accepted| accepted.is_false());
    reasons.add(&codes::RELEASE_NOT_ACCEPTED, refused.map(|it| explained("release not accepted", it)));
    reasons.add(&codes::INSTALLING, (basis == Basis::Installing).then(|| format!("installing {target}")));
    reasons.add(
        &codes::MULTI_ARCH_MIGRATION,
        facts.is_migrating().then(|| format!("moving to the multi-architecture image of {target}")),
    );
    if basis == Basis::Applying {
        reasons.add(&codes::CONTROL_PLANE_UPDATING, [control_plane(facts, target, guess, now)]);
        let previous =
            facts.version.and_then(|version| version.status.history.get(1)).filter(|it| it.state == "Partial");
        reasons.add(
            &codes::PREVIOUS_UPDATE_PARTIAL,
            previous.map(|it| format!("the update to {} was left unfinished", it.version)),
        );
    }
    let requested =
        facts.version.and_then(|version| version.requested().map(|it| it.version.present().unwrap_or(&it.image)));
    reasons.add(&codes::UPDATE_REQUESTED, requested.map(|release| format!("{release} is requested, not yet accepted")));
    let silent = if facts.version.is_some() {
        "the ClusterVersion has no history"
    } else {
        "the UpgradeConfig's phase is not known"
    };
    reasons.add(
        &codes::NO_STATUS,
        matches!(basis, Basis::NoHistory | Basis::ConfigAlone(Phase::Unlisted)).then(|| silent.into()),
    );
}

fn control_plane(facts: &Facts, target: &str, guess: Option<Time>, now: &Now) -> String {
    let Some((version, counts)) = facts.version.zip(operators::counts(facts)) else {
        return format!("control plane updating to {target}");
    };
    let updating = facts.platform_operators().iter().filter(|operator| operators::is_updating(operator, version));
    let names: Vec<_> = updating.take(3).map(|operator| operator.metadata.name.as_str()).collect();
    let at = if names.is_empty() { String::new() } else { format!(", now {}", names.join(", ")) };
    let pace = match guess {
        Some(end) if now.passed(end + TimeDelta::minutes(10)) => "; far slower than oc's guess",
        Some(end) if now.passed(end) => "; slower than oc's guess",
        _ => "",
    };
    format!("operators {}/{}{at}{pace}", counts.updated, counts.total)
}

fn of_config(reasons: &mut Reasons, facts: &Facts, now: &Now) {
    let ignored = facts.all_configs.iter().filter(|config| !config.is_managed());
    reasons.add(
        &codes::UPGRADE_CONFIG_IGNORED,
        ignored.map(|it| format!("the operator ignores UpgradeConfig {}", it.metadata.name)),
    );
    let Some(config) = facts.config else { return };
    let goal = config.goal();
    reasons.add(
        &codes::UPGRADE_CONFIG_STALE,
        facts.has_stale_config().then(|| format!("the UpgradeConfig for {goal} is outdated")),
    );
    reasons.add(
        &codes::VERSION_NOT_OFFERED,
        facts.unoffered().map(|it| format!("{it} is not offered in {}", config.spec.desired.channel)),
    );
    reasons.add(&codes::NOT_UPGRADEABLE, facts.bar().map(|it| explained("minor upgrades are barred", it)));
    let step = config.current_step().map(|step| sentence(&step.kind, step.message()));
    match config.phase() {
        Phase::Failed if !facts.has_stale_config() => {
            let message =
                step.map_or_else(|| format!("the upgrade to {goal} failed"), |step| format!("failed at {step}"));
            reasons.add(&codes::UPGRADE_FAILED, [message]);
        }
        Phase::Waiting if !facts.has_stale_config() => {
            reasons.add(&codes::INVALID_UPGRADE_CONFIG, config.defect());
            reasons.0.extend(config.upgrade_at().map(|at| {
                if now.passed(at + START_GRACE) {
                    codes::UPGRADE_OVERDUE.because(format!("overdue: {goal} was due at {at}"))
                } else {
                    codes::UPGRADE_SCHEDULED.because(format!("scheduled for {at}; {}", terms(config).join("; ")))
                }
            }));
        }
        Phase::Upgrading => {
            reasons.add(
                &codes::STEP_IN_PROGRESS,
                [step.map_or_else(|| format!("upgrading to {goal}"), |step| format!("step {step}"))],
            );
            reasons.0.extend(late_start(facts, config, now));
        }
        _ => {}
    }
}

fn late_start(facts: &Facts, config: &UpgradeConfig, now: &Now) -> Option<Reason> {
    let started = config.started().filter(|_| config.spec.flavour == "OSD" && !facts.has_commenced())?;
    let is_over = |limit: &TimeDelta| now.passed(started + *limit);
    let at = config.current_step().map(|step| format!(", held at {}", step.kind)).unwrap_or_default();
    match (facts.settings().time_out().filter(is_over), facts.settings().delay_trigger().filter(is_over)) {
        (Some(limit), _) => {
            Some(codes::UPGRADE_WINDOW_MISSED.because(format!("about to fail: not commenced in {}{at}", span(limit))))
        }
        (None, Some(limit)) => Some(codes::START_DELAYED.because(format!("not commenced after {}{at}", span(limit)))),
        (None, None) => None,
    }
}

/// How the operator will treat the workers.
pub fn terms(config: &UpgradeConfig) -> Vec<String> {
    let spare = if config.spec.capacity_reservation {
        "a spare worker per zone is added"
    } else {
        "no spare workers are added"
    };
    let forced = config
        .spec
        .drain_timeout
        .map(|minutes| format!("disruption budgets are overridden after {minutes}m of extra draining"));
    forced.into_iter().chain([spare.into()]).collect()
}

fn of_pools(reasons: &mut Reasons, pools: &[Judged], basis: Basis) {
    for Judged { pool, object, lacks_nodes, .. } in pools {
        let (name, is_open) = (&pool.name, pool.complete == Some(false));
        let degraded = pool.machines.iter().filter(|machine| NodePhase::Degraded.describes(machine)).count();
        let counts = format!("{}/{}", pool.updated.unwrap_or(0), pool.total.unwrap_or(0));
        reasons.add(
            &codes::POOL_DEGRADED,
            (degraded > 0).then(|| format!("{name}: {} degraded", counted(degraded, "node"))),
        );
        reasons.add(&codes::POOL_PAUSED, (is_open && pool.held).then(|| format!("{name} is paused at {counts}")));
        reasons.add(&codes::POOL_OUTDATED, is_open.then(|| format!("{name}: {counts} nodes updated")));
        let (done, all) = (object.status.updated_machine_count, object.status.machine_count.unwrap_or(0));
        reasons.add(
            &codes::CONFIG_ROLLOUT,
            (!is_open && done < all).then(|| format!("{name}: {done}/{all} nodes have its new config")),
        );
        let is_lost = *lacks_nodes && basis == Basis::NodesLost;
        reasons.add(
            &NOT_VISIBLE,
            is_lost.then(|| format!("{name} is unfinished, and the files lack some of its {all} nodes")),
        );
    }
    let unseen = if pools.is_empty() {
        Some("no MachineConfigPool is visible, so nothing is known of the nodes")
    } else {
        pools.iter().any(|judged| judged.pool.complete.is_none()).then_some("the release of the nodes cannot be told")
    };
    // It qualifies a verdict of done. Beside any other, the reason for that verdict matters more.
    let level = if basis.state() == State::UpToDate { Level::Warning } else { Level::Info };
    reasons.0.extend(unseen.map(|message| Reason { level, ..codes::POOLS_NOT_VISIBLE.because(message) }));
}

/// `what`, then whatever the condition gives of a reason and a message.
fn explained(what: &str, condition: &Condition) -> String {
    sentence(&sentence(what, condition.reason()), condition.message())
}
