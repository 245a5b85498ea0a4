//! One file of text: finds each document in it, hands it to its reader, and carries on after a fault.

use std::io::Read;

use super::fault::{Cause, Fault};
use super::lines::{self, Line};
use super::parsed::ParsedFile;
use super::tape::Tape;
use super::{json, yaml};

/// More lines of other text than anybody pastes above their YAML.
const LONGEST_PREAMBLE: usize = 200;
/// A file that is broken so often is not worth more time.
const MOST_FAULTS: usize = 100;

pub fn read(bytes: impl Read, parsed: &mut ParsedFile) {
    let mut tape = Tape::new(bytes);
    let mut has_begun = false;
    while parsed.faults.len() < MOST_FAULTS {
        let outcome = match find_document(&mut tape, parsed, has_begun) {
            Ok(true) => read_document(&mut tape, parsed),
            Ok(false) => break,
            Err(fault) => Err(fault),
        };
        has_begun = true;
        let Err(fault) = outcome else { continue };
        let is_over = fault.cause.ends_file();
        parsed.faults.push(fault);
        if is_over {
            break;
        }
        if let Err(fault) = skip_to_fresh_start(&mut tape) {
            parsed.faults.push(fault);
            break;
        }
    }
    if !has_begun && parsed.faults.is_empty() && !parsed.is_kubernetes {
        parsed.faults.push(Cause::NoObjects.at(0));
    }
}

fn read_document(tape: &mut Tape, parsed: &mut ParsedFile) -> Result<(), Fault> {
    tape.begin_object();
    let ahead = tape.peek()?;
    let has = |word: &[u8]| ahead.windows(word.len()).any(|window| window == word);
    parsed.is_kubernetes = parsed.is_kubernetes || has(b"apiVersion") || has(b"schemaVersion");
    if lines::opens_json(ahead) { json::read(tape, parsed) } else { yaml::read(tape, parsed) }
}

/// Passes over what stands before a document. False at the end of the file.
fn find_document(tape: &mut Tape, parsed: &mut ParsedFile, has_begun: bool) -> Result<bool, Fault> {
    let (mut strange_lines, mut is_table) = (0, false);
    tape.begin_object();
    while strange_lines < LONGEST_PREAMBLE {
        let number = tape.line;
        let Some(line) = tape.peek_line()? else { break };
        if line.contains(&0) && !has_begun {
            return Err(Cause::NoObjects.at(0));
        }
        parsed.is_kubernetes |= line.starts_with(b"No resources found");
        match Line::of(line) {
            Line::Marker => {
                tape.take(3, &mut Vec::new())?;
                continue;
            }
            Line::Blank | Line::Chatter => {}
            Line::KubectlError => parsed.add_kubectl_error(number),
            Line::Table => is_table = true,
            Line::Data if !is_table || lines::is_fresh_start(line) => return Ok(true),
            // Text between documents, or the tail of a line of JSON, may be what is left of an object.
            Line::Other if !is_table && (has_begun || line.windows(2).any(|pair| pair == b"\":")) => return Ok(true),
            Line::Data | Line::Other => strange_lines += 1,
        }
        tape.take_line()?;
    }
    match (is_table, strange_lines) {
        (true, _) => Err(Cause::Table.at(0)),
        (false, LONGEST_PREAMBLE..) => Err(Cause::NoObjects.at(0)),
        _ => Ok(false),
    }
}

fn skip_to_fresh_start(tape: &mut Tape) -> Result<(), Fault> {
    while !tape.at_line_start || tape.peek_line()?.is_some_and(|line| !lines::is_fresh_start(line)) {
        tape.begin_object();
        if tape.take_line()?.is_empty() {
            break;
        }
    }
    Ok(())
}
