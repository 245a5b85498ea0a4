//! Decodes JSON into a [`Resource`]. An object that fails to decode is kept with its error, and never stops its source.

use std::collections::BTreeMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Kind, Need, Object, Resource};
use crate::model::Text;

pub fn decode<R: Resource>(kind: &'static Kind, json: &[u8]) -> Option<Object> {
    let whole = serde_json::from_slice::<R>(json).ok().map(|whole| (whole, None, false));
    let (resource, decode_error, is_unattributed) = whole.or_else(|| decode_leniently(json))?;
    let is_used = kind.need == Need::Root || decode_error.is_some() || !resource.keys().is_empty();
    is_used.then(|| Object {
        kind,
        path: Text::default(),
        membership: None,
        decode_error,
        is_unattributed,
        body: Box::new(resource),
    })
}

/// Decodes again without `null` fields, since Go writes an empty list as `null`. If that fails too, it keeps the fields
/// that the object is indexed by. Returns the resource, the error, and whether its cluster is unknown.
fn decode_leniently<R: Resource>(json: &[u8]) -> Option<(R, Option<Text>, bool)> {
    let tree = shallow(std::str::from_utf8(json).ok()?, 0)?;
    let why = match R::deserialize(&tree) {
        Ok(resource) => return Some((resource, None, false)),
        // The rest of the message quotes the value, which could be a credential.
        Err(error) => error.to_string().rsplit_once(", expected ").map_or_else(
            || "a field has a value that it cannot have".into(),
            |(_, expected)| format!("a field that should hold {expected} holds something else").into(),
        ),
    };
    let texts = |part: &Value, is_kept: fn(&str) -> bool| -> Map<String, Value> {
        let fields = part.as_object().into_iter().flatten();
        fields
            .filter(|(name, field)| field.is_string() && is_kept(name))
            .map(|(name, field)| (name.clone(), field.clone()))
            .collect()
    };
    let mut remains = Value::Object(texts(&tree, |name| ["apiVersion", "kind"].contains(&name)));
    remains["metadata"] = texts(&tree["metadata"], |name| ["name", "namespace", "uid"].contains(&name)).into();
    let labels = texts(&tree["metadata"]["labels"], |_| true);
    let has_labels = !labels.is_empty();
    remains["metadata"]["labels"] = labels.into();
    let without_spec = R::deserialize(&remains).ok()?;
    // Keep each string of the spec that decodes, because one of them may name the cluster.
    let mut best = None;
    for (name, field) in texts(&tree["spec"], |_| true) {
        let mut more = remains.clone();
        more["spec"][name] = field;
        if let Ok(resource) = R::deserialize(&more) {
            (remains, best) = (more, Some(resource));
        }
    }
    let is_unattributed = !has_labels && best.as_ref().is_none_or(|best| best.keys() == without_spec.keys());
    Some((best.unwrap_or(without_spec), Some(why), is_unattributed))
}

/// Parses JSON without its `null` fields, and without what lies deeper than any rule reads.
fn shallow(json: &str, depth: usize) -> Option<Value> {
    const MAX_DEPTH: usize = 16;

    Some(match json.trim_start().as_bytes().first()? {
        b'{' | b'[' if depth > MAX_DEPTH => Value::Null,
        b'{' => {
            let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            let parsed = fields.into_iter().filter_map(|(name, raw)| Some((name, shallow(raw.get(), depth + 1)?)));
            parsed.filter(|(_, field)| !field.is_null()).collect()
        }
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            items.into_iter().filter_map(|raw| shallow(raw.get(), depth + 1)).collect()
        }
        _ => serde_json::from_str(json).ok()?,
    })
}
