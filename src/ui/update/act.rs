//! Handles actions: choosing a target, the keys of the preview dialog, and the progress reports.

use std::sync::Arc;

use crossterm::event::{KeyCode, KeyModifiers};

use super::lists;
use crate::model::{
    Cluster, Offer, PlanError, Preview, Refusal, Report, Request, RunRecord, Stage, Text, Time, Tone, Verb,
};
use crate::ui::cursor::Motion;
use crate::ui::detail::Pane;
use crate::ui::dialog::Dialog;
use crate::ui::job::JobId;
use crate::ui::overlay::{self, Choice, Overlay};
use crate::ui::rows::{Action, Tab};
use crate::ui::{App, Effect, Job, Key, Origin, PASTE_REFUSED};

/// Returns the open cluster, or else the marked ones, or else the selected one.
pub fn subjects(app: &App) -> Vec<Arc<Cluster>> {
    if app.detail.is_some() || app.marks.is_empty() {
        return app.cluster().into_iter().collect();
    }
    app.marks.keys().filter_map(|id| app.snapshot().get(id).cloned()).collect()
}

pub fn ask(app: &mut App, verb: Verb) -> Option<Effect> {
    let clusters = subjects(app);
    let is_chosen = app.detail.is_some() || !app.marks.is_empty() || app.tab_state().is_user_selected;
    if !is_chosen && !clusters.is_empty() && app.filter.guesses(app.snapshot(), app.now()) {
        app.show_toast(Tone::Bad, "This name is only similar to the filter; open or mark the cluster to act on it");
        return None;
    }
    if let [cluster] = clusters.as_slice() {
        let offers: Vec<_> = cluster.actions.offers.iter().filter(|offer| offer.request.verb == verb).collect();
        if offers.iter().any(|offer| offer.request.target.is_some()) && write_blocker(app, cluster).is_none() {
            pick(app, format!("{} {}: which?", verb.as_str(), cluster.id), cluster, &offers);
            return None;
        }
    }
    preview(app, clusters, Request { verb, target: None })
}

pub fn list_offers(app: &mut App) {
    let Some(cluster) = app.cluster() else { return };
    let actions = &cluster.actions;
    if actions.offers.is_empty() {
        let (retry, maintain) = (&actions.retry.why, &actions.maintain.why);
        let why = format!("Nothing to do for {}. retry: {retry}; maintain: {maintain}", cluster.id);
        return app.show_toast(Tone::Unknown, why);
    }
    pick(app, format!("Preview for {}", cluster.id), &cluster, &actions.offers.iter().collect::<Vec<_>>());
}

/// Opens a menu of `offers`, starting on the machine or pool that the cursor is on.
fn pick(app: &mut App, title: String, cluster: &Arc<Cluster>, offers: &[&Offer]) {
    let pointed = match &app.detail {
        Some(detail) if detail.pane == Pane::Machines => detail.selected_machine().map(|machine| machine.name.clone()),
        Some(detail) => detail.pool().map(|pool| pool.name.clone()),
        None => app.tab_state().selected().and_then(|row| Some(row.pool()?.name.clone())),
    };
    let start = offers.iter().position(|offer| pointed.is_some() && offer.request.target == pointed);
    let item = |offer: &&Offer| (offer.label.to_string(), Choice::Ask(Arc::clone(cluster), offer.request.clone()));
    app.open_menu(title, offers.iter().map(item).collect(), start);
}

/// Returns why a write is impossible, as far as the screen knows. The action layer makes its own checks.
fn write_blocker(app: &App, cluster: &Cluster) -> Option<Text> {
    match app.origin() {
        Origin::Past => Some("this is the past, where actions are off".into()),
        Origin::Files => Some("this fleet was read from files, so there is no server to write to".into()),
        _ => (app.options.read_only)(&cluster.id.source),
    }
}

fn abandoned_run(app: &App) -> Result<RunRecord, String> {
    app.records.offered(&app.latest).cloned().ok_or_else(|| "No run is left unfinished".to_owned())
}

