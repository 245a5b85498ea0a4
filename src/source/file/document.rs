//! What a document is (an object, a list, a saved snapshot, none of these), and whether it is whole.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::fault::{Cause, Fault, HELD_BYTES};
use super::fields::{Fields, ItemType, with_field};
use super::parsed::{ParsedFile, SavedSnapshot};
use super::{json, kinds, yaml};
use crate::model::Text;
use crate::platform;
use crate::store::{Object, Shelf};

/// `jq -s` puts lists in a list; nothing ordinary goes deeper.
const DEEPEST_LIST: usize = 4;
const UNTYPED: &str = "an object has no `apiVersion` or no `kind`";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

/// Takes a document in pieces: the items of its list one by one, and then all the rest.
pub struct Document<'a> {
    parsed: &'a mut ParsedFile,
    format: Format,
    line: usize,
    item_type: Option<ItemType>,
    /// The latest item, held back until something after it shows that it is whole.
    latest: Option<(Vec<u8>, usize)>,
    /// Items without a kind, while their list has not yet said its own.
    waiting: Vec<(Vec<u8>, usize)>,
    waiting_bytes: u64,
    /// Left at its default unless the file ends with this document.
    pub ending: Ending,
}

/// The signs of a cut at the end of a YAML file.
#[derive(Clone, Copy, Default)]
pub struct Ending {
    pub lacks_value: bool,
    pub lacks_line_break: bool,
}

impl<'a> Document<'a> {
    pub fn new(parsed: &'a mut ParsedFile, format: Format, line: usize) -> Self {
        Self {
            parsed,
            format,
            line,
            item_type: None,
            latest: None,
            waiting: Vec::new(),
            waiting_bytes: 0,
            ending: Ending::default(),
        }
    }

    /// `head` is the document up to the colon after `items`.
    pub fn begin_items(&mut self, head: &[u8]) {
        let closed = [head, b"null}"].concat();
        self.item_type = Fields::parse(&closed, self.line).ok().and_then(|fields| fields.item_type());
    }

    pub fn item(&mut self, json: Vec<u8>, line: usize) -> Result<(), Fault> {
        self.release();
        self.latest = Some((json, line));
        let too_large = Cause::TooLarge { what: "items that do not say their kind", bytes: HELD_BYTES };
        if self.waiting_bytes > HELD_BYTES { Err(too_large.at(line)) } else { Ok(()) }
    }

    pub fn finish_array(mut self) -> Result<(), Fault> {
        self.release();
        match self.waiting.iter().find(|(json, line)| Fields::parse(json, *line).is_ok_and(|it| it.has("metadata"))) {
            Some((_, line)) => Err(Cause::malformed(UNTYPED).at(*line)),
            None => Ok(()),
        }
    }

    /// `rest` is the document without the items that were given before.
    pub fn finish(mut self, rest: Vec<u8>, last_line: usize) -> Result<(), Fault> {
        let rest = as_utf8(rest);
        let fields = Fields::parse(&rest, self.line)?;
        if fields.has("schemaVersion") && fields.has("clusters") {
            self.parsed.saved.push(SavedSnapshot { taken_at: fields.get("takenAt"), json: rest });
            return Ok(());
        }
        let is_list = fields.has("items") && (fields.has("apiVersion") || fields.has("kind"));
        // kubectl sorts keys, so its list is closed by the `kind` after the items.
        let is_closed = is_list && self.item_type.is_none() && fields.text("kind").ends_with("List");
        if let Some(cut) = self.cut(&fields, is_list).filter(|_| !is_closed && self.format == Format::Yaml) {
            self.latest = None;
            self.parsed.is_kubernetes = true;
            return Err(cut.at(last_line));
        }
        self.parsed.is_open_ended = self.ending.lacks_line_break && !is_closed;
        self.release();
        self.item_type = Some(fields.item_type().unwrap_or_default());
        for (json, line) in std::mem::take(&mut self.waiting).into_iter().filter(|_| is_list) {
            self.latest = Some((json, line));
            self.release();
        }
        self.object(&rest, self.line, None, 0)
    }

    /// YAML that is cut off is mostly still valid, so only its content can tell.
    fn cut(&self, fields: &Fields, is_list: bool) -> Option<Cause> {
        let latest = self.latest.as_ref().and_then(|(json, line)| Fields::parse(json, *line).ok());
        let last = latest.as_ref().unwrap_or(fields);
        let (kind, last_kind) = (fields.text("kind"), last.text("kind"));
        let needs_status = self.parsed.had_status.as_ref() == Some(&last_kind) || kinds::is_evidence(&last_kind);
        // What a server wrote has a generation or a uid. A manifest that was typed has neither, and no status.
        let is_served = ["generation", "uid"].iter().any(|key| !last.metadata(key).is_empty());
        if is_list && kind != "List" && "List".starts_with(kind.as_str()) {
            Some(Cause::CutOff("the list ends without its `kind`"))
        } else if fields.has("apiVersion") && fields.keys().all(|key| key < "kind") {
            Some(Cause::CutOff("an object ends before its `kind`"))
        } else if self.ending.lacks_value && (fields.has("apiVersion") || fields.has("schemaVersion")) {
            Some(Cause::CutOff("the last key has no value"))
        } else if self.ending.lacks_line_break && fields.has("apiVersion") && !last.has("metadata") {
            Some(Cause::CutOff("the last object ends in mid-line"))
        } else if self.ending.lacks_line_break && needs_status && is_served && !last.has("status") {
            Some(Cause::MayBeCutOff)
        } else {
            None
        }
    }

