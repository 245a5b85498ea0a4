//! Checks a confirmed write again, audits it, and sends it at most once.

use std::sync::PoisonError;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::guard;
use super::jsonl::WriteError;
use super::preview::{MAX_CONFLICTS, check_identity, fetch_target, refusal, too_busy};
use super::read::FreshRead;
use super::run::{Accepted, Run, StageUpdate, interrupted};
use crate::model::{Cluster, Delivery, Outcome, Plan, PlanError, Preview, Refusal, Stage, Text, Time};
use crate::platform;
use crate::source::{ApiError, Server};

const READ_BACK_ATTEMPTS: u32 = 3;
const READ_BACK_INTERVAL: Duration = Duration::from_millis(500);
/// The longest total time that a write waits for a server that answers 429.
const MAX_THROTTLE_WAIT: Duration = Duration::from_secs(30);

/// A confirmed write that has passed its checks again.
struct Checked<'a> {
    server: &'a dyn Server,
    cluster: Cluster,
    /// The target as it is now.
    before: Value,
}

enum Attempt {
    Stored(Value),
    /// A conflict or a 429. Only these prove that the server wrote nothing and may take the write later.
    Rejected(ApiError),
}

impl Run<'_> {
    /// Sends the write. The error is the cluster's final stage: refused, not sent or unknown.
    pub(super) async fn send(&self, preview: &Preview) -> Result<Accepted, StageUpdate> {
        let target = &preview.plan.target;
        let token = (target.object.uid.clone(), target.resource_version.clone(), preview.at);
        if !self.executor.used_previews.lock().unwrap_or_else(PoisonError::into_inner).insert(token) {
            return Err((Stage::Refused, "this preview was confirmed before; it is not sent again".into()));
        }
        let _slot = self.unless_stopped(self.slots.acquire()).await.ok_or_else(interrupted)?;
        self.report(preview, Stage::Sending, Text::default());
        let result = self.send_until_answered(preview).await;
        let delivery = match &result {
            Ok(_) => return result,
            Err((Stage::NotSent, _)) => Delivery::Queued,
            Err((Stage::Refused, _)) => Delivery::Refused,
            Err(_) => Delivery::Unknown,
        };
        self.warn_on_error(self.journal.mark(preview, delivery).await);
        result
    }

    async fn send_until_answered(&self, preview: &Preview) -> Result<Accepted, StageUpdate> {
        let (mut conflicts, mut throttled) = (0, Duration::ZERO);
        loop {
            let checked = self.unless_stopped(self.check(preview)).await.ok_or_else(interrupted)?.map_err(refused)?;
            let Checked { server, cluster, .. } = &checked;
            match self.write(preview, &checked).await? {
                Attempt::Stored(reply) => {
                    let write = self.write_record(preview, cluster, &reply);
                    let accepted =
                        Accepted { reply, key: cluster.key(), was_healthy: write.was_healthy, has_progressed: false };
                    self.warn_on_error(self.journal.mark_written(&preview.cluster_uid, Delivery::Sent, &write).await);
                    return Ok(accepted);
                }
                Attempt::Rejected(error @ ApiError::Throttled { pause, .. }) => {
                    throttled = throttled.saturating_add(pause);
                    if throttled > MAX_THROTTLE_WAIT {
                        return Err(refused(refusal(&error, &preview.plan, *server)));
                    }
                    self.unless_stopped(tokio::time::sleep(pause)).await.ok_or_else(interrupted)?;
                }
                Attempt::Rejected(_) => conflicts += 1,
            }
            if conflicts == MAX_CONFLICTS {
                return Err(refused(too_busy()));
            }
        }
    }

    /// Plans again, and refuses the write if anything has changed. The target is fetched at the preview and again here,
    /// and the plan is made in between, so it rests on the values that the patch tests.
    async fn check(&self, preview: &Preview) -> Result<Checked<'_>, Refusal> {
        let (id, plan) = (&preview.cluster, &preview.plan);
        let server = self.executor.writable(id)?;
        let mut read = self.reads.get(server, id).await;
        if read.is_outdated(id, &self.executor.snapshot()) {
            self.reads.require(id, read.began);
            read = self.reads.get(server, id).await;
        }
        let mut cluster = plan_again(&read, preview, Time::now())?;
        let before = fetch_target(server, plan).await?;
        let changes = guard::changes(plan, &before);
        if !changes.is_empty() {
            tracing::debug!("{id}: a field that the plan depends on has changed, so it is planned again");
            self.reads.require(id, Instant::now());
            cluster = plan_again(&*self.reads.get(server, id).await, preview, Time::now())?;
        }
        match changes.iter().find(|change| !guard::is_routine(change)) {
            Some((pointer, _)) => Err(changed(&format!("its target was edited, at {pointer}"))),
            None => Ok(Checked { server, cluster, before }),
        }
    }

    async fn write(&self, preview: &Preview, checked: &Checked<'_>) -> Result<Attempt, StageUpdate> {
        let (server, plan, before, audit) = (checked.server, &preview.plan, &checked.before, &self.executor.audit);
        let body = guard::body(plan, before);
        let unrecorded = |why: WriteError| refused(Refusal::new(format!("nothing was sent, since {why}")));
        let write = self.write_record(preview, &checked.cluster, before);
        self.journal.mark_written(&preview.cluster_uid, Delivery::Unknown, &write).await.map_err(unrecorded)?;
        let reason = self.options.reason.clone();
        let record = audit.intent(preview, before, &body, self.journal.id.clone(), reason).await.map_err(unrecorded)?;
        // Syncing the records to the disk takes long enough for an interrupt to arrive.
        if self.is_stopped() {
            audit.outcome(&record, &Outcome::Refused(Refusal(interrupted().1))).await;
            return Err(interrupted());
        }
        let answer = server.patch(&plan.target.object, &body, false).await;
        let outcome = match &answer {
            Ok(reply) => Outcome::Done(reply.object.clone()),
            Err(error @ (ApiError::NoResponse(_) | ApiError::Answered { code: 408 | 500.., .. })) => {
                read_back(server, plan, before, error).await
            }
            Err(error) => Outcome::Refused(refusal(error, plan, server)),
        };
        audit.outcome(&record, &outcome).await;
        match (answer, outcome) {
            (Err(error), _) if guard::is_conflict(&error) || matches!(error, ApiError::Throttled { .. }) => {
                self.warn_on_error(self.journal.mark(preview, Delivery::Queued).await);
                tracing::info!("{}: nothing was written, so it may be tried again: {error}", preview.cluster);
                Ok(Attempt::Rejected(error))
            }
            (_, Outcome::Done(reply)) => Ok(Attempt::Stored(reply)),
            (_, Outcome::Refused(refusal)) => Err(refused(refusal)),
            (_, Outcome::Unknown(why)) => Err((Stage::Unknown, why)),
        }
    }
}

