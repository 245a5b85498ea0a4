//! Clusters that are known only by their Nodes.

use serde_json::{Value, json};

use crate::objects::{Capi, NEW, condition, with};
use crate::support::{ApiServer, Crd, Gateway, Kubeconfig, Sandbox, User};

const EKS: &str = "arn:aws:eks:eu-west-1:123456789012:cluster/shop";
const READ: &[&str] = &["get", "list", "watch"];

fn node(name: &str, pool: &str, kubelet: &str) -> Value {
    let labels = json!({"eks.amazonaws.com/nodegroup": pool, "topology.kubernetes.io/zone": "north"});
    let ready = condition("Ready", "True", "KubeletReady", "2026-01-01T00:00:00Z");
    json!({
        "apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels},
        "spec": {"providerID": format!("aws:///{name}")},
        "status": {"conditions": [ready], "nodeInfo": {"kubeletVersion": kubelet}},
    })
}

/// Returns each cluster's platform, name and state.
fn rows(snapshot: &Value) -> Vec<String> {
    let row = |it: &Value| ["platform", "name", "state"].map(|field| it[field].as_str().expect("text")).join(" ");
    let mut rows: Vec<_> = snapshot["clusters"].as_array().expect("clusters").iter().map(row).collect();
    rows.sort();
    rows
}

/// These are steps of one test, because each needs a server without the other tests' CRDs.
pub fn a_server_with_no_crd_is_one_cluster_until_another_platform_shows_it() {
    let server = ApiServer::bare(&[]);
    let version = server.request("GET", "/version", None).1;
    let (new, minor) =
        (version["gitVersion"].as_str().expect("a version"), version["minor"].as_str().expect("a minor"));
    let old = format!("v1.{}.0", minor.trim_end_matches('+').parse::<u32>().expect("a number") - 1);
    server.apply_all(&[node("a1", "system", new), node("b1", "general", &old)]);

    // The second context has another address, and a user who may not read `kube-system`.
    let (gateway, reader, stranger) = (Gateway::to(&server), server.new_user(), server.new_user());
    server.grant(&reader, None, READ, &["nodes"]);
    let kubeconfig = Kubeconfig::default()
        .context(EKS, &server, &server.url(), &User::admin())
        .context("reader", &server, gateway.url(), &reader)
        .context("stranger", &server, &server.url(), &stranger);
    let sandbox = Sandbox::new(&kubeconfig);
    let run = |line: &str| sandbox.run(&line.split(' ').collect::<Vec<_>>());
    assert_eq!(rows(&run("snapshot --all-contexts").exits(5).json()), ["kubernetes shop pending"]);
    assert_eq!(rows(&run("snapshot --context reader -n absent").exits(0).json()), ["kubernetes reader pending"]);
    assert_eq!(rows(&run("snapshot --context stranger").exits(5).json()), ["kubernetes stranger unknown"]);
    run("doctor --context stranger").exits(5).prints("MISSING    get, list, watch nodes");
    run("doctor --context reader").exits(0).prints("platforms  kubernetes");
    run("maintain shop --yes").exits(1).prints("it is upgraded in EKS");
    run("wait shop --timeout 3s").exits(4).prints("general");

    let monitor = sandbox.terminal(&[]);
    monitor.wait_for_line(&["shop", "pending"]);
    server.apply(&node("b2", "general", new));
    monitor.wait_for_line(&["shop", "upgrading"]);
    server.delete(&node("b1", "general", &old));
    run("wait shop --timeout 60s").exits(0);
    monitor.wait_for("up-to-date after");
    drop(monitor);

    // A shoot's context has never needed its Nodes to be readable.
    let metadata = json!({"name": "shoot-info", "namespace": "kube-system"});
    let info = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"shootName": "shop"}});
    server.apply(&info);
    server.grant(&stranger, None, READ, &["configmaps"]);
    run("snapshot --context stranger").exits(0);
    run("doctor --context stranger").exits(0);
    server.delete(&info);

    // The first release asked for no right on Karpenter's objects.
    server.install(&[Crd::new("karpenter.sh", "v1", "NodeClaim").cluster_wide()]);
    assert_eq!(rows(&run("snapshot --context reader").exits(0).json()), ["kubernetes reader unknown"]);
    run("doctor --context reader").exits(0).prints("optional   get, list, watch nodeclaims.karpenter.sh");

    server.install(&Crd::of("x-k8s.io"));
    let pay = Capi { namespace: "team", name: "pay" };
    server.apply_all(&pay.steady(NEW, 1));
    server.grant(
        &stranger,
        None,
        READ,
        &[
            "clusters",
            "kubeadmcontrolplanes",
            "machinedeployments",
            "machinesets",
            "machinepools",
            "machines",
            "azuremachines",
        ],
    );
    let only_pay = ["cluster-api pay up-to-date"];
    assert_eq!(rows(&run("snapshot --context stranger").exits(0).json()), only_pay);
    assert_eq!(rows(&run("snapshot").exits(0).json()), only_pay);
    let both = rows(&run("snapshot --management-clusters").exits(0).json());
    assert_eq!(both, [only_pay[0], "kubernetes shop up-to-date"]);

    // The cluster now manages itself.
    let annotations = json!({"cluster.x-k8s.io/cluster-name": "pay", "cluster.x-k8s.io/cluster-namespace": "team"});
    server.patch(&node("b2", "general", new), &json!({"metadata": {"annotations": annotations}}));
    server.apply(&with(pay.worker("old-0", NEW), &json!({"spec": {"providerID": "aws:///b2"}})));
    let joined = run("snapshot --management-clusters").exits(0).json();
    assert_eq!(rows(&joined), only_pay);
    let (cluster, machine) = (&joined["clusters"][0], &joined["clusters"][0]["pools"][1]["machines"][0]);
    assert_eq!([&cluster["workloadSource"], &machine["node"], &machine["zone"]], [EKS, "b2", "north"]);
}
