//! Handles commands in the detail view of a cluster.

use super::{cycle, revisit};
use crate::model::wording::format_full_time;
use crate::ui::detail::{Detail, Pane};
use crate::ui::keys::Command;
use crate::ui::overlay::Pager;
use crate::ui::{App, Effect, describe};

pub fn handle_command(app: &mut App, command: Command) -> Option<Effect> {
    let detail = app.detail.as_mut()?;
    let pane = detail.pane;
    match command {
        Command::Move(motion) => {
            let last =
                if pane == Pane::Details { app.frame_info.max_scroll } else { detail.len(pane).saturating_sub(1) };
            detail.select(pane, motion.apply(detail.cursor(pane).index, last, app.frame_info.page));
        }
        Command::Next | Command::Previous => detail.pane = cycle(Pane::ALL, pane as usize, command),
        Command::Open if pane == Pane::Pools => detail.pane = Pane::Machines,
        Command::Open => {
            let pager = whole_text(detail).map(|text| Pager::new(detail.cluster.id.to_string(), &text, None));
            let selected = detail.timeline.get(detail.cursor(pane).index).filter(|_| pane == Pane::Timeline).cloned();
            if let Some(effect) = selected.and_then(|item| revisit::open(app, &item.change)) {
                return Some(effect);
            }
            app.pager = pager;
        }
        Command::Back | Command::Close if !detail.search.is_empty() => search(detail, ""),
        Command::Back | Command::Close => {
            app.detail = None;
            revisit::close(app);
            app.refresh();
        }
        _ => {}
    }
    None
}

pub fn search(detail: &mut Detail, words: &str) {
    words.clone_into(&mut detail.search);
    detail.build();
}

/// Returns the full text of the selected row, which the table may have truncated.
fn whole_text(detail: &Detail) -> Option<String> {
    let index = detail.cursor(detail.pane).index;
    match detail.pane {
        Pane::Conditions => detail.lanes.get(index).map(|lane| describe::condition(&lane.condition)),
        Pane::Timeline => detail
            .timeline
            .get(index)
            .map(|item| format!("{}\n{}", format_full_time(item.change.entry.at), item.sentence())),
        Pane::Pools | Pane::Machines | Pane::Details => None,
    }
}
