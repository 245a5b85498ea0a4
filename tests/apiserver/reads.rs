//! Tests the fresh read before a write: what happens when a part of it fails, and what it costs.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::fixture::Fixture;
use crate::objects::{Capi, NEW, shoot, with};
use crate::support::{Kubeconfig, Reaction, RecordedRequest, Sandbox, User};

/// The watch starts from the server's cache, and a fresh read does not.
pub fn is_fresh_list(request: &RecordedRequest, plural: &str) -> bool {
    request.is_list_of(plural) && !request.query.contains("resourceVersion=0")
}

pub fn fail_fresh_lists(fixture: &Fixture, plural: &'static str) {
    fixture.gateway.set_rule(
        move |request| if is_fresh_list(request, plural) { Reaction::Refuse(500) } else { Reaction::Forward },
    );
}

pub fn an_action_is_refused_if_a_kind_that_it_needs_cannot_be_read_again() {
    let fixture = Fixture::new("one-kind");
    let pay = fixture.capi("pay");
    fixture.server.apply_all(&pay.steady(NEW, 2));
    fixture.server.apply_all(&fixture.capi("sick").steady(NEW, 2));
    let failed = json!({"status": {"phase": "Failed", "conditions": null}});
    fixture
        .server
        .apply_all(&[with(fixture.capi("sick").worker("old-0", NEW), &failed), fixture.capi("sick").health_check()]);
    fixture.shoot("ledger", "Failed");
    let (roll, remediate) = ("maintain pay --pool pay-general", "retry sick --machine sick-old-0");
    for (plural, refused, allowed) in [
        ("kubeadmcontrolplanes", roll, "pause pay"),
        ("machinedeployments", roll, "pause pay"),
        ("machines", remediate, "pause pay"),
        ("machinehealthchecks", remediate, roll),
        ("clusters", "pause pay", "retry ledger"),
        ("cloudprofiles", "maintain ledger", "retry ledger"),
        ("shoots", "retry ledger", remediate),
    ] {
        fail_fresh_lists(&fixture, plural);
        fixture
            .run(&format!("{refused} --yes"))
            .exits(1)
            .prints(&format!("cannot tell what it would do: cannot list {plural}"));
        fixture.run(&format!("{allowed} --dry-run")).exits(0);
    }
    fail_fresh_lists(&fixture, "events");
    fixture.run("maintain ledger --dry-run").exits(0);
    assert_eq!(fixture.writes(), 0);

    // A cluster that could not be checked is not one that the action does not apply to.
    fail_fresh_lists(&fixture, "cloudprofiles");
    let own_profile = json!({"spec": {"cloudProfile": {"kind": "NamespacedCloudProfile", "name": "own"}}});
    fixture.server.apply(&with(shoot(fixture.namespace, "docs", "Succeeded"), &own_profile));
    fixture.run("maintain --platform gardener --dry-run").exits(1).prints("nothing is written for one-kind/ledger\n");
}

pub fn a_kind_that_fails_only_after_the_confirmation_stops_the_write() {
    let fixture = Fixture::new("late-kind");
    fixture.server.apply_all(&fixture.capi("pay").steady(NEW, 1));
    let mut terminal = fixture.terminal("maintain pay --pool pay-general");
    terminal.wait_for("to cancel");
    fail_fresh_lists(&fixture, "kubeadmcontrolplanes");
    crate::fixture::type_and_enter(&terminal, "pay");
    terminal.wait_for("cannot list kubeadmcontrolplanes");
    assert_eq!((terminal.finish(), fixture.writes()), (Some(1), 0));
}

