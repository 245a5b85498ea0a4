//! Users who may read only a part, or lose their rights, and what `doctor` tells them.

use serde_json::{Value, json};

use crate::lab::{AT_FIRST, Lab, READ, fronted, gaps, states};
use crate::support::{Proxy, Reaction, Sandbox, eventually};

pub fn rights_in_one_namespace_are_enough() {
    let lab = Lab::new();
    let user = lab.server.new_user();
    lab.server.grant(&user, Some(&lab.namespace), READ, &["*"]);
    let kubeconfig = lab.kubeconfig(&lab.server.url(), &user).with("context", &json!({"namespace": lab.namespace}));
    let sandbox = Sandbox::new(&kubeconfig);

    // The server has ClusterVersions too, which lie in no namespace.
    let ran = sandbox.run(&["snapshot"]).exits(5).prints("forbidden to list clusterversions");
    let snapshot = ran.prints(&format!("only clusters.cluster.x-k8s.io in {} may be listed", lab.namespace)).json();
    assert_eq!(states(&snapshot), AT_FIRST);
    assert_eq!(snapshot["sources"][0]["namespaces"], json!([lab.namespace]));
    assert_eq!(snapshot["sources"][0]["namespaceFallback"], true);
    assert_eq!(lab.snapshot(&sandbox).json()["sources"][0]["namespaceFallback"], Value::Null);

    let everywhere = sandbox.run(&["snapshot", "-A"]).exits(5).json();
    assert_eq!((&everywhere["sources"][0]["state"], states(&everywhere)), (&json!("forbidden"), Vec::new()));
}

pub fn a_kind_that_may_be_listed_but_not_watched_is_polled() {
    let lab = Lab::new();
    let monitor = lab.monitor(lab.granting(&["list"], &["*"]).0);
    lab.add("busy", 0);
    let fleet = monitor.settles_on(&[("busy", "up-to-date"), ("done", "up-to-date")]);
    let message = fleet["sources"][0]["message"].to_string();
    assert!(message.contains("forbidden to watch") && message.contains("listed every"), "{message}");
    assert_eq!(gaps(&fleet, "done"), [""; 0]);
}

pub fn without_machines_no_cluster_reads_as_done() {
    let lab = Lab::new();
    let others = ["clusters", "kubeadmcontrolplanes", "machinedeployments", "machinesets", "machinepools"];
    let (sandbox, _) = lab.granting(READ, &others);
    let snapshot = lab.snapshot(&sandbox).exits(5).prints("forbidden to list machines.cluster.x-k8s.io").json();
    assert_eq!(states(&snapshot), [("busy", "unknown"), ("done", "unknown")]);
    sandbox.run(&["wait", "done", "-n", &lab.namespace, "--timeout", "0s"]).exits(5);
}

pub fn revoked_rights_are_named_and_the_rows_no_longer_read_as_done() {
    let lab = Lab::new();
    let (sandbox, user) = lab.granting(READ, &["*"]);
    let monitor = lab.monitor(sandbox);
    let _row = monitor.keep_row("busy");

    lab.server.grant(&user, None, &[], &[]);
    monitor.terminal.wait_for("lab forbidden");
    let fleet = monitor.fleet();
    assert!(states(&fleet).contains(&("done", "unknown")), "{fleet}");
    assert!(fleet["sources"][0]["message"].to_string().contains("forbidden to list"), "{fleet}");

    lab.server.grant(&user, None, READ, &["*"]);
    monitor.terminal.send("\x12");
    monitor.settles_on(&AT_FIRST);
}

/// Failed watches leave Machines to be polled, and the rights are revoked and restored between two polls.
pub fn restored_rights_bring_a_polled_kind_up_to_date_too() {
    let (lab, gateway) = fronted();
    let mut cluster_lists = 0;
    gateway.set_rule(move |seen| {
        cluster_lists += usize::from(seen.is_list_of("clusters"));
        if seen.is_watch() && (seen.is_for("machines") || seen.is_for("clusters")) {
            Reaction::Refuse(410)
        } else if seen.is_list_of("clusters") && cluster_lists > 1 {
            Reaction::Refuse(403)
        } else {
            Reaction::Forward
        }
    });
    let sandbox = lab.via(gateway.url());
    // The next poll is then half an hour away.
    sandbox.write("config/fleetwatch/config.toml", "watch-period = \"1h\"");
    let monitor = lab.open(sandbox);
    monitor.until("polled Machines and forbidden Clusters", |fleet| {
        let warnings = fleet["sources"][0]["warnings"].to_string();
        warnings.contains("listed every") && fleet["sources"][0]["partial"] == true && warnings.contains("forbidden")
    });
    eventually("Clusters to be given up", || (gateway.count(|seen| seen.is_list_of("clusters")) > 3).then_some(()));

    lab.add("busy", 0);
    gateway.heal();
    monitor.settles_on(&[("busy", "up-to-date"), ("done", "up-to-date")]);
}

pub fn the_rbac_that_doctor_prints_mends_what_it_found() {
    let lab = Lab::new();
    let (sandbox, user) = lab.granting(&[], &[]);
    let doctor = |more: &[&str]| sandbox.run(&[&["doctor", "-n", &lab.namespace], more].concat());
    let report = doctor(&[]).exits(5).prints(&user.name).prints("cluster-api, gardener, openshift");
    report.prints("MISSING    get, list, watch machines.cluster.x-k8s.io").prints("optional   patch shoots");
    assert!(!doctor(&["-o", "rbac"]).exits(0).stdout.contains("patch"));
    doctor(&["-o", "rbac-write", "--read-only"]).exits(2);

    let manifests: Vec<Value> =
        serde_saphyr::from_multiple(&doctor(&["-o", "rbac-write"]).exits(0).stdout).expect("YAML");
    lab.server.apply_all(&manifests);
    eventually("the rights to hold", || doctor(&[]).stdout.contains("none is missing\n").then_some(()));
    let ran = lab.snapshot(&sandbox).exits(0);
    assert_eq!((states(&ran.json()), ran.stderr.as_str()), (AT_FIRST.to_vec(), ""));
}

pub fn doctor_reports_each_context_by_itself() {
    let lab = Lab::new();
    let proxy = Proxy::to(lab.server.port());
    proxy.cut();
    let kubeconfig = lab.server.kubeconfig().context("down", &lab.server, proxy.url(), &lab.server.new_user());
    let sandbox = Sandbox::new(&kubeconfig);
    sandbox.run(&["doctor"]).exits(0).prints("cluster.x-k8s.io/v1beta2").prints("Kubernetes 1.");

    let report = sandbox.run(&["doctor", "--all-contexts", "-o", "json"]).exits(5).json();
    let [up, down] = [0, 1].map(|index| &report["contexts"][index]);
    assert_eq!([&up["user"], &up["reachable"], &down["reachable"]], [&json!("admin"), &json!(true), &json!(false)]);
    assert!(down["error"].to_string().contains("cannot connect"), "{down}");
}
