//! A kube context as the rest of the program sees it.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use http::Method;
use serde_json::Value;
use tokio::sync::mpsc;

use super::auth::{oidc, plugin};
use super::discovery::{self, Served};
use super::feed::Feed;
use super::kubeconfig::Files;
use super::link::Link;
use super::plan::Plan;
use super::reader::Mode;
use super::settings::Settings;
use super::transfer::{Call, escaped};
use super::trouble::Trouble;
use super::{Options, items};
use crate::model::{ObjectRef, Text};
use crate::platform;
use crate::source::{ApiError, FeedMode, ObjectResponse, Server, Sink};
use crate::store::{Event, Kind, SourceId};

pub struct Context {
    pub(super) link: Arc<Link>,
    files: Arc<Files>,
}

impl Context {
    pub(super) fn new(name: &str, settings: Settings, files: Arc<Files>, options: &Options) -> Self {
        Self { link: Arc::new(Link::new(name, settings, Arc::clone(&files), options)), files }
    }

    /// Every context of this one's kubeconfig, with its server's address. That is empty if the context is set up wrongly.
    pub fn kubeconfig_addresses(&self) -> Vec<(Text, Text)> {
        let merged = self.files.merged().unwrap_or_default();
        let address = |name: &str| Settings::of(&merged, name, &self.link.options).address();
        merged.context_names().into_iter().map(|name| (name.into(), address(name))).collect()
    }

    pub(super) fn plan(&self, kinds: &[&'static Kind]) -> Plan {
        Plan::new(kinds, &self.link.options, self.link.namespace())
    }

    /// At the version in which the object was read, since a patch is written for that shape.
    async fn path(&self, object: &ObjectRef) -> Result<String, ApiError> {
        let unsent = |why: String| ApiError::NotSent(why.into());
        let catalog = discovery::known(&self.link).await.map_err(|trouble| unsent(trouble.to_string()))?;
        let served = catalog.find(object.group(), &object.kind);
        let served =
            served.ok_or_else(|| unsent(format!("the server has no {} in {}", object.kind, object.api_version)))?;
        let served = Served { api_version: object.api_version.clone(), ..served.clone() };
        Ok(format!("{}/{}", served.path(object.namespace.as_deref().unwrap_or_default()), escaped(&object.name)))
    }

    async fn exchange(&self, call: Call<'_>) -> Result<ObjectResponse, Trouble> {
        let transfer = call.send(&self.link).await?;
        let warnings = transfer.warnings();
        Ok(ObjectResponse { object: items::tree(&transfer.bytes().await?)?, warnings })
    }
}

/// The program does not wait for its background work when it exits, but it does drop its contexts.
impl Drop for Context {
    fn drop(&mut self) {
        oidc::finish_refreshes();
    }
}

impl Server for Context {
    fn name(&self) -> Text {
        self.link.name.clone()
    }

    fn address(&self) -> Text {
        self.link.address.clone()
    }

    fn user(&self) -> Text {
        self.link.user()
    }

    fn feed(&self, sink: Sink, mode: FeedMode) -> BoxFuture<'_, ()> {
        let mode = if mode == FeedMode::Watch { Mode::Watch } else { Mode::Once };
        // A failure has reached the sink as the source's state.
        Feed::new(Arc::clone(&self.link), self.plan(platform::kinds()), mode, sink).run().map(drop).boxed()
    }

    fn read<'a>(
        &'a self,
        kinds: &'a [&'static Kind],
        namespace: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<Event>, ApiError>> {
        Box::pin(async move {
            let (queue, mut batches) = mpsc::channel(8);
            let sink = Sink { source: SourceId::default(), queue };
            let feed = Feed::new(Arc::clone(&self.link), self.plan(kinds).within(namespace), Mode::Fresh, sink);
            let mut events = Vec::new();
            let collect = async {
                while let Some((_, batch)) = batches.recv().await {
                    events.extend(batch.into_iter().filter(|event| !matches!(event, Event::Source(_))));
                }
            };
            tokio::join!(feed.run(), collect).0?;
            Ok(events)
        })
    }

    fn get<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, ApiError>> {
        Box::pin(async move {
            match self.exchange(Call::get(&self.path(object).await?)).await {
                Ok(reply) => Ok(Some(reply.object)),
                Err(trouble) if trouble.code() == Some(404) => Ok(None),
                Err(trouble) => Err(trouble.into()),
            }
        })
    }

    fn events<'a>(&'a self, object: &'a ObjectRef) -> BoxFuture<'a, Result<Vec<Value>, ApiError>> {
        Box::pin(async move {
            let scope = object.namespace.as_ref().map(|name| format!("/namespaces/{}", escaped(name)));
            let selector = escaped(&format!("involvedObject.kind={},involvedObject.name={}", object.kind, object.name));
            let path = format!("/api/v1{}/events?limit=500&fieldSelector={selector}", scope.unwrap_or_default());
            let mut list = self.exchange(Call::get(&path)).await?.object;
            let mut events = list["items"].as_array_mut().map(std::mem::take).unwrap_or_default();
            // Those of an earlier object of the same name are not this one's.
            events.retain(|event| event["involvedObject"]["uid"].as_str().is_none_or(|uid| object.uid == uid));
            Ok(events)
        })
    }

    fn patch<'a>(
        &'a self,
        object: &'a ObjectRef,
        body: &'a Value,
        dry_run: bool,
    ) -> BoxFuture<'a, Result<ObjectResponse, ApiError>> {
        Box::pin(async move {
            let trial = if dry_run { "&dryRun=All" } else { "" };
            let path = format!("{}?fieldManager=fleetwatch{trial}", self.path(object).await?);
            let form = if body.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
            let call = Call { method: Method::PATCH, body: Some((form, body)), ..Call::get(&path) };
            let call = if dry_run { call } else { Call { max_throttle: Duration::ZERO, ..call } };
            self.exchange(call).await.map_err(|trouble| match trouble {
                Trouble::Answered { code: 429, message, retry_after: Some(pause) } if !pause.is_zero() => {
                    ApiError::Throttled { pause, message }
                }
                other => other.into(),
            })
        })
    }

    fn retry_now(&self) {
        self.link.retry_now();
    }

    fn login(&self) -> BoxFuture<'_, Result<(), ApiError>> {
        Box::pin(async move {
            if let Some(plugin) = self.link.plugin() {
                self.link.accept(plugin::run_attended(&plugin).await?);
            }
            self.link.retry_now();
            Ok(())
        })
    }
}
