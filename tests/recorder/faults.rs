//! Kills, full disks and damaged files.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::metrics::{address_of, get};
use crate::support::eventually;
use crate::team::{Fixture, NEW};

fn assert_intact(team: &Fixture) {
    let db = rusqlite::Connection::open(team.file()).expect("the file opens");
    let verdict: String = db.query_row("PRAGMA integrity_check", [], |row| row.get(0)).expect("a verdict");
    assert_eq!(verdict, "ok");
}

pub fn the_file_opens_whole_after_every_kill() {
    let team = Fixture::new("kills");
    let mut kept = 0;
    for _ in 0..5 {
        let (recorder, is_killed) = (team.record(&[]), AtomicBool::new(false));
        let flapping =
            ["False", "True"].into_iter().cycle().take(2000).take_while(|_| !is_killed.load(Ordering::Relaxed));
        let readable = std::thread::scope(|scope| {
            scope.spawn(|| flapping.for_each(|status| team.set_available(status)));
            let readable =
                eventually("more changes", || Some(team.recorded("Available").len()).filter(|count| *count > kept));
            drop(recorder);
            is_killed.store(true, Ordering::Relaxed);
            readable
        });
        kept = team.recorded("Available").len();
        assert!(kept >= readable);
        assert_intact(&team);
    }
}

/// A limit on the size of files stands in for the disk: writes beyond it fail in the same place.
pub fn a_full_disk_is_a_warning_and_the_watch_goes_on() {
    let mut team = Fixture::new("full");
    let first = team.record(&[]);
    team.wait_for_history();
    first.signal("TERM");
    first.finish().exits(0);

    let script = format!("#!/bin/sh\ntrap '' XFSZ; ulimit -f 80; exec '{}' \"$@\"\n", team.sandbox.program.display());
    let limited = team.sandbox.write("limited", &script);
    fs::set_permissions(&limited, fs::Permissions::from_mode(0o700)).expect("a program");
    team.sandbox.program = limited;
    let recorder = team.record(&["--listen", "0"]);
    eventually("the warning", || recorder.stderr().contains("the disk is full").then_some(()));
    team.set_version("general", NEW);
    team.add_machine("general-2", NEW);
    let address = address_of(&recorder);
    eventually("the upgrade", || get(&address, "/metrics")?.1.contains("state=\"upgrading\"").then_some(()));
    recorder.signal("TERM");
    recorder.finish().exits(0);
    assert_intact(&team);
}

pub fn the_monitor_warns_of_a_damaged_file_and_leaves_it_alone() {
    let (team, damage) = (Fixture::new("damaged"), "no database ".repeat(1000));
    team.sandbox.write("state/fleetwatch/history.db", &damage);
    let mut monitor = team.sandbox.terminal(&team.arguments(&[]));
    monitor.wait_for("it is damaged");
    team.set_version("general", NEW);
    team.add_machine("general-2", NEW);
    monitor.wait_for_line(&["pay", "upgrading"]);
    monitor.send("\x03");
    monitor.finish();
    team.sandbox.run(&["history"]).exits(1).prints("it is damaged").prints("move it away");
    assert_eq!(fs::read_to_string(team.file()).expect("the file"), damage);
}
