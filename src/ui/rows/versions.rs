//! Builds the rows of the versions tab, which counts the clusters and machines on each version.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Row, Rows};
use crate::model::{Cluster, PlatformName, Text, Time, Version, running_versions};

#[derive(Clone, Default)]
pub struct VersionUsage {
    pub platform: PlatformName,
    pub version: Text,
    /// The number of clusters whose control plane or any machine runs this version.
    pub clusters: usize,
    pub machines: usize,
    /// How many of those clusters are upgrading from it.
    pub leaving: usize,
    pub expires: Option<Time>,
    /// The largest `clusters` of any row, which scales the bars.
    pub max_clusters: usize,
}

/// Lists the newest version first. Platforms are kept apart, because each numbers its releases differently.
pub fn rows(clusters: &[&Arc<Cluster>]) -> Rows {
    let mut all = BTreeMap::<_, VersionUsage>::new();
    for cluster in clusters {
        let platform = cluster.id.platform;
        for version in running_versions(cluster).collect::<BTreeSet<_>>() {
            let new = || VersionUsage { platform, version: version.clone(), ..VersionUsage::default() };
            let usage = all.entry((platform, version)).or_insert_with(new);
            let machines = cluster.pools.iter().flat_map(|pool| pool.machines.iter());
            let expiries = cluster.maintenance.iter().flat_map(|next| &next.expiries);
            let is_left = |target: &Text| {
                cluster.oldest_version.as_ref() == Some(version) && Version::parse(target) > Version::parse(version)
            };
            usage.clusters += 1;
            usage.machines += machines.filter(|machine| machine.version.as_ref() == Some(version)).count();
            usage.leaving += usize::from(cluster.target_version.as_ref().is_some_and(is_left));
            usage.expires =
                expiries.filter(|expiry| expiry.version == *version).map(|expiry| expiry.at).chain(usage.expires).min();
        }
    }
    let max_clusters = all.values().map(|usage| usage.clusters).max().unwrap_or(0);
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by_key(|((platform, version), _)| (*platform, Reverse(Version::parse(version))));
    all.into_iter().map(|(_, usage)| Row::Version(VersionUsage { max_clusters, ..usage })).collect()
}
