//! The write itself: judged again, audited, and sent at most once.

use std::sync::PoisonError;
use std::time::Duration;

use serde_json::Value;

use super::preview::{MOST_CONFLICTS, check_identity, refusal, too_busy};
use super::{Desk, read_afresh};
use crate::model::{Outcome, Plan, Preview, Refusal, Time};
use crate::platform;
use crate::source::{Fault, Server, apply_patch};
use crate::store::Store;

const READ_BACKS: u32 = 3;
const READ_BACK_GAP: Duration = Duration::from_millis(500);

impl Desk {
    pub(super) async fn send(&self, preview: &Preview) -> Outcome {
        let target = &preview.plan.target;
        let token = (target.object.uid.clone(), target.resource_version.clone(), preview.at);
        if !self.spent.lock().unwrap_or_else(PoisonError::into_inner).insert(token) {
            return Outcome::Refused(Refusal::new("this preview was confirmed before; it is not sent again"));
        }
        for _ in 0..MOST_CONFLICTS {
            match self.attempt(preview).await {
                Ok(Some(outcome)) => return outcome,
                Ok(None) => {}
                Err(refusal) => return Outcome::Refused(refusal),
            }
        }
        Outcome::Refused(too_busy())
    }

    /// `None` after a conflict: the server wrote nothing, so an unchanged target may be tried again.
    async fn attempt(&self, preview: &Preview) -> Result<Option<Outcome>, Refusal> {
        let server = self.writable(&preview.cluster)?;
        let plan = plan_again(&read_afresh(server, &preview.cluster).await?, preview, Time::present())?;
        let before = server.get(&plan.target.object).await.map_err(|fault| refusal(&fault, &plan, server))?;
        let before = before.ok_or_else(|| Refusal::new("its target is gone"))?;

        let record = self.audit.intent(preview, &plan).await?;
        let answer = server.patch(&plan.target.object, &plan.body(), false).await;
        let outcome = match &answer {
            Ok(reply) => Outcome::Done(reply.object.clone()),
            Err(fault @ (Fault::Lost(_) | Fault::Answered { code: 408 | 500.., .. })) => {
                read_back(server, &plan, &before, fault).await
            }
            Err(fault) => Outcome::Refused(refusal(fault, &plan, server)),
        };
        self.audit.outcome(&record, &outcome).await;
        Ok((!matches!(answer, Err(Fault::Answered { code: 409, .. }))).then_some(outcome))
    }
}

/// The confirmed plan with a current `resourceVersion`, if nothing else about it has changed.
fn plan_again(store: &Store, preview: &Preview, now: Time) -> Result<Plan, Refusal> {
    let (id, confirmed) = (&preview.cluster, &preview.plan);
    let changed = |what: &str| Refusal::new(format!("it changed since the preview, and nothing was sent: {what}"));
    if let Some(fresh) = platform::find(store, id, now) {
        check_identity(&preview.cluster_uid, &fresh.cluster)?;
    }
    let plan_at = |time| platform::plan(store, id, &confirmed.request, time).map_err(|why| changed(&why.0));
    // A time in the patch stays as it was shown, but what is allowed and what would follow are judged now.
    let ((_, mut plan), (_, current)) = (plan_at(preview.at)?, plan_at(now)?);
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
    Ok(plan)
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
