//! Tests rows that move, limited terminals, unusual counts and hostile text.

use std::sync::Arc;

use ratatui::style::Color;
use serde_json::json;

use super::{Screen, fleet};
use crate::model::{Pool, State};
use crate::ui::text::width;
use crate::ui::{ColorDepth, Msg, Options, Palette, Theme};

#[test]
fn the_cursor_and_an_open_dialog_follow_their_cluster() {
    for moves in ["", "j k"] {
        let mut screen = Screen::new(120, 30);
        screen.press(moves).change("api", |api| api.state = State::Failed).shows(&["▌", "dev/search"]);
        screen.press("r").change("logs", |logs| logs.state = State::Failed).dry_run();
        assert_eq!(screen.press("tab enter").sent(), ["search"]);
    }
}

#[test]
fn a_cluster_that_folds_away_does_not_hand_the_cursor_to_its_neighbour() {
    let mut screen = Screen::new(120, 30);
    screen.press("/api enter j esc").change("api", |api| (api.state, api.pools) = (State::UpToDate, Vec::new()));
    screen.shows(&["▌", "3 more, all healthy"]);
}

#[test]
fn a_recreated_cluster_inherits_neither_a_mark_nor_a_dialog() {
    let mut screen = Screen::new(120, 30);
    screen.press("space r").dry_run().change("search", |search| search.object.uid = "another".into());
    assert!(screen.shows(&["replaced by another"]).dry_run().press("tab enter").lacks("◆").sent().is_empty());
    let gone = screen.named("ledger").id;
    screen.press("enter").change_fleet(|all| drop(all.remove(&gone))).shows(&["no longer there"]);
    assert!(screen.press("r").dry_run().shows(&["deleted"]).press("tab enter").sent().is_empty());
}

#[test]
fn clusters_of_one_name_show_their_source_even_at_80_columns() {
    let duplicate = fleet::cluster("garden/org-a/ml", "failed", &[], &json!({}));
    Screen::new(80, 24)
        .change_fleet(|all| all.insert(Arc::new(duplicate)))
        .shows(&["garden", "org-a/ml"])
        .shows(&["eu", "org-a/ml"]);
}

#[test]
fn a_long_name_is_kept_whole_at_the_cost_of_other_columns() {
    let long = fleet::cluster("eu/org-a/prod-eu-west-1-payments-blue", "failed", &[("cp", "dw")], &json!({}));
    Screen::new(80, 24).change_fleet(|all| all.insert(Arc::new(long))).shows(&[
        "failed",
        "/prod-eu-west-1-payments-blue",
        "1/2",
    ]);
}

#[test]
fn stale_data_never_reads_as_done() {
    let mut screen = Screen::new(160, 45);
    screen.change("wiki", |wiki| wiki.stale_since = Some(fleet::ago(3)));
    screen.shows(&["◌ stale", "wiki", "━─", "stale 3m, was up-to-date"]).shows(&["2 up-to-date"]);
}

#[test]
fn the_header_counts_each_cluster_once() {
    let mut screen = Screen::new(160, 45);
    screen.change("wiki", |wiki| (wiki.healthy, wiki.outage) = (Some(false), true));
    screen.shows(&["2 up-to-date   2 failed   1 stalled   1 unhealthy   1 stale   1 paused   2 upgrading   1 pending"]);
}

#[test]
fn an_upgrade_that_has_not_begun_shows_no_machine_as_done() {
    for (keys, want) in [("", "-/3"), ("p", "-/3  □□□"), ("enter", "□ waiting"), ("d", "3 machines, not begun")]
    {
        let mut screen = Screen::new(160, 45);
        screen.press("/org-c/dev enter").press(keys).shows(&[want]).lacks("3/3").lacks("complete").lacks("■■");
    }
}

#[test]
fn without_colour_or_unicode_every_state_is_still_shown() {
    let options =
        Options { theme: Theme::new(&Palette::default(), ColorDepth::None), ascii: true, ..Options::default() };
    let mut screen = Screen::of(fleet::snapshot(), options, 160, 45);
    for state in ["x failed", "! stalled", "o stale", "= paused", "^ upgrading", "o pending", "! up-to-date"] {
        screen.shows(&[state]);
    }
    for keys in ["", "p", "t", "w", "v", "f space j enter", "?", "esc f r"] {
        let text = screen.press(keys).dry_run().text();
        assert!(text.is_ascii(), "{text}");
        assert!(screen.buffer.content.iter().all(|cell| (cell.fg, cell.bg) == (Color::Reset, Color::Reset)), "{keys}");
    }
    screen.shows(&["[ Cancel ]"]).press("tab").shows(&["[ Confirm ]"]);
}

