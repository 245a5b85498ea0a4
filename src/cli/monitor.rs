//! The monitor: runs the screen, and turns its effects into tasks.

use super::{Exit, Invocation};

pub async fn run(_: &Invocation) -> anyhow::Result<Exit> {
    anyhow::bail!("the monitor is not built yet")
}
