//! The audit log: one line of JSON for the intent before each write, and one for its outcome.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use crate::model::{ClusterId, Outcome, Plan, Preview, Refusal, Target, Text, Time, Verb};

const VERSION: u32 = 1;

pub struct Audit {
    /// `None` in the demo, which stores nothing.
    path: Option<PathBuf>,
    warn: Box<dyn Fn(Text) + Send + Sync>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    version: u32,
    /// Joins an outcome to its intent.
    id: String,
    at: Time,
    /// `intent` or `outcome`.
    event: &'static str,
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

impl Audit {
    pub fn new(path: Option<PathBuf>, warn: impl Fn(Text) + Send + Sync + 'static) -> Self {
        Self { path, warn: Box::new(warn) }
    }

    /// Returns once the record is on the disk. With no record there is no write.
    pub(super) async fn intent(&self, preview: &Preview, plan: &Plan) -> Result<Record, Refusal> {
        let record = Record {
            version: VERSION,
            id: format!("{:016x}", fastrand::u64(..)),
            at: Time::present(),
            event: "intent",
            verb: plan.request.verb,
            cluster: preview.cluster.clone(),
            server: preview.server.clone(),
            user: preview.user.clone(),
            target: plan.target.clone(),
            patch: plan.body(),
            summary: plan.summary.clone(),
            effects: plan.effects.clone(),
            warnings: plan.warnings.clone(),
            outcome: None,
            message: None,
        };
        self.append(&record).await.map_err(|why| Refusal::new(format!("nothing was sent, since {why}")))?;
        Ok(record)
    }

    pub(super) async fn outcome(&self, intent: &Record, outcome: &Outcome) {
        let (word, message) = match outcome {
            Outcome::Done(_) => ("done", None),
            Outcome::Refused(refusal) => ("refused", Some(refusal.0.clone())),
            Outcome::Unknown(why) => ("unknown", Some(why.clone())),
        };
        let record = Record { at: Time::present(), event: "outcome", outcome: Some(word), message, ..intent.clone() };
        if let Err(why) = self.append(&record).await {
            (self.warn)(format!("the outcome ({word}) is not on record, since {why}").into());
        }
    }

    async fn append(&self, record: &Record) -> Result<(), String> {
        let Some(path) = &self.path else { return Ok(()) };
        let (file, record) = (path.clone(), record.clone());
        let written =
            tokio::task::spawn_blocking(move || append(&file, &record)).await.map_err(io::Error::other).flatten();
        written.map_err(|error| format!("the audit log {} cannot be written: {error}", path.display()))
    }
}

fn append(path: &Path, record: &Record) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)?;
    // A line that a crash or a full disk cut short must not swallow this one.
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    let lead = if last == [b'\n'] { "" } else { "\n" };
    // One write, so that the lines of two processes do not mix.
    file.write_all(format!("{lead}{}\n", serde_json::to_string(record)?).as_bytes())?;
    file.sync_all()?;
    File::open(folder)?.sync_all()
}
