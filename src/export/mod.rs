//! A snapshot in the formats that people and programs read, and a saved one read back.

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

use crate::model::Snapshot;
use handover::Handover;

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
        Format::Yaml => yaml::write(snapshot, &mut out)?,
        Format::Csv => csv::write(snapshot, &mut out)?,
        Format::Markdown => markdown::write(&Handover::of(snapshot), &mut out)?,
        Format::Html => html::write(&Handover::of(snapshot), &mut out)?,
        Format::Prometheus => prometheus::write(snapshot, &mut out)?,
    }
    Ok(out.flush()?)
}

/// Whoever reads `path` sees the old file or the whole new one.
pub fn save(format: Format, snapshot: &Snapshot, path: &Path) -> Result<()> {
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
