//! Checks an object's `apiVersion` and `kind` against the kinds that the platforms read.

use crate::platform::{self, group_of};
use crate::store::Kind;

/// A misspelled type would pass for a kind that no rule reads, and the object would be lost without a warning.
pub fn is_misspelled(api_version: &str, name: &str) -> bool {
    let is_other_case =
        |kind: &&Kind| kind.group == group_of(api_version) && kind.name != name && kind.name.eq_ignore_ascii_case(name);
    !api_version.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'/'))
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        || platform::kinds().iter().any(is_other_case)
}

pub fn is_read(api_version: &str, name: &str) -> bool {
    let group = group_of(api_version);
    platform::decoded_kinds().any(|kind| kind.group == group && kind.name == name || (kind.could_decode)(group, name))
}
