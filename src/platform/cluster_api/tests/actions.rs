//! Tests what each action writes, and when it is refused.

use serde_json::{Value, json};

use super::fixture::{
    Fixture, V1BETA1, annotated, asks_for, bumped, core, deferred, hosted, managed, queued, rolling, steady,
};
use crate::model::{Patch, Plan, Text, Verb};
use crate::platform::cluster_api::kinds::{HEALTH_CHECKS, MACHINES};
use crate::platform::cluster_api::objects::{PAUSED, REMEDIATE};
use crate::platform::cluster_api::schedule::TARGET_TIME;
use crate::platform::cluster_api::topology::{DEFER, HOLD};
use crate::platform::testing::{minutes_ago, now};

fn assert_refused<const N: usize>(verb: Verb, cases: [(Fixture, Option<&str>, &str); N]) {
    for (fixture, target, words) in cases {
        let refusal = fixture.plan(verb, target).expect_err(words);
        assert!(refusal.0.contains(words), "{refusal}, not: {words}");
    }
}

fn mentions(texts: &[Text], words: &str) -> bool {
    texts.iter().any(|text| text.contains(words))
}

fn released(entries: &Value) -> (Plan, Value) {
    let fixture = queued().entries(entries);
    let plan = fixture.plan(Verb::Maintain, Some("md")).unwrap();
    let after = fixture.apply(&plan);
    assert_eq!(after.reason("upgrade-deferred"), None);
    (plan, after.get("tea").unwrap()["spec"]["topology"]["workers"]["machineDeployments"].clone())
}

#[test]
fn release_removes_what_defers_and_leaves_no_empty_map() {
    for (metadata, left) in [
        (json!({"annotations": {DEFER: "", HOLD: ""}}), json!(null)),
        (json!({"annotations": {DEFER: ""}, "labels": {"a": "b"}}), json!({"labels": {"a": "b"}})),
        (json!({"annotations": {DEFER: "", HOLD: "", "a": "b"}}), json!({"annotations": {"a": "b"}})),
    ] {
        assert_eq!(released(&json!([{"name": "main", "metadata": metadata}])).1[0]["metadata"], left);
    }
    let path = "/spec/topology/workers/machineDeployments/0";
    let steps = vec![
        json!({"op": "test", "path": format!("{path}/name"), "value": "main"}),
        json!({"op": "remove", "path": format!("{path}/metadata")}),
    ];
    let by_entry = deferred().plan(Verb::Maintain, Some("main")).unwrap();
    assert_eq!((by_entry.patch, by_entry.request.target.unwrap()), (Patch::Json(steps), "md".into()));
}

#[test]
fn releasing_a_hold_names_the_other_entries_that_it_frees() {
    let entry = |name: &str, key: &str| json!({"name": name, "metadata": {"annotations": {key: ""}}});
    let plain = |name| json!({"name": name});
    let (plan, after) = released(&json!([
        plain("free"),
        entry("a", HOLD),
        entry("own", DEFER),
        plain("main"),
        plain("b"),
        entry("later", HOLD),
        plain("c"),
    ]));
    assert!(mentions(&plan.warnings, "also frees a, b."), "{:?}", plan.warnings);
    assert_eq!([&after[1], &after[2], &after[5]], [&plain("a"), &entry("own", DEFER), &entry("later", HOLD)]);
}

#[test]
fn roll_sets_the_field_of_the_api_version_that_was_read() {
    let at = now();
    for (pool, version, spec, has_fallback) in [
        ("md", "cluster.x-k8s.io/v1beta2", json!({"rollout": {"after": at}}), false),
        ("md", V1BETA1, json!({"rolloutAfter": at}), true),
        ("cp", "controlplane.cluster.x-k8s.io/v1beta1", json!({"rolloutAfter": at}), false),
        ("cp", "controlplane.cluster.x-k8s.io/v1alpha3", json!({"upgradeAfter": at}), false),
    ] {
        let fixture = managed("v1.33.2").with(pool, &json!({"apiVersion": version}));
        let plan = fixture.plan(Verb::Maintain, Some(pool)).unwrap();
        assert_eq!((&plan.patch, plan.fallback.is_some()), (&Patch::Merge(json!({"spec": spec})), has_fallback));
        let second = plan.fallback.clone().map(|fallback| Plan { patch: fallback.patch, ..plan.clone() });
        for plan in second.into_iter().chain([plan]) {
            assert_eq!(fixture.apply(&plan).pool(pool).updated, Some(0), "{version}");
        }
    }
}

