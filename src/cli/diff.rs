//! `fleetwatch diff` prints what changed between two snapshots.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::exit::Exit;
use super::output::{self, print_stderr};
use super::sources::report_sources;
use super::table;
use crate::export::diff::{self, Difference, Side};
use crate::model::{Snapshot, Time, format_duration};
use crate::session::{self, Settings, files};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// A saved snapshot, anything else that --from reads, or a time in the history as for --at
    old: PathBuf,
    /// A later one [default: the present]
    new: Option<PathBuf>,
    /// Print JSON in place of a table
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,
}

pub async fn run(settings: &Settings, args: &Args) -> anyhow::Result<Exit> {
    let old = open(settings, &args.old)?;
    let new = match &args.new {
        Some(path) => open(settings, path)?,
        None => session::read_once(settings).await?,
    };
    if new.taken_at < old.taken_at {
        print_stderr("warning: the second snapshot is older than the first, so the changes run backwards");
    }
    // The selection is applied after the comparison, so that a cluster that left the chosen state does not read as
    // gone.
    let (chosen_before, chosen_after) = (settings.admitted(&old), settings.admitted(&new));
    let mut differences = diff::between(&old, &new);
    differences.retain(|found| chosen_before.get(found.cluster).or(chosen_after.get(found.cluster)).is_some());

    let mut out = output::stdout();
    if args.output.is_some() {
        serde_json::to_writer_pretty(&mut out, &differences)?;
        writeln!(out)?;
    } else {
        print(&old, &new, &differences, &mut out)?;
    }
    out.flush()?;
    let exits = [report_sources(&old), report_sources(&new)];
    Ok(if exits.contains(&Exit::CannotTell) { Exit::CannotTell } else { Exit::Done })
}

/// Reads `side` as a file if one of that name exists, and otherwise as a time in the history.
fn open(settings: &Settings, side: &Path) -> anyhow::Result<Snapshot> {
    let now = Time::now();
    if side == "-" || side.exists() {
        return Ok(settings.filter_stored(&files::read(settings, &[side.into()], None)?.0));
    }
    let at = settings.config.screen.timezone.parse_time(&side.to_string_lossy(), now, now);
    let at = at.map_err(|hint| anyhow::anyhow!("cannot read {}: there is no such file, and {hint}", side.display()))?;
    Ok(settings.recorded_at(at)?)
}

fn print(old: &Snapshot, new: &Snapshot, differences: &[Difference], out: &mut impl Write) -> io::Result<()> {
    let groups = differences.chunk_by(|one, other| one.change == other.change);
    let counts: Vec<_> = groups.map(|group| format!("{} {}", group.len(), <&str>::from(group[0].change))).collect();
    let counts = if counts.is_empty() { "nothing changed".into() } else { counts.join(", ") };
    let (from, to) = (old.taken_at, new.taken_at);
    writeln!(out, "{from} to {to} ({}): {counts}", format_duration((to - from).abs()))?;
    let summary = |side: Option<&Side>| side.map_or("-".into(), |side| side.summary.clone());
    let row = |Difference { change, cluster, before, after, why }: &Difference| {
        let (before, after) = (summary(before.as_ref()), summary(after.as_ref()));
        let why = why.map(ToString::to_string).unwrap_or_default();
        [<&str>::from(*change).into(), cluster.source.to_string(), cluster.to_string(), before, after, why]
    };
    let rows: Vec<_> = differences.iter().map(row).collect();
    table::write_if_any(out, "", ["CHANGE", "SOURCE", "CLUSTER", "BEFORE", "AFTER", "WHY"], &rows)
}
