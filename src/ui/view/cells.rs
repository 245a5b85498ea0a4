//! How a state, a count or a change looks, wherever it is shown. Colour only ever repeats a word or a shape.

use std::collections::BTreeSet;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::canvas::{ink, plain, width};
use super::table::{ALWAYS, Cells};
use crate::model::{
    Activity, Attention, Cluster, ClusterId, Level, Pool, Source, SourceState, State, Text, Time, span,
};
use crate::ui::rows::{Row, Story};
use crate::ui::text::{self, or_unknown};
use crate::ui::{App, Theme};

/// The width of a column of sources.
pub const MAX_SOURCE: usize = 16;
/// Outside the table of machines.
pub const MAX_MACHINE_NAME: usize = 24;

pub fn attention(attention: Attention, theme: &Theme) -> (char, Style) {
    match attention {
        Attention::Failed => ('✕', theme.bad.bold()),
        Attention::Stalled => ('!', theme.stalled.bold()),
        Attention::Stale => ('◌', theme.unknown),
        Attention::Unknown => ('?', theme.unknown),
        Attention::Paused => ('‖', theme.warning),
        Attention::Upgrading => ('▲', theme.busy),
        Attention::Pending => ('○', theme.accent),
        Attention::Changing => ('≈', theme.accent),
        Attention::Warning => ('△', theme.warning),
        Attention::Quiet => ('·', theme.muted),
        Attention::Healthy => ('●', theme.good),
    }
}

pub fn state(cluster: &Cluster, theme: &Theme) -> Span<'static> {
    let (symbol, style) = attention(cluster.attention(), theme);
    let word = match (cluster.attention(), &cluster.aside) {
        (Attention::Stalled, _) => "stalled",
        (Attention::Stale, _) => "stale",
        (Attention::Paused, _) => "paused",
        // Without its figure, which would make every column beside it jump.
        (_, Some(aside)) if cluster.state == State::Unknown => aside.split(' ').next().unwrap_or(aside),
        _ => cluster.state.as_str(),
    };
    ink(format!("{symbol} {word}"), style)
}

pub fn name(id: &ClusterId, theme: &Theme) -> Line<'static> {
    let namespace = id.namespace.iter().map(|namespace| ink(format!("{namespace}/"), theme.muted));
    namespace.chain([plain(&id.name)]).collect()
}

/// What the clusters in view need of a table.
pub struct Names {
    /// The width of their column: a quarter, or up to half where bare names would be cut.
    pub limit: usize,
    has_namesakes: bool,
    has_sources: bool,
}

impl Names {
    pub fn in_view(app: &App, table: Rect) -> Self {
        let (listing, room) = (app.listing(), usize::from(table.width));
        let window = listing.cursor.window(listing.rows.len(), table.height.saturating_sub(1).into());
        let ids: BTreeSet<_> = window.filter_map(|index| listing.rows.get(index)?.cluster_id().cloned()).collect();
        let mut names = BTreeSet::new();
        let widest = ids.iter().map(|id| text::width(&id.name) + "◆ …/".chars().count()).max().unwrap_or(0);
        Self {
            limit: widest.min(room / 2).max(room / 4).max(20),
            has_namesakes: !ids.iter().all(|id| names.insert((&id.namespace, &id.name))),
            has_sources: app.snapshot().sources.len() > 1,
        }
    }

    /// The need of a column of sources. Only that can tell namesakes apart.
    pub fn source_need(&self, usual: u8) -> u8 {
        match (self.has_sources, self.has_namesakes) {
            (false, _) => 0,
            (true, false) => usual,
            (true, true) => ALWAYS,
        }
    }
}

/// The name in a column of at most `limit`: the namespace gives way first. A marked cluster's has its mark.
pub fn listed_name(app: &App, id: &ClusterId, limit: usize) -> Line<'static> {
    let theme = &app.options.theme;
    let mut line = name(id, theme);
    let mark = if app.marks.contains_key(id) {
        Some(ink("◆ ", theme.warning))
    } else {
        (!app.marks.is_empty()).then(|| plain("  "))
    };
    let excess = (width(&line) + 2 * usize::from(mark.is_some())).saturating_sub(limit);
    if let Some(namespace) = id.namespace.as_ref().filter(|_| excess > 0) {
        let kept: String = namespace.chars().take(namespace.chars().count().saturating_sub(excess + 1)).collect();
        line.spans[0] = ink(format!("{kept}…/"), theme.muted);
    }
    line.spans.splice(0..0, mark);
    line
}

