//! Builds a healthy cluster as JSON objects, and modifies it for each test.

use serde_json::{Value, json};

use crate::model::{Cluster, Plan, Pool, Preview, Reason, Refusal, Request, Stage, Text, Verb};
use crate::platform::cluster_api::schedule::{RELEASE, TARGET_RELEASE, TARGET_TIME};
use crate::platform::testing::{self, minutes_ago, now};
use crate::platform::{self, SentWrite};
use crate::source::apply_patch;
use crate::store::{Event, Kind, ListKey, SourceId, Store};

pub const V1BETA1: &str = "cluster.x-k8s.io/v1beta1";
/// The age in minutes of everything for which a test gives no time.
pub const LONG_AGO: i64 = 60 * 24 * 30;

#[derive(Clone, Default)]
pub struct Fixture {
    pub objects: Vec<Value>,
    hidden: Vec<&'static Kind>,
}

pub fn object(api_version: &str, kind: &str, name: &str, rest: &Value) -> Value {
    let created = minutes_ago(LONG_AGO);
    let metadata =
        json!({"name": name, "namespace": "lab", "uid": name, "generation": 1, "creationTimestamp": created});
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata});
    json_patch::merge(&mut object, rest);
    object
}

pub fn core(kind: &str, name: &str, rest: &Value) -> Value {
    let mut object = object("cluster.x-k8s.io/v1beta2", kind, name, rest);
    object["spec"]["clusterName"] = json!("tea");
    object
}

pub fn owned_by(kind: &str, name: &str) -> Value {
    json!({"metadata": {"ownerReferences": [{"kind": kind, "name": name}]}})
}

pub fn asks_for(version: &str) -> Value {
    json!({"spec": {"template": {"spec": {"version": version}}}})
}

pub fn labelled(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"labels": {key: value.into()}}})
}

pub fn annotated(key: &str) -> Value {
    json!({"metadata": {"annotations": {key: ""}}})
}

fn counted(replicas: u32) -> Value {
    json!({
        "spec": {"replicas": replicas},
        "status": {
            "observedGeneration": 1, "replicas": replicas, "readyReplicas": replicas, "upToDateReplicas": replicas,
        },
    })
}

/// The Cluster `tea` on 1.33.2: the control plane `cp` with `cp-1` and `cp-2`, and the MachineDeployment `md` with
/// the MachineSet `set` and `w-1` and `w-2`. The MachineHealthCheck `check` selects them all.
pub fn steady() -> Fixture {
    let reference = json!({"apiGroup": "controlplane.cluster.x-k8s.io", "kind": "KubeadmControlPlane", "name": "cp"});
    let cluster = json!({"spec": {"controlPlaneRef": reference}, "status": {"phase": "Provisioned"}});
    let fixture = Fixture::default()
        .and(object("cluster.x-k8s.io/v1beta2", "Cluster", "tea", &cluster))
        .and(object("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane", "cp", &counted(2)))
        .with("cp", &json!({"spec": {"version": "v1.33.2"}, "status": {"version": "v1.33.2", "initialized": true}}))
        .and(core("MachineDeployment", "md", &counted(2)))
        .with("md", &asks_for("v1.33.2"))
        .and_set("set", "v1.33.2")
        .and(core("MachineHealthCheck", "check", &json!({})));
    let of_control_plane = json!({"metadata": {"labels": {"cluster.x-k8s.io/control-plane": ""}}});
    let fixture =
        ["cp-1", "cp-2"].iter().fold(fixture, |fixture, name| fixture.and_machine(name, &of_control_plane, "v1.33.2"));
    ["w-1", "w-2"].iter().fold(fixture, |it, name| it.and_machine(name, &owned_by("MachineSet", "set"), "v1.33.2"))
}

/// `md` is asked for 1.33.3, and has no machine on it yet.
pub fn bumped() -> Fixture {
    steady().with("md", &asks_for("v1.33.3"))
}

/// Like `bumped`, after `w-3` was created 20 minutes ago and became ready 15 minutes ago.
pub fn rolling() -> Fixture {
    let fixture = bumped().and_set("set-2", "v1.33.3").created("set-2", 20);
    fixture.and_new_worker("w-3", "v1.33.3").created("w-3", 20).has_since("w-3", "Ready True", 15)
}

/// A topology whose entry `main` is `md`.
pub fn managed(version: &str) -> Fixture {
    let fixture = steady().spec("tea", &json!({"topology": {"version": version}})).entries(&json!([{"name": "main"}]));
    fixture.label("md", "topology.cluster.x-k8s.io/deployment-name", "main")
}

