//! The MachineSet preflight checks. They are on by default, and stop both scale-up and remediation while they fail.

use crate::platform::cluster_api::objects::PoolObject;
use crate::platform::cluster_api::pool::Pool;
use crate::platform::cluster_api::survey::ClusterView;
use crate::platform::cluster_api::topology;
use crate::platform::cluster_api::versions::{is_skewed, matches, minors_differ};

/// Whether the control plane has yet to be given the version that the topology asks of it at this step.
pub fn awaits_version(survey: &ClusterView, control_plane: &Pool) -> bool {
    control_plane.awaits_target
        && topology::step(survey.cluster).is_none_or(|step| Some(&step) != control_plane.spec_version)
}

/// Why no worker pool gets a new Machine at present.
pub fn control_plane_obstacle(survey: &ClusterView) -> Option<&'static str> {
    let control_plane = survey.control_plane()?;
    if control_plane.has_old_version() {
        Some("the control plane is upgrading")
    } else {
        awaits_version(survey, control_plane).then_some("the control plane waits for its next version")
    }
}

/// Why this worker pool gets no new Machine on the version that it has.
pub fn pool_obstacle(survey: &ClusterView, pool: &Pool) -> Option<&'static str> {
    let server = survey.server_version();
    if is_skewed(pool.spec_version, server) {
        Some("is outside the supported version skew")
    } else if pool.object.is_some_and(PoolObject::joins_by_kubeadm) && minors_differ(pool.spec_version, server) {
        Some("joins by kubeadm and is not on the control plane's minor")
    } else if survey.cluster.spec.topology.is_some() && !matches(pool.spec_version, server) {
        Some("is under a topology and not on the control plane's version")
    } else {
        None
    }
}
