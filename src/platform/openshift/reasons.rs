//! Collects the reasons of a cluster. Every reason that applies is given, whatever the state.

use chrono::TimeDelta;

use super::facts::Facts;
use super::pools::AssessedPool;
use super::state::Situation;
use super::upgrade_config::{Phase, UpgradeConfig};
use super::{codes, operators, pool_reasons, progress};
use crate::model::{Code, Condition, Level, Now, Rank, Reason, Role, Text, Time, Version, format_duration};
use crate::platform::wording::with_detail;

/// The managed-upgrade-operator reconciles twice within this time.
const START_GRACE: TimeDelta = TimeDelta::minutes(10);

struct Reasons(Vec<Reason>);

impl Reasons {
    fn add(&mut self, code: &Code, messages: impl IntoIterator<Item = String>) {
        self.0.extend(messages.into_iter().map(|message| code.because(message)));
    }
}

pub fn all(
    facts: &Facts,
    pools: &[AssessedPool],
    situation: Situation,
    estimate: Option<Time>,
    now: &Now,
) -> Vec<Reason> {
    let mut reasons = Reasons(Vec::new());
    add_health_reasons(&mut reasons, facts, situation, now);
    add_release_reasons(&mut reasons, facts, situation);
    reasons.add(
        &codes::CONTROL_PLANE_UPDATING,
        (situation == Situation::Applying).then(|| control_plane(facts, pools, estimate, now)),
    );
    add_config_reasons(&mut reasons, facts, now);
    let has_other_work = progress::has_other_work(facts, pools, situation);
    if !has_other_work {
        // These steps only wait for a paused pool, so the pause is the cause.
        for reason in reasons.0.iter_mut().filter(|reason| reason.is(&codes::STEP_IN_PROGRESS)) {
            reason.rank = Rank::Note;
        }
    }
    let pause_advice = pause_advice(facts, has_other_work);
    reasons
        .0
        .extend(pools.iter().flat_map(|assessed| pool_reasons::of_cluster(assessed, pause_advice.as_deref(), now)));
    reasons.0.extend(pools_not_visible(pools, situation));
    reasons.0
}

fn add_health_reasons(reasons: &mut Reasons, facts: &Facts, situation: Situation, now: &Now) {
    let is_checking = progress::running_step(facts).is_some_and(|step| step.starts_with("ClusterHealthy"));
    let mut add = |code: &Code, what: &str, condition: Option<&Condition>| {
        let Some(condition) = condition else { return };
        let reason = code.because(with_details(what, condition));
        reasons.0.push(match situation {
            // `Failing=Unknown` says that an operator is slow, not that it reports an error.
            _ if (situation == Situation::Applying || is_checking) && condition.status != "Unknown" => reason,
            // Every operator is unavailable until it is installed.
            Situation::Installing if *code != codes::CLUSTER_VERSION_FAILING => reason.ranked(Rank::Note),
            _ => Reason { level: Level::Warning, rank: Rank::Late, ..reason },
        });
    };
    let failing = facts.condition("Failing").filter(|failing| failing.is_true() || failing.status == "Unknown");
    add(&codes::CLUSTER_VERSION_FAILING, "failing", failing);
    // Updating operators come first, because the others often only report the effects of their problems.
    let mut all = facts.platform_operators().to_vec();
    let updating = operators::updating(facts);
    all.sort_by_key(|operator| !updating.iter().any(|(other, _)| other.metadata.name == operator.metadata.name));
    for operator in all {
        let name = &operator.metadata.name;
        let lasting_condition = |kind, status| operators::lasting_condition(operator, kind, status, now);
        add(&codes::OPERATOR_UNAVAILABLE, &format!("{name} is unavailable"), lasting_condition("Available", "False"));
        add(&codes::OPERATOR_DEGRADED, &format!("{name} is degraded"), lasting_condition("Degraded", "True"));
    }
}

fn add_release_reasons(reasons: &mut Reasons, facts: &Facts, situation: Situation) {
    let target = facts.pool_target().map_or("a release", Text::as_str);
    let refused = facts.condition("ReleaseAccepted").filter(|accepted| accepted.is_false());
    reasons.add(&codes::RELEASE_NOT_ACCEPTED, refused.map(|it| with_details("release not accepted", it)));
    reasons.add(&codes::INSTALLING, (situation == Situation::Installing).then(|| format!("installing {target}")));
    reasons.add(
        &codes::MULTI_ARCH_MIGRATION,
        facts.is_migrating().then(|| format!("moving to the multi-architecture image of {target}")),
    );
    if situation == Situation::Applying {
        let previous =
            facts.version.and_then(|version| version.status.history.get(1)).filter(|it| it.state == "Partial");
        reasons.add(
            &codes::PREVIOUS_UPDATE_PARTIAL,
            previous.map(|it| format!("the update to {} was left unfinished", it.version)),
        );
    }
    let requested =
        facts.version.and_then(|version| version.requested().map(|it| it.version.non_empty().unwrap_or(&it.image)));
    reasons.add(&codes::UPDATE_REQUESTED, requested.map(|release| format!("{release} is requested, not yet accepted")));
    let silent = if facts.version.is_some() {
        "the ClusterVersion has no history"
    } else {
        "the UpgradeConfig's phase is not known"
    };
    reasons.add(
        &codes::NO_STATUS,
        matches!(situation, Situation::NoHistory | Situation::ConfigAlone(Phase::Unknown)).then(|| silent.into()),
    );
}

