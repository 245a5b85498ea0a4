//! Runs one context: it connects, keeps a watcher on each list, and starts over when the server is lost.
//!
//! All events pass through here, so a change of the source's state always reaches the engine in order with them.

use std::sync::Arc;
use std::time::Duration;

use rustc_hash::FxHashSet;
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::{debug, info};

use super::connection::Connection;
use super::discovery::{discover, discover_with_watched};
use super::error::{RequestError, Result};
use super::health::{self, Health};
use super::limiter::StartLimiter;
use super::message::{Sender, WatcherMsg};
use super::plan::{self, WatchPlan};
use super::watcher::{MAX_ATTEMPTS, ReadMode};
use super::watcher_set::WatcherSet;
use super::{backoff, namespaces, probe};
use crate::model::{Source, SourceState, Text, Time};
use crate::platform::plain;
use crate::source::Sink;
use crate::store::{Event, Need};

/// Without a limit, every context would list every kind at once after an outage.
static STARTS: StartLimiter = StartLimiter::new();

pub struct Supervisor {
    connection: Arc<Connection>,
    mode: ReadMode,
    sink: Sink,
    plan: WatchPlan,
    watchers: WatcherSet,
    /// The state that was last sent to the engine.
    source: Source,
    server_warnings: FxHashSet<Text>,
    missing_namespaces: Vec<Text>,
}

impl Supervisor {
    pub fn new(connection: Arc<Connection>, plan: WatchPlan, mode: ReadMode, sink: Sink) -> Self {
        let watchers = WatcherSet::new(Arc::clone(&connection), mode);
        let (source, server_warnings, missing_namespaces) = Default::default();
        Self { connection, mode, sink, plan, watchers, source, server_warnings, missing_namespaces }
    }

    /// In [`ReadMode::Watch`] this never returns.
    pub async fn run(mut self) -> Result<()> {
        self.publish(self.describe(Health::default(), Time::now()), Vec::new()).await;
        let mut failures = 0;
        loop {
            let (began, is_watching) = (Instant::now(), self.mode == ReadMode::Watch);
            let (error, last_awake) = tokio::select! {
                biased;
                last_awake = backoff::wait_for_resume(), if is_watching => (RequestError::Suspended, Some(last_awake)),
                outcome = self.run_until_disconnected() => match outcome {
                    Ok(()) => return Ok(()),
                    Err(error) => (error, None),
                },
            };
            let was_steady = self.watchers.is_settled() && began.elapsed() > self.connection.options.watch_period;
            failures = if was_steady || last_awake.is_some() { 1 } else { failures + 1 };
            self.watchers.stop();
            self.connection.close_idle_sockets();
            self.publish_disconnect(&error, last_awake).await;
            if !is_watching {
                return Err(error);
            }
            // Each attempt may run the plugin, so only a context without one can afford frequent attempts.
            let cap = if self.connection.plugin().is_some() { u32::MAX } else { backoff::FAST_RETRY_CAP };
            let delay = backoff::delay(failures.min(cap), &error);
            info!(source = %self.connection.name, cause = %error, "relisting everything");
            debug!(source = %self.connection.name, failures, ?delay, "backing off");
            self.connection.sleep(delay).await;
        }
    }