#[test]
fn roll_replaces_a_time_that_the_topology_sets() {
    let rollout = json!({"after": minutes_ago(900_000)});
    let fixture = managed("v1.33.2").entries(&json!([{"name": "main", "rollout": rollout}]));
    let fixture = fixture.spec("tea", &json!({"topology": {"controlPlane": {"rollout": rollout}}}));
    for (pool, place) in [("md", "workers/machineDeployments/0"), ("cp", "controlPlane")] {
        let after = fixture.apply(&fixture.plan(Verb::Maintain, Some(pool)).unwrap());
        let written = after.get("tea").unwrap().pointer(&format!("/spec/topology/{place}/rollout/after"));
        assert_eq!(written, Some(&json!(now())));
    }
    let unmanaged = fixture.entries(&json!([])).plan(Verb::Maintain, Some("md")).unwrap();
    assert_eq!(unmanaged.target.object.name, "md", "the control plane's time is not its own");
}

#[test]
fn rolling_a_control_plane_warns_of_room_and_etcd() {
    let plan = |fixture: Fixture| fixture.plan(Verb::Maintain, Some("cp")).unwrap();
    let single = plan(steady().without(&["cp-2"]).spec("cp", &json!({"replicas": 1})));
    assert!(mentions(&single.warnings, "etcd") && mentions(&single.warnings, "endpoint"));
    assert!(mentions(&single.effects, "room"));
    let no_surge = plan(steady().spec("cp", &json!({"rolloutStrategy": {"rollingUpdate": {"maxSurge": 0}}})));
    assert!(!mentions(&no_surge.warnings, "etcd") && !mentions(&no_surge.effects, "room"));
}

#[test]
#[rustfmt::skip]
fn maintain_is_refused() {
    let left_on = |version| {
        let fixture = steady().with("md", &asks_for(version)).with("set", &asks_for(version));
        fixture.running("w-1", version).running("w-2", version)
    };
    let kubeadm = json!({"template": {"spec": {"bootstrap": {"configRef": {"kind": "KubeadmConfigTemplate"}}}}});
    let empty =
        steady().without(&["w-1", "w-2"]).with("md", &json!({"spec": {"replicas": 0}, "status": {"replicas": 0}}));
    for fixture in [left_on("v1.32.6"), steady().spec("md", &kubeadm).spec("set", &kubeadm)] {
        assert!(fixture.plan(Verb::Maintain, Some("md")).is_ok());
    }
    assert_refused(Verb::Maintain, [
        (steady(), None, "one pool: cp, md"),
        (deferred(), None, "one pool: md"),
        (steady(), Some("gpu"), "no pool gpu; it has cp, md"),
        (deferred().paused("tea"), Some("md"), "cluster is paused"),
        (steady().deleting("tea", 1), Some("md"), "being deleted"),
        (steady().status("cp", &json!({"initialized": false})), Some("md"), "being created"),
        (rolling(), Some("cp"), "an upgrade is running, and no pool is deferred"),
        (deferred(), Some("cp"), "is not deferred"),
        (bumped(), None, "while the cluster is pending"),
        (hosted("v1.33.2", Some("v1.33.2")), Some("cp"), "no rollout time"),
        (steady().has("w-1", "Ready False"), Some("md"), "not complete"),
        (steady().paused("md"), Some("md"), "pool md is paused"),
        (empty, Some("md"), "no machines"),
        (steady().spec("md", &json!({"strategy": {"type": "OnDelete"}})), Some("md"), "OnDelete"),
        (left_on("v1.29.0"), Some("md"), "version skew"),
        (left_on("v1.32.6").spec("md", &kubeadm).spec("set", &kubeadm), Some("md"), "control plane's minor"),
    ]);
}