/// Previews the rest of the run that the header names, with the pace, soak and reason that it had.
pub fn continue_run(app: &mut App) -> Result<Option<Effect>, String> {
    let run = abandoned_run(app)?;
    let (clusters, missing) = run.unsent_in(&app.latest);
    if clusters.is_empty() {
        return Err(format!("The rest of the run is {}", missing.unwrap_or_default()));
    }
    let mut lead = run.continuation_intro(&app.latest);
    let others = app.records.runs.iter().filter(|other| other.id != run.id);
    lead.extend(overlaps(others, &clusters, app.clock));
    let effect = preview(app, clusters, run.request.clone());
    if let Some(Overlay::Dialog(dialog)) = &mut app.overlay {
        (dialog.at_once, dialog.soak_seconds) = (run.options.at_once, run.options.soak_seconds);
        dialog.reason = run.options.reason.as_deref().unwrap_or_default().into();
        (dialog.intro, dialog.inherited) = (lead, run.in_flight(&app.latest));
        dialog.remark = missing.map(|missing| format!("Part of the run is {missing}"));
    }
    Ok(effect)
}

fn overlaps<'a>(runs: impl Iterator<Item = &'a RunRecord>, clusters: &[Arc<Cluster>], now: Time) -> Vec<String> {
    runs.filter_map(|run| run.overlap(clusters, now)).map(|warning| format!("△ The {warning}")).collect()
}

pub fn discard_run(app: &App) -> Result<Effect, String> {
    Ok(Effect::Start(Job::Discard(abandoned_run(app)?.id)))
}

pub fn preview(app: &mut App, clusters: Vec<Arc<Cluster>>, request: Request) -> Option<Effect> {
    if clusters.is_empty() {
        app.show_toast(Tone::Unknown, format!("Select a cluster to {}", request.verb.as_str()));
        return None;
    }
    let job_id = app.next_job_id();
    let mut dialog = Dialog::new(job_id, request.clone(), &clusters);
    for (index, cluster) in clusters.iter().enumerate() {
        if let Some(why) = write_blocker(app, cluster) {
            dialog.answer(index, Err(PlanError::Failed(Refusal(why))));
        } else if cluster.actions.lacks_target(&request) {
            let why = "a pool or machine must be picked, so act on this cluster by itself";
            dialog.answer(index, Err(Refusal::new(why).into()));
        }
    }
    if dialog.is_bulk() {
        dialog.intro = overlaps(app.records.runs.iter(), &clusters, app.clock);
    }
    dialog.follow(&app.latest);
    let effect = dialog.is_checking().then_some(Effect::Start(Job::Preview { job_id, clusters, request }));
    app.overlay = Some(Overlay::Dialog(Box::new(dialog)));
    app.tab_state_mut().is_user_selected = true;
    effect
}

pub fn previewed(app: &mut App, job_id: JobId, index: usize, result: Result<Preview, PlanError>) {
    if let Some(Overlay::Dialog(dialog)) = &mut app.overlay
        && dialog.job_id == job_id
    {
        dialog.answer(index, result);
    }
}

