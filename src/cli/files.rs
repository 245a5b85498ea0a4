//! Builds the fleet for `--from`. Objects are judged, and saved snapshots are opened as they are.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Context;
use chrono::TimeDelta;

use super::print_stderr;
use crate::model::{Snapshot, Source, SourceState, Time};
use crate::source::file::{self, Content};
use crate::store::Event;
use crate::{engine, export};

pub fn read(paths: &[PathBuf], now: Option<Time>, stall_after: TimeDelta) -> anyhow::Result<Snapshot> {
    let mut progress = Progress { shown: None, due: Instant::now() + Progress::INTERVAL };
    let inputs = file::read(paths, &mut |bytes| progress.show(bytes));
    progress.clear();

    let (mut objects, mut saved) = (Vec::new(), Vec::new());
    for input in inputs? {
        match input.content {
            Content::Objects(found) => {
                let events = found.into_iter().map(|(list_key, object)| Event::Apply(list_key, object)).collect();
                objects.push((input.source, events));
            }
            Content::Saved(json) => {
                let snapshot = export::read(&json).with_context(|| format!("cannot open {}", input.source.name))?;
                if now.is_some_and(|now| now != snapshot.taken_at) {
                    print_stderr(format_args!(
                        "warning: {} was judged at {}, which --now cannot change",
                        input.source.name, snapshot.taken_at
                    ));
                }
                saved.push(as_file(snapshot, &input.source));
            }
        }
    }
    let captured = objects.iter().filter_map(|(source, _)| source.since).max();
    if let Some(now) = now {
        for (source, _) in objects.iter_mut().filter(|(source, _)| source.is_complete() && source.warnings.is_empty()) {
            source.message = Some(format!("judged at {now}, the time given with --now").into());
        }
    }
    let judged = (!objects.is_empty())
        .then(|| engine::assess_once(objects, stall_after, now.or(captured).unwrap_or_else(Time::now)));
    Ok(judged.into_iter().chain(saved).reduce(merge).unwrap_or_default())
}

/// Marks a saved snapshot's sources as files, because what was live then must not read as live now.
fn as_file(mut snapshot: Snapshot, file: &Source) -> Snapshot {
    let saved = |source: &Source| {
        let was = if source.is_complete() {
            String::new()
        } else {
            format!("; it was {} then: {}", source.state.as_str(), source.message.as_deref().unwrap_or("incomplete"))
        };
        // Where no cluster could be listed, each further kind only says so again.
        let warnings = source.warnings.iter().filter(|_| source.state != SourceState::Forbidden);
        Source {
            state: SourceState::File,
            message: Some(format!("judged at {}, when {} was saved{was}", snapshot.taken_at, file.name).into()),
            since: Some(snapshot.taken_at),
            partial: !source.is_complete() || file.partial,
            warnings: warnings.chain(&file.warnings).cloned().collect(),
            login_needed: false,
            ..source.clone()
        }
    };
    snapshot.sources = snapshot.sources.iter().map(saved).collect();
    snapshot
}

/// Merges two snapshots. Where both hold a source, the later one's clusters win.
fn merge(one: Snapshot, other: Snapshot) -> Snapshot {
    let (older, mut newer) = if one.taken_at <= other.taken_at { (one, other) } else { (other, one) };
    let older = older.only(|cluster| newer.source(&cluster.id.source).is_none());
    let sources = older.sources.iter().filter(|source| newer.source(&source.name).is_none());
    newer.sources = sources.chain(newer.sources.iter()).cloned().collect();
    for cluster in older.clusters() {
        newer.insert(cluster.clone());
    }
    newer.recent.append(older.recent);
    newer.recent.sort_by(|a, b| a.entry.at.cmp(&b.entry.at));
    newer
}

/// Says on stderr how far a long read has come: on one line of a terminal, else in a line now and then.
struct Progress {
    shown: Option<usize>,
    due: Instant,
}

impl Progress {
    const INTERVAL: Duration = Duration::from_secs(1);

    fn show(&mut self, bytes: u64) {
        if Instant::now() < self.due {
            return;
        }
        let line = format!("reading: {} MiB", bytes >> 20);
        if io::stderr().is_terminal() {
            write!(io::stderr(), "\r{line}").ok();
            (self.shown, self.due) = (Some(line.len()), Instant::now() + Self::INTERVAL / 5);
        } else {
            print_stderr(line);
            self.due = Instant::now() + Self::INTERVAL * 5;
        }
    }

    fn clear(&self) {
        if let Some(width) = self.shown {
            write!(io::stderr(), "\r{:width$}\r", "").ok();
        }
    }
}
