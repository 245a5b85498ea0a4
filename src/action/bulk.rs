//! Runs confirmed previews, a few at a time. One cluster is a run of one.

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{mpsc, watch};

use super::Desk;
use crate::model::{Change, Entry, Outcome, Preview, Report, Stage, Text, Time};

impl Desk {
    /// Keeps at most `at_once` clusters in flight, and starts no more after one that did not finish well.
    ///
    /// `stop` ends the follow-ups but never a write under way, so each cluster's last report is true.
    pub async fn run(
        &self,
        previews: Vec<Preview>,
        at_once: usize,
        reports: mpsc::UnboundedSender<Report>,
        stop: watch::Receiver<bool>,
    ) {
        let report = |preview: &Preview, stage, message| self.report(preview, stage, message, &reports);
        for preview in previews.iter().skip(at_once) {
            report(preview, Stage::Queued, Text::default());
        }
        let (mut waiting, mut in_flight) = (previews.iter(), FuturesUnordered::new());
        let mut halted = None;
        loop {
            if *stop.borrow() {
                halted.get_or_insert_with(|| Text::from("the run was interrupted"));
            }
            if let Some(why) = &halted {
                waiting.by_ref().for_each(|preview| report(preview, Stage::NotSent, why.clone()));
            }
            let room = at_once.max(1).saturating_sub(in_flight.len());
            in_flight.extend(waiting.by_ref().take(room).map(|preview| self.run_one(preview, &report, stop.clone())));
            match in_flight.next().await {
                Some((preview, stage)) if stage.is_final() && stage != Stage::Finished => {
                    halted.get_or_insert_with(|| format!("the run stopped at {}: {stage}", preview.cluster).into());
                }
                Some(_) => {}
                None => return,
            }
        }
    }

    async fn run_one<'a>(
        &self,
        preview: &'a Preview,
        report: &impl Fn(&Preview, Stage, Text),
        mut stop: watch::Receiver<bool>,
    ) -> (&'a Preview, Stage) {
        report(preview, Stage::Sending, Text::default());
        let (stage, message) = match self.send(preview).await {
            Outcome::Refused(refusal) => (Stage::Refused, refusal.0),
            Outcome::Unknown(why) => (Stage::Unknown, why),
            Outcome::Done(reply) => {
                report(preview, Stage::Sent, preview.plan.summary.clone());
                let stopped = async { stop.wait_for(|stop| *stop).await.is_ok() };
                tokio::select! {
                    end = self.follow(preview, &reply, |stage, message| report(preview, stage, message)) => end,
                    true = stopped => return (preview, Stage::Sent),
                }
            }
        };
        report(preview, stage, message);
        (preview, stage)
    }

    fn report(&self, preview: &Preview, stage: Stage, message: Text, reports: &mpsc::UnboundedSender<Report>) {
        let (cluster, verb, object) = (preview.cluster.clone(), preview.plan.request.verb, &preview.plan.target.object);
        if !matches!(stage, Stage::Queued | Stage::Sending | Stage::NotSent) {
            let sentence = format!("{} by {} {stage}: {message}", verb.as_str(), preview.user);
            let entry = Entry::new(Time::present(), object.title(), Entry::ACTION, &stage.to_string(), sentence);
            let entry = Entry { reason: Some(verb.as_str().into()), ..entry };
            (self.note)(Change::of(&cluster, entry));
        }
        // Whoever asked may have gone; the audit log and the history still have it.
        reports.send(Report { cluster, verb, stage, message }).ok();
    }
}
