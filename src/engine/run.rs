//! The task that drives the engine: it waits for events or the next second, and publishes what changed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};

use super::Engine;
use crate::model::{Change, RestoredState, Snapshot, Time, Update};
use crate::store::{Event, SourceId};

/// The longest that a flood of events may keep the next snapshot back.
const LONGEST_BATCH: Duration = Duration::from_millis(50);

/// What reaches the engine from elsewhere than a source.
#[derive(Debug)]
pub enum EngineCommand {
    RestoredState(RestoredState),
    AddChange(Change),
}

pub struct Inbox {
    pub events: mpsc::Receiver<(SourceId, Vec<Event>)>,
    pub commands: mpsc::UnboundedReceiver<EngineCommand>,
}

/// Runs until every source has ended. The latest snapshot wins; `record` gets every update.
pub async fn run(
    mut engine: Engine,
    mut inbox: Inbox,
    snapshots: watch::Sender<Arc<Snapshot>>,
    mut record: impl FnMut(Update),
) {
    // Wake-ups are compared with the wall clock each second, since a timer does not count the time a laptop sleeps.
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Held until their readers are done, so that a key never waits while the screen frees a thousand clusters.
    let mut lent = Vec::new();
    let mut is_open = true;
    while is_open {
        tokio::select! {
            // An action's last note must be taken before the end of the sources ends this loop.
            biased;
            Some(aside) = inbox.commands.recv() => match aside {
                EngineCommand::RestoredState(past) => engine.recall(past),
                EngineCommand::AddChange(change) => engine.add_change(change),
            },
            batch = inbox.events.recv() => {
                is_open = batch.is_some();
                let (started, now) = (Instant::now(), Time::now());
                let queued = std::iter::from_fn(|| (started.elapsed() < LONGEST_BATCH).then(|| inbox.events.try_recv().ok())?);
                for (source, events) in batch.into_iter().chain(queued) {
                    for event in events {
                        engine.apply(source, event, now);
                    }
                }
            }
            _ = seconds.tick() => {}
        }
        let update = engine.flush(Time::now());
        if !update.is_empty() {
            lent.push(snapshots.send_replace(Arc::new(engine.snapshot().clone())));
            record(update);
        }
        lent.retain(|snapshot| Arc::strong_count(snapshot) > 1);
    }
}
