//! Gathers the evidence for and against a cluster at rest being done.

use super::facts::Facts;
use super::operators::MACHINE_CONFIG;
use super::pools::AssessedPool;
use crate::model::{Match, NOT_PROVEN, NOT_VISIBLE, Reason, Text, Version};
use crate::platform::node::Node;
use crate::platform::{Evidence, Observed};
use crate::store::{Meta, Resource};

pub fn gather(facts: &Facts, pools: &[AssessedPool]) -> Evidence {
    let target = facts.pool_target();
    let control_plane = match facts.version {
        Some(version) => Observed::Runs {
            part: "the ClusterVersion's history".into(),
            reported: target.cloned().unwrap_or_default(),
            wanted: version.status.desired.version.non_empty().or(target).cloned().unwrap_or_default(),
            compare: Match::Exact,
        },
        None if facts.is_version_hidden => unseen("the ClusterVersion cannot be read".into()),
        None => Observed::RunSucceeded,
    };
    let missing_pool = missing_pool(facts, pools);
    Evidence {
        contrary: contrary(facts, pools, missing_pool.is_none()),
        target: target.cloned(),
        control_plane,
        pools: pools.iter().map(|assessed| pool(facts, assessed)).chain(missing_pool.map(unseen)).collect(),
    }
}

fn unseen(message: String) -> Observed {
    Observed::Unseen(NOT_VISIBLE.because(message))
}

/// Returns a pool's evidence. At rest no visible node is behind, so this mainly checks that all nodes were seen.
fn pool(facts: &Facts, assessed: &AssessedPool) -> Observed {
    let (name, counted) = (&assessed.pool.name, assessed.object.status.machine_count.unwrap_or(0));
    if assessed.pool.complete.is_none() {
        let lacks = if assessed.pool.total.is_some() { "its MachineConfigs" } else { "its status" };
        return unseen(format!("the release of pool {name} is unknown without {lacks}"));
    }
    if assessed.lacks_nodes {
        return unseen(format!("{name} is unfinished, and some of its {counted} nodes are not visible"));
    }
    if !assessed.has_finished && assessed.nodes.iter().any(|node| node.has_config() && !node.is_ready()) {
        return unseen(format!("nothing shows that the nodes of pool {name} are ready"));
    }
    if assessed.pool.total == Some(0) {
        return Observed::Empty;
    }
    match facts.release_of(&assessed.object.spec.configuration.name).zip(facts.pool_target()) {
        Some((reported, wanted)) => Observed::Runs {
            part: format!("pool {name}").into(),
            reported: reported.clone(),
            wanted: wanted.clone(),
            compare: Match::Exact,
        },
        None => unseen(format!("the MachineConfig that pool {name} asks for is not visible")),
    }
}

/// Returns a sign that the cluster has a pool which is not visible, if there is one.
fn missing_pool(facts: &Facts, pools: &[AssessedPool]) -> Option<String> {
    if facts.is_hosted() {
        return None;
    }
    let is_orphan = |config: &str| {
        let is_of = |rest: &str, pool: &str| rest.strip_prefix(pool).is_some_and(|hash| hash.starts_with('-'));
        config.strip_prefix("rendered-").is_some_and(|rest| !pools.iter().any(|it| is_of(rest, &it.pool.name)))
    };
    let is_unproven = |node: &&&Node| {
        let config = node.mco("currentConfig");
        is_orphan(config) && (facts.release_of(config) != facts.pool_target() || !node.is_ready())
    };
    if let Some(node) = facts.nodes.iter().find(is_unproven) {
        return Some(format!("the MachineConfigPool of node {} is not visible", node.metadata.name));
    }
    // A server lists all its pools, so on a live source such a config is left over from a deleted pool.
    let configs = facts.machine_configs.iter().filter(|_| facts.is_from_files || pools.is_empty());
    if let Some(config) = configs.map(|config| &config.metadata.name).find(|name| is_orphan(name)) {
        return Some(format!("the MachineConfigPool of {config} is not visible"));
    }
    if facts.is_from_files && !pools.is_empty() {
        let missing = ["master", "worker"].into_iter().find(|name| pools.iter().all(|it| it.pool.name != *name));
        return missing.map(|name| format!("the files lack the pool {name}, which every cluster with pools has"));
    }
    let has_pools = facts.has_mixed_pools
        || facts.platform_operators().iter().any(|operator| operator.metadata.name == MACHINE_CONFIG)
        || facts.is_from_files && facts.infrastructure.is_some_and(|it| !it.status.control_plane_topology.is_empty());
    (has_pools && pools.is_empty()).then(|| "the cluster has MachineConfigPools, but none is visible".to_owned())
}

fn contrary(facts: &Facts, pools: &[AssessedPool], has_all_pools: bool) -> Vec<Reason> {
    let target = facts.pool_target();
    let is_unobserved = |meta: &Meta, observed: i64| (1..meta.generation).contains(&observed);
    let version = facts.version.filter(|it| is_unobserved(&it.metadata, it.status.observed_generation));
    let version =
        version.map(|it| sign(it, "the ClusterVersion's spec has changed, and its operator has not seen that"));

    let pools = pools.iter().filter(|it| is_unobserved(&it.object.metadata, it.object.status.observed_generation));
    let pools = pools
        .map(|it| sign(it.object, format!("pool {} has changed, and its controller has not seen that", it.pool.name)));

    // A change between two configs that are both known to be of the target release is not an upgrade.
    let nodes = facts.nodes.iter().filter(|node| {
        let configs = [node.mco("currentConfig"), node.mco("desiredConfig")];
        configs[0] != configs[1] && !configs.contains(&"") && configs.iter().any(|it| facts.release_of(it) != target)
    });
    let nodes = nodes.map(|node| sign(*node, format!("node {} is on its way to another config", node.metadata.name)));

    // An older operator may be left over from a release that dropped it, but a newer one means an update.
    let parse = |version: Option<&Text>| Some(Version::parse(version?)?.core());
    let operators = facts
        .platform_operators()
        .iter()
        .filter(|it| parse(target).is_some_and(|target| parse(it.version()) > Some(target)));
    let operators = operators.map(|it| sign(*it, format!("operator {} runs a later release", it.metadata.name)));

    let updating = facts.platform_operators().iter().filter(|it| {
        it.status.conditions.is_true("Progressing") && it.version().is_some_and(|version| Some(version) != target)
    });
    let updating =
        updating.map(|it| sign(*it, format!("operator {} is on another release, and progressing", it.metadata.name)));

    // All nodes in pools are done at this point, so this only finds nodes that no pool selects.
    let unpooled = facts.nodes.iter().filter(|_| has_all_pools).filter_map(|node| {
        let release = facts.release_of(node.mco("currentConfig")).filter(|release| Some(*release) != target)?;
        Some(sign(*node, format!("node {} is on a config of {release}", node.metadata.name)))
    });

    version.into_iter().chain(pools).chain(nodes).chain(unpooled).chain(operators).chain(updating).collect()
}

fn sign(object: &impl Resource, message: impl Into<Text>) -> Reason {
    NOT_PROVEN.because(message).about(object.reference())
}
