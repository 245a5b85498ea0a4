//! Parses one kubeconfig file by client-go's rules, because kube's own types refuse many files that kubectl accepts.
//!
//! Any field may be missing or null, an empty value is the same as none, and the last of a repeated key wins. Nothing
//! here implements `Debug`, and no error quotes a value, because any value may be a secret.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, anyhow};
use base64::engine::general_purpose::{GeneralPurpose, PAD};
use base64::{Engine, alphabet};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

use crate::model::Text;

/// A string that may be unset.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Option<String>")]
pub struct Field(pub String);

impl From<Option<String>> for Field {
    fn from(value: Option<String>) -> Self {
        Self(value.unwrap_or_default())
    }
}

impl Field {
    pub fn get(&self) -> Option<&str> {
        Some(self.0.as_str()).filter(|value| !value.is_empty())
    }

    pub fn is_set(&self) -> bool {
        !self.0.is_empty()
    }

    /// Resolves the value as a path relative to `folder`.
    fn resolve(&mut self, folder: &Path) {
        if self.is_set() {
            self.0 = folder.join(&self.0).to_string_lossy().into_owned();
        }
    }
}

/// A list that may be null, as may each of its items.
#[derive(Clone, Deserialize)]
#[serde(from = "Option<Vec<Option<T>>>", bound = "T: Default + Deserialize<'de>")]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Default> From<Option<Vec<Option<T>>>> for List<T> {
    fn from(items: Option<Vec<Option<T>>>) -> Self {
        Self(items.into_iter().flatten().map(Option::unwrap_or_default).collect())
    }
}

