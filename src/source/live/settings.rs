//! One context of a kubeconfig, as a client's configuration. No error here quotes a value, which might be a secret.

use std::net::IpAddr;

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecAuthCluster, Kubeconfig};

use super::Options;
use crate::model::Text;

#[derive(Clone, Debug)]
pub struct Settings {
    pub config: Result<Config, Text>,
    /// The kubeconfig's name for the user.
    pub user: Text,
}

impl Settings {
    pub fn of(merged: &Kubeconfig, name: &str, options: &Options) -> Self {
        let context = merged.contexts.iter().find(|named| named.name == name).and_then(|named| named.context.clone());
        let context = context.unwrap_or_default();
        let user = context.user.unwrap_or_default();
        let cluster = merged.clusters.iter().find(|named| named.name == context.cluster);
        let login = merged.auth_infos.iter().find(|named| named.name == user);
        let config = match (cluster.and_then(|named| named.cluster.as_ref()), login) {
            (None, _) => Err(format!("the kubeconfig has no cluster `{}`", context.cluster).into()),
            (_, None) if !user.is_empty() => Err(format!("the kubeconfig has no user `{user}`").into()),
            (Some(cluster), _) => config(cluster, login.and_then(|named| named.auth_info.clone()).unwrap_or_default()),
        };
        let config = config.map(|mut config| {
            config.default_namespace = context.namespace.filter(|name| !name.is_empty()).unwrap_or("default".into());
            adjusted(config, options)
        });
        Self { config, user: user.into() }
    }

    /// A pod's service account.
    pub fn in_cluster(options: &Options) -> Option<Self> {
        Some(Self { config: Ok(adjusted(Config::incluster().ok()?, options)), user: "service account".into() })
    }

    pub fn login(&self) -> Option<&AuthInfo> {
        self.config.as_ref().ok().map(|config| &config.auth_info)
    }

    pub fn is_loopback(&self) -> bool {
        self.config.as_ref().is_ok_and(|config| config.proxy_url.is_none() && is_loopback(&config.cluster_url))
    }

    /// Without any password in it.
    pub fn address(&self) -> Text {
        let Ok(Config { cluster_url: url, .. }) = &self.config else { return Text::default() };
        let host = url.authority().and_then(|authority| authority.as_str().rsplit('@').next()).unwrap_or_default();
        format!("{}://{host}{}", url.scheme_str().unwrap_or_default(), url.path().trim_end_matches('/')).into()
    }
}

fn config(cluster: &Cluster, mut login: AuthInfo) -> Result<Config, Text> {
    let server = cluster.server.as_deref().and_then(|server| url(server, "https"));
    let server = server.ok_or("its cluster in the kubeconfig has no valid `server`")?;
    let details = ExecAuthCluster::try_from(cluster).map_err(|error| error.to_string())?;
    let mut config = Config::new(server);
    if let Some(bundle) = &details.certificate_authority_data {
        let blocks = pem::parse_many(bundle).unwrap_or_default().into_iter();
        let roots: Vec<_> = blocks.filter(|block| block.tag() == "CERTIFICATE").map(pem::Pem::into_contents).collect();
        if roots.is_empty() {
            return Err("its certificate authority in the kubeconfig holds no certificate".into());
        }
        config.root_cert = Some(roots);
    }
    config.proxy_url = proxy(cluster.proxy_url.as_deref(), &config.cluster_url, |name| std::env::var(name).ok())?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.disable_compression = cluster.disable_compression.unwrap_or_default();
    config.tls_server_name.clone_from(&cluster.tls_server_name);
    if login.token.is_some() || login.token_file.is_some() {
        login.exec = None;
    }
    if let Some(plugin) = login.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(details);
    }
    config.auth_info = login;
    Ok(config)
}

fn adjusted(mut config: Config, options: &Options) -> Config {
    // kube would send a patch again after a 504, and hide an outage for minutes.
    config.default_retry = false;
    config.connect_timeout = Some(options.connect_timeout);
    if options.as_user.is_some() {
        let login = &mut config.auth_info;
        login.impersonate.clone_from(&options.as_user);
        login.impersonate_groups = Some(options.as_groups.clone());
        (login.impersonate_uid, login.impersonate_user_extra) = (None, None);
    }
    config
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
    let (name, text) = match (own.filter(|own| !own.is_empty()), read(name)) {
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

    #[test]
    fn no_password_in_an_address_is_shown() {
        let server: Uri = "https://me:hunter2@api.example.com:6443/k8s/".parse().unwrap();
        let refusal = proxy(Some("ftp://me:hunter2@proxy"), &server, |_| None).unwrap_err();
        assert_eq!(refusal, "proxy-url must be an http, https or socks5 address");
        let settings = Settings { config: Ok(Config::new(server)), user: Text::default() };
        assert_eq!(settings.address(), "https://api.example.com:6443/k8s");
    }
}
