//! Tests that a run can be continued after its process has ended, and that a pause names its user.

use serde_json::{Value, json};

use crate::fixture::{Fixture, type_and_enter, wait_for_output};
use crate::objects::{NEW, condition, minutes_from_now, stamp};
use crate::support::{Reaction, eventually};

fn eight_shoots(fixture: &Fixture) -> Vec<Value> {
    (1..=8).map(|number| fixture.shoot(&format!("s{number}"), "Failed")).collect()
}

pub fn a_killed_run_is_named_at_the_next_start_and_its_rest_is_offered() {
    let fixture = Fixture::new("killed");
    let shoots = eight_shoots(&fixture);
    let process = fixture.spawn("retry --state failed --at-once 1 --reason INC-123 --yes");
    wait_for_output(&process, "killed/s1: sent");
    assert!(!fixture.run("status").stderr.contains("of 8 sent"), "a live run is offered");
    fixture.run("continue --yes").exits(1).prints("another process is still working on it");
    fixture.run("retry s2 s3 --yes").exits(1).prints("the run is still under way").prints("let it end");
    fixture.run("snapshot -o markdown").prints("1 of 8 sent; the run is still under way");

    process.signal("KILL");
    process.finish();
    fixture.run("status").exits(0).prints("1 of 8 sent").prints("fleetwatch continue");
    for format in ["markdown", "html"] {
        fixture
            .run(&format!("snapshot -o {format}"))
            .prints("1 of 8 sent")
            .prints("INC-123")
            .prints("not sent (7 clusters)");
    }
    fixture.run("continue").exits(2).prints("--yes");
    let preview = fixture.run("continue --dry-run").exits(0).prints("retry 7 clusters").stdout;
    assert!(preview.contains("Still in flight: killed/s1.") && !preview.contains("Shoot/s1"), "{preview}");
    assert_eq!(fixture.writes(), 1);
    fixture.shoot("other", "Succeeded");
    assert_eq!(
        [fixture.run("status other").stderr.lines().count(), fixture.run("status").stderr.lines().count()],
        [0, 1]
    );

    // A new cluster of the same name was never confirmed.
    fixture.server.delete(&shoots[7]);
    fixture.shoot("s8", "Failed");
    fixture.run("continue --at-once 8 --yes").exits(1).prints("sent (6 clusters)").prints("not in view");
    assert_eq!((fixture.writes(), fixture.operation(&shoots[7])), (7, Value::Null));
    assert!(fixture.audit().iter().all(|line| line["reason"] == "INC-123"));
    fixture.run("continue --discard").exits(0).prints("1 of 8 sent, 6 in a later run");
    fixture.run("continue --yes").exits(1).prints("no unfinished run");
    assert_eq!(fixture.run("status").stderr, "");
}

pub fn a_write_that_was_in_flight_at_a_kill_is_not_offered_again() {
    let fixture = Fixture::new("in-flight");
    fixture.failed_shoots(0..2);
    let slow = Reaction::Delay(crate::support::WAIT_TIMEOUT);
    fixture.gateway.set_rule(move |request| if request.is_write() { slow.clone() } else { Reaction::Forward });
    let process = fixture.spawn("retry --state failed --at-once 1 --yes");
    eventually("the write", || (fixture.writes() == 1).then_some(()));
    process.signal("KILL");
    process.finish();
    let preview = fixture.run("continue --dry-run").exits(0).prints("0 of 2 sent, 1 with an unknown outcome").stdout;
    assert!(preview.contains("Shoot/s001") && !preview.contains("Shoot/s000"), "{preview}");
}

