//! Tests each reason code, and the similar cases that must not give it.

use serde_json::json;

use super::fixture::{Fixture, annotated, asks_for, bumped, deferred, hosted, queued, reason_tests, rolling, steady};
use crate::model::Level;
use crate::platform::cluster_api::codes;

use crate::platform::testing::minutes_ago;

const BUDGET: &str = "Deleting True DrainingNode Drain not completed yet:\n* Pod web/slow-0: still terminating\n\
    * Pods shop/cart-0, shop/cart-1: cannot evict pod as it would violate the pod's disruption budget. \
    The disruption budget cart needs 2 healthy pods and has 2 currently";

fn leaving(condition: &str) -> Fixture {
    rolling().deleting("w-1", 5).has("w-1", condition)
}

reason_tests! {
    codes::ALL, steady(),
    deleting: steady().deleting("md", 1) => "(pool md)",
    terminal_failure: steady().failed("cp") => "out of quota (KubeadmControlPlane cp)",
    topology_failed: steady().has("tea", "TopologyReconciled False ReconcileFailed no such class") => "no such class",
    machine_failed: steady().failed("w-1") => "out of quota (pool md, Machine w-1)",
    drain_blocked: leaving(BUDGET) => "pods shop/cart-0, shop/cart-1, budget cart (pool md, Machine w-1): Drain not",
    hook_blocking: queued().has("tea", "TopologyReconciled False ClusterUpgrading hooks are blocking: dump") => "dump",
    kubelet_mismatch: steady().kubelet("w-1", "v1.33.1") => "kubelet is 1.33.1, not 1.33.2",
    machine_provisioning: steady().created("w-1", 2).status("w-1", &json!({"nodeRef": null})) => "1 machine provisioning",
    machine_not_ready: steady().has("w-1", "NodeHealthy Unknown NodeDown kubelet stopped") => "kubelet stopped",
    controller_error: steady().has("cp", "CertificatesAvailable False Expired the CA is old") => "the CA is old",
    scaling_blocked: bumped().has("set", "ScalingUp True ScalingUp scaling is blocked by skew") => "by skew",
    remediating: steady().has("w-2", "HealthCheckSucceeded False UnhealthyNode disk full") => "w-2): disk full",
    creating: steady().status("cp", &json!({"initialized": false})) => "not up yet",
    draining: leaving("DrainingSucceeded False Draining evicting pods") => "Machine w-1): evicting pods",
    volume_detach: leaving("Deleting True WaitingForVolumeDetach pv-7 is attached") => "pv-7",
    delete_hook: leaving("PreTerminateDeleteHookSucceeded False WaitingExternalHook") => "WaitingExternalHook",
    machine_deleting: leaving("Deleting True WaitingForInfrastructureDeletion") => "1 machine being deleted",
    in_place_updating: steady().kubelet("w-1", "v1.33.1").has("w-1", "Updating True") => "Machine w-1",
    paused: steady().with("md", &annotated("cluster.x-k8s.io/paused")) => "cluster.x-k8s.io/paused (pool md)",
    upgrade_deferred: deferred() => "defer-upgrade on main",
    on_delete: bumped().spec("md", &json!({"strategy": {"type": "OnDelete"}})) => "somebody deletes",
    version_outdated: rolling() => "2 machines still on 1.33.2 (pool md, Machine w-1 and 1 more)",
    spec_outdated: steady().has("cp-1", "UpToDate False NotUpToDate its template changed") => "its template changed",
    rolling_out: steady().has("md", "RollingOut True RollingOut one is left") => "one is left (pool md)",
    status_stale: steady().stale("md") => "(pool md)",
    upgrade_queued: queued() => "1.33.2",
    rollout_scheduled: steady().spec("md", &json!({"rolloutAfter": minutes_ago(-60)})) => "2026-03-02T11:00:00Z",
    upgrade_scheduled: steady().scheduled("05 Mar 26 08:00 UTC") => "release 31.0.0 is scheduled for 05 Mar 26 08:00 UTC",
    scaling: steady().spec("md", &json!({"replicas": 5})) => "from 2 to 5 machines",
    not_visible: steady().without(&["cp"]) => "(pool cp)",
    version_unknown: hosted("v1.33.2", None) => "(pool cp)",
    version_skew: steady().with("md", &asks_for("v1.34.0")) => "1.34.0 are not supported under 1.33.2",
    workers_behind: steady().with("md", &asks_for("v1.32.6")) => "left on 1.32.6",
}

