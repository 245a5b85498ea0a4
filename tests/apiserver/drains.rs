//! Rolls a pool of Nodes with the real `kubectl drain` on a server with no CRD, and follows it in the monitor.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::workload::{NEW, OLD, budget, node, owned_by, pod, stateful_set};
use crate::support::{ApiServer, Process, Sandbox, Terminal, eventually};

const HELD: &str = "Budget ledger-pdb holds pod ledger-0";
const LONG_AGO: &str = "2026-01-05T10:00:00Z";

struct Roll {
    server: ApiServer,
    sandbox: Sandbox,
    monitor: Terminal,
}

impl Roll {
    /// Waits until the monitor shows this state, first reason and count of done machines, and returns the cluster.
    #[track_caller]
    fn expect(&self, state: &str, code: &str, done: u64) -> Value {
        let mut last = Value::Null;
        eventually(&format!("{state}, {code} and {done} done"), || {
            let cluster = self.sandbox.save_snapshot(&self.monitor)["clusters"][0].take();
            let shown = if cluster["blocked"] == true { json!("blocked") } else { cluster["state"].clone() };
            let seen = json!([
                shown,
                cluster["reasons"][0]["code"].as_str().filter(|_| !code.is_empty()),
                cluster["pools"][1]["updated"]
            ]);
            if std::mem::replace(&mut last, seen.clone()) != seen {
                println!("{seen}");
            }
            assert!(state == "up-to-date" || shown != "up-to-date", "done too early: {cluster:#}");
            (seen == json!([state, (!code.is_empty()).then_some(code), done])).then_some(cluster)
        })
    }

    fn drain(&self, node: &str) -> Process {
        self.sandbox.spawn_kubectl(&["drain", node])
    }

    fn set_ready(&self, pod: &Value, is_ready: bool) {
        let state = if is_ready { json!({"running": {}}) } else { json!({"waiting": {"reason": "CrashLoopBackOff"}}) };
        let container = json!({"name": "main", "image": "ledger", "imageID": "", "ready": is_ready, "restartCount": 0, "state": state});
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        self.server.patch_status(pod, &json!({"conditions": [ready], "containerStatuses": [container]}));
    }

    fn await_allowed(&self, budget: &Value, allowed: u64, healthy: u64) -> Value {
        eventually("the controller to judge the budget", || {
            let status = self.server.get(budget)?["status"].take();
            (status["disruptionsAllowed"] == allowed && status["currentHealthy"] == healthy).then_some(status)
        })
    }
}

/// Puts a program named `k9s` first on the path, which saves its arguments.
fn fake_k9s(sandbox: &mut Sandbox) {
    let program = sandbox.write("bin/k9s", "#!/bin/sh\nprintf '%s\\n' \"$@\" > \"$HOME/k9s-arguments\"\n");
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).expect("a program");
    let path = format!("{}/bin:{}", sandbox.home().display(), sandbox.environment["PATH"].display());
    sandbox.environment.insert("PATH", path.into());
}

