//! Goes through one `--from` path: folders, archives and compressed files. Nothing is unpacked to disk.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader, Cursor, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use super::fault::{ARCHIVE_BYTES, Cause, DEPTH, FILE_BYTES};
use super::layout::{self, FileType};
use super::loaded::LoadedPath;
use super::parsed::ParsedFile;
use super::text;
use crate::model::Time;

/// The headers of one entry of an archive, with a long name.
const HEADER_BYTES: u64 = 1 << 20;
const TAR_BLOCK: u64 = 512;

/// Reports each read.
pub struct Counted<'a, R> {
    pub reader: R,
    pub report: &'a mut dyn FnMut(u64),
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        (self.report)(count as u64);
        Ok(count)
    }
}

/// One file, on disk or in an archive.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub place: &'a str,
    pub file_type: FileType,
    pub modified: Option<Time>,
    /// What the places of its files begin with, if it is an archive. `None` inside another archive.
    pub prefix: Option<&'a str>,
}

pub fn modified(metadata: &fs::Metadata) -> Option<Time> {
    let since_epoch = metadata.modified().ok().filter(|_| metadata.is_file())?.duration_since(std::time::UNIX_EPOCH);
    Some(Time::from_unix(since_epoch.ok()?.as_secs().try_into().ok()?))
}

pub fn folder(path: &Path, report: &mut dyn FnMut(u64), loaded: &mut LoadedPath) -> io::Result<()> {
    Walk { loaded, report, visited: HashSet::new() }.folder(path, "", false)
}

struct Walk<'a> {
    loaded: &'a mut LoadedPath,
    report: &'a mut dyn FnMut(u64),
    /// Links may lead in circles.
    visited: HashSet<PathBuf>,
}

impl Walk<'_> {
    /// `prefix` is empty, or ends with `/`.
    fn folder(&mut self, path: &Path, prefix: &str, in_dump: bool) -> io::Result<()> {
        if prefix.matches('/').count() > DEPTH {
            return Err(io::Error::other(Cause::TooDeep));
        }
        if !self.visited.insert(path.canonicalize()?) {
            return Ok(());
        }
        let mut names = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        let in_dump = in_dump || names.iter().any(|name| layout::dump_of(&name.to_string_lossy()).is_some());
        for name in names {
            let place = format!("{prefix}{}", name.to_string_lossy());
            if let Err(error) = self.child(&path.join(name), &place, in_dump) {
                self.loaded.fail(&place, error.into(), true);
            }
        }
        Ok(())
    }

    fn child(&mut self, path: &Path, place: &str, in_dump: bool) -> io::Result<()> {
        if path.is_dir() {
            return if layout::is_skipped(place) { Ok(()) } else { self.folder(path, &format!("{place}/"), in_dump) };
        }
        let file_type = layout::file_type(place);
        let is_skipped = match file_type {
            FileType::Skipped => true,
            // A must-gather carries the Insights operator's archives, which describe the same cluster at other times.
            FileType::Archive => in_dump,
            FileType::MaybeObjects => !path.is_file(),
            FileType::Objects | FileType::Timestamp => false,
        };
        if is_skipped {
            return Ok(());
        }
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is a pipe or a device; give it its own --from"));
        }
        let entry = Entry { place, file_type, modified: modified(&metadata), prefix: Some(&format!("{place}/")) };
        let mut reader = Counted { reader: File::open(path)?, report: self.report };
        file(&mut reader, entry, metadata.len(), self.loaded);
        Ok(())
    }
}

/// Tells compression and archives by their content, since standard input has no name. `size` is 0 if unknown.
pub fn file(reader: &mut dyn Read, entry: Entry, size: u64, loaded: &mut LoadedPath) {
    if let Err(error) = unwrap_file(reader, entry, size, loaded) {
        loaded.fail(entry.place, error.into(), entry.file_type != FileType::MaybeObjects);
    }
}

