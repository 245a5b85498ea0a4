//! Tests what proves that a cluster is done, and when creations and rollouts begin and end.

use serde_json::{Value, json};

use super::fixture::{Fixture, V1BETA1, asks_for, bumped, hosted, managed, object, queued, rolling, steady};
use crate::model::State::{self, Creating, Pending, Unknown, UpToDate, Upgrading};
use crate::platform::testing::minutes_ago;

fn assert_states<const N: usize>(cases: [(&str, Fixture, State); N]) {
    for (case, fixture, want) in cases {
        let cluster = fixture.verdict();
        assert_eq!(cluster.state, want, "{case}: {:?}", cluster.reasons);
    }
}

/// Replaces the control plane's object with one of another provider, and keeps its Machines.
fn provider(kind: &str, rest: &Value) -> Fixture {
    let fixture = steady().without(&["cp"]).and(object("controlplane.example.com/v1", kind, "cp", rest));
    fixture
        .spec("tea", &json!({"controlPlaneRef": {"apiGroup": "controlplane.example.com", "kind": kind}}))
        .status("cp", &json!({"initialized": true}))
}

/// Only the control plane asks for a version, and every kubelet runs 1.33.2.
fn rancher(asked: &str, applied: Option<&str>) -> Fixture {
    let rest = json!({"spec": {"kubernetesVersion": asked}, "status": {"appliedSpec": {"kubernetesVersion": applied}}});
    let no_version = json!({"template": {"spec": {"version": null}}});
    let fixture = provider("RKEControlPlane", &rest).spec("md", &no_version).spec("set", &no_version);
    ["cp-1", "cp-2", "w-1", "w-2"].iter().fold(fixture, |fixture, name| fixture.spec(name, &json!({"version": null})))
}

fn talos() -> Fixture {
    let status = json!({"version": "v1.33.2", "replicas": 2, "readyReplicas": 2, "observedGeneration": 1});
    provider("TalosControlPlane", &json!({"spec": {"version": "v1.33.2", "replicas": 2}, "status": status}))
}

fn hypershift(newest: &str) -> Fixture {
    let history = json!([{"state": newest, "version": "4.19.9"}, {"state": "Completed", "version": "4.18.22"}]);
    let releases = json!({"desired": {"version": "4.19.9", "image": "release:new"}, "history": history});
    let rest =
        json!({"spec": {"releaseImage": "release:new"}, "status": {"version": "4.19.9", "versionStatus": releases}});
    let fixture = provider("HostedControlPlane", &rest).without(&["cp-1", "cp-2"]);
    let fixture = fixture.with("md", &asks_for("4.19.9")).with("set", &asks_for("4.19.9"));
    ["w-1", "w-2"].iter().fold(fixture, |fixture, name| fixture.spec(name, &json!({"version": "4.19.9"})))
}

fn nodeless() -> Fixture {
    let fixture = talos().status("cp", &json!({"externalManagedControlPlane": true}));
    let no_node = json!({"nodeRef": null, "nodeInfo": null, "phase": "Provisioned"});
    ["cp-1", "cp-2"].iter().fold(fixture, |fixture, name| {
        fixture.status(name, &no_node).has(name, "NodeHealthy False NodeProvisioning Waiting for a node")
    })
}

fn gke(asked: &str) -> Fixture {
    hosted("", Some("1.33.2")).spec("cp", &json!({"version": null, "controlPlaneVersion": asked}))
}

fn release(label: &str, upgrading: &str) -> Fixture {
    let annotations = json!({
        "giantswarm.io/cluster-upgrading": upgrading,
        "giantswarm.io/last-known-cluster-upgrade-version": "33.1.0",
        "giantswarm.io/upgrade-start-time": minutes_ago(12),
    });
    let labels = json!({"release.giantswarm.io/version": label});
    steady().with("tea", &json!({"metadata": {"labels": labels, "annotations": annotations}}))
}

/// The Cluster was edited and its own controller has seen that. The topology controller is at `seen_by_topology`.
fn edited(seen_by_topology: i64) -> Fixture {
    let reconciled = json!({"type": "TopologyReconciled", "status": "True", "observedGeneration": seen_by_topology});
    managed("v1.33.2").stale("tea").status("tea", &json!({"observedGeneration": 2, "conditions": [reconciled]}))
}

/// Both old workers were removed `minutes` ago. `w-3` is ready, and `w-4`, which is `created` minutes old, has no node.
fn last_replacement(minutes: i64, created: i64) -> Fixture {
    let fixture = rolling().without(&["w-1", "w-2"]).created("set-2", minutes + 9).created("w-3", minutes + 9);
    fixture
        .has_since("w-3", "Ready True", minutes + 5)
        .status("set", &json!({"replicas": 0}))
        .has_since("set", "ScalingDown False NotScalingDown", minutes)
        .and_new_worker("w-4", "v1.33.3")
        .created("w-4", created)
        .status("w-4", &json!({"nodeRef": null, "nodeInfo": null}))
}

