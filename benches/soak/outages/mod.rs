//! One monitor runs for the whole soak, and goes through one outage after another while its fleet upgrades.

mod faults;
mod harness;
mod screen_checker;

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crate::{Findings, Settings};
use faults::FAULTS;
use harness::Harness;

/// Draws the outages whose name contains `only`.
pub fn run(settings: &Settings, only: &str) -> Findings {
    let mut harness = Harness::start(settings);
    let mut rng = fastrand::Rng::with_seed(settings.seed);
    let (mut times, mut usage, mut deck) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    let (began, mut failures) = (Instant::now(), Vec::new());
    while began.elapsed() < settings.length {
        // The faults are shuffled and not drawn independently, so that each one occurs.
        if deck.is_empty() {
            deck.extend(FAULTS.iter().filter(|fault| fault.name.contains(only)));
            rng.shuffle(&mut deck);
        }
        let fault = deck.pop().expect("SOAK_OUTAGE to be part of an outage's name");
        let Ok(pair) = catch_unwind(AssertUnwindSafe(|| harness.inject(fault, &mut rng))) else {
            let (number, seed) = (usage.len() + 1, settings.seed);
            failures
                .push(format!("outage {number}, {}; repeat with SOAK_SEED={seed} SOAK_OUTAGE='{only}'", fault.name));
            eprintln!("{}", harness.monitor.screen());
            break;
        };
        times.entry(fault.name).or_default().push(<[Duration; 2]>::from(pair));
        usage.push(footprint(harness.monitor.id()));
    }

    let mut lines = vec![
        "| outage | times | on screen after: median, longest | live again after: median, longest |".to_owned(),
        "| --- | --- | --- | --- |".to_owned(),
    ];
    for (name, times) in &times {
        let [shown, recovered] = [0, 1].map(|column| {
            let (median, longest) = spread(times.iter().map(|pair| pair[column]));
            format!("{:.1} s, {:.1} s", median.as_secs_f32(), longest.as_secs_f32())
        });
        lines.push(format!("| {name} | {} | {shown} | {recovered} |", times.len()));
    }
    let (faults_survived, finishes) = (usage.len(), harness.screen_checker.finishes());
    lines.push(format!("\n{faults_survived} outages. The monitor showed a cluster as newly done {finishes} times."));
    if finishes == 0 {
        failures.push("the monitor showed no upgrade's end, so nothing was checked".to_owned());
    }

    let usage: Vec<_> = usage.into_iter().flatten().collect();
    let quarter = usage.len() / 4;
    for (column, what) in ["Memory in KiB", "Open files"].iter().enumerate() {
        if quarter == 0 {
            lines.push(format!("{what}: not measured, since that takes /proc and a few outages."));
            continue;
        }
        let [early, late] = [&usage[quarter..quarter * 2], &usage[usage.len() - quarter..]]
            .map(|part| spread(part.iter().map(|sample| sample[column])).0);
        lines.push(format!("{what}: {early} in the second quarter, {late} in the last (medians)."));
        if late > early + early / 4 {
            failures.push(format!("{what} of the monitor grew by more than a quarter"));
        }
    }
    Findings { report: lines.join("\n") + "\n", faults_survived, failures }
}

/// Returns the median and the maximum.
fn spread<T: Ord + Copy>(values: impl Iterator<Item = T>) -> (T, T) {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_unstable();
    (sorted[sorted.len() / 2], sorted[sorted.len() - 1])
}

/// Returns the resident memory in KiB, and the number of open files.
fn footprint(process: u32) -> Option<[usize; 2]> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some([resident.parse().ok()?, std::fs::read_dir(format!("/proc/{process}/fd")).ok()?.count()])
}
