//! Writes the audit log, which has a line of JSON for the intent before each write and one for its outcome.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::jsonl::{self, WriteError};
use crate::model::{ClusterId, Outcome, Preview, Target, Text, Time, Verb};

const VERSION: u32 = 1;

pub struct AuditLog {
    /// This is `None` if nothing is to be stored, as in the demo.
    path: Option<PathBuf>,
    warn: Box<dyn Fn(Text) + Send + Sync>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditRecord {
    version: u32,
    /// The intent and the outcome of one write have the same id.
    id: String,
    at: Time,
    event: AuditEvent,
    /// The id of the run, which is the same for all writes that were confirmed together.
    run: Text,
    /// The reason that the user gave.
    reason: Option<Text>,
    verb: Verb,
    cluster: ClusterId,
    server: Text,
    user: Text,
    target: Target,
    patch: Value,
    summary: Text,
    effects: Vec<Text>,
    warnings: Vec<Text>,
    outcome: Option<AuditOutcome>,
    message: Option<Text>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
enum AuditEvent {
    Intent,
    Outcome,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum AuditOutcome {
    Done,
    Refused,
    Unknown,
}

impl AuditLog {
    pub fn new(path: Option<PathBuf>, warn: impl Fn(Text) + Send + Sync + 'static) -> Self {
        Self { path, warn: Box::new(warn) }
    }

    pub(super) fn runs_folder(&self) -> Option<PathBuf> {
        self.path.as_deref().map(runs_folder)
    }

    pub(super) fn warn(&self, warning: String) {
        (self.warn)(warning.into());
    }

    /// Records that a write is about to be sent, and returns once that is on disk. If this fails, the write must not
    /// be sent. `before` is the object to be patched, as it was just read, and `body` is the patch.
    pub(super) async fn intent(
        &self,
        preview: &Preview,
        before: &Value,
        body: &Value,
        run: Text,
        reason: Option<Text>,
    ) -> Result<AuditRecord, WriteError> {
        let (plan, metadata) = (&preview.plan, &before["metadata"]);
        let target = Target {
            generation: metadata["generation"].as_i64().unwrap_or_default(),
            resource_version: metadata["resourceVersion"].as_str().unwrap_or_default().into(),
            ..plan.target.clone()
        };
        let record = AuditRecord {
            version: VERSION,
            id: new_id(),
            at: Time::now(),
            event: AuditEvent::Intent,
            run,
            reason,
            verb: plan.request.verb,
            cluster: preview.cluster.clone(),
            server: preview.server.clone(),
            user: preview.user.clone(),
            target,
            patch: body.clone(),
            summary: plan.summary.clone(),
            effects: plan.effects.clone(),
            warnings: plan.warnings.clone(),
            outcome: None,
            message: None,
        };
        self.append(record.clone()).await?;
        Ok(record)
    }

    pub(super) async fn outcome(&self, intent: &AuditRecord, outcome: &Outcome) {
        let (outcome, message) = match outcome {
            Outcome::Done(_) => (AuditOutcome::Done, None),
            Outcome::Refused(refusal) => (AuditOutcome::Refused, Some(refusal.0.clone())),
            Outcome::Unknown(why) => (AuditOutcome::Unknown, Some(why.clone())),
        };
        let (at, event) = (Time::now(), AuditEvent::Outcome);
        if let Err(error) =
            self.append(AuditRecord { at, event, outcome: Some(outcome), message, ..intent.clone() }).await
        {
            self.warn(format!("the outcome ({outcome}) was not recorded, since {error}"));
        }
    }

    async fn append(&self, record: AuditRecord) -> Result<(), WriteError> {
        let Some(path) = &self.path else { return Ok(()) };
        jsonl::blocking("the audit log", path, move |path| jsonl::append(path, &[record])).await
    }
}

pub(super) fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

/// Returns the folder for the records of runs, which is beside the audit log.
pub(super) fn runs_folder(audit_log: &Path) -> PathBuf {
    audit_log.with_file_name("runs")
}
