//! One list of a shelf, decoded and passed on while it arrives.

use std::time::Duration;

use tokio::time::Instant;

use super::{Mode, News, Reader, SLACK};
use crate::source::live::freshness;
use crate::source::live::items::{Page, Splitter};
use crate::source::live::transfer::{Call, escaped};
use crate::source::live::trouble::Trouble;
use crate::store::{Event, Read};

const BATCH: usize = 256;
/// A little more than a server gives itself for one request.
const SERVERS_LIMIT: Duration = Duration::from_secs(65);
const LONGEST_HOLD: Duration = Duration::from_millis(50);

impl Reader {
    pub(super) async fn list(&mut self) -> Result<(), Trouble> {
        let list_key = self.target.list_key.clone();
        if let Read::Polled(path) = list_key.kind.read {
            let object = self.decode(&Call::get(path).send(&self.link).await?.bytes().await?);
            let put = object.map(|object| Event::Apply(list_key.clone(), object));
            let events = [Some(Event::ListStarted(list_key.clone())), put, Some(Event::ListDone(list_key))];
            self.line.tell(News::Events(events.into_iter().flatten().collect())).await;
            return Ok(());
        }
        // The cache answers several times faster than etcd, and the watch catches up with what it lacks.
        let mut version = self.pages(self.mode != Mode::Fresh).await?;
        if version.parse().is_ok_and(|new: u64| self.version.parse().is_ok_and(|seen: u64| new < seen)) {
            // Either that cache lags, and would turn the clock back, or the cluster was rebuilt.
            version = self.pages(false).await?;
        }
        self.link.hear();
        if self.mode != Mode::Fresh {
            // The objects are on screen already, but they prove nothing until the list is announced as whole.
            freshness::prove(&self.link, &self.target).await?;
        }
        self.line.tell(News::Listed(version.clone())).await;
        self.version = version;
        Ok(())
    }

    /// Returns the list's version. A cache ignores the limit; a kind that has none comes in pages.
    async fn pages(&self, from_cache: bool) -> Result<String, Trouble> {
        let query = self.target.query(&self.target.list_key.namespace);
        let mut start = if from_cache { "&resourceVersion=0".to_owned() } else { String::new() };
        let mut batch = vec![Event::ListStarted(self.target.list_key.clone())];
        loop {
            let page = self.page(&format!("{query}limit=500{start}"), &mut batch).await?;
            if page.r#continue.is_empty() {
                self.line.tell(News::Events(batch)).await;
                return Ok(page.resource_version);
            }
            start = format!("&continue={}", escaped(&page.r#continue));
        }
    }

    /// A server encodes a whole list before it sends a byte, which takes many seconds for a large fleet.
    /// Once that time is known, a much longer silence is more likely a dead connection.
    fn patience(&self) -> Duration {
        let usual = (self.period() + SLACK).max(self.link.longest_delay() * 3);
        let patience = match self.mode {
            Mode::Watch | Mode::Once if self.version.is_empty() && self.target.is_essential() => SERVERS_LIMIT,
            Mode::Watch => usual * (1 << self.list_failures.min(3)),
            Mode::Once | Mode::Fresh => usual * 2,
        };
        patience.min(SERVERS_LIMIT)
    }

    async fn page(&self, path: &str, batch: &mut Vec<Event>) -> Result<Page, Trouble> {
        let patience = self.patience();
        let accept = self.accept("PartialObjectMetadataList");
        let mut call = Call { accept: &accept, patience, ..Call::get(path) };
        if self.mode == Mode::Watch {
            // A longer wait is the reader's, which shows the cause meanwhile.
            call.max_throttle = SLACK;
        }
        let mut transfer = call.send(&self.link).await?;
        let warnings = transfer.warnings();
        if !warnings.is_empty() {
            self.line.tell(News::Warnings(warnings)).await;
        }
        let (mut splitter, mut passed_on) = (Splitter::default(), Instant::now());
        while let Some(piece) = transfer.next(patience).await? {
            let put = |object| Event::Apply(self.target.list_key.clone(), object);
            splitter.push(&piece, |item| batch.extend(self.decode(item).map(put)))?;
            if batch.len() >= BATCH || !batch.is_empty() && passed_on.elapsed() > LONGEST_HOLD {
                self.link.hear();
                self.line.tell(News::Events(std::mem::take(batch))).await;
                passed_on = Instant::now();
            }
        }
        splitter.finish()
    }
}
