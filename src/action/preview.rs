//! What the user is shown before anything is written.

use super::{Desk, read_afresh};
use crate::model::{Cluster, Plan, Preview, Refusal, Request, Text, Time};
use crate::platform;
use crate::source::{Fault, Reply, Server};

/// Status writes move an object's version all the time, so a conflict is common and harmless.
pub(super) const MOST_CONFLICTS: usize = 4;

impl Desk {
    /// Writes nothing: the patch is only tried, with the server's dry run.
    pub async fn preview(&self, cluster: &Cluster, request: &Request) -> Result<Preview, Refusal> {
        for _ in 0..MOST_CONFLICTS {
            let server = self.writable(&cluster.id)?;
            let store = read_afresh(server, &cluster.id).await?;
            let at = Time::present();
            let (fresh, mut plan) = platform::plan(&store, &cluster.id, request, at)?;
            check_identity(&cluster.object.uid, &fresh)?;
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
                Err(Fault::Answered { code: 409, .. }) => {}
                Err(fault) => return Err(refusal(&fault, &plan, server)),
            }
        }
        Err(too_busy())
    }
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
