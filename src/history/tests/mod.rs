//! The history against a real SQLite file, with time as an argument.

mod faults;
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
use super::{Period, Retention, between, snapshot_at};
use crate::model::{
    Activity, Change, Cluster, ClusterId, Entry, Machine, ObjectRef, Pool, Snapshot, Source, SourceState, State, Text,
    Time, Update,
};

const ROOMY: Retention = Retention { max_age: TimeDelta::days(90), max_bytes: 1 << 30 };

fn at(second: i64) -> Time {
    Time::from_unix(1_700_000_000 + second)
}

fn source(state: SourceState) -> Source {
    Source { name: "eu".into(), state, ..Source::default() }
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
        let scribe =
            RecorderState::new(self.path(), retention, Box::new(move |warning| noted.borrow_mut().push(warning)));
        Process { scribe, second, warnings }
    }

    /// A process that starts at that second and finds those clusters.
    fn watch(&self, second: i64, clusters: &[Cluster]) -> Process {
        let mut process = self.process(second, ROOMY);
        process.list(second, source(SourceState::Live), clusters);
        process
    }

    fn snapshot(&self, second: i64) -> Snapshot {
        snapshot_at(&self.path(), at(second)).unwrap()
    }

    fn period(&self, until: i64) -> Period {
        between(&self.path(), (at(0), at(until)), Ok).unwrap()
    }

    /// Each change as its second and status.
    fn story(&self, until: i64) -> String {
        let tell =
            |change: &Change| format!("{} {}", (change.entry.at - at(0)).num_seconds(), change.entry.event.status());
        self.period(until).changes.iter().map(tell).collect::<Vec<_>>().join(", ")
    }

    fn rows(&self, table: &str) -> i64 {
        let db = rusqlite::Connection::open(self.path()).unwrap();
        db.query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
    }

    /// With its side files.
    fn bytes(&self) -> u64 {
        let files = std::fs::read_dir(self.path().parent().unwrap()).unwrap();
        files.map(|file| file.unwrap().metadata().unwrap().len()).sum()
    }
}

/// Dropping one is a `kill -9`.
struct Process {
    scribe: RecorderState,
    second: i64,
    warnings: Rc<RefCell<Vec<Text>>>,
}

impl Process {
    /// Lets the clock run, with heartbeats.
    fn idle_until(&mut self, second: i64) {
        while self.second < second {
            self.second = second.min(self.second + 10);
            self.scribe.flush(Vec::new(), at(self.second));
        }
    }

    fn send(&mut self, second: i64, update: Update) {
        self.idle_until(second - 1);
        self.second = second;
        self.scribe.flush(vec![Batch::from(Update { at: at(second), ..update })], at(second));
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
        self.scribe.finish(Vec::new(), at(second));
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
        let process = process.get_or_insert_with(|| file.process(second, ROOMY));
        process.send(second, update);
        assert_eq!(*process.warnings.borrow(), [""; 0]);
        file.bytes()
    }
}
