//! One pool for each MachineConfigPool, counted from its nodes.
//!
//! A pool's own counts refer to its present config, which stays on the old release for most of an upgrade.

use super::codes::{DRAIN_BLOCKED, NODE_DEGRADED, NODE_UNAVAILABLE, NODES_PENDING, NODES_UPDATING, POOL_PAUSED};
use super::facts::Facts;
use super::node::{Aim, Node, Phase};
use super::objects::ConfigPool;
use crate::model::{Activity, Machine, NOT_VISIBLE, Pool, Reason, Role, Text, Time};
use crate::platform::wording::counted;
use crate::store::Resource;

/// A pool's verdict beside the objects that it came from.
pub struct Judged<'a> {
    pub pool: Pool,
    pub object: &'a ConfigPool,
    /// In the order of the pool's machines.
    pub nodes: Vec<&'a Node>,
    /// The pool counts more nodes than are in view, and does not say itself that it is done.
    pub lacks_nodes: bool,
}

impl Judged<'_> {
    /// A node joins without a config, and a scale-up must not read as an upgrade.
    pub fn is_behind(&self) -> bool {
        let is_old = |(machine, node): (&Machine, &&Node)| {
            machine.updated == Some(false) && !node.note("currentConfig").is_empty()
        };
        self.pool.complete == Some(false)
            && (self.nodes.is_empty() || self.pool.machines.iter().zip(&self.nodes).any(is_old))
    }

    /// When each of its updated nodes got there.
    pub fn arrivals(&self) -> impl Iterator<Item = Time> {
        let updated = self.pool.machines.iter().zip(&self.nodes).filter(|(machine, _)| machine.updated == Some(true));
        updated.filter_map(|(_, node)| node.arrived_at())
    }
}

pub fn role(pool: &ConfigPool) -> Role {
    if ["master", "arbiter"].contains(&pool.metadata.name.as_str()) { Role::ControlPlane } else { Role::Worker }
}

pub fn judge<'a>(facts: &Facts<'a>) -> Vec<Judged<'a>> {
    let mut pools: Vec<_> = facts.pools.iter().map(|pool| (*pool, Vec::new())).collect();
    let first = |pool: &ConfigPool| ["master", "arbiter", "worker"].iter().position(|name| pool.metadata.name == *name);
    pools.sort_by_key(|(pool, _)| first(pool).unwrap_or(usize::MAX));
    for node in facts.nodes.iter().filter(|node| !node.is_windows()) {
        let selects = |pool: &ConfigPool| {
            !pool.spec.node_selector.is_empty() && pool.spec.node_selector.matches(&node.metadata.labels)
        };
        let claim = |pool: &'a ConfigPool| {
            (pool.metadata.name != "master", pool.metadata.name == "worker", &pool.metadata.name)
        };
        if let Some((_, nodes)) = pools.iter_mut().filter(|(pool, _)| selects(pool)).min_by_key(|(pool, _)| claim(pool))
        {
            nodes.push(*node);
        }
    }
    pools.into_iter().map(|(object, nodes)| judge_one(facts, object, nodes)).collect()
}

fn judge_one<'a>(facts: &Facts<'a>, object: &'a ConfigPool, nodes: Vec<&'a Node>) -> Judged<'a> {
    let aim = Aim {
        target: facts.pool_target().filter(|_| !facts.machine_configs.is_empty()),
        goal: &object.spec.configuration.name,
        is_migrating: facts.is_migrating(),
        is_paused: object.spec.paused,
        release_of: &|name| facts.release_of(name),
    };
    let machines: Vec<_> = nodes.iter().map(|node| node.machine(&aim)).collect();
    let (own_total, own_updated) = own_counts(object, &aim);
    let (total, updated) = if facts.nodes.is_empty() {
        (own_total, own_updated)
    } else {
        (Some(count(machines.iter())), count(machines.iter().filter(|machine| machine.updated == Some(true))))
    };
    let updated = total.filter(|total| *total == 0 || aim.target.is_some()).map(|total| updated.min(total));
    let mut pool = Pool {
        name: object.metadata.name.clone(),
        role: role(object),
        target_version: facts.pool_target().and_then(Text::as_version),
        total,
        updated,
        complete: updated.map(|updated| Some(updated) == total),
        machines,
        held: object.spec.paused,
        object: Some(object.reference()),
        ..Pool::default()
    };
    pool.reasons = if pool.complete == Some(true) { Vec::new() } else { reasons(&pool) };
    let lacks_nodes = aim.target.is_some() && own_total > total && own_total > Some(own_updated);
    let mut judged = Judged { pool, object, nodes, lacks_nodes };
    judged.pool.began = began(facts, &judged, &aim);
    judged
}

