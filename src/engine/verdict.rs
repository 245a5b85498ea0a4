//! Adds to a platform's verdict what depends on time and on earlier verdicts. Old data says that it is old.

use std::sync::Arc;

use chrono::TimeDelta;
use rustc_hash::FxHashMap;

use super::{changes, estimate, health, progress};
use crate::model::{Change, Cluster, NOT_VISIBLE, Now, Operation, SourceState, State, Text, Time, Version};
use crate::store::{ConditionTransition, Objects, SourceId, Stored};

/// A root's cluster, and what its next assessment is compared with.
#[derive(Debug)]
pub struct Verdict {
    pub cluster: Arc<Cluster>,
    pub source: SourceId,
    pub is_live: bool,
    pub has_doubts: bool,
    /// Its sources have finished their first list.
    pub has_settled: bool,
    pub wake: Option<Time>,
    pub baseline: Option<Baseline>,
}

/// A verdict, and the changes that it shows.
pub type Judged = (Verdict, Vec<Change>);

/// The last verdict that was made from fresh and whole lists.
#[derive(Clone, Debug)]
pub struct Baseline {
    pub cluster: Arc<Cluster>,
    /// The sources that have been watched without a break since; `None` after a gap or with something hidden.
    heard_from: Option<Vec<SourceId>>,
}

/// What the engine knows of a cluster beyond its objects.
pub struct Memory<'a> {
    pub previous: Option<&'a Verdict>,
    pub recalled: Option<Arc<Cluster>>,
    /// The source was live before this batch, so a cluster that appears now is new, not merely newly listed.
    pub was_live: bool,
    /// By the `uid` of their object.
    pub transitions: &'a FxHashMap<Text, Vec<ConditionTransition>>,
    pub notes: &'a [Change],
}

/// Completes a platform's verdict.
pub fn finish(
    mut cluster: Cluster,
    root: &Stored,
    objects: &Objects,
    memory: Memory,
    stall_after: TimeDelta,
    now: &Now,
) -> Judged {
    let previous = memory.previous.map(|previous| previous.cluster.as_ref());
    let doubts = objects.doubts();
    cluster.stale_since = objects.stale_since();
    cluster.oldest_version = oldest_version(&cluster);
    withhold_done(&mut cluster, previous);

    let mut seen = previous.map(|previous| previous.timeline.observed.clone()).unwrap_or_default();
    let mut baseline = memory.previous.and_then(|previous| previous.baseline.clone());
    // Until the first list is whole, the baseline is what the history recalled, and `previous` is only provisional.
    let is_provisional = memory.previous.is_some_and(|previous| !previous.has_settled);
    let recalled = memory.recalled.as_ref().or(baseline.as_ref().filter(|_| is_provisional).map(|it| &it.cluster));
    if let Some(witness) = recalled.map(Arc::as_ref).or(previous.filter(|previous| previous.routine_status.is_some())) {
        carry_upgrade(&mut cluster, witness);
    }
    if let Some(recalled) = memory.recalled {
        let resumed = recalled.stale_since.map(|_| changes::watching_again(&cluster.id.source, now.time()));
        seen = recalled.timeline.observed.iter().chain(&resumed).chain(seen.iter()).cloned().collect();
        baseline = Some(Baseline { cluster: recalled, heard_from: None });
    }

    let heard_from = objects.synced_sources().filter(|_| cluster.stale_since.is_none());
    let is_settled = heard_from.is_some();
    let heard_from = heard_from.filter(|_| doubts.is_empty());
    let before = baseline.as_ref().map(|baseline| baseline.cluster.as_ref());
    let is_unbroken =
        heard_from.is_some() && baseline.as_ref().is_some_and(|baseline| baseline.heard_from == heard_from);
    health::judge(&mut cluster, before, now);
    cluster.blocked =
        matches!(cluster.state, State::Upgrading | State::Pending | State::Failed) && cluster.blocker().is_some();
    progress::track(&mut cluster, before, is_unbroken, now.time());
    let is_live = objects.source().state != SourceState::File;
    if is_live {
        progress::start_idle_clock(&mut cluster, now.time());
    }
    progress::judge_stall(&mut cluster, previous.is_some_and(|previous| previous.stalled), stall_after, now);
    estimate::fill(&mut cluster, before, now);

    let mut found = changes::transitions(&cluster, previous, memory.transitions);
    match before {
        Some(before) if is_settled => found.extend(changes::between(before, &cluster, is_unbroken, now.time())),
        None if memory.was_live && previous.is_none() => found.push(changes::presence(&cluster, "added", now.time())),
        _ => {}
    }
    let noted = memory.notes.iter().filter(|note| note.cluster.as_ref() == Some(&cluster.id));
    seen.extend(changes::gap(previous, &cluster, now.time()));
    seen.extend(found.iter().chain(noted).map(|change| change.entry.clone()));
    cluster.timeline.observed = seen;

    let unchanged = memory.previous.map(|previous| &previous.cluster).filter(|previous| ***previous == cluster);
    let cluster = unchanged.cloned().unwrap_or_else(|| Arc::new(cluster));
    let baseline = if is_settled {
        Some(Baseline { cluster: Arc::clone(&cluster), heard_from })
    } else {
        baseline.map(|baseline| Baseline { heard_from: None, ..baseline })
    };
    let has_doubts = !doubts.is_empty();
    let has_settled = is_settled || memory.previous.is_some_and(|previous| previous.has_settled);
    (
        Verdict { cluster, source: root.source, is_live, has_doubts, has_settled, wake: now.next_deadline(), baseline },
        found,
    )
}

/// Kinds are listed again one by one, so a stale source can show a mixture that never existed. It proves nothing new.
fn withhold_done(cluster: &mut Cluster, previous: Option<&Cluster>) {
    if cluster.stale_since.is_some() && cluster.at_rest && previous.is_none_or(|previous| !previous.at_rest) {
        cluster.at_rest = false;
        if cluster.state == State::UpToDate {
            cluster.state = State::Unknown;
            cluster.reasons.insert(0, NOT_VISIBLE.because("its source is stale"));
        }
    }
}

/// From a first list alone, an upgrade can look like a routine run. A process that is still watching saw it begin.
fn carry_upgrade(cluster: &mut Cluster, witness: &Cluster) {
    let is_running = cluster.operation.as_ref().is_some_and(Operation::is_unfinished);
    let saw_it_begin = witness.state == State::Upgrading
        && witness.stale_since.is_none()
        && witness.target_version == cluster.target_version;
    if cluster.routine_status.is_some() && is_running && saw_it_begin {
        cluster.state = State::Upgrading;
    }
}

fn oldest_version(cluster: &Cluster) -> Option<Text> {
    let mut versions: Vec<&Text> = cluster.current_version.iter().chain(&cluster.oldest_version).collect();
    for version in cluster.pools.iter().flat_map(|pool| &pool.machines).filter_map(|machine| machine.version.as_ref()) {
        if !version.is_empty() && !versions.contains(&version) {
            versions.push(version);
        }
    }
    Version::lowest(versions).cloned()
}
