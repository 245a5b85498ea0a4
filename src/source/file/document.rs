//! Decodes a document, which is an object, a list, a saved snapshot, or something else that is ignored.

use std::borrow::Cow;

use serde_json::Value;
use serde_json::value::RawValue;

use super::error::{ErrorKind, FileError};
use super::fields::{Fields, ItemType, with_field};
use super::limits::MAX_BUFFERED_BYTES;
use super::parsed::{ParsedFile, SavedSnapshot};
use super::{kinds, scalar};
use crate::model::Text;
use crate::platform;

/// `jq -s` puts lists in a list, and nothing ordinary goes much deeper.
const MAX_LIST_DEPTH: usize = 4;
const UNTYPED: ErrorKind = ErrorKind::Malformed("an object has no `apiVersion` or no `kind`");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

/// Decodes a JSON document in parts: first each item of its list, and then the envelope, which is all the rest.
pub struct Document<'a> {
    parsed: &'a mut ParsedFile,
    format: Format,
    line: usize,
    item_type: Option<ItemType>,
    /// Items without a kind wait here with their line numbers, until their list names its own kind.
    untyped: Vec<(Vec<u8>, usize)>,
    untyped_bytes: u64,
}

impl<'a> Document<'a> {
    pub fn new(parsed: &'a mut ParsedFile, format: Format, line: usize) -> Self {
        Self { parsed, format, line, item_type: None, untyped: Vec::new(), untyped_bytes: 0 }
    }

    /// `head` is the document up to and including the bracket that opens `items`.
    pub fn begin_items(&mut self, head: &[u8]) {
        let closed = [head, b"]}"].concat();
        self.item_type = Fields::parse(&closed, self.line).ok().and_then(|fields| fields.item_type());
    }

    pub fn item(&mut self, json: &[u8], line: usize) -> Result<(), FileError> {
        let fields = Fields::parse(json, line)?;
        if self.item_type.is_some() || fields.has("apiVersion") && fields.has("kind") {
            return self.object(&fields, line, Some(&self.item_type.clone().unwrap_or_default()), 1);
        }
        self.untyped.push((json.to_vec(), line));
        // The bookkeeping counts too, or a list of tiny items could fill the memory.
        self.untyped_bytes += (json.len() + 2 * size_of::<(Vec<u8>, usize)>()) as u64;
        let too_large = ErrorKind::TooLarge { what: "items that do not name their kind", bytes: MAX_BUFFERED_BYTES };
        if self.untyped_bytes > MAX_BUFFERED_BYTES { Err(too_large.at(line)) } else { Ok(()) }
    }

    /// `envelope` is the document without the items that were given before.
    pub fn finish(mut self, envelope: &[u8]) -> Result<(), FileError> {
        let fields = Fields::parse(envelope, self.line)?;
        if fields.has("schemaVersion") && fields.has("clusters") {
            self.parsed.saved.push(SavedSnapshot { taken_at: fields.get("takenAt"), json: envelope.to_vec() });
            return Ok(());
        }
        // This is the output of `kubectl version`, or the response of `/version` itself.
        let version = fields.get::<&RawValue>("serverVersion").map_or(envelope, |server| server.get().as_bytes());
        if !fields.has("kind") && Fields::parse(version, self.line)?.has("gitVersion") {
            self.parsed.is_kubernetes = true;
            self.decode("v1", "ServerVersion", version, self.line);
            return Ok(());
        }
        let item_type = fields.item_type().unwrap_or_default();
        for (json, line) in std::mem::take(&mut self.untyped) {
            let item = Fields::parse(&json, line)?;
            if fields.has("apiVersion") || fields.has("kind") {
                self.object(&item, line, Some(&item_type), 1)?;
            } else if envelope.starts_with(b"[") && item.has("metadata") {
                return Err(UNTYPED.at(line));
            }
        }
        let Some(restore) = self.parsed.restore.filter(|_| fields.has("metadata")) else {
            return self.object(&fields, self.line, None, 0);
        };
        let mut object: Value = serde_json::from_slice(&scalar::normalize_json(envelope, self.line)?)
            .map_err(|error| ErrorKind::Json(error).at(self.line))?;
        restore(&mut object);
        self.object(&Fields::parse(object.to_string().as_bytes(), self.line)?, self.line, None, 0)
    }

