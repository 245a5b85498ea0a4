//! Assesses each MachineConfigPool by counting its nodes.
//!
//! A pool's own counts refer to its current config, which stays on the old release for most of an upgrade.

use super::facts::Facts;
use super::node::PoolTarget;
use super::objects::ConfigPool;
use crate::model::{Activity, Machine, Pool, Role, Text, Time};
use crate::platform::node::Node;
use crate::store::Resource;

/// A pool's assessment, together with the objects that it came from.
pub struct AssessedPool<'a> {
    pub pool: Pool,
    pub object: &'a ConfigPool,
    /// These are in the same order as `pool.machines`.
    pub nodes: Vec<&'a Node>,
    /// The pool's status counts more nodes than are visible, and does not say that the pool is done.
    pub lacks_nodes: bool,
    /// The config in the pool's spec is of the target release.
    has_target_config: bool,
    /// The MCO has at some point seen all nodes updated and ready on the target release.
    pub has_finished: bool,
}

impl<'a> AssessedPool<'a> {
    pub fn members(&self) -> impl Iterator<Item = (&Machine, &'a Node)> {
        self.pool.machines.iter().zip(self.nodes.iter().copied())
    }

    /// Whether the pool has yet to finish the upgrade. Nodes that join, or go down after it has finished, do not count.
    pub fn is_behind(&self) -> bool {
        let is_down = self.nodes.iter().any(|node| node.has_config() && node.is_down());
        let is_unready = is_down || self.nodes.is_empty() && self.pool.complete == Some(false);
        self.pool.outdated.is_some_and(|outdated| outdated > 0 || !self.has_finished && is_unready)
    }

    /// Whether the pool is behind and has been given the config of the target release.
    pub fn is_rolling_out(&self) -> bool {
        self.has_target_config && self.is_behind()
    }

    /// Returns the nodes that are being updated to the target release.
    pub fn moving(&self) -> Vec<&Machine> {
        self.pool.machines.iter().filter(|it| matches!(it.activity, Activity::Draining | Activity::Joining)).collect()
    }

    /// Returns when each node finished its update. Nodes created after `began` never had the old release.
    pub fn update_times(&self, began: Time) -> impl Iterator<Item = Time> {
        let updated = self.members().filter(move |(machine, node)| {
            machine.updated == Some(true) && node.metadata.creation_timestamp.is_none_or(|created| created <= began)
        });
        updated.filter_map(|(_, node)| node.config_since())
    }

    /// Returns when the pool last began to update, which after a pause is when it was resumed.
    pub fn resumed(&self) -> Option<Time> {
        self.object.status.conditions.get("Updating").filter(|it| it.is_true() && self.is_rolling_out())?.since
    }
}

pub fn role(pool: &ConfigPool) -> Role {
    if ["master", "arbiter"].contains(&pool.metadata.name.as_str()) { Role::ControlPlane } else { Role::Worker }
}

pub fn assess_pools<'a>(facts: &Facts<'a>) -> Vec<AssessedPool<'a>> {
    let mut pools: Vec<_> = facts.pools.iter().map(|pool| (*pool, Vec::new())).collect();
    let first = |pool: &ConfigPool| ["master", "arbiter", "worker"].iter().position(|name| pool.metadata.name == *name);
    pools.sort_by_key(|(pool, _)| first(pool).unwrap_or(usize::MAX));
    for node in facts.nodes.iter().filter(|node| !node.is_windows()) {
        let selects = |pool: &ConfigPool| {
            !pool.spec.node_selector.is_empty() && pool.spec.node_selector.matches(&node.metadata.labels)
        };
        let precedence = |pool: &'a ConfigPool| {
            (pool.metadata.name != "master", pool.metadata.name == "worker", &pool.metadata.name)
        };
        if let Some((_, nodes)) =
            pools.iter_mut().filter(|(pool, _)| selects(pool)).min_by_key(|(pool, _)| precedence(pool))
        {
            nodes.push(*node);
        }
    }
    pools.into_iter().map(|(object, nodes)| assess_pool(facts, object, nodes)).collect()
}

