//! The program is ended from outside.

use std::process::Stdio;

use crate::fixture::{Fixture, INITIAL_STATES, Monitor};

pub fn a_closed_stdout_is_a_quiet_exit() {
    let fixture = Fixture::new();
    let sandbox = fixture.via(&fixture.server.url());
    for command in ["snapshot", "status", "doctor"] {
        let (reader, writer) = std::io::pipe().expect("a pipe");
        drop(reader);
        let output =
            sandbox.command(&[command, "-n", &fixture.namespace]).stdout(writer).stderr(Stdio::piped()).output();
        let output = output.expect("the program runs");
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr)), (Some(0), "".into()), "{command}");
    }
}

pub fn sigterm_restores_the_terminal_and_flushes_the_history() {
    ends_with_its_history(|monitor| {
        monitor.terminal.signal("TERM");
        assert_eq!(monitor.terminal.finish(), Some(0));
        assert!(monitor.terminal.is_restored());
    });
}

pub fn a_terminal_that_hangs_up_flushes_the_history() {
    ends_with_its_history(|monitor| {
        monitor.terminal.hang_up();
        assert_eq!(monitor.terminal.finish(), Some(0));
    });
}

fn ends_with_its_history(end: fn(&mut Monitor)) {
    let fixture = Fixture::new();
    let mut monitor = fixture.monitor(fixture.via(&fixture.server.url()));
    fixture.add("busy", 0);
    monitor.wait_for_states(&[("busy", "up-to-date"), INITIAL_STATES[1]]);
    end(&mut monitor);
    monitor.sandbox.run(&["history", "busy", "-o", "json"]).exits(0).prints("\"up-to-date\"");
}
