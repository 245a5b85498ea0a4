//! Small CRDs for the kinds of all platforms. They have no schema, so that a test can store what a real one refuses.

use serde_json::{Value, json};

use super::{ApiServer, eventually};

#[derive(Clone, Copy, Debug)]
pub struct Crd {
    pub group: &'static str,
    pub version: &'static str,
    pub kind: &'static str,
    pub namespaced: bool,
}

impl Crd {
    pub const ALL: &[Self] = &[
        Self::new("cluster.x-k8s.io", "v1beta2", "Cluster"),
        Self::new("cluster.x-k8s.io", "v1beta2", "MachineDeployment"),
        Self::new("cluster.x-k8s.io", "v1beta2", "MachineSet"),
        Self::new("cluster.x-k8s.io", "v1beta2", "MachinePool"),
        Self::new("cluster.x-k8s.io", "v1beta2", "Machine"),
        Self::new("cluster.x-k8s.io", "v1beta2", "MachineHealthCheck"),
        Self::new("controlplane.cluster.x-k8s.io", "v1beta2", "KubeadmControlPlane"),
        Self::new("exp.cluster.x-k8s.io", "v1alpha3", "MachinePool"),
        Self::new("infrastructure.cluster.x-k8s.io", "v1beta1", "AzureMachine"),
        Self::new("core.gardener.cloud", "v1beta1", "Shoot"),
        Self::new("core.gardener.cloud", "v1beta1", "CloudProfile").cluster_wide(),
        Self::new("core.gardener.cloud", "v1beta1", "NamespacedCloudProfile"),
        Self::new("extensions.gardener.cloud", "v1alpha1", "Worker"),
        Self::new("machine.sapcloud.io", "v1alpha1", "MachineDeployment"),
        Self::new("machine.sapcloud.io", "v1alpha1", "MachineSet"),
        Self::new("machine.sapcloud.io", "v1alpha1", "Machine"),
        Self::new("config.openshift.io", "v1", "ClusterVersion").cluster_wide(),
        Self::new("config.openshift.io", "v1", "ClusterOperator").cluster_wide(),
        Self::new("config.openshift.io", "v1", "Infrastructure").cluster_wide(),
        Self::new("machineconfiguration.openshift.io", "v1", "MachineConfigPool").cluster_wide(),
        Self::new("machineconfiguration.openshift.io", "v1", "MachineConfig").cluster_wide(),
        Self::new("upgrade.managed.openshift.io", "v1alpha1", "UpgradeConfig"),
    ];

    pub const fn new(group: &'static str, version: &'static str, kind: &'static str) -> Self {
        Self { group, version, kind, namespaced: true }
    }

    pub const fn cluster_wide(self) -> Self {
        Self { namespaced: false, ..self }
    }

    /// Returns the CRDs whose group contains `part`, such as `x-k8s.io` or `openshift`.
    pub fn of(part: &str) -> Vec<Self> {
        Self::ALL.iter().copied().filter(|crd| crd.group.contains(part)).collect()
    }

    pub fn plural(&self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    pub fn definition(&self) -> Value {
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{}.{}", self.plural(), self.group)},
            "spec": {
                "group": self.group,
                "scope": if self.namespaced { "Namespaced" } else { "Cluster" },
                "names": {"kind": self.kind, "plural": self.plural()},
                "versions": [{
                    "name": self.version,
                    "served": true,
                    "storage": true,
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        })
    }
}

impl ApiServer {
    /// Returns once all of them are served.
    pub fn install(&self, crds: &[Crd]) {
        for crd in crds {
            self.apply(&crd.definition());
        }
        self.await_served(crds);
    }

    /// A kind's cache fills on the first request after a start, and answers 429 until then.
    pub fn await_served(&self, crds: &[Crd]) {
        eventually("the CRDs to be served", || {
            let is_served = |crd: &&Crd| {
                let path = format!("/apis/{}/{}/{}?resourceVersion=0", crd.group, crd.version, crd.plural());
                self.try_request("GET", &path, None).is_some_and(|(code, _)| code == 200)
            };
            (crds.iter().filter(is_served).count() == crds.len()).then_some(())
        });
    }
}
