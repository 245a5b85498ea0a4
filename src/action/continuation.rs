//! Lets `continue` take over the clusters that an earlier run left in flight.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::health::health_before;
use super::run::{Accepted, POLL_INTERVAL, Run, StageUpdate};
use crate::model::{Cluster, LAST_APPLIED, Patch, Plan, Preview, RunMember, Stage, Target, Text, WriteRecord};

/// Rebuilds enough of the preview of a cluster in flight to follow it up. The result is never sent.
pub(super) fn recorded_preview(member: &RunMember, like: &Preview) -> Option<Preview> {
    let write = member.write.as_ref()?;
    let plan = Plan {
        request: like.plan.request.clone(),
        target: Target { object: write.target.clone(), generation: write.generation, ..Target::default() },
        patch: write.patch.as_array().map_or_else(|| Patch::Merge(write.patch.clone()), |it| Patch::Json(it.clone())),
        fallback: None,
        preconditions: Vec::new(),
        changes_nothing: write.changes_nothing,
        summary: Text::default(),
        effects: write.effects.clone(),
        warnings: Vec::new(),
        pickup_timeout: TimeDelta::try_seconds(write.pickup_timeout_seconds).unwrap_or_default(),
    };
    let (cluster, cluster_uid) = (member.cluster.clone(), member.uid.clone());
    Some(Preview { cluster, cluster_uid, at: write.at, plan, ..like.clone() })
}

impl Run<'_> {
    /// Builds the record from which a later run can follow this write up. `cluster` is the verdict just before the
    /// write.
    ///
    /// A spec can hold credentials, so only its desired version is kept. That version shows whether an upgrade has
    /// ended after its `UpgradeConfig` is gone.
    pub(super) fn write_record(&self, preview: &Preview, cluster: &Cluster, target: &Value) -> WriteRecord {
        let mut object = target.clone();
        for (parent, key) in [("", "spec"), ("/metadata", "managedFields"), ("/metadata/annotations", LAST_APPLIED)] {
            object.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|fields| fields.remove(key));
        }
        if let Some(version) = target.pointer("/spec/desired/version") {
            object["spec"] = json!({"desired": {"version": version}});
        }
        let plan = &preview.plan;
        WriteRecord {
            at: preview.at,
            target: plan.target.object.clone(),
            generation: plan.target.generation,
            patch: plan.patch.to_value(),
            effects: plan.effects.clone(),
            changes_nothing: plan.changes_nothing,
            pickup_timeout_seconds: plan.pickup_timeout.num_seconds(),
            was_healthy: health_before(cluster),
            was_stalled: self.executor.snapshot().get(&preview.cluster).is_some_and(|watched| watched.stalled),
            object,
        }
    }

    /// Treats an earlier run's write as if this run had made it. A lost connection only delays this.
    pub(super) async fn adopt(&self, preview: &Preview, member: &RunMember) -> Result<Accepted, StageUpdate> {
        let key = member.find_in(&self.executor.snapshot()).map(|cluster| cluster.key());
        let server = self.executor.server(&preview.cluster.source);
        let (Some(key), Some(write), Some(server)) = (key, &member.write, server) else {
            return Err((Stage::Failed, "it is gone or not in view, so its result is unknown".into()));
        };
        let current = loop {
            match server.get(&write.target).await {
                Ok(current) => break current,
                Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        };
        // The record has no spec, so the current spec is used, with the write's own changes applied.
        let mut reply = write.object.clone();
        json_patch::merge(&mut reply, &current.map_or_else(|| json!({}), |current| json!({"spec": current["spec"]})));
        if let Patch::Merge(change) = &preview.plan.patch {
            json_patch::merge(&mut reply, change);
        }
        Ok(Accepted { reply, key, was_healthy: write.was_healthy, has_progressed: !write.was_stalled })
    }
}
