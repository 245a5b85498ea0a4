//! What a platform itself says about an upgrade that has not begun, for `check`.

use crate::model::{Cluster, Code, Goal, Level, Reason, Text, Version};

/// The upgrade that is checked.
#[derive(Clone, Copy, Debug)]
pub struct Upgrade<'a> {
    /// The version of the API server.
    pub from: Version<'a>,
    pub goal: Goal,
}

impl Upgrade<'_> {
    pub fn is_minor(&self) -> bool {
        self.goal.minor > self.from.minor
    }
}

#[derive(Debug, Default)]
pub struct Preflight {
    pub findings: Vec<Reason>,
    /// Why some of the platform's refusals cannot be predicted.
    pub not_checked: Option<Text>,
}

impl Preflight {
    /// Takes over the cluster's reasons that have one of these codes, at this level.
    pub(super) fn with_reasons(mut self, cluster: &Cluster, codes: &[&Code], level: Level) -> Self {
        let reasons = cluster.reasons.iter().filter(|reason| codes.iter().any(|code| reason.is(code)));
        self.findings.extend(reasons.map(|reason| Reason { level, ..reason.clone() }));
        self
    }
}

/// Whether the cluster's spec already asks for the goal, so that the platform has accepted it.
pub(super) fn is_requested(cluster: &Cluster, goal: Goal) -> bool {
    cluster.target_version.as_deref().and_then(Version::parse).is_some_and(|target| goal.is_reached_by(&target))
}
