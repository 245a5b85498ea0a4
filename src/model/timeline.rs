//! What happened when: entries made of conditions, and of what a watch sees.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{ClusterId, Conditions, EntryLog, ObjectRef, Text, Time};

const FIRST_SIGHT: &str = "FirstSight";

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub at: Time,
    /// `Kind/name`.
    pub object: Text,
    #[serde(rename = "type")]
    pub kind: Text,
    pub status: Text,
    pub reason: Option<Text>,
    pub message: Option<Text>,
}

/// The types of the entries that fleetwatch makes itself. Each has a `message` that reads as a sentence.
impl Entry {
    /// `status` is the cluster's new state, `stalled`, `moving`, `paused`, `resumed`, `added` or `removed`.
    pub const STATE: &str = "State";
    /// `status` is the new target version.
    pub const TARGET: &str = "Target";
    /// `status` is `began` or `done`.
    pub const POOL: &str = "Pool";
    /// `status` is `created`, `draining`, `blocked`, `failed`, `done` or `gone`.
    pub const MACHINE: &str = "Machine";
    /// `status` is `lost` or `live`. The time between the two is a gap that nobody observed.
    pub const WATCH: &str = "Watch";
    /// `status` is a stage of an action and `reason` its verb.
    pub const ACTION: &str = "Action";

    pub fn new(at: Time, object: impl Into<Text>, kind: &str, status: &str, message: impl Into<Text>) -> Self {
        let message = message.into().non_empty().cloned();
        Self { at, object: object.into(), kind: kind.into(), status: status.into(), reason: None, message }
    }

    /// The start of a time in which nobody observed a source.
    pub fn lost(at: Time, source: &str, why: &str) -> Self {
        Self::new(at, format!("Source/{source}"), Self::WATCH, "lost", format!("not observed: {why}"))
    }

    /// The end of such a time.
    pub fn regained(at: Time, source: &str, message: impl Into<Text>) -> Self {
        Self::new(at, format!("Source/{source}"), Self::WATCH, "live", message)
    }

    /// The first that anybody observed of a source.
    pub fn watch_started(at: Time, source: &str) -> Self {
        Self { reason: Some(FIRST_SIGHT.into()), ..Self::regained(at, source, "watched from here on") }
    }

    pub fn is_watch_start(&self) -> bool {
        self.kind == Self::WATCH && self.reason.as_deref() == Some(FIRST_SIGHT)
    }

    pub fn removed_during_gap(at: Time, cluster: &ObjectRef) -> Self {
        Self::new(at, cluster.title(), Self::STATE, "removed", "cluster removed while nobody watched")
    }

    /// Tells the story of an upgrade, unlike most changes of a condition.
    pub fn is_milestone(&self) -> bool {
        [Self::STATE, Self::TARGET, Self::POOL, Self::MACHINE, Self::WATCH, Self::ACTION].contains(&self.kind.as_str())
    }

    fn identity(&self) -> (Time, Text, Text, Text, Option<Text>) {
        (self.at, self.object.clone(), self.kind.clone(), self.status.clone(), self.reason.clone())
    }
}

/// The conditions of one of a cluster's objects. A watch's changes to that object go to this cluster's timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectConditions {
    pub kind: Text,
    pub name: Text,
    pub uid: Text,
    pub conditions: Conditions,
}

/// A cluster's timeline, kept in parts and put together only when it is asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    /// Each condition gives one entry, at its last change.
    pub objects: Vec<ObjectConditions>,
    /// What else the objects remember: operations, histories, Events.
    pub reported: Vec<Entry>,
    pub observed: EntryLog,
}

impl Timeline {
    /// The moments that no watch saw.
    pub fn unobserved_reports(&self) -> impl Iterator<Item = &Entry> {
        let is_seen = |moment: &Entry| {
            self.observed.iter().any(|seen| seen.at == moment.at && seen.identity() == moment.identity())
        };
        self.reported.iter().filter(move |moment| !is_seen(moment))
    }

    /// Oldest first. What was seen keeps its order within a second, and is not repeated from the objects.
    pub fn entries(&self) -> Vec<Entry> {
        let seen: std::collections::HashSet<_> = self.observed.iter().map(Entry::identity).collect();
        let remembered = self.objects.iter().flat_map(|trail| {
            let object = Text::from(format!("{}/{}", trail.kind, trail.name));
            trail.conditions.iter().filter_map(move |condition| Some(condition.entry(condition.since?, object.clone())))
        });
        let mut entries: Vec<Entry> =
            remembered.chain(self.reported.iter().cloned()).filter(|entry| !seen.contains(&entry.identity())).collect();
        entries.extend(self.observed.iter().cloned());
        entries.sort_by_key(|entry| entry.at);
        entries
    }
}

impl Serialize for Timeline {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.entries().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Timeline {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self { reported: Vec::deserialize(deserializer)?, ..Self::default() })
    }
}

/// An entry in the whole fleet's timeline.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Change {
    #[serde(flatten)]
    pub entry: Entry,
    pub source: Text,
    /// `None` for a change of the source itself.
    pub cluster: Option<ClusterId>,
    /// The same in every process that sees this change, where the objects allow it; else empty.
    /// It begins with the object's `resourceVersion`.
    #[serde(skip)]
    pub key: Text,
}

impl Change {
    pub fn of(cluster: &ClusterId, entry: Entry) -> Self {
        Self { cluster: Some(cluster.clone()), ..Self::of_source(&cluster.source, entry) }
    }

    pub fn of_source(source: &Text, entry: Entry) -> Self {
        Self { entry, source: source.clone(), cluster: None, key: Text::default() }
    }
}
