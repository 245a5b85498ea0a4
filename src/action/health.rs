//! Checks a cluster's health after its action has finished. Its turn ends only once it is healthy.
//!
//! With a *soak*, the cluster must also stay done and healthy for that long without a break.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use chrono::TimeDelta;

use super::run::{Accepted, POLL_INTERVAL, Run, StageUpdate};
use crate::model::{Cluster, Preview, Stage, State, Text, Time, Verb, format_duration};
use crate::platform;

/// A normal rollout can make a cluster unhealthy for up to 3 minutes, so a run waits this long before it stops.
const RECOVERY_TIMEOUT: Duration = Duration::from_mins(5);

/// Why a turn cannot end successfully yet.
#[derive(Debug, PartialEq)]
pub(super) enum Obstacle {
    /// The cluster is still upgrading. The soak waits for that without a limit.
    Busy(Text),
    /// A reconcile that may be routine. It does not restart the soak, since it can recur more often than a soak lasts.
    Routine(Text),
    /// A problem that must clear within [`RECOVERY_TIMEOUT`]. Meanwhile the run starts no other cluster.
    Suspect(StageUpdate),
    /// A problem that ends the turn at once, which stops the run.
    Fatal(StageUpdate),
}

/// Tracks the health of one cluster over successive polls.
pub(super) struct HealthCheck {
    verb: Verb,
    /// The cluster's health just before the write.
    was_healthy: Option<bool>,
    soak: Option<Duration>,
    good_since: Option<Instant>,
    suspect_since: Option<Instant>,
}

impl HealthCheck {
    pub fn new(verb: Verb, was_healthy: Option<bool>, soak: Option<Duration>) -> Self {
        Self { verb, was_healthy, soak, good_since: None, suspect_since: None }
    }

    /// `cluster` is `None` if it is gone or cannot be read.
    pub fn obstacle(&self, cluster: Option<&Cluster>) -> Option<Obstacle> {
        self.health_obstacle(cluster).or_else(|| self.state_obstacle(cluster.filter(|_| self.soak.is_some())?))
    }

    fn health_obstacle(&self, cluster: Option<&Cluster>) -> Option<Obstacle> {
        let unread =
            |why: &str| Some(Obstacle::Suspect((Stage::Unhealthy, format!("its health cannot be read: {why}").into())));
        match (self.was_healthy, cluster) {
            // The cluster was unhealthy before the write. The action may be meant to fix that, which takes time.
            (Some(false), _) if self.soak.is_none() => None,
            (_, Some(cluster)) if cluster.stale_since.is_some() && self.was_healthy.is_some() => {
                unread("its data is stale")
            }
            (_, Some(cluster)) if cluster.healthy == Some(false) => {
                let harm = outage(cluster).filter(|_| self.was_healthy != Some(false));
                let doubt = (Stage::Unhealthy, format!("not healthy: {}", cluster.why_unhealthy()).into());
                Some(harm.map_or(Obstacle::Suspect(doubt), Obstacle::Fatal))
            }
            (_, Some(cluster)) if cluster.healthy == Some(true) || cluster.state == State::Hibernated => None,
            // Its platform has never reported its health.
            (None, _) => None,
            (Some(_), Some(_)) => unread("its conditions no longer say"),
            (Some(_), None) => unread("it is gone, or its server does not answer"),
        }
    }

    fn state_obstacle(&self, cluster: &Cluster) -> Option<Obstacle> {
        let why = cluster.why().map_or(cluster.state.as_str(), |why| &why.message);
        let not_done = || Text::from(format!("not done: {why}"));
        match cluster.state {
            _ if cluster.stale_since.is_some() => Some(Obstacle::Suspect((Stage::Failed, "its data is stale".into()))),
            // A pause is meant to leave an upgrade unfinished.
            _ if cluster.at_rest || self.verb == Verb::Pause => None,
            State::Hibernated => None,
            State::Failed if !cluster.retry_pending => Some(Obstacle::Fatal((Stage::Failed, why.into()))),
            _ if cluster.stalled => Some(Obstacle::Fatal((Stage::Failed, format!("stalled: {why}").into()))),
            State::Upgrading | State::Creating if !cluster.paused => Some(Obstacle::Busy(not_done())),
            State::Unknown if cluster.routine_status.is_some() => {
                platform::has_unfinished_operation(cluster).then(|| Obstacle::Routine(not_done()))
            }
            _ => Some(Obstacle::Suspect((Stage::Failed, not_done()))),
        }
    }

