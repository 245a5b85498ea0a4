//! Names and selectors, where a part of the fleet that they could mean is out of sight.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::lab::Fixture;
use crate::objects::{Capi, NEW, OLD, with};
use crate::support::{ApiServer, Gateway, Kubeconfig, Reaction, Sandbox, User, eventually};

const ALL_VERBS: &[&str] = &["get", "list", "watch", "patch"];

fn label_prod(lab: &Fixture, object: &Value) {
    lab.server.patch(object, &json!({"metadata": {"labels": {"env": "prod"}}}));
}

/// The finished cluster `pay` in the context `lab`, beside the context `down`, whose front is returned.
fn with_a_context_down(namespace: &'static str) -> (Fixture, Gateway) {
    let lab = Fixture::new(namespace);
    lab.server.apply_all(&lab.capi("pay").steady(NEW, 1));
    label_prod(&lab, &lab.capi("pay").cluster());
    let down = Gateway::to(&lab.server);
    down.set_rule(|_| Reaction::Refuse(503));
    let contexts = [("lab", &lab.gateway), ("down", &down)].into_iter();
    let kubeconfig = contexts.fold(Kubeconfig::default(), |all, (name, gateway)| {
        all.context(name, &lab.server, gateway.url(), &User::admin())
    });
    (Fixture { sandbox: Sandbox::new(&kubeconfig), ..lab }, down)
}

pub fn with_a_context_down_nothing_passes_and_nothing_is_written() {
    let (lab, down) = with_a_context_down("half");
    for clusters in ["pay", "half/pay", "-l env=prod", "--platform cluster-api"] {
        let run =
            |command: &str| lab.run(&format!("{command} {clusters} --all-contexts")).prints("down is unreachable");
        run("wait --timeout 0s").exits(5).prints("--context");
        run("pause --yes").exits(1).prints("name the context with --context");
    }
    for command in ["status", "snapshot", "forecast"] {
        lab.run(&format!("{command} pay --all-contexts")).exits(5).prints("`pay` may also mean a cluster");
    }
    assert_eq!(lab.gateway.count(|request| request.method == "PATCH"), 0);

    // Both contexts lead to one server, so the name turns out to mean one cluster.
    let gate = lab.spawn("wait pay --all-contexts");
    eventually("the doubt", || gate.stderr().contains("may also mean").then_some(()));
    lab.run("wait pay --context lab").exits(0);
    down.heal();
    gate.finish().exits(0);
    lab.run("pause pay --yes --context lab").exits(0);
    assert_eq!(lab.writes(), 1);
}

pub fn a_closed_pipe_does_not_hide_a_context_that_is_down() {
    let (lab, _down) = with_a_context_down("piped");
    lab.run("snapshot --file old.json").exits(0);
    let commands = [
        "",
        "status",
        "status pay",
        "snapshot",
        "snapshot -o csv",
        "forecast",
        "diff old.json",
        "doctor",
        "wait --timeout 0s",
    ];
    for command in commands {
        let (reader, writer) = std::io::pipe().expect("a pipe");
        drop(reader);
        let arguments: Vec<_> = command.split_whitespace().chain(["--all-contexts", "-n", lab.namespace]).collect();
        let ran = lab.sandbox.command(&arguments).stdout(writer).stderr(Stdio::piped()).output().expect("a run");
        let errors = String::from_utf8_lossy(&ran.stderr);
        assert!(
            ran.status.code() == Some(5) && !errors.contains("Broken pipe"),
            "`{command}`: {}: {errors}",
            ran.status
        );
    }
}

pub fn a_failed_list_of_clusters_may_hide_a_namesake_and_one_of_machines_does_not() {
    let lab = Fixture::new("namesake");
    lab.server.apply_all(&lab.capi("pay").steady(NEW, 1));
    lab.shoot("pay", "Failed");
    lab.fail_lists_of("shoots", 500);
    lab.run("wait pay --timeout 0s").exits(5).prints("cannot list shoots");
    lab.run("pause pay --yes").exits(1).prints("--platform");
    lab.run("wait pay --platform cluster-api").exits(0);
    // A user with no rights on Gardener cannot mean a Shoot.
    lab.fail_lists_of("shoots", 403);
    lab.run("wait pay").exits(0);

    lab.fail_lists_of("machines", 403);
    lab.run("pause --state up-to-date --state unknown --yes").exits(1).prints("forbidden to list machines");
    assert_eq!(lab.writes(), 0);
    lab.run("pause pay --platform cluster-api --yes").exits(0);
}

