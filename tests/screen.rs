//! Tests the monitor in a real terminal, on the demo.

mod support;

use std::fs;

use serde_json::Value;
use support::{Sandbox, Terminal, eventually};

fn demo(sandbox: &Sandbox, variables: &[(&str, &str)]) -> Terminal {
    let terminal = Terminal::open(sandbox.command(&["--demo"]).envs(variables.iter().copied()), 160, 45);
    terminal.wait_until("the whole demo", |screen| screen.contains("stalled") && !screen.contains("syncing"));
    terminal
}

/// The parameters of every sequence that sets a colour or an attribute.
fn styles(output: &str) -> Vec<&str> {
    let sequences = output.split("\x1b[").filter_map(|rest| rest.split_at_checked(rest.find(char::is_alphabetic)?));
    sequences.filter(|(_, rest)| rest.starts_with('m')).map(|(parameters, _)| parameters).collect()
}

#[test]
fn the_first_screen_answers_with_no_key_and_stores_nothing() {
    let sandbox = Sandbox::default();
    let mut terminal = demo(&sandbox, &[]);
    terminal.wait_for_line(&["fleetwatch", "demo", "eu live"]);
    terminal.wait_for_line(&[" clusters", " machines", " up-to-date"]);
    terminal.wait_for_line(&["stalled", "org-a/pay", "batch 1/", "Budget ledger holds pod ledger-0"]);
    terminal.wait_for_line(&["disruption budget x2", "end by"]);
    terminal.wait_for("Latest changes");
    terminal.send("q");
    assert_eq!(terminal.finish(), Some(0));
    assert_eq!(fs::read_dir(sandbox.home()).unwrap().count(), 0);
}

#[test]
fn every_way_out_restores_the_terminal() {
    for way in ["q", ":q\r", "?\x03", "/x\x03", "TERM", "INT", "HUP"] {
        let sandbox = Sandbox::default();
        let mut terminal = demo(&sandbox, &[]);
        assert!(!terminal.is_restored());
        if way.starts_with(char::is_uppercase) {
            terminal.signal(way);
        } else {
            terminal.send(way);
        }
        assert_eq!((terminal.finish(), terminal.is_restored()), (Some(0), true), "{way:?}");
        assert!(terminal.output().contains("\x1b[?1000l\x1b[?2004l"), "the mouse and pasting stay taken after {way:?}");
    }
}

#[test]
fn a_hang_up_is_a_quiet_exit() {
    let sandbox = Sandbox::default();
    let mut terminal = demo(&sandbox, &[]);
    terminal.hang_up();
    assert_eq!(terminal.finish(), Some(0));
}

