//! Tests what one list of a cluster's objects adds up to.

use super::*;
use crate::platform::kubernetes::identity::name_in_context;

#[test]
fn nodes_alone_give_the_state() {
    let eks = |name, kubelet| member(EKS_POOL, name, kubelet);
    let image = |name, image| labelled(eks(name, NEW), "eks.amazonaws.com/nodegroup-image", image);
    let gke = |name, kubelet| member(GKE_POOL, name, kubelet);
    let surge = |node| annotated(node, "gke-current-operation", "operation_type: UPGRADE_NODES");
    let fargate = |name, kubelet| labelled(node(name, kubelet), "eks.amazonaws.com/compute-type", "fargate");
    let master = |name, kubelet| labelled(node(name, kubelet), "node-role.kubernetes.io/control-plane", "");
    let set_aside =
        labelled(cordoned(member(AKS_POOL, "a2", OLD)), "kubernetes.azure.com/upgrade-status", "Quarantined");
    let kops = || member(KOPS_POOL, "a1", NEW);
    let down = with(node("a1", NEW), &json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}));
    let scaled_down = tainted(cordoned(eks("a1", OLD)), "ToBeDeletedByClusterAutoscaler");
    for (objects, want) in [
        (vec![eks("a1", "v1.35.0-eks-f00"), eks("a2", "v1.35.0-eks-ba2")], "up-to-date - 2/2"),
        (vec![node("a1", NEW), labelled(node("v1", "v1.19.0"), "type", "virtual-kubelet")], "up-to-date - 1/1"),
        (vec![eks("a1", NEW), eks("b1", OLD)], "pending workers-behind 1/1 0/1"),
        (vec![fargate("a1", "v1.35.0"), cordoned(fargate("a2", NEW)), fargate("a3", OLD)], "unknown node-cordoned 1/3"),
        (vec![cordoned(eks("a1", OLD)), eks("a2", OLD)], "unknown node-cordoned 0/2"),
        (vec![scaled_down, eks("a2", OLD)], "pending workers-behind 0/2"),
        (vec![cordoned(node("a1", NEW))], "up-to-date node-cordoned 0/1"),
        (vec![node("a1", NEW), cordoned(node("a2", OLD))], "upgrading draining 1/2"),
        (vec![node("a1", NEW), node("a2", OLD)], "unknown mixed-versions 1/2"),
        (vec![node("a1", NEW), node("a2", "v1.35.1")], "up-to-date mixed-versions 1/2"),
        (vec![eks("a1", NEW), eks("a2", "v1.35.1")], "unknown mixed-versions 1/2"),
        (vec![master("m1", OLD), node("a1", OLD)], "unknown mixed-versions 0/1 0/1"),
        (vec![created(image("a1", "b"), minutes_ago(29)), image("a2", "a")], "upgrading spec-outdated 1/2"),
        (vec![created(image("a1", "b"), minutes_ago(30)), image("a2", "a")], "unknown mixed-versions 1/2"),
        (vec![gke("a1", "v1.35.2-gke.1000"), surge(gke("a2", "v1.35.2-gke.900"))], "upgrading version-outdated 1/2"),
        (vec![gke("a1", NEW), surge(gke("a2", NEW))], "upgrading spec-outdated ?/2"),
        (vec![member(AKS_POOL, "a1", NEW), set_aside], "failed node-quarantined 1/2"),
        (vec![annotated(kops(), "kops.k8s.io/needs-update", "")], "pending upgrade-requested 0/1"),
        (vec![tainted(kops(), "kops.k8s.io/scheduled-for-update")], "upgrading spec-outdated 0/1"),
        (vec![node("a1", "v1.36.0")], "up-to-date version-skew 1/1"),
        (vec![node("a1", NEW), node("a2", "")], "unknown version-unknown 2/2"),
        (vec![down.clone(), node("a2", NEW)], "up-to-date machine-not-ready 1/2"),
    ] {
        assert_eq!(Fleet::plain(NEW, &objects).verdict(), want, "{objects:#?}");
    }
    assert_eq!(Fleet::plain(NEW, &[down]).only().healthy, Some(false));
    assert_eq!(Fleet::plain("v1.31.9", &[node("a1", "v1.31.9")]).verdict(), "up-to-date end-of-life 1/1");
    assert_eq!(Fleet::plain("latest", &[node("a1", NEW)]).verdict(), "unknown version-unknown 1/1");
    assert!(Fleet::plain(NEW, &[]).rows().is_empty());
}

