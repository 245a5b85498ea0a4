//! Adds up how long each cause held an upgrade back.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::model::{Reason, Text, Time};

/// When a frame was recorded.
#[derive(Clone, Copy, Debug)]
pub struct Observed {
    pub at: Time,
    /// The last second in which the previous frame was known to be current. It equals `at` unless there was a gap.
    pub last_watched: Time,
}

impl Observed {
    pub fn unbroken(at: Time) -> Self {
        Self { at, last_watched: at }
    }

    pub fn is_after_gap(self) -> bool {
        self.last_watched < self.at
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cause {
    /// The [`Reason::cause`].
    #[serde(rename = "cause")]
    pub name: Text,
    /// The reason's latest message.
    pub message: Text,
    pub seconds: i64,
    /// While the cause holds, the time up to which `seconds` is counted.
    #[serde(skip_serializing_if = "Option::is_none")]
    counted_until: Option<Time>,
}

/// Causes, the longest first. At most one of them holds at a time.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Causes(Vec<Cause>);

impl Causes {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Cause> {
        self.0.iter()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Notes the reason that holds from now on. The very first one counts from `start`.
    pub(super) fn update(&mut self, reason: Option<&Reason>, start: Time, observed: Observed) {
        let is_first = self.is_empty();
        if let Some(current) = self.current() {
            // A gap counts only for a cause that is seen on both sides of it.
            let is_same = reason.is_some_and(|reason| reason.cause == current.name);
            current.count_until(if is_same { observed.at } else { observed.last_watched });
            current.counted_until = None;
        }
        if let Some(reason) = reason {
            let index = self.0.iter().position(|cause| cause.name == reason.cause).unwrap_or_else(|| {
                self.0.push(Cause { name: reason.cause.clone(), ..Cause::default() });
                self.0.len() - 1
            });
            self.0[index].message = reason.message.clone();
            self.0[index].counted_until = Some(if is_first { start } else { observed.at });
        }
        self.count_until(observed.at);
    }

    pub(super) fn count_until(&mut self, time: Time) {
        if let Some(current) = self.current() {
            current.count_until(time);
        }
        self.0.sort_by_key(|cause| Reverse(cause.seconds));
    }

    fn current(&mut self) -> Option<&mut Cause> {
        self.0.iter_mut().find(|cause| cause.counted_until.is_some())
    }
}

impl Cause {
    /// Adds the time since the last count. An earlier `time` subtracts instead, which corrects a clock that was ahead.
    fn count_until(&mut self, time: Time) {
        let added = self.counted_until.replace(time).map_or(0, |until| (time - until).num_seconds());
        self.seconds = (self.seconds + added).max(0);
    }
}
