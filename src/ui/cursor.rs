//! Tracks the selected row of a list, and which rows are visible.

use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Up,
    Down,
    HalfUp,
    HalfDown,
    PageUp,
    PageDown,
    First,
    Last,
}

impl Motion {
    /// Returns the index that this motion leads to, within `0..=last`.
    pub fn apply(self, index: usize, last: usize, page: usize) -> usize {
        let (index, page) = (index.min(last), page.max(1));
        let moved = match self {
            Self::Up => index.saturating_sub(1),
            Self::Down => index + 1,
            Self::HalfUp => index.saturating_sub(page.div_ceil(2)),
            Self::HalfDown => index + page.div_ceil(2),
            Self::PageUp => index.saturating_sub(page),
            Self::PageDown => index + page,
            Self::First => 0,
            Self::Last => last,
        };
        moved.min(last)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub index: usize,
    /// The first visible row in the last frame, so that the list scrolls only when it must.
    pub top: usize,
}

impl Cursor {
    pub fn go(&mut self, motion: Motion, len: usize, page: usize) {
        self.index = motion.apply(self.index, len.saturating_sub(1), page);
    }

    /// Moves to where the selected row went, or stays as near as it can if that row has gone.
    pub fn reselect(&mut self, found: Option<usize>, len: usize) {
        self.index = found.unwrap_or(self.index).min(len.saturating_sub(1));
    }

    pub fn window(self, len: usize, height: usize) -> Range<usize> {
        let top = self.top.max((self.index + 1).saturating_sub(height)).min(self.index).min(len.saturating_sub(height));
        top..len.min(top + height)
    }
}