/// Puts a relay in front of the fixture's gateway, and returns a counter of the bytes that the program receives.
fn count_received_bytes(fixture: &mut Fixture) -> Arc<AtomicUsize> {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").expect("a free port"), fixture.gateway.port());
    let url = format!("http://{}", listener.local_addr().expect("its address"));
    let kubeconfig = Kubeconfig::default().context("lab", &fixture.server, &url, &User::admin());
    // The server compresses only large lists, which would make small and large fleets incomparable.
    fixture.sandbox = Sandbox::new(&kubeconfig.with("cluster", &json!({"disable-compression": true})));
    let received = Arc::new(AtomicUsize::new(0));
    let relay = |from: &TcpStream, to: &TcpStream, count: Arc<AtomicUsize>| {
        let [mut from, mut to] = [from, to].map(|stream| stream.try_clone().expect("a second handle"));
        to.set_nodelay(true).ok();
        std::thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                count.fetch_add(length, Ordering::SeqCst);
                to.write_all(&buffer[..length]).ok();
            }
            to.shutdown(Shutdown::Both).ok();
        });
    };
    let count = Arc::clone(&received);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let Ok(gateway) = TcpStream::connect(("127.0.0.1", port)) else { return };
            relay(&client, &gateway, Arc::default());
            relay(&gateway, &client, Arc::clone(&count));
        }
    });
    received
}

pub fn a_preview_reads_once_and_a_run_grows_in_line_with_its_clusters() {
    let mut fixture = Fixture::new("cost");
    let received = count_received_bytes(&mut fixture);
    let cost = |line: &str| {
        let lists = || fixture.gateway.count(|request| is_fresh_list(request, "shoots"));
        let before = (received.load(Ordering::SeqCst), lists());
        fixture.run(line).exits(0);
        (received.load(Ordering::SeqCst) - before.0, lists() - before.1)
    };
    let mut previews = Vec::new();
    for (from, to) in [(0, 20), (20, 200)] {
        fixture.failed_shoots(from..to);
        let ((status, _), (preview, reads)) = (cost("status"), cost("retry --state failed --dry-run"));
        println!("{to} clusters: status reads {status} bytes, and a preview {preview}");
        assert!(reads == 1 && preview <= 8 * status, "{reads} reads, {preview} bytes against {status}");
        previews.push(preview);
    }
    assert!(previews[1] <= 10 * previews[0], "{previews:?}");

    let (run, reads) = cost("retry --state failed --yes");
    println!("200 clusters: a confirmed run reads {run} bytes, with {reads} fresh reads");
    assert_eq!(fixture.writes(), 200);
    // A slow machine needs a few more reads, since each one expires after some seconds.
    assert!(reads <= 12 && run <= 8 * previews[1], "{reads} reads, {run} bytes");
}

pub fn clusters_in_many_namespaces_share_a_read_despite_status_writes() {
    let fixture = Fixture::new("");
    let labels = json!({"metadata": {"labels": {"wave": "spread"}}});
    let shoots: Vec<_> = (0..20).map(|index| with(shoot(&format!("spread-{index}"), "a", "Failed"), &labels)).collect();
    fixture.server.apply_all(&shoots);
    // Each cluster's first dry run and first write meet a status write.
    let (server, mut met) = (Arc::clone(&fixture.server), std::collections::HashSet::new());
    fixture.gateway.set_rule(move |request| {
        if request.method == "PATCH" && met.insert((request.path.clone(), request.is_write())) {
            let beat = json!({"status": {"heartbeat": met.len()}});
            server.request("PATCH", &format!("{}/status", request.path), Some(&beat));
        }
        Reaction::Forward
    });
    fixture.run("retry -l wave=spread --platform gardener --yes").exits(0).prints("sent (20 clusters)");
    assert!(shoots.iter().all(|shoot| fixture.operation(shoot) == "retry"));
    let reads = fixture.gateway.count(|request| is_fresh_list(request, "shoots"));
    assert!(reads <= 6, "{reads} reads");
}

pub fn the_follow_ups_of_a_run_share_their_reads() {
    let fixture = Fixture::new("follow-ups");
    for number in 0..61 {
        fixture.server.apply(&Capi { namespace: fixture.namespace, name: &format!("c{number:02}") }.cluster());
    }
    // The last cluster waits for a turn, so the others are followed up to their end.
    fixture.run("pause --platform cluster-api --at-once 60 --yes").exits(0).prints("follow-ups/c59: finished");
    let reads = fixture.gateway.count(|request| is_fresh_list(request, "clusters"));
    println!("61 clusters: {reads} fresh reads");
    assert!(fixture.writes() == 61 && reads <= 20, "{reads} reads");
}
