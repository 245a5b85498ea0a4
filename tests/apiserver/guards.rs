//! Tests that nothing is written without being seen and confirmed, and that nothing is written twice.

use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::fixture::{Fixture, type_and_enter};
use crate::objects::{OPERATION, shoot};
use crate::support::{ApiServer, Reaction, Terminal};

pub fn each_refusal_gives_its_reason_and_writes_nothing() {
    let fixture = Fixture::new("refusals");
    let failed = fixture.shoot("ledger", "Failed");
    fixture.shoot("fine", "Succeeded");
    fixture
        .server
        .patch(&fixture.shoot("busy", "Failed"), &json!({"metadata": {"annotations": {OPERATION: "rotate-ca-start"}}}));
    fixture.sandbox.write("dump.json", &failed.to_string());
    fixture.sandbox.write("guarded.toml", "read-only-contexts = [\"l*\"]\n");
    for (line, code, expected) in [
        ("retry ledger", 2, "--yes"),
        ("retry --yes", 2, "name a cluster"),
        ("retry legder --yes", 1, "did you mean refusals/ledger"),
        ("retry fine --yes", 1, "skipped"),
        ("retry busy --yes", 1, "rotate-ca-start"),
        ("retry ledger --yes --read-only", 1, "read-only"),
        ("retry ledger --yes --config guarded.toml", 1, "read-only"),
        ("retry ledger --yes --from dump.json", 1, "files"),
        ("retry -l team=none --yes", 1, "no cluster matches"),
    ] {
        fixture.run(line).exits(code).prints(expected);
    }
    assert_eq!((fixture.gateway.count(|request| request.method == "PATCH"), fixture.audit().len()), (0, 0));
}

pub fn missing_rights_are_found_by_the_dry_run() {
    let server = ApiServer::shared();
    let viewer = server.new_user();
    let fixture = Fixture::on(server, "rights", &viewer);
    fixture.shoot("ledger", "Failed");
    fixture.server.grant(&viewer, None, &["get", "list", "watch"], &["*"]);
    fixture.run("retry ledger --yes").exits(1).prints("may not patch Shoot/ledger");
    assert_eq!(fixture.writes(), 0);
}

pub fn with_no_audit_record_nothing_is_sent() {
    let fixture = Fixture::new("audit");
    fixture.shoot("ledger", "Failed");
    let log = fixture.sandbox.home().join("state/fleetwatch/audit.jsonl");
    std::fs::create_dir_all(&log).expect("a folder in the log's place");
    fixture.run("retry ledger --yes").exits(1).prints("audit log");
    assert_eq!(fixture.writes(), 0);

    std::fs::remove_dir(&log).expect("to clear the way");
    let (sender, at_the_write) = std::sync::mpsc::channel();
    let path = log.clone();
    fixture.gateway.set_rule(move |request| {
        if request.is_write() {
            sender.send(std::fs::read_to_string(&path).unwrap_or_default()).ok();
        }
        Reaction::Forward
    });
    fixture.run("retry ledger --yes").exits(0);
    let intent: Value =
        serde_json::from_str(&at_the_write.recv().expect("a write")).expect("one line, before the write");
    assert_eq!(intent["patch"].as_array().and_then(|steps| steps.last()).expect("a step")["value"][OPERATION], "retry");
    assert_eq!(log.metadata().expect("the log").permissions().mode() & 0o777, 0o600);

    // Every field of the first version keeps its name.
    let released = include_str!("../fixtures/audit-1.jsonl");
    for (old, new) in released.lines().zip(fixture.audit()) {
        let old: serde_json::Map<String, Value> = serde_json::from_str(old).expect("a line of JSON");
        assert!(old.keys().all(|field| new.get(field).is_some()), "{new}");
        assert_eq!((&old["version"], &old["event"]), (&new["version"], &new["event"]));
    }
}

pub fn a_write_with_a_lost_answer_is_read_back_and_never_repeated() {
    let fixture = Fixture::new("lost");
    let cases = [
        ("applied-504", (|| Reaction::ForwardThen(504)) as fn() -> Reaction, 0, "done", json!("retry")),
        ("applied-cut", || Reaction::ForwardThenCut, 0, "done", json!("retry")),
        ("dropped-504", || Reaction::Refuse(504), 5, "unknown", Value::Null),
        ("dropped-503", || Reaction::Refuse(503), 1, "refused", Value::Null),
    ];
    for (index, (name, answer, code, outcome, annotation)) in cases.into_iter().enumerate() {
        let shoot = fixture.shoot(name, "Failed");
        fixture.gateway.set_rule(move |request| if request.is_write() { answer() } else { Reaction::Forward });
        fixture.run(&format!("retry {name} --yes")).exits(code);
        assert_eq!((fixture.writes(), fixture.operation(&shoot)), (index + 1, annotation), "{name}");
        assert_eq!(fixture.audit_events()[index * 2..], ["intent", outcome], "{name}");
    }
}

