//! Small requests that test whether the API server, and the storage behind it, still answer.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::de::IgnoredAny;
use tracing::debug;

use super::connection::Connection;
use super::error::{RequestError, Result};
use super::plan::WatchTarget;
use super::request::{ApiRequest, METADATA_LIST};

/// Together with the default watch period, this marks a frozen etcd as stale within 30 s.
const STORAGE_TIMEOUT: Duration = Duration::from_secs(15);

/// How long to wait for another kind's probe. The wait is short because only that kind may be hanging.
const MAX_SHARED_WAIT: Duration = Duration::from_secs(2);

/// Succeeds if the storage behind `target` answers now, or did within the last half of a watch period.
///
/// A consistent list of one object has to ask etcd, costs little, and needs no permission beyond the list itself.
pub async fn storage(connection: &Arc<Connection>, target: &WatchTarget) -> Result<()> {
    let Some(resource) = &target.resource else { return Ok(()) };
    let (freshness, group) = (&connection.freshness, resource.group());
    let probe = async {
        let in_flight = freshness.with_group(group, |group| Arc::clone(&group.in_flight));
        let _guard = tokio::time::timeout(MAX_SHARED_WAIT, in_flight.lock()).await;
        if freshness.with_group(group, |group| group.answered_within(connection.options.watch_period / 2)) {
            return Ok(());
        }
        debug!(source = %connection.name, group, "probing the group's storage, because the last probe is too old");
        // A selector could make etcd scan every object for a match, but RBAC may need the one that names an object.
        let path = match target.object_name() {
            Some(_) => format!("{}limit=1", target.query(&target.key.namespace)),
            None => format!("{}?limit=1", resource.path(&target.key.namespace)),
        };
        let (timeout, max_throttle) = (STORAGE_TIMEOUT * 2, STORAGE_TIMEOUT / 2);
        let request = ApiRequest { accept: METADATA_LIST, timeout, max_throttle, ..ApiRequest::get(&path) };
        request.fetch::<IgnoredAny>(connection).await?;
        freshness.with_group(group, |it| (it.answered_at, it.last_probe_timed_out) = (Some(SystemTime::now()), false));
        Ok(())
    };
    tokio::time::timeout(STORAGE_TIMEOUT, probe).await.unwrap_or_else(|_| {
        freshness.with_group(group, |group| group.last_probe_timed_out = true);
        connection.close_idle_sockets();
        Err(RequestError::StorageTimeout(STORAGE_TIMEOUT))
    })
}

/// Finds out whether `error` affects one kind or the whole server, and fails only in the second case.
pub async fn server(connection: &Arc<Connection>, error: &RequestError) -> Result<()> {
    let is_client_error = |error: &RequestError| error.code().is_some_and(|code| code < 500);
    let is_all_storage_frozen = matches!(error, RequestError::StorageTimeout(_))
        && !connection.freshness.any_answered_within(STORAGE_TIMEOUT + connection.options.watch_period / 2);
    if error.needs_login() || is_all_storage_frozen {
        return Err(error.clone());
    }
    if is_client_error(error) {
        return Ok(());
    }
    let request = ApiRequest { timeout: connection.options.connect_timeout, ..ApiRequest::get("/version") };
    match request.fetch::<IgnoredAny>(connection).await {
        Err(error) if error.needs_login() || !is_client_error(&error) => Err(error),
        _ => Ok(()),
    }
}
