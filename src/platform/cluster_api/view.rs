//! Holds a Cluster with its assessed pools and its claim. Both the verdict and the actions are built from this view.

use rustc_hash::FxHashSet;

use super::join::{self, CONTROL_PLANE_LABEL, ObjectReader};
use super::kinds::MACHINES;
use super::machine::STARTUP_GRACE;
use super::objects::{ClusterObject, PoolObject};
use super::pool::{Context, Pool};
use super::schedule::Schedule;
use super::versions::{is_higher, matches};
use super::{release_upgrade, topology};
use crate::model::{Now, Role, State, Text, Version};
use crate::platform::Claim;
use crate::store::{Kind, Objects};

#[derive(Debug)]
pub struct ClusterView<'a> {
    pub cluster: &'a ClusterObject,
    /// The control plane comes first, if there is one.
    pub pools: Vec<Pool<'a>>,
    /// The kinds that could not be listed, or that lack objects which must exist.
    pub hidden: Vec<&'static Kind>,
    pub schedule: Option<Schedule<'a>>,
    pub claim: Claim,
    /// The state before the evidence is checked, so it is also `Unknown` for a cluster at rest.
    pub state: State,
    /// Names that pools of different kinds share.
    shared_names: Vec<Text>,
}

impl<'a> ClusterView<'a> {
    /// Builds a view whose claim is still unknown. Use `state::evaluate` to get one with the claim decided.
    pub fn new(cluster: &'a ClusterObject, objects: &Objects<'a>, now: &Now) -> Self {
        let mut reader = ObjectReader::new(cluster, objects);
        let members = join::pools(cluster, &mut reader);
        let hosted = members.first().filter(|pool| pool.role == Role::ControlPlane && pool.machines.is_empty());
        let in_place_version = members.first().and_then(|pool| pool.object()?.version_for_all_nodes());
        let servers = members.iter().flat_map(|pool| &pool.machines).map(|(machine, _)| *machine);
        let servers = servers.filter(|machine| machine.metadata.labels.has(CONTROL_PLANE_LABEL));
        let context = Context {
            in_place_version,
            server_kubelet: hosted.and_then(|_| Version::lowest(servers.filter_map(|machine| machine.kubelet()))),
            replace_before: release_upgrade::replaces_workers_before(cluster),
            topology_is_behind: topology::is_unobserved(cluster),
            topology_version: cluster.topology_version(),
            self_upgraded: hosted.and_then(join::PoolMembers::object).is_some_and(|object| {
                let (reported, own) = (object.reported_versions().next(), object.spec_version());
                is_higher(reported, own) && !matches(reported, own)
            }),
            machines_hidden: reader.hidden.contains(&&MACHINES),
        };
        let mut names = FxHashSet::default();
        let shared_names = members.iter().map(|pool| &pool.name).filter(|name| !names.insert(*name)).cloned().collect();
        let pools = members.into_iter().map(|members| Pool::new(members, context, now)).collect();
        let schedule = Schedule::of(cluster);
        let hidden = [reader.hidden, reader.missing].concat();
        Self { cluster, pools, hidden, schedule, claim: Claim::Unknown, state: State::Unknown, shared_names }
    }

    pub fn control_plane(&self) -> Option<&Pool<'a>> {
        self.pools.first().filter(|pool| pool.role == Role::ControlPlane)
    }

    pub fn control_plane_object(&self) -> Option<&'a PoolObject> {
        self.control_plane()?.object
    }

    /// Returns the version in the control plane's spec.
    pub fn server_version(&self) -> Option<&'a Text> {
        self.control_plane()?.spec_version
    }

    pub fn target(&self) -> Option<&'a Text> {
        self.cluster.topology_version().or_else(|| self.server_version())
    }

    pub fn workers(&self) -> impl Iterator<Item = &Pool<'a>> {
        self.pools.iter().filter(|pool| pool.role == Role::Worker)
    }

    /// Whether the Cluster should have a status but has none, like a manifest, a stripped dump or a copy made by
    /// `clusterctl move`. A new Cluster is not expected to have one yet.
    pub fn lacks_status(&self, now: &Now) -> bool {
        let cluster = self.cluster;
        let is_new =
            || cluster.metadata.creation_timestamp.is_some_and(|created| !now.reached(created + STARTUP_GRACE));
        (!cluster.status.has_phase && cluster.is_paused()) || (!cluster.status.is_written && !is_new())
    }

    pub fn is_ambiguous(&self, name: &Text) -> bool {
        self.shared_names.contains(name)
    }

    /// Returns the pools that are not being deleted. Only these affect the state.
    pub fn active_pools(&self) -> impl Iterator<Item = &Pool<'a>> {
        self.pools.iter().filter(|pool| !pool.is_deleting())
    }

    /// Whether a terminal failure still applies. The Cluster's is never cleared, so ready infrastructure overrides it.
    pub fn has_active_failure(&self) -> bool {
        let health = &self.cluster.status.health;
        self.control_plane_object().is_some_and(|object| object.status.health.failure.is_some())
            || (health.failure.is_some() && !health.is_true("InfrastructureReady"))
    }
}
