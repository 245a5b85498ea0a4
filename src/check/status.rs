//! Checks what the cluster's verdict already says, and asks its platform for its own refusals.

use std::collections::HashSet;

use super::codes::{NOT_RUNNING, UPGRADE_UNFINISHED};
use super::{CheckResult, RuleResult};
use crate::model::{Cluster, Level, Reason, State, Text, UNHEALTHY};
use crate::platform::{self, Upgrade};

/// Fails if the verdict may be out of date.
pub fn current(cluster: &Cluster) -> Result<(), Text> {
    cluster.stale_since.map_or(Ok(()), |since| Err(format!("its data is stale since {since}").into()))
}

pub fn check(cluster: &Cluster) -> CheckResult {
    current(cluster)?;
    let mut outcome: RuleResult = cluster.reasons.iter().filter(|it| it.level == Level::Blocker).cloned().collect();
    if cluster.healthy == Some(false) && outcome.findings.iter().all(|finding| !finding.is(&UNHEALTHY)) {
        let reason = cluster.reasons.iter().find(|reason| reason.is(&UNHEALTHY)).cloned();
        let reason = reason.unwrap_or_else(|| UNHEALTHY.because("the platform says that the cluster does not serve"));
        outcome.findings.push(Reason { level: Level::Blocker, ..reason });
    }
    // Two codes may describe one error.
    let mut seen = HashSet::new();
    outcome.findings.retain(|finding| seen.insert((finding.summary.clone(), finding.object.clone())));
    if outcome.findings.is_empty() {
        outcome.add(state(cluster));
    }
    Ok(outcome)
}

fn state(cluster: &Cluster) -> Result<Option<Reason>, Text> {
    let why = cluster.why().map_or("", |reason| &reason.message);
    let (code, summary) = match cluster.state {
        State::UpToDate | State::Hibernated => return Ok(None),
        State::Pending if cluster.at_rest => return Ok(None),
        State::Unknown => return Err(format!("its state is unknown; {why}").trim_end_matches([' ', ';']).into()),
        State::Failed => (&NOT_RUNNING, "its last operation failed"),
        State::Creating => (&NOT_RUNNING, "the cluster is still being created"),
        State::Deleting => (&NOT_RUNNING, "the cluster is being deleted"),
        State::Upgrading | State::Pending => (&UPGRADE_UNFINISHED, "an upgrade is unfinished"),
    };
    Ok(Some(code.because(if why.is_empty() { summary } else { why }).summarized(summary)))
}

pub fn platform_refusals(cluster: &Cluster, upgrade: Upgrade) -> RuleResult {
    let preflight = platform::by_name(cluster.id.platform).map(|it| it.preflight(cluster, upgrade)).unwrap_or_default();
    RuleResult { findings: preflight.findings, not_checked: preflight.not_checked.into_iter().collect() }
}
