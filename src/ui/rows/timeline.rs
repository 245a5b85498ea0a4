//! Builds the rows of the timeline, newest first. A flapping condition is folded into one row.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;

use super::{Row, Rows};
use crate::model::{
    Change, ClusterEvent, ClusterId, Entry, Filter, MachineEvent, Snapshot, Text, Time, TimelineEvent, Tone,
    format_duration,
};
use crate::platform;
use crate::ui::text::contains_words;

/// Changes of one condition that are at most this far apart share a row.
const FLAP_WINDOW: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone)]
pub struct TimelineRow {
    /// The newest change of the row.
    pub change: Change,
    /// The statuses before it, newest first.
    earlier: Vec<Text>,
    began: Time,
}

impl TimelineRow {
    pub fn is_same(&self, other: &Self) -> bool {
        self.began == other.began && subject(&self.change) == subject(&other.change)
    }

    pub fn tone(&self) -> Tone {
        platform::event_tone(&self.change.entry.event)
    }

    pub fn sentence(&self) -> String {
        let Entry { at, object, event, reason, message } = &self.change.entry;
        let (kind, status) = (event.kind(), event.status());
        if let Some(message) = message.as_ref().filter(|_| self.change.entry.is_milestone()) {
            return message.to_string();
        }
        let within =
            if *at > self.began { format!(" within {}", format_duration(*at - self.began)) } else { String::new() };
        let history = match self.earlier.len() {
            0 => status.to_string(),
            1 | 2 => {
                let before: String = self.earlier.iter().rev().flat_map(|status| [status, " → "]).collect();
                format!("{before}{status}{within}")
            }
            changes => format!("flapped {} times{within}, now {status}", changes + 1),
        };
        let reason = reason.iter().filter(|reason| reason.trim_start_matches("Not") != kind);
        let why = message.iter().chain(reason).find_map(Text::non_empty).map(|why| format!(": {why}"));
        format!("{object} {kind} {history}{}", why.unwrap_or_default())
    }

    pub fn matches(&self, search: &str) -> bool {
        let Change { entry, source, cluster, .. } = &self.change;
        let cluster = || cluster.as_ref().map(ToString::to_string).unwrap_or_default();
        search.is_empty()
            || contains_words(&format!("{source} {} {} {}", cluster(), entry.event.status(), self.sentence()), search)
    }
}

/// What a change is about: its cluster, source, object and type.
type Subject<'a> = (&'a Option<ClusterId>, &'a Text, &'a Text, &'a str);

fn subject(change: &Change) -> Subject<'_> {
    (&change.cluster, &change.source, &change.entry.object, change.entry.event.kind())
}

/// Folds the flaps of each condition into one row. `changes` must be ordered newest first.
pub fn fold_flaps<'a>(changes: impl Iterator<Item = &'a Change>) -> Vec<TimelineRow> {
    let mut items: Vec<TimelineRow> = Vec::new();
    let mut open: HashMap<Subject, usize> = HashMap::new();
    for change in changes {
        // The earlier changes belong to another cluster of the same name.
        if matches!(change.entry.event, TimelineEvent::Cluster(ClusterEvent::Added | ClusterEvent::Removed)) {
            open.retain(|(cluster, ..), _| **cluster != change.cluster);
        }
        if !change.entry.is_milestone() {
            let index = open.entry(subject(change)).or_insert(items.len());
            if let Some(item) = items.get_mut(*index).filter(|item| item.began - change.entry.at <= FLAP_WINDOW) {
                // A new reason with the same status is not a transition.
                let status = change.entry.event.status();
                if item.earlier.last().map_or(item.change.entry.event.status(), Text::as_str) != status {
                    item.earlier.push(status.into());
                    item.began = change.entry.at;
                    continue;
                }
            }
            *index = items.len();
        }
        items.push(TimelineRow { change: change.clone(), earlier: Vec::new(), began: change.entry.at });
    }
    items
}

/// Whether this is one of the many small steps of replacing a machine, which are hidden by default.
pub fn is_routine(change: &Change) -> bool {
    match change.entry.event {
        TimelineEvent::Machine(event) => matches!(event, MachineEvent::Created | MachineEvent::Gone),
        TimelineEvent::Reported { .. } => change.entry.object.starts_with("Machine/"),
        _ => false,
    }
}

/// Returns the rows. Routine changes are included only if `unfolded` is set or there is a search.
pub fn rows(snapshot: &Snapshot, filter: &Filter, search: &str, unfolded: bool, now: Time) -> Rows {
    let chosen: Option<HashSet<_>> = (!filter.is_empty())
        .then(|| filter.select_or_guess(snapshot, now).into_iter().map(|cluster| &cluster.id).collect());
    let is_chosen =
        |change: &&Change| chosen.as_ref().zip(change.cluster.as_ref()).is_none_or(|(all, id)| all.contains(id));
    let is_shown = |change: &&Change| unfolded || !search.is_empty() || !is_routine(change);
    let items = fold_flaps(snapshot.recent.iter().rev().filter(is_chosen).filter(is_shown));

    items.into_iter().filter(|item| item.matches(search)).map(|item| Row::Timeline(Box::new(item))).collect()
}
