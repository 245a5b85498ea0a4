//! Objects from the files that people have at hand: YAML, JSON, folders, archives and standard input.
//!
//! `walk` finds files, `text` finds the documents in one, `json` and `yaml` cut those into objects, and `document`
//! decodes each. Only one object is in memory as text at a time. Each file gives a [`parsed::ParsedFile`], each path a
//! [`LoadedPath`], and `join` makes sources of those.

mod completeness;
mod document;
mod fault;
mod feed;
mod fields;
mod join;
mod json;
mod kinds;
mod layout;
mod lines;
mod loaded;
mod parsed;
mod scalar;
mod tape;
#[cfg(test)]
mod tests;
mod text;
mod walk;
mod yaml;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::model::{Source, Time};
use crate::store::{Object, Shelf};
use layout::FileType;
use loaded::LoadedPath;
use walk::{Counted, Entry};

/// One source's worth of files.
#[derive(Debug)]
pub struct Input {
    pub source: Source,
    pub content: Content,
}

#[derive(Debug)]
pub enum Content {
    /// In path order.
    Objects(Vec<(Shelf, Object)>),
    /// A saved snapshot, as JSON.
    Saved(Vec<u8>),
}

/// Reads the paths of `--from`, and tells `progress` the bytes read so far.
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
        let mut stdin = Counted { reader: std::io::stdin().lock(), report };
        let mut loaded = read_stream(&mut stdin, LoadedPath::new(name, "stdin".into(), "-"), None, 0)?;
        loaded.forget_file_times();
        return Ok(loaded);
    }
    let cannot_read = || format!("cannot read {}; --from takes a file, a folder, a tar archive or `-`", path.display());
    let metadata = path.metadata().with_context(cannot_read)?;
    if metadata.is_dir() {
        let mut loaded = LoadedPath::new(name, path.canonicalize().with_context(cannot_read)?, "");
        walk::folder(path, report, &mut loaded).with_context(cannot_read)?;
        loaded.settle()?;
        return Ok(loaded);
    }
    let absolute = std::path::absolute(path).with_context(cannot_read)?;
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    let loaded = LoadedPath::new(name, folder, &absolute.file_name().unwrap_or_default().to_string_lossy());
    let mut file = Counted { reader: File::open(path).with_context(cannot_read)?, report };
    read_stream(&mut file, loaded, walk::modified(&metadata), metadata.len())
}

fn read_stream(reader: &mut dyn Read, mut loaded: LoadedPath, modified: Option<Time>, size: u64) -> Result<LoadedPath> {
    let place = loaded.own_place.clone();
    let entry = Entry { place: &place, file_type: FileType::Objects, modified, prefix: Some("") };
    walk::file(reader, entry, size, &mut loaded);
    loaded.settle()?;
    Ok(loaded)
}
