//! Builds the Nodes, pods and budgets of a plain Kubernetes cluster.

use serde_json::{Value, json};

/// The kubelets' versions. The API server of the tests has the minor of `NEW`.
pub const OLD: &str = "v1.33.5";
pub const NEW: &str = "v1.34.1";

/// A ready Node of the managed pool `general`.
pub fn node(name: &str, kubelet: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": {"eks.amazonaws.com/nodegroup": "general", "topology.kubernetes.io/zone": "eu-west-1a"},
        },
        "spec": {"providerID": format!("aws:///eu-west-1a/i-{name}")},
        "status": {"nodeInfo": {"kubeletVersion": kubelet}, "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A ready pod, whose label `app` is its name up to the last dash. It has no grace period, since no kubelet ends it.
pub fn pod(namespace: &str, name: &str, node: &str) -> Value {
    let app = name.rsplit_once('-').map_or(name, |(app, _)| app);
    let container = json!({"name": "main", "image": app, "env": [{"name": "PASSWORD", "value": "s3cret-of-the-pod"}]});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name, "labels": {"app": app}},
        "spec": {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container]},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    })
}

/// A budget that selects the pods whose `app` is its name without `-pdb`, unless `spec` has a selector.
pub fn budget(namespace: &str, name: &str, spec: &Value) -> Value {
    let mut spec = spec.clone();
    if spec.get("selector").is_none() {
        spec["selector"] = json!({"matchLabels": {"app": name.trim_end_matches("-pdb")}});
    }
    let metadata = json!({"namespace": namespace, "name": name});
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec})
}

pub fn stateful_set(namespace: &str, name: &str, replicas: usize) -> Value {
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": name}]}});
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    })
}

/// Makes `owner`, as the server has stored it, the pod's controller.
pub fn owned_by(mut pod: Value, owner: &Value) -> Value {
    let (name, uid) = (&owner["metadata"]["name"], &owner["metadata"]["uid"]);
    pod["metadata"]["ownerReferences"] = json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name, "uid": uid, "controller": true}]);
    pod
}
