//! What a platform is given to follow a write up, and what all of them read from it alike.

use serde_json::Value;

use super::wording::with_detail;
use crate::model::{Cluster, Preview, Stage, Text};

/// A write that the server accepted, and what has been seen since.
#[derive(Debug)]
pub struct SentWrite<'a> {
    pub preview: &'a Preview,
    /// The target as the write left it.
    pub reply: &'a Value,
    /// The target as it is now; `None` once it is gone.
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

    /// The stage of a write whose result the verdict does not prove yet, with the cluster's first reason.
    pub(super) fn unfinished(&self, summary: &str) -> (Stage, String) {
        let why = self.cluster.why().map_or("", |why| &why.message);
        (Stage::PickedUp, with_detail(summary, why))
    }

    /// The end of a write whose cluster has gone. That is a success only where a deletion was carried on.
    pub fn gone(reply: &Value) -> (Stage, Text) {
        let was_deleting = reply["metadata"]["deletionTimestamp"].is_string();
        (if was_deleting { Stage::Finished } else { Stage::Failed }, "the cluster is gone".into())
    }
}
