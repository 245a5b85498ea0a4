//! Plans starting a scheduled upgrade now, and pausing or resuming a pool. Each is an edit of a spec.

use chrono::TimeDelta;
use serde_json::json;

use super::facts::Facts;
use super::objects::{ClusterVersion, ConfigPool};
use super::pools::{self, AssessedPool};
use super::reasons;
use super::upgrade_config::{CONFIG_MAP_NAME, ConfigMap, MANAGED_NAME, Phase, Settings, UpgradeConfig};
use crate::model::{Actions, Now, Offer, Patch, Plan, Refusal, Request, Role, State, Text, Verb, format_duration};
use crate::platform::pointer::{self, DELETION, GENERATION, SPEC_PAUSED};
use crate::store::Resource;

/// The operator reconciles at least every five minutes, and needs one more minute to leave the phase `New`.
const START_PICKUP_TIMEOUT: TimeDelta = TimeDelta::minutes(6);
const POOL_PICKUP_TIMEOUT: TimeDelta = TimeDelta::minutes(2);

pub fn available(facts: &Facts, pools: &[AssessedPool], state: State, now: &Now) -> Actions {
    let maintain = startable_config(facts, state, now)
        .map(|config| format!("start the upgrade to {} now", config.version_label()));
    let start = maintain
        .iter()
        .map(|label| Offer { request: Request { verb: Verb::Maintain, target: None }, label: label.as_str().into() });
    let switches =
        pools.iter().filter(|it| it.pool.held || it.pool.role == Role::Worker).map(|AssessedPool { pool, .. }| {
            let verb = if pool.held { Verb::Resume } else { Verb::Pause };
            let label = format!("{} pool {}", verb.as_str(), pool.name).into();
            Offer { request: Request { verb, target: Some(pool.name.clone()) }, label }
        });
    Actions {
        offers: start.chain(switches).collect(),
        maintain: maintain.into(),
        retry: Err::<&str, _>(refuse_retry(facts)).into(),
    }
}

pub fn plan(facts: &Facts, state: State, request: &Request, now: &Now) -> Result<Plan, Refusal> {
    match request.verb {
        Verb::Maintain if request.target.is_some() => {
            Err(Refusal::new("an OpenShift upgrade starts for the whole cluster; leave the pool out"))
        }
        Verb::Maintain => Ok(plan_start(facts, startable_config(facts, state, now)?, request, now)),
        Verb::Retry => Err(refuse_retry(facts)),
        Verb::Reconcile => {
            Err(Refusal::new("OpenShift's operators reconcile by themselves, and read no request to do so"))
        }
        Verb::Pause | Verb::Resume => plan_pause(facts, request),
    }
}

fn refuse<T>(why: impl Into<Text>) -> Result<T, Refusal> {
    Err(Refusal::new(why))
}

/// Returns the UpgradeConfig if its upgrade can be started now, or else the first reason to refuse.
fn startable_config<'a>(facts: &Facts<'a>, state: State, now: &Now) -> Result<&'a UpgradeConfig, Refusal> {
    let config = waiting_config(facts, state)?;
    if let Some(validation_error) = config.validation_error() {
        return refuse(format!("the UpgradeConfig is invalid: {validation_error}"));
    }
    if let Some(version) = facts.unoffered_version() {
        return refuse(format!(
            "{version} is not offered in {}, so the upgrade would not start",
            config.spec.desired.channel
        ));
    }
    if config.upgrade_at().is_some_and(|at| now.reached(at)) {
        return refuse("its time has come already; the operator starts it as soon as it can");
    }
    require_lasting_edit(facts.config_map)?;
    match facts.upgrade_blocker() {
        Some(bar) => {
            refuse(format!("the cluster is not upgradeable ({}), so the upgrade could not proceed", bar.reason()))
        }
        None => Ok(config),
    }
}

