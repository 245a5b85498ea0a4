//! The conditions of an object.

use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::dedup::DedupCache;
use super::{Entry, Text, Time, TimelineEvent};

thread_local! {
    static CACHE: DedupCache<Arc<ConditionValue>> = DedupCache::new();
}

/// How a status is judged, which decides its colour and symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Good,
    Busy,
    Bad,
    Unknown,
}

/// A condition without its time. Most machines of a fleet report equal values, so these are shared.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConditionValue {
    pub kind: Text,
    pub status: Text,
    pub reason: Option<Text>,
    pub message: Option<Text>,
}

impl ConditionValue {
    pub fn since(self, since: Option<Time>) -> Condition {
        let value = if self.message.as_ref().is_none_or(Text::is_short) {
            CACHE.with(|cache| cache.share(&self, || Arc::new(self.clone())))
        } else {
            Arc::new(self)
        };
        Condition { value, since }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "RawCondition", into = "RawCondition")]
pub struct Condition {
    value: Arc<ConditionValue>,
    pub since: Option<Time>,
}

/// A condition as it is written in an object or in a saved snapshot.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct RawCondition {
    #[serde(rename = "type")]
    kind: Text,
    status: Text,
    reason: Option<Text>,
    message: Option<Text>,
    #[serde(alias = "lastTransitionTime")]
    since: Option<Time>,
}

impl From<RawCondition> for Condition {
    fn from(RawCondition { kind, status, reason, message, since }: RawCondition) -> Self {
        ConditionValue { kind, status, reason, message }.since(since)
    }
}

impl From<Condition> for RawCondition {
    fn from(Condition { value, since }: Condition) -> Self {
        let ConditionValue { kind, status, reason, message } = Arc::unwrap_or_clone(value);
        Self { kind, status, reason, message, since }
    }
}

impl Deref for Condition {
    type Target = ConditionValue;

    fn deref(&self) -> &ConditionValue {
        &self.value
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }

    pub fn is_false(&self) -> bool {
        self.status == "False"
    }

    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }

    pub fn message(&self) -> &str {
        self.message.as_deref().unwrap_or_default()
    }

    pub fn entry(&self, at: Time, object: Text) -> Entry {
        let ConditionValue { kind, status, reason, message } = ConditionValue::clone(self);
        Entry { at, object, event: TimelineEvent::Reported { kind, status }, reason, message }
    }
}

/// A list of conditions, shared between an object and the timelines that show it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conditions(Arc<[Condition]>);

impl Conditions {
    pub fn get(&self, kind: &str) -> Option<&Condition> {
        self.iter().find(|condition| condition.kind == kind)
    }

    pub fn is_true(&self, kind: &str) -> bool {
        self.get(kind).is_some_and(Condition::is_true)
    }

    pub fn is_false(&self, kind: &str) -> bool {
        self.get(kind).is_some_and(Condition::is_false)
    }
}

impl Deref for Conditions {
    type Target = [Condition];

    fn deref(&self) -> &[Condition] {
        &self.0
    }
}

impl FromIterator<Condition> for Conditions {
    fn from_iter<I: IntoIterator<Item = Condition>>(conditions: I) -> Self {
        Self(conditions.into_iter().collect())
    }
}
