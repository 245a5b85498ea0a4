//! What one assessment sees of the store. It notes all that is asked for, misses too, so no rule has to.

use std::cell::RefCell;
use std::ops::Deref;

use super::shelves::{Sight, Slot};
use super::{Kind, Need, Resource, SourceId, Store, Stored};
use crate::model::{Source, SourceState, Text, Time};

/// An object that a rule asked for, and where it came from.
#[derive(Debug)]
pub struct Found<'a, R> {
    pub resource: &'a R,
    pub source: SourceId,
    /// Its file; empty when live.
    pub place: &'a Text,
}

impl<R> Clone for Found<'_, R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Found<'_, R> {}

impl<R> Deref for Found<'_, R> {
    type Target = R;

    fn deref(&self) -> &R {
        self.resource
    }
}

/// All that an assessment read, for [`Store::subscribe`].
#[derive(Debug)]
pub struct Reads(pub(super) Vec<Slot>);

#[derive(Debug)]
pub struct Objects<'a> {
    store: &'a Store,
    root: &'a Stored,
    reads: RefCell<Vec<Slot>>,
    sources: RefCell<Vec<SourceId>>,
    doubts: RefCell<Vec<Text>>,
}

impl<'a> Objects<'a> {
    pub fn new(store: &'a Store, root: &'a Stored) -> Self {
        let objects = Self {
            store,
            root,
            reads: RefCell::default(),
            sources: vec![root.source].into(),
            doubts: RefCell::default(),
        };
        let source = objects.source();
        if source.state == SourceState::File && source.partial {
            objects.doubt(format!("part of {} could not be read", source.name).into());
        }
        match objects.sight(root.source, root.object.kind, &root.object.meta().namespace) {
            Some(Sight::Hidden(why)) => objects.doubt(why),
            // A first list comes from the server's cache, which is proven to be current only at its end.
            Some(Sight::Listing) => objects.doubt(format!("{} are still being listed", root.object.kind.plural).into()),
            Some(Sight::Listed) | None => {}
        }
        root.object.complaint().into_iter().for_each(|complaint| objects.doubt(complaint));
        objects
    }

