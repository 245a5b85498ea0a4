//! Assesses a Shoot's pools: the control plane, the workers in the spec, and removed pools that still have machines.

use super::codes::{
    BEHIND, CONTROL_PLANE_MISMATCH, DRAIN_BLOCKED, IMAGE_MISMATCH, IN_PLACE_PENDING, KUBE_PROXY_MISMATCH,
    KUBELET_MISMATCH, MACHINE_FAILED, MACHINE_NOT_READY, MACHINE_PRESERVED, MACHINES_MISSING, MANUAL_UPDATE_PENDING,
    OLD_MACHINES, POOL_REMOVED, ROLLOUT_FROZEN, ROLLOUT_REQUESTED, SPEC_NOT_APPLIED,
};
use super::join::{Host, PoolObjects, RelatedObjects};
use super::machines::{PoolTarget, Problem, assess_machine};
use super::objects::{Image, MachineDeployment, Shoot, Worker, WorkerPool, same_core};
use crate::model::{Activity, Code, Machine, NOT_VISIBLE, Now, Pool, Rank, Reason, Role, Text};
use crate::platform::wording::{host_name, pluralize};
use crate::store::Resource;

/// The most detailed objects that are visible in any of a Shoot's pools.
#[derive(Clone, Copy, PartialEq)]
enum Visibility {
    Nodes,
    Machines,
    Deployments,
    Nothing,
}

/// Returns the pools, starting with the control plane. Here, `held` only means that a manual update is pending.
pub fn pools(shoot: &Shoot, related: &RelatedObjects, now: &Now) -> Vec<Pool> {
    let visibility = if related.hosts().any(|host| host.node.is_some()) {
        Visibility::Nodes
    } else if related.hosts().next().is_some() {
        Visibility::Machines
    } else if related.pools.is_empty() {
        Visibility::Nothing
    } else {
        Visibility::Deployments
    };
    let no_objects = PoolObjects::default();
    let workers = shoot.pools().iter().map(|spec| {
        let objects = related.pools.get(&spec.name).unwrap_or(&no_objects);
        worker(shoot, spec, objects, related, visibility, now)
    });
    let left_over = related.pools.iter().filter(|(name, _)| shoot.pools().iter().all(|spec| spec.name != **name));
    let removed = left_over.map(|(name, objects)| removed(name, objects, related, visibility, now));
    [control_plane(shoot, related.seen_version.as_ref())].into_iter().chain(workers).chain(removed).collect()
}

/// Whether the pool is behind and does not wait for a person.
pub fn is_moving(pool: &Pool) -> bool {
    !pool.held && BEHIND.iter().any(|code| pool.has(code))
}

fn control_plane(shoot: &Shoot, seen: Option<&Text>) -> Pool {
    let target = shoot.version();
    let complete = seen.map(|seen| same_core(seen, target)).or(shoot.is_proven().then_some(true));
    let reason = match (complete, seen) {
        (Some(false), Some(seen)) => Some(
            CONTROL_PLANE_MISMATCH
                .because(format!("runs {seen}, not {target}"))
                .summarized(format!("Control plane still runs {seen}")),
        ),
        (None, _) => Some(
            NOT_VISIBLE
                .because("the shoot's own context or its shoot-info would tell what it runs")
                .summarized("The control plane's version is not in view"),
        ),
        _ => None,
    };
    Pool {
        name: "control-plane".into(),
        role: Role::ControlPlane,
        target_version: target.as_version(),
        complete,
        reasons: reason.into_iter().collect(),
        ..Pool::default()
    }
}

