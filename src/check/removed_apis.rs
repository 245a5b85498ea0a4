//! Checks for requests to APIs that the goal no longer serves.

use std::collections::{BTreeMap, BTreeSet};

use super::CheckResult;
use super::codes::REMOVED_API;
use super::workload::{Workload, reference};
use crate::model::wording::count;
use crate::model::{Level, Reason, Text, Version};
use crate::platform::Upgrade;
use crate::platform::check_kinds::{REQUEST_COUNTS, RequestCount};
use crate::source::Scan;

const METRIC: &str = "apiserver_requested_deprecated_apis{";
const REMOVAL_LABEL: &str = "apirequestcounts.apiserver.openshift.io/removedInRelease";
/// These watch every API that is served, and stop by themselves once it is not.
const BUILT_IN_USERS: [&str; 2] =
    ["system:kube-controller-manager", "system:serviceaccount:kube-system:generic-garbage-collector"];

pub async fn check(
    workload: Result<Workload<'_>, Text>,
    upgrade: Upgrade<'_>,
    has_request_counts: bool,
) -> CheckResult {
    // A patch removes no API.
    if !upgrade.is_minor() {
        return Ok(super::RuleResult::default());
    }
    let workload = workload?;
    if !has_request_counts {
        return Ok(from_metric(&workload.metric(METRIC).await?, upgrade).collect());
    }
    match workload.list::<RequestCount>(Scan { label_selector: REMOVAL_LABEL, ..Scan::all(&REQUEST_COUNTS) }).await {
        Ok(counts) => Ok(counts.iter().filter_map(|counted| from_request_count(counted, upgrade)).collect()),
        Err(why) => Ok(from_metric(&workload.metric(METRIC).await.map_err(|_| why)?, upgrade).collect()),
    }
}

fn is_removed(release: &str, upgrade: Upgrade) -> bool {
    Version::parse(release).is_some_and(|release| release.series() <= upgrade.goal.series())
}

/// The metric names no client and stays set until the server restarts, so it only gives warnings.
pub fn from_metric(samples: &[String], upgrade: Upgrade) -> impl Iterator<Item = Reason> + use<> {
    let removed = |sample: &String| {
        let (labels, value) = sample.strip_prefix(METRIC)?.split_once('}')?;
        let labels: BTreeMap<_, _> = labels.split(',').filter_map(|label| label.split_once('=')).collect();
        let [resource, version, group, release] = ["resource", "version", "group", "removed_release"]
            .map(|name| labels.get(name).map_or("", |value| value.trim_matches('"')));
        let api = format!("{resource}.{version}.{group}").trim_end_matches('.').to_owned();
        (value.trim() != "0" && is_removed(release, upgrade)).then(|| (api, release.to_owned()))
    };
    // Each subresource has a sample of its own.
    samples.iter().filter_map(removed).collect::<BTreeSet<_>>().into_iter().map(|(api, release)| {
        let message = format!("{api} was requested since the API server started, and {release} removes it");
        let finding = REMOVED_API.because(message).summarized(format!("removed in {release}: {api}"));
        Reason { level: Level::Warning, ..finding }
    })
}

fn from_request_count(counted: &RequestCount, upgrade: Upgrade) -> Option<Reason> {
    let (status, api) = (&counted.status, &counted.metadata.name);
    let (built_in, others): (Vec<_>, Vec<_>) =
        status.users().partition(|user| BUILT_IN_USERS.contains(&&*user.username));
    let requests = built_in.iter().fold(status.request_count, |left, user| left.saturating_sub(user.request_count));
    if !is_removed(&status.removed_in_release, upgrade) || requests == 0 && others.is_empty() {
        return None;
    }
    let users = others.iter().map(|user| user.username.as_str()).collect::<BTreeSet<_>>();
    // Only the busiest users are recorded by name.
    let (level, users) = if users.is_empty() {
        (Level::Warning, "users that were not recorded".to_owned())
    } else {
        (Level::Blocker, users.into_iter().collect::<Vec<_>>().join(", "))
    };
    let requests = count(usize::try_from(requests).unwrap_or(usize::MAX), "request");
    let finding = REMOVED_API.because(format!("{requests} in the last 24 hours, from {users}"));
    let finding = finding.summarized(format!("removed in {}: {api}", status.removed_in_release));
    Some(Reason { level, ..finding.about(reference(&REQUEST_COUNTS, &counted.metadata)) })
}
