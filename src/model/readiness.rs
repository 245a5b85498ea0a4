//! Whether a cluster is ready for an upgrade, and how the command and the screen word that.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::wording::{count, thousands};
use super::{ClusterId, Goal, Level, Reason, Text};

/// The text lists this many findings of one code, and counts the rest. JSON has them all.
const MAX_LISTED: usize = 10;

/// The result of all checks on one cluster. It is an item of `check -o json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Readiness {
    pub cluster: ClusterId,
    /// This is `None` if no goal was given and the cluster's version is unknown.
    pub goal: Option<Goal>,
    ready: Option<bool>,
    /// Blockers come first.
    pub findings: Vec<Reason>,
    pub not_checked: Vec<NotChecked>,
}

/// A check that could not run, or could not run in full.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct NotChecked {
    pub check: &'static str,
    pub reason: Text,
}

impl Readiness {
    pub fn new(
        cluster: ClusterId,
        goal: Option<Goal>,
        mut findings: Vec<Reason>,
        not_checked: Vec<NotChecked>,
    ) -> Self {
        findings.sort_by(|a, b| (a.level, &a.code).cmp(&(b.level, &b.code)));
        let is_blocked = findings.iter().any(|finding| finding.level == Level::Blocker);
        let ready = if is_blocked { Some(false) } else { not_checked.is_empty().then_some(true) };
        Self { cluster, goal, ready, findings, not_checked }
    }

    /// Returns `None` if nothing was found to block the upgrade, but some check could not run.
    pub fn ready(&self) -> Option<bool> {
        self.ready
    }

    /// Sorts the clusters that are not ready first, and the ready ones last.
    pub fn sort(all: &mut [Self]) {
        all.sort_by_cached_key(|it| (it.ready.map_or(1, |ready| 2 * u8::from(ready)), it.cluster.clone()));
    }

    /// Returns a sentence such as `3 clusters: 1 not ready, 2 ready`.
    pub fn summary(all: &[Self]) -> String {
        let parts = [Some(false), None, Some(true)].into_iter().filter_map(|ready| {
            let number = all.iter().filter(|it| it.ready == ready).count();
            (number > 0).then(|| format!("{} {}", thousands(number), ready_word(ready)))
        });
        format!("{}: {}", count(all.len(), "cluster"), parts.collect::<Vec<_>>().join(", "))
    }
}

fn ready_word(ready: Option<bool>) -> &'static str {
    match ready {
        Some(false) => "not ready",
        None => "not fully checked",
        Some(true) => "ready",
    }
}

/// Writes a heading and the lines below it. Findings that share a remedy have it once, after the last of them.
impl fmt::Display for Readiness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let goal = self.goal.map_or_else(|| "the next minor".to_owned(), String::from);
        let source = &self.cluster.source;
        let source = if *source == self.cluster.name { String::new() } else { format!(" ({source})") };
        writeln!(out, "{}: {}{source}, for {goal}", ready_word(self.ready), self.cluster)?;
        for alike in self.findings.chunk_by(|a, b| (a.level, &a.code, &a.advice) == (b.level, &b.code, &b.advice)) {
            for Reason { level, summary, message, object, .. } in alike.iter().take(MAX_LISTED) {
                writeln!(out, "  {}: {summary}", if *level == Level::Blocker { "blocker" } else { "warning" })?;
                let parts =
                    [object.as_deref(), Some(message.as_str()).filter(|_| !message.eq_ignore_ascii_case(summary))];
                let detail = parts.into_iter().flatten().collect::<Vec<_>>().join(": ");
                if !detail.is_empty() {
                    writeln!(out, "    {detail}")?;
                }
            }
            if alike.len() > MAX_LISTED {
                writeln!(out, "    and {} more, which `check -o json` lists", thousands(alike.len() - MAX_LISTED))?;
            }
            writeln!(out, "    fix: {}", alike[0].advice)?;
        }
        let mut by_reason: BTreeMap<&Text, Vec<&str>> = BTreeMap::new();
        for NotChecked { check, reason } in &self.not_checked {
            by_reason.entry(reason).or_default().push(check);
        }
        by_reason
            .iter()
            .try_for_each(|(reason, checks)| writeln!(out, "  not checked: {} ({reason})", checks.join(", ")))
    }
}
