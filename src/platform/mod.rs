//! The rules of each platform. A new one is a folder, a line in [`ALL`] and a [`PlatformName`].

mod cluster_api;
mod gardener;
mod giant_swarm;
mod openshift;
mod planning;
#[cfg(test)]
pub mod testing;
mod wording;
pub mod world;
mod written;

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::model::{Cluster, Code, Now, Plan, PlatformName, Reason, Refusal, Request, Stage, Text, Time};
use crate::store::{Kind, Object, Objects, Shelf};
#[cfg(any(test, feature = "internals"))]
pub use cluster_api::fleet;
#[cfg(feature = "internals")]
pub use gardener::{Constraint, TimeWindow};
pub use planning::{find, plan};
use world::{Simulation, World};
pub use written::Written;

/// The first to claim a root has it, so Giant Swarm stands before Cluster API, whose kinds it shares.
pub static ALL: &[&dyn Platform] =
    &[&giant_swarm::GiantSwarm, &cluster_api::ClusterApi, &gardener::Gardener, &openshift::OpenShift];

/// Kubernetes supports a kubelet that is this many minors older than its API server.
const MOST_SKEW: u64 = 3;

pub trait Platform: Sync {
    fn name(&self) -> PlatformName;

    fn kinds(&self) -> &'static [&'static Kind];

    /// Every reason code that it gives, the most useful first. A cluster's reasons and the manual follow this order.
    fn codes(&self) -> &'static [&'static Code];

    /// The verdict on the cluster that `root` stands for; `None` if it stands for none of this platform's.
    fn assess(&self, root: &Object, objects: &Objects, now: &Now) -> Option<Cluster>;

    /// The write that `request` asks for, on a root that this platform claimed. Times in it come from `now`.
    fn plan(&self, root: &Object, objects: &Objects, request: &Request, now: &Now) -> Result<Plan, Refusal>;

    /// What has come of a write: `Sent`, `PickedUp`, `Finished`, `Failed` or `Reverted`, with a sentence.
    fn follow(&self, write: &Written) -> (Stage, Text);

    /// Looks over all that a file source holds, in path order, and returns what its user should be told.
    /// It may give objects other places, to keep apart what would replace each other.
    fn review(&self, _objects: &mut [(Shelf, Object)]) -> Option<Text> {
        None
    }

    /// Puts its share of the demo fleet into `world`, and returns the controllers that move it.
    fn demo(&self, world: &mut World, now: Time) -> Vec<Box<dyn Simulation>>;
}

/// Implements the part of `Resource` that is the same for every struct with the three usual fields.
macro_rules! identity {
    () => {
        fn meta(&self) -> &$crate::store::Meta {
            &self.metadata
        }

        fn type_meta(&self) -> (&$crate::model::Text, &$crate::model::Text) {
            (&self.api_version, &self.kind)
        }
    };
}
use identity;

pub fn named(name: PlatformName) -> Option<&'static dyn Platform> {
    ALL.iter().copied().find(|platform| platform.name() == name)
}

pub fn assess(root: &Object, objects: &Objects, now: &Now) -> Option<Cluster> {
    let (platform, mut cluster) =
        ALL.iter().find_map(|platform| Some((platform, platform.assess(root, objects, now)?)))?;
    cluster.id.source = objects.source().name.clone();
    sort_by_code(&mut cluster.reasons, platform.codes());
    Some(cluster)
}

fn sort_by_code(reasons: &mut [Reason], codes: &[&Code]) {
    reasons.sort_by_cached_key(|reason| codes.iter().position(|code| reason.is(code)));
}

/// The kinds of all platforms, each once.
pub fn kinds() -> &'static [&'static Kind] {
    static KINDS: LazyLock<Vec<&'static Kind>> = LazyLock::new(|| {
        let mut seen = HashSet::new();
        ALL.iter().flat_map(|platform| platform.kinds()).copied().filter(|kind| seen.insert(kind.id)).collect()
    });
    &KINDS
}

/// Decodes an object from a file or the demo as each kind that reads it.
pub fn decode(api_version: &str, name: &str, json: &[u8]) -> Vec<(Shelf, Object)> {
    let group = group_of(api_version);
    let is_named = |kind: &Kind| kind.group == group && kind.name == name;
    let is_known = kinds().iter().any(|kind| is_named(kind));
    let readers = kinds().iter().filter(|kind| if is_known { is_named(kind) } else { (kind.stands_in)(group, name) });
    readers.filter_map(|kind| Some((Shelf::new(kind, group, name), kind.decode(json)?))).collect()
}

/// Empty for the core group.
fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}
