//! Finds a cluster in a fresh read and plans a write to it. Planning fails if an object that it checks is unreadable.

use super::{ALL, assess, by_name};
use crate::model::{Cluster, ClusterId, Now, Plan, PlanError, Refusal, Request, State, Text, Time, Verb};
use crate::store::{Kind, Need, Objects, SourceId, Store, Stored};

/// What a platform's plans need to read. By default, they need every kind that they ask for.
#[derive(Default)]
pub struct PlanInputs {
    /// Kinds that the platform asks for while it plans, although no plan depends on them.
    pub unused: Vec<&'static Kind>,
    /// Kinds that the platform asks for in every plan, although only `maintain` depends on them.
    pub maintain_only: Vec<&'static Kind>,
    /// Whether a plan can be made and followed from the cluster's own object and the kinds that are not roots.
    pub is_self_contained: bool,
}

/// Whether an action can fetch this cluster alone, without listing the other clusters of its namespace.
pub fn is_self_contained(id: &ClusterId) -> bool {
    by_name(id.platform).is_some_and(|platform| platform.plan_inputs().is_self_contained)
}

/// Whether a plan may need objects of this kind in addition to the cluster's own object.
pub fn is_read_by_plans(kind: &Kind) -> bool {
    kind.need != Need::Root && ALL.iter().all(|platform| !platform.plan_inputs().unused.contains(&kind))
}

/// A platform's verdict, before the engine has added to it.
pub struct FoundCluster<'a> {
    root: &'a Stored,
    pub cluster: Cluster,
    /// The first thing that the verdict depends on and that could not be read.
    pub doubt: Option<Text>,
}

pub fn find<'a>(store: &'a Store, id: &ClusterId, at: Time) -> Option<FoundCluster<'a>> {
    // A namespaced cluster has the name of its root, so the other roots need not be assessed.
    let may_be_it = |root: &&Stored| id.namespace.is_none() || root.object.meta().name == id.name;
    store.roots().filter(may_be_it).find_map(|root| {
        let objects = Objects::new(store, root);
        let cluster = assess(&root.object, &objects, &Now::new(at)).filter(|cluster| cluster.id == *id)?;
        Some(FoundCluster { root, cluster, doubt: objects.doubts().into_iter().next() })
    })
}

/// Plans `request` for a cluster of the first source in `store`.
pub fn plan(store: &Store, id: &ClusterId, request: &Request, at: Time) -> Result<(Cluster, Plan), PlanError> {
    let platform = by_name(id.platform).ok_or_else(|| Refusal::new("its platform is not supported"))?;
    let Some(FoundCluster { root, cluster, .. }) = find(store, id, at) else {
        // A cluster with no namespace takes its name from an object of another kind, so any failed list could hide it.
        let may_hide_it =
            |kind: &Kind| platform.kinds().contains(&kind) && (kind.need == Need::Root || id.namespace.is_none());
        let failed = store.failed_lists(SourceId(0)).filter(|(list_key, _)| may_hide_it(list_key.kind));
        let cause = failed.map(|(_, error)| &error.why).min();
        return Err(cause.cloned().map_or_else(|| Refusal::new("the cluster is gone").into(), PlanError::Unread));
    };
    let objects = Objects::new(store, root);
    let plan = platform.plan(&root.object, &objects, request, &Now::new(at));
    // This takes priority over the platform's own refusal, which may come from treating an unread list as empty.
    if let Some(why) = first_unread(&objects, &platform.plan_inputs(), request.verb) {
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

/// Describes the first thing that a plan needs and that could not be read.
fn first_unread(objects: &Objects, inputs: &PlanInputs, verb: Verb) -> Option<Text> {
    let is_unused =
        |kind| inputs.unused.contains(&kind) || (verb != Verb::Maintain && inputs.maintain_only.contains(&kind));
    let (unused, needed): (Vec<_>, Vec<_>) = objects.unread().into_iter().partition(|(kind, _)| is_unused(*kind));
    let mut doubts = objects.doubts().into_iter().filter(|doubt| unused.iter().all(|(_, why)| why != doubt));
    needed.into_iter().next().map(|(_, why)| why).or_else(|| doubts.next())
}