pub fn count<T>(items: impl Iterator<Item = T>) -> u32 {
    u32::try_from(items.count()).unwrap_or(u32::MAX)
}

/// Total and updated, where Nodes are not visible.
fn own_counts(pool: &ConfigPool, aim: &Aim) -> (Option<u32>, u32) {
    let status = &pool.status;
    let is_target = |config: &str| (aim.release_of)(config) == aim.target;
    // A count of 0 may be left out, but a pool that was never looked at has no counts at all.
    let total = status.machine_count.or((status.observed_generation > 0).then_some(0));
    let updated = if is_target(&status.configuration.name) && !aim.is_migrating {
        total.unwrap_or(0)
    } else if is_target(aim.goal) && status.observed_generation >= pool.metadata.generation {
        status.updated_machine_count
    } else {
        0
    };
    (total, updated)
}

/// The pool's turn begins when it is given the new release's config. Once done it forgets that time, and its first
/// node's arrival stands in.
fn began(facts: &Facts, judged: &Judged, aim: &Aim) -> Option<Time> {
    aim.target.filter(|target| (aim.release_of)(aim.goal) == Some(target))?;
    let release_began = facts.version.map_or_else(|| facts.config?.started(), |it| it.latest()?.started_time)?;
    let is_recent = |time: &Time| *time >= release_began;
    let updating = judged.object.status.conditions.get("Updating").filter(|it| it.is_true()).and_then(|it| it.since);
    let noted =
        facts.config.and_then(|config| config.attempt()?.worker_start_time).filter(|_| judged.pool.name == "worker");
    updating.filter(is_recent).or(noted.filter(is_recent)).or_else(|| judged.arrivals().filter(is_recent).min())
}

fn reasons(pool: &Pool) -> Vec<Reason> {
    let name = &pool.name;
    let those = |test: &dyn Fn(&Machine) -> bool| pool.machines.iter().filter(|it| test(it)).collect::<Vec<_>>();
    let with_message = |machines: Vec<&Machine>, what: &str| {
        let message = machines.first()?.message.as_deref().map(|message| format!(" ({message})")).unwrap_or_default();
        Some(format!("{name}: {} {what}: {}{message}", counted(machines.len(), "node"), names(&machines)))
    };
    let blocked = those(&|machine| machine.activity == Activity::Blocked);
    let moving = those(&|machine| matches!(machine.activity, Activity::Draining | Activity::Joining));
    let waiting = match pool.left() {
        Some(left @ 1..) if pool.machines.is_empty() && !pool.held => left as usize,
        _ => those(&|machine| Phase::Pending.describes(machine)).len(),
    };
    [
        (!blocked.is_empty()).then(|| {
            DRAIN_BLOCKED.because(format!(
                "{name}: {} cannot drain: {}",
                counted(blocked.len(), "node"),
                names(&blocked)
            ))
        }),
        with_message(those(&|machine| machine.activity == Activity::Failed), "degraded")
            .map(|it| NODE_DEGRADED.because(it)),
        pool.held.then(|| POOL_PAUSED.because(format!("{name} is paused"))),
        with_message(those(&|machine| Phase::Unavailable.describes(machine)), "unavailable")
            .map(|it| NODE_UNAVAILABLE.because(it)),
        with_message(moving, "updating").map(|message| NODES_UPDATING.because(message)),
        (waiting > 0).then(|| NODES_PENDING.because(format!("{name}: {} still to start", counted(waiting, "node")))),
        pool.complete
            .is_none()
            .then(|| NOT_VISIBLE.because(format!("{name}: the release of its nodes cannot be told"))),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn names(machines: &[&Machine]) -> String {
    match machines {
        [] => String::new(),
        [only] => only.name.to_string(),
        [first, rest @ ..] => format!("{} and {} more", first.name, rest.len()),
    }
}
