//! One line of the gate's result.

use std::sync::Arc;

use super::criteria::GateOutcome;
use crate::model::{Cluster, Source};
use crate::session::UnseenPart;

/// A cluster that is waited for, or a source that may hide one.
#[derive(Debug)]
pub struct Row {
    pub name: String,
    pub cluster: Option<Arc<Cluster>>,
    pub outcome: GateOutcome,
    pub why: String,
    /// The outcome is unknown, and waiting will not change that.
    pub is_permanent: bool,
}

impl Row {
    pub fn unknown(name: &impl ToString, why: String) -> Self {
        Self { name: name.to_string(), cluster: None, outcome: GateOutcome::Unknown, why, is_permanent: false }
    }

    pub(super) fn of_source(source: &Source) -> Self {
        Self::unknown(&format!("{}:*", source.name), source.describe_problem())
    }

    pub(super) fn of_gap(gap: UnseenPart) -> Self {
        let name = format!("{}:{}", gap.source, gap.name.as_deref().unwrap_or("*"));
        Self { is_permanent: gap.is_permanent, ..Self::unknown(&name, gap.why) }
    }
}

/// Returns the overall outcome of rows that are sorted worst first.
pub fn worst(rows: &[Row]) -> GateOutcome {
    rows.first().map_or(GateOutcome::Unknown, |row| row.outcome)
}
