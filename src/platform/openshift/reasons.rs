//! Collects the reasons of a cluster. Every reason that applies is given, whatever the state.

use chrono::TimeDelta;

use super::facts::Facts;
use super::objects::Operator;
use super::pools::AssessedPool;
use super::state::Situation;
use super::upgrade_config::{Phase, UpgradeConfig};
use super::{codes, operators, pool_reasons, progress};
use crate::model::{Code, Condition, Level, Now, Rank, Reason, Role, Text, Time, Version, format_duration};
use crate::platform::wording::{short_time, with_detail};
use crate::store::Resource;

/// The managed-upgrade-operator reconciles twice within this time.
const START_GRACE: TimeDelta = TimeDelta::minutes(10);

pub fn all(facts: &Facts, pools: &[AssessedPool], situation: Situation, end: Option<Time>, now: &Now) -> Vec<Reason> {
    let mut reasons = Vec::new();
    add_health_reasons(&mut reasons, facts, situation, now);
    add_release_reasons(&mut reasons, facts, situation);
    if situation == Situation::Applying {
        reasons.push(control_plane(facts, pools, end, now));
    }
    for ignored in facts.all_configs.iter().filter(|config| !config.is_managed()) {
        let reason = codes::UPGRADE_CONFIG_IGNORED
            .because(format!("the operator ignores UpgradeConfig {}", ignored.metadata.name));
        reasons.push(reason.summarized("An UpgradeConfig is ignored").about(ignored.reference()));
    }
    if let Some(config) = facts.config {
        reasons.extend(config_reasons(facts, config, now).into_iter().map(|reason| reason.about(config.reference())));
        reasons.extend(facts.upgrade_blocker().map(|blocker| {
            codes::NOT_UPGRADEABLE
                .because(with_condition("minor upgrades are blocked", blocker))
                .quoting(blocker.message())
        }));
    }
    let has_other_work = progress::has_other_work(facts, pools, situation);
    if !has_other_work {
        // These steps only wait for a paused pool, so the pause is the cause.
        for reason in reasons.iter_mut().filter(|reason| reason.is(&codes::STEP_IN_PROGRESS)) {
            reason.rank = Rank::Note;
        }
    }
    let advice = pause_advice(facts, has_other_work);
    reasons.extend(pools.iter().flat_map(|pool| pool_reasons::of_cluster(pool, advice.as_deref(), now)));
    reasons.extend(pools_not_visible(pools, situation));
    reasons
}

fn add_health_reasons(reasons: &mut Vec<Reason>, facts: &Facts, situation: Situation, now: &Now) {
    let is_checking = progress::running_step(facts).is_some_and(|step| step.starts_with("ClusterHealthy"));
    let mut add = |code: &Code, what: &str, condition: Option<&Condition>, operator: Option<&Operator>| {
        let Some(condition) = condition else { return };
        let reason = code.because(with_condition(what, condition));
        let reason = match operator {
            Some(operator) => reason.summarized(format!("Operator {what}")).about(operator.reference()),
            None => reason.quoting(condition.message()),
        };
        reasons.push(match situation {
            // `Failing=Unknown` says that an operator is slow, not that it reports an error.
            _ if (situation == Situation::Applying || is_checking) && condition.status != "Unknown" => reason,
            // Every operator is unavailable until it is installed.
            Situation::Installing if *code != codes::CLUSTER_VERSION_FAILING => reason.ranked(Rank::Note),
            _ => Reason { level: Level::Warning, rank: Rank::Late, ..reason },
        });
    };
    let failing = facts.condition("Failing").filter(|failing| failing.is_true() || failing.status == "Unknown");
    add(&codes::CLUSTER_VERSION_FAILING, "failing", failing, None);
    // Updating operators come first, because the others often only report the effects of their problems.
    let mut all = facts.platform_operators().to_vec();
    let updating = operators::updating(facts);
    all.sort_by_key(|operator| !updating.iter().any(|(other, _)| other.metadata.name == operator.metadata.name));
    for operator in all {
        let name = &operator.metadata.name;
        let lasting_condition = |kind, status| operators::lasting_condition(operator, kind, status, now);
        add(
            &codes::OPERATOR_UNAVAILABLE,
            &format!("{name} is unavailable"),
            lasting_condition("Available", "False"),
            Some(operator),
        );
        add(
            &codes::OPERATOR_DEGRADED,
            &format!("{name} is degraded"),
            lasting_condition("Degraded", "True"),
            Some(operator),
        );
    }
}

