//! Keeps one list current: it lists, watches, and decides what each failure means.
//!
//! kube's `watcher` is not used. It cannot tell a quiet watch from a dead one, says nothing when it has recovered, and
//! silently resumes against a cluster that was rebuilt. Here each watch is short, so that its punctual end is a
//! heartbeat on that very socket, and every failure leads to a relist.

mod list;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use serde::de::IgnoredAny;
use tokio::time::Instant;
use tracing::{debug, info};

use super::connection::Connection;
use super::error::{RequestError, Result};
use super::health::Phase;
use super::message::{Sender, WatcherMsg};
use super::plan::WatchTarget;
use super::request::{ApiRequest, METADATA_LIST};
use super::{backoff, json, probe};
use crate::model::Text;
use crate::source::FeedMode;
use crate::store::{ListError, Object, Read};

/// A server that has just started refuses a request or two, so only this many failures in a row count as persistent.
pub const MAX_ATTEMPTS: u32 = 3;

/// How late the end of a watch may be.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadMode {
    Watch,
    /// List once, from the server's cache.
    Once,
    /// List once, bypassing the server's cache.
    Consistent,
}

impl From<FeedMode> for ReadMode {
    fn from(mode: FeedMode) -> Self {
        if mode == FeedMode::Watch { Self::Watch } else { Self::Once }
    }
}

pub struct Watcher {
    connection: Arc<Connection>,
    target: WatchTarget,
    mode: ReadMode,
    sender: Sender,
    /// The latest `resourceVersion`. It is empty until the first list is complete.
    version: String,
    list_failures: u32,
    watch_failures: u32,
    /// Why the watch is replaced by polling, if it is.
    polling_cause: Option<Text>,
}

/// When to list again, and why.
struct Relist {
    delay: Duration,
    cause: Text,
}

impl Watcher {
    pub fn new(
        connection: Arc<Connection>,
        target: WatchTarget,
        mode: ReadMode,
        sender: Sender,
        version: String,
    ) -> Self {
        Self { connection, target, mode, sender, version, list_failures: 0, watch_failures: 0, polling_cause: None }
    }

    pub async fn run(mut self) {
        loop {
            let began = Instant::now();
            let next = match self.list().await {
                Ok(()) if self.mode != ReadMode::Watch => return self.set_phase(Phase::Current).await,
                Ok(()) => {
                    // This list has recovered and the source may look complete again, so waiting lists retry now.
                    if std::mem::take(&mut self.list_failures) >= MAX_ATTEMPTS {
                        self.connection.retry_now();
                    }
                    self.watch_until_error(began.elapsed()).await.map(Some)
                }
                Err(error) => self.handle_list_error(error).await,
            };
            match next {
                Ok(Some(Relist { delay, cause })) => {
                    let (source, list) = (&self.connection.name, self.target.title());
                    info!(%source, %list, %cause, "relisting");
                    debug!(%source, %list, ?delay, "backing off");
                    self.connection.sleep(delay).await;
                }
                Ok(None) => return,
                Err(error) => return self.sender.send(WatcherMsg::Disconnected(error)).await,
            }
        }
    }

    /// Runs one watch after another. It fails only if the whole server is lost.
    async fn watch_until_error(&mut self, list_time: Duration) -> Result<Relist> {
        if let Read::Polled(_) = self.target.key.kind.read {
            self.set_phase(Phase::Current).await;
            return Ok(Relist { delay: self.period() * 4, cause: "it has no watch".into() });
        }
        // Polling must not keep the server busy, however large the list is.
        let interval = (self.period() / 2).max(list_time * 10);
        self.report_polling(interval).await;
        let (connection, target) = (Arc::clone(&self.connection), self.target.clone());
        let mut is_first = true;
        let error = loop {
            let announce = is_first && self.polling_cause.is_none();
            if let Err(error) = tokio::try_join!(self.watch(announce), probe::storage(&connection, &target)) {
                break error;
            }
            (is_first, self.watch_failures) = (false, 0);
            if self.polling_cause.take().is_some() {
                self.set_phase(Phase::Current).await;
            }
        };
        self.disconnect_on_timeout(&error)?;
        self.watch_failures += 1;
        let must_poll = is_first && (matches!(error.code(), Some(403 | 405)) || self.watch_failures >= MAX_ATTEMPTS);
        let cause = self.describe("watch", &error);
        if !must_poll {
            self.set_phase(Phase::Retrying(cause.clone())).await;
        }
        probe::server(&self.connection, &error).await?;
        self.polling_cause = must_poll.then(|| cause.clone());
        self.report_polling(interval).await;
        Ok(Relist { delay: if must_poll { interval } else { backoff::delay(self.watch_failures, &error) }, cause })
    }

