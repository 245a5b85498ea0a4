//! `fleetwatch wait`.

use serde_json::json;

use crate::lab::Fixture;
use crate::objects::{NEW, OLD, condition, with};
use crate::support::{ApiServer, Process, Reaction, eventually};

fn reports(running: &Process, text: &str) {
    eventually(text, || running.stderr().contains(text).then_some(()));
}

pub fn it_passes_only_when_every_machine_runs_the_version() {
    let lab = Fixture::new("gate");
    let pay = lab.capi("pay");
    lab.server.apply_all(&pay.steady(OLD, 1));
    // Nobody has bumped the pool, so it is at its own target.
    lab.run("wait pay").exits(0);
    lab.run("wait pay --version 1.33.5 --timeout 0s").exits(4).prints("pay-old-0 runs 1.32.9");

    let mut running = lab.spawn("wait pay --version v1.33.5");
    reports(&running, "pay-old-0 runs 1.32.9");
    lab.server.apply(&with(pay.pool(NEW, 1), &json!({"status": {"observedGeneration": 2}})));
    lab.server.apply(&pay.worker("new-0", NEW));
    reports(&running, "upgrading 2/3");
    assert!(running.is_running());
    lab.server.delete(&pay.worker("old-0", OLD));
    running.finish().exits(0).prints("done: gate/pay: runs 1.33.5");
}

pub fn each_ending_has_its_exit_code() {
    let lab = Fixture::new("endings");
    lab.shoot("proven", "Succeeded");
    lab.shoot("broken", "Failed");
    lab.shoot("routine", "Processing");
    let quiet = json!({"lastOperation": {"lastUpdateTime": "2026-01-01T00:00:00Z"}});
    lab.server.patch_status(&lab.shoot("stuck", "Processing"), &quiet);
    for (line, code, says) in [
        ("wait proven --version 1.33.5", 0, "platform's own proof"),
        ("wait proven --version 1.34.0 --timeout 0s", 4, "not 1.34.0"),
        ("wait proven broken", 3, "failed: endings/broken"),
        ("wait stuck --fail-on-stall", 3, "failed: endings/stuck"),
        ("wait proven routine --timeout 0s", 5, "cannot tell: endings/routine"),
        ("wait nobody", 1, "no cluster is named"),
        ("wait -l team=none", 1, "no cluster matches"),
        ("wait --version latest", 2, "1.33.5"),
    ] {
        lab.run(line).exits(code).prints(says);
    }
}

pub fn it_does_not_pass_on_machines_that_it_may_not_read() {
    let server = ApiServer::shared();
    let user = server.new_user();
    let lab = Fixture::on(server, "blind", &user);
    lab.server.apply_all(&lab.capi("pay").steady(NEW, 1));
    let resources = ["clusters", "kubeadmcontrolplanes", "machinedeployments", "machinesets", "machinepools"];
    lab.server.grant(&user, None, &["get", "list", "watch"], &resources);
    lab.run("wait pay --timeout 0s").exits(5).prints("machines");
}

pub fn it_rides_out_a_lost_connection() {
    let lab = Fixture::new("outage");
    let shoot = lab.shoot("ledger", "Processing");
    let mut running = lab.spawn("wait ledger");
    reports(&running, "outage/ledger unknown");
    lab.gateway.set_rule(|_| Reaction::Refuse(503));
    reports(&running, "no data since");
    lab.end_run(&shoot, "Succeeded");
    assert!(running.is_running());
    lab.gateway.heal();
    running.finish().exits(0);
}

pub fn it_does_not_pass_on_a_list_from_an_old_cache() {
    let lab = Fixture::new("cache");
    let shoot = lab.shoot("ledger", "Succeeded");
    let (_, old) = lab.server.request("GET", "/apis/core.gardener.cloud/v1beta1/namespaces/cache/shoots", None);
    lab.end_run(&shoot, "Failed");
    lab.gateway.set_rule(move |request| match request {
        _ if request.is_list_of("shoots") && request.query.contains("resourceVersion=0") => {
            Reaction::Body(old.to_string())
        }
        _ => Reaction::Forward,
    });
    lab.run("status").prints("up-to-date");
    lab.run("wait ledger").exits(3);
}

pub fn an_unhealthy_cluster_holds_the_gate_and_starts_the_soak_again() {
    let lab = Fixture::new("gate-soak");
    let pay = lab.capi("pay");
    lab.server.apply_all(&pay.steady(NEW, 1));
    let set_available = |status| {
        let available = condition("Available", status, "EtcdMembers", "2026-01-01T00:00:00Z");
        lab.server.patch_status(&pay.cluster(), &json!({"conditions": [available]}));
    };
    set_available("False");
    lab.run("wait pay --timeout 0s").exits(4).prints("not healthy: Available is False");
    lab.run("status").prints("unhealthy");
    lab.run("snapshot -o prometheus").prints("fleetwatch_cluster_healthy{");

    set_available("True");
    lab.run("wait pay --soak 2h").exits(2).prints("longer --timeout");
    let running = lab.spawn("wait pay --soak 4s");
    reports(&running, "soaking for 4s");
    set_available("False");
    reports(&running, "not healthy");
    set_available("True");
    eventually("a second soak", || (running.stderr().matches("soaking for 4s").count() > 1).then_some(()));
    running.finish().exits(0).prints("done: gate-soak/pay");
}

pub fn it_goes_on_waiting_while_a_retry_has_not_started() {
    let lab = Fixture::new("retried");
    let shoot = lab.shoot("ledger", "Failed");
    lab.run("wait ledger").exits(3);
    lab.run("retry ledger --yes").exits(0);
    let running = lab.spawn("wait ledger");
    reports(&running, "a retry is waiting to start");
    lab.pick_up(&shoot);
    lab.end_run(&shoot, "Succeeded");
    running.finish().exits(0);
}

pub fn json_gives_each_clusters_result() {
    let lab = Fixture::new("results");
    lab.shoot("proven", "Succeeded");
    lab.shoot("broken", "Failed");
    let items = lab.run("wait proven broken -o json").exits(3).json();
    let results: Vec<_> = items
        .as_array()
        .expect("a list")
        .iter()
        .map(|it| json!([it["cluster"]["name"], it["result"], it["state"]]))
        .collect();
    assert_eq!(results, [json!(["broken", "failed", "failed"]), json!(["proven", "done", "up-to-date"])]);
}
