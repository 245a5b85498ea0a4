//! Runs confirmed previews, a few at a time. One cluster is a run of one.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use tokio::sync::{Semaphore, mpsc, watch};

use super::continuation::recorded_preview;
use super::follow::POLL_INTERVAL;
use super::health::HealthCheck;
use super::journal::Journal;
use super::read::SharedReads;
use super::send::Accepted;
use super::{ActionExecutor, MAX_REQUESTS};
use crate::model::{
    Change, Cluster, ClusterId, Delivery, Entry, Preview, Report, RunMember, RunOptions, Stage, Text, Time,
    TimelineEvent,
};

/// A stage, and a sentence about it.
pub(super) type StageUpdate = (Stage, Text);

/// What the clusters of one confirmed run share.
pub(super) struct Run<'a> {
    pub executor: &'a ActionExecutor,
    pub options: RunOptions,
    pub journal: Journal,
    pub reads: SharedReads<'a>,
    /// A write holds a slot from its guards to its outcome. Slots are given in order, so follow-ups wait behind writes.
    pub slots: Semaphore,
    /// The clusters that the run may have harmed. While there is one, no other is started.
    suspect_clusters: Mutex<HashSet<ClusterId>>,
    reports: mpsc::UnboundedSender<Report>,
    stop: watch::Receiver<bool>,
}

/// How a cluster's turn has ended.
enum TurnEnd {
    Passed(Accepted),
    Failed(StageUpdate),
    /// The run was stopped while the write was being followed up.
    Dropped,
}

impl ActionExecutor {
    /// Gives at most `at_once` clusters their turn together, and starts no more after one that did not finish well.
    /// A turn lasts from the guards until the action has finished and the cluster is healthy.
    ///
    /// The clusters that an earlier run left `in_flight` have their turn from the start, and are not written to.
    ///
    /// After `stop`, nothing new is sent and the follow-ups end. A write under way is waited for, so each cluster's
    /// last report is true.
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

impl<'a> Run<'a> {
    pub fn new(
        executor: &'a ActionExecutor,
        options: RunOptions,
        reports: mpsc::UnboundedSender<Report>,
        stop: watch::Receiver<bool>,
    ) -> Self {
        let (reads, slots) = (SharedReads::for_run(executor), Semaphore::new(MAX_REQUESTS));
        Self {
            executor,
            options,
            journal: Journal::default(),
            reads,
            slots,
            suspect_clusters: Mutex::default(),
            reports,
            stop,
        }
    }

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
        let mut halted = None;
        for (preview, member) in &inherited {
            self.announce(preview, member);
            turns.push(self.resume_turn(preview, member).boxed());
        }
        loop {
            if self.is_stopped() {
                halted.get_or_insert_with(|| interrupted().1);
            }
            if let Some(why) = halted.as_ref().filter(|_| waiting.len() > 0) {
                self.warn_on_error(self.journal.stop(why.clone()).await);
                waiting.by_ref().for_each(|preview| self.report(preview, Stage::NotSent, why.clone()));
            }
            if waiting.len() > 0 {
                // Harm can show only after a turn has ended.
                let relapsed: Vec<_> =
                    passed.extract_if(.., |(preview, accepted)| self.has_relapsed(preview, accepted)).collect();
                for (preview, accepted) in relapsed {
                    self.warn_on_error(self.journal.reopen_turn(preview).await);
                    self.set_suspect(&preview.cluster, true);
                    turns.push(self.end_turn(preview, accepted, "it is healthy again".into(), None).boxed());
                }
            }
            if self.suspect_clusters().is_empty() {
                for preview in waiting.by_ref().take(self.options.at_once.max(1).saturating_sub(turns.len())) {
                    self.reads.require(&preview.cluster, Instant::now());
                    turns.push(self.take_turn(preview).boxed());
                }
            }
            let Ok(ended) = tokio::time::timeout(POLL_INTERVAL, turns.next()).await else { continue };
            let Some((preview, end)) = ended else { return };
            self.reads.release(&preview.cluster);
            match end {
                TurnEnd::Passed(accepted) => passed.push((preview, accepted)),
                TurnEnd::Failed((Stage::NotSent, _)) | TurnEnd::Dropped => {}
                TurnEnd::Failed((stage, message)) => {
                    // A write with an unknown outcome may be at work, so a continuation waits for it.
                    if stage != Stage::Unknown {
                        self.warn_on_error(self.journal.end_turn(preview, stage).await);
                    }
                    halted.get_or_insert_with(|| {
                        format!("the run stopped at {}: {stage} ({message})", preview.cluster).into()
                    });
                }
            }
        }
    }

    /// Says what is waited for. This makes no entry in the timeline, which has the write already.
    fn announce(&self, preview: &Preview, member: &RunMember) {
        let (cluster, verb) = (preview.cluster.clone(), preview.plan.request.verb);
        let check = HealthCheck::new(verb, member.write.as_ref().and_then(|write| write.was_healthy), None);
        self.set_suspect(
            &cluster,
            check.obstacle(member.find_in(&self.executor.snapshot()).map(Arc::as_ref)).is_some(),
        );
        let perhaps = if member.delivery == Delivery::Sent { "" } else { "perhaps, " };
        let message = format!("{perhaps}by the earlier run; waiting until it has finished and is healthy").into();
        self.reports.send(Report { cluster, verb, stage: Stage::Sent, message }).ok();
    }

