//! Tests `fleetwatch wait`.

use serde_json::json;

use crate::fixture::Fixture;
use crate::objects::{NEW, OLD, condition, with};
use crate::support::{ApiServer, Process, Reaction, eventually};

fn wait_for_stderr(process: &Process, text: &str) {
    eventually(text, || process.stderr().contains(text).then_some(()));
}

pub fn it_passes_only_when_every_machine_runs_the_version() {
    let fixture = Fixture::new("gate");
    let pay = fixture.capi("pay");
    fixture.server.apply_all(&pay.steady(OLD, 1));
    // Nobody has bumped the pool, so it is at its own target.
    fixture.run("wait pay").exits(0);
    fixture.run("wait pay --version 1.33.5 --timeout 0s").exits(4).prints("pay-old-0 runs 1.32.9");

    let mut process = fixture.spawn("wait pay --version v1.33.5");
    wait_for_stderr(&process, "pay-old-0 runs 1.32.9");
    fixture.server.apply(&with(pay.pool(NEW, 1), &json!({"status": {"observedGeneration": 2}})));
    fixture.server.apply(&pay.worker("new-0", NEW));
    wait_for_stderr(&process, "upgrading 2/3");
    // The filter matches only until the old machine is gone, and the cluster must stay selected after that.
    let mut filtered = fixture.spawn("wait --filter machine:pay-old-0");
    wait_for_stderr(&filtered, "upgrading 2/3");
    assert!(process.is_running() && filtered.is_running());
    fixture.server.delete(&pay.worker("old-0", OLD));
    filtered.finish().exits(0).prints("done: gate/pay");
    process.finish().exits(0).prints("done: gate/pay: runs 1.33.5");
}

pub fn each_ending_has_its_exit_code() {
    let fixture = Fixture::new("endings");
    fixture.shoot("proven", "Succeeded");
    fixture.shoot("broken", "Failed");
    fixture.shoot("routine", "Processing");
    let quiet = json!({"lastOperation": {"lastUpdateTime": "2026-01-01T00:00:00Z"}});
    fixture.server.patch_status(&fixture.shoot("stuck", "Processing"), &quiet);
    for (line, code, expected) in [
        ("wait proven --version 1.33.5", 0, "platform's own proof"),
        ("wait proven --version 1.34.0 --timeout 0s", 4, "not 1.34.0"),
        ("wait proven broken", 3, "failed: endings/broken"),
        ("wait stuck --fail-on-stall", 3, "failed: endings/stuck"),
        ("wait proven routine --timeout 0s", 5, "cannot tell: endings/routine"),
        ("wait nobody", 1, "no cluster is named"),
        ("wait -l team=none", 1, "no cluster matches"),
        ("wait --version latest", 2, "1.33.5"),
    ] {
        fixture.run(line).exits(code).prints(expected);
    }
}

pub fn it_does_not_pass_on_machines_that_it_may_not_read() {
    let server = ApiServer::shared();
    let user = server.new_user();
    let fixture = Fixture::on(server, "blind", &user);
    fixture.server.apply_all(&fixture.capi("pay").steady(NEW, 1));
    let resources = ["clusters", "kubeadmcontrolplanes", "machinedeployments", "machinesets", "machinepools"];
    fixture.server.grant(&user, None, &["get", "list", "watch"], &resources);
    fixture.run("wait pay --timeout 0s").exits(5).prints("machines");
}

pub fn it_rides_out_a_lost_connection() {
    let fixture = Fixture::new("outage");
    let shoot = fixture.shoot("ledger", "Processing");
    let mut process = fixture.spawn("wait ledger");
    wait_for_stderr(&process, "outage/ledger unknown");
    fixture.gateway.set_rule(|_| Reaction::Refuse(503));
    wait_for_stderr(&process, "no data since");
    fixture.end_run(&shoot, "Succeeded");
    assert!(process.is_running());
    fixture.gateway.heal();
    process.finish().exits(0);
}

