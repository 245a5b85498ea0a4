//! Parses a Shoot's daily maintenance window, and calculates when it is open.

use chrono::TimeDelta;

use super::objects::Shoot;
use crate::model::{Now, Time};

const DAY: i64 = 86_400;
/// Gardener starts no maintenance in a window's last quarter of an hour.
const END_MARGIN: i64 = 15 * 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeWindow {
    /// The start, in seconds after midnight UTC.
    begin: i64,
    length: i64,
}

impl TimeWindow {
    /// Each time is `HHMMSS` followed by `+hhmm` or `-hhmm`. If `end` is before `begin`, the window crosses midnight.
    pub fn parse(begin: &str, end: &str) -> Option<Self> {
        let begin = time_of_day(begin)?;
        Some(Self { begin, length: (time_of_day(end)? - begin).rem_euclid(DAY) })
    }

    pub(super) fn of(shoot: &Shoot) -> Option<Self> {
        let text = &shoot.spec.maintenance.time_window;
        Self::parse(&text.begin, &text.end)
    }

    /// Returns the first start at or after `now`.
    pub fn next_start(self, now: &Now) -> Time {
        let latest = self.latest_start(now);
        if now.passed(latest) { latest + TimeDelta::days(1) } else { latest }
    }

    /// Whether Gardener may start maintenance now.
    pub fn is_open(self, now: &Now) -> bool {
        !now.passed(self.latest_start(now) + TimeDelta::seconds(self.length - END_MARGIN))
    }

    fn latest_start(self, now: &Now) -> Time {
        let latest = now.time() - TimeDelta::seconds((now.time().timestamp() - self.begin).rem_euclid(DAY));
        // This registers a deadline, so that the Shoot is reassessed at the next start.
        now.reached(latest + TimeDelta::days(1));
        latest
    }
}

fn time_of_day(text: &str) -> Option<i64> {
    let field = |start: usize, limit: i64| {
        let digits = text.get(start..start + 2).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))?;
        digits.parse::<i64>().ok().filter(|number| *number < limit)
    };
    let sign = match text.as_bytes() {
        [_, _, _, _, _, _, b'+', _, _, _, _] => 1,
        [_, _, _, _, _, _, b'-', _, _, _, _] => -1,
        _ => return None,
    };
    let local = field(0, 24)? * 3600 + field(2, 60)? * 60 + field(4, 60)?;
    let offset = field(7, 24)? * 3600 + field(9, 60)? * 60;
    Some((local - sign * offset).rem_euclid(DAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_opens_at_its_begin_and_closes_a_quarter_before_its_end() {
        let at = |text: &str| format!("2026-03-{text}Z").parse::<Time>().unwrap();
        // The window is 23:30 to 01:00 UTC, written with two different offsets.
        let window = TimeWindow::parse("050000+0530", "200000-0500").unwrap();
        for (time, is_open, next_start, wake) in [
            ("02T23:29:59", false, "02T23:30:00", "02T23:30:00"),
            ("02T23:30:00", true, "02T23:30:00", "02T23:30:01"),
            ("03T00:45:00", true, "03T23:30:00", "03T00:45:01"),
            ("03T00:45:01", false, "03T23:30:00", "03T23:30:00"),
        ] {
            let now = Now::new(at(time));
            let got = (window.is_open(&now), window.next_start(&now), now.next_deadline());
            assert_eq!(got, (is_open, at(next_start), Some(at(wake))), "{time}");
        }
    }

    #[test]
    fn invalid_windows_are_rejected() {
        for text in
            ["", "220000", "22:00+0100", "240000+0000", "226000+0000", "220000Z0000", "+20000+0100", "語語+0100"]
        {
            assert_eq!(TimeWindow::parse(text, "230000+0000"), None, "{text}");
        }
    }
}