    async fn resume_turn<'p>(&self, preview: &'p Preview, member: &RunMember) -> (&'p Preview, TurnEnd) {
        match self.unless_stopped(self.adopt(preview, member)).await {
            Some(Ok(accepted)) => self.follow_turn(preview, accepted).await,
            Some(Err(end)) => self.fail(preview, end),
            None => (preview, TurnEnd::Dropped),
        }
    }

    async fn take_turn<'p>(&self, preview: &'p Preview) -> (&'p Preview, TurnEnd) {
        let accepted = match self.send(preview).await {
            Ok(accepted) => accepted,
            Err(end) => return self.fail(preview, end),
        };
        self.report(preview, Stage::Sent, preview.plan.summary.clone());
        self.follow_turn(preview, accepted).await
    }

    async fn follow_turn<'p>(&self, preview: &'p Preview, accepted: Accepted) -> (&'p Preview, TurnEnd) {
        match self.unless_stopped(self.follow(preview, &accepted)).await {
            Some((Stage::Finished, message)) => self.end_turn(preview, accepted, message, self.options.soak()).await,
            Some(end) => self.fail(preview, end),
            None => (preview, TurnEnd::Dropped),
        }
    }

    /// Reports `message` once the cluster has proved healthy.
    async fn end_turn<'p>(
        &self,
        preview: &'p Preview,
        accepted: Accepted,
        message: Text,
        soak: Option<Duration>,
    ) -> (&'p Preview, TurnEnd) {
        match self.unless_stopped(self.verify(preview, &accepted, soak)).await {
            Some(None) => {
                self.warn_on_error(self.journal.end_turn(preview, Stage::Finished).await);
                self.report(preview, Stage::Finished, message);
                (preview, TurnEnd::Passed(accepted))
            }
            Some(Some(end)) => self.fail(preview, end),
            None => (preview, TurnEnd::Dropped),
        }
    }

    fn fail<'p>(&self, preview: &'p Preview, (stage, message): StageUpdate) -> (&'p Preview, TurnEnd) {
        self.report(preview, stage, message.clone());
        (preview, TurnEnd::Failed((stage, message)))
    }

    fn has_relapsed(&self, preview: &Preview, accepted: &Accepted) -> bool {
        let check = HealthCheck::new(preview.plan.request.verb, accepted.was_healthy, None);
        check.obstacle(self.watched(preview, accepted).as_deref()).is_some()
    }

    /// The cluster as the watch shows it, unless it is gone.
    pub fn watched(&self, preview: &Preview, accepted: &Accepted) -> Option<Arc<Cluster>> {
        self.executor.snapshot().locate(&preview.cluster, accepted.key.as_ref()).cloned()
    }

    fn suspect_clusters(&self) -> MutexGuard<'_, HashSet<ClusterId>> {
        self.suspect_clusters.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_suspect(&self, id: &ClusterId, is_suspect: bool) {
        if is_suspect {
            self.suspect_clusters().insert(id.clone());
        } else {
            self.suspect_clusters().remove(id);
        }
    }

    /// For a line of the journal that no write waits for. Without it, the journal errs towards "unknown".
    pub fn warn_on_error(&self, recorded: Result<(), String>) {
        recorded.unwrap_or_else(|why| self.executor.audit.warn(why));
    }

    pub fn is_stopped(&self) -> bool {
        *self.stop.borrow()
    }

    /// `None` if the run is stopped first. `work` is then dropped, so it must not write.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut stop = self.stop.clone();
        tokio::select! {
            biased;
            true = async { stop.wait_for(|stop| *stop).await.is_ok() } => None,
            result = work => Some(result),
        }
    }

    pub fn report(&self, preview: &Preview, stage: Stage, message: Text) {
        let (cluster, verb, object) = (preview.cluster.clone(), preview.plan.request.verb, &preview.plan.target.object);
        tracing::info!("{} {cluster}: {stage}: {message}", verb.as_str());
        if !matches!(stage, Stage::Queued | Stage::Sending | Stage::NotSent) {
            let reason = self.options.reason.as_ref().filter(|_| stage == Stage::Sent);
            let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            let sentence = format!("{} by {} {stage}: {message}{reason}", verb.as_str(), preview.user);
            let entry = Entry::new(Time::now(), object.title(), TimelineEvent::Action(stage), sentence);
            let entry = Entry { reason: Some(verb.as_str().into()), ..entry };
            (self.executor.note)(Change::of(&cluster, entry));
        }
        // Whoever asked may have gone; the audit log and the history still have it.
        self.reports.send(Report { cluster, verb, stage, message }).ok();
    }
}

pub(super) fn interrupted() -> StageUpdate {
    (Stage::NotSent, "the run was interrupted".into())
}
