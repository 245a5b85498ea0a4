//! Draws the last line, which shows key hints, the prompt or a toast.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_input::Input;

use super::canvas::{Canvas, gap, hanging_indent, join, plain, size, styled, width};
use super::cells::tone_symbol;
use crate::model::{ExportFormat, Tone, Verb};
use crate::ui::App;
use crate::ui::cursor::Motion;
use crate::ui::keys::Command;
use crate::ui::overlay::{Overlay, Prompt, PromptKind};
use crate::ui::rows::Tab;

const MAX_MESSAGE_LINES: usize = 4;

pub fn draw(canvas: &mut Canvas, screen: Rect) {
    let (app, theme) = (canvas.app, canvas.theme);
    let limit = usize::from(screen.width) - 2;
    let message = |symbol: char, text: &str, style: Style| {
        let mut lines = hanging_indent(&styled(format!("{symbol} "), style), text, style, limit);
        lines.truncate(MAX_MESSAGE_LINES);
        lines
    };
    let lines = match (&app.prompt, &app.toast) {
        (Some(prompt), _) => {
            let problem = prompt.problem.iter().flat_map(|problem| message('△', problem, theme.warning));
            problem.chain([typing(app, prompt, limit)]).collect()
        }
        (None, Some(toast)) if toast.tone == Tone::Unknown => message('›', &toast.text, Style::new()),
        (None, Some(toast)) => message(tone_symbol(toast.tone), &toast.text, theme.tone(toast.tone)),
        (None, None) => vec![hints(app, limit)],
    };
    let height = size(lines.len());
    let area = Rect { y: screen.bottom() - height, height, ..screen };
    canvas.clear(area);
    canvas.lines(area.inner(Margin::new(1, 0)), &lines);
}

/// Renders an input with a block cursor, scrolled so that the cursor is within `limit`.
pub fn input(input: &Input, limit: usize) -> [Span<'static>; 3] {
    let mut characters = input.value().chars();
    let before: String = characters.by_ref().take(input.cursor()).collect();
    let shown =
        before.char_indices().map(|(index, _)| &before[index..]).find(|tail| crate::ui::text::width(tail) + 2 < limit);
    let cursor = styled(characters.next().unwrap_or(' '), Style::new().reversed());
    [plain(shown.unwrap_or_default()), cursor, plain(characters.as_str())]
}

fn typing(app: &App, prompt: &Prompt, limit: usize) -> Line<'static> {
    let theme = &app.options.theme;
    let (sign, example) = match prompt.kind {
        PromptKind::Filter => ('/', "a name, node or cause, state:failed, idle>10m, version<1.33, team=pay"),
        PromptKind::Search => ('/', "words to find"),
        PromptKind::Command => (':', "q, sort eta, group source, columns LABEL, export html, at 2h"),
    };
    let example = prompt.input.value().is_empty().then(|| styled(example, theme.muted));
    [styled(sign, theme.accent.bold())].into_iter().chain(input(&prompt.input, limit - 1)).chain(example).collect()
}

fn hints(app: &App, limit: usize) -> Line<'static> {
    use Command::{Ask, Back, Copy, Describe, Export, Filter, Mark, Open, Yaml};
    let (retry, maintain) = ((Ask(Verb::Retry), "retry"), (Ask(Verb::Maintain), "maintain"));
    let (save, hand_over) = ((Export(ExportFormat::Json), "save"), (Export(ExportFormat::Markdown), "hand-over"));
    let (open, back, past) = ((Open, "open"), (Back, "back"), (Command::Seek(-5), "past"));
    let fold = (Command::Fold, if app.layout.unfolded { "less" } else { "every step" });
    let hints: &[_] = match (&app.overlay, app.tab) {
        (Some(Overlay::Dialog(_)), _) => return Line::default(),
        (Some(Overlay::Help(_)), _) => &[(Back, "close"), (Command::Move(Motion::Down), "scroll")],
        (Some(Overlay::Menu(_)), _) => &[(Open, "choose"), (Back, "cancel")],
        _ if app.pager.is_some() => &[back, (Filter, "search"), (Command::NextMatch, "next"), (Copy, "copy")],
        _ if app.detail.is_some() => &[
            back,
            (Command::Next, "pane"),
            retry,
            maintain,
            (Describe, "describe"),
            (Yaml, "yaml"),
            (Copy, "copy"),
            (Command::K9s, "k9s"),
            (Command::ActionMenu, "act"),
            (Filter, "search"),
            save,
        ],
        (_, Tab::Fleet) => &[
            open,
            (Filter, "filter"),
            retry,
            maintain,
            (Mark, "mark"),
            save,
            hand_over,
            (Command::SortMenu, "sort"),
            (Command::GroupMenu, "group"),
            past,
            (Command::Close, "quit"),
        ],
        (_, Tab::Pools | Tab::Maintenance) => {
            &[open, (Filter, "filter"), maintain, (Mark, "mark"), (Yaml, "yaml"), back]
        }
        (_, Tab::Timeline) => &[open, (Filter, "search"), fold, past, hand_over, back],
        (_, Tab::Versions) => &[(Open, "list its clusters"), (Filter, "filter"), back],
        (_, Tab::Sources) => {
            &[(Open, "whole message"), (Command::Reconnect, "try again now"), (Command::Login, "log in"), back]
        }
        (_, Tab::Actions) => &[(Open, "whole message"), (Command::Stop, "stop sending"), back],
    };
    let theme = &app.options.theme;
    let hint = |(command, word): &(Command, &str)| {
        let key = styled(app.options.keymap.hint(*command), theme.accent.bold());
        Line::from(vec![key, styled(format!(" {word}"), theme.muted)])
    };
    let needs_login = app.tab != Tab::Sources && app.latest.sources.iter().any(|source| source.login_needed);
    let login = needs_login.then_some(&(Command::Login, "log in"));
    let help = hint(&(Command::Help, "help"));

    let mut line = join(login.into_iter().chain(hints).map(hint), gap(limit), limit.saturating_sub(width(&help) + 2));
    if app.overlay.is_none() {
        line.push_span(plain(" ".repeat(limit.saturating_sub(width(&line) + width(&help)))));
        line.extend(help.spans);
    }
    line
}
