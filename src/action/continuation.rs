//! What a continuation takes over from the run before it: the clusters that were in flight.

use std::sync::Arc;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::bulk::{Run, StageUpdate};
use super::follow::POLL_INTERVAL;
use super::health::health_before;
use super::send::Accepted;
use crate::model::{Cluster, LAST_APPLIED, Patch, Plan, Preview, RunMember, Stage, Target, Text, WriteRecord};

/// The confirmed preview of a cluster in flight, as far as following it up needs it. It is never sent.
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
    Some(Preview {
        cluster: member.cluster.clone(),
        cluster_uid: member.uid.clone(),
        at: write.at,
        plan,
        ..like.clone()
    })
}

impl Run<'_> {
    /// `cluster` is the verdict just before the write. A spec can hold credentials, so of that only the version that
    /// an UpgradeConfig asks for is kept, which tells the end of an upgrade after the object has gone.
    pub(super) fn write_record(&self, preview: &Preview, cluster: &Cluster, target: &Value) -> Arc<WriteRecord> {
        let mut object = target.clone();
        for (parent, key) in [("", "spec"), ("/metadata", "managedFields"), ("/metadata/annotations", LAST_APPLIED)] {
            object.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|fields| fields.remove(key));
        }
        if let Some(version) = target.pointer("/spec/desired/version") {
            object["spec"] = json!({"desired": {"version": version}});
        }
        let plan = &preview.plan;
        Arc::new(WriteRecord {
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
        })
    }

    /// The write of an earlier run, as if this one had made it. A lost connection only delays it.
    pub(super) async fn adopt(&self, preview: &Preview, member: &RunMember) -> Result<Accepted, StageUpdate> {
        let key = member.find_in(&self.executor.snapshot()).map(|cluster| cluster.key());
        let (Some(key), Some(write), Some(server)) =
            (key, &member.write, self.executor.server(&preview.cluster.source))
        else {
            return Err((Stage::Failed, "it is gone or not in view, so its end cannot be told".into()));
        };
        let current = loop {
            match server.get(&write.target).await {
                Ok(current) => break current,
                Err(_) => tokio::time::sleep(POLL_INTERVAL).await,
            }
        };
        // The record has no spec, so the present one stands in, with the write's own changes.
        let mut reply = write.object.clone();
        json_patch::merge(&mut reply, &current.map_or_else(|| json!({}), |current| json!({"spec": current["spec"]})));
        if let Patch::Merge(change) = &preview.plan.patch {
            json_patch::merge(&mut reply, change);
        }
        Ok(Accepted { reply, key, was_healthy: write.was_healthy, has_progressed: !write.was_stalled })
    }
}
