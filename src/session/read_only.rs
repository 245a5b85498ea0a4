//! Decides which contexts are read-only. `read-only-contexts` protects a server under every name that reaches it.

use std::collections::HashMap;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::Settings;
use crate::model::Text;
use crate::source::{Server, live};

impl Settings {
    /// Returns the reason why each read-only context among `contexts` is read-only.
    pub fn read_only_reasons(&self, contexts: &[Arc<live::Context>]) -> HashMap<Text, Text> {
        let in_view: Vec<_> = contexts.iter().map(|context| (context.name(), context.address())).collect();
        let mut known = in_view.clone();
        if let Some(first) = contexts.first().filter(|_| !self.config.read_only_contexts.is_empty()) {
            known.extend(first.kubeconfig_addresses());
        }
        let protected = self.protected(&known);
        let why = |name: &Text, address: &Text| match &protected {
            _ if self.read_only => Some(all_read_only(name)),
            Err(doubt) => Some(format!("nothing is written while `read-only-contexts` is in doubt: {doubt}").into()),
            Ok(protected) if protected.iter().any(|(listed, _)| listed == name) => Some(listed_as_read_only(name)),
            Ok(protected) => {
                let (listed, _) = protected.iter().find(|(_, other)| normalize(other) == normalize(address))?;
                let why = format!("since it has the same server as the read-only context {listed}");
                Some(format!("{name} is read-only, {why}").into())
            }
        };
        in_view.iter().filter_map(|(name, address)| Some((name.clone(), why(name, address)?))).collect()
    }

    /// Like [`Self::read_only_reasons`], but for the demo, which has no kubeconfig to check the entries against.
    pub(super) fn read_only_reasons_in_demo(&self, servers: &[Arc<dyn Server>]) -> HashMap<Text, Text> {
        let entries = self.config.expand(&self.config.read_only_contexts);
        let why = |name: &Text| match entries.iter().any(|entry| WildMatch::new(entry).matches(name)) {
            _ if self.read_only => Some(all_read_only(name)),
            is_listed => is_listed.then(|| listed_as_read_only(name)),
        };
        servers.iter().filter_map(|server| Some((server.name(), why(&server.name())?))).collect()
    }

    /// Returns the `known` pairs of context and address that the config lists. It fails if an entry cannot be resolved.
    fn protected<'a>(&self, known: &'a [(Text, Text)]) -> Result<Vec<&'a (Text, Text)>, String> {
        let mut protected = Vec::new();
        for entry in self.config.expand(&self.config.read_only_contexts) {
            let glob = WildMatch::new(entry);
            let before = protected.len();
            // A context that shares a group's name is protected too.
            protected.extend(known.iter().filter(|(name, _)| glob.matches(name)));
            if protected.len() == before && self.config.members(entry).is_empty() {
                return Err(format!(
                    "`{entry}` matches no context of the kubeconfig; correct or remove it in the config"
                ));
            }
        }
        match protected.iter().find(|(_, address)| address.is_empty()) {
            Some((name, _)) => Err(format!("the server of `{name}` is not known; fix that context in the kubeconfig")),
            None => Ok(protected),
        }
    }
}

fn all_read_only(name: &str) -> Text {
    format!("{name} is read-only, by --read-only or `read-only` in the config").into()
}

fn listed_as_read_only(name: &str) -> Text {
    format!("{name} is read-only, by `read-only-contexts` in the config").into()
}

/// Reduces an address to its host, port and path, so that different spellings compare equal.
fn normalize(address: &str) -> Option<(String, u16, String)> {
    let url: http::Uri = address.parse().ok()?;
    let host = url.host()?.trim_end_matches('.').to_ascii_lowercase();
    let host = if ["127.0.0.1", "[::1]"].contains(&host.as_str()) { "localhost".to_owned() } else { host };
    let default_port = if url.scheme_str() == Some("http") { 80 } else { 443 };
    Some((host, url.port_u16().unwrap_or(default_port), url.path().to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_server_has_many_spellings() {
        for (one, other, is_same) in [
            ("https://API.example.com", "https://api.example.com.:443", true),
            ("https://localhost:6443", "https://127.0.0.1:6443", true),
            ("https://localhost:6443", "https://localhost:6444", false),
            ("https://rancher.example/k8s/clusters/a", "https://rancher.example/k8s/clusters/b", false),
        ] {
            assert_eq!(normalize(one).unwrap() == normalize(other).unwrap(), is_same, "{one}, {other}");
        }
    }
}
