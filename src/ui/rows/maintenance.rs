//! Builds the rows of the maintenance tab: scheduled upgrades, windows and expiries, in time order.

use std::sync::Arc;

use super::{Row, Rows};
use crate::model::{Cluster, Time};

/// `window` indexes the cluster's `window_forecasts`, and `index` indexes that window's changes or errors.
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
    /// An update that the expiry at this index forces in a window later than the next one.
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
    /// The item belongs to a window that is open now.
    pub is_open: bool,
    pub kind: DueKind,
}

fn due_items(cluster: &Arc<Cluster>, now: Time) -> Vec<Due> {
    let dated = |at, kind| Due { cluster: Arc::clone(cluster), at: Some(at), is_open: false, kind };
    let mut due_items: Vec<_> = cluster.schedule.iter().map(|next| dated(next.at, DueKind::Scheduled)).collect();
    let Some(next) = &cluster.maintenance else { return due_items };
    for (window, forecast) in cluster.window_forecasts(now).into_iter().enumerate() {
        let due = |kind| Due { cluster: Arc::clone(cluster), at: forecast.at, is_open: forecast.is_open, kind };
        match forecast.changes {
            None => due_items.push(due(DueKind::Unknown)),
            Some([]) if forecast.refusals().is_empty() => due_items.push(due(DueKind::Nothing)),
            Some(changes) => due_items.extend((0..changes.len()).map(|index| due(DueKind::Change { window, index }))),
        }
        due_items.extend((0..forecast.refusals().len()).map(|index| due(DueKind::Error { window, index })));
    }
    // Pools that share a version share its expiry.
    let expiries = next.expiries.iter().enumerate().filter(|(index, expiry)| {
        !next.expiries[..*index].iter().any(|other| (&other.what, &other.version) == (&expiry.what, &expiry.version))
    });
    due_items.extend(expiries.map(|(index, expiry)| dated(expiry.at, DueKind::Expiry(index))));
    for (index, expiry) in next.expiries.iter().enumerate() {
        let later = expiry.update.as_ref().filter(|update| Some(update.window) > next.window.next_start);
        due_items.extend(later.map(|update| dated(update.window, DueKind::Forced(index))));
    }
    due_items
}

/// The windows in which nothing happens come last.
pub fn rows(clusters: &[&Arc<Cluster>], now: Time) -> Rows {
    let mut all: Vec<_> = clusters.iter().flat_map(|cluster| due_items(cluster, now)).collect();
    all.sort_by_key(|due| (due.kind == DueKind::Nothing, due.at.is_none(), due.at));
    let quiet = all.split_off(all.partition_point(|due| due.kind != DueKind::Nothing));
    let heading = (!quiet.is_empty()).then(|| Row::Group("Windows that change no version".into(), quiet.len()));
    all.into_iter().map(Row::Due).chain(heading).chain(quiet.into_iter().map(Row::Due)).collect()
}
