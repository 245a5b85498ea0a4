//! Kube contexts as sources.
//!
//! The list-and-watch loop is our own, on kube's client. kube's `watcher` cannot tell a quiet watch from a dead one,
//! says nothing when it has recovered, and resumes in silence against a cluster that was rebuilt. Here each watch is
//! short, so that its punctual end is a heartbeat on that very connection, and every break leads to a new list.
//! The heartbeat says nothing about the storage behind the server, so `freshness` proves that separately.
//!
//! A [`Context`] has one `link` to its server. Its `feed` finds the kinds by `discovery`, makes a `plan` of shelves,
//! runs one `reader` for each, and sums up their `health` as the source's state.

mod auth;
mod checkup;
mod client;
mod context;
mod discovery;
mod feed;
mod freshness;
mod health;
mod items;
mod kubeconfig;
mod link;
mod namespaces;
mod pace;
mod plan;
mod reader;
mod roster;
mod settings;
mod tls;
mod transfer;
mod trouble;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use auth::oidc::leave_signals_to_caller;
pub use checkup::{AccessReport, ResourceAccess};
pub use context::Context;
use kubeconfig::Files;
use settings::Settings;

#[derive(Clone, Debug)]
pub struct Options {
    pub kubeconfig: Option<PathBuf>,
    /// Names or globs. With none, the current context.
    pub contexts: Vec<String>,
    pub all_contexts: bool,
    pub namespaces: Vec<String>,
    pub all_namespaces: bool,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// How long each watch lasts. A dead connection is noticed a few seconds after that.
    pub watch_period: Duration,
    pub connect_timeout: Duration,
}

/// The chosen contexts. Nothing is sent and no plugin runs yet; a context that is set up wrongly fails when it is used.
pub fn connect(options: &Options) -> anyhow::Result<Vec<Arc<Context>>> {
    anyhow::ensure!(options.as_groups.is_empty() || options.as_user.is_some(), "--as-group needs a user: add --as");
    // Each watch holds a connection. Where this fails, the error of the first one too many names the limit.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    let files = Arc::new(Files::find(options));
    let context = |name: &str, settings| Arc::new(Context::new(name, settings, Arc::clone(&files), options));
    let merged = files.merged()?;
    if merged.context_names().is_empty()
        && options.contexts.is_empty()
        && options.kubeconfig.is_none()
        && let Some(settings) = Settings::in_cluster(options)
    {
        return Ok(vec![context("in-cluster", settings)]);
    }
    let names = files.choose(&merged, options)?;
    Ok(names.into_iter().map(|name| context(name, Settings::of(&merged, name, options))).collect())
}

/// Every context that the kubeconfig offers.
pub fn context_names(options: &Options) -> Vec<String> {
    Files::find(options).merged().unwrap_or_default().context_names().into_iter().map(str::to_owned).collect()
}
