//! The question before a write. Only keys typed after it was asked can answer it.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::{execute, terminal};

use crate::model::Preview;

pub fn ask(previews: &[Preview], at_once: usize) -> io::Result<bool> {
    let (question, answer) = match previews {
        [one] if one.plan.request.verb.is_confirmed_by_name() => {
            ("Type the cluster's name".to_owned(), one.cluster.name.to_string())
        }
        [_] => ("Type yes".to_owned(), "yes".to_owned()),
        many => {
            let (count, at_once) = (many.len(), at_once.min(many.len()));
            (format!("This acts on {count} clusters, {at_once} at a time. Type their number"), count.to_string())
        }
    };
    terminal::enable_raw_mode()?;
    let typed = read_line(&question);
    terminal::disable_raw_mode()?;
    execute!(io::stderr(), DisableBracketedPaste)?;
    writeln!(io::stderr())?;
    Ok(typed? == Some(answer))
}

/// `None` if the user backed out.
fn read_line(question: &str) -> io::Result<Option<String>> {
    let mut err = io::stderr();
    execute!(err, EnableBracketedPaste)?;
    while event::poll(Duration::ZERO)? {
        event::read()?;
    }
    let mut line = String::new();
    write!(err, "{question} and Enter to send, anything else to cancel: ")?;
    loop {
        let Event::Key(key) = event::read()? else { continue };
        match key.code {
            _ if key.kind != KeyEventKind::Press => {}
            KeyCode::Enter => return Ok(Some(line)),
            KeyCode::Esc => return Ok(None),
            KeyCode::Char(_) if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(None),
            KeyCode::Char(character) => {
                line.push(character);
                write!(err, "{character}")?;
            }
            KeyCode::Backspace if line.pop().is_some() => write!(err, "\x08 \x08")?,
            _ => {}
        }
    }
}
