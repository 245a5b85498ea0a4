//! Tests runs with several clusters.

use std::sync::mpsc;

use serde_json::{Value, json};

use crate::fixture::{Fixture, type_and_enter, wait_for_output};
use crate::objects::{OPERATION, shoot};
use crate::support::{Reaction, WAIT_TIMEOUT};

pub fn a_selector_lists_what_it_skips_and_sends_the_rest() {
    let fixture = Fixture::new("bulk");
    let shoots = [("a", "Failed"), ("b", "Succeeded"), ("c", "Failed")].map(|(name, state)| fixture.shoot(name, state));
    let mut terminal = fixture.terminal("retry --platform gardener");
    terminal.wait_for("skipped bulk/b");
    terminal.wait_for("to cancel");
    type_and_enter(&terminal, "2");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(shoots.map(|shoot| fixture.operation(&shoot)), [json!("retry"), Value::Null, json!("retry")]);
}

pub fn a_paced_run_starts_the_next_when_one_has_finished_and_stops_at_a_failure() {
    let fixture = Fixture::new("paced");
    let [a, b, c] = ["a", "b", "c"].map(|name| fixture.shoot(name, "Failed"));
    let process = fixture.spawn("retry --state failed --at-once 1 --yes");
    fixture.pick_up(&a);
    wait_for_output(&process, "paced/a: picked up");
    assert_eq!(fixture.writes(), 1);
    fixture.end_run(&a, "Succeeded");
    fixture.pick_up(&b);
    wait_for_output(&process, "paced/b: picked up");
    fixture.end_run(&b, "Failed");
    process.finish().exits(1).prints("sent (2 clusters): paced/a, paced/b").prints("not sent (1 cluster): paced/c");
    assert_eq!((fixture.writes(), fixture.operation(&c)), (2, Value::Null));
}

pub fn a_paced_run_stops_at_a_stall() {
    let fixture = Fixture::new("stalls");
    let [a, _] = ["a", "b"].map(|name| fixture.shoot(name, "Failed"));
    let process = fixture.spawn("retry a b --at-once 1 --yes");
    fixture.pick_up(&a);
    wait_for_output(&process, "stalls/a: picked up");
    fixture.server.patch_status(&a, &json!({"lastOperation": {"lastUpdateTime": "2026-01-01T00:00:00Z"}}));
    process.finish().exits(1).prints("stalled").prints("not sent (1 cluster): stalls/b");
    assert_eq!(fixture.writes(), 1);
}

pub fn an_interrupted_run_says_which_were_sent() {
    let fixture = Fixture::new("interrupted");
    let shoots = ["a", "b", "c"].map(|name| fixture.shoot(name, "Succeeded"));
    let process = fixture.spawn("maintain a b c --yes");
    wait_for_output(&process, "interrupted/a: sent");
    process.signal("INT");
    process
        .finish()
        .exits(1)
        .prints("sent (1 cluster): interrupted/a")
        .prints("not sent (2 clusters): interrupted/b, interrupted/c");
    let annotations = shoots.map(|shoot| fixture.field(&shoot, "/metadata/annotations"));
    assert_eq!(annotations, [json!({OPERATION: "maintain"}), Value::Null, Value::Null]);
}

/// Blocks all requests from the first write on, and loses that write's answer. The returned receiver signals the write,
/// and dropping the returned sender unblocks the requests.
fn hold_the_first_write(fixture: &Fixture) -> (mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    let mut arrive = Some(arrive);
    fixture.gateway.set_rule(move |request| {
        let Some(arrive) = arrive.take_if(|_| request.is_write()) else { return Reaction::Forward };
        arrive.send(()).ok();
        released.recv().ok();
        Reaction::Refuse(504)
    });
    (arrived, release)
}

/// Compares the summary of an interrupted run of 40 with the server's state and the audit log.
fn check_summary(fixture: &Fixture, output: &str) {
    let listed = |title: &str| -> Vec<&str> {
        let line = output.lines().find(|line| line.starts_with(&format!("{title} (")));
        line.and_then(|line| line.split_once("): "))
            .map(|(_, names)| names.trim().split(", ").collect())
            .unwrap_or_default()
    };
    let (sent, unsent, unknown) = (listed("sent"), listed("not sent"), listed("outcome unknown"));
    assert_eq!((sent.len() + unsent.len(), unknown.len()), (39, 1), "{output}");
    assert!(fixture.writes() <= 8 && fixture.writes() == sent.len() + 1, "{} writes: {output}", fixture.writes());
    for (names, want) in [(&sent, json!("retry")), (&unsent, Value::Null)] {
        for (namespace, name) in names.iter().filter_map(|name| name.split_once('/')) {
            assert_eq!(fixture.operation(&shoot(namespace, name, "Failed")), want, "{name}");
        }
    }
    let words = fixture.audit_events();
    assert_eq!(words.iter().filter(|word| *word == "intent").count() * 2, words.len(), "{words:?}");
}

pub fn an_interrupt_at_the_first_write_sends_nothing_new() {
    let fixture = Fixture::new("forty");
    fixture.failed_shoots(0..40);
    let (arrived, release) = hold_the_first_write(&fixture);
    let process = fixture.spawn("retry --state failed --yes");
    arrived.recv_timeout(WAIT_TIMEOUT).expect("a write");
    process.signal("INT");
    wait_for_output(&process, "Interrupted");
    drop(release);
    check_summary(&fixture, &process.finish().exits(5).stdout);
}

pub fn ctrl_c_on_the_screen_at_the_first_write_sends_nothing_new() {
    let fixture = Fixture::new("forty-keys");
    fixture.failed_shoots(0..40);
    let (arrived, release) = hold_the_first_write(&fixture);
    let mut screen = fixture.terminal("");
    screen.resize(200, 200);
    screen.wait_for("40 failed");
    screen.wait_for("lab live");
    screen.send("\x01r");
    screen.wait_for("40 to do");
    type_and_enter(&screen, "40");
    arrived.recv_timeout(WAIT_TIMEOUT).expect("a write");
    screen.send("\x03");
    screen.wait_for("Interrupted");
    drop(release);
    assert_eq!(screen.finish(), Some(5));
    check_summary(&fixture, &screen.output());
}
