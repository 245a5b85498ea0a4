//! Upgrades run on a real API server while random faults strike, and the monitor has to tell the truth throughout.
//!
//! `cargo bench --bench soak` takes `SOAK_MINUTES` (20), `SOAK_SEED` (1) and `SOAK_PROGRAM` (the binary just built).

mod faults;
mod rig;
#[path = "../../tests/support/mod.rs"]
mod support;
mod witness;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use faults::FAULTS;
use rig::Rig;

const FAULTS_A_MINUTE: usize = 5;

fn main() {
    // `cargo test --all-targets` runs benchmarks too, without this argument.
    if !std::env::args().any(|argument| argument == "--bench") {
        return;
    }
    let setting = |name, usual| std::env::var(name).map_or(usual, |text| text.parse::<u16>().expect("a whole number"));
    let (minutes, seed) = (setting("SOAK_MINUTES", 20), setting("SOAK_SEED", 1));
    let mut rig = Rig::start(seed.into());
    let mut choice = fastrand::Rng::with_seed(seed.into());
    let (mut times, mut usage, mut deck) = (BTreeMap::<_, Vec<_>>::new(), Vec::new(), Vec::new());
    let began = Instant::now();
    while began.elapsed() < Duration::from_mins(minutes.into()) || usage.len() < FAULTS_A_MINUTE * usize::from(minutes)
    {
        // Dealt like cards, so that every fault has its turn.
        if deck.is_empty() {
            deck.extend(FAULTS);
            choice.shuffle(&mut deck);
        }
        let Some(fault) = deck.pop() else { break };
        let (shown, recovered) = rig.suffer(fault);
        let now = footprint(rig.monitor.id());
        eprintln!(
            "{:>4}s  {:<28} shown {shown:>8.2?}  recovered {recovered:>8.2?}  {now:?}",
            began.elapsed().as_secs(),
            fault.name
        );
        times.entry(fault.name).or_default().push([shown, recovered]);
        usage.push(now);
    }

    println!("| fault | times | on screen after: median, longest | live again after: median, longest |");
    println!("| --- | --- | --- | --- |");
    for (name, times) in &times {
        let [shown, recovered] = [0, 1].map(|column| {
            let (median, longest) = spread(times.iter().map(|pair| pair[column]));
            format!("{:.1} s, {:.1} s", median.as_secs_f32(), longest.as_secs_f32())
        });
        println!("| {name} | {} | {shown} | {recovered} |", times.len());
    }
    let finishes = rig.witness.finishes();
    println!(
        "\n{} faults in {} s with seed {seed}; the fleet agreed with a fresh snapshot after each.",
        usage.len(),
        began.elapsed().as_secs()
    );
    println!("A cluster was shown as newly done {finishes} times, and was so each time.");
    assert!(finishes > 0, "no upgrade was seen to end, so nothing was checked");

    let usage: Vec<_> = usage.into_iter().flatten().collect();
    let quarter = usage.len() / 4;
    if quarter == 0 {
        return println!("Memory and open files were not measured: that takes /proc and a few faults.");
    }
    for (column, what) in ["Memory in KiB", "Open files"].iter().enumerate() {
        let [early, late] = [&usage[quarter..quarter * 2], &usage[usage.len() - quarter..]]
            .map(|part| spread(part.iter().map(|sample| sample[column])).0);
        println!("{what}: {early} in the second quarter, {late} in the last (medians).");
        assert!(late <= early + early / 4, "{what} grew by more than a quarter");
    }
}

/// The median and the greatest.
fn spread<T: Ord + Copy>(values: impl Iterator<Item = T>) -> (T, T) {
    let mut sorted: Vec<_> = values.collect();
    sorted.sort_unstable();
    (sorted[sorted.len() / 2], sorted[sorted.len() - 1])
}

/// Resident KiB and open files.
fn footprint(process: u32) -> Option<[usize; 2]> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?.split_whitespace().next()?;
    Some([resident.parse().ok()?, std::fs::read_dir(format!("/proc/{process}/fd")).ok()?.count()])
}
