//! Tests the recorder with kills, full disks and damaged files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::fixture::{Fixture, NEW};
use crate::metrics::{address_of, get};
use crate::support::eventually;

fn assert_intact(fixture: &Fixture) {
    let db = rusqlite::Connection::open(fixture.file()).expect("the file opens");
    let verdict: String = db.query_row("PRAGMA integrity_check", [], |row| row.get(0)).expect("a verdict");
    assert_eq!(verdict, "ok");
}

pub fn the_file_opens_whole_after_every_kill() {
    let fixture = Fixture::new("kills");
    // The first load stores the condition as it is found.
    let mut kept = 1;
    for _ in 0..5 {
        let (recorder, is_killed) = (fixture.record(&[]), AtomicBool::new(false));
        let flapping =
            ["False", "True"].into_iter().cycle().take(2000).take_while(|_| !is_killed.load(Ordering::Relaxed));
        let readable = std::thread::scope(|scope| {
            scope.spawn(|| flapping.for_each(|status| fixture.set_available(status)));
            let readable =
                eventually("more changes", || Some(fixture.recorded("Available").len()).filter(|count| *count > kept));
            drop(recorder);
            is_killed.store(true, Ordering::Relaxed);
            readable
        });
        kept = fixture.recorded("Available").len();
        assert!(kept >= readable);
        assert_intact(&fixture);
    }
}

/// A file size limit simulates a full disk, because writes beyond it fail in the same place.
pub fn a_full_disk_is_a_warning_and_the_watch_goes_on() {
    let mut fixture = Fixture::new("full");
    let first = fixture.record(&[]);
    fixture.wait_for_history();
    first.signal("TERM");
    first.finish().exits(0);

    let script =
        format!("#!/bin/sh\ntrap '' XFSZ; ulimit -f 80; exec '{}' \"$@\"\n", fixture.sandbox.program.display());
    let limited = fixture.sandbox.write("limited", &script);
    fs::set_permissions(&limited, fs::Permissions::from_mode(0o700)).expect("a program");
    fixture.sandbox.program = limited;
    let recorder = fixture.record(&["--listen", "0"]);
    eventually("the warning", || recorder.stderr().contains("the disk is full").then_some(()));
    fixture.set_version("general", NEW);
    fixture.add_machine("general-2", NEW);
    let address = address_of(&recorder);
    eventually("the upgrade", || get(&address, "/metrics")?.1.contains("state=\"upgrading\"").then_some(()));
    assert_eq!(get(&address, "/healthz").map(|answer| answer.0), Some(503));
    recorder.signal("TERM");
    recorder.finish().exits(1).prints("and the states of 1 cluster are lost");
    assert_intact(&fixture);
}

pub fn the_monitor_warns_of_a_damaged_file_and_leaves_it_alone() {
    let (fixture, damage) = (Fixture::new("damaged"), "no database ".repeat(1000));
    fixture.sandbox.write("state/fleetwatch/history.db", &damage);
    let mut monitor = fixture.sandbox.terminal(&fixture.arguments(&[]));
    monitor.wait_for("it is damaged");
    fixture.set_version("general", NEW);
    fixture.add_machine("general-2", NEW);
    monitor.wait_for_line(&["pay", "upgrading"]);
    monitor.send("\x03");
    monitor.finish();
    fixture.sandbox.run(&["history"]).exits(1).prints("it is damaged").prints("move it away");
    let handover = fixture.sandbox.run(&fixture.arguments(&["snapshot", "-o", "markdown"]));
    let handover = handover.prints("This report is incomplete").prints("it is damaged").stdout;
    assert!(!handover.contains("None is recorded") && !handover.contains("read in full"), "{handover}");
    assert_eq!(fs::read_to_string(fixture.file()).expect("the file"), damage);
}

pub fn a_recorder_that_cannot_write_is_unhealthy_until_it_can() {
    let fixture = Fixture::new("health");
    fixture.sandbox.write("state/fleetwatch/history.db", &"no database ".repeat(1000));
    let recorder = fixture.record(&["--listen", "0"]);
    let address = address_of(&recorder);
    let reports = |code: u16, body: &str, metric: &str| {
        eventually(body, || get(&address, "/healthz").filter(|answer| answer.0 == code && answer.1.contains(body)));
        assert!(get(&address, "/metrics").is_some_and(|answer| answer.1.contains(metric)));
    };
    reports(503, "it is damaged", "\nfleetwatch_history_up 0\n");
    std::fs::remove_file(fixture.file()).expect("the file removed");
    reports(200, "ok", "\nfleetwatch_history_up 1\n");
    recorder.signal("TERM");
    recorder.finish().exits(0);
}
