//! Objects from the files that people have at hand: YAML, JSON, folders, archives and standard input.
//!
//! `walk` finds files, `text` finds the documents in one, `json` and `yaml` cut those into objects, and `document`
//! decodes each. Only one object is in memory as text at a time.

mod document;
mod fault;
mod feed;
mod haul;
mod join;
mod json;
mod layout;
mod lines;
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
use haul::Haul;
use layout::Sort;
use walk::{Counted, Entry, Walk};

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
    let hauls = paths.iter().filter(|path| seen.insert(*path)).map(|path| read_path(path, &mut report));
    Ok(join::join(hauls.collect::<Result<_>>()?).into_iter().map(Haul::into_input).collect())
}

/// Reads bytes as if they came on standard input.
#[cfg(any(test, feature = "internals"))]
pub fn read_bytes(name: &str, mut bytes: &[u8]) -> Result<Vec<Input>> {
    Ok(vec![read_stream(&mut bytes, Haul::new(name.into(), PathBuf::new(), name), None, 0)?.into_input()])
}

fn read_path(path: &Path, report: &mut dyn FnMut(u64)) -> Result<Haul> {
    let name = path.display().to_string();
    if name == "-" {
        let mut stdin = Counted { reader: std::io::stdin().lock(), report };
        let mut haul = read_stream(&mut stdin, Haul::new(name, "stdin".into(), "-"), None, 0)?;
        haul.forget_file_times();
        return Ok(haul);
    }
    let cannot_read = || format!("cannot read {}; --from takes a file, a folder, a tar archive or `-`", path.display());
    let metadata = path.metadata().with_context(cannot_read)?;
    if metadata.is_dir() {
        let mut haul = Haul::new(name, path.canonicalize().with_context(cannot_read)?, "");
        Walk { haul: &mut haul, report, visited: HashSet::new() }.folder(path, "", false).with_context(cannot_read)?;
        haul.settle()?;
        return Ok(haul);
    }
    let absolute = std::path::absolute(path).with_context(cannot_read)?;
    let folder = absolute.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
    let haul = Haul::new(name, folder, &absolute.file_name().unwrap_or_default().to_string_lossy());
    let mut file = Counted { reader: File::open(path).with_context(cannot_read)?, report };
    read_stream(&mut file, haul, walk::modified(&metadata), metadata.len())
}

fn read_stream(reader: &mut dyn Read, mut haul: Haul, modified: Option<Time>, size: u64) -> Result<Haul> {
    let place = haul.own_place.clone();
    walk::file(reader, Entry { place: &place, sort: Sort::Objects, modified, prefix: Some("") }, size, &mut haul);
    haul.settle()?;
    Ok(haul)
}
