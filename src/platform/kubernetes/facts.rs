//! Collects the objects of one plain cluster.

use chrono::TimeDelta;
use rustc_hash::FxHashMap;

use super::kinds::{NODE_CLAIMS, NODE_POOLS, PLANS};
use super::objects::{NodeClaim, NodePool, UpgradePlan};
use super::version::KubernetesVersion;
use crate::model::{Now, Text, Time};
use crate::platform::node::{NODES, Node};
use crate::platform::server_version::{SERVER_VERSION, ServerVersion};
use crate::store::{Found, Kind, Objects, Resource};

/// After `/version` falls to a lower version, the API servers are assumed to run mixed versions for this long.
const MIXED_SERVERS_PERIOD: TimeDelta = TimeDelta::minutes(5);

/// The objects of one plain cluster. A list is empty if its kind is not visible.
pub struct Facts<'a> {
    pub is_from_files: bool,
    /// The version text that the API server reports, which may not parse.
    pub server_text: Option<&'a Text>,
    pub server: Option<KubernetesVersion<'a>>,
    pub has_mixed_servers: bool,
    pub nodes: Vec<&'a Node>,
    /// The Nodes whose deletion a watch saw, each with the time of that deletion.
    pub deleted_nodes: Vec<(Time, &'a Node)>,
    /// Karpenter's claims by the name of their Node, including those whose deletion a watch saw.
    pub claims: FxHashMap<&'a str, &'a NodeClaim>,
    pub node_pools: Vec<&'a NodePool>,
    pub plans: Vec<&'a UpgradePlan>,
}

impl<'a> Facts<'a> {
    pub fn gather(key: &str, objects: &Objects<'a>, now: &Now) -> Self {
        let nodes = required::<Node>(&NODES, key, objects).into_iter().filter(|node| !node.is_virtual()).collect();
        let versions = objects.list_required::<ServerVersion>(&SERVER_VERSION, key).unwrap_or_default();
        // If files disagree, the highest version is the one that makes nothing look done too early.
        let version = versions
            .iter()
            .map(|it| it.resource)
            .max_by_key(|it| KubernetesVersion::parse(&it.git_version).map(|it| it.order));
        let fell_from = version.and_then(|version| version.fell_from.as_ref());
        let higher = fell_from.filter(|(_, at)| !now.reached(*at + MIXED_SERVERS_PERIOD)).map(|(higher, _)| higher);
        let server_text = higher.or(version.map(|version| &version.git_version));
        let deleted_claims = objects.deleted::<NodeClaim>(&NODE_CLAIMS).into_iter().map(|(_, claim)| claim);
        let claims = deleted_claims.chain(required(&NODE_CLAIMS, key, objects));
        Self {
            is_from_files: objects.is_from_files(),
            server_text,
            server: server_text.and_then(|text| KubernetesVersion::parse(text)),
            has_mixed_servers: higher.is_some(),
            nodes,
            deleted_nodes: objects.deleted(&NODES),
            claims: claims.map(|claim| (claim.status.node_name.as_str(), claim)).collect(),
            node_pools: newest(objects.list_partial(&NODE_POOLS, key)),
            plans: required(&PLANS, key, objects),
        }
    }
}

fn required<'a, R: Resource>(kind: &'static Kind, key: &str, objects: &Objects<'a>) -> Vec<&'a R> {
    newest(objects.list_required(kind, key).unwrap_or_default())
}

/// Keeps the newest copy of each object, since two files of a folder may hold the same one.
fn newest<R: Resource>(found: Vec<Found<'_, R>>) -> Vec<&R> {
    let revision = |it: &R| it.meta().resource_version.parse::<u64>().ok();
    let mut objects: Vec<_> = found.into_iter().map(|found| found.resource).collect();
    objects.dedup_by(|later, kept| {
        let is_copy = (&later.meta().namespace, &later.meta().name) == (&kept.meta().namespace, &kept.meta().name);
        if is_copy && revision(later) > revision(kept) {
            *kept = *later;
        }
        is_copy
    });
    objects
}
