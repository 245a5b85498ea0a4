//! Opens the stored versions of the history with the real binary.

mod support;

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::Value;
use support::Sandbox;

const VERSION_1: &[u8] = include_bytes!("fixtures/history-v1.db");
/// Commands, and what fleetwatch 0.1.0 printed for them from that file.
const OUTPUT: &str = include_str!("fixtures/history-v1-output.jsonl");

fn with_history(contents: &[u8]) -> (Sandbox, PathBuf) {
    let sandbox = Sandbox::default();
    let path = sandbox.write("state/fleetwatch/history.db", "");
    fs::write(&path, contents).expect("a history");
    (sandbox, path)
}

fn query<T: rusqlite::types::FromSql>(path: &PathBuf, query: &str) -> T {
    Connection::open(path).and_then(|db| db.query_row(query, [], |row| row.get(0))).expect("an answer")
}

/// Later versions may add fields to an object, but must change nothing else.
fn assert_includes(found: &Value, want: &Value, path: &str) {
    match (found, want) {
        (Value::Object(_), Value::Object(want)) => {
            want.iter().for_each(|(key, want)| assert_includes(&found[key], want, &format!("{path}.{key}")));
        }
        (Value::Array(found), Value::Array(want)) if found.len() == want.len() => {
            found.iter().zip(want).for_each(|(found, want)| assert_includes(found, want, &format!("{path}[]")));
        }
        _ => assert_eq!(found, want, "{path}"),
    }
}

fn assert_output_is_unchanged(sandbox: &Sandbox) {
    for line in OUTPUT.lines() {
        let case: Value = serde_json::from_str(line).expect("JSON");
        let arguments: Vec<_> =
            case["arguments"].as_array().expect("a list").iter().filter_map(Value::as_str).collect();
        let found = sandbox.run(&[&["-n", "story"], &arguments[..]].concat()).json();
        assert_includes(&found, &case["output"], &arguments.join(" "));
    }
}

#[test]
fn version_1_gives_the_same_output_after_its_migration() {
    let (sandbox, path) = with_history(VERSION_1);
    assert_output_is_unchanged(&sandbox);
    assert_eq!(query::<u32>(&path, "PRAGMA user_version"), 2);
}

#[test]
fn version_2_of_the_same_recording_gives_that_output_too() {
    assert_output_is_unchanged(&with_history(include_bytes!("fixtures/history-v2.db")).0);
}

#[test]
fn a_migration_survives_being_killed_at_any_point() {
    let (sandbox, path) = with_history(VERSION_1);
    // Copies of the cluster in other namespaces make the migration long enough to be interrupted often.
    let copies = "
        CREATE TEMP TABLE copies AS WITH RECURSIVE numbers (n) AS (VALUES (1000) UNION SELECT n + 1000 FROM numbers LIMIT 80)
        SELECT n FROM numbers;
        INSERT INTO clusters SELECT id + n, source, 'copy-' || n, 'copy', platform FROM clusters, copies;
        INSERT INTO frames SELECT id + n, cluster + n, at, digest, base + n, body FROM frames, copies;
        INSERT INTO changes SELECT id + n, run, cluster + n, at, object, type, status, reason, message, NULL
        FROM changes, copies;";
    Connection::open(&path).and_then(|db| db.execute_batch(copies)).expect("more rows");
    let counts = "SELECT (SELECT count(*) FROM changes) || ' ' || (SELECT count(*) FROM frames)";
    let (before, mut delay) = (query::<String>(&path, counts), Duration::from_millis(5));
    while query::<u32>(&path, "PRAGMA user_version") == 1 {
        let process = sandbox.spawn(&["history"]);
        std::thread::sleep(delay);
        drop(process);
        assert_eq!(query::<String>(&path, "PRAGMA integrity_check"), "ok", "after {delay:?}");
        assert_eq!(query::<String>(&path, counts), before, "after {delay:?}");
        delay = delay.mul_f32(1.3);
        assert!(delay < support::WAIT_TIMEOUT, "the migration never ends");
    }
    assert_output_is_unchanged(&sandbox);
}

#[test]
fn a_file_that_version_1_pruned_with_a_wrong_clock_is_replayed_again() {
    let (sandbox, path) = with_history(VERSION_1);
    let pruned = "UPDATE horizon SET at = 4000000000";
    Connection::open(path).and_then(|db| db.execute_batch(pruned)).expect("a horizon");
    assert_output_is_unchanged(&sandbox);
}

#[test]
fn the_query_of_the_manual_works() {
    let manual = include_str!("../docs/history.md");
    let documented = manual.split('"').find(|part| part.starts_with("SELECT")).expect("a query");
    let (sandbox, path) = with_history(VERSION_1);
    sandbox.run(&["history"]).exits(0);
    assert_eq!(query::<String>(&path, &documented.replace("blocked", "gone")), "pay");
}

#[test]
fn every_time_argument_takes_what_the_screen_prints() {
    let (sandbox, _) = with_history(VERSION_1);
    sandbox.write("config/fleetwatch/config.toml", "[screen]\ntimezone = \"JST-9\"\n");
    let (before, during) = ("2026-12-25 23:53:12", "2026-12-25 23:53:15 JST");
    assert_eq!(sandbox.run(&["snapshot", "--at", during]).json()["takenAt"], "2026-12-25T14:53:15Z");
    let entries = sandbox.run(&["history", "--since", "2026-12-25 23:53:21", "-o", "json"]).exits(0).json();
    assert_eq!(entries[0]["at"], "2026-12-25T14:53:21Z");
    sandbox
        .run(&["diff", before, during])
        .exits(0)
        .prints("2026-12-25T14:53:12Z to 2026-12-25T14:53:15Z")
        .prints("story/pay");
    sandbox.run(&["--at", "08:55 PST", "status"]).exits(2).prints("--at: `08:55 PST` is not a time").prints("in JST");

    let monitor = sandbox.terminal(&["--at", "2026-12-25 23:53:22"]);
    monitor.wait_for("as of 2026-12-25 23:53:22 JST");
    monitor.send("t/upgrading to\r\r");
    monitor.wait_for_line(&["upgrading", "1.32.9 → 1.33.5"]);
}