fn assess_pool<'a>(facts: &Facts<'a>, object: &'a ConfigPool, nodes: Vec<&'a Node>) -> AssessedPool<'a> {
    let target = PoolTarget {
        release: facts.pool_target().filter(|_| facts.machine_configs.iter().any(|config| config.release().is_some())),
        rendered_config: &object.spec.configuration.name,
        is_migrating: facts.is_migrating(),
        is_paused: object.spec.paused,
        release_of: &|name| facts.release_of(name),
    };
    let machines: Vec<_> = nodes.iter().map(|node| node.machine(&target)).collect();
    let (own_total, own_updated) = own_counts(object, &target);
    let (total, updated) = if facts.nodes.is_empty() {
        (own_total, own_updated)
    } else {
        (Some(count(machines.iter())), count(machines.iter().filter(|machine| machine.updated == Some(true))))
    };
    let updated = total.filter(|total| *total == 0 || target.release.is_some()).map(|total| updated.min(total));
    let is_target = |config: &str| target.release.is_some() && facts.release_of(config) == target.release;
    let (has_target_config, has_finished) =
        (is_target(target.rendered_config), is_target(&object.status.configuration.name));
    // Without Nodes, only the pool's status can show that they are ready too.
    let is_ready =
        if nodes.is_empty() { has_finished || total == Some(0) } else { nodes.iter().all(|it| it.is_ready()) };
    let joining = count(nodes.iter().filter(|node| !node.has_config()));
    let pool = Pool {
        name: object.metadata.name.clone(),
        role: role(object),
        target_version: facts.pool_target().and_then(Text::as_version),
        total,
        updated,
        outdated: total.zip(updated).map(|(total, updated)| (total - updated).saturating_sub(joining)),
        complete: updated.map(|updated| Some(updated) == total && is_ready),
        machines: machines.into(),
        held: object.spec.paused,
        object: Some(object.reference()),
        ..Pool::default()
    };
    let lacks_nodes = own_total > total && !has_finished;
    let mut assessed = AssessedPool { pool, object, nodes, lacks_nodes, has_target_config, has_finished };
    assessed.pool.began = began(facts, &assessed).filter(|_| has_target_config);
    assessed
}

pub fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    u32::try_from(items.count()).unwrap_or(u32::MAX)
}

/// Returns the total and updated counts from the pool's status, for when Nodes are not visible.
fn own_counts(pool: &ConfigPool, target: &PoolTarget) -> (Option<u32>, u32) {
    let status = &pool.status;
    let is_target = |config: &str| (target.release_of)(config) == target.release;
    // A count of 0 may be omitted, but a pool that its controller has never seen has no counts at all.
    let total = status.machine_count.or((status.observed_generation > 0).then_some(0));
    let updated = if is_target(&status.configuration.name) && !target.is_migrating {
        total.unwrap_or(0)
    } else if is_target(target.rendered_config) && status.observed_generation >= pool.metadata.generation {
        status.updated_machine_count
    } else {
        0
    };
    (total, updated)
}

/// Returns when the pool got its new config. A finished pool no longer records that, so its first node's time is used.
fn began(facts: &Facts, assessed: &AssessedPool) -> Option<Time> {
    let release_began = facts.version.map_or_else(|| facts.config?.started(), |it| it.latest()?.started_time)?;
    let is_recent = |time: &Time| *time >= release_began;
    let updating = assessed.object.status.conditions.get("Updating").filter(|it| it.is_true()).and_then(|it| it.since);
    let noted =
        facts.config.and_then(|config| config.attempt()?.worker_start_time).filter(|_| assessed.pool.name == "worker");
    updating
        .filter(is_recent)
        .or(noted.filter(is_recent))
        .or_else(|| assessed.update_times(release_began).filter(is_recent).min())
}
