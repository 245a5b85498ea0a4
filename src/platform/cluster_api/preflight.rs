//! Predicts what Cluster API refuses or holds back in the next upgrade.

use super::codes::{ON_DELETE, PAUSED, UPGRADE_DEFERRED, VERSION_SKEW, WORKERS_BEHIND};
use crate::model::{Advice, Cluster, Code, Level, Pool, Rank, Role};
use crate::platform::preflight::is_requested;
use crate::platform::{Preflight, Upgrade};

pub const CONTROL_PLANE_UNSTABLE: Code = Code {
    name: "control-plane-unstable",
    level: Level::Blocker,
    rank: Rank::Error,
    cause: "preflight check",
    meaning: "Cluster API: the control plane is still on its way to an earlier version, so the preflight check \
              `ControlPlaneIsStable` lets no worker pool add a Machine.",
    advice: Advice::Act("Let the control plane finish its upgrade before you ask for the next version."),
};

pub fn preflight(cluster: &Cluster, upgrade: Upgrade) -> Preflight {
    let mut preflight = Preflight::default()
        .with_reasons(cluster, &[&PAUSED, &VERSION_SKEW], Level::Blocker)
        .with_reasons(cluster, &[&WORKERS_BEHIND, &UPGRADE_DEFERRED, &ON_DELETE], Level::Warning);
    let is_changing = !super::versions::matches(cluster.current_version.as_ref(), cluster.target_version.as_ref());
    let is_unstable = |pool: &&Pool| pool.role == Role::ControlPlane && pool.complete == Some(false) && is_changing;
    if let Some(pool) = cluster.pools.iter().find(is_unstable).filter(|_| !is_requested(cluster, upgrade.goal)) {
        let target = super::versions::or_unknown(cluster.target_version.as_ref());
        let finding = CONTROL_PLANE_UNSTABLE.because(format!("the control plane has not reached {target} yet"));
        preflight.findings.push(finding.about(pool.object.as_ref().unwrap_or(&cluster.object).clone()));
    }
    preflight
}
