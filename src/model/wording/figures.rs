//! Times and counts in words.

use std::fmt::Display;

use crate::model::{Time, Zone, format_duration};

/// The time of day in the [`Zone::current`], with the date if it is another day's.
pub fn format_time(time: Time, now: Time) -> String {
    let zone = Zone::current();
    let (clock, today) = (zone.clock(time), zone.clock(now).date());
    clock.format(if clock.date() == today { "%R" } else { "%F %R" }).to_string()
}

/// The date and the time to the second: RFC 3339 in UTC, or else with the name of the [`Zone::current`].
pub fn format_full_time(time: Time) -> String {
    let zone = Zone::current();
    match zone.name(time) {
        "UTC" => time.to_string(),
        name => format!("{} {name}", zone.clock(time)),
    }
}

/// `in 2h05m` or `12m ago`.
pub fn relative(time: Time, now: Time) -> String {
    if time > now {
        format!("in {}", format_duration(time - now))
    } else {
        format!("{} ago", format_duration(now - time))
    }
}

/// `12:36 (1h56m ago)`.
pub fn when(time: Time, now: Time) -> String {
    let distance = if time == now { "now".into() } else { relative(time, now) };
    format!("{} ({distance})", format_time(time, now))
}

/// Formats an estimate, such as `~12m`. It never shows seconds, since estimates are rough.
pub fn eta(at: Time, now: Time) -> String {
    if (at - now).num_seconds() < 60 { "<1m".into() } else { format!("~{}", format_duration(at - now)) }
}

/// `2,000`.
pub fn thousands(number: usize) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", thousands(number / 1000), number % 1000),
    }
}

/// `1 cluster`, `2,000 machines`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", thousands(number), if number == 1 { "" } else { "s" })
}

pub fn or_unknown(value: Option<impl Display>) -> String {
    value.map_or_else(|| "?".into(), |value| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_are_grouped_in_thousands() {
        let counts = [1, 999, 2000, 1_000_005].map(|number| count(number, "pod"));
        assert_eq!(counts, ["1 pod", "999 pods", "2,000 pods", "1,000,005 pods"]);
    }

    #[test]
    fn this_very_second_is_not_called_past() {
        let now = Time::default() + chrono::TimeDelta::hours(9);
        let times = [0, -5].map(|seconds| when(now + chrono::TimeDelta::seconds(seconds), now));
        assert_eq!(times, ["09:00 (now)", "08:59 (5s ago)"]);
    }
}