fn waiting_config<'a>(facts: &Facts<'a>, state: State) -> Result<&'a UpgradeConfig, Refusal> {
    let Some(config) = facts.config.filter(|config| config.is_managed()) else {
        return refuse(format!("no upgrade is scheduled: there is no UpgradeConfig named {MANAGED_NAME}"));
    };
    if state != State::Pending {
        // A cluster at rest is still `Unknown` here, as its evidence is checked later, so the message omits that state.
        let why = if state == State::Unknown { String::new() } else { format!(": the cluster is {}", state.as_str()) };
        refuse(format!("no upgrade is waiting{why}"))
    } else if facts.has_stale_config() {
        refuse("the UpgradeConfig is stale: the cluster has reached its release")
    } else if config.attempt().is_none() {
        refuse("the operator has not yet taken note of the UpgradeConfig")
    } else if config.phase() != Phase::Waiting {
        refuse("the UpgradeConfig is not waiting")
    } else if facts.version.and_then(ClusterVersion::requested).is_some() {
        refuse("the ClusterVersion asks for an update already")
    } else {
        Ok(config)
    }
}

/// Refuses if an edit could be undone. The operator fetches the UpgradeConfig from its source just before it starts.
fn require_lasting_edit(map: Option<&ConfigMap>) -> Result<(), Refusal> {
    let cannot_tell = |why| Refusal::new(format!("ConfigMap {CONFIG_MAP_NAME} {why}, so an edit is not known to hold"));
    let settings =
        map.ok_or_else(|| cannot_tell("is not visible"))?.settings().ok_or_else(|| cannot_tell("does not parse"))?;
    match settings.source().as_str() {
        "" => Ok(()),
        "OCM" => refuse("the schedule comes from OCM, and an edit would be undone; reschedule the upgrade there"),
        _ if settings.is_local_source() => Ok(()),
        "LOCAL" => refuse(format!("the operator's localConfigName is not {MANAGED_NAME}, so an edit would be undone")),
        other => refuse(format!("the operator's source is {other}, so an edit is not known to hold")),
    }
}

fn plan_start(facts: &Facts, config: &UpgradeConfig, request: &Request, now: &Now) -> Plan {
    let mut effects = vec![
        format!("upgradeAt moves from {} to now", config.spec.upgrade_at),
        "the operator checks the cluster, and then upgrades the control plane".to_owned(),
    ];
    let with_nodes = facts.pools.iter().filter(|pool| pool.status.machine_count != Some(0));
    let paused: Vec<_> = with_nodes.filter(|pool| pool.spec.paused).collect();
    effects.extend(paused.iter().map(|pool| while_paused(pool)));
    let reboots = if paused.is_empty() {
        "every node is drained and rebooted"
    } else {
        "the nodes of every pool that is not paused are drained and rebooted"
    };
    let time_out = facts.settings().time_out().filter(|_| config.spec.upgrade_type == "OSD").map(|limit| {
        format!(
            "the operator's timeOut starts to run: if its checks block for {}, the upgrade is Failed for good",
            format_duration(limit)
        )
    });
    let attempt = config.status.history.iter().take_while(|it| it.version != config.spec.desired.version).count();
    Plan {
        request: request.clone(),
        target: config.target(),
        patch: Patch::Merge(json!({"spec": {"upgradeAt": now.time().to_string()}})),
        fallback: None,
        preconditions: pointer::list(&[GENERATION, DELETION, &format!("/status/history/{attempt}/phase")], &[]),
        changes_nothing: false,
        summary: format!("Start the upgrade to {} now", config.version_label()).into(),
        effects: effects.into_iter().chain(reasons::worker_policy(config)).map(Into::into).collect(),
        warnings: ["an upgrade that has commenced cannot be undone".into(), reboots.into()]
            .into_iter()
            .chain(time_out.map(Into::into))
            .collect(),
        pickup_timeout: START_PICKUP_TIMEOUT,
    }
}