    fn has_soaked(&self, now: Instant) -> bool {
        now - self.good_since.unwrap_or(now) >= self.soak.unwrap_or_default()
    }

    /// Breaks with `None` once the cluster has passed, or with the failure. Otherwise it says what it is waiting for.
    pub fn advance(&mut self, obstacle: Option<Obstacle>, now: Instant) -> ControlFlow<Option<StageUpdate>, Text> {
        self.good_since =
            self.good_since.or(Some(now)).filter(|_| matches!(obstacle, None | Some(Obstacle::Routine(_))));
        let suspect_since = self.suspect_since.take().unwrap_or(now);
        let [limit, soak] = [RECOVERY_TIMEOUT, self.soak.unwrap_or_default()].map(format_std_duration);
        match obstacle {
            None if self.has_soaked(now) => Break(None),
            None => Continue(format!("done; it must stay so, and healthy, for {soak}").into()),
            Some(Obstacle::Busy(why) | Obstacle::Routine(why)) => Continue(why),
            Some(Obstacle::Fatal(end)) => Break(Some(end)),
            Some(Obstacle::Suspect((stage, why))) if now - suspect_since >= RECOVERY_TIMEOUT => {
                Break(Some((stage, format!("after {limit}, {why}").into())))
            }
            Some(Obstacle::Suspect((_, why))) => {
                self.suspect_since = Some(suspect_since);
                Continue(format!("{why}; the run waits up to {limit}").into())
            }
        }
    }
}

impl Run<'_> {
    /// Waits until the cluster passes, or returns the stage with which its turn fails.
    pub(super) async fn verify(
        &self,
        preview: &Preview,
        accepted: &Accepted,
        soak: Option<Duration>,
    ) -> Option<StageUpdate> {
        let id = &preview.cluster;
        let mut check = HealthCheck::new(preview.plan.request.verb, accepted.was_healthy, soak);
        let mut reported = Text::default();
        loop {
            let mut obstacle = check.obstacle(self.watched(preview, accepted).as_deref());
            // The watch may still show the cluster as it was before the action.
            if obstacle.is_none() && accepted.was_healthy == Some(true) && check.has_soaked(Instant::now()) {
                obstacle = check.health_obstacle(self.read_cluster(preview).await.as_ref());
            }
            self.set_suspect(id, matches!(obstacle, Some(Obstacle::Suspect(_) | Obstacle::Fatal(_))));
            match check.advance(obstacle, Instant::now()) {
                Break(end) => return end,
                Continue(message) if message == reported => {}
                Continue(message) => {
                    self.report(preview, Stage::Verifying, message.clone());
                    reported = message;
                }
            }
            tokio::time::sleep(POLL_INTERVAL).await;
            self.reads.require(id, Instant::now());
        }
    }

    async fn read_cluster(&self, preview: &Preview) -> Option<Cluster> {
        let id = &preview.cluster;
        let read = self.reads.get(self.executor.server(&id.source)?.as_ref(), id).await;
        Some(platform::find(read.store.as_ref().ok()?, id, Time::now())?.cluster)
    }
}

/// Returns the failure for a cluster that has been unhealthy for minutes, according to its conditions' own times.
pub(super) fn outage(cluster: &Cluster) -> Option<StageUpdate> {
    let since = cluster.unhealthy_since.filter(|_| cluster.outage && cluster.stale_since.is_none())?;
    let message = format!("not healthy for {}: {}", format_duration(Time::now() - since), cluster.why_unhealthy());
    Some((Stage::Unhealthy, message.into()))
}

/// Returns the cluster's health before a write, or `None` if the cluster is not meant to be serving.
pub(super) fn health_before(cluster: &Cluster) -> Option<bool> {
    cluster.healthy.filter(|_| !matches!(cluster.state, State::Creating | State::Deleting | State::Hibernated))
}

