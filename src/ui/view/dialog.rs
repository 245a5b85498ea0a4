//! An action's preview. Its text is wrapped and never cut, since all of it must be seen before it is confirmed.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::canvas::{Canvas, hanging, ink, plain, size, width};
use super::footer;
use crate::model::wording::count;
use crate::model::{Cluster, Preview, Text};
use crate::ui::Theme;
use crate::ui::dialog::{Dialog, Shown};
use crate::ui::text::{clean_line, wrap};

const MAX_WIDTH: usize = 104;

struct Page<'a> {
    lines: Vec<Line<'static>>,
    limit: usize,
    theme: &'a Theme,
}

impl Page<'_> {
    fn field(&mut self, label: &str, text: &str, style: Style) {
        self.lines.extend(hanging(&ink(format!("{label:9}"), self.theme.muted), text, style, self.limit));
    }

    /// The label stands before the first only.
    fn list<'t>(&mut self, mut label: &str, texts: impl IntoIterator<Item = &'t Text>, bullet: char, style: Style) {
        for text in texts {
            let mut lines = hanging(&plain(format!("{:11}", "")), text, style, self.limit);
            lines[0]
                .spans
                .splice(0..1, [ink(format!("{label:9}"), self.theme.muted), ink(format!("{bullet} "), style)]);
            self.lines.extend(lines);
            label = "";
        }
    }

    fn say(&mut self, text: &str, style: Style) {
        self.lines.extend(wrap(text, self.limit).into_iter().map(|part| Line::from(ink(part, style))));
    }

    fn patch(&mut self, preview: &Preview, is_spread: bool) {
        let pretty = format!("{:#}", preview.plan.body());
        if !is_spread {
            let parts: Vec<_> = pretty.lines().map(|line| clean_line(line.trim_start())).collect();
            return self.field("Patch", &parts.join(" "), self.theme.busy);
        }
        for (index, line) in pretty.lines().enumerate() {
            self.field(if index == 0 { "Patch" } else { "" }, &clean_line(line), self.theme.busy);
        }
    }

    fn single(&mut self, preview: &Preview, is_roomy: bool) {
        let Preview { plan, server, user, notes, cluster, .. } = preview;
        let space = |page: &mut Self| page.lines.extend(is_roomy.then(Line::default));
        self.say(&plan.summary, Style::new().bold());
        space(self);
        self.field("Server", &format!("{server}, context {}", cluster.source), Style::new());
        self.field("User", user, Style::new());
        self.field("Target", &target(preview), Style::new());
        self.patch(preview, is_roomy);
        space(self);
        self.list("Effects", &plan.effects, '›', Style::new());
        self.list("Warnings", plan.warnings.iter().chain(notes), '△', self.theme.warning);
    }

    /// What every cluster shares is said once, at the end.
    fn bulk(&mut self, dialog: &Dialog) {
        let refusals =
            dialog.items.iter().filter_map(|item| Some((&item.cluster, item.answer.as_ref()?.as_ref().err()?)));
        let skipped: Vec<Text> = refusals.map(|(cluster, why)| format!("{}: {why}", name(cluster)).into()).collect();
        let previews: Vec<_> = dialog.previews().collect();
        self.say(&format!("{} to do, {} skipped", previews.len(), skipped.len()), Style::new().bold());
        self.list("Skipped", &skipped, '✕', self.theme.warning);
        let Some(first) = previews.first() else { return };
        let effects = |preview: &Preview| preview.plan.effects.clone();
        let warnings = |preview: &Preview| [&preview.plan.warnings[..], &preview.notes].concat();
        let shared = |of: &dyn Fn(&Preview) -> Vec<Text>| -> Vec<Text> {
            of(first).into_iter().filter(|text| previews.iter().all(|other| of(other).contains(text))).collect()
        };
        let (all_effects, all_warnings) = (shared(&effects), shared(&warnings));
        let access =
            |preview: &Preview| format!("{}, context {}, as {}", preview.server, preview.cluster.source, preview.user);
        let is_one_server = previews.iter().all(|preview| access(preview) == access(first));
        for preview in &previews {
            self.say(&format!("{}: {}", target(preview), preview.plan.summary), self.theme.accent);
            if !is_one_server {
                self.field("Server", &access(preview), Style::new());
            }
            self.patch(preview, false);
            self.list("Effects", effects(preview).iter().filter(|text| !all_effects.contains(text)), '›', Style::new());
            self.list(
                "Warnings",
                warnings(preview).iter().filter(|text| !all_warnings.contains(text)),
                '△',
                self.theme.warning,
            );
        }
        if is_one_server || !all_effects.is_empty() || !all_warnings.is_empty() {
            self.say("For each of them", self.theme.accent);
        }
        if is_one_server {
            self.field("Server", &access(first), Style::new());
        }
        self.list("Effects", &all_effects, '›', Style::new());
        self.list("Warnings", &all_warnings, '△', self.theme.warning);
    }
}

