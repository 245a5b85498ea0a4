//! Assesses the control plane and the node pools of a vintage cluster by their releases.

use super::codes;
use super::objects::{AzureMachine, deployed, wanted};
use crate::model::{
    Activity, Code, Condition, Machine, Match, NOT_VISIBLE, Pool, Reason, Role, Text, Time, VERSION_UNKNOWN,
};
use crate::platform::Observed;
use crate::platform::cluster_api::objects::{ClusterObject, PoolObject};
use crate::store::{Meta, Resource};

/// An AzureMachine or a MachinePool. The same rules apply to both.
pub struct Component<'a> {
    meta: &'a Meta,
    /// Its deployed release, which an AzureMachine may inherit from the Cluster.
    deployed: Option<&'a Text>,
    creating: Option<&'a Condition>,
    upgrading: Option<&'a Condition>,
}

impl<'a> Component<'a> {
    /// An AzureMachine with no deployed release takes the Cluster's, which is what the operator would write.
    pub fn of_machine(machine: &'a AzureMachine, cluster: &'a ClusterObject) -> Self {
        let (meta, conditions) = (&machine.metadata, &machine.status.health);
        let deployed = deployed(meta).or_else(|| deployed(&cluster.metadata));
        Self { meta, deployed, creating: conditions.get("Creating"), upgrading: conditions.get("Upgrading") }
    }

    pub fn of_pool(pool: &'a PoolObject) -> Self {
        let (meta, health) = (&pool.metadata, &pool.status.health);
        Self { meta, deployed: deployed(meta), creating: health.get("Creating"), upgrading: health.get("Upgrading") }
    }

    /// When its own upgrade last began or ended.
    pub fn last_change(&self) -> Option<Time> {
        self.upgrading.filter(|upgrading| upgrading.reason() != "UpgradeNotStarted")?.since
    }

    pub fn deployed(&self) -> Option<&'a Text> {
        self.deployed?.non_empty()
    }

    /// Returns its evidence for a cluster at rest. A node pool that is being created has no old nodes.
    pub fn observed(&self, release: &Text) -> Observed {
        match self.deployed {
            Some(deployed) => runs(self.meta, deployed, release),
            None if self.creating.is_some_and(Condition::is_true) => Observed::Empty,
            None => {
                Observed::Unseen(VERSION_UNKNOWN.because(format!("{} records no deployed release", self.meta.name)))
            }
        }
    }

    /// Returns why it is not done, or `None` if it is.
    fn obstacle(&self, release: &Text) -> Option<(&'static Code, String)> {
        Some(match self.deployed {
            _ if self.creating.is_some_and(Condition::is_true) => (&codes::CREATING, "being created".to_owned()),
            _ if self.upgrading.is_some_and(Condition::is_true) => {
                (&codes::UPGRADING, format!("upgrading to {release}"))
            }
            _ if wanted(self.meta) != Some(release) => {
                (&codes::NOT_STARTED, format!("waits for its turn to get {release}"))
            }
            None => (&codes::NEVER_DEPLOYED, "no release was ever deployed".to_owned()),
            Some(old) if old.is_empty() => (&codes::NOT_DEPLOYED, format!("{release} is not deployed yet")),
            Some(old) if old != release => (&codes::NOT_DEPLOYED, format!("still on {old}, not {release}")),
            Some(_) => return None,
        })
    }
}

/// Summarizes the state of `part` for a `code` that [`Component::obstacle`] returned.
fn summary(code: &Code, part: &str) -> String {
    let state = match code {
        _ if *code == codes::CREATING => "is being created",
        _ if *code == codes::UPGRADING => "is upgrading",
        _ if *code == codes::NOT_STARTED => "waits for its turn",
        _ if *code == codes::NEVER_DEPLOYED => "was never deployed",
        _ => "runs an old release",
    };
    format!("{part} {state}")
}

pub fn runs(meta: &Meta, deployed: &Text, release: &Text) -> Observed {
    let (part, reported, wanted) = (meta.name.clone(), deployed.clone(), release.clone());
    Observed::Runs { part, reported, wanted, compare: Match::Exact }
}

pub fn control_plane(machines: &[&AzureMachine], cluster: &ClusterObject, release: &Text) -> Pool {
    let mut pool = Pool {
        name: "control-plane".into(),
        role: Role::ControlPlane,
        target_version: release.as_version(),
        ..Pool::default()
    };
    if machines.is_empty() {
        pool.reasons.push(
            NOT_VISIBLE
                .because("no AzureMachine is in view (pool control-plane)")
                .summarized("No AzureMachine is in view"),
        );
        return pool;
    }
    let (mut total, mut updated) = (0_u32, 0_u32);
    let mut assessed = Vec::new();
    for machine in machines {
        let (component, name) = (Component::of_machine(machine, cluster), &machine.metadata.name);
        let obstacle = component.obstacle(release);
        let (activity, since) = match &obstacle {
            None => (Activity::Done, component.last_change().or(component.meta.creation_timestamp)),
            Some((code, _)) if **code == codes::CREATING => (Activity::Joining, component.meta.creation_timestamp),
            Some((code, _)) if **code == codes::UPGRADING => (Activity::Joining, component.last_change()),
            Some(_) => (Activity::Waiting, None),
        };
        total = total.saturating_add(1);
        updated = updated.saturating_add(obstacle.is_none().into());
        if let Some((code, why)) = obstacle.as_ref().filter(|(code, _)| !pool.has(code)) {
            let reason = code.because(format!("{why} (pool control-plane, AzureMachine {name})"));
            pool.reasons.push(reason.summarized(summary(code, "Control plane")).about(machine.reference()));
        }
        assessed.push(Machine {
            name: name.clone(),
            version: component.deployed.and_then(Text::as_version),
            updated: Some(obstacle.is_none()),
            phase: machine.status.vm_state.non_empty().cloned(),
            activity,
            since,
            message: obstacle.map(|(_, why)| why.into()),
            node: None,
            provider_id: machine.spec.provider_id.non_empty().cloned(),
            zone: machine.spec.failure_domain.non_empty().cloned(),
        });
    }
    pool.machines = assessed.into();
    Pool { desired: Some(total), total: Some(total), updated: Some(updated), complete: Some(updated == total), ..pool }
}

pub fn node_pool(object: &PoolObject, release: &Text) -> Pool {
    let name = &object.metadata.name;
    let obstacle = Component::of_pool(object).obstacle(release);
    let total = object.replicas().or(object.status.is_written.then_some(0));
    let reason = |(code, why): &(&Code, String)| -> Reason {
        code.because(format!("{why} (pool {name})"))
            .summarized(summary(code, &format!("Pool {name}")))
            .about(object.reference())
    };
    Pool {
        name: name.clone(),
        target_version: release.as_version(),
        desired: object.spec.replicas,
        total,
        // While it rolls, only the workload cluster knows how many nodes are done.
        updated: obstacle.as_ref().map_or(total, |(code, _)| (**code == codes::NOT_STARTED).then_some(0)),
        complete: Some(obstacle.is_none()),
        reasons: obstacle.iter().map(reason).collect(),
        object: Some(object.reference()),
        ..Pool::default()
    }
}
