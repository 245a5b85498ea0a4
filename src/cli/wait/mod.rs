//! `fleetwatch wait`: the screen's verdict as an exit code.

mod board;
mod gate;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use chrono::TimeDelta;
use tokio::time::Instant;

use super::select::find;
use super::session::{Origin, Purpose, Session};
use super::sources::trouble;
use super::{Exit, Invocation, Stop};
use crate::model::{Cluster, ClusterId, Snapshot, Source, SourceState, Text, Time, Version, parse_span};
use crate::{engine, platform};
use board::Board;
use gate::{Gate, Standing};

/// Between two looks at the fleet, and between two fresh reads that did not agree with the watch.
const LOOK_GAP: Duration = Duration::from_millis(50);
const READ_GAP: Duration = Duration::from_secs(2);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Clusters, as [NAMESPACE/]NAME [default: all that are selected]
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<String>,
    /// Pass only when the control plane and every machine run this version; 1.33 takes any patch
    #[arg(long, value_name = "V", value_parser = parse_version)]
    version: Option<String>,
    /// Give up after this long; 0s looks once
    #[arg(long, value_name = "SPAN", default_value = "2h", value_parser = parse_span)]
    timeout: TimeDelta,
    /// Treat a stalled cluster as failed
    #[arg(long)]
    fail_on_stall: bool,
}

/// A cluster that is waited for, or a source that may hide one.
#[derive(Debug)]
struct Row {
    name: String,
    cluster: Option<Arc<Cluster>>,
    standing: Standing,
    why: String,
}

impl Row {
    fn unknown(name: &impl ToString, why: String) -> Self {
        Self { name: name.to_string(), cluster: None, standing: Standing::Unknown, why }
    }
}

struct Waiter<'a> {
    invocation: &'a Invocation,
    is_by_name: bool,
    /// The names that no cluster has answered to yet.
    unfound: Vec<&'a String>,
    gate: Gate<'a>,
    /// With their `uid`. Once selected, a cluster stays: `--state upgrading` must not lose it when it fails.
    chosen: BTreeMap<ClusterId, Text>,
}

pub async fn run(invocation: &Invocation, args: &Args) -> anyhow::Result<Exit> {
    let session = Session::open(invocation, Purpose::Look)?;
    let reads_files = session.origin == Origin::Files;
    let gate = Gate { version: args.version.as_deref(), fail_on_stall: args.fail_on_stall, reads_files };
    let mut waiter = Waiter {
        invocation,
        is_by_name: !args.clusters.is_empty(),
        unfound: args.clusters.iter().collect(),
        gate,
        chosen: BTreeMap::new(),
    };
    if matches!(session.origin, Origin::Files | Origin::Past) {
        writeln!(io::stdout(), "As of {}, not live:", session.snapshots.borrow().taken_at).ok();
    }
    let mut board = Board::default();
    let rows = waiter.wait(&session, args.timeout, &mut board).await;
    board.clear();
    session.close().await;
    Ok(conclude(&rows?))
}

