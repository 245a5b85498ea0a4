//! Tests which reason comes first, including causes from conditions that no rule names.

use serde_json::{Value, json};

use super::fixture::{Fixture, deferred, hosted, queued, rolling, steady};
use crate::model::Level::{Blocker, Info, Warning};
use crate::platform::testing::minutes_ago;

const BUDGET: &str = "Deleting True DrainingNode * Pod shop/cart-0: it would violate the pod's disruption budget";

/// An old-style condition that is false.
fn failing(kind: &str, severity: &str, message: &str, minutes: i64) -> Value {
    let since = minutes_ago(minutes);
    json!({"type": kind, "status": "False", "severity": severity, "message": message, "lastTransitionTime": since})
}

/// Puts conditions into the list that v1beta2 does not show.
fn deprecated(fixture: Fixture, name: &str, conditions: &[Value]) -> Fixture {
    fixture.status(name, &json!({"deprecated": {"v1beta1": {"conditions": conditions}}}))
}

fn without_node(minutes: i64) -> Fixture {
    rolling().created("w-3", minutes).status("w-3", &json!({"nodeRef": null, "conditions": null}))
}

fn clone_fails(minutes: i64) -> Fixture {
    let conditions = [
        failing("Ready", "Warning", "1 of 2 completed", minutes),
        failing("NodeHealthy", "Warning", "Waiting for a node", minutes),
        failing("InfrastructureReady", "Warning", "the image is missing", minutes),
    ];
    deprecated(without_node(minutes), "w-3", &conditions)
}

#[test]
#[rustfmt::skip]
fn the_first_reason_is_the_real_cause() {
    let refusing =
        |minutes| hosted("v1.33.2", Some("v1.31.4")).has_since("cp", "Accepted False Denied skips a minor", minutes);
    let etcd = |minutes| [failing("EtcdClusterHealthy", "Error", "a member is lost", minutes)];
    let counting =
        [failing("MachinesSpecUpToDate", "Warning", "Rolling 2", 60), failing("Resized", "Warning", "up", 60)];
    let unreachable = [failing("InfrastructureReady", "Error", "bad thumbprint", 60)];
    let waiting = "TopologyReconciled False ClusterUpgrading * the control plane is still upgrading";
    let quota = without_node(2).has_since("w-3", "InfrastructureReady False InstanceProvisionFailed over quota", 1);
    let other_pool = deferred().running("cp-1", "v1.32.6");
    for (case, fixture, code, level, words) in [
        ("the condition under a step counter", clone_fails(60), "machine-provisioning", Warning, "the image is missing"),
        ("the same while it may pass", clone_fails(2), "machine-provisioning", Info, "the image is missing"),
        ("a Machine before its pool", deprecated(clone_fails(60), "md", &etcd(60)), "machine-provisioning", Warning, "image"),
        ("an error before what is late", deprecated(without_node(60), "tea", &unreachable), "controller-error", Warning, "thumbprint"),
        ("a new failure with no severity", quota, "machine-provisioning", Info, "over quota (pool md"),
        ("a provider's own condition", refusing(60), "controller-error", Warning, "skips a minor"),
        ("a new refusal", refusing(2), "controller-error", Info, "skips a minor"),
        ("a type that is bad when true", steady().has("cp", "VersionFailing True Down dns is down"), "controller-error", Warning, "dns"),
        ("etcd before a count", deprecated(rolling(), "cp", &etcd(60)), "controller-error", Warning, "a member is lost"),
        ("etcd while a member joins", deprecated(rolling().created("cp-2", 1), "cp", &etcd(1)), "version-outdated", Info, "still on"),
        ("counts are no cause", deprecated(rolling(), "cp", &counting), "version-outdated", Info, "still on"),
        ("a Machine that is late", without_node(60), "machine-provisioning", Warning, "without a node"),
        ("a refused drain", rolling().deleting("w-1", 2).has("w-1", BUDGET), "drain-blocked", Blocker, "cart-0"),
        ("a refusal of under a minute", rolling().deleting("w-1", 0).has("w-1", BUDGET), "drain-blocked", Info, "cart-0"),
        ("a pause before the step that it holds", rolling().deleting("w-1", 2).paused("tea"), "paused", Warning, "spec.paused"),
        ("a pause that holds a deletion", steady().paused("tea").deleting("tea", 9), "paused", Warning, "destroys"),
        ("work that is left before a deferral", other_pool, "version-outdated", Info, "pool cp"),
        ("a deferral when nothing else is left", deferred(), "upgrade-deferred", Info, "defer-upgrade"),
        ("a queue behind nothing", queued().has("tea", waiting), "rolling-out", Info, "still upgrading"),
    ] {
        let cluster = fixture.verdict();
        let why = cluster.why().unwrap();
        assert_eq!((why.code.as_str(), why.level), (code, level), "{case}: {why:?}");
        assert!(why.message.contains(words), "{case}: {why:?}");
        assert!(level == Info || !why.advice.starts_with("Wait"), "{case}: {why:?}");
    }
}

