//! Records what the last frame showed, because paging, clicks and confirming depend on it.

use ratatui::layout::Rect;

use super::detail::Pane;
use super::dialog::Viewport;
use super::rows::{Sort, Tab};

#[derive(Default)]
pub struct FrameInfo {
    /// How many rows of the focused list or text were visible.
    pub page: usize,
    /// How far the focused text can be scrolled.
    pub max_scroll: usize,
    pub lists: Vec<ListArea>,
    pub targets: Vec<(Rect, ClickTarget)>,
    pub dialog: Option<Viewport>,
}

#[derive(Clone, Copy)]
pub struct ListArea {
    /// `None` for a fleet-wide view.
    pub pane: Option<Pane>,
    pub area: Rect,
    pub top: usize,
}

#[derive(Clone)]
pub enum ClickTarget {
    Tab(Tab),
    Pane(Pane),
    Sort(Sort),
}