pub fn the_next_screen_offers_the_rest_of_a_run_whose_terminal_closed() {
    let fixture = Fixture::new("hung-up");
    let shoots = eight_shoots(&fixture);
    let mut screen = fixture.terminal("");
    screen.wait_for("8 failed");
    screen.wait_for("lab live");
    screen.send("\x01r");
    screen.wait_for("8 to do");
    screen.send(&format!("{}\x12INC-7\r", "\x1b[D".repeat(7)));
    screen.wait_for("reason: INC-7");
    type_and_enter(&screen, "8");
    screen.wait_for_line(&["hung-up/s1", "sent"]);
    screen.hang_up();
    screen.finish();

    let screen = fixture.terminal("");
    screen.wait_for("1 of 8 sent");
    screen.wait_for("8 failed");
    screen.wait_for("lab live");
    screen.send("H");
    screen.wait_for("Saved");
    assert!(fixture.hand_over().contains("1 of 8 sent"));
    screen.send(":continue\r");
    screen.wait_for("7 to do");
    screen.wait_for("1 at once");
    assert_eq!(fixture.writes(), 1);
    type_and_enter(&screen, "7");
    screen.wait_for_line(&["hung-up/s1", "by the earlier run"]);
    assert_eq!(fixture.writes(), 1);
    fixture.pick_up(&shoots[0]);
    fixture.end_run(&shoots[0], "Succeeded");
    screen.wait_for_line(&["hung-up/s2", "sent"]);
    screen.wait_for_no("of 8 sent");
    assert_eq!((fixture.writes(), fixture.operation(&shoots[1])), (2, json!("retry")));
    assert!(fixture.audit().iter().all(|line| line["reason"] == "INC-7"));

    screen.send("\x18");
    screen.wait_for("2 of 8 sent");
    screen.send(":discard\r");
    screen.wait_for_no("2 of 8 sent");
}

pub fn the_row_says_who_paused_a_cluster_in_another_process() {
    let fixture = Fixture::new("who");
    fixture.server.apply_all(&fixture.capi("pay").steady(NEW, 1));
    let screen = fixture.terminal("");
    screen.resize(200, 48);
    screen.wait_for("lab live");
    fixture.run("pause pay --reason INC-123 --yes").exits(0);
    let again = fixture.run("pause pay --yes").prints("already paused").stderr;
    assert!(!again.contains("--pool"), "{again}");
    let at = fixture.audit()[1]["at"].as_str().expect("a time")[11..16].to_owned();
    screen.wait_for_line(&["who/pay", "paused by admin at", &format!("{at}: INC-123")]);
    for line in ["status", "status pay", "snapshot -o markdown", "status --no-history"] {
        fixture.run(line).prints("paused by admin at").prints("INC-123");
    }
    // The controller dates the present pause much later, so that one is somebody else's.
    let noted =
        |minutes| json!({"conditions": [condition("Paused", "True", "Paused", &stamp(minutes_from_now(minutes)))]});
    for (minutes, is_named) in [(10, false), (0, true)] {
        fixture.server.patch_status(&fixture.capi("pay").cluster(), &noted(minutes));
        assert_eq!(fixture.run("status").stdout.contains("paused by admin"), is_named);
    }
    fixture.server.patch_status(&fixture.capi("pay").cluster(), &json!({"conditions": null}));
    fixture.server.patch(&fixture.capi("pay").cluster(), &json!({"spec": {"paused": false}}));
    screen.wait_until("the row to forget it", |text| !text.contains("paused by admin"));
    fixture.run("pause pay --pool pay-general --reason INC-124 --yes").exits(0);
    fixture.run("status").prints("pool pay-general paused by admin").prints("INC-124");
}

pub fn the_monitor_cannot_tell_after_a_write_whose_outcome_is_unknown() {
    let fixture = Fixture::new("key-unknown");
    fixture.shoot("ledger", "Failed");
    fixture.gateway.set_rule(|request| if request.is_write() { Reaction::Refuse(504) } else { Reaction::Forward });
    let mut screen = crate::monitor::preview(&fixture, "ledger", "r");
    type_and_enter(&screen, "\t");
    screen.wait_for("outcome unknown");
    screen.send("\x03");
    assert_eq!(screen.finish(), Some(5));
}

pub fn an_unfinished_run_never_blocks_a_pause() {
    let fixture = Fixture::new("urgent");
    for name in ["a", "b"] {
        fixture.server.apply_all(&fixture.capi(name).steady(NEW, 1));
    }
    fixture.gateway.set_rule(|request| if request.is_write() { Reaction::Refuse(403) } else { Reaction::Forward });
    fixture.run("pause a b --at-once 1 --yes").exits(1).prints("the run stopped at urgent/a");
    fixture.gateway.set_rule(|_| Reaction::Forward);
    fixture.run("pause a b --yes").exits(0).prints("has yet to send 2 of these clusters").prints("sent (2 clusters)");
}