#[test]
fn without_a_pool_maintain_only_brings_a_schedule_forward() {
    let plan = steady().scheduled("03 Mar 26 08:00 UTC").plan(Verb::Maintain, None).unwrap();
    assert_eq!(plan.patch, Patch::Merge(json!({"metadata": {"annotations": {TARGET_TIME: "02 Mar 26 10:17 UTC"}}})));
    assert_refused(Verb::Maintain, [(deferred().scheduled("03 Mar 26 08:00 UTC"), None, "replaces machines")]);
}

#[test]
fn pools_of_one_name_are_told_apart_by_kind() {
    let fixture = steady().and(core("MachineDeployment", "cp", &json!({"status": {"observedGeneration": 1}})));
    assert_refused(Verb::Maintain, [(fixture.clone(), Some("cp"), "KubeadmControlPlane/cp, MachineDeployment/cp")]);
    let plan = fixture.plan(Verb::Maintain, Some("KubeadmControlPlane/cp")).unwrap();
    assert_eq!(plan.target.object.kind, "KubeadmControlPlane");
}

#[test]
fn a_pool_is_found_by_its_short_name_unless_another_has_that_name() {
    let empty = json!({"status": {"observedGeneration": 1, "replicas": 0}});
    let beside = |name| steady().and(core("MachineDeployment", name, &empty)).with(name, &asks_for("v1.33.2"));
    assert_refused(Verb::Maintain, [(beside("tea-gpu"), Some("gpu"), "pool tea-gpu asks for no machines")]);
    assert_eq!(beside("tea-md").plan(Verb::Maintain, Some("md")).unwrap().target.object.name, "md");
}

#[test]
fn remediate_annotates_the_machine_and_says_that_this_stays() {
    let fixture = rolling().failed("w-3").created("w-3", 1);
    let plan = fixture.plan(Verb::Retry, Some("w-3")).unwrap();
    assert_eq!((plan.target.object.name.as_str(), &plan.patch), ("w-3", &Patch::Merge(annotated(REMEDIATE))));
    assert!(mentions(&plan.warnings, "annotation stays") && mentions(&plan.effects, "out of quota"));
    assert_eq!(fixture.verdict().actions.retry.why, "remediate Machine w-3 of pool md");

    let external = fixture.spec("check", &json!({"remediationTemplate": {"kind": "Reboot", "name": "bmc"}}));
    assert!(mentions(&external.plan(Verb::Retry, Some("w-3")).unwrap().effects, "by Reboot bmc"));
    assert!(steady().has("cp-1", "Ready False").created("cp-1", 10).plan(Verb::Retry, Some("cp-1")).is_ok());
}

