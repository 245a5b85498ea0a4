//! Renders the workload cluster of a simulated Cluster: its Nodes, and an application whose budget holds their drains.

use serde_json::{Value, json};

use super::cluster::Cluster;
use super::pool::{Fault, Machine, Stage};

const NAMESPACE: &str = "payments";
const APP: &str = "ledger";
const REPLICAS: usize = 4;

/// Returns the Nodes, pods and budget. `provider_id` looks up a Machine's provider ID by the Machine's name.
pub fn objects(cluster: &Cluster, provider_id: impl Fn(&str) -> Value) -> Vec<Value> {
    let machines = || cluster.pools.iter().flat_map(|pool| &pool.machines).filter(|machine| machine.joined.is_some());
    let pods = (0..REPLICAS).filter_map(|index| {
        let name = format!("{NAMESPACE}/{APP}-{index}");
        let holds_it =
            |machine: &&Machine| matches!(machine.stage, Stage::Stuck(Fault::Budget { pod, .. }) if pod == name);
        let running = || machines().filter(|machine| machine.stage == Stage::Running).nth(REPLICAS + index);
        Some(pod(cluster, index, machines().find(holds_it).or_else(running)?))
    });
    let nodes = machines().map(|machine| node(cluster, machine, &provider_id(&machine.name)));
    nodes.chain(pods).chain([budget(cluster)]).collect()
}

fn node(cluster: &Cluster, machine: &Machine, provider_id: &Value) -> Value {
    let annotations = json!({
        "cluster.x-k8s.io/cluster-name": cluster.name,
        "cluster.x-k8s.io/cluster-namespace": cluster.namespace,
        "cluster.x-k8s.io/machine": machine.name,
    });
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": machine.name, "creationTimestamp": machine.joined, "annotations": annotations},
        "spec": {"providerID": provider_id, "unschedulable": machine.stage != Stage::Running},
        "status": {
            "conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": machine.joined}],
            "nodeInfo": {"kubeletVersion": machine.revision.version.to_string()},
        },
    })
}

/// The last replica crashes, and so uses up the budget.
fn pod(cluster: &Cluster, index: usize, machine: &Machine) -> Value {
    let is_ready = index + 1 < REPLICAS;
    let state = if is_ready { json!({"running": {}}) } else { json!({"waiting": {"reason": "CrashLoopBackOff"}}) };
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": NAMESPACE,
            "name": format!("{APP}-{index}"),
            "creationTimestamp": cluster.created,
            "labels": {"app": APP},
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": "StatefulSet", "name": APP, "controller": true}],
        },
        "spec": {"nodeName": machine.name, "containers": [{"name": APP, "image": "registry.example/ledger:4.2"}]},
        "status": {
            "phase": "Running",
            "conditions": [{"type": "Ready", "status": if is_ready { "True" } else { "False" }}],
            "containerStatuses": [{"name": APP, "ready": is_ready, "state": state}],
        },
    })
}

fn budget(cluster: &Cluster) -> Value {
    let healthy = REPLICAS - 1;
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": NAMESPACE, "name": APP, "creationTimestamp": cluster.created},
        "spec": {"maxUnavailable": 1, "selector": {"matchLabels": {"app": APP}}},
        "status": {
            "observedGeneration": 1,
            "expectedPods": REPLICAS,
            "desiredHealthy": healthy,
            "currentHealthy": healthy,
            "disruptionsAllowed": 0,
        },
    })
}
