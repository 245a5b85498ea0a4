//! A snapshot in the formats that people and programs read, and a saved one read back.

mod json;

use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};

use crate::model::Snapshot;

pub use json::read;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    #[default]
    Json,
    Yaml,
    Csv,
    Markdown,
    Html,
    Prometheus,
}

impl Format {
    pub const ALL: [Self; 6] = [Self::Json, Self::Yaml, Self::Csv, Self::Markdown, Self::Html, Self::Prometheus];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Yaml => "yaml",
            Self::Csv => "csv",
            Self::Markdown => "markdown",
            Self::Html => "html",
            Self::Prometheus => "prometheus",
        }
    }

    /// Without the dot.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Markdown => "md",
            Self::Prometheus => "prom",
            other => other.as_str(),
        }
    }
}

/// Streams cluster by cluster. A failure to write is an [`std::io::Error`] in the error's chain.
pub fn write(format: Format, snapshot: &Snapshot, out: &mut dyn Write) -> Result<()> {
    let mut out = BufWriter::with_capacity(64 * 1024, out);
    match format {
        Format::Json => json::write(snapshot, &mut out)?,
        other => anyhow::bail!("{} cannot be written", other.as_str()),
    }
    Ok(out.flush()?)
}

/// Whoever reads `path` sees the old file or the whole new one.
pub fn save(format: Format, snapshot: &Snapshot, path: &Path) -> Result<()> {
    let replace = || -> Result<()> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let mut draft = tempfile::Builder::new().prefix(".fleetwatch-").tempfile_in(folder)?;
        write(format, snapshot, &mut draft)?;
        draft.as_file().sync_all()?;
        draft.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}
