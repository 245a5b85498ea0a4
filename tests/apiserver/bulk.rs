//! Several clusters in one run.

use serde_json::{Value, json};

use crate::lab::Lab;
use crate::objects::OPERATION;
use crate::support::{Running, eventually};

fn says(running: &Running, text: &str) {
    eventually(text, || (running.stdout() + &running.stderr()).contains(text).then_some(()));
}

pub fn a_selector_lists_what_it_skips_and_sends_the_rest() {
    let lab = Lab::new("bulk");
    let shoots = [("a", "Failed"), ("b", "Succeeded"), ("c", "Failed")].map(|(name, state)| lab.shoot(name, state));
    let mut terminal = lab.terminal("retry --platform gardener");
    terminal.wait_for("skipped bulk/b");
    terminal.wait_for("to cancel");
    terminal.send("2\r");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(shoots.map(|shoot| lab.operation(&shoot)), [json!("retry"), Value::Null, json!("retry")]);
}

pub fn a_paced_run_starts_the_next_when_one_has_finished_and_stops_at_a_failure() {
    let lab = Lab::new("paced");
    let [a, b, c] = ["a", "b", "c"].map(|name| lab.shoot(name, "Failed"));
    let running = lab.spawn("retry --state failed --at-once 1 --yes");
    lab.pick_up(&a);
    says(&running, "paced/a: picked up");
    assert_eq!(lab.writes(), 1);
    lab.end_run(&a, "Succeeded");
    lab.pick_up(&b);
    says(&running, "paced/b: picked up");
    lab.end_run(&b, "Failed");
    running.finish().exits(1).says("sent (2 clusters): paced/a, paced/b").says("not sent (1 cluster): paced/c");
    assert_eq!((lab.writes(), lab.operation(&c)), (2, Value::Null));
}

pub fn a_paced_run_stops_at_a_stall() {
    let lab = Lab::new("stalls");
    let [a, _] = ["a", "b"].map(|name| lab.shoot(name, "Failed"));
    let running = lab.spawn("retry a b --at-once 1 --yes");
    lab.pick_up(&a);
    says(&running, "stalls/a: picked up");
    lab.server.patch_status(&a, &json!({"lastOperation": {"lastUpdateTime": "2026-01-01T00:00:00Z"}}));
    running.finish().exits(1).says("stalled").says("not sent (1 cluster): stalls/b");
    assert_eq!(lab.writes(), 1);
}

pub fn an_interrupted_run_says_which_were_sent() {
    let lab = Lab::new("interrupted");
    let shoots = ["a", "b", "c"].map(|name| lab.shoot(name, "Succeeded"));
    let running = lab.spawn("maintain a b c --yes");
    says(&running, "interrupted/a: sent");
    running.signal("INT");
    running
        .finish()
        .exits(1)
        .says("sent (1 cluster): interrupted/a")
        .says("not sent (2 clusters): interrupted/b, interrupted/c");
    let annotations = shoots.map(|shoot| lab.field(&shoot, "/metadata/annotations"));
    assert_eq!(annotations, [json!({OPERATION: "maintain"}), Value::Null, Value::Null]);
}
