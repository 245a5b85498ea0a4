//! Records a confirmed run in `runs/`, beside the audit log, so that it can be continued after its process has died.
//!
//! The first line of a file is the run, and each further line is a [`JournalEntry`]. The process holds a lock on the
//! file, which the system releases however the process ends. The file is removed once the run is over.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::audit::new_id;
use super::jsonl::{WriteError, append, blocking, open};
use crate::model::{Delivery, Preview, RunMember, RunOptions, RunRecord, Stage, Text, Time, WriteRecord};

const VERSION: u32 = 1;
/// A run that is older than this can no longer be continued.
const MAX_AGE: TimeDelta = TimeDelta::days(7);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum JournalEntry {
    Cluster { uid: Text, delivery: Delivery },
    Stopped { stopped: Text },
    Write { uid: Text, write: Box<WriteRecord> },
    Ended { uid: Text, ended: Stage },
    // The cluster with this uid became unhealthy after its turn, so the run waits for it again.
    Reopened { reopened: Text },
}

/// The write is recorded before its delivery, so that a cluster that counts as written to can always be followed up.
fn written(uid: &Text, delivery: Delivery, write: &WriteRecord) -> [JournalEntry; 2] {
    [
        JournalEntry::Write { uid: uid.clone(), write: Box::new(write.clone()) },
        JournalEntry::Cluster { uid: uid.clone(), delivery },
    ]
}

/// The journal of this process's own run. The default value stores nothing, which suits the demo.
#[derive(Default)]
pub(super) struct Journal {
    pub id: Text,
    /// The file is kept open, because closing it would release the lock.
    file: Option<(PathBuf, File)>,
}

impl Journal {
    /// Writes the run to disk, and marks its clusters as superseded in earlier runs of the same request.
    pub async fn begin(
        folder: Option<PathBuf>,
        previews: &[Preview],
        in_flight: &[RunMember],
        options: &RunOptions,
    ) -> Result<Self, WriteError> {
        let (Some(folder), Some(first)) = (folder, previews.first()) else { return Ok(Self::default()) };
        let member = |preview: &Preview| RunMember {
            cluster: preview.cluster.clone(),
            uid: preview.cluster_uid.clone(),
            delivery: Delivery::Queued,
            write: None,
            end: None,
        };
        let inherited = in_flight.iter().filter_map(|it| Some(written(&it.uid, it.delivery, it.write.as_ref()?)));
        let inherited: Vec<_> = inherited.flatten().collect();
        let run = RunRecord {
            version: VERSION,
            id: new_id().into(),
            at: Time::now(),
            user: first.user.clone(),
            request: first.plan.request.clone(),
            options: options.clone(),
            clusters: in_flight.iter().cloned().chain(previews.iter().map(member)).collect(),
            stopped: None,
            is_live: true,
        };
        let create = move |folder: &Path| {
            let (earlier, path) = (read_all(folder), path(folder, &run.id));
            let file = open(&path)?;
            file.lock()?;
            // A single write ensures that a cluster in flight is never recorded as not yet sent.
            let lines = inherited.iter().map(serde_json::to_value);
            let lines: Result<Vec<_>, _> = [serde_json::to_value(&run)].into_iter().chain(lines).collect();
            append(&path, &lines?)?;
            earlier.iter().try_for_each(|(path, old)| supersede(path, old, &run))?;
            Ok(Self { id: run.id, file: Some((path, file)) })
        };
        blocking("the run's record in", &folder, create).await
    }

    pub async fn mark(&self, preview: &Preview, delivery: Delivery) -> Result<(), WriteError> {
        self.append([JournalEntry::Cluster { uid: preview.cluster_uid.clone(), delivery }]).await
    }

    pub async fn mark_written(&self, uid: &Text, delivery: Delivery, write: &WriteRecord) -> Result<(), WriteError> {
        self.append(written(uid, delivery, write)).await
    }

    pub async fn end_turn(&self, preview: &Preview, ended: Stage) -> Result<(), WriteError> {
        self.append([JournalEntry::Ended { uid: preview.cluster_uid.clone(), ended }]).await
    }

    pub async fn reopen_turn(&self, preview: &Preview) -> Result<(), WriteError> {
        self.append([JournalEntry::Reopened { reopened: preview.cluster_uid.clone() }]).await
    }

    pub async fn stop(&self, why: Text) -> Result<(), WriteError> {
        self.append([JournalEntry::Stopped { stopped: why }]).await
    }

