//! Reads every frame, to time how soon a fault shows and to check each row that turns done against what was written.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::support::{Terminal, Upgrade};

#[derive(Clone, Default)]
pub struct ScreenChecker(Arc<Mutex<Observations>>);

#[derive(Default)]
struct Observations {
    clusters: BTreeMap<String, Row>,
    sought: Option<(&'static str, Instant)>,
    time_to_screen: Option<Duration>,
    finishes: usize,
    false_rows: Vec<String>,
}

#[derive(Default)]
struct Row {
    /// The latest minor whose last machine was written.
    finished: u32,
    highest_shown: u32,
    is_shown_unfinished: bool,
}

impl ScreenChecker {
    pub fn watch(&self, monitor: &Terminal) {
        let screen_checker = self.clone();
        monitor.observe(move |screen| screen_checker.observations().read(screen));
    }

    pub fn finished(&self, upgrade: &Upgrade) {
        self.observations().clusters.entry(format!("{}/{} ", upgrade.namespace, upgrade.name)).or_default().finished =
            upgrade.minor;
    }

    pub fn look_for(&self, screen_text: &'static str) {
        let mut observations = self.observations();
        (observations.sought, observations.time_to_screen) = (Some((screen_text, Instant::now())), None);
    }

    pub fn time_to_screen(&self) -> Option<Duration> {
        self.observations().time_to_screen
    }

    pub fn finishes(&self) -> usize {
        self.observations().finishes
    }

    pub fn assert_no_false_done(&self) {
        let false_rows = self.observations().false_rows.join("\n");
        assert!(false_rows.is_empty(), "shown as newly done while it was not:\n{false_rows}");
    }

    fn observations(&self) -> MutexGuard<'_, Observations> {
        self.0.lock().expect("no panic while reading a frame")
    }
}

impl Observations {
    fn read(&mut self, screen: &str) {
        if let Some((_, since)) = self.sought.take_if(|(screen_text, _)| screen.contains(*screen_text)) {
            self.time_to_screen = Some(since.elapsed());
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
                    self.false_rows.push(format!("{state}{name}{rest}"));
                }
            }
            (row.highest_shown, row.is_shown_unfinished) = (row.highest_shown.max(minor), !is_done);
        }
    }
}
