//! Shows that memory follows a cluster's Nodes and not its pods, with the real binary on a real API server:
//! `cargo bench --bench pods`. `NODES` and `PODS` set the size of the cluster.

mod measure;
#[path = "../tests/support/mod.rs"]
mod support;

use std::ops::Range;
use std::thread::scope;
use std::time::Instant;

use serde_json::{Value, json};
use support::{ApiServer, Sandbox, workload};

/// The first pods lie on the Node that is being drained, so that it is equally full in every run.
const PODS_ON_LEAVING_NODE: usize = 30;

fn main() {
    let size = |name, default: usize| std::env::var(name).map_or(default, |count| count.parse().expect("a number"));
    let (nodes, pods) = (size("NODES", 5_000).max(20), size("PODS", 150_000).max(PODS_ON_LEAVING_NODE));
    let server = ApiServer::bare(&[]);
    let sandbox = Sandbox::new(&server.kubeconfig());
    let node = |index| workload::node(&format!("node-{index}"), if index == 1 { workload::NEW } else { workload::OLD });
    let pod = |index: usize| {
        let node = if index < PODS_ON_LEAVING_NODE { 0 } else { 1 + index % (nodes - 1) };
        workload::pod("shop", &format!("app{}-{index}", index / 3), &format!("node-{node}"))
    };
    server.apply(&workload::budget("shop", "app0", &json!({"maxUnavailable": 0})));
    server.apply(&pod(0));
    create(&server, "/api/v1/namespaces/shop/pods", 1..PODS_ON_LEAVING_NODE, pod);
    create(&server, "/api/v1/nodes", 0..nodes / 10, node);
    server.patch(&node(0), &json!({"spec": {"unschedulable": true}}));

    println!("{:>8}{:>10}{:>12}{:>27}", "Nodes", "pods", "peak MiB", "s until the pod is named");
    report(&sandbox, nodes / 10, PODS_ON_LEAVING_NODE);
    create(&server, "/api/v1/nodes", nodes / 10..nodes, node);
    report(&sandbox, nodes, PODS_ON_LEAVING_NODE);
    create(&server, "/api/v1/namespaces/shop/pods", PODS_ON_LEAVING_NODE..pods, pod);
    report(&sandbox, nodes, pods);
}

/// Each object takes a single request, so a pod stays `Pending`.
fn create(server: &ApiServer, path: &str, indexes: Range<usize>, object: impl Fn(usize) -> Value + Sync) {
    const THREADS: usize = 8;
    scope(|threads| {
        for first in 0..THREADS {
            let (own, object) = (indexes.clone().skip(first).step_by(THREADS), &object);
            threads.spawn(move || {
                own.for_each(|index| assert_eq!(server.request("POST", path, Some(&object(index))).0, 201));
            });
        }
    });
}

fn report(sandbox: &Sandbox, nodes: usize, pods: usize) {
    let began = Instant::now();
    let terminal = sandbox.terminal(&["--no-history"]);
    terminal.wait_for("app0-0");
    let seconds = began.elapsed().as_secs_f64();
    let peak = measure::mebibytes(terminal.id(), "VmHWM").expect("a running program");
    println!("{nodes:>8}{pods:>10}{peak:>12.1}{seconds:>27.2}");
}
