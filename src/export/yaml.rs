//! Writes the same document as the JSON format, in YAML.

use std::io::Write;

use anyhow::Result;
use serde::Serialize;

use super::json::Header;
use crate::model::Snapshot;

pub(super) fn write(snapshot: &Snapshot, out: &mut impl Write) -> Result<()> {
    out.write_all(yaml(&Header::of(snapshot))?.as_bytes())?;
    writeln!(out, "clusters:{}", if snapshot.clusters().is_empty() { " []" } else { "" })?;
    for cluster in snapshot.clusters() {
        out.write_all(yaml(&[cluster].as_slice())?.as_bytes())?;
    }
    Ok(())
}

fn yaml(value: &impl Serialize) -> Result<String> {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    Ok(serde_saphyr::to_string_with_options(value, options)?)
}
