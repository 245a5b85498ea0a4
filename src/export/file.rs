//! Saves an export to a path, and keeps the owner, permissions and links of an existing file.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::write;
use crate::model::{ExportFormat, Snapshot};

/// Linux gives up on a chain of symbolic links at this length too.
const MAX_LINKS: usize = 40;

/// Writes an export to `path`, appending if it is a pipe or a device. A regular file is replaced atomically, unless
/// that would change its owner or break a hard link.
pub fn save(format: ExportFormat, snapshot: &Snapshot, path: &Path) -> Result<()> {
    let save = || match open_stream(path)? {
        Some(mut stream) => write(format, snapshot, &mut stream),
        None => replace(format, snapshot, &follow_links(path)?),
    };
    save().with_context(|| format!("cannot write {}", path.display()))
}

/// The device and inode, which are equal for any two names of one file.
pub fn file_id(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// Opens a device, a pipe, or a file that this process was given as a descriptor. Returns `None` for any other path.
fn open_stream(path: &Path) -> io::Result<Option<File>> {
    let Ok(target) = path.metadata() else { return Ok(None) };
    // Reopening stdout or stderr would not advance the file offset that the shell shares, so their descriptor is used.
    for descriptor in [io::stdout().as_fd(), io::stderr().as_fd()] {
        let stream = File::from(descriptor.try_clone_to_owned()?);
        if file_id(&stream.metadata()?) == file_id(&target) {
            return Ok(Some(stream));
        }
    }
    let is_stream = !target.is_file() || path.starts_with("/dev/fd") || path.starts_with("/proc");
    is_stream.then(|| File::options().append(true).open(path)).transpose()
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = path.read_link() else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    anyhow::bail!("its symbolic links form a loop")
}

fn replace(format: ExportFormat, snapshot: &Snapshot, path: &Path) -> Result<()> {
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());
    let create = || tempfile::Builder::new().prefix(".fleetwatch-").make_in(folder, |name| File::create_new(name));
    let Ok(old) = path.metadata() else { return write_and_rename(format, snapshot, create()?, path) };

    // A rename would succeed without write permission on the file, so the permission is checked by opening it.
    ensure!(!old.permissions().readonly(), "it is read-only; make it writable or choose another name");
    let mut file = File::options().write(true).open(path)?;
    let create_alike = || -> io::Result<_> {
        let temporary = create()?;
        fchown(&temporary, Some(old.uid()), Some(old.gid()))?;
        temporary.as_file().set_permissions(old.permissions())?;
        Ok(temporary)
    };
    if old.nlink() == 1
        && let Ok(temporary) = create_alike()
    {
        return write_and_rename(format, snapshot, temporary, path);
    }
    let mut contents = Vec::new();
    write(format, snapshot, &mut contents)?;
    file.write_all(&contents)?;
    file.set_len(contents.len() as u64)?;
    Ok(file.sync_all()?)
}

fn write_and_rename(
    format: ExportFormat,
    snapshot: &Snapshot,
    mut temporary: NamedTempFile,
    path: &Path,
) -> Result<()> {
    write(format, snapshot, temporary.as_file_mut())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}
