//! `fleetwatch.log`: what went wrong while a screen hid stderr. It gets only text that is fit for the screen too.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::sync::Arc;
use std::sync::mpsc::{self, SyncSender};

use super::paths;
use crate::model::{Source, Time, Update};

const MOST_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Log(Option<SyncSender<Entry>>);

#[derive(Debug)]
enum Entry {
    Line(String),
    Sources(Arc<[Source]>),
}

impl Log {
    pub fn start(is_on: bool) -> Self {
        Self(is_on.then(|| {
            let (sender, entries) = mpsc::sync_channel(256);
            std::thread::spawn(move || write_all(entries));
            sender
        }))
    }

    pub fn line(&self, line: &str) {
        self.send(Entry::Line(line.to_owned()));
    }

    pub fn update(&self, update: &Update) {
        if let Some(sources) = &update.sources {
            self.send(Entry::Sources(sources.clone()));
        }
    }

    /// Drops the entry if the disk is behind: nothing waits for the log.
    fn send(&self, entry: Entry) {
        if let Some(sender) = &self.0 {
            sender.try_send(entry).ok();
        }
    }
}

fn write_all(entries: mpsc::Receiver<Entry>) {
    let mut last = BTreeSet::new();
    for entry in entries {
        let lines = match entry {
            Entry::Line(line) => vec![line],
            Entry::Sources(sources) => {
                let before = std::mem::replace(&mut last, sources.iter().map(describe).collect());
                last.difference(&before).cloned().collect()
            }
        };
        let text: String = lines.iter().map(|line| [&Time::now().to_string(), " ", line, "\n"].concat()).collect();
        if !text.is_empty() {
            open().and_then(|mut file| Ok(file.write_all(text.as_bytes())?)).ok();
        }
    }
}

fn describe(source: &Source) -> String {
    let notes: Vec<_> = source.notes().collect();
    format!("{} {} {}", source.name, source.state.as_str(), notes.join("; "))
}

fn open() -> anyhow::Result<File> {
    let path = paths::log()?;
    DirBuilder::new().recursive(true).mode(0o700).create(path.parent().unwrap_or(&path))?;
    if fs::metadata(&path).is_ok_and(|file| file.len() > MOST_BYTES) {
        fs::rename(&path, path.with_extension("log.1"))?;
    }
    Ok(OpenOptions::new().append(true).create(true).mode(0o600).open(path)?)
}
