//! Collects the reasons why a pool is not complete, and those that the pool contributes to its cluster.

use chrono::TimeDelta;

use super::codes::{
    CONFIG_ROLLOUT, DRAIN_BLOCKED, NODE_DEGRADED, NODE_UNAVAILABLE, NODES_PENDING, NODES_UPDATING, POOL_DEGRADED,
    POOL_OUTDATED, POOL_PAUSED,
};
use super::node::{DRAIN_FAILURE, NodePhase};
use super::pools::AssessedPool;
use crate::model::{Activity, Code, Level, Machine, NOT_VISIBLE, Now, Rank, Reason, Role};
use crate::platform::node::Node;
use crate::platform::wording::{host_name, pluralize, with_detail};
use crate::store::Resource;

/// A node must be not ready for this long before the cluster gets a reason for it.
const NOT_READY_GRACE: TimeDelta = TimeDelta::minutes(5);
/// Even a bare-metal node is back from a reboot within this time.
const LONGEST_REBOOT: TimeDelta = TimeDelta::minutes(30);

pub fn of_pool(assessed: &AssessedPool, now: &Now) -> Vec<Reason> {
    let (pool, name) = (&assessed.pool, &assessed.pool.name);
    if pool.complete == Some(true) {
        return Vec::new();
    }
    let unavailable = machines_where(assessed, |machine, _| NodePhase::Unavailable.describes(machine));
    let waiting = match pool.left() {
        Some(left @ 1..) if pool.machines.is_empty() && !pool.held && pool.updated < pool.total => left as usize,
        _ => machines_where(assessed, |machine, _| NodePhase::Pending.describes(machine)).len(),
    };
    let others = [
        pool.held
            .then(|| POOL_PAUSED.because(format!("{name} is paused")).summarized(format!("Pool {name} is paused"))),
        down_since_reboot(assessed, now).or_else(|| describe(&NODE_UNAVAILABLE, assessed, &unavailable, "unavailable")),
        describe(&NODES_UPDATING, assessed, &assessed.moving(), "updating"),
        (waiting > 0).then(|| {
            NODES_PENDING
                .because(format!("{name}: {} still to start", pluralize(waiting, "node")))
                .summarized(format!("{} still to start in {name}", pluralize(waiting, "node")))
        }),
        pool.complete.is_none().then(|| {
            NOT_VISIBLE
                .because(format!("{name}: the release of its nodes is unknown"))
                .summarized(format!("The release of pool {name} is unknown"))
        }),
    ];
    degradations(assessed, now).into_iter().chain(others.into_iter().flatten()).collect()
}

/// Returns the cluster's reasons that come from one pool. `pause_advice` replaces the advice to resume it.
pub fn of_cluster(assessed: &AssessedPool, pause_advice: Option<&str>, now: &Now) -> Vec<Reason> {
    let (pool, name, status) = (&assessed.pool, &assessed.pool.name, &assessed.object.status);
    let (is_behind, mut reasons) = (assessed.is_behind(), Vec::new());
    if let Some(first) = degradations(assessed, now).into_iter().next() {
        let level = if is_behind { first.level } else { first.level.max(Level::Warning) };
        reasons.push(Reason { code: POOL_DEGRADED.name.into(), level, ..first });
    }
    reasons.extend(down_since_reboot(assessed, now).or_else(|| down(assessed, now)));
    let counts = format!("{}/{}", pool.updated.unwrap_or(0), pool.total.unwrap_or(0));
    if is_behind && pool.held {
        let reason = POOL_PAUSED
            .because(format!("{name} is paused at {counts}"))
            .summarized(format!("Pool {name} is paused at {counts}"));
        reasons.push(match pause_advice {
            // The `machine-config` operator waits for these nodes, so this pause holds up the whole upgrade.
            _ if pool.role == Role::ControlPlane && assessed.is_rolling_out() => reason.ranked(Rank::Late),
            Some(advice) if pool.role == Role::Worker => Reason { advice: advice.into(), ..reason },
            _ => reason,
        });
    }
    if pool.updated.is_some() && pool.updated < pool.total || is_behind && assessed.nodes.is_empty() {
        let node = slowest_node(assessed);
        let is_running = node.is_some() || assessed.is_rolling_out() && !pool.held;
        let node = node.map(|node| format!(", {node}")).unwrap_or_default();
        let reason = POOL_OUTDATED.because(format!("{name}: {counts} nodes updated{node}"));
        let reason = reason.summarized(format!("{counts} nodes updated in {name}"));
        reasons.push(if is_running { reason } else { reason.ranked(Rank::Note) });
    }
    let (done, all) = (status.updated_machine_count, status.machine_count.unwrap_or(0));
    if (pool.updated == pool.total || pool.updated.is_none()) && !is_behind && done < all {
        reasons.push(
            CONFIG_ROLLOUT
                .because(format!("{name}: {done}/{all} nodes have its new config"))
                .summarized(format!("A new config rolls out in {name}")),
        );
    }
    let object = assessed.object.reference();
    for reason in &mut reasons {
        reason.default_to(&object);
    }
    reasons
}