    /// `list` is the type that the surrounding list gives to its items, if the object is in one.
    fn object(&mut self, fields: &Fields, line: usize, list: Option<&ItemType>, depth: usize) -> Result<(), FileError> {
        let mut json = Cow::Borrowed(fields.json);
        if self.format == Format::Json && (list.is_some() || fields.has("kind")) {
            json = scalar::normalize_json(&json, line)?.into();
        }
        let mut own_or_inherited = |key: &str, inherited: Option<&Text>| match inherited {
            Some(value) if !fields.has(key) && fields.count() > 0 => {
                json = with_field(&json, key, value).into();
                value.clone()
            }
            _ => fields.text(key),
        };
        let api_version = own_or_inherited("apiVersion", list.map(|list| &list.api_version));
        let kind = own_or_inherited("kind", list.map(|list| &list.kind));
        if api_version.is_empty() || kind.is_empty() {
            // Other tools' files, such as Helm's `Chart.yaml`, have an `apiVersion` too, but no `metadata`.
            let has_type = fields.has("kind") || fields.has("apiVersion");
            let is_object =
                list.is_some() || has_type && fields.has("metadata") || fields.has("apiVersion") && fields.count() == 1;
            self.parsed.is_kubernetes |= is_object;
            return if is_object { Err(UNTYPED.at(line)) } else { Ok(()) };
        }
        self.parsed.is_kubernetes = true;
        let error = match kind.as_str() {
            "Table" if fields.has("rows") => ErrorKind::Table,
            "Status" if fields.text("status") == "Failure" => {
                ErrorKind::Incomplete("the server sent an error in place of objects; fix that and save it again")
            }
            _ if kind.ends_with("List") && fields.has("items") => return self.list(fields, line, depth),
            _ if fields.has("metadata") && kinds::is_misspelled(&api_version, &kind) => {
                ErrorKind::Malformed("an object's `apiVersion` or `kind` is misspelled")
            }
            _ if !kinds::is_read(&api_version, &kind) => return Ok(()),
            _ if fields.metadata("name").is_empty() => {
                ErrorKind::Malformed("an object has no `metadata.name`, so it may be cut off")
            }
            _ => {
                self.decode(&api_version, &kind, &json, line);
                return Ok(());
            }
        };
        Err(error.at(line))
    }

    fn list(&mut self, fields: &Fields, line: usize, depth: usize) -> Result<(), FileError> {
        let items = fields.get::<Option<Vec<&RawValue>>>("items").filter(|_| depth < MAX_LIST_DEPTH);
        let items = items.ok_or_else(|| ErrorKind::Malformed("`items` is not a list of objects").at(line))?;
        let item_type = fields.item_type().unwrap_or_default();
        for item in items.into_iter().flatten() {
            self.object(&Fields::parse(item.get().as_bytes(), line)?, line, Some(&item_type), depth + 1)?;
        }
        let one_page = ErrorKind::Incomplete("it is one page of a longer list; save it with `kubectl get -o yaml`");
        if fields.metadata("continue").is_empty() { Ok(()) } else { Err(one_page.at(line)) }
    }

    fn decode(&mut self, api_version: &str, kind: &str, json: &[u8], line: usize) {
        let path = &self.parsed.path;
        for (list_key, mut object) in platform::decode(api_version, kind, json) {
            object.path = path.clone();
            object.decode_error = object
                .decode_error
                .map(|damage| format!("{damage} ({path}, line {line}); fix it or save it again").into());
            self.parsed.objects.push((list_key, object));
        }
    }
}
