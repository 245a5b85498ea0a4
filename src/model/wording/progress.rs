//! Shows how many machines are done, as a figure and as a bar.

use std::fmt::{self, Display};

use super::count;
use crate::model::{Cluster, Pool, State};

/// How many of the existing machines are done. It is written as `6/21`, as `-/7` before the upgrade starts, as `?/7`
/// if only the total is known, and as `?` if nothing is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Unknown {
        total: Option<u32>,
    },
    NotStarted {
        total: u32,
    },
    /// The upgrade is not known to be complete. `done` may still equal `total`, for example if the source is stale.
    Partial {
        done: u32,
        total: u32,
    },
    Complete {
        done: u32,
        total: u32,
    },
}

impl Progress {
    pub fn is_complete(self) -> bool {
        matches!(self, Self::Complete { .. })
    }

    /// Returns the part of the figure before the slash.
    pub fn done(self) -> String {
        match self {
            Self::Unknown { .. } => "?".into(),
            Self::NotStarted { .. } => "-".into(),
            Self::Partial { done, .. } | Self::Complete { done, .. } => done.to_string(),
        }
    }

    pub fn total(self) -> Option<u32> {
        match self {
            Self::Unknown { total } => total,
            Self::NotStarted { total } | Self::Partial { total, .. } | Self::Complete { total, .. } => Some(total),
        }
    }

    /// How many of a bar's `steps` are filled. A partial bar keeps `margin` steps from either end, so it never looks
    /// empty or full.
    pub fn filled(self, steps: u32, margin: u32) -> Option<u32> {
        Some(match self {
            Self::Unknown { .. } => return None,
            Self::NotStarted { .. } | Self::Partial { done: 0, .. } => 0,
            Self::Complete { .. } => steps,
            Self::Partial { done, total } => {
                let share = (u64::from(done) * u64::from(steps)).checked_div(total.into()).unwrap_or(0);
                u32::try_from(share).unwrap_or(steps).max(margin).min(steps.saturating_sub(margin))
            }
        })
    }

    pub fn sentence(self) -> Option<String> {
        match self {
            Self::Unknown { .. } => None,
            Self::NotStarted { total } => Some(format!("{}, not begun", count(total as usize, "machine"))),
            Self::Partial { done, total } | Self::Complete { done, total } => {
                Some(format!("{done} of {total} machines done"))
            }
        }
    }
}

impl Display for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.done())?;
        self.total().map_or(Ok(()), |total| write!(formatter, "/{total}"))
    }
}

impl Cluster {
    pub fn progress(&self) -> Progress {
        let has_open_pool = self.pools.iter().any(|pool| pool.complete == Some(false));
        let (done, total) = self.machines_done().unzip();
        self.progress_from_counts(done, total, self.state == State::UpToDate && !has_open_pool)
    }

    pub fn pool_progress(&self, pool: &Pool) -> Progress {
        self.progress_from_counts(pool.updated, pool.total.or(pool.desired), pool.complete == Some(true))
    }

    fn progress_from_counts(&self, done: Option<u32>, total: Option<u32>, is_complete: bool) -> Progress {
        match done.zip(total) {
            None => Progress::Unknown { total },
            Some((_, total)) if self.is_not_started() => Progress::NotStarted { total },
            Some((done, total)) if is_complete && self.stale_since.is_none() => Progress::Complete { done, total },
            Some((done, total)) => Progress::Partial { done, total },
        }
    }
}