/// These keys are fixed, so that no setting can make confirming easier.
pub fn press(app: &mut App, key: Key) -> Option<Effect> {
    let Some(Overlay::Dialog(dialog)) = &mut app.overlay else { return None };
    dialog.error = None;
    let is_typing = dialog.phrase().is_some() && !dialog.is_refused();
    match (key.code, key.modifiers == KeyModifiers::CONTROL) {
        (KeyCode::Enter | KeyCode::Esc | KeyCode::Tab, _) if dialog.is_editing_reason => {
            dialog.is_editing_reason = false;
        }
        _ if dialog.is_editing_reason => overlay::edit(&mut dialog.reason, key),
        (KeyCode::Char('r'), true) if !dialog.is_refused() => {
            dialog.disarm();
            dialog.is_editing_reason = true;
        }
        (KeyCode::Char('t'), true) if dialog.is_bulk() || dialog.soak_seconds.is_some() => dialog.step_soak(),
        (KeyCode::Enter, _) if dialog.is_refused() => app.overlay = None,
        (KeyCode::Enter, _) if dialog.on_confirm || !dialog.typed.value().is_empty() => return send(app),
        (KeyCode::Enter | KeyCode::Esc, _) => cancel(app),
        (KeyCode::Char('q'), false) if !is_typing => cancel(app),
        (KeyCode::Tab | KeyCode::BackTab, _) if !is_typing => dialog.on_confirm ^= true,
        (KeyCode::Down, _) => dialog.scroll(Motion::Down),
        (KeyCode::Up, _) => dialog.scroll(Motion::Up),
        (KeyCode::Char('j'), false) if !is_typing => dialog.scroll(Motion::Down),
        (KeyCode::Char('k'), false) if !is_typing => dialog.scroll(Motion::Up),
        (KeyCode::PageDown, _) | (KeyCode::Char('f'), true) => dialog.scroll(Motion::PageDown),
        (KeyCode::PageUp, _) | (KeyCode::Char('b'), true) => dialog.scroll(Motion::PageUp),
        (KeyCode::Left, _) if dialog.is_bulk() => dialog.at_once = (dialog.max_in_flight() - 1).max(1),
        (KeyCode::Right, _) if dialog.is_bulk() => dialog.at_once = dialog.max_in_flight() + 1,
        _ if is_typing => overlay::edit(&mut dialog.typed, key),
        _ => {}
    }
    None
}

/// Returns true if `key` would confirm, and then clears the typed text, which was probably pasted too.
pub fn refuse_pasted_enter(app: &mut App, key: Key) -> bool {
    let Some(Overlay::Dialog(dialog)) = &mut app.overlay else { return false };
    let would_confirm = key.code == KeyCode::Enter && dialog.is_armed();
    if would_confirm {
        dialog.disarm();
        dialog.error = Some(PASTE_REFUSED);
    }
    would_confirm
}

fn cancel(app: &mut App) {
    app.overlay = None;
    app.show_toast(Tone::Unknown, "Nothing was written");
}

/// Sending closes the dialog, so it cannot send twice.
fn send(app: &mut App) -> Option<Effect> {
    let Some(Overlay::Dialog(dialog)) = &mut app.overlay else { return None };
    let previews = dialog.confirm().map_err(|why| dialog.error = Some(why)).ok()?;
    let (job_id, verb, options, is_bulk) = (dialog.job_id, dialog.request.verb, dialog.options(), dialog.is_bulk());
    let in_flight = std::mem::take(&mut dialog.inherited);
    app.overlay = None;
    for member in &in_flight {
        let report = Report { cluster: member.cluster.clone(), verb, stage: Stage::Sent, message: Text::default() };
        app.actions.push(Action::new(job_id, app.clock, report));
    }
    for preview in &previews {
        let report = Report { cluster: preview.cluster.clone(), verb, stage: Stage::Queued, message: Text::default() };
        app.marks.remove(&report.cluster);
        app.actions.push(Action::new(job_id, app.clock, report));
    }
    if is_bulk {
        app.marks.clear();
        lists::show(app, Tab::Actions);
    }
    Some(Effect::Start(Job::Send { job_id, previews, in_flight, options }))
}

pub fn reported(app: &mut App, run: JobId, report: Report) {
    let is_same = |action: &&mut Action| action.run == run && action.report.cluster == report.cluster;
    let Some(action) = app.actions.iter_mut().rev().find(is_same) else { return };
    action.advance(app.clock, report);
    let (tone, text) = (action.report.stage.tone(), action.to_string());
    if app.tab == Tab::Actions && app.detail.is_none() {
        app.refresh();
    } else if tone == Tone::Bad || app.toast.as_ref().is_none_or(|toast| toast.until.is_some()) {
        app.show_toast(tone, text);
    }
}

pub fn stop(app: &mut App) -> Vec<Effect> {
    let queued = app.actions.iter().filter(|action| action.report.stage == Stage::Queued);
    let mut runs: Vec<_> = queued.map(|action| action.run).collect();
    runs.dedup();
    let text = if runs.is_empty() { "Nothing is waiting to be sent" } else { "Nothing more will be sent" };
    app.show_toast(Tone::Unknown, text);
    runs.into_iter().map(|run| Effect::Start(Job::Stop(run))).collect()
}
