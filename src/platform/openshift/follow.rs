//! Tracks the outcome of starting an upgrade, or of pausing or resuming a pool.

use serde::Deserialize;
use serde_json::Value;

use super::upgrade_config::{Phase, UpgradeConfig};
use crate::model::{Stage, State, Text, Verb};
use crate::platform::SentWrite;

pub fn follow(write: &SentWrite) -> (Stage, Text) {
    let current = write.current.filter(|current| current["metadata"]["uid"] == write.reply["metadata"]["uid"]);
    match write.preview.plan.request.verb {
        Verb::Maintain => follow_start(write, current),
        verb => follow_pause(write, current, verb == Verb::Pause),
    }
}

fn follow_start(write: &SentWrite, current: Option<&Value>) -> (Stage, Text) {
    let cluster = write.cluster;
    let running =
        || (Stage::PickedUp, cluster.why().map_or_else(|| "the upgrade is running".into(), |why| why.message.clone()));
    // `wanted` is the version that the UpgradeConfig asked for at the time of the write.
    let wanted = write.reply["spec"]["desired"]["version"].as_str();
    let has_arrived = wanted.is_none_or(|wanted| cluster.current_version.as_deref() == Some(wanted));
    let is_done = has_arrived && cluster.at_rest;
    let finished = (Stage::Finished, "the upgrade is done".into());
    let Some(current) = current else {
        // The operator deletes the UpgradeConfig after the upgrade.
        return match write.stage {
            _ if is_done && (wanted.is_some() || write.stage == Stage::PickedUp) => finished,
            Stage::PickedUp if matches!(cluster.state, State::Upgrading | State::Unknown) => running(),
            Stage::PickedUp if has_arrived && wanted.is_some() => running(),
            _ => (Stage::Reverted, "the UpgradeConfig was deleted or replaced; another tool may own it".into()),
        };
    };
    let is_changed = current["spec"]["upgradeAt"] != write.reply["spec"]["upgradeAt"];
    match UpgradeConfig::deserialize(current).map_or(Phase::Unknown, |config| config.phase()) {
        Phase::Failed => (Stage::Failed, "the upgrade did not commence in time, and has failed for good".into()),
        Phase::Upgraded if is_done => finished,
        Phase::Upgrading | Phase::Upgraded => running(),
        _ if is_changed => (Stage::Reverted, "upgradeAt was changed again; another tool may own it".into()),
        Phase::Waiting | Phase::Unknown => (write.stage, "waiting for the operator's next pass".into()),
    }
}

fn follow_pause(write: &SentWrite, current: Option<&Value>, pauses: bool) -> (Stage, Text) {
    let Some(current) = current else { return (Stage::Reverted, "the pool was deleted or replaced".into()) };
    let name = &write.preview.plan.target.object.name;
    let open = write.cluster.pools.iter().find(|pool| pool.name == *name && pool.outdated > Some(0));
    match open {
        _ if current["spec"]["paused"].as_bool().unwrap_or(false) != pauses => {
            (Stage::Reverted, "spec.paused was changed again; another tool may own it".into())
        }
        _ if !write.is_observed() => (Stage::Sent, "waiting for the Machine Config Operator".into()),
        _ if pauses => (Stage::Finished, format!("pool {name} is paused").into()),
        Some(pool) => (Stage::PickedUp, format!("pool {name} is resumed, {} to go", pool.left().unwrap_or(1)).into()),
        None => (Stage::Finished, format!("pool {name} is resumed").into()),
    }
}
