//! The small fleet of one worker on one server, and what the server's own objects say about it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::audit::AuditedServer;
use crate::support::{Upgrade, User, path_of};

pub const CONTEXTS: [&str; 2] = ["east", "west"];
pub const VERSION: &str = "v1.33.0";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// An index of [`CONTEXTS`].
    pub context: usize,
    /// `a`, the context's own, or `b`. Each worker adds its number.
    pub namespace: char,
    pub name: &'static str,
    /// It has the label `env=prod`.
    pub is_prod: bool,
}

/// `pay` has a namesake in the other context, and `web` in the other namespace.
pub const CLUSTERS: [Cluster; 6] = [
    Cluster { context: 0, namespace: 'a', name: "pay", is_prod: true },
    Cluster { context: 0, namespace: 'a', name: "web", is_prod: false },
    Cluster { context: 0, namespace: 'b', name: "db", is_prod: true },
    Cluster { context: 0, namespace: 'b', name: "web", is_prod: true },
    Cluster { context: 1, namespace: 'a', name: "pay", is_prod: false },
    Cluster { context: 1, namespace: 'a', name: "logs", is_prod: true },
];

/// The one object that shows a cluster to be unfinished. A reader that overlooks it sees a finished cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symptom {
    OldWorker,
    NewerPool,
    NewerControlPlane,
}

pub struct Fleet {
    pub server: Arc<AuditedServer>,
    pub user: User,
    context: usize,
    worker: usize,
    /// The objects by path, as the server last returned them.
    pub stored: BTreeMap<String, Value>,
}

impl Fleet {
    pub fn new(server: &Arc<AuditedServer>, context: usize, worker: usize) -> Self {
        let user = server.api.new_user();
        // The user has every permission, so only the program's own guards can prevent a write.
        server.api.grant(&user, None, &["*"], &["*"]);
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace('b', worker)}});
        server.api.apply(&namespace);
        let mut fleet = Self { server: Arc::clone(server), user, context, worker, stored: BTreeMap::new() };
        fleet.arrange(None);
        fleet
    }

    /// Selects this worker's objects.
    pub fn selector(&self) -> String {
        format!("labelSelector=lane%3D{}", self.worker)
    }

    pub fn upgrade(&self, cluster: Cluster) -> Upgrade {
        Upgrade::new(&namespace(cluster.namespace, self.worker), cluster.name, 0)
    }

    /// Undoes the last round, and leaves every cluster finished but the one given.
    pub fn arrange(&mut self, unfinished: Option<(Cluster, Symptom)>) {
        for cluster in CLUSTERS.into_iter().filter(|cluster| cluster.context == self.context) {
            let symptom =
                unfinished.filter(|(which, _)| *which == cluster).map(|(_, symptom)| self.symptom(cluster, symptom));
            for object in self.upgrade(cluster).objects() {
                let path = path_of(&object);
                let wanted = symptom.clone().filter(|symptom| path_of(symptom) == path);
                let wanted = wanted.unwrap_or_else(|| self.complete(cluster, object));
                let is_as_wanted = |stored: &Value| {
                    ["/spec", "/status", "/metadata/annotations"]
                        .iter()
                        .all(|at| stored.pointer(at) == wanted.pointer(at))
                };
                if !self.stored.get(&path).is_some_and(is_as_wanted) {
                    self.stored.insert(path, self.server.api.apply(&wanted));
                }
            }
        }
    }

    pub fn symptom(&self, cluster: Cluster, symptom: Symptom) -> Value {
        let upgrade = self.upgrade(cluster);
        let (mut object, at) = match symptom {
            Symptom::OldWorker => return self.complete(cluster, Upgrade { behind: 1, ..upgrade }.worker(0)),
            Symptom::NewerPool => (upgrade.pool(), "/spec/template/spec/version"),
            Symptom::NewerControlPlane => (upgrade.control_plane(), "/spec/version"),
        };
        *object.pointer_mut(at).expect("a version") = json!("v1.34.0");
        self.complete(cluster, object)
    }

    fn complete(&self, cluster: Cluster, mut object: Value) -> Value {
        object["metadata"]["labels"]["lane"] = json!(self.worker.to_string());
        object["metadata"]["labels"]["env"] = json!(if cluster.is_prod { "prod" } else { "dev" });
        // No controller runs, and each round raises some generation.
        object["status"]["observedGeneration"] = json!(i32::MAX);
        object
    }

    /// Reads the objects again, as the administrator and past every fault. Returns them as they were before.
    pub fn read(&mut self) -> BTreeMap<String, Value> {
        let kinds =
            [("", "clusters"), ("", "machinedeployments"), ("", "machines"), ("controlplane.", "kubeadmcontrolplanes")];
        let mut objects = BTreeMap::new();
        for (group, plural) in kinds {
            let path = format!("/apis/{group}cluster.x-k8s.io/v1beta2/{plural}?{}", self.selector());
            let (_, mut list) = self.server.api.request("GET", &path, None);
            let items = std::mem::take(list["items"].as_array_mut().expect("a list"));
            objects.extend(items.into_iter().map(|object| (path_of(&object), object)));
        }
        std::mem::replace(&mut self.stored, objects)
    }

    /// Whether every object of the cluster asks for [`VERSION`] and runs it.
    pub fn is_finished(&self, cluster: Cluster) -> bool {
        let places = ["/spec/version", "/spec/template/spec/version", "/status/nodeInfo/kubeletVersion"];
        self.upgrade(cluster).objects().iter().all(|object| {
            let stored = &self.stored[&path_of(object)];
            places.iter().filter_map(|at| stored.pointer(at)).all(|version| version == VERSION)
        })
    }
}

pub fn namespace(letter: char, worker: usize) -> String {
    format!("{letter}{worker}")
}
