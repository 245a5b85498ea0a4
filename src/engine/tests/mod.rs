//! The engine, driven through real objects and the real rules.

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
use crate::platform::{self, testing};
use crate::store::{Event, ListKey, Object, SourceId};
use objects::{Capi, NEW, OLD, condition, with};

const STALL_AFTER: TimeDelta = TimeDelta::minutes(30);
const PAY: Capi = Capi { namespace: "team", name: "pay" };

fn decode(object: &Value) -> Vec<(ListKey, Object)> {
    let text = |field: &str| object[field].as_str().unwrap();
    platform::decode(text("apiVersion"), text("kind"), object.to_string().as_bytes())
}

fn list_key_of(object: &Value) -> ListKey {
    decode(object).remove(0).0
}

fn source(name: &str, state: SourceState, since: Time) -> Source {
    Source { name: name.into(), state, since: Some(since), ..Source::default() }
}

/// An engine with live sources named `0`, `1` and so on, and a clock that a test moves.
struct TestEngine {
    engine: Engine,
    now: Time,
    /// The one that events are sent from.
    source: usize,
}

impl TestEngine {
    fn new(sources: usize) -> Self {
        let now = testing::now();
        let sources = (0..sources).map(|index| source(&index.to_string(), SourceState::Live, now)).collect();
        Self { engine: Engine::new(sources, STALL_AFTER), now, source: 0 }
    }

    fn with(objects: &[Value]) -> Self {
        let mut engine = Self::new(1);
        for object in objects {
            engine.put(object);
        }
        engine.flush();
        engine
    }

    /// `pay`, whose first of `size` workers has just been replaced.
    fn rolling(size: usize) -> Self {
        let mut engine = Self::with(&PAY.steady(OLD, size));
        engine.put(&PAY.pool(NEW, size));
        engine.replace(0, 0);
        engine
    }

    fn send(&mut self, event: Event) {
        self.engine.apply(SourceId(self.source), event, self.now);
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
        self.engine.flush(self.now)
    }

    fn advance(&mut self, duration: TimeDelta) -> Update {
        self.now = self.now + duration;
        self.flush()
    }

    fn pay(&mut self) -> Cluster {
        self.flush();
        let clusters = self.engine.snapshot().clusters();
        Cluster::clone(clusters.iter().find(|cluster| cluster.id.name == "pay").unwrap())
    }

    /// A new worker comes, takes `seconds` to get ready, and an old one goes.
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
