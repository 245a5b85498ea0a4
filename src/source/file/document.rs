//! What a document is (an object, a list, a saved snapshot, none of these), and whether it is whole.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::fault::{Cause, Fault, HELD_BYTES};
use super::{json, scalar, yaml};
use crate::model::{Text, Time};
use crate::platform;
use crate::store::{Kind, Need, Object, Read, Shelf};

/// `jq -s` puts lists in a list; nothing ordinary goes deeper.
const DEEPEST_LIST: usize = 4;

/// All that one file gave.
#[derive(Debug, Default)]
pub struct Catch {
    pub place: Text,
    pub objects: Vec<(Shelf, Object)>,
    pub saved: Vec<Saved>,
    pub faults: Vec<Fault>,
    /// It is meant to hold Kubernetes objects, whether or not any rule reads them.
    pub is_kubernetes: bool,
    /// It ends in mid-line, and nothing else shows whether that is a cut.
    pub is_open_ended: bool,
    /// By anchors and aliases so far.
    pub copied: u64,
    /// The kind of the latest object, if that had a status.
    had_status: Option<Text>,
}

#[derive(Debug)]
pub struct Saved {
    pub json: Vec<u8>,
    pub taken_at: Option<Time>,
}

impl Catch {
    pub fn new(place: &str) -> Self {
        Self { place: place.into(), ..Self::default() }
    }

    pub fn complaint(&mut self, line: usize) {
        self.is_kubernetes = true;
        let cause = Cause::Incomplete("kubectl reported an error in place of objects; mend that, and save it again");
        self.faults.push(cause.at(line));
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

/// An object's top-level fields, not yet parsed.
struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Valid JSON that is no object has no fields.
    fn parse(json: &'a [u8], line: usize) -> Result<Self, Fault> {
        let fields = match json.trim_ascii_start().first() {
            Some(b'{') => serde_json::from_slice(json),
            _ => serde_json::from_slice::<&RawValue>(json).map(|_| BTreeMap::new()),
        };
        fields.map(Self).map_err(|error| {
            let text = error.to_string();
            let why = text.split(" at line ").next().unwrap_or_default();
            Cause::malformed(why).at(line + error.line().saturating_sub(1))
        })
    }

    fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn get<T: Deserialize<'a>>(&self, key: &str) -> Option<T> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }

    fn text(&self, key: &str) -> Text {
        self.get(key).unwrap_or_default()
    }

    fn metadata(&self, key: &str) -> Text {
        self.get("metadata").map(|metadata| Self(metadata).text(key)).unwrap_or_default()
    }

    /// What the items of this list are, where they do not say.
    fn item_type(&self) -> Option<ItemType> {
        let kind = self.text("kind").strip_suffix("List")?.into();
        Some(ItemType { api_version: self.text("apiVersion").present()?.clone(), kind })
    }
}

#[derive(Clone, Default)]
struct ItemType {
    api_version: Text,
    kind: Text,
}

/// Takes a document in pieces: the items of its list one by one, and then all the rest.
pub struct Document<'a> {
    catch: &'a mut Catch,
    format: Format,
    line: usize,
    item_type: Option<ItemType>,
    /// The latest item, held back until something after it shows that it is whole.
    latest: Option<(Vec<u8>, usize)>,
    /// Items without a kind, while their list has not yet said its own.
    waiting: Vec<(Vec<u8>, usize)>,
    waiting_bytes: u64,
    /// The file ends with this document, on a key without a value.
    dangles: bool,
    /// The file ends with this document, without a line break.
    ends_in_mid_line: bool,
}

