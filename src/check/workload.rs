//! Reads a workload cluster's objects from its server or from files.

use std::ops::Deref;

use serde::de::DeserializeOwned;

use super::Checker;
use crate::model::{Cluster, ObjectRef, Snapshot, SourceState, Text};
use crate::source::{ApiError, Scan, Server};
use crate::store::{Kind, Meta, Resource, Store};

#[derive(Clone, Copy)]
pub enum Workload<'a> {
    Server(&'a dyn Server),
    /// The objects of the source with this name.
    Files(&'a Store, &'a Text),
}

/// An object that was just decoded, or one in the store.
pub enum Item<'a, R> {
    Read(R),
    Stored(&'a R),
}

impl<R> Deref for Item<'_, R> {
    type Target = R;

    fn deref(&self) -> &R {
        match self {
            Self::Read(resource) => resource,
            Self::Stored(resource) => resource,
        }
    }
}

impl<'a> Workload<'a> {
    pub fn of(cluster: &'a Cluster, checker: &'a Checker, fleet: &Snapshot) -> Result<Self, Text> {
        let (name, remedy) = (cluster.workload_source.as_ref(), "its own API is not in view; add its");
        let source = name.and_then(|name| fleet.source(name));
        match checker {
            Checker::Recorded => Err("the history does not hold the cluster's objects".into()),
            Checker::Servers(servers) => {
                if let Some(lost) =
                    source.filter(|it| matches!(it.state, SourceState::Stale | SourceState::Unreachable))
                {
                    return Err(lost.describe_problem().into());
                }
                let server = servers.iter().find(|server| Some(&server.name()) == name);
                Ok(Self::Server(server.ok_or_else(|| format!("{remedy} context with --context"))?.as_ref()))
            }
            Checker::Files(store) => {
                let source = source.ok_or_else(|| format!("{remedy} objects with --from"))?;
                let is_neighbour = |other: &Cluster| other.id != cluster.id && other.workload_source.as_ref() == name;
                if source.partial {
                    Err(source.describe_problem().into())
                } else if fleet.clusters().iter().any(|other| is_neighbour(other)) {
                    Err(format!("{} holds several clusters; give each a --from of its own", source.name).into())
                } else {
                    Ok(Self::Files(store, name.unwrap_or(&cluster.id.source)))
                }
            }
        }
    }

    /// Files may lack any object, so the absence of one proves nothing there.
    pub fn is_files(self) -> bool {
        matches!(self, Self::Files(..))
    }

    /// Passes each object to `take` as it arrives. Only a real server applies the selectors, so callers test them again.
    pub async fn each<R: Resource>(self, scan: Scan<'_>, mut take: impl FnMut(Item<'a, R>) + Send) -> Result<(), Text> {
        let plural = scan.kind.plural;
        match self {
            Self::Server(server) => {
                let mut is_whole = true;
                let mut decode = |json: &[u8]| match decode(json) {
                    Some(resource) => take(Item::Read(resource)),
                    None => is_whole = false,
                };
                server.scan(scan, &mut decode).await.map_err(|error| explain(&format!("list {plural}"), &error))?;
                if is_whole { Ok(()) } else { Err(format!("some of the {plural} cannot be decoded").into()) }
            }
            Self::Files(store, source) => {
                let mut objects = store.objects(source, scan.kind);
                objects.retain(|object| scan.namespace.is_empty() || object.meta().namespace == scan.namespace);
                if let Some(warning) = objects.iter().find_map(|object| object.decode_warning()) {
                    return Err(warning);
                }
                if objects.is_empty() {
                    let scope =
                        if scan.namespace.is_empty() { String::new() } else { format!(" of {}", scan.namespace) };
                    return Err(format!("the files hold no {plural}{scope}").into());
                }
                objects.into_iter().filter_map(|object| object.get()).map(Item::Stored).for_each(take);
                Ok(())
            }
        }
    }

    pub async fn list<R: Resource>(self, scan: Scan<'_>) -> Result<Vec<Item<'a, R>>, Text> {
        let mut items = Vec::new();
        self.each(scan, |item| items.push(item)).await?;
        Ok(items)
    }

    pub async fn server_version(self) -> Result<Option<Text>, Text> {
        let Self::Server(server) = self else { return Ok(None) };
        server.version().await.map_err(|error| explain("get /version", &error))
    }

    pub async fn metric(self, name: &str) -> Result<Vec<String>, Text> {
        let Self::Server(server) = self else { return Err("files hold no metrics".into()) };
        server.metric(name).await.map_err(|error| explain("get /metrics", &error))
    }
}

/// The error is dropped, since it can quote the object.
fn decode<R: DeserializeOwned>(json: &[u8]) -> Option<R> {
    serde_json::from_slice(json).ok()
}

fn explain(request: &str, error: &ApiError) -> Text {
    match error {
        ApiError::Answered { code: 403, .. } => format!("forbidden to {request}; `fleetwatch doctor` prints the RBAC"),
        _ => format!("cannot {request}: {error}"),
    }
    .into()
}

/// The items of a built-in list do not name their own kind.
pub fn reference(kind: &Kind, meta: &Meta) -> ObjectRef {
    ObjectRef {
        api_version: kind.stable_api_version(),
        kind: kind.name.into(),
        namespace: meta.namespace.non_empty().cloned(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
    }
}
