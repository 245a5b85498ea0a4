//! Declares the Shoot, and the questions that rules ask about it.

mod history;

use serde::{Deserialize, Deserializer};

use super::spec::{Credentials, Spec, WorkerPool};
use super::{Named, global_keys, namespaced_key};
use crate::model::{Condition, ConditionValue, Conditions, Text, Time};
use crate::platform::macros::{parts, resource};
use history::WatchHistory;

/// The annotation through which every action is requested.
pub const OPERATION: &str = "gardener.cloud/operation";
pub const QUEUED_OPERATION: &str = "maintenance.gardener.cloud/operation";
/// This annotation makes the next maintenance retry a failed Shoot.
pub const NEEDS_RETRY: &str = "maintenance.shoot.gardener.cloud/needs-retry-operation";
pub const IGNORE: &str = "shoot.gardener.cloud/ignore";

resource! {
    Shoot {
        pub spec: Spec,
        #[serde(deserialize_with = "with_timeline_conditions")]
        pub status: Status,
        #[serde(skip)]
        pub history: WatchHistory,
    },
    keys: |it| global_keys(it.index_keys()),
    fn conditions(&self) -> &[Condition] {
        &self.status.timeline_conditions[..]
    }

    fn carry_over(&mut self, older: &Self, _: Time) {
        self.history = WatchHistory::between(older, self);
    }
}

parts! {
    Status {
        pub conditions: Conditions,
        pub constraints: Conditions,
        pub credentials: CredentialsStatus,
        pub hibernated: bool,
        in_place_updates: InPlaceUpdates,
        pub last_errors: Vec<LastError>,
        pub last_maintenance: LastMaintenance,
        pub last_operation: LastOperation,
        manual_worker_pool_rollout: ManualRollout,
        pub observed_generation: i64,
        pub retry_cycle_start_time: Option<Time>,
        pub seed_name: Text,
        #[serde(rename = "technicalID")]
        pub technical_id: Text,
        /// The conditions and constraints, followed by the last operation, the last maintenance and the first error in the
        /// form of conditions, so that a watch records their transitions too.
        #[serde(skip)]
        pub timeline_conditions: Conditions,
    }
    LastOperation {
        #[serde(rename = "type")]
        pub kind: Text,
        pub state: Text,
        pub progress: Option<u32>,
        pub description: Text,
        pub last_update_time: Option<Time>,
    }
    LastError { pub description: Text, pub codes: Vec<Text>, last_update_time: Option<Time> }
    LastMaintenance {
        pub state: Text,
        pub description: Text,
        failure_reason: Text,
        pub triggered_time: Option<Time>,
    }
    CredentialsStatus { pub rotation: Credentials<Rotation> }
    Rotation { pub last_completion_time: Option<Time>, phase: Text }
    InPlaceUpdates { pending_worker_updates: PendingUpdates }
    PendingUpdates { auto_in_place_update: Vec<Text>, manual_in_place_update: Vec<Text> }
    ManualRollout { pending_workers_rollouts: Vec<Named> }
}

impl LastError {
    pub fn as_condition(&self) -> Condition {
        condition("LastError", &"Error".into(), self.codes.first(), &self.description, self.last_update_time)
    }
}

impl LastMaintenance {
    /// Returns the cause if the maintenance failed.
    pub fn failure(&self) -> Option<&Text> {
        (self.state == "Failed").then(|| self.failure_reason.non_empty().unwrap_or(&self.description))
    }
}

impl Rotation {
    pub fn is_running(&self) -> bool {
        !matches!(self.phase.as_str(), "" | "Completed")
    }
}

fn with_timeline_conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Status, D::Error> {
    let mut status = Status::deserialize(deserializer)?;
    let (run, care) = (&status.last_operation, &status.last_maintenance);
    let made = [
        condition("LastOperation", &run.state, run.kind.non_empty(), &run.description, run.last_update_time),
        condition("LastMaintenance", &care.state, None, &care.description, care.triggered_time),
    ];
    let made = made.into_iter().filter(|condition| !condition.status.is_empty());
    let error = status.last_errors.first().map(LastError::as_condition);
    status.timeline_conditions =
        status.conditions.iter().chain(&*status.constraints).cloned().chain(made).chain(error).collect();
    Ok(status)
}

fn condition(kind: &str, status: &Text, reason: Option<&Text>, message: &Text, since: Option<Time>) -> Condition {
    let (reason, message) = (reason.cloned(), message.non_empty().cloned());
    ConditionValue { kind: kind.into(), status: status.clone(), reason, message }.since(since)
}

