//! Keeps one shelf current: it lists, watches, and decides what each failure means.

mod list;
mod watch;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::Instant;

use super::health::Phase;
use super::link::Link;
use super::pace::{EAGER, back_off};
use super::plan::Target;
use super::transfer::{Call, JSON, metadata_only, probe};
use super::trouble::Trouble;
use super::{discovery::Catalog, freshness, items};
use crate::model::Text;
use crate::store::{Event, Object, Read};

/// A server that has just started refuses a request or two. Only this many failures in a row count as lasting.
pub const TRIES: u32 = 3;

/// How late the end of a watch may be.
const SLACK: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Watch,
    /// One list, from the server's cache.
    Once,
    /// One list, most recent.
    Fresh,
}

/// What a feed hears from its tasks.
#[derive(Debug)]
pub enum News {
    Events(Vec<Event>),
    /// A list is whole, at this version.
    Listed(String),
    /// A watch has come this far.
    Reached(String),
    Phase(Phase),
    /// The server's, such as that of a deprecated version.
    Warnings(Vec<Text>),
    /// The resource answered 404.
    Missing,
    /// All namespaces are forbidden, and the fallback is not.
    Narrow,
    Catalog(Arc<Catalog>),
    /// The namespaces given with `-n` that do not exist.
    MissingNamespaces(Vec<Text>),
    /// The whole server is out of reach.
    Disconnected(Trouble),
}

/// Each task's news carries its number, so that the last words of one that was replaced can be ignored.
#[derive(Clone, Debug)]
pub struct Line {
    pub number: u64,
    pub feed: mpsc::Sender<(u64, News)>,
}

impl Line {
    pub async fn tell(&self, news: News) {
        // A feed that no longer listens has ended this task too.
        self.feed.send((self.number, news)).await.ok();
    }
}

pub struct Reader {
    link: Arc<Link>,
    target: Target,
    mode: Mode,
    line: Line,
    /// The latest `resourceVersion` of this shelf; empty if it was never listed.
    version: String,
    list_failures: u32,
    watch_failures: u32,
    /// Why lists stand in for the watch.
    unwatched: Option<Text>,
}

impl Reader {
    pub fn new(link: Arc<Link>, target: Target, mode: Mode, line: Line, version: String) -> Self {
        Self { link, target, mode, line, version, list_failures: 0, watch_failures: 0, unwatched: None }
    }

    pub async fn run(mut self) {
        loop {
            let began = Instant::now();
            let pause = match self.list().await {
                Ok(()) if self.mode != Mode::Watch => return self.enter(Phase::Current).await,
                Ok(()) => {
                    // The source may read as whole again now, so no other kind may sleep on until its next poll.
                    if std::mem::take(&mut self.list_failures) >= TRIES {
                        self.link.retry_now();
                    }
                    self.follow(began.elapsed()).await.map(Some)
                }
                Err(trouble) => self.after_failed_list(trouble).await,
            };
            match pause {
                Ok(Some(pause)) => self.link.pause(pause).await,
                Ok(None) => return,
                Err(trouble) => return self.line.tell(News::Disconnected(trouble)).await,
            }
        }
    }

    /// Watches for as long as that goes well, and says how long to wait before the next list.
    async fn follow(&mut self, list_time: Duration) -> Result<Duration, Trouble> {
        if let Read::Polled(_) = self.target.list_key.kind.read {
            self.enter(Phase::Current).await;
            return Ok(self.period() * 4);
        }
        // Polling must not keep the server busy, however large the list.
        let interval = (self.period() / 2).max(list_time * 10);
        self.enter_polling(interval).await;
        let (link, target) = (Arc::clone(&self.link), self.target.clone());
        let mut is_first = true;
        let trouble = loop {
            let announce = is_first && self.unwatched.is_none();
            if let Err(trouble) = tokio::try_join!(self.watch(announce), freshness::prove(&link, &target)) {
                break trouble;
            }
            (is_first, self.watch_failures) = (false, 0);
            if self.unwatched.take().is_some() {
                self.enter(Phase::Current).await;
            }
        };
        self.give_up_on_silence(&trouble)?;
        self.watch_failures += 1;
        let is_forbidden = matches!(trouble.code(), Some(403 | 405));
        let is_lasting = is_first && (is_forbidden || self.watch_failures >= TRIES);
        let why = self.blame("watch", &trouble);
        if !is_lasting {
            self.enter(Phase::Behind(why.clone())).await;
        }
        probe(&self.link, &trouble).await?;
        self.unwatched = is_lasting.then_some(why);
        self.enter_polling(interval).await;
        Ok(if is_lasting { interval } else { back_off(self.watch_failures, &trouble) })
    }

