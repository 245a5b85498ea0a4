//! Finds and merges kubeconfig files as kubectl does, and chooses contexts from them.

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

pub struct Files {
    files: Vec<File>,
    named_by: &'static str,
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

impl Files {
    pub fn find(options: &Options) -> Self {
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let listed: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
        let (paths, named_by) = match &options.kubeconfig {
            Some(path) => (vec![path.clone()], " (from --kubeconfig)"),
            None if !listed.is_empty() => (listed, " (from KUBECONFIG)"),
            None => (vec![std::env::home_dir().unwrap_or_default().join(".kube").join("config")], ""),
        };
        Self { files: paths.into_iter().map(|path| File { path, piped_text: OnceLock::new() }).collect(), named_by }
    }

    fn present(&self) -> impl Iterator<Item = &File> {
        self.files.iter().filter(|file| file.path.exists())
    }

    /// Those that can be read again, and written.
    fn regular(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path()).filter(|path| path.is_file())
    }

    /// When any of them last changed.
    pub fn modified(&self) -> Option<SystemTime> {
        self.regular().filter_map(|path| path.metadata().ok()?.modified().ok()).max()
    }

    /// The first definition of a name wins, and a missing file is passed over.
    pub fn merged(&self) -> anyhow::Result<Kubeconfig> {
        let mut merged = Kubeconfig::default();
        for file in self.present() {
            merged.append(Kubeconfig::load(&file.text()?, &file.path)?);
        }
        Ok(merged)
    }

    pub fn choose<'a>(&self, merged: &'a Kubeconfig, options: &Options) -> anyhow::Result<Vec<&'a str>> {
        ensure!(
            self.present().next().is_some(),
            "no kubeconfig at {}. Name one with --kubeconfig or KUBECONFIG, or try `fleetwatch --demo`",
            self.places()
        );
        let names = merged.context_names();
        ensure!(!names.is_empty(), "there is no context in {}. Add one, or try `fleetwatch --demo`", self.places());
        let mut chosen = if options.all_contexts { names.clone() } else { Vec::new() };
        for pattern in &options.contexts {
            let (glob, before) = (WildMatch::new(pattern), chosen.len());
            chosen.extend(names.iter().filter(|name| glob.matches(name)));
            ensure!(chosen.len() > before, "no context in {} matches `{pattern}`. {}", self.places(), offer(&names));
        }
        if chosen.is_empty() {
            let Some(current) = names.iter().find(|name| Some(**name) == merged.current_context.get()) else {
                bail!(
                    "{} names no current context that exists. Pass --context or --all-contexts. {}",
                    self.places(),
                    offer(&names)
                );
            };
            chosen.push(current);
        }
        let mut met = std::collections::HashSet::new();
        chosen.retain(|name| met.insert(*name));
        Ok(chosen)
    }

    fn places(&self) -> String {
        let paths: Vec<_> = self.files.iter().map(|file| file.path.display().to_string()).collect();
        format!("{}{}", paths.join(", "), self.named_by)
    }
}

fn offer(names: &[&str]) -> Text {
    const MOST: usize = 12;
    let more = if names.len() > MOST { format!(" and {} more", names.len() - MOST) } else { String::new() };
    format!("It has: {}{more}", names[..names.len().min(MOST)].join(", ")).into()
}
