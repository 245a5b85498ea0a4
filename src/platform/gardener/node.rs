//! Interprets the labels and taints that Gardener puts on a Node.

use super::objects::{POOL_LABEL, WHOLE_SOURCE, global_keys};
use crate::model::Text;
use crate::platform::node::{Node, NodeUsage};
use crate::store::Key;

const MACHINE_LABEL: &str = "node.gardener.cloud/machine-name";
const CANDIDATE_LABEL: &str = "node.machine.sapcloud.io/candidate-for-update";
const SELECTED_LABEL: &str = "node.machine.sapcloud.io/selected-for-update";
const OLD_MACHINE_TAINT: &str = "deployment.machine.sapcloud.io/prefer-no-schedule";

pub static USAGE: NodeUsage = NodeUsage {
    labels: &[POOL_LABEL, MACHINE_LABEL, CANDIDATE_LABEL, SELECTED_LABEL],
    taints: &[OLD_MACHINE_TAINT],
    conditions: &["Ready", "Preserved"],
    keys,
    ..NodeUsage::NOTHING
};

fn keys(node: &Node) -> Vec<Key> {
    if node.worker_pool().is_none() {
        return Vec::new();
    }
    let names = node.technical_ids().chain([node.machine_name(), &node.spec.provider_id]);
    let mut keys = global_keys(names.map(Text::new));
    keys.extend([Key::Path, Key::Local(WHOLE_SOURCE.into())]);
    keys
}

impl Node {
    pub fn worker_pool(&self) -> Option<&Text> {
        self.metadata.labels.get(POOL_LABEL)?.non_empty()
    }

    pub fn machine_name(&self) -> &str {
        self.metadata.labels.value(MACHINE_LABEL)
    }

    /// Returns the technical IDs that its Machine's name could contain. That name starts with `ID-POOL-z` and a digit.
    pub fn technical_ids(&self) -> impl Iterator<Item = &str> {
        let (name, pool) = (self.machine_name(), self.metadata.labels.value(POOL_LABEL));
        name.match_indices('-').filter_map(move |(index, _)| {
            let (id, rest) = name.split_at(index);
            let zone = rest.strip_prefix('-')?.strip_prefix(pool)?.strip_prefix("-z")?;
            zone.starts_with(|first: char| first.is_ascii_digit()).then_some(id)
        })
    }

    /// Whether the machine controller has marked the Node to be replaced or updated.
    pub fn is_marked_old(&self) -> bool {
        self.taint(OLD_MACHINE_TAINT).is_some() || self.metadata.labels.has(CANDIDATE_LABEL)
    }

    pub fn is_selected_for_update(&self) -> bool {
        self.metadata.labels.has(SELECTED_LABEL)
    }
}
