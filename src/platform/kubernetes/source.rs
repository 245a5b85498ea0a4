//! Tells a source whether it is a plain cluster, and what it must then read.

use serde_json::json;

pub use super::dumps::add_roots;
use super::kinds::{self, API_SERVER};
use crate::model::PlatformName;
use crate::platform::ALL;
use crate::platform::node::{NODES, Node};
use crate::store::{Kind, ListKey, Object, Read};

pub const PLATFORM: PlatformName = PlatformName::Kubernetes;

/// Whether a server counts as a plain cluster. One that serves another platform's kinds counts only with
/// `includes_management`, and never if that platform shows the server itself.
pub fn is_plain(is_served: &dyn Fn(&Kind) -> bool, includes_management: bool) -> bool {
    let is_sign = |kind: &&Kind| {
        let is_relevant = kind.requires_any.is_empty() || kind.requires_any.iter().any(|other| is_served(other));
        is_of_other_platform(kind) && is_relevant && is_served(kind)
    };
    let mut present = ALL.iter().filter(|platform| platform.kinds().iter().any(is_sign));
    present.all(|platform| includes_management && platform.has_namespaces())
}

/// Every server has the core group and disruption budgets, so only the other kinds are signs of a platform.
pub fn is_of_other_platform(kind: &Kind) -> bool {
    !kind.group.is_empty() && kind.read != Read::OnDemand && !kinds::ALL.contains(&kind)
}

/// Whether the kind is of no use on a server that is not a plain cluster.
pub fn is_only_for_plain(kind: &Kind) -> bool {
    kinds::ALL.contains(&kind) && !is_essential(kind)
}

/// Whether a plain cluster's source is incomplete without this kind.
pub fn is_essential(kind: &Kind) -> bool {
    *kind == NODES
}

/// Whether the object shows that its server is a Gardener shoot, whose verdict does not need Nodes.
pub fn makes_nodes_optional(object: &Object) -> bool {
    object.references().is_some() || object.get::<Node>().is_some_and(|node| node.worker_pool().is_some())
}

pub fn is_root(kind: &Kind) -> bool {
    *kind == API_SERVER
}

/// Returns the root that stands for the server at `address`.
pub fn root(address: &str) -> Option<(ListKey, Object)> {
    let root = API_SERVER.decode(json!({"address": address}).to_string().as_bytes())?;
    Some((ListKey::new(&API_SERVER, "", API_SERVER.name), root))
}
