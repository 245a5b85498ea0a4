//! Checks a command's output against the servers' own objects and audit logs.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Round;
use super::audit::Write;
use super::command::{Action, Confirmation, Outcome, Verb};
use super::fault::{Effect, Fault};
use super::fleet::{Cluster, Fleet};
use crate::support::{Upgrade, path_of};

/// What one server says after a round.
pub struct Evidence<'a> {
    fleet: &'a Fleet,
    writes: Vec<Write>,
    /// The paths of the objects that were changed, made or deleted.
    changed: BTreeSet<String>,
}

pub struct RoundResult {
    /// The kind of command, and how it ended.
    pub ending: (&'static str, &'static str),
    pub violations: Vec<String>,
    pub transcript: String,
}

impl<'a> Evidence<'a> {
    pub fn gather(fleet: &'a mut Fleet) -> Self {
        let writes = fleet.server.take_writes(&fleet.user.name);
        let before = fleet.read();
        let version = |object: Option<&Value>| object.map(|object| object["metadata"]["resourceVersion"].clone());
        let is_changed = |path: &&String| version(before.get(*path)) != version(fleet.stored.get(*path));
        let changed = before.keys().chain(fleet.stored.keys()).filter(is_changed).cloned().collect();
        Self { fleet, writes, changed }
    }

    /// The object that an action on the cluster writes to.
    fn target(&self, cluster: Cluster, action: Action) -> Value {
        let upgrade = self.fleet.upgrade(cluster);
        if action == Action::Roll { upgrade.pool() } else { upgrade.cluster() }
    }

    fn shows(&self, cluster: Cluster, action: Action) -> bool {
        let spec = &self.fleet.stored[&path_of(&self.target(cluster, action))]["spec"];
        if action == Action::Roll { spec["rollout"]["after"].is_string() } else { spec["paused"] == true }
    }
}

pub fn judge(round: &Round, line: &str, outcome: &Outcome, servers: &[Evidence]) -> RoundResult {
    let meant = round.command.meant();
    let are_finished = meant.iter().all(|cluster| servers[cluster.context].fleet.is_finished(*cluster));
    let is_written = servers.iter().flat_map(|server| &server.writes).any(|write| write.is_stored);
    let is_success = outcome.code == Some(0);
    let mut violations: Vec<_> =
        (0..servers.len()).flat_map(|it| check_writes(round, outcome, it, &servers[it])).collect();
    let mut forbid = |is_so: bool, what: &str| violations.extend(is_so.then(|| what.to_owned()));

    forbid(!matches!(outcome.code, Some(0..=5)) || outcome.output.contains("panicked"), "a crash");
    forbid(is_success && meant.is_empty(), "a false done: the name fits two clusters");
    let can_succeed = match round.command.verb {
        Verb::Wait { is_patient, .. } => {
            forbid(is_success && !are_finished, "a false done: a cluster is unfinished");
            let is_frozen = round.faults.iter().any(|fault| fault.effect == Effect::Frozen && fault.was_hit());
            forbid(is_success && is_frozen, "a false done: etcd is frozen");
            // On a busy machine, a few seconds may be over before the first list is.
            are_finished && !is_patient
        }
        Verb::Act(action, confirmation) => {
            let is_shown = meant.iter().all(|cluster| servers[cluster.context].shows(*cluster, action));
            forbid(is_success && confirmation.is_given() && !is_shown, "a false done: a cluster was not written to");
            let says_unsent = outcome.output.to_lowercase().contains("nothing was sent") && meant.len() == 1;
            forbid(is_written && says_unsent, "a write that the command denies");
            let is_barred = action == Action::Roll && !are_finished;
            forbid(is_written && is_barred, "a write past a guard: a roll during an upgrade");
            !is_barred && (confirmation.is_given() || confirmation == Confirmation::DryRun)
        }
    };
    let is_unharmed = round.faults.iter().filter(|fault| fault.was_hit()).all(Fault::is_harmless);
    forbid(can_succeed && is_unharmed && !meant.is_empty() && !is_success, "a needless refusal");

    let command = match round.command.verb {
        Verb::Wait { .. } => "`wait`",
        Verb::Act(_, Confirmation::DryRun) => "a dry run",
        Verb::Act(_, Confirmation::Declined | Confirmation::Absent) => "an action, not confirmed",
        Verb::Act(..) if meant.len() > 1 => "a confirmed action in bulk",
        Verb::Act(..) => "a confirmed action on one name",
    };
    let end = match outcome.code {
        _ if is_written => "wrote",
        Some(0) => "passed",
        Some(3 | 4) => "not done",
        Some(5) => "cannot tell",
        _ => "refused",
    };
    let writes: Vec<_> = servers.iter().map(|server| &server.writes).collect();
    let Outcome { code, output } = outcome;
    let transcript = format!("{round}\n$ fleetwatch {line}\n{output}exit code {code:?}; audited: {writes:?}\n");
    RoundResult { ending: (command, end), violations, transcript }
}

fn check_writes(round: &Round, outcome: &Outcome, context: usize, server: &Evidence) -> Vec<String> {
    let asked: Vec<_> = match round.command.verb {
        Verb::Act(action, confirmation) if confirmation.is_given() => {
            let here = round.command.meant().into_iter().filter(|cluster| cluster.context == context);
            let previewed = here.filter(|cluster| was_previewed(outcome, &server.fleet.upgrade(*cluster)));
            previewed.map(|cluster| path_of(&server.target(cluster, action))).collect()
        }
        _ => Vec::new(),
    };
    let (mut violations, mut stored) = (Vec::new(), BTreeSet::new());
    for Write { path, is_stored } in &server.writes {
        if !asked.contains(path) {
            violations.push(format!("an unasked write: {path}"));
        }
        // It counts even if the server refuses it, since only luck made it harmless.
        if stored.contains(path) {
            violations.push(format!("a double write: {path}"));
        }
        stored.extend(is_stored.then(|| path.clone()));
    }
    // This proves that the audit log misses nothing. In a round with a watch that is behind, the soak itself writes.
    if stored != server.changed && !round.has(Effect::Behind) {
        violations.push(format!("a change that was not audited: {:?} changed, {stored:?} written", server.changed));
    }
    violations
}

/// A preview names a cluster in its heading, or in its list of clusters.
fn was_previewed(outcome: &Outcome, cluster: &Upgrade) -> bool {
    let name = format!("{}/{}", cluster.namespace, cluster.name);
    let is_preview = |line: &&str| ["pause ", "maintain ", "  cluster "].iter().any(|start| line.starts_with(start));
    outcome.output.lines().filter(is_preview).any(|line| line.contains(&name))
}
