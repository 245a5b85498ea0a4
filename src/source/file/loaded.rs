//! Collects the files of one `--from` path, and turns them into a source.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, bail};
use tracing::debug;

use super::error::{ErrorKind, FileError};
use super::layout::{self, FileType};
use super::parsed::{ParsedFile, SavedSnapshot};
use super::{Content, Input, completeness, velero};
use crate::model::{Source, SourceState, Text, Time};
use crate::platform::{self, DumpInfo, plain};
use crate::store::{ListKey, Need, Object};

const MAX_WARNINGS: usize = 20;

#[derive(Debug)]
struct FailedFile {
    path: Text,
    error: FileError,
    /// Whether objects are known to be lost. If not, the file may be one of a dump's logs or reports.
    lost_objects: bool,
}

#[derive(Debug, Default)]
pub struct LoadedPath {
    /// The path as it was given.
    pub name: String,
    /// The path itself if it is a folder, or else the folder that contains it.
    pub base: PathBuf,
    /// This is empty if the path is a folder.
    pub file_name: Text,
    pub objects: Vec<(ListKey, Object)>,
    pub saved: Vec<SavedSnapshot>,
    /// Each of these makes the source incomplete.
    errors: Vec<Text>,
    warnings: Vec<Text>,
    failed: Vec<FailedFile>,
    /// A file such as `notes.txt` that holds a table. It is reported only if there is nothing else to read.
    table: Option<Text>,
    dump_roots: BTreeSet<String>,
    is_kubernetes: bool,
    /// When the dump says that it was captured, and a phrase for where it says so.
    captured: Option<(Time, &'static str)>,
    last_modified: Option<Time>,
    /// How many other paths were merged into this one.
    merged: usize,
}

impl LoadedPath {
    pub fn new(name: String, base: PathBuf, file_name: &str) -> Self {
        Self { name, base, file_name: file_name.into(), ..Self::default() }
    }

    pub fn add(&mut self, parsed: ParsedFile, file_type: FileType, modified: Option<Time>) {
        let ParsedFile { path, objects, saved, error, is_kubernetes, may_be_cut_off, .. } = parsed;
        let is_from_server =
            |object: &Object| !object.meta().uid.is_empty() || object.meta().creation_timestamp.is_some();
        if file_type == FileType::Markdown && !objects.iter().any(|(_, object)| is_from_server(object)) {
            return debug!(%path, "skipping Markdown that holds no objects from a server");
        }
        debug!(%path, objects = objects.len(), error = error.as_ref().map(|it| it.describe(&path)), "read a file");
        self.dump_roots.extend(layout::dump_root(&path).map(str::to_owned));
        if is_kubernetes {
            self.is_kubernetes = true;
            self.last_modified = self.last_modified.max(modified);
        }
        match error {
            Some(error) if is_kubernetes || file_type != FileType::MaybeObjects => {
                self.failed.push(FailedFile { path, error, lost_objects: is_kubernetes });
            }
            Some(FileError { kind: ErrorKind::Table, .. }) => self.table = Some(path),
            None if may_be_cut_off && !objects.is_empty() => {
                let file = self.display_path(&path);
                self.warnings
                    .push(format!("{file} ends without a line break; if it was cut off, save it again").into());
            }
            _ => {}
        }
        self.objects.extend(objects);
        self.saved.extend(saved);
    }

    pub fn add_info(&mut self, path: &str, info: &DumpInfo) {
        self.captured = self.captured.max(info.captured);
        if let Some(missing) = info.missing {
            self.fail(path, ErrorKind::Incomplete(missing), true);
        }
    }

    pub fn fail(&mut self, path: &str, kind: ErrorKind, lost_objects: bool) {
        debug!(path, cause = %kind, "cannot read all of a file");
        self.failed.push(FailedFile { path: path.into(), error: kind.into(), lost_objects });
    }

    pub fn forget_file_times(&mut self) {
        self.last_modified = None;
    }

    pub fn roots(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().map(|(_, object)| object).filter(|object| object.kind.need == Need::Root)
    }

    pub fn holds(&self, kind: &str) -> bool {
        self.objects.iter().any(|(list_key, _)| list_key.kind.name == kind)
    }

    /// Returns whether the path is one file of text, as opposed to a folder or an archive.
    pub fn is_single_file(&self) -> bool {
        !self.file_name.is_empty() && self.objects.iter().all(|(_, object)| object.path == self.file_name)
    }

