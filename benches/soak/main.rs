//! Injects random faults between the real binary and real API servers, and checks that it never reports anything false.
//!
//! Short `rounds` of the gate and of actions run side by side, while one monitor goes through `outages`.
//! `docs/performance.md` describes the method and the settings.

mod outages;
mod rounds;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use support::{Kubeconfig, Sandbox};

pub struct Settings {
    seed: u64,
    length: Duration,
    /// The binary to test instead of the one just built.
    program: Option<PathBuf>,
}

impl Settings {
    fn sandbox(&self, kubeconfig: &Kubeconfig) -> Sandbox {
        let mut sandbox = Sandbox::new(kubeconfig);
        if let Some(program) = &self.program {
            sandbox.program.clone_from(program);
        }
        sandbox
    }
}

/// What one half of the soak found.
#[derive(Default)]
pub struct Findings {
    report: String,
    faults_survived: usize,
    /// Each failure says how to repeat it.
    failures: Vec<String>,
}

fn main() -> ExitCode {
    // `cargo test --all-targets` runs benchmarks too, without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect("a whole number"));
    let settings = &Settings {
        seed: number("SOAK_SEED").unwrap_or(1),
        length: Duration::from_mins(number("SOAK_MINUTES").unwrap_or(20)),
        program: std::env::var_os("SOAK_PROGRAM").map(|program| std::path::absolute(program).expect("a path")),
    };
    let began = Instant::now();
    let halves = match (number("SOAK_ROUND"), std::env::var("SOAK_OUTAGE").ok()) {
        (Some(round), _) => vec![rounds::repeat(settings, round)],
        (None, Some(name)) => vec![outages::run(settings, &name)],
        (None, None) => std::thread::scope(|scope| {
            let outages = scope.spawn(|| outages::run(settings, ""));
            vec![rounds::run(settings), outages.join().expect("the monitor starts")]
        }),
    };
    for half in &halves {
        println!("{}", half.report);
    }
    let failures: Vec<_> = halves.iter().flat_map(|half| &half.failures).collect();
    for failure in &failures {
        println!("FAILED: {failure}");
    }
    println!(
        "{} faults survived and {} failures in {} s with seed {}.",
        halves.iter().map(|half| half.faults_survived).sum::<usize>(),
        failures.len(),
        began.elapsed().as_secs(),
        settings.seed
    );
    if failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
