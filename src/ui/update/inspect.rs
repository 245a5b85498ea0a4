//! Handles the YAML and describe commands, the pager that shows them, and copying.

use crate::model::{ObjectRef, Text, Tone};
use crate::ui::job::JobId;
use crate::ui::keys::Command;
use crate::ui::overlay::Pager;
use crate::ui::rows::Row;
use crate::ui::{App, Effect, Job, Origin, describe, kubectl};

fn has_server(app: &App) -> bool {
    matches!(app.origin(), Origin::Live | Origin::Demo)
}

fn title(object: &ObjectRef) -> String {
    format!("{} {}", object.kind, object.name)
}

/// Fetches the YAML of the selected pool in the pools tab, and otherwise that of the cluster.
pub fn yaml(app: &mut App) -> Option<Effect> {
    let cluster = app.cluster()?;
    if !has_server(app) {
        app.show_toast(Tone::Unknown, "YAML is fetched from the server, and files and the past have none");
        return None;
    }
    let row = app.tab_state().selected().filter(|_| app.detail.is_none());
    let object = kubectl::nearest_object(&cluster, row.as_deref().and_then(Row::pool)).clone();
    let job_id = app.next_job_id();
    app.pager = Some(Pager::new(title(&object), "", Some(job_id)));
    Some(Effect::Start(Job::Yaml { job_id, source: cluster.id.source.clone(), object }))
}

pub fn describe(app: &mut App) -> Option<Effect> {
    let Some(cluster) = app.cluster() else {
        if matches!(app.tab_state().selected().as_deref(), Some(Row::Source(_))) {
            super::lists::open(app);
        }
        return None;
    };
    let job_id = has_server(app).then(|| app.next_job_id());
    let text = describe::cluster(&cluster, app.now()) + if job_id.is_some() { "\n\nEvents:" } else { "" };
    app.pager = Some(Pager::new(title(&cluster.object), &text, job_id));
    let (source, object) = (cluster.id.source.clone(), cluster.object.clone());
    Some(Effect::Start(Job::Events { job_id: job_id?, source, object }))
}

pub fn fetched(app: &mut App, job_id: JobId, text: Result<String, Text>) {
    if let Some(pager) = app.pager.as_mut().filter(|pager| pager.pending_job == Some(job_id)) {
        pager.append(&text.unwrap_or_else(|why| format!("  could not be fetched: {why}")));
    }
}

pub fn page(app: &mut App, command: Command) {
    let Some(pager) = &mut app.pager else { return };
    match command {
        Command::Move(motion) => pager.top = motion.apply(pager.top, app.frame_info.max_scroll, app.frame_info.page),
        Command::NextMatch if !pager.find(pager.top + 1) => app.show_toast(Tone::Unknown, "No match"),
        Command::Back | Command::Close => app.pager = None,
        _ => {}
    }
}

pub fn copy(app: &mut App) -> Option<Effect> {
    let selected = app.tab_state().selected().filter(|_| app.detail.is_none());
    let (what, text) = match (&app.pager, selected.as_deref()) {
        (Some(pager), _) => ("this text", pager.lines.join("\n")),
        (_, Some(Row::Timeline(item))) => ("this change", format!("{} {}", item.change.entry.at, item.sentence())),
        (_, Some(Row::Source(source))) => ("this source's state", describe::source(source)),
        _ => (
            "the verdict and a kubectl command",
            kubectl::with_verdict(&*app.cluster()?, app.options.origin != Origin::Files),
        ),
    };
    app.show_toast(Tone::Good, format!("Copied {what}"));
    Some(Effect::Copy(text))
}
