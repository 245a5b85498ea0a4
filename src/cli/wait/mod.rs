//! `fleetwatch wait`: the screen's verdict as an exit code.

mod board;
mod gate;
mod result;
mod soak;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::bail;
use chrono::TimeDelta;
use tokio::time::Instant;

use super::args::cluster_name;
use super::select::Gap;
use super::session::{Origin, Session, SessionMode};
use super::sources::describe_problem;
use super::{Exit, Invocation, Stop, print_stderr};
use crate::action::{Scope, read_fresh};
use crate::engine;
use crate::model::{Cluster, ClusterId, ClusterKey, Snapshot, Source, SourceState, Time, Version, parse_duration};
use board::ProgressDisplay;
use gate::{Gate, GateOutcome};
use soak::Soak;

/// Between two looks at the fleet, and between two fresh reads that did not agree with the watch.
const MIN_CHECK_INTERVAL: Duration = Duration::from_millis(50);
const MIN_READ_INTERVAL: Duration = Duration::from_secs(2);
/// A soak ends with no change to the fleet, so the clock is checked this often.
const SOAK_CHECK_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Clusters, as [NAMESPACE/]NAME [default: all that are selected]
    #[arg(value_name = "CLUSTER", value_parser = cluster_name)]
    clusters: Vec<String>,
    /// Pass only when the control plane and every machine run this version; 1.33 takes any patch
    #[arg(long, value_name = "V", value_parser = parse_version)]
    version: Option<String>,
    /// Give up after this long; 0s looks once
    #[arg(long, value_name = "SPAN", default_value = "2h", value_parser = parse_duration)]
    timeout: TimeDelta,
    /// Treat a stalled cluster as failed
    #[arg(long)]
    fail_on_stall: bool,
    /// Pass only once each cluster has been done and healthy for this long
    #[arg(long, value_name = "SPAN", value_parser = parse_duration)]
    soak: Option<TimeDelta>,
    /// Print each cluster's result as JSON
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

/// A cluster that is waited for, or a source that may hide one.
#[derive(Debug)]
struct Row {
    name: String,
    cluster: Option<Arc<Cluster>>,
    outcome: GateOutcome,
    why: String,
    /// It is unknown, and waiting will not change that.
    is_permanent: bool,
}

impl Row {
    fn unknown(name: &impl ToString, why: String) -> Self {
        Self { name: name.to_string(), cluster: None, outcome: GateOutcome::Unknown, why, is_permanent: false }
    }

    fn of_source(source: &Source) -> Self {
        Self::unknown(&format!("{}:*", source.name), describe_problem(source))
    }

    fn of_gap(gap: Gap) -> Self {
        let name = format!("{}:{}", gap.source, gap.name.as_deref().unwrap_or("*"));
        Self { is_permanent: gap.is_permanent, ..Self::unknown(&name, gap.why) }
    }
}

struct Waiter<'a> {
    invocation: &'a Invocation,
    is_by_name: bool,
    /// The names that are not yet known to mean one cluster.
    unresolved: Vec<&'a String>,
    gate: Gate<'a>,
    soak: Soak,
    /// Once selected, a cluster stays: `--state upgrading` must not lose it when it fails.
    chosen: BTreeMap<ClusterId, Option<ClusterKey>>,
}

pub async fn run(invocation: &Invocation, args: &Args) -> anyhow::Result<Exit> {
    let soak = args.soak.filter(|soak| !soak.is_zero());
    if soak.is_some_and(|soak| soak >= args.timeout) {
        bail!(Stop(Exit::Usage, "--soak leaves no time within --timeout; give a longer --timeout".to_owned()));
    }
    let session = Session::open(invocation, SessionMode::Watch)?;
    let gate = Gate { version: args.version.as_deref(), fail_on_stall: args.fail_on_stall };
    let mut waiter = Waiter {
        invocation,
        is_by_name: !args.clusters.is_empty(),
        unresolved: args.clusters.iter().collect(),
        gate,
        soak: Soak::new(soak),
        chosen: BTreeMap::new(),
    };
    if matches!(session.origin, Origin::Files | Origin::Past) {
        if soak.is_some() {
            bail!(Stop(Exit::Usage, "--soak watches live clusters; leave it out with --from or --at".to_owned()));
        }
        let note = format!("As of {}, not live:", session.snapshots.borrow().taken_at);
        if args.output.is_some() {
            print_stderr(note);
        } else {
            writeln!(io::stdout(), "{note}").ok();
        }
    }
    let mut board = ProgressDisplay::new();
    let rows = waiter.wait(&session, args.timeout, &mut board).await;
    board.clear();
    session.close().await;
    let (rows, out) = (rows?, &mut io::stdout().lock());
    // The exit code stands even if nobody reads the output.
    if args.output.is_some() { result::write_json(&rows, out) } else { result::write_lines(&rows, out) }.ok();
    Ok(match worst(&rows) {
        GateOutcome::Done => Exit::Done,
        GateOutcome::Failed => Exit::Failed,
        GateOutcome::NotDone => Exit::Timeout,
        GateOutcome::Unknown => Exit::CannotTell,
    })
}

