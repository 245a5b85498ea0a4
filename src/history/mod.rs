//! What happened to the fleet, kept in one SQLite file that several processes share. `docs/history.md` is the manual.
//!
//! The file holds changes, a frame of each cluster whenever it differs, and the spans in which somebody watched.
//! Gaps are never stored: they are what no span covers, so a process that is killed leaves a true one.

mod batch;
mod database;
mod frame;
mod read;
mod recorder;
#[cfg(test)]
mod tests;
mod upgrade;
mod write;

pub use read::{Period, TooEarly, between, recall, snapshot_at};
pub use recorder::Recorder;
#[cfg(test)]
pub use tests::recording;
pub use upgrade::Upgrade;
pub use write::Retention;