    /// Returns `None` if there is to be no further attempt. It fails only if the whole server is lost.
    async fn handle_list_error(&mut self, error: RequestError) -> Result<Option<Relist>> {
        self.list_failures += 1;
        if self.polling_cause.is_some() {
            self.disconnect_on_timeout(&error)?;
        }
        let forbidden = error.code() == Some(403);
        let was_never_allowed = forbidden && self.version.is_empty();
        let cause = self.describe("list", &error);
        if was_never_allowed && self.can_fall_back().await {
            debug!(source = %self.connection.name, %cause, "falling back to the context's namespace");
            self.connection.known().fallen_back.insert(self.target.key.clone());
            self.sender.send(WatcherMsg::FallBack).await;
            return Ok(None);
        }
        let attempts = match (self.mode, error.code()) {
            // After a timeout, the source has waited long enough for this one kind.
            _ if was_never_allowed || matches!(error, RequestError::Timeout(_) | RequestError::StorageTimeout(_)) => 1,
            (ReadMode::Watch, _) | (_, Some(410)) => MAX_ATTEMPTS,
            // With `Retry-After`, the request itself has already waited as long as it may.
            (_, Some(429)) if error.retry_after().is_none() => MAX_ATTEMPTS,
            _ => 1,
        };
        self.set_phase(Phase::Retrying(cause.clone())).await;
        probe::server(&self.connection, &error).await?;
        if error.code() == Some(404) {
            self.sender.send(WatcherMsg::NotFound).await;
        }
        if self.list_failures >= attempts {
            self.set_phase(Phase::Failed(ListError { why: cause.clone(), forbidden })).await;
            if self.mode != ReadMode::Watch {
                return Ok(None);
            }
        }
        let is_urgent = self.target.is_essential() && !self.version.is_empty();
        let failures = if is_urgent { self.list_failures.min(backoff::FAST_RETRY_CAP) } else { self.list_failures };
        Ok(Some(Relist { delay: backoff::delay(failures, &error), cause }))
    }

    /// If one socket has died silently, the other watches cannot be trusted either.
    fn disconnect_on_timeout(&self, error: &RequestError) -> Result<()> {
        match error {
            RequestError::Timeout(_) if self.target.is_essential() => Err(RequestError::Timeout(self.period() + GRACE)),
            _ => Ok(()),
        }
    }

    /// Only a 403 rules the fallback out. Any other failure is reported later for that namespace, with its cause.
    async fn can_fall_back(&self) -> bool {
        let Some(namespace) = &self.target.fallback else { return false };
        // A consistent read falls back only where the watch did, because the user is told of no other fallback.
        if self.mode == ReadMode::Consistent && !self.connection.known().fallen_back.contains(&self.target.key) {
            return false;
        }
        // This reads from the cache, so that the first screen does not wait for etcd.
        let path = format!("{}limit=1&resourceVersion=0", self.target.query(namespace));
        let request = ApiRequest { accept: METADATA_LIST, ..ApiRequest::get(&path) };
        request.fetch::<IgnoredAny>(&self.connection).await.err().and_then(|error| error.code()) != Some(403)
    }

    fn describe(&self, verb: &str, error: &RequestError) -> Text {
        match error.code() {
            Some(403) => format!("forbidden to {verb} {}", self.target.title()).into(),
            _ => format!("cannot {verb} {}: {error}", self.target.title()).into(),
        }
    }

    async fn report_polling(&self, interval: Duration) {
        if let Some(cause) = &self.polling_cause {
            let message = format!("{cause}; listed every {}s instead", interval.as_secs().max(1));
            self.set_phase(Phase::Polling(message.into())).await;
        }
    }

    async fn set_phase(&self, phase: Phase) {
        self.sender.send(WatcherMsg::Phase(phase)).await;
    }

    /// Returns the watch period in whole seconds, as the server takes it.
    fn period(&self) -> Duration {
        Duration::from_secs(self.connection.options.watch_period.as_secs().clamp(1, 3600))
    }

    fn is_metadata_only(&self) -> bool {
        self.target.key.kind.read == Read::MetadataOnly
    }

    fn decode(&self, item: &[u8]) -> Option<Object> {
        match &self.target.resource {
            Some(resource) => self.target.key.kind.decode(&json::with_type(item, resource, self.is_metadata_only())),
            None => self.target.key.kind.decode(item),
        }
    }
}
