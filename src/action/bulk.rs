//! Runs confirmed previews, a few at a time. One cluster is a run of one.

use std::time::Instant;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{Semaphore, mpsc, watch};

use super::read::SharedReads;
use super::{Desk, MAX_REQUESTS};
use crate::model::{Change, Entry, Preview, Report, Stage, Text, Time};

/// A stage, and a sentence about it.
pub(super) type News = (Stage, Text);

/// What the clusters of one confirmed run share.
pub(super) struct Run<'a> {
    pub desk: &'a Desk,
    pub reads: SharedReads<'a>,
    /// A write holds a slot from its guards to its outcome. Slots are given in order, so follow-ups wait behind writes.
    pub slots: Semaphore,
    reports: mpsc::UnboundedSender<Report>,
    stop: watch::Receiver<bool>,
}

impl Desk {
    /// Gives at most `at_once` clusters their turn together, and starts no more after one that did not finish well.
    /// A turn lasts from the guards to the end of the follow-up.
    ///
    /// After `stop`, nothing new is sent and the follow-ups end. A write under way is waited for, so each cluster's
    /// last report is true.
    pub async fn run(
        &self,
        previews: Vec<Preview>,
        at_once: usize,
        reports: mpsc::UnboundedSender<Report>,
        stop: watch::Receiver<bool>,
    ) {
        let run = Run::new(self, reports, stop);
        for preview in &previews {
            run.report(preview, Stage::Queued, Text::default());
        }
        let (mut waiting, mut turns) = (previews.iter(), FuturesUnordered::new());
        let mut halted = None;
        loop {
            if run.is_stopped() {
                halted.get_or_insert_with(|| interrupted().1);
            }
            if let Some(why) = &halted {
                waiting.by_ref().for_each(|preview| run.report(preview, Stage::NotSent, why.clone()));
            }
            for preview in waiting.by_ref().take(at_once.max(1).saturating_sub(turns.len())) {
                run.reads.require(&preview.cluster, Instant::now());
                turns.push(run.take_turn(preview));
            }
            let Some((preview, stage)) = turns.next().await else { return };
            run.reads.release(&preview.cluster);
            if stage.is_final() && stage != Stage::Finished {
                halted.get_or_insert_with(|| format!("the run stopped at {}: {stage}", preview.cluster).into());
            }
        }
    }
}

impl<'a> Run<'a> {
    pub fn new(desk: &'a Desk, reports: mpsc::UnboundedSender<Report>, stop: watch::Receiver<bool>) -> Self {
        Self { desk, reads: SharedReads::new(desk), slots: Semaphore::new(MAX_REQUESTS), reports, stop }
    }

    async fn take_turn<'p>(&self, preview: &'p Preview) -> (&'p Preview, Stage) {
        let (stage, message) = match self.send(preview).await {
            Err(end) => end,
            Ok(accepted) => {
                self.report(preview, Stage::Sent, preview.plan.summary.clone());
                let Some(end) = self.unless_stopped(self.follow(preview, &accepted)).await else {
                    return (preview, Stage::Sent);
                };
                end
            }
        };
        self.report(preview, stage, message);
        (preview, stage)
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
        if !matches!(stage, Stage::Queued | Stage::Sending | Stage::NotSent) {
            let sentence = format!("{} by {} {stage}: {message}", verb.as_str(), preview.user);
            let entry = Entry::new(Time::present(), object.title(), Entry::ACTION, &stage.to_string(), sentence);
            let entry = Entry { reason: Some(verb.as_str().into()), ..entry };
            (self.desk.note)(Change::of(&cluster, entry));
        }
        // Whoever asked may have gone; the audit log and the history still have it.
        self.reports.send(Report { cluster, verb, stage, message }).ok();
    }
}

pub(super) fn interrupted() -> News {
    (Stage::NotSent, "the run was interrupted".into())
}
