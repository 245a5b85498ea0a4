//! Reads one JSON document, one list item at a time.

use super::document::{Document, Format};
use super::error::{ErrorKind, FileError};
use super::fields::count_line_breaks;
use super::limits::MAX_DEPTH;
use super::parsed::ParsedFile;
use super::reader::LineReader;
use crate::source::splitter::{Event, SplitError, Splitter};

pub fn read(reader: &mut LineReader, parsed: &mut ParsedFile) -> Result<(), FileError> {
    let first_line = reader.line;
    let mut document = Document::new(parsed, Format::Json, first_line);
    let mut splitter = Splitter::new(MAX_DEPTH);
    let mut items_line = usize::MAX;
    loop {
        let (length, event) = match reader.peek() {
            "" => return Err(ErrorKind::CutOff("the JSON ends in the middle of a value").at(reader.last_line())),
            text => splitter.push(text.as_bytes()).map_err(|error| match error {
                SplitError::TooDeep => ErrorKind::TooDeep.at(reader.line),
                error => ErrorKind::Split(error).at(reader.line),
            })?,
        };
        reader.consume(length);
        match event {
            Some(Event::ArrayStart) if splitter.key() == b"items" => {
                items_line = reader.line;
                document.begin_items(splitter.envelope());
            }
            Some(Event::ArrayStart) if splitter.key() == b"clusters" => reader.allow_snapshot(),
            Some(Event::Item) => {
                document.item(splitter.item(), reader.line - count_line_breaks(splitter.item()))?;
                reader.begin_object();
            }
            Some(Event::End) => break,
            Some(Event::ArrayStart) | None => {}
        }
    }
    document.finish(splitter.envelope()).map_err(|mut error| {
        // The envelope lacks the items' lines, so a syntax error below them is further down in the file.
        if let (ErrorKind::Json(_), Some(line)) = (&error.kind, error.line.as_mut().filter(|it| **it > items_line)) {
            *line += reader.line - first_line - count_line_breaks(splitter.envelope());
        }
        error
    })
}
