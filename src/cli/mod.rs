//! Arguments, settings and the wiring of each command.

mod act;
mod args;
mod completions;
mod config;
mod diff;
mod doctor;
mod files;
mod forecast;
mod history;
mod log;
#[cfg(test)]
mod manual;
mod monitor;
mod output;
mod paths;
mod read_only;
mod record;
mod select;
mod session;
mod settings;
mod snapshot;
mod sources;
mod status;
mod table;
mod wait;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use args::{Cli, Command, Options};
use config::Config;
use sources::report_sources;

use crate::model::{Text, Verb};

/// The exit codes that scripts depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Error = 1,
    Usage = 2,
    Failed = 3,
    Timeout = 4,
    CannotTell = 5,
}

/// An error with another exit code than 1.
#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Stop(Exit, String);

/// What every command is given.
struct Invocation {
    options: Options,
    config: Config,
    /// The contexts that the options choose, read from the kubeconfig when first needed.
    context_names: OnceLock<Vec<Text>>,
}

/// Runs fleetwatch with the process's arguments.
#[must_use]
pub fn main() -> ExitCode {
    end_on_any_panic();
    let exit = start(Cli::read()).unwrap_or_else(|error| {
        for line in format!("error: {error:#}").lines() {
            let indent = line.len() - line.trim_start_matches(' ').len();
            print_stderr(format_args!("{:indent$}{}", "", Text::new(line.trim_start())));
        }
        error.downcast_ref::<Stop>().map_or(Exit::Error, |stop| stop.0)
    });
    ExitCode::from(exit as u8)
}

/// A screen, a gate or a recorder that went on without one of its tasks would look live and be wrong.
fn end_on_any_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
}

fn start(cli: Cli) -> anyhow::Result<Exit> {
    let config = Config::load(cli.options.config.as_deref());
    // A shell runs these at its start and on Tab, where a typo in the settings must not break them.
    let is_for_shell = matches!(cli.command, Some(Command::Completions(_) | Command::Man | Command::Contexts));
    let config = if is_for_shell { config.unwrap_or_default() } else { config? };
    let invocation = Invocation { options: cli.options, config, context_names: OnceLock::new() };
    if !is_for_shell {
        invocation.check_scope()?;
    }
    // Each thread keeps a heap of its own, and one engine leaves more than a few with nothing to do.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 4);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let exit = runtime.block_on(run(&invocation, cli.command));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    exit
}

async fn run(invocation: &Invocation, command: Option<Command>) -> anyhow::Result<Exit> {
    match command {
        None if io::stdout().is_terminal() => monitor::run(invocation).await,
        None => status::run(invocation, &status::Args::default()).await,
        Some(Command::Status(args)) => status::run(invocation, &args).await,
        Some(Command::Snapshot(args)) => snapshot::run(invocation, &args).await,
        Some(Command::Forecast(args)) => forecast::run(invocation, &args).await,
        Some(Command::Maintain(args)) => act::run(invocation, Verb::Maintain, args.pool, &args.common).await,
        Some(Command::Retry(args)) => act::run(invocation, Verb::Retry, args.machine, &args.common).await,
        Some(Command::Reconcile(args)) => act::run(invocation, Verb::Reconcile, None, &args).await,
        Some(Command::Pause(args)) => act::run(invocation, Verb::Pause, args.pool, &args.common).await,
        Some(Command::Resume(args)) => act::run(invocation, Verb::Resume, args.pool, &args.common).await,
        Some(Command::Continue(args)) => act::unfinished::run(invocation, &args).await,
        Some(Command::Wait(args)) => wait::run(invocation, &args).await,
        Some(Command::Record(args)) => record::run(invocation, &args).await,
        Some(Command::History(args)) => history::run(invocation, &args).await,
        Some(Command::Diff(args)) => diff::run(invocation, &args).await,
        Some(Command::Doctor(args)) => doctor::run(invocation, &args).await,
        Some(Command::Completions(args)) => completions::script(&args),
        Some(Command::Man) => completions::man_page(),
        Some(Command::Contexts) => completions::contexts(invocation),
    }
}

/// A line on stderr. Unlike `eprintln`, it does not panic once the terminal has gone.
fn print_stderr(line: impl std::fmt::Display) {
    writeln!(io::stderr(), "{line}").ok();
}

/// Resolves on Ctrl-C, SIGTERM or a hang-up. The handlers are in place when this returns, before it is awaited.
fn interrupted() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate, mut hangup) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    crate::source::live::leave_signals_to_caller();
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
