//! Where objects come from. Each source sends [`Event`]s, decoded through the same table of kinds.

pub mod demo;
pub mod file;
pub mod live;

use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::model::{ObjectRef, Text};
use crate::store::{Event, Kind, SourceId};

/// One source's end of the engine's queue. The queue is bounded, so a slow engine slows the sources and loses nothing.
#[derive(Clone, Debug)]
pub struct Sink {
    pub source: SourceId,
    pub queue: mpsc::Sender<(SourceId, Vec<Event>)>,
}

impl Sink {
    /// The engine applies the events of one call together.
    pub async fn send(&self, events: Vec<Event>) {
        // The engine only goes away when the program ends.
        self.queue.send((self.source, events)).await.ok();
    }
}

/// How long a source goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FeedMode {
    /// One list of everything, with no second try.
    Once,
    Watch,
}

/// Why a request failed. No text in it holds a credential.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    /// The request never left this process.
    #[error("{0}")]
    NotSent(Text),
    #[error("the server answered {code}: {message}")]
    Answered { code: u16, message: Text },
    /// The server did not act on a write, and asks for it to be sent again after `pause`.
    #[error("the server answered 429: {message}")]
    Throttled { pause: Duration, message: Text },
    /// The request may have arrived, but no answer did.
    #[error("{0}")]
    NoResponse(Text),
}

#[derive(Clone, Debug)]
pub struct ObjectResponse {
    pub object: Value,
    /// The `Warning` headers.
    pub warnings: Vec<Text>,
}

/// A source that can be asked and written to: a kube context, or the demo. Every call ends within a deadline.
pub trait Server: Send + Sync {
    fn name(&self) -> Text;

    fn address(&self) -> Text;

    /// Whom requests run as, impersonation included.
    fn user(&self) -> Text;

    /// Sends the source's state and its objects. With [`FeedMode::Watch`] it never ends, whatever goes wrong.
    fn feed(&self, sink: Sink, mode: FeedMode) -> BoxFuture<'_, ()>;

    /// Lists `kinds` and what their objects want, in one namespace or all, most recent and not from a cache.
    /// A kind gives [`Event::Hidden`] unless all its pages were listed, and also if its API group fails discovery.
    /// Only a kind that the server does not have gives no event. A kind for which the feed has fallen back to the
    /// context's namespace gives [`Event::Dropped`] and is read there.
    fn read<'a>(
        &'a self,
        kinds: &'a [&'static Kind],
        namespace: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<Event>, ApiError>>;

    /// `None` if there is no such object.
    fn get<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, ApiError>>;

    /// The core Events about an object.
    fn events<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Vec<Value>, ApiError>>;

    /// A JSON patch if `body` is an array, else a merge patch. Only `action` calls this.
    /// A write never waits to be sent again: after [`ApiError::Throttled`] that is up to the caller, who can be interrupted.
    fn patch<'a>(
        &'a self,
        object: &'a ObjectRef,
        body: &'a Value,
        dry_run: bool,
    ) -> BoxFuture<'a, Result<ObjectResponse, ApiError>>;

    /// Cuts every back-off short.
    fn retry_now(&self) {}

    /// Runs the credential plugin with the terminal, which the caller has given up.
    fn login(&self) -> BoxFuture<'_, Result<(), ApiError>> {
        Box::pin(async { Ok(()) })
    }
}

/// All that the API server says, with a 422, of a JSON patch whose test fails or whose path is missing.
pub const JSON_PATCH_TEST_FAILED: &str = "the server rejected our request due to an error in our request";

/// What a server would make of `object`, given the `body` of [`Server::patch`].
pub fn apply_patch(object: &Value, body: &Value) -> anyhow::Result<Value> {
    let mut patched = object.clone();
    let Some(steps) = body.as_array() else {
        json_patch::merge(&mut patched, body);
        return Ok(patched);
    };
    for step in steps {
        // Unlike RFC 6902, the API server lets a key that is absent from its map equal `null`.
        let path = step["path"].as_str().unwrap_or_default();
        let parent = path.rsplit_once('/').and_then(|(parent, _)| patched.pointer(parent));
        let is_absent = parent.is_some_and(Value::is_object) && patched.pointer(path).is_none();
        if !(step["op"] == "test" && step["value"].is_null() && is_absent) {
            json_patch::patch(&mut patched, &[serde_json::from_value(step.clone())?])?;
        }
    }
    Ok(patched)
}
