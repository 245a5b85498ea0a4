//! Formats phrases that the messages of several platforms use.

use std::fmt::Display;

/// Returns a phrase such as `1 machine` or `3 machines`.
pub fn pluralize(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Joins a summary and its detail. The summary comes first because the column on the screen is narrow.
pub fn with_detail(essence: &str, detail: &str) -> String {
    if detail.is_empty() { essence.to_owned() } else { format!("{essence}: {detail}") }
}
