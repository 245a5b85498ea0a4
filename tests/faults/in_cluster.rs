//! A pod's service account. Its files have a fixed path, so the program runs in a mount namespace of its own.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::fixture::{Fixture, INITIAL_STATES, READ, states};
use crate::support::{Gateway, Sandbox, User};

/// Runs a program with the folder `account` as the service account.
const POD: &[&str] = &[
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    r#"mount -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
       ln -s "$PWD/account" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@""#,
    "sh",
];

pub fn missing_prerequisite() -> Option<&'static str> {
    let works = Command::new(POD[0]).args(&POD[1..]).arg("true").output().is_ok_and(|output| output.status.success());
    (!works).then_some("it needs Linux, and user namespaces for `unshare --map-root-user --mount`")
}

pub fn a_service_account_is_used_and_its_token_is_read_again() {
    let fixture = Fixture::new();
    let account = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "watcher", "namespace": fixture.namespace}});
    fixture.server.apply(&account);
    let path = format!("/api/v1/namespaces/{}/serviceaccounts/watcher/token", fixture.namespace);
    let (_, issued) = fixture.server.request("POST", &path, Some(&json!({"spec": {}})));
    let token = issued["status"]["token"].as_str().expect("a token").to_owned();
    let user = User { name: format!("system:serviceaccount:{}:watcher", fixture.namespace), token };
    fixture.server.grant(&user, Some(&fixture.namespace), READ, &["*"]);

    let mut sandbox = Sandbox::default().under(POD);
    sandbox.environment.insert("KUBERNETES_SERVICE_HOST", "127.0.0.1".into());
    sandbox.environment.insert("KUBERNETES_SERVICE_PORT", fixture.server.port().to_string().into());
    // This replaces kubectl's default address, which does not belong to this test.
    let anonymous = Gateway::to(&fixture.server);
    sandbox.environment.insert("KUBERNETES_MASTER", anonymous.url().into());
    sandbox.write("account/ca.crt", &fs::read_to_string(fixture.server.certificate_authority()).expect("certificates"));
    sandbox.write("account/namespace", &fixture.namespace);
    sandbox.write("account/token", &user.token);
    // As for kubectl, an empty kubeconfig is the same as none.
    sandbox.write(".kube/config", "");
    sandbox.kubectl(&["auth", "whoami"]).exits(0).prints(&user.name);
    let snapshot = sandbox.run(&["snapshot"]).json();
    let source = &snapshot["sources"][0];
    assert_eq!(
        [&source["name"], &source["user"], &source["namespaces"][0]],
        ["in-cluster", &user.name, &fixture.namespace]
    );
    assert_eq!(states(&snapshot), INITIAL_STATES);

    fs::remove_file(sandbox.home().join(".kube/config")).expect("no kubeconfig");
    sandbox.write("account/token", "expired");
    let terminal = sandbox.terminal(&[]);
    terminal.wait_for("401");
    sandbox.write("account/token", &user.token);
    terminal.wait_for("in-cluster live");
    terminal.wait_for("/busy ");
}
