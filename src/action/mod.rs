//! The one path of a write, for keys and commands alike.
//!
//! [`Desk::preview`] reads afresh, plans and has the server try the patch. After the user has confirmed, [`Desk::run`]
//! reads and plans again, audits the intent, patches once, audits the outcome and follows it up.

mod audit;
mod bulk;
mod follow;
mod preview;
mod read;
mod send;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

pub use audit::Audit;
pub use read::{Scope, read_afresh};

use crate::model::{Change, ClusterId, Refusal, Snapshot, SourceState, Text, Time};
use crate::source::Server;

/// How many requests for single objects a preview or a run has in flight. So an interrupt waits for at most this many writes.
const MAX_REQUESTS: usize = 8;

pub struct Desk {
    /// Empty for files and for the past.
    servers: Vec<Arc<dyn Server>>,
    read_only: HashSet<Text>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    audit: Audit,
    /// Puts an action into the timelines and the history.
    note: Box<dyn Fn(Change) + Send + Sync>,
    /// The previews that were confirmed already.
    spent: Mutex<HashSet<(Text, Text, Time)>>,
}

impl Desk {
    pub fn new(
        servers: Vec<Arc<dyn Server>>,
        read_only: HashSet<Text>,
        snapshots: watch::Receiver<Arc<Snapshot>>,
        audit: Audit,
        note: impl Fn(Change) + Send + Sync + 'static,
    ) -> Self {
        Self { servers, read_only, snapshots, audit, note: Box::new(note), spent: Mutex::default() }
    }

    pub fn is_read_only(&self, source: &str) -> bool {
        self.server(source).is_none() || self.read_only.contains(source)
    }

    pub fn server(&self, source: &str) -> Option<&Arc<dyn Server>> {
        self.servers.iter().find(|server| server.name() == source)
    }

    fn snapshot(&self) -> Arc<Snapshot> {
        Arc::clone(&self.snapshots.borrow())
    }

    /// The only way to a server that a patch is sent to, dry runs included.
    fn writable(&self, id: &ClusterId) -> Result<&dyn Server, Refusal> {
        let source = &id.source;
        let server = self.server(source).ok_or_else(|| {
            Refusal::new("this fleet comes from files or the history; connect to its context to act on it")
        })?;
        if self.is_read_only(source) {
            return Err(Refusal::new(format!("{source} is read-only, by --read-only or the config")));
        }
        let snapshot = self.snapshot();
        let state = snapshot.source(source).map(|source| source.state).unwrap_or_default();
        if !matches!(state, SourceState::Live | SourceState::Syncing) {
            return Err(Refusal::new(format!("{source} is {}; wait until it is live again", state.as_str())));
        }
        match snapshot.get(id).and_then(|cluster| cluster.stale_since) {
            Some(since) => Err(Refusal::new(format!("its data is stale since {since}; wait until it is live again"))),
            None => Ok(server.as_ref()),
        }
    }
}
