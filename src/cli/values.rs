//! Parsers for argument values that several commands share.

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::exit::usage;
use crate::config::Config;
use crate::model::{Text, Time};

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

/// Parses a time in the screen's zone. clap cannot do this, since the zone comes from the config.
pub fn parse_time(option: &str, text: Option<&str>, config: &Config) -> anyhow::Result<Option<Time>> {
    let now = Time::now();
    let time = text.map(|text| config.screen.timezone.parse_time(text, now, now)).transpose();
    time.map_err(|why| usage(format!("{option}: {why}")).into())
}

/// Returns a parser that accepts the `name` of any value in `all`.
pub fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |text: String| all.iter().copied().find(|value| name(*value) == text).ok_or("no such value");
    PossibleValuesParser::new(all.iter().map(|value| name(*value))).try_map(find)
}
