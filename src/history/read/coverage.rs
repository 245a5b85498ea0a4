//! When each source was watched by any process, and so the gaps in which none did.

use std::collections::BTreeMap;

use anyhow::Result;
use chrono::TimeDelta;
use rusqlite::Connection;
use rustc_hash::FxHashSet;

use crate::model::{Change, ClusterId, Entry, Source, SourceState, Text, Time, format_duration};

/// A process that runs is heard every second, so one heard this lately counts as watching still.
const HEARTBEAT_SLACK: TimeDelta = TimeDelta::seconds(2);
const NOBODY: &str = "fleetwatch was not running";

struct Span {
    since: Time,
    until: Time,
    source: Source,
    unseen: FxHashSet<i64>,
}

/// The time after `lost`, up to `returned` if that has come.
#[derive(Clone)]
pub(super) struct Gap {
    pub lost: Time,
    pub returned: Option<Time>,
    why: Text,
}

impl Gap {
    pub fn entries(&self, source: &Text) -> impl Iterator<Item = Entry> + use<> {
        let regained =
            |at| Entry::watch_resumed(at, source, format!("observed again after {}", format_duration(at - self.lost)));
        [Entry::watch_lost(self.lost, source, &self.why)].into_iter().chain(self.returned.map(regained))
    }
}

/// The spans that had begun by one instant, oldest first.
#[derive(Default)]
pub(super) struct Coverage {
    at: Time,
    spans: BTreeMap<Text, Vec<Span>>,
}

impl Coverage {
    pub fn load(db: &Connection, at: Time) -> Result<Self> {
        let mut query = db.prepare(
            "SELECT since, until, heard, body, unseen FROM spans JOIN runs ON runs.id = run WHERE since <= ? ORDER BY since, spans.id",
        )?;
        let (mut rows, present) = (query.query([at])?, Time::now());
        let mut spans = BTreeMap::<_, Vec<_>>::new();
        while let Some(row) = rows.next()? {
            let (since, until, heard, body, unseen): (Time, Option<Time>, Time, String, String) = row.try_into()?;
            let until = until.unwrap_or(if present - heard <= HEARTBEAT_SLACK { present.max(heard) } else { heard });
            let source: Source = serde_json::from_str(&body)?;
            let unseen = serde_json::from_str(&unseen)?;
            spans.entry(source.name.clone()).or_default().push(Span { since, until, source, unseen });
        }
        Ok(Self { at, spans })
    }

    pub fn watch_started(&self, source: &Text) -> Option<Time> {
        self.spans.get(source)?.iter().find(|span| span.source.state == SourceState::Live).map(|span| span.since)
    }

    /// Of a whole source, or of the part of it that holds one cluster, given with its row.
    pub fn gaps(&self, source: &Text, cluster: Option<(i64, &ClusterId)>) -> Vec<Gap> {
        let spans = self.spans.get(source).map_or(&[][..], Vec::as_slice);
        let gap = |lost: Time, returned: Option<Time>| {
            let begun = &spans[..spans.partition_point(|span| span.since <= lost)];
            let trouble = begun.last().filter(|span| span.until >= lost && span.source.state != SourceState::Live);
            let why = trouble.map(|span| span.source.message.clone().unwrap_or_else(|| "the watch was lost".into()));
            Gap { lost, returned, why: why.unwrap_or_else(|| NOBODY.into()) }
        };
        let is_watching = |span: &&Span| {
            span.source.state == SourceState::Live
                && cluster.is_none_or(|(row, id)| span.source.covers(id) && !span.unseen.contains(&row))
        };
        let (mut gaps, mut covered) = (Vec::new(), None);
        for span in spans.iter().filter(is_watching) {
            gaps.extend(covered.filter(|&until| until < span.since).map(|until| gap(until, Some(span.since))));
            covered = covered.max(Some(span.until));
        }
        gaps.extend(covered.filter(|&until| until < self.at).map(|until| gap(until, None)));
        gaps
    }

    /// Every source's gaps that reach beyond `since`, as changes.
    pub fn changes_after(&self, since: Time) -> impl Iterator<Item = Change> {
        self.spans.keys().flat_map(move |source| {
            let gaps =
                self.gaps(source, None).into_iter().filter(move |gap| gap.returned.is_none_or(|end| end >= since));
            let entries = gaps.flat_map(|gap| gap.entries(source));
            entries.map(|entry| Change::of_source(source, entry))
        })
    }

    /// Each source as the process with the best view of it saw it; stale where none did.
    pub fn sources(&self) -> impl Iterator<Item = Source> {
        self.spans.iter().filter_map(|(name, spans)| {
            let gap = self.gaps(name, None).pop().filter(|gap| gap.returned.is_none());
            let view = |span: &&Span| (span.source.state == SourceState::Live, span.source.is_complete());
            if let Some(span) = spans.iter().filter(|span| span.until >= self.at).max_by_key(view) {
                return Some(span.source.clone());
            }
            let last = spans.iter().max_by_key(|span| span.until)?;
            let since = Some(gap.map_or(last.until, |gap| gap.lost));
            Some(Source { state: SourceState::Stale, since, message: Some(NOBODY.into()), ..last.source.clone() })
        })
    }
}
