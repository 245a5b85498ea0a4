//! Several clusters in one run.

use std::sync::mpsc;

use serde_json::{Value, json};

use crate::lab::{Fixture, says, type_and_enter};
use crate::objects::{OPERATION, shoot};
use crate::support::{Reaction, WAIT_TIMEOUT};

pub fn a_selector_lists_what_it_skips_and_sends_the_rest() {
    let lab = Fixture::new("bulk");
    let shoots = [("a", "Failed"), ("b", "Succeeded"), ("c", "Failed")].map(|(name, state)| lab.shoot(name, state));
    let mut terminal = lab.terminal("retry --platform gardener");
    terminal.wait_for("skipped bulk/b");
    terminal.wait_for("to cancel");
    type_and_enter(&terminal, "2");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(shoots.map(|shoot| lab.operation(&shoot)), [json!("retry"), Value::Null, json!("retry")]);
}

pub fn a_paced_run_starts_the_next_when_one_has_finished_and_stops_at_a_failure() {
    let lab = Fixture::new("paced");
    let [a, b, c] = ["a", "b", "c"].map(|name| lab.shoot(name, "Failed"));
    let running = lab.spawn("retry --state failed --at-once 1 --yes");
    lab.pick_up(&a);
    says(&running, "paced/a: picked up");
    assert_eq!(lab.writes(), 1);
    lab.end_run(&a, "Succeeded");
    lab.pick_up(&b);
    says(&running, "paced/b: picked up");
    lab.end_run(&b, "Failed");
    running.finish().exits(1).prints("sent (2 clusters): paced/a, paced/b").prints("not sent (1 cluster): paced/c");
    assert_eq!((lab.writes(), lab.operation(&c)), (2, Value::Null));
}

pub fn a_paced_run_stops_at_a_stall() {
    let lab = Fixture::new("stalls");
    let [a, _] = ["a", "b"].map(|name| lab.shoot(name, "Failed"));
    let running = lab.spawn("retry a b --at-once 1 --yes");
    lab.pick_up(&a);
    says(&running, "stalls/a: picked up");
    lab.server.patch_status(&a, &json!({"lastOperation": {"lastUpdateTime": "2026-01-01T00:00:00Z"}}));
    running.finish().exits(1).prints("stalled").prints("not sent (1 cluster): stalls/b");
    assert_eq!(lab.writes(), 1);
}

pub fn an_interrupted_run_says_which_were_sent() {
    let lab = Fixture::new("interrupted");
    let shoots = ["a", "b", "c"].map(|name| lab.shoot(name, "Succeeded"));
    let running = lab.spawn("maintain a b c --yes");
    says(&running, "interrupted/a: sent");
    running.signal("INT");
    running
        .finish()
        .exits(1)
        .prints("sent (1 cluster): interrupted/a")
        .prints("not sent (2 clusters): interrupted/b, interrupted/c");
    let annotations = shoots.map(|shoot| lab.field(&shoot, "/metadata/annotations"));
    assert_eq!(annotations, [json!({OPERATION: "maintain"}), Value::Null, Value::Null]);
}

/// Holds all requests back from the first write on, and loses that write's answer. Returns a receiver that hears of
/// the write, and a sender whose drop lets the requests go on.
fn hold_the_first_write(lab: &Fixture) -> (mpsc::Receiver<()>, mpsc::Sender<()>) {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel());
    let mut arrive = Some(arrive);
    lab.gateway.set_rule(move |request| {
        let Some(arrive) = arrive.take_if(|_| request.is_write()) else { return Reaction::Forward };
        arrive.send(()).ok();
        released.recv().ok();
        Reaction::Refuse(504)
    });
    (arrived, release)
}

/// Compares the summary of an interrupted run of 40 with the server's state and the audit log.
fn check_summary(lab: &Fixture, output: &str) {
    let listed = |title: &str| -> Vec<&str> {
        let line = output.lines().find(|line| line.starts_with(&format!("{title} (")));
        line.and_then(|line| line.split_once("): "))
            .map(|(_, names)| names.trim().split(", ").collect())
            .unwrap_or_default()
    };
    let (sent, unsent, unknown) = (listed("sent"), listed("not sent"), listed("outcome unknown"));
    assert_eq!((sent.len() + unsent.len(), unknown.len()), (39, 1), "{output}");
    assert!(lab.writes() <= 8 && lab.writes() == sent.len() + 1, "{} writes: {output}", lab.writes());
    for (names, want) in [(&sent, json!("retry")), (&unsent, Value::Null)] {
        for (namespace, name) in names.iter().filter_map(|name| name.split_once('/')) {
            assert_eq!(lab.operation(&shoot(namespace, name, "Failed")), want, "{name}");
        }
    }
    let words = lab.audit_events();
    assert_eq!(words.iter().filter(|word| *word == "intent").count() * 2, words.len(), "{words:?}");
}

pub fn an_interrupt_at_the_first_write_sends_nothing_new() {
    let lab = Fixture::new("forty");
    lab.failed_shoots(0..40);
    let (arrived, release) = hold_the_first_write(&lab);
    let running = lab.spawn("retry --state failed --yes");
    arrived.recv_timeout(WAIT_TIMEOUT).expect("a write");
    running.signal("INT");
    says(&running, "Interrupted");
    drop(release);
    check_summary(&lab, &running.finish().exits(5).stdout);
}

pub fn ctrl_c_on_the_screen_at_the_first_write_sends_nothing_new() {
    let lab = Fixture::new("forty-keys");
    lab.failed_shoots(0..40);
    let (arrived, release) = hold_the_first_write(&lab);
    let mut screen = lab.terminal("");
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
    check_summary(&lab, &screen.output());
}
