//! Turns YAML into JSON one object at a time, from the parser's events, so that a list of any length streams.

use std::cell::RefCell;
use std::collections::BTreeMap;

use granit_parser::{ErrorKind, Event, FallibleBufferedInput, Parser, ScanError};
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::value::RawValue;

use super::document::{Document, Ending, Format};
use super::fault::{ALIAS_BYTES, Cause, DEPTH, Fault};
use super::feed::{Characters, Feed};
use super::parsed::ParsedFile;
use super::scalar::{self, write_string};
use super::tape::Tape;

const NO_BREAK: char = '\u{a0}';

/// Reads up to the next `---`.
pub fn read(tape: &mut Tape, parsed: &mut ParsedFile) -> Result<(), Fault> {
    let first_line = tape.line;
    let feed = RefCell::new(Feed::new(tape));
    let mut transcoder = Transcoder::new(&feed, first_line, parsed.alias_bytes);
    let outcome = transcoder.documents(parsed);
    parsed.alias_bytes = transcoder.alias_bytes;
    if let Err(fault) = &outcome {
        feed.borrow_mut().rewind_after(fault.line);
    }
    for &line in &feed.borrow().kubectl_errors {
        parsed.add_kubectl_error(line);
    }
    outcome
}

/// Rewrites one JSON object by the rules for YAML, which keep a fraction's digits and refuse a repeated key.
pub fn rewrite(json: &[u8], first_line: usize) -> Result<Vec<u8>, Fault> {
    let mut tape = Tape::new(json);
    let feed = RefCell::new(Feed::new(&mut tape));
    let mut transcoder = Transcoder::new(&feed, first_line, 0);
    let mut out = Vec::new();
    while out.is_empty() {
        match transcoder.next()? {
            Event::StreamStart | Event::DocumentStart(..) => {}
            event => transcoder.node(event, Position::default(), &mut out)?,
        }
    }
    Ok(out)
}

/// Where in an object a node stands.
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

struct Transcoder<'f, 't, 'r> {
    feed: &'f RefCell<Feed<'t, 'r>>,
    parser: Parser<'static, FallibleBufferedInput<Characters<'f, 't, 'r>>>,
    first_line: usize,
    /// Of the latest event.
    line: usize,
    anchors: FxHashMap<usize, Vec<u8>>,
    alias_bytes: u64,
    /// The latest value was left out. kubectl writes `null`, so at the end of a file this is a cut.
    lacks_value: bool,
}

impl<'f, 't, 'r> Transcoder<'f, 't, 'r> {
    fn new(feed: &'f RefCell<Feed<'t, 'r>>, first_line: usize, alias_bytes: u64) -> Self {
        let characters = Characters::new(feed);
        let options = granit_parser::options! { emit_comments: false };
        let parser = Parser::new_from_fallible_iter_with_options(characters, options);
        Self {
            feed,
            parser,
            first_line,
            line: first_line,
            anchors: FxHashMap::default(),
            alias_bytes,
            lacks_value: false,
        }
    }

