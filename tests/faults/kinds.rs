//! CRDs that come, change and go, and objects that are damaged, huge or of a kind that nobody named.

use serde_json::{Value, json};

use crate::lab::{AT_FIRST, Lab, Monitor, states};
use crate::support::{ApiServer, Crd, Gateway, Kubeconfig, Sandbox, User, eventually, failed_shoot, path_of};

pub fn a_crd_is_followed_as_it_comes_changes_its_version_and_goes() {
    let server = ApiServer::bare(&[]);
    let gateway = Gateway::to(&server);
    let sandbox = Sandbox::new(&Kubeconfig::default().context("lab", &server, gateway.url(), &User::admin()));
    sandbox.run(&["status"]).exits(0).prints("none of the kinds").prints("shoots.core.gardener.cloud");
    let monitor = Monitor { terminal: sandbox.terminal(&[]), sandbox };
    monitor.terminal.wait_for("none of the kinds");

    let (crd, mut shoot) = (Crd::new("core.gardener.cloud", "v1beta1", "Shoot"), failed_shoot("garden-a", "first"));
    server.install(&[crd]);
    server.apply(&shoot);
    monitor.settles_on(&[("first", "failed")]);

    let row = monitor.keep_row("first");
    let newer = Crd { version: "v1", ..crd };
    let mut versions = [newer, crd].map(|crd| crd.definition()["spec"]["versions"][0].clone());
    (versions[1]["served"], versions[1]["storage"]) = (json!(false), json!(false));
    server.patch(&crd.definition(), &json!({"spec": {"versions": versions}}));
    server.await_served(&[newer]);
    (shoot["apiVersion"], shoot["metadata"]["name"]) = (json!("core.gardener.cloud/v1"), json!("second"));
    server.apply(&shoot);
    monitor.settles_on(&[("first", "failed"), ("second", "failed")]);
    assert!(gateway.count(|seen| seen.is_watch() && seen.path == "/apis/core.gardener.cloud/v1/shoots") > 0);
    drop(row);

    server.delete(&crd.definition());
    monitor.terminal.wait_for("none of the kinds");
    monitor.settles_on(&[]);
}

pub fn a_control_plane_of_any_kind_is_read_once_a_cluster_refers_to_it() {
    let lab = Lab::new();
    lab.server.install(&[Crd::new("planes.example.com", "v1beta2", "HomemadePlane")]);
    let monitor = lab.monitor(lab.via(&lab.server.url()));
    let upgrade = lab.upgrade("odd", 0);
    let mut objects = upgrade.objects();
    for object in &mut objects {
        if let Some(plane) = object.pointer_mut("/spec/controlPlaneRef") {
            (plane["apiGroup"], plane["kind"]) = (json!("planes.example.com"), json!("HomemadePlane"));
        } else if *object == upgrade.control_plane() {
            (object["apiVersion"], object["kind"]) = (json!("planes.example.com/v1beta2"), json!("HomemadePlane"));
        }
    }
    lab.server.apply_all(&objects);
    monitor.settles_on(&[AT_FIRST[0], AT_FIRST[1], ("odd", "up-to-date")]);
}

pub fn an_object_that_cannot_be_decoded_is_named_and_its_cluster_is_not_done() {
    let lab = Lab::new();
    let monitor = lab.monitor(lab.via(&lab.server.url()));
    let machine = lab.upgrade("done", 0).worker(0);
    lab.server.patch_status(&machine, &json!({"conditions": "all is well"}));
    let damaged = [("busy", "upgrading"), ("done", "unknown")];
    monitor.until("the doubt", |fleet| states(fleet) == damaged);
    monitor.terminal.wait_for("Machine/done-pool-0");
    assert_eq!(states(&lab.snapshot(&monitor.sandbox).exits(5).prints("Machine/done-pool-0").json()), damaged);

    lab.server.apply(&machine);
    monitor.settles_on(&AT_FIRST);
}

pub fn a_huge_or_deeply_nested_object_is_read_like_any_other() {
    let lab = Lab::new();
    let monitor = lab.monitor(lab.via(&lab.server.url()));
    let deep = (0..150).fold(json!("bottom"), |inner, _| json!({"next": inner}));
    let upgrade = lab.upgrade("busy", 0);
    // Not by `patch`, which would parse the answer.
    let add = |object: &Value, extra: &Value| {
        let patch = json!({"spec": {"extra": extra}});
        assert_eq!(lab.server.request("PATCH", &path_of(object), Some(&patch)).0, 200);
    };
    add(&upgrade.worker(1), &json!("x".repeat(1_500_000)));
    add(&upgrade.control_plane_machine(), &deep);
    add(&upgrade.cluster(), &deep);
    lab.server.apply(&upgrade.worker(0));

    let all_done = [("busy", "up-to-date"), AT_FIRST[1]];
    monitor.settles_on(&all_done);
    assert_eq!(states(&lab.snapshot(&monitor.sandbox).exits(0).json()), all_done);
    monitor.sandbox.run(&["pause", "busy", "-n", &lab.namespace, "--dry-run"]).exits(0);
}

pub fn machine_configs_are_asked_for_without_their_bodies() {
    let lab = Lab::new();
    let gateway = Gateway::to(&lab.server);
    let _monitor = lab.monitor(lab.via(gateway.url()));
    let asked = eventually("a list and a watch", || {
        Some(gateway.requests().into_iter().filter(|seen| seen.is_for("machineconfigs")).collect::<Vec<_>>())
            .filter(|all| all.len() > 1)
    });
    for seen in asked {
        assert!(
            seen.headers["accept"].to_str().is_ok_and(|accept| accept.contains("as=PartialObjectMetadata")),
            "{seen:?}"
        );
    }
}
