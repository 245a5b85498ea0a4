//! Tests that the same objects give the same verdict from a server and from files.

use serde_json::{Value, json};

use crate::objects::{Capi, NEW, OLD, cloud_profile, giant_swarm, openshift, shoot, with};
use crate::support::{ApiServer, Sandbox};

/// Clusters of the four platforms that have CRDs, none of them simply done.
pub fn fleet() -> Vec<Value> {
    let pay = Capi { namespace: "team", name: "pay" };
    let mut objects = pay.steady(OLD, 2);
    objects.retain(|object| object["kind"] != "MachineDeployment");
    objects.extend([
        pay.pool(NEW, 2),
        pay.worker("new-0", NEW),
        pay.health_check(),
        cloud_profile(),
        shoot("garden", "search", "Processing"),
    ]);
    let node = |name: &str, kubelet: &str| {
        let labels = json!({"worker.gardener.cloud/pool": "main", "node.gardener.cloud/machine-name": format!("shoot--garden--search-main-z1-{name}")});
        let status =
            json!({"nodeInfo": {"kubeletVersion": kubelet}, "conditions": [{"type": "Ready", "status": "True"}]});
        with(
            json!({"apiVersion": "v1", "kind": "Node", "status": status}),
            &json!({"metadata": {"name": name, "labels": labels}}),
        )
    };
    objects.extend([node("a", NEW), node("b", OLD)]);
    objects.into_iter().chain(giant_swarm("org", "x7k2p")).chain(openshift()).collect()
}

/// Extracts the fields that two snapshots must agree on.
pub fn verdicts(snapshot: &Value) -> Vec<Value> {
    let fields = [
        "platform",
        "namespace",
        "name",
        "state",
        "currentVersion",
        "targetVersion",
        "oldestVersion",
        "pools",
        "maintenance",
    ];
    let clusters = snapshot["clusters"].as_array().expect("clusters");
    let mut verdicts: Vec<Value> =
        clusters.iter().map(|cluster| fields.iter().map(|field| cluster[field].clone()).collect()).collect();
    verdicts.sort_by_key(Value::to_string);
    verdicts
}

pub fn every_platform_reads_the_same_live_and_from_files() {
    let server = ApiServer::dedicated();
    let stored: Value = fleet().iter().map(|object| server.apply(object)).collect();
    let sandbox = Sandbox::new(&server.kubeconfig());
    sandbox.write("dump.json", &json!({"apiVersion": "v1", "kind": "List", "items": stored}).to_string());
    let live = sandbox.run(&["snapshot"]).exits(0);
    assert!(!live.stdout.contains("s3cret"));
    let live = verdicts(&live.json());
    assert_eq!(live, verdicts(&sandbox.run(&["snapshot", "--from", "dump.json"]).exits(0).json()));

    let summary: Vec<_> =
        live.iter().map(|verdict| json!([verdict[0], verdict[3], verdict[7][1]["updated"]])).collect();
    let want = json!([
        ["cluster-api", "upgrading", 1],
        ["gardener", "upgrading", 1],
        ["giant-swarm", "pending", 3],
        ["openshift", "pending", null]
    ]);
    assert_eq!(json!(summary), want);
}
