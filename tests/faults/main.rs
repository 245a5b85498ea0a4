//! What the user gets under each fault of a source, with the real binary against a real API server.

#[path = "../support/mod.rs"]
mod support;

fn main() -> std::process::ExitCode {
    support::run(&support::tests![the_server_keeps_objects])
}

fn the_server_keeps_objects() {
    let server = support::ApiServer::shared();
    let mut shoot = serde_json::json!({"apiVersion": "core.gardener.cloud/v1beta1", "kind": "Shoot",
        "metadata": {"name": "a", "namespace": "garden-a"}, "spec": {"a": 1}, "status": {"b": 1}});
    server.apply(&shoot);
    shoot["spec"]["a"] = 2.into();
    let stored = server.apply(&shoot);
    assert_eq!((&stored["metadata"]["generation"], &stored["status"]), (&2.into(), &shoot["status"]));
    server.grant(&server.new_user(), None, &["list"], &["shoots"]);
    server.stop();
    server.start();
    server.delete(&shoot);
    assert_eq!(server.get(&shoot), None);
}