#[test]
#[rustfmt::skip]
fn a_near_miss_gives_no_code() {
    let blocked = || steady().has("cp", "ScalingDown True ScalingDown scaling down is blocked by etcd");
    let eks = hosted("v1.33.0", Some("v1.33.5-eks-abc")).and_machine_pool(&json!([])).with("mp", &asks_for("v1.33.0"));
    for (case, fixture, code) in [
        ("a blocked drain", leaving(BUDGET), "draining"),
        ("the new style wins", leaving("Deleting True DeletingNode").has("w-1", "DrainingSucceeded False"), "draining"),
        ("a hook on a Machine that stays", steady().has("w-1", "PreDrainDeleteHookSucceeded False"), "delete-hook"),
        ("a failed Machine that is leaving", rolling().failed("w-1").deleting("w-1", 1), "machine-failed"),
        ("a recovered Machine", steady().failed("w-1").has("w-1", "Ready True").has("w-1", "NodeHealthy True"), "machine-failed"),
        ("a control plane with a young Machine", blocked().created("cp-1", 9), "scaling-blocked"),
        ("a control plane with one leaving", blocked().deleting("cp-1", 60), "scaling-blocked"),
        ("not scaling", steady().has("md", "ScalingUp False NotScalingUp it is blocked if needed"), "scaling-blocked"),
        ("an update in place", steady().kubelet("w-1", "v1.33.1").has("w-1", "Updating True"), "kubelet-mismatch"),
        ("a vendor's suffix", steady().has("w-1", "UpToDate False Updating"), "spec-outdated"),
        ("an old version", rolling(), "spec-outdated"),
        ("a surge", rolling(), "scaling"),
        ("a deferred pool", deferred(), "upgrade-queued"),
        ("OnDelete at rest", steady().spec("md", &json!({"strategy": {"type": "OnDelete"}})), "on-delete"),
        ("a service ahead of its spec", hosted("v1.32.6", Some("v1.33.2")), "version-outdated"),
        ("a patch that EKS picked", eks, "workers-behind"),
    ] {
        assert_eq!(fixture.reason(code), None, "{case}");
    }
    assert!(blocked().created("cp-1", 10).reason("scaling-blocked").is_some());
}

#[test]
fn a_cluster_has_each_code_once_and_in_order() {
    let fixture = leaving(BUDGET).paused("tea").paused("md").stale("md").stale("cp");
    let codes: Vec<_> = fixture.verdict().reasons.into_iter().map(|reason| reason.code).collect();
    assert_eq!(codes, ["drain-blocked", "paused", "version-outdated", "status-stale"]);
    assert!(fixture.reason("status-stale").unwrap().message.ends_with("(pool cp); likewise 1 other pool"));
}

#[test]
fn a_harmless_reason_has_a_lower_level() {
    let level = |fixture: Fixture, code| fixture.reason(code).unwrap().level;
    assert_eq!(level(steady().failed("tea"), "terminal-failure"), Level::Blocker);
    let recovered = steady().failed("tea").has("tea", "InfrastructureReady True");
    assert_eq!(level(recovered, "terminal-failure"), Level::Warning);
    assert_eq!(level(rolling().has("w-3", "Ready False"), "machine-not-ready"), Level::Warning);
    assert_eq!(level(rolling().has("w-3", "Ready False").created("w-3", 2), "machine-not-ready"), Level::Info);
}

#[test]
fn a_schedule_changes_no_version_of_a_plain_cluster() {
    let cluster = steady().scheduled("05 Mar 26 08:00 UTC").verdict();
    let texts = [cluster.target_version, cluster.release, cluster.schedule.unwrap().version].map(Option::unwrap);
    assert_eq!(texts, ["1.33.2", "30.0.0", "31.0.0"]);
    assert_eq!((cluster.state.as_str(), cluster.actions.maintain.available), ("pending", true));
}
