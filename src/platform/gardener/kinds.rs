//! Declares the kinds that are read from a garden, a seed and a shoot.

use super::objects::{
    CloudProfile, Event, Machine, MachineDeployment, MachineSet, NamespacedCloudProfile, Shoot, ShootInfo, Worker,
};
use crate::platform::node::NODES;
use crate::platform::server_version::SERVER_VERSION;
use crate::store::{Kind, Need};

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
    &NODES,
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

pub static SHOOT_INFO: Kind = Kind {
    need: Need::Detail,
    field_selector: "metadata.name=shoot-info",
    namespace: "kube-system",
    per_file: true,
    purpose: "which Shoot a cluster is, and the version last rolled out to it",
    ..Kind::of::<ShootInfo>("gardener/shoot-info", "", "ConfigMap", "configmaps")
};
