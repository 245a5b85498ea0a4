//! Decodes Events about Shoots from both the core API group and `events.k8s.io`.

use super::namespaced_key;
use crate::model::{Entry, ObjectRef, Text, Time, TimelineEvent};
use crate::platform::macros::{parts, resource};
use crate::store::Key;

resource! {
    Event {
        #[serde(alias = "regarding")]
        pub involved_object: ObjectRef,
        #[serde(rename = "type")]
        severity: Text,
        reason: Text,
        #[serde(alias = "note")]
        message: Text,
        series: Option<Series>,
        #[serde(alias = "deprecatedLastTimestamp")]
        last_timestamp: Option<Time>,
        #[serde(rename = "eventTime")]
        first_observed: Option<Time>,
    },
    keys: |it| {
        let ObjectRef { kind, namespace, name, .. } = &it.involved_object;
        let namespace = namespace.as_ref().unwrap_or(&it.metadata.namespace);
        if kind == "Shoot" { vec![Key::Local(namespaced_key(namespace, name))] } else { Vec::new() }
    }
}

parts! {
    Series { last_observed_time: Option<Time> }
}

impl Event {
    /// Returns `None` for an Event without any timestamp.
    pub fn entry(&self, object: &Text) -> Option<Entry> {
        let repeated = self.series.as_ref().and_then(|series| series.last_observed_time);
        let at = repeated.or(self.last_timestamp).or(self.first_observed).or(self.metadata.creation_timestamp)?;
        let reason = self.reason.non_empty().cloned();
        Some(Entry {
            reason,
            ..Entry::new(at, object, TimelineEvent::reported("Event", &self.severity), &self.message)
        })
    }
}
