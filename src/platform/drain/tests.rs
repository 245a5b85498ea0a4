use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::hold::{self, Drainer};
use super::objects::Pod;
use super::queries::{BUDGETS, PODS};
use crate::engine::{self, Engine};
use crate::model::{Activity, Cluster, Level, Now, Source, SourceState};
use crate::platform::testing::{self, minutes_ago, now};
use crate::source::demo::Demo;
use crate::source::file::{self, Content};
use crate::store::{Event, Query, QueryEvent, QueryId, SourceId};

const STALL_AFTER: TimeDelta = TimeDelta::minutes(30);

fn with(mut object: Value, patch: &Value) -> Value {
    json_patch::merge(&mut object, patch);
    object
}

/// A plain cluster in which the Node `old` has been draining for `minutes`.
fn cluster(minutes: i64) -> Vec<Value> {
    let node = |name: &str, kubelet: &str, spec: Value| {
        let status =
            json!({"nodeInfo": {"kubeletVersion": kubelet}, "conditions": [{"type": "Ready", "status": "True"}]});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": spec, "status": status})
    };
    let cordon = json!({"key": "node.kubernetes.io/unschedulable", "timeAdded": minutes_ago(minutes)});
    vec![
        node("old", "v1.34.1", json!({"unschedulable": true, "taints": [cordon]})),
        node("new", "v1.35.2", json!({})),
        json!({"apiVersion": "v1", "kind": "ApiServer", "metadata": {}, "address": "lab"}),
        json!({"apiVersion": "v1", "kind": "ServerVersion", "metadata": {}, "gitVersion": "v1.35.2"}),
    ]
}

fn pod(patch: &Value) -> Value {
    let owner = json!({"kind": "StatefulSet", "name": "ledger", "controller": true});
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"namespace": "pay", "name": "ledger-0", "labels": {"app": "ledger"}, "ownerReferences": [owner]},
        "spec": {"nodeName": "old"},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    with(pod, patch)
}

fn budget(patch: &Value) -> Value {
    let budget = json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"namespace": "pay", "name": "ledger-pdb"},
        "spec": {"selector": {"matchLabels": {"app": "ledger"}}},
        "status": {"expectedPods": 1, "desiredHealthy": 1, "currentHealthy": 1},
    });
    with(budget, patch)
}

fn assess(minutes: i64, objects: &[Value]) -> Cluster {
    let unrelated = [budget(&json!({"metadata": {"namespace": "elsewhere"}}))];
    testing::assess(&testing::load(&[&cluster(minutes), objects, &unrelated].concat()), now()).remove(0)
}

#[test]
fn the_first_reason_names_what_holds_the_drain() {
    let (plain, full) = (pod(&json!({})), budget(&json!({})));
    let deleted = |minutes, finalizers: Value| {
        pod(&json!({"metadata": {"deletionTimestamp": minutes_ago(minutes), "finalizers": finalizers}}))
    };
    let owned = |kind: &str, name: &str| {
        let owners = json!([{"kind": kind, "name": name, "controller": true}]);
        pod(&json!({"metadata": {"ownerReferences": owners, "labels": {"pod-template-hash": "6d4c"}}}))
    };
    let crashing = pod(&json!({
        "metadata": {"name": "ledger-1"},
        "spec": {"nodeName": "new"},
        "status": {"conditions": [], "containerStatuses": [{"state": {"waiting": {"reason": "CrashLoopBackOff"}}}]},
    }));
    let failure =
        json!({"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed", "message": "no scale"});
    let uncounted = budget(&json!({"metadata": {"generation": 1}, "status": {"conditions": [failure]}}));
    let mirror = pod(&json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "a"}}}));
    for (objects, code, object, phrase) in [
        (
            vec![plain.clone(), full.clone()],
            "drain-blocked",
            "PodDisruptionBudget/ledger-pdb",
            "pod pay/ledger-0 (StatefulSet ledger) is held by budget ledger-pdb, which needs 1 healthy pod and has 1, so it never",
        ),
        (
            vec![owned("ReplicaSet", "web-6d4c"), full.clone()],
            "drain-blocked",
            "PodDisruptionBudget/ledger-pdb",
            "(Deployment web)",
        ),
        (
            vec![plain.clone(), crashing, budget(&json!({"status": {"expectedPods": 2}}))],
            "drain-blocked",
            "PodDisruptionBudget/ledger-pdb",
            "has 1; ledger-1 is not ready: CrashLoopBackOff",
        ),
        (
            vec![plain.clone(), full.clone(), budget(&json!({"metadata": {"name": "all"}}))],
            "drain-blocked",
            "PodDisruptionBudget/all",
            "select it: all, ledger-pdb",
        ),
        (
            vec![plain.clone(), uncounted],
            "drain-blocked",
            "PodDisruptionBudget/ledger-pdb",
            "cannot be counted: no scale",
        ),
        (vec![deleted(2, json!(["backup/flush"]))], "drain-held", "Pod/ledger-0", "held by finalizer backup/flush"),
        (vec![deleted(2, json!([]))], "drain-held", "Pod/ledger-0", "its kubelet has not stopped it"),
        (
            vec![deleted(-60, json!(["backup/flush"]))],
            "draining",
            "Pod/ledger-0",
            "grace period until 2026-03-02T11:00:00Z",
        ),
        (vec![owned("DaemonSet", "logs"), full.clone()], "draining", "Node/old", "old"),
        (vec![mirror, full], "draining", "Node/old", "old"),
        (vec![plain.clone(), budget(&json!({"metadata": {"namespace": "other"}}))], "draining", "Node/old", "old"),
        (vec![plain, budget(&json!({"status": {"disruptionsAllowed": 1}}))], "draining", "Node/old", "old"),
    ] {
        let cluster = assess(5, &objects);
        let (why, pool) = (cluster.why().unwrap(), cluster.slowest_pool().unwrap());
        assert_eq!((why.code.as_str(), why.object.as_deref()), (code, Some(object)), "{phrase}");
        assert!(why.message.contains(phrase), "no `{phrase}` in `{}`", why.message);
        assert_eq!(pool.is_blocked(), code != "draining", "{phrase}");
        assert_eq!(pool.machines.iter().any(|it| it.activity == Activity::Blocked), code != "draining", "{phrase}");
        assert_eq!(cluster.reasons.iter().filter(|it| it.code.starts_with("drain")).count(), 1, "{phrase}");
    }
}

