//! Builds the demo's objects in the seed and in a shoot's own cluster.

use serde_json::{Value, json};

use super::garden::{MACHINE_TYPE, REGION, technical_id};
use super::instance::{Instance, Phase, QUOTA_MESSAGE, Template};
use super::{Access, ShootScenario};
use crate::platform::ZONE_LABEL;
use crate::platform::gardener::objects::{POOL_LABEL, Shoot, WorkerPool};
use crate::platform::world::{ObjectPath, World};

const SOURCE: &str = "seed";
const API_VERSION: &str = "machine.sapcloud.io/v1alpha1";

/// Writes the Worker, MachineDeployments, Machines and Nodes of one Shoot.
pub struct SeedWriter {
    id: String,
    /// The source for the shoot's own API server, if the demo's user has access to it.
    own_source: Option<String>,
}

impl SeedWriter {
    pub fn new(scenario: &ShootScenario) -> Self {
        let own_source = (scenario.access == Access::Nodes).then(|| format!("shoot-{}", scenario.name));
        Self { id: technical_id(scenario), own_source }
    }

    /// Writes what exists once the control plane has rolled out: the Worker and `shoot-info`.
    pub fn put_spec(&self, world: &mut World, shoot: &Shoot) {
        let pool = |pool: &WorkerPool| {
            json!({
                "name": pool.name,
                "kubernetesVersion": shoot.version_of(pool),
                "machineImage": {"name": pool.machine.image.name, "version": pool.machine.image.version},
                "machineType": MACHINE_TYPE,
                "minimum": pool.minimum,
                "maximum": pool.maximum,
                "maxSurge": 1,
                "maxUnavailable": 0,
                "userDataSecretRef": {"name": format!("user-data-{}", pool.name), "key": "cloud_config"},
            })
        };
        let meta = &shoot.metadata;
        let worker = json!({
            "apiVersion": "extensions.gardener.cloud/v1alpha1",
            "kind": "Worker",
            "metadata": {"namespace": self.id, "name": meta.name},
            "spec": {
                "type": "aws",
                "region": REGION,
                "secretRef": {"namespace": self.id, "name": "cloudprovider"},
                "pools": shoot.pools().iter().map(pool).collect::<Value>(),
            },
        });
        world.put(SOURCE, worker);
        if let Some(source) = &self.own_source {
            let info = json!({
                "apiVersion": "v1",
                "kind": "ConfigMap",
                "metadata": {"namespace": "kube-system", "name": "shoot-info"},
                "data": {"shootName": meta.name, "shootNamespace": meta.namespace, "kubernetesVersion": shoot.version()},
            });
            world.put(source, info);
        }
    }

    pub fn put_pool(&self, world: &mut World, template: &Template, instances: &[Instance]) {
        let name = self.deployment_name(template);
        let count =
            |is_counted: &dyn Fn(&Instance) -> bool| instances.iter().filter(|instance| is_counted(instance)).count();
        let deployment = json!({
            "apiVersion": API_VERSION,
            "kind": "MachineDeployment",
            "metadata": {"namespace": self.id, "name": name, "labels": {POOL_LABEL: template.pool}},
            "spec": {
                "replicas": template.size,
                "selector": {"matchLabels": {"name": name}},
                "template": {"metadata": {"labels": {"name": name}}, "spec": {"class": self.class(template)}},
            },
            "status": {
                "replicas": instances.len(),
                "updatedReplicas": count(&|instance| instance.template.hash() == template.hash()),
                "readyReplicas": count(&|instance| instance.phase == Phase::Running),
            },
        });
        world.put(SOURCE, deployment);
        for (source, object) in instances.iter().flat_map(|instance| self.objects(instance)) {
            world.put(source, object);
        }
    }

    pub fn remove(&self, world: &mut World, instance: &Instance) {
        for (source, object) in self.objects(instance) {
            world.delete(&ObjectPath::of(source, &object));
        }
    }

    /// Returns the Machine, and its Node if that has joined, each with its source.
    fn objects(&self, instance: &Instance) -> impl Iterator<Item = (&str, Value)> {
        let Instance { serial, template, created, since, .. } = instance;
        let deployment = self.deployment_name(template);
        let name = format!("{deployment}-{}-{serial:05}", template.hash());
        let node_name = format!("ip-10-250-{}-{}.{REGION}.compute.internal", serial / 250, serial % 250 + 4);
        let (phase, description) = match instance.phase {
            Phase::Pending => ("Pending", "Creating the machine at the cloud provider"),
            Phase::CrashLoopBackOff => ("CrashLoopBackOff", QUOTA_MESSAGE),
            Phase::Running => ("Running", "The machine has joined the cluster"),
            Phase::Terminating => ("Terminating", "Draining the node"),
        };
        let machine = json!({
            "apiVersion": API_VERSION,
            "kind": "Machine",
            "metadata": {
                "namespace": self.id,
                "name": name,
                "creationTimestamp": created,
                "labels": {"name": deployment, "node": node_name},
            },
            "spec": {"class": self.class(template)},
            "status": {
                "currentStatus": {"phase": phase, "lastUpdateTime": since},
                "lastOperation": {"description": description},
            },
        });
        let has_joined = matches!(instance.phase, Phase::Running | Phase::Terminating);
        let ready_since = if instance.phase == Phase::Running { since } else { created };
        let node = self.own_source.as_deref().filter(|_| has_joined).map(|source| {
            let node = json!({
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {
                    "name": node_name,
                    "labels": {POOL_LABEL: template.pool, "node.gardener.cloud/machine-name": name, ZONE_LABEL: format!("{REGION}a")},
                },
                "status": {
                    "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": ready_since}],
                    "nodeInfo": {
                        "kubeletVersion": format!("v{}", template.kubernetes),
                        "osImage": format!("Garden Linux {}", template.image.1),
                    },
                },
            });
            (source, node)
        });
        [(SOURCE, machine)].into_iter().chain(node)
    }

    fn deployment_name(&self, template: &Template) -> String {
        format!("{}-{}-z1", self.id, template.pool)
    }

    fn class(&self, template: &Template) -> Value {
        json!({"kind": "MachineClass", "name": format!("{}-{}", self.deployment_name(template), template.hash())})
    }
}
