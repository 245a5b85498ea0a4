//! Cuts JSON into single objects, so that a list of any length streams. `serde_json` then judges each piece.

use std::fmt;

use rustc_hash::FxHashSet;
use serde::de::{self, Deserialize, Deserializer};

use super::document::{Document, Format};
use super::fault::{Cause, DEPTH, Fault};
use super::parsed::ParsedFile;
use super::tape::Tape;

const ENDS_EARLY: Cause = Cause::CutOff("the JSON ends in the middle of a value");

/// Reads one object, list or array.
pub fn read(tape: &mut Tape, parsed: &mut ParsedFile) -> Result<(), Fault> {
    let mut document = Document::new(parsed, Format::Json, tape.line);
    let mut rest = Vec::new();
    if next(tape, &mut rest)? == b'[' {
        items(tape, &mut document)?;
        return document.finish_array();
    }
    let mut mark = expect(tape, b"{", &mut rest)?;
    if next(tape, &mut rest)? == b'}' {
        mark = expect(tape, b"}", &mut rest)?;
    }
    while mark != b'}' {
        if next(tape, &mut rest)? != b'"' {
            return Err(Cause::malformed("expected a key in quotes; JSON allows no comma after the last").at(tape.line));
        }
        let key = value(tape)?;
        let key = key.trim_ascii_end();
        rest.extend_from_slice(key);
        expect(tape, b":", &mut rest)?;
        if key == b"\"clusters\"" {
            tape.allow_snapshot();
        }
        if next(tape, &mut rest)? == b'[' && key == b"\"items\"" {
            document.begin_items(&rest);
            items(tape, &mut document)?;
            rest.extend_from_slice(b"[]");
        } else {
            rest.append(&mut value(tape)?);
        }
        mark = expect(tape, b",}", &mut rest)?;
    }
    document.finish(rest, tape.line)
}

fn items(tape: &mut Tape, document: &mut Document) -> Result<(), Fault> {
    let mut spaces = Vec::new();
    let mut mark = expect(tape, b"[", &mut spaces)?;
    if next(tape, &mut spaces)? == b']' {
        mark = expect(tape, b"]", &mut spaces)?;
    }
    while mark != b']' {
        tape.begin_object();
        spaces.clear();
        next(tape, &mut spaces)?;
        let line = tape.line;
        document.item(value(tape)?, line)?;
        mark = expect(tape, b",]", &mut spaces)?;
    }
    Ok(())
}

/// Moves white space to `out`, and shows the byte after it.
fn next(tape: &mut Tape, out: &mut Vec<u8>) -> Result<u8, Fault> {
    loop {
        let ahead = tape.peek()?;
        let spaces = ahead.len() - ahead.trim_ascii_start().len();
        match ahead.first() {
            None => return Err(ENDS_EARLY.at(tape.last_line())),
            Some(&byte) if spaces == 0 => return Ok(byte),
            Some(_) => tape.take(spaces, out)?,
        }
    }
}

fn expect(tape: &mut Tape, marks: &[u8], out: &mut Vec<u8>) -> Result<u8, Fault> {
    let mark = next(tape, out)?;
    if !marks.contains(&mark) {
        let names: Vec<_> = marks.iter().map(|&mark| format!("`{}`", char::from(mark))).collect();
        return Err(Cause::malformed(format!("expected {}", names.join(" or "))).at(tape.line));
    }
    tape.take(1, out)?;
    Ok(mark)
}

/// The bytes up to the next separator outside all strings and brackets.
fn value(tape: &mut Tape) -> Result<Vec<u8>, Fault> {
    let mut out = Vec::new();
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    loop {
        let ahead = tape.peek()?;
        if ahead.is_empty() {
            return Err(ENDS_EARLY.at(tape.last_line()));
        }
        let end = ahead.iter().position(|&byte| {
            match (in_string, byte) {
                (true, b'\n') => return true,
                (true, _) if is_escaped => is_escaped = false,
                (true, b'\\') => is_escaped = true,
                (_, b'"') => in_string = !in_string,
                (false, b',' | b':' | b'}' | b']' | b'\n' | b'\r') if depth == 0 => return true,
                (false, b'{' | b'[') => depth += 1,
                (false, b'}' | b']') => depth -= 1,
                _ => {}
            }
            depth > DEPTH
        });
        let count = end.unwrap_or(ahead.len());
        tape.take(count, &mut out)?;
        match end {
            None => {}
            Some(_) if depth > DEPTH => return Err(Cause::TooDeep.at(tape.line)),
            Some(_) if in_string => return Err(Cause::malformed("a string is not closed").at(tape.line)),
            Some(_) => return Ok(out),
        }
    }
}

/// Whether valid JSON can be decoded as it stands: it has no key twice, no fraction and no boolean `status`.
pub fn is_plain(json: &[u8]) -> bool {
    serde_json::from_slice::<Plain>(json).is_ok()
}

struct Plain {
    is_boolean: bool,
}

const OTHER: Plain = Plain { is_boolean: false };

impl<'de> Deserialize<'de> for Plain {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OTHER)
    }
}

impl<'de> de::Visitor<'de> for Plain {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("anything but a fraction")
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(Self { is_boolean: true })
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(OTHER)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(OTHER)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(OTHER)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(OTHER)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while items.next_element::<Self>()?.is_some() {}
        Ok(OTHER)
    }

    /// A key with an escape in it cannot be borrowed, and so takes the slow path too.
    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut keys = FxHashSet::default();
        while let Some((key, value)) = map.next_entry::<&str, Self>()? {
            if !keys.insert(key) || key == "status" && value.is_boolean {
                return Err(de::Error::custom("not plain"));
            }
        }
        Ok(OTHER)
    }
}
