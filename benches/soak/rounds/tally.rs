//! Counts the rounds by their ending, and the faults that were survived by their kind.

use std::collections::{BTreeMap, BTreeSet};

use super::Round;
use super::checks::RoundResult;
use crate::Findings;

/// Counts by row and column.
type Table = BTreeMap<(&'static str, &'static str), usize>;

#[derive(Default)]
pub struct Tally {
    endings: Table,
    faults: Table,
    faults_unmet: usize,
    failures: Vec<String>,
}

impl Tally {
    pub fn add(&mut self, round: &Round, round_result: &RoundResult) {
        *self.endings.entry(round_result.ending).or_default() += 1;
        if !round_result.violations.is_empty() {
            eprintln!("{}", round_result.transcript);
            return self.fail(round, &round_result.violations.join("; "));
        }
        for fault in &round.faults {
            if fault.was_hit() {
                *self.faults.entry(fault.kind()).or_default() += 1;
            } else {
                self.faults_unmet += 1;
            }
        }
    }

    pub fn fail(&mut self, round: &Round, what: &str) {
        let failure = format!("{what}; repeat with SOAK_SEED={} SOAK_ROUND={}", round.seed, round.number);
        eprintln!("FAILED: {failure}\n");
        self.failures.push(failure);
    }

    /// A run in which nothing could pass or be written has checked nothing.
    pub fn require_successes(&mut self) {
        for end in
            [("`wait`", "passed"), ("a confirmed action on one name", "wrote"), ("a confirmed action in bulk", "wrote")]
        {
            if !self.endings.contains_key(&end) {
                self.failures.push(format!("{} never {}, so nothing was checked", end.0, end.1));
            }
        }
    }

    pub fn findings(self) -> Findings {
        let (rounds, faults_survived) = (self.endings.values().sum::<usize>(), self.faults.values().sum());
        let report = format!(
            "{}\n{}\n{rounds} rounds survived {faults_survived} faults. {} more were drawn, and met by no request.\n",
            markdown("fault", &self.faults),
            markdown("command", &self.endings),
            self.faults_unmet
        );
        Findings { report, faults_survived, failures: self.failures }
    }
}

fn markdown(corner: &str, table: &Table) -> String {
    let (rows, columns): (BTreeSet<_>, BTreeSet<_>) = table.keys().copied().unzip();
    let line = |first: &str, cell: &dyn Fn(&'static str) -> String| {
        format!("| {first} | {} |\n", columns.iter().map(|column| cell(column)).collect::<Vec<_>>().join(" | "))
    };
    let count = |row, column| table.get(&(row, column)).map(usize::to_string).unwrap_or_default();
    let body: String = rows.iter().map(|row| line(row, &|column| count(*row, column))).collect();
    line(corner, &str::to_owned) + &line("---", &|_| "---".to_owned()) + &body
}
