//! Turns terminal events into messages. The reply to the background query arrives as keys, and is parsed here.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::Position;

use crate::ui::{Mouse, Msg};

/// This exceeds the longest reply, `11;rgba:ffff/ffff/ffff/ffff`.
const MAX_REPLY: usize = 32;

#[derive(Default)]
pub struct Decoder {
    /// The characters received since the `ESC ]` that starts a reply.
    reply: Option<String>,
}

impl Decoder {
    pub fn decode(&mut self, event: Event) -> Option<Msg> {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Press => self.key(key),
            Event::Paste(text) => Some(Msg::Paste(text)),
            Event::Mouse(event) => {
                let mouse = match event.kind {
                    MouseEventKind::Down(MouseButton::Left) => Mouse::Click,
                    MouseEventKind::ScrollUp => Mouse::WheelUp,
                    MouseEventKind::ScrollDown => Mouse::WheelDown,
                    _ => return None,
                };
                Some(Msg::Mouse(mouse, Position::new(event.column, event.row)))
            }
            _ => None,
        }
    }

    fn key(&mut self, key: KeyEvent) -> Option<Msg> {
        match (key.code, key.modifiers, self.reply.take()) {
            (KeyCode::Char(']'), KeyModifiers::ALT, _) => self.reply = Some(String::new()),
            (KeyCode::Char('g'), KeyModifiers::CONTROL, Some(reply))
            | (KeyCode::Char('\\'), KeyModifiers::ALT, Some(reply)) => {
                return is_light(&reply).map(|is_light| Msg::Background { is_light });
            }
            (KeyCode::Char(next), KeyModifiers::NONE | KeyModifiers::SHIFT, Some(reply))
                if reply.len() < MAX_REPLY && (next == '1' || !reply.is_empty()) =>
            {
                self.reply = Some(format!("{reply}{next}"));
            }
            _ => return Some(Msg::Key(key.into())),
        }
        None
    }
}

/// Reads `11;rgb:ffff/ffff/dddd`, whose channels have one to four digits.
fn is_light(reply: &str) -> Option<bool> {
    let mut channels = reply.strip_prefix("11;rgb")?.split_once(':')?.1.split('/');
    let mut brightness = 0;
    for weight in [30, 59, 11] {
        brightness += weight * channels.next()?.chars().next()?.to_digit(16)?;
    }
    Some(brightness >= 100 * 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_background_reply_presses_no_key() {
        for (reply, want) in [("11;rgb:fdfd/f6f6/e3e3", true), ("11;rgb:1a/1b/26", false)] {
            let body = reply.chars().map(|character| (character, KeyModifiers::NONE));
            let end = [('g', KeyModifiers::CONTROL), ('r', KeyModifiers::NONE)];
            let keys = [(']', KeyModifiers::ALT)].into_iter().chain(body).chain(end);
            let mut decoder = Decoder::default();
            let events =
                keys.map(|(character, modifiers)| Event::Key(KeyEvent::new(KeyCode::Char(character), modifiers)));
            let messages: Vec<_> = events.filter_map(|event| decoder.decode(event)).collect();
            assert!(
                matches!(messages[..], [Msg::Background { is_light }, Msg::Key(_)] if is_light == want),
                "{messages:?}"
            );
        }
    }
}
