//! Generates shell completions and the man page.

use std::io::{self, Write};

use clap_complete::Shell;

use super::args::Cli;
use super::exit::Exit;
use super::output;
use crate::model::Text;
use crate::session::Settings;
use crate::source::live;

// A generated script knows only fixed values, so each gets a hook that asks the program for the contexts.

const BASH_HOOK: &str = r#"
_fleetwatch_with_contexts() {
    # bash also breaks words at `=`, `:` and `@`, so $2 may be only the end of an unquoted name.
    local typed=$2 name unquoted=" --context[= ]+([^ '\"]*)$"
    if [[ ${COMP_LINE:0:COMP_POINT} =~ $unquoted ]]; then
        typed=${BASH_REMATCH[1]}
    elif [[ $3 != --context ]]; then
        _fleetwatch "$@"
        return
    fi
    local kept=${typed%"$2"}
    compopt +o bashdefault +o default 2>/dev/null
    COMPREPLY=()
    while IFS= read -r name; do
        printf -v name %q "$name"
        if [[ $name == "$typed"* ]]; then COMPREPLY+=("${name#"$kept"}"); fi
    done < <(fleetwatch context-names 2>/dev/null)
}
complete -F _fleetwatch_with_contexts -o bashdefault -o default fleetwatch
"#;

const ZSH_HOOK: &str = r#"

_fleetwatch_contexts() {
    compadd -- ${(f)"$(fleetwatch context-names 2>/dev/null)"}
}
"#;

const FISH_HOOK: &str = "complete -c fleetwatch -l context -x -a '(fleetwatch context-names 2>/dev/null)'\n";

pub fn script(shell: Shell) -> anyhow::Result<Exit> {
    let mut generated = Vec::new();
    clap_complete::generate(shell, &mut without_hidden_commands(), "fleetwatch", &mut generated);
    let generated = String::from_utf8(generated)?;
    let script = match shell {
        Shell::Bash => generated + BASH_HOOK,
        Shell::Zsh => with_zsh_hook(&generated),
        // The generated script gives up at an option without a value, so `--state` would not complete before a command.
        Shell::Fish => generated.replacen("or return\n", "or return 0\n", 1) + FISH_HOOK,
        _ => generated,
    };
    let mut out = output::stdout();
    out.write_all(script.as_bytes())?;
    out.flush()?;
    Ok(Exit::Done)
}

/// Returns the command line without its hidden commands, which `clap_complete` would otherwise offer.
fn without_hidden_commands() -> clap::Command {
    let all = Cli::named("fleetwatch");
    clap::Command::new("fleetwatch")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()))
}

/// The hook goes near the top, since the script's last lines may call it. The first line must stay `#compdef`.
fn with_zsh_hook(generated: &str) -> String {
    let hook = |line: &str| {
        let is_context = line.starts_with("'*--context=");
        if is_context { line.replace(":_default'", ":_fleetwatch_contexts'") } else { line.to_owned() }
    };
    generated.split_inclusive('\n').map(hook).collect::<String>().replacen('\n', ZSH_HOOK, 1)
}

pub fn contexts(settings: &Settings) -> anyhow::Result<Exit> {
    let mut out = output::stdout();
    for name in live::context_names(&settings.live_options()).iter().chain(settings.config.groups.keys()) {
        writeln!(out, "{}", Text::new(name))?;
    }
    out.flush()?;
    Ok(Exit::Done)
}

pub fn man_page() -> anyhow::Result<Exit> {
    let command = Cli::named("fleetwatch").disable_help_subcommand(true);
    let mut out = output::stdout();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(&mut out)?;
    page.render_name_section(&mut out)?;
    page.render_synopsis_section(&mut out)?;
    page.render_description_section(&mut out)?;
    page.render_options_section(&mut out)?;
    // All commands share one page, so that there is only one file to install.
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        let page = clap_mangen::Man::new(subcommand.clone().disable_help_flag(true));
        write_section(&mut out, &format!("FLEETWATCH {}", subcommand.get_name().to_uppercase()), |body| {
            page.render_description_section(body)?;
            page.render_options_section(body)
        })?;
    }
    write_section(&mut out, "EXAMPLES", |body| {
        // Filling lines would break the columns of the examples.
        writeln!(body, ".nf")?;
        page.render_extra_section(body)?;
        writeln!(body, ".fi")
    })?;
    page.render_version_section(&mut out)?;
    out.flush()?;
    Ok(Exit::Done)
}

/// Writes the output of `render` under `heading`, and drops its own headings.
fn write_section(
    out: &mut impl Write,
    heading: &str,
    render: impl FnOnce(&mut Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    let mut body = Vec::new();
    render(&mut body)?;
    writeln!(out, ".SH \"{heading}\"")?;
    let is_heading = |line: &str| line.starts_with(".SH") || line == "Examples:";
    String::from_utf8_lossy(&body).lines().filter(|line| !is_heading(line)).try_for_each(|line| writeln!(out, "{line}"))
}
