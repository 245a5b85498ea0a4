//! Tests each reason of a pool, and how pools are counted.

use super::*;
use crate::model::Activity;

/// Asserts the reason codes of pool `main` when `others` are visible too, and returns the pool.
#[track_caller]
fn assert_reasons(shoot: Value, others: &[Value], want: &[&str]) -> Pool {
    let pool = assess_shoot(&[&[shoot], others].concat()).pools.swap_remove(1);
    assert_eq!(codes(&pool.reasons), want);
    pool
}

fn counts(pool: &Pool) -> ([Option<u32>; 3], Option<bool>) {
    ([pool.desired, pool.total, pool.updated], pool.complete)
}

#[test]
fn control_plane_mismatch() {
    let pool = assess_shoot(&[shoot(), info("1.32.3")]).pools.swap_remove(0);
    assert_eq!((codes(&pool.reasons), counts(&pool)), (vec!["control-plane-mismatch"], ([None; 3], Some(false))));
}

#[test]
fn kubelet_mismatch() {
    let kubelet = |name, version| node(name).with(reporting("kubeletVersion", version));
    let nodes = [kubelet("a", "v1.32.4+vendor"), kubelet("b", "v1.32.5"), kubelet("c", ""), old_node("d")];
    assert_eq!(assert_reasons(shoot(), &nodes, &["kubelet-mismatch"]).updated, Some(1));
    assert_reasons(shoot().with(workers(&[pool("main").with(version("1.31.8"))])), &[old_node("a")], &[]);
}

#[test]
fn kube_proxy_mismatch() {
    assert_reasons(shoot(), &[node("a").with(reporting("kubeProxyVersion", "v1.31.8"))], &["kube-proxy-mismatch"]);
    assert_reasons(shoot(), &[node("a").with(reporting("kubeProxyVersion", ""))], &[]);
}

#[test]
fn image_mismatch() {
    let running = |system| [node("a").with(reporting("osImage", system))];
    assert_reasons(shoot(), &running("Garden Linux 1592.8"), &["image-mismatch"]);
    for system in ["Garden Linux 1592.9", "Garden Linux today", "Garden Linux 1592.8-rc1", "Ubuntu 22.04"] {
        assert_reasons(shoot(), &running(system), &[]);
    }
    let other = pool("main").with(json!({"machine": {"image": {"name": "gardenlinux-fips"}}}));
    assert_reasons(shoot().with(workers(&[other])), &running("Garden Linux 1592.8"), &[]);
}

#[test]
fn spec_not_applied() {
    let image = json!({"name": "gardenlinux", "version": "1592.9"});
    let applied = json!({"name": "main", "kubernetesVersion": "1.32.4", "machineImage": image});
    let worker = |patch| seed_object("Worker", "web", json!({"spec": {"pools": [applied.clone().with(patch)]}}));
    assert_reasons(shoot(), &[worker(json!({})), node("a")], &[]);
    for patch in [
        json!({"name": "other"}),
        json!({"kubernetesVersion": "1.32.3"}),
        json!({"machineImage": {"name": "ubuntu"}}),
        json!({"machineImage": {"version": "1592.8"}}),
    ] {
        for (visible, updated) in [(vec![node("a")], Some(0)), (vec![deployment()], Some(0)), (vec![], None)] {
            let pool = assert_reasons(shoot(), &[visible, vec![worker(patch.clone())]].concat(), &["spec-not-applied"]);
            assert_eq!((pool.updated, pool.complete), (updated, Some(false)), "{patch}");
        }
    }
}

#[test]
fn old_machines() {
    let old = || machine("m", "Running").with(json!({"spec": {"class": {"name": "old"}}}));
    let owned = json!({"metadata": {"ownerReferences": [{"kind": "MachineSet", "name": "set"}]}});
    let set =
        |class| seed_object("MachineSet", "set", json!({"spec": {"template": {"spec": {"class": {"name": class}}}}}));
    let in_place = || shoot().with(workers(&[pool("main").with(json!({"updateStrategy": "AutoInPlaceUpdate"}))]));
    let taint = json!({"spec": {"taints": [{"key": "deployment.machine.sapcloud.io/prefer-no-schedule"}]}});
    let candidate = labelled("node.machine.sapcloud.io/candidate-for-update", "true");

    assert_reasons(shoot(), &[deployment(), old()], &["old-machines"]);
    assert_reasons(in_place(), &[deployment(), old()], &[]);
    assert_reasons(in_place(), &[deployment(), set("old"), old().with(owned.clone())], &["old-machines"]);
    assert_reasons(shoot(), &[deployment(), set("new"), old().with(owned)], &[]);
    assert_reasons(shoot(), &[node("a").with(taint)], &["old-machines"]);
    assert_reasons(shoot(), &[node("a").with(candidate)], &["old-machines"]);
    assert_reasons(
        shoot(),
        &[node("a"), deployment().with(json!({"status": {"updatedReplicas": null}}))],
        &["old-machines"],
    );
}

