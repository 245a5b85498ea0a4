//! A table that fits any width: the least needed columns go first, and the last one takes what is left.

use std::ops::Range;

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, ink, size, width};
use super::{ListArea, Spot};
use crate::ui::cursor::Cursor;
use crate::ui::detail::Pane;
use crate::ui::rows::{Row, Sort};
use crate::ui::text;

const GAP: usize = 2;
/// A column of this need is narrowed, and never left out.
pub const ALWAYS: u8 = u8::MAX;

pub struct Heading {
    pub title: String,
    /// For the last column, the least that is worth showing.
    pub most: usize,
    /// Of two columns that do not both fit, the one with the lower need goes. With 0 it is never shown.
    pub need: u8,
    pub sort: Option<Sort>,
}

pub fn heading(title: impl Into<String>, most: usize, need: u8) -> Heading {
    Heading { title: title.into(), most, need, sort: None }
}

pub enum Cells {
    Columns(Vec<Line<'static>>),
    Across(Line<'static>),
}

/// The width of each column; 0 for those left out.
fn widths(headings: &[Heading], rows: &[Cells], room: usize) -> Vec<usize> {
    let last = headings.len() - 1;
    let natural = |(index, heading): (usize, &Heading)| {
        let of_row = |row: &Cells| if let Cells::Columns(cells) = row { cells.get(index).map(width) } else { None };
        match rows.iter().filter_map(of_row).max().unwrap_or(0) {
            _ if heading.need == 0 => 0,
            0 if !rows.is_empty() => 0,
            widest => widest.max(text::width(&heading.title)).min(heading.most),
        }
    };
    let mut widths: Vec<_> = headings.iter().enumerate().map(natural).collect();
    let used = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + GAP).sum::<usize>();
    let mut by_need: Vec<_> = (0..=last).filter(|&index| headings[index].need != ALWAYS).collect();
    by_need.sort_by_key(|&index| std::cmp::Reverse(headings[index].need));
    let wanted: Vec<_> = by_need.iter().map(|&index| std::mem::take(&mut widths[index])).collect();
    for (index, wanted) in by_need.into_iter().zip(wanted) {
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
pub fn draw(canvas: &mut Canvas, area: Rect, headings: &[Heading], rows: &[Cells]) -> Vec<Rect> {
    let mut x = area.x;
    let place = |width: usize| {
        let column = Rect { x, width: size(width), ..area }.intersection(area);
        x = x.saturating_add(if width > 0 { size(width + GAP) } else { 0 });
        column
    };
    let columns: Vec<_> = widths(headings, rows, area.width.into()).into_iter().map(place).collect();
    let has_titles = headings.iter().any(|heading| !heading.title.is_empty());
    for (heading, column) in headings.iter().zip(&columns) {
        canvas.line(*column, &ink(&heading.title, canvas.theme.muted.bold()).into());
        let title = Rect { height: column.height.min(1), ..*column };
        canvas.drawn.spots.extend(heading.sort.clone().map(|sort| (title, Spot::Sort(sort))));
    }
    for (row, content) in area.rows().skip(has_titles.into()).zip(rows) {
        match content {
            Cells::Across(line) => canvas.line(row, line),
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
    pub fn draw(&self, canvas: &mut Canvas, area: Rect, headings: &[Heading], rows: &[Cells]) -> Vec<Rect> {
        let columns = draw(canvas, area, headings, rows);
        let body = Rect { y: area.y + 1, height: area.height.saturating_sub(1), ..area };
        let top = self.window(area).start;
        let row = body.rows().nth(self.cursor.index.saturating_sub(top)).filter(|_| self.len > 0);
        // The selected pool decides which machines are listed, so it is pointed at even without the keys.
        if let Some(row) = row.filter(|_| self.has_focus || self.pane == Some(Pane::Pools)) {
            canvas.point(row, self.has_focus);
        }
        if self.has_focus {
            canvas.drawn.page = body.height.into();
        }
        canvas.scrollbar(body, top, self.len);
        canvas.drawn.lists.push(ListArea { pane: self.pane, area: body, top });
        columns
    }
}

/// The table of the fleet-wide view that is open. `cells` is asked only about rows in view.
pub fn listing(canvas: &mut Canvas, area: Rect, headings: &[Heading], cells: impl Fn(&Row) -> Option<Cells>) {
    let listing = canvas.app.listing();
    let list = List { pane: None, cursor: listing.cursor, len: listing.rows.len(), has_focus: true };
    let rows: Vec<_> = list.window(area).filter_map(|index| cells(&*listing.rows.get(index)?)).collect();
    list.draw(canvas, area, headings, &rows);
}
