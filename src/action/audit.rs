//! The audit log: one line of JSON for the intent before each write, and one for its outcome.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::model::{ClusterId, Outcome, Preview, Target, Text, Time, Verb};

const VERSION: u32 = 1;

pub struct AuditLog {
    /// `None` in the demo, which stores nothing.
    path: Option<PathBuf>,
    warn: Box<dyn Fn(Text) + Send + Sync>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AuditRecord {
    version: u32,
    /// Joins an outcome to its intent.
    id: String,
    at: Time,
    /// `intent` or `outcome`.
    event: &'static str,
    /// Joins the writes of one confirmed run.
    run: Text,
    /// Why, in the user's words.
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
    /// `done`, `refused` or `unknown`.
    outcome: Option<&'static str>,
    message: Option<Text>,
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

    /// Returns once the record is on the disk. With no record there is no write. `before` is the target as it is now.
    pub(super) async fn intent(
        &self,
        preview: &Preview,
        before: &Value,
        body: &Value,
        run: Text,
        reason: Option<Text>,
    ) -> Result<AuditRecord, String> {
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
            event: "intent",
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
        self.append(&record).await?;
        Ok(record)
    }

    pub(super) async fn outcome(&self, intent: &AuditRecord, outcome: &Outcome) {
        let (word, message) = match outcome {
            Outcome::Done(_) => ("done", None),
            Outcome::Refused(refusal) => ("refused", Some(refusal.0.clone())),
            Outcome::Unknown(why) => ("unknown", Some(why.clone())),
        };
        let record = AuditRecord { at: Time::now(), event: "outcome", outcome: Some(word), message, ..intent.clone() };
        if let Err(why) = self.append(&record).await {
            self.warn(format!("the outcome ({word}) is not on record, since {why}"));
        }
    }

    async fn append(&self, record: &AuditRecord) -> Result<(), String> {
        let Some(path) = &self.path else { return Ok(()) };
        let (file, record) = (path.clone(), record.clone());
        let written = blocking(move || append(&file, &[record])).await;
        written.map_err(|error| format!("the audit log {} cannot be written: {error}", path.display()))
    }
}

pub(super) fn new_id() -> String {
    format!("{:016x}", fastrand::u64(..))
}

pub(super) fn runs_folder(audit_log: &Path) -> PathBuf {
    audit_log.with_file_name("runs")
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// For appending. The file and its folder are made if need be, for their owner alone.
pub(super) fn open(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder_of(path))?;
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Adds a line of JSON for each record, and returns once they are on the disk.
pub(super) fn append(path: &Path, records: &[impl Serialize]) -> io::Result<()> {
    let mut file = open(path)?;
    // A line that a crash or a full disk cut short must not swallow this one.
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    let mut lines = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
    for record in records {
        serde_json::to_writer(&mut lines, record)?;
        lines.push(b'\n');
    }
    // One write, so that the lines of two processes do not mix.
    file.write_all(&lines)?;
    file.sync_all()?;
    File::open(folder_of(path))?.sync_all()
}
