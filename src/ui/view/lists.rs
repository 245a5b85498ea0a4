//! The views that are one table each: timeline, maintenance, versions, sources and actions.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::canvas::{Canvas, plain, styled};
use super::cells::{NameColumn, SOURCE_WIDTH};
use super::table::{self, ALWAYS, Cells, heading};
use super::{cells, tabbed};
use crate::model::wording::{format_time, or_unknown, relative, thousands};
use crate::model::{SourceState, Text, Time, format_duration};
use crate::ui::Theme;
use crate::ui::rows::{Due, DueKind, Row};
use crate::ui::text::tail;

const MAX_VALUE_WIDTH: usize = 28;
/// An expiry nearer than this many days is stressed.
const EXPIRES_SOON_DAYS: i64 = 30;

fn quarter(area: Rect) -> usize {
    usize::from(area.width / 4).max(18)
}

pub fn timeline(canvas: &mut Canvas, area: Rect) {
    let (app, theme, now) = (canvas.app, canvas.theme, canvas.now);
    let inner = tabbed(canvas, area, "No change seen yet.");
    if let Some(oldest) = app.snapshot().recent.front().filter(|_| app.filter.is_empty() && app.search.is_empty()) {
        let reach = format!("back to {}; `fleetwatch history` has more", format_time(oldest.entry.at, now));
        canvas.bottom_title(Rect { width: area.width.saturating_sub(16), ..area }, cells::muted(reach, theme));
    }
    let names = NameColumn::in_view(app, inner);
    let headings = [
        heading("UTC", 16, 3),
        heading("AGO", 7, 2),
        heading("SOURCE", SOURCE_WIDTH, names.source_priority(1)),
        heading("CLUSTER", names.limit, ALWAYS),
        heading("CHANGE", quarter(inner) * 2, ALWAYS),
    ];
    table::tab_state(canvas, inner, &headings, |row| {
        let Row::TimelineRow(story) = row else { return None };
        let (at, source) = (story.change.entry.at, &story.change.source);
        let of_source = || styled(format!("source {source}"), theme.accent).into();
        Some(Cells::Columns(vec![
            cells::muted(format_time(at, now), theme),
            cells::muted(format_duration(now - at), theme).right_aligned(),
            cells::source(source, SOURCE_WIDTH, theme),
            story.change.cluster.as_ref().map_or_else(of_source, |id| cells::listed_name(app, id, names.limit)),
            cells::story(story, theme),
        ]))
    });
}

pub fn maintenance(canvas: &mut Canvas, area: Rect) {
    let (app, theme, now) = (canvas.app, canvas.theme, canvas.now);
    let inner = tabbed(canvas, area, "No window, scheduled upgrade or expiry is known for these clusters.");
    let names = NameColumn::in_view(app, inner);
    let headings = [
        heading("WHEN", 11, ALWAYS),
        heading("UTC", 16, 2),
        heading("SOURCE", SOURCE_WIDTH, names.source_priority(1)),
        heading("CLUSTER", names.limit, ALWAYS),
        heading("KIND", 12, ALWAYS),
        heading("WHAT", quarter(inner), ALWAYS),
    ];
    table::tab_state(canvas, inner, &headings, |row| {
        let Row::Due(due) = row else { return cells::group(row, theme) };
        let (kind, what) = occasion(due, now, theme)?;
        let when = if due.is_open { "open now".into() } else { or_unknown(due.at.map(|at| relative(at, now))) };
        Some(Cells::Columns(vec![
            plain(when).into(),
            due.at
                .filter(|_| !due.is_open)
                .map(|at| cells::muted(format_time(at, now), theme).right_aligned())
                .unwrap_or_default(),
            cells::source(&due.cluster.id.source, SOURCE_WIDTH, theme),
            cells::listed_name(app, &due.cluster.id, names.limit),
            kind.into(),
            cells::stale_mark(&due.cluster, theme).into_iter().chain(what).collect(),
        ]))
    });
}

fn occasion(due: &Due, now: Time, theme: &Theme) -> Option<(Span<'static>, Line<'static>)> {
    let next = due.cluster.maintenance.as_ref();
    let window_forecasts = due.cluster.window_forecasts(now);
    let owner = |pool: &Option<Text>| pool.as_ref().map(|pool| format!("{pool}: ")).unwrap_or_default();
    Some(match due.occasion {
        DueKind::Scheduled => (styled("○ scheduled", theme.accent), plain(due.cluster.schedule.as_ref()?).into()),
        DueKind::Change { window, index } => {
            let change = window_forecasts.get(window)?.changes?.get(index)?;
            let kind =
                if change.is_forced() { styled("▲ forced", theme.stalled) } else { styled("▲ update", theme.busy) };
            let what = plain(format!("{}{} {} → {}", owner(&change.pool), change.what, change.from, change.to));
            (kind, vec![what, styled(format!("  {}", change.reason), theme.muted)].into())
        }
        DueKind::Error { window, index } => {
            let error = window_forecasts.get(window)?.refusals().get(index)?;
            (
                styled("✕ refused", theme.bad),
                styled(format!("{}{}", owner(&error.pool), error.message), theme.bad).into(),
            )
        }
        DueKind::Expiry(index) => {
            let expiry = next?.expiries.get(index)?;
            let kind =
                styled(if expiry.at > now { "△ expires" } else { "△ expired" }, expiry_style(expiry.at, now, theme));
            let update = expiry.update.iter().map(|update| styled(format!("  {}", update.sentence(now)), theme.muted));
            (kind, [plain(format!("{} {}", expiry.what, expiry.version))].into_iter().chain(update).collect())
        }
        DueKind::Forced(index) => {
            let expiry = next?.expiries.get(index)?;
            let what = format!("{}{} {}", owner(&expiry.pool), expiry.what, expiry.version);
            match &expiry.update.as_ref()?.to {
                Some(to) => {
                    let line = vec![plain(format!("{what} → {to}")), styled("  expired", theme.muted)];
                    (styled("▲ forced", theme.stalled), line.into())
                }
                None => (styled("✕ refused", theme.bad), styled(format!("{what} cannot be updated"), theme.bad).into()),
            }
        }
        DueKind::Nothing => (styled("· window", theme.muted), cells::muted("no version changes", theme)),
        DueKind::Unknown => {
            (styled("? window", theme.unknown), cells::muted(window_forecasts.first()?.why_unknown()?, theme))
        }
    })
}

