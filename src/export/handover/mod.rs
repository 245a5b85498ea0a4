//! What the next shift must know, chosen and ordered once for both Markdown and HTML.

mod notes;

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;

use super::wording::{self, counted};
use crate::model::{Attention, Cluster, Level, Snapshot, Source, SourceState, State, Text, Time};

pub(super) use notes::Section;

/// How far back the changes go: a long shift.
pub(super) const LOOK_BACK: TimeDelta = TimeDelta::hours(12);

pub(super) struct Handover<'a> {
    pub snapshot: &'a Snapshot,
    pub now: Time,
    /// Clusters by a word for their state, worst first. Each counts once.
    pub totals: Vec<(&'static str, usize)>,
    /// Sentences on causes, on the end and on the data.
    pub outlook: Vec<String>,
    /// Set if the report rests on less than the whole fleet.
    pub caveat: Option<String>,
    pub blocked: Vec<&'a Cluster>,
    pub under_way: Vec<&'a Cluster>,
    pub sections: Vec<Section>,
}

impl<'a> Handover<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let clusters = || snapshot.clusters().iter().map(AsRef::as_ref);
        let mut totals = BTreeMap::new();
        for cluster in clusters() {
            *totals.entry(group(cluster)).or_default() += 1;
        }
        let is_under_way = |cluster: &&Cluster| match cluster.state {
            State::Upgrading | State::Pending | State::Creating | State::Deleting => true,
            // A run that may be routine, or may be an upgrade.
            State::Unknown => cluster.aside.is_some(),
            State::UpToDate | State::Hibernated | State::Failed => false,
        };
        Self {
            snapshot,
            now: snapshot.taken_at,
            totals: totals.into_iter().map(|((_, word), count)| (word, count)).collect(),
            outlook: causes(snapshot).into_iter().chain(end(snapshot)).chain(origin(snapshot)).collect(),
            caveat: caveat(snapshot),
            blocked: clusters().filter(|cluster| is_blocked(cluster)).collect(),
            under_way: clusters().filter(is_under_way).filter(|cluster| !is_blocked(cluster)).collect(),
            sections: notes::sections(snapshot),
        }
    }

    pub fn taken(&self) -> String {
        format!("{} {} UTC", self.now.date_naive(), wording::clock(self.now, self.now))
    }

    pub fn scope(&self) -> String {
        let sources = &self.snapshot.sources;
        let clusters = counted(self.snapshot.clusters().len(), "cluster");
        match sources.len() {
            1..=8 => {
                let names: Vec<_> = sources.iter().map(|source| source.name.as_str()).collect();
                format!("{clusters} from {}", names.join(", "))
            }
            count => format!("{clusters} from {}", counted(count, "source")),
        }
    }

    /// Versions, machines and times of one cluster, as far as they are known.
    pub fn facts(&self, cluster: &Cluster) -> String {
        let time = |label: &str, time: Option<Time>| Some(format!("{label} {}", wording::when(time?, self.now)));
        let facts = [
            Some(wording::versions(cluster)),
            cluster.machines_done().map(|(done, total)| format!("{done} of {total} machines done")),
            time("began", cluster.began),
            time("last progress", cluster.last_progress),
            time("expected to end", cluster.eta),
            time("no data since", cluster.stale_since),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

/// Why the cluster is not done, its other troubles, and what to do; each with a word to lead it in.
pub(super) fn explanation(cluster: &Cluster) -> Vec<(&'static str, &str)> {
    let Some(why) = cluster.why() else { return Vec::new() };
    let others = cluster.reasons.iter().filter(|reason| reason.level < Level::Info && reason.cause != why.cause);
    let mut lines = vec![("Why", why.message.as_str())];
    lines.extend(others.map(|reason| ("Also", reason.message.as_str())));
    lines.extend(why.advice.present().filter(|_| why.level < Level::Info).map(|advice| ("Next", advice.as_str())));
    lines
}

fn is_blocked(cluster: &Cluster) -> bool {
    let has_blocker = cluster.why().is_some_and(|reason| reason.level == Level::Blocker);
    cluster.state == State::Failed || cluster.stalled || (has_blocker && cluster.state != State::UpToDate)
}

/// One word for the cluster, behind its rank.
pub(super) fn group(cluster: &Cluster) -> (Attention, &'static str) {
    match (cluster.attention(), cluster.state) {
        (Attention::Stalled, _) => (Attention::Stalled, "stalled"),
        (Attention::Stale, _) => (Attention::Stale, "stale"),
        (Attention::Paused, _) => (Attention::Paused, "paused"),
        (_, State::UpToDate) => (Attention::Healthy, "up-to-date"),
        (_, State::Unknown) => (Attention::Unknown, "unknown"),
        (_, State::Hibernated) => (Attention::Quiet, "hibernated"),
        (attention, state) => (attention, state.as_str()),
    }
}

fn causes(snapshot: &Snapshot) -> Option<String> {
    let mut causes: Vec<_> = snapshot.totals().causes.iter().collect();
    causes.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
    let causes: Vec<_> = causes.iter().map(|(cause, count)| format!("{cause} ({count})")).collect();
    (!causes.is_empty()).then(|| format!("Held back by: {}.", causes.join(", ")))
}

fn end(snapshot: &Snapshot) -> Option<String> {
    let totals = snapshot.totals();
    let (last, _) = totals.etas.get_max()?;
    let estimated: usize = totals.etas.values().sum();
    let others = totals.states.get(&State::Upgrading).map_or(0, |all| all.saturating_sub(estimated));
    let rest = if others == 0 { String::new() } else { format!("; there is no estimate for {others} more") };
    Some(format!("{} should end by {}{rest}.", counted(estimated, "upgrade"), wording::when(*last, snapshot.taken_at)))
}

/// What a reader must know of sources that were read whole, such as that they are files.
fn origin(snapshot: &Snapshot) -> Option<String> {
    let whole = || snapshot.sources.iter().filter(|source| source.is_whole());
    let is_served = |source: &&Source| source.state == SourceState::Live;
    let mut notes: BTreeSet<_> = whole()
        .filter(is_served)
        .flat_map(|source| source.message.iter().chain(&source.warnings))
        .map(Text::as_str)
        .collect();
    notes.extend(
        whole().any(|source| source.state == SourceState::File).then_some("read from files, not from a server"),
    );
    (!notes.is_empty()).then(|| format!("About the data: {}.", Vec::from_iter(notes).join("; ")))
}

fn caveat(snapshot: &Snapshot) -> Option<String> {
    let sources = snapshot.sources.iter().filter(|source| !source.is_whole()).count();
    let clusters = snapshot.clusters().iter().filter(|cluster| notes::is_unseen(cluster)).count();
    let parts = [(sources, "source"), (clusters, "cluster")].into_iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = parts.map(|(count, noun)| counted(count, noun)).collect();
    (!parts.is_empty())
        .then(|| format!("This report is incomplete: {} could not be seen in full.", parts.join(" and ")))
}
