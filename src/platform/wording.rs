//! Turns of phrase that the platforms' messages share.

use std::fmt::Display;

/// Such as `1 machine` or `3 machines`.
pub fn pluralize(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// The essence first, since the column is narrow.
pub fn with_detail(essence: &str, detail: &str) -> String {
    if detail.is_empty() { essence.to_owned() } else { format!("{essence}: {detail}") }
}
