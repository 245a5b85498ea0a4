//! All that one `--from` path gave, and the source that it becomes.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use chrono::DateTime;

use super::fault::{Cause, Fault};
use super::layout::{self, FileType};
use super::parsed::{ParsedFile, SavedSnapshot};
use super::{Content, Input, completeness};
use crate::model::{Source, SourceState, Text, Time};
use crate::platform;
use crate::store::{Need, Object, Shelf};

const MOST_WARNINGS: usize = 20;

#[derive(Debug)]
struct Trouble {
    place: Text,
    fault: Fault,
    /// Objects are known to be lost, wherever the file lies.
    is_certain: bool,
}

#[derive(Debug, Default)]
pub struct LoadedPath {
    /// The path as it was given.
    pub name: String,
    /// The path itself if it is a folder, else the folder that it lies in.
    pub base: PathBuf,
    /// The place of the path itself, if it is no folder.
    pub own_place: Text,
    pub objects: Vec<(Shelf, Object)>,
    pub saved: Vec<SavedSnapshot>,
    losses: Vec<Text>,
    notes: Vec<Text>,
    troubles: Vec<Trouble>,
    /// A table in `notes.txt` is worth a word only where there is nothing else.
    table: Option<Text>,
    dumps: BTreeSet<String>,
    is_kubernetes: bool,
    stamp: Option<Time>,
    newest: Option<Time>,
    /// The other paths that were joined to it.
    joined: usize,
}

impl LoadedPath {
    pub fn new(name: String, base: PathBuf, own_place: &str) -> Self {
        Self { name, base, own_place: own_place.into(), ..Self::default() }
    }

    pub fn add(&mut self, parsed: ParsedFile, file_type: FileType, modified: Option<Time>) {
        let ParsedFile { place, objects, saved, faults, is_kubernetes, is_open_ended, .. } = parsed;
        self.dumps.extend(layout::dump_of(&place).map(str::to_owned));
        if is_kubernetes {
            self.is_kubernetes = true;
            self.newest = self.newest.max(modified);
        }
        if is_open_ended && faults.is_empty() && !objects.is_empty() {
            let file = self.path_of(&place);
            self.notes.push(format!("{file} ends without a line break; if it was cut off, save it again").into());
        }
        // What follows a first fault is mostly its echo.
        let first = faults.into_iter().min_by_key(|fault| fault.line);
        match first {
            Some(fault) if is_kubernetes || file_type != FileType::MaybeObjects => {
                self.troubles.push(Trouble { place, fault, is_certain: is_kubernetes });
            }
            Some(fault) if fault.cause == Cause::Table => self.table = Some(place),
            _ => {}
        }
        self.objects.extend(objects);
        self.saved.extend(saved);
    }

    pub fn fail(&mut self, place: &str, cause: Cause, is_certain: bool) {
        self.troubles.push(Trouble { place: place.into(), fault: cause.at(0), is_certain });
    }

    /// Each line is a time as Go prints it: `2026-03-02 10:00:00.5 +0000 UTC m=+0.1`.
    pub fn stamp(&mut self, content: &[u8]) {
        let parse = |line: &str| {
            let words: Vec<_> = line.split_whitespace().take(3).collect();
            let spaced = words.join(" ");
            let time = ["%F %T%.f %z", "%F %T%.f%z", "%FT%T%.f%#z"]
                .iter()
                .find_map(|form| DateTime::parse_from_str(&spaced, form).ok());
            time.map(|time| Time::from(time.to_utc()))
        };
        self.stamp = self.stamp.max(String::from_utf8_lossy(content).lines().filter_map(parse).max());
    }

    pub fn forget_file_times(&mut self) {
        self.newest = None;
    }

    pub fn roots(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(|(_, object)| object).filter(|object| object.kind.need == Need::Root)
    }

    /// One file of text, as opposed to a folder or an archive.
    pub fn is_loose(&self) -> bool {
        !self.own_place.is_empty() && self.objects.iter().all(|(_, object)| object.place == self.own_place)
    }

    pub fn is_saved(&self) -> bool {
        self.objects.is_empty() && !self.saved.is_empty()
    }

