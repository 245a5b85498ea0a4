//! A server's address, the proxy to reach it through, and the user to log in as.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

use super::kubeconfig::schema::{Cluster, User};
use super::url::{self, is_loopback};
use crate::model::Text;

/// The files that an endpoint names are read whenever a client is built, so they can be rotated.
pub struct Endpoint {
    pub url: Uri,
    pub proxy: Option<Uri>,
    pub cluster: Cluster,
    pub user: User,
}

impl Endpoint {
    pub fn new(cluster: Cluster, mut user: User) -> Result<Self, Text> {
        let has_tls_settings = cluster.certificate_authority.is_set()
            || cluster.certificate_authority_data.is_set()
            || cluster.insecure_skip_tls_verify == Some(true)
            || user.has_certificate();
        let url = url::parse(&cluster.server.0, if has_tls_settings { "https" } else { "http" });
        let url = url.and_then(url::without_userinfo).filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let url = url.ok_or("its cluster in the kubeconfig has no valid `server`")?;
        let proxy = proxy(cluster.proxy_url.get(), &url, |name| std::env::var(name).ok())?;
        if url.scheme_str() == Some("http") && (proxy.is_some() || !is_loopback(&url)) {
            // As in kubectl, no credential crosses a network in the clear.
            let User { r#as, as_uid, as_groups, as_extra, .. } = user;
            user = User { r#as, as_uid, as_groups, as_extra, ..User::default() };
        }
        Ok(Self { url, proxy, cluster, user })
    }

    pub fn address(&self) -> Text {
        let (scheme, host) =
            (self.url.scheme_str().unwrap_or_default(), self.url.authority().map_or("", |it| it.as_str()));
        format!("{scheme}://{host}{}", self.url.path().trim_end_matches('/')).into()
    }
}

/// As in kubectl and unlike kube, `proxy-url` always applies, and the environment's proxy never applies to loopback.
fn proxy(
    proxy_url: Option<&str>,
    server: &Uri,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, Text> {
    let read = |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|set| !set.is_empty());
    let exceptions = Matcher::builder().all("http://proxy.invalid").no(read("NO_PROXY").unwrap_or_default()).build();
    let name = if server.scheme_str() == Some("http") { "HTTP_PROXY" } else { "HTTPS_PROXY" };
    let (name, text) = match (proxy_url, read(name)) {
        (Some(proxy_url), _) => ("proxy-url", proxy_url.to_owned()),
        (None, Some(set)) if !is_loopback(server) && exceptions.intercept(server).is_some() => (name, set),
        (None, _) => return Ok(None),
    };
    let is_known = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    let proxy = url::parse(&text, "http").filter(is_known);
    proxy.map(Some).ok_or_else(|| format!("{name} must be an http, https or socks5 address").into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::live::kubeconfig::schema::Field;

    #[test]
    fn the_proxy_is_the_one_that_kubectl_would_take() {
        const REMOTE: &str = "https://api.example.com";
        for (case, proxy_url, server, exceptions, want) in [
            ("from the environment, with no scheme", None, REMOTE, "", Some("http://outer:3128/")),
            ("an exception", None, REMOTE, ".example.com", None),
            ("a sloppy list of exceptions", None, "https://10.1.2.3", "<local>, 10.0.0.0/8,", None),
            ("this machine", None, "https://[::1]:6443", "", None),
            ("the file's, despite an exception", Some("socks5://own:1080"), REMOTE, "*", Some("socks5://own:1080/")),
        ] {
            let variable = |name: &str| match name {
                "https_proxy" => Some("outer:3128".to_owned()),
                "NO_PROXY" => Some(exceptions.to_owned()),
                _ => None,
            };
            let proxy = proxy(proxy_url, &server.parse().unwrap(), variable).unwrap();
            assert_eq!(proxy.map(|url| url.to_string()).as_deref(), want, "{case}");
        }
    }

    fn endpoint(server: &str) -> Endpoint {
        let cluster = Cluster { server: Field(server.to_owned()), ..Cluster::default() };
        Endpoint::new(cluster, User { token: Field("secret".to_owned()), ..User::default() }).unwrap()
    }

    #[test]
    fn no_token_crosses_a_network_in_the_clear() {
        for (server, is_sent) in
            [("https://api.example.com", true), ("http://api.example.com", false), ("http://[::1]:8001", true)]
        {
            assert_eq!(endpoint(server).user.token.is_set(), is_sent, "{server}");
        }
    }

    #[test]
    fn no_password_in_an_address_is_shown() {
        let server: Uri = "https://me:hunter2@api.example.com:6443/k8s/".parse().unwrap();
        let refusal = proxy(Some("ftp://me:hunter2@proxy"), &server, |_| None).unwrap_err();
        assert_eq!(refusal, "proxy-url must be an http, https or socks5 address");
        assert_eq!(endpoint(&server.to_string()).address(), "https://api.example.com:6443/k8s");
    }
}