    /// How long to wait before the next try; `None` if there is to be none.
    async fn after_failed_list(&mut self, trouble: Trouble) -> Result<Option<Duration>, Trouble> {
        self.list_failures += 1;
        if self.unwatched.is_some() {
            self.give_up_on_silence(&trouble)?;
        }
        let is_forbidden = trouble.code() == Some(403);
        let was_never_allowed = is_forbidden && self.version.is_empty();
        if was_never_allowed && self.may_list_fallback().await {
            self.link.note_narrowed(&self.target.list_key);
            self.line.tell(News::Narrow).await;
            return Ok(None);
        }
        let why = self.blame("list", &trouble);
        let tries = match (self.mode, trouble.code()) {
            // After a silence, the source has waited long enough for this one kind.
            _ if was_never_allowed || matches!(trouble, Trouble::Silent(_) | Trouble::StorageSilent(_)) => 1,
            (Mode::Watch, _) | (_, Some(410)) => TRIES,
            // With `Retry-After`, the request itself has waited as long as it may.
            (_, Some(429)) if trouble.retry_after().is_none() => TRIES,
            _ => 1,
        };
        let is_lasting = self.list_failures >= tries;
        self.enter(Phase::Behind(why.clone())).await;
        probe(&self.link, &trouble).await?;
        if trouble.code() == Some(404) {
            self.line.tell(News::Missing).await;
        }
        if is_lasting {
            self.enter(Phase::Hidden { why, is_forbidden }).await;
        }
        let is_missed = self.target.is_essential() && !self.version.is_empty();
        let counted = if is_missed { self.list_failures.min(EAGER) } else { self.list_failures };
        Ok((self.mode == Mode::Watch || !is_lasting).then(|| back_off(counted, &trouble)))
    }

    /// If one connection died without a word, the other watches cannot be trusted either.
    fn give_up_on_silence(&self, trouble: &Trouble) -> Result<(), Trouble> {
        match trouble {
            Trouble::Silent(_) if self.target.is_essential() => Err(Trouble::Silent(self.period() + SLACK)),
            _ => Ok(()),
        }
    }

    /// Only a refusal rules the fallback out. Any other failure is then reported for that namespace, with its cause.
    async fn may_list_fallback(&self) -> bool {
        let Some(namespace) = &self.target.fallback else { return false };
        // Only the feed tells the user of a fallback. One that it has not made would pass for a read of everything.
        if self.mode == Mode::Fresh && !self.link.is_narrowed(&self.target.list_key) {
            return false;
        }
        // From the cache, so that the first screen does not wait for etcd.
        let path = format!("{}limit=1&resourceVersion=0", self.target.query(namespace));
        let accept = metadata_only("PartialObjectMetadataList");
        let answer = Call { accept: &accept, ..Call::get(&path) }.fetch::<serde::de::IgnoredAny>(&self.link).await;
        answer.err().and_then(|trouble| trouble.code()) != Some(403)
    }

    fn blame(&self, verb: &str, trouble: &Trouble) -> Text {
        let title = self.target.title();
        match trouble.code() {
            Some(403) => format!("forbidden to {verb} {title}").into(),
            _ => format!("cannot {verb} {title}: {trouble}").into(),
        }
    }

    async fn enter_polling(&self, interval: Duration) {
        if let Some(why) = &self.unwatched {
            self.enter(Phase::Polled(format!("{why}; listed every {}s instead", interval.as_secs().max(1)).into()))
                .await;
        }
    }

    async fn enter(&self, phase: Phase) {
        self.line.tell(News::Phase(phase)).await;
    }

    /// In whole seconds, as the server takes it.
    fn period(&self) -> Duration {
        Duration::from_secs(self.link.options.watch_period.as_secs().clamp(1, 3600))
    }

    fn accept(&self, form: &str) -> String {
        match self.target.list_key.kind.read {
            Read::MetadataOnly => metadata_only(form),
            _ => JSON.to_owned(),
        }
    }

    fn decode(&self, item: &[u8]) -> Option<Object> {
        let kind = self.target.list_key.kind;
        match &self.target.served {
            Some(served) => kind.decode(&items::typed(item, served, kind.read == Read::MetadataOnly)),
            None => kind.decode(item),
        }
    }
}
