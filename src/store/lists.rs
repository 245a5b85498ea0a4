//! The store: shelves of objects, an index over them, and who read what.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::transition::{ConditionTransition, transitions};
use super::{Event, Key, Kind, ListKey, Need, Object, ObjectId, SourceId, Stored};
use crate::model::{FailedList, Source, SourceState, Text, Time};

/// Something that an assessment can read, and a write can change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Dependency {
    /// With no source for a [`Key::Global`].
    Indexed(Option<SourceId>, &'static Kind, Text),
    /// The state of a source and of its shelves.
    SyncState(SourceId),
}

/// A possible cluster's identity, which stays the same while its object changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RootId(u64);

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) enum SyncState {
    Listing,
    #[default]
    Listed,
    Failed(Text),
}

#[derive(Debug, Default)]
pub(super) struct ListContents {
    pub sync_state: SyncState,
    objects: FxHashMap<ObjectId, (Arc<Stored>, Option<RootId>)>,
    /// A relist under way: the objects that changed, and the names of all that it gave.
    staged: Option<(Vec<Object>, FxHashSet<ObjectId>)>,
}

#[derive(Debug, Default)]
pub struct Store {
    pub(super) sources: Vec<Source>,
    pub(super) lists: Vec<FxHashMap<ListKey, ListContents>>,
    pub(super) index: FxHashMap<Dependency, Vec<Arc<Stored>>>,
    roots: FxHashMap<RootId, Arc<Stored>>,
    roots_made: u64,
    /// A write takes a slot's readers away; they come back if the next assessment reads it again.
    readers: FxHashMap<Dependency, FxHashSet<RootId>>,
    roots_gone: usize,
    dirty: FxHashSet<RootId>,
    transitions: Vec<ConditionTransition>,
    damaged: Vec<BTreeMap<(&'static str, ObjectId), Text>>,
    /// The damaged objects that no key files.
    pub(super) unattributed: Vec<Arc<Stored>>,
    sources_changed: bool,
}

impl Store {
    pub fn new(sources: Vec<Source>) -> Self {
        let lists = sources.iter().map(|_| FxHashMap::default()).collect();
        Self { lists, damaged: vec![BTreeMap::new(); sources.len()], sources, sources_changed: true, ..Self::default() }
    }

