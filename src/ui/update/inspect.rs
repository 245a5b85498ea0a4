//! Handles the YAML and describe commands, the pager that shows them, and copying.

use crate::model::{ObjectRef, Text, Tone};
use crate::ui::detail::Pane;
use crate::ui::job::JobId;
use crate::ui::keys::Command;
use crate::ui::overlay::Pager;
use crate::ui::rows::Row;
use crate::ui::{App, Effect, Job, Origin, Subject, Warnings, describe, kubectl};

fn has_server(app: &App) -> bool {
    matches!(app.origin(), Origin::Live | Origin::Demo)
}

fn title(object: &ObjectRef) -> String {
    format!("{} {}", object.kind, object.name)
}

/// Returns the object of the selected machine, pool or cluster.
fn subject(app: &App) -> Option<Subject> {
    let cluster = app.cluster()?;
    let row = app.tab_state().selected();
    let pool = match &app.detail {
        Some(detail) if is_on_machine(app) => {
            let own = Subject::of_machine(&cluster, detail.pool()?, detail.selected_machine()?).into_iter().next();
            return own.or_else(|| Some(Subject::of_pool(&cluster, detail.pool()?)));
        }
        // The view opens on the slowest pool but shows the cluster's reason, so that pool stands for the cluster.
        Some(detail) => {
            let first = cluster.slowest_pool().or(cluster.pools.first());
            detail.pool().filter(|pool| detail.pane == Pane::Pools && first.is_some_and(|it| it.name != pool.name))
        }
        None => row.as_deref().and_then(Row::pool),
    };
    Some(pool.map_or_else(|| Subject::of_cluster(&cluster), |pool| Subject::of_pool(&cluster, pool)))
}

pub fn yaml(app: &mut App) -> Option<Effect> {
    let Subject { source, object } = subject(app)?;
    if !has_server(app) {
        app.show_toast(Tone::Unknown, "YAML is fetched from the server, and files and the past have none");
        return None;
    }
    let job_id = app.next_job_id();
    app.pager = Some(Pager::new(title(&object), "", Some(job_id)));
    Some(Effect::Start(Job::Yaml { job_id, source, object }))
}

pub fn k9s(app: &mut App) -> Option<Effect> {
    let subject = subject(app)?;
    if app.origin() != Origin::Live {
        app.show_toast(Tone::Unknown, "k9s needs a kube context, and the demo, files and the past have none");
        return None;
    }
    Some(Effect::K9s(subject))
}

pub fn is_on_machine(app: &App) -> bool {
    app.detail.as_ref().is_some_and(|detail| detail.pane == Pane::Machines && detail.selected_machine().is_some())
}

pub fn describe_machine(app: &mut App) -> Option<Effect> {
    let detail = app.detail.as_ref()?;
    let machine = detail.selected_machine()?;
    let subjects = Subject::of_machine(&detail.cluster, detail.pool()?, machine);
    let (title, text) = (detail.cluster.id.to_string(), describe::machine(machine));
    let job_id = (has_server(app) && !subjects.is_empty()).then(|| app.next_job_id());
    app.pager = Some(Pager::new(title, &text, job_id));
    Some(Effect::Start(Job::Warnings(job_id?, subjects)))
}

pub fn show_warnings(app: &mut App, job_id: JobId, warnings: &[Warnings]) {
    let section = |Warnings { object, events }: &Warnings| {
        let lines = events.as_ref().map_or_else(not_fetched, |events| describe::events(events, app.clock));
        format!("\nWarning Events of {object}:\n{lines}")
    };
    let text = warnings.iter().map(section).collect::<Vec<_>>().join("\n");
    fetched(app, job_id, Ok(text));
}

fn not_fetched(why: &Text) -> String {
    format!("  could not be fetched: {why}")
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
        pager.append(&text.unwrap_or_else(|why| not_fetched(&why)));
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
