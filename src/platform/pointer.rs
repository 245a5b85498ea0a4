//! Builds JSON pointers to the fields that a plan uses as preconditions.

pub const GENERATION: &str = "/metadata/generation";
pub const DELETION: &str = "/metadata/deletionTimestamp";
pub const SPEC_PAUSED: &str = "/spec/paused";

pub fn annotation(key: &str) -> String {
    format!("/metadata/annotations/{}", escape(key))
}

pub fn label(key: &str) -> String {
    format!("/metadata/labels/{}", escape(key))
}

/// Returns the pointers in `fields`, followed by a pointer to each of the `annotations`.
pub fn list(fields: &[&str], annotations: &[&str]) -> Vec<String> {
    fields.iter().map(|field| (*field).to_owned()).chain(annotations.iter().map(|key| annotation(key))).collect()
}

/// Kubernetes allows no `~` in a key, so only the slash needs escaping.
fn escape(key: &str) -> String {
    key.replace('/', "~1")
}
