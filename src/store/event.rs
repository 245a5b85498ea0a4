//! What sources send. Live watches, files and the demo all speak in these.

use super::{Kind, Object, ObjectId};
use crate::model::{Source, Text};

/// A source's place in the list that the engine was made with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId(pub usize);

/// The objects that one list returns.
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

#[derive(Debug)]
pub enum Event {
    /// A shelf that was never announced by `Listing` counts as listed, as in files.
    Apply(ListKey, Object),
    Delete(ListKey, ObjectId),
    /// A list begins. If the shelf was listed before, the puts that follow are staged until `Listed`.
    ListStarted(ListKey),
    ListDone(ListKey),
    /// The shelf cannot be read, and why. Its objects stay, but prove nothing.
    ListFailed(ListKey, Text),
    /// The resource is no longer served, or is now read under other shelves.
    ListRemoved(ListKey),
    Source(Source),
}
