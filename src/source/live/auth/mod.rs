//! Fetches credentials that are not written in the kubeconfig, or that change while the program runs.

pub mod oidc;
pub mod plugin;

use std::sync::Arc;

use super::credential::Credential;
use super::error::{RequestError, Result};
use super::kubeconfig::KubeconfigFiles;
use super::kubeconfig::schema::{Field, Oidc};
use plugin::Plugin;

/// Where a context gets its credential.
#[derive(Clone)]
pub enum Provider {
    /// `fallback` is the user's `token`, which is used while the file is missing or empty.
    TokenFile {
        path: Field,
        fallback: Field,
    },
    Plugin(Arc<Plugin>),
    /// The `oidc` auth-provider of the user with this name.
    Oidc {
        user: Field,
        config: Arc<Oidc>,
    },
}

impl Provider {
    /// Fetches a credential within a timeout, and without using the terminal.
    pub async fn fetch(&self, files: &Arc<KubeconfigFiles>) -> Result<Credential> {
        match self {
            Self::TokenFile { path, fallback } => match (std::fs::read_to_string(&path.0), fallback.get()) {
                (Ok(token), _) if !token.trim().is_empty() => Ok(Credential::from_token(token.trim())),
                (_, Some(token)) => Ok(Credential::from_token(token)),
                (Ok(_), None) => Err(RequestError::NotSent("its `tokenFile` is empty".into())),
                (Err(error), _) => Err(RequestError::NotSent(format!("cannot read its `tokenFile`: {error}").into())),
            },
            Self::Plugin(plugin) => plugin::run_in_background(plugin).await,
            Self::Oidc { user, config } => oidc::id_token(files, &user.0, config).await,
        }
    }
}
