//! `fleetwatch snapshot` writes the fleet in an export format.

use std::io::Write;
use std::path::PathBuf;

use super::exit::Exit;
use super::output;
use super::sources::report_resolved;
use super::values::{cluster_name, one_of};
use crate::export;
use crate::model::ExportFormat;
use crate::session::{self, Settings};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Clusters, as [NAMESPACE/]NAME [default: all that are selected]
    #[arg(value_name = "CLUSTER", value_parser = cluster_name)]
    clusters: Vec<String>,
    /// The format [default: json, or the one that the ending of --file names]
    #[arg(short, long, value_name = "FORMAT", value_parser = one_of(ExportFormat::ALL, ExportFormat::as_str))]
    output: Option<ExportFormat>,
    /// Write to this file, atomically, in place of stdout
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

pub async fn run(settings: &Settings, args: &Args) -> anyhow::Result<Exit> {
    let chosen = settings.select(&session::read_once(settings).await?, &args.clusters)?;
    let snapshot = &chosen.fleet;
    let ending = args.file.as_ref().and_then(|path| path.extension());
    let named =
        ExportFormat::ALL.iter().copied().find(|format| ending.is_some_and(|ending| ending == format.extension()));
    let format = args.output.or(named).unwrap_or_default();
    if let Some(path) = &args.file {
        export::save(format, snapshot, path)?;
    } else {
        let mut out = output::stdout();
        export::write(format, snapshot, &mut out)?;
        out.flush()?;
    }
    Ok(report_resolved(&chosen))
}
