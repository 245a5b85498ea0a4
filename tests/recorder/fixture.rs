//! Sets up a namespace with one Cluster API cluster, `pay`, whose upgrade a test performs step by step.

use std::path::PathBuf;
use std::sync::Arc;

use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{ApiServer, Kubeconfig, Process, Sandbox, User, eventually};

pub const OLD: &str = "v1.32.9";
pub const NEW: &str = "v1.33.5";
const CORE: &str = "cluster.x-k8s.io/v1beta2";

pub fn minutes_ago(minutes: i64) -> String {
    (Utc::now() - TimeDelta::minutes(minutes)).to_rfc3339_opts(SecondsFormat::Secs, true)
}

/// Waits for the current second to end, and returns its timestamp.
pub fn wait_for_next_second() -> String {
    let second = minutes_ago(0);
    eventually("the next second", || (minutes_ago(0) > second).then_some(()));
    second
}

pub struct Fixture {
    pub server: Arc<ApiServer>,
    pub sandbox: Sandbox,
    name: &'static str,
}

impl Fixture {
    /// The context has the namespace's name. `pay` is up to date, with one control plane machine and two workers.
    pub fn new(name: &'static str) -> Self {
        let server = crate::server();
        let sandbox = Sandbox::new(&Kubeconfig::default().context(name, &server, &server.url(), &User::admin()));
        let fixture = Self { server, sandbox, name };
        let mut cluster = fixture.object("Cluster", "pay");
        let control_plane =
            json!({"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "KubeadmControlPlane", "name": "cp"});
        cluster["spec"] = json!({"controlPlaneRef": control_plane});
        cluster["status"] = json!({"phase": "Provisioned", "initialization": {"controlPlaneInitialized": true}});
        fixture.server.apply(&cluster);
        fixture.set_available("True");
        for pool in ["cp", "general"] {
            fixture.set_version(pool, OLD);
        }
        for machine in ["cp-0", "general-0", "general-1"] {
            fixture.add_machine(machine, OLD);
        }
        fixture
    }

    fn object(&self, kind: &str, name: &str) -> Value {
        let version = if kind == "KubeadmControlPlane" { format!("controlplane.{CORE}") } else { CORE.into() };
        let labels = json!({"cluster.x-k8s.io/cluster-name": "pay"});
        json!({"apiVersion": version, "kind": kind, "metadata": {"namespace": self.name, "name": name, "labels": labels}})
    }

    fn pool(&self, name: &str) -> Value {
        self.object(if name == "cp" { "KubeadmControlPlane" } else { "MachineDeployment" }, name)
    }

    /// Sets a pool's version, as a person would, and acknowledges it, as its controller would.
    pub fn set_version(&self, name: &str, version: &str) {
        let (mut pool, replicas) = (self.pool(name), if name == "cp" { 1 } else { 2 });
        pool["spec"] = match name {
            "cp" => json!({"replicas": replicas, "version": version}),
            _ => json!({"clusterName": "pay", "replicas": replicas, "template": {"spec": {"version": version}}}),
        };
        let generation = self.server.apply(&pool)["metadata"]["generation"].clone();
        self.server.patch_status(&pool, &json!({"observedGeneration": generation, "replicas": replicas}));
    }

    /// The machine's name must be `POOL-NUMBER`.
    pub fn add_machine(&self, name: &str, version: &str) {
        let (pool, _) = name.split_once('-').expect("POOL-NUMBER");
        let owner = self.server.get(&self.pool(pool)).expect("the pool");
        let mut machine = self.object("Machine", name);
        let label = if pool == "cp" { "control-plane" } else { "deployment-name" };
        machine["metadata"]["labels"][format!("cluster.x-k8s.io/{label}")] = json!(pool);
        machine["metadata"]["ownerReferences"] = json!([{
            "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": pool, "uid": owner["metadata"]["uid"], "controller": true,
        }]);
        machine["spec"] = json!({"clusterName": "pay", "version": version});
        let ready = ["Ready", "NodeReady", "UpToDate"]
            .map(|kind| json!({"type": kind, "status": "True", "lastTransitionTime": minutes_ago(0)}));
        machine["status"] = json!({"phase": "Running", "nodeRef": {"name": name}, "nodeInfo": {"kubeletVersion": version}, "conditions": ready});
        self.server.apply(&machine);
    }

    pub fn remove_machine(&self, name: &str) {
        self.server.delete(&self.object("Machine", name));
    }

    pub fn set_available(&self, status: &str) {
        let condition = json!({"type": "Available", "status": status, "lastTransitionTime": minutes_ago(0)});
        self.server.patch_status(&self.object("Cluster", "pay"), &json!({"conditions": [condition]}));
    }

    /// Limits a command to the fixture's namespace.
    pub fn arguments<'a>(&self, arguments: &[&'a str]) -> Vec<&'a str> {
        [&["-n", self.name], arguments].concat()
    }

    pub fn json(&self, arguments: &[&str]) -> Value {
        self.sandbox.run(&self.arguments(arguments)).exits(0).json()
    }

    /// Starts a recorder, and returns once its source is live.
    pub fn record(&self, options: &[&str]) -> Process {
        let recorder = self.sandbox.spawn(&self.arguments(&[&["record"], options].concat()));
        eventually("the recorder to be live", || recorder.stderr().contains("is live").then_some(()));
        recorder
    }

    pub fn file(&self) -> PathBuf {
        self.sandbox.home().join("state/fleetwatch/history.db")
    }

    /// Returns each recorded entry of one type as `object status`.
    pub fn recorded(&self, kind: &str) -> Vec<String> {
        let ran = self.sandbox.run(&["history", "-o", "json"]);
        let entries = if ran.stderr.contains("nothing is recorded") { json!([]) } else { ran.exits(0).json() };
        let of_kind = entries.as_array().expect("a list").iter().filter(|entry| entry["type"] == kind);
        of_kind.map(|entry| format!("{} {}", entry["object"], entry["status"]).replace('"', "")).collect()
    }

    /// Waits until the history's latest verdict equals the live one, and returns it.
    pub fn wait_for_history(&self) -> Value {
        let live = verdict(&self.json(&["snapshot", "--no-history"]));
        eventually(&format!("the history to hold {live:#}"), || {
            let past = self.sandbox.run(&["snapshot", "--at", "0s"]);
            (past.code == Some(0) && verdict(&past.json()) == live).then_some(())
        });
        live
    }
}

/// Returns the fields of `pay` that must be equal in a live and a recorded snapshot.
pub fn verdict(snapshot: &Value) -> Value {
    let fields = ["state", "currentVersion", "targetVersion", "oldestVersion", "pools"];
    fields.map(|field| (field, snapshot["clusters"][0][field].clone())).into_iter().collect()
}