/// The control plane has the topology's version, and `md` does not have it yet.
pub fn queued() -> Fixture {
    let fixture = managed("v1.33.2").with("md", &asks_for("v1.32.6")).with("set", &asks_for("v1.32.6"));
    fixture.running("w-1", "v1.32.6").running("w-2", "v1.32.6")
}

pub fn deferred() -> Fixture {
    let annotations = json!({"topology.cluster.x-k8s.io/defer-upgrade": ""});
    queued().entries(&json!([{"name": "main", "metadata": {"annotations": annotations}}]))
}

/// A control plane that a cloud runs, with no workers.
pub fn hosted(asked: &str, reported: Option<&str>) -> Fixture {
    let rest = json!({"spec": {"version": asked}, "status": {"version": reported, "initialized": true}});
    let reference = json!({"apiGroup": "clouds.example.com", "kind": "CloudControlPlane"});
    let fixture = steady().without(&["cp", "cp-1", "cp-2", "md", "set", "w-1", "w-2"]);
    let control_plane = object("clouds.example.com/v1", "CloudControlPlane", "cp", &rest);
    fixture.spec("tea", &json!({"controlPlaneRef": reference})).and(control_plane)
}

impl Fixture {
    pub fn and(mut self, object: Value) -> Self {
        self.objects.push(object);
        self
    }

    pub fn and_set(self, name: &str, version: &str) -> Self {
        let fixture = self.and(core("MachineSet", name, &counted(2)));
        fixture.with(name, &asks_for(version)).with(name, &owned_by("MachineDeployment", "md"))
    }

    pub fn and_machine(self, name: &str, owner: &Value, version: &str) -> Self {
        let fixture = self.and(core("Machine", name, owner)).running(name, version);
        fixture.with(name, &json!({"status": {"phase": "Running", "nodeRef": {"name": name}}})).has(name, "Ready True")
    }

    /// Adds a Machine to the MachineSet `set-2`.
    pub fn and_new_worker(self, name: &str, version: &str) -> Self {
        self.and_machine(name, &owned_by("MachineSet", "set-2"), version)
    }

    /// The MachinePool `mp` of three on 1.33.2, with no Machines.
    pub fn and_machine_pool(self, versions: &Value) -> Self {
        let fixture = self.and(core("MachinePool", "mp", &counted(3))).with("mp", &asks_for("v1.33.2"));
        fixture.with("mp", &json!({"status": {"versions": versions}}))
    }

    pub fn without(mut self, names: &[&str]) -> Self {
        self.objects.retain(|object| !names.iter().any(|name| object["metadata"]["name"] == *name));
        self
    }

    pub fn hiding(mut self, kind: &'static Kind) -> Self {
        self.hidden.push(kind);
        self
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.objects.iter().find(|object| object["metadata"]["name"] == name)
    }

    fn get_mut(&mut self, name: &str) -> &mut Value {
        self.objects.iter_mut().find(|object| object["metadata"]["name"] == name).unwrap()
    }

    /// Applies a merge patch.
    pub fn with(mut self, name: &str, patch: &Value) -> Self {
        json_patch::merge(self.get_mut(name), patch);
        self
    }

    pub fn spec(self, name: &str, spec: &Value) -> Self {
        self.with(name, &json!({"spec": spec}))
    }

    pub fn status(self, name: &str, status: &Value) -> Self {
        self.with(name, &json!({"status": status}))
    }

    pub fn entries(self, entries: &Value) -> Self {
        self.spec("tea", &json!({"topology": {"workers": {"machineDeployments": entries}}}))
    }

    pub fn running(self, name: &str, version: &str) -> Self {
        self.spec(name, &json!({"version": version})).kubelet(name, version)
    }

    pub fn kubelet(self, name: &str, version: &str) -> Self {
        self.status(name, &json!({"nodeInfo": {"kubeletVersion": version}}))
    }

    pub fn label(self, name: &str, key: &str, value: impl Into<Value>) -> Self {
        self.with(name, &labelled(key, value))
    }

    pub fn annotate(self, name: &str, key: &str, value: impl Into<Value>) -> Self {
        self.with(name, &json!({"metadata": {"annotations": {key: value.into()}}}))
    }

    /// Puts the Cluster on release 30.0.0, and schedules 31.0.0 for that time.
    pub fn scheduled(self, time: &str) -> Self {
        let fixture = self.label("tea", RELEASE, "30.0.0");
        fixture.annotate("tea", TARGET_RELEASE, "31.0.0").annotate("tea", TARGET_TIME, time)
    }

    pub fn created(self, name: &str, minutes: i64) -> Self {
        self.with(name, &json!({"metadata": {"creationTimestamp": minutes_ago(minutes)}}))
    }

    pub fn deleting(self, name: &str, minutes: i64) -> Self {
        self.with(name, &json!({"metadata": {"deletionTimestamp": minutes_ago(minutes)}}))
    }

