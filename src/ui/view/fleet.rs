//! The fleet: a row per cluster, and below it the selected one's pools and the latest changes.

use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::canvas::{Canvas, hanging_indent, plain, size, styled};
use super::cells::{MAX_MACHINE_NAME, NameColumn, SOURCE_WIDTH};
use super::table::{self, ALWAYS, Cells, ColumnSpec, heading};
use super::{cells, tabbed};
use crate::model::wording::{count, eta, format_time, relative, thousands};
use crate::model::{Activity, Change, Cluster, Level, Machine, Pool, Source, Stage, State, Text, format_duration};
use crate::ui::App;
use crate::ui::keys::Command;
use crate::ui::rows::{Column, Row, Sort, TimelineRow, is_routine, stories};
use crate::ui::text::tail;

/// How far back the panel of latest changes looks for its few lines.
const MAX_LATEST_SCANNED: usize = 200;
/// How long the end of an action stays on its cluster's row, in minutes.
const ACTION_MINUTES: i64 = 5;

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let app = canvas.app;
    let spare = area.height.saturating_sub(size(app.tab_state().rows.len() + 3));
    let below = if app.layout.wide || area.height < 17 { 0 } else { spare.clamp(area.height / 3, area.height * 2 / 5) };
    let [main, below] = Layout::vertical([Constraint::Fill(1), Constraint::Length(below)]).areas(area);
    let inner = tabbed(canvas, main, "No clusters in these sources.");
    let limit = usize::from(inner.width);
    let names = NameColumn::in_view(app, inner);
    table::tab_state(canvas, inner, &headings(app, &names, limit), |row| self::row(app, row, &names, limit));

    let halves = [Constraint::Percentage(55), Constraint::Fill(1)];
    let [left, right] = match (below.width, below.height) {
        (120.., _) => Layout::horizontal(halves).areas(below),
        (_, 12..) => Layout::vertical(halves).areas(below),
        _ => [below, Rect::ZERO],
    };
    match app.cluster() {
        Some(cluster) => {
            selected(canvas, left, &cluster);
            latest(canvas, right);
        }
        None => latest(canvas, below),
    }
}

fn source_limit(app: &App) -> usize {
    if app.layout.wide { SOURCE_WIDTH * 3 } else { SOURCE_WIDTH }
}

fn headings(app: &App, names: &NameColumn, limit: usize) -> Vec<ColumnSpec> {
    let layout = &app.layout;
    let sortable = |title: &str, sort: Sort, max_width, priority: u8| {
        let is_chosen = sort == layout.sort && (sort != Sort::default() || layout.reversed);
        let arrow = if !is_chosen {
            ""
        } else if layout.reversed {
            "↑"
        } else {
            "↓"
        };
        let priority = if is_chosen { priority.max(ALWAYS - 1) } else { priority };
        ColumnSpec { sort: Some(sort), ..heading(format!("{title}{arrow}"), max_width, priority) }
    };
    let column = |title, column, max_width, priority| sortable(title, Sort::Column(column), max_width, priority);
    let mut headings = vec![
        column("STATE", Column::State, 18, ALWAYS),
        column("SOURCE", Column::Source, source_limit(app), names.source_priority(2)),
        column("CLUSTER", Column::Name, names.limit, ALWAYS),
        column("PLATFORM", Column::Platform, 11, if layout.wide { 7 } else { 0 }),
    ];
    let label =
        |key: &Text| sortable(&key.rsplit('/').next().unwrap_or(key).to_uppercase(), Sort::Label(key.clone()), 20, 9);
    headings.extend(layout.columns.iter().map(label));
    headings.extend([
        column("VERSION", Column::Version, 30, 6),
        column("MACHINES", Column::Machines, 26, ALWAYS),
        column("SLOWEST POOL", Column::Pool, 26, 5),
        column("IDLE", Column::Idle, 7, 3),
        column("ETA", Column::Eta, 7, 4),
        column("WHY", Column::Why, (limit / 6).max(12), if layout.wide { 1 } else { 8 }),
    ]);
    headings
}

