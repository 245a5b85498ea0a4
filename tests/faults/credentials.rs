//! Credentials that expire, plugins that hang, fail or prompt, and secrets that must not be shown.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};

use crate::fixture::{Fixture, INITIAL_STATES, Monitor, READ, gaps, react_to_first, states, with_gateway};
use crate::support::{ApiServer, Authority, Crd, Gateway, Identity, Reaction, Sandbox, User, eventually};

const VERSION: &str = "client.authentication.k8s.io/v1";

/// Returns a sandbox whose context has `script` as its plugin. Each run adds a line to the file `runs`.
fn with_plugin(fixture: &Fixture, url: &str, script: &str) -> Sandbox {
    let script = format!("echo $$ >> runs; {script}");
    let exec = json!({"apiVersion": VERSION, "command": "sh", "args": ["-c", script], "provideClusterInfo": true});
    Sandbox::new(&fixture.kubeconfig(url, &User::admin()).with("user", &json!({"token": null, "exec": exec})))
}

fn credential(status: &Value) -> String {
    json!({"apiVersion": VERSION, "kind": "ExecCredential", "status": status}).to_string()
}

/// Returns the process id of each run of the plugin.
fn runs(sandbox: &Sandbox) -> Vec<String> {
    fs::read_to_string(sandbox.home().join("runs")).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// A plugin that runs meanwhile sees the old file or the new one, never a part.
fn set_plugin_output(sandbox: &Sandbox, status: &Value) {
    fs::rename(sandbox.write("next", &credential(status)), sandbox.home().join("credential")).expect("a file moved");
}

pub fn a_plugin_runs_once_and_is_told_about_its_cluster() {
    let fixture = Fixture::new();
    let sandbox =
        with_plugin(&fixture, &fixture.server.url(), r#"echo "$KUBERNETES_EXEC_INFO" > told; cat credential"#);
    set_plugin_output(&sandbox, &json!({"token": User::admin().token}));
    assert_eq!(states(&fixture.snapshot(&sandbox).exits(0).json()), INITIAL_STATES);
    assert_eq!(runs(&sandbox).len(), 1);
    let told: Value = serde_json::from_slice(&fs::read(sandbox.home().join("told")).expect("a file")).expect("JSON");
    assert_eq!(
        [&told["spec"]["interactive"], &told["spec"]["cluster"]["server"]],
        [&json!(false), &json!(fixture.server.url())]
    );
}

pub fn a_token_is_renewed_before_it_expires() {
    let fixture = Fixture::new();
    let (gateway, (_, first)) = (Gateway::to(&fixture.server), fixture.user_with(READ, &["*"]));
    let end = Utc::now() + TimeDelta::seconds(20);
    let expiring = format!("Bearer {}", first.token);
    gateway.set_rule(move |request| {
        if Utc::now() >= end && request.headers["authorization"] == expiring {
            Reaction::Refuse(401)
        } else {
            Reaction::Forward
        }
    });
    let sandbox = with_plugin(&fixture, gateway.url(), "cat credential");
    set_plugin_output(&sandbox, &json!({"token": first.token, "expirationTimestamp": end}));
    let monitor = fixture.monitor(sandbox);
    set_plugin_output(&monitor.sandbox, &json!({"token": User::admin().token}));
    assert_survives_expiry(&fixture, &monitor, end);
}

pub fn a_client_certificate_is_renewed_before_it_expires() {
    let authority = Authority::new(&[]);
    let issue = |end: DateTime<Utc>| {
        let Identity { certificate, key } = authority.client("holder", end.into());
        json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": end})
    };
    let folder = Sandbox::default();
    let server = ApiServer::bare(&[&format!(
        "--client-ca-file={}",
        folder.write("ca", &authority.identity().certificate).display()
    )]);
    server.install(&Crd::of("cluster.x-k8s.io"));
    let fixture = Fixture::on(server);

    let sandbox = with_plugin(&fixture, &fixture.server.url(), "cat credential");
    let end = Utc::now() + TimeDelta::seconds(20);
    set_plugin_output(&sandbox, &issue(end));
    let monitor = fixture.monitor(sandbox);
    set_plugin_output(&monitor.sandbox, &issue(end + TimeDelta::hours(1)));
    assert_eq!(monitor.fleet()["sources"][0]["user"], "holder");
    assert_survives_expiry(&fixture, &monitor, end);
}

/// Asserts that the monitor still follows changes once every watch from before `end` is over, and has seen no gap.
fn assert_survives_expiry(fixture: &Fixture, monitor: &Monitor, end: DateTime<Utc>) {
    eventually("the first credential to be long over", || (Utc::now() > end + TimeDelta::seconds(9)).then_some(()));
    fixture.add("busy", 0);
    assert_eq!(gaps(&monitor.wait_for_states(&[("busy", "up-to-date"), INITIAL_STATES[1]]), "busy"), [""; 0]);
    assert!((2..10).contains(&runs(&monitor.sandbox).len()), "{:?}", runs(&monitor.sandbox));
}

pub fn a_refused_token_is_replaced_from_the_plugin_or_the_kubeconfig() {
    let fixture = Fixture::new();
    let revoked = User { token: "revoked".to_owned(), ..User::admin() };
    let sandbox = with_plugin(&fixture, &fixture.server.url(), "cat credential");
    set_plugin_output(&sandbox, &json!({"token": revoked.token}));
    let plugged = fixture.open(sandbox);
    let plain = fixture.open(Sandbox::new(&fixture.kubeconfig(&fixture.server.url(), &revoked)));
    for monitor in [&plugged, &plain] {
        monitor.terminal.wait_for("401");
    }
    set_plugin_output(&plugged.sandbox, &json!({"token": User::admin().token}));
    plain.sandbox.write(".kube/config", &fixture.server.kubeconfig().0.to_string());
    for monitor in [&plugged, &plain] {
        monitor.wait_for_states(&INITIAL_STATES);
    }
}

pub fn a_plugin_that_prompts_gets_the_terminal_only_by_key() {
    let fixture = Fixture::new();
    let script =
        r#"printf 'Your code: ' > /dev/tty && read -r code < /dev/tty && [ "$code" = 1234 ] && cat credential"#;
    let sandbox = with_plugin(&fixture, &fixture.server.url(), script);
    set_plugin_output(&sandbox, &json!({"token": User::admin().token}));
    let monitor = fixture.open(sandbox);
    monitor.terminal.wait_for("login needed");
    assert!(!monitor.terminal.output().contains("Your code"));

    monitor.terminal.send("L");
    monitor.terminal.wait_for("Your code:");
    monitor.terminal.send("1234\r");
    monitor.wait_for_states(&INITIAL_STATES);
}

pub fn a_plugin_that_hangs_is_given_up_on_and_ends_with_the_program() {
    let fixture = Fixture::new();
    let is_over = |process: &String| {
        let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", process]).output().expect("ps").stdout;
        state.trim_ascii().first().is_none_or(|state| *state == b'Z')
    };
    let all_end =
        |sandbox: &Sandbox| eventually("the plugin to end", || runs(sandbox).iter().all(is_over).then_some(()));

    let sandbox = with_plugin(&fixture, &fixture.server.url(), "sleep 600 & echo $! >> runs; wait");
    sandbox.run(&["status", "--deadline", "3s"]).exits(5);
    all_end(&sandbox);

    let mut monitor = fixture.open(sandbox);
    monitor.terminal.wait_for("login needed");
    all_end(&monitor.sandbox);
    let before = runs(&monitor.sandbox).len();
    eventually("another try", || (runs(&monitor.sandbox).len() > before).then_some(()));
    monitor.terminal.send("\x03");
    assert_eq!(monitor.terminal.finish(), Some(0));
    all_end(&monitor.sandbox);
}

pub fn a_planted_token_is_on_no_screen_and_in_no_file() {
    const TOKEN: &str = "pl4nted-t0ken";
    let fixture = Fixture::new();
    let (url, gateway) = (fixture.server.url(), Gateway::to(&fixture.server));
    let echo = json!({"type": "ERROR", "object": {"code": 500, "message": format!("Bearer {TOKEN}")}});
    let empty = json!({"items": [], "metadata": {"resourceVersion": "1"}});
    let groups = json!({"items": [{"metadata": {"name": "core.gardener.cloud"}, "versions": [{"version": "v1", "resources": [
        {"resource": "shoots", "responseKind": {"kind": "Shoot"}},
    ]}]}]});
    gateway.set_rule(move |request| match request.path.as_str() {
        "/api" | "/apis" => Reaction::Body(groups.to_string()),
        _ if request.is_watch() => Reaction::Body(format!("{echo}\n")),
        _ => Reaction::Body(empty.to_string()),
    });
    let planted = User { token: TOKEN.to_owned(), ..User::admin() };
    let changed = |part, change: Value| Sandbox::new(&fixture.kubeconfig(&url, &planted).with(part, &change));
    let broken = Sandbox::default();
    broken.write(".kube/config", &format!("users:\n- name: a\n  user:\n    token: {TOKEN}\n   stray: [\n"));

    for (mut sandbox, cause) in [
        (broken, "not a valid kubeconfig"),
        (changed("user", json!({"as-groups": TOKEN})), "not a valid kubeconfig"),
        (changed("user", json!({"client-certificate-data": TOKEN, "client-key-data": TOKEN})), "is not base64"),
        (changed("cluster", json!({"proxy-url": format!("ftp://me:{TOKEN}@127.0.0.1")})), "proxy-url must be"),
        (changed("cluster", json!({"server": url.replace("//", &format!("//me:{TOKEN}@"))})), "401"),
        (with_plugin(&fixture, &url, &format!("echo {TOKEN}; echo {TOKEN} >&2; exit 3")), "failed (exit status: 3)"),
        (with_plugin(&fixture, &url, &format!(r#"echo '{{"status": "{TOKEN}"}}'"#)), "printed no credential"),
        (Sandbox::new(&fixture.kubeconfig(gateway.url(), &planted)), "Bearer ***"),
    ] {
        sandbox.environment.insert("RUST_LOG", "trace".into());
        let mut terminal = sandbox.terminal(&[]);
        eventually(cause, || {
            terminal.send("6");
            terminal.screen().contains(cause).then_some(())
        });
        terminal.send("\x03");
        terminal.finish();
        let mut all = terminal.output() + &stored(&sandbox.home().join("state"));
        for command in [&["doctor"][..], &["snapshot"], &["snapshot", "-o", "html"], &["history"]] {
            let output = sandbox.run(command);
            all.extend([output.stdout, output.stderr]);
        }
        assert!(!all.contains(TOKEN), "{cause}: {all}");
    }
}

pub fn a_trace_log_shows_requests_and_relists_but_no_secret() {
    let (fixture, gateway) = with_gateway();
    react_to_first(&gateway, 1, Reaction::Refuse(410), |request| request.is_list_of("machines"));
    let (server, url, admin) = (&fixture.server, fixture.server.url(), User::admin());
    let (_, plugin_user) = fixture.user_with(READ, &["*"]);
    let Identity { certificate, key } = Authority::new(&[]).client("holder", (Utc::now() + TimeDelta::hours(1)).into());
    let [certificate_data, key_data] = [&certificate, &key].map(|pem| BASE64_STANDARD.encode(pem));
    let script = "echo plugin-chatter >&2; cat credential";
    let exec = json!({"apiVersion": VERSION, "command": "sh", "args": ["-c", script]});
    let kubeconfig = fixture
        .kubeconfig(gateway.url(), &admin)
        .context("key", server, &url.replace("//", "//me:url-password@"), &admin)
        .with("user", &json!({"client-certificate-data": certificate_data, "client-key-data": key_data}))
        .context("plugin", server, &url, &admin)
        .with("user", &json!({"token": null, "exec": exec}));
    let mut sandbox = Sandbox::new(&kubeconfig);
    let status = json!({"token": plugin_user.token, "clientCertificateData": certificate, "clientKeyData": key});
    set_plugin_output(&sandbox, &status);
    sandbox.environment.insert("RUST_LOG", "trace".into());

    let log = sandbox.run(&["snapshot", "--all-contexts", "-n", &fixture.namespace]).exits(0).stderr;
    let assert_line = |parts: &[&str]| {
        assert!(log.lines().any(|line| parts.iter().all(|part| line.contains(part))), "no {parts:?} in:\n{log}");
    };
    for source in ["source=lab", "source=key", "source=plugin"] {
        assert_line(&["INFO", source, "method=GET", "/machines?", "status=200", "time="]);
    }
    assert_line(&["INFO", "relisting", "source=lab", "cannot list machines.", "410"]);
    assert_line(&["DEBUG", "ran a credential plugin"]);
    for secret in key.lines().chain([&*admin.token, &plugin_user.token, &key_data, "url-password", "plugin-chatter"]) {
        assert!(!log.contains(secret), "{secret} is in:\n{log}");
    }
}

/// Returns the contents of every file below `path`.
fn stored(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| stored(&entry.path())).collect(),
        Err(_) => String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned(),
    }
}