impl List<Field> {
    pub fn strings(&self) -> Vec<String> {
        self.0.iter().map(|item| item.0.clone()).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Kubeconfig {
    pub clusters: List<NamedCluster>,
    pub users: List<NamedUser>,
    pub contexts: List<NamedContext>,
    pub current_context: Field,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedCluster {
    name: Field,
    cluster: Option<Cluster>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedUser {
    name: Field,
    user: Option<User>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NamedContext {
    name: Field,
    context: Option<Context>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Context {
    pub cluster: Field,
    pub user: Field,
    pub namespace: Field,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Cluster {
    pub server: Field,
    pub tls_server_name: Field,
    pub insecure_skip_tls_verify: Option<bool>,
    pub certificate_authority: Field,
    pub certificate_authority_data: Field,
    pub proxy_url: Field,
    pub disable_compression: Option<bool>,
    pub extensions: List<Extension>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Extension {
    pub name: Field,
    pub extension: Value,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct User {
    pub client_certificate: Field,
    pub client_certificate_data: Field,
    pub client_key: Field,
    pub client_key_data: Field,
    pub token: Field,
    #[serde(rename = "tokenFile")]
    pub token_file: Field,
    pub username: Field,
    pub password: Field,
    pub auth_provider: Option<AuthProvider>,
    pub exec: Option<Exec>,
    pub r#as: Field,
    pub as_uid: Field,
    pub as_groups: List<Field>,
    #[serde(rename = "as-user-extra")]
    pub as_extra: Option<BTreeMap<String, List<Field>>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct AuthProvider {
    pub name: Field,
    pub config: Option<Oidc>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Oidc {
    pub idp_issuer_url: Field,
    pub idp_certificate_authority: Field,
    pub idp_certificate_authority_data: Field,
    pub client_id: Field,
    pub client_secret: Field,
    /// The tokens keep their position in the file, so that they can be replaced there.
    pub id_token: Option<Spanned<String>>,
    pub refresh_token: Option<Spanned<String>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exec {
    pub api_version: Field,
    pub command: Field,
    pub args: List<Field>,
    pub env: List<Variable>,
    pub install_hint: Field,
    pub provide_cluster_info: Option<bool>,
    pub interactive_mode: Field,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: Field,
    pub value: Field,
}

impl Kubeconfig {
    /// Parses a file like [`Self::parse`], and makes the paths in it absolute.
    pub fn load(text: &str, path: &Path) -> anyhow::Result<Self> {
        let mut kubeconfig = Self::parse(text, path)?;
        let absolute = std::path::absolute(path)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        for cluster in kubeconfig.clusters.0.iter_mut().filter_map(|named| named.cluster.as_mut()) {
            cluster.certificate_authority.resolve(folder);
        }
        for user in kubeconfig.users.0.iter_mut().filter_map(|named| named.user.as_mut()) {
            // A bare command is looked up in `PATH`.
            let command = user.exec.as_mut().map(|exec| &mut exec.command).filter(|command| command.0.contains('/'));
            for path in
                [&mut user.client_certificate, &mut user.client_key, &mut user.token_file].into_iter().chain(command)
            {
                path.resolve(folder);
            }
        }
        Ok(kubeconfig)
    }

    /// The parser's own message is dropped, because it quotes the lines around the mistake.
    pub fn parse(text: &str, path: &Path) -> anyhow::Result<Self> {
        first_document(text).map_err(|error| {
            let location = error
                .location()
                .map(|location| format!(": see line {}, column {}", location.line(), location.column()));
            anyhow!("{} is not a valid kubeconfig{}", path.display(), location.unwrap_or_default())
        })
    }

    /// Adds a later file. Names are looked up from the start, so the first definition wins.
    pub fn append(&mut self, later: Self) {
        self.clusters.0.extend(later.clusters.0);
        self.users.0.extend(later.users.0);
        self.contexts.0.extend(later.contexts.0);
        if !self.current_context.is_set() {
            self.current_context = later.current_context;
        }
    }

    /// Returns each name once, in the order of the files.
    pub fn context_names(&self) -> Vec<&str> {
        let mut seen = std::collections::HashSet::new();
        self.contexts.0.iter().filter_map(|named| named.name.get()).filter(|name| seen.insert(*name)).collect()
    }

    pub fn context(&self, name: &str) -> Option<Context> {
        Some(self.contexts.0.iter().find(|named| named.name.0 == name)?.context.clone().unwrap_or_default())
    }

    pub fn cluster(&self, name: &str) -> Option<Cluster> {
        Some(self.clusters.0.iter().find(|named| named.name.0 == name)?.cluster.clone().unwrap_or_default())
    }

    pub fn user(&self, name: &str) -> Option<User> {
        Some(self.users.0.iter().find(|named| named.name.0 == name)?.user.clone().unwrap_or_default())
    }

    /// Returns the settings of every user with an `auth-provider`.
    pub fn oidc_users(&self) -> impl Iterator<Item = &Oidc> {
        self.users.0.iter().filter_map(|named| named.user.as_ref()?.auth_provider.as_ref()?.config.as_ref())
    }
}

impl Cluster {
    pub fn authority(&self) -> Result<Option<Vec<u8>>, Text> {
        data_or_file("certificate-authority", &self.certificate_authority_data, &self.certificate_authority)
    }
}

impl User {
    pub fn has_certificate(&self) -> bool {
        self.client_certificate.is_set() || self.client_certificate_data.is_set()
    }

    pub fn has_password(&self) -> bool {
        self.username.is_set() || self.password.is_set()
    }

    /// Returns the client certificate and its key, as PEM. A key without a certificate is ignored.
    pub fn identity(&self) -> Result<Option<[Vec<u8>; 2]>, Text> {
        let certificate = data_or_file("client-certificate", &self.client_certificate_data, &self.client_certificate)?;
        let Some(certificate) = certificate else { return Ok(None) };
        let key = data_or_file("client-key", &self.client_key_data, &self.client_key)?;
        Ok(Some([certificate, key.ok_or("its `client-certificate` has no `client-key`")?]))
    }
}

pub fn read_text(path: &Path) -> anyhow::Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| {
            DecodeReaderBytesBuilder::new().bom_override(true).strip_bom(true).build(file).read_to_string(&mut text)
        })
        .with_context(|| format!("cannot read the kubeconfig {}", path.display()))?;
    Ok(text)
}

/// Decodes YAML or JSON as client-go does, which ignores everything after the first document.
pub fn first_document<T: DeserializeOwned + Default>(text: &str) -> Result<T, serde_saphyr::Error> {
    let options = serde_saphyr::options! {
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        // The default budget refuses a file in which hundreds of contexts share one anchor.
        budget: None,
    };
    let mut bytes = text.as_bytes();
    let first = serde_saphyr::read_with_options(&mut bytes, options).next();
    first.unwrap_or_else(|| Ok(T::default()))
}

/// Returns the contents of `NAME-data`, or else of the file that `NAME` refers to.
fn data_or_file(name: &str, data: &Field, file: &Field) -> Result<Option<Vec<u8>>, Text> {
    const BASE64: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, PAD.with_decode_allow_trailing_bits(true));
    let unwrapped: String = data.0.split_whitespace().collect();
    if !unwrapped.is_empty() {
        return BASE64.decode(unwrapped).map(Some).map_err(|_| format!("its `{name}-data` is not base64").into());
    }
    file.get().map(std::fs::read).transpose().map_err(|error| format!("cannot read its `{name}` file: {error}").into())
}