impl Waiter<'_> {
    async fn wait(
        &mut self,
        session: &Session,
        timeout: TimeDelta,
        board: &mut ProgressDisplay,
    ) -> anyhow::Result<Vec<Row>> {
        let can_change = matches!(session.origin, Origin::Live | Origin::Demo);
        let deadline = Instant::now() + timeout.min(TimeDelta::days(3650)).to_std()?;
        if timeout.is_zero() {
            session.listed(self.invocation.options.deadline).await;
        }
        let mut snapshots = session.snapshots.clone();
        loop {
            let snapshot = Arc::clone(&snapshots.borrow_and_update());
            let mut rows = self.check(&snapshot)?;
            self.soak.apply(&mut rows, Time::now());
            let is_tried = can_change && worst(&rows) == GateOutcome::Done;
            if is_tried {
                rows = self.confirm(session, &snapshot).await?;
                self.soak.apply(&mut rows, Time::now());
            }
            board.show(&rows);
            let is_settled = rows.iter().all(|row| row.outcome == GateOutcome::Done || row.is_permanent);
            if is_settled || worst(&rows) == GateOutcome::Failed || !can_change || Instant::now() >= deadline {
                return Ok(rows);
            }
            let news = async {
                tokio::time::sleep(if is_tried { MIN_READ_INTERVAL } else { MIN_CHECK_INTERVAL }).await;
                is_tried || snapshots.changed().await.is_ok()
            };
            let pause = if self.soak.is_running() { SOAK_CHECK_INTERVAL } else { board.next_reminder() };
            // A fresh read is never repeated sooner than `MIN_READ_INTERVAL`.
            let wake =
                deadline.min(Instant::now() + pause.max(if is_tried { MIN_READ_INTERVAL } else { MIN_CHECK_INTERVAL }));
            if tokio::time::timeout_at(wake, news).await == Ok(false) {
                bail!(Stop(Exit::CannotTell, "the watch has ended".to_owned()));
            }
        }
    }

    /// Worst first.
    fn check(&mut self, snapshot: &Snapshot) -> anyhow::Result<Vec<Row>> {
        let mut rows = self.choose(snapshot)?;
        for id in self.chosen.keys() {
            rows.push(match snapshot.get(id) {
                Some(cluster) => self.judge(cluster, snapshot),
                None if snapshot.sources.iter().all(Source::is_complete) => bail!("{id} is gone from {}", id.source),
                None => Row::unknown(id, "it is no longer in view".to_owned()),
            });
        }
        if rows.is_empty() {
            bail!("no cluster matches, so there is nothing to wait for; `fleetwatch status` lists them");
        }
        rows.sort_by_key(|row| row.outcome);
        Ok(rows)
    }

    fn judge(&self, cluster: &Arc<Cluster>, watched: &Snapshot) -> Row {
        let (id, (outcome, mut why)) = (&cluster.id, self.gate.judge(cluster));
        if let Some(source) = watched.source(&id.source).filter(|source| source.is_lost()) {
            why = format!("{why}: {}", describe_problem(source));
        }
        let name = if watched.sources.len() > 1 { format!("{}:{id}", id.source) } else { id.to_string() };
        Row { name, cluster: Some(Arc::clone(cluster)), outcome, why, is_permanent: false }
    }

    /// Adds to the chosen clusters, and returns a row for whatever may still hide one.
    fn choose(&mut self, snapshot: &Snapshot) -> Result<Vec<Row>, Stop> {
        // While lists are partial, states are provisional and a name may yet turn out to fit two clusters.
        let syncing = snapshot.sources.iter().filter(|source| source.state == SourceState::Syncing);
        let mut rows: Vec<_> = syncing.map(Row::of_source).collect();
        if !rows.is_empty() {
            return Ok(rows);
        }
        let entry = |cluster: &Arc<Cluster>| (cluster.id.clone(), cluster.key());
        let latest = |(id, key)| successor(snapshot, &id, Option::as_ref(&key)).map_or((id, key), entry);
        self.chosen = std::mem::take(&mut self.chosen).into_iter().map(latest).collect();
        if !self.is_by_name {
            let (selected, rows) = self.selection(snapshot)?;
            self.chosen.extend(selected.clusters().iter().map(entry));
            return Ok(rows);
        }
        for name in std::mem::take(&mut self.unresolved) {
            let resolved = self.invocation.resolve(snapshot, std::slice::from_ref(name))?;
            if resolved.gaps.is_empty() {
                self.chosen.extend(resolved.fleet.clusters().iter().map(entry));
            } else {
                rows.extend(resolved.gaps.into_iter().map(Row::of_gap));
                self.unresolved.push(name);
            }
        }
        Ok(rows)
    }

    /// The selected clusters, and a row for each source that was not read whole.
    fn selection(&self, snapshot: &Snapshot) -> Result<(Snapshot, Vec<Row>), Stop> {
        let resolved = self.invocation.resolve(snapshot, &[])?;
        // An object that does not decode may have lost the very label that would select it.
        let has_gap = |source: &Source| resolved.gaps.iter().any(|gap| source.name == gap.source.as_str());
        let partial = snapshot.sources.iter().filter(|source| !source.is_complete() && !has_gap(source));
        let mut rows: Vec<_> = partial.map(Row::of_source).collect();
        rows.extend(resolved.gaps.into_iter().map(Row::of_gap));
        Ok((resolved.fleet, rows))
    }

    /// A watch can lag or be dead without knowing it yet, so a pass must hold on a most recent read too.
    async fn confirm(&self, session: &Session, watched: &Snapshot) -> Result<Vec<Row>, Stop> {
        if self.is_by_name {
            let rows = self.judge_again(&self.read(session, watched, false).await, watched)?;
            // Otherwise the verdict may rest on other namespaces or sources.
            if worst(&rows) != GateOutcome::Unknown {
                return Ok(rows);
            }
        }
        self.judge_again(&self.read(session, watched, true).await, watched)
    }

    /// Worst first. A selection is made again too, since the watch may not have heard of a cluster that it admits.
    fn judge_again(&self, fresh: &Snapshot, watched: &Snapshot) -> Result<Vec<Row>, Stop> {
        let (selected, mut rows) = if self.is_by_name { Default::default() } else { self.selection(fresh)? };
        let mut clusters: BTreeMap<_, _> = selected.clusters().iter().map(|cluster| (&cluster.id, cluster)).collect();
        for (id, key) in &self.chosen {
            if let Some(cluster) = successor(fresh, id, key.as_ref()) {
                clusters.insert(&cluster.id, cluster);
                continue;
            }
            let why = match fresh.source(&id.source) {
                Some(source) if source.is_lost() => describe_problem(source),
                source => {
                    source.and_then(|it| it.failed_lists.first()).map_or("it is gone", |list| &list.why).to_owned()
                }
            };
            rows.push(Row::unknown(id, format!("cannot read it again: {why}")));
        }
        rows.extend(clusters.values().map(|cluster| self.judge(cluster, watched)));
        rows.sort_by_key(|row| row.outcome);
        Ok(rows)
    }

    /// Reads every source whole if `is_wide`, else only where the chosen clusters are.
    async fn read(&self, session: &Session, watched: &Snapshot, is_wide: bool) -> Snapshot {
        let reads = session.servers().iter().filter_map(|server| {
            let chosen: Vec<_> = self.chosen.keys().filter(|id| id.source == server.name()).collect();
            let scope = if is_wide { Some(Scope::all()) } else { (!chosen.is_empty()).then(|| Scope::of(chosen)) }?;
            Some(async move { read_fresh(server.as_ref(), &scope, watched).await })
        });
        engine::assess_once(futures::future::join_all(reads).await, self.invocation.stall_after(), Time::now())
    }
}

/// The gate waits for a name, so a cluster that was created again under it takes the place of the old one.
fn successor<'a>(snapshot: &'a Snapshot, id: &ClusterId, key: Option<&ClusterKey>) -> Option<&'a Arc<Cluster>> {
    snapshot.get(id).or_else(|| snapshot.locate(id, key))
}

fn worst(rows: &[Row]) -> GateOutcome {
    rows.first().map_or(GateOutcome::Unknown, |row| row.outcome)
}

fn parse_version(text: &str) -> Result<String, String> {
    let is_version = Version::parse(text).is_some_and(|version| version.parts > 1);
    is_version
        .then(|| text.trim_start_matches('v').to_owned())
        .ok_or_else(|| "write a version like 1.33.5 or 1.33".to_owned())
}
