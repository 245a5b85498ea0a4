//! The history's interface, until `history` has it.
use crate::model::{Cluster, Snapshot, Text, Time, Update};
use std::path::{Path, PathBuf};
pub struct Retention {
    pub max_age: chrono::TimeDelta,
    pub max_bytes: u64,
}
pub struct Recorder;
impl Recorder {
    pub fn start(_: PathBuf, _: Retention, _: impl Fn(Text) + Send + 'static) -> Self {
        Self
    }
    pub fn record(&self, _: Update) {}
    pub fn finish(self) {}
}
pub fn recall(_: &Path, _: &[Text], _: Time) -> anyhow::Result<Vec<Cluster>> {
    Ok(Vec::new())
}
pub fn snapshot_at(_: &Path, _: Time) -> anyhow::Result<Snapshot> {
    anyhow::bail!("no history is kept yet")
}
