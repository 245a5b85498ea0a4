//! Draws a table at any width. Columns of low priority are dropped first, and the last one takes the spare space.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, size, styled, width};
use crate::ui::cursor::Cursor;
use crate::ui::detail::Pane;
use crate::ui::frame::{ClickTarget, ListArea};
use crate::ui::rows::{Row, Sort};
use crate::ui::text;

const GAP: usize = 2;
/// A column with this priority may be narrowed, but is never dropped.
pub const ALWAYS: u8 = u8::MAX;

pub struct ColumnSpec {
    pub title: String,
    /// The column's greatest width. The last column grows to fill the table, so this is its smallest useful width.
    pub max_width: usize,
    /// If two columns do not both fit, the one with the lower priority is dropped. With 0 it is never shown.
    pub priority: u8,
    pub sort: Option<Sort>,
}

pub fn spec(title: impl Into<String>, max_width: usize, priority: u8) -> ColumnSpec {
    ColumnSpec { title: title.into(), max_width, priority, sort: None }
}

pub enum Cells {
    Columns(Vec<Line<'static>>),
    FullWidth(Line<'static>),
}

/// Returns the width of each column, which is 0 for a dropped one.
fn widths(specs: &[ColumnSpec], rows: &[Cells], room: usize) -> Vec<usize> {
    let last = specs.len() - 1;
    let natural = |(index, spec): (usize, &ColumnSpec)| {
        let of_row = |row: &Cells| if let Cells::Columns(cells) = row { cells.get(index).map(width) } else { None };
        match rows.iter().filter_map(of_row).max().unwrap_or(0) {
            _ if spec.priority == 0 => 0,
            0 if !rows.is_empty() => 0,
            widest => widest.max(text::width(&spec.title)).min(spec.max_width),
        }
    };
    let mut widths: Vec<_> = specs.iter().enumerate().map(natural).collect();
    let used = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
    let mut by_priority: Vec<_> = (0..=last).filter(|&index| specs[index].priority != ALWAYS).collect();
    by_priority.sort_by_key(|&index| std::cmp::Reverse(specs[index].priority));
    let wanted: Vec<_> = by_priority.iter().map(|&index| std::mem::take(&mut widths[index])).collect();
    for (index, wanted) in by_priority.into_iter().zip(wanted) {
        if used(&widths) + wanted <= room {
            widths[index] = wanted;
        }
    }
    for _ in room + GAP..used(&widths) {
        widths.iter_mut().max().into_iter().for_each(|widest| *widest = widest.saturating_sub(1));
    }
    if widths[last] > 0 {
        widths[last] += (room + GAP).saturating_sub(used(&widths));
    }
    widths
}

/// Draws the titles, if there are any, and the rows. Returns where each column went.
pub fn draw(canvas: &mut Canvas, area: Rect, specs: &[ColumnSpec], rows: &[Cells]) -> Vec<Rect> {
    let mut x = area.x;
    let place = |width: usize| {
        let column = Rect { x, width: size(width), ..area }.intersection(area);
        x = x.saturating_add(if width > 0 { size(width + GAP) } else { 0 });
        column
    };
    let columns: Vec<_> = widths(specs, rows, area.width.into()).into_iter().map(place).collect();
    let has_titles = specs.iter().any(|spec| !spec.title.is_empty());
    for (spec, column) in specs.iter().zip(&columns) {
        canvas.line(*column, &styled(&spec.title, canvas.theme.muted.bold()).into());
        let title = Rect { height: column.height.min(1), ..*column };
        canvas.frame_info.targets.extend(spec.sort.clone().map(|sort| (title, ClickTarget::Sort(sort))));
    }
    for (row, content) in area.rows().skip(has_titles.into()).zip(rows) {
        match content {
            Cells::FullWidth(line) => canvas.line(row, line),
            Cells::Columns(lines) => {
                for (column, line) in columns.iter().zip(lines) {
                    canvas.line(Rect { y: row.y, height: 1, ..*column }, line);
                }
            }
        }
    }
    columns
}

/// A table with a cursor.
pub struct List {
    pub pane: Option<Pane>,
    pub cursor: Cursor,
    pub len: usize,
    pub has_focus: bool,
}

impl List {
    /// Returns the range of rows that are visible below the titles.
    pub fn window(&self, area: Rect) -> Range<usize> {
        self.cursor.window(self.len, area.height.saturating_sub(1).into())
    }

    /// Draws the table and its cursor. `rows` must hold only the rows in [`Self::window`].
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, specs: &[ColumnSpec], rows: &[Cells]) -> Vec<Rect> {
        let columns = draw(canvas, area, specs, rows);
        let body = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
        let top = self.window(area).start;
        let row = body.rows().nth(self.cursor.index.saturating_sub(top)).filter(|_| self.len > 0);
        // The selected pool decides which machines are listed, so it is marked even without the focus.
        if let Some(row) = row.filter(|_| self.has_focus || self.pane == Some(Pane::Pools)) {
            canvas.mark_selected(row, self.has_focus);
        }
        if self.has_focus {
            canvas.frame_info.page = body.height.into();
        }
        canvas.scrollbar(body, top, self.len);
        canvas.frame_info.lists.push(ListArea { pane: self.pane, area: body, top });
        columns
    }
}

/// Draws the table of the current tab. `cells` is called only for visible rows.
pub fn draw_tab(canvas: &mut Canvas, area: Rect, specs: &[ColumnSpec], cells: impl Fn(&Row) -> Option<Cells>) {
    let tab_state = canvas.app.tab_state();
    let list = List { pane: None, cursor: tab_state.cursor, len: tab_state.rows.len(), has_focus: true };
    let rows: Vec<_> = list.window(area).filter_map(|index| cells(&*tab_state.rows.get(index)?)).collect();
    list.draw(canvas, area, specs, &rows);
}
