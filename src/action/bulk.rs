//! Schedules the clusters of a confirmed run, a few at a time. A single cluster is a run of one.
//!
//! A cluster's *turn* lasts from the checks before its write until the action has finished and the cluster is healthy.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::{mpsc, watch};

use super::ActionExecutor;
use super::continuation::recorded_preview;
use super::health::HealthCheck;
use super::journal::Journal;
use super::run::{Accepted, POLL_INTERVAL, Run, StageUpdate, interrupted};
use crate::model::{Delivery, Preview, Report, RunMember, RunOptions, Stage, Text};

type TurnResult = Result<Accepted, TurnError>;

enum TurnError {
    Failed(StageUpdate),
    /// The run was stopped while the write was being followed up.
    Stopped,
}

impl From<StageUpdate> for TurnError {
    fn from(end: StageUpdate) -> Self {
        Self::Failed(end)
    }
}

impl ActionExecutor {
    /// Runs at most `at_once` turns together, and starts no more after one has failed. The clusters that an earlier run
    /// left `in_flight` hold a turn from the start, and are not written to again.
    ///
    /// After `stop`, nothing new is sent and the follow-ups end. A write that is under way is waited for, so that the
    /// last report of each cluster is correct.
    pub async fn run(
        &self,
        previews: Vec<Preview>,
        in_flight: Vec<RunMember>,
        options: RunOptions,
        reports: mpsc::UnboundedSender<Report>,
        stop: watch::Receiver<bool>,
    ) {
        let mut run = Run::new(self, options, reports, stop);
        match Journal::begin(self.audit.runs_folder(), &previews, &in_flight, &run.options).await {
            Ok(journal) => {
                run.journal = journal;
                run.take_turns(&previews, &in_flight).await;
                run.journal.close().await;
            }
            Err(why) => {
                for preview in &previews {
                    run.report(preview, Stage::Refused, format!("nothing was sent, since {why}").into());
                }
            }
        }
    }
}

impl Run<'_> {
    async fn take_turns(&self, previews: &[Preview], in_flight: &[RunMember]) {
        let inherited: Vec<_> = in_flight
            .iter()
            .filter_map(|member| Some((recorded_preview(member, previews.first()?)?, member)))
            .collect();
        for preview in previews {
            self.report(preview, Stage::Queued, Text::default());
        }
        let (mut waiting, mut turns) = (previews.iter(), FuturesUnordered::new());
        let mut passed: Vec<(&Preview, Accepted)> = Vec::new();
        let mut stop_reason = None;
        for (preview, member) in &inherited {
            self.report_inherited(preview, member);
            turns.push(self.track(preview, self.resume_turn(preview, member)).boxed());
        }
        loop {
            if self.is_stopped() {
                stop_reason.get_or_insert_with(|| interrupted().1);
            }
            if let Some(why) = stop_reason.as_ref().filter(|_| waiting.len() > 0) {
                self.warn_on_error(self.journal.stop(why.clone()).await);
                waiting.by_ref().for_each(|preview| self.report(preview, Stage::NotSent, why.clone()));
            }
            if waiting.len() > 0 {
                // A cluster can become unhealthy after its turn has ended. Its turn then starts again.
                let relapsed: Vec<_> =
                    passed.extract_if(.., |(preview, accepted)| self.has_relapsed(preview, accepted)).collect();
                for (preview, accepted) in relapsed {
                    self.warn_on_error(self.journal.reopen_turn(preview).await);
                    self.set_suspect(&preview.cluster, true);
                    turns.push(
                        self.track(preview, self.end_turn(preview, accepted, "it is healthy again".into(), None))
                            .boxed(),
                    );
                }
            }
            if self.suspects().is_empty() {
                for preview in waiting.by_ref().take(self.options.at_once.max(1).saturating_sub(turns.len())) {
                    self.reads.require(&preview.cluster, Instant::now());
                    turns.push(self.track(preview, self.take_turn(preview)).boxed());
                }
            }
            let Ok(ended) = tokio::time::timeout(POLL_INTERVAL, turns.next()).await else { continue };
            let Some((preview, end)) = ended else { return };
            self.reads.release(&preview.cluster);
            match end {
                Ok(accepted) => passed.push((preview, accepted)),
                Err(TurnError::Failed((Stage::NotSent, _)) | TurnError::Stopped) => {}
                Err(TurnError::Failed((stage, message))) => {
                    // A write with an unknown outcome may have been applied, so its turn stays open for `continue`.
                    if stage != Stage::Unknown {
                        self.warn_on_error(self.journal.end_turn(preview, stage).await);
                    }
                    let why = format!("the run stopped at {}: {stage} ({message})", preview.cluster);
                    stop_reason.get_or_insert(why.into());
                }
            }
        }
    }

    /// Reports that the run waits for an earlier write. It adds no timeline entry, since that write already has one.
    fn report_inherited(&self, preview: &Preview, member: &RunMember) {
        let (cluster, verb) = (preview.cluster.clone(), preview.plan.request.verb);
        let check = HealthCheck::new(verb, member.write.as_ref().and_then(|write| write.was_healthy), None);
        let snapshot = self.executor.snapshot();
        self.set_suspect(&cluster, check.obstacle(member.find_in(&snapshot).map(Arc::as_ref)).is_some());
        let perhaps = if member.delivery == Delivery::Sent { "" } else { "perhaps, " };
        let message = format!("{perhaps}by the earlier run; waiting until it has finished and is healthy").into();
        self.reports.send(Report { cluster, verb, stage: Stage::Sent, message }).ok();
    }

    async fn resume_turn(&self, preview: &Preview, member: &RunMember) -> TurnResult {
        let accepted = self.unless_stopped(self.adopt(preview, member)).await.ok_or(TurnError::Stopped)??;
        self.follow_turn(preview, accepted).await
    }

    async fn take_turn(&self, preview: &Preview) -> TurnResult {
        let accepted = self.send(preview).await?;
        self.report(preview, Stage::Sent, preview.plan.summary.clone());
        self.follow_turn(preview, accepted).await
    }

    async fn follow_turn(&self, preview: &Preview, accepted: Accepted) -> TurnResult {
        match self.unless_stopped(self.follow(preview, &accepted)).await.ok_or(TurnError::Stopped)? {
            (Stage::Finished, message) => self.end_turn(preview, accepted, message, self.options.soak()).await,
            end => Err(end.into()),
        }
    }

    /// Reports `message` once the cluster has proved to be healthy.
    async fn end_turn(
        &self,
        preview: &Preview,
        accepted: Accepted,
        message: Text,
        soak: Option<Duration>,
    ) -> TurnResult {
        if let Some(end) = self.unless_stopped(self.verify(preview, &accepted, soak)).await.ok_or(TurnError::Stopped)? {
            return Err(end.into());
        }
        self.warn_on_error(self.journal.end_turn(preview, Stage::Finished).await);
        self.report(preview, Stage::Finished, message);
        Ok(accepted)
    }

    /// Reports the turn's failure as soon as it happens, and pairs its result with its preview.
    async fn track<'p>(
        &self,
        preview: &'p Preview,
        turn: impl Future<Output = TurnResult>,
    ) -> (&'p Preview, TurnResult) {
        let result = turn.await;
        if let Err(TurnError::Failed((stage, message))) = &result {
            self.report(preview, *stage, message.clone());
        }
        (preview, result)
    }

    fn has_relapsed(&self, preview: &Preview, accepted: &Accepted) -> bool {
        let check = HealthCheck::new(preview.plan.request.verb, accepted.was_healthy, None);
        check.obstacle(self.watched(preview, accepted).as_deref()).is_some()
    }
}
