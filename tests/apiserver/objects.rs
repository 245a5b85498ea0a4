//! Small, healthy objects of each platform, for tests to change.

#![allow(dead_code, reason = "the engine's tests share this file, and use a part of it")]

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

pub const OLD: &str = "v1.32.9";
pub const NEW: &str = "v1.33.5";
pub const OPERATION: &str = "gardener.cloud/operation";
const CAPI: &str = "cluster.x-k8s.io/v1beta2";
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

pub fn stamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::Secs, true)
}

pub fn minutes_from_now(minutes: i64) -> DateTime<Utc> {
    Utc::now() + TimeDelta::minutes(minutes)
}

/// `object` with a JSON merge patch applied.
pub fn with(mut object: Value, change: &Value) -> Value {
    json_patch::merge(&mut object, change);
    object
}

pub fn condition(kind: &str, status: &str, reason: &str, since: &str) -> Value {
    json!({"type": kind, "status": status, "reason": reason, "lastTransitionTime": since})
}

fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str, body: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": namespace, "generation": 1});
    with(with(json!({"apiVersion": api_version, "kind": kind}), &json!({"metadata": metadata})), body)
}

/// A Cluster API cluster with one control plane machine on [`NEW`], and the pool `NAME-general`.
#[derive(Clone, Copy)]
pub struct Capi<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl Capi<'_> {
    fn object(&self, api_version: &str, kind: &str, suffix: &str, body: &Value) -> Value {
        let name = format!("{}{suffix}", self.name);
        let metadata = json!({"uid": format!("{kind}-{name}"), "labels": {"cluster.x-k8s.io/cluster-name": self.name}});
        with(object(api_version, kind, Some(self.namespace), &name, body), &json!({"metadata": metadata}))
    }

    pub fn cluster(&self) -> Value {
        let plane = json!({"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "KubeadmControlPlane", "name": format!("{}-cp", self.name)});
        let status = json!({
            "phase": "Provisioned", "observedGeneration": 1, "initialization": {"controlPlaneInitialized": true},
            "conditions": [condition("Available", "True", "Available", LONG_AGO)],
        });
        self.object(CAPI, "Cluster", "", &json!({"spec": {"controlPlaneRef": plane}, "status": status}))
    }

    pub fn control_plane(&self) -> Value {
        let status = with(counters(1), &json!({"version": NEW}));
        let body = json!({"spec": {"version": NEW, "replicas": 1}, "status": status});
        self.object("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane", "-cp", &body)
    }

    pub fn pool(&self, version: &str, replicas: usize) -> Value {
        let spec = json!({"clusterName": self.name, "replicas": replicas, "template": {"spec": {"version": version}}});
        self.object(CAPI, "MachineDeployment", "-general", &json!({"spec": spec, "status": counters(replicas)}))
    }

    pub fn worker(&self, suffix: &str, version: &str) -> Value {
        self.machine(suffix, version, &json!({"cluster.x-k8s.io/deployment-name": format!("{}-general", self.name)}))
    }

    fn machine(&self, suffix: &str, version: &str, labels: &Value) -> Value {
        let status = json!({
            "phase": "Running", "nodeRef": {"name": suffix}, "nodeInfo": {"kubeletVersion": version},
            "conditions": [condition("Ready", "True", "Ready", LONG_AGO)],
        });
        let metadata = json!({"labels": labels, "creationTimestamp": LONG_AGO});
        let body =
            json!({"metadata": metadata, "spec": {"clusterName": self.name, "version": version}, "status": status});
        self.object(CAPI, "Machine", &format!("-{suffix}"), &body)
    }

    pub fn health_check(&self) -> Value {
        let spec = json!({"clusterName": self.name, "selector": {"matchLabels": {"cluster.x-k8s.io/cluster-name": self.name}}});
        self.object(CAPI, "MachineHealthCheck", "-check", &json!({"spec": spec}))
    }

    /// With the workers `old-0` and so on, all on `version`.
    pub fn steady(&self, version: &str, workers: usize) -> Vec<Value> {
        let first = self.machine("cp-0", NEW, &json!({"cluster.x-k8s.io/control-plane": ""}));
        let workers: Vec<_> = (0..workers).map(|index| self.worker(&format!("old-{index}"), version)).collect();
        let pool = self.pool(version, workers.len());
        workers.into_iter().chain([first, pool, self.control_plane(), self.cluster()]).collect()
    }
}

fn counters(replicas: usize) -> Value {
    json!({"observedGeneration": 1, "replicas": replicas, "readyReplicas": replicas, "upToDateReplicas": replicas})
}

/// `state` is that of its last operation.
pub fn shoot(namespace: &str, name: &str, state: &str) -> Value {
    let worker = json!({"name": "main", "minimum": 2, "maximum": 4, "machine": {"type": "m", "image": {"name": "linux", "version": "1.0.0"}}});
    let spec =
        json!({"cloudProfileName": "lab", "kubernetes": {"version": "1.33.5"}, "provider": {"workers": [worker]}});
    let status = with(shoot_run(state, 1), &json!({"technicalID": format!("shoot--{namespace}--{name}")}));
    object("core.gardener.cloud/v1beta1", "Shoot", Some(namespace), name, &json!({"spec": spec, "status": status}))
}

pub fn shoot_run(state: &str, generation: i64) -> Value {
    let operation = json!({"type": "Reconcile", "state": state, "progress": 50, "lastUpdateTime": stamp(Utc::now())});
    json!({"observedGeneration": generation, "lastOperation": operation})
}

/// It offers 1.33.6, which maintenance would move a [`shoot`] to.
pub fn cloud_profile() -> Value {
    let spec = json!({
        "kubernetes": {"versions": [{"version": "1.33.5"}, {"version": "1.33.6"}]},
        "machineTypes": [{"name": "m"}],
        "machineImages": [{"name": "linux", "versions": [{"version": "1.0.0"}]}],
    });
    object("core.gardener.cloud/v1beta1", "CloudProfile", None, "lab", &json!({"spec": spec}))
}

/// A vintage Giant Swarm cluster on 20.1.0, with 20.2.0 scheduled for tomorrow. The Cluster comes last.
pub fn giant_swarm(namespace: &str, name: &str) -> Vec<Value> {
    let metadata = json!({
        "labels": {"release.giantswarm.io/version": "20.1.0", "cluster.x-k8s.io/cluster-name": name},
        "annotations": {"release.giantswarm.io/last-deployed-version": "20.1.0"},
    });
    let status = json!({"replicas": 3, "conditions": [condition("Creating", "False", "CreationCompleted", LONG_AGO)]});
    let body = json!({"metadata": metadata, "spec": {"replicas": 3}, "status": status});
    let schedule = json!({"metadata": {"annotations": {
        "alpha.giantswarm.io/update-schedule-target-release": "20.2.0",
        "alpha.giantswarm.io/update-schedule-target-time": minutes_from_now(24 * 60).format("%d %b %y %H:%M UTC").to_string(),
    }}});
    vec![
        object(
            "infrastructure.cluster.x-k8s.io/v1beta1",
            "AzureMachine",
            Some(namespace),
            &format!("{name}-master-0"),
            &body,
        ),
        object(CAPI, "MachinePool", Some(namespace), &format!("{name}-nodes"), &body),
        with(object(CAPI, "Cluster", Some(namespace), name, &body), &schedule),
    ]
}

/// The OpenShift cluster `retail` on 4.19.9, with one worker, and 4.19.10 scheduled for tomorrow.
pub fn openshift() -> Vec<Value> {
    const CONFIG: &str = "config.openshift.io/v1";
    const MACHINES: &str = "machineconfiguration.openshift.io/v1";
    const OPERATOR: Option<&str> = Some("openshift-managed-upgrade-operator");
    let version = json!({"spec": {"clusterID": "id", "channel": "stable-4.19"}, "status": {
        "desired": {"version": "4.19.9"}, "availableUpdates": [{"version": "4.19.10"}],
        "history": [{"state": "Completed", "version": "4.19.9", "startedTime": LONG_AGO, "completionTime": LONG_AGO}],
    }});
    let role = json!({"node-role.kubernetes.io/worker": ""});
    let pool = json!({
        "spec": {"nodeSelector": {"matchLabels": role}, "configuration": {"name": "rendered"}},
        "status": {"observedGeneration": 1, "configuration": {"name": "rendered"}, "machineCount": 1, "updatedMachineCount": 1},
    });
    let rendered = json!({
        "metadata": {"annotations": {"machineconfiguration.openshift.io/release-image-version": "4.19.9"}},
        "spec": {"config": "pull-s3cret"},
    });
    let node = json!({"metadata": {"labels": role, "annotations": {
        "machineconfiguration.openshift.io/currentConfig": "rendered",
        "machineconfiguration.openshift.io/desiredConfig": "rendered",
        "machineconfiguration.openshift.io/state": "Done",
    }}});
    let upgrade = json!({
        "spec": {"type": "OSD", "upgradeAt": stamp(minutes_from_now(24 * 60)), "desired": {"version": "4.19.10", "channel": "stable-4.19"}},
        "status": {"history": [{"version": "4.19.10", "phase": "Pending"}]},
    });
    let settings = json!({"data": {"config.yaml": "configManager:\n  source: LOCAL\n  localConfigName: managed-upgrade-config\n"}});
    vec![
        object(CONFIG, "ClusterVersion", None, "version", &version),
        object(CONFIG, "Infrastructure", None, "cluster", &json!({"status": {"infrastructureName": "retail"}})),
        object(MACHINES, "MachineConfigPool", None, "worker", &pool),
        object(MACHINES, "MachineConfig", None, "rendered", &rendered),
        object("v1", "Node", None, "worker-0", &node),
        object("upgrade.managed.openshift.io/v1alpha1", "UpgradeConfig", OPERATOR, "managed-upgrade-config", &upgrade),
        object("v1", "ConfigMap", OPERATOR, "managed-upgrade-operator-config", &settings),
    ]
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"))
}
