//! Why a cluster or a pool is not done, and which reason comes first.

use std::fmt;

use chrono::TimeDelta;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Now, ObjectRef, Text, Time, summary};

/// How urgent a reason is, most urgent first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// The upgrade cannot go on until a person or a controller acts.
    Blocker,
    /// It deserves attention, even on a cluster that is up to date.
    Warning,
    /// It is a normal part of an upgrade.
    #[default]
    Info,
}

/// How close a reason is to the real cause, closest first. Reasons are sorted by this on every platform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Rank {
    /// A controller reports an error or a refusal on the step that is running or is next.
    Error,
    /// Something is late, not ready or not visible.
    Late,
    /// The step that is running normally.
    Step,
    /// A person chose to wait: a pause, a deferral or a schedule.
    Choice,
    /// A count of what is left, or a warning that holds nothing back.
    #[default]
    Note,
}

/// What an operator does about a reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    /// The text is whole sentences, and applies however long the reason has lasted.
    Act(&'static str),
    /// The reason passes by itself. The text is a clause that says what to do if it does not.
    Wait(&'static str),
}

impl fmt::Display for Advice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Act(sentences) => formatter.write_str(sentences),
            Self::Wait(clause) => write!(formatter, "Wait. If it lasts, {clause}."),
        }
    }
}

/// One row of a platform's table of reason codes, which the screens and the manual both read.
#[derive(Debug, PartialEq, Eq)]
pub struct Code {
    /// What scripts match on, such as `drain-blocked`.
    pub name: &'static str,
    pub level: Level,
    pub rank: Rank,
    /// Two or three words by which clusters are grouped, such as `disruption budget`.
    pub cause: &'static str,
    pub meaning: &'static str,
    pub advice: Advice,
}

/// The codes that any platform's cluster can have.
pub static SHARED_CODES: &[&Code] = &[&UNHEALTHY, &NOT_VISIBLE, &VERSION_UNKNOWN, &NOT_PROVEN, &DRAIN_NOT_VISIBLE];

pub const UNHEALTHY: Code = Code {
    name: "unhealthy",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "unhealthy",
    meaning: "The platform says that the cluster, or a part of it, does not serve.",
    advice: Advice::Act("Restore what the message names before you upgrade any further cluster."),
};

pub const NOT_VISIBLE: Code = Code {
    name: "not-visible",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "not visible",
    meaning: "Objects that the verdict rests on are forbidden, still listing, unreadable or not in view.",
    advice: Advice::Act(
        "Run `fleetwatch doctor` for the missing rights, or add the context or file that holds the objects.",
    ),
};

pub const VERSION_UNKNOWN: Code = Code {
    name: "version-unknown",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "version unknown",
    meaning: "Nothing in the objects says which version runs or is wanted, or what they say is not a version.",
    advice: Advice::Act("Check the nodes in the workload cluster itself."),
};

pub const NOT_PROVEN: Code = Code {
    name: "not-proven",
    level: Level::Warning,
    rank: Rank::Late,
    cause: "not proven",
    meaning: "No upgrade is seen to run, but something in view contradicts that the cluster is done.",
    advice: Advice::Act("Look at the object that the message names. If this is a dump, take a complete one."),
};

pub const DRAIN_NOT_VISIBLE: Code = Code {
    name: "drain-not-visible",
    level: Level::Info,
    rank: Rank::Note,
    cause: "pods not visible",
    meaning: "A Node is being drained, and its pods or the disruption budgets cannot be read.",
    advice: Advice::Act("Run `fleetwatch doctor` on the workload cluster's context for the missing rights."),
};

impl Code {
    /// The summary is the start of the message. Where that does not tell the cause, use [`Reason::summarized`] or
    /// [`Reason::quoting`].
    pub fn because(&self, message: impl Into<Text>) -> Reason {
        let message = message.into();
        Reason {
            code: self.name.into(),
            summary: summary::fit(if message.is_empty() { self.cause } else { message.as_str() }),
            object: None,
            object_ref: None,
            message,
            level: self.level,
            rank: self.rank,
            cause: self.cause.into(),
            advice: match self.advice {
                Advice::Act(sentences) => sentences.into(),
                Advice::Wait(_) => self.advice.to_string().into(),
            },
        }
    }

    /// The reason for a step that has taken too long, so that waiting is no longer the advice.
    pub fn overdue(&self, message: impl Into<Text>) -> Reason {
        let reason = self.because(message);
        let advice = match self.advice {
            Advice::Act(_) => reason.advice,
            Advice::Wait(clause) => format!("This has lasted too long: {clause}.").into(),
        };
        Reason { level: self.level.min(Level::Warning), rank: self.rank.min(Rank::Late), advice, ..reason }
    }
}

