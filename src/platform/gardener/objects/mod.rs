//! Declares Gardener's objects, with only the fields that rules read.

mod event;
mod profile;
mod seed;
mod shoot;
mod shoot_info;
mod spec;

pub use event::Event;
pub use profile::{Capabilities, Classification, CloudProfile, NamespacedCloudProfile, OfferedVersion, Profile};
pub use seed::{Machine, MachineDeployment, MachineOperation, MachineSet, Worker};
pub use shoot::{IGNORE, LastError, NEEDS_RETRY, OPERATION, QUEUED_OPERATION, Rotation, Shoot};
pub use shoot_info::{ShootInfo, WHOLE_SOURCE};
pub use spec::{Cri, Image, RotationRule, WorkerPool};

use crate::model::{Text, Version};
use crate::platform::macros::parts;
use crate::store::Key;

pub const POOL_LABEL: &str = "worker.gardener.cloud/pool";

parts! {
    Named { pub name: Text }
}

/// Whether two versions have the same major, minor and patch. Text that is not a version only equals itself.
pub fn same_core(one: &str, other: &str) -> bool {
    match (Version::parse(one), Version::parse(other)) {
        (Some(one), Some(other)) => one.core() == other.core(),
        _ => one == other,
    }
}

pub fn namespaced_key(namespace: &str, name: &str) -> Text {
    format!("{namespace}/{name}").into()
}

/// Makes index keys that span all sources. Empty keys are dropped, since they would join unrelated objects.
pub fn global_keys(keys: impl IntoIterator<Item = Text>) -> Vec<Key> {
    keys.into_iter().filter(|key| !key.is_empty()).map(Key::Global).collect()
}
