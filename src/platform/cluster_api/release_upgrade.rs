//! Detects Giant Swarm's release upgrades on plain Cluster API. A release can keep the Kubernetes version, so only the
//! Cluster's annotations show the upgrade.

use super::codes;
use super::objects::ClusterObject;
use super::schedule::RELEASE;
use crate::model::{Reason, Time};

const UPGRADING: &str = "giantswarm.io/cluster-upgrading";
/// This annotation holds the target release of the last upgrade.
const LAST_KNOWN: &str = "giantswarm.io/last-known-cluster-upgrade-version";
const START_TIME: &str = "giantswarm.io/upgrade-start-time";
const KIND_OF_UPGRADE: &str = "giantswarm.io/upgrade-type";
const ROLLS_WORKERS: &str = "giantswarm.io/upgrade-rolls-workers";

pub fn is_running(cluster: &ClusterObject) -> bool {
    cluster.metadata.annotations.value(UPGRADING) == "true"
}

/// Whether the label asks for a release that Giant Swarm's controller has not seen yet.
pub fn is_requested(cluster: &ClusterObject) -> bool {
    let meta = &cluster.metadata;
    meta.labels.get(RELEASE).zip(meta.annotations.get(LAST_KNOWN)).is_some_and(|(wanted, known)| wanted != known)
}

pub fn began(cluster: &ClusterObject) -> Option<Time> {
    cluster.metadata.annotations.value(START_TIME).parse().ok().filter(|_| is_running(cluster))
}

/// Returns the time before which a worker must have been created for this upgrade to replace it.
pub fn replaces_workers_before(cluster: &ClusterObject) -> Option<Time> {
    let annotations = &cluster.metadata.annotations;
    began(cluster)
        .filter(|_| annotations.value(KIND_OF_UPGRADE) != "patch" && annotations.value(ROLLS_WORKERS) != "false")
}

pub fn reason(cluster: &ClusterObject) -> Option<Reason> {
    let release = cluster.metadata.labels.value(RELEASE);
    if is_running(cluster) {
        Some(codes::ROLLING_OUT.because(format!("upgrading to release {release}")))
    } else {
        is_requested(cluster).then(|| {
            codes::STATUS_STALE
                .because(format!("release {release} is asked for, and not started"))
                .summarized(format!("Release {release} has not started"))
        })
    }
}
