//! Asks for confirmation before a write. Only keys that are typed after the question can answer it.

use std::io::{self, Write};
use std::time::Duration;

use crossterm::event::{self, DisableBracketedPaste, EnableBracketedPaste, Event, KeyCode, KeyEventKind, KeyModifiers};
use crossterm::{execute, terminal};

use crate::model::{Confirmation, Preview, RunOptions, Verb};
use crate::ui::{EventReader, PASTE_REFUSED};

pub fn ask(verb: Verb, previews: &[Preview], options: &RunOptions) -> io::Result<bool> {
    let confirmation = Confirmation::of(verb, previews.iter().map(|preview| &preview.cluster));
    let scope = match confirmation {
        Confirmation::Count(count) => {
            format!("This acts on {count} clusters, {} at a time. ", options.at_once.min(count))
        }
        Confirmation::Yes | Confirmation::Name(_) => String::new(),
    };
    let soak = options.soak_text().map(|soak| format!("The soak is {soak}. ")).unwrap_or_default();
    let question =
        format!("{scope}{soak}Type {} and Enter to send, anything else to cancel: ", confirmation.description());
    terminal::enable_raw_mode()?;
    let is_confirmed = read_answer(&question, &confirmation.phrase());
    terminal::disable_raw_mode()?;
    execute!(io::stderr(), DisableBracketedPaste)?;
    writeln!(io::stderr())?;
    is_confirmed
}

fn read_answer(question: &str, phrase: &str) -> io::Result<bool> {
    let (mut err, mut reader) = (io::stderr(), EventReader::default());
    execute!(err, EnableBracketedPaste)?;
    discard_input(&mut reader)?;
    let mut line = String::new();
    write!(err, "{question}")?;
    loop {
        let input = reader.read()?;
        let Event::Key(key) = input.event else { continue };
        match key.code {
            _ if key.kind != KeyEventKind::Press => {}
            // An Enter that arrives together with other input may have been pasted, so the question is asked again.
            KeyCode::Enter if line == phrase && input.is_in_burst => {
                discard_input(&mut reader)?;
                line.clear();
                write!(err, "\r\n{PASTE_REFUSED}\r\n{question}")?;
            }
            KeyCode::Enter => return Ok(line == phrase),
            KeyCode::Esc => return Ok(false),
            KeyCode::Char(_) if key.modifiers.contains(KeyModifiers::CONTROL) => return Ok(false),
            KeyCode::Char(character) => {
                line.push(character);
                write!(err, "{character}")?;
            }
            KeyCode::Backspace if line.pop().is_some() => write!(err, "\x08 \x08")?,
            _ => {}
        }
    }
}

fn discard_input(reader: &mut EventReader) -> io::Result<()> {
    while event::poll(Duration::ZERO)? {
        reader.read()?;
    }
    Ok(())
}