    pub fn stale(self, name: &str) -> Self {
        self.with(name, &json!({"metadata": {"generation": 2}}))
    }

    pub fn paused(self, name: &str) -> Self {
        self.spec(name, &json!({"paused": true}))
    }

    pub fn failed(self, name: &str) -> Self {
        self.status(name, &json!({"failureMessage": "out of quota"})).has(name, "Ready False")
    }

    /// Sets a condition, written as `TYPE STATUS [REASON [MESSAGE]]`.
    pub fn has(self, name: &str, condition: &str) -> Self {
        self.has_since(name, condition, LONG_AGO)
    }

    pub fn has_since(mut self, name: &str, condition: &str, minutes: i64) -> Self {
        let mut words = condition.splitn(4, ' ');
        let [kind, status, reason, message] = std::array::from_fn(|_| words.next());
        let list = &mut self.get_mut(name)["status"]["conditions"];
        let others = list.as_array().into_iter().flatten().filter(|other| other["type"].as_str() != kind).cloned();
        let since = minutes_ago(minutes);
        let new =
            json!({"type": kind, "status": status, "reason": reason, "message": message, "lastTransitionTime": since});
        *list = others.chain([new]).collect();
        self
    }

    pub fn store(&self) -> Store {
        let mut store = testing::load(&self.objects);
        for kind in &self.hidden {
            let list_key = ListKey::new(kind, kind.group, kind.name);
            store.apply(SourceId(0), Event::ListFailed(list_key, "forbidden".into()), now());
        }
        store
    }

    pub fn verdict(&self) -> Cluster {
        testing::assess(&self.store(), now()).remove(0)
    }

    pub fn pool(&self, name: &str) -> Pool {
        self.verdict().pools.into_iter().find(|pool| pool.name == name).unwrap()
    }

    pub fn reason(&self, code: &str) -> Option<Reason> {
        self.verdict().reasons.into_iter().find(|reason| reason.code == code)
    }

    /// Plans a request, and asserts that the verdict offers exactly the requests that can be planned.
    pub fn plan(&self, verb: Verb, target: Option<&str>) -> Result<Plan, Refusal> {
        let request = Request { verb, target: target.map(Text::from) };
        let plan = testing::plan(&self.store(), "tea", &request, now());
        let request = plan.as_ref().map_or(&request, |plan| &plan.request);
        let is_offered = self.verdict().actions.offers.iter().any(|offer| offer.request == *request);
        assert_eq!(is_offered, plan.is_ok(), "{plan:?}");
        plan
    }

    /// Returns the objects after applying the plan's patch as a server would.
    pub fn apply(&self, plan: &Plan) -> Self {
        let name = plan.target.object.name.as_str();
        let mut fixture = self.clone().with(name, &json!({"metadata": {"resourceVersion": "7"}}));
        let object = fixture.get_mut(name);
        *object = apply_patch(object, &crate::action::body(plan, object)).unwrap();
        fixture
    }

    /// Applies a request, lets `then` change the resulting objects, and returns what the follow-up reports.
    pub fn follow(&self, verb: Verb, target: Option<&str>, then: impl FnOnce(Self) -> Self) -> (Stage, Text) {
        let plan = self.plan(verb, target).unwrap();
        let (written, name) = (self.apply(&plan), plan.target.object.name.clone());
        let later = then(written.clone());
        let cluster = later.verdict();
        let preview = Preview {
            cluster: cluster.id.clone(),
            cluster_uid: cluster.object.uid.clone(),
            server: Text::default(),
            user: Text::default(),
            at: now(),
            plan,
            notes: Vec::new(),
        };
        let (reply, current) = (written.get(&name).unwrap(), later.get(&name));
        let write = SentWrite { preview: &preview, reply, current, cluster: &cluster, stage: Stage::Sent };
        platform::by_name(cluster.id.platform).unwrap().follow(&write)
    }
}

/// Generates one test for each reason code, named after it, and a test that no code is left out.
macro_rules! reason_tests {
    ($all:expr, $healthy:expr, $($code:ident: $fixture:expr => $words:expr,)*) => {
        $(#[test]
        fn $code() {
            let code = stringify!($code).replace('_', "-");
            assert_eq!($healthy.reason(&code), None);
            let message = $fixture.reason(&code).expect("the code is given").message;
            assert!(message.contains($words), "{message}");
        })*

        #[test]
        fn every_code_has_its_test() {
            let names: Vec<_> = $all.iter().map(|code| code.name.replace('-', "_")).collect();
            assert_eq!(names, [$(stringify!($code)),*]);
        }
    };
}
pub(in crate::platform) use reason_tests;
