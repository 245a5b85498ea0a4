//! A plain-HTTP reverse proxy for the real server. It records every request, and injects faults into chosen ones.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::bail;
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use kube::client::Body;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};

use super::{ApiServer, RUNTIME, lock};

/// A request as the client sent it.
#[derive(Clone, Debug)]
pub struct RecordedRequest {
    pub method: String,
    pub path: String,
    pub query: String,
    pub headers: http::HeaderMap,
    pub body: String,
}

impl RecordedRequest {
    pub fn is_watch(&self) -> bool {
        self.query.contains("watch=true")
    }

    pub fn is_list_of(&self, plural: &str) -> bool {
        self.method == "GET" && !self.is_watch() && !self.is_probe() && self.is_for(plural)
    }

    /// Returns whether it lists one object, only to test the storage or a permission.
    pub fn is_probe(&self) -> bool {
        self.query.split('&').any(|parameter| parameter == "limit=1")
    }

    /// Returns whether it lists or watches that resource.
    pub fn is_for(&self, plural: &str) -> bool {
        self.path.rsplit('/').next() == Some(plural)
    }

    /// Returns whether it is a patch, and not a dry run.
    pub fn is_write(&self) -> bool {
        self.method == "PATCH" && !self.query.contains("dryRun")
    }
}

#[derive(Clone, Debug)]
pub enum Reaction {
    Forward,
    /// Forward it without its `Accept` header, as if the server knew no aggregated discovery or metadata-only lists.
    ForwardPlainly,
    /// Forward it after this long.
    Delay(Duration),
    /// Respond with this status code. The server never sees the request.
    Refuse(u16),
    /// Respond with a plain-text 429, as a real server does, and optionally with this `Retry-After` in seconds.
    Throttle(Option<u32>),
    /// The server carries the request out, and the client gets this status code.
    ForwardThen(u16),
    /// The server carries the request out, and the connection breaks before the answer.
    ForwardThenCut,
    /// The connection breaks, and the server never sees the request.
    Cut,
    /// Respond with 200 and this body. The server never sees the request.
    Body(String),
}

type Rule = Box<dyn FnMut(&RecordedRequest) -> Reaction + Send>;
type Rewrite = Box<dyn Fn(&RecordedRequest) -> Option<String> + Send>;

struct State {
    rule: Rule,
    rewrite: Rewrite,
    seen: Vec<RecordedRequest>,
}

pub struct Gateway {
    url: String,
    state: Arc<Mutex<State>>,
    task: JoinHandle<()>,
}

impl Gateway {
    pub fn to(server: &ApiServer) -> Self {
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("its address"));
        let state = State { rule: Box::new(|_| Reaction::Forward), rewrite: Box::new(|_| None), seen: Vec::new() };
        let state = Arc::new(Mutex::new(state));
        let shared = (server.client.clone(), Arc::clone(&state));
        let task = RUNTIME.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                stream.set_nodelay(true).ok();
                let (client, state) = shared.clone();
                let service = hyper::service::service_fn(move |request| serve(request, client.clone(), state.clone()));
                connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
                while connections.try_join_next().is_some() {}
            }
        });
        Self { url, state, task }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn port(&self) -> u16 {
        self.url.rsplit(':').next().and_then(|port| port.parse().ok()).expect("a port")
    }

    /// Decides on every request from now on. The rule may call the [`ApiServer`], to change an object under a request.
    pub fn set_rule(&self, rule: impl FnMut(&RecordedRequest) -> Reaction + Send + 'static) {
        lock(&self.state).rule = Box::new(rule);
    }

    /// If `query` returns a query string, the server gets that instead of the client's.
    pub fn rewrite(&self, query: impl Fn(&RecordedRequest) -> Option<String> + Send + 'static) {
        lock(&self.state).rewrite = Box::new(query);
    }

    pub fn heal(&self) {
        self.set_rule(|_| Reaction::Forward);
    }

    pub fn requests(&self) -> Vec<RecordedRequest> {
        lock(&self.state).seen.clone()
    }

    pub fn count(&self, test: impl Fn(&RecordedRequest) -> bool) -> usize {
        lock(&self.state).seen.iter().filter(|seen| test(seen)).count()
    }
}

impl Drop for Gateway {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(
    request: Request<Incoming>,
    client: kube::Client,
    state: Arc<Mutex<State>>,
) -> anyhow::Result<Response<Body>> {
    let (mut head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    let seen = RecordedRequest {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        headers: head.headers.clone(),
        body: String::from_utf8_lossy(&body).into_owned(),
    };
    let decide = move || {
        let mut state = lock(&state);
        let decision = ((state.rule)(&seen), (state.rewrite)(&seen));
        state.seen.push(seen);
        decision
    };
    let (reaction, query) = tokio::task::spawn_blocking(decide).await?;
    if let Some(query) = query {
        head.uri = format!("{}?{query}", head.uri.path()).parse()?;
    }
    head.headers.remove("host");
    if matches!(reaction, Reaction::ForwardPlainly) {
        head.headers.remove("accept");
    }
    let forward = client.send(Request::from_parts(head, body.into()));
    match reaction {
        Reaction::Forward | Reaction::ForwardPlainly => Ok(forward.await?),
        Reaction::Delay(length) => {
            tokio::time::sleep(length).await;
            Ok(forward.await?)
        }
        Reaction::Refuse(code) => failure(code),
        Reaction::Throttle(seconds) => {
            let mut response = Response::builder().status(429);
            if let Some(seconds) = seconds {
                response = response.header("retry-after", seconds);
            }
            Ok(response.body(b"Too many requests".to_vec().into())?)
        }
        Reaction::Cut => bail!("the connection is cut"),
        Reaction::Body(body) => Ok(Response::new(body.into_bytes().into())),
        Reaction::ForwardThen(code) => {
            forward.await?;
            failure(code)
        }
        Reaction::ForwardThenCut => {
            forward.await?;
            bail!("the connection is cut")
        }
    }
}

fn failure(code: u16) -> anyhow::Result<Response<Body>> {
    let reason = http::StatusCode::from_u16(code)?.canonical_reason();
    let status = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": reason});
    Ok(Response::builder().status(code).header("retry-after", "1").body(status.to_string().into_bytes().into())?)
}