/// Describes the node that has been updating longest, for example `worker-3 draining`.
pub fn slowest_node(assessed: &AssessedPool) -> Option<String> {
    let machine = assessed.moving().into_iter().min_by_key(|machine| (machine.since.is_none(), machine.since))?;
    Some(format!("{} {}", machine.name, machine.phase.as_ref()?))
}

/// Reports blocked and degraded nodes. If there are none, reports the pool's own degraded condition.
fn degradations(assessed: &AssessedPool, now: &Now) -> Vec<Reason> {
    let name = &assessed.pool.name;
    let is_blocked = |machine: &Machine| machine.activity == Activity::Blocked;
    let cordons = assessed.members().filter(|(machine, _)| is_blocked(machine)).map(|(_, node)| node.cordoned_at());
    let since = cordons.min().flatten();
    let blocked =
        describe(&DRAIN_BLOCKED, assessed, &machines_where(assessed, |machine, _| is_blocked(machine)), "cannot drain")
            .map(|reason| reason.routine_for(Reason::ROUTINE_REFUSAL, since, now));
    let failed = machines_where(assessed, |machine, _| machine.activity == Activity::Failed);
    let quote = failed.first().and_then(|machine| machine.message.as_deref()).unwrap_or_default();
    let degraded = describe(&NODE_DEGRADED, assessed, &failed, "degraded").map(|reason| reason.quoting(quote));
    let own = assessed.object.degraded_condition().filter(|_| blocked.is_none() && degraded.is_none()).map(|fault| {
        let code = if fault.message().contains(DRAIN_FAILURE) { &DRAIN_BLOCKED } else { &POOL_DEGRADED };
        let reason = code.because(with_detail(&format!("{name} is {}", fault.kind), fault.message()));
        if *code == DRAIN_BLOCKED {
            return reason.summarized(format!("A node cannot drain in {name}"));
        }
        reason.summarized(format!("Pool {name} is degraded")).quoting(fault.message())
    });
    [blocked, degraded, own].into_iter().flatten().collect()
}

/// Reports nodes that have not come back from their reboot. Their annotations do not show any problem.
fn down_since_reboot(assessed: &AssessedPool, now: &Now) -> Option<Reason> {
    let lost = machines_where(assessed, |machine, node| {
        let is_moving = node.has_config() && node.mco("currentConfig") != node.mco("desiredConfig");
        is_moving
            && machine.activity > Activity::Blocked
            && node.is_down()
            && is_unhealthy_for(node, LONGEST_REBOOT, now)
    });
    Some(describe(&NODE_UNAVAILABLE, assessed, &lost, "went down while updating")?.ranked(Rank::Error))
}

/// Reports nodes that have been unavailable for a while, or that keep the pool from starting its next node.
fn down(assessed: &AssessedPool, now: &Now) -> Option<Reason> {
    let is_waiting = assessed.is_rolling_out() && !assessed.pool.held && assessed.moving().is_empty();
    let down = machines_where(assessed, |machine, node| {
        let holds_pool = is_waiting && node.has_config() && !node.awaits_controller();
        let is_unavailable = machine.phase.is_none() || NodePhase::Unavailable.describes(machine);
        is_unavailable && (holds_pool || is_unhealthy_for(node, NOT_READY_GRACE, now))
    });
    describe(&NODE_UNAVAILABLE, assessed, &down, "unavailable")
}

fn is_unhealthy_for(node: &Node, duration: TimeDelta, now: &Now) -> bool {
    node.bad_condition().is_some_and(|condition| condition.since.is_none_or(|since| now.reached(since + duration)))
}

fn machines_where<'a>(assessed: &'a AssessedPool, test: impl Fn(&Machine, &Node) -> bool) -> Vec<&'a Machine> {
    assessed.members().filter(|(machine, node)| test(machine, node)).map(|(machine, _)| machine).collect()
}

/// Builds a reason about the first node, with a message such as `worker: 2 nodes degraded: worker-0 and 1 more (disk full)`.
fn describe(code: &Code, assessed: &AssessedPool, machines: &[&Machine], what: &str) -> Option<Reason> {
    let (first, rest) = machines.split_first()?;
    let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
    let message = first.message.as_deref().map(|message| format!(" ({message})")).unwrap_or_default();
    let (pool, nodes) = (&assessed.pool.name, pluralize(machines.len(), "node"));
    let reason = code.because(format!("{pool}: {nodes} {what}: {}{more}{message}", first.name));
    let subject = if rest.is_empty() { format!("Node {}", host_name(&first.name)) } else { nodes };
    let node = assessed.nodes.iter().find(|node| node.metadata.name == first.name)?;
    Some(reason.summarized(format!("{subject} {what} in {pool}")).about(node.reference()))
}
