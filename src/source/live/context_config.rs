//! Resolves one context of a kubeconfig. No error here quotes a value, because it might be a secret.

use std::path::Path;
use std::sync::Arc;

use super::Options;
use super::auth::Provider;
use super::auth::plugin::Plugin;
use super::endpoint::Endpoint;
use super::kubeconfig::schema::{Cluster, Field, Kubeconfig, List, User};
use super::url::is_loopback;
use crate::model::Text;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct ContextConfig {
    /// An error fails only this context, and only when it is used.
    pub endpoint: Result<Endpoint, Text>,
    pub provider: Option<Provider>,
    /// The kubeconfig's name for the user.
    pub user_name: Text,
    pub namespace: Text,
}

impl ContextConfig {
    pub fn load(merged: &Kubeconfig, name: &str, options: &Options) -> Self {
        let context = merged.context(name).unwrap_or_default();
        let endpoint = match (merged.cluster(&context.cluster.0), merged.user(&context.user.0)) {
            (None, _) if !context.cluster.is_set() => Err("the context names no cluster in the kubeconfig".into()),
            (None, _) => Err(format!("the kubeconfig has no cluster `{}`", context.cluster.0).into()),
            // Over plain HTTP, as to `kubectl proxy`, kubectl needs no user.
            (Some(cluster), None) if context.user.is_set() && cluster.server.0.starts_with("https:") => {
                Err(format!("the kubeconfig has no user `{}`", context.user.0).into())
            }
            (Some(cluster), user) => Endpoint::new(cluster, user.unwrap_or_default()),
        };
        Self::new(endpoint, &context.user, context.namespace.get(), options)
    }

    /// Returns the configuration of the pod's service account, if the program runs in a pod.
    pub fn in_cluster(options: &Options) -> Option<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let file = |name| Field(format!("{SERVICE_ACCOUNT}/{name}"));
        if !Path::new(&file("token").0).is_file() {
            return None;
        }
        let server =
            if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") };
        let cluster = Cluster { server: Field(server), certificate_authority: file("ca.crt"), ..Cluster::default() };
        let endpoint = Endpoint::new(cluster, User { token_file: file("token"), ..User::default() });
        let namespace = variable("POD_NAMESPACE").or_else(|| std::fs::read_to_string(file("namespace").0).ok());
        Some(Self::new(endpoint, &Field("service account".to_owned()), namespace.as_deref().map(str::trim), options))
    }

    fn new(endpoint: Result<Endpoint, Text>, user: &Field, namespace: Option<&str>, options: &Options) -> Self {
        let usable = endpoint.and_then(|mut endpoint| {
            if let Some(other) = &options.as_user {
                let user = &mut endpoint.user;
                user.r#as = Field(other.clone());
                user.as_groups = List(options.as_groups.iter().cloned().map(Field).collect());
                (user.as_uid, user.as_extra) = (Field::default(), None);
            }
            Ok((provider(&endpoint, user)?, endpoint))
        });
        let (provider, endpoint) = match usable {
            Ok((provider, endpoint)) => (provider, Ok(endpoint)),
            Err(why) => (None, Err(why)),
        };
        Self { endpoint, provider, user_name: user.0.as_str().into(), namespace: namespace.unwrap_or("default").into() }
    }

    pub fn user(&self) -> Option<&User> {
        self.endpoint.as_ref().ok().map(|endpoint| &endpoint.user)
    }

    pub fn is_loopback(&self) -> bool {
        self.endpoint.as_ref().is_ok_and(|endpoint| endpoint.proxy.is_none() && is_loopback(&endpoint.url))
    }

    pub fn address(&self) -> Text {
        self.endpoint.as_ref().map(Endpoint::address).unwrap_or_default()
    }
}

/// Chooses the provider in client-go's order. It is `None` if the kubeconfig holds the credential itself.
fn provider(Endpoint { cluster, user, .. }: &Endpoint, name: &Field) -> Result<Option<Provider>, Text> {
    let has_impersonation_details =
        user.as_uid.is_set() || !user.as_groups.0.is_empty() || user.as_extra.iter().any(|extra| !extra.is_empty());
    if has_impersonation_details && !user.r#as.is_set() {
        return Err("its `as-groups`, `as-uid` or `as-user-extra` needs a user: add `as`".into());
    }
    Ok(match (&user.auth_provider, &user.exec) {
        _ if user.token_file.is_set() => {
            Some(Provider::TokenFile { path: user.token_file.clone(), fallback: user.token.clone() })
        }
        _ if user.token.is_set() || user.has_password() => None,
        (Some(provider), _) if provider.name.0 == "oidc" => {
            Some(Provider::Oidc { user: name.clone(), config: Arc::new(provider.config.clone().unwrap_or_default()) })
        }
        (Some(_), _) => {
            return Err(
                "its `auth-provider` is not `oidc`, the only one that kubectl still has; use an exec plugin".into()
            );
        }
        (None, Some(exec)) if !user.has_certificate() => {
            Some(Provider::Plugin(Arc::new(Plugin { exec: exec.clone(), cluster: cluster.clone() })))
        }
        (None, _) => None,
    })
}
