//! What is coming, in time order: scheduled upgrades, what each window will do, and what expires.

use std::sync::Arc;

use super::{Row, Rows};
use crate::model::{Cluster, Time};

/// `window` is an index into the cluster's `window_forecasts`, and `index` one into the list that the variant names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DueKind {
    Scheduled,
    Change {
        window: usize,
        index: usize,
    },
    Error {
        window: usize,
        index: usize,
    },
    Expiry(usize),
    /// The update that the expiry of this index forces, in a window after the next.
    Forced(usize),
    /// A window that changes no version.
    Nothing,
    /// A window whose changes cannot be known.
    Unknown,
}

#[derive(Clone)]
pub struct Due {
    pub cluster: Arc<Cluster>,
    pub at: Option<Time>,
    /// It belongs to a window that is open now.
    pub is_open: bool,
    pub occasion: DueKind,
}

fn occasions(cluster: &Arc<Cluster>, now: Time) -> Vec<Due> {
    let dated = |at, occasion| Due { cluster: Arc::clone(cluster), at: Some(at), is_open: false, occasion };
    let mut occasions: Vec<_> = cluster.schedule.iter().map(|next| dated(next.at, DueKind::Scheduled)).collect();
    let Some(next) = &cluster.maintenance else { return occasions };
    for (window, forecast) in cluster.window_forecasts(now).into_iter().enumerate() {
        let due = |occasion| Due { cluster: Arc::clone(cluster), at: forecast.at, is_open: forecast.is_open, occasion };
        match forecast.changes {
            None => occasions.push(due(DueKind::Unknown)),
            Some([]) if forecast.refusals().is_empty() => occasions.push(due(DueKind::Nothing)),
            Some(changes) => occasions.extend((0..changes.len()).map(|index| due(DueKind::Change { window, index }))),
        }
        occasions.extend((0..forecast.refusals().len()).map(|index| due(DueKind::Error { window, index })));
    }
    // Pools that share a version share its expiry.
    let expiries = next.expiries.iter().enumerate().filter(|(index, expiry)| {
        !next.expiries[..*index].iter().any(|other| (&other.what, &other.version) == (&expiry.what, &expiry.version))
    });
    occasions.extend(expiries.map(|(index, expiry)| dated(expiry.at, DueKind::Expiry(index))));
    for (index, expiry) in next.expiries.iter().enumerate() {
        let later = expiry.update.as_ref().filter(|update| Some(update.window) > next.window.next_start);
        occasions.extend(later.map(|update| dated(update.window, DueKind::Forced(index))));
    }
    occasions
}

/// The windows in which nothing happens come last.
pub fn rows(clusters: &[&Arc<Cluster>], now: Time) -> Rows {
    let mut all: Vec<_> = clusters.iter().flat_map(|cluster| occasions(cluster, now)).collect();
    all.sort_by_key(|due| (due.occasion == DueKind::Nothing, due.at.is_none(), due.at));
    let quiet = all.split_off(all.partition_point(|due| due.occasion != DueKind::Nothing));
    let heading = (!quiet.is_empty()).then(|| Row::Group("Windows that change no version".into(), quiet.len()));
    all.into_iter().map(Row::Due).chain(heading).chain(quiet.into_iter().map(Row::Due)).collect()
}