pub fn a_pool_is_rolled_with_kubectl_and_a_budget_holds_one_drain() {
    let server = ApiServer::bare(&[]);
    let _controller = server.start_disruption_controller();
    server.apply_all(&["old-1", "old-2", "old-3"].map(|name| node(name, OLD)));
    let (web, ledger) = (server.apply(&stateful_set("pay", "web", 1)), server.apply(&stateful_set("pay", "ledger", 2)));
    let ledgers =
        [("ledger-0", "old-2"), ("ledger-1", "old-3")].map(|(name, on)| owned_by(pod("pay", name, on), &ledger));
    server.apply_all(ledgers.iter().chain([&owned_by(pod("pay", "web-0", "old-1"), &web)]));
    let budget = server.apply(&budget("pay", "ledger-pdb", &json!({"maxUnavailable": 1})));
    let mut sandbox = Sandbox::new(&server.kubeconfig());
    fake_k9s(&mut sandbox);
    let roll = Roll { monitor: sandbox.terminal(&[]), server, sandbox };
    let server = &roll.server;
    roll.monitor.wait_for("1.33");
    roll.expect("pending", "workers-behind", 0);

    roll.sandbox.kubectl(&["cordon", "old-1"]).exits(0);
    roll.expect("unknown", "node-cordoned", 0);
    server.apply(&node("new-1", NEW));
    roll.drain("old-1").finish().exits(0);
    roll.expect("upgrading", "draining", 1);
    server.delete(&node("old-1", OLD));
    server.apply(&node("new-2", NEW));
    roll.expect("upgrading", "version-outdated", 2);

    roll.set_ready(&ledgers[1], false);
    let mut status = roll.await_allowed(&budget, 0, 1);
    let held = roll.drain("old-2");
    eventually("a refused eviction", || {
        held.stderr().contains("would violate the pod's disruption budget").then_some(())
    });
    roll.monitor.wait_for("ledger-pdb");
    // The routine minute is skipped by moving both of its possible starts into the past.
    status["conditions"][0]["lastTransitionTime"] = json!(LONG_AGO);
    server.patch_status(&budget, &status);
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": LONG_AGO});
    server.patch(&node("old-2", OLD), &json!({"spec": {"taints": [taint]}}));
    roll.expect("blocked", "drain-blocked", 2);
    inspect_the_held_drain(&roll);
    commands_agree_with_the_monitor(&roll);

    roll.set_ready(&ledgers[1], true);
    held.finish().exits(0);
    roll.expect("upgrading", "draining", 2);
    server.delete(&node("old-2", OLD));
    server.apply_all(&[node("new-3", NEW), owned_by(pod("pay", "ledger-0", "new-1"), &ledger)]);
    roll.await_allowed(&budget, 1, 2);

    server.patch(&ledgers[1], &json!({"metadata": {"finalizers": ["example.com/flush"]}}));
    let last = roll.drain("old-3");
    eventually("the pod to be named", || {
        (roll.expect("upgrading", "draining", 3)["reasons"][0]["summary"] == "Waiting for pod ledger-1 to stop")
            .then_some(())
    });
    roll.monitor.send("y");
    assert!(!roll.monitor.wait_for("PASSWORD").contains("s3cret"));
    roll.monitor.send("q");
    server.patch(&ledgers[1], &json!({"metadata": {"finalizers": null}}));
    last.finish().exits(0);
    roll.expect("upgrading", "draining", 3);
    server.delete(&node("old-3", OLD));
    roll.expect("up-to-date", "", 3);
}

fn inspect_the_held_drain(Roll { server, sandbox, monitor }: &Roll) {
    let event = |kind: &str, reason: &str| {
        let (metadata, about) =
            (json!({"namespace": "default", "name": reason}), json!({"kind": "Node", "name": "old-2", "uid": "old-2"}));
        json!({"apiVersion": "v1", "kind": "Event", "metadata": metadata, "involvedObject": about, "type": kind, "reason": reason})
    };
    server.apply_all(&[event("Warning", "disk-is-full"), event("Normal", "all-is-well")]);
    monitor.send("y");
    monitor.wait_for("maxUnavailable: 1");
    monitor.send("qK");
    monitor.wait_for("Back from k9s");
    let arguments = fs::read_to_string(sandbox.home().join("k9s-arguments")).expect("k9s ran");
    assert_eq!(arguments, "--context=lab\n--command=policy/v1/poddisruptionbudgets /ledger-pdb\n--namespace=pay\n");
    monitor.send("lll");
    let machine = monitor.wait_for("Warning disk-is-full");
    let facts = ["Node: old-2", "aws:///eu-west-1a/i-old-2", "Zone: eu-west-1a", "(StatefulSet ledger)"];
    assert!(facts.iter().all(|fact| machine.contains(fact)) && !machine.contains("all-is-well"), "{machine}");
    monitor.send("qq");
}

fn commands_agree_with_the_monitor(Roll { server, sandbox, .. }: &Roll) {
    let cluster =
        |arguments: &[&str]| sandbox.run(&[&["snapshot"], arguments].concat()).exits(0).json()["clusters"][0].take();
    let dump = sandbox.kubectl(&["get", "nodes,pods,poddisruptionbudgets", "-A", "-o", "yaml"]).exits(0);
    sandbox.write("dump/all.yaml", &dump.stdout);
    for cluster in [cluster(&[]), cluster(&["--from", "dump"])] {
        let why = &cluster["reasons"][0];
        assert_eq!((&cluster["blocked"], &why["summary"]), (&json!(true), &json!(HELD)), "{cluster:#}");
        assert!(why["message"].to_string().contains("ledger-1 is not ready: CrashLoopBackOff"), "{why}");
    }

    let user = server.new_user();
    server.grant(&user, None, &["get", "list", "watch"], &["nodes"]);
    let limited = cluster(&["--as", &user.name]);
    assert_eq!((&limited["state"], &limited["reasons"][0]["code"]), (&json!("upgrading"), &json!("draining")));
    assert!(limited["reasons"].to_string().contains("forbidden to list pods"), "{limited:#}");
    sandbox.run(&["doctor", "--as", &user.name]).exits(0).prints("pods, for the pod that holds a drain");
}
