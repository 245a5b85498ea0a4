//! The store: shelves of objects, an index over them, and who read what.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::flip::{Flip, flips};
use super::{Event, Key, Kind, Need, Object, ObjectId, Shelf, SourceId, Stored};
use crate::model::{Source, SourceState, Text, Time, Unlisted};

/// Something that an assessment can read, and a write can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    /// With no source for a [`Key::Global`].
    Filed(Option<SourceId>, &'static Kind, Text),
    /// The state of a source and of its shelves.
    Sight(SourceId),
}

/// A possible cluster's identity, which stays the same while its object changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RootId(u64);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum Sight {
    Listing,
    #[default]
    Listed,
    Hidden(Text),
}

#[derive(Debug, Default)]
pub(super) struct Contents {
    pub sight: Sight,
    objects: FxHashMap<ObjectId, (Arc<Stored>, Option<RootId>)>,
    /// A relist under way: the objects that changed, and the names of all that it gave.
    staged: Option<(Vec<Object>, FxHashSet<ObjectId>)>,
}

#[derive(Debug, Default)]
pub struct Store {
    pub(super) sources: Vec<Source>,
    pub(super) shelves: Vec<FxHashMap<Shelf, Contents>>,
    pub(super) index: FxHashMap<Slot, Vec<Arc<Stored>>>,
    roots: FxHashMap<RootId, Arc<Stored>>,
    roots_made: u64,
    /// A write takes a slot's readers away; they come back if the next assessment reads it again.
    readers: FxHashMap<Slot, FxHashSet<RootId>>,
    roots_gone: usize,
    dirty: FxHashSet<RootId>,
    flips: Vec<Flip>,
    damaged: Vec<BTreeMap<(&'static str, ObjectId), Text>>,
    /// The damaged objects that no key files.
    pub(super) strays: Vec<Arc<Stored>>,
    sources_changed: bool,
}

impl Store {
    pub fn new(sources: Vec<Source>) -> Self {
        let shelves = sources.iter().map(|_| FxHashMap::default()).collect();
        Self {
            shelves,
            damaged: vec![BTreeMap::new(); sources.len()],
            sources,
            sources_changed: true,
            ..Self::default()
        }
    }

    pub fn apply(&mut self, source: SourceId, event: Event, now: Time) {
        match event {
            Event::Put(shelf, object) => self.put(source, &shelf, object, now),
            Event::Delete(shelf, id) => self.delete(source, &shelf, &id),
            Event::Listing(shelf) => self.begin_list(source, &shelf),
            Event::Listed(shelf) => self.end_list(source, &shelf, now),
            Event::Hidden(shelf, why) => {
                self.contents(source, &shelf).staged = None;
                self.set_sight(source, &shelf, Sight::Hidden(why));
            }
            Event::Dropped(shelf) => {
                self.keep_only(source, &shelf, &FxHashSet::default());
                self.set_sight(source, &shelf, Sight::Listed);
                self.shelves[source.0].remove(&shelf);
                self.touch(&Slot::Sight(source));
            }
            Event::Source(state) if state != self.sources[source.0] => {
                self.sources[source.0] = state;
                self.sources_changed = true;
                self.touch(&Slot::Sight(source));
            }
            Event::Source(_) => {}
        }
    }

    pub fn root(&self, id: RootId) -> Option<&Stored> {
        self.roots.get(&id).map(Arc::as_ref)
    }

    pub fn roots(&self) -> impl Iterator<Item = &Stored> {
        self.roots.values().map(Arc::as_ref)
    }

    /// The roots that came, went, or read something that has changed since.
    pub fn take_dirty(&mut self) -> FxHashSet<RootId> {
        std::mem::take(&mut self.dirty)
    }

    pub fn dirty(&mut self, root: RootId) {
        self.dirty.insert(root);
    }

    pub fn dirty_all(&mut self) {
        self.dirty.extend(self.roots.keys());
    }

    pub fn take_flips(&mut self) -> Vec<Flip> {
        std::mem::take(&mut self.flips)
    }

