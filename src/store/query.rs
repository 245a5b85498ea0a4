//! Holds the objects that are read on demand.
//!
//! A *query* is a list that is too large to watch all the time, narrowed by selectors. It runs for as long as the
//! latest assessment of some cluster asked for it, and its changes dirty only those clusters.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Kind, Object, ObjectId, RootId, SourceId};
use crate::model::Text;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Query {
    pub source: SourceId,
    pub kind: &'static Kind,
    /// The version of the kind's group. Queries are for built-in kinds, and so need no discovery.
    pub api_version: &'static str,
    /// Empty for all namespaces.
    pub namespace: Text,
    pub label_selector: Text,
    pub field_selector: Text,
}

/// Identifies one run of a query. A query that is stopped and wanted again gets a new id, and so a new list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QueryId(u64);

#[derive(Debug)]
pub enum QueryEvent {
    /// All the objects that match. They replace the earlier ones.
    Listed(Vec<Object>),
    Apply(Object),
    Delete(ObjectId),
    Failed(Text),
}

pub(super) type QueryResult = Result<BTreeMap<ObjectId, Object>, Text>;

#[derive(Debug)]
struct Running {
    query: Query,
    readers: FxHashSet<RootId>,
    /// This is `None` until the first answer.
    result: Option<QueryResult>,
}

#[derive(Debug, Default)]
pub struct Queries {
    running: BTreeMap<QueryId, Running>,
    ids: FxHashMap<Query, QueryId>,
    by_reader: FxHashMap<RootId, Vec<QueryId>>,
    last_id: u64,
}

impl Queries {
    pub fn wanted(&self) -> impl Iterator<Item = (QueryId, &Query)> {
        self.running.iter().map(|(id, running)| (*id, &running.query))
    }

    pub fn has_pending(&self) -> bool {
        self.running.values().any(|running| running.result.is_none())
    }

    pub(super) fn result(&self, query: &Query) -> Option<&QueryResult> {
        self.running.get(self.ids.get(query)?)?.result.as_ref()
    }

    /// Replaces what `reader` wants, and drops each query that is left without a reader.
    pub(super) fn set_wanted(&mut self, reader: RootId, queries: Vec<Query>) {
        let wanted: Vec<_> = queries.into_iter().map(|query| self.add_reader(reader, query)).collect();
        for id in self.by_reader.remove(&reader).into_iter().flatten().filter(|id| !wanted.contains(id)) {
            let Some(running) = self.running.get_mut(&id) else { continue };
            running.readers.remove(&reader);
            if running.readers.is_empty() {
                self.ids.remove(&running.query);
                self.running.remove(&id);
            }
        }
        if !wanted.is_empty() {
            self.by_reader.insert(reader, wanted);
        }
    }

    fn add_reader(&mut self, reader: RootId, query: Query) -> QueryId {
        let id = *self.ids.entry(query.clone()).or_insert_with(|| {
            self.last_id += 1;
            QueryId(self.last_id)
        });
        let new = || Running { query, readers: FxHashSet::default(), result: None };
        self.running.entry(id).or_insert_with(new).readers.insert(reader);
        id
    }

    /// Returns the query's readers if the event changed anything. Late events of a stopped query are dropped.
    pub(super) fn apply(&mut self, id: QueryId, event: QueryEvent) -> Option<&FxHashSet<RootId>> {
        let Running { readers, result, .. } = self.running.get_mut(&id)?;
        let has_changed = match (event, &mut *result) {
            (QueryEvent::Listed(objects), _) => {
                *result = Some(Ok(objects.into_iter().map(|object| (object.id(), object)).collect()));
                true
            }
            (QueryEvent::Failed(why), Some(Err(before))) if why == *before => false,
            (QueryEvent::Failed(why), _) => {
                *result = Some(Err(why));
                true
            }
            (QueryEvent::Apply(object), Some(Ok(objects))) => {
                let id = object.id();
                let is_same = objects.get(&id).is_some_and(|older| older.body.equals(object.body.as_ref()));
                objects.insert(id, object);
                !is_same
            }
            (QueryEvent::Delete(id), Some(Ok(objects))) => objects.remove(&id).is_some(),
            (QueryEvent::Apply(_) | QueryEvent::Delete(_), _) => false,
        };
        has_changed.then_some(readers)
    }
}
