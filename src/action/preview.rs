//! Builds the previews that the user sees before anything is written.

use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;
use serde_json::Value;

use super::health::health_before;
use super::read::SharedReads;
use super::{ActionExecutor, MAX_REQUESTS, guard};
use crate::model::{Cluster, Plan, PlanError, Preview, Refusal, Request, Text, Time, Verb};
use crate::source::{ApiError, ObjectResponse, Server};

/// How many times a patch is tried. Its tests can fail harmlessly, as when somebody adds the first annotation.
pub(super) const MAX_CONFLICTS: usize = 4;

impl ActionExecutor {
    /// Plans for all `clusters` from one fresh read of each source, and hands each result to `answer` with its index,
    /// in order. It writes nothing: each patch is only tried, with the server's dry run.
    ///
    /// In bulk, a cluster on which the action would change nothing is skipped.
    pub async fn preview(
        &self,
        clusters: &[Arc<Cluster>],
        request: &Request,
        is_bulk: bool,
        mut answer: impl FnMut(usize, Result<Preview, PlanError>),
    ) {
        let reads = &SharedReads::new(self, false);
        for cluster in clusters {
            reads.require(&cluster.id, Instant::now());
        }
        let one =
            |index: usize| async move { (index, self.preview_one(reads, &clusters[index], request, is_bulk).await) };
        let mut results = futures::stream::iter(0..clusters.len()).map(one).buffered(MAX_REQUESTS);
        while let Some((index, result)) = results.next().await {
            let (cluster, verb) = (&clusters[index].id, request.verb.as_str());
            match &result {
                Ok(preview) => tracing::info!("{verb} {cluster}: planned: {}", preview.plan.summary),
                Err(error) => tracing::info!(is_skip = error.is_skip(), "{verb} {cluster}: left out: {error}"),
            }
            answer(index, result);
        }
    }

    async fn preview_one(
        &self,
        reads: &SharedReads<'_>,
        cluster: &Cluster,
        request: &Request,
        is_bulk: bool,
    ) -> Result<Preview, PlanError> {
        let server = self.writable(&cluster.id).map_err(PlanError::Failed)?;
        self.check_not_protected(cluster).await.map_err(PlanError::Failed)?;
        let read = reads.get(server, &cluster.id).await;
        let at = Time::now();
        let (fresh, mut plan) = read.plan(&cluster.id, request, at)?;
        check_identity(&cluster.object.uid, &fresh).map_err(PlanError::Failed)?;
        if is_bulk && plan.changes_nothing {
            return Err(PlanError::NothingToChange);
        }
        let mut notes = check_with_dry_run(server, &mut plan).await.map_err(PlanError::Failed)?;
        // Health changes often, so it stays out of the plan, which must still be the same at the write.
        if request.verb == Verb::Maintain && health_before(&fresh) == Some(false) {
            let why = fresh.why_unhealthy();
            let note = format!("It is not healthy now: {why}; the run will not stop for it, except in a soak");
            notes.insert(0, note.into());
        }
        let (server, user) = (server.address(), server.user());
        Ok(Preview { cluster: fresh.id, cluster_uid: fresh.object.uid, server, user, at, plan, notes })
    }
}

/// Stores the values of the plan's preconditions, and returns the server's warnings from a dry run.
async fn check_with_dry_run(server: &dyn Server, plan: &mut Plan) -> Result<Vec<Text>, Refusal> {
    for _ in 0..MAX_CONFLICTS {
        let object = fetch_target(server, plan).await?;
        if object["metadata"]["uid"] != *plan.target.object.uid {
            return Err(Refusal::new("its target was replaced just now; try again"));
        }
        plan.target.precondition_values = guard::precondition_values(plan, &object);
        match dry_run(server, plan, &object).await {
            Ok(reply) => return Ok(reply.warnings),
            Err(error) if guard::is_conflict(&error) => {}
            Err(error) => return Err(refusal(&error, plan, server)),
        }
    }
    Err(too_busy())
}

pub(super) async fn fetch_target(server: &dyn Server, plan: &Plan) -> Result<Value, Refusal> {
    let object = server.get(&plan.target.object).await.map_err(|error| refusal(&error, plan, server))?;
    object.ok_or_else(|| Refusal::new("its target is gone"))
}

async fn dry_run(server: &dyn Server, plan: &mut Plan, object: &Value) -> Result<ObjectResponse, ApiError> {
    let reply = server.patch(&plan.target.object, &guard::body(plan, object), true).await?;
    match plan.fallback.as_ref().filter(|fallback| reply.object.pointer(fallback.pointer).is_none()) {
        Some(fallback) => plan.patch = fallback.patch.clone(),
        None => return Ok(reply),
    }
    server.patch(&plan.target.object, &guard::body(plan, object), true).await
}

pub(super) fn check_identity(seen_uid: &Text, fresh: &Cluster) -> Result<(), Refusal> {
    let message = "it was deleted and created again under the same name; look at the new one first";
    if fresh.object.uid == *seen_uid { Ok(()) } else { Err(Refusal::new(message)) }
}

pub(super) fn too_busy() -> Refusal {
    Refusal::new("the object keeps changing, and nothing was written; try again")
}

pub(super) fn refusal(error: &ApiError, plan: &Plan, server: &dyn Server) -> Refusal {
    // Admission control answers 403 too, but only the authorizer uses these words.
    let denied_verb = ["patch", "get"].into_iter().find(|verb| {
        matches!(error, ApiError::Answered { code: 403, message } if message.contains(&format!("cannot {verb} resource")))
    });
    let target = plan.target.object.title();
    Refusal::new(match denied_verb {
        Some(verb) => {
            format!("{} may not {verb} {target} (`fleetwatch doctor` prints the RBAC): {error}", server.user())
        }
        None if guard::is_conflict(error) => format!("{target} changed under the request, and nothing was written"),
        None => error.to_string(),
    })
}