fn refused(refusal: Refusal) -> StageUpdate {
    (Stage::Refused, refusal.0)
}

fn changed(what: &str) -> Refusal {
    Refusal::new(format!("it changed since the preview, and nothing was sent: {what}"))
}

/// Returns the cluster as `read` has it, provided that planning again gives the confirmed plan.
fn plan_again(read: &FreshRead, preview: &Preview, now: Time) -> Result<Cluster, Refusal> {
    let (id, confirmed) = (&preview.cluster, &preview.plan);
    let plan_at = |time| match read.plan(id, &confirmed.request, time) {
        Ok((fresh, plan)) => check_identity(&preview.cluster_uid, &fresh).map(|()| (fresh, plan)),
        Err(PlanError::Refused(why)) => {
            // If the cluster was recreated, that is the real cause of the refusal.
            if let Some(fresh) = read.store.as_ref().ok().and_then(|store| platform::find(store, id, time)) {
                check_identity(&preview.cluster_uid, &fresh.cluster)?;
            }
            Err(changed(&why.0))
        }
        Err(other) => Err(other.into()),
    };
    // Plan for the preview's time to get the same timestamps, and for now to check that the plan still holds.
    let ((_, mut plan), (cluster, current)) = (plan_at(preview.at)?, plan_at(now)?);
    let has_aged = current.patch == plan.patch && current != plan;
    if plan.fallback.as_ref().is_some_and(|fallback| fallback.patch == confirmed.patch) {
        plan.patch = confirmed.patch.clone();
    }
    let target = std::mem::replace(&mut plan.target, confirmed.target.clone());
    let depends_on_spec = plan.preconditions.iter().any(|pointer| pointer == guard::GENERATION);
    if target.object != confirmed.target.object || depends_on_spec && target.generation != confirmed.target.generation {
        return Err(changed("its target was edited or replaced"));
    }
    if plan != *confirmed {
        return Err(changed("somebody else may just have written to it; look again"));
    }
    if has_aged {
        return Err(changed("time has passed, and something else would follow now"));
    }
    Ok(cluster)
}

/// Finds out whether a failed request was applied, since the server may have stored the patch before the answer was
/// lost.
async fn read_back(server: &dyn Server, plan: &Plan, before: &Value, error: &ApiError) -> Outcome {
    tracing::info!("reading {} back, since the write may have been applied: {error}", plan.target.object.title());
    let mut latest = None;
    for _ in 0..READ_BACK_ATTEMPTS {
        tokio::time::sleep(READ_BACK_INTERVAL).await;
        match server.get(&plan.target.object).await {
            Ok(Some(current)) if guard::is_applied_in(plan, before, &current) => return Outcome::Done(current),
            Ok(current) => latest = current,
            Err(_) => latest = None,
        }
    }
    let is_untouched = latest.is_some_and(|latest| guard::is_untouched(plan, before, &latest));
    // After a timeout the server may still be processing the request.
    let has_given_up = matches!(error, ApiError::Answered { code: 500 | 501 | 503, .. });
    match (is_untouched, has_given_up) {
        (true, true) => Outcome::Refused(Refusal::new(format!("{error}; nothing was written"))),
        (true, false) => {
            Outcome::Unknown(format!("{error}; not applied so far, but it still may be. It is not sent again").into())
        }
        (false, _) => Outcome::Unknown(format!("{error}; reading it back proved nothing. It is not sent again").into()),
    }
}