fn old_api(fixture: Fixture) -> Fixture {
    fixture.with("md", &json!({"apiVersion": V1BETA1}))
}

/// The control plane first answered 3 minutes ago, and `w-2` has no node.
fn coming_up() -> Fixture {
    steady().has_since("tea", "ControlPlaneInitialized True", 3).status("w-2", &json!({"nodeRef": null}))
}

/// Clusters that are not done, each in another way.
pub fn unfinished() -> Vec<(&'static str, Vec<Value>)> {
    let reported = |fixture: Fixture| {
        fixture.status("md", &json!({"replicas": 3, "upToDateReplicas": 1})).has("md", "RollingOut True")
    };
    let cases = [
        ("a surge", reported(rolling()).has("tea", "RollingOut True")),
        ("a surge in the old API", rolling().status("md", &json!({"replicas": 3, "updatedReplicas": 1}))),
        ("a pool that was just raised", bumped().stale("md")),
        ("a queued pool", queued()),
        ("a new topology version", managed("v1.34.0")),
        ("a topology edit", edited(1)),
        ("a wrong kubelet", steady().kubelet("w-1", "v1.32.6")),
        ("a hosted control plane", hosted("v1.33.2", Some("1.32"))),
        ("Rancher", rancher("v1.34.1", Some("v1.33.2"))),
        ("Talos", talos().has_since("cp", "MachinesSpecUpToDate False RollingUpdateInProgress", 9)),
        ("HyperShift", hypershift("Partial")),
        ("GKE", gke("v1.34.0")),
        ("a Giant Swarm release", release("33.1.0", "true")),
        ("a last replacement", last_replacement(60, 60)),
    ];
    cases.into_iter().map(|(case, fixture)| (case, fixture.objects)).collect()
}

#[test]
fn providers_that_depart_from_the_contract_are_done_only_with_proof() {
    let uncounted = steady().and_machine_pool(&json!(null)).status("mp", &json!({"upToDateReplicas": null}));
    let replacing = "MachinesSpecUpToDate False RollingUpdateInProgress";
    assert_states([
        ("Rancher at rest", rancher("v1.33.2", Some("v1.33.2")), UpToDate),
        ("Rancher, by its kubelets alone", rancher("v1.33.2", None), UpToDate),
        ("Rancher, asked for more", rancher("v1.34.1", Some("v1.33.2")), Upgrading),
        ("Rancher, one old kubelet", rancher("v1.33.2", Some("v1.33.2")).kubelet("w-1", "v1.32.9"), Upgrading),
        ("no target in view", rancher("", None).kubelet("w-1", "v1.32.9"), Unknown),
        ("Talos at rest", talos().has("cp", "MachinesSpecUpToDate True"), UpToDate),
        ("Talos replaces Machines", talos().has_since("cp", replacing, 9).created("cp-2", 8), Upgrading),
        ("Talos scales", talos().spec("cp", &json!({"replicas": 3})).has("cp", "Resized False ScalingUp"), UpToDate),
        ("HyperShift at rest", hypershift("Completed"), UpToDate),
        ("HyperShift, partial", hypershift("Partial"), Upgrading),
        ("HyperShift, a new image", hypershift("Completed").spec("cp", &json!({"releaseImage": "next"})), Pending),
        ("GKE at rest", gke("v1.33.2"), UpToDate),
        ("GKE is behind", gke("v1.34.0"), Upgrading),
        ("GKE reports an update", gke("v1.33.2").has("cp", "GKEControlPlaneUpdating True"), Upgrading),
        ("AKS reports an update", gke("v1.33.2").has("cp", "ManagedClusterRunning False Updating"), Upgrading),
        ("a bare Progressing", gke("v1.33.2").has("cp", "Progressing True NewReplicaSetAvailable"), UpToDate),
        ("a MachinePool has no counter of updated machines", uncounted, Unknown),
        ("k0s controllers have no Node", nodeless(), UpToDate),
        ("k0s upgraded in place", talos().spec("cp-1", &json!({"version": "v1.32.6"})), UpToDate),
        ("a release at rest", release("33.1.0", "false"), UpToDate),
        ("a release is asked for", release("33.2.0", "false"), Pending),
        ("a release keeps the version", release("33.1.0", "true"), Upgrading),
    ]);
}

#[test]
fn a_healthy_cluster_of_any_provider_has_no_reasons() {
    let quiet = hypershift("Completed").has("cp", "ClusterVersionRetrievedUpdates False NoChannel no channel is set");
    assert_eq!(quiet.pool("md").machines[0].version.clone().unwrap(), "4.19.9");
    for fixture in [quiet, nodeless(), rancher("v1.33.2", Some("v1.33.2"))] {
        assert_eq!(fixture.verdict().reasons, []);
    }
}

