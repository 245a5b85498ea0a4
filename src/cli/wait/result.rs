//! Prints the final result of `wait`.

use std::io::{self, Write};

use serde::Serialize;

use crate::gate::{GateOutcome, Row};
use crate::model::{ClusterId, State};

/// An item of the JSON list.
#[derive(Serialize)]
struct Item<'a> {
    name: &'a str,
    /// `None` for a source or a name that could not be read.
    cluster: Option<&'a ClusterId>,
    result: GateOutcome,
    state: Option<State>,
    healthy: Option<bool>,
    message: &'a str,
}

/// Writes a line for each cluster. The worst comes last, where a pipeline's log ends.
pub fn write_lines(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    rows.iter().rev().try_for_each(|Row { name, outcome, why, .. }| {
        let word = match outcome {
            GateOutcome::Done => "done",
            GateOutcome::Failed => "failed",
            GateOutcome::NotDone => "not done",
            GateOutcome::Unknown => "cannot tell",
        };
        writeln!(out, "{word}: {name}: {why}")
    })
}

pub fn write_json(rows: &[Row], out: &mut impl Write) -> io::Result<()> {
    let items = rows.iter().map(|row| {
        let cluster = row.cluster.as_deref();
        Item {
            name: &row.name,
            cluster: cluster.map(|cluster| &cluster.id),
            result: row.outcome,
            state: cluster.map(|cluster| cluster.trusted_state().unwrap_or(State::Unknown)),
            healthy: cluster.filter(|cluster| cluster.stale_since.is_none()).and_then(|cluster| cluster.healthy),
            message: &row.why,
        }
    });
    serde_json::to_writer_pretty(&mut *out, &items.collect::<Vec<_>>())?;
    writeln!(out)
}
