//! Declares the kinds that are read from a garden, a seed and a shoot.

use super::objects::{
    CloudProfile, Event, Machine, MachineDeployment, MachineSet, NamespacedCloudProfile, Node, POOL_LABEL,
    ServerVersion, Shoot, ShootInfo, Worker,
};
use crate::store::{Kind, Need, Read};

const CORE: &str = "core.gardener.cloud";
const MACHINES: &str = "machine.sapcloud.io";

pub static ALL: &[&Kind] = &[
    &SHOOT,
    &PROFILE,
    &NAMESPACED_PROFILE,
    &EVENT,
    &WORKER,
    &DEPLOYMENT,
    &SET,
    &MACHINE,
    &NODE,
    &SHOOT_INFO,
    &SERVER_VERSION,
];

pub static SHOOT: Kind = Kind {
    need: Need::Root,
    purpose: "Gardener clusters and their operations",
    patched_for: "maintain, retry and reconcile",
    ..Kind::of::<Shoot>("gardener/shoot", CORE, "Shoot", "shoots")
};

pub static PROFILE: Kind = Kind {
    need: Need::Detail,
    purpose: "the maintenance forecast and expiry dates",
    ..Kind::of::<CloudProfile>("gardener/profile", CORE, "CloudProfile", "cloudprofiles")
};

pub static NAMESPACED_PROFILE: Kind = Kind {
    need: Need::Detail,
    purpose: "the forecast of Shoots whose project has its own profile",
    ..Kind::of::<NamespacedCloudProfile>(
        "gardener/namespaced-profile",
        CORE,
        "NamespacedCloudProfile",
        "namespacedcloudprofiles",
    )
};

pub static EVENT: Kind = Kind {
    need: Need::Detail,
    field_selector: "involvedObject.kind=Shoot",
    requires_any: &[&SHOOT],
    could_decode: |group, name| group == "events.k8s.io" && name == "Event",
    purpose: "a Shoot's Events in its timeline",
    ..Kind::of::<Event>("gardener/event", "", "Event", "events")
};

pub static WORKER: Kind = Kind {
    need: Need::Detail,
    purpose: "whether a Shoot's spec has reached its seed",
    ..Kind::of::<Worker>("gardener/worker", "extensions.gardener.cloud", "Worker", "workers")
};

pub static DEPLOYMENT: Kind = Kind {
    need: Need::Detail,
    purpose: "how many machines a Shoot's pools want and have",
    ..Kind::of::<MachineDeployment>("gardener/deployment", MACHINES, "MachineDeployment", "machinedeployments")
};

pub static SET: Kind = Kind {
    need: Need::Detail,
    purpose: "which of a Shoot's machines were updated in place",
    ..Kind::of::<MachineSet>("gardener/set", MACHINES, "MachineSet", "machinesets")
};

pub static MACHINE: Kind = Kind {
    need: Need::Detail,
    purpose: "a Shoot's machines, one by one",
    ..Kind::of::<Machine>("gardener/machine", MACHINES, "Machine", "machines")
};

pub static NODE: Kind = Kind {
    need: Need::Detail,
    label_selector: POOL_LABEL,
    per_file: true,
    purpose: "the kubelet and image that each of a Shoot's nodes runs",
    ..Kind::of::<Node>("gardener/node", "", "Node", "nodes")
};

pub static SHOOT_INFO: Kind = Kind {
    need: Need::Detail,
    field_selector: "metadata.name=shoot-info",
    namespace: "kube-system",
    per_file: true,
    purpose: "which Shoot a cluster is, and the version last rolled out to it",
    ..Kind::of::<ShootInfo>("gardener/shoot-info", "", "ConfigMap", "configmaps")
};

pub static SERVER_VERSION: Kind = Kind {
    need: Need::Detail,
    read: Read::Polled("/version"),
    purpose: "the version that a Shoot's API server runs",
    ..Kind::of::<ServerVersion>("gardener/server-version", "", "ServerVersion", "version")
};
