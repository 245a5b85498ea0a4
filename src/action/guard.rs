//! Builds the body of a write: a JSON patch that first tests the `uid` and the fields that the plan depends on.
//!
//! A `resourceVersion` would also guard the write, but controllers change it several times a second. The API server
//! applies the tests and the change in one step, so only one of two racing writers passes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::model::{Patch, Plan, Time};
use crate::source::{ApiError, JSON_PATCH_TEST_FAILED, apply_patch};

const UID: &str = "/metadata/uid";
const VERSION: &str = "/metadata/resourceVersion";
pub const GENERATION: &str = "/metadata/generation";

/// Returns the values that the plan depends on, by their JSON pointer. An absent field is `null`.
pub fn precondition_values(plan: &Plan, object: &Value) -> BTreeMap<String, Value> {
    let pointers = plan.preconditions.iter().map(String::as_str).chain([UID]);
    pointers.map(|pointer| (pointer.to_owned(), object.pointer(pointer).cloned().unwrap_or_default())).collect()
}

/// Returns the preconditions whose values have changed since the preview, with their current values.
pub fn changes(plan: &Plan, object: &Value) -> Vec<(String, Value)> {
    precondition_values(plan, object)
        .into_iter()
        .filter(|(pointer, value)| plan.target.precondition_values.get(pointer) != Some(value))
        .collect()
}

/// Whether a changed precondition keeps the preview valid, provided that planning again gives the same plan. Status
/// fields change on their own, but a new timestamp there shows that something was done, perhaps this same write.
pub fn is_routine((pointer, value): &(String, Value)) -> bool {
    pointer.starts_with("/status/") && value.as_str().is_none_or(|text| text.parse::<Time>().is_err())
}

/// Returns the exact body for a target whose current state is `object`.
pub fn body(plan: &Plan, object: &Value) -> Value {
    let steps = match &plan.patch {
        Patch::Json(steps) => steps.clone(),
        Patch::Merge(change) => merge_steps("", change, object),
    };
    // An `add` replaces what it finds, so a map that somebody has created in the meantime must fail a test.
    let written = steps.iter().filter(|step| step["op"] == "add").filter_map(|step| step["path"].as_str());
    let mut tests = vec![json!({"op": "test", "path": UID, "value": plan.target.object.uid})];
    for test_step in
        plan.preconditions.iter().map(String::as_str).chain(written).map(|pointer| test_step(pointer, object))
    {
        if !tests.contains(&test_step) {
            tests.push(test_step);
        }
    }
    tests.into_iter().chain(steps).collect()
}

/// Builds a `test` step. The server lets an absent key of a map equal `null`, but a test below an absent map or past
/// the end of a list always fails. In that case the nearest ancestor that can be tested is used.
fn test_step(mut pointer: &str, object: &Value) -> Value {
    while object.pointer(pointer).is_none() {
        let parent = pointer.rsplit_once('/').map_or("", |(parent, _)| parent);
        if object.pointer(parent).is_some_and(Value::is_object) {
            break;
        }
        pointer = parent;
    }
    let value = object.pointer(pointer).unwrap_or(&Value::Null);
    // The server compares encoded bytes, and Go escapes these characters where we do not.
    if value.to_string().contains(['<', '>', '&', '\u{2028}', '\u{2029}']) {
        return test_step(VERSION, object);
    }
    json!({"op": "test", "path": pointer, "value": value})
}

/// Converts a merge patch to the steps of a JSON patch, since only a JSON patch can have tests.
fn merge_steps(parent: &str, change: &Value, current: &Value) -> Vec<Value> {
    let steps = |(key, change): (&String, &Value)| {
        let path = format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"));
        match (change, current.get(key)) {
            (Value::Null, None) => Vec::new(),
            (Value::Null, Some(_)) => vec![json!({"op": "remove", "path": path})],
            (Value::Object(_), Some(current @ Value::Object(_))) => merge_steps(&path, change, current),
            _ => {
                let mut value = Value::Null;
                json_patch::merge(&mut value, change);
                vec![json!({"op": "add", "path": path, "value": value})]
            }
        }
    };
    change.as_object().into_iter().flatten().flat_map(steps).collect()
}

/// Whether the answer says that the target changed under the request, and so that nothing was written.
pub fn is_conflict(error: &ApiError) -> bool {
    match error {
        ApiError::Answered { code: 422, message } => message.starts_with(JSON_PATCH_TEST_FAILED),
        other => matches!(other, ApiError::Answered { code: 409, .. }),
    }
}

/// Whether the plan changes `before`, and `current` has all of those changes.
pub fn is_applied_in(plan: &Plan, before: &Value, current: &Value) -> bool {
    /// Ignores extra keys, since others may have added them to a map that the patch created.
    fn contains_all(current: &Value, wanted: &Value) -> bool {
        match wanted {
            Value::Object(fields) => fields.iter().all(|(key, wanted)| contains_all(&current[key], wanted)),
            _ => current == wanted,
        }
    }

    let Ok(expected) = apply_patch(before, &body(plan, before)) else { return false };
    let changes = json_patch::diff(before, &expected);
    let is_shown = |path: &str| {
        contains_all(current.pointer(path).unwrap_or(&Value::Null), expected.pointer(path).unwrap_or(&Value::Null))
    };
    current.pointer(UID) == before.pointer(UID)
        && !changes.is_empty()
        && changes.iter().all(|change| is_shown(change.path().as_str()))
}

/// Whether it is proven that the patch was never stored. A controller can take an annotation away without a trace,
/// but a change of the spec raises the generation.
pub fn is_untouched(plan: &Plan, before: &Value, current: &Value) -> bool {
    let is_same = |pointer| before.pointer(pointer).is_some() && before.pointer(pointer) == current.pointer(pointer);
    let changes_spec = apply_patch(before, &body(plan, before)).is_ok_and(|after| after["spec"] != before["spec"]);
    is_same(VERSION) || changes_spec && is_same(UID) && is_same(GENERATION)
}