    pub fn is_saved(&self) -> bool {
        self.objects.is_empty() && !self.saved.is_empty()
    }

    /// Decides which errors count, once all files have been seen. Fails if the path holds nothing of use.
    pub fn finish(&mut self) -> Result<()> {
        velero::merge_versions(&mut self.objects);
        let mut failed = std::mem::take(&mut self.failed);
        let is_report = |path: &str| self.dump_roots.iter().any(|root| layout::is_report(path, root));
        failed.retain(|file| file.lost_objects || !is_report(&file.path));
        let describe = |file: &FailedFile| file.error.describe(&self.display_path(&file.path));
        if self.objects.is_empty() && self.saved.is_empty() && failed.iter().all(|it| it.error.kind.is_wrong_type()) {
            match (failed.first(), &self.table) {
                (Some(file), _) => bail!("{}", describe(file)),
                _ if self.is_kubernetes => {}
                (_, Some(path)) => bail!("{}: {}", self.display_path(path), ErrorKind::Table),
                _ => bail!("{}: {}", self.name, ErrorKind::NoObjects),
            }
        }
        if self.is_saved() && self.saved.len() > 1 {
            bail!("{} holds {} saved snapshots; pass the one that you mean", self.name, self.saved.len());
        }
        self.errors = failed.iter().map(|file| describe(file).into()).collect();
        self.errors.dedup();
        Ok(())
    }

    pub fn merge(&mut self, mut other: Self) {
        self.merged += 1;
        let paths: BTreeSet<_> = self.objects.iter().map(|(_, object)| &object.path).collect();
        // Two folders may each have their `nodes.yaml`.
        if other.objects.iter().any(|(_, object)| paths.contains(&object.path)) {
            for (_, object) in &mut other.objects {
                object.path = format!("{} ({})", object.path, self.merged + 1).into();
            }
        }
        self.objects.append(&mut other.objects);
        self.errors.append(&mut other.errors);
        self.warnings.append(&mut other.warnings);
        (self.captured, self.last_modified) =
            (self.captured.max(other.captured), self.last_modified.max(other.last_modified));
    }

    pub fn into_input(mut self) -> Input {
        let saved = if self.is_saved() { self.saved.pop() } else { None };
        let taken_at = saved.as_ref().and_then(|saved| saved.taken_at);
        let (since, origin) = (taken_at.map(|time| (time, "when the snapshot was taken")))
            .or(self.captured)
            .or(self.last_modified.map(|time| (time, "the newest file's time")))
            .unwrap_or_else(|| (Time::now(), "the present, since a stream has no time"));
        self.objects.sort_by(|(_, one), (_, other)| one.path.cmp(&other.path));
        let mixed_dumps = completeness::mixed_dumps(&self.objects);
        completeness::drop_older_copies(&mut self.objects);
        let remarks: Vec<_> = platform::ALL.iter().filter_map(|platform| platform.review(&mut self.objects)).collect();
        let folder = Text::from(self.base.file_name().unwrap_or_default().to_string_lossy().into_owned());
        plain::add_roots(
            &mut self.objects,
            layout::dump_root,
            folder.non_empty().map_or(self.name.as_str(), Text::as_str),
        );
        self.errors.extend(mixed_dumps.or_else(|| completeness::no_clusters(&self.objects)));
        let captured = self.errors.is_empty().then(|| format!("captured {since} ({origin})").into());
        let parts: Vec<_> =
            self.errors.first().into_iter().chain(&remarks).chain(&captured).map(Text::as_str).collect();
        let message = parts.join("; ");
        let partial = !self.errors.is_empty();
        let mut warnings = self.errors;
        warnings.extend(remarks.into_iter().chain(self.warnings));
        if warnings.len() > MAX_WARNINGS {
            let more = warnings.split_off(MAX_WARNINGS).len();
            warnings.push(format!("{more} more files have errors or warnings").into());
        }
        let name = if self.merged == 0 { self.name } else { format!("{} (+{})", self.name, self.merged) };
        let source = Source {
            name: name.into(),
            state: SourceState::File,
            message: Some(message.into()),
            since: Some(since),
            partial,
            warnings,
            folder,
            ..Source::default()
        };
        Input { source, content: saved.map_or(Content::Objects(self.objects), |saved| Content::Saved(saved.json)) }
    }

    fn display_path(&self, path: &str) -> String {
        if self.file_name == path { self.name.clone() } else { format!("{}/{path}", self.name.trim_end_matches('/')) }
    }
}