    /// The sources with a warning for each damaged object, if they differ from when they were last taken.
    pub fn take_sources(&mut self) -> Option<Arc<[Source]>> {
        const MOST_WARNINGS: usize = 20;
        if !std::mem::take(&mut self.sources_changed) {
            return None;
        }
        let describe = |(index, (source, damaged)): (usize, (&Source, &BTreeMap<_, Text>))| {
            let mut source = Source { unlisted: self.unlisted(SourceId(index)), ..source.clone() };
            source.partial |= !damaged.is_empty();
            source.warnings.extend(damaged.values().take(MOST_WARNINGS).cloned());
            if damaged.len() > MOST_WARNINGS {
                source
                    .warnings
                    .push(format!("{} more objects cannot be decoded", damaged.len() - MOST_WARNINGS).into());
            }
            source.message = source.message.or_else(|| damaged.values().next().cloned());
            source
        };
        Some(self.sources.iter().zip(&self.damaged).enumerate().map(describe).collect())
    }

    /// The shelves that cannot be read, each with the cause.
    pub fn hidden(&self, source: SourceId) -> impl Iterator<Item = (&Shelf, &Text)> {
        self.shelves[source.0].iter().filter_map(|(shelf, contents)| match &contents.sight {
            Sight::Hidden(why) => Some((shelf, why)),
            Sight::Listing | Sight::Listed => None,
        })
    }

    fn unlisted(&self, source: SourceId) -> Vec<Unlisted> {
        let roots = self.hidden(source).filter(|(shelf, _)| shelf.kind.need == Need::Root);
        let mut unlisted: Vec<_> = roots
            .map(|(shelf, why)| Unlisted { kind: shelf.kind.id, namespace: shelf.namespace.clone(), why: why.clone() })
            .collect();
        unlisted.sort();
        unlisted
    }

    /// Makes the next write to anything in `reads` dirty `root`.
    pub fn subscribe(&mut self, root: RootId, reads: super::view::Reads) {
        for slot in reads.0 {
            self.readers.entry(slot).or_default().insert(root);
        }
    }

    fn contents(&mut self, source: SourceId, shelf: &Shelf) -> &mut Contents {
        self.shelves[source.0].entry(shelf.clone()).or_default()
    }

    fn touch(&mut self, slot: &Slot) {
        self.dirty.extend(self.readers.remove(slot).into_iter().flatten());
    }

    fn set_sight(&mut self, source: SourceId, shelf: &Shelf, sight: Sight) {
        if self.contents(source, shelf).sight != sight {
            let before = std::mem::replace(&mut self.contents(source, shelf).sight, sight.clone());
            let is_hidden = |sight| matches!(sight, Sight::Hidden(_));
            self.sources_changed |= shelf.kind.need == Need::Root && (is_hidden(before) || is_hidden(sight));
            self.touch(&Slot::Sight(source));
        }
    }

    fn begin_list(&mut self, source: SourceId, shelf: &Shelf) {
        let is_new = !self.shelves[source.0].contains_key(shelf);
        if is_new {
            self.shelves[source.0].insert(shelf.clone(), Contents { sight: Sight::Listing, ..Contents::default() });
            self.touch(&Slot::Sight(source));
            return;
        }
        // Only a first list goes straight to the screen, so that later ones make no row blink.
        let contents = self.contents(source, shelf);
        if contents.sight != Sight::Listing || !contents.objects.is_empty() {
            contents.staged = Some(Default::default());
        }
    }

    fn end_list(&mut self, source: SourceId, shelf: &Shelf, now: Time) {
        if let Some((changed, listed)) = self.contents(source, shelf).staged.take() {
            self.keep_only(source, shelf, &listed);
            for object in changed {
                self.put(source, shelf, object, now);
            }
        }
        self.set_sight(source, shelf, Sight::Listed);
    }

    fn keep_only(&mut self, source: SourceId, shelf: &Shelf, kept: &FxHashSet<ObjectId>) {
        let gone: Vec<_> =
            self.contents(source, shelf).objects.keys().filter(|id| !kept.contains(id)).cloned().collect();
        for id in gone {
            self.delete(source, shelf, &id);
        }
    }

