//! Reads what any process has put on record: unfinished runs, and who paused what.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::PathBuf;

use serde::Deserialize;

use super::audit::runs_folder;
use super::journal;
use crate::model::{ObjectRef, Pause, Records, Text, Time, Verb};

/// The part of a line of the audit log that tells of a pause.
#[derive(Deserialize)]
struct AuditLine {
    at: Time,
    verb: Verb,
    user: Text,
    target: ObjectRef,
    outcome: Option<Text>,
    reason: Option<Text>,
}

#[derive(Clone)]
pub struct RecordReader {
    audit_log: PathBuf,
    /// The log only grows, so each line is read once.
    offset: u64,
    pauses: HashMap<Text, Pause>,
}

impl RecordReader {
    pub fn new(audit_log: PathBuf) -> Self {
        Self { audit_log, offset: 0, pauses: HashMap::new() }
    }

    pub fn read(&mut self) -> Records {
        // Without a log, nothing is known of who paused a cluster, and nothing is said.
        self.read_new_lines().ok();
        Records { runs: journal::unfinished(&runs_folder(&self.audit_log)), pauses: self.pauses.clone() }
    }

    /// Forgets an abandoned run, so that its rest is no longer offered.
    pub fn discard(&self, run: &str) -> Result<(), Text> {
        let folder = runs_folder(&self.audit_log);
        journal::discard(&folder, run)
            .map_err(|error| format!("cannot remove the run from {}: {error}", folder.display()).into())
    }

    fn read_new_lines(&mut self) -> io::Result<()> {
        let mut file = File::open(&self.audit_log)?;
        if file.metadata()?.len() < self.offset {
            // Somebody has rotated it.
            self.offset = 0;
        }
        file.seek(SeekFrom::Start(self.offset))?;
        let (mut reader, mut bytes) = (BufReader::new(file), Vec::new());
        while reader.read_until(b'\n', &mut bytes)? > 0 && bytes.ends_with(b"\n") {
            self.offset += bytes.len() as u64;
            if let Ok(AuditLine { at, verb, user, target, outcome, reason }) = serde_json::from_slice(&bytes) {
                match (verb, outcome.as_deref()) {
                    (Verb::Pause, Some("done")) => self.pauses.insert(target.uid, Pause { user, at, reason }),
                    (Verb::Resume, Some("done")) => self.pauses.remove(&target.uid),
                    _ => None,
                };
            }
            bytes.clear();
        }
        Ok(())
    }
}
