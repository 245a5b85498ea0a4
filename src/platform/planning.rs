//! Finds a cluster in a fresh read and plans a write to it. A guard that could not run has not passed.

use super::{assess, by_name};
use crate::model::{Cluster, ClusterId, Now, Plan, PlanError, PlatformName, Refusal, Request, State, Text, Time, Verb};
use crate::store::{Kind, Need, Objects, SourceId, Store, Stored};

/// Kinds that a platform reads on the way to a plan, although no guard uses them.
const UNUSED_BY_PLANS: &[&str] =
    &["gardener/event", "openshift/clusteroperators", "openshift/events", "openshift/infrastructures"];

/// Kinds that a platform reads for every plan, although only the guards of `maintain` use them.
const USED_BY_MAINTAIN_ALONE: &[&str] = &[
    "gardener/namespaced-profile",
    "gardener/profile",
    "nodes",
    "openshift/clusterversions",
    "openshift/configmaps",
    "openshift/machineconfigs",
    "openshift/upgradeconfigs",
];

/// Whether the cluster's own object and the kinds that are [`is_read_by_plans`] are enough to plan and follow an action.
///
/// That holds for a Shoot. Cluster API's objects name their cluster in a field that no list can select by, and the
/// label for it may be missing, so a narrower list could hide a machine.
pub fn is_self_contained(id: &ClusterId) -> bool {
    id.platform == PlatformName::Gardener
}

/// Whether a plan may need objects of this kind beside the cluster's own.
pub fn is_read_by_plans(kind: &Kind) -> bool {
    kind.need != Need::Root && !UNUSED_BY_PLANS.contains(&kind.id)
}

/// A platform's verdict, before the engine has added to it.
pub struct FoundCluster<'a> {
    root: &'a Stored,
    pub cluster: Cluster,
    /// The first thing that the verdict rests on and that could not be read.
    pub doubt: Option<Text>,
}

pub fn find<'a>(store: &'a Store, id: &ClusterId, at: Time) -> Option<FoundCluster<'a>> {
    // A cluster in a namespace has the name of its object, which spares assessing all the others.
    let may_be_it = |root: &&Stored| id.namespace.is_none() || root.object.meta().name == id.name;
    store.roots().filter(may_be_it).find_map(|root| {
        let objects = Objects::new(store, root);
        let cluster = assess(&root.object, &objects, &Now::new(at)).filter(|cluster| cluster.id == *id)?;
        Some(FoundCluster { root, cluster, doubt: objects.doubts().into_iter().next() })
    })
}

/// `store` holds the cluster's source first.
pub fn plan(store: &Store, id: &ClusterId, request: &Request, at: Time) -> Result<(Cluster, Plan), PlanError> {
    let platform = by_name(id.platform).ok_or_else(|| Refusal::new("its platform is not supported"))?;
    let Some(FoundCluster { root, cluster, .. }) = find(store, id, at) else {
        // A cluster with no namespace takes its name from another kind than its own.
        let may_hide_it =
            |kind: &Kind| platform.kinds().contains(&kind) && (kind.need == Need::Root || id.namespace.is_none());
        let cause = store
            .failed_lists(SourceId(0))
            .filter(|(list_key, _)| may_hide_it(list_key.kind))
            .map(|(_, why)| why)
            .min();
        return Err(cause.cloned().map_or_else(|| Refusal::new("the cluster is gone").into(), PlanError::Unread));
    };
    let objects = Objects::new(store, root);
    let plan = platform.plan(&root.object, &objects, request, &Now::new(at));
    // This comes before the platform's own refusal, which may rest on a list that it took for empty.
    if let Some(why) = first_unread(&objects, request.verb) {
        return Err(PlanError::Unread(why));
    }
    let plan = mention_running_upgrade(plan?, &cluster);
    Ok((cluster, plan))
}

fn mention_running_upgrade(mut plan: Plan, cluster: &Cluster) -> Plan {
    if plan.request.verb == Verb::Maintain && cluster.state == State::Upgrading {
        let target = cluster.target_version.as_ref().map(|version| format!(" to {version}")).unwrap_or_default();
        plan.effects.insert(0, format!("An upgrade{target} is still running.").into());
    }
    plan
}

/// The first thing that a plan asked for, needs, and did not get.
fn first_unread(objects: &Objects, verb: Verb) -> Option<Text> {
    let is_unused = |kind: &Kind| {
        UNUSED_BY_PLANS.contains(&kind.id) || verb != Verb::Maintain && USED_BY_MAINTAIN_ALONE.contains(&kind.id)
    };
    let (unused, needed): (Vec<_>, Vec<_>) = objects.unread().into_iter().partition(|(kind, _)| is_unused(kind));
    let mut doubts = objects.doubts().into_iter().filter(|doubt| unused.iter().all(|(_, why)| why != doubt));
    needed.into_iter().next().map(|(_, why)| why).or_else(|| doubts.next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_exempt_kind_exists() {
        for id in UNUSED_BY_PLANS.iter().chain(USED_BY_MAINTAIN_ALONE) {
            assert!(crate::platform::kinds().iter().any(|kind| kind.id == *id), "{id}");
        }
    }
}