    pub fn apply(&mut self, source: SourceId, event: Event, now: Time) {
        match event {
            Event::Apply(list_key, object) => self.put(source, &list_key, object, now),
            Event::Delete(list_key, id) => self.delete(source, &list_key, &id),
            Event::ListStarted(list_key) => self.begin_list(source, &list_key),
            Event::ListDone(list_key) => self.end_list(source, &list_key, now),
            Event::ListFailed(list_key, why) => {
                self.contents(source, &list_key).staged = None;
                self.set_sync_state(source, &list_key, SyncState::Failed(why));
            }
            Event::ListRemoved(list_key) => {
                self.keep_only(source, &list_key, &FxHashSet::default());
                self.set_sync_state(source, &list_key, SyncState::Listed);
                self.lists[source.0].remove(&list_key);
                self.invalidate(&Dependency::SyncState(source));
            }
            Event::Source(state) if state != self.sources[source.0] => {
                self.sources[source.0] = state;
                self.sources_changed = true;
                self.invalidate(&Dependency::SyncState(source));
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

    pub fn take_transitions(&mut self) -> Vec<ConditionTransition> {
        std::mem::take(&mut self.transitions)
    }

    /// The sources with a warning for each damaged object, if they differ from when they were last taken.
    pub fn take_sources(&mut self) -> Option<Arc<[Source]>> {
        const MAX_WARNINGS: usize = 20;
        if !std::mem::take(&mut self.sources_changed) {
            return None;
        }
        let describe = |(index, (source, damaged)): (usize, (&Source, &BTreeMap<_, Text>))| {
            let mut source = Source { failed_lists: self.failed_root_lists(SourceId(index)), ..source.clone() };
            source.partial |= !damaged.is_empty();
            source.warnings.extend(damaged.values().take(MAX_WARNINGS).cloned());
            if damaged.len() > MAX_WARNINGS {
                source.warnings.push(format!("{} more objects cannot be decoded", damaged.len() - MAX_WARNINGS).into());
            }
            source.message = source.message.or_else(|| damaged.values().next().cloned());
            source
        };
        Some(self.sources.iter().zip(&self.damaged).enumerate().map(describe).collect())
    }

    /// The shelves that cannot be read, each with the cause.
    pub fn failed_lists(&self, source: SourceId) -> impl Iterator<Item = (&ListKey, &Text)> {
        self.lists[source.0].iter().filter_map(|(list_key, contents)| match &contents.sync_state {
            SyncState::Failed(why) => Some((list_key, why)),
            SyncState::Listing | SyncState::Listed => None,
        })
    }

    fn failed_root_lists(&self, source: SourceId) -> Vec<FailedList> {
        let roots = self.failed_lists(source).filter(|(list_key, _)| list_key.kind.need == Need::Root);
        let mut unlisted: Vec<_> = roots
            .map(|(list_key, why)| FailedList {
                kind: list_key.kind.id,
                namespace: list_key.namespace.clone(),
                why: why.clone(),
            })
            .collect();
        unlisted.sort();
        unlisted
    }

    /// Makes the next write to anything in `reads` dirty `root`.
    pub fn subscribe(&mut self, root: RootId, reads: super::view::Dependencies) {
        for dependency in reads.0 {
            self.readers.entry(dependency).or_default().insert(root);
        }
    }

    fn contents(&mut self, source: SourceId, list_key: &ListKey) -> &mut ListContents {
        self.lists[source.0].entry(list_key.clone()).or_default()
    }

    fn invalidate(&mut self, dependency: &Dependency) {
        self.dirty.extend(self.readers.remove(dependency).into_iter().flatten());
    }

    fn set_sync_state(&mut self, source: SourceId, list_key: &ListKey, sync_state: SyncState) {
        if self.contents(source, list_key).sync_state != sync_state {
            let before = std::mem::replace(&mut self.contents(source, list_key).sync_state, sync_state.clone());
            let is_hidden = |sync_state| matches!(sync_state, SyncState::Failed(_));
            self.sources_changed |= list_key.kind.need == Need::Root && (is_hidden(before) || is_hidden(sync_state));
            self.invalidate(&Dependency::SyncState(source));
        }
    }

    fn begin_list(&mut self, source: SourceId, list_key: &ListKey) {
        let is_new = !self.lists[source.0].contains_key(list_key);
        if is_new {
            self.lists[source.0]
                .insert(list_key.clone(), ListContents { sync_state: SyncState::Listing, ..ListContents::default() });
            self.invalidate(&Dependency::SyncState(source));
            return;
        }
        // Only a first list goes straight to the screen, so that later ones make no row blink.
        let contents = self.contents(source, list_key);
        if contents.sync_state != SyncState::Listing || !contents.objects.is_empty() {
            contents.staged = Some(Default::default());
        }
    }

    fn end_list(&mut self, source: SourceId, list_key: &ListKey, now: Time) {
        if let Some((changed, listed)) = self.contents(source, list_key).staged.take() {
            self.keep_only(source, list_key, &listed);
            for object in changed {
                self.put(source, list_key, object, now);
            }
        }
        self.set_sync_state(source, list_key, SyncState::Listed);
    }

    fn keep_only(&mut self, source: SourceId, list_key: &ListKey, kept: &FxHashSet<ObjectId>) {
        let gone: Vec<_> =
            self.contents(source, list_key).objects.keys().filter(|id| !kept.contains(id)).cloned().collect();
        for id in gone {
            self.delete(source, list_key, &id);
        }
    }

    fn put(&mut self, source: SourceId, list_key: &ListKey, mut object: Object, now: Time) {
        let id = object.id();
        let is_watched = self.sources[source.0].state != SourceState::File;
        let contents = self.contents(source, list_key);
        let stored = contents.objects.get(&id).cloned();
        let older = stored.as_ref().map(|(older, _)| &older.object).filter(|older| {
            is_watched
                && older.meta().uid == object.meta().uid
                && older.decode_error.is_none()
                && object.decode_error.is_none()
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
            self.transitions.extend(transitions(older, &object, now));
        }
        let root = stored.as_ref().and_then(|(_, root)| *root).or_else(|| {
            self.roots_made += 1;
            (list_key.kind.need == Need::Root).then_some(RootId(self.roots_made))
        });
        if let Some((stored, _)) = &stored {
            self.remove_from_index(stored);
        }
        let stored = Arc::new(Stored { source, object });
        self.add_to_index(&stored);
        if let Some(root) = root {
            self.roots.insert(root, Arc::clone(&stored));
            self.dirty.insert(root);
        }
        self.contents(source, list_key).objects.insert(id, (stored, root));
    }

    fn delete(&mut self, source: SourceId, list_key: &ListKey, id: &ObjectId) {
        let Some((stored, root)) = self.contents(source, list_key).objects.remove(id) else { return };
        self.remove_from_index(&stored);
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

    fn add_to_index(&mut self, stored: &Arc<Stored>) {
        for dependency in dependencies_of(stored) {
            self.invalidate(&dependency);
            let filed = self.index.entry(dependency).or_default();
            let index = filed.partition_point(|other| rank(other) < rank(stored));
            filed.insert(index, Arc::clone(stored));
        }
        if let Some(complaint) = stored.object.decode_warning() {
            if is_unattributed(&stored.object) {
                self.unattributed.push(Arc::clone(stored));
                self.invalidate(&Dependency::SyncState(stored.source));
            }
            self.damaged[stored.source.0].insert((stored.object.kind.id, stored.object.id()), complaint);
            self.sources_changed = true;
        }
    }

    fn remove_from_index(&mut self, stored: &Arc<Stored>) {
        for dependency in dependencies_of(stored) {
            self.invalidate(&dependency);
            let Some(filed) = self.index.get_mut(&dependency) else { continue };
            filed.retain(|other| !Arc::ptr_eq(other, stored));
            if filed.is_empty() {
                self.index.remove(&dependency);
            }
        }
        if stored.object.decode_error.is_some() {
            if is_unattributed(&stored.object) {
                self.unattributed.retain(|other| !Arc::ptr_eq(other, stored));
                self.invalidate(&Dependency::SyncState(stored.source));
            }
            self.damaged[stored.source.0].remove(&(stored.object.kind.id, stored.object.id()));
            self.sources_changed = true;
        }
    }
}

/// A kind with no name is filed by its objects' names, which always survive.
fn is_unattributed(object: &Object) -> bool {
    object.kind.need == Need::Verdict && !object.kind.name.is_empty() && object.is_unattributed
}

/// Rules see objects in this order, whatever order they arrived in.
fn rank(stored: &Stored) -> (&Text, &Text, SourceId, &Text, &Text) {
    let object = &stored.object;
    (&object.meta().namespace, &object.meta().name, stored.source, &object.path, object.body.kind_name())
}

fn dependencies_of(stored: &Stored) -> impl Iterator<Item = Dependency> {
    stored.object.body.index_keys().into_iter().map(|key| match key {
        Key::Local(key) => Dependency::Indexed(Some(stored.source), stored.object.kind, key),
        Key::Path => Dependency::Indexed(Some(stored.source), stored.object.kind, stored.object.path.clone()),
        Key::Global(key) => Dependency::Indexed(None, stored.object.kind, key),
    })
}
