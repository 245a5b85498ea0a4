//! Encodes the difference between two frames as escape sequences.
//!
//! Ratatui's backend writes even the sixteen basic colours in the 256-colour form, which a 16-colour terminal lacks.

use std::io::{self, Write};

use ratatui::buffer::{Buffer, Cell, CellWidth};
use ratatui::style::{Color, Modifier};

pub fn changes(shown: &Buffer, next: &Buffer) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    let plain = (Color::Reset, Color::Reset, Modifier::empty());
    let (mut cursor, mut pen) = (None, plain);
    for (x, y, cell) in shown.diff(next) {
        if cursor != Some((x, y)) {
            write!(out, "\x1b[{};{}H", y + 1, x + 1)?;
        }
        if pen != (cell.fg, cell.bg, cell.modifier) {
            pen = (cell.fg, cell.bg, cell.modifier);
            style(&mut out, cell)?;
        }
        out.extend(cell.symbol().as_bytes());
        // Terminals disagree on how far some emoji move the cursor, so it is positioned again after one.
        cursor = (cell.symbol().cell_width() == 1 && cell.symbol().chars().count() == 1).then_some((x + 1, y));
    }
    if pen != plain {
        out.extend(b"\x1b[0m");
    }
    Ok(out)
}

fn style(out: &mut Vec<u8>, cell: &Cell) -> io::Result<()> {
    out.extend(b"\x1b[0");
    for (modifier, code) in [(Modifier::BOLD, b";1"), (Modifier::UNDERLINED, b";4"), (Modifier::REVERSED, b";7")] {
        if cell.modifier.contains(modifier) {
            out.extend(code);
        }
    }
    for (color, base) in [(cell.fg, 30), (cell.bg, 40)] {
        match color {
            Color::Indexed(number @ ..8) => write!(out, ";{}", base + number)?,
            Color::Indexed(number @ 8..16) => write!(out, ";{}", base + 52 + number)?,
            Color::Indexed(number) => write!(out, ";{};5;{number}", base + 8)?,
            Color::Rgb(red, green, blue) => write!(out, ";{};2;{red};{green};{blue}", base + 8)?,
            _ => {}
        }
    }
    out.write_all(b"m")
}

#[cfg(test)]
mod tests {
    use ratatui::style::Style;

    use super::*;

    #[test]
    fn only_what_differs_is_written() {
        let shown = Buffer::with_lines(["pool 1/3"]);
        assert_eq!(changes(&shown, &shown).unwrap(), b"");
        let mut next = shown.clone();
        next.set_string(5, 0, "2", Style::new().fg(Color::Indexed(9)));
        assert_eq!(changes(&shown, &next).unwrap(), b"\x1b[1;6H\x1b[0;91m2\x1b[0m");
    }
}
