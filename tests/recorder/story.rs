//! Upgrades that are recorded on a real API server, and what is read back.

use serde_json::{Value, json};

use crate::support::eventually;
use crate::team::{Fixture, NEW, verdict, wait_for_next_second};

pub fn a_whole_upgrade_with_a_restart_and_a_flap_is_replayed() {
    let team = Fixture::new("story");
    let mut taken = Vec::new();
    let mut take = |want: &str| {
        let live = team.wait_for_history();
        assert_eq!(live["state"], want, "{live:#}");
        taken.push((wait_for_next_second(), live));
    };
    let recorder = team.record(&[]);
    take("up-to-date");
    team.set_version("cp", NEW);
    team.set_version("general", NEW);
    team.add_machine("cp-1", NEW);
    take("upgrading");
    team.remove_machine("cp-0");
    wait_for_next_second();
    for status in ["False", "True", "False", "True"] {
        team.set_available(status);
    }
    eventually("the flap", || (team.recorded("Available").len() == 4).then_some(()));
    take("pending");
    recorder.signal("TERM");
    recorder.finish().exits(0);

    wait_for_next_second();
    team.add_machine("general-2", NEW);
    let unwatched = wait_for_next_second();
    let recorder = team.record(&[]);
    take("upgrading");
    team.remove_machine("general-0");
    team.add_machine("general-3", NEW);
    take("upgrading");
    team.remove_machine("general-1");
    take("up-to-date");

    assert_eq!(
        team.recorded("Available"),
        ["False", "True", "False", "True"].map(|status| format!("Cluster/pay {status}"))
    );
    assert_eq!(team.recorded("Watch"), ["Source/story lost", "Source/story live"]);
    assert_eq!(team.recorded("Target"), ["Cluster/pay 1.33.5"]);
    let (states, machines) = (team.recorded("State"), team.recorded("Machine"));
    assert!(states.ends_with(&["Cluster/pay upgrading".into(), "Cluster/pay up-to-date".into()]), "{states:?}");
    for step in ["cp-1 created", "cp-1 done", "cp-0 gone", "general-0 gone", "general-3 done", "general-1 gone"] {
        assert_eq!(machines.iter().filter(|found| found.ends_with(step)).count(), 1, "{step} in {machines:?}");
    }
    for (time, live) in &taken {
        assert_eq!(&verdict(&team.json(&["snapshot", "--at", time])), live, "at {time}");
    }
    let in_gap = team.sandbox.run(&["snapshot", "--at", &unwatched]).exits(5).json();
    assert_eq!(
        (&in_gap["sources"][0]["state"], in_gap["clusters"][0]["staleSince"].is_string()),
        (&json!("stale"), true)
    );

    let entries = team.json(&["history", "pay", "-o", "json"]);
    let upgrades: Vec<&Value> =
        entries.as_array().expect("a list").iter().filter_map(|entry| entry.get("upgrade")).collect();
    let [upgrade] = upgrades[..] else { panic!("one upgrade in {entries:#}") };
    assert_eq!([&upgrade["from"], &upgrade["to"]], ["1.32.9", "1.33.5"]);
    assert_eq!([&upgrade["pools"][0]["name"], &upgrade["pools"][1]["name"]], ["cp", "general"]);
    team.sandbox.run(&["history"]).exits(0).prints("Upgrade of story/pay in story: 1.32.9 → 1.33.5 in ");
    let handover = team.sandbox.run(&team.arguments(&["snapshot", "-o", "markdown"])).exits(0);
    handover.prints("up-to-date after").prints("not observed: fleetwatch was not running");
    assert!(!recorder.stderr().contains("warning"), "{}", recorder.stderr());
}

pub fn two_monitors_and_a_recorder_share_one_file() {
    let team = Fixture::new("shared");
    let monitors = [(); 2].map(|()| team.sandbox.terminal(&team.arguments(&[])));
    let recorder = team.record(&[]);
    for monitor in &monitors {
        monitor.wait_for("up-to-date");
    }
    team.wait_for_history();
    for status in ["False", "True"].repeat(10) {
        team.set_available(status);
    }
    team.set_version("general", NEW);
    team.add_machine("general-2", NEW);
    team.wait_for_history();
    for mut monitor in monitors {
        monitor.wait_for_line(&["pay", "upgrading"]);
        monitor.send("\x03");
        monitor.finish();
        assert!(!monitor.output().contains("history is not recorded"));
    }
    wait_for_next_second();
    assert_eq!(team.recorded("Available").len(), 20);
    assert_eq!(team.recorded("State").iter().filter(|state| state.ends_with("upgrading")).count(), 1);
    assert_eq!(team.recorded("Machine").iter().filter(|step| step.ends_with("general-2 done")).count(), 1);
    assert_eq!(team.recorded("Watch"), [""; 0], "the recorder went on watching");
    assert!(!recorder.stderr().contains("warning"), "{}", recorder.stderr());
}

/// A machine that is gone leaves no time in any object, so only the history knows of that step.
pub fn a_stall_clock_survives_a_restart() {
    let team = Fixture::new("clock");
    team.set_version("general", NEW);
    team.add_machine("general-2", NEW);
    let recorder = team.record(&[]);
    team.wait_for_history();
    wait_for_next_second();
    team.remove_machine("general-0");
    team.wait_for_history();
    let last_progress =
        |options: &[&str]| team.json(&[&["snapshot"], options].concat())["clusters"][0]["lastProgress"].clone();
    let seen = last_progress(&["--at", "0s"]);
    drop(recorder);
    assert_ne!(last_progress(&["--no-history"]), seen);

    let _recorder = team.record(&[]);
    team.set_available("False");
    eventually("the new recorder's first change", || team.recorded("Available").pop());
    assert_eq!([last_progress(&["--at", "0s"]), last_progress(&[])], [seen.clone(), seen]);
}
