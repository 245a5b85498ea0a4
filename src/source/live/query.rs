//! Runs one on-demand query with a watcher of its own. Its failures never change the state of the source.

use std::sync::Arc;

use tokio::sync::mpsc;

use super::backoff;
use super::connection::Connection;
use super::health::Phase;
use super::message::{Sender, WatcherMsg};
use super::plan::WatchTarget;
use super::resources::ApiResource;
use super::watcher::{ReadMode, Watcher};
use crate::source::Sink;
use crate::store::{Event, ListKey, Object, Query, QueryEvent, QueryId};

/// In [`ReadMode::Watch`] this never returns.
pub async fn run(connection: &Arc<Connection>, id: QueryId, query: &Query, mode: ReadMode, sink: &Sink) {
    let mut relay = Relay { id, sink, staged: None, has_listed: false };
    for failures in 1.. {
        let (queue, mut inbox) = mpsc::channel(8);
        let watcher = Watcher::new(Arc::clone(connection), target(query), mode, Sender { id: 0, queue }, String::new());
        let receive = async {
            while let Some((_, message)) = inbox.recv().await {
                match message {
                    WatcherMsg::Disconnected(error) => return Some(error),
                    other => relay.forward(other).await,
                }
            }
            None
        };
        let ((), Some(error)) = tokio::join!(watcher.run(), receive) else { return };
        // An earlier answer is kept, because the supervisor is about to mark the whole source as stale.
        if !relay.has_listed {
            relay.send(vec![QueryEvent::Failed(format!("cannot list {}: {error}", query.kind.plural).into())]).await;
        }
        if mode != ReadMode::Watch {
            return;
        }
        connection.sleep(backoff::delay(failures, &error)).await;
    }
}

fn target(query: &Query) -> WatchTarget {
    let Query { kind, api_version, namespace, label_selector, field_selector, .. } = query.clone();
    let (api_version, plural) = (api_version.into(), kind.plural.into());
    WatchTarget {
        key: ListKey { namespace, ..ListKey::new(kind, kind.group, kind.name) },
        resource: Some(ApiResource { api_version, kind: kind.name.into(), plural, namespaced: true }),
        need: kind.need,
        selectors: vec![("labelSelector", label_selector), ("fieldSelector", field_selector)],
        fallback: None,
    }
}

/// Turns a watcher's messages into the events of a query. A list is passed on only once it is complete.
struct Relay<'a> {
    id: QueryId,
    sink: &'a Sink,
    staged: Option<Vec<Object>>,
    has_listed: bool,
}

impl Relay<'_> {
    async fn forward(&mut self, message: WatcherMsg) {
        let events = match message {
            WatcherMsg::Events(batch) => batch.into_iter().filter_map(|event| self.translate(event)).collect(),
            WatcherMsg::Listed(_) => {
                self.has_listed = true;
                vec![QueryEvent::Listed(self.staged.take().unwrap_or_default())]
            }
            WatcherMsg::Phase(Phase::Failed(error)) => vec![QueryEvent::Failed(error.why)],
            _ => Vec::new(),
        };
        self.send(events).await;
    }

    fn translate(&mut self, event: Event) -> Option<QueryEvent> {
        match (event, &mut self.staged) {
            (Event::ListStarted(_), staged) => *staged = Some(Vec::new()),
            (Event::Apply(_, object), Some(staged)) => staged.push(object),
            (Event::Apply(_, object), None) => return Some(QueryEvent::Apply(object)),
            (Event::Delete(_, id), _) => return Some(QueryEvent::Delete(id)),
            _ => {}
        }
        None
    }

    async fn send(&self, events: Vec<QueryEvent>) {
        if !events.is_empty() {
            self.sink.send(events.into_iter().map(|event| Event::Query(self.id, event)).collect()).await;
        }
    }
}
