//! Draws an action's preview. Text is wrapped and never truncated, because all of it must be seen before confirming.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Line;

use super::canvas::{Canvas, hanging_indent, plain, size, styled, width};
use super::footer;
use crate::model::wording::count;
use crate::model::{Cluster, PreviewText};
use crate::ui::Theme;
use crate::ui::dialog::{Dialog, Viewport};
use crate::ui::text::{clean_line, wrap};

const MAX_WIDTH: usize = 104;

struct Page<'a> {
    lines: Vec<Line<'static>>,
    limit: usize,
    theme: &'a Theme,
}

impl Page<'_> {
    /// Adds a list, with `label` before its first item only.
    fn list(&mut self, mut label: &str, texts: &[String], bullet: &str, style: Style) {
        for text in texts {
            let indent = plain(" ".repeat(9 + bullet.chars().count()));
            let mut lines = hanging_indent(&indent, &clean_line(text), style, self.limit);
            lines[0].spans.splice(0..1, [styled(format!("{label:9}"), self.theme.muted), styled(bullet, style)]);
            self.lines.extend(lines);
            label = "";
        }
    }

    fn paragraph(&mut self, text: &str, style: Style) {
        self.lines.extend(wrap(text, self.limit).into_iter().map(|part| Line::from(styled(part, style))));
    }

    fn preview(&mut self, dialog: &Dialog, is_roomy: bool) {
        let left_out = |is_skip: bool| -> Vec<String> {
            let errors = dialog.items.iter().filter_map(|item| Some((item, item.answer.as_ref()?.as_ref().err()?)));
            let errors = errors.filter(|(_, error)| error.is_skip() == is_skip);
            errors.map(|(item, error)| format!("{}: {error}", name(&item.cluster))).collect()
        };
        let (skipped, refused, previews) = (left_out(true), left_out(false), dialog.previews().collect::<Vec<_>>());
        let (text, theme) = (PreviewText::of(&previews), self.theme);
        let headline = match (&previews[..], refused.len()) {
            ([only], _) if !dialog.is_bulk() => only.plan.summary.to_string(),
            (all, 0) => format!("{} to do, {} skipped", all.len(), skipped.len()),
            (all, refused) => format!("{} to do, {} skipped, {refused} refused", all.len(), skipped.len()),
        };
        let space = |page: &mut Self| {
            if is_roomy {
                page.lines.push(Line::default());
            }
        };
        dialog.intro.iter().for_each(|line| self.paragraph(&clean_line(line), theme.warning));
        self.paragraph(&headline, Style::new().bold());
        dialog.remark.iter().for_each(|remark| self.paragraph(remark, theme.warning));
        space(self);
        self.list("Effects", &text.effects, "› ", Style::new());
        self.list("Warnings", &text.warnings, "△ ", theme.warning);
        self.list("Effects", &text.own_effects, "› ", Style::new());
        space(self);
        self.list(if dialog.is_bulk() { "Clusters" } else { "Cluster" }, &text.clusters, "", theme.accent);
        self.list("Refused", &refused, "✕ ", theme.bad);
        self.list("Skipped", &skipped, "✕ ", theme.warning);
        space(self);
        self.list("Server", &text.servers, "", Style::new());
        self.list("Patch", &text.patches, "", theme.busy);
    }
}

fn name(cluster: &Cluster) -> String {
    format!("{} ({})", cluster.id, cluster.id.source)
}

fn body(dialog: &Dialog, theme: &Theme, limit: usize, is_roomy: bool) -> Vec<Line<'static>> {
    let mut page = Page { lines: Vec::new(), limit, theme };
    let answered = dialog.items.iter().filter(|item| item.answer.is_some()).count();
    match dialog.items.as_slice() {
        [only] => match &only.answer {
            None => page.paragraph("Reading it afresh, and asking the server for a dry run…", theme.busy),
            Some(Ok(_)) => page.preview(dialog, is_roomy),
            Some(Err(why)) => {
                let title = format!("{} is not available for {}", dialog.request.verb.as_str(), name(&only.cluster));
                page.paragraph(&title, theme.warning.bold());
                page.paragraph(&why.to_string(), Style::new());
            }
        },
        all if answered < all.len() => {
            page.paragraph(&format!("Dry runs: {answered} of {} have returned…", all.len()), theme.busy);
        }
        _ => page.preview(dialog, is_roomy),
    }
    page.lines
}

