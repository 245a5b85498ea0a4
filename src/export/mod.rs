//! Writes a snapshot in each export format, and reads a saved snapshot back.

mod csv;
pub mod diff;
mod file;
mod handover;
mod html;
mod json;
mod markdown;
mod prometheus;
mod yaml;

use std::io::{BufWriter, Write};

use anyhow::Result;

use crate::model::{ExportFormat, Snapshot};
use handover::Handover;

pub use file::{file_id, save};
pub use json::read;
pub use prometheus::write_history_metric;

/// Streams cluster by cluster. A failure to write is an [`std::io::Error`] in the error's chain.
pub fn write(format: ExportFormat, snapshot: &Snapshot, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 * 1024, out);
    match format {
        ExportFormat::Json => json::write(snapshot, &mut out)?,
        ExportFormat::Yaml => yaml::write(snapshot, &mut out)?,
        ExportFormat::Csv => csv::write(snapshot, &mut out)?,
        ExportFormat::Markdown => markdown::write(&Handover::of(snapshot), &mut out)?,
        ExportFormat::Html => html::write(&Handover::of(snapshot), &mut out)?,
        ExportFormat::Prometheus => prometheus::write(snapshot, &mut out)?,
    }
    Ok(out.flush()?)
}
