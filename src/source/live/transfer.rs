//! Requests and their answers, each under a deadline. kube sets none on a read.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, Method, Request};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::freshness;
use super::link::Link;
use super::trouble::{Status, Trouble};
use crate::model::Text;

pub const JSON: &str = "application/json";

/// For a request that a user waits for.
pub const PATIENCE: Duration = Duration::from_secs(15);

/// How often a request is repeated after a 429, as in client-go.
const MAX_RETRIES: usize = 10;

/// No object, page of events or discovery document comes near this.
pub const MOST_BYTES: usize = 64 << 20;

pub struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'a str,
    /// With its content type.
    pub body: Option<(&'a str, &'a Value)>,
    pub patience: Duration,
    /// How long to wait in all, when the server answers 429 and asks for a pause.
    pub max_throttle: Duration,
}

impl<'a> Call<'a> {
    pub fn get(path: &'a str) -> Self {
        Self { method: Method::GET, path, accept: JSON, body: None, patience: PATIENCE, max_throttle: PATIENCE * 2 }
    }

    pub fn post(path: &'a str, body: &'a Value) -> Self {
        Self { method: Method::POST, body: Some((JSON, body)), ..Self::get(path) }
    }

    /// An answer that is no success is a [`Trouble::Answered`].
    ///
    /// Only a 429 with `Retry-After` is waited out and sent again. It proves that the server did not act on the
    /// request, so that is safe for a patch too. client-go also repeats after a 5xx, which proves no such thing.
    pub async fn send(self, link: &Arc<Link>) -> Result<Transfer<'_>, Trouble> {
        let mut time_left = self.max_throttle;
        for _ in 0..MAX_RETRIES {
            match self.send_once(link).await {
                Err(Trouble::Answered { code: 429, retry_after: Some(pause), .. }) if pause <= time_left => {
                    time_left = time_left.saturating_sub(pause);
                    tokio::time::sleep(pause).await;
                }
                outcome => return outcome,
            }
        }
        self.send_once(link).await
    }

    async fn send_once<'l>(&self, link: &'l Arc<Link>) -> Result<Transfer<'l>, Trouble> {
        let request = Request::builder().method(&self.method).uri(self.path).header("accept", self.accept);
        let request = request.header("user-agent", concat!("fleetwatch/", env!("CARGO_PKG_VERSION")));
        // With no network in between, compressing a large list takes longer than sending it.
        let request = if link.is_on_this_machine() { request.header("accept-encoding", "identity") } else { request };
        let request = match self.body {
            Some((form, body)) => request.header("content-type", form).body(body.to_string().into_bytes().into()),
            None => request.body(Body::empty()),
        };
        let request = request.map_err(|_| Trouble::Unsent(format!("{} is no valid path", self.path).into()))?;
        let (client, sent) = (link.client().await?, Instant::now());
        let (head, body) = within(link, self.patience, client.send(request)).await??.into_parts();
        link.note_delay(sent.elapsed());
        let transfer = Transfer { link, headers: head.headers, body, patience: self.patience };
        if head.status.is_success() {
            return Ok(transfer);
        }
        let retry_after = transfer.headers.get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
        let message = link.redact(&transfer.json::<Status>().await.unwrap_or_default().message);
        let trouble = Trouble::answered(head.status.as_u16(), &message, retry_after.map(Duration::from_secs));
        if trouble.is_about_login() {
            link.drop_credentials();
        }
        Err(trouble)
    }

    pub async fn fetch<T: DeserializeOwned>(self, link: &Arc<Link>) -> Result<T, Trouble> {
        self.send(link).await?.json().await
    }
}

/// An answer whose body is still to come.
pub struct Transfer<'a> {
    link: &'a Link,
    headers: HeaderMap,
    body: Body,
    patience: Duration,
}

impl Transfer<'_> {
    /// The next piece; `None` at the end.
    pub async fn next(&mut self, patience: Duration) -> Result<Option<Bytes>, Trouble> {
        let frame = within(self.link, patience, self.body.frame()).await?.transpose()?;
        Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>, Trouble> {
        let (link, patience, mut whole) = (self.link, self.patience, Vec::new());
        let collect = async {
            while let Some(piece) = self.next(patience).await? {
                whole.extend_from_slice(&piece);
                if whole.len() > MOST_BYTES {
                    return Err(garbled());
                }
            }
            Ok(())
        };
        within(link, patience, collect).await??;
        Ok(whole)
    }

    pub async fn json<T: DeserializeOwned>(self) -> Result<T, Trouble> {
        serde_json::from_slice(&self.bytes().await?).map_err(|_| garbled())
    }

    /// Each comes as `299 - "text"`.
    pub fn warnings(&self) -> Vec<Text> {
        let headers = self.headers.get_all("warning").iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        let text = |header: &str| Some(header.split_once('"')?.1.rsplit_once('"')?.0.replace("\\\"", "\"").into());
        headers.filter_map(|header| text(&header)).collect()
    }
}

async fn within<T>(link: &Link, patience: Duration, work: impl Future<Output = T>) -> Result<T, Trouble> {
    timeout(patience, work).await.map_err(|_| {
        link.drop_connections();
        Trouble::Silent(patience)
    })
}

pub fn garbled() -> Trouble {
    Trouble::Broken("the answer is cut off, or not that of a Kubernetes API server".into())
}

/// Tells a fault of one kind from a fault of the whole server: it fails only for the latter.
pub async fn probe(link: &Arc<Link>, after: &Trouble) -> Result<(), Trouble> {
    let is_served = |trouble: &Trouble| trouble.code().is_some_and(|code| code < 500);
    if after.is_about_login() || matches!(after, Trouble::StorageSilent(_)) && !freshness::is_any_proven(link) {
        return Err(after.clone());
    }
    if is_served(after) {
        return Ok(());
    }
    let call = Call { patience: link.options.connect_timeout, ..Call::get("/version") };
    match call.fetch::<serde::de::IgnoredAny>(link).await {
        Err(trouble) if trouble.is_about_login() || !is_served(&trouble) => Err(trouble),
        _ => Ok(()),
    }
}

/// The `Accept` header for objects without their bodies. `form` is what the server calls that kind of answer.
pub fn metadata_only(form: &str) -> String {
    format!("{JSON};as={form};g=meta.k8s.io;v=v1,{JSON}")
}

pub fn escaped(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