fn worker(
    shoot: &Shoot,
    spec: &WorkerPool,
    objects: &PoolObjects,
    related: &RelatedObjects,
    visibility: Visibility,
    now: &Now,
) -> Pool {
    let version = shoot.version_of(spec);
    let unapplied = related.worker.and_then(|worker| unapplied(worker, spec, version));
    let target = PoolTarget { pool: spec, version, is_applied: unapplied.is_none() };
    let (machines, problems): (Vec<_>, Vec<_>) =
        objects.hosts.iter().map(|host| assess_machine(host, Some(target))).unzip();

    let mut pool = count_machines(&spec.name, objects, machines, visibility);
    pool.target_version = version.as_version();
    if visibility != Visibility::Nothing {
        pool.desired = pool.desired.or((spec.minimum == spec.maximum).then_some(spec.minimum));
        pool.updated = pool.updated.filter(|_| target.is_applied).or(Some(0));
        let is_old = |problems: &&Vec<Problem>| problems.iter().any(|problem| BEHIND.contains(&problem.code));
        let seen = u32::try_from(problems.iter().filter(is_old).count()).unwrap_or(u32::MAX);
        pool.outdated = if target.is_applied { Some(seen.max(objects.old_by_count())) } else { pool.total };
        pool.updated = pool.updated.min(pool.total.zip(pool.outdated).map(|(all, old)| all.saturating_sub(old)));
    }
    pool.held = shoot.awaits_manual_update(&spec.name) && !objects.hosts.iter().any(Host::is_being_updated);
    pool.reasons = PoolChecks { pool: &pool, objects, related, problems: &problems, visibility, now }
        .reasons(shoot, spec, unapplied);
    pool.complete = match visibility {
        _ if !pool.reasons.is_empty() => Some(false),
        Visibility::Nodes => Some(true),
        Visibility::Machines | Visibility::Deployments => shoot.is_proven().then_some(true),
        Visibility::Nothing => None,
    };
    if pool.complete.is_none() {
        pool.reasons.push(
            NOT_VISIBLE
                .because(match visibility {
                    Visibility::Nothing => "the shoot's Nodes or the seed's Machines would tell",
                    _ => "the shoot's Nodes would tell: Machines do not show a patch version",
                })
                .summarized(format!("The nodes of {} are not in view", pool.name))
                .about(shoot.reference()),
        );
    }
    pool
}

fn removed(name: &Text, objects: &PoolObjects, related: &RelatedObjects, visibility: Visibility, now: &Now) -> Pool {
    let (machines, problems): (Vec<_>, Vec<_>) = objects.hosts.iter().map(|host| assess_machine(host, None)).unzip();
    let pool = count_machines(name, objects, machines, visibility);
    let removed = POOL_REMOVED.because(format!("no longer in the spec; machines left: {}", pool.total.unwrap_or(0)));
    let removed = removed.summarized(format!("Removed pool {name} still has machines"));
    let checks = PoolChecks { pool: &pool, objects, related, problems: &problems, visibility, now };
    let reasons = checks
        .refused_drain()
        .map(|reason| checks.about_pool(reason))
        .into_iter()
        .chain([checks.about_pool(removed)])
        .collect();
    Pool { updated: Some(0), outdated: pool.total, complete: Some(false), reasons, ..pool }
}

fn count_machines(name: &Text, objects: &PoolObjects, machines: Vec<Machine>, visibility: Visibility) -> Pool {
    let count = |number: usize| u32::try_from(number).ok();
    let (total, updated) = match visibility {
        Visibility::Nodes | Visibility::Machines => {
            (count(machines.len()), count(machines.iter().filter(|machine| machine.updated == Some(true)).count()))
        }
        Visibility::Deployments => {
            (Some(objects.sum(|each| each.status.replicas)), Some(objects.sum(|each| each.status.updated_replicas)))
        }
        Visibility::Nothing => (None, None),
    };
    let first = objects.deployments.first();
    let desired = first.map(|_| objects.sum(|each| each.spec.replicas));
    let object = first.map(|deployment| deployment.reference());
    Pool { name: name.clone(), desired, total, updated, machines: machines.into(), object, ..Pool::default() }
}

/// Describes how the seed's copy of a pool differs from the Shoot's, if it does.
fn unapplied(worker: &Worker, spec: &WorkerPool, version: &str) -> Option<String> {
    let Some(applied) = worker.spec.pools.iter().find(|applied| applied.name == spec.name) else {
        return Some("the seed does not have this pool yet".to_owned());
    };
    if applied.kubernetes_version.non_empty().is_some_and(|applied| !same_core(applied, version)) {
        return Some(format!("the seed still has Kubernetes {}", applied.kubernetes_version));
    }
    let (Image { name, version }, wanted) = (&applied.machine_image, &spec.machine.image);
    (*name != wanted.name || !same_core(version, &wanted.version))
        .then(|| format!("the seed still has the image {name} {version}"))
}

impl PoolObjects<'_> {
    fn old_by_count(&self) -> u32 {
        self.sum(|each| each.status.replicas.saturating_sub(each.status.updated_replicas))
    }

    fn sum(&self, number: impl Fn(&MachineDeployment) -> u32) -> u32 {
        self.deployments.iter().map(|deployment| number(deployment)).fold(0, u32::saturating_add)
    }
}

