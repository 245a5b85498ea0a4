//! Builds the objects of a cluster at rest, as its API server would return them.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::model::Time;
use crate::platform::openshift::kinds::OPERATOR_NAMESPACE;
use crate::platform::openshift::upgrade_config::{CONFIG_MAP_NAME, MANAGED_NAME};

const CONFIG: &str = "config.openshift.io/v1";
const MACHINE_CONFIGURATION: &str = "machineconfiguration.openshift.io/v1";
pub const CHANNEL: &str = "stable-4.17";

fn object(api_version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    rest["apiVersion"] = json!(api_version);
    rest["kind"] = json!(kind);
    rest["metadata"]["name"] = json!(name);
    rest
}

/// Sets a condition in `status`. Its time only changes when its status does.
pub fn set_condition(object: &mut Value, kind: &str, holds: bool, at: Time) {
    let status = if holds { "True" } else { "False" };
    let mut conditions = object["status"]["conditions"].as_array().cloned().unwrap_or_default();
    let condition = json!({"type": kind, "status": status, "lastTransitionTime": at});
    match conditions.iter_mut().find(|condition| condition["type"] == kind) {
        Some(old) if old["status"] == status => {}
        Some(old) => *old = condition,
        None => conditions.push(condition),
    }
    object["status"]["conditions"] = conditions.into();
}

fn with_conditions(mut object: Value, conditions: &[(&str, bool)], at: Time) -> Value {
    for (kind, holds) in conditions {
        set_condition(&mut object, kind, *holds, at);
    }
    object
}

pub fn release(version: &str) -> Value {
    json!({"version": version, "image": format!("images.example/ocp/release:{version}")})
}

pub fn update(version: &str, started: Time, completed: Option<Time>) -> Value {
    json!({
        "version": version,
        "image": release(version)["image"],
        "state": if completed.is_some() { "Completed" } else { "Partial" },
        "startedTime": started,
        "completionTime": completed,
        "verified": true,
    })
}

/// Returns a ClusterVersion whose update to `version` ended at `at` and took `length`.
pub fn cluster_version(id: u32, version: &str, offered: &str, at: Time, length: TimeDelta) -> Value {
    let installed = at - TimeDelta::days(90);
    let rest = json!({
        "spec": {"clusterID": format!("{id:08x}-0000-4000-8000-000000000000"), "channel": CHANNEL},
        "status": {
            "desired": release(version),
            "observedGeneration": 1,
            "versionHash": "ZGVtbw==",
            "availableUpdates": if offered == version { json!([]) } else { json!([release(offered)]) },
            "history": [
                update(version, at - length, Some(at)),
                update("4.16.20", installed - TimeDelta::minutes(40), Some(installed)),
            ],
        },
    });
    let conditions = [("Available", true), ("Failing", false), ("Progressing", false), ("ReleaseAccepted", true)];
    with_conditions(object(CONFIG, "ClusterVersion", "version", rest), &conditions, at)
}

pub fn infrastructure(name: &str) -> Value {
    let status = json!({"infrastructureName": name, "platformStatus": {"type": "AWS"}, "controlPlaneTopology": "HighlyAvailable"});
    object(CONFIG, "Infrastructure", "cluster", json!({"spec": {}, "status": status}))
}

pub fn operator(name: &str, version: &str, at: Time) -> Value {
    let rest = json!({
        "metadata": {"annotations": {"include.release.openshift.io/self-managed-high-availability": "true"}},
        "spec": {},
        "status": {"versions": [{"name": "operator", "version": version}]},
    });
    let conditions = [("Available", true), ("Progressing", false), ("Degraded", false)];
    with_conditions(object(CONFIG, "ClusterOperator", name, rest), &conditions, at)
}

/// Returns the name of a pool's rendered config for a release.
pub fn rendered(pool: &str, version: &str) -> String {
    format!("rendered-{pool}-{}", version.replace('.', "-"))
}

