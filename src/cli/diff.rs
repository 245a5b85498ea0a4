//! `fleetwatch diff`.

use super::{Exit, Invocation};

#[derive(Debug, clap::Args)]
pub struct Args {}

pub async fn run(_: &Invocation, _: &Args) -> anyhow::Result<Exit> {
    anyhow::bail!("this command is not built yet")
}
