//! Kube contexts as sources.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;

use super::{Fault, Reply, Server, Sink, Span};
use crate::model::{ObjectRef, Text};
use crate::store::{Event, Kind};

#[derive(Clone, Debug)]
pub struct Options {
    pub kubeconfig: Option<PathBuf>,
    /// Names or globs. With none, the current context.
    pub contexts: Vec<String>,
    pub all_contexts: bool,
    pub namespaces: Vec<String>,
    pub all_namespaces: bool,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub watch_period: Duration,
    pub connect_timeout: Duration,
}

pub struct Context;

pub fn connect(_: &Options) -> anyhow::Result<Vec<Arc<Context>>> {
    anyhow::bail!("the live source is not built yet")
}

pub fn context_names(_: &Options) -> Vec<String> {
    Vec::new()
}

fn unbuilt<'a, T>() -> BoxFuture<'a, Result<T, Fault>> {
    Box::pin(async { Err(Fault::NotSent("the live source is not built yet".into())) })
}

impl Server for Context {
    fn name(&self) -> Text {
        Text::default()
    }
    fn address(&self) -> Text {
        Text::default()
    }
    fn user(&self) -> Text {
        Text::default()
    }
    fn feed(&self, _: Sink, _: Span) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
    fn read<'a>(&'a self, _: &'a [&'static Kind], _: Option<&'a str>) -> BoxFuture<'a, Result<Vec<Event>, Fault>> {
        unbuilt()
    }
    fn get<'a>(&'a self, _: &'a ObjectRef) -> BoxFuture<'a, Result<Option<Value>, Fault>> {
        unbuilt()
    }
    fn events<'a>(&'a self, _: &'a ObjectRef) -> BoxFuture<'a, Result<Vec<Value>, Fault>> {
        unbuilt()
    }
    fn patch<'a>(&'a self, _: &'a ObjectRef, _: &'a Value, _: bool) -> BoxFuture<'a, Result<Reply, Fault>> {
        unbuilt()
    }
}
