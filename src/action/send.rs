//! The write itself: judged again, audited, and sent at most once.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use serde_json::Value;

use super::bulk::{News, Run, interrupted};
use super::preview::{MOST_CONFLICTS, check_identity, refusal, too_busy};
use super::read::FreshRead;
use crate::model::{ClusterKey, Outcome, Plan, PlanError, Preview, Refusal, Stage, Text, Time};
use crate::platform;
use crate::source::{Fault, Server, apply_patch};

const READ_BACKS: u32 = 3;
const READ_BACK_GAP: Duration = Duration::from_millis(500);

/// A write that the server has stored.
pub(super) struct Accepted {
    /// The target as the write left it.
    pub reply: Value,
    pub key: Option<ClusterKey>,
}

/// A confirmed write whose guards have passed again.
struct Checked<'a> {
    server: &'a dyn Server,
    read: Arc<FreshRead>,
    key: Option<ClusterKey>,
    plan: Plan,
    /// The target as it is now.
    before: Value,
}

impl Run<'_> {
    /// The error is the cluster's last stage: refused, not sent or unknown.
    pub(super) async fn send(&self, preview: &Preview) -> Result<Accepted, News> {
        let target = &preview.plan.target;
        let token = (target.object.uid.clone(), target.resource_version.clone(), preview.at);
        if !self.desk.spent.lock().unwrap_or_else(PoisonError::into_inner).insert(token) {
            return Err((Stage::Refused, "this preview was confirmed before; it is not sent again".into()));
        }
        for attempt in 0..MOST_CONFLICTS {
            // After a conflict a cluster queues again, so that all the conflicts of a run share the next read.
            let _slot = self.unless_stopped(self.slots.acquire()).await.ok_or_else(interrupted)?;
            if attempt == 0 {
                self.report(preview, Stage::Sending, Text::default());
            }
            let checked = self.unless_stopped(self.check(preview)).await.ok_or_else(interrupted)?.map_err(refused)?;
            match self.write(preview, &checked).await? {
                Some(reply) => return Ok(Accepted { reply, key: checked.key }),
                None => self.reads.require(&preview.cluster, checked.read.began),
            }
        }
        Err(refused(too_busy()))
    }

    async fn check(&self, preview: &Preview) -> Result<Checked<'_>, Refusal> {
        let id = &preview.cluster;
        let server = self.desk.writable(id)?;
        let mut read = self.reads.get(server, id).await;
        if read.is_outdated(id, &self.desk.snapshot()) {
            self.reads.require(id, read.began);
            read = self.reads.get(server, id).await;
        }
        let (key, plan) = plan_again(&read, preview, Time::present())?;
        let before = server.get(&plan.target.object).await.map_err(|fault| refusal(&fault, &plan, server))?;
        let before = before.ok_or_else(|| Refusal::new("its target is gone"))?;
        Ok(Checked { server, read, key, plan, before })
    }

    /// `None` after a conflict: the server wrote nothing, so an unchanged target may be tried again.
    async fn write(&self, preview: &Preview, checked: &Checked<'_>) -> Result<Option<Value>, News> {
        let (server, plan, before, audit) = (checked.server, &checked.plan, &checked.before, &self.desk.audit);
        if before["metadata"]["resourceVersion"] != *plan.target.resource_version {
            return Ok(None);
        }
        let record = audit.intent(preview, plan).await.map_err(refused)?;
        // Syncing the record to the disk takes long enough for an interrupt to arrive.
        if self.is_stopped() {
            audit.outcome(&record, &Outcome::Refused(Refusal(interrupted().1))).await;
            return Err(interrupted());
        }
        let answer = server.patch(&plan.target.object, &plan.body(), false).await;
        let outcome = match &answer {
            Ok(reply) => Outcome::Done(reply.object.clone()),
            Err(fault @ (Fault::Lost(_) | Fault::Answered { code: 408 | 500.., .. })) => {
                read_back(server, plan, before, fault).await
            }
            Err(fault) => Outcome::Refused(refusal(fault, plan, server)),
        };
        audit.outcome(&record, &outcome).await;
        match outcome {
            _ if matches!(answer, Err(Fault::Answered { code: 409, .. })) => Ok(None),
            Outcome::Done(reply) => Ok(Some(reply)),
            Outcome::Refused(refusal) => Err(refused(refusal)),
            Outcome::Unknown(why) => Err((Stage::Unknown, why)),
        }
    }
}

