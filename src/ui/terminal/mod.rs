//! Puts the terminal into raw mode, writes to it, and restores it on every exit, including a panic.

mod capabilities;
mod input;
mod keyboard;
mod paint;

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

pub use capabilities::Capabilities;
use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::{Hide, Show};
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::style::Print;
use crossterm::terminal::{
    self, Clear, ClearType, DisableLineWrap, EnableLineWrap, EnterAlternateScreen, LeaveAlternateScreen,
};
use crossterm::{execute, queue};
pub use input::Decoder;
pub use keyboard::{EventReader, Input, Keyboard, PASTE_REFUSED};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::App;

/// Enables only buttons and the wheel. Crossterm's own command also reports every movement.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
/// These mark a synchronized update, which prevents tearing. Other terminals ignore them.
const FRAME_BEGIN: &[u8] = b"\x1b[?2026h";
const FRAME_END: &[u8] = b"\x1b[?2026l";
const ASK_BACKGROUND: &str = "\x1b]11;?\x07";
const MAX_NOTIFICATION_BYTES: usize = 200;

static IS_RAW: AtomicBool = AtomicBool::new(false);

/// Keeps the terminal in raw mode on the alternate screen until it is dropped.
pub struct Terminal {
    shown: Buffer,
    next: Buffer,
}

impl Terminal {
    pub fn take(capabilities: &Capabilities) -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                restore();
                report(panic);
            }));
        });
        terminal::enable_raw_mode()?;
        IS_RAW.store(true, Ordering::SeqCst);
        let mut taken = Self { shown: Buffer::default(), next: Buffer::default() };
        let mouse = if capabilities.mouse { MOUSE_ON } else { "" };
        queue!(io::stdout(), EnterAlternateScreen, Hide, DisableLineWrap, EnableBracketedPaste, Print(mouse))?;
        // A terminal that does not know its size reports 0.
        let (width, height) =
            terminal::size().ok().filter(|(width, height)| *width > 0 && *height > 0).unwrap_or((80, 24));
        taken.resize(width, height)?;
        Ok(taken)
    }

    pub fn resize(&mut self, width: u16, height: u16) -> io::Result<()> {
        self.shown = Buffer::empty(Rect::new(0, 0, width, height));
        self.next = self.shown.clone();
        queue!(io::stdout(), Clear(ClearType::All))
    }

    /// Writes only the cells that differ, so a frame like the last writes nothing.
    pub fn draw(&mut self, app: &mut App) -> io::Result<()> {
        self.next.reset();
        app.draw(&mut self.next);
        let bytes = paint::changes(&self.shown, &self.next)?;
        std::mem::swap(&mut self.shown, &mut self.next);
        let mut out = io::stdout().lock();
        if !bytes.is_empty() {
            out.write_all(&[FRAME_BEGIN, &bytes, FRAME_END].concat())?;
        }
        out.flush()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

/// Errors are dropped: after a hang-up there is nothing left to restore.
fn restore() {
    if IS_RAW.swap(false, Ordering::SeqCst) {
        execute!(io::stdout(), Print(MOUSE_OFF), DisableBracketedPaste, EnableLineWrap, LeaveAlternateScreen, Show)
            .ok();
        terminal::disable_raw_mode().ok();
    }
}

/// Does not wait for the reply, because some terminals send none. [`Decoder`] finds it among the keys.
pub fn ask_background() -> io::Result<()> {
    execute!(io::stdout(), Print(ASK_BACKGROUND))
}

/// Copies with OSC 52, so that it also works over SSH.
pub fn copy(text: &str) -> io::Result<()> {
    execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
}

pub fn alert(capabilities: &Capabilities, text: &crate::model::Text) -> io::Result<()> {
    let mut out = io::stdout().lock();
    if let Some(opening) = capabilities.notification {
        write!(out, "{opening}{}\x1b\\", &text[..text.floor_char_boundary(MAX_NOTIFICATION_BYTES)])?;
    }
    if capabilities.bell {
        out.write_all(b"\x07")?;
    }
    out.flush()
}