    /// Connects and relays events. Unless it is watching, it returns as soon as everything is listed.
    async fn run_until_disconnected(&mut self) -> Result<()> {
        let mut discovery = match self.mode {
            ReadMode::Consistent => discover_with_watched(&self.connection).await?,
            ReadMode::Watch | ReadMode::Once => discover(&self.connection).await?,
        };
        let mut start_permit = Some(STARTS.acquire().await);
        let (queue, mut inbox) = mpsc::channel(8);
        let (sender, discover_now, mut tasks) = (Sender { id: 0, queue }, Arc::new(Notify::new()), JoinSet::new());
        if self.mode == ReadMode::Watch {
            let period = recheck_period(&self.connection) * if discovery.is_per_group { 4 } else { 1 };
            tasks.spawn(rediscover(Arc::clone(&self.connection), period, Arc::clone(&discover_now), sender.clone()));
        }
        let mut awaits_namespaces = self.mode != ReadMode::Consistent && !self.plan.namespaces.is_empty();
        if awaits_namespaces {
            tasks.spawn(self.check_namespaces(sender.clone()));
        }
        let mut initial_state = Some(if self.has_data() { SourceState::Stale } else { SourceState::Syncing });
        let (mut events, mut must_reconcile) = (Vec::new(), true);
        loop {
            if std::mem::take(&mut must_reconcile) {
                let watched: Vec<_> = self.watchers.lists().iter().map(|list| list.target.key.kind).collect();
                events.extend(self.plan.classify(&discovery, &watched, &self.connection.address));
                // A kind with no list reads as not installed, so lists are announced before objects refer to them.
                events.splice(..0, self.watchers.reconcile(&self.plan, &discovery, &sender));
            }
            let is_settled = self.watchers.is_settled() && !awaits_namespaces;
            if is_settled {
                initial_state = None;
                drop(start_permit.take());
            }
            let source = self.describe(self.health(initial_state), self.connection.last_heard());
            self.publish(source, std::mem::take(&mut events)).await;
            if self.mode != ReadMode::Watch && is_settled {
                return Ok(());
            }
            // `continue` is for messages that cannot change the source's state.
            while let Some((id, message)) = inbox.recv().await {
                match (message, self.watchers.get_mut(id)) {
                    (WatcherMsg::Disconnected(error), _) => return Err(error),
                    (WatcherMsg::Discovery(newer), _) => (discovery, must_reconcile) = (newer, true),
                    (WatcherMsg::MissingNamespaces(names), _) => {
                        (self.missing_namespaces, awaits_namespaces) = (names, false);
                    }
                    (_, None) => continue,
                    (WatcherMsg::Watched(version), Some(list)) => {
                        list.version = Some(version);
                        continue;
                    }
                    (WatcherMsg::Events(batch), Some(list)) => {
                        list.had_objects |= batch.iter().any(|event| matches!(event, Event::Apply(..)));
                        must_reconcile = self.plan.add_references(&batch);
                        if !must_reconcile && !self.source.platforms.is_empty() {
                            self.sink.send(batch).await;
                            continue;
                        }
                        events = batch;
                    }
                    (WatcherMsg::Listed(version), Some(list)) => {
                        (list.version, list.is_not_found) = (Some(version), false);
                        events.push(Event::ListDone(list.target.key.clone()));
                    }
                    (WatcherMsg::Phase(phase), Some(list)) => events.extend(list.set_phase(phase)),
                    (WatcherMsg::Warnings(warnings), _) => self.server_warnings.extend(warnings),
                    (WatcherMsg::NotFound, Some(list)) => {
                        (list.is_not_found, must_reconcile) = (true, true);
                        discover_now.notify_one();
                    }
                    (WatcherMsg::FallBack, Some(list)) => {
                        self.plan.fallen_back.insert(list.target.key.clone());
                        must_reconcile = true;
                    }
                }
                break;
            }
        }
    }

    /// Reports which of the namespaces given with `-n` do not exist. It repeats, because namespaces come and go.
    fn check_namespaces(&self, sender: Sender) -> impl Future<Output = ()> + use<> {
        let (connection, chosen) = (Arc::clone(&self.connection), self.plan.namespaces.clone());
        let mut missing = self.missing_namespaces.clone();
        async move {
            loop {
                missing = namespaces::missing(&connection, &chosen, &missing).await;
                sender.send(WatcherMsg::MissingNamespaces(missing.clone())).await;
                connection.sleep(recheck_period(&connection)).await;
            }
        }
    }

    fn has_data(&self) -> bool {
        self.watchers.lists().iter().any(|list| list.had_objects || list.version.is_some())
    }

    /// Returns whether the server may have Nodes, which includes the case that they cannot be listed.
    fn has_nodes(&self) -> bool {
        let mut nodes = self.watchers.lists().iter().filter(|list| plain::is_essential(list.target.key.kind));
        nodes.any(|list| list.had_objects || list.has_failed())
    }

