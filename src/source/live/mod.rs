//! Reads kube contexts as sources.
//!
//! A [`Context`] has one `connection` to its server. Its `supervisor` finds the server's resources by `discovery`, makes
//! a `plan` of lists, runs one `watcher` for each, and summarizes their `health` as the source's state. The end of each
//! watch is a heartbeat, but it says nothing about the storage behind the server, so a `probe` tests that separately.

mod access;
mod auth;
mod backoff;
mod client;
mod connection;
mod context;
mod context_config;
mod credential;
mod discovery;
mod endpoint;
mod error;
mod freshness;
mod health;
mod json;
mod kubeconfig;
mod limiter;
mod message;
mod namespaces;
mod plan;
mod probe;
mod query;
mod request;
mod resources;
mod scan;
mod supervisor;
mod tls;
mod url;
mod watcher;
mod watcher_set;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use access::{AccessReport, ResourceAccess};
pub use auth::oidc::leave_signals_to_caller;
use connection::Connection;
pub use context::Context;
use context_config::ContextConfig;
use kubeconfig::KubeconfigFiles;

#[derive(Clone, Debug)]
pub struct Options {
    pub kubeconfig: Option<PathBuf>,
    /// Names or globs. If there are none, the current context is used.
    pub contexts: Vec<String>,
    pub all_contexts: bool,
    pub namespaces: Vec<String>,
    pub all_namespaces: bool,
    /// Whether a server that holds another platform's clusters is shown as a plain cluster too.
    pub management_clusters: bool,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    /// How long each watch lasts. A dead connection is noticed a few seconds after that.
    pub watch_period: Duration,
    pub connect_timeout: Duration,
}

/// Returns the chosen contexts. Nothing is sent or run yet, so a misconfigured context fails only when it is used.
pub fn connect(options: &Options) -> anyhow::Result<Vec<Arc<Context>>> {
    anyhow::ensure!(options.as_groups.is_empty() || options.as_user.is_some(), "--as-group needs a user: add --as");
    // Each watch holds a socket. If the limit cannot be raised, the first connection past it reports the limit.
    rlimit::increase_nofile_limit(u64::MAX).ok();
    let files = Arc::new(KubeconfigFiles::find(options));
    let connect = |name: &str, config| Arc::new(Connection::new(name, config, Arc::clone(&files), options));
    let context = |name: &str, config| Arc::new(Context { connection: connect(name, config) });
    let merged = files.merged()?;
    if merged.context_names().is_empty()
        && options.contexts.is_empty()
        && options.kubeconfig.is_none()
        && let Some(config) = ContextConfig::in_cluster(options)
    {
        return Ok(vec![context("in-cluster", config)]);
    }
    let names = files.choose(&merged, options)?;
    Ok(names.into_iter().map(|name| context(name, ContextConfig::load(&merged, name, options))).collect())
}

pub fn kubeconfig_paths(options: &Options) -> Vec<PathBuf> {
    KubeconfigFiles::find(options).regular().map(PathBuf::from).collect()
}

/// Returns the name of every context in the kubeconfig.
pub fn context_names(options: &Options) -> Vec<String> {
    KubeconfigFiles::find(options).merged().unwrap_or_default().context_names().into_iter().map(str::to_owned).collect()
}
