//! Parsers for argument values that several commands share.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use crate::model::{Text, Time, parse_duration};

/// An empty argument usually comes from an unset shell variable, and must not mean "all".
pub fn non_empty(text: &str) -> Result<String, String> {
    if Text::new(text).trim().is_empty() {
        return Err("it is empty; is a shell variable unset?".to_owned());
    }
    Ok(text.to_owned())
}

/// Accepts `[NAMESPACE/]NAME` if neither part is empty.
pub fn cluster_name(text: &str) -> Result<String, String> {
    if let Some((namespace, name)) = text.split_once('/')
        && non_empty(namespace).and(non_empty(name)).is_err()
    {
        return Err("write NAME or NAMESPACE/NAME, with neither part empty; a path goes after --from".to_owned());
    }
    non_empty(text)
}

/// Parses RFC 3339, or a duration such as `2h` for that long ago.
pub fn parse_time(text: &str) -> Result<Time, String> {
    text.parse()
        .or_else(|_| parse_duration(text).map(|ago| Time::now() - ago))
        .map_err(|_| format!("`{text}` is not a time; write one like 2026-03-02T10:00:00Z, or 2h for two hours ago"))
}

/// Parses one of a model's enums by its own names.
pub fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |text: String| all.iter().copied().find(|value| name(*value) == text).ok_or("no such value");
    PossibleValuesParser::new(all.iter().map(|value| name(*value))).try_map(find)
}
