//! Users who may read only a part, or lose their rights, and what `doctor` tells them.

use serde_json::{Value, json};

use crate::fixture::{Fixture, INITIAL_STATES, READ, gaps, states, with_gateway};
use crate::support::{Proxy, Reaction, Sandbox, eventually};

pub fn rights_in_one_namespace_are_enough() {
    let fixture = Fixture::new();
    let user = fixture.server.new_user();
    fixture.server.grant(&user, Some(&fixture.namespace), READ, &["*"]);
    let kubeconfig =
        fixture.kubeconfig(&fixture.server.url(), &user).with("context", &json!({"namespace": fixture.namespace}));
    let sandbox = Sandbox::new(&kubeconfig);

    // The server has ClusterVersions too, which lie in no namespace.
    let output = sandbox.run(&["snapshot"]).exits(5).prints("forbidden to list clusterversions");
    let snapshot =
        output.prints(&format!("only clusters.cluster.x-k8s.io in {} may be listed", fixture.namespace)).json();
    assert_eq!(states(&snapshot), INITIAL_STATES);
    assert_eq!(snapshot["sources"][0]["namespaces"], json!([fixture.namespace]));
    assert_eq!(snapshot["sources"][0]["namespaceFallback"], true);
    assert_eq!(fixture.snapshot(&sandbox).json()["sources"][0]["namespaceFallback"], Value::Null);

    let everywhere = sandbox.run(&["snapshot", "-A"]).exits(5).json();
    assert_eq!((&everywhere["sources"][0]["state"], states(&everywhere)), (&json!("forbidden"), Vec::new()));
}

pub fn a_kind_that_may_be_listed_but_not_watched_is_polled() {
    let fixture = Fixture::new();
    let monitor = fixture.monitor(fixture.user_with(&["list"], &["*"]).0);
    fixture.add("busy", 0);
    let fleet = monitor.wait_for_states(&[("busy", "up-to-date"), ("done", "up-to-date")]);
    let message = fleet["sources"][0]["message"].to_string();
    assert!(message.contains("forbidden to watch") && message.contains("listed every"), "{message}");
    assert_eq!(gaps(&fleet, "done"), [""; 0]);
}

pub fn without_machines_no_cluster_reads_as_done() {
    let fixture = Fixture::new();
    let others = ["clusters", "kubeadmcontrolplanes", "machinedeployments", "machinesets", "machinepools"];
    let (sandbox, _) = fixture.user_with(READ, &others);
    let snapshot = fixture.snapshot(&sandbox).exits(5).prints("forbidden to list machines.cluster.x-k8s.io").json();
    assert_eq!(states(&snapshot), [("busy", "unknown"), ("done", "unknown")]);
    sandbox.run(&["wait", "done", "-n", &fixture.namespace, "--timeout", "0s"]).exits(5);
}

pub fn revoked_rights_are_named_and_the_rows_no_longer_read_as_done() {
    let fixture = Fixture::new();
    let (sandbox, user) = fixture.user_with(READ, &["*"]);
    let monitor = fixture.monitor(sandbox);
    let _row = monitor.keep_row("busy");

    fixture.server.grant(&user, None, &[], &[]);
    monitor.terminal.wait_for("lab forbidden");
    let fleet = monitor.fleet();
    assert!(states(&fleet).contains(&("done", "unknown")), "{fleet}");
    assert!(fleet["sources"][0]["message"].to_string().contains("forbidden to list"), "{fleet}");

    fixture.server.grant(&user, None, READ, &["*"]);
    monitor.terminal.send("\x12");
    monitor.wait_for_states(&INITIAL_STATES);
}

/// Failed watches leave Machines to be polled, and the rights are revoked and restored between two polls.
pub fn restored_rights_bring_a_polled_kind_up_to_date_too() {
    let (fixture, gateway) = with_gateway();
    let mut cluster_lists = 0;
    gateway.set_rule(move |request| {
        cluster_lists += usize::from(request.is_list_of("clusters"));
        if request.is_watch() && (request.is_for("machines") || request.is_for("clusters")) {
            Reaction::Refuse(410)
        } else if request.is_list_of("clusters") && cluster_lists > 1 {
            Reaction::Refuse(403)
        } else {
            Reaction::Forward
        }
    });
    let sandbox = fixture.via(gateway.url());
    // The next poll is then half an hour away.
    sandbox.write("config/fleetwatch/config.toml", "watch-period = \"1h\"");
    let monitor = fixture.open(sandbox);
    monitor.until("polled Machines and forbidden Clusters", |fleet| {
        let warnings = fleet["sources"][0]["warnings"].to_string();
        warnings.contains("listed every") && fleet["sources"][0]["partial"] == true && warnings.contains("forbidden")
    });
    eventually("Clusters to be given up", || {
        (gateway.count(|request| request.is_list_of("clusters")) > 3).then_some(())
    });

    fixture.add("busy", 0);
    gateway.heal();
    monitor.wait_for_states(&[("busy", "up-to-date"), ("done", "up-to-date")]);
}

pub fn the_rbac_that_doctor_prints_fixes_what_it_found() {
    let fixture = Fixture::new();
    let (sandbox, user) = fixture.user_with(&[], &[]);
    let doctor = |more: &[&str]| sandbox.run(&[&["doctor", "-n", &fixture.namespace], more].concat());
    let report = doctor(&[]).exits(5).prints(&user.name).prints("cluster-api, gardener, openshift");
    report.prints("MISSING    get, list, watch machines.cluster.x-k8s.io").prints("optional   patch shoots");
    assert!(!doctor(&["-o", "rbac"]).exits(0).stdout.contains("patch"));
    doctor(&["-o", "rbac-write", "--read-only"]).exits(2);

    let manifests: Vec<Value> =
        serde_saphyr::from_multiple(&doctor(&["-o", "rbac-write"]).exits(0).stdout).expect("YAML");
    fixture.server.apply_all(&manifests);
    eventually("the rights to hold", || doctor(&[]).stdout.contains("none is missing\n").then_some(()));
    let output = fixture.snapshot(&sandbox).exits(0);
    assert_eq!((states(&output.json()), output.stderr.as_str()), (INITIAL_STATES.to_vec(), ""));
}

pub fn doctor_reports_each_context_by_itself() {
    let fixture = Fixture::new();
    let proxy = Proxy::to(fixture.server.port());
    proxy.cut();
    let kubeconfig =
        fixture.server.kubeconfig().context("down", &fixture.server, proxy.url(), &fixture.server.new_user());
    let sandbox = Sandbox::new(&kubeconfig);
    sandbox.run(&["doctor"]).exits(0).prints("cluster.x-k8s.io/v1beta2").prints("Kubernetes 1.");

    let report = sandbox.run(&["doctor", "--all-contexts", "-o", "json"]).exits(5).json();
    let [up, down] = [0, 1].map(|index| &report["contexts"][index]);
    assert_eq!([&up["user"], &up["reachable"], &down["reachable"]], [&json!("admin"), &json!(true), &json!(false)]);
    assert!(down["error"].to_string().contains("cannot connect"), "{down}");
}