    /// Decides which troubles count, once all files have been seen. Fails if nothing in it is of use.
    pub fn settle(&mut self) -> Result<()> {
        let mut troubles = std::mem::take(&mut self.troubles);
        let has_content = self.is_kubernetes || !self.saved.is_empty();
        troubles.retain(|Trouble { place, is_certain, .. }| {
            *is_certain || !self.dumps.iter().any(|dump| layout::is_by_product(place, dump))
        });
        let describe = |trouble: &Trouble| trouble.fault.describe(&self.path_of(&trouble.place));
        if self.objects.is_empty() && self.saved.is_empty() && troubles.iter().all(|it| it.fault.cause.is_wrong_type())
        {
            match (troubles.first(), &self.table) {
                (Some(trouble), _) => bail!("{}", describe(trouble)),
                _ if has_content => {}
                (_, Some(place)) => bail!("{}", Cause::Table.at(0).describe(&self.path_of(place))),
                _ => bail!("{}", Cause::NoObjects.at(0).describe(&self.name)),
            }
        }
        if self.is_saved() && self.saved.len() > 1 {
            bail!("{} holds {} saved snapshots; pass the one that you mean", self.name, self.saved.len());
        }
        let mut losses: Vec<Text> = troubles.iter().map(|trouble| describe(trouble).into()).collect();
        losses.dedup();
        self.losses = losses;
        Ok(())
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.joined += 1;
        let places: BTreeSet<_> = self.objects.iter().map(|(_, object)| &object.place).collect();
        // Two folders may each have their `nodes.yaml`.
        if other.objects.iter().any(|(_, object)| places.contains(&object.place)) {
            for (_, object) in &mut other.objects {
                object.place = format!("{} ({})", object.place, self.joined + 1).into();
            }
        }
        self.objects.append(&mut other.objects);
        self.losses.append(&mut other.losses);
        self.notes.append(&mut other.notes);
        (self.stamp, self.newest) = (self.stamp.max(other.stamp), self.newest.max(other.newest));
    }

    pub fn into_input(mut self) -> Input {
        let saved = if self.is_saved() { self.saved.pop() } else { None };
        let (since, origin) = match (saved.as_ref().and_then(|saved| saved.taken_at), self.stamp, self.newest) {
            (Some(time), ..) => (time, "when the snapshot was taken"),
            (_, Some(time), _) => (time, "the must-gather's timestamp"),
            (.., Some(time)) => (time, "the newest file's time"),
            _ => (Time::present(), "the present, since a stream has no time"),
        };
        self.objects.sort_by(|(_, one), (_, other)| one.place.cmp(&other.place));
        self.losses
            .extend(completeness::mixed_dumps(&self.objects).or_else(|| completeness::no_clusters(&self.objects)));
        completeness::drop_older_copies(&mut self.objects);
        let remarks: Vec<_> = platform::ALL.iter().filter_map(|platform| platform.review(&mut self.objects)).collect();
        let captured = self.losses.is_empty().then(|| format!("captured {since} ({origin})").into());
        let said: Vec<_> = self.losses.first().into_iter().chain(&remarks).chain(&captured).map(Text::as_str).collect();
        let message = said.join("; ");
        let partial = !self.losses.is_empty();
        let mut warnings = self.losses;
        warnings.extend(remarks.into_iter().chain(self.notes));
        if warnings.len() > MOST_WARNINGS {
            let more = warnings.split_off(MOST_WARNINGS).len();
            warnings.push(format!("{more} more files have faults").into());
        }
        let name = if self.joined == 0 { self.name } else { format!("{} (+{})", self.name, self.joined) };
        let source = Source {
            name: name.into(),
            state: SourceState::File,
            message: Some(message.into()),
            since: Some(since),
            partial,
            warnings,
            folder: self.base.file_name().unwrap_or_default().to_string_lossy().into_owned().into(),
            ..Source::default()
        };
        Input { source, content: saved.map_or(Content::Objects(self.objects), |saved| Content::Saved(saved.json)) }
    }

    fn path_of(&self, place: &str) -> String {
        if self.own_place == place { self.name.clone() } else { format!("{}/{place}", self.name.trim_end_matches('/')) }
    }
}
