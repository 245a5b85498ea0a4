//! `maintain`, `retry`, `reconcile`, `pause` and `resume`: preview, confirm, send.

mod confirm;

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Write};
use std::num::NonZeroUsize;

use anyhow::bail;
use futures::StreamExt;
use tokio::sync::{mpsc, watch};

use super::session::{Purpose, Session};
use super::{Exit, Invocation, Stop, interrupted, report_sources, say};
use crate::model::wording::count;
use crate::model::{Cluster, ClusterId, Preview, Report, Request, Snapshot, Stage, Text, Verb};

/// How many previews are made side by side.
const PREVIEWS_AT_ONCE: usize = 8;

#[derive(Debug, clap::Args)]
#[group(id = "action")]
pub struct Args {
    /// Clusters, as [NAMESPACE/]NAME; or select them with -l, --platform or --state
    #[arg(value_name = "CLUSTER")]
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
    #[arg(long, value_name = "NAME")]
    pub pool: Option<String>,
}

#[derive(Debug, clap::Args)]
pub struct MachineArgs {
    #[command(flatten)]
    pub common: Args,
    /// The machine to replace, in one cluster
    #[arg(long, value_name = "NAME")]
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
    if chosen.clusters().is_empty() {
        bail!(Stop(
            if unread == Exit::Done { Exit::Error } else { unread },
            "no cluster matches, so nothing was sent".into()
        ));
    }
    let (previews, skipped) = preview_all(session, &chosen, request).await?;
    // A selector is expected to catch clusters that do not qualify; a name is not.
    let mut exit = if args.clusters.is_empty() { unread } else { Exit::Done };
    if !skipped.is_empty() && (previews.is_empty() || !args.clusters.is_empty()) {
        say(format_args!("error: nothing is written for {}", skipped.join(", ")));
        exit = Exit::Error;
    }
    if previews.is_empty() || args.dry_run {
        say(if previews.is_empty() { "Nothing was sent." } else { "Dry run: nothing was written." });
        return Ok(exit);
    }
    let at_once = args.at_once.map_or(request.verb.default_at_once(previews.len()), NonZeroUsize::get);
    if !args.yes && !confirm::ask(&previews, at_once)? {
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
) -> anyhow::Result<(Vec<Preview>, Vec<String>)> {
    let mut clusters: Vec<_> = chosen.clusters().iter().collect();
    clusters.sort_by_key(|cluster| &cluster.id);
    let asked =
        clusters.into_iter().map(|cluster| async move { (cluster, session.desk.preview(cluster, request).await) });
    let mut answers = futures::stream::iter(asked).buffered(PREVIEWS_AT_ONCE);
    let (mut previews, mut skipped) = (Vec::new(), Vec::new());
    while let Some((cluster, answer)) = answers.next().await {
        match answer {
            Ok(preview) => {
                // Not a quiet exit with 0, as elsewhere: a script must not take an unsent action for done.
                print_preview(&preview)
                    .map_err(|error| anyhow::anyhow!("cannot show the preview, so nothing was sent: {error}"))?;
                previews.push(preview);
            }
            Err(refusal) => {
                let id = &cluster.id;
                say(format_args!("skipped {id} in {}: {refusal}{}", id.source, hint(cluster, request)));
                skipped.push(id.to_string());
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
    let (total, is_paced) = (previews.len(), at_once < previews.len());
    let (reporter, mut reports) = mpsc::unbounded_channel::<Report>();
    let (stop, stopped) = watch::channel(false);
    let mut interrupt = std::pin::pin!(interrupted()?);
    let mut stages: BTreeMap<ClusterId, Stage> = BTreeMap::new();
    let listen = async {
        loop {
            let report = tokio::select! {
                report = reports.recv() => report,
                () = &mut interrupt, if !*stop.borrow() => {
                    say("Interrupted: waiting for the answers to what is being sent.");
                    stop.send_replace(true);
                    continue;
                }
            };
            let Some(report) = report else { break };
            let line = format!("{}: {}: {}", report.cluster, report.stage, report.message);
            match report.stage {
                Stage::Queued | Stage::Sending => {}
                Stage::Sent | Stage::PickedUp | Stage::Finished => drop(writeln!(io::stdout(), "{line}")),
                _ => say(line),
            }
            stages.insert(report.cluster, report.stage);
            // Following up is only needed to start the next; `wait` is there for the rest.
            if !is_paced && stages.len() == total && !stages.values().any(|stage| *stage == Stage::Sending) {
                stop.send_replace(true);
            }
        }
    };
    tokio::join!(session.desk.run(previews, at_once, reporter, stopped), listen);
    Ok(summarise(&stages))
}

fn summarise(stages: &BTreeMap<ClusterId, Stage>) -> Exit {
    let group = |stage: Stage| match stage {
        Stage::Unknown => "outcome unknown",
        Stage::Queued | Stage::NotSent | Stage::Refused => "not sent",
        _ => "sent",
    };
    for name in ["sent", "not sent", "outcome unknown"].into_iter().filter(|_| stages.len() > 1) {
        let ids: Vec<_> =
            stages.iter().filter(|(_, stage)| group(**stage) == name).map(|(id, _)| id.to_string()).collect();
        if !ids.is_empty() {
            writeln!(io::stdout(), "{name} ({}): {}", count(ids.len(), "cluster"), ids.join(", ")).ok();
        }
    }
    if stages.values().any(|stage| *stage == Stage::Unknown) {
        Exit::CannotTell
    } else if stages.values().all(|stage| matches!(stage, Stage::Sent | Stage::PickedUp | Stage::Finished)) {
        Exit::Done
    } else {
        Exit::Error
    }
}
