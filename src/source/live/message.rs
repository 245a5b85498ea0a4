//! The messages that a supervisor receives from its watchers and its other tasks.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::error::RequestError;
use super::health::Phase;
use super::resources::Discovery;
use crate::model::Text;
use crate::store::Event;

#[derive(Debug)]
pub enum WatcherMsg {
    Events(Vec<Event>),
    /// A list is complete, at this `resourceVersion`.
    Listed(String),
    /// A watch has ended normally, at this `resourceVersion`.
    Watched(String),
    Phase(Phase),
    /// The server sent `Warning` headers, for example about a deprecated version.
    Warnings(Vec<Text>),
    /// The resource answered 404.
    NotFound,
    /// Listing in all namespaces is forbidden, but the context's own namespace is allowed.
    FallBack,
    Discovery(Arc<Discovery>),
    /// These namespaces were given with `-n` and do not exist.
    MissingNamespaces(Vec<Text>),
    /// The whole server is unreachable.
    Disconnected(RequestError),
}

/// Tags each message with its watcher's id, so that late messages from a replaced watcher can be ignored.
#[derive(Clone, Debug)]
pub struct Sender {
    /// This is 0 for a task that is not a watcher.
    pub id: u64,
    pub queue: mpsc::Sender<(u64, WatcherMsg)>,
}

impl Sender {
    pub async fn send(&self, message: WatcherMsg) {
        // If the supervisor has stopped listening, it has aborted this task too.
        self.queue.send((self.id, message)).await.ok();
    }
}
