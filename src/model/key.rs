//! Identifies a cluster independently of the context that reaches it.

use std::sync::Arc;

use super::{Cluster, ClusterId, Snapshot, Text};

/// The identity of a cluster's own object. Unlike a [`ClusterId`], it is the same through every context, and differs
/// once the cluster has been deleted and created again.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ClusterKey {
    uid: Text,
    // Objects that were written by hand can share a `uid`, so the name counts too.
    kind: Text,
    namespace: Option<Text>,
    name: Text,
}

impl ClusterKey {
    /// Whether `cluster`, which has this key's name, was created after the one with this key was deleted.
    pub fn is_replaced_by(&self, cluster: &Cluster) -> bool {
        is_recreated(&self.uid, &cluster.object.uid)
    }
}

impl Cluster {
    /// `None` for an object with no `uid`, which cannot be recognised in another source.
    pub fn key(&self) -> Option<ClusterKey> {
        let object = &self.object;
        Some(ClusterKey {
            uid: object.uid.non_empty()?.clone(),
            kind: object.kind.clone(),
            namespace: object.namespace.clone(),
            name: object.name.clone(),
        })
    }
}

/// Whether two `uid`s under one name prove that the cluster was deleted and created again. A plain cluster whose `uid`
/// cannot be read has its server's address in that field, which proves nothing.
pub fn is_recreated(old_uid: &str, new_uid: &str) -> bool {
    old_uid != new_uid && [old_uid, new_uid].iter().all(|uid| !uid.is_empty() && !uid.contains("://"))
}

impl Snapshot {
    /// Finds the cluster that was last seen as `id`. If two contexts reach it, it may since have moved to the other
    /// one.
    pub fn locate(&self, id: &ClusterId, key: Option<&ClusterKey>) -> Option<&Arc<Cluster>> {
        let is_same = |cluster: &&Arc<Cluster>| cluster.key().as_ref() == key;
        self.get(id).filter(is_same).or_else(|| key.and_then(|_| self.clusters().iter().find(is_same)))
    }
}