#[test]
fn a_plan_names_the_target() {
    let incomplete = |reason| json!({"conditions": [{"type": "Complete", "status": "False", "reason": reason}]});
    let agent = || labelled(node("a1", "v1.35.2+k3s9"), "rack", "a");
    let disabled = labelled(agent(), "plan.upgrade.cattle.io/agents", "disabled");
    let other_image = with(plan(&json!({})), &json!({"spec": {"upgrade": {"image": "example.com/os"}}}));
    for (objects, want) in [
        ([agent(), plan(&json!({}))], "pending upgrade-requested 0/1"),
        ([agent(), plan(&incomplete("Waiting"))], "pending upgrade-scheduled 0/1"),
        ([cordoned(agent()), plan(&json!({"applying": ["a1"]}))], "upgrading draining 0/1"),
        ([cordoned(agent()), plan(&incomplete("JobFailed"))], "failed plan-failed 0/1"),
        ([disabled, plan(&json!({}))], "up-to-date - 1/1"),
        ([agent(), other_image], "up-to-date - 1/1"),
    ] {
        assert_eq!(Fleet::plain("v1.35.2+k3s9", &objects).verdict(), want, "{objects:#?}");
    }
    let cluster = Fleet::plain("v1.35.2+k3s9", &[agent(), plan(&json!({}))]).only();
    assert_eq!(cluster.target_version.as_deref(), Some("1.35.2+k3s10"));
    assert!(cluster.actions.maintain.why.contains("Plan") && !cluster.actions.maintain.available);
}

#[test]
fn karpenter_goes_by_drift_and_its_budgets_follow_their_schedules() {
    let own = |name, kubelet| member(KARPENTER_POOL, name, kubelet);
    let budget = |budget: Value| {
        let spec = json!({"disruption": {"budgets": [{"nodes": "10%"}, budget]}});
        let pool =
            json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "a"}, "spec": spec});
        vec![own("a1", NEW), claim("a1", true), pool]
    };
    let leaving = |name| tainted(own(name, NEW), "karpenter.sh/disrupted");
    for (objects, want) in [
        (vec![leaving("a1"), claim("a1", true)], "upgrading draining 0/1"),
        (vec![leaving("a1"), claim("a1", false), own("a2", NEW)], "up-to-date - 1/2"),
        (vec![own("a1", OLD), claim("a1", false), own("a2", NEW)], "unknown mixed-versions 2/2"),
        (
            vec![annotated(own("a1", NEW), "karpenter.sh/do-not-disrupt", "true"), claim("a1", true)],
            "pending disruption-held 0/1",
        ),
        (budget(json!({"nodes": "0%"})), "pending disruption-held 0/1"),
        (budget(json!({"nodes": "0", "reasons": ["Empty"]})), "pending drifted 0/1"),
    ] {
        assert_eq!(Fleet::plain(NEW, &objects).verdict(), want, "{objects:#?}");
    }

    // The tests begin on a Monday at 10:00.
    let mut fleet =
        Fleet::plain(NEW, &budget(json!({"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "1h30m0s"})));
    for (minutes, want) in [(29, "disruption-held"), (1, "drifted"), (22 * 60 + 29, "drifted"), (1, "disruption-held")]
    {
        fleet.wait(minutes);
        assert_eq!(fleet.verdict(), format!("pending {want} 0/1"), "at {}", fleet.now);
    }
}

#[test]
fn whatever_is_forbidden_rules_out_done() {
    for hidden in [node("a1", NEW), version(NEW), claim("a1", false), plan(&json!({}))] {
        let mut fleet = Fleet::plain(NEW, &[node("a1", NEW)]);
        fleet.forbid(0, &hidden);
        assert!(fleet.verdict().starts_with("unknown not-visible"), "{hidden}");
    }
}

#[test]
fn the_name_is_taken_out_of_a_generated_context() {
    for (context, want) in [
        ("arn:aws-cn:eks:cn-north-1:123456789012:cluster/pay", "pay"),
        ("gke_shop-prod_europe-west1-b_pay", "pay"),
        ("sam@example.com@pay.eu-west-1.eksctl.io", "pay"),
        ("gke_pay", "gke_pay"),
        ("admin@pay", "admin@pay"),
    ] {
        assert_eq!(name_in_context(context), want);
    }
}