#[test]
fn a_retry_is_previewed_sent_and_followed_up() {
    let sandbox = Sandbox::default();
    let mut terminal = demo(&sandbox, &[]);
    terminal.send("/invoicing\rr");
    terminal.wait_for(r#""gardener.cloud/operation": "retry""#);
    terminal.wait_for("[ Cancel ]");
    terminal.send("\x1b[200~\t\r\x1b[201~");
    terminal.wait_for("Pasted text confirms nothing");
    terminal.send("\r7");
    terminal.wait_for("What you confirm is followed up here");
    terminal.send("fr");
    terminal.wait_for("gardener.cloud/operation");
    // A terminal that does not mark a paste sends it as keys, all at once.
    terminal.send("\t\r");
    terminal.wait_for("Pasted text confirms nothing");
    terminal.send("\t");
    terminal.wait_for("[ Confirm ]");
    std::thread::sleep(std::time::Duration::from_millis(100));
    terminal.send("\r");
    terminal.wait_for_no("[ Confirm ]");
    terminal.send("7");
    terminal
        .wait_until("the retry to be picked up", |screen| screen.contains("picked up") || screen.contains("finished"));
    terminal.send("\x03");
    assert_eq!(terminal.finish(), Some(0));
    terminal.wait_for("retry garden-shop/invoicing: ");
}

#[test]
fn what_is_on_screen_is_saved_into_the_current_folder() {
    let sandbox = Sandbox::default();
    let terminal = demo(&sandbox, &[]);
    terminal.send("/state:stalled\r\x13\x13H");
    terminal.wait_for("Saved 2 clusters to");
    let saved = |end: &str| -> Vec<_> {
        let paths = fs::read_dir(sandbox.home()).unwrap().map(|file| file.unwrap().path());
        paths.filter(|path| path.extension().is_some_and(|found| found == end)).flat_map(fs::read_to_string).collect()
    };
    eventually("three files", || (saved("json").len() == 2 && saved("md").len() == 1).then_some(()));
    let snapshot: Value = serde_json::from_str(&saved("json")[0]).unwrap();
    let names: Vec<_> = snapshot["clusters"].as_array().unwrap().iter().map(|cluster| &cluster["name"]).collect();
    assert_eq!(names, ["pay", "web"]);
}

#[test]
fn yaml_and_events_are_fetched_and_text_is_copied() {
    let sandbox = Sandbox::default();
    let terminal = demo(&sandbox, &[]);
    terminal.send("/org-a/pay\ry");
    terminal.wait_for("kind: PodDisruptionBudget");
    terminal.send("qd");
    // How far `G` scrolls is only known once the text is drawn.
    terminal.wait_for("Platform: cluster-api");
    terminal.send("G");
    terminal.wait_until("the Events", |screen| screen.contains("Events:") && !screen.contains("fetching"));
    terminal.send("qc");
    terminal.wait_for("Copied");
    assert!(terminal.output().contains("\x1b]52;c;"));
}

#[test]
fn a_tiny_terminal_says_so_and_recovers() {
    let sandbox = Sandbox::default();
    let terminal = demo(&sandbox, &[]);
    terminal.resize(10, 5);
    terminal.wait_for("too small");
    terminal.resize(80, 24);
    terminal.wait_for_line(&["stalled", "org-a/pay", "6/2"]);
}

#[test]
fn the_environment_limits_colours_and_characters() {
    let sandbox = Sandbox::default();
    let bare = demo(&sandbox, &[("NO_COLOR", "1"), ("LANG", "C")]).output();
    assert!(bare.is_ascii());
    assert!(styles(&bare).iter().flat_map(|style| style.split(';')).all(|code| ["0", "1", "7"].contains(&code)));
    let basic = demo(&sandbox, &[("TERM", "xterm")]).output();
    assert!(styles(&basic).contains(&"0;32") && styles(&basic).iter().all(|style| !style.contains("8;")));
}

#[test]
fn a_light_terminal_gets_the_light_theme_however_late_it_answers() {
    let sandbox = Sandbox::default();
    let terminal = demo(&sandbox, &[("COLORTERM", "truecolor")]);
    let light_green = "38;2;34;118;47";
    assert!(terminal.output().contains("\x1b]11;?") && !terminal.output().contains(light_green));
    terminal.send("\x1b]11;rgb:ffff/ffff/ffff\x1b\\?");
    terminal.wait_for("Show all keys");
    terminal.send("?");
    eventually("the light theme", || terminal.output().contains(light_green).then_some(()));
}

#[test]
fn the_settings_and_the_selection_reach_the_screen() {
    let sandbox = Sandbox::default();
    sandbox.write("config/fleetwatch/config.toml", "read-only = true\nscreen.columns = ['team']\nkeys.retry = ['R']");
    let terminal = sandbox.terminal(&["--demo", "--platform", "gardener", "--state", "failed"]);
    terminal.wait_for("2 clusters");
    terminal.wait_for_line(&["CLUSTER", "TEAM"]);
    terminal.wait_for("R retry");
    terminal.send("R");
    terminal.wait_for("garden is read-only");
}

#[test]
fn a_bad_theme_is_refused_before_the_terminal_is_taken() {
    let sandbox = Sandbox::default();
    let mut terminal = sandbox.terminal(&["--demo", "--theme", "drak"]);
    assert_eq!(terminal.finish(), Some(1));
    terminal.wait_for("did you mean `dark`?");
}