impl Waiter<'_> {
    async fn wait(&mut self, session: &Session, timeout: TimeDelta, board: &mut Board) -> anyhow::Result<Vec<Row>> {
        let can_change = matches!(session.origin, Origin::Live | Origin::Demo);
        let deadline = Instant::now() + timeout.min(TimeDelta::days(3650)).to_std()?;
        if timeout.is_zero() {
            session.listed(self.invocation.options.deadline).await;
        }
        let mut snapshots = session.snapshots.clone();
        loop {
            let snapshot = Arc::clone(&snapshots.borrow_and_update());
            let mut rows = self.look(&snapshot)?;
            let is_tried = can_change && worst(&rows) == Standing::Passed;
            if is_tried {
                self.confirm(session, &mut rows).await;
            }
            board.show(&rows);
            if matches!(worst(&rows), Standing::Passed | Standing::Failed) || !can_change || Instant::now() >= deadline
            {
                return Ok(rows);
            }
            let news = async {
                tokio::time::sleep(if is_tried { READ_GAP } else { LOOK_GAP }).await;
                is_tried || snapshots.changed().await.is_ok()
            };
            if tokio::time::timeout_at(deadline, news).await == Ok(false) {
                bail!(Stop(Exit::CannotTell, "the watch has ended".to_owned()));
            }
        }
    }

    /// Worst first.
    fn look(&mut self, snapshot: &Snapshot) -> anyhow::Result<Vec<Row>> {
        let mut rows = self.choose(snapshot)?;
        for id in self.chosen.keys() {
            let Some(cluster) = snapshot.get(id) else {
                if snapshot.sources.iter().all(Source::is_whole) {
                    bail!("{id} is gone from {}", id.source);
                }
                rows.push(Row::unknown(id, "it is no longer in view".to_owned()));
                continue;
            };
            let (standing, why) = self.gate.judge(cluster);
            let name = if snapshot.sources.len() > 1 { format!("{}:{id}", id.source) } else { id.to_string() };
            rows.push(Row { name, cluster: Some(Arc::clone(cluster)), standing, why });
        }
        if rows.is_empty() {
            bail!("no cluster matches, so there is nothing to wait for; `fleetwatch status` lists them");
        }
        rows.sort_by_key(|row| row.standing);
        Ok(rows)
    }

    /// Adds to the chosen clusters, and returns a row for whatever may still hide one.
    fn choose(&mut self, snapshot: &Snapshot) -> anyhow::Result<Vec<Row>> {
        let hiding = |is_hiding: fn(&Source) -> bool| {
            let sources = snapshot.sources.iter().filter(|source| is_hiding(source));
            sources.map(|source| Row::unknown(&format!("{}:*", source.name), trouble(source))).collect::<Vec<_>>()
        };
        // While lists are partial, states are provisional and a name may yet turn out to fit two clusters.
        let syncing = hiding(|source| source.state == SourceState::Syncing);
        if !syncing.is_empty() {
            return Ok(syncing);
        }
        let admitted = self.invocation.select(snapshot, &[])?;
        let entry = |cluster: &Arc<Cluster>| (cluster.id.clone(), cluster.object.uid.clone());
        self.chosen = self.chosen.iter().map(|(id, uid)| (successor(snapshot, id, uid), uid.clone())).collect();
        if !self.is_by_name {
            self.chosen.extend(admitted.clusters().iter().map(entry));
            return Ok(hiding(|source| !source.is_whole()));
        }
        let mut rows = Vec::new();
        for name in std::mem::take(&mut self.unfound) {
            match find(&admitted, name) {
                Ok(cluster) => self.chosen.extend([entry(cluster)]),
                Err(Stop(Exit::CannotTell, why)) => {
                    rows.push(Row::unknown(name, why));
                    self.unfound.push(name);
                }
                Err(stop) => bail!(stop),
            }
        }
        Ok(rows)
    }

    /// A watch can lag or be dead without knowing it yet, so a pass must hold on a most recent read too.
    async fn confirm(&self, session: &Session, rows: &mut [Row]) {
        // The second read is for verdicts that rest on other namespaces or sources.
        for is_wide in [false, true] {
            let fresh = self.read_afresh(session, is_wide).await;
            for row in rows.iter_mut() {
                let cluster = row
                    .cluster
                    .as_ref()
                    .and_then(|cluster| fresh.get(&successor(&fresh, &cluster.id, &cluster.object.uid)));
                let unread =
                    || fresh.sources.iter().find(|source| !source.is_whole()).map_or("it is gone".to_owned(), trouble);
                (row.standing, row.why) = match cluster {
                    Some(cluster) => self.gate.judge(cluster),
                    None => (Standing::Unknown, format!("cannot read it again: {}", unread())),
                };
            }
            rows.sort_by_key(|row| row.standing);
            if worst(rows) != Standing::Unknown {
                return;
            }
        }
    }

    async fn read_afresh(&self, session: &Session, is_wide: bool) -> Snapshot {
        let mut namespaces: BTreeMap<&str, BTreeSet<Option<&str>>> = BTreeMap::new();
        for id in self.chosen.keys() {
            namespaces.entry(&id.source).or_default().insert(id.namespace.as_deref());
        }
        let reads = session.servers().iter().filter(|server| is_wide || namespaces.contains_key(&*server.name())).map(
            async |server| {
                let only = namespaces
                    .get(&*server.name())
                    .filter(|all| all.len() == 1 && !is_wide)
                    .and_then(|all| *all.first()?);
                let source = Source { name: server.name(), state: SourceState::Live, ..Source::default() };
                match server.read(platform::kinds(), only).await {
                    Ok(events) => (source, events),
                    Err(fault) => (
                        Source { state: SourceState::Unreachable, message: Some(fault.to_string().into()), ..source },
                        Vec::new(),
                    ),
                }
            },
        );
        engine::once(futures::future::join_all(reads).await, self.invocation.patience(), Time::present())
    }
}

/// A cluster that two contexts reach is shown under the better one, which can change.
fn successor(snapshot: &Snapshot, id: &ClusterId, uid: &Text) -> ClusterId {
    let twin = || {
        snapshot
            .clusters()
            .iter()
            .find(|cluster| !uid.is_empty() && cluster.object.uid == *uid && cluster.id.name == id.name)
    };
    snapshot.get(id).or_else(twin).map_or(id, |cluster| &cluster.id).clone()
}

fn worst(rows: &[Row]) -> Standing {
    rows.first().map_or(Standing::Unknown, |row| row.standing)
}

/// Prints each cluster's last word, the blocker last. The exit code stands even if nobody reads it.
fn conclude(rows: &[Row]) -> Exit {
    let mut out = io::stdout().lock();
    for Row { name, standing, why, .. } in rows.iter().rev() {
        let word = match standing {
            Standing::Passed => "done",
            Standing::Failed => "failed",
            Standing::Unfinished => "not done",
            Standing::Unknown => "cannot tell",
        };
        writeln!(out, "{word}: {name}: {why}").ok();
    }
    match worst(rows) {
        Standing::Passed => Exit::Done,
        Standing::Failed => Exit::Failed,
        Standing::Unfinished => Exit::OutOfTime,
        Standing::Unknown => Exit::CannotTell,
    }
}

fn parse_version(text: &str) -> Result<String, String> {
    let is_version = Version::parse(text).is_some_and(|version| version.parts > 1);
    is_version
        .then(|| text.trim_start_matches('v').to_owned())
        .ok_or_else(|| "write a version like 1.33.5 or 1.33".to_owned())
}