    /// The root's source.
    pub fn source(&self) -> &'a Source {
        &self.store.sources[self.root.source.0]
    }

    /// The objects of the root's source under a [`Key::Local`](super::Key::Local), by namespace and name.
    ///
    /// `None` while the kind is forbidden or still listing: that is not the same as none. For a kind of
    /// [`Need::Verdict`], the cluster then cannot be proven `up-to-date`.
    pub fn list<R: Resource>(&self, kind: &'static Kind, key: &str) -> Option<Vec<Found<'a, R>>> {
        let found = self.peek(kind, key);
        let strays =
            self.store.strays.iter().filter(|stray| stray.source == self.root.source && stray.object.kind == kind);
        for stray in strays.filter(|stray| covers(&stray.object.meta().namespace, &self.root.object.meta().namespace)) {
            self.doubt(stray.object.complaint().unwrap_or_default());
        }
        let why = match self.sight(self.root.source, kind, &self.root.object.meta().namespace) {
            None | Some(Sight::Listed) => return Some(found),
            Some(Sight::Listing) => format!("{} are still being listed", kind.plural).into(),
            Some(Sight::Hidden(why)) => why,
        };
        if kind.need == Need::Verdict {
            self.doubt(why);
        }
        None
    }

    /// Like [`Self::list`], for a rule that needs one object and reads its absence as unknown.
    /// It answers during a first list too, and leaves out what can no longer be read.
    pub fn peek<R: Resource>(&self, kind: &'static Kind, key: &str) -> Vec<Found<'a, R>> {
        self.filed(Slot::Filed(Some(self.root.source), kind, key.into()), |sight| !matches!(sight, Sight::Hidden(_)))
    }

    /// Whether the source is files that hold no object of this kind. Its server may have had some all the same.
    pub fn is_left_out(&self, kind: &'static Kind) -> bool {
        self.is_from_files() && !self.store.shelves[self.root.source.0].keys().any(|shelf| shelf.kind == kind)
    }

    /// Files may lack any object, whereas a server lists all that it has.
    pub fn is_from_files(&self) -> bool {
        self.source().state == SourceState::File
    }

    /// Whether anything is filed there, even if it is damaged or can no longer be read. Such a root keeps its row.
    pub fn is_filed(&self, kind: &'static Kind, key: &str) -> bool {
        let slot = Slot::Filed(Some(self.root.source), kind, key.into());
        let is_filed = self.store.index.contains_key(&slot);
        self.reads.borrow_mut().push(slot);
        is_filed
    }

    /// The objects of all sources under a [`Key::Global`](super::Key::Global), where their list is whole.
    /// One that two sources both hold is given once.
    pub fn across<R: Resource>(&self, kind: &'static Kind, key: &str) -> Vec<Found<'a, R>> {
        let mut found: Vec<Found<'a, R>> =
            self.filed(Slot::Filed(None, kind, key.into()), |sight| *sight == Sight::Listed);
        found.dedup_by(|later, first| !first.meta().uid.is_empty() && first.meta() == later.meta());
        found
    }

    /// Like [`Self::peek`], in another source.
    pub fn within<R: Resource>(&self, source: SourceId, kind: &'static Kind, key: &str) -> Vec<Found<'a, R>> {
        self.filed(Slot::Filed(Some(source), kind, key.into()), |sight| *sight == Sight::Listed)
    }

    /// What was asked for and could not be read. With any, the cluster cannot be called done.
    pub fn doubts(&self) -> Vec<Text> {
        self.doubts.borrow().clone()
    }

    /// Each kind that was asked for in the root's source and could not be listed, with the cause.
    /// Unlike [`Self::doubts`], this covers [`Self::peek`] and kinds of [`Need::Detail`].
    pub fn unread(&self) -> Vec<(&'static Kind, Text)> {
        let source = self.root.source;
        let unread = |slot: &Slot| {
            let Slot::Filed(Some(asked), kind, _) = slot else { return None };
            // One kind can decode several resources, and the failure of one says nothing about the others.
            let mut filed = self.store.index.get(slot).into_iter().flatten();
            if *asked != source || filed.any(|it| self.is_usable(source, &it.object, |sight| *sight == Sight::Listed)) {
                return None;
            }
            match self.sight(source, kind, &self.root.object.meta().namespace)? {
                Sight::Listed => None,
                Sight::Listing => Some((*kind, format!("{} are still being listed", kind.plural).into())),
                Sight::Hidden(why) => Some((*kind, why)),
            }
        };
        self.reads.borrow().iter().filter_map(unread).collect()
    }

    /// Since when the oldest of the sources that were read has not been heard.
    pub fn stale_since(&self) -> Option<Time> {
        let sources = self.sources.borrow();
        let states = sources.iter().map(|source| &self.store.sources[source.0]);
        states.filter(|source| source.is_lost()).filter_map(|source| source.since).min()
    }

    /// The sources that gave an object, the root's first. `None` while one of them is on its first list.
    pub fn heard_from(&self) -> Option<Vec<SourceId>> {
        let sources = self.sources.borrow();
        sources.iter().all(|source| self.store.sources[source.0].state != SourceState::Syncing).then(|| sources.clone())
    }

    pub fn into_reads(self) -> Reads {
        let mut reads = self.reads.into_inner();
        reads.extend(self.sources.into_inner().into_iter().map(Slot::Sight));
        Reads(reads)
    }

    fn doubt(&self, why: Text) {
        let mut doubts = self.doubts.borrow_mut();
        if !doubts.contains(&why) {
            doubts.push(why);
        }
    }

    fn filed<R: Resource>(&self, slot: Slot, is_usable: fn(&Sight) -> bool) -> Vec<Found<'a, R>> {
        let filed = self.store.index.get(&slot).map_or(&[][..], Vec::as_slice);
        self.reads.borrow_mut().push(slot);
        let mut judged = None;
        let mut found = Vec::with_capacity(filed.len());
        for Stored { source, object } in filed.iter().map(AsRef::as_ref) {
            let shelf = (*source, &object.meta().namespace, object.body.kind_name());
            let usable = match judged {
                Some((same, usable)) if same == shelf => usable,
                _ => self.is_usable(*source, object, is_usable),
            };
            judged = Some((shelf, usable));
            match (object.complaint(), object.get()) {
                (Some(complaint), _) => self.doubt(complaint),
                (None, Some(resource)) if usable => {
                    found.push(Found { resource, source: *source, place: &object.place });
                }
                (None, _) => {}
            }
        }
        found
    }

    fn is_usable(&self, source: SourceId, object: &super::Object, is_usable: fn(&Sight) -> bool) -> bool {
        if !self.sources.borrow().contains(&source) {
            self.sources.borrow_mut().push(source);
        }
        let name = object.body.kind_name().as_str();
        self.store.shelves[source.0].iter().any(|(shelf, contents)| {
            shelf.kind == object.kind
                && covers(&shelf.namespace, &object.meta().namespace)
                && (!object.kind.name.is_empty() || shelf.resource.split('.').next() == Some(name))
                && is_usable(&contents.sight)
        })
    }

    /// `None` for a kind that the source does not have.
    fn sight(&self, source: SourceId, kind: &Kind, namespace: &str) -> Option<Sight> {
        let mut shelves = self.store.shelves[source.0].iter().filter(|(shelf, _)| shelf.kind == kind).peekable();
        shelves.peek()?;
        let sights =
            shelves.filter(|(shelf, _)| covers(&shelf.namespace, namespace)).map(|(_, contents)| &contents.sight);
        let worst = sights.max_by_key(|sight| **sight != Sight::Listed).cloned();
        worst.or_else(|| Some(Sight::Hidden(format!("{} in {namespace} are not read", kind.plural).into())))
    }
}

fn covers(shelf: &str, namespace: &str) -> bool {
    shelf.is_empty() || namespace.is_empty() || shelf == namespace
}