/// Describes how a paused pool affects a managed upgrade. Of the worker pools, the operator only waits for `worker`.
fn while_paused(pool: &ConfigPool) -> String {
    let name = &pool.metadata.name;
    let consequence = if pools::role(pool) == Role::ControlPlane {
        "the control plane's upgrade cannot finish until it is resumed"
    } else if name == "worker" {
        "after the control plane, a managed upgrade waits at WorkerNodesUpgraded until it is resumed"
    } else {
        "its nodes stay on their release, and a managed upgrade ends without them"
    };
    format!("while pool {name} is paused, {consequence}")
}

fn refuse_retry(facts: &Facts) -> Refusal {
    const IN_OCM: &str = "schedule a new upgrade in OCM";
    const RECREATE: &str = "delete the UpgradeConfig and create it again";

    if facts.config.is_none_or(|config| config.phase() != Phase::Failed) {
        return Refusal::new(
            "there is nothing to retry: controllers retry steps, the ClusterVersion and drains anyway",
        );
    }
    let remedy = match facts.config_map.and_then(ConfigMap::settings).map(Settings::source).as_deref() {
        Some("OCM") => IN_OCM.into(),
        Some("LOCAL" | "") => RECREATE.into(),
        _ => format!("{IN_OCM} or, with a LOCAL source or none, {RECREATE}"),
    };
    Refusal::new(format!("the operator never takes up a failed upgrade again; {remedy}"))
}

fn plan_pause(facts: &Facts, request: &Request) -> Result<Plan, Refusal> {
    let (pool, pauses) = (target_pool(facts, request)?, request.verb == Verb::Pause);
    let name = &pool.metadata.name;
    if pool.spec.paused == pauses {
        return refuse(format!("pool {name} is {}", if pauses { "paused already" } else { "not paused" }));
    }
    if pauses && pools::role(pool) == Role::ControlPlane {
        return refuse(format!("{name} is a control-plane pool, and pausing it would block the upgrade"));
    }
    let (mut effects, mut warnings) = (Vec::new(), Vec::new());
    if pool.metadata.is_deleting() {
        effects.push("the pool is being deleted, so it updates no node, paused or not".into());
    } else if pauses {
        effects.push("no further node of it starts to update; one that is under way finishes".into());
        if facts.config.is_some() {
            effects.push(while_paused(pool).into());
        }
    } else {
        let at_once = pool.spec.max_unavailable.non_empty().map_or("1", |count| count);
        effects.push(format!("its nodes take up the pool's config, {at_once} at a time").into());
        warnings.push("its outdated nodes will drain and reboot".into());
    }
    let summary = if pauses { "Pause" } else { "Resume" };
    Ok(Plan {
        request: request.clone(),
        target: pool.target(),
        patch: Patch::Merge(json!({"spec": {"paused": pauses}})),
        fallback: None,
        preconditions: pointer::list(if pauses { &[SPEC_PAUSED] } else { &[SPEC_PAUSED, GENERATION, DELETION] }, &[]),
        changes_nothing: false,
        summary: format!("{summary} pool {name}").into(),
        effects,
        warnings,
        pickup_timeout: POOL_PICKUP_TIMEOUT,
    })
}

fn target_pool<'a>(facts: &Facts<'a>, request: &Request) -> Result<&'a ConfigPool, Refusal> {
    let found = facts.pools.iter().find(|pool| request.target.as_ref() == Some(&pool.metadata.name));
    let names = facts.pools.iter().map(|pool| pool.metadata.name.as_str()).collect::<Vec<_>>().join(", ");
    match (found, &request.target) {
        (Some(pool), _) => Ok(pool),
        _ if names.is_empty() => refuse("no MachineConfigPool is visible"),
        (None, Some(name)) => refuse(format!("there is no pool {name}; the pools are {names}")),
        (None, None) if request.verb == Verb::Resume && !facts.pools.iter().any(|pool| pool.spec.paused) => {
            refuse("no pool is paused")
        }
        (None, None) => refuse(format!("this needs one pool: {names}")),
    }
}