    fn health(&self, initial_state: Option<SourceState>) -> Health {
        let lists = self.watchers.lists();
        let mut health = health::summarize(lists, initial_state);
        if initial_state == Some(SourceState::Stale) {
            health.message = health.message.or_else(|| self.source.message.clone());
        }
        let has_platform =
            self.has_nodes() || lists.iter().any(|list| plain::is_of_other_platform(list.target.key.kind));
        if initial_state.is_none() && !has_platform {
            health.message = Some(plan::no_platform_message());
        }
        // `-n` applies to every context, so a missing namespace is not reported for a server that has no root kinds.
        let has_roots = lists.iter().any(|list| list.target.key.kind.need == Need::Root);
        // A restore can bring objects back before their Namespace, and then the name is not a mistake.
        let had_objects = |name: &Text| lists.iter().any(|list| list.had_objects && list.target.key.namespace == *name);
        let missing: Vec<_> = self.missing_namespaces.iter().filter(|name| !had_objects(name)).collect();
        if has_roots && let Some(first) = missing.first() {
            health.partial = true;
            health.warnings.splice(..0, missing.iter().copied().map(namespaces::warning));
            if health.state == SourceState::Live {
                health.message = Some(namespaces::warning(first));
            }
        }
        let mut server_warnings: Vec<_> = self.server_warnings.iter().cloned().collect();
        server_warnings.sort();
        health.warnings.extend(server_warnings);
        health
    }

    async fn publish_disconnect(&mut self, error: &RequestError, last_awake: Option<Time>) {
        let state = match error.code() {
            _ if self.has_data() => SourceState::Stale,
            Some(401 | 403) => SourceState::Forbidden,
            _ => SourceState::Unreachable,
        };
        let health = Health { state, message: Some(error.to_string().into()), ..Health::default() };
        let last_heard = self.connection.last_heard();
        let mut source = self.describe(health, last_awake.map_or(last_heard, |awake| awake.min(last_heard)));
        source.login_needed = error.needs_login() && self.connection.plugin().is_some();
        self.publish(source, Vec::new()).await;
    }

    /// Sends `events`, followed by the source's state if it has changed.
    async fn publish(&mut self, source: Source, mut events: Vec<Event>) {
        if source != self.source {
            events.push(Event::Source(source.clone()));
        }
        if !events.is_empty() {
            self.sink.send(events).await;
        }
        self.source = source;
    }

    fn describe(&self, Health { state, partial, message, warnings }: Health, last_heard: Time) -> Source {
        let is_outdated = |state| matches!(state, SourceState::Stale | SourceState::Forbidden) && self.has_data();
        let since = match self.source.since {
            Some(since) if state == self.source.state || is_outdated(state) && is_outdated(self.source.state) => since,
            _ if is_outdated(state) => last_heard,
            _ => Time::now(),
        };
        let mut platforms = plan::platforms(self.watchers.lists().iter().map(|list| &list.target.key));
        platforms.extend((self.plan.is_plain && self.has_nodes()).then_some(plain::PLATFORM));
        Source {
            name: self.connection.name.clone(),
            state,
            message,
            since: Some(since),
            partial,
            warnings,
            server: self.connection.address.non_empty().cloned(),
            user: self.connection.user().non_empty().cloned(),
            platforms,
            namespaces: self.plan.effective_namespaces(),
            namespace_fallback: self.plan.has_fallen_back(),
            ..Source::default()
        }
    }
}

/// Repeats discovery to notice changed CRDs. For a source with nothing to watch, this is also the heartbeat.
async fn rediscover(connection: Arc<Connection>, period: Duration, discover_now: Arc<Notify>, sender: Sender) {
    let mut failures = 0;
    loop {
        tokio::select! {
            () = connection.sleep(period) => {}
            () = discover_now.notified() => {}
        }
        match discover(&connection).await {
            Ok(discovery) => {
                failures = 0;
                sender.send(WatcherMsg::Discovery(discovery)).await;
            }
            Err(error) => {
                failures += 1;
                match probe::server(&connection, &error).await {
                    Ok(()) if failures < MAX_ATTEMPTS => {}
                    // Without discovery, a kind that was installed meanwhile would read as absent for ever.
                    outcome => return sender.send(WatcherMsg::Disconnected(outcome.err().unwrap_or(error))).await,
                }
            }
        }
    }
}

fn recheck_period(connection: &Connection) -> Duration {
    connection.options.watch_period.clamp(Duration::from_secs(1), Duration::from_mins(1)) * 2
}
