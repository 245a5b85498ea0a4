//! Draws the history of each condition as a horizontal lane. Time that was not observed is drawn as a gap.

use chrono::TimeDelta;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::model::wording::format_time;
use crate::model::{Time, Tone};
use crate::platform;
use crate::ui::Theme;
use crate::ui::detail::{Detail, Lane};
use crate::ui::view::canvas::{Canvas, join, plain, size, styled};
use crate::ui::view::table::{ALWAYS, Cells, List, spec};

/// The lanes span the shortest of these, in minutes, that covers the upgrade. Fixed steps keep them steady.
const DURATIONS: [i64; 8] = [15, 30, 60, 120, 240, 480, 720, 1440];
const LABEL_EVERY: usize = 12;

/// `tone` is `None` for time that was not observed.
fn mark(tone: Option<Tone>, theme: &Theme) -> Span<'static> {
    match tone {
        Some(tone) => styled(['━', '≈', '✕', '?'][tone as usize], theme.tone(tone)),
        None => styled('┄', theme.muted),
    }
}

pub fn legend(theme: &Theme) -> Line<'static> {
    let items = [(Tone::Good, "good"), (Tone::Busy, "in progress"), (Tone::Bad, "bad")];
    let items = items.map(|(tone, word)| (Some(tone), word)).into_iter().chain([(None, "not observed")]);
    let items = items.map(|(tone, word)| Line::from(vec![mark(tone, theme), styled(format!(" {word}"), theme.muted)]));
    join(items, "  ", usize::MAX)
}

/// Returns the worst tone between two times, so that a short flap is not lost between cells.
fn worst(lane: &Lane, gaps: &[(Time, Option<Time>)], from: Time, to: Time) -> Option<Tone> {
    let first = lane.transitions.partition_point(|(at, _)| *at <= from).saturating_sub(1);
    let held = lane.transitions[first..].iter().take_while(|(at, _)| *at <= to);
    let is_unwatched = gaps.iter().any(|(lost, back)| *lost < to && back.is_none_or(|back| back > from));
    let known = held.filter(|(at, _)| !is_unwatched || *at > from).map(|(_, tone)| *tone);
    known.max_by_key(|tone| (*tone == Tone::Bad, *tone as usize))
}

pub fn draw(canvas: &mut Canvas, area: Rect, detail: &Detail, list: &List) {
    let (theme, now) = (canvas.theme, canvas.now);
    let lanes = &detail.lanes[list.window(area)];
    let row = |lane: &Lane| {
        let condition = &lane.condition;
        let status =
            styled(&condition.status, theme.tone(platform::condition_tone(&condition.kind, &condition.status)));
        // The lane itself is drawn once its width is known.
        Cells::Columns(vec![plain(&condition.kind).into(), status.into(), plain(" ".repeat(LABEL_EVERY)).into()])
    };
    let specs = [spec("CONDITION", 30, ALWAYS), spec("NOW", 11, ALWAYS), spec("", LABEL_EVERY, ALWAYS)];
    let Some(column) = list.draw(canvas, area, &specs, &lanes.iter().map(row).collect::<Vec<_>>()).pop() else {
        return;
    };

    let needed = detail.cluster.began.map_or(60, |began| (now - began).num_minutes() + 1);
    let minutes = DURATIONS.into_iter().find(|minutes| *minutes >= needed).unwrap_or(DURATIONS[DURATIONS.len() - 1]);
    let length = i64::from(column.width.max(1));
    let time = |cell: i64| now - TimeDelta::seconds(minutes * 60 * (length - cell) / length);
    for cell in (0..usize::from(column.width.saturating_sub(5))).step_by(LABEL_EVERY) {
        let at = time(size(cell).into());
        canvas.line(
            Rect { x: column.x + size(cell), width: 5, ..column },
            &styled(format_time(at, at), theme.muted).into(),
        );
    }
    for (row, lane) in column.rows().skip(1).zip(lanes) {
        let line = (0..length).map(|cell| mark(worst(lane, &detail.gaps, time(cell), time(cell + 1)), theme)).collect();
        canvas.line(row, &line);
    }
}
