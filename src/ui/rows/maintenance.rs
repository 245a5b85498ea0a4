//! What is coming, in time order: scheduled upgrades, what each window will do, and what expires.

use std::sync::Arc;

use super::{Row, Rows};
use crate::model::{Cluster, Time};

/// An index is into the list of that name in the cluster's `maintenance`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Scheduled,
    Change(usize),
    Error(usize),
    Expiry(usize),
    /// A window that changes no version.
    Nothing,
    /// A window whose changes cannot be known.
    Unknown,
}

#[derive(Clone)]
pub struct Due {
    pub cluster: Arc<Cluster>,
    pub at: Option<Time>,
    pub occasion: Occasion,
}

impl Due {
    pub fn is_open_now(&self) -> bool {
        !matches!(self.occasion, Occasion::Scheduled | Occasion::Expiry(_)) && self.cluster.is_in_window()
    }
}

fn occasions(cluster: &Cluster, now: Time) -> Vec<(Option<Time>, Occasion)> {
    let mut occasions: Vec<_> =
        cluster.schedule.iter().map(|schedule| (Some(schedule.at), Occasion::Scheduled)).collect();
    let Some(next) = &cluster.maintenance else { return occasions };
    let at = cluster.maintenance_due(now);
    match next.changes.as_deref() {
        None => occasions.push((at, Occasion::Unknown)),
        Some([]) if next.errors.is_empty() => occasions.push((at, Occasion::Nothing)),
        Some(changes) => occasions.extend((0..changes.len()).map(|index| (at, Occasion::Change(index)))),
    }
    occasions.extend((0..next.refusals().len()).map(|index| (at, Occasion::Error(index))));
    // Pools that share a version share its expiry.
    let expiries = next.expiries.iter().enumerate().filter(|(index, expiry)| {
        !next.expiries[..*index].iter().any(|other| (&other.what, &other.version) == (&expiry.what, &expiry.version))
    });
    occasions.extend(expiries.map(|(index, expiry)| (Some(expiry.at), Occasion::Expiry(index))));
    occasions
}

/// The windows in which nothing happens come last.
pub fn rows(clusters: &[&Arc<Cluster>], now: Time) -> Rows {
    let due = |&cluster: &&Arc<Cluster>| {
        let cluster = Arc::clone(cluster);
        occasions(&cluster, now).into_iter().map(move |(at, occasion)| Due {
            cluster: Arc::clone(&cluster),
            at,
            occasion,
        })
    };
    let mut all: Vec<_> = clusters.iter().flat_map(due).collect();
    all.sort_by_key(|due| (due.occasion == Occasion::Nothing, due.at.is_none(), due.at));
    let quiet = all.split_off(all.partition_point(|due| due.occasion != Occasion::Nothing));
    let heading = (!quiet.is_empty()).then(|| Row::Group("Windows that change no version".into(), quiet.len()));
    all.into_iter().map(Row::Due).chain(heading).chain(quiet.into_iter().map(Row::Due)).collect()
}
