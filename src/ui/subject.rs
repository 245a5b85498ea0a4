//! Finds the object that the selection is about, which `yaml`, `k9s` and the kubectl command all open.

use crate::model::{Cluster, Machine, ObjectRef, Pool, Reason, Text};

/// An object and the name of the source that serves it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub source: Text,
    pub object: ObjectRef,
}

impl Subject {
    /// The object of the first reason, or else that of the pool that holds the cluster back.
    pub fn of_cluster(cluster: &Cluster) -> Self {
        Self::of_reason(cluster, cluster.why()).unwrap_or_else(|| Self::nearest(cluster, cluster.slowest_pool()))
    }

    pub fn of_pool(cluster: &Cluster, pool: &Pool) -> Self {
        Self::of_reason(cluster, pool.why()).unwrap_or_else(|| Self::nearest(cluster, Some(pool)))
    }

    /// The machine's own object and its Node, where each is known and its source is in view.
    pub fn of_machine(cluster: &Cluster, pool: &Pool, machine: &Machine) -> Vec<Self> {
        let is_it = |kind: &Text, name: &Text| kind == "Machine" && *name == machine.name;
        let mut named = pool.reasons.iter().filter_map(|reason| Self::of_reason(cluster, Some(reason)));
        let own = named.find(|subject| is_it(&subject.object.kind, &subject.object.name)).or_else(|| {
            let owner = cluster.timeline.objects.iter().find(|owner| is_it(&owner.kind, &owner.name))?;
            let (kind, name, uid) = (owner.kind.clone(), owner.name.clone(), owner.uid.clone());
            let object = ObjectRef { kind, name, uid, ..cluster.object.clone() };
            object_beside(cluster, pool).map(|_| Self { source: cluster.id.source.clone(), object })
        });
        let node = cluster.workload_source.clone().zip(machine.node.clone()).map(|(source, name)| Self {
            source,
            object: ObjectRef { api_version: "v1".into(), kind: "Node".into(), name, ..ObjectRef::default() },
        });
        own.into_iter().chain(node).collect()
    }

    fn of_reason(cluster: &Cluster, reason: Option<&Reason>) -> Option<Self> {
        let about = reason?.object_ref.as_ref()?;
        let source = about.source.as_ref().unwrap_or(&cluster.id.source).clone();
        Some(Self { source, object: about.object.clone() })
    }

    fn nearest(cluster: &Cluster, pool: Option<&Pool>) -> Self {
        let object = pool.and_then(|pool| object_beside(cluster, pool)).unwrap_or(&cluster.object).clone();
        Self { source: cluster.id.source.clone(), object }
    }
}

/// Returns the pool's object, unless it is in another namespace than the cluster's and so may be on another server.
fn object_beside<'a>(cluster: &Cluster, pool: &'a Pool) -> Option<&'a ObjectRef> {
    pool.object.as_ref().filter(|object| object.namespace == cluster.object.namespace)
}
