//! Describes a write that was sent, so that its platform can tell how far it has come.

use serde_json::Value;

use super::wording::with_detail;
use crate::model::{Cluster, Preview, Stage, Text};

/// A write that the server accepted, and what has been seen since.
#[derive(Debug)]
pub struct SentWrite<'a> {
    pub preview: &'a Preview,
    /// The target object, as the server returned it after the write.
    pub reply: &'a Value,
    /// The target object as it is now, or `None` if it has been deleted.
    pub current: Option<&'a Value>,
    /// The verdict from a read made after `current` was fetched.
    pub cluster: &'a Cluster,
    /// The furthest stage so far.
    pub stage: Stage,
}

impl SentWrite<'_> {
    /// Whether the target's controller has seen the generation that the write made.
    pub(super) fn is_observed(&self) -> bool {
        let observed = self.current.and_then(|current| current["status"]["observedGeneration"].as_i64());
        observed >= self.reply["metadata"]["generation"].as_i64()
    }

    /// Reports a write whose result is not proven yet, and quotes the cluster's first reason.
    pub(super) fn unfinished(&self, summary: &str) -> (Stage, String) {
        let why = self.cluster.why().map_or("", |why| &why.message);
        (Stage::PickedUp, with_detail(summary, why))
    }

    /// Reports a write whose cluster is gone. That is a success only if the cluster was already being deleted.
    pub fn gone(reply: &Value) -> (Stage, Text) {
        let was_deleting = reply["metadata"]["deletionTimestamp"].is_string();
        (if was_deleting { Stage::Finished } else { Stage::Failed }, "the cluster is gone".into())
    }
}
