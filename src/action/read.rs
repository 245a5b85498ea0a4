//! Reads objects fresh from the server, for previews, writes, follow-ups and the gate.
//!
//! A watch can lag and cannot prove that it is current, so each of these lists the objects again.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::{ActionExecutor, MAX_REQUESTS};
use crate::model::{
    Cluster, ClusterId, ObjectRef, Plan, PlanError, Request, Snapshot, Source, SourceState, Text, Time,
};
use crate::platform;
use crate::source::{ApiError, Server};
use crate::store::{Event, Kind, SourceId, Store};

/// The shortest time for which the writes of a run reuse a read.
const MIN_LIFETIME: Duration = Duration::from_secs(5);
/// A slow read is reused for this many times as long as it took, so that reading stays a small share of any run.
const LIFETIME_FACTOR: u32 = 4;

/// The part of a source that is read.
pub struct Scope {
    kinds: Vec<&'static Kind>,
    namespace: Option<Text>,
    /// Clusters that are fetched one by one, in place of a list of their kind.
    roots: Vec<ObjectRef>,
}

impl Scope {
    pub fn all() -> Self {
        Self { kinds: platform::kinds().to_vec(), namespace: None, roots: Vec::new() }
    }

    /// Returns the smallest scope that covers these clusters with lists.
    pub fn of<'a>(clusters: impl IntoIterator<Item = &'a ClusterId>) -> Self {
        let (platforms, namespaces): (BTreeSet<_>, BTreeSet<_>) =
            clusters.into_iter().map(|id| (id.platform, &id.namespace)).unzip();
        let is_used = |kind: &&Kind| {
            platforms.iter().filter_map(|name| platform::by_name(*name)).any(|platform| platform.kinds().contains(kind))
        };
        Self {
            kinds: platform::kinds().iter().copied().filter(is_used).collect(),
            namespace: namespaces.first().filter(|_| namespaces.len() == 1).and_then(|only| (*only).clone()),
            roots: Vec::new(),
        }
    }

    /// Like [`Self::of`], but fetches the clusters by name if they are few and their platform allows it.
    fn narrow(clusters: &[&ClusterId], watched: &Snapshot) -> Self {
        let mut scope = Self::of(clusters.iter().copied());
        let root = |id: &&ClusterId| Some(watched.get(id).filter(|_| platform::is_self_contained(id))?.object.clone());
        if clusters.len() <= MAX_REQUESTS
            && let Some(roots) = clusters.iter().map(root).collect()
        {
            scope.kinds.retain(|kind| platform::is_read_by_plans(kind));
            scope.roots = roots;
        }
        scope
    }

    async fn read(&self, server: &dyn Server) -> Result<Vec<Event>, ApiError> {
        let roots = futures::future::try_join_all(self.roots.iter().map(|root| server.get(root)));
        let (mut events, objects) = tokio::try_join!(server.read(&self.kinds, self.namespace.as_deref()), roots)?;
        for (root, object) in self.roots.iter().zip(objects) {
            let Some(object) = object else { continue };
            let decoded = platform::decode(&root.api_version, &root.kind, object.to_string().as_bytes());
            events.extend(decoded.into_iter().map(|(list_key, object)| Event::Apply(list_key, object)));
        }
        Ok(events)
    }
}

/// Returns the objects as the server has them now. If that fails, the returned source is `unreachable` and says why.
pub async fn read_fresh(server: &dyn Server, scope: &Scope, watched: &Snapshot) -> (Source, Vec<Event>) {
    let name = server.name();
    let source = watched.source(&name).cloned().unwrap_or_else(|| Source { name, ..Source::default() });
    match scope.read(server).await {
        Ok(events) => (Source { state: SourceState::Live, ..source }, events),
        Err(error) => {
            (Source { state: SourceState::Unreachable, message: Some(error.to_string().into()), ..source }, Vec::new())
        }
    }
}

/// One read of one source.
pub(super) struct FreshRead {
    pub store: Result<Store, Text>,
    pub began: Instant,
    expires: Instant,
    /// What the watch showed when the read began.
    watched: Arc<Snapshot>,
}

impl FreshRead {
    pub async fn new(server: &dyn Server, scope: &Scope, watched: Arc<Snapshot>) -> Self {
        let began = Instant::now();
        let (source, events) = read_fresh(server, scope, &watched).await;
        let store = if source.is_lost() {
            Err(source.message.unwrap_or_default())
        } else {
            let (mut store, now) = (Store::new(vec![source]), Time::now());
            for event in events {
                store.apply(SourceId(0), event, now);
            }
            Ok(store)
        };
        let expires = Instant::now() + MIN_LIFETIME.max(began.elapsed() * LIFETIME_FACTOR);
        Self { store, began, expires, watched }
    }

    pub fn plan(&self, id: &ClusterId, request: &Request, at: Time) -> Result<(Cluster, Plan), PlanError> {
        let store =
            self.store.as_ref().map_err(|why| PlanError::Unread(format!("cannot read it again: {why}").into()))?;
        platform::plan(store, id, request, at)
    }

    /// Whether the read is too old for a write, or the watch has since seen the cluster's state or actions change.
    pub fn is_outdated(&self, id: &ClusterId, latest: &Snapshot) -> bool {
        let [then, now] = [&*self.watched, latest].map(|fleet| fleet.get(id).map(|it| (it.state, &it.actions)));
        then != now || Instant::now() > self.expires
    }
}

/// Lets the clusters of one preview or run share their reads. With a read per cluster, the cost would be quadratic.
pub(super) struct SharedReads<'a> {
    executor: &'a ActionExecutor,
    /// Whether to use [`Scope::narrow`]. A run reads at each turn, so it must not list all clusters each time.
    is_narrow: bool,
    /// The clusters that the next read covers. Each accepts only a read that began after its instant.
    clusters: Mutex<HashMap<ClusterId, Instant>>,
    /// The latest read of each source. The lock is held during a read, so that the other clusters wait for its result.
    latest: HashMap<Text, tokio::sync::Mutex<Option<Arc<FreshRead>>>>,
}

impl<'a> SharedReads<'a> {
    pub fn new(executor: &'a ActionExecutor, is_narrow: bool) -> Self {
        let latest = executor.servers.iter().map(|server| (server.name(), tokio::sync::Mutex::default())).collect();
        Self { executor, is_narrow, clusters: Mutex::default(), latest }
    }

    /// From now on, the cluster gets only reads that began after `instant`.
    pub fn require(&self, id: &ClusterId, instant: Instant) {
        self.clusters().insert(id.clone(), instant);
    }

    pub fn release(&self, id: &ClusterId) {
        self.clusters().remove(id);
    }

    /// Returns a read that is recent enough for the cluster. `server` must be the executor's server for its source.
    pub async fn get(&self, server: &dyn Server, id: &ClusterId) -> Arc<FreshRead> {
        let required = *self.clusters().entry(id.clone()).or_insert_with(Instant::now);
        let mut latest = self.latest[&server.name()].lock().await;
        if let Some(read) = latest.as_ref().filter(|read| read.began > required) {
            return Arc::clone(read);
        }
        let watched = self.executor.snapshot();
        let scope = {
            let clusters = self.clusters();
            let wanted: Vec<_> = clusters.keys().filter(|other| other.source == id.source).collect();
            if self.is_narrow { Scope::narrow(&wanted, &watched) } else { Scope::of(wanted) }
        };
        Arc::clone(latest.insert(Arc::new(FreshRead::new(server, &scope, watched).await)))
    }

    fn clusters(&self) -> MutexGuard<'_, HashMap<ClusterId, Instant>> {
        self.clusters.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