#[test]
fn a_refusal_is_routine_for_a_minute_after_the_drain_began_and_the_budget_ran_out() {
    for (drain, ran_out, want) in [(0, 9, Level::Info), (9, 0, Level::Info), (1, 1, Level::Blocker)] {
        let condition =
            json!({"type": "DisruptionAllowed", "status": "False", "lastTransitionTime": minutes_ago(ran_out)});
        let cluster = assess(drain, &[pod(&json!({})), budget(&json!({"status": {"conditions": [condition]}}))]);
        let why = cluster.why().unwrap();
        assert_eq!(
            (why.summary.as_str(), why.level),
            ("Budget ledger-pdb holds pod ledger-0", want),
            "{drain} {ran_out}"
        );
    }
}

#[test]
fn each_drainer_has_rules_of_its_own() {
    let cluster_api = |is_node_unreachable| Drainer::ClusterApi { is_node_unreachable };
    let label = |value: &str| json!({"metadata": {"labels": {"cluster.x-k8s.io/drain": value}}});
    let annotated = |value: &str| json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": value}}, "status": {"startTime": minutes_ago(20)}});
    let deleted = json!({"metadata": {"deletionTimestamp": minutes_ago(9)}});
    let budget = serde_json::from_value(budget(&json!({}))).unwrap();
    for (drainer, patch, want) in [
        (cluster_api(false), label("Skip"), "None"),
        (Drainer::Other, label("skip"), "Some(Refused"),
        (cluster_api(false), label("wait-completed"), "Some(WaitCompleted"),
        (cluster_api(true), deleted.clone(), "None"),
        (cluster_api(false), deleted, "Some(Kubelet"),
        (Drainer::Karpenter, annotated("true"), "Some(DoNotDisrupt"),
        (Drainer::Karpenter, annotated("30m"), "Some(DoNotDisrupt"),
        (Drainer::Karpenter, annotated("10m"), "Some(Refused"),
        (Drainer::Other, annotated("true"), "Some(Refused"),
    ] {
        let pod: Pod = serde_json::from_value(pod(&patch)).unwrap();
        let found = format!("{:?}", hold::of(&pod, &[&budget], drainer, &Now::new(now())));
        assert!(found.starts_with(want), "{drainer:?} with {patch}: {found}");
    }
}

#[test]
fn a_workload_cluster_makes_cluster_apis_own_report_precise() {
    let mut demo = Demo::new(now());
    let sources = demo.sources().into_iter().map(|source| (source.clone(), demo.advance(&source.name, now())));
    let snapshot = engine::assess_once(sources.collect(), STALL_AFTER, now());
    let pay = snapshot.clusters().iter().find(|cluster| cluster.id.name == "pay").unwrap();
    let why = pay.why().unwrap();
    assert!(pay.blocked && why.summary.starts_with("Budget ledger holds pod ledger-"), "{why:?}");
    assert!(
        why.message.contains("ledger-3 is not ready: CrashLoopBackOff") && why.message.ends_with("1 other Node"),
        "{why:?}"
    );
    assert_eq!(why.object_ref.as_ref().unwrap().source.as_deref(), Some("pay"));
    assert_eq!(pay.reasons.iter().filter(|reason| reason.code == why.code).count(), 1);
}

