//! A token or a client certificate that was fetched while the program runs.

use serde::Deserialize;

use super::kubeconfig::schema::Field;
use crate::model::Time;

/// This is the `status` of an `ExecCredential`, with the certificate and key as PEM. It must not implement `Debug`.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    pub expiration_timestamp: Option<Time>,
    pub token: Field,
    pub client_certificate_data: Field,
    pub client_key_data: Field,
}

impl Credential {
    pub fn from_token(token: &str) -> Self {
        Self { token: Field(token.to_owned()), ..Self::default() }
    }
}