fn refused(refusal: Refusal) -> News {
    (Stage::Refused, refusal.0)
}

/// The confirmed plan with a current `resourceVersion`, if nothing else about it has changed.
fn plan_again(read: &FreshRead, preview: &Preview, now: Time) -> Result<(Option<ClusterKey>, Plan), Refusal> {
    let (id, confirmed) = (&preview.cluster, &preview.plan);
    let changed = |what: &str| Refusal::new(format!("it changed since the preview, and nothing was sent: {what}"));
    let plan_at = |time| match read.plan(id, &confirmed.request, time) {
        Ok((fresh, plan)) => check_identity(&preview.cluster_uid, &fresh).map(|()| (fresh.key(), plan)),
        Err(unread @ PlanError::Unread(_)) => Err(unread.into()),
        Err(PlanError::Refused(why)) => {
            // A cluster that was created again is the real cause of whatever its successor refuses.
            if let Some(fresh) = read.store.as_ref().ok().and_then(|store| platform::find(store, id, time)) {
                check_identity(&preview.cluster_uid, &fresh.cluster)?;
            }
            Err(changed(&why.0))
        }
    };
    // A time in the patch stays as it was shown, but what is allowed and what would follow are judged now.
    let ((key, mut plan), (_, current)) = (plan_at(preview.at)?, plan_at(now)?);
    let has_aged = current.patch == plan.patch && current != plan;
    if plan.fallback.as_ref().is_some_and(|fallback| fallback.patch == confirmed.patch) {
        plan.patch = confirmed.patch.clone();
    }
    let version = std::mem::replace(&mut plan.target.resource_version, confirmed.target.resource_version.clone());
    if plan.target != confirmed.target {
        return Err(changed("its target was edited or replaced"));
    }
    if has_aged || plan != *confirmed {
        return Err(changed("something else would follow now"));
    }
    plan.target.resource_version = version;
    Ok((key, plan))
}

/// A failure can be a success: the server may have stored the patch before the answer was lost.
async fn read_back(server: &dyn Server, plan: &Plan, before: &Value, fault: &Fault) -> Outcome {
    let mut latest = None;
    for _ in 0..READ_BACKS {
        tokio::time::sleep(READ_BACK_GAP).await;
        match server.get(&plan.target.object).await {
            Ok(Some(current)) if shows_patch(plan, before, &current) => return Outcome::Done(current),
            Ok(current) => latest = current,
            Err(_) => latest = None,
        }
    }
    let is_untouched =
        latest.is_some_and(|latest| latest["metadata"]["resourceVersion"] == *plan.target.resource_version);
    // After a timeout the server may still be at work on it.
    let has_given_up = matches!(fault, Fault::Answered { code: 500 | 501 | 503, .. });
    match (is_untouched, has_given_up) {
        (true, true) => Outcome::Refused(Refusal::new(format!("{fault}; the object is unchanged"))),
        (true, false) => {
            Outcome::Unknown(format!("{fault}; not applied so far, but it still may be. It is not sent again").into())
        }
        (false, _) => Outcome::Unknown(format!("{fault}; reading it back proved nothing. It is not sent again").into()),
    }
}

/// Whether `current` has every change that the plan makes to `before`, and there is one.
fn shows_patch(plan: &Plan, before: &Value, current: &Value) -> bool {
    let Ok(expected) = apply_patch(before, &plan.body()) else { return false };
    let changes = json_patch::diff(before, &expected);
    let mut paths = changes
        .iter()
        .map(|change| change.path().as_str())
        .filter(|path| *path != "/metadata/resourceVersion")
        .peekable();
    current["metadata"]["uid"] == *plan.target.object.uid
        && paths.peek().is_some()
        && paths.all(|path| current.pointer(path) == expected.pointer(path))
}
