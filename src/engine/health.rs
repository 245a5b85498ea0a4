//! Tracks how long a cluster has been unhealthy, and decides when that is an outage.

use chrono::TimeDelta;

use crate::model::{Cluster, Now, Rank, State, UNHEALTHY};
use crate::platform;

/// Normal rollouts and scaling make a cluster unhealthy for up to 3 minutes.
const ROUTINE_OUTAGE: TimeDelta = TimeDelta::minutes(5);

pub fn update(cluster: &mut Cluster, before: Option<&Cluster>, now: &Now) {
    if matches!(cluster.state, State::Creating | State::Deleting | State::Hibernated) {
        cluster.healthy = None;
    }
    if cluster.healthy != Some(false) {
        cluster.unhealthy_since = None;
        return;
    }
    // One condition can take over from another, so the earliest start that is known counts.
    let seen_since = before.and_then(|before| before.unhealthy_since);
    cluster.unhealthy_since = cluster.unhealthy_since.into_iter().chain(seen_since).min().or(Some(now.time()));
    let was_outage = before.is_some_and(|before| before.outage);
    cluster.outage = (was_outage || cluster.stale_since.is_none())
        && cluster.unhealthy_since.is_some_and(|since| now.reached(since + ROUTINE_OUTAGE));
    if !cluster.outage
        && let Some(reason) = cluster.reasons.iter_mut().find(|reason| reason.is(&UNHEALTHY))
    {
        reason.rank = Rank::Note;
        platform::sort_reasons(cluster);
    }
}
