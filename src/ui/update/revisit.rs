//! Opens a cluster as it was at a timeline entry, and returns from there.

use chrono::TimeDelta;

use super::data;
use crate::model::{Change, ClusterEvent, TimelineEvent};
use crate::ui::app::Revisit;
use crate::ui::{App, Effect};

/// Asks the history for the time of the change. Returns `None` if there is no history, or that time is shown already.
pub fn open(app: &mut App, change: &Change) -> Option<Effect> {
    // The history no longer has a cluster in the second of its removal, so this asks for the second before.
    let is_removal = change.entry.event == TimelineEvent::Cluster(ClusterEvent::Removed);
    let at = change.entry.at - TimeDelta::seconds(is_removal.into());
    let cluster = change.cluster.clone().filter(|_| app.options.has_history && at < app.now())?;
    let came_from = app.revisit.take().map_or_else(|| app.past.clone(), |earlier| earlier.came_from);
    let effect = data::seek(app, at);
    app.revisit = Some(Revisit { to_open: Some(cluster), came_from });
    effect
}

/// Returns to the time that was shown before the entry was opened.
pub fn close(app: &mut App) {
    if let Some(revisit) = app.revisit.take() {
        (app.past, app.pending_seek) = (revisit.came_from, None);
    }
}
