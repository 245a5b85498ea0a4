//! Builds the demo's vintage clusters, and simulates an operator that upgrades them one pool at a time.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::objects::{AZURE_OPERATOR, DEPLOYED};
use crate::model::Time;
use crate::platform::cluster_api::objects::CLUSTER_NAME;
use crate::platform::cluster_api::schedule::{
    ANNOUNCEMENT, RELEASE, TARGET_RELEASE, TARGET_TIME, format_time, parse_time,
};
use crate::platform::world::{ObjectPath, Simulation, World};

const SOURCE: &str = "azure";
const CORE: &str = "cluster.x-k8s.io/v1beta1";
const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
const TIME_PER_POOL: TimeDelta = TimeDelta::minutes(4);
/// The next upgrade is scheduled halfway through this time.
const TIME_BETWEEN_UPGRADES: TimeDelta = TimeDelta::minutes(80);

pub fn populate(world: &mut World, now: Time) -> Vec<Box<dyn Simulation>> {
    let mut rolling =
        Operator::new(world, "org-acme/k7x2p", "19.3.0", &[("a1b2c", 3), ("d3e4f", 6), ("g5h6j", 4)], now);
    let began = now - TimeDelta::minutes(9);
    world.edit(&rolling.cluster, |cluster| cluster["metadata"]["labels"][RELEASE] = json!("20.1.0"));
    for minute in 0..=9 {
        rolling.step(world, began + TimeDelta::minutes(minute));
    }
    let scheduled = Operator::new(world, "org-acme/m4q9z", "19.3.0", &[("w8r2t", 5)], now);
    scheduled.schedule(world, "20.1.0", now + TimeDelta::hours(18));
    let steady = Operator::new(world, "org-globex/t5n8c", "20.1.0", &[("p0q4s", 3), ("v6y1b", 3)], now);
    vec![Box::new(rolling), Box::new(scheduled), Box::new(steady)]
}

struct Operator {
    cluster: ObjectPath,
    /// The AzureMachine, then the MachinePools.
    components: Vec<ObjectPath>,
    /// When the current pool's upgrade began, or when the last upgrade ended.
    since: Time,
}

impl Operator {
    fn new(world: &mut World, path: &str, release: &str, pools: &[(&str, u32)], now: Time) -> Self {
        let (namespace, cluster) = path.split_once('/').unwrap_or_default();
        let created = now - TimeDelta::days(412);
        let mut put = |api_version: &str, kind: &str, name: &str, spec: Value, mut status: Value| {
            status["conditions"] = json!([
                {"type": "Upgrading", "status": "False", "reason": "UpgradeNotStarted", "lastTransitionTime": created},
                {"type": "Creating", "status": "False", "reason": "CreationCompleted", "lastTransitionTime": created},
                {"type": "Ready", "status": "True", "lastTransitionTime": created},
            ]);
            let metadata = json!({
                "name": name, "namespace": namespace, "creationTimestamp": created, "annotations": {DEPLOYED: release},
                "labels": {
                    CLUSTER_NAME: cluster, RELEASE: release, AZURE_OPERATOR: "8.2.0", "env": "prod", "team": "erp",
                },
            });
            let object =
                json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status});
            world.put(SOURCE, object)
        };
        let refer = |kind: &str, name: &str| json!({"apiVersion": INFRASTRUCTURE, "kind": kind, "name": name});
        let spec = json!({"infrastructureRef": refer("AzureCluster", cluster)});
        let root = put(CORE, "Cluster", cluster, spec, json!({"phase": "Provisioned"}));
        let spec = json!({"vmSize": "Standard_D4s_v3", "sshPublicKey": "", "osDisk": {"osType": "Linux"}});
        let master = format!("{cluster}-master-0");
        let mut components = vec![put(INFRASTRUCTURE, "AzureMachine", &master, spec, json!({"vmState": "Succeeded"}))];
        for (name, replicas) in pools {
            let machine =
                json!({"clusterName": cluster, "bootstrap": {}, "infrastructureRef": refer("AzureMachinePool", name)});
            let spec = json!({"clusterName": cluster, "replicas": replicas, "template": {"spec": machine}});
            components.push(put(CORE, "MachinePool", name, spec, json!({"replicas": replicas})));
        }
        Self { cluster: root, components, since: now }
    }

    fn schedule(&self, world: &mut World, release: &str, at: Time) {
        world.edit(&self.cluster, |cluster| {
            cluster["metadata"]["annotations"][TARGET_RELEASE] = json!(release);
            cluster["metadata"]["annotations"][TARGET_TIME] = json!(format_time(at));
        });
    }

    fn keep_schedule(&self, world: &mut World, at: Time, now: Time) {
        world.edit(&self.cluster, |cluster| {
            let metadata = &mut cluster["metadata"];
            if now >= at {
                metadata["labels"][RELEASE] = metadata["annotations"][TARGET_RELEASE].take();
                metadata["annotations"] = json!({DEPLOYED: metadata["annotations"][DEPLOYED]});
            } else if now >= at - TimeDelta::minutes(15) {
                metadata["annotations"][ANNOUNCEMENT] = json!("true");
            }
        });
    }

    fn upgrade(&mut self, world: &mut World, release: &str, now: Time) {
        let has = |address: &ObjectPath, map: &str, key: &str| {
            world.get(address).is_some_and(|object| object["metadata"][map][key] == release)
        };
        let Some(component) = self.components.iter().find(|component| !has(component, "annotations", DEPLOYED)) else {
            self.since = now;
            return world.edit(&self.cluster, |cluster| finish(cluster, release, now));
        };
        if !has(component, "labels", RELEASE) {
            self.since = now;
            world.edit(component, |object| begin(object, release, now));
            if *component == self.components[0] {
                world.edit(&self.cluster, |cluster| begin(cluster, release, now));
            }
        } else if now >= self.since + TIME_PER_POOL {
            world.edit(component, |object| finish(object, release, now));
            self.upgrade(world, release, now);
        }
    }
}

impl Simulation for Operator {
    fn step(&mut self, world: &mut World, now: Time) {
        let Some(metadata) = world.get(&self.cluster).map(|cluster| &cluster["metadata"]) else { return };
        let wanted = metadata["labels"][RELEASE].as_str().unwrap_or_default().to_owned();
        if metadata["annotations"][DEPLOYED] != wanted {
            self.upgrade(world, &wanted, now);
        } else if let Some(at) = metadata["annotations"][TARGET_TIME].as_str().and_then(parse_time) {
            self.keep_schedule(world, at, now);
        } else if now >= self.since + TIME_BETWEEN_UPGRADES / 2 {
            let (series, patch) = wanted.rsplit_once('.').unwrap_or_default();
            let next = format!("{series}.{}", patch.parse().unwrap_or(0_u32) + 1);
            self.schedule(world, &next, self.since + TIME_BETWEEN_UPGRADES);
        }
    }
}

fn begin(object: &mut Value, release: &str, now: Time) {
    object["metadata"]["labels"][RELEASE] = json!(release);
    object["status"]["conditions"][0] = json!({"type": "Upgrading", "status": "True", "lastTransitionTime": now});
}

fn finish(object: &mut Value, release: &str, now: Time) {
    object["metadata"]["annotations"][DEPLOYED] = json!(release);
    object["status"]["conditions"][0] =
        json!({"type": "Upgrading", "status": "False", "reason": "UpgradeCompleted", "lastTransitionTime": now});
}
