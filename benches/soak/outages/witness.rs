//! Reads every frame: it times the sign of a fault, and checks each row that turns done against what was written.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::support::{Terminal, Upgrade};

#[derive(Clone, Default)]
pub struct Witness(Arc<Mutex<Notes>>);

#[derive(Default)]
struct Notes {
    clusters: BTreeMap<String, Row>,
    sought: Option<(&'static str, Instant)>,
    sighting: Option<Duration>,
    finishes: usize,
    lies: Vec<String>,
}

#[derive(Default)]
struct Row {
    /// The latest minor whose last machine was written.
    finished: u32,
    highest_shown: u32,
    is_shown_unfinished: bool,
}

impl Witness {
    pub fn watch(&self, monitor: &Terminal) {
        let witness = self.clone();
        monitor.observe(move |screen| witness.notes().read(screen));
    }

    pub fn finished(&self, upgrade: &Upgrade) {
        self.notes().clusters.entry(format!("{}/{} ", upgrade.namespace, upgrade.name)).or_default().finished =
            upgrade.minor;
    }

    pub fn look_for(&self, sign: &'static str) {
        let mut notes = self.notes();
        (notes.sought, notes.sighting) = (Some((sign, Instant::now())), None);
    }

    pub fn sighting(&self) -> Option<Duration> {
        self.notes().sighting
    }

    pub fn finishes(&self) -> usize {
        self.notes().finishes
    }

    pub fn assert_honest(&self) {
        let lies = self.notes().lies.join("\n");
        assert!(lies.is_empty(), "shown as newly done while it was not:\n{lies}");
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.0.lock().expect("no panic while reading a frame")
    }
}

impl Notes {
    fn read(&mut self, screen: &str) {
        if let Some((_, since)) = self.sought.take_if(|(sign, _)| screen.contains(*sign)) {
            self.sighting = Some(since.elapsed());
        }
        for (name, row) in &mut self.clusters {
            // The table stands above the panes that name clusters too, and the state comes first in it.
            let Some((state, rest)) = screen.lines().find_map(|line| line.split_once(name)) else { continue };
            let minors = rest.split(|letter: char| letter != '.' && !letter.is_ascii_digit());
            let minor =
                minors.filter_map(|word| word.strip_prefix("1.")?.strip_suffix(".0")?.parse().ok()).max().unwrap_or(0);
            let is_done = state.contains("up-to-date");
            if is_done && (row.is_shown_unfinished || minor > row.highest_shown) {
                self.finishes += 1;
                if minor > row.finished || minor < row.highest_shown {
                    self.lies.push(format!("{state}{name}{rest}"));
                }
            }
            (row.highest_shown, row.is_shown_unfinished) = (row.highest_shown.max(minor), !is_done);
        }
    }
}
