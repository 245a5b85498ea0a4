//! The timeline as lanes, one per cluster, with every position in percent of its width.

use chrono::TimeDelta;

use crate::export::handover::LOOK_BACK;
use crate::model::wording::format_time;
use crate::model::{Activity, Cluster, Entry, Snapshot, State, Time};

const MOST_LANES: usize = 60;
const SHORTEST: TimeDelta = TimeDelta::minutes(10);

pub(super) struct Chart<'a> {
    start: Time,
    now: Time,
    pub clusters: Vec<&'a Cluster>,
    pub left_out: usize,
}

/// A stretch of a lane, or with no width an instant.
pub(super) struct Mark {
    pub class: &'static str,
    pub left: f64,
    pub width: f64,
    pub title: String,
}

impl<'a> Chart<'a> {
    pub fn of(snapshot: &'a Snapshot) -> Self {
        let now = snapshot.taken_at;
        let story = |cluster: &'a Cluster| {
            let phases = phases(cluster, now);
            let last = phases.last().filter(|(at, class)| *at >= now - LOOK_BACK || *class != "up-to-date");
            Some((cluster, phases.first().filter(|_| last.is_some())?.0))
        };
        let mut stories: Vec<_> = snapshot.clusters().iter().filter_map(|cluster| story(cluster)).collect();
        let left_out = stories.len().saturating_sub(MOST_LANES);
        stories.truncate(MOST_LANES);
        let length = stories.iter().map(|(_, began)| now - *began).max().unwrap_or_default().clamp(SHORTEST, LOOK_BACK);
        let clusters = stories.into_iter().map(|(cluster, _)| cluster).collect();
        Self { start: now - length - length / 40, now, clusters, left_out }
    }

    /// Round times along the axis, with their positions.
    pub fn ticks(&self) -> Vec<(f64, String)> {
        let length = (self.now - self.start).num_minutes();
        let step = [2, 5, 10, 15, 30, 60].into_iter().find(|minutes| length / minutes <= 7).unwrap_or(120) * 60;
        let times = (self.start.timestamp().div_euclid(step) + 1..).map(|index| Time::from_unix(index * step));
        let ticks = times.take(8).map(|time| (self.position(time), format_time(time, time)));
        ticks.filter(|(left, _)| (2.0..95.0).contains(left)).collect()
    }

    /// In the order in which they are painted.
    pub fn marks(&self, cluster: &Cluster) -> Vec<Mark> {
        let entries = cluster.timeline.entries();
        let watches = entries.iter().filter(|entry| entry.kind == Entry::WATCH);
        let mut sight: Vec<_> =
            watches.map(|entry| (entry.at, if entry.status == "lost" { "unseen" } else { "" })).collect();
        sight.extend(cluster.stale_since.map(|since| (since, "unseen")));
        let mut marks = Vec::new();
        for turns in [phases(cluster, self.now), sight] {
            let ends = turns.iter().skip(1).map(|turn| turn.0).chain([self.now]);
            for (&(from, class), until) in turns.iter().zip(ends).filter(|(turn, _)| !turn.1.is_empty()) {
                let title = format!("{class}, {} to {}", format_time(from, self.now), format_time(until, self.now));
                marks.extend(self.mark(class, from, until, title));
            }
        }
        for machine in cluster.pools.iter().flat_map(|pool| &pool.machines) {
            let done = machine.since.filter(|_| machine.activity == Activity::Done);
            marks.extend(done.and_then(|at| self.mark("machine", at, at, format!("{} done", machine.name))));
        }
        for entry in entries.iter().filter(|entry| entry.kind == Entry::ACTION) {
            marks.extend(self.mark("action", entry.at, entry.at, entry.sentence()));
        }
        marks
    }

    fn mark(&self, class: &'static str, from: Time, until: Time, title: String) -> Option<Mark> {
        let left = self.position(from);
        (until >= self.start && from <= self.now).then(|| Mark {
            class,
            left,
            width: self.position(until) - left,
            title,
        })
    }

    fn position(&self, time: Time) -> f64 {
        let share = (time - self.start).num_seconds() as f64 / (self.now - self.start).num_seconds().max(1) as f64;
        (share * 100.0).clamp(0.0, 100.0)
    }
}

/// When each state began, oldest first: as a watch saw it, else by the objects' own times.
fn phases(cluster: &Cluster, now: Time) -> Vec<(Time, &'static str)> {
    let class = |status: &str| match status {
        "stalled" => Some("stalled"),
        "moving" => Some("upgrading"),
        other => State::ALL.into_iter().map(State::as_str).find(|state| *state == other),
    };
    let seen = cluster
        .timeline
        .reported
        .iter()
        .chain(cluster.timeline.observed.iter())
        .filter(|entry| entry.kind == Entry::STATE);
    let mut phases: Vec<_> = seen.filter_map(|entry| Some((entry.at, class(&entry.status)?))).collect();
    if matches!(cluster.state, State::Upgrading | State::Failed) {
        phases.extend(cluster.began.map(|began| (began, "upgrading")));
    }
    phases.sort_by_key(|phase| phase.0);
    // The lane ends in the present state. A stall is drawn from the last progress, not from when it was noticed.
    let present = cluster.category();
    let latest = phases.last().copied();
    match (present, cluster.last_progress) {
        ("stalled", Some(since)) => {
            phases.retain(|phase| phase.0 <= since);
            phases.push((since, present));
        }
        ("failed" | "paused", since) if latest.is_none_or(|phase| phase.1 != present) => {
            let failures =
                cluster.timeline.entries().into_iter().filter(|entry| entry.status.eq_ignore_ascii_case(present));
            let since = since.max(failures.map(|entry| entry.at).max());
            phases.push((since.max(latest.map(|phase| phase.0)).unwrap_or(now), present));
        }
        _ => {}
    }
    phases.dedup_by_key(|phase| phase.1);
    phases
}
