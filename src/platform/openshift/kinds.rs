//! Declares the kinds that OpenShift's rules read.

use super::objects::{ClusterVersion, ConfigPool, Event, Infrastructure, MachineConfig, Operator};
use super::upgrade_config::{ConfigMap, UpgradeConfig};
use crate::platform::node::NODES;
use crate::store::{Kind, Need, Read, Resource};

const CONFIG: &str = "config.openshift.io";
const MACHINE_CONFIGURATION: &str = "machineconfiguration.openshift.io";
pub const OPERATOR_NAMESPACE: &str = "openshift-managed-upgrade-operator";

pub static ALL: &[&Kind] = &[
    &CLUSTER_VERSIONS,
    &UPGRADE_CONFIGS,
    &INFRASTRUCTURES,
    &OPERATORS,
    &POOLS,
    &MACHINE_CONFIGS,
    &NODES,
    &CONFIG_MAPS,
    &EVENTS,
];
pub static ROOTS: &[&Kind] = &[&CLUSTER_VERSIONS, &UPGRADE_CONFIGS];

pub static CLUSTER_VERSIONS: Kind = Kind {
    need: Need::Root,
    per_file: true,
    purpose: "the release that an OpenShift cluster runs and is asked to run",
    ..Kind::of::<ClusterVersion>("openshift/clusterversions", CONFIG, "ClusterVersion", "clusterversions")
};
pub static UPGRADE_CONFIGS: Kind = Kind {
    need: Need::Root,
    per_file: true,
    home_namespace: OPERATOR_NAMESPACE,
    purpose: "the schedule and the steps of a managed upgrade",
    patched_for: "starting a scheduled upgrade now",
    ..Kind::of::<UpgradeConfig>(
        "openshift/upgradeconfigs",
        "upgrade.managed.openshift.io",
        "UpgradeConfig",
        "upgradeconfigs",
    )
};
pub static INFRASTRUCTURES: Kind = detail::<Infrastructure>(
    "openshift/infrastructures",
    CONFIG,
    "Infrastructure",
    "infrastructures",
    "the cluster's name",
);
pub static OPERATORS: Kind = detail::<Operator>(
    "openshift/clusteroperators",
    CONFIG,
    "ClusterOperator",
    "clusteroperators",
    "how far the control plane is, and which operators are unhealthy",
);
pub static POOLS: Kind = Kind {
    need: Need::Verdict,
    patched_for: "pausing and resuming a pool",
    ..detail::<ConfigPool>(
        "openshift/machineconfigpools",
        MACHINE_CONFIGURATION,
        "MachineConfigPool",
        "machineconfigpools",
        "the pools, without which no upgrade is known to be done",
    )
};
pub static MACHINE_CONFIGS: Kind = Kind {
    need: Need::Verdict,
    read: Read::MetadataOnly,
    ..detail::<MachineConfig>(
        "openshift/machineconfigs",
        MACHINE_CONFIGURATION,
        "MachineConfig",
        "machineconfigs",
        "the release that each node runs (names and annotations only)",
    )
};
pub static CONFIG_MAPS: Kind = Kind {
    namespace: OPERATOR_NAMESPACE,
    field_selector: "metadata.name=managed-upgrade-operator-config",
    requires_any: &[&UPGRADE_CONFIGS],
    ..detail::<ConfigMap>("openshift/configmaps", "", "ConfigMap", "configmaps", "starting a scheduled upgrade now")
};
pub static EVENTS: Kind = Kind {
    // A field selector cannot match one of three kinds, but it can exclude Pods, which have the most Events.
    field_selector: "involvedObject.kind!=Pod",
    ..detail::<Event>("openshift/events", "", "Event", "events", "drains and reboots in the timeline")
};

const fn detail<R: Resource>(
    id: &'static str,
    group: &'static str,
    name: &'static str,
    plural: &'static str,
    purpose: &'static str,
) -> Kind {
    Kind { need: Need::Detail, per_file: true, requires_any: ROOTS, purpose, ..Kind::of::<R>(id, group, name, plural) }
}