fn row(app: &App, row: &Row, names: &NameColumn, limit: usize) -> Option<Cells> {
    let (theme, now) = (&app.options.theme, app.now());
    let cluster = match row {
        Row::Cluster(cluster) => cluster,
        Row::Folded(clusters) => {
            let more = styled(format!("  ({} shows them)", app.options.keymap.hint(Command::Fold)), theme.muted);
            return Some(Cells::FullWidth(
                vec![styled(format!("● {} more, all healthy", thousands(*clusters)), theme.good), more].into(),
            ));
        }
        _ => return cells::group(row, theme),
    };
    let slowest = cluster.slowest_pool().map(|pool| {
        let counts = format!(" {}", cluster.pool_progress(pool));
        Line::from(vec![plain(cells::pool_name(cluster, pool)), styled(counts, theme.muted)])
    });
    let idle = cluster.idle(now).map(|idle| styled(idle, if cluster.stalled { theme.stalled } else { theme.muted }));
    let mut columns = vec![
        cells::state(cluster, theme).into(),
        cells::source(&cluster.id.source, source_limit(app), theme),
        cells::listed_name(app, &cluster.id, names.limit),
        cells::muted(cluster.id.platform.as_str(), theme),
    ];
    columns.extend(
        app.layout.columns.iter().map(|key| Line::from(plain(cluster.labels.get(key).map_or("-", |value| value)))),
    );
    columns.extend([
        cells::versions(cluster, if limit < 80 { "→" } else { " → " }, theme),
        cells::cluster_progress(cluster, (limit / 13).clamp(4, 14), theme),
        slowest.unwrap_or_default(),
        idle.map(|idle| Line::from(idle).right_aligned()).unwrap_or_default(),
        cluster.eta.map(|at| Line::from(styled(eta(at, now), theme.busy)).right_aligned()).unwrap_or_default(),
        why(app, cluster, limit < 110),
    ]);
    Some(Cells::Columns(columns))
}

/// Old data and the user's own action come before the reason. A narrow row has room for the cause alone.
fn why(app: &App, cluster: &Cluster, is_narrow: bool) -> Line<'static> {
    let (theme, now) = (&app.options.theme, app.now());
    let mut line = Line::default();
    line.extend(cluster.staleness(now).map(|note| styled(format!("{note}  "), theme.unknown)));
    let action = app.actions.iter().rev().find(|action| action.report.cluster == cluster.id).filter(|action| {
        let is_current = !action.report.stage.is_final() || (now - action.at).num_minutes() < ACTION_MINUTES;
        is_current && app.past.is_none() && action.report.stage != Stage::NotSent
    });
    line.extend(action.map(|action| {
        styled(format!("[{} {}] ", action.report.verb.as_str(), action.report.stage), theme.tone(action.tone()).bold())
    }));
    line.extend(app.paused_by(cluster).map(|pause| styled(format!("{pause}  "), theme.warning)));
    let is_repeated =
        |routine: &&Text| !is_narrow && cluster.why().is_some_and(|why| why.message.starts_with(routine.as_str()));
    let routine =
        cluster.routine_status.as_ref().filter(|routine| cluster.state == State::Unknown && !is_repeated(routine));
    line.extend(routine.map(|routine| styled(format!("{routine}  "), theme.muted)));
    match (cluster.why(), &cluster.schedule) {
        (Some(why), _) => {
            let style = match why.level {
                Level::Blocker if cluster.state == State::Failed => theme.bad,
                Level::Info => theme.muted,
                level => theme.level(level),
            };
            line.push_span(styled(why.cause.non_empty().filter(|_| is_narrow).unwrap_or(&why.message), style));
        }
        (None, Some(schedule)) => {
            line.push_span(styled(format!("scheduled {}", relative(schedule.at, now)), theme.muted))
        }
        (None, None) => {}
    }
    line
}