pub fn it_does_not_pass_on_a_list_from_an_old_cache() {
    let fixture = Fixture::new("cache");
    let shoot = fixture.shoot("ledger", "Succeeded");
    let (_, old) = fixture.server.request("GET", "/apis/core.gardener.cloud/v1beta1/namespaces/cache/shoots", None);
    fixture.end_run(&shoot, "Failed");
    fixture.gateway.set_rule(move |request| match request {
        _ if request.is_list_of("shoots") && request.query.contains("resourceVersion=0") => {
            Reaction::Body(old.to_string())
        }
        _ => Reaction::Forward,
    });
    fixture.run("status").prints("up-to-date");
    fixture.run("wait ledger").exits(3);
}

pub fn an_unhealthy_cluster_holds_the_gate_and_starts_the_soak_again() {
    let fixture = Fixture::new("gate-soak");
    let pay = fixture.capi("pay");
    fixture.server.apply_all(&pay.steady(NEW, 1));
    let set_available = |status| {
        let available = condition("Available", status, "EtcdMembers", "2026-01-01T00:00:00Z");
        fixture.server.patch_status(&pay.cluster(), &json!({"conditions": [available]}));
    };
    set_available("False");
    fixture.run("wait pay --timeout 0s").exits(4).prints("not healthy: Available is False");
    fixture.run("status").prints("unhealthy");
    fixture.run("snapshot -o prometheus").prints("fleetwatch_cluster_healthy{");

    set_available("True");
    fixture.run("wait pay --soak 2h").exits(2).prints("longer --timeout");
    let process = fixture.spawn("wait pay --soak 4s");
    wait_for_stderr(&process, "soaking for 4s");
    set_available("False");
    wait_for_stderr(&process, "not healthy");
    set_available("True");
    eventually("a second soak", || (process.stderr().matches("soaking for 4s").count() > 1).then_some(()));
    process.finish().exits(0).prints("done: gate-soak/pay");
}

pub fn it_goes_on_waiting_while_a_retry_has_not_started() {
    let fixture = Fixture::new("retried");
    let shoot = fixture.shoot("ledger", "Failed");
    fixture.run("wait ledger").exits(3);
    fixture.run("retry ledger --yes").exits(0);
    let process = fixture.spawn("wait ledger");
    wait_for_stderr(&process, "a retry is waiting to start");
    fixture.pick_up(&shoot);
    fixture.end_run(&shoot, "Succeeded");
    process.finish().exits(0);
}

pub fn json_gives_each_clusters_result() {
    let fixture = Fixture::new("results");
    fixture.shoot("proven", "Succeeded");
    fixture.shoot("broken", "Failed");
    let items = fixture.run("wait proven broken -o json").exits(3).json();
    let results: Vec<_> = items
        .as_array()
        .expect("a list")
        .iter()
        .map(|it| json!([it["cluster"]["name"], it["result"], it["state"]]))
        .collect();
    assert_eq!(results, [json!(["broken", "failed", "failed"]), json!(["proven", "done", "up-to-date"])]);
}

pub fn it_does_not_pass_on_a_cluster_that_was_recreated_while_it_slept() {
    let lab = Fixture::new("reborn");
    let shoot = lab.shoot("ledger", "Processing");
    let running = ["wait ledger", "wait"].map(|line| lab.spawn(line));
    for process in &running {
        wait_for_stderr(process, "reborn/ledger unknown");
    }
    // Without a watch, the deletion shows only as a new `uid` in the next list.
    lab.gateway.set_rule(|_| Reaction::Refuse(503));
    for process in &running {
        wait_for_stderr(process, "no data since");
    }
    lab.server.delete(&shoot);
    lab.shoot("ledger", "Succeeded");
    lab.gateway.heal();
    for process in running {
        process.finish().exits(1).prints("reborn/ledger ");
    }
}
