//! Tests the rules for plain clusters, through the engine so that they see what a watch would.

mod joins;
mod states;
mod watch;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::node::{AKS_POOL, EKS_POOL, GKE_POOL, KOPS_POOL};
use crate::engine::Engine;
use crate::model::{AlertKind, Cluster, Reason, Source, SourceState, Time};
use crate::platform::testing::{decode, minutes_ago, now};
use crate::store::{Event, SourceId};

const OLD: &str = "v1.34.5";
const NEW: &str = "v1.35.2";
const KARPENTER_POOL: &str = "karpenter.sh/nodepool";

fn with(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

fn root(address: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ApiServer", "metadata": {"name": "server"}, "address": address})
}

fn version(version: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ServerVersion", "metadata": {"name": "version"}, "gitVersion": version})
}

fn node(name: &str, kubelet: &str) -> Value {
    let metadata = json!({"name": name, "uid": name, "creationTimestamp": minutes_ago(9000)});
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": minutes_ago(9000)});
    let status = json!({"conditions": [ready], "nodeInfo": {"kubeletVersion": kubelet}});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"providerID": format!("id://{name}")}, "status": status})
}

fn labelled(node: Value, key: &str, value: &str) -> Value {
    with(node, &json!({"metadata": {"labels": {key: value}}}))
}

fn annotated(node: Value, key: &str, value: &str) -> Value {
    with(node, &json!({"metadata": {"annotations": {key: value}}}))
}

fn tainted(node: Value, key: &str) -> Value {
    with(node, &json!({"spec": {"taints": [{"key": key}]}}))
}

fn cordoned(node: Value) -> Value {
    with(node, &json!({"spec": {"unschedulable": true}}))
}

fn created(node: Value, at: Time) -> Value {
    with(node, &json!({"metadata": {"creationTimestamp": at}}))
}

/// The Node's pool is named after the first letter of the Node.
fn member(label: &str, name: &str, kubelet: &str) -> Value {
    labelled(node(name, kubelet), label, &name[..1])
}

fn claim(node: &str, drifted: bool) -> Value {
    let drift = json!({"type": "Drifted", "status": if drifted { "True" } else { "False" }, "reason": "AMIDrift"});
    let status = json!({"nodeName": node, "conditions": [drift]});
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "metadata": {"name": format!("claim-{node}")}, "status": status})
}

fn plan(status: &Value) -> Value {
    let spec = json!({"nodeSelector": {"matchLabels": {"rack": "a"}}, "upgrade": {"image": "rancher/k3s-upgrade"}});
    let metadata = json!({"name": "agents", "namespace": "system-upgrade"});
    let status = with(json!({"latestVersion": "v1.35.2-k3s10"}), status);
    json!({"apiVersion": "upgrade.cattle.io/v1", "kind": "Plan", "metadata": metadata, "spec": spec, "status": status})
}

/// Clusters that are not done, for the property tests of all platforms.
pub fn unfinished() -> Vec<(&'static str, Vec<Value>)> {
    let planned = labelled(node("a1", "v1.35.2+k3s9"), "rack", "a");
    let cases = [
        ("workers behind", vec![member(EKS_POOL, "a1", NEW), member(EKS_POOL, "b1", OLD)]),
        ("a drain", vec![node("a1", NEW), cordoned(node("a2", OLD)), node("a3", OLD)]),
        ("a drifted Node", vec![member(KARPENTER_POOL, "a1", NEW), claim("a1", true)]),
        ("an open Plan", vec![planned, plan(&json!({}))]),
    ];
    cases.map(|(case, objects)| (case, [vec![version(NEW)], objects].concat())).into()
}

/// An engine whose sources are named `0`, `1` and so on, and have the address of their name.
struct Fleet {
    engine: Engine,
    now: Time,
    alerts: Vec<AlertKind>,
}

impl Fleet {
    fn new(sources: &[&[Value]]) -> Self {
        let engine = Engine::new(vec![Source::default(); sources.len()], TimeDelta::minutes(30));
        let mut fleet = Self { engine, now: now(), alerts: Vec::new() };
        for (source, objects) in sources.iter().enumerate() {
            fleet.set_state(source, SourceState::Live);
            objects.iter().for_each(|object| fleet.put(source, object));
        }
        fleet
    }

    fn plain(server: &str, objects: &[Value]) -> Self {
        Self::new(&[&[&[root("0"), version(server)], objects].concat()])
    }

    fn send(&mut self, source: usize, event: Event) {
        self.engine.apply(SourceId(source), event, self.now);
    }

    fn set_state(&mut self, index: usize, state: SourceState) {
        let source = Source { name: index.to_string().into(), state, since: Some(self.now), ..Source::default() };
        self.send(index, Event::Source(source));
    }

    fn put(&mut self, source: usize, object: &Value) {
        for (list_key, object) in decode(object) {
            assert_eq!(object.decode_warning(), None);
            self.send(source, Event::Apply(list_key, object));
        }
    }

    fn delete(&mut self, object: &Value) {
        for (list_key, object) in decode(object) {
            self.send(0, Event::Delete(list_key, object.id()));
        }
    }

    fn forbid(&mut self, source: usize, example: &Value) {
        self.send(source, Event::ListFailed(decode(example).remove(0).0, "forbidden".into()));
    }

    fn wait(&mut self, minutes: i64) {
        self.rows();
        self.now = self.now + TimeDelta::minutes(minutes);
    }

    fn rows(&mut self) -> Vec<Cluster> {
        self.alerts.extend(self.engine.flush(self.now).alerts.iter().map(|alert| alert.kind));
        self.engine.snapshot().clusters().iter().map(|cluster| Cluster::clone(cluster)).collect()
    }

    fn only(&mut self) -> Cluster {
        let mut rows = self.rows();
        assert_eq!(rows.len(), 1, "{rows:#?}");
        rows.remove(0)
    }

    /// Returns the state, the first reason's code, and the counts of each pool that has Nodes.
    fn verdict(&mut self) -> String {
        let cluster = self.only();
        for reason in cluster.reasons.iter().filter(|reason| !reason.code.starts_with("not-")) {
            assert!(
                reason.summary.chars().count() <= Reason::MAX_SUMMARY && !reason.summary.ends_with('…'),
                "{reason:?}"
            );
            assert!(reason.object.is_some(), "{reason:?}");
        }
        let counts = cluster.pools.iter().filter_map(|pool| {
            let updated = pool.updated.map_or("?".to_owned(), |updated| updated.to_string());
            Some(format!(" {updated}/{}", pool.total?))
        });
        let why = cluster.why().map_or("-", |reason| reason.code.as_str());
        format!("{} {why}{}", cluster.state.as_str(), counts.collect::<String>())
    }
}
