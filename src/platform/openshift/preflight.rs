//! Predicts what OpenShift refuses or cannot finish in the next upgrade.

use super::codes::{
    CLUSTER_VERSION_FAILING, NOT_UPGRADEABLE, OPERATOR_DEGRADED, OPERATOR_UNAVAILABLE, POOL_DEGRADED, POOL_PAUSED,
};
use crate::model::{Cluster, Level, Reason};
use crate::platform::wording::with_detail;
use crate::platform::{Preflight, Upgrade};

pub fn preflight(cluster: &Cluster, upgrade: Upgrade) -> Preflight {
    let faults = [&CLUSTER_VERSION_FAILING, &OPERATOR_UNAVAILABLE, &OPERATOR_DEGRADED, &POOL_DEGRADED];
    let mut preflight = Preflight::default().with_reasons(cluster, &faults, Level::Blocker);
    // The condition does not apply to a patch.
    if let Some(refusal) = cluster.conditions.get("Upgradeable").filter(|it| it.is_false() && upgrade.is_minor()) {
        let finding = NOT_UPGRADEABLE.because(with_detail("Upgradeable=False", refusal.message()));
        let summary = with_detail("minor upgrades are refused", refusal.reason());
        preflight.findings.push(finding.summarized(summary).about(cluster.object.clone()));
    }
    for pool in cluster.pools.iter().filter(|pool| pool.held && pool.total != Some(0)) {
        let finding = POOL_PAUSED.because(format!("paused pool {} would not be updated", pool.name));
        let object = pool.object.as_ref().unwrap_or(&cluster.object);
        preflight.findings.push(Reason { level: Level::Warning, ..finding.about(object.clone()) });
    }
    if cluster.object.kind != "ClusterVersion" {
        preflight.not_checked = Some("the ClusterVersion is not in view".into());
    } else if cluster.operators.is_none() {
        preflight.not_checked = Some("the ClusterOperators are not in view".into());
    }
    preflight
}
