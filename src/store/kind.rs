//! The description of a kind of object: where to find it and how to decode it.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::decode::decode;
use super::{Object, Resource};
use crate::model::Text;

/// How much the verdicts depend on a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Each object is offered to the platforms as a possible cluster.
    Root,
    /// Verdicts depend on it, so a source that may not list it is incomplete.
    Verdict,
    /// It adds detail or certainty, and many users may not read it.
    Detail,
}

/// How a live source reads a kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Read {
    Whole,
    /// Only the metadata, because the objects are huge or hold secrets.
    MetadataOnly,
    /// Only after another object refers to it through [`Resource::references`].
    WhenReferenced,
    /// By polling this path, which returns a single object. It is read on a plain cluster, or once it is referred to.
    Polled(&'static str),
    /// No server has this kind. The source creates the object.
    Never,
    /// Only through the [`Query`](super::Query) of an assessment.
    OnDemand,
}

/// A kind as the platforms read it. Two platforms may each have their own for the same resource, such as Events.
pub struct Kind {
    /// Unique among all platforms.
    pub id: &'static str,
    pub group: &'static str,
    /// Empty for a kind that decodes whichever resource a [`ResourceRef`] names.
    pub name: &'static str,
    pub plural: &'static str,
    pub need: Need,
    pub read: Read,
    pub field_selector: &'static str,
    /// Read in this namespace alone, whatever the user chose.
    pub namespace: &'static str,
    /// Also read in this namespace when the user chose others, because a cluster-scoped root depends on it.
    pub home_namespace: &'static str,
    /// Read in all namespaces, whatever the user chose, because its objects concern the whole server.
    pub in_all_namespaces: bool,
    /// Read only if the server also has one of these kinds. An empty list means everywhere.
    pub requires_any: &'static [&'static Kind],
    /// Names repeat between clusters, so objects from different files stay apart.
    pub per_file: bool,
    /// Rules can ask for the objects that were recently deleted.
    pub keeps_deleted: bool,
    /// For files: whether this kind can decode an object whose group and kind no [`Kind`] names.
    pub could_decode: fn(group: &str, name: &str) -> bool,
    /// What a user gains with the right to read it.
    pub purpose: &'static str,
    /// What a user gains with the right to patch it; empty if no action does.
    pub patched_for: &'static str,
    pub decode: fn(&'static Kind, &[u8]) -> Option<Object>,
}

impl Kind {
    /// A kind with the usual settings, to be adjusted by struct update.
    pub const fn of<R: Resource>(
        id: &'static str,
        group: &'static str,
        name: &'static str,
        plural: &'static str,
    ) -> Self {
        Self {
            id,
            group,
            name,
            plural,
            need: Need::Verdict,
            read: Read::Whole,
            field_selector: "",
            namespace: "",
            home_namespace: "",
            in_all_namespaces: false,
            requires_any: &[],
            per_file: false,
            keeps_deleted: false,
            could_decode: |_, _| false,
            purpose: "",
            patched_for: "",
            decode: decode::<R>,
        }
    }

    /// Returns its `apiVersion` at `v1`, for the built-in kinds that are read without discovery.
    pub fn stable_api_version(&self) -> Text {
        if self.group.is_empty() { "v1".into() } else { format!("{}/v1", self.group).into() }
    }

    /// Returns `None` for an object that no rule would read.
    pub fn decode(&'static self, json: &[u8]) -> Option<Object> {
        (self.decode)(self, json)
    }
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Kind {}

impl Hash for Kind {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.id)
    }
}

/// A resource that an object refers to, and the kind that decodes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ResourceRef {
    pub kind: &'static Kind,
    pub group: Text,
    pub name: Text,
}
