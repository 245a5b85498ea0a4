//! The phrases that the hand-overs, `diff` and `history` share.

use crate::model::{Cluster, Entry, Pool, Reason, State, Text, Time, span};

/// The state, with what qualifies it.
pub fn status(cluster: &Cluster) -> String {
    let state = match cluster.state {
        State::Failed => "failed",
        _ if cluster.stalled => "stalled",
        State::Upgrading | State::Pending if cluster.paused => "paused",
        State::Unknown => cluster.aside.as_deref().unwrap_or("unknown"),
        other => other.as_str(),
    };
    if cluster.stale_since.is_some() { format!("stale, was {state}") } else { state.into() }
}

pub fn versions(cluster: &Cluster) -> String {
    let from = cluster.oldest_version.as_ref().or(cluster.current_version.as_ref());
    journey(from, cluster.target_version.as_ref())
}

/// `1.32.9 → 1.33.5`, or one version where they are the same.
pub fn journey(from: Option<&Text>, to: Option<&Text>) -> String {
    let [first, last] = [from, to].map(|version| version.map_or("?", Text::as_str));
    if from == to || to.is_none() { first.into() } else { format!("{first} → {last}") }
}

pub fn machines(cluster: &Cluster) -> String {
    match cluster.machines_done() {
        Some((_, total)) if cluster.has_yet_to_begin() => format!("-/{total}"),
        Some((done, total)) => format!("{done}/{total}"),
        None => "?".into(),
    }
}

pub fn pool_machines(pool: &Pool) -> String {
    match (pool.updated, pool.total.or(pool.desired)) {
        (Some(done), Some(total)) => format!("{done}/{total}"),
        (None, Some(total)) => format!("?/{total}"),
        (_, None) => "?".into(),
    }
}

/// Why the pool is not complete, the gravest reason first. Only its cause, where the cluster's reason tells the rest.
pub fn pool_note<'a>(cluster: &Cluster, pool: &'a Pool) -> &'a str {
    let is_told = |reason: &Reason| cluster.why().is_some_and(|why| why.message.starts_with(&*reason.message));
    match (pool.reasons.iter().min_by_key(|reason| reason.level), pool.complete) {
        (Some(reason), _) if is_told(reason) && !reason.cause.is_empty() => &reason.cause,
        (Some(reason), _) => &reason.message,
        (None, Some(true)) => "complete",
        (None, Some(false)) => "not complete",
        (None, None) => "cannot be seen",
    }
}

/// What an entry says, as a sentence.
pub fn happened(entry: &Entry) -> String {
    let Entry { object, kind, status, reason, message, .. } = entry;
    let reason = reason.as_ref().and_then(Text::present);
    match message.as_ref().and_then(Text::present) {
        Some(message) if entry.is_milestone() => message.to_string(),
        message => {
            let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
            let message = message.map(|message| format!(": {message}")).unwrap_or_default();
            format!("{object} {kind} {status}{reason}{message}")
        }
    }
}

/// The time of day, with the date where that is not today's.
pub fn clock(time: Time, now: Time) -> String {
    let text = time.to_string();
    let (date, time_of_day) = text.split_once('T').unwrap_or_default();
    let minute = time_of_day.get(..5).unwrap_or_default();
    if time.date_naive() == now.date_naive() { minute.into() } else { format!("{date} {minute}") }
}

/// `12:36 (1h56m ago)` or `15:10 (in 38m)`.
pub fn when(time: Time, now: Time) -> String {
    let distance = if time > now { format!("in {}", span(time - now)) } else { format!("{} ago", span(now - time)) };
    format!("{} ({distance})", clock(time, now))
}

/// `1 cluster`, `3 clusters`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
