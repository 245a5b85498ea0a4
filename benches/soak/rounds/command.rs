//! The command of a round, the clusters that it is meant for, and how a user runs it.

use std::time::Duration;

use fastrand::Rng;

use super::fleet::{CLUSTERS, Cluster, VERSION, namespace};
use super::pick;
use crate::support::{Sandbox, eventually};

#[derive(Clone, Debug)]
pub struct Command {
    pub verb: Verb,
    /// It reads this many contexts, from the first.
    pub contexts: usize,
    /// The namespace to pass with `-n`.
    pub namespaces: &'static [char],
    choice: Choice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    /// The gate either waits for a few seconds, or checks once.
    Wait {
        has_version: bool,
        is_patient: bool,
    },
    Act(Action, Confirmation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Pause,
    PauseInTurn,
    /// `maintain --pool`, whose guards need the control plane and the machines.
    Roll,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    Flag,
    Typed,
    DryRun,
    /// Something else is typed at the question.
    Declined,
    /// There is neither a terminal nor `--yes`.
    Absent,
}

#[derive(Clone, Debug)]
enum Choice {
    /// `-l env=prod`.
    Selector,
    /// Each name comes with its namespace or without.
    Names(Vec<Cluster>, bool),
}

pub struct Outcome {
    pub code: Option<i32>,
    /// This holds both stdout and stderr.
    pub output: String,
}

impl Confirmation {
    pub fn is_given(self) -> bool {
        matches!(self, Self::Flag | Self::Typed)
    }
}

impl Command {
    pub fn draw(rng: &mut Rng, contexts: usize) -> Self {
        let verb = if rng.bool() {
            Verb::Wait { has_version: rng.bool(), is_patient: rng.u8(..4) == 0 }
        } else {
            let action = pick(rng, &[(5, Action::Pause), (1, Action::PauseInTurn), (3, Action::Roll)]);
            let given = [(12, Confirmation::Flag), (4, Confirmation::Typed)];
            let withheld = [(4, Confirmation::DryRun), (3, Confirmation::Declined), (1, Confirmation::Absent)];
            Verb::Act(action, pick(rng, &[&given[..], &withheld].concat()))
        };
        let namespaces = pick::<&[char]>(rng, &[(4, &[]), (1, &['a']), (1, &['a', 'b'])]);
        let mut command = Self { verb, contexts, namespaces, choice: Choice::Selector };
        let is_roll = matches!(verb, Verb::Act(Action::Roll, _));
        if is_roll || rng.u8(..5) < 3 {
            let mut named: Vec<_> = command.in_scope().collect();
            rng.shuffle(&mut named);
            named.truncate(if is_roll { 1 } else { pick(rng, &[(3, 1), (1, 2)]) });
            // Without `-n`, a bare name may rightly mean the one in the context's own namespace.
            let is_unclear = namespaces.is_empty() && named.iter().any(|cluster| cluster.name == "web");
            command.choice = Choice::Names(named, rng.bool() || is_unclear);
        }
        command
    }

    fn in_scope(&self) -> impl Iterator<Item = Cluster> {
        let is_read = |cluster: &Cluster| self.namespaces.is_empty() || self.namespaces.contains(&cluster.namespace);
        CLUSTERS.into_iter().filter(move |cluster| cluster.context < self.contexts && is_read(cluster))
    }

    /// Returns the clusters that it is meant for, if nothing is hidden. There are none if a name is ambiguous.
    pub fn meant(&self) -> Vec<Cluster> {
        let Choice::Names(named, has_namespace) = &self.choice else {
            return self.in_scope().filter(|cluster| cluster.is_prod).collect();
        };
        let is_ambiguous = |named: &Cluster| {
            let fits =
                |other: &Cluster| other.name == named.name && (!has_namespace || other.namespace == named.namespace);
            self.in_scope().filter(fits).count() > 1
        };
        if named.iter().any(is_ambiguous) { Vec::new() } else { named.clone() }
    }

    pub fn arguments(&self, worker: usize) -> Vec<String> {
        let mut line = match self.verb {
            Verb::Wait { has_version, is_patient } => {
                let version = if has_version { format!("--version {VERSION}") } else { String::new() };
                format!("wait --timeout {}s {version}", if is_patient { 4 } else { 0 })
            }
            Verb::Act(Action::Pause, _) => "pause".to_owned(),
            Verb::Act(Action::PauseInTurn, _) => "pause --at-once 1".to_owned(),
            Verb::Act(Action::Roll, _) => format!("maintain --pool {}-pool", self.first_name()),
        };
        line += match self.verb {
            Verb::Act(_, Confirmation::Flag) => " --yes",
            Verb::Act(_, Confirmation::DryRun) => " --dry-run",
            _ => "",
        };
        line += if self.contexts > 1 { " --all-contexts" } else { "" };
        line.extend(self.namespaces.iter().map(|letter| format!(" -n {}", namespace(*letter, worker))));
        match &self.choice {
            Choice::Selector => line += " -l env=prod",
            Choice::Names(named, false) => line.extend(named.iter().map(|cluster| format!(" {}", cluster.name))),
            Choice::Names(named, true) => {
                line.extend(named.iter().map(|it| format!(" {}/{}", namespace(it.namespace, worker), it.name)));
            }
        }
        line.split_whitespace().map(str::to_owned).collect()
    }

    fn first_name(&self) -> &str {
        if let Choice::Names(named, _) = &self.choice { named[0].name } else { "" }
    }

    pub fn run(&self, sandbox: &Sandbox, arguments: &[&str]) -> Outcome {
        let Verb::Act(action, confirmation @ (Confirmation::Typed | Confirmation::Declined)) = self.verb else {
            let ran = sandbox.run(arguments);
            return Outcome { code: ran.code, output: ran.stdout + &ran.stderr };
        };
        let mut terminal = sandbox.terminal(arguments);
        let is_asked = eventually("a question or the program's end", || {
            if terminal.output().contains("to cancel: ") {
                Some(true)
            } else {
                (!terminal.is_running()).then_some(false)
            }
        });
        if is_asked {
            let output = terminal.output();
            let count = output.split_once("This acts on ").and_then(|(_, rest)| rest.split(' ').next());
            let phrase = match (confirmation, count, action) {
                (Confirmation::Declined, ..) => "no",
                (_, Some(count), _) => count,
                (_, None, Action::Roll) => self.first_name(),
                (_, None, _) => "yes",
            };
            terminal.send(phrase);
            eventually("the echo", || terminal.output().ends_with(&format!(": {phrase}")).then_some(()));
            // An Enter that follows at once is taken for part of a paste.
            std::thread::sleep(Duration::from_millis(50));
            terminal.send("\r");
        }
        Outcome { code: terminal.finish().map(u32::cast_signed), output: terminal.output().replace('\r', "") }
    }
}
