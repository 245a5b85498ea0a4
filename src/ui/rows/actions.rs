//! What was confirmed on this screen, and what has come of it.

use std::fmt;

use super::{Row, Rows};
use crate::model::{Report, Stage, Time, Tone};
use crate::ui::message::JobId;

/// One cluster's part of a confirmed run.
#[derive(Clone)]
pub struct Action {
    pub run: JobId,
    /// The time of the latest report.
    pub at: Time,
    pub report: Report,
    /// Oldest first.
    earlier: Vec<(Time, Report)>,
}

impl Action {
    pub fn new(run: JobId, at: Time, report: Report) -> Self {
        Self { run, at, report, earlier: Vec::new() }
    }

    pub fn advance(&mut self, at: Time, report: Report) {
        self.earlier.push((std::mem::replace(&mut self.at, at), std::mem::replace(&mut self.report, report)));
    }

    /// `None` if it had not been confirmed by then.
    fn as_of(&self, time: Time) -> Option<Self> {
        let reports = self.earlier.iter().map(|(at, report)| (*at, report)).chain([(self.at, &self.report)]);
        let (at, report) = reports.rev().find(|(at, _)| *at <= time)?;
        Some(Self::new(self.run, at, report.clone()))
    }

    pub fn tone(&self) -> Tone {
        match self.report.stage {
            Stage::Queued | Stage::Sending | Stage::Sent | Stage::PickedUp | Stage::Verifying => Tone::Busy,
            Stage::Finished => Tone::Good,
            Stage::NotSent => Tone::Unknown,
            Stage::Failed
            | Stage::Unhealthy
            | Stage::NotPickedUp
            | Stage::Reverted
            | Stage::Refused
            | Stage::Unknown => Tone::Bad,
        }
    }
}

impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { cluster, verb, stage, message } = &self.report;
        write!(formatter, "{} {cluster}: {stage}", verb.as_str())?;
        message.non_empty().map_or(Ok(()), |message| write!(formatter, " ({message})"))
    }
}

/// The newest run first. In the `past`, each action stands as it did then.
pub fn rows(actions: &[Action], past: Option<Time>) -> Rows {
    let newest_first = actions.chunk_by(|a, b| a.run == b.run).rev().flatten();
    let shown = newest_first.filter_map(|action| action.as_of(past.unwrap_or(action.at)));
    shown.map(|action| Row::Action(Box::new(action))).collect()
}
