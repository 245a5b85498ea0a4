//! Writes plain tables for stdout.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

type Row<const N: usize> = [String; N];

/// Columns are as wide as their widest cell on a terminal, and each line begins with `indent`.
pub fn write<const N: usize>(out: &mut impl Write, indent: &str, titles: [&str; N], rows: &[Row<N>]) -> io::Result<()> {
    let titles = titles.map(str::to_owned);
    let lines = || std::iter::once(&titles).chain(rows);
    let widths: [usize; N] =
        std::array::from_fn(|column| lines().map(|cells| cells[column].width()).max().unwrap_or(0));
    for cells in lines() {
        let padded = cells.iter().zip(widths).map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.width()));
        writeln!(out, "{indent}{}", padded.collect::<String>().trim_end())?;
    }
    Ok(())
}

/// Writes an empty line and the table, unless there are no rows.
pub fn write_if_any<const N: usize>(
    out: &mut impl Write,
    indent: &str,
    titles: [&str; N],
    rows: &[Row<N>],
) -> io::Result<()> {
    if rows.is_empty() { Ok(()) } else { writeln!(out).and_then(|()| write(out, indent, titles, rows)) }
}