#[test]
fn anything_in_view_that_says_otherwise_rules_done_out() {
    let no_workers = || steady().without(&["md", "set", "w-1", "w-2"]);
    let manifest = json!({"status": null, "metadata": {"uid": null, "creationTimestamp": null}});
    let old_set = steady().and_set("old", "v1.32.6");
    let suffixed = steady().has("w-1", "UpToDate False Updating").has("md", "RollingOut True");
    assert_states([
        ("an unseen topology edit", edited(1), Pending),
        ("an unseen edit of a pool", steady().stale("md"), Pending),
        ("the control plane is down", steady().has("cp-1", "Ready Unknown").has("cp-2", "Ready False"), Unknown),
        ("a topology edit that was seen", edited(2), UpToDate),
        ("the Cluster reports a rollout", no_workers().has("tea", "RollingOut True"), Upgrading),
        ("a pool reports one", steady().has("md", "RollingOut True"), Upgrading),
        ("only a vendor's suffix", suffixed.has("tea", "RollingOut True"), UpToDate),
        ("an old MachineSet counts Machines", old_set, Upgrading),
        ("the counters tell of an old Machine", steady().status("md", &json!({"replicas": 3})), Upgrading),
        ("the control plane reports an old version", steady().status("cp", &json!({"version": "v1.32.6"})), Upgrading),
        ("a MachineSet has no MachineDeployment", steady().without(&["md", "w-1", "w-2"]), Unknown),
        ("a Machine has no status", steady().with("w-1", &json!({"status": null})), Unknown),
        ("the Cluster has no status", steady().with("tea", &json!({"status": null})), Unknown),
        ("manifests", steady().with("tea", &manifest).with("cp", &manifest), Unknown),
    ]);
}

#[test]
fn a_new_topology_entry_is_pending_and_not_invisible() {
    let fixture = edited(1).entries(&json!([{"name": "main"}, {"name": "gpu"}]));
    assert_eq!((fixture.verdict().state, fixture.reason("not-visible")), (Pending, None));
}

#[test]
fn a_rollout_ends_when_its_last_replacement_is_ready() {
    let rolled =
        || steady().has_since("cp", "RollingOut False", 60).created("cp-1", 70).has_since("cp-1", "Ready True", 65);
    let no_node = json!({"nodeRef": null, "nodeInfo": null});
    assert_states([
        ("the last replacement has no node", last_replacement(60, 60), Upgrading),
        ("it was itself replaced", last_replacement(60, 3), Upgrading),
        ("it has yet to be created", last_replacement(1, 0).without(&["w-4"]), Upgrading),
        ("the old MachineSet has been cleaned up", last_replacement(60, 3).without(&["set"]), UpToDate),
        ("an older release, which keeps it", old_api(last_replacement(60, 60)), Upgrading),
        ("later scaling on that release", old_api(last_replacement(60, 3)), UpToDate),
        ("a control plane with no surge", rolled().created("cp-2", 60).status("cp-2", &no_node), Upgrading),
        ("a later repair of it", rolled().created("cp-2", 3).status("cp-2", &no_node), UpToDate),
    ]);
}

#[test]
fn a_creation_ends_when_the_cluster_is_first_available() {
    let whole_topology =
        managed("v1.33.2").has_since("tea", "ControlPlaneInitialized True", 3).has_since("tea", "Available False", 6);
    let unavailable = |minutes| coming_up().has_since("tea", "Available False", minutes);
    assert_states([
        ("the Cluster has yet to say so", steady().has("tea", "ControlPlaneInitialized False"), Creating),
        ("workers are coming", unavailable(6), Creating),
        ("by a pool's condition", coming_up().has_since("md", "Available False", 6), Creating),
        ("every Machine is ready", unavailable(6).status("w-2", &json!({"nodeRef": {}})), Creating),
        ("every Machine of a topology is", whole_topology, UpToDate),
        ("it was available once", unavailable(1), UpToDate),
    ]);
}

#[test]
fn an_old_machine_that_failed_does_not_fail_the_rollout_that_removes_it() {
    let cluster = rolling().failed("w-1").verdict();
    assert_eq!((cluster.state, cluster.blocker()), (Upgrading, None));
}

#[test]
fn only_steps_forward_count_as_progress() {
    let coming = |fixture: Fixture, minutes| {
        let fixture = fixture.and_new_worker("w-4", "v1.33.3").created("w-4", minutes);
        fixture.status("w-4", &json!({"nodeRef": null}))
    };
    let one_went = |minutes| rolling().without(&["w-1"]).has_since("set", "ScalingDown False", minutes);
    for (case, fixture, minutes) in [
        ("a Machine is recreated in a loop", coming(rolling().without(&["w-3"]), 2), 20),
        ("the same, after an old one went", coming(one_went(12), 2), 12),
        ("the first Machine after an old one went", coming(one_went(3), 2), 2),
        ("a scale-down removes a new Machine", rolling().deleting("w-3", 2), 15),
        ("an old Machine leaves", rolling().deleting("w-1", 2), 2),
    ] {
        assert_eq!(fixture.verdict().last_progress, Some(minutes_ago(minutes)), "{case}");
    }
    let resumed = rolling().has_since("set", "Paused False", 4).verdict();
    assert_eq!((resumed.last_progress, resumed.idle_since), (Some(minutes_ago(15)), Some(minutes_ago(4))));
}
