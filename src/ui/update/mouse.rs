//! Handles the wheel and clicks, using the layout of the last frame. The mouse cannot confirm a write.

use ratatui::layout::Position;

use super::{handle_command, lists};
use crate::ui::cursor::Motion;
use crate::ui::frame::ClickTarget;
use crate::ui::keys::Command;
use crate::ui::{App, Effect, Mouse};

const WHEEL_ROWS: usize = 3;

pub fn handle(app: &mut App, mouse: Mouse, position: Position) -> Vec<Effect> {
    let motion = match mouse {
        Mouse::Click if app.overlay.is_some() || app.prompt.is_some() => return Vec::new(),
        Mouse::Click => return click(app, position),
        Mouse::WheelUp => Motion::Up,
        Mouse::WheelDown => Motion::Down,
    };
    (0..WHEEL_ROWS).flat_map(|_| handle_command(app, Command::Move(motion))).collect()
}

/// A click selects a row, and one on the selected row opens it.
fn click(app: &mut App, position: Position) -> Vec<Effect> {
    let list = app.frame_info.lists.iter().find(|list| list.area.contains(position)).filter(|_| app.pager.is_none());
    if let Some(list) = list.copied() {
        let row = list.top + usize::from(position.y - list.area.y);
        let len = app.tab_state().rows.len();
        let was_selected = match (list.pane, &mut app.detail) {
            (Some(pane), Some(detail)) if row < detail.len(pane) => {
                let before = (std::mem::replace(&mut detail.pane, pane), detail.cursor(pane).index);
                detail.select(pane, row);
                before == (pane, row)
            }
            (None, None) if row < len => {
                let tab_state = app.tab_state_mut();
                tab_state.is_user_selected = true;
                std::mem::replace(&mut tab_state.cursor.index, row) == row
            }
            _ => false,
        };
        if was_selected {
            return handle_command(app, Command::Open);
        }
    }
    let target = app.frame_info.targets.iter().find(|(area, _)| area.contains(position));
    match (target.map(|(_, target)| target.clone()), &mut app.detail) {
        (Some(ClickTarget::Tab(tab)), _) => lists::show(app, tab),
        (Some(ClickTarget::Sort(sort)), _) => lists::sort(app, sort),
        (Some(ClickTarget::Pane(pane)), Some(detail)) => detail.pane = pane,
        _ => {}
    }
    Vec::new()
}