fn name(cluster: &Cluster) -> String {
    format!("{} ({})", cluster.id, cluster.id.source)
}

fn target(preview: &Preview) -> String {
    let object = &preview.plan.target.object;
    let namespace = object.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
    format!("{} {namespace}{}", object.kind, object.name)
}

fn body(dialog: &Dialog, theme: &Theme, limit: usize, is_roomy: bool) -> Vec<Line<'static>> {
    let mut page = Page { lines: Vec::new(), limit, theme };
    let answered = dialog.items.iter().filter(|item| item.answer.is_some()).count();
    match dialog.items.as_slice() {
        [only] => match &only.answer {
            None => page.say("Reading it afresh, and asking the server for a dry run…", theme.busy),
            Some(Ok(preview)) => page.single(preview, is_roomy),
            Some(Err(why)) => {
                page.say(
                    &format!("{} is not available for {}", dialog.request.verb.as_str(), name(&only.cluster)),
                    theme.warning.bold(),
                );
                page.say(&why.0, Style::new());
            }
        },
        all if answered < all.len() => {
            page.say(&format!("Dry runs: {answered} of {} have returned…", all.len()), theme.busy);
        }
        _ => page.bulk(dialog),
    }
    page.lines
}

fn controls(dialog: &Dialog, theme: &Theme, limit: usize) -> Vec<Line<'static>> {
    // Brackets as well as colour say which button has the focus.
    let button = |label: &str, style: Style, has_focus: bool| {
        if has_focus {
            ink(format!("[ {label} ]"), style.reversed().bold())
        } else {
            ink(format!("  {label}  "), theme.muted)
        }
    };
    if dialog.is_refused() {
        return vec![Line::default(), button("Close", theme.accent, true).into()];
    }
    let mut lines = vec![dialog.objection.map(|why| ink(why, theme.bad.bold()).into()).unwrap_or_default()];
    let mut hint = "tab moves, enter chooses".to_owned();
    if let Some(phrase) = dialog.phrase().filter(|_| !dialog.is_bulk() || !dialog.is_checking()) {
        let what = dialog.confirmation().description();
        let mut line =
            Line::from(vec![plain(format!("Type {what}, ")), ink(phrase, theme.warning.bold()), plain(": ")]);
        let used = width(&line);
        if used + 12 > limit {
            lines.push(std::mem::take(&mut line));
        }
        line.extend(footer::input(&dialog.typed, limit.saturating_sub(width(&line))));
        lines.push(line);
        hint = if dialog.is_bulk() {
            format!("{} at once (← → changes it)", dialog.in_flight())
        } else {
            "then enter; esc cancels".into()
        };
    }
    let is_cancel = !dialog.on_confirm && dialog.typed.value().is_empty();
    let buttons =
        [button("Cancel", theme.accent, is_cancel), plain("  "), button("Confirm", theme.bad, dialog.is_armed())];
    lines.push(buttons.into_iter().chain([ink(format!("   {hint}"), theme.muted)]).collect());
    lines
}

pub fn draw(canvas: &mut Canvas, screen: Rect, dialog: &Dialog) {
    let theme = canvas.theme;
    let limit = super::inner_width(screen).min(MAX_WIDTH);
    let controls = controls(dialog, theme, limit);
    let room = usize::from(screen.height) - 2 - controls.len();
    let mut lines = body(dialog, theme, limit, true);
    if lines.len() > room && !dialog.is_bulk() {
        lines = body(dialog, theme, limit, false);
    }
    let subject = match dialog.items.as_slice() {
        [only] => only.cluster.id.to_string(),
        all => count(all.len(), "cluster"),
    };
    let title =
        vec![ink(dialog.request.verb.as_str(), theme.accent.bold()), ink(format!(" {subject}"), Style::new().bold())];
    let (area, inner) = canvas.popup(screen, limit, lines.len() + controls.len(), title.into());

    let text = Rect { height: size(lines.len().min(room)), ..inner };
    let shown = canvas.scrolled(text, dialog.top, lines.len());
    if shown.end < lines.len() {
        canvas.caption(
            area,
            vec![ink(
                format!("↓ {} to read: down, pgdn", count(lines.len() - shown.end, "more line")),
                theme.warning.bold(),
            )],
        );
    }
    canvas.drawn.dialog = Some(Shown { top: shown.start, height: shown.len(), total: lines.len(), width: limit });
    canvas.lines(text, &lines[shown]);
    canvas.lines(Rect { y: text.bottom(), height: inner.height - text.height, ..inner }, &controls);
}
