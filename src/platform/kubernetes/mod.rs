//! Assesses any cluster from its own API: its Nodes, `/version`, and Karpenter's objects and upgrade Plans if it has them.
//!
//! Such a cluster is *plain*. No object stands for it, so its source adds a root for it. Only a Plan names a wanted
//! version, and everywhere else a rollout is inferred. A Node is *old* if a rollout would replace or update it, and
//! *marked* if a rollout has picked it. A pool is *behind* if it is at rest on a lower minor than the API server.

mod assess;
mod codes;
mod demo;
mod distribution;
mod dumps;
mod facts;
mod identity;
mod kinds;
mod node;
mod objects;
mod pool;
mod reasons;
pub mod source;
mod state;
#[cfg(test)]
pub(super) mod tests;
mod version;

pub use codes::END_OF_LIFE;
#[cfg(feature = "internals")]
pub use demo::cluster as plain_cluster;

use super::node::{NODES, Node, NodeUsage};
use super::world::{Simulation, World};
use super::{Assessment, Platform, SentWrite};
use crate::model::{Code, Now, Plan, PlatformName, Refusal, Request, Stage, Text, Time};
use crate::store::{Kind, Object, Objects};
use distribution::Distribution;

pub struct Kubernetes;

impl Platform for Kubernetes {
    fn name(&self) -> PlatformName {
        PlatformName::Kubernetes
    }

    fn kinds(&self) -> &'static [&'static Kind] {
        kinds::ALL
    }

    fn codes(&self) -> &'static [&'static Code] {
        codes::ALL
    }

    fn node_usage(&self) -> Option<&'static NodeUsage> {
        Some(&node::USAGE)
    }

    fn has_namespaces(&self) -> bool {
        false
    }

    fn assess(&self, root: &Object, objects: &Objects, now: &Now) -> Option<Assessment> {
        assess::assess(root, objects, now)
    }

    fn plan(&self, root: &Object, objects: &Objects, _: &Request, _: &Now) -> Result<Plan, Refusal> {
        let nodes = objects.list_partial::<Node>(&NODES, root.cluster_key().unwrap_or_default());
        Err(Distribution::of(nodes.iter().map(|node| node.resource)).refusal())
    }

    fn follow(&self, _: &SentWrite) -> (Stage, Text) {
        (Stage::Sent, "this platform takes no writes".into())
    }

    fn demo(&self, world: &mut World, now: Time) -> Vec<Box<dyn Simulation>> {
        demo::populate(world, now)
    }
}
