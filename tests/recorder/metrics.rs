//! Tests `record --listen`, the alert rules and the dashboard against a real Prometheus.

use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Fixture, NEW};
use crate::support::{Kubeconfig, Process, Sandbox, WAIT_TIMEOUT, eventually};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const RULES: &str = include_str!("../../deploy/prometheus/alerts.yaml");

/// Returns the status code and the body.
pub fn get(address: &str, path: &str) -> Option<(u16, String)> {
    let mut stream = TcpStream::connect(address).ok()?;
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).ok()?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    let (head, body) = answer.split_once("\r\n\r\n")?;
    Some((head.split(' ').nth(1)?.parse().ok()?, body.to_owned()))
}

pub fn address_of(recorder: &Process) -> String {
    eventually("the address", || Some(recorder.stderr().split_once("http://")?.1.split_once("/metrics")?.0.to_owned()))
}

fn query(prometheus: &str, expression: &str) -> Option<Value> {
    let mut path = String::from("/api/v1/query?query=");
    expression.bytes().try_for_each(|byte| write!(path, "%{byte:02x}")).ok()?;
    let answer: Value = serde_json::from_str(&get(prometheus, &path)?.1).ok()?;
    assert_ne!(answer["errorType"], "bad_data", "{expression}: {answer}");
    answer.pointer("/data/result").cloned()
}

/// Starts Prometheus with one job, and returns its address too.
fn prometheus(host: &mut Sandbox, rules: &str, job: &Value) -> (Process, String) {
    let global = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
    host.write("alerts.yaml", rules);
    host.write(
        "prometheus.json",
        &json!({"global": global, "rule_files": ["alerts.yaml"], "scrape_configs": [job]}).to_string(),
    );
    host.program = "prometheus".into();
    let address = TcpListener::bind("127.0.0.1:0").and_then(|free| free.local_addr()).expect("a port").to_string();
    let flags = ["--config.file=prometheus.json", "--storage.tsdb.path=data", "--web.listen-address", &address];
    (host.spawn(&flags), address)
}

pub fn a_recorder_that_reads_only_a_part_or_dies_fires_a_rule() {
    let (healthy, partial, narrow) = (Fixture::new("healthy"), Fixture::new("partial"), Fixture::new("narrow"));
    let (server, read) = (&healthy.server, ["get", "list", "watch"]);
    let [no_machines, tenant] = [(); 2].map(|()| server.new_user());
    server.grant(&no_machines, None, &read, &["clusters"]);
    server.grant(&tenant, Some("narrow"), &read, &["*"]);
    server.grant(&tenant, None, &read, &["clusterversions", "machineconfigpools", "machineconfigs"]);
    let own_namespace = Kubeconfig::default().context("narrow", server, &server.url(), &tenant);
    narrow.sandbox.write(".kube/config", &own_namespace.with("context", &json!({"namespace": "narrow"})).0.to_string());
    let recorders = [
        healthy.record(&["--listen", "0"]),
        partial.sandbox.spawn(&partial.arguments(&["record", "--listen", "0", "--as", &no_machines.name])),
        narrow.sandbox.spawn(&["record", "--listen", "0"]),
    ];
    let targets = recorders.each_ref().map(address_of);

    // The job has another name than the manual's, and discovers its targets, as in Kubernetes.
    let mut host = Sandbox::default();
    host.write("targets.json", &json!([{"targets": targets}]).to_string());
    let job = json!({"job_name": "pods", "file_sd_configs": [{"files": ["targets.json"], "refresh_interval": "1s"}]});
    // `promtool test rules` covers how long each rule waits.
    let (_prometheus, address) = prometheus(&mut host, &RULES.replace("for: 5m", "for: 1s"), &job);
    let fires = |want: &[(&str, &str)]| {
        eventually(&format!("exactly {want:?} to fire"), || {
            let alerts = query(&address, "ALERTS{alertstate='firing'}")?;
            let labels = alerts.as_array()?.iter().map(|alert| &alert["metric"]);
            let mut firing: Vec<_> = labels
                .filter_map(|it| {
                    Some((it["alertname"].as_str()?, it["source"].as_str().or(it["instance"].as_str()).unwrap_or("")))
                })
                .collect();
            firing.sort_unstable();
            (firing == want).then_some(())
        });
    };
    let partials = [("FleetwatchSourcePartial", "narrow"), ("FleetwatchSourcePartial", "partial")];
    fires(&partials);
    eventually("the healthy recorder", || query(&address, "fleetwatch_source_up{source='healthy'}")?.get(0).cloned());

    recorders[0].signal("KILL");
    fires(&[("FleetwatchRecorderDown", &targets[0]), partials[0], partials[1]]);
    host.write("targets.json", &json!([{"targets": targets[1..]}]).to_string());
    fires(&[("FleetwatchSourceMissing", "healthy"), partials[0], partials[1]]);
}