/// One reason of a cluster or pool. It includes its cause and advice, so a saved snapshot can be shown without the
/// platform.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
pub struct Reason {
    pub code: Text,
    /// One sentence of at most [`Reason::MAX_SUMMARY`] characters that leads with the cause.
    pub summary: Text,
    pub message: Text,
    /// The object that it is about, as `Kind/name`.
    pub object: Option<Text>,
    /// Where that object can be fetched.
    #[serde(rename = "objectRef", skip_serializing_if = "Option::is_none")]
    pub object_ref: Option<SourcedRef>,
    pub level: Level,
    pub rank: Rank,
    pub cause: Text,
    pub advice: Text,
}

impl Serialize for Reason {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// Derives the summary if it is missing, as in data from the first release, from the start of the message.
impl<'de> Deserialize<'de> for Reason {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut reason = Self::deserialize(deserializer)?;
        if reason.summary.is_empty() {
            let start = reason.message.split(" (pool ").next().filter(|start| !start.is_empty());
            reason.summary = summary::fit(start.unwrap_or(&reason.cause));
        }
        Ok(reason)
    }
}

/// An object and the source that serves it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SourcedRef {
    /// `None` for the source of the cluster itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Text>,
    #[serde(flatten)]
    pub object: ObjectRef,
}

impl Reason {
    pub const MAX_SUMMARY: usize = 60;
    /// Disruption budgets refuse evictions briefly in most normal drains.
    pub const ROUTINE_REFUSAL: TimeDelta = TimeDelta::minutes(1);
    /// Many conditions are false for a few minutes in a normal rollout.
    pub const ROUTINE_ERROR: TimeDelta = TimeDelta::minutes(10);

    pub fn is(&self, code: &Code) -> bool {
        self.code == code.name
    }

    pub fn summarized(self, summary: impl Into<Text>) -> Self {
        Self { summary: summary::fit(&summary.into()), ..self }
    }

    /// Takes the summary from the innermost clause of a controller's message, unless that is empty.
    pub fn quoting(self, message: &str) -> Self {
        match summary::refused_eviction(message).or_else(|| summary::deepest_clause(message)) {
            Some(clause) => self.summarized(clause),
            None => self,
        }
    }

    /// Like [`Self::quoting`], for a machine in `pool`. A lack of quota or capacity is worded alike for all clouds.
    pub fn quoting_machine(self, message: &str, pool: &str) -> Self {
        match summary::shortage(message) {
            Some((cause, phrase)) => Self { cause: cause.into(), ..self }.summarized(format!("{phrase} in {pool}")),
            None => self.quoting(message),
        }
    }

    /// The summary without the pool, machine or pod, so that it is the same for clusters that have one problem.
    pub fn problem(&self) -> &str {
        let end = [" in ", " on ", " holds "].iter().filter_map(|mark| self.summary.find(mark)).min();
        &self.summary[..end.unwrap_or(self.summary.len())]
    }

    /// Sets the object, unless the reason already has one.
    pub fn default_to(&mut self, object: &ObjectRef) {
        if self.object.is_none() {
            *self = std::mem::take(self).about(object.clone());
        }
    }

    /// Sets the object that the reason is about, in the cluster's own source.
    pub fn about(self, object: ObjectRef) -> Self {
        Self { object: Some(object.title()), object_ref: Some(SourcedRef { source: None, object }), ..self }
    }

    /// Like [`Self::about`], for an object in another source, such as the workload cluster.
    pub fn about_in(self, source: &Text, object: ObjectRef) -> Self {
        let source = Some(source.clone());
        Self { object: Some(object.title()), object_ref: Some(SourcedRef { source, object }), ..self }
    }

    pub fn ranked(self, rank: Rank) -> Self {
        Self { rank, ..self }
    }

    /// Lowers the level to `info` until the reason has held for `duration`. With an unknown start it keeps its level.
    pub fn routine_for(self, duration: TimeDelta, since: Option<Time>, now: &Now) -> Self {
        let is_routine = since.is_some_and(|since| !now.reached(since + duration));
        if is_routine { Self { level: Level::Info, ..self } } else { self }
    }
}

/// Sorts by rank, and within a rank by the order of `codes`. Errors that are still routine sort after the other errors.
pub fn sort_reasons(reasons: &mut [Reason], codes: &[&Code]) {
    reasons.sort_by_cached_key(|reason| {
        let is_routine_error = reason.rank == Rank::Error && reason.level == Level::Info;
        (reason.rank, is_routine_error, codes.iter().chain(SHARED_CODES).position(|code| reason.is(code)))
    });
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reason_that_was_stored_without_a_summary_still_tells_its_cause() {
        for (stored, want) in [
            (json!({"message": "pod a/db-0, budget db (pool md, Machine md-1): not drained"}), "Pod a/db-0, budget db"),
            (json!({"cause": "quota"}), "Quota"),
            (json!({"summary": "As stored", "message": "other"}), "As stored"),
        ] {
            assert_eq!(serde_json::from_value::<Reason>(stored).unwrap().summary, want);
        }
    }
}
