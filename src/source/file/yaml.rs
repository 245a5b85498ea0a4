//! Transcodes YAML to JSON from the parser's events, one list item at a time, so that a list of any length streams.
//!
//! An untyped serde-saphyr would read `1.30` as 1.3, and would refuse or drop kubectl's outputs that were appended to
//! one file, because they form one map with repeated keys.

use std::cell::RefCell;
use std::collections::BTreeMap;

use granit_parser::{Event, FallibleBufferedInput, Parser, ScalarStyle, ScanError, Tag};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::value::RawValue;

use super::document::{Document, Format};
use super::error::{ErrorKind, FileError};
use super::fields::write_string;
use super::limits::{MAX_ALIAS_BYTES, MAX_DEPTH};
use super::parsed::ParsedFile;
use super::reader::LineReader;
use super::{filter, scalar};

const NO_BREAK_SPACE: char = '\u{a0}';

/// Reads up to the next document marker, since JSON may follow it.
pub fn read(reader: &RefCell<LineReader>, parsed: &mut ParsedFile) -> Result<(), FileError> {
    let line = reader.borrow().line;
    let options = granit_parser::options! { emit_comments: false };
    let parser =
        Parser::new_from_fallible_iter_with_options(Chars { reader, line: String::new(), position: 0 }, options);
    let (anchors, alias_bytes) = (FxHashMap::default(), parsed.alias_bytes);
    let mut transcoder = Transcoder { reader, parser, first_line: line, line, anchors, alias_bytes };
    transcoder.documents(parsed)?;
    parsed.alias_bytes = transcoder.alias_bytes;
    Ok(())
}

/// The parser's input. It shares the reader with the transcoder, which resets the size limit for each object.
struct Chars<'a, 'r> {
    reader: &'a RefCell<LineReader<'r>>,
    line: String,
    position: usize,
}

impl Iterator for Chars<'_, '_> {
    type Item = Result<char, granit_parser::ErrorKind>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.position == self.line.len() {
            let mut reader = self.reader.borrow_mut();
            if reader.at_line_start && filter::is_document_marker(reader.peek()) {
                return None;
            }
            if reader.peek().is_empty() {
                return reader.error.is_some().then_some(Err(granit_parser::ErrorKind::UnexpectedEof));
            }
            reader.peek().clone_into(&mut self.line);
            reader.consume(self.line.len());
            self.position = 0;
        }
        let character = self.line[self.position..].chars().next()?;
        self.position += character.len_utf8();
        Some(Ok(character))
    }
}

/// A list item as JSON, and the line that it starts on.
type Item = (Vec<u8>, usize);

/// The position of a node in its object.
#[derive(Clone, Copy, Default)]
struct Position<'k> {
    key: &'k str,
    parent_key: &'k str,
    depth: usize,
}

/// A JSON object that is being written.
#[derive(Default)]
struct Map {
    keys: FxHashSet<String>,
    /// The value of `<<`, whose fields fill in for those that the map does not have itself.
    merged: Option<Vec<u8>>,
}

struct Transcoder<'a, 'r> {
    reader: &'a RefCell<LineReader<'r>>,
    parser: Parser<'static, FallibleBufferedInput<Chars<'a, 'r>>>,
    first_line: usize,
    /// The line of the latest event.
    line: usize,
    anchors: FxHashMap<usize, Vec<u8>>,
    alias_bytes: u64,
}

