//! Shell completions and the man page.

use std::io::{self, Write};

use clap_complete::Shell;

use super::args::Cli;
use super::{Exit, Invocation};
use crate::model::Text;
use crate::source::live;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The shell; bash, zsh and fish complete context names too
    shell: Shell,
}

const NAMES: &str = "fleetwatch context-names 2>/dev/null";

pub fn script(args: &Args) -> anyhow::Result<Exit> {
    let mut generated = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::named("fleetwatch"), "fleetwatch", &mut generated);
    let generated = String::from_utf8(generated)?;
    // A generated script knows only fixed values, so each gets a hook that asks the program.
    let script = match args.shell {
        Shell::Bash => format!(
            "{generated}
_fleetwatch_with_contexts() {{
    if [[ $3 != --context ]]; then
        _fleetwatch \"$@\"
        return
    fi
    local name
    COMPREPLY=()
    while IFS= read -r name; do
        [[ $name == \"$2\"* ]] && COMPREPLY+=(\"$(printf %q \"$name\")\")
    done < <({NAMES})
}}
complete -F _fleetwatch_with_contexts -o bashdefault -o default fleetwatch
"
        ),
        Shell::Zsh => {
            let hook = |line: &str| {
                let is_context = line.starts_with("'*--context=");
                (if is_context { line.replace(":_default'", ":_fleetwatch_contexts'") } else { line.to_owned() }) + "\n"
            };
            let function = format!("\n_fleetwatch_contexts() {{\n    compadd -- ${{(f)\"$({NAMES})\"}}\n}}\n\n");
            generated.lines().map(hook).collect::<String>().replacen('\n', &format!("\n{function}"), 1)
        }
        Shell::Fish => format!("{generated}complete -c fleetwatch -l context -x -a '({NAMES})'\n"),
        _ => generated,
    };
    io::stdout().write_all(script.as_bytes())?;
    Ok(Exit::Done)
}

pub fn contexts(invocation: &Invocation) -> anyhow::Result<Exit> {
    let mut out = io::stdout().lock();
    for name in live::context_names(&invocation.live_options()).iter().chain(invocation.config.groups.keys()) {
        writeln!(out, "{}", Text::new(name))?;
    }
    Ok(Exit::Done)
}

pub fn man_page() -> anyhow::Result<Exit> {
    let command = Cli::named("fleetwatch").disable_help_subcommand(true);
    let mut out = io::stdout().lock();
    let page = clap_mangen::Man::new(command.clone());
    page.render_title(&mut out)?;
    page.render_name_section(&mut out)?;
    page.render_synopsis_section(&mut out)?;
    page.render_description_section(&mut out)?;
    page.render_options_section(&mut out)?;
    // One page for all, so that there is one file to install.
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        let mut section = Vec::new();
        let page = clap_mangen::Man::new(subcommand.clone().disable_help_flag(true));
        page.render_description_section(&mut section)?;
        page.render_options_section(&mut section)?;
        writeln!(out, ".SH \"FLEETWATCH {}\"", subcommand.get_name().to_uppercase())?;
        for line in String::from_utf8(section)?.lines().filter(|line| !line.starts_with(".SH")) {
            writeln!(out, "{line}")?;
        }
    }
    page.render_extra_section(&mut out)?;
    page.render_version_section(&mut out)?;
    Ok(Exit::Done)
}
