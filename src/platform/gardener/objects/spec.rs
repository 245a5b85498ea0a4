//! Declares the spec of a Shoot.

use serde::Deserialize;

use crate::model::Text;
use crate::platform::macros::parts;

parts! {
    Spec {
        pub addons: Option<Addons>,
        pub cloud_profile: ProfileRef,
        pub cloud_profile_name: Text,
        pub hibernation: Toggle,
        pub kubernetes: Kubernetes,
        pub maintenance: Maintenance,
        pub provider: Provider,
        pub region: Text,
        pub seed_name: Text,
    }
    Addons { pub nginx_ingress: Toggle }
    Toggle { pub enabled: bool }
    ProfileRef { pub kind: Text, pub name: Text }
    Kubernetes { pub version: Text }
    Maintenance {
        auto_update: Option<AutoUpdate>,
        pub auto_rotation: AutoRotation,
        pub confine_spec_update_rollout: bool,
        pub time_window: TimeWindowSpec,
    }
    AutoUpdate { kubernetes_version: bool, machine_image_version: Option<bool> }
    AutoRotation { pub credentials: Credentials<RotationRule> }
    RotationRule { pub rotation_period: Text }
    TimeWindowSpec { pub begin: Text, pub end: Text }
    Provider { pub workers: Vec<WorkerPool>, workers_settings: WorkersSettings }
    WorkersSettings { ssh_access: Option<Toggle> }
    WorkerPool {
        pub name: Text,
        pub cri: Cri,
        kubernetes: Kubernetes,
        pub machine: MachineSpec,
        pub minimum: u32,
        pub maximum: u32,
        update_strategy: Text,
        pub zones: Vec<Text>,
    }
    MachineSpec {
        architecture: Text,
        pub image: Image,
        #[serde(rename = "type")]
        pub kind: Text,
    }
    Image { pub name: Text, pub version: Text }
    /// A container runtime interface that a pool requires or an image offers.
    Cri { name: Text, container_runtimes: Vec<Runtime> }
    Runtime {
        #[serde(rename = "type")]
        kind: Text,
    }
}

impl Maintenance {
    pub fn updates_kubernetes(&self) -> bool {
        self.auto_update.as_ref().is_none_or(|auto| auto.kubernetes_version)
    }

    pub fn updates_images(&self) -> bool {
        self.auto_update.as_ref().and_then(|auto| auto.machine_image_version).unwrap_or(true)
    }
}

/// The credentials that maintenance can rotate.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credentials<T> {
    pub observability: Option<T>,
    pub ssh_keypair: Option<T>,
    pub etcd_encryption_key: Option<T>,
}

impl Provider {
    pub fn has_ssh_access(&self) -> bool {
        !self.workers.is_empty() && self.workers_settings.ssh_access.as_ref().is_none_or(|access| access.enabled)
    }
}

impl WorkerPool {
    /// Returns the pool's own Kubernetes version, or `None` if it follows the control plane.
    pub fn pinned(&self) -> Option<&Text> {
        self.kubernetes.version.non_empty()
    }

    pub fn is_in_place(&self) -> bool {
        self.update_strategy == "AutoInPlaceUpdate" || self.is_updated_manually()
    }

    pub fn is_updated_manually(&self) -> bool {
        self.update_strategy == "ManualInPlaceUpdate"
    }

    pub fn architecture(&self) -> &str {
        self.machine.architecture.non_empty().map_or("amd64", Text::as_str)
    }
}

impl Cri {
    pub fn covers(&self, wanted: &Self) -> bool {
        self.name() == wanted.name()
            && wanted.container_runtimes.iter().all(|runtime| self.container_runtimes.contains(runtime))
    }

    fn name(&self) -> &str {
        self.name.non_empty().map_or("containerd", Text::as_str)
    }
}
