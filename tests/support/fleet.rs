//! Small clusters, as the objects that their controllers would leave.

use serde_json::{Value, json};

const CORE: &str = "cluster.x-k8s.io";
const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";

/// A Cluster API cluster with one control plane machine, and one pool that is on its way to 1.`minor`.0.
#[derive(Clone, Debug)]
pub struct Upgrade {
    pub namespace: String,
    pub name: String,
    pub minor: u32,
    /// How many of the pool's [`Self::WORKERS`] machines still run the previous minor version.
    pub behind: usize,
}

impl Upgrade {
    pub const WORKERS: usize = 2;

    pub fn new(namespace: &str, name: &str, behind: usize) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned(), minor: 33, behind }
    }

    /// The Cluster comes last, so that its other objects exist when it appears.
    pub fn objects(&self) -> Vec<Value> {
        let workers = (0..Self::WORKERS).map(|index| self.worker(index));
        workers.chain([self.control_plane_machine(), self.control_plane(), self.pool(), self.cluster()]).collect()
    }

    pub fn cluster(&self) -> Value {
        let control_plane =
            json!({"apiGroup": CONTROL_PLANE, "kind": "KubeadmControlPlane", "name": format!("{}-cp", self.name)});
        let status = json!({"phase": "Provisioned", "initialization": {"controlPlaneInitialized": true}});
        self.object(CORE, "Cluster", "", &json!({"controlPlaneRef": control_plane}), &status)
    }

    pub fn control_plane(&self) -> Value {
        let mut status = counts(1);
        status["version"] = version(self.minor);
        status["initialization"] = json!({"controlPlaneInitialized": true});
        self.object(
            CONTROL_PLANE,
            "KubeadmControlPlane",
            "-cp",
            &json!({"replicas": 1, "version": version(self.minor)}),
            &status,
        )
    }

    pub fn control_plane_machine(&self) -> Value {
        self.machine("-cp-0", self.minor, "control-plane", "")
    }

    /// Its counters say that all is well, so only the machines can tell that it is not done.
    pub fn pool(&self) -> Value {
        let template = json!({"spec": {"clusterName": self.name, "version": version(self.minor)}});
        let spec = json!({"clusterName": self.name, "replicas": Self::WORKERS, "template": template});
        self.object(CORE, "MachineDeployment", "-pool", &spec, &counts(Self::WORKERS))
    }

    pub fn worker(&self, index: usize) -> Value {
        let minor = self.minor - u32::from(index < self.behind);
        self.machine(&format!("-pool-{index}"), minor, "deployment-name", &format!("{}-pool", self.name))
    }

    fn machine(&self, suffix: &str, minor: u32, label: &str, value: &str) -> Value {
        let spec = json!({"clusterName": self.name, "version": version(minor)});
        let status = json!({
            "phase": "Running",
            "nodeRef": {"name": format!("{}{suffix}", self.name)},
            "nodeInfo": {"kubeletVersion": version(minor)},
            "conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}],
        });
        let mut machine = self.object(CORE, "Machine", suffix, &spec, &status);
        machine["metadata"]["labels"][format!("{CORE}/{label}")] = json!(value);
        machine
    }

    fn object(&self, group: &str, kind: &str, suffix: &str, spec: &Value, status: &Value) -> Value {
        let labels = json!({format!("{CORE}/cluster-name"): self.name});
        let metadata = json!({"name": format!("{}{suffix}", self.name), "namespace": self.namespace, "labels": labels});
        let mut object = json!({"apiVersion": format!("{group}/v1beta2"), "kind": kind, "metadata": metadata});
        (object["spec"], object["status"]) = (spec.clone(), status.clone());
        // This is never behind the generation, which rises by one with each minor version.
        object["status"]["observedGeneration"] = json!(self.minor);
        object
    }
}

fn version(minor: u32) -> Value {
    json!(format!("v1.{minor}.0"))
}

fn counts(size: usize) -> Value {
    json!({"replicas": size, "readyReplicas": size, "availableReplicas": size, "upToDateReplicas": size})
}

pub fn failed_shoot(namespace: &str, name: &str) -> Value {
    json!({
        "apiVersion": "core.gardener.cloud/v1beta1",
        "kind": "Shoot",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"kubernetes": {"version": "1.33.0"}},
        "status": {
            "observedGeneration": 1,
            "lastOperation": {"type": "Reconcile", "state": "Failed", "progress": 40, "description": "quota exceeded"},
        },
    })
}
