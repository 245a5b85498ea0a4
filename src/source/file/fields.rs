//! The top-level fields of a JSON object, each parsed only when it is asked for.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::error::{ErrorKind, FileError};
use crate::model::Text;

pub struct Fields<'a> {
    pub json: &'a [u8],
    values: BTreeMap<String, &'a RawValue>,
}

impl<'a> Fields<'a> {
    /// Validates JSON that starts on `line` of its file. A value that is not an object has no fields.
    pub fn parse(json: &'a [u8], line: usize) -> Result<Self, FileError> {
        let values = match json.trim_ascii_start().first() {
            Some(b'{') => serde_json::from_slice(json),
            _ => serde_json::from_slice::<&RawValue>(json).map(|_| BTreeMap::new()),
        };
        values.map(|values| Self { json, values }).map_err(|error| {
            let line = line + error.line().saturating_sub(1);
            ErrorKind::Json(error).at(line)
        })
    }

    pub fn count(&self) -> usize {
        self.values.len()
    }

    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.values.get(key)?.get()).ok()
    }

    pub fn text(&self, key: &str) -> Text {
        self.get(key).unwrap_or_default()
    }

    pub fn metadata(&self, key: &str) -> Text {
        self.get("metadata").map(|values| Self { json: self.json, values }.text(key)).unwrap_or_default()
    }

    /// Returns the type of this list's items, which they may leave out themselves.
    pub fn item_type(&self) -> Option<ItemType> {
        let kind = self.text("kind").strip_suffix("List")?.into();
        Some(ItemType { api_version: self.text("apiVersion").non_empty()?.clone(), kind })
    }
}

#[derive(Clone, Default)]
pub struct ItemType {
    pub api_version: Text,
    pub kind: Text,
}

/// Adds a string field to an object that has at least one field already.
pub fn with_field(object: &[u8], key: &str, value: &str) -> Vec<u8> {
    let mut out = format!("{{\"{key}\":").into_bytes();
    write_string(value, &mut out);
    out.push(b',');
    out.extend_from_slice(object.trim_ascii_start().strip_prefix(b"{").unwrap_or_default());
    out
}

pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // Writing a string to a vector cannot fail.
    serde_json::to_writer(out, text).ok();
}

pub fn count_line_breaks(json: &[u8]) -> usize {
    json.split(|&byte| byte == b'\n').count() - 1
}
