//! Measures, wraps and searches text. Widths are in terminal cells, and no character is ever split.

use ratatui::buffer::CellWidth;
use unicode_segmentation::UnicodeSegmentation;

use crate::model::Text;

/// No real emoji sequence is this long, so a longer grapheme is replaced by `?`.
const MAX_GRAPHEME_BYTES: usize = 40;

/// Returns each printable grapheme with its width.
pub fn symbols(text: &str) -> impl Iterator<Item = (&str, usize)> {
    // Nearly all text is ASCII, which needs no tables.
    let (ascii, other) = if text.is_ascii() { (text, "") } else { ("", text) };
    let bytes = (0..ascii.len()).map(|index| &ascii[index..=index]);
    let symbols = bytes.chain(other.graphemes(true)).filter(|symbol| !symbol.contains(char::is_control));
    let symbols = symbols.map(|symbol| if symbol.len() > MAX_GRAPHEME_BYTES { "?" } else { symbol });
    symbols.map(|symbol| (symbol, usize::from(symbol.cell_width()))).filter(|(_, width)| *width > 0)
}

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { symbols(text).map(|(_, width)| width).sum() }
}

/// Breaks at spaces, and within a word only if it is wider than a line. Loses nothing but spaces at the breaks.
pub fn wrap(text: &str, limit: usize) -> Vec<String> {
    let (mut lines, mut line, mut used) = (Vec::new(), String::new(), 0);
    for word in text.split_inclusive(' ') {
        let needed = width(word.trim_end());
        let mut must_break = used + needed > limit && needed <= limit;
        for (symbol, cell) in symbols(word) {
            if symbol != " " && used > 0 && (must_break || used + cell > limit) {
                lines.push(line.trim_end().to_owned());
                (line, used) = (String::new(), 0);
            }
            must_break = false;
            line.push_str(symbol);
            used += cell;
        }
    }
    lines.push(line.trim_end().to_owned());
    lines
}

/// Shortens `text` to its last `limit` cells, because names of machines, paths and contexts differ at the end.
pub fn tail(text: &str, limit: usize) -> String {
    let mut left = width(text);
    if left <= limit {
        return text.into();
    }
    let kept = symbols(text).skip_while(|(_, width)| {
        let is_cut = left >= limit;
        left = left.saturating_sub(*width);
        is_cut
    });
    ["…"].into_iter().chain(kept.map(|(symbol, _)| symbol)).collect()
}

/// Removes control characters from one line of a document, and keeps its indentation.
pub fn clean_line(line: &str) -> String {
    let body = line.trim_start_matches(' ');
    format!("{}{}", &line[..line.len() - body.len()], Text::new(body))
}

/// Whether `text` contains every word of `search`, ignoring case.
pub fn contains_words(text: &str, search: &str) -> bool {
    search.is_empty() || {
        let text = text.to_lowercase();
        search.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_keeps_words_whole_and_within_the_width() {
        for (text, limit, want) in [
            ("one two three", 7, vec!["one two", "three"]),
            ("a abcdefgh", 4, vec!["a ab", "cdef", "gh"]),
            ("日本語です", 5, vec!["日本", "語で", "す"]),
            ("  key: value", 8, vec!["  key:", "value"]),
            ("", 4, vec![""]),
            ("ab", 0, vec!["a", "b"]),
        ] {
            assert_eq!(wrap(text, limit), want, "{text}");
        }
    }

    #[test]
    fn a_tail_keeps_the_end_within_its_width() {
        assert_eq!([tail("pool-01", 7), tail("pool-01", 4), tail("日本語", 4)], ["pool-01", "…-01", "…語"]);
    }

    #[test]
    fn a_cleaned_line_keeps_its_indentation() {
        assert_eq!(clean_line("    name: a\x1b[2J\u{202e}b"), "    name: a[2Jb");
    }
}
