//! Follows a write up until it has finished, has failed, was reverted, or was not picked up in time.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use serde_json::Value;

use super::health::outage;
use super::run::{Accepted, POLL_INTERVAL, Run, StageUpdate};
use crate::model::{Cluster, Preview, Stage, Time, Verb, format_duration};
use crate::platform::{self, SentWrite};

/// How long a follow-up waits for others that need a fresh read too, so that they share one.
const READ_DELAY: Duration = Duration::from_millis(250);
/// A revert must last this many polls, because a write that is picked up in two steps can briefly look undone.
const POLLS_TO_CONFIRM_REVERT: u32 = 5;

impl Run<'_> {
    /// Reports each intermediate stage, and returns the final one. A lost connection delays it, up to a limit.
    pub(super) async fn follow(&self, preview: &Preview, accepted: &Accepted) -> StageUpdate {
        let reply = &accepted.reply;
        let mut follow_up = FollowUp {
            has_progressed: accepted.has_progressed,
            ..FollowUp::new(Time::now(), preview.plan.pickup_timeout)
        };
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            let Some(watched) = self.watched(preview, accepted) else { return SentWrite::gone(reply) };
            // Stop at an outage, because an action that has broken its cluster may never finish.
            if let Some(end) = outage(&watched).filter(|_| accepted.was_healthy == Some(true)) {
                return end;
            }
            let Some(update) = self.poll_stage(preview, reply, &watched, follow_up.stage).await else {
                let Some(end) = follow_up.give_up(preview.plan.request.verb, Time::now()) else { continue };
                return end;
            };
            match follow_up.advance(update, &watched, Time::now()) {
                Break(end) => return end,
                Continue(Some((stage, message))) => self.report(preview, stage, message),
                Continue(None) => {}
            }
        }
    }

    /// Returns the current stage of the write, or `None` while the server cannot be read.
    pub(super) async fn poll_stage(
        &self,
        preview: &Preview,
        reply: &Value,
        watched: &Cluster,
        stage: Stage,
    ) -> Option<StageUpdate> {
        if watched.stale_since.is_some() {
            return None;
        }
        let id = &preview.cluster;
        let (server, platform) = (self.executor.server(&id.source)?.as_ref(), platform::by_name(id.platform)?);
        let slot = self.slots.acquire().await;
        let current = server.get(&preview.plan.target.object).await.ok()?;
        drop(slot);
        let judge = |cluster| platform.follow(&SentWrite { preview, reply, current: current.as_ref(), cluster, stage });
        let from_watch = judge(watched);
        if from_watch.0 == stage {
            return Some(from_watch);
        }
        // The watch may still show the cluster as it was before the write, which would read as finished.
        self.reads.require(id, Instant::now());
        tokio::time::sleep(READ_DELAY).await;
        let read = self.reads.get(server, id).await;
        let fresh = platform::find(read.store.as_ref().ok()?, id, Time::now())?;
        // A maintenance ends with its rollout, so only complete lists can prove that it has finished.
        let doubt = fresh.doubt.filter(|_| preview.plan.request.verb == Verb::Maintain);
        match (judge(&fresh.cluster), doubt) {
            // The watch also knows what other sources hold, such as a Shoot's Nodes.
            ((Stage::Finished, _), _) if from_watch.0 == Stage::PickedUp => Some(from_watch),
            ((Stage::Finished, _), Some(doubt)) => {
                Some((Stage::PickedUp, format!("its end cannot be told: {doubt}").into()))
            }
            // A pool that could not be listed would read as gone.
            ((Stage::Failed, _), Some(_)) => None,
            (update, _) => Some(update),
        }
    }
}

/// The progress of one write over successive polls.
struct FollowUp {
    sent: Time,
    pickup_timeout: TimeDelta,
    stage: Stage,
    /// The write may be meant to fix an existing stall, so only a stall after some progress counts as a failure.
    has_progressed: bool,
    reverted_polls: u32,
    last_read: Time,
}

impl FollowUp {
    fn new(sent: Time, pickup_timeout: TimeDelta) -> Self {
        Self { sent, pickup_timeout, stage: Stage::Sent, has_progressed: false, reverted_polls: 0, last_read: sent }
    }

