//! Runs a context: it reaches the server, keeps a reader on each shelf, and starts over when the server is lost.
//!
//! All events pass through here, so a change of the source's state is always in order with them.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::health::{self, Health};
use super::link::Link;
use super::pace::{self, Turns};
use super::plan::{self, Plan};
use super::reader::{Line, Mode, News, TRIES};
use super::roster::Roster;
use super::transfer::probe;
use super::trouble::Trouble;
use super::{discovery, namespaces};
use crate::model::{Source, SourceState, Text, Time};
use crate::source::Sink;
use crate::store::{Event, Need};

/// After an outage every context lists every kind at once.
static STARTS: Turns = Turns::new();

pub struct Feed {
    link: Arc<Link>,
    mode: Mode,
    sink: Sink,
    plan: Plan,
    roster: Roster,
    /// What the engine was last told.
    source: Source,
    server_warnings: FxHashSet<Text>,
    missing_namespaces: Vec<Text>,
}

impl Feed {
    pub fn new(link: Arc<Link>, plan: Plan, mode: Mode, sink: Sink) -> Self {
        let (roster, source) = (Roster::new(Arc::clone(&link), mode), Source::default());
        Self {
            link,
            mode,
            sink,
            plan,
            roster,
            source,
            server_warnings: FxHashSet::default(),
            missing_namespaces: Vec::new(),
        }
    }

    /// In [`Mode::Watch`] it never ends.
    pub async fn run(mut self) -> Result<(), Trouble> {
        self.publish(Health::default(), Vec::new()).await;
        let mut failures = 0;
        loop {
            let began = Instant::now();
            let (is_watching, mut awake) = (self.mode == Mode::Watch, None);
            let trouble = tokio::select! {
                biased;
                last = pace::woken(), if is_watching => {
                    awake = Some(last);
                    Trouble::Broken("this program was asleep".into())
                }
                outcome = self.session() => match outcome {
                    Ok(()) => return Ok(()),
                    Err(trouble) => trouble,
                },
            };
            let was_steady = self.roster.is_settled() && began.elapsed() > self.link.options.watch_period;
            failures = if was_steady || awake.is_some() { 1 } else { failures + 1 };
            self.roster.stop();
            self.link.drop_connections();
            self.report_loss(&trouble, awake).await;
            if !is_watching {
                return Err(trouble);
            }
            // Each try may run a plugin, so only a context without one can afford to keep trying often.
            let counted = if self.link.plugin().is_some() { failures } else { failures.min(pace::EAGER) };
            self.link.pause(pace::back_off(counted, &trouble)).await;
        }
    }

    /// From reaching the server to losing it, or to the end of a single list of everything.
    async fn session(&mut self) -> Result<(), Trouble> {
        let mut catalog = match self.mode {
            Mode::Fresh => discovery::discover_with_watched(&self.link).await?,
            Mode::Watch | Mode::Once => discovery::discover(&self.link).await?,
        };
        let mut turn = Some(STARTS.take().await);
        let (feed, mut inbox) = mpsc::channel(8);
        let (look_again, mut scout) = (Arc::new(Notify::new()), JoinSet::new());
        if self.mode == Mode::Watch {
            let line = Line { number: 0, feed: feed.clone() };
            scout.spawn(rediscover(Arc::clone(&self.link), catalog.was_costly, Arc::clone(&look_again), line));
        }
        let mut awaits_namespaces = self.mode != Mode::Fresh && !self.plan.chosen_namespaces().is_empty();
        if awaits_namespaces {
            scout.spawn(self.check_namespaces(Line { number: 0, feed: feed.clone() }));
        }
        let mut waiting = Some(if self.has_data() { SourceState::Stale } else { SourceState::Syncing });
        let (mut events, mut must_plan) = (Vec::new(), true);
        loop {
            if std::mem::take(&mut must_plan) {
                // A kind with no shelf reads as not installed, so shelves are announced before what refers to them.
                events.splice(..0, self.roster.arrange(&self.plan, &catalog, &feed));
            }
            let is_settled = self.roster.is_settled() && !awaits_namespaces;
            if is_settled {
                waiting = None;
                drop(turn.take());
            }
            self.publish(self.health(waiting), std::mem::take(&mut events)).await;
            if self.mode != Mode::Watch && is_settled {
                return Ok(());
            }
            while let Some((number, news)) = inbox.recv().await {
                match (news, self.roster.member(number)) {
                    (News::Disconnected(trouble), _) => return Err(trouble),
                    (News::Catalog(newer), _) => (catalog, must_plan) = (newer, true),
                    (News::MissingNamespaces(names), _) => {
                        (self.missing_namespaces, awaits_namespaces) = (names, false);
                    }
                    (_, None) => continue,
                    (News::Reached(version), Some(member)) => {
                        member.standing.version = Some(version);
                        continue;
                    }
                    (News::Events(batch), Some(member)) => {
                        member.had_objects |= batch.iter().any(|event| matches!(event, Event::Apply(..)));
                        must_plan = self.plan.note_wants(&batch);
                        // The usual case, which leaves the source's state as it is.
                        if !must_plan && !self.source.platforms.is_empty() {
                            self.sink.send(batch).await;
                            continue;
                        }
                        events = batch;
                    }
                    (News::Listed(version), Some(member)) => {
                        (member.standing.version, member.is_missing) = (Some(version), false);
                        events.push(Event::ListDone(member.standing.target.list_key.clone()));
                    }
                    (News::Phase(phase), Some(member)) => events.extend(member.enter(phase)),
                    (News::Warnings(warnings), _) => self.server_warnings.extend(warnings),
                    (News::Missing, Some(member)) => {
                        (member.is_missing, must_plan) = (true, true);
                        look_again.notify_one();
                    }
                    (News::Narrow, Some(member)) => {
                        self.plan.narrowed.insert(member.standing.target.list_key.clone());
                        must_plan = true;
                    }
                }
                break;
            }
        }
    }

