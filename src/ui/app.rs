//! All that the screen remembers.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use ratatui::buffer::Buffer;

use super::detail::Detail;
use super::filter::Filter;
use super::message::JobId;
use super::overlay::{Overlay, Pager, Prompt};
use super::rows::{self, Action, Group, Sort, Tab, TabState};
use super::view::{self, FrameInfo};
use super::{Keymap, Theme};
use crate::model::{Cluster, ClusterId, Records, Report, Snapshot, Stage, Text, Time, Tone};

const TOAST_DURATION: TimeDelta = TimeDelta::seconds(10);

/// Where the snapshots come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Origin {
    #[default]
    Live,
    Demo,
    Files,
    Past,
}

type ReadOnly = dyn Fn(&str) -> Option<Text>;

/// What the settings and the terminal decide.
pub struct Options {
    pub origin: Origin,
    pub theme: Theme,
    /// Takes over if the terminal reports a light background.
    pub light_theme: Option<Theme>,
    pub ascii: bool,
    pub keymap: Keymap,
    pub sort: Sort,
    pub group: Group,
    /// Labels to show as columns.
    pub columns: Vec<Text>,
    /// The names of the export formats.
    pub formats: Vec<&'static str>,
    /// Why the source of this name is read-only. This only informs: the write itself is refused elsewhere.
    pub read_only: Box<ReadOnly>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            origin: Origin::default(),
            theme: Theme::default(),
            light_theme: None,
            ascii: false,
            keymap: Keymap::default(),
            sort: Sort::default(),
            group: Group::default(),
            columns: Vec::new(),
            formats: Vec::new(),
            read_only: Box::new(|_| None),
        }
    }
}

/// A passing message in place of the key hints.
pub(super) struct Toast {
    pub text: Text,
    pub tone: Tone,
    /// Bad news has no end: it stays until a key is pressed.
    pub until: Option<Time>,
}

/// How the fleet is laid out, as far as keys change it.
#[derive(Default)]
pub(super) struct FleetLayout {
    pub sort: Sort,
    pub reversed: bool,
    pub group: Group,
    pub columns: Vec<Text>,
    pub unfolded: bool,
    pub wide: bool,
}

pub struct App {
    pub(super) options: Options,
    pub(super) clock: Time,
    pub(super) latest: Arc<Snapshot>,
    /// Shown in place of the latest snapshot.
    pub(super) past: Option<Arc<Snapshot>>,
    /// The time that the history is being asked for.
    pub(super) pending_seek: Option<(JobId, Time)>,
    pub(super) tab: Tab,
    pub(super) tab_states: [TabState; Tab::ALL.len()],
    pub(super) layout: FleetLayout,
    pub(super) filter: Filter,
    /// Words that the timeline's rows must hold.
    pub(super) search: String,
    /// With each cluster's UID, so that a namesake does not inherit the mark.
    pub(super) marks: BTreeMap<ClusterId, Text>,
    pub(super) detail: Option<Detail>,
    pub(super) pager: Option<Pager>,
    pub(super) overlay: Option<Overlay>,
    pub(super) prompt: Option<Prompt>,
    /// What was confirmed since the start, oldest first.
    pub(super) actions: Vec<Action>,
    pub(super) records: Arc<Records>,
    pub(super) toast: Option<Toast>,
    pub(super) notice: Option<Text>,
    pub(super) frame_info: FrameInfo,
    last_job_id: JobId,
}

impl App {
    /// The clock stands at the snapshot's time until the first [`super::Msg::Tick`].
    pub fn new(snapshot: Arc<Snapshot>, options: Options) -> Self {
        let layout = FleetLayout {
            sort: options.sort.clone(),
            group: options.group.clone(),
            columns: options.columns.clone(),
            ..FleetLayout::default()
        };
        let mut app = Self {
            options,
            clock: snapshot.taken_at,
            latest: snapshot,
            past: None,
            pending_seek: None,
            tab: Tab::Fleet,
            tab_states: Default::default(),
            layout,
            filter: Filter::default(),
            search: String::new(),
            marks: BTreeMap::new(),
            detail: None,
            pager: None,
            overlay: None,
            prompt: None,
            actions: Vec::new(),
            records: Arc::default(),
            toast: None,
            notice: None,
            frame_info: FrameInfo::default(),
            last_job_id: 0,
        };
        app.refresh();
        app
    }