fn add_release_reasons(reasons: &mut Vec<Reason>, facts: &Facts, situation: Situation) {
    let target = facts.pool_target().map_or("a release", Text::as_str);
    if let Some(refused) = facts.condition("ReleaseAccepted").filter(|accepted| accepted.is_false()) {
        let reason = codes::RELEASE_NOT_ACCEPTED.because(with_condition("release not accepted", refused));
        reasons.push(reason.quoting(refused.message()));
    }
    let mut add = |code: &Code, message: String| reasons.push(code.because(message));
    if facts.is_migrating() {
        add(&codes::MULTI_ARCH_MIGRATION, format!("moving to the multi-architecture image of {target}"));
    }
    if let Some(release) = facts.version.and_then(|version| version.requested()) {
        let release = release.version.non_empty().unwrap_or(&release.image);
        add(&codes::UPDATE_REQUESTED, format!("{release} is requested, not yet accepted"));
    }
    let previous = facts.version.and_then(|version| version.status.history.get(1));
    match (situation, previous) {
        (Situation::Installing, _) => add(&codes::INSTALLING, format!("installing {target}")),
        (Situation::Applying, Some(previous)) if previous.state == "Partial" => {
            add(&codes::PREVIOUS_UPDATE_PARTIAL, format!("the update to {} was left unfinished", previous.version));
        }
        (Situation::NoHistory, _) => add(&codes::NO_STATUS, "the ClusterVersion has no history".into()),
        (Situation::ConfigAlone(Phase::Unknown), _) => {
            add(&codes::NO_STATUS, "the UpgradeConfig's phase is not known".into());
        }
        _ => {}
    }
}

fn control_plane(facts: &Facts, pools: &[AssessedPool], estimate: Option<Time>, now: &Now) -> Reason {
    let code = &codes::CONTROL_PLANE_UPDATING;
    let Some(counts) = operators::counts(facts) else {
        let target = facts.pool_target().map_or("a release", Text::as_str);
        let detail = facts.condition("Progressing").map(Condition::message).unwrap_or_default();
        let summary = format!("control plane updating to {target}");
        return code.because(with_detail(&summary, detail)).summarized(summary);
    };
    let updating = operators::updating(facts);
    let names: Vec<_> = updating.iter().take(3).map(|(operator, _)| operator.metadata.name.as_str()).collect();
    let at = if names.is_empty() { String::new() } else { format!(", now {}", names.join(", ")) };
    let pace = match estimate {
        Some(end) if now.passed(end + TimeDelta::minutes(10)) => "; far slower than oc's estimate",
        Some(end) if now.passed(end) => "; slower than oc's estimate",
        _ => "",
    };
    let nodes = pools.iter().filter(|it| it.pool.role == Role::ControlPlane).find_map(pool_reasons::slowest_node);
    let detail = nodes.as_deref().or(updating.first().map(|(_, progressing)| progressing.message()));
    let done = format!("{}/{}", counts.updated, counts.total);
    let reason = code.because(with_detail(&format!("operators {done}{at}{pace}"), detail.unwrap_or_default()));
    match updating.first() {
        Some((operator, _)) => {
            reason.summarized(format!("Updating {}, {done}", operator.metadata.name)).about(operator.reference())
        }
        None => reason.summarized(format!("{done} operators updated")),
    }
}

