//! Kubeconfigs behave as in kubectl, from none to hundreds of contexts.

use std::process::Command;

use serde_json::json;

use crate::fixture::{Fixture, INITIAL_STATES, READ, states};
use crate::support::{ApiServer, Crd, Kubeconfig, Proxy, Sandbox, Terminal, User, eventually};

pub fn with_no_kubeconfig_it_says_where_it_looked() {
    let sandbox = Sandbox::default();
    sandbox.run(&["status"]).exits(1).prints(&sandbox.home().join(".kube/config").to_string_lossy()).prints("--demo");
    sandbox.run(&["status", "--kubeconfig", "absent.yaml"]).exits(1).prints("absent.yaml (from --kubeconfig)");
}

pub fn listed_files_merge_and_the_first_definition_wins() {
    let fixture = Fixture::new();
    let mut first = fixture.server.kubeconfig();
    first.0["current-context"] = json!("");
    let nobody = fixture.server.new_user();
    let second = fixture.kubeconfig(&fixture.server.url(), &nobody).context(
        "other",
        &fixture.server,
        &fixture.server.url(),
        &nobody,
    );
    let mut sandbox = Sandbox::default();
    sandbox.write("first", &first.0.to_string());
    sandbox.write("second", &second.0.to_string());
    sandbox.environment.insert("KUBECONFIG", "missing:first::second:first".into());

    assert_eq!(states(&fixture.snapshot(&sandbox).exits(0).json()), INITIAL_STATES);
    sandbox.run(&["status", "--context", "o*r"]).exits(5).prints("other: forbidden");
    sandbox.run(&["status", "--context", "prod-*"]).exits(1).prints("matches `prod-*`").prints("lab, other");
}

pub fn the_files_proxy_is_used_and_the_environments_is_not_for_this_machine() {
    let fixture = Fixture::new();
    for proxy in [Proxy::http(fixture.server.port()), Proxy::socks(fixture.server.port())] {
        let mut unasked = fixture.via(&fixture.server.url());
        unasked.environment.insert("HTTPS_PROXY", proxy.url().into());
        fixture.snapshot(&unasked).exits(0);
        assert_eq!(proxy.connections(), 0);

        let mut sandbox =
            Sandbox::new(&fixture.server.kubeconfig().with("cluster", &json!({"proxy-url": proxy.url()})));
        sandbox.environment.insert("NO_PROXY", "127.0.0.1,<local>,".into());
        assert_eq!(states(&fixture.snapshot(&sandbox).exits(0).json()), INITIAL_STATES);
        proxy.cut();
        fixture.snapshot(&sandbox).exits(5).prints("cannot connect");
    }
}

pub fn the_certificate_is_checked_against_the_tls_server_name() {
    let fixture = Fixture::new();
    let named = |name| Sandbox::new(&fixture.server.kubeconfig().with("cluster", &json!({"tls-server-name": name})));
    fixture.snapshot(&named("kubernetes.default")).exits(0);
    fixture.snapshot(&named("other.example.com")).exits(5).prints("certificate");
}

pub fn requests_run_as_the_impersonated_user() {
    let fixture = Fixture::new();
    let (nobody, (_, reader)) = (fixture.server.new_user(), fixture.user_with(READ, &["*"]));
    let sandbox = Sandbox::new(&fixture.server.kubeconfig().with("user", &json!({"as": nobody.name})));
    let snapshot = |more: &[&str]| sandbox.run(&[&["snapshot", "-n", &fixture.namespace], more].concat());
    snapshot(&[]).exits(5).prints("forbidden to list clusters");
    snapshot(&["--as", &reader.name]).exits(0).prints(&format!("{} (impersonated by lab)", reader.name));
    snapshot(&["--as", &nobody.name, "--as-group", "system:masters"]).exits(0);
    snapshot(&["--as-group", "system:masters"]).exits(1).prints("add --as");
}

pub fn two_contexts_to_one_cluster_count_it_once() {
    let fixture = Fixture::new();
    let proxy = Proxy::to(fixture.server.port());
    let sandbox =
        Sandbox::new(&fixture.server.kubeconfig().context("tunnel", &fixture.server, proxy.url(), &User::admin()));
    let snapshot = sandbox.run(&["snapshot", "--all-contexts", "-n", &fixture.namespace]).exits(0).json();
    assert_eq!((states(&snapshot), &snapshot["sources"][1]["state"]), (INITIAL_STATES.to_vec(), &json!("live")));
}

pub fn two_hundred_contexts_come_up_under_a_soft_limit_of_1024_files() {
    let server = ApiServer::bare(&[]);
    server.install(&Crd::ALL[..7]);
    let fixture = Fixture::on(server);
    let add = |kubeconfig: Kubeconfig, number| {
        kubeconfig.context(&format!("site-{number}"), &fixture.server, &fixture.server.url(), &User::admin())
    };
    let sandbox = Sandbox::new(&(0..200).fold(Kubeconfig::default(), add));
    let limited = |limit: &str, arguments: &str| {
        let mut command = Command::new("sh");
        command
            .args(["-c", &format!("ulimit {limit} && exec \"$0\" --all-contexts {arguments}")])
            .arg(&sandbox.program);
        command.env_clear().envs(&sandbox.environment).current_dir(sandbox.home());
        Terminal::open(&command, 160, 48)
    };

    let terminal = limited("-Sn 1024", "");
    terminal.wait_for("/busy ");
    let fleet = eventually("all to be live", || {
        let is_live = |source: &&serde_json::Value| source["state"] == "live" && source["partial"] != true;
        Some(sandbox.save_snapshot(&terminal))
            .filter(|fleet| fleet["sources"].as_array().into_iter().flatten().filter(is_live).count() == 200)
    });
    assert_eq!(states(&fleet), INITIAL_STATES);
    drop(terminal);

    let mut starved = limited("-n 64", "status");
    assert_eq!(starved.finish(), Some(5));
    assert!(starved.output().contains("too many open files"), "{}", starved.output());
}
