//! The characters of one YAML document for the parser, with a terminal's chatter blanked.

use std::cell::RefCell;

use granit_parser::ErrorKind;

use super::fault::{Cause, Fault};
use super::lines::{self, Line};
use super::tape::Tape;

pub struct Feed<'t, 'r> {
    pub tape: &'t mut Tape<'r>,
    /// Why the characters ended early, which the parser cannot carry.
    pub failure: Option<Fault>,
    /// By line.
    pub kubectl_errors: Vec<usize>,
    /// The latest line and its number, if reading can start again there.
    fresh_start: Option<(usize, Vec<u8>)>,
}

impl<'t, 'r> Feed<'t, 'r> {
    pub fn new(tape: &'t mut Tape<'r>) -> Self {
        Self { tape, failure: None, kubectl_errors: Vec::new(), fresh_start: None }
    }

    /// The parser looks ahead, so it may have taken the first line of the sound object after a broken one.
    pub fn rewind_after(&mut self, broken_line: usize) {
        if let Some((_, line)) = self.fresh_start.take_if(|(number, _)| *number > broken_line) {
            self.tape.put_back(&line);
        }
    }

    fn line(&mut self) -> Result<Option<String>, Fault> {
        let (number, at_line_start) = (self.tape.line, self.tape.at_line_start);
        let sort = match self.tape.peek()?.first() {
            None => return Ok(None),
            Some(b' ') => Line::Data,
            Some(_) => self.tape.peek_line()?.filter(|_| at_line_start).map_or(Line::Data, Line::of),
        };
        if sort == Line::Marker {
            return Ok(None);
        }
        let bytes = self.tape.take_line()?;
        self.fresh_start = (at_line_start && lines::is_fresh_start(&bytes)).then(|| (number, bytes.clone()));
        self.kubectl_errors.extend((sort == Line::KubectlError).then_some(number));
        match sort {
            Line::Chatter | Line::KubectlError => Ok(Some("\n".into())),
            _ if bytes.contains(&0) => Err(Cause::malformed("it holds bytes that are no text").at(number)),
            _ => Ok(Some(String::from_utf8_lossy(&bytes).into_owned())),
        }
    }
}

pub struct Characters<'f, 't, 'r> {
    feed: &'f RefCell<Feed<'t, 'r>>,
    line: String,
    at: usize,
}

impl<'f, 't, 'r> Characters<'f, 't, 'r> {
    pub fn new(feed: &'f RefCell<Feed<'t, 'r>>) -> Self {
        Self { feed, line: String::new(), at: 0 }
    }
}

impl Iterator for Characters<'_, '_, '_> {
    type Item = Result<char, ErrorKind>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.at == self.line.len() {
            let mut feed = self.feed.borrow_mut();
            match feed.line() {
                Ok(line) => (self.line, self.at) = (line?, 0),
                Err(fault) => {
                    feed.failure = Some(fault);
                    return Some(Err(ErrorKind::UnexpectedEof));
                }
            }
        }
        let character = self.line[self.at..].chars().next()?;
        self.at += character.len_utf8();
        Some(Ok(character))
    }
}