fn config_reasons(facts: &Facts, config: &UpgradeConfig, now: &Now) -> Vec<Reason> {
    let (goal, step, mut reasons) = (config.version_label(), config.current_step(), Vec::new());
    if let Some(version) = facts.unoffered_version() {
        let message = format!("{version} is not offered in {}", config.spec.desired.channel);
        reasons.push(codes::VERSION_NOT_OFFERED.because(message));
    }
    let describe = |step: &Condition| with_detail(&step.kind, step.message());
    match config.phase() {
        _ if facts.has_stale_config() => {
            reasons.push(codes::UPGRADE_CONFIG_STALE.because(format!("the UpgradeConfig for {goal} is outdated")));
        }
        Phase::Failed => reasons.push(match step {
            Some(step) => {
                codes::UPGRADE_FAILED.because(format!("failed at {}", describe(step))).quoting(step.message())
            }
            None => codes::UPGRADE_FAILED.because(format!("the upgrade to {goal} failed")),
        }),
        Phase::Waiting => {
            let invalid = |error| codes::INVALID_UPGRADE_CONFIG.because(error);
            reasons.extend(config.validation_error().map(invalid));
            reasons.extend(config.upgrade_at().map(|at| {
                if now.passed(at + START_GRACE) {
                    let reason = codes::UPGRADE_OVERDUE.because(format!("overdue: {goal} was due at {at}"));
                    return reason.summarized(format!("Overdue since {}", short_time(at)));
                }
                let message = format!("scheduled for {at}; {}", worker_policy(config).join("; "));
                codes::UPGRADE_SCHEDULED.because(message).summarized(format!("Scheduled for {}", short_time(at)))
            }));
        }
        Phase::Upgrading => {
            // A step's message is the error that it met, or else says that it is in progress.
            let has_error = |step: &Condition| {
                let is_error = !step.message().is_empty() && !step.message().contains("in progress");
                is_error && step.since.is_some_and(|since| now.reached(since + Reason::ROUTINE_ERROR))
            };
            let (code, message) = (&codes::STEP_IN_PROGRESS, |step| format!("step {}", describe(step)));
            reasons.push(match step {
                Some(step) if has_error(step) => code.overdue(message(step)).quoting(step.message()),
                Some(step) => code.because(message(step)).summarized(format!("At step {}", step.kind)),
                None => code.because(format!("upgrading to {goal}")),
            });
            reasons.extend(late_start(facts, config, now));
        }
        _ => {}
    }
    reasons
}

fn late_start(facts: &Facts, config: &UpgradeConfig, now: &Now) -> Option<Reason> {
    let started = config.started().filter(|_| config.spec.upgrade_type == "OSD" && !facts.has_commenced())?;
    let is_over = |limit: &TimeDelta| now.passed(started + *limit);
    let at = config.current_step().map(|step| format!(", held at {}", step.kind)).unwrap_or_default();
    if let Some(limit) = facts.settings().time_out().filter(is_over).map(format_duration) {
        let reason = codes::UPGRADE_WINDOW_MISSED.because(format!("about to fail: not commenced in {limit}{at}"));
        return Some(reason.summarized(format!("Window of {limit} missed{at}")));
    }
    let limit = format_duration(facts.settings().delay_trigger().filter(is_over)?);
    Some(codes::START_DELAYED.because(format!("not commenced after {limit}{at}")))
}

/// Describes how the operator will treat the workers.
pub fn worker_policy(config: &UpgradeConfig) -> Vec<String> {
    let mut policy = Vec::new();
    if let Some(minutes) = config.spec.drain_timeout {
        policy.push(format!("disruption budgets are overridden after {minutes}m of extra draining"));
    }
    let spare = if config.spec.capacity_reservation { "a spare worker per zone is" } else { "no spare workers are" };
    policy.push(format!("{spare} added"));
    policy
}

/// Returns advice to leave a pool paused. Canary and EUS upgrades pause the workers on purpose, and resume them last.
fn pause_advice(facts: &Facts, has_other_work: bool) -> Option<String> {
    let series = |version: &str| Some(Version::parse(version)?.series());
    let eus = facts.version.and_then(|version| version.spec.channel.strip_prefix("eus-"));
    match eus.filter(|eus| series(eus) > facts.pool_target().and_then(|target| series(target))) {
        _ if has_other_work => Some("Leave the pool paused until the rest of the upgrade is done.".into()),
        eus => eus.map(|eus| format!("Leave the pool paused, and update the control plane to {eus} first.")),
    }
}

fn pools_not_visible(pools: &[AssessedPool], situation: Situation) -> Option<Reason> {
    let message = if pools.is_empty() {
        "no MachineConfigPool is visible, so nothing is known of the nodes"
    } else if pools.iter().any(|assessed| assessed.pool.complete.is_none()) {
        "the release of the nodes is unknown"
    } else {
        return None;
    };
    // This is an important caveat for a cluster that is done. In any other state, other reasons matter more.
    let is_at_rest = matches!(situation, Situation::Settled | Situation::ConfigAlone(Phase::Upgraded));
    Some(Reason {
        level: if is_at_rest { Level::Warning } else { Level::Info },
        ..codes::POOLS_NOT_VISIBLE.because(message)
    })
}

/// Appends the condition's reason and message to `what`.
fn with_condition(what: &str, condition: &Condition) -> String {
    with_detail(&with_detail(what, condition.reason()), condition.message())
}