fn unwrap_file(reader: &mut dyn Read, entry: Entry, size: u64, loaded: &mut LoadedPath) -> io::Result<()> {
    let mut reader = glance(reader)?;
    let mut unpacked;
    if head(&reader).starts_with(&[0x1f, 0x8b]) {
        unpacked = MultiGzDecoder::new(reader);
        reader = glance(&mut unpacked)?;
    }
    let is_tar = head(&reader).get(257..262) == Some(b"ustar");
    let other_archives: [&[u8]; 4] = [b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh9"];
    match entry.prefix {
        _ if entry.file_type == FileType::Timestamp => loaded.stamp(head(&reader)),
        Some(prefix) if is_tar => archive(&mut BufReader::new(reader), prefix, loaded)?,
        None if is_tar => {
            loaded.fail(
                entry.place,
                Cause::Incomplete("an archive in an archive is not opened; unpack the outer one"),
                false,
            );
        }
        _ if other_archives.iter().any(|magic| head(&reader).starts_with(magic)) => {
            return Err(io::Error::other("only tar and gzip are opened; unpack it, and pass the folder"));
        }
        _ if size > FILE_BYTES => {
            return Err(io::Error::other(Cause::FILE_TOO_LARGE));
        }
        _ => {
            let mut parsed = ParsedFile::new(entry.place);
            text::read(reader, &mut parsed);
            loaded.add(parsed, entry.file_type, entry.modified);
        }
    }
    Ok(())
}

/// A reader whose first block has been read ahead.
type Glanced<'a> = io::Chain<Cursor<Vec<u8>>, &'a mut dyn Read>;

fn glance(reader: &mut dyn Read) -> io::Result<Glanced<'_>> {
    let mut head = Vec::new();
    reader.take(TAR_BLOCK).read_to_end(&mut head)?;
    Ok(Cursor::new(head).chain(reader))
}

fn head<'a>(reader: &'a Glanced) -> &'a [u8] {
    reader.get_ref().0.get_ref()
}

/// The stream under an archive. A whole one ends with a marker, so running out of bytes means that it is cut off.
struct Tarball<'a> {
    reader: &'a mut dyn Read,
    allowed: &'a Cell<u64>,
}

impl Read for Tarball<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.read(buffer)?;
        let too_large = || io::Error::other(Cause::TooLarge { what: "an archive's header", bytes: HEADER_BYTES });
        self.allowed.set(self.allowed.get().checked_sub(count as u64).ok_or_else(too_large)?);
        if count == 0 && !buffer.is_empty() { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(count) }
    }
}

fn archive(reader: &mut dyn Read, prefix: &str, loaded: &mut LoadedPath) -> io::Result<()> {
    let allowed = Cell::new(HEADER_BYTES);
    let mut tar = tar::Archive::new(Tarball { reader, allowed: &allowed });
    let mut total = 0_u64;
    for member in tar.entries()? {
        // The crate's own messages quote the bytes that it took for a header.
        let mut member = member.map_err(|error| match Cause::from(error) {
            Cause::Unreadable(_) => io::Error::other(Cause::malformed("the archive is damaged")),
            cause => io::Error::other(cause),
        })?;
        let size = member.size();
        total = total.saturating_add(size).saturating_add(TAR_BLOCK);
        if total > ARCHIVE_BYTES {
            return Err(io::Error::other(Cause::TooLarge { what: "an unpacked archive", bytes: ARCHIVE_BYTES }));
        }
        allowed.set(size + HEADER_BYTES);
        let path = String::from_utf8_lossy(&member.path_bytes()).into_owned();
        let parts: Vec<_> = path.split(['/', '\\']).filter(|part| !["", ".", ".."].contains(part)).collect();
        let place = format!("{prefix}{}", parts.join("/"));
        let (file_type, kind) = (layout::file_type(&place), member.header().entry_type());
        if file_type == FileType::Objects && size > FILE_BYTES {
            return Err(io::Error::other(Cause::FILE_TOO_LARGE));
        }
        if file_type != FileType::Skipped && (kind.is_file() || kind.is_gnu_sparse()) {
            let modified =
                member.header().mtime().ok().and_then(|seconds| seconds.try_into().ok()).map(Time::from_unix);
            file(&mut member, Entry { place: &place, file_type, modified, prefix: None }, size, loaded);
        } else if file_type == FileType::Objects && (kind.is_symlink() || kind.is_hard_link()) {
            loaded.fail(&place, Cause::Incomplete("a link in an archive is not followed; unpack the archive"), false);
        }
        io::copy(&mut member, &mut io::sink())?;
        allowed.set(HEADER_BYTES);
    }
    // gzip's checksum comes last.
    io::copy(&mut tar.into_inner().reader.take(HEADER_BYTES), &mut io::sink()).map(drop)
}
