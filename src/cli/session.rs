//! Wires sources, the engine, the history and the desk together for one command.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use chrono::TimeDelta;
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, JoinSet};

use super::log::Log;
use super::{Exit, Invocation, Stop, files, paths, print_stderr};
use crate::action::{ActionExecutor, AuditLog, RecordReader};
use crate::engine::run::{EngineCommand, Inbox};
use crate::engine::{self, Engine};
use crate::history::{self, Recorder, Retention};
use crate::model::{Records, Snapshot, Source, SourceState, Text, Time, format_duration};
use crate::source::demo::{self, Demo};
use crate::source::{FeedMode, Server, Sink, live};
use crate::store::SourceId;
pub use crate::ui::Origin;

/// Batches of events that may wait for the engine.
const QUEUE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionMode {
    /// One list of every source.
    Once,
    /// Watch, and store nothing.
    Watch,
    /// Watch and keep the history, with warnings on stderr.
    Act,
    /// Watch and keep the history, with warnings in [`Session::notices`] alone.
    Monitor,
}

impl SessionMode {
    fn stores(self) -> bool {
        matches!(self, Self::Act | Self::Monitor)
    }
}

pub struct Session {
    /// The whole fleet; [`Invocation::select`] narrows it.
    pub snapshots: watch::Receiver<Arc<Snapshot>>,
    pub origin: Origin,
    pub executor: Arc<ActionExecutor>,
    /// The latest warning that belongs to no source, such as a history that cannot be written.
    pub notices: watch::Receiver<Option<Text>>,
    servers: Vec<Arc<dyn Server>>,
    history: Option<PathBuf>,
    feeds: JoinSet<()>,
    engine: Option<JoinHandle<Option<Recorder>>>,
    /// Keeps the channel of a fleet that never changes open.
    _fixed: Option<watch::Sender<Arc<Snapshot>>>,
}

impl Session {
    /// Returns at once for live sources, which are then `syncing`.
    pub fn open(invocation: &Invocation, mode: SessionMode) -> anyhow::Result<Self> {
        let offline = &invocation.options.offline;
        let keeps_history = invocation.config.history && !invocation.options.no_history;
        match (offline.at, offline.now) {
            (Some(at), _) => {
                let path = paths::history()?;
                let past = invocation.narrow_past(&history::snapshot_at(&path, at)?);
                Ok(Self { history: Some(path), ..Self::fixed(Origin::Past, past) })
            }
            (None, now) if !offline.from.is_empty() => {
                let fleet = files::read(&offline.from, now, invocation.stall_after())?;
                Ok(Self::fixed(Origin::Files, invocation.narrow(&fleet, false)))
            }
            (None, Some(now)) if mode == SessionMode::Once => {
                Ok(Self::fixed(Origin::Demo, demo_at(now, invocation.stall_after())))
            }
            (None, Some(_)) => {
                Err(Stop(Exit::Usage, "a running demo keeps the present time; leave out --now".into()).into())
            }
            (None, None) if offline.demo => {
                let servers = demo::servers(Time::now());
                let read_only = invocation.read_only_in_demo(&servers);
                Ok(Self::watch(invocation, Origin::Demo, servers, read_only, mode, None, None))
            }
            (None, None) => {
                let contexts = live::connect(&invocation.live_options())?;
                let read_only = invocation.read_only(&contexts);
                let servers = contexts.into_iter().map(|context| context as Arc<dyn Server>).collect();
                let history = paths::history().ok().filter(|_| keeps_history);
                let audit = mode.stores().then(paths::audit_log).transpose()?;
                Ok(Self::watch(invocation, Origin::Live, servers, read_only, mode, history, audit))
            }
        }
    }

    fn fixed(origin: Origin, snapshot: Snapshot) -> Self {
        let (sender, snapshots) = watch::channel(Arc::new(snapshot));
        let executor = ActionExecutor::new(Vec::new(), [].into(), snapshots.clone(), AuditLog::new(None, drop), drop);
        let (_, notices) = watch::channel(None);
        let (servers, feeds) = (Vec::new(), JoinSet::new());
        Self {
            snapshots,
            origin,
            executor: Arc::new(executor),
            notices,
            servers,
            history: None,
            feeds,
            engine: None,
            _fixed: Some(sender),
        }
    }

