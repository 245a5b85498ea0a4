//! Builds the rows of the actions tab, which shows the progress of each confirmed action.

use std::fmt;

use super::{Row, Rows};
use crate::model::{Report, Time};
use crate::ui::job::JobId;

/// One cluster's part of a confirmed run.
#[derive(Clone)]
pub struct Action {
    pub run: JobId,
    /// The time of `report`, which is the latest one.
    pub at: Time,
    pub report: Report,
    /// The previous reports, oldest first.
    earlier: Vec<(Time, Report)>,
}

impl Action {
    pub fn new(run: JobId, at: Time, report: Report) -> Self {
        Self { run, at, report, earlier: Vec::new() }
    }

    pub fn advance(&mut self, at: Time, report: Report) {
        self.earlier.push((std::mem::replace(&mut self.at, at), std::mem::replace(&mut self.report, report)));
    }

    /// Returns the action as it was at `time`, or `None` if it had not been confirmed yet.
    fn as_of(&self, time: Time) -> Option<Self> {
        let reports = self.earlier.iter().map(|(at, report)| (*at, report)).chain([(self.at, &self.report)]);
        let (at, report) = reports.rev().find(|(at, _)| *at <= time)?;
        Some(Self::new(self.run, at, report.clone()))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { cluster, verb, stage, message } = &self.report;
        write!(formatter, "{} {cluster}: {stage}", verb.as_str())?;
        message.non_empty().map_or(Ok(()), |message| write!(formatter, " ({message})"))
    }
}

/// Lists the newest run first. If `past` is set, each action is shown as it was at that time.
pub fn rows(actions: &[Action], past: Option<Time>) -> Rows {
    let newest_first = actions.chunk_by(|a, b| a.run == b.run).rev().flatten();
    let shown = newest_first.filter_map(|action| action.as_of(past.unwrap_or(action.at)));
    shown.map(|action| Row::Action(Box::new(action))).collect()
}
