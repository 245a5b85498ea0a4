//! Proves that a server's storage still answers.
//!
//! Lists and watches are served from the API server's cache, which goes on answering on time when etcd has frozen.
//! A most recent list of one object has to ask etcd, costs little, and needs no right beyond the list itself.
//! One such list counts for a whole API group, since an aggregated API such as Gardener's has an etcd of its own.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use rustc_hash::FxHashMap;
use serde::de::IgnoredAny;
use tokio::time::timeout;

use super::link::Link;
use super::plan::Target;
use super::transfer::{Call, metadata_only};
use super::trouble::Trouble;
use crate::model::{Text, Time};

/// Together with the default watch period, this marks a frozen etcd as stale within 30 s.
const TIMEOUT: Duration = Duration::from_secs(15);

/// How long to wait for another kind's proof. That kind alone may be the one that hangs.
const MAX_SHARED_WAIT: Duration = Duration::from_secs(2);

/// The proofs of one context, by API group.
#[derive(Default)]
pub struct Freshness(Mutex<FxHashMap<Text, Group>>);

#[derive(Default)]
struct Group {
    proven_at: Option<SystemTime>,
    /// Its latest proof timed out.
    is_silent: bool,
    /// Held during a proof, so that the group's other kinds can share its result.
    in_flight: Arc<tokio::sync::Mutex<()>>,
}

impl Freshness {
    /// When the storage that has stopped answering last did.
    pub fn silent_since(&self) -> Option<Time> {
        let since = self.groups().values().filter(|group| group.is_silent).filter_map(|group| group.proven_at).min()?;
        Some(chrono::DateTime::<chrono::Utc>::from(since).into())
    }

    fn update<T>(&self, group: &str, change: impl FnOnce(&mut Group) -> T) -> T {
        change(self.groups().entry(group.into()).or_default())
    }

    fn groups(&self) -> MutexGuard<'_, FxHashMap<Text, Group>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Succeeds if the storage behind `target` answers now, or did within the last half of a watch period.
pub async fn prove(link: &Arc<Link>, target: &Target) -> Result<(), Trouble> {
    let Some(served) = &target.served else { return Ok(()) };
    let (freshness, group) = (&link.freshness, served.group());
    let proof = async {
        let in_flight = freshness.update(group, |group| Arc::clone(&group.in_flight));
        let _turn = timeout(MAX_SHARED_WAIT, in_flight.lock()).await;
        let proven_at = freshness.groups().get(group).and_then(|group| group.proven_at);
        if is_within(proven_at, max_age(link)) {
            return Ok(());
        }
        // A selector could make etcd scan every object for a match. RBAC may need the one that names an object.
        let path = match target.object_name() {
            Some(_) => format!("{}limit=1", target.query(&target.list_key.namespace)),
            None => format!("{}?limit=1", served.path(&target.list_key.namespace)),
        };
        let accept = metadata_only("PartialObjectMetadataList");
        let call = Call { accept: &accept, patience: TIMEOUT * 2, max_throttle: TIMEOUT / 2, ..Call::get(&path) };
        call.fetch::<IgnoredAny>(link).await?;
        freshness.update(group, |group| (group.proven_at, group.is_silent) = (Some(SystemTime::now()), false));
        Ok(())
    };
    timeout(TIMEOUT, proof).await.unwrap_or_else(|_| {
        freshness.update(group, |group| group.is_silent = true);
        link.drop_connections();
        Err(Trouble::StorageSilent(TIMEOUT))
    })
}

/// After a proof has timed out: whether another group's storage answered meanwhile, so that only a part is frozen.
pub fn is_any_proven(link: &Link) -> bool {
    link.freshness.groups().values().any(|group| is_within(group.proven_at, TIMEOUT + max_age(link)))
}

fn max_age(link: &Link) -> Duration {
    link.options.watch_period / 2
}

/// By the wall clock, which keeps running while a laptop sleeps.
fn is_within(time: Option<SystemTime>, age: Duration) -> bool {
    time.and_then(|time| time.elapsed().ok()).is_some_and(|elapsed| elapsed < age)
}
