//! Appends JSON lines durably to files that only their owner can read.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;

#[derive(Debug, thiserror::Error)]
#[error("{what} {path} cannot be written: {source}")]
pub struct WriteError {
    pub what: &'static str,
    pub path: PathBuf,
    pub source: io::Error,
}

/// Runs `write` on a thread that may block. `what` names the file at `path` in an error.
pub async fn blocking<T: Send + 'static>(
    what: &'static str,
    path: &Path,
    write: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
) -> Result<T, WriteError> {
    let owned = path.to_owned();
    let result = tokio::task::spawn_blocking(move || write(&owned)).await.map_err(io::Error::other).flatten();
    result.map_err(|source| WriteError { what, path: path.to_owned(), source })
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

/// Opens the file for appending, and creates it and its folder if necessary.
pub fn open(path: &Path) -> io::Result<File> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder_of(path))?;
    OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path)
}

/// Appends a line of JSON for each record, and returns once they are on disk.
pub fn append(path: &Path, records: &[impl Serialize]) -> io::Result<()> {
    let mut file = open(path)?;
    // A crash or a full disk may have cut the last line short. The new line must not be joined to it.
    let mut last = [b'\n'];
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    let mut lines = if last == [b'\n'] { Vec::new() } else { vec![b'\n'] };
    for record in records {
        serde_json::to_writer(&mut lines, record)?;
        lines.push(b'\n');
    }
    // A single write keeps the lines of two processes from mixing.
    file.write_all(&lines)?;
    file.sync_all()?;
    File::open(folder_of(path))?.sync_all()
}