impl<'a> Document<'a> {
    pub fn new(catch: &'a mut Catch, format: Format, line: usize) -> Self {
        let (item_type, latest, waiting) = (None, None, Vec::new());
        Self {
            catch,
            format,
            line,
            item_type,
            latest,
            waiting,
            waiting_bytes: 0,
            dangles: false,
            ends_in_mid_line: false,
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

    pub fn ends_file(&mut self, dangles: bool, has_line_break: bool) {
        (self.dangles, self.ends_in_mid_line) = (dangles, !has_line_break);
    }

    pub fn finish_array(mut self) -> Result<(), Fault> {
        self.release();
        match self.waiting.iter().find(|(json, line)| Fields::parse(json, *line).is_ok_and(|it| it.has("metadata"))) {
            Some((_, line)) => Err(Cause::malformed("an object has no `apiVersion` or no `kind`").at(*line)),
            None => Ok(()),
        }
    }

    /// `rest` is the document without the items that were given before.
    pub fn finish(mut self, rest: Vec<u8>, last_line: usize) -> Result<(), Fault> {
        let rest = as_utf8(rest);
        let fields = Fields::parse(&rest, self.line)?;
        if fields.has("schemaVersion") && fields.has("clusters") {
            self.catch.saved.push(Saved { taken_at: fields.get("takenAt"), json: rest });
            return Ok(());
        }
        let is_list = fields.has("items") && (fields.has("apiVersion") || fields.has("kind"));
        // kubectl sorts keys, so its list is closed by the `kind` after the items.
        let is_closed = is_list && self.item_type.is_none() && fields.text("kind").ends_with("List");
        if let Some(cut) = self.cut(&fields, is_list).filter(|_| !is_closed && self.format == Format::Yaml) {
            self.latest = None;
            self.catch.is_kubernetes = true;
            return Err(Cause::CutOff(cut).at(last_line));
        }
        self.catch.is_open_ended = self.ends_in_mid_line && !is_closed;
        self.release();
        self.item_type = Some(fields.item_type().unwrap_or_default());
        for (json, line) in std::mem::take(&mut self.waiting).into_iter().filter(|_| is_list) {
            self.latest = Some((json, line));
            self.release();
        }
        self.object(&rest, self.line, None, 0)
    }

    /// YAML that is cut off is mostly still valid, so only its content can tell.
    fn cut(&self, fields: &Fields, is_list: bool) -> Option<&'static str> {
        let latest = self.latest.as_ref().and_then(|(json, line)| Fields::parse(json, *line).ok());
        let last = latest.as_ref().unwrap_or(fields);
        let name = last.text("kind");
        let is_evidence = |kind: &&Kind| name == kind.name && kind.need == Need::Verdict && kind.read == Read::Whole;
        let needs_status = self.catch.had_status.as_ref() == Some(&name) || platform::kinds().iter().any(is_evidence);
        // What a server wrote has a generation or a uid. A manifest that was typed has neither, and no status.
        let is_served = ["generation", "uid"].iter().any(|key| !last.metadata(key).is_empty());
        let lacks_status = needs_status && is_served && !last.has("status");
        if is_list
            && (!fields.has("kind") || "List".starts_with(&*fields.text("kind")) && fields.text("kind") != "List")
        {
            Some("the list ends without its `kind`")
        } else if fields.has("apiVersion") && fields.0.keys().all(|key| key.as_str() < "kind") {
            Some("an object ends before its `kind`")
        } else if self.dangles && (fields.has("apiVersion") || fields.has("schemaVersion")) {
            Some("the last key has no value")
        } else if self.ends_in_mid_line && (lacks_status || fields.has("apiVersion") && !last.has("metadata")) {
            Some("the last object ends in mid-line")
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
            self.catch.faults.push(fault);
        }
    }

    fn object(&mut self, json: &[u8], line: usize, list: Option<&ItemType>, depth: usize) -> Result<(), Fault> {
        let fields = Fields::parse(json, line)?;
        let mut json = Cow::Borrowed(json);
        if self.format == Format::Json && (list.is_some() || fields.has("kind")) && !json::is_plain(&json) {
            json = yaml::rewrite(&json, line)?.into();
        }
        let mut own_or_lists = |key: &str, of_list: Option<&Text>| match of_list {
            Some(value) if !fields.has(key) && !fields.0.is_empty() => {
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
            self.catch.is_kubernetes |= is_object;
            let fault = Cause::malformed("an object has no `apiVersion` or no `kind`").at(line);
            return if is_object { Err(fault) } else { Ok(()) };
        }
        self.catch.is_kubernetes = true;
        match kind.as_str() {
            "Table" if fields.has("rows") => Err(Cause::Table.at(0)),
            "Status" if fields.text("status") == "Failure" => {
                Err(Cause::Incomplete("the server's refusal stands in place of objects; mend that, and save it again")
                    .at(line))
            }
            _ if kind.ends_with("List") && fields.has("items") => self.list(&fields, line, depth),
            _ if fields.has("metadata") && is_misspelt(&api_version, &kind) => {
                Err(Cause::malformed("an object's `apiVersion` or `kind` is misspelt").at(line))
            }
            _ if !is_read(&api_version, &kind) => Ok(()),
            _ if fields.metadata("name").is_empty() => {
                Err(Cause::malformed("an object has no `metadata.name`, so it may be cut off").at(line))
            }
            _ => {
                self.catch.had_status = fields.has("status").then(|| kind.clone());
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
        let place = &self.catch.place;
        for (shelf, mut object) in decoded {
            object.place = place.clone();
            object.damage = object
                .damage
                .map(|damage| format!("{damage} ({place}, line {line}); mend it, or save it again").into());
            self.catch.objects.push((shelf, object));
        }
    }
}

/// A reader that fails has still given whole items.
impl Drop for Document<'_> {
    fn drop(&mut self) {
        self.release();
    }
}

fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Such an object would pass for one of a kind that no rule reads, and be lost without a word.
fn is_misspelt(api_version: &str, name: &str) -> bool {
    let is_other_case =
        |kind: &&Kind| kind.group == group_of(api_version) && kind.name != name && kind.name.eq_ignore_ascii_case(name);
    !api_version.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-' | b'/'))
        || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        || platform::kinds().iter().any(is_other_case)
}

fn is_read(api_version: &str, name: &str) -> bool {
    let group = group_of(api_version);
    platform::kinds().iter().any(|kind| kind.group == group && kind.name == name || (kind.stands_in)(group, name))
}

/// Text in an old Windows code page differs only in messages, where a replacement character does no harm.
fn as_utf8(bytes: Vec<u8>) -> Vec<u8> {
    String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()).into_bytes()
}

/// `object` has at least one field.
fn with_field(object: &[u8], key: &str, value: &str) -> Vec<u8> {
    let mut out = format!("{{\"{key}\":").into_bytes();
    scalar::write_string(value, &mut out);
    out.push(b',');
    out.extend_from_slice(object.trim_ascii_start().strip_prefix(b"{").unwrap_or_default());
    out
}
