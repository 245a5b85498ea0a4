//! Cuts a list into its items as the bytes arrive, so that only one item is ever held.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::discovery::Served;
use super::transfer::{MOST_BYTES, garbled};
use super::trouble::Trouble;

/// It follows only strings and brackets. Whether an item is sound JSON shows when it is decoded.
#[derive(Debug, Default)]
pub struct Splitter {
    /// The list with nothing in its `items`.
    shell: Vec<u8>,
    /// The start of an item that the last piece cut off.
    partial: Vec<u8>,
    depth: usize,
    is_in_items: bool,
    is_in_string: bool,
    is_escaped: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Page {
    pub resource_version: String,
    /// Empty on the last page.
    pub r#continue: String,
}

impl Splitter {
    pub fn push(&mut self, mut piece: &[u8], mut take: impl FnMut(&[u8])) -> Result<(), Trouble> {
        while let Some(&first) = piece.first() {
            let is_item = self.is_in_items && (self.depth > 2 || first == b'{' && !self.is_in_string);
            if !is_item {
                self.scan(&piece[..1], 0);
                self.is_in_items &= self.depth >= 2;
                self.shell.extend((!self.is_in_items).then_some(first));
                self.is_in_items |= first == b'[' && self.depth == 2 && !self.is_in_string;
                piece = &piece[1..];
                continue;
            }
            let (part, rest) = piece.split_at(self.scan(piece, 2));
            piece = rest;
            if self.depth == 2 && self.partial.is_empty() {
                take(part);
                continue;
            }
            self.partial.extend_from_slice(part);
            if self.depth == 2 {
                take(&self.partial);
                self.partial.clear();
            }
        }
        if self.partial.len() + self.shell.len() > MOST_BYTES { Err(garbled()) } else { Ok(()) }
    }

    /// Reads up to the bracket that closes down to `floor`, and says how many bytes that took.
    fn scan(&mut self, bytes: &[u8], floor: usize) -> usize {
        let mut at = 0;
        while at < bytes.len() {
            if std::mem::take(&mut self.is_escaped) {
                at += 1;
            } else if self.is_in_string {
                let Some(plain) = bytes[at..].iter().position(|byte| matches!(byte, b'"' | b'\\')) else { break };
                self.is_escaped = bytes[at + plain] == b'\\';
                self.is_in_string = self.is_escaped;
                at += plain + 1;
            } else {
                at += 1;
                match bytes[at - 1] {
                    b'"' => self.is_in_string = true,
                    b'{' | b'[' => self.depth += 1,
                    b'}' | b']' => {
                        self.depth = self.depth.saturating_sub(1);
                        if self.depth == floor {
                            return at;
                        }
                    }
                    _ => {}
                }
            }
        }
        bytes.len()
    }

    /// Fails unless the whole of a list was seen: anything else must never read as an empty one.
    pub fn finish(self) -> Result<Page, Trouble> {
        let fields: BTreeMap<&str, &RawValue> = serde_json::from_slice(&self.shell).map_err(|_| garbled())?;
        let metadata = fields.get("metadata").filter(|_| fields.contains_key("items")).ok_or_else(garbled)?;
        serde_json::from_str(metadata.get()).map_err(|_| garbled())
    }
}

/// An item with its right `apiVersion` and `kind`. Those of built-in lists have none, and bare metadata has its own.
pub fn typed<'a>(item: &'a [u8], served: &Served, is_metadata_only: bool) -> Cow<'a, [u8]> {
    #[derive(Deserialize)]
    struct Bare<'a> {
        #[serde(borrow)]
        metadata: &'a RawValue,
    }

    if !is_metadata_only && (item.starts_with(br#"{"apiVersion""#) || item.starts_with(br#"{"kind""#)) {
        return item.into();
    }
    let head = format!(r#"{{"apiVersion":{},"kind":{},"#, json!(served.api_version), json!(served.kind));
    match is_metadata_only.then(|| serde_json::from_slice(item).ok()).flatten() {
        Some(Bare { metadata }) => format!(r#"{head}"metadata":{metadata}}}"#).into_bytes().into(),
        None => [head.as_bytes(), item.get(1..).unwrap_or_default()].concat().into(),
    }
}

/// A whole object. What is nested deeper than the parser goes becomes `null`.
pub fn tree(json: &[u8]) -> Result<Value, Trouble> {
    fn parse(json: &str, levels_left: usize) -> Option<Value> {
        let inner =
            |raw: &RawValue| levels_left.checked_sub(1).and_then(|left| parse(raw.get(), left)).unwrap_or_default();
        serde_json::from_str(json).ok().or_else(|| match serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
            Ok(fields) => Some(fields.into_iter().map(|(name, raw)| (name, inner(raw))).collect()),
            Err(_) => Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(inner).collect()),
        })
    }
    std::str::from_utf8(json).ok().and_then(|json| parse(json, 16)).filter(Value::is_object).ok_or_else(garbled)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(list: &str, piece_length: usize) -> Result<(Vec<String>, Page), Trouble> {
        let (mut splitter, mut items) = (Splitter::default(), Vec::new());
        for piece in list.as_bytes().chunks(piece_length) {
            splitter.push(piece, |item| items.push(String::from_utf8(item.to_vec()).unwrap()))?;
        }
        Ok((items, splitter.finish()?))
    }

    const ITEMS: [&str; 3] = [r#"{"a":"}]\"{","b":[{},[1]]}"#, "{}", r#"{ "é\\": "\\\\" }"#];

    fn list() -> String {
        format!(
            r#"{{"kind":"[{{","items": [ {} ],"metadata":{{"resourceVersion":"7","x":[{{}}]}}}}"#,
            ITEMS.join(" ,\n")
        )
    }

    #[test]
    fn items_come_out_whole_wherever_the_pieces_end() {
        for length in 1..=list().len() {
            let (items, page) = split(&list(), length).unwrap();
            assert_eq!(items, ITEMS, "pieces of {length}");
            assert_eq!(page.resource_version, "7");
        }
    }

    #[test]
    fn only_a_whole_list_is_a_list() {
        let list = list();
        let cut = list.char_indices().map(|(end, _)| &list[..end]);
        for text in cut.chain(["<html>[{</html>", "]]}}", r#"{"kind":"Status","metadata":{}}"#]) {
            assert_eq!(split(text, 5), Err(garbled()), "{text}");
        }
        assert_eq!(split(r#"{"metadata":{},"items":null}"#, 5), Ok((Vec::new(), Page::default())));
    }

    #[test]
    fn every_item_has_the_type_of_its_resource() {
        let served =
            Served { api_version: "v1".into(), kind: "Node".into(), plural: "nodes".into(), namespaced: false };
        for (item, is_metadata_only) in [
            (r#"{"metadata":{"name":"a"}}"#, false),
            (r#"{"kind":"Node","apiVersion":"v1","metadata":{"name":"a"}}"#, false),
            (r#"{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{"name":"a"}}"#, true),
            (r#"{"metadata":{"name":"a"},"spec":"from a server that sends all"}"#, true),
        ] {
            let object = tree(&typed(item.as_bytes(), &served, is_metadata_only)).unwrap();
            assert_eq!(object, json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}), "{item}");
        }
    }

    #[test]
    fn deep_nesting_costs_only_the_deep_field() {
        let object = format!(r#"{{"deep":{}{},"kind":"Shoot"}}"#, "[".repeat(500), "]".repeat(500));
        assert_eq!(tree(object.as_bytes()).unwrap()["kind"], "Shoot");
    }
}
