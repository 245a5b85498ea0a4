//! `maintain`, `retry`, `reconcile`, `pause` and `resume`: preview, confirm, send.

mod confirm;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;

use anyhow::bail;
use tokio::sync::{mpsc, watch};

use super::args::{cluster_name, non_empty};
use super::session::{Purpose, Session};
use super::{Exit, Invocation, Stop, interrupted, report_sources, say};
use crate::model::{Cluster, ClusterId, PlanError, Preview, Report, Request, Snapshot, Stage, Text, Verb};

pub const INTERRUPTED: &str = "Interrupted: nothing more is sent. Waiting for the answers to the writes in flight.";

#[derive(Debug, clap::Args)]
#[group(id = "action")]
pub struct Args {
    /// Clusters, as [NAMESPACE/]NAME; or select them with -l, --platform or --state
    #[arg(value_name = "CLUSTER", value_parser = cluster_name)]
    clusters: Vec<String>,
    /// Show the preview, which the server has tried, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask for confirmation
    #[arg(long, short)]
    yes: bool,
    /// Keep at most N clusters in flight, and stop at the first failure or stall [default: 1 for maintain, else all]
    #[arg(long, value_name = "N")]
    at_once: Option<NonZeroUsize>,
}

#[derive(Debug, clap::Args)]
pub struct PoolArgs {
    #[command(flatten)]
    pub common: Args,
    /// The pool to act on, in one cluster
    #[arg(long, value_name = "NAME", value_parser = non_empty)]
    pub pool: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct MachineArgs {
    #[command(flatten)]
    pub common: Args,
    /// The machine to replace, in one cluster
    #[arg(long, value_name = "NAME", value_parser = non_empty)]
    pub machine: Option<String>,
}

pub async fn run(invocation: &Invocation, verb: Verb, target: Option<String>, args: &Args) -> anyhow::Result<Exit> {
    let wrong_call = |message: &str| Err(Stop(Exit::WrongCall, message.to_owned()).into());
    if args.clusters.is_empty() && invocation.options.selection.is_empty() {
        return wrong_call("name a cluster, or select some with -l, --platform or --state");
    }
    if target.is_some() && args.clusters.len() != 1 {
        return wrong_call("--pool and --machine need exactly one cluster, by name");
    }
    if !(args.yes || args.dry_run || io::stdin().is_terminal() && io::stderr().is_terminal()) {
        return wrong_call("there is no terminal to confirm on; add --yes to send, or --dry-run to see the preview");
    }
    let session = Session::open(invocation, Purpose::Act)?;
    let exit = act(invocation, &session, &Request { verb, target: target.map(Text::from) }, args).await;
    session.close().await;
    exit
}

async fn act(invocation: &Invocation, session: &Session, request: &Request, args: &Args) -> anyhow::Result<Exit> {
    let fleet = session.listed(invocation.options.deadline).await;
    let unread = report_sources(&fleet);
    let chosen = invocation.select(&fleet, &args.clusters)?;
    if chosen.fleet.clusters().is_empty() {
        let exit = if chosen.gaps.is_empty() && unread == Exit::Done { Exit::Error } else { Exit::CannotTell };
        bail!(Stop(exit, format!("no cluster matches, so nothing was sent\n{}", chosen.explain_gaps())));
    }
    if !chosen.gaps.is_empty() {
        bail!(
            "refused, since not every cluster that could be meant was seen; nothing was sent\n{}",
            chosen.explain_gaps()
        );
    }
    let (previews, skipped) = preview_all(session, &chosen.fleet, request).await?;
    let mut exit = if args.clusters.is_empty() { unread } else { Exit::Done };
    // A selector is expected to catch clusters that do not qualify, but one that could not be checked may qualify.
    let is_missed =
        |error: &PlanError| previews.is_empty() || !args.clusters.is_empty() || matches!(error, PlanError::Unread(_));
    let missed: Vec<_> = skipped.iter().filter(|(_, error)| is_missed(error)).map(|(id, _)| id.to_string()).collect();
    if !missed.is_empty() {
        say(format_args!("error: nothing is written for {}", missed.join(", ")));
        exit = Exit::Error;
    }
    if previews.is_empty() || args.dry_run {
        say(if previews.is_empty() { "Nothing was sent." } else { "Dry run: nothing was written." });
        return Ok(exit);
    }
    let at_once = args.at_once.map_or(request.verb.default_at_once(previews.len()), NonZeroUsize::get);
    if !args.yes && !confirm::ask(request.verb, &previews, at_once)? {
        bail!("not confirmed, so nothing was sent");
    }
    Ok(match send(session, previews, at_once).await? {
        Exit::Done => exit,
        worse => worse,
    })
}

/// Prints what will be done and what is skipped, and returns both.
async fn preview_all(
    session: &Session,
    chosen: &Snapshot,
    request: &Request,
) -> anyhow::Result<(Vec<Preview>, Vec<(ClusterId, PlanError)>)> {
    let mut clusters: Vec<_> = chosen.clusters().iter().cloned().collect();
    clusters.sort_by(|a, b| a.id.cmp(&b.id));
    let mut answers = Vec::new();
    session.desk.preview(&clusters, request, |_, answer| answers.push(answer)).await;
    let (mut previews, mut skipped) = (Vec::new(), Vec::new());
    for (cluster, answer) in clusters.iter().zip(answers) {
        match answer {
            Ok(preview) => {
                // A closed pipe is an error here, since nothing is written whose preview could not be shown.
                print_preview(&preview)
                    .map_err(|error| anyhow::anyhow!("cannot show the preview, so nothing was sent: {error}"))?;
                previews.push(preview);
            }
            Err(error) => {
                let id = &cluster.id;
                say(format_args!("skipped {id} in {}: {error}{}", id.source, hint(cluster, request)));
                skipped.push((id.clone(), error));
            }
        }
    }
    Ok((previews, skipped))
}

/// The option to add, where the verb is on offer only for a part of the cluster.
fn hint(cluster: &Cluster, request: &Request) -> &'static str {
    match request.verb {
        _ if !cluster.actions.lacks_target(request) => "",
        Verb::Retry => " (name one with --machine)",
        _ => " (name one with --pool)",
    }
}

