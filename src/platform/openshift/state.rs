//! Decides a cluster's state and target version.

use super::evidence;
use super::facts::Facts;
use super::pools::AssessedPool;
use super::upgrade_config::{Phase, UpgradeConfig};
use crate::model::Text;
use crate::platform::Claim;

/// Where a cluster stands. The first variant that applies is chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Situation {
    /// There is no ClusterVersion, so only the UpgradeConfig's phase is known.
    ConfigAlone(Phase),
    NoHistory,
    Installing,
    Applying,
    ConfigFailed,
    ConfigUpgrading,
    PoolsBehind,
    Requested,
    Scheduled,
    Settled,
}

impl Situation {
    pub fn of(facts: &Facts, pools: &[AssessedPool]) -> Self {
        let Some(version) = facts.version else {
            return match facts.config.map_or(Phase::Unknown, UpgradeConfig::phase) {
                // The operator waits for the pool `worker` only.
                Phase::Upgraded if pools.iter().any(AssessedPool::is_behind) => Self::PoolsBehind,
                phase => Self::ConfigAlone(phase),
            };
        };
        match &*version.status.history {
            [] => Self::NoHistory,
            [only] if !only.is_completed() => Self::Installing,
            _ if version.is_applying() => Self::Applying,
            _ if facts.config_in(Phase::Failed).is_some() => Self::ConfigFailed,
            _ if facts.config_in(Phase::Upgrading).is_some() => Self::ConfigUpgrading,
            _ if pools.iter().any(AssessedPool::is_behind) => Self::PoolsBehind,
            _ if version.requested().is_some() => Self::Requested,
            _ if facts.config_in(Phase::Waiting).is_some() => Self::Scheduled,
            _ => Self::Settled,
        }
    }

    pub fn claim(self, facts: &Facts, pools: &[AssessedPool]) -> Claim {
        match self {
            Self::ConfigAlone(Phase::Unknown) | Self::NoHistory => Claim::Unknown,
            Self::Installing => Claim::Creating,
            Self::ConfigAlone(Phase::Failed) | Self::ConfigFailed => Claim::Failed,
            Self::ConfigAlone(Phase::Upgrading) | Self::Applying | Self::ConfigUpgrading | Self::PoolsBehind => {
                Claim::Upgrading
            }
            // A waiting UpgradeConfig does not report what runs now.
            Self::ConfigAlone(Phase::Waiting) | Self::Requested => Claim::Pending,
            Self::Scheduled => Claim::Scheduled(evidence::gather(facts, pools)),
            Self::ConfigAlone(Phase::Upgraded) | Self::Settled => Claim::AtRest(evidence::gather(facts, pools)),
        }
    }

    pub fn target<'a>(self, facts: &Facts<'a>) -> Option<&'a Text> {
        match self {
            Self::ConfigAlone(_) | Self::ConfigFailed | Self::ConfigUpgrading | Self::Scheduled => {
                facts.config?.version()
            }
            Self::NoHistory => facts.version?.status.desired.version.non_empty(),
            Self::Requested => facts.version?.requested()?.version.non_empty(),
            Self::Installing | Self::Applying | Self::PoolsBehind | Self::Settled => facts.pool_target(),
        }
    }
}
