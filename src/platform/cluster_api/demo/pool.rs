//! Simulates a pool that replaces one machine at a time: a new one is created and joins, and an old one drains.

use std::fmt;

use chrono::TimeDelta;
use fastrand::Rng;

use crate::model::Time;

/// A Kubernetes version, by minor and patch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "v1.{}.{}", self.0, self.1)
    }
}

/// A condition's status, and when it last changed.
#[derive(Clone, Copy, Debug)]
pub struct TimedFlag {
    pub is_set: bool,
    pub since: Time,
}

impl TimedFlag {
    pub fn unset(since: Time) -> Self {
        Self { is_set: false, since }
    }

    /// Returns whether the value changed.
    pub fn set(&mut self, is_set: bool, now: Time) -> bool {
        let changes = self.is_set != is_set;
        if changes {
            *self = Self { is_set, since: now };
        }
        changes
    }
}

/// A failure that is injected into a rollout once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A drain never ends.
    Budget { pod: &'static str, budget: &'static str },
    /// A new machine fails.
    Quota,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Provisioning,
    Joining,
    Running,
    Draining,
    Stuck(Fault),
}

#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub version: Version,
    pub created: Time,
}

#[derive(Debug)]
pub struct Machine {
    pub name: String,
    pub revision: Revision,
    pub created: Time,
    pub joined: Option<Time>,
    pub stage: Stage,
    pub since: Time,
    /// When it leaves its stage.
    pub due: Option<Time>,
    /// When its health check saw the annotation that asks for remediation.
    pub marked: Option<Time>,
}

#[derive(Debug)]
pub struct Pool {
    pub name: String,
    pub entry: String,
    pub replicas: usize,
    pub previous: Option<Revision>,
    pub revision: Revision,
    pub machines: Vec<Machine>,
    /// When an old machine was last removed.
    pub last_departure: Option<Time>,
    pub rollout_after: Option<Time>,
    pub paused: TimedFlag,
    pub rolling: TimedFlag,
    pub deferred: bool,
    /// The fault occurs once this many machines are new.
    pub fault: Option<(usize, Fault)>,
    /// How many seconds it usually takes to replace one machine.
    pace: i64,
    rng: Rng,
}

impl Pool {
    pub fn new(name: String, entry: String, replicas: usize, version: Version, pace: i64, created: Time) -> Self {
        let mut rng = Rng::with_seed(stable_hash(&name));
        let revision = Revision { name: format!("{name}-{}", suffix(&mut rng)), version, created };
        let mut pool = Self {
            name,
            entry,
            replicas,
            previous: None,
            revision,
            machines: Vec::new(),
            last_departure: None,
            rollout_after: None,
            paused: TimedFlag::unset(created),
            rolling: TimedFlag::unset(created),
            deferred: false,
            fault: None,
            pace,
            rng,
        };
        for _ in 0..replicas {
            let since = created + pool.random_duration(60);
            let machine = pool.new_machine(created);
            pool.machines.push(Machine { joined: Some(since), stage: Stage::Running, since, due: None, ..machine });
        }
        pool
    }

    pub fn is_old(&self, machine: &Machine) -> bool {
        machine.revision.name != self.revision.name
    }

    pub fn is_ready_on_spec(&self) -> bool {
        self.machines.len() == self.replicas
            && self.machines.iter().all(|machine| machine.stage == Stage::Running && !self.is_old(machine))
    }

    pub fn new_revision(&mut self, version: Version, now: Time) {
        let revision = Revision { name: format!("{}-{}", self.name, suffix(&mut self.rng)), version, created: now };
        self.previous = Some(std::mem::replace(&mut self.revision, revision));
    }

    pub fn mark(&mut self, index: usize, now: Time) {
        let machine = &mut self.machines[index];
        (machine.marked, machine.due) = (Some(now), Some(now + TimeDelta::seconds(3)));
    }

    /// Advances the simulation, and returns whether anything changed.
    pub fn tick(&mut self, may_replace: bool, now: Time) -> bool {
        let due = self.machines.iter().position(|machine| machine.due.is_some_and(|due| due <= now));
        if let Some(index) = due {
            self.advance(index, now);
        }
        let started = may_replace && !self.paused.is_set && self.start_step(now);
        let is_rolling = self.machines.iter().any(|machine| self.is_old(machine));
        let flipped = self.rolling.set(is_rolling, now);
        // The controller deletes the old MachineSet once the rollout is complete.
        let cleaned_up = self.is_ready_on_spec() && self.previous.take().is_some();
        due.is_some() || started || flipped || cleaned_up
    }

    fn advance(&mut self, index: usize, now: Time) {
        let Machine { stage, marked, .. } = self.machines[index];
        match stage {
            Stage::Draining => {
                let gone = self.machines.remove(index);
                self.last_departure = if self.is_old(&gone) { Some(now) } else { self.last_departure };
            }
            _ if marked.is_some() => self.enter(index, Stage::Draining, Some(15), now),
            Stage::Provisioning => match self.take_fault(|fault| fault == Fault::Quota) {
                Some(fault) => self.enter(index, Stage::Stuck(fault), None, now),
                None => self.enter(index, Stage::Joining, Some(20), now),
            },
            _ => {
                self.machines[index].joined = Some(now);
                self.enter(index, Stage::Running, None, now);
            }
        }
    }

    fn start_step(&mut self, now: Time) -> bool {
        if self.machines.iter().any(|machine| machine.stage != Stage::Running) {
            return false;
        }
        match self.machines.iter().position(|machine| self.is_old(machine)) {
            Some(index) if self.machines.len() > self.replicas => {
                match self.take_fault(|fault| fault != Fault::Quota) {
                    Some(fault) => self.enter(index, Stage::Stuck(fault), None, now),
                    None => self.enter(index, Stage::Draining, Some(35), now),
                }
            }
            None if self.machines.len() >= self.replicas => return false,
            _ => {
                let machine = self.new_machine(now);
                self.machines.push(machine);
            }
        }
        true
    }

    fn take_fault(&mut self, fits: impl Fn(Fault) -> bool) -> Option<Fault> {
        let new = self.machines.iter().filter(|machine| !self.is_old(machine)).count();
        self.fault.take_if(|(after, fault)| new >= *after && fits(*fault)).map(|(_, fault)| fault)
    }

    fn enter(&mut self, index: usize, stage: Stage, percent_of_pace: Option<i64>, now: Time) {
        let due = percent_of_pace.map(|percent| now + self.random_duration(percent));
        let machine = &mut self.machines[index];
        (machine.stage, machine.since, machine.due) = (stage, now, due);
    }

    fn new_machine(&mut self, now: Time) -> Machine {
        Machine {
            name: format!("{}-{}", self.name, suffix(&mut self.rng)),
            revision: self.revision.clone(),
            created: now,
            joined: None,
            stage: Stage::Provisioning,
            since: now,
            due: Some(now + self.random_duration(45)),
            marked: None,
        }
    }

    /// Returns `percent` of the usual time per machine, varied at random by up to 40%.
    fn random_duration(&mut self, percent: i64) -> TimeDelta {
        TimeDelta::seconds((self.pace * percent * self.rng.i64(60..=140) / 10_000).max(1))
    }
}

/// Seeds and uids are derived from names, so that one cluster's simulation does not depend on the others.
pub fn stable_hash(name: &str) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, name)
}

/// Returns five random characters from the alphabet that Kubernetes uses for generated names.
fn suffix(rng: &mut Rng) -> String {
    (0..5).filter_map(|_| rng.choice(b"bcdfghjklmnpqrstvwxz2456789")).copied().map(char::from).collect()
}
