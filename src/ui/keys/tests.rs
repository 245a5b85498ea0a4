use std::fmt::Write;

use super::*;

#[test]
fn the_default_keys_pass_the_checks_that_remapped_ones_must() {
    let all: Vec<_> = bindings().map(|binding| (binding.name, binding.keys.split(' ').collect())).collect();
    assert_eq!(Keymap::with(&all).unwrap().0.len(), Keymap::default().0.len());
}

#[test]
fn keys_can_be_swapped() {
    let map = Keymap::with(&[("yaml", vec!["d"]), ("describe", vec!["y", "f2"])]).unwrap();
    let commands = ["d", "y", "f2"].map(|key| map.command(key.parse().unwrap()));
    assert_eq!(commands, [Command::Yaml, Command::Describe, Command::Describe].map(Some));
}

#[test]
fn clashing_and_unsafe_keys_are_refused() {
    for (name, key, want) in [
        ("yaml", "d", "already the key of `describe`"),
        ("retry", "x", "must not start a write"),
        ("maintain", "ctrl-K", "must not start a write"),
        ("help", "ctrl-c", "always quits"),
        ("help", "entre", "unknown key `entre`"),
        ("hepl", "x", "unknown command `hepl`"),
    ] {
        let (_, why) = Keymap::with(&[(name, vec![key])]).unwrap_err();
        assert!(why.contains(want), "{why}");
    }
}

#[test]
fn the_manual_lists_every_key() {
    let manual = include_str!("../../../docs/keys.md");
    for (title, bindings) in SECTIONS {
        let mut table = format!("## {title}\n\n| Keys | Command | What it does |\n| --- | --- | --- |\n");
        for Binding { keys, name, help, .. } in *bindings {
            writeln!(table, "| `{}` | `{name}` | {help} |", keys.replace(' ', "` `")).unwrap();
        }
        assert!(manual.contains(&format!("{table}\n")), "docs/keys.md should hold:\n{table}");
    }
}
