//! The events that sources send. Live watches, files and the demo all use them.

use super::{Kind, Object, ObjectId, QueryEvent, QueryId};
use crate::model::{Source, Text};

/// A source's index in the list that the engine was created with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub usize);

/// Identifies one list of objects: a resource in one namespace, or in all of them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ListKey {
    pub kind: &'static Kind,
    /// `Kind.group`, which tells apart the resources that one [`Kind`] decodes.
    pub resource: Text,
    /// Empty for all namespaces.
    pub namespace: Text,
}

impl ListKey {
    pub fn new(kind: &'static Kind, group: &str, name: &str) -> Self {
        let resource = if group.is_empty() { name.into() } else { format!("{name}.{group}").into() };
        Self { kind, resource, namespace: Text::default() }
    }
}

/// Why a list cannot be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListError {
    pub why: Text,
    /// Whether the server answered 403.
    pub forbidden: bool,
}

impl<T: Into<Text>> From<T> for ListError {
    fn from(why: T) -> Self {
        Self { why: why.into(), forbidden: false }
    }
}

#[derive(Debug)]
pub enum Event {
    /// An object was added or changed. A list that had no `ListStarted` counts as complete, as in files.
    Apply(ListKey, Object),
    Delete(ListKey, ObjectId),
    /// If the list was read before, the objects that follow are staged until `ListDone`.
    ListStarted(ListKey),
    ListDone(ListKey),
    /// The list cannot be read, for this reason. Its objects are kept but prove nothing.
    ListFailed(ListKey, ListError),
    /// The resource is no longer served, or is now read through other lists.
    ListRemoved(ListKey),
    Source(Source),
    Query(QueryId, QueryEvent),
}
