//! Implements `--soak`: a cluster passes only after it has been done and healthy for a while, without a break.

use std::collections::HashMap;

use chrono::TimeDelta;

use super::criteria::GateOutcome;
use super::row::Row;
use crate::model::{ClusterId, Text, Time, format_duration};

#[derive(Debug, Default)]
pub struct Soak {
    duration: TimeDelta,
    /// When each cluster was first seen to pass. The uid distinguishes a recreated cluster from the old one.
    since: HashMap<(ClusterId, Text), Time>,
}

impl Soak {
    pub fn new(duration: Option<TimeDelta>) -> Self {
        Self { duration: duration.unwrap_or_default(), since: HashMap::new() }
    }

    /// Holds back the rows that have not passed for long enough. A cluster that does not pass now starts again.
    pub fn apply(&mut self, rows: &mut [Row], now: Time) {
        if self.duration.is_zero() {
            return;
        }
        let before = std::mem::take(&mut self.since);
        for row in rows.iter_mut().filter(|row| row.outcome == GateOutcome::Done) {
            let Some(cluster) = &row.cluster else { continue };
            let key = (cluster.id.clone(), cluster.object.uid.clone());
            let since = before.get(&key).copied().unwrap_or(now);
            self.since.insert(key, since);
            // Times are in whole seconds, so equality could be up to a second short.
            if now <= since + self.duration {
                row.outcome = GateOutcome::NotDone;
                row.why = format!("done, and soaking for {} since {since}", format_duration(self.duration));
            }
        }
        rows.sort_by_key(|row| row.outcome);
    }

    pub fn is_running(&self) -> bool {
        !self.since.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::GateOutcome::{Done, NotDone, Unknown};
    use super::*;

    #[test]
    fn any_break_starts_the_soak_again() {
        for interruption in [NotDone, Unknown] {
            let mut soak = Soak::new(Some(TimeDelta::seconds(10)));
            let checks = [(0, Done), (9, interruption), (10, Done), (20, Done), (21, Done)];
            let got = checks.map(|(second, outcome)| {
                let mut rows = [Row { cluster: Some(Arc::default()), outcome, ..Row::unknown(&"pay", String::new()) }];
                soak.apply(&mut rows, Time::from_unix(second));
                rows[0].outcome
            });
            assert_eq!(got, [NotDone, interruption, NotDone, NotDone, Done]);
        }
    }
}
