//! Turns events into snapshots.