fn format_std_duration(duration: Duration) -> String {
    format_duration(TimeDelta::from_std(duration).unwrap_or(TimeDelta::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(word: &str) -> Option<Cluster> {
        let healthy = Cluster { state: State::UpToDate, at_rest: true, healthy: Some(true), ..Cluster::default() };
        let unhealthy = Cluster { healthy: Some(false), unhealthy_since: Some(Time::default()), ..healthy.clone() };
        Some(match word {
            "well" => healthy,
            "sick" => unhealthy,
            "outage" => Cluster { outage: true, ..unhealthy },
            "silent" => Cluster { healthy: None, ..healthy },
            "stale" => Cluster { stale_since: Some(Time::default()), ..healthy },
            "hibernated" => Cluster { state: State::Hibernated, at_rest: false, healthy: None, ..healthy },
            "failed" => Cluster { state: State::Failed, at_rest: false, ..healthy },
            "upgrading" => Cluster { state: State::Upgrading, at_rest: false, ..healthy },
            "unknown" => Cluster { state: State::Unknown, at_rest: false, ..healthy },
            "routine" => {
                let operation =
                    Some(crate::model::Operation { state: Some("Processing".into()), ..Default::default() });
                Cluster { routine_status: Some("reconciling".into()), operation, ..cluster("unknown")? }
            }
            _ => return None,
        })
    }

    /// Returns the minute and the stage at which the turn ends. Polls are a minute apart, and the last one repeats.
    fn end(was_healthy: Option<bool>, soak_minutes: Option<u64>, polls: &str) -> Option<(u64, Stage)> {
        let mut check = HealthCheck::new(Verb::Maintain, was_healthy, soak_minutes.map(Duration::from_mins));
        let (start, last) = (Instant::now(), polls.rsplit(' ').next().unwrap());
        polls.split(' ').chain(std::iter::repeat(last)).zip(0..60).find_map(|(word, minute)| {
            let obstacle = check.obstacle(cluster(word).as_ref());
            let end = check.advance(obstacle, start + Duration::from_mins(minute)).break_value()?;
            Some((minute, end.map_or(Stage::Finished, |(stage, _)| stage)))
        })
    }

    #[test]
    fn a_cluster_that_was_healthy_has_five_minutes_to_be_so_again() {
        use Stage::{Finished, Unhealthy};
        for (was_healthy, polls, want) in [
            (Some(true), "well", (0, Finished)),
            (Some(true), "sick sick sick well", (3, Finished)),
            (Some(true), "sick", (5, Unhealthy)),
            (Some(true), "sick outage", (1, Unhealthy)),
            (Some(true), "silent", (5, Unhealthy)),
            (Some(true), "stale", (5, Unhealthy)),
            (Some(true), "gone", (5, Unhealthy)),
            (Some(true), "sick stale silent sick", (5, Unhealthy)),
            (Some(true), "hibernated", (0, Finished)),
            (Some(false), "outage", (0, Finished)),
            (None, "silent", (0, Finished)),
            (None, "sick", (5, Unhealthy)),
        ] {
            assert_eq!(end(was_healthy, None, polls), Some(want), "{was_healthy:?}, then {polls}");
        }
    }

    #[test]
    fn a_soak_asks_for_done_and_healthy_without_a_break() {
        use Stage::{Failed, Finished, Unhealthy};
        for (was_healthy, polls, want) in [
            (Some(true), "well", Some((10, Finished))),
            (Some(true), "well well sick well", Some((13, Finished))),
            (Some(true), "well stale well", Some((12, Finished))),
            (Some(true), "upgrading upgrading well", Some((12, Finished))),
            (Some(true), "upgrading", None),
            (Some(true), "well routine routine well", Some((10, Finished))),
            (Some(true), "well routine", None),
            (Some(true), "well failed", Some((1, Failed))),
            (Some(true), "well unknown", Some((6, Failed))),
            (Some(true), "well well outage", Some((2, Unhealthy))),
            (Some(false), "outage well", Some((11, Finished))),
            (Some(false), "outage", Some((5, Unhealthy))),
            (None, "silent stale silent", Some((12, Finished))),
        ] {
            assert_eq!(end(was_healthy, Some(10), polls), want, "{was_healthy:?}, then {polls}");
        }
    }
}