impl Transcoder<'_, '_> {
    fn next(&mut self) -> Result<Event<'static>, FileError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = self.first_line + span.start.line().saturating_sub(1);
                Ok(event)
            }
            Some(Err(error)) => Err(self.syntax_error(error)),
            None => Err(self.malformed("the YAML ends early")),
        }
    }

    fn syntax_error(&self, error: ScanError) -> FileError {
        let line = self.first_line + error.marker().line().saturating_sub(1);
        match error.kind() {
            granit_parser::ErrorKind::RecursionLimitExceeded => ErrorKind::TooDeep.at(line),
            _ => ErrorKind::Yaml(Box::new(error)).at(line.min(self.reader.borrow().last_line())),
        }
    }

    fn malformed(&self, why: &'static str) -> FileError {
        ErrorKind::Malformed(why).at(self.line)
    }

    fn documents(&mut self, parsed: &mut ParsedFile) -> Result<(), FileError> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(()),
                Event::MappingStart(..) => self.top_map(parsed)?,
                Event::SequenceStart(..) => {
                    let mut document = Document::new(parsed, Format::Yaml, self.line);
                    if let Some((json, line)) = self.items(&mut document)? {
                        document.item(&json, line)?;
                    }
                    document.finish(b"[]")?;
                }
                Event::Scalar(text, ..) if !matches!(&*text, "" | "~" | "null") => {
                    return Err(self.malformed("there is plain text where an object should be"));
                }
                _ => {}
            }
        }
    }

    /// Reads a top-level map. If its first key repeats, another kubectl output was appended and a new document starts.
    fn top_map(&mut self, parsed: &mut ParsedFile) -> Result<(), FileError> {
        let mut key = self.key()?;
        while let Some(first_key) = key.clone() {
            let mut document = Document::new(parsed, Format::Yaml, self.line);
            let (mut map, mut out) = (Map::default(), vec![b'{']);
            let mut is_closed_list = false;
            while let Some(name) = key.take_if(|name| *name != first_key || !map.is_object()) {
                is_closed_list = map.has("items");
                let last_item = self.top_field(name, &mut map, &mut out, &mut document)?;
                key = self.key()?;
                if let Some((json, line)) = last_item.filter(|_| key.is_some() || !map.is_list_without_kind()) {
                    document.item(&json, line)?;
                }
            }
            // YAML that is cut off is usually still valid, but kubectl writes a list's `kind` after its items.
            if map.is_list_without_kind() {
                let line = if key.is_some() { self.line } else { self.reader.borrow().last_line() };
                return Err(ErrorKind::CutOff("the list ends without its `kind`").at(line));
            }
            self.close(map, &mut out)?;
            self.reader.borrow_mut().begin_object();
            document.finish(&out)?;
            parsed.may_be_cut_off = !is_closed_list;
        }
        Ok(())
    }

    /// Writes a top-level field to `out`. A list of `items` goes to `document` instead, and its last item is returned.
    fn top_field(
        &mut self,
        key: String,
        map: &mut Map,
        out: &mut Vec<u8>,
        document: &mut Document,
    ) -> Result<Option<Item>, FileError> {
        if key == "clusters" {
            self.reader.borrow_mut().allow_snapshot();
        }
        if key != "items" {
            return self.field(&key, Position::default(), map, out).map(|()| None);
        }
        self.write_key(key, map, out)?;
        match self.next()? {
            Event::SequenceStart(..) => {
                out.push(b'[');
                document.begin_items(out);
                out.push(b']');
                self.items(document)
            }
            event => self.node(event, Position::default(), out).map(|()| None),
        }
    }

    /// Hands each item to `document` but returns the last, because only what follows shows whether it is complete.
    fn items(&mut self, document: &mut Document) -> Result<Option<Item>, FileError> {
        let mut last: Option<Item> = None;
        loop {
            self.reader.borrow_mut().begin_object();
            let event = self.next()?;
            if event == Event::SequenceEnd {
                return Ok(last);
            }
            if let Some((json, line)) = &last {
                document.item(json, *line)?;
            }
            let (json, _) = last.insert((Vec::new(), self.line));
            self.node(event, Position::default(), json)?;
        }
    }

    fn node(&mut self, event: Event, position: Position, out: &mut Vec<u8>) -> Result<(), FileError> {
        if position.depth > MAX_DEPTH {
            return Err(ErrorKind::TooDeep.at(self.line));
        }
        let (start, anchor) = (out.len(), event.anchor_id());
        match event {
            Event::Scalar(text, style, _, tag) => {
                let is_typed = |tag: &Tag| matches!(tag.core_suffix(), Some("int" | "bool" | "null"));
                if tag.as_deref().map_or(style == ScalarStyle::Plain, is_typed) {
                    scalar::write_unquoted(&text, position.key, position.parent_key, out);
                } else {
                    write_string(&text, out);
                }
            }
            Event::Alias(anchor) => {
                let length =
                    self.anchors.get(&anchor).ok_or_else(|| self.malformed("an alias refers to itself"))?.len();
                self.count_copy(length)?;
                out.extend_from_slice(&self.anchors[&anchor]);
            }
            Event::SequenceStart(..) => self.sequence(position, out)?,
            Event::MappingStart(..) => {
                let mut map = Map::default();
                out.push(b'{');
                while let Some(key) = self.key()? {
                    self.field(&key, position, &mut map, out)?;
                }
                self.close(map, out)?;
            }
            _ => return Err(self.malformed("a value is missing")),
        }
        if let Some(anchor) = anchor {
            self.count_copy(out.len() - start)?;
            self.anchors.insert(anchor, out[start..].to_vec());
        }
        Ok(())
    }

    fn sequence(&mut self, position: Position, out: &mut Vec<u8>) -> Result<(), FileError> {
        out.push(b'[');
        loop {
            let event = self.next()?;
            if event == Event::SequenceEnd {
                out.push(b']');
                return Ok(());
            }
            if out.last() != Some(&b'[') {
                out.push(b',');
            }
            self.node(event, Position { depth: position.depth + 1, ..Position::default() }, out)?;
        }
    }

    /// Returns `None` at the end of the map.
    fn key(&mut self) -> Result<Option<String>, FileError> {
        match self.next()? {
            Event::MappingEnd => Ok(None),
            Event::Scalar(key, ..) if key.starts_with(NO_BREAK_SPACE) || key.ends_with(NO_BREAK_SPACE) => {
                Err(self.malformed("there is a no-break space, as from a web page, where YAML needs a space"))
            }
            Event::Scalar(key, ..) => Ok(Some(key.into_owned())),
            _ => Err(self.malformed("a key is not a string")),
        }
    }

    fn field(&mut self, key: &str, parent: Position, map: &mut Map, out: &mut Vec<u8>) -> Result<(), FileError> {
        let position = Position { key, parent_key: parent.key, depth: parent.depth + 1 };
        let out = if key == "<<" && map.merged.is_none() {
            map.merged.insert(Vec::new())
        } else if key == "<<" {
            return Err(self.malformed("a map has `<<` twice"));
        } else {
            self.write_key(key.to_owned(), map, out)?;
            out
        };
        let event = self.next()?;
        self.node(event, position, out)
    }

    fn write_key(&self, key: String, map: &mut Map, out: &mut Vec<u8>) -> Result<(), FileError> {
        if !map.keys.is_empty() {
            out.push(b',');
        }
        write_string(&key, out);
        out.push(b':');
        if map.keys.insert(key) { Ok(()) } else { Err(scalar::DUPLICATE_KEY.at(self.line)) }
    }

    fn close(&self, mut map: Map, out: &mut Vec<u8>) -> Result<(), FileError> {
        if let Some(merged) = map.merged.take() {
            let bases: Vec<BTreeMap<String, &RawValue>> = serde_json::from_slice(&merged)
                .or_else(|_| serde_json::from_slice(&merged).map(|base| vec![base]))
                .map_err(|_| self.malformed("`<<` is given something other than maps"))?;
            for (key, value) in bases.into_iter().flatten() {
                if !map.has(&key) {
                    self.write_key(key, &mut map, out)?;
                    out.extend_from_slice(value.get().as_bytes());
                }
            }
        }
        out.push(b'}');
        Ok(())
    }

    fn count_copy(&mut self, bytes: usize) -> Result<(), FileError> {
        self.alias_bytes += bytes as u64;
        let too_large = ErrorKind::TooLarge { what: "what aliases expand to", bytes: MAX_ALIAS_BYTES };
        if self.alias_bytes > MAX_ALIAS_BYTES { Err(too_large.at(self.line)) } else { Ok(()) }
    }
}

impl Map {
    fn has(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    fn is_object(&self) -> bool {
        self.has("apiVersion") && (self.has("items") || self.has("kind") && self.has("metadata"))
    }

    fn is_list_without_kind(&self) -> bool {
        self.has("apiVersion") && self.has("items") && !self.has("kind")
    }
}
