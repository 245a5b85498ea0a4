//! Splits a JSON list into its items as the bytes arrive, so that only one item is in memory at a time.
//!
//! The *envelope* is the document without those items. The splitter follows only strings, brackets and commas, and
//! `serde_json` validates each item and the envelope afterwards. It is written by hand because `serde_json` cannot be
//! fed in chunks, and cannot limit the size of an item before it has buffered it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// An array starts as the value of the top-level field [`Splitter::key`]. Only `items` is split.
    ArrayStart,
    /// [`Splitter::item`] is complete.
    Item,
    /// [`Splitter::envelope`] is complete.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SplitError {
    #[error("a string is not closed")]
    UnclosedString,
    #[error("a list has a comma too many")]
    ExtraComma,
    #[error("the JSON is nested too deeply")]
    TooDeep,
}

/// Splits one document: an object with or without `items`, or a bare array.
#[derive(Debug, Default)]
pub struct Splitter {
    envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    max_depth: usize,
    /// The depth of the commas between items, while the list is open.
    list_depth: Option<usize>,
    has_comma: bool,
    last_event: Option<Event>,
    /// If the last chunk ended inside a string, the offset to resume at: 1 after a backslash, and otherwise 0.
    open_string: Option<usize>,
}

impl Splitter {
    pub fn new(max_depth: usize) -> Self {
        Self { max_depth, ..Self::default() }
    }

    /// Consumes `bytes` up to the next event, and returns how many that took. Push the rest again.
    pub fn push(&mut self, bytes: &[u8]) -> Result<(usize, Option<Event>), SplitError> {
        if self.last_event == Some(Event::Item) {
            self.item.clear();
        }
        let boundary = self.find_boundary(bytes)?;
        let (length, event) = match (boundary, self.list_depth) {
            (None, Some(_)) => {
                self.item.extend_from_slice(bytes);
                (bytes.len(), None)
            }
            (Some(at), Some(_)) => self.end_item(&bytes[..at], bytes[at] == b',')?,
            (_, None) => {
                let length = boundary.map_or(bytes.len(), |at| at + 1);
                self.envelope.extend_from_slice(&bytes[..length]);
                (length, boundary.and_then(|_| self.envelope_event()))
            }
        };
        self.last_event = event;
        Ok((length, event))
    }

    /// Returns the current item, with any white space that follows it.
    pub fn item(&self) -> &[u8] {
        self.item.trim_ascii_start()
    }

    pub fn envelope(&self) -> &[u8] {
        &self.envelope
    }

    pub fn buffered_bytes(&self) -> usize {
        self.envelope.len() + self.item.len()
    }

    /// Returns the last key in the envelope.
    pub fn key(&self) -> &[u8] {
        self.envelope.rsplit(|&byte| byte == b'"').nth(1).unwrap_or_default()
    }

    fn envelope_event(&mut self) -> Option<Event> {
        if self.depth == 1 || self.depth == 2 && self.key() == b"items" {
            (self.list_depth, self.has_comma) = (Some(self.depth), false);
        }
        match self.depth {
            0 => Some(Event::End),
            1 => None,
            _ => Some(Event::ArrayStart),
        }
    }

    /// The bracket that closes the list is left unconsumed, because it belongs to the envelope.
    fn end_item(&mut self, last_bytes: &[u8], at_comma: bool) -> Result<(usize, Option<Event>), SplitError> {
        self.item.extend_from_slice(last_bytes);
        self.has_comma |= at_comma;
        if !at_comma {
            self.list_depth = None;
        }
        match self.item() {
            [] if self.has_comma => Err(SplitError::ExtraComma),
            item => Ok((last_bytes.len() + usize::from(at_comma), (!item.is_empty()).then_some(Event::Item))),
        }
    }

    /// Finds the next byte that starts a top-level array, ends an item or ends the document.
    fn find_boundary(&mut self, bytes: &[u8]) -> Result<Option<usize>, SplitError> {
        let mut at = self.open_string.take().map_or(0, |start| self.skip_string(bytes, start));
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b'"' => {
                    at = self.skip_string(bytes, at + 1);
                    continue;
                }
                b',' | b']' | b'}' if self.list_depth == Some(self.depth) => return Ok(Some(at)),
                b'{' | b'[' if self.depth == self.max_depth => return Err(SplitError::TooDeep),
                b'{' | b'[' => {
                    self.depth += 1;
                    if byte == b'[' && self.depth <= 2 && self.list_depth.is_none() {
                        return Ok(Some(at));
                    }
                }
                b'}' | b']' => {
                    self.depth = self.depth.saturating_sub(1);
                    if self.depth == 0 {
                        return Ok(Some(at));
                    }
                }
                _ => {}
            }
            at += 1;
        }
        // Files are pushed line by line, so this finds an unclosed string on its own line and costs nothing per byte.
        if self.open_string.is_some() && bytes.ends_with(b"\n") { Err(SplitError::UnclosedString) } else { Ok(None) }
    }

    /// Returns the position after the closing quote, or the end of `bytes`. Most bytes of a list pass through here.
    fn skip_string(&mut self, bytes: &[u8], mut at: usize) -> usize {
        while let Some(length) = bytes.get(at..).and_then(|rest| rest.iter().position(|it| matches!(it, b'"' | b'\\')))
        {
            at += length + 1;
            if bytes[at - 1] == b'"' {
                return at;
            }
            at += 1;
        }
        self.open_string = Some(at.saturating_sub(bytes.len()));
        bytes.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_splitter_gives_whole_items_wherever_the_chunks_end() {
        let items = [r#"{"a":"}],\"{","b":[{},[1]]}"#, "7", r#"{ "é\\": "\\\\" }"#];
        let list =
            format!(r#"{{"kind":"[{{","x":[1,2],"items" : [ {}],"metadata":{{"items":[{{}}]}}}}"#, items.join(",\n"));
        for size in 1..=list.len() {
            let (mut splitter, mut found, mut last) = (Splitter::new(8), Vec::new(), None);
            for mut chunk in list.as_bytes().chunks(size) {
                while !chunk.is_empty() {
                    let (length, event) = splitter.push(chunk).unwrap();
                    if event == Some(Event::Item) {
                        found.push(String::from_utf8(splitter.item().to_vec()).unwrap());
                    }
                    (chunk, last) = (&chunk[length..], event);
                }
            }
            assert_eq!((found, last), (items.map(str::to_owned).to_vec(), Some(Event::End)), "chunks of {size}");
            assert_eq!(splitter.envelope(), br#"{"kind":"[{","x":[1,2],"items" : [],"metadata":{"items":[{}]}}"#);
        }
    }
}