    fn put(&mut self, source: SourceId, shelf: &Shelf, mut object: Object, now: Time) {
        let id = object.id();
        let is_watched = self.sources[source.0].state != SourceState::File;
        let contents = self.contents(source, shelf);
        let stored = contents.objects.get(&id).cloned();
        let older = stored.as_ref().map(|(older, _)| &older.object).filter(|older| {
            is_watched && older.meta().uid == object.meta().uid && older.damage.is_none() && object.damage.is_none()
        });
        if let Some(older) = older {
            object.body.inherit(older.body.as_ref(), now);
        }
        let is_same = older.is_some_and(|older| older.body.equals(object.body.as_ref()));
        if let Some((changed, listed)) = &mut contents.staged {
            listed.insert(id);
            changed.extend((!is_same).then_some(object));
            return;
        }
        if is_same {
            return;
        }
        if let Some(older) = older {
            self.flips.extend(flips(older, &object, now));
        }
        let root = stored.as_ref().and_then(|(_, root)| *root).or_else(|| {
            self.roots_made += 1;
            (shelf.kind.need == Need::Root).then_some(RootId(self.roots_made))
        });
        if let Some((stored, _)) = &stored {
            self.unfile(stored);
        }
        let stored = Arc::new(Stored { source, object });
        self.file(&stored);
        if let Some(root) = root {
            self.roots.insert(root, Arc::clone(&stored));
            self.dirty.insert(root);
        }
        self.contents(source, shelf).objects.insert(id, (stored, root));
    }

    fn delete(&mut self, source: SourceId, shelf: &Shelf, id: &ObjectId) {
        let Some((stored, root)) = self.contents(source, shelf).objects.remove(id) else { return };
        self.unfile(&stored);
        let Some(root) = root else { return };
        self.roots.remove(&root);
        self.dirty.insert(root);
        // A slot that is never written again would remember its dead readers for ever.
        self.roots_gone += 1;
        if self.roots_gone > self.roots.len() {
            self.roots_gone = 0;
            self.readers.retain(|_, readers| {
                readers.retain(|reader| self.roots.contains_key(reader));
                !readers.is_empty()
            });
        }
    }

    fn file(&mut self, stored: &Arc<Stored>) {
        for slot in slots(stored) {
            self.touch(&slot);
            let filed = self.index.entry(slot).or_default();
            let index = filed.partition_point(|other| rank(other) < rank(stored));
            filed.insert(index, Arc::clone(stored));
        }
        if let Some(complaint) = stored.object.complaint() {
            if is_stray(&stored.object) {
                self.strays.push(Arc::clone(stored));
                self.touch(&Slot::Sight(stored.source));
            }
            self.damaged[stored.source.0].insert((stored.object.kind.id, stored.object.id()), complaint);
            self.sources_changed = true;
        }
    }

    fn unfile(&mut self, stored: &Arc<Stored>) {
        for slot in slots(stored) {
            self.touch(&slot);
            let Some(filed) = self.index.get_mut(&slot) else { continue };
            filed.retain(|other| !Arc::ptr_eq(other, stored));
            if filed.is_empty() {
                self.index.remove(&slot);
            }
        }
        if stored.object.damage.is_some() {
            if is_stray(&stored.object) {
                self.strays.retain(|other| !Arc::ptr_eq(other, stored));
                self.touch(&Slot::Sight(stored.source));
            }
            self.damaged[stored.source.0].remove(&(stored.object.kind.id, stored.object.id()));
            self.sources_changed = true;
        }
    }
}

/// A kind with no name is filed by its objects' names, which always survive.
fn is_stray(object: &Object) -> bool {
    object.kind.need == Need::Verdict && !object.kind.name.is_empty() && object.is_stray
}

/// Rules see objects in this order, whatever order they arrived in.
fn rank(stored: &Stored) -> (&Text, &Text, SourceId, &Text, &Text) {
    let object = &stored.object;
    (&object.meta().namespace, &object.meta().name, stored.source, &object.place, object.body.kind_name())
}

fn slots(stored: &Stored) -> impl Iterator<Item = Slot> {
    stored.object.body.filed_under().into_iter().map(|key| match key {
        Key::Local(key) => Slot::Filed(Some(stored.source), stored.object.kind, key),
        Key::Place => Slot::Filed(Some(stored.source), stored.object.kind, stored.object.place.clone()),
        Key::Global(key) => Slot::Filed(None, stored.object.kind, key),
    })
}
