//! Runs the checks that each machine of a pool must pass to count as updated.

use super::codes::{
    DRAIN_BLOCKED, IMAGE_MISMATCH, KUBE_PROXY_MISMATCH, KUBELET_MISMATCH, MACHINE_FAILED, MACHINE_NOT_READY,
    MACHINE_PRESERVED, OLD_MACHINES, POOL_REMOVED, SPEC_NOT_APPLIED,
};
use super::join::Host;
use super::objects::{self, MachineOperation, WorkerPool, same_core};
use crate::model::{Activity, Code, Machine, Text, Time, Version};
use crate::platform::ZONE_LABEL;
use crate::platform::node::Node;
use crate::store::Meta;

/// What the machines of one pool should run.
#[derive(Clone, Copy)]
pub struct PoolTarget<'a> {
    pub pool: &'a WorkerPool,
    pub version: &'a str,
    /// Whether the pool's spec has reached the seed's Worker object. This is also true if that object is not visible.
    pub is_applied: bool,
}

/// A check that a machine failed, with a short description.
pub struct Problem {
    pub code: &'static Code,
    pub what: Text,
}

fn problem(code: &'static Code, what: impl Into<Text>) -> Problem {
    Problem { code, what: what.into() }
}

/// Returns a machine's row and its failed checks. `target` is `None` for a pool that was removed from the spec.
pub fn assess_machine(host: &Host, target: Option<PoolTarget>) -> (Machine, Vec<Problem>) {
    let mut problems = target
        .map_or_else(|| vec![problem(&POOL_REMOVED, "its pool was removed")], |target| version_problems(host, target));
    let health_problem = health_problem(host);
    let (activity, since) = match &health_problem {
        Some((activity, since, _)) => (*activity, *since),
        None if problems.is_empty() => (Activity::Done, host.ready_since()),
        None if host.is_being_updated() => (Activity::Joining, None),
        None => (Activity::Waiting, None),
    };
    problems.extend(health_problem.map(|(.., problem)| problem));
    // An unhealthy or changing machine shows its last problem, because the health problem was appended last.
    let message = if activity <= Activity::Joining { problems.last() } else { problems.first() };
    let node_phase = |node: &Node| if node.is_ready() { "Ready" } else { "NotReady" }.into();
    let phase = host.machine.and_then(|machine| machine.status.current_status.phase.non_empty().cloned());
    let entry = Machine {
        name: host.metadata().next().map(|meta| meta.name.clone()).unwrap_or_default(),
        version: host.node.and_then(|node| node.status.node_info.kubelet_version.as_version()),
        updated: Some(problems.is_empty()),
        phase: phase.or_else(|| host.node.map(node_phase)),
        activity,
        since,
        message: message.map(|problem| problem.what.clone()),
        node: host.node_name(),
        provider_id: host.provider_id().cloned(),
        zone: host.zone().cloned(),
    };
    (entry, problems)
}

/// Returns the ways in which the machine is outdated. A check is skipped if its objects are not visible.
fn version_problems(host: &Host, target: PoolTarget) -> Vec<Problem> {
    let mut problems = Vec::new();
    if host.is_preserved() {
        return problems;
    }
    if let Some(node) = host.node {
        let (info, image) = (&node.status.node_info, &target.pool.machine.image);
        let differs = |code, name: &str, actual: &str, wanted: &str| {
            let shown = Some(actual.trim_start_matches('v')).filter(|bare| !bare.is_empty()).unwrap_or("unknown");
            (!same_core(actual, wanted)).then(|| problem(code, format!("{name} {shown}, not {wanted}")))
        };
        problems.extend(differs(&KUBELET_MISMATCH, "kubelet", &info.kubelet_version, target.version));
        if let Some(proxy) = info.kube_proxy_version.non_empty() {
            problems.extend(differs(&KUBE_PROXY_MISMATCH, "kube-proxy", proxy, target.version));
        }
        if let Some(running) = garden_linux(node).filter(|_| image.name == "gardenlinux" && !image.version.is_empty()) {
            problems.extend(differs(&IMAGE_MISMATCH, "Garden Linux", running, &image.version));
        }
    }
    if has_old_class(host, target.pool) || host.node.is_some_and(Node::is_marked_old) {
        problems
            .push(problem(&OLD_MACHINES, if target.pool.is_in_place() { "to be updated" } else { "to be replaced" }));
    }
    if !target.is_applied {
        problems.push(problem(&SPEC_NOT_APPLIED, "the seed has an older spec"));
    }
    problems
}

/// Returns the Garden Linux version. For other systems, `osImage` does not reveal the version of the image.
fn garden_linux(node: &Node) -> Option<&str> {
    let number = node.status.node_info.os_image.strip_prefix("Garden Linux ")?;
    let is_dotted = number.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    (is_dotted && Version::parse(number).is_some()).then_some(number)
}

