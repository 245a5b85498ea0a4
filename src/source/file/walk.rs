//! Walks one `--from` path through folders, archives and compressed files. Nothing is unpacked to disk.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;
use tracing::debug;

use super::error::ErrorKind;
use super::layout::{self, FileType};
use super::limits::{MAX_ARCHIVE_BYTES, MAX_DEPTH, MAX_FILE_BYTES, MAX_OBJECT_BYTES};
use super::loaded::LoadedPath;
use super::parsed::ParsedFile;
use super::text;
use crate::model::Time;
use crate::platform::FileRole;

/// The size of the headers of one entry in an archive, including a long name.
const MAX_HEADER_BYTES: u64 = 1 << 20;
const TAR_BLOCK: u64 = 512;

const SKIPPED_BY_NAME: &str = "its name or folder is not one that holds objects";
const ARCHIVE_TOO_LARGE: ErrorKind = ErrorKind::TooLarge { what: "an unpacked archive", bytes: MAX_ARCHIVE_BYTES };
const NESTED_ARCHIVE: ErrorKind = ErrorKind::Incomplete("an archive in an archive is not opened; unpack the outer one");
const LINK: ErrorKind = ErrorKind::Incomplete("a link in an archive is not followed; unpack the archive");

/// Reports the length of each read.
pub struct ProgressReader<'a, R> {
    pub reader: R,
    pub report: &'a mut dyn FnMut(u64),
}

impl<R: Read> Read for ProgressReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        (self.report)(count as u64);
        Ok(count)
    }
}

/// One file, on disk or in an archive.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub path: &'a str,
    pub file_type: FileType,
    pub modified: Option<Time>,
    /// If it is an archive, the paths of its files start with this. It is `None` inside another archive.
    pub prefix: Option<&'a str>,
}

pub fn modified(metadata: &fs::Metadata) -> Option<Time> {
    let since_epoch = metadata.modified().ok().filter(|_| metadata.is_file())?.duration_since(std::time::UNIX_EPOCH);
    Some(Time::from_unix(since_epoch.ok()?.as_secs().try_into().ok()?))
}

pub fn folder(disk_path: &Path, report: &mut dyn FnMut(u64), loaded: &mut LoadedPath) -> io::Result<()> {
    Walk { loaded, report, visited: HashSet::new() }.folder(disk_path, "", false)
}

struct Walk<'a> {
    loaded: &'a mut LoadedPath,
    report: &'a mut dyn FnMut(u64),
    /// The folders seen so far, because symbolic links can form a loop.
    visited: HashSet<PathBuf>,
}

impl Walk<'_> {
    /// `prefix` is empty, or ends with `/`.
    fn folder(&mut self, disk_path: &Path, prefix: &str, in_dump: bool) -> io::Result<()> {
        if prefix.matches('/').count() > MAX_DEPTH {
            return Err(io::Error::other(ErrorKind::TooDeep));
        }
        if !self.visited.insert(disk_path.canonicalize()?) {
            return Ok(());
        }
        let mut names = fs::read_dir(disk_path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        let in_dump = in_dump || names.iter().any(|name| layout::dump_root(&name.to_string_lossy()).is_some());
        for name in names {
            let path = format!("{prefix}{}", name.to_string_lossy());
            if let Err(error) = self.child(&disk_path.join(name), &path, in_dump) {
                self.loaded.fail(&path, error.into(), true);
            }
        }
        Ok(())
    }

    fn child(&mut self, disk_path: &Path, path: &str, in_dump: bool) -> io::Result<()> {
        if disk_path.is_dir() {
            if layout::is_skipped(path) {
                debug!(path, "skipping a folder that is hidden, or holds a dump's logs or secrets");
                return Ok(());
            }
            return self.folder(disk_path, &format!("{path}/"), in_dump);
        }
        let file_type = layout::file_type(path);
        let skip_cause = match file_type {
            FileType::Skipped => Some(SKIPPED_BY_NAME),
            FileType::Archive if in_dump => Some("an archive in a dump shows the same cluster at another time"),
            FileType::MaybeObjects | FileType::Markdown if !disk_path.is_file() => Some("it is not a regular file"),
            _ => None,
        };
        if let Some(cause) = skip_cause {
            debug!(path, cause, "skipping a file");
            return Ok(());
        }
        let metadata = fs::metadata(disk_path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is a pipe or a device; give it its own --from"));
        }
        let entry = Entry { path, file_type, modified: modified(&metadata), prefix: Some(&format!("{path}/")) };
        let mut reader = ProgressReader { reader: File::open(disk_path)?, report: self.report };
        file(&mut reader, entry, metadata.len(), self.loaded);
        Ok(())
    }
}

/// Reads a file, and detects gzip and tar by content because standard input has no name. `size` is 0 if unknown.
pub fn file(reader: &mut dyn Read, entry: Entry, size: u64, loaded: &mut LoadedPath) {
    if let Err(error) = unpack(reader, entry, size, loaded) {
        loaded.fail(entry.path, error.into(), matches!(entry.file_type, FileType::Objects | FileType::Archive));
    }
}

