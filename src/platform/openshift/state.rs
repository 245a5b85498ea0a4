//! The cluster's state and target: the first rule that matches decides.

use super::facts::Facts;
use super::pools::Judged;
use super::upgrade_config::{Phase, UpgradeConfig};
use crate::model::{State, Text};

/// The rule that decided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// There is no ClusterVersion, so the UpgradeConfig's phase is all that there is to go by.
    ConfigAlone(Phase),
    NoHistory,
    Installing,
    Applying,
    ConfigFailed,
    ConfigUpgrading,
    PoolsBehind,
    Requested,
    Scheduled,
    /// It would be settled, but the files lack nodes of an unfinished pool. A cut between two objects leaves no other sign.
    NodesLost,
    Settled,
}

impl Basis {
    pub fn of(facts: &Facts, pools: &[Judged]) -> Self {
        let Some(version) = facts.version else {
            return Self::ConfigAlone(facts.config.map_or(Phase::Unlisted, UpgradeConfig::phase));
        };
        match &*version.status.history {
            [] => Self::NoHistory,
            [only] if !only.is_completed() => Self::Installing,
            _ if version.is_applying() => Self::Applying,
            _ if facts.config_in(Phase::Failed).is_some() => Self::ConfigFailed,
            _ if facts.config_in(Phase::Upgrading).is_some() => Self::ConfigUpgrading,
            _ if pools.iter().any(Judged::is_behind) => Self::PoolsBehind,
            _ if version.requested().is_some() => Self::Requested,
            _ if facts.config_in(Phase::Waiting).is_some() => Self::Scheduled,
            _ if facts.is_from_files && pools.iter().any(|pool| pool.lacks_nodes) => Self::NodesLost,
            _ => Self::Settled,
        }
    }

    pub fn state(self) -> State {
        match self {
            Self::ConfigAlone(Phase::Unlisted) | Self::NoHistory | Self::NodesLost => State::Unknown,
            Self::Installing => State::Creating,
            Self::ConfigAlone(Phase::Failed) | Self::ConfigFailed => State::Failed,
            Self::ConfigAlone(Phase::Upgrading) | Self::Applying | Self::ConfigUpgrading | Self::PoolsBehind => {
                State::Upgrading
            }
            Self::ConfigAlone(Phase::Waiting) | Self::Requested | Self::Scheduled => State::Pending,
            Self::ConfigAlone(Phase::Upgraded) | Self::Settled => State::UpToDate,
        }
    }

    pub fn target<'a>(self, facts: &Facts<'a>) -> Option<&'a Text> {
        match self {
            Self::ConfigAlone(_) | Self::ConfigFailed | Self::ConfigUpgrading | Self::Scheduled => {
                facts.config?.version()
            }
            Self::NoHistory => facts.version?.status.desired.version.present(),
            Self::Requested => facts.version?.requested()?.version.present(),
            Self::Installing | Self::Applying | Self::PoolsBehind | Self::NodesLost | Self::Settled => {
                facts.pool_target()
            }
        }
    }
}