/// Turns what is known about one worker pool into reasons.
struct PoolChecks<'a> {
    pool: &'a Pool,
    objects: &'a PoolObjects<'a>,
    related: &'a RelatedObjects<'a>,
    /// The problems of each machine, in the order of `pool.machines`.
    problems: &'a [Vec<Problem>],
    visibility: Visibility,
    now: &'a Now,
}

impl PoolChecks<'_> {
    fn reasons(&self, shoot: &Shoot, spec: &WorkerPool, unapplied: Option<String>) -> Vec<Reason> {
        let name = &spec.name;
        let frozen = self.objects.deployments.iter().find(|deployment| deployment.is_frozen());
        let reasons = [
            self.with_count(&KUBELET_MISMATCH),
            self.with_count(&KUBE_PROXY_MISMATCH),
            self.with_count(&IMAGE_MISMATCH),
            unapplied.zip(self.related.worker).map(|(difference, worker)| {
                let reason =
                    SPEC_NOT_APPLIED.because(difference).summarized(format!("The seed has an old spec of {name}"));
                self.related.about(reason, worker)
            }),
            self.with_count(&OLD_MACHINES).or_else(|| self.old_by_count()),
            shoot.awaits_automatic_update(name).then(|| {
                IN_PLACE_PENDING
                    .because("is being updated in place")
                    .summarized(format!("Pool {name} is updating in place"))
            }),
            shoot.awaits_manual_update(name).then(|| {
                MANUAL_UPDATE_PENDING
                    .because("a person must label each Node selected-for-update")
                    .summarized(format!("Manual update is due in {name}"))
            }),
            shoot.awaits_rollout(name).then(|| {
                ROLLOUT_REQUESTED
                    .because("a rollout of its machines was asked for")
                    .summarized(format!("Rollout requested in {name}"))
            }),
            self.refused_drain(),
            self.with_example(&MACHINE_FAILED, "failed").or_else(|| self.reported(&MACHINE_FAILED, "failed")),
            self.overdue()
                .or_else(|| self.with_example(&MACHINE_NOT_READY, "not ready"))
                .or_else(|| self.not_ready_by_count()),
            self.with_example(&MACHINE_PRESERVED, "preserved"),
            self.missing(spec.minimum),
            frozen.map(|frozen| {
                let reason = ROLLOUT_FROZEN.because(format!("frozen for safety: {}", frozen.metadata.name));
                self.related.about(reason.summarized(format!("Rollout frozen for safety in {name}")), *frozen)
            }),
        ];
        reasons.into_iter().flatten().map(|reason| self.about_pool(reason)).collect()
    }

    /// Points a reason that has no object yet at the pool's first MachineDeployment, which is in the seed.
    fn about_pool(&self, reason: Reason) -> Reason {
        match self.objects.deployments.first().filter(|_| reason.object.is_none()) {
            Some(deployment) => self.related.about(reason, *deployment),
            None => reason,
        }
    }

    /// Points the reason at the Node if the Node itself reports the problem, and otherwise at the Machine.
    fn about_host(&self, reason: Reason, index: usize) -> Reason {
        let host = &self.objects.hosts[index];
        let is_of_node = [&KUBELET_MISMATCH, &KUBE_PROXY_MISMATCH, &IMAGE_MISMATCH].iter().any(|code| reason.is(code))
            || reason.is(&MACHINE_NOT_READY) && self.pool.machines[index].activity == Activity::NotReady;
        match (host.machine, host.node) {
            (machine, Some(node)) if is_of_node || machine.is_none() => self.related.about(reason, node),
            (Some(machine), _) => self.related.about(reason, machine),
            (None, _) => reason,
        }
    }

    /// Names a machine, and its Node if that has another name.
    fn location(&self, index: usize) -> String {
        let Machine { name, node, .. } = &self.pool.machines[index];
        node.as_ref()
            .filter(|node| *node != name)
            .map_or_else(|| name.to_string(), |node| format!("{name}, Node {node}"))
    }

    /// Builds the reason for `count` machines in the state `word`. The summary uses `quote` only for an error.
    fn with_quote(&self, code: &Code, count: usize, word: &str, quote: &str, location: &str) -> Reason {
        let (machines, pool) = (pluralize(count, "machine"), &self.pool.name);
        let reason = code.because(format!("{count} {word}: {quote} ({location})"));
        let reason = reason.summarized(format!("{machines} {word} in {pool}"));
        if code.rank == Rank::Error { reason.quoting_machine(quote, pool) } else { reason }
    }

    /// Returns how many machines fail a check, and the index of the first of them with its message.
    fn failing(&self, code: &Code) -> Option<(usize, usize, &Text)> {
        let mut failing = self.problems.iter().enumerate().filter_map(|(index, problems)| {
            Some((index, &problems.iter().find(|problem| problem.code.name == code.name)?.what))
        });
        let (index, what) = failing.next()?;
        Some((failing.count() + 1, index, what))
    }

    fn with_count(&self, code: &Code) -> Option<Reason> {
        let (count, index, what) = self.failing(code)?;
        let (machines, pool) = (pluralize(count, "machine"), &self.pool.name);
        let message = format!("{count} of {}: {what}", self.problems.len());
        let reason = if *code == OLD_MACHINES {
            code.because(message).summarized(format!("{machines} {what} in {pool}"))
        } else {
            let node = self.pool.machines[index].node.as_deref().unwrap_or_default();
            code.because(format!("{message} (Node {node})")).summarized(format!("{what} on {machines} in {pool}"))
        };
        Some(self.about_host(reason, index))
    }

    fn with_example(&self, code: &Code, word: &str) -> Option<Reason> {
        let (count, index, what) = self.failing(code)?;
        Some(self.about_host(self.with_quote(code, count, word, what, &self.location(index)), index))
    }

    fn old_by_count(&self) -> Option<Reason> {
        let old = self.objects.old_by_count();
        (old > 0).then(|| {
            OLD_MACHINES.because(format!("{old} of an older class")).summarized(format!(
                "{} to replace in {}",
                pluralize(old, "machine"),
                self.pool.name
            ))
        })
    }

    fn refused_drain(&self) -> Option<Reason> {
        let blocked = self.pool.machines.iter().filter(|machine| machine.activity == Activity::Blocked);
        let since = blocked.map(|machine| machine.since).min().flatten();
        let reason =
            self.with_example(&DRAIN_BLOCKED, "cannot drain").or_else(|| self.reported(&DRAIN_BLOCKED, "cannot drain"));
        Some(reason?.routine_for(Reason::ROUTINE_REFUSAL, since, self.now))
    }

    /// Reports a machine that has been joining, draining or not ready for longer than is normal in a rollout.
    fn overdue(&self) -> Option<Reason> {
        let mut machines = self.pool.machines.iter().zip(self.problems).enumerate();
        let (index, machine, problem) = machines.find_map(|(index, (machine, problems))| {
            let problem = problems.iter().find(|problem| *problem.code == MACHINE_NOT_READY)?;
            self.now.reached(machine.since? + Reason::ROUTINE_ERROR).then_some((index, machine, problem))
        })?;
        let doing = if machine.activity == Activity::Draining { "slow to drain" } else { "not ready" };
        let subject = machine.node.as_ref().map_or("A machine".to_owned(), |node| format!("Node {}", host_name(node)));
        let reason = MACHINE_NOT_READY.overdue(format!("{doing}: {} ({})", problem.what, self.location(index)));
        Some(self.about_host(reason.summarized(format!("{subject} is {doing} in {}", self.pool.name)), index))
    }

    /// Reports the failed machines that the MachineDeployments list, if the Machines themselves are not visible.
    fn reported(&self, code: &Code, word: &str) -> Option<Reason> {
        let failed = self.objects.deployments.iter().flat_map(|deployment| &deployment.status.failed_machines);
        let mut failed = failed.filter(|it| it.last_operation.is_refused_drain() == (*code == DRAIN_BLOCKED));
        let first = failed.next().filter(|_| self.objects.hosts.iter().all(|host| host.machine.is_none()))?;
        let (count, what) = (failed.count() + 1, &first.last_operation.description);
        Some(self.with_quote(code, count, word, what, &first.name))
    }

    fn not_ready_by_count(&self) -> Option<Reason> {
        let count = self.objects.sum(|each| each.status.replicas.saturating_sub(each.status.ready_replicas));
        (count > 0 && self.visibility == Visibility::Deployments).then(|| {
            MACHINE_NOT_READY.because(format!("{count} not ready")).summarized(format!(
                "{} not ready in {}",
                pluralize(count, "machine"),
                self.pool.name
            ))
        })
    }

    fn missing(&self, minimum: u32) -> Option<Reason> {
        let (total, wanted) = (self.pool.total?, self.pool.desired.unwrap_or(minimum));
        (total < wanted).then(|| {
            MACHINES_MISSING
                .because(format!("only {total} of {wanted} machines exist"))
                .summarized(format!("Only {total} of {wanted} machines in {}", self.pool.name))
        })
    }
}