    /// Returns the final stage once the cluster has been unreadable for too long. The limit is shorter for a pause or a
    /// resume, which takes only seconds.
    fn give_up(&self, verb: Verb, now: Time) -> Option<StageUpdate> {
        let is_quick = matches!(verb, Verb::Pause | Verb::Resume);
        let limit = if is_quick { TimeDelta::seconds(30) } else { TimeDelta::minutes(10) };
        let text = format_duration(limit);
        let message = format!("it was sent, but the cluster could not be read for {text}; run `fleetwatch doctor`");
        (now - self.last_read > limit).then(|| (Stage::Unknown, message.into()))
    }

    /// Breaks with the final stage, or continues with the stage that was newly reached, if any.
    fn advance(
        &mut self,
        (next, message): StageUpdate,
        cluster: &Cluster,
        now: Time,
    ) -> ControlFlow<StageUpdate, Option<StageUpdate>> {
        self.has_progressed |= !cluster.stalled;
        self.last_read = now;
        self.reverted_polls = if next == Stage::Reverted { self.reverted_polls + 1 } else { 0 };
        if (1..POLLS_TO_CONFIRM_REVERT).contains(&self.reverted_polls) {
            Continue(None)
        } else if next.is_final() {
            Break((next, message))
        } else if next != self.stage {
            self.stage = next;
            Continue(Some((next, message)))
        } else if next == Stage::Sent && now - self.sent > self.pickup_timeout {
            let timeout = format_duration(self.pickup_timeout);
            let message = format!("no controller has taken it up in {timeout}; the write stays: {message}");
            Break((Stage::NotPickedUp, message.into()))
        } else if next == Stage::PickedUp && cluster.stalled && self.has_progressed {
            let why = cluster.why().map_or("no progress", |why| &why.message);
            Break((Stage::Failed, format!("stalled: {why}").into()))
        } else {
            Continue(None)
        }
    }
}

#[cfg(test)]
mod tests {
    use Stage::{Failed, Finished, NotPickedUp, PickedUp, Reverted, Sent};

    use super::*;
    use crate::model::Text;

    /// Returns the stages that are reported for polls a minute apart. Each poll says whether the cluster has stalled.
    fn reported(polls: &[(Stage, bool)]) -> Vec<Stage> {
        let mut follow_up = FollowUp::new(Time::default(), TimeDelta::minutes(2));
        let mut stages = Vec::new();
        for (&(stage, stalled), minute) in polls.iter().zip(1..) {
            let cluster = Cluster { stalled, ..Cluster::default() };
            match follow_up.advance((stage, Text::default()), &cluster, Time::from_unix(minute * 60)) {
                Continue(update) => stages.extend(update.map(|(stage, _)| stage)),
                Break((end, _)) => return [stages, vec![end]].concat(),
            }
        }
        stages
    }

    #[test]
    fn a_cluster_that_stays_unreadable_ends_as_unknown() {
        let mut follow_up = FollowUp::new(Time::default(), TimeDelta::minutes(2));
        let seen = follow_up.advance((PickedUp, Text::default()), &Cluster::default(), Time::from_unix(100));
        assert!(seen.is_continue());
        let end = |verb, second| follow_up.give_up(verb, Time::from_unix(second)).map(|(stage, _)| stage);
        assert_eq!([end(Verb::Pause, 130), end(Verb::Pause, 131)], [None, Some(Stage::Unknown)]);
        assert_eq!([end(Verb::Maintain, 700), end(Verb::Maintain, 701)], [None, Some(Stage::Unknown)]);
    }

    #[test]
    fn each_stage_is_reported_once_until_an_end() {
        let moving = |stages: &[Stage]| stages.iter().map(|stage| (*stage, false)).collect::<Vec<_>>();
        let undone = [Reverted; 4];
        for (case, polls, want) in [
            ("slow", moving(&[Sent, PickedUp, PickedUp, PickedUp, Finished, Failed]), vec![PickedUp, Finished]),
            ("just within the timeout", moving(&[Sent; 2]), vec![]),
            ("never picked up", moving(&[Sent; 3]), vec![NotPickedUp]),
            ("taken up in two steps", moving(&[&undone[..], &[PickedUp], &undone].concat()), vec![PickedUp]),
            ("undone", moving(&[Reverted; 5]), vec![Reverted]),
            ("stalled before the write", vec![(PickedUp, true); 3], vec![PickedUp]),
            ("stalled since", vec![(PickedUp, false), (PickedUp, true)], vec![PickedUp, Failed]),
            ("stalled before it is picked up", vec![(Sent, false), (Sent, true)], vec![]),
        ] {
            assert_eq!(reported(&polls), want, "{case}");
        }
    }
}
