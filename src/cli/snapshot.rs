//! `fleetwatch snapshot`: the fleet in an export format.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use super::args::one_of;
use super::{Exit, Invocation, report_sources, session};
use crate::export::{self, Format};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Clusters, as [NAMESPACE/]NAME [default: all that are selected]
    #[arg(value_name = "CLUSTER")]
    clusters: Vec<String>,
    /// The format
    #[arg(short, long, value_name = "FORMAT", default_value = "json", value_parser = one_of(&Format::ALL, Format::as_str))]
    output: Format,
    /// Write to this file, atomically, in place of stdout
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
}

pub async fn run(invocation: &Invocation, args: &Args) -> anyhow::Result<Exit> {
    let snapshot = invocation.select(&session::read_once(invocation).await?, &args.clusters)?;
    if let Some(path) = &args.file {
        export::save(args.output, &snapshot, path)?;
    } else {
        let mut out = BufWriter::new(io::stdout().lock());
        export::write(args.output, &snapshot, &mut out)?;
        out.flush()?;
    }
    Ok(report_sources(&snapshot))
}
