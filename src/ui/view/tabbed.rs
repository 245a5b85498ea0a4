//! Draws the panel around each tab, and the message for a tab that has no rows.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::canvas::{Canvas, styled};
use crate::model::wording::thousands;
use crate::ui::frame::ClickTarget;
use crate::ui::keys::Command;
use crate::ui::rows::{Tab, is_loading};
use crate::ui::text::wrap;

/// Returns the area for the tab's table, which has no height if there are no rows.
pub fn tabbed(canvas: &mut Canvas, area: Rect, when_empty: &str) -> Rect {
    let (app, theme) = (canvas.app, canvas.theme);
    let inner = canvas.panel(area, Line::default(), true);
    let label = |&tab: &Tab| (app.options.keymap.hint(Command::Show(tab)), tab.into(), ClickTarget::Tab(tab));
    canvas.tabs(area, &Tab::ALL.iter().map(label).collect::<Vec<_>>(), app.tab as usize);

    let tab_state = app.tab_state();
    let search = if app.tab == Tab::Timeline { app.search.as_str() } else { "" };
    let filter = if matches!(app.tab, Tab::Sources | Tab::Actions) { "" } else { app.filter.text.as_str() };
    let queries = [filter, search].into_iter().filter(|text| !text.is_empty());
    let mut notes: Vec<_> = queries.map(|text| styled(format!("/{text}"), theme.accent.bold())).collect();
    let is_narrowed = !notes.is_empty();
    if !app.marks.is_empty() {
        notes.push(styled(format!("{} marked", app.marks.len()), theme.warning.bold()));
    }
    if tab_state.rows.len() > 0 {
        let (row, total) = (thousands(tab_state.cursor.index + 1), thousands(tab_state.rows.len()));
        notes.push(styled(format!("{row} of {total}"), theme.muted));
        canvas.caption(area, notes);
        return inner;
    }
    canvas.caption(area, notes);
    // An empty list must not look like good news while a source cannot be read.
    let unread = app.snapshot().sources.iter().find(|source| !source.is_complete());
    let note = match unread {
        _ if app.tab == Tab::Actions => when_empty.into(),
        _ if is_loading(app.snapshot()) || app.snapshot().sources.is_empty() => "Reading the fleet…".into(),
        Some(source) => {
            let lead = if is_narrowed { "Nothing matches" } else { "Nothing to show" };
            format!("{lead}, but {} could not be read in full.", source.name)
        }
        None if is_narrowed => "Nothing matches.".into(),
        None => when_empty.to_owned(),
    };
    let texts = app.snapshot().sources.iter().filter(|_| app.snapshot().clusters().is_empty());
    let texts = texts.flat_map(|source| source.notes().map(|text| format!("{}: {text}", source.name)));
    let paragraphs = [String::new(), note, String::new()].into_iter().chain(texts).take(inner.height.into());
    let lines: Vec<_> =
        paragraphs.flat_map(|text| wrap(&text, inner.width.into())).map(|text| Line::from(text).centered()).collect();
    canvas.lines(inner, &lines);
    Rect { height: 0, ..inner }
}
