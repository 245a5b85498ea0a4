//! All that one file gave.

use super::fault::{Cause, Fault};
use crate::model::{Text, Time};
use crate::store::{Object, Shelf};

#[derive(Debug, Default)]
pub struct ParsedFile {
    /// Its path below the `--from` path.
    pub place: Text,
    pub objects: Vec<(Shelf, Object)>,
    pub saved: Vec<SavedSnapshot>,
    pub faults: Vec<Fault>,
    /// It is meant to hold Kubernetes objects, whether or not any rule reads them.
    pub is_kubernetes: bool,
    /// It ends in mid-line, and nothing else shows whether that is a cut.
    pub is_open_ended: bool,
    pub alias_bytes: u64,
    /// The kind of the latest object, if that had a status.
    pub had_status: Option<Text>,
}

#[derive(Debug)]
pub struct SavedSnapshot {
    pub json: Vec<u8>,
    pub taken_at: Option<Time>,
}

impl ParsedFile {
    pub fn new(place: &str) -> Self {
        Self { place: place.into(), ..Self::default() }
    }

    pub fn add_kubectl_error(&mut self, line: usize) {
        self.is_kubernetes = true;
        let cause = Cause::Incomplete("kubectl reported an error in place of objects; mend that, and save it again");
        self.faults.push(cause.at(line));
    }
}
