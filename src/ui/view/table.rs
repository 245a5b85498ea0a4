//! A table that fits any width: the least needed columns go first, and the last one takes what is left.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, size, styled, width};
use super::{ClickTarget, ListArea};
use crate::ui::cursor::Cursor;
use crate::ui::detail::Pane;
use crate::ui::rows::{Row, Sort};
use crate::ui::text;

const GAP: usize = 2;
/// A column of this need is narrowed, and never left out.
pub const ALWAYS: u8 = u8::MAX;

pub struct ColumnSpec {
    pub title: String,
    /// For the last column, the least that is worth showing.
    pub max_width: usize,
    /// Of two columns that do not both fit, the one with the lower need goes. With 0 it is never shown.
    pub priority: u8,
    pub sort: Option<Sort>,
}

pub fn heading(title: impl Into<String>, max_width: usize, priority: u8) -> ColumnSpec {
    ColumnSpec { title: title.into(), max_width, priority, sort: None }
}

pub enum Cells {
    Columns(Vec<Line<'static>>),
    FullWidth(Line<'static>),
}

/// The width of each column; 0 for those left out.
fn widths(headings: &[ColumnSpec], rows: &[Cells], room: usize) -> Vec<usize> {
    let last = headings.len() - 1;
    let natural = |(index, heading): (usize, &ColumnSpec)| {
        let of_row = |row: &Cells| if let Cells::Columns(cells) = row { cells.get(index).map(width) } else { None };
        match rows.iter().filter_map(of_row).max().unwrap_or(0) {
            _ if heading.priority == 0 => 0,
            0 if !rows.is_empty() => 0,
            widest => widest.max(text::width(&heading.title)).min(heading.max_width),
        }
    };
    let mut widths: Vec<_> = headings.iter().enumerate().map(natural).collect();
    let used = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
    let mut by_priority: Vec<_> = (0..=last).filter(|&index| headings[index].priority != ALWAYS).collect();
    by_priority.sort_by_key(|&index| std::cmp::Reverse(headings[index].priority));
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
pub fn draw(canvas: &mut Canvas, area: Rect, headings: &[ColumnSpec], rows: &[Cells]) -> Vec<Rect> {
    let mut x = area.x;
    let place = |width: usize| {
        let column = Rect { x, width: size(width), ..area }.intersection(area);
        x = x.saturating_add(if width > 0 { size(width + GAP) } else { 0 });
        column
    };
    let columns: Vec<_> = widths(headings, rows, area.width.into()).into_iter().map(place).collect();
    let has_titles = headings.iter().any(|heading| !heading.title.is_empty());
    for (heading, column) in headings.iter().zip(&columns) {
        canvas.line(*column, &styled(&heading.title, canvas.theme.muted.bold()).into());
        let title = Rect { height: column.height.min(1), ..*column };
        canvas.frame_info.targets.extend(heading.sort.clone().map(|sort| (title, ClickTarget::Sort(sort))));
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
    /// The rows in view, below the titles.
    pub fn window(&self, area: Rect) -> Range<usize> {
        self.cursor.window(self.len, area.height.saturating_sub(1).into())
    }

    /// `rows` are those of [`Self::window`].
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, headings: &[ColumnSpec], rows: &[Cells]) -> Vec<Rect> {
        let columns = draw(canvas, area, headings, rows);
        let body = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
        let top = self.window(area).start;
        let row = body.rows().nth(self.cursor.index.saturating_sub(top)).filter(|_| self.len > 0);
        // The selected pool decides which machines are listed, so it is pointed at even without the keys.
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

/// The table of the fleet-wide view that is open. `cells` is asked only about rows in view.
pub fn tab_state(canvas: &mut Canvas, area: Rect, headings: &[ColumnSpec], cells: impl Fn(&Row) -> Option<Cells>) {
    let tab_state = canvas.app.tab_state();
    let list = List { pane: None, cursor: tab_state.cursor, len: tab_state.rows.len(), has_focus: true };
    let rows: Vec<_> = list.window(area).filter_map(|index| cells(&*tab_state.rows.get(index)?)).collect();
    list.draw(canvas, area, headings, &rows);
}
