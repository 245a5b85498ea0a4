//! Tests the engine with real objects and the real rules.

mod estimates;
mod incremental;
#[path = "../../../tests/apiserver/objects.rs"]
mod objects;
mod progress;
mod timeline;
mod visibility;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::Engine;
use crate::model::{Cluster, RestoredState, Source, SourceState, Time, Update};
use crate::platform;
use crate::platform::testing::{self, decode};
use crate::store::{Event, ListKey, SourceId};
use objects::{Capi, NEW, OLD, condition, with};

const STALL_AFTER: TimeDelta = TimeDelta::minutes(30);
const PAY: Capi = Capi { namespace: "team", name: "pay" };

fn list_key_of(object: &Value) -> ListKey {
    decode(object).remove(0).0
}

fn source(name: &str, state: SourceState, since: Time) -> Source {
    Source { name: name.into(), state, since: Some(since), ..Source::default() }
}

/// An engine with live sources named `0`, `1` and so on, and a clock that a test moves.
struct TestEngine {
    inner: Engine,
    now: Time,
    /// The index of the source that sends the events.
    source: usize,
}

impl TestEngine {
    fn new(sources: usize) -> Self {
        let now = testing::now();
        let sources = (0..sources).map(|index| source(&index.to_string(), SourceState::Live, now)).collect();
        Self { inner: Engine::new(sources, STALL_AFTER), now, source: 0 }
    }

    fn with(objects: &[Value]) -> Self {
        let mut engine = Self::new(1);
        for object in objects {
            engine.put(object);
        }
        engine.flush();
        engine
    }

    /// Holds the cluster `pay` just after the first of its `size` workers was replaced.
    fn rolling(size: usize) -> Self {
        let mut engine = Self::with(&PAY.steady(OLD, size));
        engine.put(&PAY.pool(NEW, size));
        engine.replace(0, 0);
        engine
    }

    fn send(&mut self, event: Event) {
        self.inner.apply(SourceId(self.source), event, self.now);
    }

    fn put(&mut self, object: &Value) {
        for (list_key, object) in decode(object) {
            self.send(Event::Apply(list_key, object));
        }
    }

    fn delete(&mut self, object: &Value) {
        for (list_key, object) in decode(object) {
            self.send(Event::Delete(list_key, object.id()));
        }
    }

    fn set_state(&mut self, state: SourceState) {
        self.send(Event::Source(source(&self.source.to_string(), state, self.now)));
    }

    fn flush(&mut self) -> Update {
        self.inner.flush(self.now)
    }

    fn advance(&mut self, duration: TimeDelta) -> Update {
        self.now = self.now + duration;
        self.flush()
    }

    fn pay(&mut self) -> Cluster {
        self.flush();
        let clusters = self.inner.snapshot().clusters();
        Cluster::clone(clusters.iter().find(|cluster| cluster.id.name == "pay").unwrap())
    }

    /// Creates a new worker, makes it ready after `seconds`, and deletes an old one.
    fn replace(&mut self, index: usize, seconds: i64) {
        let created = json!({"metadata": {"creationTimestamp": self.now}});
        let machine = with(PAY.worker(&format!("new-{index}"), NEW), &created);
        self.put(&with(machine.clone(), &json!({"status": null})));
        self.flush();
        self.advance(TimeDelta::seconds(seconds));
        let ready = condition("Ready", "True", "Ready", &self.now.to_string());
        self.put(&with(machine, &json!({"status": {"conditions": [ready]}})));
        self.delete(&PAY.worker(&format!("old-{index}"), OLD));
        self.flush();
    }
}
