//! Reads the YAML and JSON documents of one file, up to its first error.

use std::cell::RefCell;
use std::io::Read;

use super::document::Format;
use super::error::{ErrorKind, FileError};
use super::filter::{self, Section};
use super::parsed::ParsedFile;
use super::reader::LineReader;
use super::{json, yaml};

/// How far to look for the first key of a document that starts with a bracket.
const MAX_LOOKAHEAD_BYTES: usize = 1024;

pub fn read(bytes: impl Read, parsed: &mut ParsedFile) {
    let reader = RefCell::new(LineReader::new(bytes));
    let result = read_documents(&reader, parsed);
    let LineReader { filter, error, at_line_start, .. } = reader.into_inner();
    // When the reader fails, the parser's error is only a consequence.
    let error = error.or(result.err());
    let is_damaged = error.as_ref().is_some_and(|error| !error.kind.is_wrong_type());
    parsed.is_kubernetes |= filter.has_object && is_damaged || filter.kubectl_error.is_some();
    parsed.may_be_cut_off &= !at_line_start;
    let refused = ErrorKind::Incomplete("kubectl reported an error in place of objects; fix that and save it again");
    parsed.error = filter.kubectl_error.map(|line| refused.at(line)).or(error);
}

fn read_documents(reader: &RefCell<LineReader>, parsed: &mut ParsedFile) -> Result<(), FileError> {
    let mut is_empty = true;
    loop {
        let Some(format) = find_document(&mut reader.borrow_mut()) else { break };
        (is_empty, parsed.may_be_cut_off) = (false, false);
        match format {
            Format::Json => json::read(&mut reader.borrow_mut(), parsed)?,
            Format::Yaml => yaml::read(reader, parsed)?,
        }
        parsed.may_be_cut_off &= reader.borrow_mut().peek().is_empty();
    }
    let filter = &reader.borrow().filter;
    parsed.is_kubernetes |= filter.has_empty_result;
    match filter.section {
        Section::Table => Err(ErrorKind::Table.into()),
        _ if is_empty && !filter.has_empty_result => Err(ErrorKind::NoObjects.into()),
        _ => Ok(()),
    }
}

/// Skips to the start of the next document. Returns `None` at the end of the file.
fn find_document(reader: &mut LineReader) -> Option<Format> {
    reader.begin_object();
    loop {
        let at_line_start = reader.at_line_start;
        let length = match reader.peek() {
            "" => return None,
            text if at_line_start && filter::is_document_marker(text) => "---".len(),
            // JSON often ends without a line break, so a prompt can follow it on the same line.
            text if filter::is_blank(text) || !at_line_start && filter::is_noise(text) => text.len(),
            _ => return Some(detect_format(reader)),
        };
        reader.consume(length);
    }
}

/// JSON quotes its first key, unlike the YAML in braces that `kubectl -o kyaml` writes.
fn detect_format(reader: &mut LineReader) -> Format {
    loop {
        let text = reader.peek();
        let start: Vec<_> = text.bytes().filter(|byte| !byte.is_ascii_whitespace()).take(3).collect();
        let may_read_more = text.len() < MAX_LOOKAHEAD_BYTES;
        match start[..] {
            [b'{' | b'['] | [b'[', b'{'] if may_read_more && reader.read_more() => {}
            [b'{' | b'['] | [b'[', b'{'] | [b'{', b'"' | b'}', ..] | [b'[', b'{', b'"' | b'}'] | [b'[', b']', ..] => {
                return Format::Json;
            }
            _ => return Format::Yaml,
        }
    }
}
