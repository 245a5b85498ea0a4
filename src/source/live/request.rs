//! Sends requests and reads their responses, each with a timeout, because kube sets no read timeout.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, Request};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::Instant;
use tracing::info;

use super::connection::Connection;
use super::error::{RequestError, Result, Status};
use crate::model::Text;

pub const JSON: &str = "application/json";
/// These `Accept` headers ask for objects without their bodies. A server that cannot do that sends whole objects.
pub const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
pub const METADATA_WATCH: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// No object, page of events or discovery document comes near this size.
pub const MAX_BODY_BYTES: usize = 64 << 20;

/// The default timeout, which suits a request that a user is waiting for.
const TIMEOUT: Duration = Duration::from_secs(15);

/// How often a request is repeated after a 429, as in client-go.
const MAX_RETRIES: usize = 10;

pub struct ApiRequest<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'a str,
    /// The content type and the content.
    pub body: Option<(&'a str, &'a Value)>,
    pub timeout: Duration,
    /// How long to wait in total when the server answers 429 with `Retry-After`.
    pub max_throttle: Duration,
}

impl<'a> ApiRequest<'a> {
    pub fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, accept: JSON, body: None, timeout: TIMEOUT, max_throttle: TIMEOUT * 2 }
    }

    pub fn post(path: &'a str, body: &'a Value) -> Self {
        Self { method: Method::POST, body: Some((JSON, body)), ..Self::get(path) }
    }

    /// Sends the request. Any status other than 2xx is a [`RequestError::Status`].
    ///
    /// Only a 429 with `Retry-After` is retried. It proves that the server did not act on the request, so a retry is
    /// safe even for a patch. client-go also retries after a 5xx, which proves no such thing.
    pub async fn send(self, connection: &Arc<Connection>) -> Result<ApiResponse<'_>> {
        let mut time_left = self.max_throttle;
        for _ in 0..MAX_RETRIES {
            match self.send_once(connection).await {
                Err(RequestError::Status(Status { code: 429, retry_after: Some(wait), .. })) if wait <= time_left => {
                    time_left = time_left.saturating_sub(wait);
                    tokio::time::sleep(wait).await;
                }
                outcome => return outcome,
            }
        }
        self.send_once(connection).await
    }

    async fn send_once<'c>(&self, connection: &'c Arc<Connection>) -> Result<ApiResponse<'c>> {
        let Self { method, path, accept, body, timeout, .. } = self;
        let mut request = Request::builder().method(method).uri(*path).header("accept", *accept);
        request = request.header("user-agent", concat!("fleetwatch/", env!("CARGO_PKG_VERSION")));
        if connection.is_local() {
            // With no network in between, compressing a large list takes longer than sending it.
            request = request.header("accept-encoding", "identity");
        }
        let request = match body {
            Some((mime, body)) => request.header("content-type", *mime).body(body.to_string().into_bytes().into()),
            None => request.body(Body::empty()),
        };
        let request = request.map_err(|_| RequestError::NotSent(format!("{path} is not a valid path").into()))?;
        let (client, sent) = (connection.client().await?, Instant::now());
        let outcome = with_timeout(connection, *timeout, async { Ok(client.send(request).await?) }).await;
        let (source, time) = (&connection.name, sent.elapsed());
        let response = outcome.inspect_err(|error| {
            info!(%source, %method, %path, ?time, error = error as &dyn std::error::Error, "request failed");
        });
        let (head, body) = response?.into_parts();
        info!(%source, %method, %path, status = head.status.as_u16(), ?time, "request");
        connection.record_latency(time);
        let response = ApiResponse { connection, headers: head.headers, body, timeout: *timeout };
        if head.status.is_success() {
            return Ok(response);
        }
        let seconds = response.headers.get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let (code, retry_after) = (head.status.as_u16(), seconds.map(Duration::from_secs));
        let error = connection.status_error(Status { code, retry_after, ..response.json().await.unwrap_or_default() });
        if error.needs_login() {
            connection.reload_credentials();
        }
        Err(error)
    }

    pub async fn fetch<T: DeserializeOwned>(self, connection: &Arc<Connection>) -> Result<T> {
        self.send(connection).await?.json().await
    }
}

/// A response whose body has not been read yet.
pub struct ApiResponse<'a> {
    connection: &'a Connection,
    headers: HeaderMap,
    body: Body,
    timeout: Duration,
}

impl ApiResponse<'_> {
    /// Returns `None` at the end of the body.
    pub async fn next_chunk(&mut self, timeout: Duration) -> Result<Option<Bytes>> {
        let frame = with_timeout(self.connection, timeout, async { Ok(self.body.frame().await.transpose()?) }).await?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>> {
        let (connection, timeout, mut body) = (self.connection, self.timeout, Vec::new());
        let collect = async move {
            while let Some(chunk) = self.next_chunk(timeout).await? {
                body.extend_from_slice(&chunk);
                if body.len() > MAX_BODY_BYTES {
                    return Err(RequestError::InvalidResponse);
                }
            }
            Ok(body)
        };
        with_timeout(connection, timeout, collect).await
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_slice(&self.bytes().await?).map_err(|_| RequestError::InvalidResponse)
    }

    /// Returns the texts of the `Warning` headers, which have the form `299 - "text"`.
    pub fn warnings(&self) -> Vec<Text> {
        let headers = self.headers.get_all("warning").iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let text = |header: &str| Some(header.split_once('"')?.1.rsplit_once('"')?.0.replace("\\\"", "\""));
        headers.filter_map(|header| text(&header)).map(|text| self.connection.redact(&text)).collect()
    }
}

async fn with_timeout<T>(
    connection: &Connection,
    timeout: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::time::timeout(timeout, work).await.map_err(|_| {
        connection.close_idle_sockets();
        RequestError::Timeout(timeout)
    })?
}