pub fn machine_config(pool: &str, version: &str) -> Value {
    let annotations = json!({"machineconfiguration.openshift.io/release-image-version": version});
    let rest = json!({"metadata": {"annotations": annotations}});
    object(MACHINE_CONFIGURATION, "MachineConfig", &rendered(pool, version), rest)
}

pub fn pool(name: &str, version: &str, size: usize, at: Time) -> Value {
    let configuration = json!({"name": rendered(name, version)});
    let rest = json!({
        "metadata": {"generation": 1},
        "spec": {
            "nodeSelector": {"matchLabels": {format!("node-role.kubernetes.io/{name}"): ""}},
            "paused": false,
            "configuration": configuration,
        },
        "status": {
            "observedGeneration": 1,
            "configuration": configuration,
            "machineCount": size,
            "updatedMachineCount": size,
        },
    });
    let conditions = [("Updated", true), ("Updating", false), ("Degraded", false)];
    with_conditions(object(MACHINE_CONFIGURATION, "MachineConfigPool", name, rest), &conditions, at)
}

pub fn mco_annotation<'a>(node: &'a Value, name: &str) -> &'a str {
    node["metadata"]["annotations"][format!("machineconfiguration.openshift.io/{name}")].as_str().unwrap_or_default()
}

pub fn set_annotations(node: &mut Value, annotations: &[(&str, &str)]) {
    for (name, value) in annotations {
        node["metadata"]["annotations"][format!("machineconfiguration.openshift.io/{name}")] = json!(value);
    }
}

pub fn node(name: &str, pool: &str, version: &str, at: Time) -> Value {
    let labels = json!({"kubernetes.io/os": "linux", format!("node-role.kubernetes.io/{pool}"): ""});
    let mut node = object("v1", "Node", name, json!({"metadata": {"labels": labels}, "spec": {}}));
    let config = rendered(pool, version);
    let drain = format!("uncordon-{config}");
    set_annotations(&mut node, &[("currentConfig", &config), ("desiredConfig", &config), ("state", "Done")]);
    set_annotations(&mut node, &[("desiredDrain", &drain), ("lastAppliedDrain", &drain)]);
    let mut node = with_conditions(node, &[("Ready", true)], at);
    set_kubelet(&mut node, version);
    node
}

/// OpenShift 4.y has Kubernetes 1.(y+13). `text` is a release, or the name of a config that has one in it.
pub fn set_kubelet(node: &mut Value, text: &str) {
    let mut numbers = text.split(|letter: char| !letter.is_ascii_digit()).filter_map(|part| part.parse::<u32>().ok());
    if let Some(minor) = numbers.nth(1) {
        node["status"]["nodeInfo"]["kubeletVersion"] = json!(format!("v1.{}.6", minor + 13));
    }
}

pub fn upgrade_config(from: &str, to: &str, at: Time) -> Value {
    let rest = json!({
        "metadata": {"namespace": OPERATOR_NAMESPACE},
        "spec": {
            "type": "OSD",
            "upgradeAt": at,
            "PDBForceDrainTimeout": 60,
            "capacityReservation": false,
            "desired": {"version": to, "channel": CHANNEL},
        },
        "status": {"history": [{"version": to, "precedingVersion": from, "phase": "Pending"}]},
    });
    object("upgrade.managed.openshift.io/v1alpha1", "UpgradeConfig", MANAGED_NAME, rest)
}

pub fn operator_settings(source: &str) -> Value {
    let yaml = format!(
        "configManager:\n  source: {source}\n  localConfigName: {MANAGED_NAME}\n\
         upgradeWindow:\n  timeOut: 120\n  delayTrigger: 30\n"
    );
    let rest = json!({"metadata": {"namespace": OPERATOR_NAMESPACE}, "data": {"config.yaml": yaml}});
    object("v1", "ConfigMap", CONFIG_MAP_NAME, rest)
}