impl Shoot {
    pub fn version(&self) -> &Text {
        &self.spec.kubernetes.version
    }

    pub fn pools(&self) -> &[WorkerPool] {
        &self.spec.provider.workers
    }

    pub fn version_of<'a>(&'a self, pool: &'a WorkerPool) -> &'a Text {
        pool.pinned().unwrap_or(self.version())
    }

    /// Returns the value of the operation annotation, which is empty if no operation waits.
    pub fn waiting_operation(&self) -> &str {
        self.metadata.annotations.value(OPERATION).trim()
    }

    /// Returns the state of the last operation, which is empty if there is none.
    pub fn run_state(&self) -> &str {
        &self.status.last_operation.state
    }

    /// Returns the type of the last operation, which is empty if there is none.
    pub fn run_type(&self) -> &str {
        &self.status.last_operation.kind
    }

    pub fn is_failed(&self) -> bool {
        self.run_state() == "Failed"
    }

    /// Whether the Shoot has failed and a new run has been requested.
    pub fn awaits_retry(&self) -> bool {
        self.is_failed() && (self.waiting_operation() == "retry" || !self.is_observed())
    }

    /// Whether a run has started for the current generation.
    pub fn is_observed(&self) -> bool {
        self.metadata.generation == self.status.observed_generation
    }

    /// Whether the last operation is still running, or has failed on a rate limit. An operation with a missing or
    /// unknown state counts as running.
    pub fn is_busy(&self) -> bool {
        self.status.last_operation != LastOperation::default() && !matches!(self.run_state(), "Succeeded" | "Failed")
            || self.is_throttled()
    }

    /// Whether the object has no `uid`, creation time or last operation, like a manifest that was never applied.
    pub fn is_manifest(&self) -> bool {
        self.metadata.uid.is_empty() && self.metadata.creation_timestamp.is_none() && self.run_type().is_empty()
    }

    /// Returns the operations that wait for the next maintenance, separated by `;`.
    pub fn queued_operation(&self) -> &str {
        self.metadata.annotations.value(QUEUED_OPERATION).trim()
    }

    /// Whether changes to the spec wait for the maintenance window. They then do not raise the generation.
    pub fn is_confined(&self) -> bool {
        self.spec.maintenance.confine_spec_update_rollout
    }

    /// Whether the last run successfully rolled out the current generation.
    pub fn has_succeeded(&self) -> bool {
        self.is_observed() && self.run_state() == "Succeeded" && !matches!(self.run_type(), "Migrate" | "Delete")
    }

    /// Whether the status, or what a watch saw earlier, proves that the current spec is rolled out.
    pub fn is_proven(&self) -> bool {
        self.has_succeeded() && !self.is_confined() || self.history.rolled_out
    }

    pub fn is_migrating(&self) -> bool {
        let (wanted, actual) = (&self.spec.seed_name, &self.status.seed_name);
        self.run_type() == "Migrate"
            || matches!(self.run_type(), "Restore" | "LiveMigrate") && self.run_state() != "Succeeded"
            || !wanted.is_empty() && !actual.is_empty() && wanted != actual
    }

    pub fn is_ignored(&self) -> bool {
        self.is_annotated_true(IGNORE)
    }

    /// Accepts the same spellings as Go's `strconv.ParseBool`.
    pub fn is_annotated_true(&self, annotation: &str) -> bool {
        matches!(self.metadata.annotations.value(annotation), "1" | "t" | "T" | "true" | "TRUE" | "True")
    }

    pub fn awaits_automatic_update(&self, pool: &Text) -> bool {
        self.status.in_place_updates.pending_worker_updates.auto_in_place_update.contains(pool)
    }

    pub fn awaits_manual_update(&self, pool: &Text) -> bool {
        self.status.in_place_updates.pending_worker_updates.manual_in_place_update.contains(pool)
    }

    pub fn awaits_rollout(&self, pool: &Text) -> bool {
        self.status.manual_worker_pool_rollout.pending_workers_rollouts.iter().any(|rollout| rollout.name == *pool)
    }

    /// Whether both are the same Shoot, even if they were read from different sources.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.metadata, &other.metadata);
        std::ptr::eq(self, other)
            || !ours.uid.is_empty()
                && (&ours.uid, &ours.namespace, &ours.name) == (&theirs.uid, &theirs.namespace, &theirs.name)
    }

    /// Returns the keys under which the Shoot and its `shoot-info` ConfigMap are indexed.
    pub fn index_keys(&self) -> [Text; 2] {
        [namespaced_key(&self.metadata.namespace, &self.metadata.name), self.status.technical_id.clone()]
    }
}
