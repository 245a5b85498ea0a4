//! Lists one resource, and decodes and passes on its objects while the response arrives.
//!
//! The URL is built by hand. `kube::core::Request::list` drops `resourceVersion=0` when a limit is set, so lists would
//! bypass the server's cache and take five times as long.

use std::time::Duration;

use tokio::time::Instant;

use super::{GRACE, ReadMode, Watcher};
use crate::source::live::error::Result;
use crate::source::live::json::{ListMeta, ListParser};
use crate::source::live::message::WatcherMsg;
use crate::source::live::request::{ApiRequest, JSON, METADATA_LIST};
use crate::source::live::{probe, url};
use crate::store::{Event, Read};

const BATCH_SIZE: usize = 256;
const MAX_BATCH_DELAY: Duration = Duration::from_millis(50);
/// This is a little more than the server's own timeout for a request.
const MAX_TIMEOUT: Duration = Duration::from_secs(65);

impl Watcher {
    pub(super) async fn list(&mut self) -> Result<()> {
        let key = &self.target.key;
        if let Read::Polled(path) = key.kind.read {
            let object = self.decode(&ApiRequest::get(path).send(&self.connection).await?.bytes().await?);
            let mut events = vec![Event::ListStarted(key.clone())];
            events.extend(object.map(|object| Event::Apply(key.clone(), object)));
            events.push(Event::ListDone(key.clone()));
            self.sender.send(WatcherMsg::Events(events)).await;
            return Ok(());
        }
        // The cache answers several times faster than etcd, and the watch catches up with whatever it lacks.
        let mut version = self.list_pages(self.mode != ReadMode::Consistent).await?;
        if version.parse().is_ok_and(|new: u64| self.version.parse().is_ok_and(|seen: u64| new < seen)) {
            let cause = "its resourceVersion went back, so the cache lags or the cluster was rebuilt";
            tracing::info!(source = %self.connection.name, list = %self.target.title(), %cause, "relisting");
            version = self.list_pages(false).await?;
        }
        self.connection.mark_heard();
        if self.mode != ReadMode::Consistent {
            // The objects may be from the cache of a frozen etcd, so etcd is probed before the list counts as complete.
            probe::storage(&self.connection, &self.target).await?;
        }
        self.sender.send(WatcherMsg::Listed(version.clone())).await;
        self.version = version;
        Ok(())
    }

    /// Returns the list's `resourceVersion`. The cache ignores the limit, so only other lists come in pages.
    async fn list_pages(&self, from_cache: bool) -> Result<String> {
        let query = self.target.query(&self.target.key.namespace);
        let mut start = if from_cache { "&resourceVersion=0".to_owned() } else { String::new() };
        let mut batch = vec![Event::ListStarted(self.target.key.clone())];
        loop {
            let page = self.list_page(&format!("{query}limit=500{start}"), &mut batch).await?;
            if page.r#continue.is_empty() {
                self.sender.send(WatcherMsg::Events(batch)).await;
                return Ok(page.resource_version);
            }
            start = format!("&continue={}", url::encode(&page.r#continue));
        }
    }

    /// A server encodes a whole list before it sends a byte, which takes many seconds for a large fleet.
    /// Once that time is known, a much longer silence more likely means a dead socket.
    fn list_timeout(&self) -> Duration {
        let usual = (self.period() + GRACE).max(self.connection.max_latency() * 3);
        let timeout = match self.mode {
            ReadMode::Watch | ReadMode::Once if self.version.is_empty() && self.target.is_essential() => MAX_TIMEOUT,
            ReadMode::Watch => usual * (1 << self.list_failures.min(3)),
            ReadMode::Once | ReadMode::Consistent => usual * 2,
        };
        timeout.min(MAX_TIMEOUT)
    }

    async fn list_page(&self, path: &str, batch: &mut Vec<Event>) -> Result<ListMeta> {
        let (timeout, accept) = (self.list_timeout(), if self.is_metadata_only() { METADATA_LIST } else { JSON });
        let mut request = ApiRequest { accept, timeout, ..ApiRequest::get(path) };
        if self.mode == ReadMode::Watch {
            // Longer waits are left to the back-off, which shows the cause meanwhile.
            request.max_throttle = GRACE;
        }
        let mut response = request.send(&self.connection).await?;
        let warnings = response.warnings();
        if !warnings.is_empty() {
            self.sender.send(WatcherMsg::Warnings(warnings)).await;
        }
        let (mut parser, mut last_sent) = (ListParser::new(), Instant::now());
        while let Some(chunk) = response.next_chunk(timeout).await? {
            let apply = |object| Event::Apply(self.target.key.clone(), object);
            parser.push(&chunk, |item| batch.extend(self.decode(item).map(apply)))?;
            if batch.len() >= BATCH_SIZE || !batch.is_empty() && last_sent.elapsed() > MAX_BATCH_DELAY {
                self.connection.mark_heard();
                self.sender.send(WatcherMsg::Events(std::mem::take(batch))).await;
                last_sent = Instant::now();
            }
        }
        parser.finish()
    }
}
