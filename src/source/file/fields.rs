//! The top-level fields of a JSON object, each parsed only when it is asked for.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::fault::{Cause, Fault};
use super::scalar;
use crate::model::Text;

pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Valid JSON that is no object has no fields.
    pub fn parse(json: &'a [u8], line: usize) -> Result<Self, Fault> {
        let fields = match json.trim_ascii_start().first() {
            Some(b'{') => serde_json::from_slice(json),
            _ => serde_json::from_slice::<&RawValue>(json).map(|_| BTreeMap::new()),
        };
        fields.map(Self).map_err(|error| {
            let text = error.to_string();
            let why = text.split(" at line ").next().unwrap_or_default();
            Cause::malformed(why).at(line + error.line().saturating_sub(1))
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    pub fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    pub fn text(&self, key: &str) -> Text {
        self.get(key).unwrap_or_default()
    }

    pub fn metadata(&self, key: &str) -> Text {
        self.get("metadata").map(|metadata| Self(metadata).text(key)).unwrap_or_default()
    }

    /// What the items of this list are, where they do not say.
    pub fn item_type(&self) -> Option<ItemType> {
        let kind = self.text("kind").strip_suffix("List")?.into();
        Some(ItemType { api_version: self.text("apiVersion").present()?.clone(), kind })
    }
}

#[derive(Clone, Default)]
pub struct ItemType {
    pub api_version: Text,
    pub kind: Text,
}

/// `object` has at least one field.
pub fn with_field(object: &[u8], key: &str, value: &str) -> Vec<u8> {
    let mut out = format!("{{\"{key}\":").into_bytes();
    scalar::write_string(value, &mut out);
    out.push(b',');
    out.extend_from_slice(object.trim_ascii_start().strip_prefix(b"{").unwrap_or_default());
    out
}
