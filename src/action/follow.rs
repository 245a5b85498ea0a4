//! What comes of a write: picked up, finished, reverted, or left lying.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use chrono::TimeDelta;
use serde_json::Value;

use super::bulk::{News, Run};
use super::health::outage;
use super::send::Accepted;
use crate::model::{Cluster, Preview, Stage, Time, Verb, format_duration};
use crate::platform::{self, Written};

pub(super) const POLL: Duration = Duration::from_secs(1);
/// How long a follow-up waits for others that need a fresh read too, so that they share one.
const READ_DELAY: Duration = Duration::from_millis(250);
const LOOKS_AT_A_REVERT: u32 = 5;

impl Run<'_> {
    /// Reports each stage on the way, and returns the last. A lost connection delays it, up to a limit.
    pub(super) async fn follow(&self, preview: &Preview, accepted: &Accepted) -> News {
        let reply = &accepted.reply;
        let mut course =
            Course { has_moved: accepted.has_moved, ..Course::new(Time::now(), preview.plan.pickup_timeout) };
        loop {
            tokio::time::sleep(POLL).await;
            let Some(watched) = self.watched(preview, accepted) else { return Written::gone(reply) };
            // An action that has broken its cluster may never end.
            if let Some(end) = outage(&watched).filter(|_| accepted.was_healthy == Some(true)) {
                return end;
            }
            let Some(news) = self.look(preview, reply, &watched, course.stage).await else {
                match course.give_up(preview.plan.request.verb, Time::now()) {
                    Some(end) => return end,
                    None => continue,
                }
            };
            match course.advance(news, &watched, Time::now()) {
                Break(end) => return end,
                Continue(Some((stage, message))) => self.report(preview, stage, message),
                Continue(None) => {}
            }
        }
    }

    /// `None` while the server cannot be read.
    pub(super) async fn look(&self, preview: &Preview, reply: &Value, watched: &Cluster, stage: Stage) -> Option<News> {
        if watched.stale_since.is_some() {
            return None;
        }
        let id = &preview.cluster;
        let (server, platform) = (self.executor.server(&id.source)?.as_ref(), platform::named(id.platform)?);
        let slot = self.slots.acquire().await;
        let current = server.get(&preview.plan.target.object).await.ok()?;
        drop(slot);
        let judge = |cluster| platform.follow(&Written { preview, reply, current: current.as_ref(), cluster, stage });
        let guess = judge(watched);
        if guess.0 == stage {
            return Some(guess);
        }
        // The watch may still show the cluster as it was before the write, which would read as finished.
        self.reads.require(id, Instant::now());
        tokio::time::sleep(READ_DELAY).await;
        let read = self.reads.get(server, id).await;
        let fresh = platform::find(read.store.as_ref().ok()?, id, Time::now())?;
        // A maintenance ends with its rollout, so its end is not judged on less than whole lists.
        let doubt = fresh.doubt.filter(|_| preview.plan.request.verb == Verb::Maintain);
        match (judge(&fresh.cluster), doubt) {
            // The watch also knows what other sources hold, such as a Shoot's Nodes.
            ((Stage::Finished, _), _) if guess.0 == Stage::PickedUp => Some(guess),
            ((Stage::Finished, _), Some(doubt)) => {
                Some((Stage::PickedUp, format!("its end cannot be told: {doubt}").into()))
            }
            // A pool that could not be listed would read as gone.
            ((Stage::Failed, _), Some(_)) => None,
            (news, _) => Some(news),
        }
    }
}

/// How far a write has come, over one look after another.
struct Course {
    sent: Time,
    patience: TimeDelta,
    stage: Stage,
    /// The write may be the remedy for a stall that had begun already, and only a new one ends it.
    has_moved: bool,
    reverted_looks: u32,
    last_read: Time,
}

impl Course {
    fn new(sent: Time, patience: TimeDelta) -> Self {
        Self { sent, patience, stage: Stage::Sent, has_moved: false, reverted_looks: 0, last_read: sent }
    }

