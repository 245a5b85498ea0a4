//! Checks the reference parts of the manual against the code. `UPDATE_DOCS=1 cargo test --lib manual` rewrites them.

use std::fmt::Write;
use std::path::Path;

use clap::{Arg, Command};

use super::args::Cli;
use crate::model::{Code, Level};
use crate::platform;

/// Compares all that follows `heading` in a page with `text`.
fn assert_section(page: &str, heading: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    let old = std::fs::read_to_string(&path).unwrap();
    let (prose, _) = old.split_once(&format!("\n{heading}\n")).unwrap_or_else(|| panic!("{page} lacks {heading}"));
    let new = format!("{prose}\n{heading}\n\n{text}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, new).unwrap();
    } else {
        assert!(old == new, "{page} is out of date; run UPDATE_DOCS=1 cargo test --lib manual");
    }
}

fn code_table(codes: impl Iterator<Item = &'static Code>) -> String {
    let mut table = "| code | level | meaning | what to do |\n| --- | --- | --- | --- |\n".to_owned();
    for code in codes {
        let level = match code.level {
            Level::Blocker => "blocker",
            Level::Warning => "warning",
            Level::Info => "info",
        };
        writeln!(table, "| `{}` | {level} | {} | {} |", code.name, code.meaning, code.advice).unwrap();
    }
    table
}

#[test]
fn each_platform_page_lists_its_reason_codes() {
    for name in platform::ALL.iter().map(|platform| platform.name()) {
        assert_section(
            &format!("platforms/{}.md", name.as_str()),
            "## Reason codes",
            &code_table(platform::codes(name)),
        );
    }
}

#[test]
fn the_check_page_lists_its_codes() {
    let codes = crate::check::CODES.iter().chain(platform::PREFLIGHT_CODES);
    assert_section("check.md", "## Codes", &code_table(codes.copied()));
}

fn row(argument: &Arg) -> String {
    let value =
        argument.get_value_names().filter(|_| argument.get_action().takes_values()).map(|names| names[0].to_string());
    let names = [
        argument.get_short().map(|short| format!("-{short},")),
        argument.get_long().map(|long| format!("--{long}")),
        value,
    ];
    let mut help = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices: Vec<_> =
            argument.get_possible_values().iter().map(|choice| format!("`{}`", choice.get_name())).collect();
        if !choices.is_empty() {
            write!(help, ": {}", choices.join(", ")).unwrap();
        }
        help.extend(argument.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
    }
    format!("| `{}` | {help} |\n", names.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

fn table(command: &Command) -> String {
    let rows: String = command.get_arguments().map(row).collect();
    if rows.is_empty() { rows } else { format!("\n| argument | meaning |\n| --- | --- |\n{rows}") }
}

#[test]
fn the_commands_page_lists_every_command_and_option() {
    let command = Cli::named("fleetwatch");
    command.clone().debug_assert();
    let mut text = format!("These go before or after any command.\n{}", table(&command));
    for command in command.get_subcommands().filter(|command| !command.is_hide_set()) {
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        write!(text, "\n## `fleetwatch {name}`\n\n{about}.\n{}", table(command)).unwrap();
    }
    assert_section("commands.md", "## Options", &text);
}