#[test]
fn in_place_pending() {
    assert!(!assert_reasons(shoot().with(super::in_place_pending("auto")), &[], &["in-place-pending"]).held);
}

#[test]
fn manual_update_pending() {
    assert!(assert_reasons(shoot().with(super::in_place_pending("manual")), &[], &["manual-update-pending"]).held);
}

#[test]
fn rollout_requested() {
    let rollout = json!({"status": {"manualWorkerPoolRollout": {"pendingWorkersRollouts": [{"name": "main"}]}}});
    assert_reasons(shoot().with(rollout), &[node("a")], &["rollout-requested"]);
}

#[test]
fn pool_removed() {
    let pool = assert_reasons(shoot().with(workers(&[])), &[deployment(), machine("m", "Failed")], &["pool-removed"]);
    assert_eq!((counts(&pool), pool.target_version), (([Some(1), Some(1), Some(0)], Some(false)), None));
    assert_eq!(assert_reasons(shoot().with(workers(&[])), &[deployment()], &["pool-removed"]).updated, Some(0));
}

#[test]
fn machine_failed() {
    let why = json!({"status": {"lastOperation": {"description": "no capacity"}}});
    let failed = || deployment().with(json!({"status": {"failedMachines": [{"name": "m"}]}}));
    for phase in ["Failed", "CrashLoopBackOff", "InPlaceUpdateFailed"] {
        let pool = assert_reasons(shoot(), &[deployment(), machine("m", phase).with(why.clone())], &["machine-failed"]);
        assert_eq!(pool.reasons[0].message, "1 failed: no capacity (m)");
        assert_eq!(pool.machines[0].activity, Activity::Failed);
    }
    assert_reasons(shoot(), &[failed()], &["machine-failed"]);
    assert_reasons(shoot(), &[failed(), machine("m", "Running")], &[]);
}

#[test]
fn machine_not_ready() {
    let down = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    for (object, activity, phase) in [
        (machine("m", "Pending"), Activity::Joining, Some("Pending")),
        (machine("m", ""), Activity::Joining, None),
        (machine("m", "Unknown"), Activity::NotReady, Some("Unknown")),
        (machine("m", "Terminating"), Activity::Draining, Some("Terminating")),
        (machine("m", "Running").with(deleted()), Activity::Draining, Some("Running")),
        (node("a").with(deleted()), Activity::Draining, Some("Ready")),
        (node("a").with(down), Activity::NotReady, Some("NotReady")),
    ] {
        let entry = assert_reasons(shoot(), &[deployment(), object], &["machine-not-ready"]).machines[0].clone();
        assert_eq!((entry.activity, entry.phase.as_deref(), entry.updated), (activity, phase, Some(false)));
    }
    assert_reasons(shoot(), &[deployment().with(json!({"status": {"readyReplicas": 0}}))], &["machine-not-ready"]);
}

#[test]
fn a_healthy_machine_is_done_only_on_its_pools_versions() {
    let selected = old_node("c").with(labelled("node.machine.sapcloud.io/selected-for-update", "true"));
    let pool = assert_reasons(shoot(), &[node("a"), old_node("b"), selected], &["kubelet-mismatch"]);
    let activities: Vec<_> = pool.machines.iter().map(|machine| machine.activity).collect();
    assert_eq!(activities, [Activity::Done, Activity::Waiting, Activity::Joining]);
}

#[test]
fn machines_missing() {
    let at_least_two = || shoot().with(workers(&[pool("main").with(json!({"minimum": 2}))]));
    assert_reasons(shoot(), &[node("a"), deployment().with(json!({"spec": {"replicas": 2}}))], &["machines-missing"]);
    assert_reasons(at_least_two(), &[node("a")], &["machines-missing"]);
    assert_reasons(at_least_two(), &[node("a"), deployment()], &[]);
}

#[test]
fn rollout_frozen() {
    let condition = json!({"status": {"conditions": [{"type": "Frozen", "status": "True"}]}});
    for patch in [labelled("freeze", "True"), condition] {
        assert_reasons(shoot(), &[deployment().with(patch)], &["rollout-frozen"]);
    }
}

#[test]
fn not_visible() {
    assert_eq!(counts(&assert_reasons(shoot(), &[], &["not-visible"])), ([None; 3], None));
    for visible in [vec![deployment()], vec![deployment(), machine("m", "Running")]] {
        assert_eq!(counts(&assert_reasons(running("Processing"), &visible, &["not-visible"])), ([Some(1); 3], None));
        assert_eq!(counts(&assert_reasons(shoot(), &visible, &[])), ([Some(1); 3], Some(true)));
    }
}

#[test]
fn nodes_in_one_pool_make_every_pool_countable() {
    let empty = pool("spare").with(json!({"minimum": 0, "maximum": 0}));
    let pools = assess_shoot(&[running("Processing").with(workers(&[pool("main"), empty])), node("a")]).pools;
    assert_eq!(counts(&pools[1]), ([None, Some(1), Some(1)], Some(true)));
    assert_eq!(counts(&pools[2]), ([Some(0); 3], Some(true)));
}
