//! Draws the pools tab, with one symbol per machine so that a rollout's progress is visible.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, join, plain, styled};
use super::cells::{NameColumn, SOURCE_WIDTH};
use super::table::{self, ALWAYS, Cells, spec};
use super::{cells, tabbed};
use crate::model::wording::or_unknown;
use crate::ui::rows::Row;

pub fn draw(canvas: &mut Canvas, area: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let inner = tabbed(canvas, area, "No pools in these sources.");
    let limit = usize::from(inner.width);
    let (names, machines) = (NameColumn::in_view(app, inner), (limit / 4).max(12));
    let specs = [
        spec("SOURCE", SOURCE_WIDTH, names.source_priority(1)),
        spec("CLUSTER", names.limit, ALWAYS),
        spec("POOL", (limit / 6).max(12), ALWAYS),
        spec("TARGET", 20, 2),
        spec("DONE", 11, ALWAYS),
        spec("MACHINES", machines, ALWAYS),
        spec("WHY", 12, 3),
    ];
    table::draw_tab(canvas, inner, &specs, |row| {
        let (Row::Pool(cluster, _), pool) = (row, row.pool()?) else { return None };

        Some(Cells::Columns(vec![
            cells::source(&cluster.id.source, SOURCE_WIDTH, theme),
            cells::listed_name(app, &cluster.id, names.limit),
            plain(cells::pool_name(cluster, pool)).into(),
            cells::muted(or_unknown(pool.target_version.as_ref()), theme),
            cells::counts(cluster.pool_progress(pool), theme),
            cells::machines(cluster, pool, machines, theme),
            cells::pool_why(cluster, pool, true, theme),
        ]))
    });
    let legend = cells::ACTIVITIES.into_iter().map(|each| {
        let (symbol, word, style) = cells::activity(each, theme);
        Line::from(vec![styled(symbol, style), styled(format!(" {word}"), theme.muted)])
    });
    if app.filter.is_empty() && app.marks.is_empty() {
        canvas.bottom_title(area, join(legend, "  ", limit.saturating_sub(16)));
    }
}