    /// Draws a frame on an empty buffer, and notes what it showed: clicks, paging and confirming depend on that.
    pub fn draw(&mut self, buffer: &mut Buffer) {
        if let Some(pager) = &mut self.pager {
            pager.wrap_to(view::inner_width(buffer.area));
        }
        self.frame_info = view::view(self, buffer);
        for list in &self.frame_info.lists {
            match (list.pane, &mut self.detail) {
                (Some(pane), Some(detail)) => detail.cursors[pane as usize].top = list.top,
                _ => self.tab_states[self.tab as usize].cursor.top = list.top,
            }
        }
        if let Some(Overlay::Dialog(dialog)) = &mut self.overlay {
            dialog.set_viewport(self.frame_info.dialog);
        }
    }

    /// One line for each confirmed action, with how far it is known to have come, and the summary of each bulk run.
    pub fn outcomes(&self) -> impl Iterator<Item = String> {
        self.actions.chunk_by(|a, b| a.run == b.run).flat_map(|run| {
            run.iter().map(Action::to_string).chain(Report::summary(run.iter().map(|action| &action.report)))
        })
    }

    /// Whether a confirmed write has yet to be sent or answered.
    pub fn is_sending(&self) -> bool {
        self.actions.iter().any(|action| !action.report.stage.has_outcome())
    }

    pub fn has_unknown_outcome(&self) -> bool {
        self.actions.iter().any(|action| action.report.stage == Stage::Unknown)
    }

    /// Who paused the cluster, when and why. The records are of the present alone.
    pub(super) fn paused_by(&self, cluster: &Cluster) -> Option<String> {
        self.records.paused_by(cluster, self.now()).filter(|_| self.past.is_none())
    }

    pub(super) fn snapshot(&self) -> &Arc<Snapshot> {
        self.past.as_ref().unwrap_or(&self.latest)
    }

    pub(super) fn origin(&self) -> Origin {
        if self.past.is_some() { Origin::Past } else { self.options.origin }
    }

    /// The time that ages are counted to.
    pub(super) fn now(&self) -> Time {
        match self.origin() {
            Origin::Live | Origin::Demo => self.clock.max(self.latest.taken_at),
            Origin::Files | Origin::Past => self.snapshot().taken_at,
        }
    }

    pub(super) fn tab_state(&self) -> &TabState {
        &self.tab_states[self.tab as usize]
    }

    pub(super) fn tab_state_mut(&mut self) -> &mut TabState {
        &mut self.tab_states[self.tab as usize]
    }

    /// The open cluster, else that of the selected row.
    pub(super) fn cluster(&self) -> Option<Arc<Cluster>> {
        match &self.detail {
            Some(detail) => Some(Arc::clone(&detail.cluster)),
            None => self.snapshot().get(self.tab_state().selected()?.cluster_id()?).cloned(),
        }
    }

    /// Builds the rows in view again, after the snapshot or the choice of rows has changed.
    pub(super) fn refresh(&mut self) {
        let snapshot = Arc::clone(self.snapshot());
        if let Some(detail) = &mut self.detail {
            detail.follow(&snapshot);
        } else {
            let rows = rows::build(self);
            let page = self.frame_info.page;
            self.tab_state_mut().replace(rows, &snapshot, page);
        }
    }

    pub(super) fn job_id(&mut self) -> JobId {
        self.last_job_id += 1;
        self.last_job_id
    }

    pub(super) fn show_toast(&mut self, tone: Tone, text: impl Into<Text>) {
        let until = (tone != Tone::Bad).then(|| self.clock + TOAST_DURATION);
        self.toast = Some(Toast { text: text.into(), tone, until });
    }
}
