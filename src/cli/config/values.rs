//! Settings that are written with a unit.

use std::time::Duration;

use chrono::TimeDelta;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::model::parse_duration;

/// A bare number is read too, so that the error can say which units there are.
fn written<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Value::deserialize(deserializer).map(|value| value.as_str().map_or_else(|| value.to_string(), String::from))
}

pub fn span<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TimeDelta, D::Error> {
    let span = parse_duration(&written(deserializer)?).map_err(D::Error::custom)?;
    if span.is_zero() { Err(D::Error::custom("this span must be at least 1s")) } else { Ok(span) }
}

pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let span = Some(span(deserializer)?).filter(|span| *span <= TimeDelta::hours(1));
    span.and_then(|span| span.to_std().ok()).ok_or_else(|| D::Error::custom("this span must be at most 1h"))
}

pub fn bytes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let text = written(deserializer)?;
    let units = [("MB", 1_000_000), ("GB", 1_000_000_000), ("MiB", 1 << 20), ("GiB", 1 << 30)];
    let size = units
        .into_iter()
        .find_map(|(unit, factor)| text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(factor));
    size.filter(|size| *size > 0)
        .ok_or_else(|| D::Error::custom(format!("`{text}` is no size; write one like 500MB or 1GiB")))
}
