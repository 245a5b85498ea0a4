//! From JSON to a [`Resource`]. An object that does not decode is kept as damaged, and never ends its source.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use super::{Kind, Need, Object, Resource};
use crate::model::Text;

pub fn decode<R: Resource>(kind: &'static Kind, json: &[u8]) -> Option<Object> {
    let (resource, damage) = match serde_json::from_slice::<R>(json) {
        Ok(resource) => (resource, None),
        Err(error) => salvage(json, &error)?,
    };
    let is_used = kind.need == Need::Root || damage.is_some() || !resource.keys().is_empty();
    is_used.then(|| Object { kind, place: Text::default(), damage, body: Box::new(resource) })
}

/// The slow path. Go writes an empty list as `null`, which is no damage; else keep what still files the object.
fn salvage<R: Resource>(json: &[u8], error: &serde_json::Error) -> Option<(R, Option<Text>)> {
    let mut tree = shallow(std::str::from_utf8(json).ok()?, 0)?;
    let damage = match R::deserialize(&tree) {
        Ok(resource) => return Some((resource, None)),
        Err(second) if second.is_data() => second.to_string(),
        Err(_) => error.to_string(),
    };
    let keep_texts = |part: &mut Value, also: &str| match part {
        Value::Object(fields) => {
            fields.retain(|name, field| field.is_string() && !name.ends_with("Timestamp") || name == also);
        }
        other => *other = Value::Object(serde_json::Map::new()),
    };
    let fields = tree.as_object_mut()?;
    fields.retain(|name, _| ["apiVersion", "kind", "metadata", "spec"].contains(&name.as_str()));
    fields.get_mut("spec").into_iter().for_each(|spec| keep_texts(spec, ""));
    let attempt = |tree: &Value| R::deserialize(tree).ok();
    let resource = attempt(&tree).or_else(|| {
        tree.as_object_mut()?.remove("spec");
        keep_texts(tree.get_mut("metadata")?, "labels");
        attempt(&tree).or_else(|| {
            let metadata = tree.get_mut("metadata")?.as_object_mut()?;
            metadata.retain(|name, _| ["name", "namespace", "uid"].contains(&name.as_str()));
            attempt(&tree)
        })
    })?;
    Some((resource, Some(damage.into())))
}

/// Parses JSON without its `null` fields, and without what lies deeper than any rule reads.
fn shallow(json: &str, depth: usize) -> Option<Value> {
    const DEEPEST: usize = 16;

    Some(match json.trim_start().as_bytes().first()? {
        b'{' | b'[' if depth > DEEPEST => Value::Null,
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