fn print_preview(preview: &Preview) -> io::Result<()> {
    let Preview { cluster, server, user, plan, notes, .. } = preview;
    let object = &plan.target.object;
    let namespace = object.namespace.as_ref().map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    let mut out = io::stdout().lock();
    writeln!(out, "{} {cluster}: {}", plan.request.verb.as_str(), plan.summary)?;
    writeln!(out, "  server   {server} (context {})\n  user     {user}", cluster.source)?;
    writeln!(out, "  target   {}/{}{namespace}\n  patch    {}", object.kind, object.name, plan.body())?;
    for (label, lines) in [("follows", &plan.effects), ("warning", &plan.warnings), ("server", notes)] {
        lines.iter().try_for_each(|line| writeln!(out, "  {label:8} {line}"))?;
    }
    writeln!(out)
}

async fn send(session: &Session, previews: Vec<Preview>, at_once: usize) -> anyhow::Result<Exit> {
    let (mut unanswered, is_paced) = (previews.len(), at_once < previews.len());
    let (reporter, mut reports) = mpsc::unbounded_channel::<Report>();
    let (stop, stopped) = watch::channel(false);
    let mut interrupt = std::pin::pin!(interrupted()?);
    let mut latest: BTreeMap<ClusterId, Report> = BTreeMap::new();
    let listen = async {
        loop {
            let report = tokio::select! {
                biased;
                () = &mut interrupt, if !*stop.borrow() => {
                    stop.send_replace(true);
                    say(INTERRUPTED);
                    continue;
                }
                report = reports.recv() => report,
            };
            let Some(report) = report else { break };
            let line = format!("{}: {}: {}", report.cluster, report.stage, report.message);
            match report.stage {
                Stage::Queued | Stage::Sending => {}
                Stage::Sent | Stage::PickedUp | Stage::Finished => drop(writeln!(io::stdout(), "{line}")),
                _ => say(line),
            }
            let is_answer = report.stage.is_answered();
            let before = latest.insert(report.cluster.clone(), report);
            unanswered -= usize::from(is_answer && before.is_none_or(|before| !before.stage.is_answered()));
            // Following up is only needed to start the next; `wait` is there for the rest.
            if !is_paced && unanswered == 0 {
                stop.send_replace(true);
            }
        }
    };
    tokio::join!(session.desk.run(previews, at_once, reporter, stopped), listen);
    for line in Report::summary(latest.values()) {
        writeln!(io::stdout(), "{line}").ok();
    }
    let stages = || latest.values().map(|report| report.stage);
    Ok(if stages().any(|stage| stage == Stage::Unknown) {
        Exit::CannotTell
    } else if stages().all(|stage| matches!(stage, Stage::Sent | Stage::PickedUp | Stage::Finished)) {
        Exit::Done
    } else {
        Exit::Error
    })
}
