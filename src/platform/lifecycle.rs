//! When upstream Kubernetes stops supporting each minor. The dates are from <https://kubernetes.io/releases/>.

use chrono::{NaiveDate, NaiveTime};

use crate::model::Time;

const FIRST_MINOR: u64 = 27;
/// The end-of-life date of each minor from [`FIRST_MINOR`] on, as year, month and day.
const ENDS: [(i32, u32, u32); 11] = [
    (2024, 7, 16),
    (2024, 10, 22),
    (2025, 2, 28),
    (2025, 7, 15),
    (2025, 11, 11),
    (2026, 2, 28),
    (2026, 6, 28),
    (2026, 10, 27),
    (2027, 2, 28),
    (2027, 6, 28),
    (2027, 10, 28),
];

/// Returns when support ends, or `None` for a minor newer than the table. An older minor gets the table's first date.
pub fn end_of_life((major, minor): (u64, u64)) -> Option<Time> {
    let index = usize::try_from(minor.saturating_sub(FIRST_MINOR)).ok().filter(|_| major == 1)?;
    let &(year, month, day) = ENDS.get(index)?;
    Some(NaiveDate::from_ymd_opt(year, month, day)?.and_time(NaiveTime::MIN).and_utc().into())
}
