//! Implements [`Server`] for a kube context.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::Method;
use serde_json::Value;
use tokio::sync::mpsc;

use super::auth::{oidc, plugin};
use super::connection::Connection;
use super::context_config::ContextConfig;
use super::error::Result;
use super::plan::WatchPlan;
use super::request::ApiRequest;
use super::resources::ApiResource;
use super::supervisor::Supervisor;
use super::watcher::ReadMode;
use super::{discovery, json, query, scan, url};
use crate::model::{ObjectRef, Text};
use crate::platform;
use crate::source::{ApiError, ApiFuture, FeedMode, ObjectResponse, Scan, Server, Sink, TakeItem};
use crate::store::{Event, Kind, Query, QueryId, SourceId};

pub struct Context {
    pub(super) connection: Arc<Connection>,
}

impl Context {
    /// Returns every context of the same kubeconfig with its server's address, which is empty if it is misconfigured.
    pub fn kubeconfig_addresses(&self) -> Vec<(Text, Text)> {
        let merged = self.connection.files.merged().unwrap_or_default();
        let address = |name: &str| ContextConfig::load(&merged, name, &self.connection.options).address();
        merged.context_names().into_iter().map(|name| (name.into(), address(name))).collect()
    }

    pub(super) fn plan(&self, kinds: &[&'static Kind]) -> WatchPlan {
        WatchPlan::new(kinds, &self.connection.options, self.connection.namespace())
    }

    /// Returns the object's path at the API version in which it was read, because a patch is written for that schema.
    async fn path(&self, object: &ObjectRef) -> Result<String, ApiError> {
        let not_sent = |why: String| ApiError::NotSent(why.into());
        let discovery = discovery::cached(&self.connection).await.map_err(|error| not_sent(error.to_string()))?;
        let resource = discovery.find(object.group(), &object.kind);
        let resource =
            resource.ok_or_else(|| not_sent(format!("the server has no {} in {}", object.kind, object.api_version)))?;
        let resource = ApiResource { api_version: object.api_version.clone(), ..resource.clone() };
        Ok(format!("{}/{}", resource.path(object.namespace.as_deref().unwrap_or_default()), url::encode(&object.name)))
    }

    async fn fetch_object(&self, request: ApiRequest<'_>) -> Result<ObjectResponse> {
        let response = request.send(&self.connection).await?;
        let warnings = response.warnings();
        Ok(ObjectResponse { object: json::parse_object(&response.bytes().await?)?, warnings })
    }
}

/// Waits for OIDC refreshes. The program abandons its background tasks when it exits, but it does drop its contexts.
impl Drop for Context {
    fn drop(&mut self) {
        oidc::finish_refreshes();
    }
}

impl Server for Context {
    fn name(&self) -> Text {
        self.connection.name.clone()
    }

    fn address(&self) -> Text {
        self.connection.address.clone()
    }

    fn user(&self) -> Text {
        self.connection.user()
    }

    fn feed(&self, sink: Sink, mode: FeedMode) -> BoxFuture<'_, ()> {
        let mode = ReadMode::from(mode);
        // The error is dropped, because it has already reached the sink as the source's state.
        Supervisor::new(Arc::clone(&self.connection), self.plan(platform::kinds()), mode, sink).run().map(drop).boxed()
    }

    fn query(&self, id: QueryId, query: Query, sink: Sink, mode: FeedMode) -> BoxFuture<'_, ()> {
        Box::pin(async move { query::run(&self.connection, id, &query, mode.into(), &sink).await })
    }

    fn read<'a>(&'a self, kinds: &'a [&'static Kind], namespace: Option<&'a str>) -> ApiFuture<'a, Vec<Event>> {
        Box::pin(async move {
            let (queue, mut batches) = mpsc::channel(8);
            let sink = Sink { source: SourceId::default(), queue };
            let plan = self.plan(kinds).within(namespace);
            let supervisor = Supervisor::new(Arc::clone(&self.connection), plan, ReadMode::Consistent, sink);
            let mut events = Vec::new();
            let collect = async {
                while let Some((_, batch)) = batches.recv().await {
                    events.extend(batch.into_iter().filter(|event| !matches!(event, Event::Source(_))));
                }
            };
            tokio::join!(supervisor.run(), collect).0?;
            Ok(events)
        })
    }

    fn get<'a>(&'a self, object: &'a ObjectRef) -> ApiFuture<'a, Option<Value>> {
        Box::pin(async move {
            match self.fetch_object(ApiRequest::get(&self.path(object).await?)).await {
                Ok(response) => Ok(Some(response.object)),
                Err(error) if error.code() == Some(404) => Ok(None),
                Err(error) => Err(error.into()),
            }
        })
    }

    fn scan<'a>(&'a self, scan: Scan<'a>, take: TakeItem<'a>) -> ApiFuture<'a, ()> {
        Box::pin(async move { Ok(scan::list(&self.connection, scan, take).await?) })
    }

    fn version(&self) -> ApiFuture<'_, Option<Text>> {
        Box::pin(async {
            let version = ApiRequest::get("/version").fetch::<Value>(&self.connection).await?;
            Ok(version["gitVersion"].as_str().and_then(|version| Text::new(version).as_version()))
        })
    }

    fn metric<'a>(&'a self, prefix: &'a str) -> ApiFuture<'a, Vec<String>> {
        Box::pin(async move { Ok(scan::metric(&self.connection, prefix).await?) })
    }

    fn events<'a>(&'a self, object: &'a ObjectRef) -> ApiFuture<'a, Vec<Value>> {
        Box::pin(async move {
            let scope = object.namespace.as_ref().map(|name| format!("/namespaces/{}", url::encode(name)));
            let selector =
                url::encode(&format!("involvedObject.kind={},involvedObject.name={}", object.kind, object.name));
            let path = format!("/api/v1{}/events?limit=500&fieldSelector={selector}", scope.unwrap_or_default());
            let mut list = self.fetch_object(ApiRequest::get(&path)).await?.object;
            let mut events = list["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
            // Events about an earlier object with the same name are left out.
            if !object.uid.is_empty() {
                events.retain(|event| event["involvedObject"]["uid"].as_str().is_none_or(|uid| object.uid == uid));
            }
            Ok(events)
        })
    }

    fn patch<'a>(&'a self, object: &'a ObjectRef, body: &'a Value, dry_run: bool) -> ApiFuture<'a, ObjectResponse> {
        Box::pin(async move {
            let dry_run_parameter = if dry_run { "&dryRun=All" } else { "" };
            let path = format!("{}?fieldManager=fleetwatch{dry_run_parameter}", self.path(object).await?);
            let mime = if body.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
            let request = ApiRequest { method: Method::PATCH, body: Some((mime, body)), ..ApiRequest::get(&path) };
            let request = if dry_run { request } else { ApiRequest { max_throttle: Duration::ZERO, ..request } };
            self.fetch_object(request).await.map_err(|error| match (error.retry_after(), error.into()) {
                (Some(pause), ApiError::Answered { code: 429, message }) if !pause.is_zero() => {
                    ApiError::Throttled { pause, message }
                }
                (_, error) => error,
            })
        })
    }

    fn retry_now(&self) {
        self.connection.retry_now();
    }

    fn login(&self) -> ApiFuture<'_, ()> {
        Box::pin(async move {
            if let Some(plugin) = self.connection.plugin() {
                self.connection.set_credential(plugin::run_interactively(&plugin).await?);
            }
            self.connection.retry_now();
            Ok(())
        })
    }
}
