//! The layouts of OpenShift's dumps: `oc adm must-gather`, `oc adm inspect` and the Insights operator's archives.

use chrono::DateTime;
use serde_json::Value;

use super::kinds::{CLUSTER_VERSIONS, INFRASTRUCTURES, OPERATORS};
use crate::model::Time;
use crate::platform::node::NODES;
use crate::platform::{self, DumpInfo, FileRole, Layout};
use crate::store::Kind;

const CLUSTER_TREE: &str = "cluster-scoped-resources";
const NAMESPACE_TREE: &str = "namespaces";

/// Objects are in `cluster-scoped-resources/GROUP/RESOURCE` and `namespaces/NAMESPACE/GROUP/RESOURCE`.
pub struct MustGather;

impl Layout for MustGather {
    fn role(&self, path: &str) -> Option<FileRole> {
        let parts: Vec<_> = path.split('/').collect();
        let Some(tree) = parts.iter().position(|part| [CLUSTER_TREE, NAMESPACE_TREE].contains(part)) else {
            return (parts.last() == Some(&"timestamp")).then_some(FileRole::Info(read_timestamp));
        };
        Some(match parts[tree..] {
            [NAMESPACE_TREE, _, "pods", _, ..] => FileRole::Skipped,
            [NAMESPACE_TREE, _, group, resource, ..] | [CLUSTER_TREE, group, resource, ..]
                if is_unread(group, resource) =>
            {
                FileRole::Skipped
            }
            _ => return None,
        })
    }

    fn root<'a>(&self, path: &'a str) -> Option<&'a str> {
        folder_above(path, CLUSTER_TREE)
    }

    fn object_paths(&self) -> &'static [&'static str] {
        &[CLUSTER_TREE, NAMESPACE_TREE]
    }
}

/// Whether no rule reads this resource. Only built-in groups are ruled out, since any other may be a provider's.
fn is_unread(group: &str, resource: &str) -> bool {
    let is_built_in = ["core", "apps", "batch", "policy", "autoscaling"].contains(&group)
        || [".k8s.io", ".openshift.io", ".coreos.com"].iter().any(|domain| group.ends_with(domain));
    let group = if group == "core" { "" } else { group };
    let plural = resource.split('.').next().unwrap_or_default();
    is_built_in && !platform::kinds().iter().any(|kind| kind.group == group && kind.plural == plural)
}

/// The file has a line for the start and one for the end, as Go prints times: `2026-03-02 10:00:00.5 +0000 UTC m=+0.1`.
fn read_timestamp(content: &[u8]) -> DumpInfo {
    let parse = |line: &str| {
        let text = line.split_whitespace().take(3).collect::<Vec<_>>().join(" ");
        let formats = ["%F %T%.f %z", "%F %T%.f%z", "%FT%T%.f%#z"];
        formats.iter().find_map(|format| DateTime::parse_from_str(&text, format).ok())
    };
    let latest = String::from_utf8_lossy(content).lines().filter_map(parse).max();
    DumpInfo { captured: latest.map(|time| (Time::from(time.to_utc()), "the must-gather's timestamp")), missing: None }
}

fn folder_above<'a>(path: &'a str, marker: &str) -> Option<&'a str> {
    let (before, _) = path.split_once(marker)?;
    (before.is_empty() || before.ends_with('/')).then_some(before)
}

/// Each object is a JSON file at a fixed path below `config`. Those that the operator reads with a typed client lack
/// `apiVersion` and `kind`.
pub struct Insights;

impl Layout for Insights {
    fn role(&self, path: &str) -> Option<FileRole> {
        let parts: Vec<_> = path.split('/').collect();
        Some(match parts[..] {
            [.., "insights-operator", "gathers.json"] => FileRole::Info(read_gather_reports),
            // This is the installer's file from a ConfigMap, which looks like an object without a kind.
            [.., "config", "configmaps", _, _, "install-config"] => FileRole::Skipped,
            [.., "config", "version.json"] => FileRole::Altered(|object| set_type(object, &CLUSTER_VERSIONS)),
            [.., "config", "infrastructure.json"] => FileRole::Altered(restore_infrastructure),
            [.., "config", "node", _] => FileRole::Altered(|object| set_type(object, &NODES)),
            [.., "config", "clusteroperator", _] => FileRole::Altered(|object| set_type(object, &OPERATORS)),
            _ => return None,
        })
    }

    fn root<'a>(&self, path: &'a str) -> Option<&'a str> {
        folder_above(path, "config/clusteroperator/")
            .or_else(|| folder_above(path, "config/id").filter(|_| path.ends_with("/id")))
    }

    fn object_paths(&self) -> &'static [&'static str] {
        &[
            "config/version.",
            "config/infrastructure.",
            "config/node/",
            "config/clusteroperator/",
            "config/machineconfig",
        ]
    }
}

fn set_type(object: &mut Value, kind: &Kind) {
    if object.get("kind").is_none() {
        object["apiVersion"] = if kind.group.is_empty() { "v1".into() } else { format!("{}/v1", kind.group).into() };
        object["kind"] = kind.name.into();
    }
}

/// Restores the type, and clears a name that Insights has masked with `x`. The cluster is then named after its ID.
fn restore_infrastructure(object: &mut Value) {
    set_type(object, &INFRASTRUCTURES);
    if let Some(Value::String(name)) = object.pointer_mut("/status/infrastructureName")
        && name.chars().all(|character| "x-.".contains(character))
    {
        name.clear();
    }
}

/// Checks for missing objects. Only this file says what Insights failed to list or dropped to fit its size limit.
fn read_gather_reports(content: &[u8]) -> DumpInfo {
    const NEEDED: &[&str] = &["version", "operators", "nodes", "machine_config_pools", "machine_configs"];

    let has_failed = |report: &Value| {
        let gatherer = report["name"].as_str().and_then(|name| name.strip_prefix("clusterconfig/"));
        gatherer.is_some_and(|name| NEEDED.contains(&name))
            && !(report["errors"][0].is_null() && report["panic"].is_null())
    };
    let missing = match serde_json::from_slice::<Value>(content) {
        Ok(metadata) => (metadata["status_reports"].as_array().into_iter().flatten().any(has_failed))
            .then_some("the Insights operator could not gather all objects; use another archive or a must-gather"),
        Err(_) => Some("the Insights operator's report of what it gathered is damaged; copy the archive again"),
    };
    DumpInfo { captured: None, missing }
}