#[test]
#[rustfmt::skip]
fn retry_is_refused() {
    let unready = || steady().has("w-1", "Ready False").has("cp-1", "Ready False");
    let (worker, server) = (Some("w-1"), Some("cp-1"));
    let elsewhere = json!({"selector": {"matchExpressions": [{"key": "gpu", "operator": "Exists"}]}});
    assert_refused(Verb::Retry, [
        (unready(), None, "one machine: cp-1, w-1"),
        (steady(), None, "no machine needs replacing"),
        (unready().hiding(&MACHINES), None, "cannot tell what it would do"),
        (unready(), Some("w-9"), "no Machine w-9"),
        (unready().paused("tea"), worker, "cluster is paused"),
        (unready().with("w-1", &json!({"apiVersion": V1BETA1})), worker, "too old"),
        (unready().deleting("w-1", 1), worker, "being deleted"),
        (steady(), worker, "is ready"),
        (unready().created("w-1", 9), worker, "under 10 minutes"),
        (unready().has("w-1", "Updating True"), worker, "in place"),
        (unready().has("w-1", "HealthCheckSucceeded False"), worker, "already been found"),
        (unready().has("w-1", "NodeHealthy Unknown ConnectionDown"), worker, "cannot see its node"),
        (unready().with("w-1", &annotated(REMEDIATE)), worker, "already marked"),
        (unready().with("w-1", &annotated("cluster.x-k8s.io/skip-remediation")), worker, "skip-remediation"),
        (unready().with("w-1", &annotated(PAUSED)), worker, "w-1 is paused"),
        (unready().paused("md"), worker, "paused pool"),
        (rolling().failed("w-1"), worker, "old spec"),
        (unready().without(&["cp-2"]), server, "only one"),
        (managed("v1.34.0").failed("cp-1"), server, "waits for its next version"),
        (unready().without(&["md", "set"]), worker, "no owner"),
        (unready().without(&["check"]), worker, "no MachineHealthCheck"),
        (unready().spec("check", &elsewhere), worker, "no MachineHealthCheck"),
        (unready().with("check", &annotated(PAUSED)), worker, "check, which is paused"),
        (unready().has("check", "RemediationAllowed False TooManyUnhealthy"), worker, "TooManyUnhealthy"),
        (unready().hiding(&HEALTH_CHECKS), worker, "cannot tell what it would do"),
    ]);
}

#[test]
fn pause_and_resume_write_what_each_controller_reads() {
    let (pause, resume) = (json!({"spec": {"paused": true}}), json!({"spec": {"paused": false}}));
    let annotation = |value: Value| json!({"metadata": {"annotations": {PAUSED: value}}});
    for (target, pausing, resuming) in [
        (None, &pause, &resume),
        (Some("md"), &pause, &resume),
        (Some("cp"), &annotation(json!("true")), &annotation(json!(null))),
    ] {
        let plan = rolling().plan(Verb::Pause, target).unwrap();
        assert_eq!(plan.patch, Patch::Merge(pausing.clone()));
        let plan = rolling().apply(&plan).plan(Verb::Resume, target).unwrap();
        assert_eq!(plan.patch, Patch::Merge(resuming.clone()));
        assert_eq!(mentions(&plan.warnings, "clusterctl move"), target.is_none());
    }
    assert!(steady().hiding(&MACHINES).plan(Verb::Pause, None).is_ok());
    let by_annotation = steady().with("tea", &annotated(PAUSED));
    assert_eq!(by_annotation.plan(Verb::Pause, None).unwrap().patch, Patch::Merge(pause));
    assert!(!by_annotation.apply(&by_annotation.plan(Verb::Resume, None).unwrap()).verdict().paused);
}

#[test]
fn what_would_change_nothing_is_refused() {
    assert_refused(Verb::Pause, [(steady().paused("tea"), None, "already paused")]);
    assert_refused(Verb::Pause, [(hosted("v1.33.2", None), Some("cp"), "cannot be paused")]);
    assert_refused(Verb::Resume, [(steady(), Some("md"), "pool md is not paused")]);
    assert_refused(Verb::Reconcile, [(steady(), None, "by itself")]);
}

#[test]
fn a_failure_is_not_final_once_each_failed_machine_is_marked() {
    let fixture = rolling().failed("w-3");
    assert!(!fixture.verdict().retry_pending);
    let marked = fixture.apply(&fixture.plan(Verb::Retry, Some("w-3")).unwrap()).verdict();
    assert_eq!((marked.state, marked.retry_pending), (crate::model::State::Failed, true));
}

#[test]
fn a_pause_has_only_its_own_field_as_precondition() {
    let preconditions = |target| rolling().plan(Verb::Pause, target).unwrap().preconditions;
    assert_eq!(preconditions(None), ["/spec/paused"]);
    assert_eq!(preconditions(Some("md")), ["/spec/paused"]);
    assert_eq!(preconditions(Some("cp")), ["/metadata/annotations/cluster.x-k8s.io~1paused"]);
}
