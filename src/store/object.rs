//! Objects as they are kept: small structs with only what rules read, decoded at the edge.

use std::any::Any;
use std::fmt::Debug;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Kind, ResourceRef, SourceId};
use crate::model::{Condition, Conditions, Labels, ObjectConditions, ObjectRef, Target, Text, Time};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: Text,
    pub namespace: Text,
    pub uid: Text,
    /// Left out of equality, so that a heartbeat is no change. Current only in a fresh read.
    pub resource_version: Text,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: Labels,
    pub annotations: Labels,
    pub owner_references: Box<[Owner]>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub kind: Text,
    pub name: Text,
}

impl Meta {
    /// The name of the owner of that kind.
    pub fn owner(&self, kind: &str) -> Option<&Text> {
        self.owner_references.iter().find(|owner| owner.kind == kind).map(|owner| &owner.name)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }
}

impl PartialEq for Meta {
    fn eq(&self, other: &Self) -> bool {
        let identity = |meta: &Self| (meta.generation, meta.creation_timestamp, meta.deletion_timestamp);
        (&self.name, &self.namespace, &self.uid) == (&other.name, &other.namespace, &other.uid)
            && (&self.labels, &self.annotations) == (&other.labels, &other.annotations)
            && self.owner_references == other.owner_references
            && identity(self) == identity(other)
    }
}

/// Where an object is filed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// Within its source, for [`Objects::list`](super::Objects::list).
    Local(Text),
    /// Over all sources, for [`Objects::across`](super::Objects::across).
    Global(Text),
    /// Within its source, under the name of its file, for [`Objects::within`](super::Objects::within).
    Path,
}

/// The struct that a kind decodes into. Give every field a default: a damaged object is filed by what is left of it.
pub trait Resource: DeserializeOwned + PartialEq + Debug + Send + Sync + 'static {
    fn meta(&self) -> &Meta;

    /// `apiVersion` and `kind`, as read.
    fn type_meta(&self) -> (&Text, &Text);

    /// With none, the object is dropped, unless it is a root.
    fn keys(&self) -> Vec<Key>;

    /// Those whose changes of status or reason belong in a timeline.
    fn conditions(&self) -> &[Condition] {
        &[]
    }

    fn references(&self) -> Option<ResourceRef> {
        None
    }

    /// Carries over what only a watch can know, from the version that this one replaces.
    fn carry_over(&mut self, _older: &Self, _now: Time) {}

    fn reference(&self) -> ObjectRef {
        let ((api_version, kind), meta) = (self.type_meta(), self.meta());
        ObjectRef {
            api_version: api_version.clone(),
            kind: kind.clone(),
            namespace: meta.namespace.non_empty().cloned(),
            name: meta.name.clone(),
            uid: meta.uid.clone(),
        }
    }

    fn target(&self) -> Target {
        let Meta { generation, resource_version, .. } = self.meta();
        let (object, resource_version) = (self.reference(), resource_version.clone());
        Target { object, generation: *generation, resource_version, ..Target::default() }
    }

    fn object_conditions(&self, conditions: &Conditions) -> ObjectConditions {
        let Meta { name, uid, .. } = self.meta();
        ObjectConditions {
            kind: self.type_meta().1.clone(),
            name: name.clone(),
            uid: uid.clone(),
            conditions: conditions.clone(),
        }
    }
}

/// A [`Resource`] with its type erased.
pub(super) trait ErasedResource: Any + Debug + Send + Sync {
    fn metadata(&self) -> &Meta;
    fn kind_name(&self) -> &Text;
    fn index_keys(&self) -> Vec<Key>;
    fn timeline_conditions(&self) -> &[Condition];
    fn referenced(&self) -> Option<ResourceRef>;
    fn inherit(&mut self, older: &dyn ErasedResource, now: Time);
    fn equals(&self, other: &dyn ErasedResource) -> bool;
}

impl<R: Resource> ErasedResource for R {
    fn metadata(&self) -> &Meta {
        self.meta()
    }

    fn kind_name(&self) -> &Text {
        self.type_meta().1
    }

    fn index_keys(&self) -> Vec<Key> {
        self.keys()
    }

    fn timeline_conditions(&self) -> &[Condition] {
        self.conditions()
    }

    fn referenced(&self) -> Option<ResourceRef> {
        self.references()
    }

    fn inherit(&mut self, older: &dyn ErasedResource, now: Time) {
        if let Some(older) = (older as &dyn Any).downcast_ref() {
            self.carry_over(older, now);
        }
    }

    fn equals(&self, other: &dyn ErasedResource) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }
}

#[derive(Debug)]
pub struct Object {
    pub kind: &'static Kind,
    /// The file that it came from, below the source's path and with `/` between folders. Empty when live.
    pub path: Text,
    /// Why it did not decode. The body then holds little more than what files it, and no rule is given it.
    pub decode_error: Option<Text>,
    /// Nothing that is left of it tells whose it is, so it could be any cluster's in its namespace.
    pub(super) is_unattributed: bool,
    pub(super) body: Box<dyn ErasedResource>,
}

impl Object {
    pub fn meta(&self) -> &Meta {
        self.body.metadata()
    }

    pub fn get<R: Resource>(&self) -> Option<&R> {
        (self.body.as_ref() as &dyn Any).downcast_ref()
    }

    pub fn references(&self) -> Option<ResourceRef> {
        self.body.referenced()
    }

    /// `Kind/name`.
    pub fn title(&self) -> String {
        format!("{}/{}", self.body.kind_name().non_empty().map_or(self.kind.name, Text::as_str), self.meta().name)
    }

    /// The warning for an object that did not decode.
    pub fn decode_warning(&self) -> Option<Text> {
        let namespace = self.meta().namespace.non_empty().map(|name| format!(" in {name}")).unwrap_or_default();
        self.decode_error
            .as_ref()
            .map(|damage| format!("{}{namespace} cannot be decoded: {damage}", self.title()).into())
    }

    pub fn id(&self) -> ObjectId {
        // One file may hold the dumps of several clusters.
        let place = self
            .path
            .non_empty()
            .filter(|_| self.kind.per_file)
            .map(|place| format!("{place} {}", self.meta().uid).into());
        ObjectId {
            path: place.unwrap_or_default(),
            namespace: self.meta().namespace.clone(),
            name: self.meta().name.clone(),
        }
    }
}

/// An object's identity on its shelf.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId {
    pub path: Text,
    pub namespace: Text,
    pub name: Text,
}

/// An object in the store.
#[derive(Debug)]
pub struct Stored {
    pub source: SourceId,
    pub object: Object,
}