pub fn a_selector_does_not_pass_on_the_contexts_own_namespace_alone() {
    let server = ApiServer::shared();
    let user = server.new_user();
    let lab = Fixture::on(server, "", &user);
    let [own, next_door] = ["tenant", "next-door"].map(|namespace| Capi { namespace, name: "pay" });
    lab.server.apply_all(&[own.steady(NEW, 1), next_door.steady(OLD, 1)].concat());
    lab.server.apply(&with(next_door.pool(NEW, 1), &json!({"status": {"observedGeneration": 2}})));
    for cluster in [own, next_door] {
        label_prod(&lab, &cluster.cluster());
    }
    lab.server.grant(&user, Some("tenant"), ALL_VERBS, &["*"]);
    lab.server.grant(&user, None, ALL_VERBS, &["clusterversions", "machineconfigpools", "machineconfigs"]);
    let kubeconfig = Kubeconfig::default().context("lab", &lab.server, lab.gateway.url(), &user);
    let lab = Fixture { sandbox: Sandbox::new(&kubeconfig.with("context", &json!({"namespace": "tenant"}))), ..lab };

    // No timeout is needed, since waiting would not widen the view.
    for (line, code) in
        [("wait -l env=prod", 5), ("wait", 5), ("wait next-door/pay", 5), ("pause -l env=prod --yes", 1)]
    {
        lab.run(line).exits(code).prints("may list only its own namespace, tenant; choose the namespaces with -n");
    }
    assert_eq!(lab.writes(), 0);
    for line in ["wait -l env=prod -n tenant", "wait pay", "wait tenant/pay", "status"] {
        lab.run(line).exits(0);
    }
}

pub fn a_namespace_that_does_not_exist_is_named() {
    let lab = Fixture::new("spelt");
    lab.server.apply_all(&lab.capi("pay").steady(NEW, 1));
    for line in ["wait --timeout 0s", "wait web --timeout 0s", "pause web --yes", "pause -l env=none --yes"] {
        lab.run(&format!("{line} -n splet")).exits(5).prints("`splet` does not exist");
    }
}

pub fn a_selector_does_not_pass_on_a_cache_that_lacks_a_cluster() {
    let lab = Fixture::new("late");
    lab.shoot("early", "Succeeded");
    lab.shoot("late", "Failed");
    // The list keeps its version, so the watch never brings what it lacks.
    let (_, mut old) = lab.server.request("GET", "/apis/core.gardener.cloud/v1beta1/namespaces/late/shoots", None);
    old["items"].as_array_mut().expect("a list").retain(|shoot| shoot["metadata"]["name"] == "early");
    lab.gateway.set_rule(move |request| match request {
        _ if request.is_list_of("shoots") && request.query.contains("resourceVersion=0") => {
            Reaction::Body(old.to_string())
        }
        _ => Reaction::Forward,
    });
    lab.run("status").prints("1 cluster,");
    lab.run("wait --platform gardener").exits(3).prints("failed: late/late");
}

pub fn an_empty_argument_is_a_wrong_call_and_sends_no_request() {
    let lab = Fixture::new("");
    for empty in ["", " "] {
        for option in ["-n", "--context", "--selector", "--platform", "--state", "--as", "--as-group", "--pool"] {
            lab.sandbox.run(&["pause", "--yes", "--platform", "cluster-api", option, empty]).exits(2).prints(option);
        }
        lab.sandbox.run(&["retry", "pay", "--yes", "--machine", empty]).exits(2).prints("is a shell variable unset?");
    }
    for command in ["status", "snapshot", "forecast", "history", "wait", "maintain", "reconcile"] {
        for name in ["", "/pay", "team/"] {
            lab.sandbox.run(&[command, name]).exits(2).prints("empty");
        }
    }
    for (settings, says) in [
        ("namespaces = ['']", "empty context or namespace"),
        ("contexts = ['']", "empty context or namespace"),
        ("contexts = ['prod']\ngroups.prod = []", "the group `prod` has no contexts"),
    ] {
        lab.sandbox.write("empty.toml", settings);
        lab.run("pause --platform cluster-api --yes --config empty.toml").exits(2).prints(says);
    }
    assert_eq!(lab.gateway.requests().len(), 0);
}
