//! The text that is shown before an unfinished run is continued.

use super::wording::count;
use super::{Cluster, Delivery, RunMember, RunRecord, Snapshot, Stage, UNHEALTHY};

/// More names would push the preview off a small screen.
const MAX_NAMED: usize = 5;

impl RunRecord {
    /// The first lines of the preview.
    pub fn continuation_intro(&self, fleet: &Snapshot) -> Vec<String> {
        let mut lines = vec![format!("Run {} is unfinished: {}", self.id, self.why_unfinished())];
        let has_failed = |member: &&RunMember| {
            member.delivery != Delivery::Refused && member.end.is_some_and(|end| end != Stage::Finished)
        };
        for member in self.clusters.iter().filter(has_failed) {
            let still = if member.end == Some(Stage::Unhealthy) { "still " } else { "" };
            let health = match member.find_in(fleet).filter(|cluster| cluster.stale_since.is_none()) {
                Some(it) if it.healthy == Some(false) => {
                    format!("is {still}unhealthy: {}; the run will not stop for it again", it.why_unhealthy())
                }
                Some(it) if it.healthy == Some(true) => format!("is healthy now, and {}", it.status()),
                Some(it) => format!("is {}, and its health is unknown", it.status()),
                None => "cannot be read now, so its health is unknown".to_owned(),
            };
            lines.push(format!("{} {health}", member.cluster));
        }
        let in_flight = self.in_flight(fleet);
        if !in_flight.is_empty() {
            let names: Vec<_> = in_flight.iter().map(|member| member.cluster.to_string()).collect();
            let names = if names.len() > MAX_NAMED { count(names.len(), "cluster") } else { names.join(", ") };
            lines.push(format!(
                "Still in flight: {names}. Each keeps its turn until finished and healthy, and is not sent again"
            ));
        }
        lines
    }
}

impl Cluster {
    /// The cause to name for a cluster that is not healthy.
    pub fn why_unhealthy(&self) -> &str {
        let reason = self.reasons.iter().find(|reason| reason.is(&UNHEALTHY)).or(self.why());
        reason.map_or("it does not serve", |reason| &reason.message)
    }
}