#[test]
fn a_light_terminal_gets_the_light_theme_and_keeps_its_own_colours() {
    let light = Theme::new(&Palette::built_in("light").unwrap(), ColorDepth::True);
    let mut screen =
        Screen::of(fleet::snapshot(), Options { light_theme: Some(light.clone()), ..Options::default() }, 80, 24);
    screen.send(Msg::Background { is_light: true });
    let (title, totals) = (&screen.buffer[(1, 0)], &screen.buffer[(1, 2)]);
    assert_eq!((Some(title.fg), totals.fg, totals.bg), (light.accent.fg, Color::Reset, Color::Reset));
}

#[test]
fn a_terminal_that_is_too_small_says_so_and_confirms_nothing() {
    let mut screen = Screen::new(80, 24);
    screen.press("r").dry_run().press("tab").resize(10, 5).shows(&["too small"]);
    assert!(screen.press("enter").sent().is_empty());
    assert_eq!(screen.resize(80, 24).press("enter").sent(), ["search"]);
    screen.shows(&["stalled", "org-a/pay", "6/21"]);
}

#[test]
fn any_text_stays_text_within_its_column() {
    let long = "x".repeat(100_000);
    let marks = format!("e{}", "\u{301}".repeat(5000));
    for text in [
        "日本語のとても長い名前のクラスターです、本当に",
        "👩‍🚀🇩🇪❤️ 👍🏽 ".repeat(9).as_str(),
        "a\x1b[2J\x07\r\nb\u{202e}c",
        &long,
        &marks,
    ] {
        let fields = json!({"reasons": [{"level": "blocker", "message": text, "cause": text}], "labels": {text: text}});
        let odd = fleet::cluster(&format!("eu/a/{text}"), "failed", &[(text, "dw")], &fields);
        for columns in [80, 81, 160] {
            let mut screen = Screen::new(columns, 30);
            screen.change_fleet(|all| all.insert(Arc::new(odd.clone())));
            let frame = screen.text();
            let rows = frame.lines().filter(|line| line.starts_with('│'));
            let versions = rows.filter_map(|line| line.split_once("1.32.9")).map(|(before, _)| width(before));
            assert!(
                versions.collect::<std::collections::BTreeSet<_>>().len() == usize::from(frame.contains("VERSION")),
                "{frame}"
            );
            for keys in ["g", "enter", "d", "p"] {
                let frame = screen.press(keys).text();
                assert!(!frame.contains(['\x1b', '\x07', '\r', '\u{202e}']), "{frame}");
                let framed = frame.lines().filter(|line| line.starts_with('│'));
                assert!(
                    framed.into_iter().all(|line| width(line) == usize::from(columns) && line.ends_with(['│', '┃'])),
                    "{frame}"
                );
            }
        }
    }
}

#[test]
fn counts_are_true_and_a_bar_is_full_only_when_complete() {
    let pool =
        |name, machines, desired, complete| Pool { desired: Some(desired), complete, ..fleet::pool(name, machines) };
    let pools = vec![
        pool("surge", "ddddddw", 6, Some(false)),
        pool("empty", "", 0, Some(true)),
        pool("unborn", "", 3, Some(false)),
        Pool { updated: Some(u32::MAX), ..pool("odd", "d", 1, Some(false)) },
        Pool { updated: None, ..pool("hidden", "ww", 2, None) },
    ];
    let mut screen = Screen::new(80, 40);
    screen.change("api", |api| api.pools = pools).press("/api enter enter");
    screen.shows(&["surge", "╾─  6/7"]).shows(&["empty", "━━  0/0"]).shows(&["unborn", " ─────────  0/0"]);
    screen.shows(&["odd", "━─ 4294967295/1"]).shows(&["hidden", "┄  ?"]);
}

#[test]
fn a_lane_draws_a_short_flap_and_an_unobserved_gap() {
    let text = Screen::new(160, 45).press("/pay enter enter").text();
    let lane = text.lines().find(|line| line.starts_with("│ Available")).unwrap();
    let mut marks: Vec<_> = lane.split('│').nth(1).unwrap().chars().filter(|mark| "━✕┄".contains(*mark)).collect();
    marks.dedup();
    assert_eq!(String::from_iter(marks), "━✕━┄━");
}
