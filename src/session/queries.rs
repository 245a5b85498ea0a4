//! Runs the queries that assessments want, and stops each as soon as none does.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use crate::source::{FeedMode, Server, Sink};
use crate::store::{Event, Query, QueryId, SourceId};

pub async fn run(
    mut wanted: watch::Receiver<BTreeMap<QueryId, Query>>,
    servers: Vec<Arc<dyn Server>>,
    queue: mpsc::Sender<(SourceId, Vec<Event>)>,
    mode: FeedMode,
) {
    // Dropping a `JoinSet` aborts its task.
    let mut running: BTreeMap<QueryId, JoinSet<()>> = BTreeMap::new();
    while wanted.changed().await.is_ok() {
        let queries = wanted.borrow_and_update().clone();
        running.retain(|id, _| queries.contains_key(id));
        for (id, query) in queries {
            running.entry(id).or_insert_with(|| {
                let server = Arc::clone(&servers[query.source.0]);
                let sink = Sink { source: query.source, queue: queue.clone() };
                JoinSet::from_iter([async move { server.query(id, query, sink, mode).await }])
            });
        }
    }
}