/// Renders the soak time and the reason, with the keys that change them.
fn settings(dialog: &Dialog, theme: &Theme, limit: usize) -> Line<'static> {
    let mut line = Line::default();
    if dialog.is_editing_reason {
        line.push_span(plain("Reason, then enter: "));
        line.extend(footer::input(&dialog.reason, limit.saturating_sub(width(&line))));
        return line;
    }
    let options = dialog.options();
    let (soak, reason) = (options.soak_text(), options.reason.map(|reason| reason.to_string()));
    let soak = (dialog.is_bulk() || soak.is_some()).then_some(("ctrl-t", "soak", soak));
    for (key, label, value) in soak.into_iter().chain([("ctrl-r", "reason", reason)]) {
        let value = value.map_or_else(|| styled("none", theme.muted), plain);
        line.extend([
            styled(key, theme.accent.bold()),
            styled(format!(" {label}: "), theme.muted),
            value,
            plain("   "),
        ]);
    }
    line.spans.pop();
    line
}

fn controls(dialog: &Dialog, theme: &Theme, limit: usize) -> Vec<Line<'static>> {
    // Brackets as well as colour say which button has the focus.
    let button = |label: &str, style: Style, has_focus: bool| {
        if has_focus {
            styled(format!("[ {label} ]"), style.reversed().bold())
        } else {
            styled(format!("  {label}  "), theme.muted)
        }
    };
    if dialog.is_refused() {
        return vec![Line::default(), button("Close", theme.accent, true).into()];
    }
    let mut lines = vec![dialog.error.map(|why| styled(why, theme.bad.bold()).into()).unwrap_or_default()];
    lines.push(settings(dialog, theme, limit));
    let mut hint = "tab moves, enter chooses".to_owned();
    if let Some(phrase) = dialog.phrase().filter(|_| !dialog.is_bulk() || !dialog.is_checking()) {
        let what = dialog.confirmation().description();
        let mut line =
            Line::from(vec![plain(format!("Type {what}, ")), styled(phrase, theme.warning.bold()), plain(": ")]);
        let used = width(&line);
        if used + 12 > limit {
            lines.push(std::mem::take(&mut line));
        }
        line.extend(footer::input(&dialog.typed, limit.saturating_sub(width(&line))));
        lines.push(line);
        hint = if dialog.is_bulk() {
            format!("{} at once (← → changes it)", dialog.max_in_flight())
        } else {
            "then enter; esc cancels".into()
        };
    }
    let is_cancel = !dialog.on_confirm && dialog.typed.value().is_empty();
    let buttons =
        [button("Cancel", theme.accent, is_cancel), plain("  "), button("Confirm", theme.bad, dialog.is_armed())];
    lines.push(buttons.into_iter().chain([styled(format!("   {hint}"), theme.muted)]).collect());
    lines
}

pub fn draw(canvas: &mut Canvas, screen: Rect, dialog: &Dialog) {
    let theme = canvas.theme;
    let limit = super::inner_width(screen).min(MAX_WIDTH);
    let controls = controls(dialog, theme, limit);
    let room = usize::from(screen.height) - 2 - controls.len();
    let mut lines = body(dialog, theme, limit, true);
    if lines.len() > room {
        lines = body(dialog, theme, limit, false);
    }
    let subject = match dialog.items.as_slice() {
        [only] => only.cluster.id.to_string(),
        all => count(all.len(), "cluster"),
    };
    let title = vec![
        styled(dialog.request.verb.as_str(), theme.accent.bold()),
        styled(format!(" {subject}"), Style::new().bold()),
    ];
    let (area, inner) = canvas.popup(screen, limit, lines.len() + controls.len(), title.into());

    let text = Rect { height: size(lines.len().min(room)), ..inner };
    let shown = canvas.scrolled(text, dialog.top, lines.len());
    if shown.end < lines.len() {
        let hint = format!("↓ {} to read: down, pgdn", count(lines.len() - shown.end, "more line"));
        canvas.caption(area, vec![styled(hint, theme.warning.bold())]);
    }
    canvas.frame_info.dialog =
        Some(Viewport { top: shown.start, height: shown.len(), total: lines.len(), width: limit });
    canvas.lines(text, &lines[shown]);
    canvas.lines(Rect { y: text.bottom(), height: inner.height - text.height, ..inner }, &controls);
}
