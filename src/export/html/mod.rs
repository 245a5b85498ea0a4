//! Renders the hand-over as one HTML page that runs no script and loads nothing.

mod chart;

use std::io::{self, Write};

use askama::Template;

use super::handover::{self, Handover};
use crate::model::wording::Progress;
use crate::model::{Cluster, Pool};
use chart::Chart;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    report: &'a Handover<'a>,
    chart: Chart<'a>,
}

pub(super) fn write(report: &Handover, out: &mut impl Write) -> io::Result<()> {
    Page { report, chart: Chart::of(report.snapshot) }.write_into(out)
}

/// Returns the CSS class of a pool's bar and the percentage that is filled.
fn bar(cluster: &Cluster, pool: &Pool) -> (&'static str, u32) {
    let progress = cluster.pool_progress(pool);
    let class = match progress {
        Progress::Unknown { .. } => "unseen",
        _ if cluster.stale_since.is_some() => "stale",
        Progress::NotStarted { .. } => "pending",
        Progress::Complete { .. } => "up-to-date",
        _ if pool.is_blocked() => "stalled",
        _ if pool.held => "paused",
        Progress::Partial { .. } => "upgrading",
    };
    (class, progress.filled(100, 4).unwrap_or(0))
}
