//! Generates the roles and bindings that grant the rights that a user lacks.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde_json::json;

use crate::model::Text;
use crate::source::live::{AccessReport, ResourceAccess};

const RBAC: &str = "rbac.authorization.k8s.io";

/// Reading and writing are separate roles, so that an administrator can grant the one without the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    Read,
    Write,
}

impl Grant {
    pub fn of(verb: &str) -> Self {
        if verb == "patch" { Self::Write } else { Self::Read }
    }
}

/// Returns YAML for `kubectl apply`, which is empty if no such right is missing.
pub fn manifests(rights: &AccessReport, grant: Grant) -> String {
    let mut roles: BTreeMap<Option<&Text>, Vec<String>> = BTreeMap::new();
    for access in &rights.resources {
        let Some(rule) = rule(access, grant) else { continue };
        let rules = roles.entry(access.namespace.as_ref()).or_default();
        if !rules.contains(&rule) {
            rules.push(rule);
        }
    }
    let subject = rights.subject.as_deref().unwrap_or("USER");
    roles.into_iter().map(|(namespace, rules)| bound_role(grant, namespace, &rules.concat(), subject)).collect()
}

fn rule(access: &ResourceAccess, grant: Grant) -> Option<String> {
    let verbs: Vec<_> = access.missing_verbs.iter().filter(|verb| Grant::of(verb) == grant).collect();
    if access.is_url() && !verbs.is_empty() {
        return Some(format!("- {{nonResourceURLs: {}, verbs: {}}}\n", json!([access.resource]), json!(verbs)));
    }
    let names = access.name.as_ref().map(|name| format!(", resourceNames: {}", json!([name]))).unwrap_or_default();
    let (groups, resources) = (json!([access.group]), json!([access.resource]));
    (!verbs.is_empty())
        .then(|| format!("- {{apiGroups: {groups}, resources: {resources}{names}, verbs: {}}}\n", json!(verbs)))
}

fn bound_role(grant: Grant, namespace: Option<&Text>, rules: &str, subject: &str) -> String {
    let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
    // The name is unique, so that applying the role cannot overwrite an earlier grant or that of another user.
    let hash = FxBuildHasher.hash_one((subject, rules)) & 0xffff_ffff;
    let name = format!("fleetwatch-{}-{hash:08x}", if grant == Grant::Write { "write" } else { "read" });
    let namespace_field = namespace.map(|name| format!(", namespace: {}", json!(name))).unwrap_or_default();
    let head =
        |kind: &str| format!("---\napiVersion: {RBAC}/v1\nkind: {kind}\nmetadata: {{name: {name}{namespace_field}}}\n");
    format!(
        "{}rules:\n{rules}{}roleRef: {{apiGroup: {RBAC}, kind: {kind}, name: {name}}}\n\
         subjects: [{{apiGroup: {RBAC}, kind: User, name: {}}}]\n",
        head(kind),
        head(&format!("{kind}Binding")),
        json!(subject),
    )
}
