//! Draws the help, menus and the pager.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Line;

use super::canvas::{Canvas, plain, size, styled, width};
use crate::model::wording::thousands;
use crate::ui::keys::{Binding, SECTIONS};
use crate::ui::overlay::{Menu, Pager};
use crate::ui::text;

const COLUMN_GAP: usize = 2;

fn bold(text: &str) -> Line<'static> {
    styled(text, Style::new().bold()).into()
}

/// Uses as many columns as fit. Each section goes into the shortest one, so the first sections are at the top.
pub fn help(canvas: &mut Canvas, screen: Rect, top: usize) {
    let (keymap, theme) = (&canvas.app.options.keymap, canvas.theme);
    let is_roomy = screen.width >= 100;
    let keys = |binding: &Binding| {
        let keys: Vec<_> = keymap.keys(binding.command).map(|key| key.to_string()).collect();
        if is_roomy && !keys.is_empty() { keys.join(" ") } else { keymap.hint(binding.command) }
    };
    let section = |(title, bindings): &(&str, &[Binding])| {
        let room = bindings.iter().map(|binding| text::width(&keys(binding))).max().unwrap_or(0);
        let room = if is_roomy { room } else { room.min("ctrl-x".len()) };
        let line = |binding: &Binding| {
            Line::from(vec![styled(format!("{:room$} ", keys(binding)), theme.accent), plain(binding.help)])
        };
        [bold(title)].into_iter().chain(bindings.iter().map(line)).chain([Line::default()]).collect::<Vec<_>>()
    };
    let sections: Vec<_> = SECTIONS.iter().map(section).collect();
    let column_width = sections.iter().flatten().map(width).max().unwrap_or(0) + COLUMN_GAP;
    let mut columns = vec![Vec::new(); ((super::inner_width(screen) + COLUMN_GAP) / column_width).clamp(1, 3)];
    for section in sections {
        if let Some(shortest) = columns.iter_mut().min_by_key(|column| column.len()) {
            shortest.extend(section);
        }
    }
    let total = columns.iter().map(Vec::len).max().unwrap_or(1) - 1;
    let (_, inner) = canvas.popup(screen, column_width * columns.len() - COLUMN_GAP, total, bold("Keys"));
    let shown = canvas.scrolled(inner, top, total);
    for (index, column) in columns.iter().enumerate() {
        let area = Rect { x: inner.x + size(index * column_width), width: size(column_width), ..inner };
        canvas.lines(area.intersection(inner), column.get(shown.start..).unwrap_or_default());
    }
}

pub fn menu(canvas: &mut Canvas, screen: Rect, menu: &Menu) {
    let widest = menu.items.iter().map(|(label, _)| label).chain([&menu.title]).map(|label| text::width(label)).max();
    let above_footer = Rect { height: screen.height - 1, ..screen };
    let (_, inner) = canvas.popup(above_footer, widest.unwrap_or(0).max(24) + 2, menu.items.len(), bold(&menu.title));
    let shown = menu.cursor.window(menu.items.len(), inner.height.into());
    canvas.scrolled(inner, shown.start, menu.items.len());
    for (row, index) in inner.rows().zip(shown) {
        canvas.line(row, &plain(&menu.items[index].0).into());
        if index == menu.cursor.index {
            canvas.mark_selected(row, true);
        }
    }
}

pub fn pager(canvas: &mut Canvas, area: Rect, pager: &Pager) {
    let theme = canvas.theme;
    let inner = canvas.panel(area, bold(&pager.title), true);
    let shown = canvas.scrolled(inner, pager.top, pager.rows.len());
    let mut notes = vec![styled(format!("{} of {}", thousands(shown.end), thousands(pager.rows.len())), theme.muted)];
    notes.splice(0..0, pager.pending_job.map(|_| styled("fetching…", theme.busy)));
    notes.splice(0..0, (!pager.search.is_empty()).then(|| styled(format!("/{}", pager.search), theme.accent.bold())));
    canvas.caption(area, notes);
    for (row, (text, is_start)) in inner.rows().zip(&pager.rows[shown]) {
        let key = text.find(": ").or(text.strip_suffix(':').map(str::len)).filter(|_| *is_start);
        let (key, value) = text.split_at(key.map_or(0, |end| end + 1));
        let style = match key.trim_start() {
            "not ready:" | "blocker:" => theme.bad,
            "warning:" => theme.warning,
            "not fully checked:" | "not checked:" => theme.unknown,
            "ready:" if !key.starts_with(' ') => theme.good,
            _ => theme.accent,
        };
        canvas.line(row, &vec![styled(key, style), plain(value)].into());
        if pager.matches(text) {
            canvas.highlight(row.outer(Margin::new(1, 0)));
        }
    }
}
