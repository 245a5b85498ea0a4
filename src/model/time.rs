//! Instants, durations, and the clock that rules read.

use std::cell::Cell;
use std::fmt;
use std::ops::{Add, Deref, Sub};
use std::str::FromStr;

use chrono::{DateTime, SecondsFormat, SubsecRound, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

/// An instant in whole seconds, written as RFC 3339 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "DateTime<Utc>")]
pub struct Time(DateTime<Utc>);

impl Time {
    /// The wall clock. Rules never call this: they are given a [`Now`].
    pub fn now() -> Self {
        Utc::now().into()
    }

    pub fn from_unix(seconds: i64) -> Self {
        Self::default() + TimeDelta::try_seconds(seconds).unwrap_or(TimeDelta::MAX)
    }
}

impl From<DateTime<Utc>> for Time {
    fn from(instant: DateTime<Utc>) -> Self {
        Self(instant.trunc_subsecs(0))
    }
}

impl FromStr for Time {
    type Err = chrono::ParseError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(DateTime::parse_from_rfc3339(text)?.to_utc().into())
    }
}

impl Deref for Time {
    type Target = DateTime<Utc>;

    fn deref(&self) -> &DateTime<Utc> {
        &self.0
    }
}

/// Saturates, since both sides can come from a cluster.
impl Add<TimeDelta> for Time {
    type Output = Self;

    fn add(self, duration: TimeDelta) -> Self {
        let limit = if duration < TimeDelta::zero() { DateTime::<Utc>::MIN_UTC } else { DateTime::<Utc>::MAX_UTC };
        self.0.checked_add_signed(duration).unwrap_or(limit).into()
    }
}

impl Sub<TimeDelta> for Time {
    type Output = Self;

    fn sub(self, duration: TimeDelta) -> Self {
        self + -duration
    }
}

impl Sub for Time {
    type Output = TimeDelta;

    fn sub(self, earlier: Self) -> TimeDelta {
        self.0 - earlier.0
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0.to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}

/// The time of one assessment. It records the earliest future instant that a rule asked about, so that the engine can
/// assess the cluster again at that time.
#[derive(Debug)]
pub struct Now {
    time: Time,
    next_deadline: Cell<Option<Time>>,
}

impl Now {
    pub fn new(time: Time) -> Self {
        Self { time, next_deadline: Cell::new(None) }
    }

    pub fn reached(&self, instant: Time) -> bool {
        if instant > self.time {
            self.next_deadline.set(Some(self.next_deadline.get().map_or(instant, |deadline| deadline.min(instant))));
        }
        instant <= self.time
    }

    /// Strictly after `instant`.
    pub fn passed(&self, instant: Time) -> bool {
        self.reached(instant + TimeDelta::seconds(1))
    }

    /// A rule whose answer depends on this must also ask [`Self::reached`] for the instant at which it changes.
    pub fn time(&self) -> Time {
        self.time
    }

    pub fn next_deadline(&self) -> Option<Time> {
        self.next_deadline.get()
    }
}

/// Formats a duration as `45s`, `12m`, `1h56m` or `31d`. A negative duration gives `0s`.
pub fn format_duration(length: TimeDelta) -> String {
    match length.num_seconds().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// Parses `90s`, `30m`, `1h30m` or `7d`. `kube::core::Duration` is not used because it has no days.
pub fn parse_duration(text: &str) -> Result<TimeDelta, String> {
    let part = |part: &str| {
        let (digits, unit) = part.split_at_checked(part.len() - 1)?;
        let unit = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400)].iter().find(|(name, _)| *name == unit)?.1;
        Some(i64::from(digits.parse::<u32>().ok()?) * unit)
    };
    text.split_inclusive(|character: char| !character.is_ascii_digit())
        .try_fold(0_i64, |sum, next| sum.checked_add(part(next)?))
        .filter(|_| !text.is_empty())
        .and_then(TimeDelta::try_seconds)
        .ok_or_else(|| format!("`{text}` is not a duration; write one like 90s, 30m, 1h30m or 7d"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_whole_seconds_in_utc() {
        let time: Time = serde_json::from_str("\"2026-03-02T11:00:00.987654+01:00\"").unwrap();
        assert_eq!(serde_json::to_string(&time).unwrap(), "\"2026-03-02T10:00:00Z\"");
    }

    #[test]
    fn the_clock_wakes_at_the_earliest_instant_still_ahead() {
        let now = Now::new(Time::from_unix(100));
        let answers = [100, 300, 200, 50].map(|second| now.reached(Time::from_unix(second)));
        assert_eq!((answers, now.next_deadline()), ([true, false, false, true], Some(Time::from_unix(200))));
    }

    #[test]
    fn durations_read_back() {
        for text in ["45s", "12m", "1h56m", "31d"] {
            assert_eq!(format_duration(parse_duration(text).unwrap()), text);
        }
        for text in ["", "5", "h", "-1h", "1.5h", "1é", "99999999999d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}
