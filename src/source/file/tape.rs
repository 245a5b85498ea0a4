//! A file as UTF-8 with lookahead, a line count, and a budget that keeps any one object from filling memory.

use std::io::{ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::fault::{Cause, FILE_BYTES, Fault, HELD_BYTES, OBJECT_BYTES};

const CHUNK: usize = 16 * 1024;
/// Enough to tell what a line is.
const GLANCE: usize = 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Tape<'a> {
    /// `None` once it has ended or failed.
    reader: Option<Box<dyn Read + 'a>>,
    /// Reported only when all that came before it has been taken.
    failure: Option<Cause>,
    buffer: Vec<u8>,
    start: usize,
    taken: u64,
    /// Where the present object began, and how large it may be.
    allowance: (u64, u64),
    pub line: usize,
    pub at_line_start: bool,
}

impl<'a> Tape<'a> {
    pub fn new(bytes: impl Read + 'a) -> Self {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Self {
            reader: Some(Box::new(text)),
            failure: None,
            buffer: Vec::new(),
            start: 0,
            taken: 0,
            allowance: (0, OBJECT_BYTES),
            line: 1,
            at_line_start: true,
        }
    }

    /// At least a glance at what comes next, unless the file ends sooner. Empty at its end.
    pub fn peek(&mut self) -> Result<&[u8], Fault> {
        while self.buffer.len() - self.start < GLANCE
            && let Some(reader) = &mut self.reader
        {
            self.buffer.drain(..std::mem::take(&mut self.start));
            let filled = self.buffer.len();
            self.buffer.extend_from_slice(&[0; CHUNK]);
            let outcome = reader.read(&mut self.buffer[filled..]);
            self.buffer.truncate(filled + outcome.as_ref().unwrap_or(&0));
            match outcome {
                Ok(0) => self.reader = None,
                Err(error) if error.kind() != ErrorKind::Interrupted => {
                    (self.reader, self.failure) = (None, Some(error.into()));
                }
                _ => {}
            }
        }
        match self.failure.take_if(|_| self.start == self.buffer.len()) {
            Some(cause) => Err(cause.at(self.line)),
            None => Ok(&self.buffer[self.start..]),
        }
    }

    /// The beginning of the next line, without its break. `None` at the end of the file.
    pub fn peek_line(&mut self) -> Result<Option<&[u8]>, Fault> {
        // Files that were joined with `cat` each bring their mark.
        if self.peek()?.starts_with(BYTE_ORDER_MARK) {
            self.start += BYTE_ORDER_MARK.len();
        }
        let ahead = self.peek()?;
        let line = ahead[..ahead.len().min(GLANCE)].split(|&byte| byte == b'\n').next();
        Ok(line.filter(|_| !ahead.is_empty()).map(<[u8]>::trim_ascii_end))
    }

    /// Moves `count` of the bytes that were peeked at to `out`.
    pub fn take(&mut self, count: usize, out: &mut Vec<u8>) -> Result<(), Fault> {
        let bytes = &self.buffer[self.start..self.start + count];
        let (began, allowed) = self.allowance;
        self.taken += count as u64;
        if self.taken - began > allowed {
            return Err(Cause::TooLarge { what: "one object", bytes: allowed }.at(self.line));
        }
        if self.taken > FILE_BYTES {
            return Err(Cause::FILE_TOO_LARGE.at(self.line));
        }
        out.extend_from_slice(bytes);
        self.line += bytes.split(|&byte| byte == b'\n').count() - 1;
        self.at_line_start = bytes.last().map_or(self.at_line_start, |&last| last == b'\n');
        self.start += count;
        Ok(())
    }

    /// The rest of the line with its break.
    pub fn take_line(&mut self) -> Result<Vec<u8>, Fault> {
        let mut line = Vec::new();
        loop {
            let ahead = self.peek()?;
            let end = ahead.iter().position(|&byte| byte == b'\n');
            let count = end.map_or(ahead.len(), |end| end + 1);
            self.take(count, &mut line)?;
            if end.is_some() || count == 0 {
                return Ok(line);
            }
        }
    }

    /// Undoes the latest [`Self::take_line`].
    pub fn put_back(&mut self, line: &[u8]) {
        self.buffer.splice(..std::mem::take(&mut self.start), line.iter().copied());
        self.line -= usize::from(line.ends_with(b"\n"));
        self.at_line_start = true;
    }

    /// Starts the budget of a new object.
    pub fn begin_object(&mut self) {
        self.allowance = (self.taken, OBJECT_BYTES);
    }

    /// A saved snapshot is one object however many clusters it holds.
    pub fn allow_snapshot(&mut self) {
        self.allowance.1 = HELD_BYTES;
    }

    /// The last line that anything was taken from.
    pub fn last_line(&self) -> usize {
        (self.line - usize::from(self.at_line_start)).max(1)
    }
}
