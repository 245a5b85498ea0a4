//! `config.toml`: defaults for the options, and named groups of contexts.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use chrono::TimeDelta;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    /// The default for `--context`.
    pub contexts: Vec<String>,
    /// The default for `-n`.
    pub namespaces: Vec<String>,
    /// Names that `--context` takes in place of these contexts or globs.
    pub groups: BTreeMap<String, Vec<String>>,
    pub read_only: bool,
    /// Contexts, globs or groups that are read-only even where `read_only` is not set.
    pub read_only_contexts: Vec<String>,
    pub stall_after: TimeDelta,
    pub watch_period: Duration,
    pub connect_timeout: Duration,
    pub history: bool,
    pub history_max_age: TimeDelta,
    pub history_max_bytes: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            contexts: Vec::new(),
            namespaces: Vec::new(),
            groups: BTreeMap::new(),
            read_only: false,
            read_only_contexts: Vec::new(),
            stall_after: TimeDelta::minutes(30),
            watch_period: Duration::from_secs(8),
            connect_timeout: Duration::from_secs(4),
            history: true,
            history_max_age: TimeDelta::days(90),
            history_max_bytes: 1 << 30,
        }
    }
}

impl Config {
    pub fn load(_path: Option<&Path>) -> anyhow::Result<Self> {
        Ok(Self::default())
    }
}