    fn watch(
        invocation: &Invocation,
        origin: Origin,
        servers: Vec<Arc<dyn Server>>,
        read_only: HashMap<Text, Text>,
        mode: SessionMode,
        history: Option<PathBuf>,
        audit: Option<PathBuf>,
    ) -> Self {
        let started = Time::now();
        let source =
            |server: &Arc<dyn Server>| Source { name: server.name(), since: Some(started), ..Source::default() };
        let engine = Engine::new(servers.iter().map(source).collect(), invocation.stall_after());
        let (publisher, snapshots) = watch::channel(Arc::new(engine.snapshot().clone()));
        let (queue, events) = mpsc::channel(QUEUE);
        let (command_sender, commands) = mpsc::unbounded_channel();
        let (notice, notices) = watch::channel(None);
        let log = Log::start(audit.is_some());
        let warn = {
            let log = log.clone();
            move |warning: Text| {
                log.line(&warning);
                if mode != SessionMode::Monitor {
                    print_stderr(format_args!("warning: {warning}"));
                }
                notice.send_replace(Some(warning));
            }
        };

        let mut feeds = JoinSet::new();
        let extent = if mode == SessionMode::Once { FeedMode::Once } else { FeedMode::Watch };
        for (index, server) in servers.iter().cloned().enumerate() {
            let sink = Sink { source: SourceId(index), queue: queue.clone() };
            feeds.spawn(async move { server.feed(sink, extent).await });
        }
        let recall = history.clone().map(|path| {
            let (command_sender, names) =
                (command_sender.clone(), servers.iter().map(|server| server.name()).collect::<Vec<_>>());
            // A file that cannot be read is the recorder's to report.
            tokio::task::spawn_blocking(move || {
                command_sender.send(EngineCommand::Restore(history::recall(&path, &names, started).ok()?)).ok()
            })
        });
        let config = &invocation.config;
        let retention = Retention { max_age: config.history_max_age, max_bytes: config.history_max_bytes };
        let recorder =
            history.clone().filter(|_| mode.stores()).map(|path| Recorder::start(path, retention, warn.clone()));
        let engine = tokio::spawn(async move {
            // The screen never waits for the disk, but a command's one answer must have the stall clocks in it.
            if let Some(recall) = recall.filter(|_| mode != SessionMode::Monitor) {
                recall.await.ok();
            }
            let mut recorder = recorder;
            engine::run::run(engine, Inbox { events, commands }, publisher, |update| {
                log.update(&update);
                if let Some(recorder) = &mut recorder {
                    recorder.record(update);
                }
            })
            .await;
            recorder
        });

        let note = move |change| drop(command_sender.send(EngineCommand::AddChange(change)));
        let executor = Arc::new(ActionExecutor::new(
            servers.clone(),
            read_only,
            snapshots.clone(),
            AuditLog::new(audit, warn),
            note,
        ));
        Self { snapshots, origin, executor, notices, servers, history, feeds, engine: Some(engine), _fixed: None }
    }

    pub fn servers(&self) -> &[Arc<dyn Server>] {
        &self.servers
    }

    pub fn server(&self, source: &str) -> Option<Arc<dyn Server>> {
        self.executor.server(source).cloned()
    }

    /// Only live sources have runs and pauses on record.
    pub fn record_reader(&self) -> Option<RecordReader> {
        paths::audit_log().ok().filter(|_| self.origin == Origin::Live).map(RecordReader::new)
    }

    pub fn records(&self) -> Records {
        self.record_reader().map(|mut reader| reader.read()).unwrap_or_default()
    }

    /// The fleet as the history recorded it, or at its first record if that is later. The future borrows nothing, so it can be spawned.
    pub fn past(&self, at: Time) -> impl Future<Output = anyhow::Result<Snapshot>> + Send + use<> {
        let path = self.history.clone();
        async move {
            let path =
                path.ok_or_else(|| anyhow::anyhow!("no history is kept of files, of the demo, or with --no-history"))?;
            tokio::task::spawn_blocking(move || {
                history::snapshot_at(&path, at)
                    .or_else(|error| history::snapshot_at(&path, error.downcast::<history::TooEarly>()?.first))
            })
            .await?
        }
    }

    /// The fleet once no source is on its first list, or as it stands at the deadline.
    pub async fn listed(&self, deadline: TimeDelta) -> Arc<Snapshot> {
        let mut snapshots = self.snapshots.clone();
        let is_listed =
            |snapshot: &Arc<Snapshot>| snapshot.sources.iter().all(|source| source.state != SourceState::Syncing);
        if self.engine.is_some() {
            let listed = async { snapshots.wait_for(is_listed).await.is_ok() };
            tokio::time::timeout(deadline.to_std().unwrap_or_default(), listed).await.ok();
        }
        Arc::clone(&self.snapshots.borrow())
    }

    /// Ends the sources, lets the engine finish what they sent, and flushes the history.
    pub async fn close(mut self) {
        self.feeds.shutdown().await;
        let Some(engine) = self.engine else { return };
        if let Ok(Some(recorder)) = engine.await {
            tokio::task::spawn_blocking(move || recorder.finish()).await.ok();
        }
    }
}

/// The whole fleet from one list of every source, or from files or the history.
pub async fn read_once(invocation: &Invocation) -> anyhow::Result<Snapshot> {
    let session = Session::open(invocation, SessionMode::Once)?;
    let mut snapshot = Snapshot::clone(&*session.listed(invocation.options.deadline).await);
    if session.engine.is_some() {
        let late = Text::from(format!(
            "not read whole within {}; --deadline allows longer",
            format_duration(invocation.options.deadline)
        ));
        let explain = |source: &Source| match source.state {
            SourceState::Syncing => Source { message: Some(late.clone()), ..source.clone() },
            _ => source.clone(),
        };
        (snapshot.sources, snapshot.taken_at) = (snapshot.sources.iter().map(explain).collect(), Time::now());
    }
    snapshot.records = Arc::new(session.records());
    session.close().await;
    Ok(snapshot)
}

fn demo_at(now: Time, stall_after: TimeDelta) -> Snapshot {
    let mut demo = Demo::new(now);
    let sources = demo.sources().into_iter().map(|source| {
        let events = demo.advance(&source.name, now);
        (source, events)
    });
    engine::assess_once(sources.collect(), stall_after, now)
}
