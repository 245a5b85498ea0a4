//! One context of a kubeconfig, as a client's configuration. No error here quotes a value, which might be a secret.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use super::Options;
use super::auth::Provider;
use super::auth::plugin::Plugin;
use super::kubeconfig::schema::{Cluster, Field, Kubeconfig, List, User};
use crate::model::Text;

const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Settings {
    /// The error fails this context alone, when it is used.
    pub endpoint: Result<Endpoint, Text>,
    pub provider: Option<Provider>,
    /// The kubeconfig's name for the user.
    pub user: Text,
    pub namespace: Text,
}

/// A server, and how to reach it. The files that it names are read whenever a client is built, so they may rotate.
pub struct Endpoint {
    pub url: Uri,
    pub proxy: Option<Uri>,
    pub cluster: Cluster,
    pub user: User,
}

impl Settings {
    pub fn of(merged: &Kubeconfig, name: &str, options: &Options) -> Self {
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

    /// A pod's service account, if this is a pod.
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
        Self { endpoint, provider, user: user.0.as_str().into(), namespace: namespace.unwrap_or("default").into() }
    }

    pub fn login(&self) -> Option<&User> {
        self.endpoint.as_ref().ok().map(|endpoint| &endpoint.user)
    }

    pub fn is_loopback(&self) -> bool {
        self.endpoint.as_ref().is_ok_and(|endpoint| endpoint.proxy.is_none() && is_loopback(&endpoint.url))
    }

    /// Without any password in it.
    pub fn address(&self) -> Text {
        let Ok(Endpoint { url, .. }) = &self.endpoint else { return Text::default() };
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        format!("{}://{host}{}", url.scheme_str().unwrap_or_default(), url.path().trim_end_matches('/')).into()
    }
}

impl Endpoint {
    pub fn new(cluster: Cluster, mut user: User) -> Result<Self, Text> {
        let has_tls_settings = cluster.certificate_authority.is_set()
            || cluster.certificate_authority_data.is_set()
            || cluster.insecure_skip_tls_verify == Some(true)
            || user.has_certificate();
        let url = url(&cluster.server.0, if has_tls_settings { "https" } else { "http" });
        let url = url.filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or("its cluster in the kubeconfig has no valid `server`")?;
        let proxy = proxy(cluster.proxy_url.get(), &url, |name| std::env::var(name).ok())?;
        if url.scheme_str() == Some("http") && (proxy.is_some() || !is_loopback(&url)) {
            // As in kubectl, no credential crosses a network in the clear.
            let User { r#as, as_uid, as_groups, as_extra, .. } = user;
            user = User { r#as, as_uid, as_groups, as_extra, ..User::default() };
        }
        Ok(Self { url, proxy, cluster, user })
    }
}

/// The first that applies, in client-go's order. There is none where the kubeconfig holds the credential itself.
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

fn url(text: &str, usual_scheme: &str) -> Option<Uri> {
    if text.contains("://") { text.parse().ok() } else { format!("{usual_scheme}://{text}").parse().ok() }
}

fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

/// As in kubectl, and unlike kube: the file's proxy always holds, and the environment's never does for this machine.
fn proxy(own: Option<&str>, server: &Uri, variable: impl Fn(&str) -> Option<String>) -> Result<Option<Uri>, Text> {
    let read = |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|set| !set.is_empty());
    let exceptions = Matcher::builder().all("http://proxy.invalid").no(read("NO_PROXY").unwrap_or_default()).build();
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let (name, text) = match (own, read(name)) {
        (Some(own), _) => ("proxy-url", own.to_owned()),
        (None, Some(set)) if !is_loopback(server) && exceptions.intercept(server).is_some() => (name, set),
        (None, _) => return Ok(None),
    };
    let is_known = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    let proxy = url(&text, "http").filter(is_known);
    proxy.map(Some).ok_or_else(|| format!("{name} must be an http, https or socks5 address").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_the_one_that_kubectl_would_take() {
        const FAR: &str = "https://api.example.com";
        for (case, own, server, exceptions, want) in [
            ("from the environment, with no scheme", None, FAR, "", Some("http://outer:3128/")),
            ("an exception", None, FAR, ".example.com", None),
            ("a sloppy list of exceptions", None, "https://10.1.2.3", "<local>, 10.0.0.0/8,", None),
            ("this machine", None, "https://[::1]:6443", "", None),
            ("the file's, despite an exception", Some("socks5://own:1080"), FAR, "*", Some("socks5://own:1080/")),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("outer:3128".to_owned()),
                "NO_PROXY" => Some(exceptions.to_owned()),
                _ => None,
            };
            let proxy = proxy(own, &server.parse().unwrap(), variable).unwrap();
            assert_eq!(proxy.map(|url| url.to_string()).as_deref(), want, "{case}");
        }
    }

    fn settings_for(server: &str) -> Settings {
        let cluster = Cluster { server: Field(server.to_owned()), ..Cluster::default() };
        let endpoint = Endpoint::new(cluster, User { token: Field("secret".to_owned()), ..User::default() });
        Settings { endpoint, provider: None, user: Text::default(), namespace: Text::default() }
    }

    #[test]
    fn no_token_crosses_a_network_in_the_clear() {
        for (server, is_sent) in
            [("https://api.example.com", true), ("http://api.example.com", false), ("http://[::1]:8001", true)]
        {
            assert_eq!(settings_for(server).login().unwrap().token.is_set(), is_sent, "{server}");
        }
    }

    #[test]
    fn no_password_in_an_address_is_shown() {
        let server: Uri = "https://me:hunter2@api.example.com:6443/k8s/".parse().unwrap();
        let refusal = proxy(Some("ftp://me:hunter2@proxy"), &server, |_| None).unwrap_err();
        assert_eq!(refusal, "proxy-url must be an http, https or socks5 address");
        let settings = settings_for(&server.to_string());
        assert_eq!(settings.address(), "https://api.example.com:6443/k8s");
    }
}
