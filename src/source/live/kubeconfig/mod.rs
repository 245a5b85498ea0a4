//! Finds and merges kubeconfig files as kubectl does, and chooses contexts from them.
//!
//! kube's merging is not used, because it needs kube's own types, which refuse files that kubectl accepts.

pub mod schema;
pub mod tokens;

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;

use anyhow::{bail, ensure};
use wildmatch::WildMatch;

use super::Options;
use crate::model::Text;
use schema::{Kubeconfig, read_text};

pub struct KubeconfigFiles {
    files: Vec<File>,
    origin: &'static str,
}

struct File {
    path: PathBuf,
    /// A pipe, as from `--kubeconfig <(...)`, can be read only once.
    piped_text: OnceLock<String>,
}

impl File {
    fn text(&self) -> anyhow::Result<String> {
        if let Some(text) = self.piped_text.get() {
            return Ok(text.clone());
        }
        let text = read_text(&self.path)?;
        if !self.path.is_file() {
            self.piped_text.get_or_init(|| text.clone());
        }
        Ok(text)
    }
}

impl KubeconfigFiles {
    pub fn find(options: &Options) -> Self {
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let listed: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
        let (paths, origin) = match &options.kubeconfig {
            Some(path) => (vec![path.clone()], " (from --kubeconfig)"),
            None if !listed.is_empty() => (listed, " (from KUBECONFIG)"),
            None => (vec![std::env::home_dir().unwrap_or_default().join(".kube").join("config")], ""),
        };
        Self { files: paths.into_iter().map(|path| File { path, piped_text: OnceLock::new() }).collect(), origin }
    }

    fn existing(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.path.exists())
    }

    /// Returns the regular files, which unlike pipes can be read again and written.
    pub fn regular(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path()).filter(|path| path.is_file())
    }

    /// Returns when any of the files last changed.
    pub fn modified(&self) -> Option<SystemTime> {
        self.regular().filter_map(|path| path.metadata().ok()?.modified().ok()).max()
    }

    /// Merges the files. The first definition of a name wins, and a missing file is skipped.
    pub fn merged(&self) -> anyhow::Result<Kubeconfig> {
        let mut merged = Kubeconfig::default();
        for file in self.existing() {
            merged.append(Kubeconfig::load(&file.text()?, &file.path)?);
        }
        Ok(merged)
    }

    pub fn choose<'a>(&self, merged: &'a Kubeconfig, options: &Options) -> anyhow::Result<Vec<&'a str>> {
        ensure!(
            self.existing().next().is_some(),
            "no kubeconfig at {}. Name one with --kubeconfig or KUBECONFIG, or try `fleetwatch --demo`",
            self.describe()
        );
        let names = merged.context_names();
        ensure!(!names.is_empty(), "there is no context in {}. Add one, or try `fleetwatch --demo`", self.describe());
        let mut chosen = if options.all_contexts { names.clone() } else { Vec::new() };
        for pattern in &options.contexts {
            let (glob, before) = (WildMatch::new(pattern), chosen.len());
            chosen.extend(names.iter().filter(|name| glob.matches(name)));
            ensure!(
                chosen.len() > before,
                "no context in {} matches `{pattern}`. {}",
                self.describe(),
                list_contexts(&names)
            );
        }
        if chosen.is_empty() {
            let Some(current) = names.iter().find(|name| Some(**name) == merged.current_context.get()) else {
                bail!(
                    "{} names no current context that exists. Pass --context or --all-contexts. {}",
                    self.describe(),
                    list_contexts(&names)
                );
            };
            chosen.push(current);
        }
        let mut seen = std::collections::HashSet::new();
        chosen.retain(|name| seen.insert(*name));
        Ok(chosen)
    }

    fn describe(&self) -> String {
        let paths: Vec<_> = self.files.iter().map(|file| file.path.display().to_string()).collect();
        format!("{}{}", paths.join(", "), self.origin)
    }
}

fn list_contexts(names: &[&str]) -> Text {
    const MAX_NAMES: usize = 12;
    let more = if names.len() > MAX_NAMES { format!(" and {} more", names.len() - MAX_NAMES) } else { String::new() };
    format!("It has: {}{more}", names[..names.len().min(MAX_NAMES)].join(", ")).into()
}