fn control_plane(facts: &Facts, pools: &[AssessedPool], estimate: Option<Time>, now: &Now) -> String {
    let Some(counts) = operators::counts(facts) else {
        let target = facts.pool_target().map_or("a release", Text::as_str);
        let detail = facts.condition("Progressing").map(Condition::message).unwrap_or_default();
        return with_detail(&format!("control plane updating to {target}"), detail);
    };
    let updating = operators::updating(facts);
    let names: Vec<_> = updating.iter().take(3).map(|(operator, _)| operator.metadata.name.as_str()).collect();
    let at = if names.is_empty() { String::new() } else { format!(", now {}", names.join(", ")) };
    let pace = match estimate {
        Some(end) if now.passed(end + TimeDelta::minutes(10)) => "; far slower than oc's guess",
        Some(end) if now.passed(end) => "; slower than oc's guess",
        _ => "",
    };
    let nodes = pools.iter().filter(|it| it.pool.role == Role::ControlPlane).find_map(pool_reasons::slowest_node);
    let detail = nodes.as_deref().or(updating.first().map(|(_, progressing)| progressing.message()));
    with_detail(&format!("operators {}/{}{at}{pace}", counts.updated, counts.total), detail.unwrap_or_default())
}

fn add_config_reasons(reasons: &mut Reasons, facts: &Facts, now: &Now) {
    let ignored = facts.all_configs.iter().filter(|config| !config.is_managed());
    reasons.add(
        &codes::UPGRADE_CONFIG_IGNORED,
        ignored.map(|it| format!("the operator ignores UpgradeConfig {}", it.metadata.name)),
    );
    let Some(config) = facts.config else { return };
    let goal = config.version_label();
    reasons.add(
        &codes::UPGRADE_CONFIG_STALE,
        facts.has_stale_config().then(|| format!("the UpgradeConfig for {goal} is outdated")),
    );
    reasons.add(
        &codes::VERSION_NOT_OFFERED,
        facts.unoffered_version().map(|it| format!("{it} is not offered in {}", config.spec.desired.channel)),
    );
    reasons
        .add(&codes::NOT_UPGRADEABLE, facts.upgrade_blocker().map(|it| with_details("minor upgrades are barred", it)));
    let step = config.current_step().map(|step| with_detail(&step.kind, step.message()));
    match config.phase() {
        Phase::Failed if !facts.has_stale_config() => {
            let message =
                step.map_or_else(|| format!("the upgrade to {goal} failed"), |step| format!("failed at {step}"));
            reasons.add(&codes::UPGRADE_FAILED, [message]);
        }
        Phase::Waiting if !facts.has_stale_config() => {
            reasons.add(&codes::INVALID_UPGRADE_CONFIG, config.validation_error());
            reasons.0.extend(config.upgrade_at().map(|at| {
                if now.passed(at + START_GRACE) {
                    codes::UPGRADE_OVERDUE.because(format!("overdue: {goal} was due at {at}"))
                } else {
                    codes::UPGRADE_SCHEDULED
                        .because(format!("scheduled for {at}; {}", worker_policy(config).join("; ")))
                }
            }));
        }
        Phase::Upgrading => {
            let message = step.map_or_else(|| format!("upgrading to {goal}"), |step| format!("step {step}"));
            // A step's message is the error that it met, or else says that it is in progress.
            let has_error = config.current_step().is_some_and(|step| {
                let is_error = !step.message().is_empty() && !step.message().contains("in progress");
                is_error && step.since.is_some_and(|since| now.reached(since + Reason::ROUTINE_ERROR))
            });
            let code = &codes::STEP_IN_PROGRESS;
            reasons.0.push(if has_error { code.overdue(message) } else { code.because(message) });
            reasons.0.extend(late_start(facts, config, now));
        }
        _ => {}
    }
}

fn late_start(facts: &Facts, config: &UpgradeConfig, now: &Now) -> Option<Reason> {
    let started = config.started().filter(|_| config.spec.upgrade_type == "OSD" && !facts.has_commenced())?;
    let is_over = |limit: &TimeDelta| now.passed(started + *limit);
    let at = config.current_step().map(|step| format!(", held at {}", step.kind)).unwrap_or_default();
    match (facts.settings().time_out().filter(is_over), facts.settings().delay_trigger().filter(is_over)) {
        (Some(limit), _) => Some(
            codes::UPGRADE_WINDOW_MISSED
                .because(format!("about to fail: not commenced in {}{at}", format_duration(limit))),
        ),
        (None, Some(limit)) => {
            Some(codes::START_DELAYED.because(format!("not commenced after {}{at}", format_duration(limit))))
        }
        (None, None) => None,
    }
}

/// Describes how the operator will treat the workers.
pub fn worker_policy(config: &UpgradeConfig) -> Vec<String> {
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
    } else {
        pools
            .iter()
            .any(|assessed| assessed.pool.complete.is_none())
            .then_some("the release of the nodes cannot be told")?
    };
    // This is an important caveat for a cluster that is done. In any other state, other reasons matter more.
    let is_at_rest = matches!(situation, Situation::Settled | Situation::ConfigAlone(Phase::Upgraded));
    Some(Reason {
        level: if is_at_rest { Level::Warning } else { Level::Info },
        ..codes::POOLS_NOT_VISIBLE.because(message)
    })
}

/// Appends the condition's reason and message to `what`.
fn with_details(what: &str, condition: &Condition) -> String {
    with_detail(&with_detail(what, condition.reason()), condition.message())
}
