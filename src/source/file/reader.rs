//! Reads a file as filtered lines of text, and enforces the size limits.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::error::{ErrorKind, FileError};
use super::filter::Filter;
use super::limits::{MAX_BUFFERED_BYTES, MAX_FILE_BYTES, MAX_OBJECT_BYTES};

/// A longer line is handed on in chunks of this size, so that a JSON list on a single line streams too.
const CHUNK_BYTES: usize = 64 * 1024;

/// Every line ends in `\n`, whatever the file uses. A line that the filter drops is empty, so line numbers stay right.
#[derive(Default)]
pub struct LineReader<'a> {
    /// This is `None` once the input has ended or failed.
    input: Option<Box<dyn Read + 'a>>,
    /// A failed read is reported only after the text that came before it.
    input_error: Option<io::Error>,
    decoded: Vec<u8>,
    decoded_position: usize,
    is_mid_line: bool,
    is_dropping_line: bool,
    filtered: String,
    filtered_position: usize,
    lines_read: usize,
    bytes_read: u64,
    object_start: u64,
    object_limit: u64,
    pub filter: Filter,
    /// The number of the line that [`Self::peek`] starts in.
    pub line: usize,
    pub at_line_start: bool,
    /// If this is set, the text ended early.
    pub error: Option<FileError>,
}

impl<'a> LineReader<'a> {
    pub fn new(bytes: impl Read + 'a) -> Self {
        let text = DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes);
        let mut reader = Self { input: Some(Box::new(text)), line: 1, at_line_start: true, ..Self::default() };
        reader.begin_object();
        reader.fill();
        reader.filter = Filter::new(reader.decoded.utf8_chunks().next().map_or("", |chunk| chunk.valid()));
        reader
    }

    /// Returns the text that has not been consumed yet, which is empty only at the end of the file.
    pub fn peek(&mut self) -> &str {
        while self.filtered_position == self.filtered.len() && self.read_more() {}
        &self.filtered[self.filtered_position..]
    }

    pub fn consume(&mut self, length: usize) {
        let text = &self.filtered[self.filtered_position..][..length];
        self.line += text.matches('\n').count();
        self.at_line_start = text.ends_with('\n');
        self.filtered_position += length;
    }

    /// Adds the next line to what [`Self::peek`] returns. Returns false at the end of the file.
    pub fn read_more(&mut self) -> bool {
        self.error.is_none()
            && self.read_chunk().unwrap_or_else(|kind| {
                self.error = Some(kind.at(self.lines_read.max(1)));
                false
            })
    }

    /// Starts to count the size of a new object.
    pub fn begin_object(&mut self) {
        (self.object_start, self.object_limit) = (self.bytes_read, MAX_OBJECT_BYTES);
    }

    /// Raises the limit for the current object, because a saved snapshot is one object however large its fleet is.
    pub fn allow_snapshot(&mut self) {
        self.object_limit = MAX_BUFFERED_BYTES;
    }

    /// Returns the number of the last line that anything was consumed from.
    pub fn last_line(&self) -> usize {
        (self.line - usize::from(self.at_line_start)).max(1)
    }

    /// Keeps more than a chunk decoded, so that a chunk never has to end inside a character or a CRLF.
    fn fill(&mut self) {
        let Some(input) = &mut self.input else { return };
        if self.decoded.len() - self.decoded_position < 2 * CHUNK_BYTES {
            self.decoded.drain(..std::mem::take(&mut self.decoded_position));
            match input.take(4 * CHUNK_BYTES as u64).read_to_end(&mut self.decoded) {
                Ok(length) if length == 4 * CHUNK_BYTES => {}
                result => (self.input, self.input_error) = (None, result.err()),
            }
        }
    }

    fn read_chunk(&mut self) -> Result<bool, ErrorKind> {
        self.fill();
        let rest = &self.decoded[self.decoded_position..];
        if rest.is_empty() {
            return self.input_error.take().map_or(Ok(false), |error| Err(error.into()));
        }
        let window = &rest[..rest.len().min(CHUNK_BYTES)];
        let mut length = window.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(window.len());
        while rest.get(length).is_some_and(|byte| matches!(byte, 0x80..0xc0)) {
            length += 1;
        }
        let line_break = match rest[length..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => 0,
        };
        let starts_line = !std::mem::replace(&mut self.is_mid_line, line_break == 0);
        self.lines_read += usize::from(starts_line);
        self.decoded_position += length + line_break;
        self.bytes_read += (length + line_break) as u64;
        if self.bytes_read - self.object_start > self.object_limit {
            return Err(ErrorKind::TooLarge { what: "one object", bytes: self.object_limit });
        }
        if self.bytes_read > MAX_FILE_BYTES {
            return Err(ErrorKind::FILE_TOO_LARGE);
        }
        let mut chunk = str::from_utf8(&rest[..length]).map_err(io::Error::other)?;
        // The YAML parser would take a NUL for the end of the file.
        if chunk.contains('\0') {
            return Err(self.filter.binary_error());
        }
        self.filtered.drain(..std::mem::take(&mut self.filtered_position));
        if starts_line {
            let kept = self.filter.apply(chunk, self.lines_read, &rest[length..])?;
            (chunk, self.is_dropping_line) = (kept.unwrap_or("\n"), kept.is_none());
        } else if self.is_dropping_line {
            return Ok(true);
        }
        self.filtered.push_str(chunk);
        if line_break > 0 && !self.is_dropping_line {
            self.filtered.push('\n');
        }
        Ok(true)
    }
}