#[test]
fn each_folder_of_a_dump_has_its_own_pods() {
    let dump = tempfile::tempdir().unwrap();
    let (nodes, pod, budget) = (&cluster(5)[..2], [pod(&json!({}))], [budget(&json!({}))]);
    for (path, objects) in [
        ("a/nodes", nodes),
        ("a/pods", &pod),
        ("a/budgets", &budget),
        ("a/again", &budget),
        ("ab/nodes", nodes),
        ("ab/pods", &pod),
    ] {
        let path = dump.path().join(path).with_extension("json");
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, format!("{}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects}))).unwrap();
    }
    let input = file::read(&[dump.path().to_owned()], &mut |_| {}).unwrap().remove(0);
    assert!(!input.source.partial, "{:?}", input.source);
    let Content::Objects(objects) = input.content else { panic!() };
    let events = objects.into_iter().map(|(list_key, object)| Event::Apply(list_key, object)).collect();
    let snapshot = engine::assess_once(vec![(input.source, events)], STALL_AFTER, now());
    let rows: Vec<_> = snapshot.clusters().iter().map(|it| (it.id.name.as_str(), it.blocked)).collect();
    assert_eq!(rows, [("a", true), ("ab", false)]);
    assert_eq!(snapshot.clusters()[0].why().unwrap().summary, "Budget ledger-pdb holds pod ledger-0");
}

/// An engine whose only source is live, and answers queries when told to.
struct Live(Engine, watch::Receiver<BTreeMap<QueryId, Query>>);

impl Live {
    fn new() -> Self {
        let source = Source { name: "lab".into(), state: SourceState::Live, ..Source::default() };
        let engine = Engine::new(vec![source], STALL_AFTER);
        let wanted = engine.wanted_queries();
        let mut live = Self(engine, wanted);
        live.put(&cluster(5));
        live
    }

    fn put(&mut self, objects: &[Value]) {
        for (list_key, object) in objects.iter().flat_map(testing::decode) {
            self.0.apply(SourceId(0), Event::Apply(list_key, object), now());
        }
        self.0.flush(now());
    }

    fn wanted(&self) -> Vec<String> {
        let wanted = self.1.borrow();
        wanted.values().map(|it| format!("{} {}{}", it.kind.plural, it.field_selector, it.label_selector)).collect()
    }

    /// Answers the query at `index` of [`Self::wanted`], and returns how many rows changed.
    fn answer(&mut self, index: usize, event: QueryEvent) -> usize {
        let id = *self.1.borrow().keys().nth(index).unwrap();
        self.0.apply(SourceId(0), Event::Query(id, event), now());
        self.0.flush(now()).clusters.len()
    }

    fn cluster(&self) -> &Cluster {
        &self.0.snapshot().clusters()[0]
    }
}

fn list_of(object: &Value) -> QueryEvent {
    QueryEvent::Listed(testing::decode(object).into_iter().map(|(_, object)| object).collect())
}

#[test]
fn queries_run_only_while_a_drain_needs_them() {
    let mut live = Live::new();
    assert_eq!(live.wanted(), ["pods spec.nodeName=old", "poddisruptionbudgets "]);
    assert_eq!(live.answer(0, list_of(&pod(&json!({})))), 0);
    assert!(live.0.snapshot().awaits_answers);
    assert_eq!(live.answer(1, list_of(&budget(&json!({"status": {"expectedPods": 2}})))), 1);
    assert_eq!(live.wanted()[2..], ["pods app=ledger"]);
    live.answer(2, list_of(&pod(&json!({}))));
    assert!(live.cluster().blocked && !live.0.snapshot().awaits_answers);
    assert!(live.0.snapshot().alerts.is_empty(), "it was blocked before the start");

    let open = budget(&json!({"status": {"disruptionsAllowed": 1}})).to_string();
    live.answer(1, QueryEvent::Apply(BUDGETS.decode(open.as_bytes()).unwrap()));
    assert_eq!((live.cluster().blocked, live.wanted().len()), (false, 2));
    live.put(&[with(cluster(5).remove(0), &json!({"spec": null}))]);
    assert!(live.wanted().is_empty());
}

#[test]
fn pods_that_may_not_be_read_only_add_a_note() {
    let mut live = Live::new();
    let before = live.cluster().clone();
    live.answer(0, QueryEvent::Failed(format!("forbidden to list {}", PODS.plural).into()));
    let mut after = live.cluster().clone();
    let note = after.reasons.pop().unwrap();
    assert_eq!(note.message, "cannot tell which pod holds the drain: forbidden to list pods");
    assert_eq!(after, before);
}
