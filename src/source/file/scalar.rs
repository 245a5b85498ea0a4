//! What an unquoted YAML value is. Whatever would lose its spelling as a number or a boolean stays text.

use granit_parser::{ScalarStyle, Tag};

/// Whether the scalar's type is to be told from its spelling.
pub fn is_bare(style: ScalarStyle, tag: Option<&Tag>) -> bool {
    tag.map_or(style == ScalarStyle::Plain, |tag| matches!(tag.core_suffix(), Some("int" | "bool" | "null")))
}

pub fn write(text: &str, is_bare: bool, key: &str, parent_key: &str, out: &mut Vec<u8>) {
    let json = match text {
        _ if !is_bare => None,
        "" | "~" | "null" | "Null" | "NULL" => Some("null"),
        _ if matches!(parent_key, "labels" | "annotations" | "matchLabels") => None,
        // A condition's status is text, which people and converters write without its quotes.
        "true" | "True" | "TRUE" => Some(if key == "status" { "\"True\"" } else { "true" }),
        "false" | "False" | "FALSE" => Some(if key == "status" { "\"False\"" } else { "false" }),
        _ => text.parse::<i64>().is_ok_and(|number| number.to_string() == text).then_some(text),
    };
    match json {
        Some(json) => out.extend_from_slice(json.as_bytes()),
        None => write_string(text, out),
    }
}

pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // Writing text to a vector cannot fail.
    serde_json::to_writer(out, text).ok();
}
