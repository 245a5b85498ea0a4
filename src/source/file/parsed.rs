//! The result of reading one file.

use serde_json::Value;

use super::error::FileError;
use crate::model::{Text, Time};
use crate::store::{ListKey, Object};

#[derive(Debug, Default)]
pub struct ParsedFile {
    /// The file's path below the `--from` path.
    pub path: Text,
    /// Restores what the tool that wrote this file removed from its object.
    pub restore: Option<fn(&mut Value)>,
    pub objects: Vec<(ListKey, Object)>,
    pub saved: Vec<SavedSnapshot>,
    pub error: Option<FileError>,
    /// Whether the file is meant to hold Kubernetes objects, even if no rule reads them.
    pub is_kubernetes: bool,
    /// Whether the file ends in the middle of a line of YAML, where nothing shows that it is complete.
    pub may_be_cut_off: bool,
    /// How much its YAML anchors and aliases have copied so far.
    pub alias_bytes: u64,
}

#[derive(Debug)]
pub struct SavedSnapshot {
    pub json: Vec<u8>,
    pub taken_at: Option<Time>,
}