pub fn a_write_that_a_controller_consumed_stays_unknown() {
    let fixture = Fixture::new("consumed");
    let shoot = fixture.shoot("ledger", "Failed");
    let (server, mut has_written) = (Arc::clone(&fixture.server), false);
    fixture.gateway.set_rule(move |request| {
        if has_written {
            server.patch(&shoot, &json!({"metadata": {"annotations": {OPERATION: null}}}));
        }
        has_written |= request.is_write();
        if request.is_write() { Reaction::ForwardThen(504) } else { Reaction::Forward }
    });
    fixture.run("retry ledger --yes").exits(5).prints("not sent again");
    assert_eq!(fixture.writes(), 1);
}

pub fn a_status_write_under_the_patch_is_not_a_conflict() {
    let fixture = Fixture::new("conflict");
    let shoot = fixture.shoot("ledger", "Failed");
    let (server, mut beat) = (Arc::clone(&fixture.server), Some(shoot.clone()));
    fixture.gateway.set_rule(move |request| {
        if let Some(shoot) = beat.take_if(|_| request.is_write()) {
            server.patch_status(&shoot, &json!({"heartbeat": 1}));
        }
        Reaction::Forward
    });
    fixture.run("retry ledger --yes").exits(0);
    assert_eq!(fixture.operation(&shoot), "retry");
    assert_eq!(fixture.audit_events(), ["intent", "done"]);
}

fn asked(fixture: &Fixture, line: &str) -> Terminal {
    let terminal = fixture.terminal(line);
    terminal.wait_for("to cancel");
    terminal
}

pub fn a_target_that_changed_after_the_preview_is_not_written_to() {
    let fixture = Fixture::new("changed");
    let recreate = |stored: &Value| {
        fixture.server.delete(stored);
        fixture.shoot("ledger", "Failed");
    };
    let edit = |stored: &Value| {
        fixture.server.patch(stored, &json!({"spec": {"purpose": "production"}}));
        fixture.end_run(stored, "Failed");
    };
    let take = |stored: &Value| {
        fixture.server.patch(stored, &json!({"metadata": {"annotations": {OPERATION: "rotate-ca-start"}}}));
    };
    let changes = [(&recreate as &dyn Fn(&Value), "created again"), (&edit, "edited"), (&take, "rotate-ca-start")];
    let stored = fixture.shoot("ledger", "Failed");
    for (change, expected) in changes {
        let mut terminal = asked(&fixture, "retry ledger");
        change(&stored);
        type_and_enter(&terminal, "yes");
        terminal.wait_for(expected);
        assert_eq!((terminal.finish(), fixture.writes()), (Some(1), 0), "{expected}");
    }
}

pub fn a_cluster_recreated_under_the_write_itself_is_not_written_to() {
    let fixture = Fixture::new("recreated");
    let stored = fixture.shoot("ledger", "Failed");
    let server = Arc::clone(&fixture.server);
    fixture.gateway.set_rule(move |request| {
        if request.is_write() {
            let fresh = shoot("recreated", "ledger", "Failed");
            server.delete(&fresh);
            server.apply(&fresh);
        }
        Reaction::Forward
    });
    fixture.run("retry ledger --yes").exits(1);
    assert_eq!((fixture.writes(), fixture.operation(&stored)), (1, Value::Null));
}

pub fn only_the_typed_name_confirms_maintenance() {
    let fixture = Fixture::new("typed");
    let shoot = fixture.shoot("search", "Succeeded");
    for keys in ["\r", "yes\r", "\x1b[200~search\x1b[201~\r", "search\x03"] {
        let mut terminal = asked(&fixture, "maintain search");
        terminal.send(keys);
        assert_eq!((terminal.finish(), fixture.writes()), (Some(1), 0), "{keys:?}");
    }
    let mut terminal = asked(&fixture, "maintain search");
    // A terminal that does not mark a paste sends it as keys, all at once.
    for (count, pasted) in (1..).zip(["search\r", "search\r\rsearch\r"]) {
        terminal.send(pasted);
        terminal.wait_until("the refusal", |screen| screen.matches("Pasted text confirms nothing").count() == count);
    }
    assert_eq!(fixture.writes(), 0);
    type_and_enter(&terminal, "search");
    assert_eq!((terminal.finish(), fixture.operation(&shoot)), (Some(0), json!("maintain")));
}
