//! Holds the state of the dialog that previews an action. Every write must pass [`Dialog::confirm`].

use std::sync::Arc;

use tui_input::Input;

use super::cursor::Motion;
use super::job::JobId;
use crate::model::{
    Cluster, Confirmation, PlanError, Preview, Refusal, Request, RunMember, RunOptions, Snapshot, Text,
};

/// The soak times that ctrl-t steps through, in seconds. A soak is how long a cluster must stay healthy.
const SOAKS: [u64; 5] = [60, 300, 600, 1800, 3600];

pub struct Item {
    pub cluster: Arc<Cluster>,
    /// `None` until the dry run returns.
    pub answer: Option<Result<Preview, PlanError>>,
}

/// The part of a dialog's text that was visible in a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Viewport {
    pub top: usize,
    pub height: usize,
    pub total: usize,
    pub width: usize,
}

pub struct Dialog {
    pub job_id: JobId,
    pub request: Request,
    pub items: Vec<Item>,
    /// Notes about unfinished runs on these clusters, which are shown first.
    pub intro: Vec<String>,
    /// The clusters that the continued run has left in flight.
    pub inherited: Vec<RunMember>,
    /// A note about clusters of a continued run that are missing from `items`.
    pub remark: Option<String>,
    pub at_once: usize,
    pub soak_seconds: Option<u64>,
    pub reason: Input,
    /// While this is set, keys edit the reason and cannot confirm.
    pub is_editing_reason: bool,
    pub on_confirm: bool,
    pub typed: Input,
    pub top: usize,
    /// Why the last key or paste did nothing.
    pub error: Option<&'static str>,
    /// `None` before the first frame, and while the terminal is too small.
    shown: Option<Viewport>,
    /// How many consecutive lines, counted from the first, have been on screen.
    lines_seen: usize,
}

impl Dialog {
    pub fn new(job_id: JobId, request: Request, clusters: &[Arc<Cluster>]) -> Self {
        Self {
            job_id,
            at_once: request.verb.default_at_once(clusters.len()),
            request,
            items: clusters.iter().map(|cluster| Item { cluster: Arc::clone(cluster), answer: None }).collect(),
            intro: Vec::new(),
            inherited: Vec::new(),
            remark: None,
            soak_seconds: None,
            reason: Input::default(),
            is_editing_reason: false,
            on_confirm: false,
            typed: Input::default(),
            top: 0,
            error: None,
            shown: None,
            lines_seen: 0,
        }
    }

    pub fn is_bulk(&self) -> bool {
        self.items.len() > 1
    }

    pub fn is_checking(&self) -> bool {
        self.items.iter().any(|item| item.answer.is_none())
    }

    pub fn previews(&self) -> impl Iterator<Item = &Preview> {
        self.items.iter().filter_map(|item| item.answer.as_ref()?.as_ref().ok())
    }

    pub fn is_refused(&self) -> bool {
        !self.is_checking() && self.previews().next().is_none()
    }

    /// How many clusters may be in flight together.
    pub fn max_in_flight(&self) -> usize {
        self.at_once.min(self.previews().count() + self.inherited.len()).max(1)
    }

    /// Steps to the next longer soak time, or to none after the longest.
    pub fn step_soak(&mut self) {
        self.soak_seconds = SOAKS.into_iter().find(|soak| Some(*soak) > self.soak_seconds);
    }

    pub fn options(&self) -> RunOptions {
        let reason = Text::new(self.reason.value().trim()).non_empty().cloned();
        RunOptions { at_once: self.max_in_flight(), soak_seconds: self.soak_seconds, reason }
    }

    pub fn confirmation(&self) -> Confirmation {
        let candidates = self.items.iter().filter(|item| !matches!(item.answer, Some(Err(_))));
        Confirmation::of(self.request.verb, candidates.map(|item| &item.cluster.id))
    }

    /// Returns the text that the user must type, or `None` if Tab and Enter are enough.
    pub fn phrase(&self) -> Option<String> {
        Some(self.confirmation()).filter(|wanted| *wanted != Confirmation::Yes).map(|wanted| wanted.phrase())
    }

    pub fn disarm(&mut self) {
        self.typed.reset();
        self.on_confirm = false;
    }

    /// Whether Enter would try to send.
    pub fn is_armed(&self) -> bool {
        self.phrase().map_or(self.on_confirm, |phrase| !phrase.is_empty() && phrase == self.typed.value())
    }

    /// Stores a dry run's result. A refusal is final, and any new result must be read from the top.
    pub fn answer(&mut self, index: usize, answer: Result<Preview, PlanError>) {
        let is_open = |item: &&mut Item| item.answer.as_ref().is_none_or(|old| old.is_ok() && answer.is_err());
        if let Some(item) = self.items.get_mut(index).filter(is_open) {
            let is_refusal = answer.is_err();
            item.answer = Some(answer);
            // The set of clusters has changed, so what the user has entered no longer applies.
            if is_refusal {
                self.disarm();
            }
            (self.top, self.lines_seen, self.shown, self.error) = (0, 0, None, None);
        }
    }

    /// Refuses the clusters that were deleted, replaced, moved or became stale since the dialog opened.
    pub fn follow(&mut self, snapshot: &Snapshot) {
        for index in 0..self.items.len() {
            let asked = &self.items[index].cluster;
            let why = match snapshot.locate(&asked.id, asked.key().as_ref()) {
                None if snapshot.get(&asked.id).is_some() => "it was replaced by another of the same name",
                None => "it was deleted after you asked",
                Some(now) if now.id != asked.id => "it is now shown through another context",
                Some(now) if now.stale_since.is_some() && asked.stale_since.is_none() => "its source has gone stale",
                Some(_) => continue,
            };
            self.answer(index, Err(PlanError::Failed(Refusal::new(why))));
        }
    }

    pub fn set_viewport(&mut self, shown: Option<Viewport>) {
        let before = std::mem::replace(&mut self.shown, shown);
        let Some(shown) = shown else { return };
        // After rewrapping, the count of lines seen no longer refers to the same text.
        if before.is_none_or(|before| (before.width, before.total) != (shown.width, shown.total)) {
            self.lines_seen = 0;
        }
        self.top = shown.top;
        if shown.top <= self.lines_seen {
            self.lines_seen = self.lines_seen.max(shown.top + shown.height);
        } else {
            self.top = 0;
        }
    }

    /// Scrolling stops at the lines seen so far, so keys that arrive faster than frames cannot skip text.
    pub fn scroll(&mut self, motion: Motion) {
        if let Some(shown) = self.shown {
            self.top =
                motion.apply(self.top, shown.total.saturating_sub(shown.height).min(self.lines_seen), shown.height);
        }
    }

    /// Returns the previews to send, or a message that says what is still missing.
    pub fn confirm(&self) -> Result<Vec<Preview>, &'static str> {
        if self.is_checking() {
            Err("Wait for the dry run.")
        } else if self.is_refused() || !self.is_armed() {
            Err("That does not match.")
        } else if self.shown.is_none_or(|shown| self.lines_seen < shown.total) {
            Err("Read to the end first: down or pgdn scrolls.")
        } else {
            Ok(self.previews().cloned().collect())
        }
    }
}
