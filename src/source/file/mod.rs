//! Reads objects from YAML and JSON files, folders, archives and standard input.
//!
//! `walk` finds the files, and `layout` says which of them to read. `reader` decodes a file and passes its lines
//! through `filter`. `text` finds the documents in those lines, `json` and `yaml` split them into objects, and
//! `document` decodes each object. Only one object is in memory as text at a time. Each file gives a
//! [`parsed::ParsedFile`] and each `--from` path a [`LoadedPath`], which `join` combines into sources.

mod completeness;
mod document;
mod error;
mod fields;
mod filter;
mod join;
mod json;
mod kinds;
mod layout;
mod limits;
mod loaded;
mod parsed;
mod reader;
mod scalar;
#[cfg(test)]
mod tests;
mod text;
mod velero;
mod walk;
mod yaml;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::{Source, Time};
use crate::store::{ListKey, Object};
use layout::FileType;
use loaded::LoadedPath;
use walk::{Entry, ProgressReader};

/// A source, and what its files hold.
#[derive(Debug)]
pub struct Input {
    pub source: Source,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    /// The objects are in the order of their files' paths.
    Objects(Vec<(ListKey, Object)>),
    /// A saved snapshot, as JSON.
    Saved(Vec<u8>),
}

/// Reads the paths of `--from`, and calls `progress` with the number of bytes read so far.
///
/// Damage makes a source `partial`. Only a path that cannot be opened, or holds nothing of use, is an error.
pub fn read(paths: &[PathBuf], progress: &mut dyn FnMut(u64)) -> Result<Vec<Input>> {
    let mut total = 0;
    let mut report = |count| {
        total += count;
        progress(total);
    };
    let mut seen = HashSet::new();
    let loaded = paths.iter().filter(|path| seen.insert(*path)).map(|path| read_path(path, &mut report));
    Ok(join::join(loaded.collect::<Result<_>>()?).into_iter().map(LoadedPath::into_input).collect())
}

/// Reads bytes as if they came on standard input.
#[cfg(any(test, feature = "internals"))]
pub fn read_bytes(name: &str, mut bytes: &[u8]) -> Result<Vec<Input>> {
    Ok(vec![read_stream(&mut bytes, LoadedPath::new(name.into(), PathBuf::new(), name), None, 0)?.into_input()])
}

fn read_path(path: &Path, report: &mut dyn FnMut(u64)) -> Result<LoadedPath> {
    let name = path.display().to_string();
    if name == "-" {
        let mut stdin = ProgressReader { reader: std::io::stdin().lock(), report };
        let mut loaded = read_stream(&mut stdin, LoadedPath::new(name, "stdin".into(), "-"), None, 0)?;
        loaded.forget_file_times();
        return Ok(loaded);
    }
    let cannot_read = || format!("cannot read {}; --from takes a file, a folder, a tar archive or `-`", path.display());
    let metadata = path.metadata().with_context(cannot_read)?;
    if metadata.is_dir() {
        let mut loaded = LoadedPath::new(name, path.canonicalize().with_context(cannot_read)?, "");
        walk::folder(path, report, &mut loaded).with_context(cannot_read)?;
        loaded.finish()?;
        return Ok(loaded);
    }
    let absolute = std::path::absolute(path).with_context(cannot_read)?;
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    let loaded = LoadedPath::new(name, folder, &absolute.file_name().unwrap_or_default().to_string_lossy());
    let mut file = ProgressReader { reader: File::open(path).with_context(cannot_read)?, report };
    read_stream(&mut file, loaded, walk::modified(&metadata), metadata.len())
}

fn read_stream(reader: &mut dyn Read, mut loaded: LoadedPath, modified: Option<Time>, size: u64) -> Result<LoadedPath> {
    let path = loaded.file_name.clone();
    let entry = Entry { path: &path, file_type: FileType::Objects, modified, prefix: Some("") };
    walk::file(reader, entry, size, &mut loaded);
    loaded.finish()?;
    Ok(loaded)
}