/// From the oldest version that still runs, to the target.
pub fn versions(cluster: &Cluster, arrow: &str, theme: &Theme) -> Line<'static> {
    match (cluster.oldest_version.as_ref().or(cluster.current_version.as_ref()), &cluster.target_version) {
        (Some(from), Some(to)) if from == to => plain(to).into(),
        (from, Some(to)) => vec![ink(format!("{}{arrow}", or_unknown(from)), theme.muted), plain(to)].into(),
        (from, None) => plain(or_unknown(from)).into(),
    }
}

/// Full only when complete, whatever the counts say, and never empty once something is done.
fn bar(done: usize, total: usize, is_complete: bool, length: usize, style: Style, theme: &Theme) -> [Span<'static>; 2] {
    let halves = length * 2;
    let share = (done.saturating_mul(halves)).checked_div(total).unwrap_or(0).max(usize::from(done > 0) * 2);
    let halves = if is_complete { halves } else { share.min(halves.saturating_sub(2)) };
    let filled = "━".repeat(halves / 2) + &"╾".repeat(halves % 2);
    [ink(filled, style), ink("─".repeat(length - halves.div_ceil(2)), theme.border)]
}

/// A bar and `6/21`, or that nothing can be counted.
fn progress(
    counts: Option<(u32, u32)>,
    is_complete: bool,
    length: usize,
    style: Style,
    theme: &Theme,
) -> Line<'static> {
    let Some((done, total)) = counts else {
        return vec![ink("┄".repeat(length), theme.border), ink("  ?", theme.muted)].into();
    };
    let bar =
        bar(done as usize, total as usize, is_complete, length, if is_complete { theme.good } else { style }, theme);
    bar.into_iter().chain([plain(format!(" {done:>2}")), ink(format!("/{total}"), theme.muted)]).collect()
}

pub fn cluster_progress(cluster: &Cluster, length: usize, theme: &Theme) -> Line<'static> {
    let counts = cluster.machines_done();
    let has_open_pool = cluster.pools.iter().any(|pool| pool.complete == Some(false));
    if let Some((_, total)) = counts.filter(|_| cluster.has_yet_to_begin()) {
        return vec![ink("─".repeat(length), theme.border), ink(format!("  -/{total}"), theme.muted)].into();
    }
    let is_complete = cluster.state == State::UpToDate && cluster.stale_since.is_none() && !has_open_pool;
    progress(counts, is_complete, length, attention(cluster.attention(), theme).1.not_bold(), theme)
}

pub fn pool_progress(cluster: &Cluster, pool: &Pool, length: usize, theme: &Theme) -> Line<'static> {
    let style = match pool.reasons.iter().map(|reason| reason.level).min() {
        _ if cluster.stale_since.is_some() => theme.unknown,
        Some(Level::Blocker) => theme.stalled,
        _ if pool.held => theme.warning,
        _ => theme.busy,
    };
    progress(
        pool.updated.zip(pool.total),
        pool.complete == Some(true) && cluster.stale_since.is_none(),
        length,
        style,
        theme,
    )
}

/// Without the cluster's name before it, where pools are named that way.
pub fn pool_name<'a>(cluster: &Cluster, pool: &'a Pool) -> &'a str {
    let rest = pool.name.strip_prefix(cluster.id.name.as_str()).and_then(|rest| rest.strip_prefix('-'));
    rest.filter(|rest| rest.starts_with(char::is_alphabetic)).unwrap_or(&pool.name)
}

/// `is_narrow` gives the cause in place of the message.
pub fn pool_why(cluster: &Cluster, pool: &Pool, is_narrow: bool, theme: &Theme) -> Line<'static> {
    let stale = cluster.stale_since.map(|_| ink("stale: ", theme.unknown));
    let why = match (pool.reasons.iter().min_by_key(|reason| reason.level), pool.complete) {
        (Some(reason), _) => {
            ink(reason.cause.present().filter(|_| is_narrow).unwrap_or(&reason.message), theme.level(reason.level))
        }
        (None, Some(true)) => ink("complete", theme.muted),
        (None, Some(false)) => plain("not complete"),
        (None, None) => ink("cannot be seen from here", theme.unknown),
    };
    stale.into_iter().chain([why]).collect()
}

pub const ACTIVITIES: [Activity; 8] = [
    Activity::Done,
    Activity::Joining,
    Activity::Draining,
    Activity::Blocked,
    Activity::Failed,
    Activity::NotReady,
    Activity::Waiting,
    Activity::Unknown,
];

