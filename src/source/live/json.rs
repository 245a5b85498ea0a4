//! Parses the JSON of the server's responses.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::error::RequestError::InvalidResponse;
use super::error::Result;
use super::request::MAX_BODY_BYTES;
use super::resources::ApiResource;
use crate::source::splitter::{Event, Splitter};

pub fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|_| InvalidResponse)
}

/// Parses one page of a list as its chunks arrive.
pub struct ListParser {
    splitter: Splitter,
    is_complete: bool,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ListMeta {
    pub resource_version: String,
    /// This is empty on the last page.
    pub r#continue: String,
}

impl ListParser {
    pub fn new() -> Self {
        Self { splitter: Splitter::new(usize::MAX), is_complete: false }
    }

    pub fn push(&mut self, mut chunk: &[u8], mut on_item: impl FnMut(&[u8])) -> Result<()> {
        while !chunk.is_empty() {
            let (length, event) = self.splitter.push(chunk).map_err(|_| InvalidResponse)?;
            let item = self.splitter.item().trim_ascii_end();
            match event {
                Some(Event::Item) if item.starts_with(b"{") => on_item(item),
                Some(Event::Item) => return Err(InvalidResponse),
                Some(Event::End) => self.is_complete = true,
                Some(Event::ArrayStart) | None => {}
            }
            chunk = &chunk[length..];
        }
        if self.splitter.buffered_bytes() > MAX_BODY_BYTES { Err(InvalidResponse) } else { Ok(()) }
    }

    /// Fails unless the response was a complete list, because nothing else may ever read as an empty list.
    pub fn finish(self) -> Result<ListMeta> {
        let fields: BTreeMap<&str, &RawValue> = parse(self.splitter.envelope())?;
        let metadata = fields.get("metadata").filter(|_| self.is_complete && fields.contains_key("items"));
        parse(metadata.ok_or(InvalidResponse)?.get().as_bytes())
    }
}

/// Gives an item its `apiVersion` and `kind`. Built-in lists omit them, and metadata-only lists have the wrong ones.
pub fn with_type<'a>(item: &'a [u8], resource: &ApiResource, is_metadata_only: bool) -> Cow<'a, [u8]> {
    #[derive(Deserialize)]
    struct PartialObject<'a> {
        #[serde(borrow)]
        metadata: &'a RawValue,
    }

    if !is_metadata_only && (item.starts_with(br#"{"apiVersion""#) || item.starts_with(br#"{"kind""#)) {
        return item.into();
    }
    let head = format!(r#"{{"apiVersion":{},"kind":{},"#, json!(resource.api_version), json!(resource.kind));
    match is_metadata_only.then(|| serde_json::from_slice(item).ok()).flatten() {
        Some(PartialObject { metadata }) => format!(r#"{head}"metadata":{metadata}}}"#).into_bytes().into(),
        None => [head.as_bytes(), item.get(1..).unwrap_or_default()].concat().into(),
    }
}

/// Parses a whole object. Whatever is nested deeper than `serde_json` allows becomes `null`.
pub fn parse_object(json: &[u8]) -> Result<Value> {
    fn parse_levels(json: &str, levels_left: usize) -> Option<Value> {
        let inner = |raw: &RawValue| {
            levels_left.checked_sub(1).and_then(|left| parse_levels(raw.get(), left)).unwrap_or_default()
        };
        serde_json::from_str(json).ok().or_else(|| match serde_json::from_str::<BTreeMap<String, &RawValue>>(json) {
            Ok(fields) => Some(fields.into_iter().map(|(name, raw)| (name, inner(raw))).collect()),
            Err(_) => Some(serde_json::from_str::<Vec<&RawValue>>(json).ok()?.into_iter().map(inner).collect()),
        })
    }
    std::str::from_utf8(json)
        .ok()
        .and_then(|json| parse_levels(json, 16))
        .filter(Value::is_object)
        .ok_or(InvalidResponse)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(list: &str, chunk_size: usize) -> Result<(Vec<String>, ListMeta)> {
        let (mut parser, mut items) = (ListParser::new(), Vec::new());
        for chunk in list.as_bytes().chunks(chunk_size) {
            parser.push(chunk, |item| items.push(String::from_utf8(item.to_vec()).unwrap()))?;
        }
        Ok((items, parser.finish()?))
    }

    const ITEMS: [&str; 3] = [r#"{"a":"}]\"{","b":[{},[1]]}"#, "{}", r#"{ "é\\": "\\\\" }"#];

    fn list() -> String {
        format!(
            r#"{{"kind":"[{{","items": [ {} ],"metadata":{{"resourceVersion":"7","x":[{{}}]}}}}"#,
            ITEMS.join(" ,\n")
        )
    }

    #[test]
    fn items_come_out_whole_wherever_the_chunks_end() {
        for length in 1..=list().len() {
            let (items, page) = split(&list(), length).unwrap();
            assert_eq!(items, ITEMS, "chunks of {length}");
            assert_eq!(page.resource_version, "7");
        }
    }

    #[test]
    fn only_a_complete_list_is_accepted() {
        let list = list();
        let cut = list.char_indices().map(|(end, _)| &list[..end]);
        for text in cut.chain([
            "<html>[{</html>",
            "]]}}",
            "[{}]",
            r#"{"metadata":{},"items":[7]}"#,
            r#"{"kind":"Status","metadata":{}}"#,
        ]) {
            assert!(matches!(split(text, 5), Err(InvalidResponse)), "{text}");
        }
        assert_eq!(split(r#"{"metadata":{},"items":null}"#, 5).unwrap(), (Vec::new(), ListMeta::default()));
    }

    #[test]
    fn every_item_has_the_type_of_its_resource() {
        let resource =
            ApiResource { api_version: "v1".into(), kind: "Node".into(), plural: "nodes".into(), namespaced: false };
        for (item, is_metadata_only) in [
            (r#"{"metadata":{"name":"a"}}"#, false),
            (r#"{"kind":"Node","apiVersion":"v1","metadata":{"name":"a"}}"#, false),
            (r#"{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":{"name":"a"}}"#, true),
            (r#"{"metadata":{"name":"a"},"spec":"from a server that sends all"}"#, true),
        ] {
            let object = parse_object(&with_type(item.as_bytes(), &resource, is_metadata_only)).unwrap();
            assert_eq!(object, json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "a"}}), "{item}");
        }
    }

    #[test]
    fn deep_nesting_costs_only_the_deep_field() {
        let object = format!(r#"{{"deep":{}{},"kind":"Shoot"}}"#, "[".repeat(500), "]".repeat(500));
        assert_eq!(parse_object(object.as_bytes()).unwrap()["kind"], "Shoot");
    }
}
