//! What the user is shown before anything is written.

use std::sync::Arc;
use std::time::Instant;

use futures::StreamExt;

use super::read::SharedReads;
use super::{Desk, MAX_REQUESTS};
use crate::model::{Cluster, Plan, PlanError, Preview, Refusal, Request, Text, Time};
use crate::source::{Fault, Reply, Server};

/// Status writes move an object's version all the time, so a conflict is common and harmless.
pub(super) const MOST_CONFLICTS: usize = 4;

impl Desk {
    /// Plans for all `clusters` from one fresh read of each source, and hands each result to `answer` with its index,
    /// in order. It writes nothing: each patch is only tried, with the server's dry run.
    pub async fn preview(
        &self,
        clusters: &[Arc<Cluster>],
        request: &Request,
        mut answer: impl FnMut(usize, Result<Preview, PlanError>),
    ) {
        let reads = &SharedReads::new(self);
        for cluster in clusters {
            reads.require(&cluster.id, Instant::now());
        }
        let one = |index: usize| async move { (index, self.preview_one(reads, &clusters[index], request).await) };
        let mut results = futures::stream::iter(0..clusters.len()).map(one).buffered(MAX_REQUESTS);
        while let Some((index, result)) = results.next().await {
            answer(index, result);
        }
    }

    async fn preview_one(
        &self,
        reads: &SharedReads<'_>,
        cluster: &Cluster,
        request: &Request,
    ) -> Result<Preview, PlanError> {
        let server = self.writable(&cluster.id)?;
        let read = reads.get(server, &cluster.id).await;
        let at = Time::present();
        let (fresh, mut plan) = read.plan(&cluster.id, request, at)?;
        check_identity(&cluster.object.uid, &fresh)?;
        for _ in 0..MOST_CONFLICTS {
            match dry_run(server, &mut plan).await {
                Ok(Reply { warnings: notes, .. }) => {
                    let (server, user) = (server.address(), server.user());
                    return Ok(Preview {
                        cluster: fresh.id,
                        cluster_uid: fresh.object.uid,
                        server,
                        user,
                        at,
                        plan,
                        notes,
                    });
                }
                Err(Fault::Answered { code: 409, .. }) => update_version(server, &mut plan).await?,
                Err(fault) => return Err(refusal(&fault, &plan, server).into()),
            }
        }
        Err(too_busy().into())
    }
}

/// Lets a dry run pass a status write without another read. That is safe, since the write itself is planned again.
async fn update_version(server: &dyn Server, plan: &mut Plan) -> Result<(), Refusal> {
    let current = server.get(&plan.target.object).await.map_err(|fault| refusal(&fault, plan, server))?;
    let (current, target) = (current.unwrap_or_default(), &mut plan.target);
    let metadata = &current["metadata"];
    if metadata["uid"] != *target.object.uid || metadata["generation"].as_i64().unwrap_or(0) != target.generation {
        return Err(Refusal::new("its target was edited or replaced just now; try again"));
    }
    target.resource_version = metadata["resourceVersion"].as_str().unwrap_or_default().into();
    Ok(())
}

async fn dry_run(server: &dyn Server, plan: &mut Plan) -> Result<Reply, Fault> {
    let reply = server.patch(&plan.target.object, &plan.body(), true).await?;
    match plan.fallback.as_ref().filter(|fallback| reply.object.pointer(fallback.pointer).is_none()) {
        Some(fallback) => plan.patch = fallback.patch.clone(),
        None => return Ok(reply),
    }
    server.patch(&plan.target.object, &plan.body(), true).await
}

pub(super) fn check_identity(seen_uid: &Text, fresh: &Cluster) -> Result<(), Refusal> {
    if fresh.object.uid == *seen_uid {
        Ok(())
    } else {
        Err(Refusal::new("it was deleted and created again under the same name; look at the new one first"))
    }
}

pub(super) fn too_busy() -> Refusal {
    Refusal::new("the object keeps changing, and nothing was written; try again")
}

pub(super) fn refusal(fault: &Fault, plan: &Plan, server: &dyn Server) -> Refusal {
    let object = &plan.target.object;
    Refusal::new(match fault {
        Fault::Answered { code: 403, message } => {
            format!(
                "{} may not patch {}/{} (`fleetwatch doctor` prints the RBAC): {message}",
                server.user(),
                object.kind,
                object.name
            )
        }
        other => other.to_string(),
    })
}
