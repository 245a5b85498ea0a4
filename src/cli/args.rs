//! The command line. Help, completions, the man page and `docs/commands.md` all come from this.

use std::path::{Path, PathBuf};

use chrono::TimeDelta;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::{act, completions, diff, doctor, forecast, history, record, snapshot, status, wait};
use crate::model::wording::state_words;
use crate::model::{PlatformName, Selector, Text, Time, parse_duration};

const EXAMPLES: &str = "\
Examples:
  {name} --demo                          watch a simulated fleet
  {name} --context 'prod-*'              watch every context that matches
  {name} status team-a/pay               why one cluster is not done
  {name} --from must-gather.tar.gz       look at a dump
  {name} retry --state failed            retry what failed, after a preview
  {name} wait pay --version 1.33.5       gate a pipeline
  {name} snapshot -o markdown            write the hand-over";

/// Shows which Kubernetes upgrades are not done, which pool holds each back, why, and when it will end.
///
/// With no command it opens the monitor, or prints `status` where there is no terminal.
#[derive(Debug, Parser)]
#[command(name = "fleetwatch", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Print the fleet, worst first; with a name, that cluster's pools and reasons
    Status(status::Args),
    /// Export the fleet
    Snapshot(snapshot::Args),
    /// Say what the next maintenance will change, and which versions expire
    Forecast(forecast::Args),
    /// Start maintenance now, after a preview
    Maintain(act::PoolArgs),
    /// Retry what failed, after a preview
    Retry(act::MachineArgs),
    /// Start a reconciliation, after a preview
    Reconcile(act::Args),
    /// Pause a cluster or a pool, after a preview
    Pause(act::PoolArgs),
    /// Resume a cluster or a pool, after a preview
    Resume(act::PoolArgs),
    /// Send the rest of a run that ended early, after a new preview
    Continue(act::unfinished::Args),
    /// Wait until upgrades are done, as the gate of a pipeline
    Wait(wait::Args),
    /// Watch without a screen, keep the history and serve metrics
    Record(record::Args),
    /// Print recorded changes and past upgrades
    History(history::Args),
    /// Compare two saved snapshots, or one with the present
    Diff(diff::Args),
    /// Check each context: reachable, as whom, platforms found, rights missing
    Doctor(doctor::Args),
    /// Print the completion script for a shell
    Completions(completions::Args),
    /// Print the man page
    Man,
    /// The names that the completion scripts offer after --context
    #[command(hide = true, name = "context-names")]
    Contexts,
}

#[derive(Debug, Default, Args)]
pub struct Options {
    #[command(flatten)]
    pub contexts: Contexts,
    #[command(flatten)]
    pub offline: Offline,
    #[command(flatten)]
    pub selection: Selection,
    /// Refuse every action
    #[arg(long, global = true, help_heading = "Settings")]
    pub read_only: bool,
    /// Neither read nor write the history
    #[arg(long, global = true, help_heading = "Settings")]
    pub no_history: bool,
    /// Call an upgrade stalled after this long without progress [default: 30m]
    #[arg(long, global = true, value_name = "SPAN", value_parser = parse_duration, help_heading = "Settings")]
    pub stall_after: Option<TimeDelta>,
    /// Give up on sources that have not answered after this long, in commands that read once
    #[arg(long, global = true, value_name = "SPAN", default_value = "60s", value_parser = parse_duration, help_heading = "Settings")]
    pub deadline: TimeDelta,
    /// A built-in theme, or one in the themes folder beside the config
    #[arg(long, global = true, value_name = "NAME", value_parser = non_empty, help_heading = "Settings")]
    pub theme: Option<String>,
    /// The settings file
    #[arg(long, global = true, value_name = "FILE", help_heading = "Settings")]
    pub config: Option<PathBuf>,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Live sources")]
pub struct Contexts {
    /// The kubeconfig, in place of KUBECONFIG or the default
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// A context, a glob, or a group from the config; repeatable [default: the current context]
    #[arg(long = "context", global = true, value_name = "NAME", value_parser = non_empty)]
    pub names: Vec<String>,
    /// Every context of the kubeconfig
    #[arg(long = "all-contexts", global = true, conflicts_with = "names")]
    pub all: bool,
    /// Only this namespace; repeatable [default: all, or the context's own where that is forbidden]
    #[arg(short = 'n', long = "namespace", global = true, value_name = "NAMESPACE", value_parser = non_empty)]
    pub namespaces: Vec<String>,
    /// All namespaces, whatever the config says
    #[arg(short = 'A', long, global = true, conflicts_with = "namespaces")]
    pub all_namespaces: bool,
    /// Act as this user
    #[arg(long = "as", global = true, value_name = "USER", value_parser = non_empty)]
    pub as_user: Option<String>,
    /// Act as a member of this group; repeatable
    #[arg(long = "as-group", global = true, value_name = "GROUP", value_parser = non_empty)]
    pub as_groups: Vec<String>,
}

#[derive(Debug, Default, Args)]
#[command(next_help_heading = "Without a server")]
pub struct Offline {
    /// A file, folder or archive of objects, a saved snapshot, or - for stdin; repeatable
    #[arg(long, global = true, value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// A simulated fleet
    #[arg(long, global = true)]
    pub demo: bool,
    /// The time at which files are judged, in RFC 3339 [default: when they were captured]
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_time)]
    pub now: Option<Time>,
    /// The fleet as the history recorded it: RFC 3339, or 2h for two hours ago
    #[arg(long, global = true, value_name = "TIME", value_parser = parse_time)]
    pub at: Option<Time>,
}

