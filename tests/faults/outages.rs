//! The server, the network or the laptop goes away, and comes back.

use std::time::Duration;

use crate::fixture::{Fixture, INITIAL_STATES, gaps, states};
use crate::support::{ApiServer, Crd, Kubeconfig, Proxy, Sandbox, User, eventually, failed_shoot};

pub fn a_killed_server_is_stale_and_takes_no_write_until_it_is_back() {
    let fixture = Fixture::on(ApiServer::dedicated());
    fixture.server.apply(&failed_shoot(&fixture.namespace, "broke"));
    let all = [("broke", "failed"), INITIAL_STATES[0], INITIAL_STATES[1]];
    let monitor = fixture.open(fixture.via(&fixture.server.url()));
    monitor.wait_for_states(&all);
    let row = monitor.keep_row("busy");

    fixture.server.stop();
    monitor.terminal.wait_for("lab stale");
    let fleet = monitor.fleet();
    assert_eq!(states(&fleet), all);
    assert!(fleet["clusters"].as_array().into_iter().flatten().all(|cluster| cluster["staleSince"].is_string()));

    fixture.server.start();
    fixture.server.await_served(Crd::ALL);
    assert_eq!(gaps(&monitor.wait_for_states(&all), "busy"), ["lost", "live"]);
    drop(row);

    fixture.server.stop();
    monitor.terminal.wait_for("lab stale");
    monitor.terminal.send("gr");
    monitor.terminal.wait_for("lab is stale; wait until it is live again");
}

pub fn a_cluster_rebuilt_at_the_same_address_is_listed_afresh() {
    let server = ApiServer::bare(&[]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    let fixture = Fixture::on(server);
    // The old cluster's versions lie far ahead of the new one's, so a watch that resumed would stay silent.
    for round in 0..100 {
        fixture.server.apply(&fixture.upgrade("busy", 2 - round % 2).worker(1));
    }
    let proxy = Proxy::to(fixture.server.port());
    let monitor = fixture.monitor(fixture.via(proxy.url()));
    let _row = monitor.keep_row("busy");

    proxy.cut();
    fixture.server.rebuild();
    fixture.server.install(&Crd::of("cluster.x-k8s.io"));
    fixture.add("busy", 1);
    proxy.heal();
    monitor.wait_for_states(&[("busy", "upgrading")]);
    fixture.add("later", 1);
    monitor.wait_for_states(&[("busy", "upgrading"), ("later", "upgrading")]);
}

pub fn a_cut_connection_is_stale_and_then_catches_up() {
    catches_up_after(Proxy::cut);
}

pub fn a_black_hole_is_stale_and_then_catches_up() {
    catches_up_after(Proxy::black_hole);
}

fn catches_up_after(fault: fn(&Proxy)) {
    let fixture = Fixture::new();
    let proxy = Proxy::to(fixture.server.port());
    let monitor = fixture.monitor(fixture.via(proxy.url()));
    let _row = monitor.keep_row("busy");

    fault(&proxy);
    fixture.remove("done");
    fixture.add("new", 1);
    monitor.terminal.wait_for("lab stale");
    assert_eq!(states(&monitor.fleet()), INITIAL_STATES);

    proxy.heal();
    let fleet = monitor.wait_for_states(&[("busy", "upgrading"), ("new", "upgrading")]);
    assert_eq!(gaps(&fleet, "busy"), ["lost", "live"]);
}

pub fn waking_from_sleep_marks_the_gap() {
    let fixture = Fixture::new();
    let monitor = fixture.monitor(fixture.via(&fixture.server.url()));
    monitor.terminal.signal("STOP");
    fixture.remove("done");
    // The length of the sleep is the fault itself.
    std::thread::sleep(Duration::from_secs(6));
    monitor.terminal.signal("CONT");
    monitor.until("the gap", |fleet| gaps(fleet, "busy") == ["lost", "live"]);
    monitor.wait_for_states(&[("busy", "upgrading")]);
}

pub fn a_context_that_hangs_delays_no_other() {
    let fixture = Fixture::new();
    let proxy = Proxy::to(fixture.server.port());
    proxy.black_hole();
    let hung = Kubeconfig::default().context("hung", &fixture.server, proxy.url(), &User::admin());
    let sandbox = Sandbox::new(&hung.context("lab", &fixture.server, &fixture.server.url(), &User::admin()));
    sandbox.write("config/fleetwatch/config.toml", "connect-timeout = \"10m\"");

    let terminal = sandbox.terminal(&["--all-contexts", "-n", &fixture.namespace]);
    terminal.wait_until("one source live and one not", |screen| {
        ["lab live", "hung syncing", "/busy "].iter().all(|part| screen.contains(part))
    });

    let output = sandbox.run(&["snapshot", "--all-contexts", "-n", &fixture.namespace, "--deadline", "10s"]);
    assert_eq!(states(&output.exits(5).prints("hung is syncing").json()), INITIAL_STATES);
}

pub fn a_server_that_is_down_at_the_start_is_waited_for() {
    let fixture = Fixture::new();
    let proxy = Proxy::to(fixture.server.port());
    proxy.cut();
    let snapshot = fixture.snapshot(&fixture.via(proxy.url())).exits(5).prints("cannot connect").json();
    assert_eq!(snapshot["sources"][0]["state"], "unreachable");

    let monitor = fixture.open(fixture.via(proxy.url()));
    monitor.terminal.wait_for("lab unreachable");
    proxy.heal();
    monitor.wait_for_states(&INITIAL_STATES);
}

pub fn the_gate_survives_a_lost_connection() {
    let fixture = Fixture::new();
    let proxy = Proxy::to(fixture.server.port());
    let sandbox = fixture.via(proxy.url());
    let mut gate = sandbox.spawn(&["wait", "busy", "-n", &fixture.namespace]);
    eventually("the gate to see it", || gate.stderr().contains("busy").then_some(()));

    proxy.cut();
    fixture.add("busy", 0);
    eventually("the gate to notice", || gate.stderr().contains("stale").then_some(()));
    assert!(gate.is_running());
    proxy.heal();
    gate.finish().exits(0);
}
