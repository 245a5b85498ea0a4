//! Menus, and the keys of the help.

use std::collections::BTreeSet;

use super::{act, data, lists};
use crate::ui::cursor::Cursor;
use crate::ui::keys::Command;
use crate::ui::overlay::{Choice, Menu, Overlay};
use crate::ui::rows::{Column, Group, Sort};
use crate::ui::{App, Effect};

pub fn open(app: &mut App, title: String, items: Vec<(String, Choice)>, start: Option<usize>) {
    app.overlay = Some(Overlay::Menu(Menu { title, items, cursor: Cursor { index: start.unwrap_or(0), top: 0 } }));
}

pub fn sorts(app: &mut App) {
    let columns = Column::ALL.into_iter().map(|(_, column)| Sort::Column(column));
    let sorts: Vec<_> = columns.chain(app.layout.columns.iter().cloned().map(Sort::Label)).collect();
    let start = sorts.iter().position(|sort| *sort == app.layout.sort);
    open(app, "Sort by".into(), sorts.into_iter().map(|sort| (sort.to_string(), Choice::Sort(sort))).collect(), start);
}

pub fn groups(app: &mut App) {
    let clusters = app.snapshot().clusters().iter();
    let keys: BTreeSet<_> = clusters.flat_map(|cluster| cluster.labels.iter()).map(|(key, _)| key).collect();
    let labels = keys.into_iter().map(|key| (format!("label:{key}"), Group::Label(key.clone())));
    let groups: Vec<_> = Group::ALL.into_iter().map(|(name, group)| (name.to_owned(), group)).chain(labels).collect();
    let start = groups.iter().position(|(_, group)| *group == app.layout.group);
    open(app, "Group by".into(), groups.into_iter().map(|(name, group)| (name, Choice::Group(group))).collect(), start);
}

pub fn formats(app: &mut App) {
    let items = app.options.formats.iter().map(|&format| (format.to_owned(), Choice::Export(format))).collect();
    open(app, "Save into this folder as".into(), items, None);
}

pub fn handle_command(app: &mut App, command: Command) -> Option<Effect> {
    match (app.overlay.as_mut()?, command) {
        (Overlay::Help(top), Command::Move(motion)) => {
            *top = motion.apply(*top, app.frame_info.max_scroll, app.frame_info.page)
        }
        (Overlay::Menu(menu), Command::Move(motion)) => menu.cursor.go(motion, menu.items.len(), app.frame_info.page),
        (Overlay::Dialog(dialog), Command::Move(motion)) => dialog.scroll(motion),
        (Overlay::Menu(menu), Command::Open) => {
            let (_, choice) = menu.items.get(menu.cursor.index)?.clone();
            app.overlay = None;
            return choose(app, choice);
        }
        (_, Command::Back | Command::Close | Command::Help | Command::Open) => app.overlay = None,
        _ => {}
    }
    None
}

fn choose(app: &mut App, choice: Choice) -> Option<Effect> {
    match choice {
        Choice::Sort(sort) => lists::sort(app, sort),
        Choice::Group(group) => lists::group(app, group),
        Choice::Export(format) => return Some(data::export(app, format)),
        Choice::Ask(cluster, request) => return act::preview(app, vec![cluster], request),
    }
    None
}