pub fn activity(activity: Activity, theme: &Theme) -> (char, &'static str, Style) {
    match activity {
        Activity::Done => ('■', "done", theme.good),
        Activity::Joining => ('▲', "joining", theme.busy),
        Activity::Draining => ('▼', "draining", theme.warning),
        Activity::Blocked => ('!', "blocked", theme.stalled.bold()),
        Activity::Failed => ('✕', "failed", theme.bad.bold()),
        Activity::NotReady => ('○', "not ready", theme.warning),
        Activity::Waiting => ('□', "waiting", theme.muted),
        Activity::Unknown => ('?', "unknown", theme.unknown),
    }
}

/// A cell per machine, listed or only counted, the done ones first.
/// A pool with more than `limit` is scaled down, and keeps every activity.
pub fn machines(cluster: &Cluster, pool: &Pool, limit: usize, theme: &Theme) -> Line<'static> {
    let mut counts = [0_usize; ACTIVITIES.len()];
    if pool.machines.is_empty() {
        let (done, total) = (pool.updated.unwrap_or(0), pool.total.unwrap_or(0));
        let rest = if pool.updated.is_some() { Activity::Waiting } else { Activity::Unknown };
        counts[Activity::Done as usize] = done.min(total) as usize;
        counts[rest as usize] = total.saturating_sub(done) as usize;
    }
    pool.machines.iter().for_each(|machine| counts[machine.activity as usize] += 1);
    let (total, kinds) = (counts.iter().sum::<usize>(), counts.iter().filter(|count| **count > 0).count());
    let run = |each: Activity| {
        let ((symbol, _, style), count) = (activity(each, theme), counts[each as usize]);
        let scaled = if total > limit { (count * limit.saturating_sub(kinds)).div_ceil(total) } else { count };
        let style = if cluster.stale_since.is_some() { theme.unknown } else { style };
        (count > 0).then(|| ink(symbol.to_string().repeat(scaled.max(1)), style))
    };
    ACTIVITIES.into_iter().filter_map(run).collect()
}

/// How long the running upgrade has not moved.
pub fn idle(cluster: &Cluster, now: Time) -> Option<String> {
    let is_running = matches!(cluster.state, State::Upgrading | State::Failed);
    cluster.last_progress.filter(|_| is_running).map(|since| span(now - since))
}

/// No finer than it is true: an estimate is rough.
pub fn eta(at: Time, now: Time) -> String {
    if (at - now).num_seconds() < 60 { "<1m".into() } else { format!("~{}", span(at - now)) }
}

pub fn source_state(source: &Source, now: Time, theme: &Theme) -> Span<'static> {
    let style = match source.state {
        SourceState::Live | SourceState::File if source.partial => theme.warning,
        SourceState::Live | SourceState::File => theme.good,
        SourceState::Syncing => theme.busy,
        SourceState::Stale | SourceState::Forbidden | SourceState::Unreachable => theme.bad.bold(),
    };
    let age =
        source.since.filter(|_| source.state == SourceState::Stale).map(|since| format!(" {}", span(now - since)));
    let notes = [(source.partial, ", partial"), (source.login_needed, ", login needed")];
    let notes: String = notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| *note).collect();
    ink(format!("{}{}{notes}", source.state.as_str(), age.unwrap_or_default()), style)
}

pub fn story(story: &Story, theme: &Theme) -> Line<'static> {
    let symbol = ['●', '›', '✕', '?'][story.tone() as usize];
    let style = if story.change.entry.is_milestone() { Style::new() } else { theme.muted };
    // A machine's long name would push what happened to it out of the row.
    let (sentence, object) = (story.sentence(), &story.change.entry.object);
    let name = object.split_once('/').map_or(object.as_str(), |(_, name)| name);
    let sentence = sentence.replacen(name, &text::tail(name, MAX_MACHINE_NAME), 1);
    vec![ink(format!("{symbol} "), theme.tone(story.tone())), ink(sentence, style)].into()
}

pub fn group(row: &Row, theme: &Theme) -> Option<Cells> {
    let Row::Group(name, clusters) = row else { return None };
    let size = ink(format!("  {}", text::count(*clusters, "cluster")), theme.muted);
    Some(Cells::Across(vec![ink(name, theme.accent.bold()), size].into()))
}

pub fn source(name: &str, limit: usize, theme: &Theme) -> Line<'static> {
    muted(text::tail(name, limit), theme)
}

pub fn muted(text: impl std::fmt::Display, theme: &Theme) -> Line<'static> {
    ink(text, theme.muted).into()
}

pub fn optional(text: Option<&Text>) -> Line<'static> {
    text.map(|text| plain(text).into()).unwrap_or_default()
}
