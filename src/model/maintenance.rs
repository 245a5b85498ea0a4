//! The forecast of a cluster's next maintenance.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Advice, Cluster, Code, Level, Rank, Text, Time};

pub const IN_MAINTENANCE_WINDOW: Code = Code {
    name: "in-maintenance-window",
    level: Level::Info,
    rank: Rank::Note,
    cause: "in window",
    meaning: "The maintenance window is open, so maintenance may start at any moment.",
    advice: Advice::Act("Read the forecast to know what would change."),
};

impl Cluster {
    pub fn is_in_window(&self) -> bool {
        self.has(&IN_MAINTENANCE_WINDOW)
    }

    /// The earliest that maintenance may start. Inside a window that is now, while `next_start` is the next day's.
    pub fn maintenance_due(&self, now: Time) -> Option<Time> {
        self.maintenance.as_ref()?.window.next_start.map(|start| if self.is_in_window() { now } else { start })
    }
}

/// What the next maintenance would write.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Maintenance {
    pub window: Window,
    pub changes: Option<Vec<VersionChange>>,
    pub errors: Vec<MaintenanceError>,
    pub next_minor: Option<Text>,
    /// What the pinned pools would do in the step to `next_minor`.
    pub next_minor_pools: Vec<VersionChange>,
    /// The versions in use that have an expiry date, soonest first.
    pub expiries: Vec<Expiry>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Window {
    pub begin: Option<Text>,
    pub end: Option<Text>,
    pub next_start: Option<Time>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct VersionChange {
    /// `None` for the control plane.
    pub pool: Option<Text>,
    /// `kubernetes` or `image`.
    pub what: Text,
    pub from: Text,
    pub to: Text,
    /// `auto-update`, `expired` or `not-in-profile`.
    pub reason: Text,
}

impl fmt::Display for VersionChange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pool, what, from, to, reason } = self;
        write!(formatter, "{}: {what} {from} → {to} ({reason})", pool.as_deref().unwrap_or("control plane"))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MaintenanceError {
    pub pool: Option<Text>,
    pub code: Text,
    pub message: Text,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Expiry {
    pub pool: Option<Text>,
    pub what: Text,
    pub version: Text,
    pub at: Time,
}
