//! `config.toml`: defaults for the options, named groups of contexts, and how the screen looks and is handled.

mod document;
mod themes;
mod values;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use chrono::TimeDelta;
use serde::Deserialize;
use toml::Spanned;

use self::document::Document;
use super::paths;
use crate::model::Text;
use crate::ui::{ColorDepth, Group, Keymap, Palette, Sort};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    #[serde(rename = "version")]
    _version: u32,
    /// The default for `--context`.
    pub contexts: Vec<String>,
    /// The default for `-n`.
    pub namespaces: Vec<String>,
    /// Names that `--context` takes in place of these contexts or globs.
    pub groups: BTreeMap<String, Vec<String>>,
    pub read_only: bool,
    /// Contexts, globs or groups that are read-only even where `read_only` is not set.
    pub read_only_contexts: Vec<String>,
    #[serde(deserialize_with = "values::span")]
    pub stall_after: TimeDelta,
    #[serde(deserialize_with = "values::duration")]
    pub watch_period: Duration,
    #[serde(deserialize_with = "values::duration")]
    pub connect_timeout: Duration,
    pub history: bool,
    #[serde(deserialize_with = "values::span")]
    pub history_max_age: TimeDelta,
    #[serde(rename = "history-max-size", deserialize_with = "values::bytes")]
    pub history_max_bytes: u64,
    pub screen: Screen,
    keys: BTreeMap<Spanned<String>, Vec<String>>,
    /// The default keys with `keys` applied.
    #[serde(skip)]
    pub keymap: Keymap,
    /// Where the user's own themes are.
    #[serde(skip)]
    themes: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            _version: document::VERSION,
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
            screen: Screen::default(),
            keys: BTreeMap::new(),
            keymap: Keymap::default(),
            themes: None,
        }
    }
}

/// What is left out is decided by the terminal.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Screen {
    theme: Option<Spanned<String>>,
    pub colors: Option<ColorDepth>,
    pub ascii: Option<bool>,
    pub mouse: Option<bool>,
    pub bell: Option<bool>,
    pub notifications: Option<bool>,
    pub sort: Sort,
    pub group: Group,
    pub columns: Vec<Text>,
}

impl Config {
    /// The usual file need not exist; one that is named must.
    pub fn load(path: Option<&Path>) -> anyhow::Result<Self> {
        let usual = paths::config_folder().ok().map(|folder| folder.join("config.toml"));
        let file = path.or(usual.as_deref());
        let themes = file.and_then(Path::parent).map(|folder| folder.join("themes"));
        match file.filter(|file| path.is_some() || !is_absent(file)) {
            Some(file) => Self::read(&Document::open(file)?, themes),
            None => Ok(Self { themes, ..Self::default() }),
        }
    }

    fn read(document: &Document, themes: Option<PathBuf>) -> anyhow::Result<Self> {
        let mut config = Self { themes, ..document.parse()? };
        let mut keys: Vec<_> = config.keys.iter().collect();
        keys.sort_by_key(|(name, _)| name.span().start);
        let changes: Vec<_> = keys
            .iter()
            .map(|(name, keys)| (name.get_ref().as_str(), keys.iter().map(String::as_str).collect()))
            .collect();
        config.keymap =
            Keymap::with(&changes).map_err(|(index, why)| document.error(Some(keys[index].0.span()), &why))?;
        if let Some(theme) = &config.screen.theme {
            themes::check(theme.get_ref(), config.themes.as_deref())
                .map_err(|why| document.error(Some(theme.span()), &why))?;
        }
        Ok(config)
    }

    /// The theme, and the one for a light background if the terminal is to decide.
    pub fn palettes(&self, given: Option<&str>) -> anyhow::Result<(Palette, Option<Palette>)> {
        let load = |name| themes::load(name, self.themes.as_deref());
        match given.or(self.screen.theme.as_ref().map(|name| name.get_ref().as_str())) {
            None | Some(themes::AUTO) => Ok((load("dark")?, Some(load("light")?))),
            Some(name) => Ok((load(name)?, None)),
        }
    }
}

/// Settings that exist but cannot be reached are an error, since they may hold `read-only`.
fn is_absent(file: &Path) -> bool {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    file.symlink_metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory))
}

#[cfg(test)]
mod tests;
