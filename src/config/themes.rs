//! Finds a theme by name. The user's own file wins over a built-in theme.

use std::collections::BTreeSet;
use std::path::Path;

use super::ConfigError;
use super::document::{Document, with_nearest};
use crate::model::wording::unknown;
use crate::ui::Palette;

/// The name that selects `dark` or `light` to match the terminal's background.
pub const AUTO: &str = "auto";

fn names(folder: Option<&Path>) -> BTreeSet<String> {
    let files = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let own = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    Palette::BUILT_IN.iter().map(|(name, _)| *name).chain([AUTO]).map(String::from).chain(own).collect()
}

pub fn check(name: &str, folder: Option<&Path>) -> Result<(), String> {
    let names = names(folder);
    if names.contains(name) { Ok(()) } else { Err(unknown("theme", name, names.iter().map(String::as_str))) }
}

pub fn load(name: &str, folder: Option<&Path>) -> Result<Palette, ConfigError> {
    check(name, folder).map_err(|why| ConfigError::UnknownTheme(with_nearest(&why)))?;
    match folder.map(|folder| folder.join(format!("{name}.toml"))).filter(|file| file.exists()) {
        Some(file) => Document::open(&file)?.parse(),
        None => {
            Palette::built_in(name).ok_or_else(|| ConfigError::UnknownTheme(format!("cannot read the theme `{name}`")))
        }
    }
}
