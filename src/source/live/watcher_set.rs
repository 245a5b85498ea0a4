//! Starts and stops the watchers of one source, so that they match its plan.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::task::JoinSet;
use tracing::debug;

use super::connection::Connection;
use super::health::{ListStatus, Phase};
use super::message::Sender;
use super::plan::{WatchPlan, WatchTarget};
use super::resources::Discovery;
use super::watcher::{ReadMode, Watcher};
use crate::model::Text;
use crate::store::{Event, ListKey, Read};

pub struct WatcherSet {
    connection: Arc<Connection>,
    mode: ReadMode,
    lists: Vec<ListStatus>,
    /// The running watchers, by id. Each has its own `JoinSet`, so that removing the entry aborts the task.
    tasks: FxHashMap<u64, JoinSet<()>>,
    last_id: u64,
}

impl WatcherSet {
    pub fn new(connection: Arc<Connection>, mode: ReadMode) -> Self {
        Self { connection, mode, lists: Vec::new(), tasks: FxHashMap::default(), last_id: 0 }
    }

    pub fn lists(&self) -> &[ListStatus] {
        &self.lists
    }

    pub fn get_mut(&mut self, watcher_id: u64) -> Option<&mut ListStatus> {
        self.lists.iter_mut().find(|list| list.watcher_id == Some(watcher_id))
    }

    /// Returns whether every list is either current or has failed for now.
    pub fn is_settled(&self) -> bool {
        !self.lists.iter().any(|list| list.phase.is_pending())
    }

    pub fn stop(&mut self) {
        self.tasks.clear();
        for list in &mut self.lists {
            (list.watcher_id, list.phase) = (None, Phase::Listing);
        }
    }

    /// Starts and stops watchers, and returns the events that announce the changed lists.
    pub fn reconcile(&mut self, plan: &WatchPlan, discovery: &Discovery, sender: &Sender) -> Vec<Event> {
        let (targets, source) = (plan.targets(discovery), &self.connection.name);
        let mut events = Vec::new();
        for list in self.lists.extract_if(.., |list| !should_keep(list, &targets)) {
            debug!(%source, list = %list.target.title(), "dropping a list that is replaced or no longer served");
            events.push(Event::ListRemoved(list.target.key));
        }
        for target in targets {
            let is_read = self.lists.iter().any(|list| is_same_resource(&target, &list.target));
            match self.lists.iter_mut().find(|list| list.target.key == target.key) {
                // A group that has become unavailable is still read at its last known path.
                _ if is_read && target.resource.is_none() => {}
                Some(list)
                    if (&list.target.resource, &list.target.fallback) == (&target.resource, &target.fallback) =>
                {
                    list.target.need = target.need;
                }
                Some(list) => {
                    tracing::info!(%source, list = %target.title(), cause = "its API has changed", "relisting");
                    (list.target, list.phase, list.watcher_id) = (target, Phase::Listing, None);
                }
                None => {
                    debug!(%source, list = %target.title(), "adding a list that discovery offers");
                    events.push(Event::ListStarted(target.key.clone()));
                    let in_all_namespaces = ListKey { namespace: Text::default(), ..target.key.clone() };
                    self.lists.push(ListStatus::new(target, plan.fallen_back.contains(&in_all_namespaces)));
                }
            }
        }
        self.tasks.retain(|id, _| self.lists.iter().any(|list| list.watcher_id == Some(*id)));
        for list in self.lists.iter_mut().filter(|list| list.watcher_id.is_none()) {
            let (target, version) = (list.target.clone(), list.version.clone().unwrap_or_default());
            if target.resource.is_none() && !matches!(target.key.kind.read, Read::Polled(_)) {
                let why = format!("cannot list {}: the server says that its API is unavailable", target.title());
                events.extend(list.set_phase(Phase::Failed(why.into())));
                continue;
            }
            self.last_id += 1;
            list.watcher_id = Some(self.last_id);
            let sender = Sender { id: self.last_id, ..sender.clone() };
            let watcher = Watcher::new(Arc::clone(&self.connection), target, self.mode, sender, version);
            self.tasks.entry(self.last_id).or_default().spawn(watcher.run());
        }
        if self.mode == ReadMode::Watch {
            self.connection.known().watched = self.lists.iter().filter_map(|it| it.target.resource.clone()).collect();
        }
        events
    }
}

/// Discovery lacks CRDs for a moment after a server starts. So a list that discovery no longer offers is kept until the
/// server answers a request for it with 404, or until its resource is read through another list.
fn should_keep(list: &ListStatus, targets: &[WatchTarget]) -> bool {
    let is_planned = targets.iter().any(|target| target.key == list.target.key);
    let is_replaced = targets.iter().any(|target| target.resource.is_some() && is_same_resource(target, &list.target));
    is_planned || list.version.is_some() && !list.is_not_found && !is_replaced
}

fn is_same_resource(one: &WatchTarget, other: &WatchTarget) -> bool {
    (one.key.kind, &one.key.resource) == (other.key.kind, &other.key.resource)
}