    /// One bad item does not cost the others.
    fn release(&mut self) {
        let Some((json, line)) = self.latest.take() else { return };
        let json = as_utf8(json);
        let says_type = |fields: Fields| fields.has("apiVersion") && fields.has("kind");
        if self.item_type.is_none() && !Fields::parse(&json, line).map_or(true, says_type) {
            self.waiting_bytes += json.len() as u64;
            self.waiting.push((json, line));
        } else if let Err(fault) = self.object(&json, line, Some(&self.item_type.clone().unwrap_or_default()), 1) {
            self.parsed.faults.push(fault);
        }
    }

    fn object(&mut self, json: &[u8], line: usize, list: Option<&ItemType>, depth: usize) -> Result<(), Fault> {
        let fields = Fields::parse(json, line)?;
        let mut json = Cow::Borrowed(json);
        if self.format == Format::Json && (list.is_some() || fields.has("kind")) && !json::is_plain(&json) {
            json = yaml::rewrite(&json, line)?.into();
        }
        let mut own_or_lists = |key: &str, of_list: Option<&Text>| match of_list {
            Some(value) if !fields.has(key) && fields.keys().next().is_some() => {
                json = with_field(&json, key, value).into();
                value.clone()
            }
            _ => fields.text(key),
        };
        let api_version = own_or_lists("apiVersion", list.map(|list| &list.api_version));
        let kind = own_or_lists("kind", list.map(|list| &list.kind));
        if api_version.is_empty() || kind.is_empty() {
            let is_object =
                list.is_some() || fields.has("metadata") && (fields.has("kind") || fields.has("apiVersion"));
            self.parsed.is_kubernetes |= is_object;
            let fault = Cause::malformed(UNTYPED).at(line);
            return if is_object { Err(fault) } else { Ok(()) };
        }
        self.parsed.is_kubernetes = true;
        match kind.as_str() {
            "Table" if fields.has("rows") => Err(Cause::Table.at(0)),
            "Status" if fields.text("status") == "Failure" => {
                Err(Cause::Incomplete("the server's refusal stands in place of objects; mend that, and save it again")
                    .at(line))
            }
            _ if kind.ends_with("List") && fields.has("items") => self.list(&fields, line, depth),
            _ if fields.has("metadata") && kinds::is_misspelt(&api_version, &kind) => {
                Err(Cause::malformed("an object's `apiVersion` or `kind` is misspelt").at(line))
            }
            _ if !kinds::is_read(&api_version, &kind) => Ok(()),
            _ if fields.metadata("name").is_empty() => {
                Err(Cause::malformed("an object has no `metadata.name`, so it may be cut off").at(line))
            }
            _ => {
                self.parsed.had_status = fields.has("status").then(|| kind.clone());
                self.keep(platform::decode(&api_version, &kind, &json), line);
                Ok(())
            }
        }
    }

    fn list(&mut self, fields: &Fields, line: usize, depth: usize) -> Result<(), Fault> {
        let items = fields.get::<Option<Vec<&RawValue>>>("items").filter(|_| depth < DEEPEST_LIST);
        let items = items.ok_or_else(|| Cause::malformed("`items` is no list of objects").at(line))?;
        let item_type = fields.item_type().unwrap_or_default();
        for item in items.into_iter().flatten() {
            self.object(item.get().as_bytes(), line, Some(&item_type), depth + 1)?;
        }
        let first_page = Cause::Incomplete("it is one page of a longer list; save it with `kubectl get -o yaml`");
        if fields.metadata("continue").is_empty() { Ok(()) } else { Err(first_page.at(line)) }
    }

    fn keep(&mut self, decoded: Vec<(Shelf, Object)>, line: usize) {
        let place = &self.parsed.place;
        for (shelf, mut object) in decoded {
            object.place = place.clone();
            object.damage = object
                .damage
                .map(|damage| format!("{damage} ({place}, line {line}); mend it, or save it again").into());
            self.parsed.objects.push((shelf, object));
        }
    }
}

/// A reader that fails has still given whole items.
impl Drop for Document<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

/// Text in an old Windows code page differs only in messages, where a replacement character does no harm.
fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()).into_bytes()
}
