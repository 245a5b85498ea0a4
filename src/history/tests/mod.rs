//! Tests the history on a real SQLite file, with the time as an argument.

mod clock;
mod faults;
mod first_load;
mod identity;
mod replay;
mod sharing;
mod size;
mod upgrades;

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use chrono::TimeDelta;
use tempfile::TempDir;

use super::batch::Batch;
use super::recorder::RecorderState;
use super::{History, Period, RecorderReport, Retention};
use crate::model::{
    Activity, Change, Cluster, ClusterId, Entry, Machine, ObjectRef, Pool, Snapshot, Source, SourceState, State, Text,
    Time, Update,
};

const LARGE_LIMITS: Retention = Retention { max_age: TimeDelta::days(90), max_bytes: 1 << 30 };

fn at(second: i64) -> Time {
    Time::from_unix(1_700_000_000 + second)
}

fn source(state: SourceState) -> Source {
    Source { name: "eu".into(), server: Some("https://eu".into()), state, ..Source::default() }
}

/// A cluster of twenty machines on its way from 1.32.9 to 1.33.5: not begun with `None`, done with `Some(20)`.
fn cluster(name: &str, done: Option<u32>) -> Cluster {
    let version = |is_new: bool| Some(Text::from(if is_new { "1.33.5" } else { "1.32.9" }));
    let machine = |index: u32| {
        let updated = done.is_none_or(|done| index < done);
        Machine {
            name: format!("{name}-general-{index}").into(),
            version: version(done.is_some() && updated),
            updated: Some(updated),
            activity: if updated { Activity::Done } else { Activity::Waiting },
            ..Machine::default()
        }
    };
    let is_running = done.is_some_and(|done| done < 20);
    let pool = Pool {
        name: "general".into(),
        desired: Some(20),
        total: Some(20),
        updated: done.or(Some(20)),
        complete: Some(!is_running),
        began: is_running.then(|| at(10)),
        machines: (0..20).map(machine).collect(),
        ..Pool::default()
    };
    Cluster {
        id: ClusterId {
            source: "eu".into(),
            namespace: Some("team".into()),
            name: name.into(),
            ..ClusterId::default()
        },
        object: ObjectRef { kind: "Cluster".into(), name: name.into(), uid: name.into(), ..ObjectRef::default() },
        state: if is_running { State::Upgrading } else { State::UpToDate },
        oldest_version: version(done == Some(20)),
        current_version: version(done.is_some()),
        target_version: version(done.is_some()),
        began: pool.began,
        pools: vec![pool],
        ..Cluster::default()
    }
}

fn change(second: i64, kind: &str, status: &str, key: &str) -> Change {
    let entry = Entry::new(at(second), "Cluster/pay", crate::model::TimelineEvent::parse(kind, status), "");
    Change { entry, source: "eu".into(), cluster: Some(cluster("pay", None).id), key: key.into() }
}

struct File {
    folder: TempDir,
}

impl File {
    fn new() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("state/history.db")
    }

    fn process(&self, second: i64, retention: Retention) -> Process {
        let warnings = Rc::<RefCell<Vec<Text>>>::default();
        let noted = Rc::clone(&warnings);
        let recorder = RecorderState::new(
            self.path(),
            retention,
            Box::new(move |report: RecorderReport| noted.borrow_mut().push(report.message)),
        );
        Process { recorder, second, warnings }
    }

    /// A process that starts at that second and finds those clusters.
    fn watch(&self, second: i64, clusters: &[Cluster]) -> Process {
        let mut process = self.process(second, LARGE_LIMITS);
        process.list(second, source(SourceState::Live), clusters);
        process
    }

    /// Opens the history as a reader with the context `eu`.
    fn history(&self) -> History {
        History { path: self.path(), contexts: vec![source(SourceState::Syncing)] }
    }

    fn snapshot(&self, second: i64) -> Snapshot {
        self.history().snapshot_at(at(second)).unwrap()
    }

    fn period(&self, until: i64) -> Period {
        self.history().between((at(0), at(until)), Ok).unwrap()
    }

    /// Lists the second and the status of each change.
    fn summary(&self, until: i64) -> String {
        let describe =
            |change: &Change| format!("{} {}", (change.entry.at - at(0)).num_seconds(), change.entry.event.status());
        self.period(until).changes.iter().map(describe).collect::<Vec<_>>().join(", ")
    }

    fn rows(&self, table: &str) -> i64 {
        let db = rusqlite::Connection::open(self.path()).unwrap();
        db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
    }

    /// The size of the file and its side files.
    fn bytes(&self) -> u64 {
        let files = std::fs::read_dir(self.path().parent().unwrap()).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    }
}

/// A recording process. Dropping it has the effect of `kill -9`.
struct Process {
    recorder: RecorderState,
    second: i64,
    warnings: Rc<RefCell<Vec<Text>>>,
}

impl Process {
    /// Lets the clock run, with heartbeats.
    fn idle_until(&mut self, second: i64) {
        while self.second < second {
            self.second = second.min(self.second + 10);
            self.recorder.flush(Vec::new(), at(self.second));
        }
    }

    fn send(&mut self, second: i64, update: Update) {
        self.idle_until(second - 1);
        self.second = second;
        self.recorder.flush(vec![Batch::from(Update { at: at(second), ..update })], at(second));
    }

    fn list(&mut self, second: i64, source: Source, clusters: &[Cluster]) {
        self.send(second, Update { sources: Some([source].into()), ..update(clusters) });
    }

    fn see(&mut self, second: i64, cluster: Cluster) {
        self.send(second, update(&[cluster]));
    }

    fn note(&mut self, second: i64, changes: &[Change]) {
        self.send(second, Update { changes: changes.into(), ..Update::default() });
    }

    fn quit(mut self, second: i64) {
        self.idle_until(second);
        self.recorder.finish(Vec::new(), at(second)).unwrap();
        assert_eq!(*self.warnings.borrow(), [""; 0]);
    }
}

fn update(clusters: &[Cluster]) -> Update {
    Update { clusters: clusters.iter().map(|cluster| (None, Arc::new(cluster.clone()))).collect(), ..Update::default() }
}

/// Records each update as if the clock had run on to its time, and gives the bytes that the files then take.
pub fn recording() -> impl FnMut(Update) -> u64 {
    let (file, mut process) = (File::new(), None);
    move |update| {
        let second = (update.at - at(0)).num_seconds();
        let process = process.get_or_insert_with(|| file.process(second, LARGE_LIMITS));
        process.send(second, update);
        assert_eq!(*process.warnings.borrow(), [""; 0]);
        file.bytes()
    }
}
