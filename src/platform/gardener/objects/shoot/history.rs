//! Remembers what a watch saw of a Shoot, since the object itself keeps no history.
//! The terms *run* and *confined* are defined in `gardener/mod.rs`.

use super::Shoot;
use crate::model::Text;

#[derive(Debug, Default, PartialEq)]
pub struct WatchHistory {
    /// A Kubernetes or image version in the spec changed, and no run of that spec has succeeded since.
    pub version_changed: bool,
    /// A run of the current spec succeeded earlier. The status loses this as soon as the next run starts.
    pub rolled_out: bool,
    /// The Kubernetes version of the last spec known to be rolled out. It is `None` once the current spec is.
    pub last_proven: Option<Text>,
    /// The spec has not changed since the current run began. This is only tracked for a confined Shoot, whose
    /// generation does not rise when its spec changes.
    run_has_spec: bool,
}

impl WatchHistory {
    /// Returns the history of `newer`, given the copy of the same Shoot that the watch delivered before it.
    pub fn between(older: &Shoot, newer: &Shoot) -> Self {
        let same_spec = older.spec == newer.spec;
        let run_has_spec = same_spec && (older.run_state() != "Processing" || older.history.run_has_spec);
        let rolled_out = if newer.is_confined() {
            let has_ended = newer.has_succeeded() && older.status.last_operation != newer.status.last_operation;
            same_spec && older.is_proven() || has_ended && run_has_spec
        } else {
            // This is only needed while a later run hides the success. At other times it stays false, so that a
            // watched Shoot compares equal to a freshly listed one, which has no history.
            let same_generation = older.metadata.generation == newer.metadata.generation;
            same_spec && same_generation && older.is_proven() && newer.is_busy()
        };
        let is_done = rolled_out || newer.has_succeeded() && !newer.is_confined();
        let last_proven = if older.is_proven() { Some(older.version()) } else { older.history.last_proven.as_ref() };
        Self {
            last_proven: last_proven.filter(|_| !is_done).cloned(),
            version_changed: !is_done && (older.history.version_changed || versions_differ(older, newer)),
            rolled_out,
            run_has_spec: run_has_spec && newer.is_confined() && newer.run_state() == "Processing",
        }
    }
}

fn versions_differ(older: &Shoot, newer: &Shoot) -> bool {
    older.version() != newer.version()
        || newer.pools().iter().any(|pool| {
            older.pools().iter().filter(|before| before.name == pool.name).any(|before| {
                older.version_of(before) != newer.version_of(pool) || before.machine.image != pool.machine.image
            })
        })
}