    /// Reports which of the chosen namespaces do not exist, and again from time to time, since they come and go.
    fn check_namespaces(&self, line: Line) -> impl Future<Output = ()> + use<> {
        let (link, chosen) = (Arc::clone(&self.link), self.plan.chosen_namespaces().to_vec());
        let mut missing = self.missing_namespaces.clone();
        async move {
            loop {
                missing = namespaces::missing(&link, &chosen, &missing).await;
                line.tell(News::MissingNamespaces(missing.clone())).await;
                link.pause(recheck_period(&link)).await;
            }
        }
    }

    fn has_data(&self) -> bool {
        self.roster.had_objects() || self.roster.standings().any(|standing| standing.version.is_some())
    }

    fn health(&self, waiting: Option<SourceState>) -> Health {
        let standings: Vec<_> = self.roster.standings().collect();
        let mut health = health::judge(&standings, waiting);
        if waiting == Some(SourceState::Stale) {
            health.message = health.message.or_else(|| self.source.message.clone());
        }
        // Every server has Nodes, so the core group proves nothing until one of its objects is of use.
        let has_platform = standings.iter().any(|standing| !standing.target.list_key.kind.group.is_empty());
        if waiting.is_none() && !has_platform && !self.roster.had_objects() {
            health.message = Some(plan::sought());
        }
        // `-n` applies to every context, but a seed or a workload cluster has no clusters to look for in it.
        let has_roots = standings.iter().any(|standing| standing.target.list_key.kind.need == Need::Root);
        // A restore can bring objects back before their Namespace, and the name was then no mistake.
        let missing: Vec<_> = self.missing_namespaces.iter().filter(|name| !self.roster.had_objects_in(name)).collect();
        if has_roots && let Some(first) = missing.first() {
            health.partial = true;
            health.warnings.splice(..0, missing.iter().copied().map(namespaces::warning));
            if health.state == SourceState::Live {
                health.message = Some(namespaces::warning(first));
            }
        }
        let mut own: Vec<_> = self.server_warnings.iter().cloned().collect();
        own.sort();
        health.warnings.extend(own);
        health
    }

    async fn report_loss(&mut self, trouble: &Trouble, awake: Option<Time>) {
        let state = match trouble.code() {
            _ if self.has_data() => SourceState::Stale,
            Some(401 | 403) => SourceState::Forbidden,
            _ => SourceState::Unreachable,
        };
        let health = Health { state, message: Some(trouble.to_string().into()), ..Health::default() };
        let heard = self.link.heard();
        let mut source = self.describe(health, awake.map_or(heard, |awake| awake.min(heard)));
        source.login_needed = trouble.is_about_login() && self.link.plugin().is_some();
        self.source = source.clone();
        self.sink.send(vec![Event::Source(source)]).await;
    }

    async fn publish(&mut self, health: Health, mut events: Vec<Event>) {
        let source = self.describe(health, self.link.heard());
        let is_new = source != self.source;
        events.extend(is_new.then(|| Event::Source(source.clone())));
        if !events.is_empty() {
            self.sink.send(events).await;
        }
        self.source = source;
    }

    fn describe(&self, Health { state, partial, message, warnings }: Health, heard: Time) -> Source {
        let is_old = |state| matches!(state, SourceState::Stale | SourceState::Forbidden) && self.has_data();
        let since = match self.source.since {
            Some(since) if state == self.source.state || is_old(state) && is_old(self.source.state) => since,
            _ if is_old(state) => heard,
            _ => Time::now(),
        };
        Source {
            name: self.link.name.clone(),
            state,
            message,
            since: Some(since),
            partial,
            warnings,
            server: self.link.address.non_empty().cloned(),
            user: self.link.user().non_empty().cloned(),
            platforms: plan::platforms(self.roster.standings().map(|standing| &standing.target.list_key)),
            namespaces: self.plan.namespaces(),
            namespace_fallback: self.plan.has_fallen_back(),
            ..Source::default()
        }
    }
}

/// Finds CRDs that come, go or change their version. For a source with nothing to watch it is the heartbeat too.
async fn rediscover(link: Arc<Link>, is_costly: bool, look_again: Arc<Notify>, line: Line) {
    let mut failures = 0;
    loop {
        tokio::select! {
            () = link.pause(recheck_period(&link) * if is_costly { 4 } else { 1 }) => {}
            () = look_again.notified() => {}
        }
        match discovery::discover(&link).await {
            Ok(catalog) => {
                failures = 0;
                line.tell(News::Catalog(catalog)).await;
            }
            Err(trouble) => {
                failures += 1;
                // Without discovery, a kind that was installed meanwhile would read as absent for good.
                let lost = probe(&link, &trouble).await.err().or((failures >= TRIES).then_some(trouble));
                if let Some(trouble) = lost {
                    return line.tell(News::Disconnected(trouble)).await;
                }
            }
        }
    }
}

fn recheck_period(link: &Link) -> Duration {
    link.options.watch_period.clamp(Duration::from_secs(1), Duration::from_mins(1)) * 2
}
