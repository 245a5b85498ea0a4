//! Streams a list or the metrics once. The paths are fixed, so this works where discovery leaves out a group.

use std::sync::Arc;

use super::connection::Connection;
use super::error::{RequestError, Result};
use super::json::ListParser;
use super::request::{ApiRequest, JSON, MAX_BODY_BYTES, METADATA_LIST};
use super::resources::ApiResource;
use super::url;
use crate::source::{Scan, TakeItem};

pub async fn list(connection: &Arc<Connection>, scan: Scan<'_>, take: TakeItem<'_>) -> Result<()> {
    let Scan { kind, namespace, .. } = scan;
    let resource = ApiResource {
        api_version: kind.stable_api_version(),
        kind: kind.name.into(),
        plural: kind.plural.into(),
        namespaced: !namespace.is_empty(),
    };
    let (labels, fields) = (url::encode(scan.label_selector), url::encode(scan.field_selector));
    let first = format!("{}?limit=500&labelSelector={labels}&fieldSelector={fields}", resource.path(namespace));
    let mut path = first.clone();
    loop {
        let request =
            ApiRequest { accept: if scan.metadata_only { METADATA_LIST } else { JSON }, ..ApiRequest::get(&path) };
        let (timeout, mut parser) = (request.timeout, ListParser::new());
        let mut response = request.send(connection).await?;
        while let Some(chunk) = response.next_chunk(timeout).await? {
            parser.push(&chunk, &mut *take)?;
        }
        let token = parser.finish()?.r#continue;
        if token.is_empty() {
            return Ok(());
        }
        path = format!("{first}&continue={}", url::encode(&token));
    }
}

/// Returns the samples of one metric. The whole page has many megabytes, so only one line of it is held at a time.
pub async fn metric(connection: &Arc<Connection>, name: &str) -> Result<Vec<String>> {
    let request = ApiRequest { accept: "text/plain", ..ApiRequest::get("/metrics") };
    let timeout = request.timeout;
    let mut response = request.send(connection).await?;
    let (mut line, mut samples, mut is_api_server) = (Vec::new(), Vec::new(), false);
    while let Some(chunk) = response.next_chunk(timeout).await? {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            line.extend_from_slice(piece);
            if line.ends_with(b"\n") {
                is_api_server |= line.starts_with(b"apiserver_request_");
                if line.starts_with(name.as_bytes()) {
                    samples.push(String::from_utf8_lossy(&line).into_owned());
                }
                line.clear();
            }
        }
        if line.len() > MAX_BODY_BYTES {
            break;
        }
    }
    // A gateway may answer with a page or with metrics of its own, which must not read as "no samples".
    if is_api_server && line.is_empty() { Ok(samples) } else { Err(RequestError::InvalidResponse) }
}
