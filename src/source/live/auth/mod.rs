//! Credentials that are not written in the kubeconfig, or that change while the program runs.

pub mod oidc;
pub mod plugin;

use std::sync::Arc;

use serde::Deserialize;

use super::kubeconfig::Files;
use super::kubeconfig::schema::{Field, Oidc};
use super::trouble::Trouble;
use crate::model::Time;
use plugin::Plugin;

/// The fields are those of a plugin's answer.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    pub expiration_timestamp: Option<Time>,
    pub token: Field,
    /// As PEM.
    pub client_certificate_data: Field,
    pub client_key_data: Field,
}

impl Credential {
    fn of_token(token: &str) -> Self {
        Self { token: Field(token.to_owned()), ..Self::default() }
    }
}

/// Where a context gets its credential.
#[derive(Clone)]
pub enum Provider {
    /// `fallback` is the `token` beside it, which serves while the file is missing or empty.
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
    /// Within a deadline, and without the terminal.
    pub async fn fetch(&self, files: &Arc<Files>) -> Result<Credential, Trouble> {
        match self {
            Self::TokenFile { path, fallback } => match (std::fs::read_to_string(&path.0), fallback.get()) {
                (Ok(token), _) if !token.trim().is_empty() => Ok(Credential::of_token(token.trim())),
                (_, Some(token)) => Ok(Credential::of_token(token)),
                (Ok(_), None) => Err(Trouble::Unsent("its `tokenFile` is empty".into())),
                (Err(error), None) => Err(Trouble::Unsent(format!("cannot read its `tokenFile`: {error}").into())),
            },
            Self::Plugin(plugin) => plugin::run_unattended(plugin).await,
            Self::Oidc { user, config } => oidc::id_token(files, &user.0, config).await,
        }
    }
}
