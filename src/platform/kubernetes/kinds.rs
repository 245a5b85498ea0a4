//! Declares the kinds that are read from a plain cluster.
//!
//! None of them makes its source incomplete by itself, because many users may not read Karpenter's objects or Plans.
//! The cluster is then `unknown`.

use super::objects::{ApiServer, NodeClaim, NodePool, SystemNamespace, UpgradePlan};
use crate::platform::node::NODES;
use crate::platform::server_version::SERVER_VERSION;
use crate::store::{Kind, Need, Read};

const KARPENTER: &str = "karpenter.sh";

pub static ALL: &[&Kind] =
    &[&API_SERVER, &NODES, &SERVER_VERSION, &SYSTEM_NAMESPACE, &NODE_CLAIMS, &NODE_POOLS, &PLANS];

pub static API_SERVER: Kind = Kind {
    need: Need::Root,
    read: Read::Never,
    per_file: true,
    ..Kind::of::<ApiServer>("kubernetes/api-server", "", "ApiServer", "nodes")
};

pub static SYSTEM_NAMESPACE: Kind = Kind {
    need: Need::Detail,
    read: Read::Polled("/api/v1/namespaces/kube-system"),
    purpose: "recognizing a cluster whose address has changed",
    ..Kind::of::<SystemNamespace>("kubernetes/system-namespace", "", "SystemNamespace", "namespaces/kube-system")
};

pub static NODE_CLAIMS: Kind = Kind {
    need: Need::Detail,
    per_file: true,
    keeps_deleted: true,
    purpose: "which of Karpenter's Nodes have drifted, without which the cluster is unknown",
    ..Kind::of::<NodeClaim>("kubernetes/node-claim", KARPENTER, "NodeClaim", "nodeclaims")
};

pub static NODE_POOLS: Kind = Kind {
    need: Need::Detail,
    per_file: true,
    purpose: "the disruption budget that holds drifted Nodes back",
    ..Kind::of::<NodePool>("kubernetes/node-pool", KARPENTER, "NodePool", "nodepools")
};

pub static PLANS: Kind = Kind {
    need: Need::Detail,
    per_file: true,
    in_all_namespaces: true,
    purpose: "the version that k3s or RKE2 is asked to run, without which the cluster is unknown",
    ..Kind::of::<UpgradePlan>("kubernetes/plan", "upgrade.cattle.io", "Plan", "plans")
};
