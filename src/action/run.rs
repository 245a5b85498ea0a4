//! The state that the clusters of one confirmed run share, and how their stages are reported.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::{Semaphore, mpsc, watch};

use super::journal::Journal;
use super::jsonl::WriteError;
use super::read::SharedReads;
use super::{ActionExecutor, MAX_REQUESTS};
use crate::model::{
    Change, Cluster, ClusterId, ClusterKey, Entry, Preview, Report, RunOptions, Stage, Text, Time, TimelineEvent,
};

pub(super) const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The stage that a cluster has reached, and a sentence about it.
pub(super) type StageUpdate = (Stage, Text);

pub(super) struct Run<'a> {
    pub executor: &'a ActionExecutor,
    pub options: RunOptions,
    pub journal: Journal,
    pub reads: SharedReads<'a>,
    /// A write holds a slot from its checks to its outcome. The semaphore is fair, so follow-ups wait behind writes.
    pub slots: Semaphore,
    /// The clusters that the run may have harmed. No new turn starts while there is one.
    suspects: Mutex<HashSet<ClusterId>>,
    pub reports: mpsc::UnboundedSender<Report>,
    stop: watch::Receiver<bool>,
}

/// A write that the server has stored.
pub(super) struct Accepted {
    /// The target as the write left it.
    pub reply: Value,
    pub key: Option<ClusterKey>,
    /// The cluster's health just before the write.
    pub was_healthy: Option<bool>,
    /// The cluster was seen not to be stalled, so a stall from now on is a new one.
    pub has_progressed: bool,
}

impl<'a> Run<'a> {
    pub fn new(
        executor: &'a ActionExecutor,
        options: RunOptions,
        reports: mpsc::UnboundedSender<Report>,
        stop: watch::Receiver<bool>,
    ) -> Self {
        let (reads, slots) = (SharedReads::new(executor, true), Semaphore::new(MAX_REQUESTS));
        Self { executor, options, journal: Journal::default(), reads, slots, suspects: Mutex::default(), reports, stop }
    }

    /// Returns the cluster as the watch shows it, or `None` if it is gone.
    pub fn watched(&self, preview: &Preview, accepted: &Accepted) -> Option<Arc<Cluster>> {
        self.executor.snapshot().locate(&preview.cluster, accepted.key.as_ref()).cloned()
    }

    pub fn suspects(&self) -> MutexGuard<'_, HashSet<ClusterId>> {
        self.suspects.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn set_suspect(&self, id: &ClusterId, is_suspect: bool) {
        if is_suspect {
            self.suspects().insert(id.clone());
        } else {
            self.suspects().remove(id);
        }
    }

    /// Warns if a journal entry that no write depends on could not be stored.
    pub fn warn_on_error(&self, recorded: Result<(), WriteError>) {
        recorded.unwrap_or_else(|error| self.executor.audit.warn(error.to_string()));
    }

    pub fn is_stopped(&self) -> bool {
        *self.stop.borrow()
    }

    /// Returns `None` if the run is stopped first. `work` is then dropped, so it must not write.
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
            (self.executor.add_change)(Change::of(&cluster, entry));
        }
        // The receiver may be gone, but the audit log and the history still have the outcome.
        self.reports.send(Report { cluster, verb, stage, message }).ok();
    }
}

pub(super) fn interrupted() -> StageUpdate {
    (Stage::NotSent, "the run was interrupted".into())
}