#[derive(Clone, Debug, Default, Args)]
#[command(next_help_heading = "Selecting clusters")]
pub struct Selection {
    /// By labels, as in kubectl
    #[arg(short = 'l', long, global = true)]
    pub selector: Option<Selector>,
    /// By platform; repeatable
    #[arg(long = "platform", global = true, value_name = "PLATFORM", value_delimiter = ',', value_parser = one_of(&PlatformName::ALL, PlatformName::as_str))]
    pub platforms: Vec<PlatformName>,
    /// By state; repeatable
    #[arg(long = "state", global = true, value_name = "STATE", value_delimiter = ',', value_parser = PossibleValuesParser::new(state_words()))]
    pub states: Vec<String>,
}

impl Cli {
    /// Exits with the usage on a wrong call.
    pub fn read() -> Self {
        let program = std::env::args_os().next().unwrap_or_default();
        let is_plugin = Path::new(&program).file_name().is_some_and(|name| name == "kubectl-fleetwatch");
        let mut command = Self::named(if is_plugin { "kubectl fleetwatch" } else { "fleetwatch" });
        let cli = Self::from_arg_matches(&command.get_matches_mut()).unwrap_or_else(|error| error.exit());
        if let Some(conflict) = cli.options.conflict() {
            command.error(clap::error::ErrorKind::ArgumentConflict, conflict).exit();
        }
        cli
    }

    pub fn named(name: &str) -> clap::Command {
        Self::command().bin_name(name).after_help(EXAMPLES.replace("{name}", name))
    }
}

impl Options {
    /// Checked here, since clap misses a conflict between options on both sides of a command.
    fn conflict(&self) -> Option<&'static str> {
        let Offline { from, demo, now, at } = &self.offline;
        let has_contexts = self.contexts.all || !self.contexts.names.is_empty();
        if [!from.is_empty(), *demo, at.is_some()].iter().filter(|given| **given).count() > 1 {
            Some("--from, --demo and --at each name the whole fleet; give one of them")
        } else if has_contexts && (*demo || !from.is_empty()) {
            Some("--from and --demo use no server; leave out --context and --all-contexts")
        } else if now.is_some() && from.is_empty() && !demo {
            Some("--now sets the time at which files are judged; add --from, or use --at for the history")
        } else if at.is_some() && self.no_history {
            Some("--at reads the history; leave out --no-history")
        } else {
            None
        }
    }
}

/// An empty argument usually comes from an unset shell variable, and must not read as "all".
pub fn non_empty(text: &str) -> Result<String, String> {
    if Text::new(text).trim().is_empty() {
        return Err("it is empty; is a shell variable unset?".to_owned());
    }
    Ok(text.to_owned())
}

/// `[NAMESPACE/]NAME`, with neither part empty.
pub fn cluster_name(text: &str) -> Result<String, String> {
    if let Some((namespace, name)) = text.split_once('/')
        && non_empty(namespace).and(non_empty(name)).is_err()
    {
        return Err("write NAME or NAMESPACE/NAME, with neither part empty; a path goes after --from".to_owned());
    }
    non_empty(text)
}

/// RFC 3339, or a span such as `2h` for that long ago.
pub fn parse_time(text: &str) -> Result<Time, String> {
    text.parse()
        .or_else(|_| parse_duration(text).map(|ago| Time::now() - ago))
        .map_err(|_| format!("`{text}` is no time; write one like 2026-03-02T10:00:00Z, or 2h for two hours ago"))
}

/// Parses one of a model's enums by its own names.
pub fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find = move |text: String| all.iter().copied().find(|value| name(*value) == text).ok_or("no such value");
    PossibleValuesParser::new(all.iter().map(|value| name(*value))).try_map(find)
}