    fn next(&mut self) -> Result<Event<'static>, Fault> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                self.line = self.first_line + span.start.line().saturating_sub(1);
                Ok(event)
            }
            Some(Err(error)) => Err(self.explain(&error)),
            None => Err(self.malformed("the YAML ends early")),
        }
    }

    fn explain(&self, error: &ScanError) -> Fault {
        let line = self.first_line + error.marker().line().saturating_sub(1);
        let mut feed = self.feed.borrow_mut();
        let ends_in_mid_line = !feed.tape.at_line_start && line >= feed.tape.line;
        feed.failure.take().unwrap_or_else(|| match error.kind() {
            ErrorKind::RecursionLimitExceeded => Cause::TooDeep.at(line),
            kind if ends_in_mid_line => Cause::malformed(format!("{kind}, so it may be cut off")).at(feed.tape.line),
            kind => Cause::malformed(kind.to_string()).at(line),
        })
    }

    fn malformed(&self, why: &str) -> Fault {
        Cause::malformed(why).at(self.line)
    }

    fn documents(&mut self, parsed: &mut ParsedFile) -> Result<(), Fault> {
        loop {
            match self.next()? {
                Event::StreamEnd => return Ok(()),
                Event::MappingStart(..) => self.top_map(parsed)?,
                Event::SequenceStart(..) => {
                    let mut document = Document::new(parsed, Format::Yaml, self.line);
                    self.items(&mut document)?;
                    document.finish_array()?;
                }
                Event::Scalar(text, ..) if !matches!(&*text, "" | "~" | "null") => {
                    return Err(self.malformed("text stands where an object should"));
                }
                _ => {}
            }
        }
    }

    /// kubectl's outputs that were appended to one file are one map to YAML, in which the first key comes again.
    fn top_map(&mut self, parsed: &mut ParsedFile) -> Result<(), Fault> {
        let mut key = self.key()?;
        while let Some(first_key) = key.clone() {
            let mut document = Document::new(parsed, Format::Yaml, self.line);
            let (mut map, mut out) = (Map::default(), vec![b'{']);
            while let Some(name) = key.take_if(|name| *name != first_key || !map.is_object()) {
                self.top_field(name, &mut map, &mut out, &mut document)?;
                key = self.key()?;
            }
            self.close(map, &mut out)?;
            let mut feed = self.feed.borrow_mut();
            let is_last = key.is_none() && feed.tape.peek()?.is_empty();
            let line = if is_last { feed.tape.last_line() } else { self.line };
            if is_last {
                document.ending = Ending { lacks_value: self.lacks_value, lacks_line_break: !feed.tape.at_line_start };
            }
            feed.tape.begin_object();
            document.finish(out, line)?;
        }
        Ok(())
    }

    fn top_field(&mut self, key: String, map: &mut Map, out: &mut Vec<u8>, list: &mut Document) -> Result<(), Fault> {
        if key == "clusters" {
            self.feed.borrow_mut().tape.allow_snapshot();
        }
        if key != "items" {
            return self.field(&key, Position::default(), map, out);
        }
        self.write_key(key, map, out)?;
        match self.next()? {
            Event::SequenceStart(..) => {
                list.begin_items(out);
                out.extend_from_slice(b"[]");
                self.items(list)
            }
            event => self.node(event, Position::default(), out).map(|()| self.lacks_value = false),
        }
    }

    fn items(&mut self, document: &mut Document) -> Result<(), Fault> {
        loop {
            self.feed.borrow_mut().tape.begin_object();
            let event = self.next()?;
            if event == Event::SequenceEnd {
                return Ok(());
            }
            let (line, mut item) = (self.line, Vec::new());
            self.node(event, Position::default(), &mut item)?;
            document.item(item, line)?;
        }
    }

    fn node(&mut self, event: Event, position: Position, out: &mut Vec<u8>) -> Result<(), Fault> {
        if position.depth > DEPTH {
            return Err(Cause::TooDeep.at(self.line));
        }
        let (start, anchor) = (out.len(), event.anchor_id());
        self.lacks_value = false;
        match event {
            Event::Scalar(text, style, _, tag) => {
                let is_bare = scalar::is_bare(style, tag.as_deref());
                self.lacks_value = is_bare && matches!(&*text, "" | "~");
                scalar::write(&text, is_bare, position.key, position.parent_key, out);
            }
            Event::Alias(anchor) => {
                let length = self.anchors.get(&anchor).ok_or_else(|| self.malformed("an alias holds itself"))?.len();
                self.charge(length)?;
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
            self.charge(out.len() - start)?;
            self.anchors.insert(anchor, out[start..].to_vec());
        }
        Ok(())
    }

    fn sequence(&mut self, position: Position, out: &mut Vec<u8>) -> Result<(), Fault> {
        out.push(b'[');
        loop {
            let event = self.next()?;
            if event == Event::SequenceEnd {
                out.push(b']');
                return Ok(());
            }
            out.extend((out.last() != Some(&b'[')).then_some(b','));
            self.node(event, Position { depth: position.depth + 1, ..Position::default() }, out)?;
        }
    }

    /// `None` at the end of the map.
    fn key(&mut self) -> Result<Option<String>, Fault> {
        match self.next()? {
            Event::MappingEnd => Ok(None),
            Event::Scalar(key, ..) if key.starts_with(NO_BREAK) || key.ends_with(NO_BREAK) => {
                Err(self.malformed("a no-break space, as from a web page, stands where YAML needs a space"))
            }
            Event::Scalar(key, ..) => Ok(Some(key.into_owned())),
            _ => Err(self.malformed("a key is no plain text")),
        }
    }

    fn field(&mut self, key: &str, parent: Position, map: &mut Map, out: &mut Vec<u8>) -> Result<(), Fault> {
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

    fn write_key(&self, key: String, map: &mut Map, out: &mut Vec<u8>) -> Result<(), Fault> {
        out.extend((!map.keys.is_empty()).then_some(b','));
        write_string(&key, out);
        out.push(b':');
        let is_new = map.keys.insert(key);
        is_new.then_some(()).ok_or_else(|| self.malformed("a key comes twice in one map, so its value is ambiguous"))
    }

    fn close(&self, mut map: Map, out: &mut Vec<u8>) -> Result<(), Fault> {
        if let Some(merged) = map.merged.take() {
            let bases: Vec<BTreeMap<String, &RawValue>> = serde_json::from_slice(&merged)
                .or_else(|_| serde_json::from_slice(&merged).map(|base| vec![base]))
                .map_err(|_| self.malformed("`<<` is given something other than maps"))?;
            for (key, value) in bases.into_iter().flatten() {
                if !map.keys.contains(&key) {
                    self.write_key(key, &mut map, out)?;
                    out.extend_from_slice(value.get().as_bytes());
                }
            }
        }
        out.push(b'}');
        Ok(())
    }

    fn charge(&mut self, bytes: usize) -> Result<(), Fault> {
        self.alias_bytes += bytes as u64;
        let too_large = Cause::TooLarge { what: "what aliases expand to", bytes: ALIAS_BYTES };
        if self.alias_bytes > ALIAS_BYTES { Err(too_large.at(self.line)) } else { Ok(()) }
    }
}

impl Map {
    fn is_object(&self) -> bool {
        let has = |key| self.keys.contains(key);
        has("apiVersion") && (has("items") || has("kind") && has("metadata"))
    }
}
