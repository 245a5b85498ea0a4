//! Finds the namespaces given with `-n` that do not exist, because a list in such a namespace succeeds and is empty.

use std::sync::Arc;

use futures::future::join_all;
use serde::de::IgnoredAny;

use super::connection::Connection;
use super::error::RequestError;
use super::request::ApiRequest;
use super::url;
use crate::model::Text;

/// Returns those of `chosen` that do not exist. Where the server cannot or may not say, `missing_before` decides.
pub async fn missing(connection: &Arc<Connection>, chosen: &[Text], missing_before: &[Text]) -> Vec<Text> {
    let checks = chosen.iter().map(|name| async move {
        let path = format!("/api/v1/namespaces/{}", url::encode(name));
        let is_missing = match ApiRequest::get(&path).fetch::<IgnoredAny>(connection).await {
            Ok(_) => false,
            // A gateway that does not serve namespaces answers 404 too, but only the API server names the object.
            Err(RequestError::Status(status)) if status.code == 404 && status.details["name"] == name.as_str() => true,
            Err(_) => missing_before.contains(name),
        };
        is_missing.then(|| name.clone())
    });
    join_all(checks).await.into_iter().flatten().collect()
}

pub fn warning(namespace: &Text) -> Text {
    format!("the namespace `{namespace}` does not exist; check the name given with -n").into()
}
