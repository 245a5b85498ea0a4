//! Writes a snapshot in each export format, and reads a saved snapshot back.

mod csv;
pub mod diff;
mod handover;
mod html;
mod json;
mod markdown;
mod prometheus;
mod yaml;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::model::{ExportFormat, Snapshot};
use handover::Handover;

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

/// Replaces `path` atomically, so a reader sees either the old file or the complete new one.
pub fn save(format: ExportFormat, snapshot: &Snapshot, path: &Path) -> Result<()> {
    let replace = || -> Result<()> {
        // A rename would replace a link, or a device such as /dev/stdout, instead of writing to it.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return write(format, snapshot, &mut File::options().write(true).open(path)?);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let mut temporary =
            tempfile::Builder::new().prefix(".fleetwatch-").make_in(folder, |name| File::create_new(name))?;
        if let Ok(replaced) = path.metadata() {
            temporary.as_file().set_permissions(replaced.permissions())?;
        }
        write(format, snapshot, temporary.as_file_mut())?;
        temporary.as_file().sync_all()?;
        temporary.persist(&path).map_err(|failure| failure.error)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
