//! Supports Giant Swarm's *vintage* Azure clusters, the generation that azure-operator runs. They use Cluster API's
//! kinds, but are upgraded by release and not by Kubernetes version.

mod assess;
mod codes;
mod demo;
mod node;
mod objects;
mod pools;
#[cfg(test)]
pub(super) mod tests;

use super::cluster_api::kinds;
use super::cluster_api::schedule::{self, Schedule};
use super::node::{Node, NodeUsage};
use super::world::{Simulation, World};
use super::{Assessment, Platform, SentWrite};
use crate::model::{Code, Now, Plan, PlatformName, Refusal, Request, Stage, Text, Time, Tone, Verb};
use crate::store::{Found, Kind, Object, Objects, Root};
use assess::Provider;

static KINDS: &[&Kind] =
    &[&kinds::CLUSTERS, &kinds::MACHINE_POOLS, &kinds::EXP_MACHINE_POOLS, &objects::AZURE_MACHINES];

pub struct GiantSwarm;

impl Platform for GiantSwarm {
    fn name(&self) -> PlatformName {
        PlatformName::GiantSwarm
    }

    fn kinds(&self) -> &'static [&'static Kind] {
        KINDS
    }

    fn codes(&self) -> &'static [&'static Code] {
        codes::ALL
    }

    fn negative_conditions(&self) -> &'static [(&'static str, Tone)] {
        &[("Creating", Tone::Busy), ("Upgrading", Tone::Busy)]
    }

    fn node_usage(&self) -> Option<&'static NodeUsage> {
        Some(&node::USAGE)
    }

    fn own_nodes<'a>(&self, root: &Object, objects: &Objects<'a>) -> Vec<Found<'a, Node>> {
        let cluster = root.get().filter(|cluster| assess::vintage(cluster).is_some());
        cluster.map(|cluster| node::own_nodes(cluster, objects)).unwrap_or_default()
    }

    fn possible_owners<'a>(&self, nodes: &[Found<Node>], objects: &Objects<'a>) -> Option<Vec<Root<'a>>> {
        node::possible_owners(nodes, objects)
    }

    fn assess(&self, root: &Object, objects: &Objects, now: &Now) -> Option<Assessment> {
        let cluster = root.get()?;
        let (provider, release) = assess::vintage(cluster)?;
        Some(match provider {
            Provider::Aws => assess::unsupported(cluster, release),
            Provider::Azure => assess::assess(cluster, release, objects, now),
        })
    }

    fn plan(&self, root: &Object, objects: &Objects, request: &Request, now: &Now) -> Result<Plan, Refusal> {
        let cluster = root.get().ok_or_else(|| Refusal::new("it is not a Cluster"))?;
        let Some((Provider::Azure, release)) = assess::vintage(cluster) else {
            return Err(Refusal::new(assess::UNSUPPORTED));
        };
        match (request.verb, &request.target) {
            (Verb::Maintain, None) => {
                let schedule = Schedule::of(cluster).ok_or_else(|| Refusal::new(assess::NO_SCHEDULE))?;
                schedule.plan(assess::assess(cluster, release, objects, now).claim.state(), now)
            }
            (Verb::Maintain, Some(_)) => Err(Refusal::new("a release upgrades the whole cluster, so name no pool")),
            (Verb::Retry, _) => Err(Refusal::new(assess::NO_RETRY)),
            (verb, _) => Err(Refusal::new(format!("Giant Swarm's operator reads no request to {}", verb.as_str()))),
        }
    }

    fn follow(&self, write: &SentWrite) -> (Stage, Text) {
        schedule::follow(write)
    }

    fn demo(&self, world: &mut World, now: Time) -> Vec<Box<dyn Simulation>> {
        demo::populate(world, now)
    }
}