    async fn append<const N: usize>(&self, entries: [JournalEntry; N]) -> Result<(), WriteError> {
        let Some((path, _)) = &self.file else { return Ok(()) };
        blocking("the run's record", path, move |path| append(path, &entries)).await
    }

    pub async fn close(self) {
        let Some((path, _lock)) = self.file else { return };
        // A file that stays behind is removed by the next run.
        let remove =
            |path: &Path| if read(path).is_some_and(|run| is_over(&run)) { fs::remove_file(path) } else { Ok(()) };
        blocking("the run's record", &path, remove).await.ok();
    }
}

fn path(folder: &Path, id: &str) -> PathBuf {
    folder.join(format!("{id}.jsonl"))
}

fn is_over(run: &RunRecord) -> bool {
    !run.is_unfinished() || !run.is_live && Time::now() - run.at > MAX_AGE
}

fn supersede(path: &Path, old: &RunRecord, new: &RunRecord) -> io::Result<()> {
    if !old.is_live && is_over(old) {
        fs::remove_file(path).ok();
        return Ok(());
    }
    let is_taken =
        |member: &&RunMember| old.request == new.request && new.clusters.iter().any(|it| it.uid == member.uid);
    let update = |member: &RunMember| JournalEntry::Cluster { uid: member.uid.clone(), delivery: Delivery::Superseded };
    let entries: Vec<_> = old.unsent().filter(is_taken).map(update).collect();
    if entries.is_empty() { Ok(()) } else { append(path, &entries) }
}

/// Returns `None` for a file that is still being created, or that a later version of fleetwatch wrote.
fn read(path: &Path) -> Option<RunRecord> {
    let (mut file, mut bytes) = (File::open(path).ok()?, Vec::new());
    // The lock is tested before the read, so that an abandoned run cannot gain lines afterwards.
    let is_live = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    file.read_to_end(&mut bytes).ok()?;
    let mut lines = bytes.split(|byte| *byte == b'\n');
    let mut run = serde_json::from_slice::<RunRecord>(lines.next()?).ok().filter(|run| run.version == VERSION)?;
    let index: std::collections::HashMap<_, _> = run.clusters.iter().map(|it| it.uid.clone()).zip(0_usize..).collect();
    // A truncated line is safe to skip: either its write was never sent, or that write stays unknown.
    for entry in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
        let mut change = |uid: Text, change: &dyn Fn(&mut RunMember)| {
            if let Some(&position) = index.get(&uid) {
                change(&mut run.clusters[position]);
            }
        };
        match entry {
            JournalEntry::Stopped { stopped } => run.stopped = Some(stopped),
            JournalEntry::Cluster { uid, delivery } => change(uid, &|member| member.delivery = delivery),
            JournalEntry::Write { uid, write } => change(uid, &|member| member.write = Some(Arc::from(write.clone()))),
            JournalEntry::Ended { uid, ended } => change(uid, &|member| member.end = Some(ended)),
            JournalEntry::Reopened { reopened } => change(reopened, &|member| member.end = None),
        }
    }
    Some(RunRecord { is_live, ..run })
}

fn read_all(folder: &Path) -> Vec<(PathBuf, RunRecord)> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| read(&path).map(|run| (path, run))).collect()
}

/// Returns the unfinished runs, newest first.
pub(super) fn unfinished(folder: &Path) -> Vec<RunRecord> {
    let mut runs: Vec<_> = read_all(folder).into_iter().map(|(_, run)| run).filter(|run| !is_over(run)).collect();
    runs.sort_by(|a, b| (b.at, &b.id).cmp(&(a.at, &a.id)));
    runs
}

pub(super) fn discard(folder: &Path, id: &str) -> io::Result<()> {
    let abandoned = read_all(folder).into_iter().find(|(_, run)| run.id == id && !run.is_live);
    abandoned.map_or(Ok(()), |(path, _)| fs::remove_file(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_the_first_version_opens_even_with_a_torn_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, [include_str!("../../tests/fixtures/run-1.jsonl"), "{\"uid\":\"uid-c\",\"del"].concat())
            .unwrap();
        let run = read(file.path()).unwrap();
        let want = "maintain: 1 of 3 sent, 1 with an unknown outcome; the run was interrupted; confirmed by anna at 10:42 (INC-123)";
        assert_eq!((run.sentence(run.at).as_str(), run.list_unsent().as_str()), (want, "not sent (1 cluster): shop/c"));
        assert_eq!((run.options.at_once, run.options.soak_seconds), (1, Some(600)));
    }
}
