//! The panel that every fleet-wide view is drawn in.

use ratatui::layout::Rect;
use ratatui::text::Line;

use super::ClickTarget;
use super::canvas::{Canvas, styled};
use crate::model::wording::thousands;
use crate::ui::keys::Command;
use crate::ui::rows::{Tab, is_loading};
use crate::ui::text::wrap;

/// The views are tabs in its upper edge. Returns the room for a table.
pub fn tabbed(canvas: &mut Canvas, area: Rect, when_empty: &str) -> Rect {
    let (app, theme) = (canvas.app, canvas.theme);
    let inner = canvas.panel(area, Line::default(), true);
    let tabs = Tab::ALL.map(|tab| (app.options.keymap.hint(Command::Show(tab)), tab.title(), ClickTarget::Tab(tab)));
    canvas.tabs(area, &tabs, app.tab as usize);

    let tab_state = app.tab_state();
    let search = if app.tab == Tab::Timeline { app.search.as_str() } else { "" };
    let filter = if matches!(app.tab, Tab::Sources | Tab::Actions) { "" } else { app.filter.text.as_str() };
    let mut notes: Vec<_> = [filter, search]
        .iter()
        .filter(|text| !text.is_empty())
        .map(|text| styled(format!("/{text}"), theme.accent.bold()))
        .collect();
    let is_narrowed = !notes.is_empty();
    notes.extend((!app.marks.is_empty()).then(|| styled(format!("{} marked", app.marks.len()), theme.warning.bold())));
    if tab_state.rows.len() > 0 {
        notes.push(styled(
            format!("{} of {}", thousands(tab_state.cursor.index + 1), thousands(tab_state.rows.len())),
            theme.muted,
        ));
        canvas.caption(area, notes);
        return inner;
    }
    canvas.caption(area, notes);
    // An empty list must not pass for good news while something cannot be read.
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
    let said = app.snapshot().sources.iter().filter(|_| app.snapshot().clusters().is_empty());
    let said = said.flat_map(|source| source.notes().map(|text| format!("{}: {text}", source.name)));
    let paragraphs = [String::new(), note, String::new()].into_iter().chain(said).take(inner.height.into());
    let lines: Vec<_> =
        paragraphs.flat_map(|text| wrap(&text, inner.width.into())).map(|text| Line::from(text).centered()).collect();
    canvas.lines(inner, &lines);
    Rect { height: 0, ..inner }
}
