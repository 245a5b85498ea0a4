//! The task that drives the engine: it waits for events or the next second, and publishes what changed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior};

use super::Engine;
use crate::model::{Change, RestoredState, Snapshot, Time, Update};
use crate::store::{Event, SourceId};

/// The longest time for which a flood of events may delay the next snapshot.
const MAX_BATCH_TIME: Duration = Duration::from_millis(50);

/// Input for the engine that does not come from a source.
#[derive(Debug)]
pub enum EngineCommand {
    Restore(RestoredState),
    AddChange(Change),
}

pub struct Inbox {
    pub events: mpsc::Receiver<(SourceId, Vec<Event>)>,
    pub commands: mpsc::UnboundedReceiver<EngineCommand>,
}

/// Runs until every source has ended. `snapshots` holds only the latest snapshot, while `record` gets every update.
pub async fn run(
    mut engine: Engine,
    mut inbox: Inbox,
    snapshots: watch::Sender<Arc<Snapshot>>,
    mut record: impl FnMut(Update),
) {
    // Deadlines are compared with the wall clock each second, because timers stop while a laptop sleeps.
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    seconds.set_missed_tick_behavior(MissedTickBehavior::Delay);
    // Old snapshots are dropped here once nobody reads them, so that the screen never spends time freeing clusters.
    let mut retired = Vec::new();
    let mut is_open = true;
    while is_open {
        tokio::select! {
            // Commands come first, so that an action's last change is recorded before the loop ends.
            biased;
            Some(command) = inbox.commands.recv() => match command {
                EngineCommand::Restore(past) => engine.restore(past),
                EngineCommand::AddChange(change) => engine.add_change(change),
            },
            batch = inbox.events.recv() => {
                is_open = batch.is_some();
                let (started, now) = (Instant::now(), Time::now());
                let queued = std::iter::from_fn(|| (started.elapsed() < MAX_BATCH_TIME).then(|| inbox.events.try_recv().ok())?);
                for (source, events) in batch.into_iter().chain(queued) {
                    for event in events {
                        engine.apply(source, event, now);
                    }
                }
            }
            _ = seconds.tick() => {}
        }
        let update = engine.flush(Time::now());
        if !update.is_empty() || snapshots.borrow().awaits_answers != engine.snapshot().awaits_answers {
            retired.push(snapshots.send_replace(Arc::new(engine.snapshot().clone())));
        }
        if !update.is_empty() {
            record(update);
        }
        retired.retain(|snapshot| Arc::strong_count(snapshot) > 1);
    }
}