    /// The end, once the cluster has been unreadable for too long. A pause takes seconds, and a rollout hours.
    fn give_up(&self, verb: Verb, now: Time) -> Option<News> {
        let is_quick = matches!(verb, Verb::Pause | Verb::Resume);
        let limit = if is_quick { TimeDelta::seconds(30) } else { TimeDelta::minutes(10) };
        let message = || {
            format!(
                "it was sent, but the cluster could not be read for {}; run `fleetwatch doctor`",
                format_duration(limit)
            )
        };
        (now - self.last_read > limit).then(|| (Stage::Unknown, message().into()))
    }

    /// Breaks with the end, or continues with the stage that was newly reached.
    fn advance(&mut self, (next, message): News, cluster: &Cluster, now: Time) -> ControlFlow<News, Option<News>> {
        self.has_moved |= !cluster.stalled;
        self.last_read = now;
        // A controller that takes the write up in two steps looks, between them, like one that undid it.
        self.reverted_looks = if next == Stage::Reverted { self.reverted_looks + 1 } else { 0 };
        if (1..LOOKS_AT_A_REVERT).contains(&self.reverted_looks) {
            Continue(None)
        } else if next.is_final() {
            Break((next, message))
        } else if next != self.stage {
            self.stage = next;
            Continue(Some((next, message)))
        } else if next == Stage::Sent && now - self.sent > self.patience {
            let message = format!(
                "no controller has taken it up in {}; the write stays: {message}",
                format_duration(self.patience)
            );
            Break((Stage::NotPickedUp, message.into()))
        } else if next == Stage::PickedUp && cluster.stalled && self.has_moved {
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

    /// What is reported of looks that are a minute apart, each with whether the cluster has stalled.
    fn reported(looks: &[(Stage, bool)]) -> Vec<Stage> {
        let mut course = Course::new(Time::default(), TimeDelta::minutes(2));
        let mut stages = Vec::new();
        for (&(stage, stalled), minute) in looks.iter().zip(1..) {
            let cluster = Cluster { stalled, ..Cluster::default() };
            match course.advance((stage, Text::default()), &cluster, Time::from_unix(minute * 60)) {
                Continue(news) => stages.extend(news.map(|(stage, _)| stage)),
                Break((end, _)) => return [stages, vec![end]].concat(),
            }
        }
        stages
    }

    #[test]
    fn a_cluster_that_stays_unreadable_ends_as_unknown() {
        let mut course = Course::new(Time::default(), TimeDelta::minutes(2));
        let seen = course.advance((PickedUp, Text::default()), &Cluster::default(), Time::from_unix(100));
        assert!(seen.is_continue());
        let end = |verb, second| course.give_up(verb, Time::from_unix(second)).map(|(stage, _)| stage);
        assert_eq!([end(Verb::Pause, 130), end(Verb::Pause, 131)], [None, Some(Stage::Unknown)]);
        assert_eq!([end(Verb::Maintain, 700), end(Verb::Maintain, 701)], [None, Some(Stage::Unknown)]);
    }

    #[test]
    fn each_stage_is_reported_once_until_an_end() {
        let moving = |stages: &[Stage]| stages.iter().map(|stage| (*stage, false)).collect::<Vec<_>>();
        let undone = [Reverted; 4];
        for (case, looks, want) in [
            ("slow", moving(&[Sent, PickedUp, PickedUp, PickedUp, Finished, Failed]), vec![PickedUp, Finished]),
            ("at the end of its patience", moving(&[Sent; 2]), vec![]),
            ("left lying", moving(&[Sent; 3]), vec![NotPickedUp]),
            ("taken up in two steps", moving(&[&undone[..], &[PickedUp], &undone].concat()), vec![PickedUp]),
            ("undone", moving(&[Reverted; 5]), vec![Reverted]),
            ("stalled before the write", vec![(PickedUp, true); 3], vec![PickedUp]),
            ("stalled since", vec![(PickedUp, false), (PickedUp, true)], vec![PickedUp, Failed]),
            ("stalled before it is picked up", vec![(Sent, false), (Sent, true)], vec![]),
        ] {
            assert_eq!(reported(&looks), want, "{case}");
        }
    }
}
