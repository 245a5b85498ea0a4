//! The program is ended from outside.

use std::process::Stdio;

use crate::lab::{AT_FIRST, Lab, Monitor};

pub fn a_closed_stdout_is_a_quiet_exit() {
    let lab = Lab::new();
    let sandbox = lab.via(&lab.server.url());
    for command in ["snapshot", "status", "doctor"] {
        let (reader, writer) = std::io::pipe().expect("a pipe");
        drop(reader);
        let ran = sandbox.command(&[command, "-n", &lab.namespace]).stdout(writer).stderr(Stdio::piped()).output();
        let ran = ran.expect("the program runs");
        assert_eq!((ran.status.code(), String::from_utf8_lossy(&ran.stderr)), (Some(0), "".into()), "{command}");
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
    let lab = Lab::new();
    let mut monitor = lab.monitor(lab.via(&lab.server.url()));
    lab.add("busy", 0);
    monitor.settles_on(&[("busy", "up-to-date"), AT_FIRST[1]]);
    end(&mut monitor);
    monitor.sandbox.run(&["history", "busy", "-o", "json"]).exits(0).prints("\"up-to-date\"");
}
