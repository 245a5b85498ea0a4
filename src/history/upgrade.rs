//! The record that an upgrade leaves, built up from each frame of its cluster.

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::model::{Cluster, Entry, Level, Match, Pool, State, Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Upgrade {
    /// The cluster's own, as `Kind/name`.
    pub object: Text,
    pub from: Option<Text>,
    pub to: Option<Text>,
    /// `None` if all of it fell into a gap.
    pub began: Option<Time>,
    pub ended: Option<Time>,
    /// Its end fell into a gap, so it may have come before `ended`.
    pub ended_unseen: bool,
    /// Those that had something to do.
    pub pools: Vec<PoolRollout>,
    pub stalls: Vec<Stall>,
    pub actions: Vec<Entry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolRollout {
    pub name: Text,
    pub machines: Option<u32>,
    pub began: Option<Time>,
    pub ended: Option<Time>,
}

/// A time without progress, or in the state `failed`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stall {
    pub began: Time,
    pub ended: Option<Time>,
    pub failed: bool,
    pub cause: Option<Text>,
    pub message: Option<Text>,
}

impl PoolRollout {
    pub fn took(&self) -> Option<TimeDelta> {
        Some(self.ended? - self.began?)
    }
}

fn is_below(version: &str, target: &str) -> bool {
    Match::AtLeast.test(version, target) == Some(false)
}

impl Upgrade {
    /// The record to open for a cluster that has none, if it is upgrading or has arrived at another version.
    pub(super) fn begin(before: Option<&Cluster>, cluster: &Cluster, at: Time) -> Option<Self> {
        let running = |cluster: &Cluster| cluster.oldest_version.clone().or_else(|| cluster.current_version.clone());
        // A pool that was left behind earlier has no part in the control plane's next step.
        let stepped_from = before.and_then(|before| before.current_version.clone());
        let stepped_from =
            stepped_from.filter(|version| cluster.target_version.as_ref().is_some_and(|to| is_below(version, to)));
        let from = stepped_from.or_else(|| before.and_then(running)).or_else(|| running(cluster));
        let is_other_version = from.is_some() && cluster.target_version.is_some() && from != cluster.target_version;
        let began = match cluster.state {
            State::Upgrading => Some(cluster.began.unwrap_or(at)),
            State::Failed if is_other_version => Some(cluster.began.unwrap_or(at)),
            State::UpToDate
                if is_other_version && before.and_then(running).is_some_and(|was| Some(was) != running(cluster)) =>
            {
                None
            }
            _ => return None,
        };
        Some(Self { object: cluster.object.title(), from, began, ..Self::default() })
    }

    /// `after_gap`: nobody may have seen what led to this frame.
    pub(super) fn advance(&mut self, cluster: &Cluster, at: Time, after_gap: bool) {
        if cluster.state == State::Unknown {
            return;
        }
        self.to = cluster.target_version.clone().or(self.to.take());
        for pool in &cluster.pools {
            self.follow_pool(pool, at, after_gap);
        }
        self.follow_stall(cluster, at);
        if cluster.state == State::UpToDate && !self.has_workers_left(cluster) {
            (self.ended, self.ended_unseen) = (Some(at), after_gap);
        }
    }

    /// Where each pool is raised by hand, a cluster is at rest between two pools, and the upgrade is not over.
    fn has_workers_left(&self, cluster: &Cluster) -> bool {
        let is_raised = self.from.as_ref().zip(self.to.as_ref()).is_some_and(|(from, to)| is_below(from, to));
        is_raised && !cluster.proven && cluster.pools.iter().any(|pool| pool.target_version == self.from)
    }

    fn follow_pool(&mut self, pool: &Pool, at: Time, after_gap: bool) {
        if pool.complete == Some(false) && !self.pools.iter().any(|turn| turn.name == pool.name) {
            self.pools.push(PoolRollout { name: pool.name.clone(), ..PoolRollout::default() });
        }
        let Some(turn) = self.pools.iter_mut().find(|turn| turn.name == pool.name) else { return };
        turn.machines = pool.size().or(turn.machines);
        turn.began = turn.began.or(pool.began);
        turn.ended = match pool.complete {
            Some(true) if turn.ended.is_none() && after_gap => {
                pool.machines.iter().filter_map(|machine| machine.since).max().filter(|&end| Some(end) >= turn.began)
            }
            Some(true) => turn.ended.or(Some(at)),
            Some(false) => None,
            None => turn.ended,
        };
    }

    fn follow_stall(&mut self, cluster: &Cluster, at: Time) {
        let failed = cluster.state == State::Failed;
        let is_stuck = failed || cluster.stalled;
        match self.stalls.last_mut().filter(|stall| stall.ended.is_none()) {
            Some(stall) if is_stuck && stall.failed == failed => {}
            Some(stall) => stall.ended = Some(at),
            None => {}
        }
        let previous_end = self.stalls.last().map(|stall| stall.ended);
        if is_stuck && previous_end != Some(None) {
            let began =
                cluster.last_progress.filter(|_| !failed).unwrap_or(at).max(previous_end.flatten().unwrap_or_default());
            self.stalls.push(Stall { began, failed, ..Stall::default() });
        }
        let blocker = cluster.why().filter(|reason| is_stuck && reason.level < Level::Info);
        if let (Some(stall), Some(reason)) = (self.stalls.last_mut(), blocker) {
            (stall.cause, stall.message) = (Some(reason.cause.clone()), Some(reason.message.clone()));
        }
    }

    /// The pace of the pools that never stalled.
    pub(super) fn seconds_per_machine(&self) -> Option<u32> {
        let is_smooth = |turn: &&PoolRollout| {
            !self.stalls.iter().any(|stall| Some(stall.began) < turn.ended && turn.began < stall.ended)
        };
        let paces = self.pools.iter().filter(is_smooth).filter_map(|turn| Some((turn.took()?, turn.machines?)));
        let (seconds, machines) =
            paces.fold((0, 0), |sum, (took, machines)| (sum.0 + took.num_seconds(), sum.1 + i64::from(machines)));
        u32::try_from(seconds.checked_div(machines)?).ok().filter(|&pace| pace > 0)
    }
}
