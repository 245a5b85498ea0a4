//! Interprets Gardener's health checks of a Shoot.

use super::codes::UNHEALTHY;
use super::objects::Shoot;
use crate::model::{Condition, Rank, Reason, Time};
use crate::platform::wording::with_detail;

/// The conditions that a cluster needs in order to serve, with causes before their effects. Monitoring is not needed.
const SERVING: [&str; 4] = ["ControlPlaneHealthy", "APIServerAvailable", "EveryNodeReady", "SystemComponentsHealthy"];

fn serving(shoot: &Shoot) -> impl Iterator<Item = &Condition> {
    SERVING.iter().filter_map(|kind| shoot.status.conditions.get(kind))
}

/// Returns whether the cluster serves and, if it does not, since when.
pub fn of(shoot: &Shoot) -> (Option<bool>, Option<Time>) {
    if serving(shoot).any(Condition::is_false) {
        return (Some(false), serving(shoot).filter(|check| check.is_false()).filter_map(|check| check.since).min());
    }
    let is_known = serving(shoot).next().is_some() && serving(shoot).all(|check| check.status != "Unknown");
    (is_known.then_some(true), None)
}

fn summary(check: &Condition) -> String {
    match check.kind.as_str() {
        kind if !check.is_false() => format!("Check {kind} gets no report"),
        "ControlPlaneHealthy" => "The control plane is unhealthy".to_owned(),
        "APIServerAvailable" => "The API server is down".to_owned(),
        "EveryNodeReady" => "Not every node is ready".to_owned(),
        "SystemComponentsHealthy" => "System components are unhealthy".to_owned(),
        kind => format!("Check {kind} fails"),
    }
}

/// Reports failing checks. They rank as a note unless the cluster should serve, and is down or has stopped reporting.
pub fn reason(shoot: &Shoot, should_serve: bool) -> Option<Reason> {
    let bad: Vec<_> = shoot.status.conditions.iter().filter(|it| it.is_false() || it.status == "Unknown").collect();
    let names: Vec<_> = bad.iter().map(|check| format!("{} is {}", check.kind, check.status)).collect();
    let outage = serving(shoot).find(|check| check.is_false());
    let first = outage.or(bad.first().copied())?;
    let reason = UNHEALTHY.because(with_detail(&names.join(", "), first.message())).summarized(summary(first));
    // The checks become `Unknown` when the seed's gardenlet is gone, and then no run can start either.
    let explains_wait = !shoot.is_observed() && serving(shoot).any(|check| check.status == "Unknown");
    Some(if (outage.is_some() || explains_wait) && should_serve { reason } else { reason.ranked(Rank::Note) })
}