pub fn two_recorders_are_scraped_and_a_stalled_pool_fires() {
    let (quiet, stuck) = (Fixture::new("quiet"), Fixture::new("stuck"));
    stuck.set_version("general", NEW);
    stuck.add_machine("general-2", NEW);
    let recorders = [&quiet, &stuck].map(|fixture| fixture.record(&["--listen", "0", "--stall-after", "2s"]));
    let job = json!({"job_name": "fleetwatch", "static_configs": [{"targets": recorders.each_ref().map(address_of)}]});
    let mut host = Sandbox::default();
    let (_prometheus, address) = prometheus(&mut host, RULES, &job);

    let first = |expression: &str| query(&address, expression)?.get(0).cloned();
    eventually("both recorders", || first("count(fleetwatch_source_up == 1) == 2"));
    let alert = eventually("the alert", || first("ALERTS{alertstate='firing'}"))["metric"].clone();
    let labels = ["alertname", "source", "cluster", "pool"].map(|label| &alert[label]);
    assert_eq!(labels, ["FleetwatchPoolStalled", "stuck", "pay", "general"]);
    // `FleetwatchNoRecorder` is pending until the first scrape, and is evaluated after the stall's rule.
    eventually("no other alert", || first("count(ALERTS) == 1"));
    let alerts = get(&address, "/api/v1/alerts").expect("the alerts").1;
    let command =
        alerts.split_once("run: fleetwatch ").and_then(|(_, rest)| rest.split('"').next()).expect("a command");
    assert_eq!(command, "--context stuck status stuck/pay");

    let dashboard: Value = serde_json::from_str(include_str!("../../deploy/prometheus/dashboard.json")).expect("JSON");
    let exported = get(&address_of(&recorders[0]), "/metrics").expect("the metrics").1;
    for panel in dashboard["panels"].as_array().expect("panels") {
        let expression = panel["targets"][0]["expr"].as_str().expect("a query").replace("$source", ".*");
        for name in expression
            .split(|sign: char| !sign.is_alphabetic() && sign != '_')
            .filter(|word| word.starts_with("fleetwatch_"))
        {
            assert!(exported.contains(&format!("# TYPE {name} ")), "{name} is not exported");
        }
        // Nothing here is blocked, and nothing expires.
        let has_data = first(&expression).is_some();
        assert!(has_data || expression.contains("_blocked") || expression.contains("_expiry"), "{expression}");
    }
}

pub fn promtool_accepts_the_metrics_and_the_rules() {
    let sandbox = Sandbox::default();
    let promtool = |command: &mut Command| {
        let output = command.output().expect("promtool runs");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    };
    let hostile = format!("--from={ROOT}/tests/fixtures/snapshot-markup.json");
    for source in ["--demo", &hostile] {
        sandbox.run(&[source, "snapshot", "-o", "prometheus", "--file", "metrics"]);
        promtool(
            Command::new("promtool")
                .args(["check", "metrics"])
                .stdin(File::open(sandbox.home().join("metrics")).expect("a file")),
        );
        assert!(
            fs::read_to_string(sandbox.home().join("metrics")).expect("a file").contains("\nfleetwatch_pool_machines{")
        );
    }
    promtool(Command::new("promtool").args(["test", "rules", &format!("{ROOT}/tests/recorder/alerts-test.yaml")]));
}

pub fn the_listener_serves_two_paths_on_loopback() {
    let (sandbox, saved) = (Sandbox::default(), format!("--from={ROOT}/tests/fixtures/snapshot-v1.json"));
    let recorder = sandbox.spawn(&[&saved, "record", "--listen", "0"]);
    let address = address_of(&recorder);
    assert!(address.starts_with("127.0.0.1:"), "{address}");
    let _silent = TcpStream::connect(&address).expect("a connection");
    let written = sandbox.run(&[&saved, "snapshot", "-o", "prometheus"]).stdout;
    assert_eq!(get(&address, "/metrics"), Some((200, written)));
    assert_eq!(get(&address, "/healthz"), Some((200, "ok\n".into())));
    assert_eq!(get(&address, "/other").map(|answer| answer.0), Some(404));
    sandbox.run(&[&saved, "record", "--listen", &address]).exits(1).prints("cannot listen on");
    recorder.signal("TERM");
    recorder.finish().exits(0);
}
