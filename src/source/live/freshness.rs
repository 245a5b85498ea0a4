//! Remembers when the storage behind each API group last answered a probe.
//!
//! Lists and watches are served from the API server's cache, which keeps answering on time when etcd has frozen.
//! Freshness is tracked per API group, because an aggregated API such as Gardener's has an etcd of its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;

use crate::model::{Text, Time};

#[derive(Default)]
pub struct Freshness(Mutex<FxHashMap<Text, GroupFreshness>>);

#[derive(Default)]
pub struct GroupFreshness {
    /// This is wall-clock time, which keeps running while a laptop sleeps.
    pub answered_at: Option<SystemTime>,
    pub last_probe_timed_out: bool,
    /// This is held during a probe, so that the group's other kinds can share its result.
    pub in_flight: Arc<tokio::sync::Mutex<()>>,
}

impl GroupFreshness {
    pub fn answered_within(&self, age: Duration) -> bool {
        self.answered_at.and_then(|time| time.elapsed().ok()).is_some_and(|elapsed| elapsed < age)
    }
}

impl Freshness {
    /// If any storage has stopped answering, returns when it last answered.
    pub fn frozen_since(&self) -> Option<Time> {
        let groups = self.groups();
        let since = groups.values().filter(|it| it.last_probe_timed_out).filter_map(|it| it.answered_at).min()?;
        Some(chrono::DateTime::<chrono::Utc>::from(since).into())
    }

    pub fn any_answered_within(&self, age: Duration) -> bool {
        self.groups().values().any(|group| group.answered_within(age))
    }

    pub fn with_group<T>(&self, group: &str, access: impl FnOnce(&mut GroupFreshness) -> T) -> T {
        access(self.groups().entry(group.into()).or_default())
    }

    fn groups(&self) -> MutexGuard<'_, FxHashMap<Text, GroupFreshness>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
