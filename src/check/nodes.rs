//! Checks for Nodes that are down or cordoned, and notes the versions of their kubelets.

use super::RuleResult;
use super::codes::{NODE_CORDONED, NODE_DOWN};
use super::versions::Kubelets;
use super::workload::{Workload, reference};
use crate::model::{Level, Reason, Text};
use crate::platform::node::{NODES, Node};
use crate::source::Scan;

#[derive(Default)]
pub struct Nodes {
    pub outcome: RuleResult,
    pub kubelets: Kubelets,
}

pub async fn read(workload: Workload<'_>, cordons_block: bool) -> Result<Nodes, Text> {
    let mut nodes = Nodes::default();
    let each = workload.each::<Node>(Scan::all(&NODES), |node| {
        let object = reference(&NODES, &node.metadata);
        let finding = down(&node).or_else(|| cordoned(&node, cordons_block));
        nodes.outcome.findings.extend(finding.map(|finding| finding.about(object.clone())));
        nodes.kubelets.add(&node.status.node_info.kubelet_version, &object);
    });
    each.await?;
    Ok(nodes)
}

fn down(node: &Node) -> Option<Reason> {
    if node.is_ready() || node.metadata.is_deleting() {
        return None;
    }
    let summary = format!("a Node is not ready: {}", node.metadata.name);
    let message = node.ready_condition().map_or_else(
        || "its kubelet has never reported".to_owned(),
        |ready| {
            let since = ready.since.map(|since| format!(" since {since}")).unwrap_or_default();
            let cause = ready.message.as_ref().and_then(Text::non_empty).map(|message| format!(": {message}"));
            format!("Ready is {}{since}{}", ready.status, cause.unwrap_or_default())
        },
    );
    Some(NODE_DOWN.because(message).summarized(summary))
}

fn cordoned(node: &Node, blocks: bool) -> Option<Reason> {
    if !node.spec.unschedulable || node.metadata.is_deleting() {
        return None;
    }
    let (level, effect) = if blocks {
        (Level::Blocker, "it counts against its pool's maxUnavailable")
    } else {
        (Level::Warning, "it cannot take the pods that other Nodes evict")
    };
    let finding = NODE_CORDONED.because(format!("it is cordoned, so {effect}"));
    Some(Reason { level, ..finding.summarized(format!("a Node is cordoned: {}", node.metadata.name)) })
}