#[test]
fn workers_that_wait_for_the_control_plane_are_not_blocked() {
    let waiting = |fixture: Fixture| fixture.has("set", "ScalingUp True ScalingUp it is blocked by a preflight check");
    assert_eq!(waiting(steady().running("cp-1", "v1.32.6")).reason("scaling-blocked").unwrap().level, Info);
    assert_eq!(waiting(steady()).reason("scaling-blocked").unwrap().level, Blocker);
}

#[test]
fn a_node_that_a_rollout_deleted_is_not_remediated() {
    let fixture = rolling().deleting("w-1", 1).has("w-1", "HealthCheckSucceeded False NodeDeleted");
    assert_eq!(fixture.reason("remediating"), None);
}

#[test]
fn health_is_what_the_cluster_says_of_its_availability() {
    let down = steady().has_since("tea", "Available False NotAvailable two etcd members are down", 7).verdict();
    assert_eq!((down.healthy, down.unhealthy_since), (Some(false), Some(minutes_ago(7))));
    assert!(down.why().unwrap().message.contains("two etcd members"));
    assert_eq!(steady().has("tea", "Available True").verdict().healthy, Some(true));
    assert_eq!(steady().verdict().healthy, None);
}

#[test]
fn a_summary_leads_with_the_cause_and_the_object_is_the_deepest() {
    let quota = json!({"failureMessage": "failed to create instance: VcpuLimitExceeded: no more than 8"});
    let unready = rolling().status("w-3", &json!({"nodeRef": {"name": "ip-7.internal"}})).has("w-3", "Ready False");
    assert!(unready.verdict().reasons[0].message.contains("Node ip-7.internal"));
    for (fixture, summary, object) in [
        (rolling().deleting("w-1", 5).has("w-1", BUDGET), "A budget holds pod cart-0", "Machine/w-1"),
        (
            rolling().failed("w-3").has("w-3", "Ready False").status("w-3", &quota),
            "Quota exceeded in md",
            "Machine/w-3",
        ),
        (unready, "Node ip-7 is not ready in md", "Machine/w-3"),
        (rolling().paused("md"), "Pool md is paused", "MachineDeployment/md"),
        (deferred(), "Pool md is deferred", "Cluster/tea"),
    ] {
        let why = fixture.verdict().reasons.remove(0);
        assert_eq!((why.summary.as_str(), why.object.as_deref()), (summary, Some(object)));
    }
}

#[test]
fn the_kubernetes_version_is_the_lowest_that_runs() {
    let counted = |fixture: Fixture| fixture.without(&["w-1", "w-2", "w-3", "set", "set-2"]);
    for (case, fixture, want) in [
        ("at rest", steady(), Some("1.33.2")),
        ("an old kubelet", steady().kubelet("w-1", "v1.32.9"), Some("1.32.9")),
        ("hosted", hosted("v1.34.0", Some("v1.33.2")), Some("1.33.2")),
        ("hosted, and silent", hosted("v1.34.0", None), None),
        ("a vendor's release", hosted("4.18.1", Some("4.18.1")), None),
        ("old machines are only counted", counted(rolling()).stale("md"), None),
    ] {
        assert_eq!(fixture.verdict().kubernetes_version.as_deref(), want, "{case}");
    }
    let placed = steady().spec("w-1", &json!({"providerID": "aws:///a/i-1", "failureDomain": "a"})).pool("md");
    let machine = &placed.machines[0];
    assert_eq!(
        [&machine.node, &machine.provider_id, &machine.zone].map(Option::as_deref),
        ["w-1", "aws:///a/i-1", "a"].map(Some)
    );
}
