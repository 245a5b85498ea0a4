//! The hand-over as one page that needs no script and loads nothing.

mod chart;

use std::io::{self, Write};

use askama::Template;

use super::handover::{self, Handover};
use super::wording;
use crate::model::{Level, Pool};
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

/// The class of a pool's bar, and how much of it is filled, in percent. Only a complete pool's is full.
fn bar(pool: &Pool) -> (&'static str, u64) {
    let done = pool.updated.zip(pool.total.max(pool.desired));
    let share = done.and_then(|(done, all)| (u64::from(done) * 100).checked_div(all.into()));
    let class = match pool.complete {
        Some(true) => return ("up-to-date", 100),
        _ if pool.updated.is_none() => "unseen",
        _ if pool.reasons.iter().any(|reason| reason.level == Level::Blocker) => "stalled",
        _ if pool.held => "paused",
        _ => "upgrading",
    };
    (class, share.unwrap_or(0).min(95))
}
