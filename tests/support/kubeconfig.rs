//! Kubeconfigs for tests. Each context has a cluster and a user of its own name, and the first is the current one.

use serde_json::{Value, json};

use super::{ApiServer, User};

#[derive(Clone, Debug)]
pub struct Kubeconfig(pub Value);

impl Default for Kubeconfig {
    fn default() -> Self {
        Self(json!({"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}))
    }
}

impl Kubeconfig {
    /// `url` is the server's own, or that of a proxy or a gateway in front of it.
    pub fn context(mut self, name: &str, server: &ApiServer, url: &str, user: &User) -> Self {
        for (part, body) in [
            ("cluster", json!({"server": url, "certificate-authority": server.certificate_authority()})),
            ("user", json!({"token": user.token})),
            ("context", json!({"cluster": name, "user": name})),
        ] {
            self.entries(part).push(json!({"name": name, part: body}));
        }
        if self.0["current-context"].is_null() {
            self.0["current-context"] = json!(name);
        }
        self
    }

    /// Merges `change` into the latest `cluster`, `user` or `context`. A `null` removes its field.
    pub fn with(mut self, part: &str, change: &Value) -> Self {
        json_patch::merge(&mut self.entries(part).last_mut().expect("a context to change")[part], change);
        self
    }

    fn entries(&mut self, part: &str) -> &mut Vec<Value> {
        self.0[format!("{part}s")].as_array_mut().expect("clusters, users or contexts")
    }
}