fn unpack(reader: &mut dyn Read, entry: Entry, size: u64, loaded: &mut LoadedPath) -> io::Result<()> {
    let mut reader = peek(reader)?;
    let mut unpacked;
    if head(&reader).starts_with(&[0x1f, 0x8b]) {
        unpacked = MultiGzDecoder::new(reader);
        reader = peek(&mut unpacked)?;
    }
    let is_tar = head(&reader).get(257..262) == Some(b"ustar");
    let other_archives: [&[u8]; 4] = [b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9"];
    let role = layout::role(entry.path);
    if let Some(FileRole::Info(parse)) = role {
        let mut content = Vec::new();
        reader.take(MAX_OBJECT_BYTES).read_to_end(&mut content)?;
        loaded.add_info(entry.path, &parse(&content));
        return Ok(());
    }
    match entry.prefix {
        Some(prefix) if is_tar => archive(&mut BufReader::new(reader), prefix, loaded)?,
        None if is_tar => loaded.fail(entry.path, NESTED_ARCHIVE, false),
        _ if other_archives.iter().any(|magic| head(&reader).starts_with(magic)) => {
            return Err(io::Error::other("only tar and gzip are opened; unpack it, and pass the folder"));
        }
        _ if size > MAX_FILE_BYTES => return Err(io::Error::other(ErrorKind::FILE_TOO_LARGE)),
        _ => {
            let restore = if let Some(FileRole::Altered(restore)) = role { Some(restore) } else { None };
            let mut parsed = ParsedFile { path: entry.path.into(), restore, ..ParsedFile::default() };
            text::read(reader, &mut parsed);
            loaded.add(parsed, entry.file_type, entry.modified);
        }
    }
    Ok(())
}

/// A reader whose first block has been read ahead.
type Peeked<'a> = io::Chain<Cursor<Vec<u8>>, &'a mut dyn Read>;

fn peek(reader: &mut dyn Read) -> io::Result<Peeked<'_>> {
    let mut head = Vec::new();
    reader.take(TAR_BLOCK).read_to_end(&mut head)?;
    Ok(Cursor::new(head).chain(reader))
}

fn head<'a>(reader: &'a Peeked) -> &'a [u8] {
    reader.get_ref().0.get_ref()
}

/// The bytes of a tar archive. A complete one ends with a marker, so running out of bytes means that it is cut off.
struct TarInput<'a> {
    reader: &'a mut dyn Read,
    budget: &'a Cell<u64>,
}

impl Read for TarInput<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let too_large =
            || io::Error::other(ErrorKind::TooLarge { what: "an archive's header", bytes: MAX_HEADER_BYTES });
        self.budget.set(self.budget.get().checked_sub(count as u64).ok_or_else(too_large)?);
        if count == 0 && !buffer.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(count) }
    }
}

fn archive(reader: &mut dyn Read, prefix: &str, loaded: &mut LoadedPath) -> io::Result<()> {
    let budget = Cell::new(MAX_HEADER_BYTES);
    let mut tar = tar::Archive::new(TarInput { reader, budget: &budget });
    let mut total = 0_u64;
    for member in tar.entries()? {
        let mut member = member.map_err(|error| match ErrorKind::from(error) {
            ErrorKind::Io(error) => io::Error::other(ErrorKind::Archive(error)),
            kind => io::Error::other(kind),
        })?;
        let size = member.size();
        total = total.saturating_add(size).saturating_add(TAR_BLOCK);
        if total > MAX_ARCHIVE_BYTES {
            return Err(io::Error::other(ARCHIVE_TOO_LARGE));
        }
        budget.set(size + MAX_HEADER_BYTES);
        let name = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let parts: Vec<_> = name.split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part)).collect();
        let path = format!("{prefix}{}", parts.join("/"));
        let (file_type, kind) = (layout::file_type(&path), member.header().entry_type());
        if file_type == FileType::Objects && size > MAX_FILE_BYTES {
            return Err(io::Error::other(ErrorKind::FILE_TOO_LARGE));
        }
        if file_type != FileType::Skipped && (kind.is_file() || kind.is_gnu_sparse()) {
            let modified =
                member.header().mtime().ok().and_then(|seconds| seconds.try_into().ok()).map(Time::from_unix);
            file(&mut member, Entry { path: &path, file_type, modified, prefix: None }, size, loaded);
        } else if file_type == FileType::Objects && (kind.is_symlink() || kind.is_hard_link()) {
            loaded.fail(&path, LINK, false);
        } else if kind.is_file() {
            debug!(path, cause = SKIPPED_BY_NAME, "skipping a file");
        }
        io::copy(&mut member, &mut io::sink())?;
        budget.set(MAX_HEADER_BYTES);
    }
    // Reading on to the end verifies gzip's checksum.
    io::copy(&mut tar.into_inner().reader.take(MAX_HEADER_BYTES), &mut io::sink()).map(drop)
}
