//! Builds the fleet for `--from`. Objects are assessed, and saved snapshots are opened as they are.

use std::path::PathBuf;

use anyhow::Context;

use super::{SessionError, Settings};
use crate::model::{Snapshot, Source, SourceState, Time};
use crate::source::file::{self, Content};
use crate::store::{Event, Store};
use crate::{engine, export};

pub fn read(settings: &Settings, paths: &[PathBuf], now: Option<Time>) -> Result<(Snapshot, Store), SessionError> {
    let inputs = file::read(paths, &mut (settings.start_progress)())?;
    let (mut objects, mut saved) = (Vec::new(), Vec::new());
    for input in inputs {
        match input.content {
            Content::Objects(found) => {
                let events = found.into_iter().map(|(list_key, object)| Event::Apply(list_key, object)).collect();
                objects.push((input.source, events));
            }
            Content::Saved(json) => {
                let snapshot = export::read(&json).with_context(|| format!("cannot open {}", input.source.name))?;
                if now.is_some_and(|now| now != snapshot.taken_at) {
                    let (name, at) = (&input.source.name, snapshot.taken_at);
                    (settings.print_warning)(&format!("{name} was judged at {at}, which --now cannot change"));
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
    let (assessed, store) = (!objects.is_empty())
        .then(|| engine::assess_and_keep(objects, settings.stall_after, now.or(captured).unwrap_or_else(Time::now)))
        .unzip();
    Ok((assessed.into_iter().chain(saved).reduce(merge).unwrap_or_default(), store.unwrap_or_default()))
}

/// Marks a saved snapshot's sources as files, because what was live then must not read as live now.
fn as_file(mut snapshot: Snapshot, file: &Source) -> Snapshot {
    let saved = |source: &Source| {
        let was = if source.is_complete() {
            String::new()
        } else {
            format!("; it was {} then: {}", source.state.as_str(), source.message.as_deref().unwrap_or("incomplete"))
        };
        // If no cluster could be listed, the warnings about further kinds add nothing.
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
