//! Terminal events as messages. The answer about the background arrives as keys, and is picked out here.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEventKind};
use ratatui::layout::Position;

use crate::ui::{Mouse, Msg};

/// Longer than `11;rgba:ffff/ffff/ffff/ffff`.
const MAX_ANSWER: usize = 32;

#[derive(Default)]
pub struct Decoder {
    /// What has come since the `ESC ]` that opens an answer.
    answer: Option<String>,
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
        match (key.code, key.modifiers, self.answer.take()) {
            (KeyCode::Char(']'), KeyModifiers::ALT, _) => self.answer = Some(String::new()),
            (KeyCode::Char('g'), KeyModifiers::CONTROL, Some(answer))
            | (KeyCode::Char('\\'), KeyModifiers::ALT, Some(answer)) => {
                return is_light(&answer).map(|is_light| Msg::Background { is_light });
            }
            (KeyCode::Char(next), KeyModifiers::NONE | KeyModifiers::SHIFT, Some(answer))
                if answer.len() < MAX_ANSWER && (next == '1' || !answer.is_empty()) =>
            {
                self.answer = Some(format!("{answer}{next}"));
            }
            _ => return Some(Msg::Key(key.into())),
        }
        None
    }
}

/// Reads `11;rgb:ffff/ffff/dddd`, whose channels have one to four digits.
fn is_light(answer: &str) -> Option<bool> {
    let mut channels = answer.strip_prefix("11;rgb")?.split_once(':')?.1.split('/');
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
    fn the_answer_about_the_background_presses_no_key() {
        for (answer, want) in [("11;rgb:fdfd/f6f6/e3e3", true), ("11;rgb:1a/1b/26", false)] {
            let body = answer.chars().map(|character| (character, KeyModifiers::NONE));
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
