//! CRDs that come, change and go, and objects that are damaged, huge or of a kind that nobody named.

use serde_json::{Value, json};

use crate::fixture::{Fixture, INITIAL_STATES, Monitor, states};
use crate::support::{ApiServer, Crd, Gateway, Kubeconfig, Sandbox, User, eventually, failed_shoot, path_of};

pub fn a_crd_is_followed_as_it_comes_changes_its_version_and_goes() {
    let server = ApiServer::bare(&[]);
    let gateway = Gateway::to(&server);
    let sandbox = Sandbox::new(&Kubeconfig::default().context("lab", &server, gateway.url(), &User::admin()));
    sandbox.run(&["status"]).exits(0).prints("none of these kinds").prints("shoots.core.gardener.cloud");
    let monitor = Monitor { terminal: sandbox.terminal(&[]), sandbox };
    monitor.terminal.wait_for("none of these kinds");

    let (crd, mut shoot) = (Crd::new("core.gardener.cloud", "v1beta1", "Shoot"), failed_shoot("garden-a", "first"));
    server.install(&[crd]);
    server.apply(&shoot);
    monitor.wait_for_states(&[("first", "failed")]);

    let row = monitor.keep_row("first");
    let newer = Crd { version: "v1", ..crd };
    let mut versions = [newer, crd].map(|crd| crd.definition()["spec"]["versions"][0].clone());
    (versions[1]["served"], versions[1]["storage"]) = (json!(false), json!(false));
    server.patch(&crd.definition(), &json!({"spec": {"versions": versions}}));
    server.await_served(&[newer]);
    (shoot["apiVersion"], shoot["metadata"]["name"]) = (json!("core.gardener.cloud/v1"), json!("second"));
    server.apply(&shoot);
    monitor.wait_for_states(&[("first", "failed"), ("second", "failed")]);
    assert!(gateway.count(|request| request.is_watch() && request.path == "/apis/core.gardener.cloud/v1/shoots") > 0);
    drop(row);

    server.delete(&crd.definition());
    monitor.terminal.wait_for("none of these kinds");
    monitor.wait_for_states(&[]);
}

pub fn a_control_plane_of_any_kind_is_read_once_a_cluster_refers_to_it() {
    let fixture = Fixture::new();
    fixture.server.install(&[Crd::new("planes.example.com", "v1beta2", "HomemadePlane")]);
    let monitor = fixture.monitor(fixture.via(&fixture.server.url()));
    let upgrade = fixture.upgrade("odd", 0);
    let mut objects = upgrade.objects();
    for object in &mut objects {
        if let Some(plane) = object.pointer_mut("/spec/controlPlaneRef") {
            (plane["apiGroup"], plane["kind"]) = (json!("planes.example.com"), json!("HomemadePlane"));
        } else if *object == upgrade.control_plane() {
            (object["apiVersion"], object["kind"]) = (json!("planes.example.com/v1beta2"), json!("HomemadePlane"));
        }
    }
    fixture.server.apply_all(&objects);
    monitor.wait_for_states(&[INITIAL_STATES[0], INITIAL_STATES[1], ("odd", "up-to-date")]);
}

pub fn an_object_that_cannot_be_decoded_is_named_and_its_cluster_is_not_done() {
    let fixture = Fixture::new();
    let monitor = fixture.monitor(fixture.via(&fixture.server.url()));
    let machine = fixture.upgrade("done", 0).worker(0);
    fixture.server.patch_status(&machine, &json!({"conditions": "all is well"}));
    let damaged = [("busy", "upgrading"), ("done", "unknown")];
    monitor.until("the doubt", |fleet| states(fleet) == damaged);
    monitor.terminal.wait_for("Machine/done-pool-0");
    assert_eq!(states(&fixture.snapshot(&monitor.sandbox).exits(5).prints("Machine/done-pool-0").json()), damaged);

    fixture.server.apply(&machine);
    monitor.wait_for_states(&INITIAL_STATES);
}

pub fn a_huge_or_deeply_nested_object_is_read_like_any_other() {
    let fixture = Fixture::new();
    let monitor = fixture.monitor(fixture.via(&fixture.server.url()));
    let deep = (0..150).fold(json!("bottom"), |inner, _| json!({"next": inner}));
    let upgrade = fixture.upgrade("busy", 0);
    // This does not use `patch`, which would parse the response.
    let add = |object: &Value, extra: &Value| {
        let patch = json!({"spec": {"extra": extra}});
        assert_eq!(fixture.server.request("PATCH", &path_of(object), Some(&patch)).0, 200);
    };
    add(&upgrade.worker(1), &json!("x".repeat(1_500_000)));
    add(&upgrade.control_plane_machine(), &deep);
    add(&upgrade.cluster(), &deep);
    fixture.server.apply(&upgrade.worker(0));

    let all_done = [("busy", "up-to-date"), INITIAL_STATES[1]];
    monitor.wait_for_states(&all_done);
    assert_eq!(states(&fixture.snapshot(&monitor.sandbox).exits(0).json()), all_done);
    monitor.sandbox.run(&["pause", "busy", "-n", &fixture.namespace, "--dry-run"]).exits(0);
}

pub fn machine_configs_are_asked_for_without_their_bodies() {
    let fixture = Fixture::new();
    let gateway = Gateway::to(&fixture.server);
    let _monitor = fixture.monitor(fixture.via(gateway.url()));
    let asked = eventually("a list and a watch", || {
        Some(gateway.requests().into_iter().filter(|request| request.is_for("machineconfigs")).collect::<Vec<_>>())
            .filter(|all| all.len() > 1)
    });
    for request in asked {
        assert!(
            request.headers["accept"].to_str().is_ok_and(|accept| accept.contains("as=PartialObjectMetadata")),
            "{request:?}"
        );
    }
}
