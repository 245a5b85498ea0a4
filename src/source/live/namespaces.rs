//! Finds the namespaces given with `-n` that do not exist. A list in one of them succeeds, and is empty.

use std::sync::Arc;

use futures::future::join_all;
use serde::de::IgnoredAny;

use super::link::Link;
use super::transfer::{Call, escaped};
use super::trouble::Trouble;
use crate::model::Text;

/// Those of `chosen` that the server says it lacks. Where it cannot or may not say, `missing_before` stands.
pub async fn missing(link: &Arc<Link>, chosen: &[Text], missing_before: &[Text]) -> Vec<Text> {
    let answers = join_all(chosen.iter().map(|name| exists(link, name))).await;
    let is_missing = |name, exists: Option<bool>| exists.map_or(missing_before.contains(name), |exists| !exists);
    chosen
        .iter()
        .zip(answers)
        .filter(|(name, exists)| is_missing(name, *exists))
        .map(|(name, _)| name.clone())
        .collect()
}

pub fn warning(namespace: &Text) -> Text {
    format!("the namespace `{namespace}` does not exist; check the name given with -n").into()
}

async fn exists(link: &Arc<Link>, name: &str) -> Option<bool> {
    match Call::get(&format!("/api/v1/namespaces/{}", escaped(name))).fetch::<IgnoredAny>(link).await {
        Ok(_) => Some(true),
        // A gateway that does not serve namespaces answers 404 too, but only the server names the object.
        Err(Trouble::Answered { code: 404, message, .. }) if message.contains(&format!("\"{name}\"")) => Some(false),
        Err(_) => None,
    }
}