/// Whether the machine was made from an outdated `MachineClass`. Its MachineSet decides where that is visible, because a
/// Machine that was updated in place moves to the new set but keeps its old class.
fn has_old_class(host: &Host, pool: &WorkerPool) -> bool {
    match (host.deployment, host.set, host.machine) {
        (Some(deployment), Some(set), _) => set.is_superseded_in(deployment),
        (Some(deployment), None, Some(own)) => !pool.is_in_place() && own.spec.class.name != *deployment.spec.class(),
        _ => false,
    }
}

/// Returns what an unready machine is doing, since when, and why. Returns `None` for a healthy machine.
fn health_problem(host: &Host) -> Option<(Activity, Option<Time>, Problem)> {
    let phase = host.machine.map(objects::Machine::phase);
    let changed = host.machine.and_then(|machine| machine.status.current_status.last_update_time);
    let description = host.machine.and_then(|machine| machine.status.last_operation.description.non_empty());
    let describe = |otherwise: &str| description.cloned().unwrap_or_else(|| otherwise.into());
    let deleted = host.metadata().find_map(|meta| meta.deletion_timestamp);
    let operation = host.machine.map(|machine| &machine.status.last_operation);
    let (activity, since, what) = match phase {
        _ if host.is_preserved() => {
            return Some((Activity::NotReady, changed, problem(&MACHINE_PRESERVED, "kept for debugging")));
        }
        _ if operation.is_some_and(MachineOperation::is_refused_drain) => {
            return Some((Activity::Blocked, deleted, problem(&DRAIN_BLOCKED, describe("its drain failed"))));
        }
        Some("Terminating") if operation.is_some_and(MachineOperation::has_failed) => {
            return Some((Activity::Failed, deleted, problem(&MACHINE_FAILED, describe("it cannot be deleted"))));
        }
        Some(phase @ ("Failed" | "CrashLoopBackOff" | "InPlaceUpdateFailed")) => {
            return Some((Activity::Failed, changed, problem(&MACHINE_FAILED, describe(phase))));
        }
        Some("Terminating") => (Activity::Draining, deleted.or(changed), describe("terminating")),
        _ if deleted.is_some() => (Activity::Draining, deleted, "being deleted".into()),
        Some("Unknown") => (Activity::NotReady, changed, describe("not reporting")),
        Some("InPlaceUpdating") => (Activity::Joining, changed, describe("updating in place")),
        Some("Running") | None => {
            let ready = host.node.filter(|node| !node.is_ready())?.ready_condition().cloned().unwrap_or_default();
            (Activity::NotReady, ready.since, ready.message.clone().unwrap_or_else(|| "its Node is not ready".into()))
        }
        Some(_) => (Activity::Joining, host.created().or(changed), describe("joining")),
    };
    Some((activity, since, problem(&MACHINE_NOT_READY, what)))
}

impl Host<'_> {
    fn node_name(&self) -> Option<Text> {
        let of_machine = || Text::new(self.machine?.node_name()).non_empty().cloned();
        self.node.map(|node| node.metadata.name.clone()).or_else(of_machine)
    }

    fn provider_id(&self) -> Option<&Text> {
        self.node
            .and_then(|node| node.spec.provider_id.non_empty())
            .or_else(|| self.machine?.spec.provider_id.non_empty())
    }

    fn zone(&self) -> Option<&Text> {
        self.node.and_then(|node| node.metadata.labels.get(ZONE_LABEL)).or_else(|| self.machine?.spec.zone())
    }

    pub fn is_being_updated(&self) -> bool {
        self.machine.is_some_and(|machine| machine.phase() == "InPlaceUpdating")
            || self.node.is_some_and(Node::is_selected_for_update)
    }

    /// Whether the machine has failed and is kept for debugging. Gardener does not wait for such a machine.
    fn is_preserved(&self) -> bool {
        let status = self.machine.map(|machine| &machine.status.current_status);
        self.metadata().all(|meta| !meta.is_deleting())
            && (status.is_some_and(|it| it.phase == "Failed" && it.preserve_expiry_time.is_some())
                || self.node.is_some_and(|node| node.status.conditions.is_true("Preserved") && !node.is_ready()))
    }

    pub fn created(&self) -> Option<Time> {
        self.metadata().find_map(|meta| meta.creation_timestamp)
    }

    fn ready_since(&self) -> Option<Time> {
        let of_machine = || self.machine?.status.current_status.last_update_time;
        self.node.and_then(|node| node.ready_condition()?.since).or_else(of_machine)
    }

    /// Returns the Machine's metadata, and then the Node's.
    fn metadata(&self) -> impl Iterator<Item = &Meta> {
        self.machine.map(|machine| &machine.metadata).into_iter().chain(self.node.map(|node| &node.metadata))
    }
}
