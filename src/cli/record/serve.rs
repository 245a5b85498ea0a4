//! Serves `/metrics` and `/healthz`.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use http::header::{ALLOW, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::export;
use crate::model::{ExportFormat, Snapshot, Text, Time};
use crate::session::{Input, Session, Settings};

/// Connections are limited so that idle clients cannot use up the file descriptors that the watches need.
const MAX_CONNECTIONS: usize = 64;
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);

/// Serves requests, and never returns.
pub async fn run(listener: TcpListener, session: &Session, settings: &Settings) {
    let connections = futures::stream::unfold(listener, |listener| async {
        loop {
            match listener.accept().await {
                Ok((stream, _)) => return Some((stream, listener)),
                // The likely cause is a lack of file descriptors, which is temporary.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    });
    let serve = |stream| async move {
        let service = service_fn(|request| {
            let (snapshot, problem) =
                (Arc::clone(&session.snapshots.borrow()), session.history_problem.borrow().clone());
            let response = respond(&request, problem.as_ref(), || metrics(&snapshot, problem.is_none(), settings));
            std::future::ready(Ok::<_, Infallible>(response))
        });
        let connection = http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::time::timeout(CONNECTION_TIMEOUT, connection).await.ok();
    };
    connections.for_each_concurrent(MAX_CONNECTIONS, serve).await;
}

fn respond<B>(
    request: &Request<B>,
    history_problem: Option<&Text>,
    metrics: impl FnOnce() -> anyhow::Result<Vec<u8>>,
) -> Response<Full<Bytes>> {
    let (status, body) = match request.uri().path() {
        _ if ![Method::GET, Method::HEAD].contains(request.method()) => {
            (StatusCode::METHOD_NOT_ALLOWED, "use GET\n".into())
        }
        "/metrics" => match metrics() {
            Ok(text) => (StatusCode::OK, text),
            Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}\n").into()),
        },
        // A restart would not bring a lost source back, so the sources' health is left to the metrics.
        "/healthz" => match history_problem {
            Some(problem) => (StatusCode::SERVICE_UNAVAILABLE, format!("{problem}\n").into()),
            None => (StatusCode::OK, "ok\n".into()),
        },
        _ => (StatusCode::NOT_FOUND, "fleetwatch serves /metrics and /healthz\n".into()),
    };
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
    response.headers_mut().insert(ALLOW, HeaderValue::from_static("GET, HEAD"));
    response
}

fn metrics(fleet: &Snapshot, is_history_up: bool, settings: &Settings) -> anyhow::Result<Vec<u8>> {
    let mut chosen = settings.admitted(fleet);
    // A watched fleet is current even if nothing has changed for a while.
    if matches!(settings.input, Input::Live | Input::Demo { .. }) {
        chosen.taken_at = Time::now();
    }
    let mut text = Vec::new();
    export::write(ExportFormat::Prometheus, &chosen, &mut text)?;
    if settings.input == Input::Live && settings.keeps_history {
        export::write_history_metric(is_history_up, &mut text)?;
    }
    Ok(text)
}
