//! Declares the Node, which all platforms share, so that each source needs only one watch for it.
//!
//! A cluster can have thousands of Nodes, so only what some platform names in its [`NodeUsage`] is kept. Nodes then
//! share their labels in memory, and an update that no rule reads does not cause a new assessment.

use serde::{Deserialize, Deserializer};

use super::macros::parts;
use super::{ALL, identity};
use crate::model::{Condition, Conditions, Labels, Text, Time};
use crate::store::{Key, Kind, Meta, Need, Resource};

pub static NODES: Kind = Kind {
    need: Need::Detail,
    label_selector,
    per_file: true,
    purpose: "the version that each node runs, and what it is doing",
    ..Kind::of::<Node>("nodes", "", "Node", "nodes")
};

/// What one platform reads of Nodes. A key that ends in `/` stands for all keys with that prefix.
pub struct NodeUsage {
    /// The platform only reads Nodes from servers that have one of these kinds. An empty list means everywhere.
    pub requires_any: &'static [&'static Kind],
    /// Selects the Nodes that the platform reads. An empty selector means all of them.
    pub label_selector: &'static str,
    pub labels: &'static [&'static str],
    /// Whether rules may read any label of this Node, because they evaluate selectors that users wrote.
    pub needs_all_labels: fn(&Meta) -> bool,
    pub annotations: &'static [&'static str],
    pub taints: &'static [&'static str],
    pub conditions: &'static [&'static str],
    /// The platform's part of [`Resource::keys`].
    pub keys: fn(&Node) -> Vec<Key>,
    /// The platform's part of [`Resource::carry_over`].
    pub carry_over: fn(node: &mut Node, older: &Node, now: Time),
}

parts! {
    /// Each platform adds the methods that interpret its own labels and annotations in its own folder.
    Node {
        api_version: Text,
        kind: Text,
        #[serde(deserialize_with = "used_metadata")]
        pub metadata: Meta,
        pub spec: NodeSpec,
        pub status: NodeStatus,
        /// When a watch saw the Node finish an update. Later flaps of `Ready` do not change this.
        #[serde(skip)]
        pub updated_at: Option<Time>,
        /// When a watch last saw the Node take a step in an update.
        #[serde(skip)]
        pub last_step_at: Option<Time>,
    }
    NodeSpec {
        #[serde(rename = "providerID")]
        pub provider_id: Text,
        pub unschedulable: bool,
        #[serde(deserialize_with = "used_taints")]
        taints: Box<[Taint]>,
    }
    Taint { key: Text, pub time_added: Option<Time> }
    NodeStatus {
        pub node_info: NodeInfo,
        #[serde(deserialize_with = "used_conditions")]
        pub conditions: Conditions,
    }
    NodeInfo { pub kubelet_version: Text, pub kube_proxy_version: Text, pub os_image: Text }
}

impl Node {
    pub fn ready_condition(&self) -> Option<&Condition> {
        self.status.conditions.get("Ready")
    }

    pub fn is_ready(&self) -> bool {
        self.status.conditions.is_true("Ready")
    }

    pub fn taint(&self, key: &str) -> Option<&Taint> {
        self.spec.taints.iter().find(|taint| taint.key == key)
    }
}

impl Resource for Node {
    identity!();

    fn keys(&self) -> Vec<Key> {
        usages().flat_map(|usage| (usage.keys)(self)).collect()
    }

    fn carry_over(&mut self, older: &Self, now: Time) {
        usages().for_each(|usage| (usage.carry_over)(self, older, now));
    }
}

fn usages() -> impl Iterator<Item = &'static NodeUsage> {
    ALL.iter().filter_map(|platform| platform.node_usage())
}

/// Selectors cannot be combined with "or", so all Nodes are read if the platforms on a server need different ones.
fn label_selector(is_served: &dyn Fn(&Kind) -> bool) -> &'static str {
    let mut selectors = usages()
        .filter(|usage| usage.requires_any.is_empty() || usage.requires_any.iter().any(|kind| is_served(kind)))
        .map(|usage| usage.label_selector);
    let first = selectors.next().unwrap_or_default();
    if selectors.all(|other| other == first) { first } else { "" }
}

/// Whether `key` is in the given list of any platform.
fn is_used(key: &str, list: fn(&NodeUsage) -> &'static [&'static str]) -> bool {
    usages().flat_map(list).any(|used| key == *used || used.ends_with('/') && key.starts_with(used))
}

fn used_metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Meta, D::Error> {
    let filter = |all: &Labels, list| all.iter().filter(|(key, _)| is_used(key, list)).collect();
    let mut meta = Meta::deserialize(deserializer)?;
    if !usages().any(|usage| (usage.needs_all_labels)(&meta)) {
        meta.labels = filter(&meta.labels, |usage| usage.labels);
    }
    meta.annotations = filter(&meta.annotations, |usage| usage.annotations);
    Ok(meta)
}

fn used_taints<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Box<[Taint]>, D::Error> {
    let all = Vec::<Taint>::deserialize(deserializer)?;
    Ok(all.into_iter().filter(|taint| is_used(&taint.key, |usage| usage.taints)).collect())
}

fn used_conditions<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Conditions, D::Error> {
    let all = Vec::<Condition>::deserialize(deserializer)?;
    Ok(all.into_iter().filter(|condition| is_used(&condition.kind, |usage| usage.conditions)).collect())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::platform::testing::minutes_ago;

    #[test]
    fn heartbeats_and_what_no_rule_reads_are_not_changes() {
        let node = |label: &str, minutes| {
            let at = minutes_ago(minutes);
            let conditions = json!([
                {"type": "Ready", "status": "True", "lastHeartbeatTime": at},
                {"type": "KernelDeadlock", "status": "False", "lastTransitionTime": at},
            ]);
            let node = json!({
                "metadata": {"labels": {label: "main", "rack": minutes.to_string()}, "annotations": {"seen": at}},
                "spec": {"taints": [{"key": "dedicated", "timeAdded": at}]},
                "status": {"conditions": conditions},
            });
            Node::deserialize(node).unwrap()
        };
        assert_eq!(node("worker.gardener.cloud/pool", 1), node("worker.gardener.cloud/pool", 2));
        assert_eq!(node("node.openshift.io/os_id", 1).metadata.labels.value("rack"), "1", "a pool may select by it");
    }

    #[test]
    fn only_an_openshift_server_is_asked_for_all_its_nodes() {
        for (served, want) in [("Shoot", "worker.gardener.cloud/pool"), ("ClusterVersion", ""), ("UpgradeConfig", "")] {
            assert_eq!(label_selector(&|kind| kind.name == served), want, "{served}");
        }
    }
}
