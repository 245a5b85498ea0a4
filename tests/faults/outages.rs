//! The server, the network or the laptop goes away, and comes back.

use std::time::Duration;

use crate::lab::{AT_FIRST, Lab, gaps, states};
use crate::support::{ApiServer, Crd, Kubeconfig, Proxy, Sandbox, User, eventually, failed_shoot};

pub fn a_killed_server_is_stale_and_takes_no_write_until_it_is_back() {
    let lab = Lab::on(ApiServer::dedicated());
    lab.server.apply(&failed_shoot(&lab.namespace, "broke"));
    let all = [("broke", "failed"), AT_FIRST[0], AT_FIRST[1]];
    let monitor = lab.open(lab.via(&lab.server.url()));
    monitor.settles_on(&all);
    let row = monitor.keep_row("busy");

    lab.server.stop();
    monitor.terminal.wait_for("lab stale");
    let fleet = monitor.fleet();
    assert_eq!(states(&fleet), all);
    assert!(fleet["clusters"].as_array().into_iter().flatten().all(|cluster| cluster["staleSince"].is_string()));

    lab.server.start();
    lab.server.await_served(Crd::ALL);
    assert_eq!(gaps(&monitor.settles_on(&all), "busy"), ["lost", "live"]);
    drop(row);

    lab.server.stop();
    monitor.terminal.wait_for("lab stale");
    monitor.terminal.send("gr");
    monitor.terminal.wait_for("lab is stale; wait until it is live again");
}

pub fn a_cluster_rebuilt_at_the_same_address_is_listed_afresh() {
    let server = ApiServer::bare(&[]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    let lab = Lab::on(server);
    // The old cluster's versions lie far ahead of the new one's, so a watch that resumed would stay silent.
    for round in 0..100 {
        lab.server.apply(&lab.upgrade("busy", 2 - round % 2).worker(1));
    }
    let proxy = Proxy::to(lab.server.port());
    let monitor = lab.monitor(lab.via(proxy.url()));
    let _row = monitor.keep_row("busy");

    proxy.cut();
    lab.server.rebuild();
    lab.server.install(&Crd::of("cluster.x-k8s.io"));
    lab.add("busy", 1);
    proxy.heal();
    monitor.settles_on(&[("busy", "upgrading")]);
    lab.add("later", 1);
    monitor.settles_on(&[("busy", "upgrading"), ("later", "upgrading")]);
}

pub fn a_cut_connection_is_stale_and_then_catches_up() {
    catches_up_after(Proxy::cut);
}

pub fn a_black_hole_is_stale_and_then_catches_up() {
    catches_up_after(Proxy::black_hole);
}

fn catches_up_after(fault: fn(&Proxy)) {
    let lab = Lab::new();
    let proxy = Proxy::to(lab.server.port());
    let monitor = lab.monitor(lab.via(proxy.url()));
    let _row = monitor.keep_row("busy");

    fault(&proxy);
    lab.remove("done");
    lab.add("new", 1);
    monitor.terminal.wait_for("lab stale");
    assert_eq!(states(&monitor.fleet()), AT_FIRST);

    proxy.heal();
    let fleet = monitor.settles_on(&[("busy", "upgrading"), ("new", "upgrading")]);
    assert_eq!(gaps(&fleet, "busy"), ["lost", "live"]);
}

pub fn waking_from_sleep_marks_the_gap() {
    let lab = Lab::new();
    let monitor = lab.monitor(lab.via(&lab.server.url()));
    monitor.terminal.signal("STOP");
    lab.remove("done");
    // The length of the sleep is the fault itself.
    std::thread::sleep(Duration::from_secs(6));
    monitor.terminal.signal("CONT");
    monitor.until("the gap", |fleet| gaps(fleet, "busy") == ["lost", "live"]);
    monitor.settles_on(&[("busy", "upgrading")]);
}

pub fn a_context_that_hangs_delays_no_other() {
    let lab = Lab::new();
    let proxy = Proxy::to(lab.server.port());
    proxy.black_hole();
    let hung = Kubeconfig::default().context("hung", &lab.server, proxy.url(), &User::admin());
    let sandbox = Sandbox::new(&hung.context("lab", &lab.server, &lab.server.url(), &User::admin()));
    sandbox.write("config/fleetwatch/config.toml", "connect-timeout = \"10m\"");

    let terminal = sandbox.terminal(&["--all-contexts", "-n", &lab.namespace]);
    terminal.wait_until("one source live and one not", |screen| {
        ["lab live", "hung syncing", "/busy "].iter().all(|part| screen.contains(part))
    });

    let ran = sandbox.run(&["snapshot", "--all-contexts", "-n", &lab.namespace, "--deadline", "10s"]);
    assert_eq!(states(&ran.exits(5).prints("hung is syncing").json()), AT_FIRST);
}

pub fn a_server_that_is_down_at_the_start_is_waited_for() {
    let lab = Lab::new();
    let proxy = Proxy::to(lab.server.port());
    proxy.cut();
    let snapshot = lab.snapshot(&lab.via(proxy.url())).exits(5).prints("cannot connect").json();
    assert_eq!(snapshot["sources"][0]["state"], "unreachable");

    let monitor = lab.open(lab.via(proxy.url()));
    monitor.terminal.wait_for("lab unreachable");
    proxy.heal();
    monitor.settles_on(&AT_FIRST);
}

pub fn the_gate_rides_out_a_lost_connection() {
    let lab = Lab::new();
    let proxy = Proxy::to(lab.server.port());
    let sandbox = lab.via(proxy.url());
    let mut gate = sandbox.spawn(&["wait", "busy", "-n", &lab.namespace]);
    eventually("the gate to see it", || gate.stderr().contains("busy").then_some(()));

    proxy.cut();
    lab.add("busy", 0);
    eventually("the gate to notice", || gate.stderr().contains("stale").then_some(()));
    assert!(gate.is_running());
    proxy.heal();
    gate.finish().exits(0);
}