fn selected(canvas: &mut Canvas, area: Rect, cluster: &Cluster) {
    let theme = canvas.theme;
    let mut title = cells::name(&cluster.id, theme);
    title.spans.iter_mut().for_each(|span| span.style = Style::new().bold());
    title.push_span(styled(format!("  {} · {}", cluster.id.platform.as_str(), cluster.id.source), theme.muted));
    let inner = canvas.panel(area, title, false);
    let (limit, height) = (usize::from(inner.width), usize::from(inner.height));

    let mut lines = super::cluster::verdict(cluster, theme, limit, if height > 6 { 2 } else { 1 });
    lines.truncate(height.saturating_sub(cluster.pools.len()).max(1 + usize::from(height > 4)));
    lines.extend(canvas.app.paused_by(cluster).map(|pause| styled(format!("‖ {pause}"), theme.warning).into()));
    if cluster.pools.is_empty() {
        lines.extend(hanging_indent(&plain(""), "No pools in view.", theme.muted, limit));
    } else if !lines.is_empty() && lines.len() + cluster.pools.len() < height {
        lines.push(Line::default());
    }
    canvas.lines(inner, &lines);

    let room = height.saturating_sub(lines.len());
    let mut pools: Vec<_> = cluster.pools.iter().collect();
    if pools.len() > room {
        let slowest = cluster.slowest_pool().map(|pool| &pool.name);
        pools.sort_by_key(|pool| (Some(&pool.name) != slowest, pool.complete == Some(true)));
        canvas.caption(area, vec![styled(format!("+{}", count(pools.len() - room, "more pool")), theme.muted)]);
    }
    let row = |pool: &Pool| {
        let progress = cells::pool_progress(cluster, pool, (limit / 7).min(16), theme);
        Cells::Columns(vec![
            plain(cells::pool_name(cluster, pool)).into(),
            progress,
            cells::pool_why(cluster, pool, false, theme),
        ])
    };
    let rows: Vec<_> = pools.into_iter().take(room).map(row).collect();
    let area = Rect { y: inner.bottom() - size(room), height: size(room), ..inner };
    let used = size(rows.len() + 1).min(area.height);
    moving(canvas, Rect { y: area.y + used, height: area.height - used, ..area }, cluster);
    table::draw(canvas, area, &[heading("", 22, ALWAYS), heading("", 28, ALWAYS), heading("", 10, 1)], &rows);
}

/// The machines that are blocked or on the move.
fn moving(canvas: &mut Canvas, area: Rect, cluster: &Cluster) {
    let (theme, now) = (canvas.theme, canvas.now);
    let machines = cluster.pools.iter().flat_map(|pool| pool.machines.iter());
    let mut moving: Vec<_> = machines.filter(|machine| machine.activity < Activity::Waiting).collect();
    moving.sort_by_key(|machine| machine.activity);
    let row = |machine: &Machine| {
        let (symbol, word, style) = cells::activity(machine.activity, theme);
        Cells::Columns(vec![
            styled(format!("{symbol} {word}"), style).into(),
            plain(tail(&machine.name, MAX_MACHINE_NAME)).into(),
            cells::muted(machine.since.map(|since| format_duration(now - since)).unwrap_or_default(), theme)
                .right_aligned(),
            cells::muted(machine.message.as_deref().unwrap_or_default(), theme),
        ])
    };
    let rows: Vec<_> = moving.into_iter().take(area.height.into()).map(row).collect();
    let headings =
        [heading("", 11, ALWAYS), heading("", MAX_MACHINE_NAME, ALWAYS), heading("", 7, 2), heading("", 16, 1)];
    table::draw(canvas, area, &headings, &rows);
}

/// Only the milestones, if there are enough: the turns of conditions would crowd them out.
fn latest(canvas: &mut Canvas, area: Rect) {
    let (app, theme, now) = (canvas.app, canvas.theme, canvas.now);
    let inner = canvas.panel(area, styled("Latest changes", Style::new().bold()).into(), false);
    if inner.is_empty() {
        return;
    }
    // Each start ends a gap in every source, and those lines would fill the panel.
    let is_recovered = |change: &Change| {
        change.entry.event.is_watch() && !app.snapshot().source(&change.source).is_some_and(Source::is_lost)
    };
    let recent = || app.snapshot().recent.iter().rev().take(MAX_LATEST_SCANNED).filter(|change| !is_recovered(change));
    let mut latest =
        stories(recent().filter(|change| change.entry.is_milestone() && !is_routine(change)).take(inner.height.into()));
    if latest.len() < inner.height.into() {
        latest = stories(recent().filter(|change| !is_routine(change)));
    }
    latest.truncate(inner.height.into());
    let ids = || latest.iter().filter_map(|story| story.change.cluster.as_ref());
    let row = |story: &TimelineRow| {
        let name = match &story.change.cluster {
            Some(id) if ids().any(|other| other.name == id.name && other.namespace != id.namespace) => {
                cells::name(id, theme)
            }
            id => plain(id.as_ref().map_or(&story.change.source, |id| &id.name)).into(),
        };
        Cells::Columns(vec![
            cells::muted(format_time(story.change.entry.at, now), theme),
            name,
            cells::story(story, theme),
        ])
    };
    let mut rows: Vec<_> = latest.iter().map(row).collect();
    if rows.is_empty() {
        rows.push(Cells::FullWidth(cells::muted("No change seen yet.", theme)));
    }
    table::draw(canvas, inner, &[heading("", 16, 1), heading("", 20, ALWAYS), heading("", 16, ALWAYS)], &rows);
}
