//! Parses the addresses in a kubeconfig, and encodes the parts of a request's URL.

use std::net::IpAddr;

use http::Uri;

pub fn parse(text: &str, default_scheme: &str) -> Option<Uri> {
    if text.contains("://") { text.parse().ok() } else { format!("{default_scheme}://{text}").parse().ok() }
}

/// Removes `user:password@`, which is never sent to a server and must not be shown.
pub fn without_userinfo(url: Uri) -> Option<Uri> {
    let mut parts = url.into_parts();
    parts.authority = Some(parts.authority?.as_str().rsplit('@').next()?.parse().ok()?);
    Uri::from_parts(parts).ok()
}

pub fn is_loopback(url: &Uri) -> bool {
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub fn encode(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
