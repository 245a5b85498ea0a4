//! Works out from the spans when each source was watched, and so the gaps in which no process watched it.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;
use rustc_hash::FxHashSet;

use super::sources::SourceNames;
use crate::model::{Change, ClusterId, Entry, Source, SourceState, Text, Time, format_duration};

/// A run has a heartbeat every second, so one whose last heartbeat is this recent is still watching.
const MAX_HEARTBEAT_AGE: TimeDelta = TimeDelta::seconds(2);
const NOT_RUNNING: &str = "fleetwatch was not running";

/// A cluster's row and id.
type ClusterRef<'a> = (i64, &'a ClusterId);

struct Span {
    id: i64,
    since: Time,
    until: Time,
    source: Source,
    unseen: FxHashSet<i64>,
}

impl Span {
    fn watches(&self, cluster: Option<ClusterRef>) -> bool {
        self.source.state == SourceState::Live
            && cluster.is_none_or(|(row, id)| self.source.covers(id) && !self.unseen.contains(&row))
    }
}

#[derive(Clone)]
pub(super) struct Gap {
    /// The last second that was watched.
    pub lost: Time,
    /// `None` while the gap lasts.
    pub resumed: Option<Time>,
    why: Text,
}

impl Gap {
    pub fn entries(&self, source: &Text) -> impl Iterator<Item = Entry> + use<> {
        let resumed =
            |at| Entry::watch_resumed(at, source, format!("observed again after {}", format_duration(at - self.lost)));
        [Entry::watch_lost(self.lost, source, &self.why)].into_iter().chain(self.resumed.map(resumed))
    }
}

/// The spans that had begun by one instant, by the name of their source and oldest first.
#[derive(Default)]
pub(super) struct Coverage {
    at: Time,
    spans: BTreeMap<Text, Vec<Span>>,
}

impl Coverage {
    pub fn load(db: &Connection, sources: &SourceNames, at: Time) -> Result<Self> {
        let mut query = db.prepare_cached(
            "SELECT spans.id, since, until, heartbeat, body, unseen FROM spans JOIN runs ON runs.id = run
             WHERE source = ? AND since <= ? ORDER BY since, spans.id",
        )?;
        let (mut spans, now) = (BTreeMap::<_, Vec<_>>::new(), Time::now());
        for (source_row, name) in sources {
            let mut rows = query.query((source_row, at))?;
            while let Some(row) = rows.next()? {
                let (id, since, until, heartbeat, body, unseen): (_, _, Option<Time>, Time, String, String) =
                    row.try_into()?;
                let run_end = if now - heartbeat <= MAX_HEARTBEAT_AGE { now.max(heartbeat) } else { heartbeat };
                let source = Source { name: name.clone(), ..serde_json::from_str(&body)? };
                let unseen = serde_json::from_str(&unseen)?;
                let span = Span { id, since, until: until.unwrap_or(run_end), source, unseen };
                spans.entry(name.clone()).or_default().push(span);
            }
        }
        Ok(Self { at, spans })
    }

    fn of(&self, source: &Text) -> &[Span] {
        self.spans.get(source).map_or(&[], Vec::as_slice)
    }

    pub fn watch_started(&self, source: &Text) -> Option<Time> {
        self.of(source).iter().find(|span| span.watches(None)).map(|span| span.since)
    }

    /// The last second in which a span other than `except` watched the cluster.
    pub fn last_watched(&self, cluster: ClusterRef, except: Option<i64>) -> Option<Time> {
        let spans = self.of(&cluster.1.source).iter().filter(|span| Some(span.id) != except);
        spans.filter(|span| span.watches(Some(cluster))).map(|span| span.until.min(self.at)).max()
    }

    /// The gaps of a whole source, or of one cluster in it.
    pub fn gaps(&self, source: &Text, cluster: Option<ClusterRef>) -> Vec<Gap> {
        let spans = self.of(source);
        let gap = |lost: Time, resumed: Option<Time>| {
            let begun = &spans[..spans.partition_point(|span| span.since <= lost)];
            let failing = begun.last().filter(|span| span.until >= lost && span.source.state != SourceState::Live);
            let why = failing.map(|span| span.source.message.clone().unwrap_or_else(|| "the watch was lost".into()));
            Gap { lost, resumed, why: why.unwrap_or_else(|| NOT_RUNNING.into()) }
        };
        let (mut gaps, mut covered) = (Vec::new(), None);
        for span in spans.iter().filter(|span| span.watches(cluster)) {
            if let Some(until) = covered.filter(|&until| until < span.since) {
                gaps.push(gap(until, Some(span.since)));
            }
            covered = covered.max(Some(span.until));
        }
        if let Some(until) = covered.filter(|&until| until < self.at) {
            gaps.push(gap(until, None));
        }
        gaps
    }

    /// Returns the entries for the start and end of each gap that had not ended before `since`.
    pub fn changes_after(&self, since: Time) -> impl Iterator<Item = Change> {
        self.spans.keys().flat_map(move |source| {
            let gaps =
                self.gaps(source, None).into_iter().filter(move |gap| gap.resumed.is_none_or(|end| end >= since));
            let entries = gaps.flat_map(|gap| gap.entries(source));
            entries.map(|entry| Change::of_source(source, entry))
        })
    }

    /// Returns each source as the process that saw the most of it recorded it. A source that none saw is stale.
    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.spans.iter().filter_map(|(name, spans)| {
            let fullness = |span: &&Span| (span.source.state == SourceState::Live, span.source.is_complete());
            if let Some(span) = spans.iter().filter(|span| span.until >= self.at).max_by_key(fullness) {
                return Some(span.source.clone());
            }
            let last = spans.iter().max_by_key(|span| span.until)?;
            let gap = self.gaps(name, None).pop().filter(|gap| gap.resumed.is_none());
            let since = Some(gap.map_or(last.until, |gap| gap.lost));
            Some(Source { state: SourceState::Stale, since, message: Some(NOT_RUNNING.into()), ..last.source.clone() })
        })
    }
}

/// The earliest instant that can be replayed.
pub(super) fn first_record(db: &Connection) -> Result<Option<Time>> {
    Ok(db.query_row("SELECT min(since) FROM spans", [], |row| row.get(0))?)
}