fn expiry_style(at: Time, now: Time, theme: &Theme) -> Style {
    match (at - now).num_days() {
        _ if at <= now => theme.bad,
        ..EXPIRES_SOON_DAYS => theme.warning,
        _ => theme.muted,
    }
}

pub fn versions(canvas: &mut Canvas, area: Rect) {
    let (theme, now) = (canvas.theme, canvas.now);
    let inner = tabbed(canvas, area, "No version is known for these clusters.");
    let length = usize::from(inner.width / 6);
    let headings = [
        heading("PLATFORM", 11, 3),
        heading("VERSION", MAX_VALUE_WIDTH, ALWAYS),
        heading("CLUSTERS", length + 8, ALWAYS),
        heading("MACHINES", 9, ALWAYS),
        heading("LEAVING", 7, 1),
        heading("EXPIRES", 12, 2),
    ];
    table::tab_state(canvas, inner, &headings, |row| {
        let Row::Version(usage) = row else { return None };
        let number =
            |count: usize| Line::from(plain(if count == 0 { "-".into() } else { thousands(count) })).right_aligned();
        let bar = styled("━".repeat((usage.clusters * length).div_ceil(usage.max_clusters.max(1))), theme.accent);
        Some(Cells::Columns(vec![
            cells::muted(usage.platform.as_str(), theme),
            plain(&usage.version).into(),
            vec![
                plain(format!("{:>width$} ", thousands(usage.clusters), width = thousands(usage.max_clusters).len())),
                bar,
            ]
            .into(),
            number(usage.machines),
            number(usage.leaving),
            usage.expires.map(|at| styled(relative(at, now), expiry_style(at, now, theme)).into()).unwrap_or_default(),
        ]))
    });
}

pub fn sources(canvas: &mut Canvas, area: Rect) {
    let (theme, now) = (canvas.theme, canvas.now);
    let inner = tabbed(canvas, area, "No sources.");
    let headings = [
        heading("SOURCE", quarter(inner), ALWAYS),
        heading("STATE", 30, ALWAYS),
        heading("FOR", 7, 5),
        heading("WRITES", 6, 1),
        heading("USER", MAX_VALUE_WIDTH, 3),
        heading("PLATFORMS", 34, 4),
        heading("SERVER", 36, 2),
        heading("MESSAGE", quarter(inner), 6),
    ];
    let options = &canvas.app.options;
    table::tab_state(canvas, inner, &headings, |row| {
        let Row::Source(source) = row else { return None };
        let platforms: Vec<_> = source.platforms.iter().map(|platform| platform.as_str()).collect();
        let said: Vec<_> = source.notes().take(8).collect();
        let is_off = source.state == SourceState::File || (options.read_only)(&source.name).is_some();
        Some(Cells::Columns(vec![
            plain(tail(&source.name, quarter(inner))).into(),
            cells::source_state(source, now, theme).into(),
            cells::muted(source.since.map(|since| format_duration(now - since)).unwrap_or_default(), theme)
                .right_aligned(),
            cells::muted(if is_off { "off" } else { "on" }, theme),
            cells::optional(source.user.as_ref()),
            plain(platforms.join(" ")).into(),
            cells::muted(source.server.as_deref().unwrap_or_default(), theme),
            styled(
                said.join("; "),
                if source.is_complete() && source.warnings.is_empty() { theme.muted } else { theme.warning },
            )
            .into(),
        ]))
    });
}

pub fn actions(canvas: &mut Canvas, area: Rect) {
    let (app, theme, now) = (canvas.app, canvas.theme, canvas.now);
    let inner = tabbed(
        canvas,
        area,
        if app.past.is_some() {
            "You had confirmed nothing here by then."
        } else {
            "What you confirm is followed up here."
        },
    );
    let names = NameColumn::in_view(app, inner);
    let headings = [
        heading("UTC", 16, 2),
        heading("ACTION", 9, ALWAYS),
        heading("SOURCE", SOURCE_WIDTH, names.source_priority(1)),
        heading("CLUSTER", names.limit, ALWAYS),
        heading("STAGE", 15, ALWAYS),
        heading("MESSAGE", quarter(inner), 3),
    ];
    table::tab_state(canvas, inner, &headings, |row| {
        let Row::Action(action) = row else { return None };
        let report = &action.report;
        Some(Cells::Columns(vec![
            cells::muted(format_time(action.at, now), theme),
            plain(report.verb.as_str()).into(),
            cells::source(&report.cluster.source, SOURCE_WIDTH, theme),
            cells::listed_name(app, &report.cluster, names.limit),
            styled(report.stage, theme.tone(action.tone()).bold()).into(),
            plain(&report.message).into(),
        ]))
    });
}
