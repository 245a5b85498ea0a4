//! Each round runs one short command under a few faults. The seed and the round's number decide all that is drawn.

mod audit;
mod checks;
mod command;
mod fault;
mod fleet;
mod tally;
mod worker;

use std::fmt;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use fastrand::Rng;

use crate::{Findings, Settings};
use audit::AuditedServer;
use command::{Command, Verb};
use fault::{Effect, Fault, Part, Stage};
use fleet::{Cluster, Symptom};
use tally::Tally;
use worker::Worker;

/// A round spends most of its time in back-offs, so many more fit than there are cores.
const WORKERS: usize = 20;

/// One round in this many freezes etcd, which takes a command 15 s or more to find out.
const FREEZE_ODDS: u32 = 150;

pub struct Round {
    seed: u64,
    number: u64,
    command: Command,
    /// There is at most one, because a second would hold the gate even if the first were overlooked.
    unfinished: Option<(Cluster, Symptom)>,
    /// A request is hit by the first fault that applies to it.
    faults: Vec<Fault>,
}

impl Round {
    fn draw(seed: u64, number: u64) -> Arc<Self> {
        let rng = &mut Rng::with_seed(rustc_hash::FxBuildHasher.hash_one((seed, number)));
        let is_frozen = rng.u32(..FREEZE_ODDS) == 0;
        let contexts = if is_frozen { 1 } else { pick(rng, &[(3, 1), (1, 2)]) };
        let command = Command::draw(rng, contexts);
        let symptom = pick(rng, &[(2, Symptom::OldWorker), (1, Symptom::NewerPool), (1, Symptom::NewerControlPlane)]);
        let unfinished = rng.choice(command.meant()).filter(|_| !is_frozen && rng.bool()).map(|it| (it, symptom));
        let mut faults: Vec<_> = (0..rng.u8(..8)).map(|_| Fault::draw_brief(rng, &command)).collect();
        if is_frozen {
            faults.push(Fault::lasting(0, Part::Etcd, Effect::Frozen, Stage::draw(rng, &command)));
        } else {
            let harmful = pick(rng, &[(2, 0), (5, 1), (3, 2)]);
            faults.extend((0..harmful).map(|_| Fault::draw_harmful(rng, &command)));
        }
        if let (Verb::Wait { .. }, Some((cluster, _)), 0) = (command.verb, unfinished, rng.u8(..4)) {
            faults.push(Fault::lasting(cluster.context, Part::Watch, Effect::Behind, Stage::Start));
        }
        Arc::new(Self { seed, number, command, unfinished, faults })
    }

    fn has(&self, effect: Effect) -> bool {
        self.faults.iter().any(|fault| fault.effect == effect)
    }
}

impl fmt::Display for Round {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "round {}: {:?}, unfinished: {:?}", self.number, self.command.verb, self.unfinished)?;
        self.faults.iter().try_for_each(|fault| write!(out, "\n  {fault:?}"))
    }
}

pub fn run(settings: &Settings) -> Findings {
    let [east, west, freezable] = start_servers();
    // Rounds that freeze etcd take turns on a server of their own, so that the others go on.
    let freezing_lane = Mutex::new(Worker::new(WORKERS, [&freezable, &west]));
    let (next, tally, began) = (AtomicU64::new(0), Mutex::new(Tally::default()), Instant::now());
    let work = |number| {
        let mut worker = Worker::new(number, [&east, &west]);
        while began.elapsed() < settings.length {
            let round = Round::draw(settings.seed, next.fetch_add(1, Ordering::Relaxed));
            let round_result = catch_unwind(AssertUnwindSafe(|| {
                if round.has(Effect::Frozen) {
                    freezing_lane.lock().expect("no earlier panic under a frozen etcd").play(settings, &round)
                } else {
                    worker.play(settings, &round)
                }
            }));
            let mut tally = tally.lock().expect("no panic while counting");
            match round_result {
                Ok(round_result) => tally.add(&round, &round_result),
                // Its objects are in an unknown state, so the worker ends.
                Err(_) => return tally.fail(&round, "a hang, or a panic of the soak"),
            }
        }
    };
    std::thread::scope(|scope| {
        for number in 0..WORKERS {
            scope.spawn(move || work(number));
        }
    });
    let mut tally = tally.into_inner().expect("no panic while counting");
    tally.require_successes();
    tally.findings()
}

/// Plays one round alone, and shows it.
pub fn repeat(settings: &Settings, number: u64) -> Findings {
    let round = Round::draw(settings.seed, number);
    // Shown first, in case the command hangs.
    eprintln!("{round}\n");
    let [east, west] = start_servers();
    let round_result = Worker::new(0, [&east, &west]).play(settings, &round);
    if round_result.violations.is_empty() {
        eprintln!("{}", round_result.transcript);
    }
    let mut tally = Tally::default();
    tally.add(&round, &round_result);
    tally.findings()
}

fn start_servers<const N: usize>() -> [Arc<AuditedServer>; N] {
    let starts = [(); N].map(|()| std::thread::spawn(AuditedServer::start));
    starts.map(|start| Arc::new(start.join().expect("a server starts")))
}

/// Picks one of `choices` at random, by weight.
fn pick<T: Copy>(rng: &mut Rng, choices: &[(u32, T)]) -> T {
    let each = choices.iter().flat_map(|(weight, choice)| (0..*weight).map(|_| *choice));
    rng.choice(each.collect::<Vec<_>>()).expect("a choice")
}
