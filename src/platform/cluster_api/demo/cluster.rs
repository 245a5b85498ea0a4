//! Simulates a cluster that gives a new version to its pools, and starts the next upgrade some time later.

use chrono::TimeDelta;

use super::pool::{Fault, Pool, Stage, TimedFlag, Version};
use crate::model::Time;

pub const OLD: Version = Version(32, 9);
pub const NEW: Version = Version(33, 5);
const TIME_BETWEEN_UPGRADES: TimeDelta = TimeDelta::minutes(25);
const HOSTED_UPGRADE: TimeDelta = TimeDelta::minutes(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A ClusterClass gives the version to one pool at a time.
    Topology,
    /// Every pool gets the version at once, and the workers roll in parallel after the control plane.
    Plain,
    /// Like `Plain`, in the v1beta1 API.
    V1Beta1,
    /// Like `Plain`, with a hosted control plane.
    Hosted,
}

#[derive(Debug)]
pub struct Cluster {
    pub namespace: String,
    pub name: String,
    pub labels: [(&'static str, &'static str); 2],
    pub style: Style,
    pub created: Time,
    pub version: Version,
    /// The control plane comes first.
    pub pools: Vec<Pool>,
    pub paused: TimedFlag,
    pub upgrading: TimedFlag,
    pub rolling: TimedFlag,
    pub lacks_workers: TimedFlag,
    pub next_upgrade: Option<Time>,
    /// The version that the control plane reports if it is hosted.
    pub hosted_version: Version,
}

impl Cluster {
    /// `path` is `NAMESPACE/NAME`, and `pace` the usual seconds per machine.
    pub fn new(path: &str, style: Style, version: Version, workers: &[(&str, usize)], pace: i64, now: Time) -> Self {
        let (namespace, name) = path.split_once('/').unwrap_or(("default", path));
        let created = now - TimeDelta::days(31);
        let control_plane = ("cp", if style == Style::Hosted { 0 } else { 3 });
        let pool = |&(entry, size): &(&str, usize)| {
            Pool::new(format!("{name}-{entry}"), entry.to_owned(), size, version, pace, created)
        };
        Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
            labels: [("env", "prod"), ("team", "platform")],
            style,
            created,
            version,
            pools: std::iter::once(&control_plane).chain(workers).map(pool).collect(),
            paused: TimedFlag::unset(created),
            upgrading: TimedFlag::unset(created),
            rolling: TimedFlag::unset(created),
            lacks_workers: TimedFlag::unset(created),
            next_upgrade: None,
            hosted_version: version,
        }
    }

    pub fn labelled(self, env: &'static str, team: &'static str) -> Self {
        Self { labels: [("env", env), ("team", team)], ..self }
    }

    pub fn with_fault(mut self, entry: &str, after: usize, fault: Fault) -> Self {
        self.pools.iter_mut().filter(|pool| pool.entry == entry).for_each(|pool| pool.fault = Some((after, fault)));
        self
    }

    pub fn deferring(mut self, entry: &str) -> Self {
        self.pools.iter_mut().for_each(|pool| pool.deferred |= pool.entry == entry);
        self
    }

    pub fn upgraded_at(self, time: Time) -> Self {
        Self { next_upgrade: Some(time), ..self }
    }

    pub fn paused_at(self, time: Time) -> Self {
        let mut cluster = self.simulated_until(time);
        cluster.paused.set(true, time);
        cluster
    }

    /// Simulates an upgrade that began in the past, so that all timestamps in its objects are consistent.
    pub fn simulated_until(mut self, end: Time) -> Self {
        let mut next = self.next_upgrade;
        while let Some(time) = next.filter(|time| *time <= end) {
            let soonest = time + TimeDelta::seconds(1);
            next = if self.tick(time) { Some(soonest) } else { self.next_due().map(|due| due.max(soonest)) };
        }
        self
    }

    fn next_due(&self) -> Option<Time> {
        let of_machines = self.pools.iter().flat_map(|pool| &pool.machines).filter_map(|machine| machine.due);
        of_machines.chain(self.next_upgrade).chain(self.hosted_due()).min()
    }

    fn hosted_due(&self) -> Option<Time> {
        (self.style == Style::Hosted && self.hosted_version != self.version)
            .then(|| self.upgrading.since + HOSTED_UPGRADE)
    }

    /// Advances the simulation, and returns whether anything changed.
    pub fn tick(&mut self, now: Time) -> bool {
        if self.paused.is_set {
            return false;
        }
        let mut changed = self.begin_upgrade(now) | self.propagate_version(now);
        if self.hosted_due().is_some_and(|due| due <= now) {
            (self.hosted_version, changed) = (self.version, true);
        }
        let workers_may_go = self.pools[0].is_ready_on_spec() && self.hosted_due().is_none();
        for (index, pool) in self.pools.iter_mut().enumerate() {
            changed |= pool.tick(index == 0 || workers_may_go, now);
        }
        let is_done = self.pools.iter().all(|pool| pool.revision.version == self.version && pool.is_ready_on_spec());
        if is_done && self.upgrading.set(false, now) {
            (self.next_upgrade, changed) = (Some(now + TIME_BETWEEN_UPGRADES), true);
        }
        let is_stuck = |pool: &Pool| pool.machines.iter().any(|machine| matches!(machine.stage, Stage::Stuck(_)));
        changed |= self.lacks_workers.set(self.pools.iter().any(is_stuck), now);
        changed | self.rolling.set(self.pools.iter().any(|pool| pool.rolling.is_set), now)
    }

    fn begin_upgrade(&mut self, now: Time) -> bool {
        if self.next_upgrade.is_none_or(|time| time > now) || !self.pools.iter().all(Pool::is_ready_on_spec) {
            return false;
        }
        self.next_upgrade = None;
        self.version = if self.version < NEW { NEW } else { Version(self.version.0, self.version.1 + 1) };
        self.upgrading.set(true, now)
    }

    fn propagate_version(&mut self, now: Time) -> bool {
        let version = self.version;
        let is_due = |pool: &Pool| pool.revision.version != version && !pool.deferred;
        let Some(index) = self.pools.iter().position(is_due) else { return false };
        if self.style != Style::Topology {
            self.pools.iter_mut().for_each(|pool| pool.new_revision(version, now));
        } else if self.pools.iter().all(Pool::is_ready_on_spec) {
            self.pools[index].new_revision(version, now);
        } else {
            return false;
        }
        true
    }
}
