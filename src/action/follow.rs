//! What comes of a write: picked up, finished, reverted, or left lying.

use std::time::Duration;

use serde_json::Value;

use super::{Desk, read_afresh};
use crate::model::{Cluster, Preview, Stage, Text, Time, span};
use crate::platform::{self, Written};

const POLL: Duration = Duration::from_secs(1);
const LOOKS_AT_A_REVERT: u32 = 5;

impl Desk {
    /// Reports each stage on the way, and returns the last. A lost connection only delays it.
    pub(super) async fn follow(&self, preview: &Preview, reply: &Value, report: impl Fn(Stage, Text)) -> (Stage, Text) {
        let (sent, mut stage) = (Time::present(), Stage::Sent);
        // The write may be the remedy for a stall that had begun already.
        let mut has_moved = false;
        let mut reverted_looks = 0;
        loop {
            tokio::time::sleep(POLL).await;
            let snapshot = self.snapshots.borrow().clone();
            let Some(cluster) = snapshot.get(&preview.cluster).filter(|now| now.object.uid == preview.cluster_uid)
            else {
                return (Stage::Failed, "the cluster is gone".into());
            };
            let Some((next, message)) = self.look(preview, reply, cluster, stage).await else { continue };
            has_moved |= !cluster.stalled;
            // A controller that takes the write up in two steps looks, between them, like one that undid it.
            reverted_looks = if next == Stage::Reverted { reverted_looks + 1 } else { 0 };
            if (1..LOOKS_AT_A_REVERT).contains(&reverted_looks) {
                continue;
            }
            if next.is_final() {
                return (next, message);
            } else if next != stage {
                stage = next;
                report(stage, message);
            } else if stage == Stage::Sent && Time::present() - sent > preview.plan.patience {
                let waited = span(preview.plan.patience);
                return (
                    Stage::NotPickedUp,
                    format!("no controller has taken it up in {waited}; the write stays: {message}").into(),
                );
            } else if stage == Stage::PickedUp && cluster.stalled && has_moved {
                return (
                    Stage::Failed,
                    format!("stalled: {}", cluster.why().map_or("no progress", |why| &why.message)).into(),
                );
            }
        }
    }

    /// `None` while the server cannot be read.
    async fn look(&self, preview: &Preview, reply: &Value, watched: &Cluster, stage: Stage) -> Option<(Stage, Text)> {
        let id = &preview.cluster;
        let (server, platform) = (self.server(&id.source)?.as_ref(), platform::named(id.platform)?);
        let current = server.get(&preview.plan.target.object).await.ok()?;
        let judge = |cluster| platform.follow(&Written { preview, reply, current: current.as_ref(), cluster, stage });
        let guess = judge(watched);
        if guess.0 == stage || watched.stale_since.is_some() {
            return watched.stale_since.is_none().then_some(guess);
        }
        // The watch may still show the cluster as it was before the write, which would read as finished.
        let (_, fresh) = platform::find(&read_afresh(server, id).await.ok()?, id, Time::present())?;
        Some(judge(&fresh))
    }
}
