//! Finds and merges kubeconfig files as kubectl does, and chooses contexts from them.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{anyhow, bail, ensure};
use kube::config::{Kubeconfig, KubeconfigError};
use wildmatch::WildMatch;

use super::Options;
use crate::model::Text;

#[derive(Debug)]
pub struct Files {
    paths: Vec<PathBuf>,
    named_by: &'static str,
}

impl Files {
    pub fn find(options: &Options) -> Self {
        let variable = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let listed: Vec<_> = std::env::split_paths(&variable).filter(|path| !path.as_os_str().is_empty()).collect();
        match &options.kubeconfig {
            Some(path) => Self { paths: vec![path.clone()], named_by: " (from --kubeconfig)" },
            None if !listed.is_empty() => Self { paths: listed, named_by: " (from KUBECONFIG)" },
            None => {
                let home = std::env::home_dir().unwrap_or_default();
                Self { paths: vec![home.join(".kube").join("config")], named_by: "" }
            }
        }
    }

    pub fn are_absent(&self) -> bool {
        !self.paths.iter().any(|path| path.exists())
    }

    /// When any of them last changed.
    pub fn modified(&self) -> Option<SystemTime> {
        self.paths.iter().filter_map(|path| path.metadata().ok()?.modified().ok()).max()
    }

    /// The first definition of a name wins, and a missing file is passed over.
    pub fn merged(&self) -> anyhow::Result<Kubeconfig> {
        ensure!(
            !self.are_absent(),
            "no kubeconfig at {}. Name one with --kubeconfig or KUBECONFIG, or try `fleetwatch --demo`",
            self.places()
        );
        self.paths.iter().filter(|path| path.exists()).try_fold(Kubeconfig::default(), |merged, path| {
            let mut next = Kubeconfig::read_from(path).map_err(|error| unreadable(path, &error))?;
            next.current_context = next.current_context.filter(|name| !name.is_empty());
            (next.kind, next.api_version) = (None, None);
            merged.merge(next).map_err(|error| unreadable(path, &error))
        })
    }

    pub fn choose<'a>(&self, merged: &'a Kubeconfig, options: &Options) -> anyhow::Result<Vec<&'a str>> {
        let names: Vec<&str> = merged.contexts.iter().map(|context| context.name.as_str()).collect();
        ensure!(!names.is_empty(), "there is no context in {}. Add one, or try `fleetwatch --demo`", self.places());
        let mut chosen = if options.all_contexts { names.clone() } else { Vec::new() };
        for pattern in &options.contexts {
            let (glob, before) = (WildMatch::new(pattern), chosen.len());
            chosen.extend(names.iter().filter(|name| glob.matches(name)));
            ensure!(chosen.len() > before, "no context in {} matches `{pattern}`. {}", self.places(), offer(&names));
        }
        if chosen.is_empty() {
            let Some(current) = names.iter().find(|name| Some(**name) == merged.current_context.as_deref()) else {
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
        let paths: Vec<_> = self.paths.iter().map(|path| path.display().to_string()).collect();
        format!("{}{}", paths.join(", "), self.named_by)
    }
}

fn offer(names: &[&str]) -> Text {
    const MOST: usize = 12;
    let more = if names.len() > MOST { format!(" and {} more", names.len() - MOST) } else { String::new() };
    format!("It has: {}{more}", names[..names.len().min(MOST)].join(", ")).into()
}

/// The parser's own message quotes the lines around the mistake, and a token may be among them.
fn unreadable(path: &Path, error: &KubeconfigError) -> anyhow::Error {
    let path = path.display();
    match error {
        KubeconfigError::ReadConfig(cause, _) => anyhow!("cannot read the kubeconfig {path}: {cause}"),
        KubeconfigError::Parse(error) if let Some(place) = error.location() => {
            anyhow!("{path} is no valid kubeconfig: see line {}, column {}", place.line(), place.column())
        }
        _ => anyhow!("{path} is no valid kubeconfig"),
    }
}
