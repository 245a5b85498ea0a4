//! A Cluster with its pools judged and its state decided: what both the verdict and the actions are made from.

use chrono::TimeDelta;
use rustc_hash::FxHashSet;

use super::join::{self, Reader};
use super::kinds::MACHINES;
use super::machine::Life;
use super::objects::{ClusterObject, PoolObject, Shape};
use super::pool::{Context, Motion, Pool};
use super::schedule::Schedule;
use super::topology;
use super::versions::{is_higher, matches};
use crate::model::{Now, Role, State, Text};
use crate::store::{Kind, Objects};

/// The topology controller reports passing errors too, and retries by itself.
const TOPOLOGY_PATIENCE: TimeDelta = TimeDelta::minutes(5);

#[derive(Debug)]
pub struct Survey<'a> {
    pub cluster: &'a ClusterObject,
    /// The control plane first, if there is one.
    pub pools: Vec<Pool<'a>>,
    /// The kinds that could not be listed.
    pub hidden: Vec<&'static Kind>,
    pub schedule: Option<Schedule<'a>>,
    pub state: State,
    /// Names that pools of different kinds share.
    shared_names: Vec<Text>,
}

impl<'a> Survey<'a> {
    pub fn new(cluster: &'a ClusterObject, objects: &Objects<'a>, now: &Now) -> Self {
        let mut reader = Reader::new(cluster, objects);
        let members = join::pools(cluster, &mut reader);
        let hosted = members.first().filter(|pool| pool.role == Role::ControlPlane && pool.machines.is_empty());
        let context = Context {
            topology_version: cluster.spec.topology.as_ref().and_then(|topology| topology.version.as_ref()),
            self_upgraded: hosted.and_then(join::Members::object).is_some_and(|object| {
                let (reported, own) = (object.reported_versions().next(), object.own_version());
                is_higher(reported, own) && !matches(reported, own)
            }),
            machines_hidden: reader.hidden.contains(&&MACHINES),
        };
        let mut names = FxHashSet::default();
        let shared_names = members.iter().map(|pool| &pool.name).filter(|name| !names.insert(*name)).cloned().collect();
        let pools = members.into_iter().map(|members| Pool::judge(members, context, now)).collect();
        let schedule = Schedule::of(cluster);
        let mut survey = Self { cluster, pools, hidden: reader.hidden, schedule, state: State::Unknown, shared_names };
        survey.state = survey.decide(now);
        survey
    }

    pub fn control_plane(&self) -> Option<&Pool<'a>> {
        self.pools.first().filter(|pool| pool.role == Role::ControlPlane)
    }

    pub fn control_plane_object(&self) -> Option<&'a PoolObject> {
        self.control_plane()?.object
    }

    /// The control plane's own version.
    pub fn server_version(&self) -> Option<&'a Text> {
        self.control_plane()?.own
    }

    pub fn workers(&self) -> impl Iterator<Item = &Pool<'a>> {
        self.pools.iter().filter(|pool| pool.role == Role::Worker)
    }

    pub fn is_ambiguous(&self, name: &Text) -> bool {
        self.shared_names.contains(name)
    }

    /// The pools that count for the state: one that is being deleted does not.
    pub fn lasting(&self) -> impl Iterator<Item = &Pool<'a>> {
        self.pools.iter().filter(|pool| !pool.is_deleting())
    }

    /// A Cluster never clears a failure, so its own counts only while its infrastructure is not ready.
    pub fn has_standing_failure(&self) -> bool {
        let health = &self.cluster.status.health;
        self.control_plane_object().is_some_and(|object| object.status.health.failure.is_some())
            || (health.failure.is_some() && !health.is_true("InfrastructureReady"))
    }

    fn decide(&self, now: &Now) -> State {
        let cluster = self.cluster;
        let is_up =
            cluster.status.control_plane_is_up || self.control_plane_object().is_some_and(|object| object.status.is_up);
        let has_failed = |pool: &Pool| pool.is_rolling() && pool.machines.iter().any(|m| m.life == Life::Failed);
        if cluster.metadata.is_deleting() {
            State::Deleting
        } else if self.has_standing_failure() || self.has_lasting_topology_error(now) {
            State::Failed
        } else if !is_up {
            // `clusterctl move` copies a Cluster paused and without its status.
            if cluster.is_paused() && !cluster.status.has_phase { State::Unknown } else { State::Creating }
        } else if self.lasting().any(has_failed) {
            State::Failed
        } else if self.is_upgrading() {
            State::Upgrading
        } else if self.schedule.is_some() || self.lasting().any(is_pending) {
            State::Pending
        } else if self.is_in_view() {
            State::UpToDate
        } else {
            State::Unknown
        }
    }

    fn has_lasting_topology_error(&self, now: &Now) -> bool {
        let since = self.cluster.topology_error().and_then(|error| error.since.max(self.cluster.topology_error_seen));
        since.is_some_and(|since| now.reached(since + TOPOLOGY_PATIENCE))
    }

    fn is_upgrading(&self) -> bool {
        // Once the control plane has the topology's version, a pool that looks healthy on the old one is mid-upgrade.
        let is_handed_over = self.cluster.spec.topology.is_some()
            && self.control_plane().is_some_and(|pool| pool.object.is_some() && !pool.waiting);
        let is_managed = |pool: &Pool| pool.role == Role::ControlPlane || pool.place.is_some();
        let is_left = |pool: &Pool| is_handed_over && is_managed(pool) && (pool.waiting || pool.has_old_version());
        topology::is_stepping(self.cluster) || self.lasting().any(|pool| pool.motion == Motion::Begun || is_left(pool))
    }

    fn is_in_view(&self) -> bool {
        self.hidden.is_empty()
            && self.lasting().any(|pool| pool.role == Role::ControlPlane)
            && self.lasting().all(|pool| pool.complete().is_some())
    }
}

fn is_pending(pool: &Pool) -> bool {
    // Other stale pools are judged by their Machines, so that an autoscaler's edit does not flash `pending`.
    let rests_on_status = pool.role == Role::ControlPlane
        || (pool.is(Shape::Deployment) && pool.total > Some(0) && (pool.sets.is_empty() || pool.machines.is_empty()));
    pool.waiting || pool.is_rolling() || pool.scheduled.is_some() || (rests_on_status && pool.is_stale())
}
