//! Where settings and state are kept: the XDG folders, on macOS too.

use std::path::PathBuf;

use anyhow::Context;
use etcetera::BaseStrategy;
use etcetera::base_strategy::Xdg;

const NO_HOME: &str = "cannot find the home folder; set HOME";

pub fn config_folder() -> anyhow::Result<PathBuf> {
    Ok(Xdg::new().context(NO_HOME)?.config_dir().join("fleetwatch"))
}

fn state_folder() -> anyhow::Result<PathBuf> {
    Ok(Xdg::new().ok().and_then(|folders| folders.state_dir()).context(NO_HOME)?.join("fleetwatch"))
}

pub fn history() -> anyhow::Result<PathBuf> {
    Ok(state_folder()?.join("history.db"))
}

pub fn audit_log() -> anyhow::Result<PathBuf> {
    Ok(state_folder()?.join("audit.jsonl"))
}

pub fn log() -> anyhow::Result<PathBuf> {
    Ok(state_folder()?.join("fleetwatch.log"))
}
