//! Tests writes against the demo, behind a server that injects faults.

mod guards;
mod runs;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::mpsc;

use super::read::FreshRead;
use super::run::Run;
use super::*;
use crate::model::{Cluster, ObjectRef, PlanError, Preview, Request, RunOptions, Source, Stage, Verb};
use crate::platform;
use crate::source::{ApiError, FeedMode, ObjectResponse, Sink, demo};
use crate::store::{Event, Kind, ListKey};

/// Whether a write is applied, and the error that replaces the real answer.
type InjectedFault = (bool, ApiError);

struct FaultyServer {
    real: Arc<dyn Server>,
    faults: Mutex<VecDeque<InjectedFault>>,
    writes: AtomicUsize,
    /// Its MachineDeployments have no `rolloutAfter`, as before Cluster API v1.4.
    lacks_rollout_after: AtomicBool,
    hides_machine_sets: AtomicBool,
}

impl Server for FaultyServer {
    fn name(&self) -> Text {
        self.real.name()
    }

    fn address(&self) -> Text {
        self.real.address()
    }

    fn user(&self) -> Text {
        self.real.user()
    }

    fn feed(&self, sink: Sink, span: FeedMode) -> BoxFuture<'_, ()> {
        self.real.feed(sink, span)
    }

    fn read<'a>(
        &'a self,
        kinds: &'a [&'static Kind],
        namespace: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<Event>, ApiError>> {
        let hidden =
            kinds.iter().filter(|kind| kind.name == "MachineSet" && self.hides_machine_sets.load(Ordering::SeqCst));
        let hidden = hidden.map(|kind| Event::ListFailed(ListKey::new(kind, kind.group, kind.name), "injected".into()));
        Box::pin(async move { Ok(self.real.read(kinds, namespace).await?.into_iter().chain(hidden).collect()) })
    }

    fn get<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, ApiError>> {
        self.real.get(object)
    }

    fn scan<'a>(
        &'a self,
        scan: crate::source::Scan<'a>,
        take: crate::source::TakeItem<'a>,
    ) -> crate::source::ApiFuture<'a, ()> {
        self.real.scan(scan, take)
    }

    fn events<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Vec<Value>, ApiError>> {
        self.real.events(object)
    }

    fn patch<'a>(
        &'a self,
        object: &'a ObjectRef,
        body: &'a Value,
        dry_run: bool,
    ) -> BoxFuture<'a, Result<ObjectResponse, ApiError>> {
        self.writes.fetch_add(usize::from(!dry_run), Ordering::SeqCst);
        let injected = (!dry_run).then(|| self.faults.lock().unwrap().pop_front()).flatten();
        Box::pin(async move {
            if let Some((is_applied, fault)) = injected {
                return self.real.patch(object, body, !is_applied).await.and(Err(fault));
            }
            let mut reply = self.real.patch(object, body, dry_run).await?;
            if self.lacks_rollout_after.load(Ordering::SeqCst) {
                reply.object["spec"].as_object_mut().unwrap().remove("rolloutAfter");
            }
            Ok(reply)
        })
    }
}

/// An executor on one of the demo's sources. The demo is not running, so nothing changes by itself.
struct Fixture {
    executor: ActionExecutor,
    server: Arc<FaultyServer>,
    fleet: watch::Sender<Arc<Snapshot>>,
    /// The clusters as they were before any write.
    clusters: Vec<Cluster>,
    notes: std::sync::mpsc::Receiver<Change>,
}

fn answered(code: u16) -> ApiError {
    ApiError::Answered { code, message: "injected".into() }
}

fn throttled(millis: u64) -> ApiError {
    ApiError::Throttled { pause: std::time::Duration::from_millis(millis), message: "injected".into() }
}

fn lost() -> ApiError {
    ApiError::NoResponse("injected".into())
}

impl Fixture {
    async fn new(source: &str, faults: Vec<InjectedFault>) -> Self {
        let now = Time::now();
        let real = demo::servers(now).into_iter().find(|server| server.name() == source).unwrap();
        let store = FreshRead::new(real.as_ref(), &Scope::all(), Arc::default()).await.store.unwrap();
        let (writes, lacks_rollout_after, hides_machine_sets) = Default::default();
        let server = Arc::new(FaultyServer {
            real,
            faults: Mutex::new(faults.into()),
            writes,
            lacks_rollout_after,
            hides_machine_sets,
        });
        let (fleet, snapshots) = watch::channel(Arc::default());
        let (change_sender, notes) = std::sync::mpsc::channel();
        let note = move |change| change_sender.send(change).unwrap();
        let executor =
            ActionExecutor::new(vec![server.clone()], HashMap::new(), snapshots, AuditLog::new(None, drop), note);
        let fixture = Self { executor, server, fleet, clusters: platform::testing::assess(&store, now), notes };
        fixture.publish(SourceState::Live, |_| {});
        fixture
    }

    /// Publishes the clusters, each after `change`.
    fn publish(&self, state: SourceState, change: fn(&mut Cluster)) {
        let source = Source { name: self.server.name(), state, ..Source::default() };
        let mut clusters = self.clusters.clone();
        clusters.iter_mut().for_each(change);
        let snapshot = Snapshot::new(Time::now(), [source].into(), clusters.into_iter().map(Arc::new));
        self.fleet.send_replace(Arc::new(snapshot));
    }

    fn cluster(&self, name: &str) -> &Cluster {
        self.clusters.iter().find(|cluster| cluster.id.name == name).unwrap()
    }

    async fn try_preview(&self, cluster: Cluster, request: &Request) -> Result<Preview, PlanError> {
        let mut answer = None;
        self.executor.preview(&[Arc::new(cluster)], request, false, |_, result| answer = Some(result)).await;
        answer.unwrap()
    }

    async fn preview(&self, verb: Verb, name: &str, target: Option<&str>) -> Preview {
        self.try_preview(self.cluster(name).clone(), &Request { verb, target: target.map(Text::from) }).await.unwrap()
    }

    /// A run that is never stopped, and whose reports nobody reads.
    fn run(&self) -> Run<'_> {
        Run::new(&self.executor, RunOptions::default(), mpsc::unbounded_channel().0, watch::channel(false).1)
    }

    /// Sends the write, and returns its outcome and the number of writes so far.
    async fn send(&self, preview: &Preview) -> (&'static str, usize) {
        let word = match self.run().send(preview).await {
            Ok(_) => "done",
            Err((Stage::Refused, _)) => "refused",
            Err((Stage::Unknown, _)) => "unknown",
            Err(other) => panic!("{other:?}"),
        };
        (word, self.server.writes.load(Ordering::SeqCst))
    }
}
