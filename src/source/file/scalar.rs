//! Decides the type of an unquoted value. It stays a string if it would lose its spelling as a number, as `1.30` does.

use rustc_hash::FxHashSet;

use super::error::{ErrorKind, FileError};
use super::fields::{count_line_breaks, write_string};

pub const DUPLICATE_KEY: ErrorKind = ErrorKind::Malformed("a key comes twice in one map, so its value is ambiguous");

/// Writes an unquoted value as JSON. It is the value of `key`, in the map that is the value of `parent_key`.
pub fn write_unquoted(text: &str, key: &str, parent_key: &str, out: &mut Vec<u8>) {
    let json = match text {
        "" | "~" | "null" | "Null" | "NULL" => Some("null"),
        _ if matches!(parent_key, "labels" | "annotations" | "matchLabels") => None,
        // A condition's status is a string, but people and converters leave out its quotes.
        "true" | "True" | "TRUE" => Some(if key == "status" { "\"True\"" } else { "true" }),
        "false" | "False" | "FALSE" => Some(if key == "status" { "\"False\"" } else { "false" }),
        _ => text.parse::<i64>().is_ok_and(|number| number.to_string() == text).then_some(text),
    };
    match json {
        Some(json) => out.extend_from_slice(json.as_bytes()),
        None => write_string(text, out),
    }
}

/// Applies the YAML rules to valid JSON: unquoted values go through [`write_unquoted`], and no key may repeat.
/// `serde_json` cannot do this, because it parses `1.30` as a float.
pub fn normalize_json(json: &[u8], line: usize) -> Result<Vec<u8>, FileError> {
    let text = |bytes| str::from_utf8(bytes).unwrap_or_default();
    let mut out = Vec::with_capacity(json.len());
    // Each open map or array has the key that it is the value of, and its own keys so far.
    let mut open: Vec<(&str, FxHashSet<&str>)> = Vec::new();
    let (mut rest, mut key) = (json.trim_ascii(), "");
    while !rest.is_empty() {
        let (token, after) = rest.split_at(token_length(rest));
        rest = after.trim_ascii_start();
        match token {
            b"{" | b"[" => open.push((std::mem::take(&mut key), FxHashSet::default())),
            b"}" | b"]" => drop(open.pop()),
            b"," => key = "",
            [b'"', name @ .., b'"'] if rest.starts_with(b":") => {
                key = text(name);
                if open.last_mut().is_some_and(|(_, keys)| !keys.insert(key)) {
                    return Err(DUPLICATE_KEY.at(line + count_line_breaks(json) - count_line_breaks(after)));
                }
            }
            [b'"' | b':', ..] => {}
            _ => {
                write_unquoted(text(token), key, open.last().map_or("", |(parent_key, _)| parent_key), &mut out);
                continue;
            }
        }
        out.extend_from_slice(token);
    }
    Ok(out)
}

fn token_length(json: &[u8]) -> usize {
    let mut is_escaped = false;
    let closes_string = |&byte: &u8| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    };
    let length = match json {
        [b'"', rest @ ..] => rest.iter().position(closes_string).map(|at| at + 2),
        [b'{' | b'}' | b'[' | b']' | b',' | b':', ..] => Some(1),
        _ => json.iter().position(|byte| matches!(byte, b',' | b'}' | b']') || byte.is_ascii_whitespace()),
    };
    length.unwrap_or(json.len())
}
