//! Predicts the MachineSet preflight checks. They are on by default, and a failure stops scale-up and remediation.

use crate::platform::cluster_api::objects::PoolObject;
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::topology;
use crate::platform::cluster_api::versions::{is_skewed, matches, minors_differ};
use crate::platform::cluster_api::view::ClusterView;

/// Whether the control plane is still waiting for the version of the topology's current upgrade step.
pub fn awaits_version(view: &ClusterView, control_plane: &Pool) -> bool {
    control_plane.awaits_target
        && topology::step(view.cluster).is_none_or(|step| Some(&step) != control_plane.spec_version)
}

/// Returns why no worker pool can get a new Machine now.
pub fn control_plane_obstacle(view: &ClusterView) -> Option<&'static str> {
    let control_plane = view.control_plane()?;
    if control_plane.has_old_version() {
        Some("the control plane is upgrading")
    } else {
        awaits_version(view, control_plane).then_some("the control plane waits for its next version")
    }
}

/// Returns why this worker pool cannot get a new Machine on its current version.
pub fn pool_obstacle(view: &ClusterView, pool: &Pool) -> Option<&'static str> {
    let server = view.server_version();
    if is_skewed(pool.spec_version, server) {
        Some("is outside the supported version skew")
    } else if pool.object.is_some_and(PoolObject::joins_by_kubeadm) && minors_differ(pool.spec_version, server) {
        Some("joins by kubeadm and is not on the control plane's minor")
    } else if view.cluster.spec.topology.is_some() && !matches(pool.spec_version, server) {
        Some("is under a topology and not on the control plane's version")
    } else {
        None
    }
}
