//! Finds a theme by name: the user's own file, else one that is built in.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::anyhow;

use super::document::{Document, with_nearest};
use crate::ui::Palette;

/// Dark or light, as the terminal is.
pub const AUTO: &str = "auto";

fn names(folder: Option<&Path>) -> BTreeSet<String> {
    let files = folder.and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let own = files.filter_map(|file| Some(file.file_name().to_str()?.strip_suffix(".toml")?.to_owned()));
    Palette::BUILT_IN.iter().map(|(name, _)| *name).chain([AUTO]).map(String::from).chain(own).collect()
}

pub fn check(name: &str, folder: Option<&Path>) -> Result<(), String> {
    let names = names(folder);
    if names.contains(name) { Ok(()) } else { Err(crate::ui::unknown("theme", name, names.iter().map(String::as_str))) }
}

pub fn load(name: &str, folder: Option<&Path>) -> anyhow::Result<Palette> {
    check(name, folder).map_err(|why| anyhow!(with_nearest(&why)))?;
    match folder.map(|folder| folder.join(format!("{name}.toml"))).filter(|file| file.exists()) {
        Some(file) => Document::open(&file)?.parse(),
        None => Palette::built_in(name).ok_or_else(|| anyhow!("the theme `{name}` cannot be read")),
    }
}
