//! Checks that no sequence of keys, pastes, clicks and resizes panics or writes without a confirmation.

use std::cell::Cell;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use ratatui::layout::Position;
use serde_json::json;

use super::{Screen, fleet};
use crate::model::{Cluster, Pool, Snapshot, State, Time};
use crate::ui::keys::bindings;
use crate::ui::{Job, Mouse, Msg, Options};

#[derive(Clone, Debug)]
enum Step {
    Keys(&'static str),
    Other(Msg),
    Resize(u16, u16),
    DryRun,
    Put(Box<Cluster>),
    Remove(usize),
}

fn clusters() -> impl Strategy<Value = Cluster> {
    let text = || prop_oneof!["[a-c]{0,2}", "(語|👩‍🚀|\u{301}|\x1b|\n| |.){0,30}"];
    let count = || proptest::option::of(select(vec![0, 1, 7, u32::MAX]));
    let time = || {
        proptest::option::of(select(vec![
            fleet::ago(5),
            fleet::ago(-5),
            Time::from_unix(i64::MAX),
            Time::from_unix(-1 << 50),
        ]))
    };
    let pool = (text(), "[djbw]{0,40}", count(), count(), any::<Option<bool>>()).prop_map(
        |(name, machines, total, updated, complete)| Pool { total, updated, complete, ..fleet::pool(&name, &machines) },
    );
    let parts = (text(), text(), select(State::ALL.to_vec()), proptest::collection::vec(pool, 0..4), time(), time());
    parts.prop_map(|(name, words, state, pools, first, second)| {
        let fields =
            json!({"oldestVersion": words, "reasons": [{"level": "blocker", "message": words, "cause": words}]});
        let plain = fleet::cluster(&format!("eu/{words}/{name}"), "failed", &[], &fields);
        Cluster {
            state,
            pools,
            began: first,
            last_progress: second,
            eta: first,
            stale_since: second.and(first),
            ..plain
        }
    })
}

fn steps() -> impl Strategy<Value = Step> {
    let keys: Vec<_> =
        bindings().flat_map(|binding| binding.keys.split(' ')).chain(["backspace", "delete", "語"]).collect();
    let towards_a_write =
        vec!["r", "tab", "enter", "tab enter", "esc", "esc f g r", "esc f g space space r", "2 enter"];
    let mouse = (select(vec![Mouse::Click, Mouse::WheelUp, Mouse::WheelDown]), 0..130_u16, 0..40_u16);
    prop_oneof![
        10 => select(keys).prop_map(Step::Keys),
        10 => select(towards_a_write).prop_map(Step::Keys),
        5 => Just(Step::DryRun),
        1 => select(vec!["\t\r", "2\n", "r\t\r", "\x1b[2J語"]).prop_map(|text| Step::Other(Msg::Paste(text.into()))),
        2 => mouse.prop_map(|(mouse, x, y)| Step::Other(Msg::Mouse(mouse, Position::new(x, y)))),
        1 => (1..45_u16, 1..15_u16).prop_map(|(width, height)| Step::Resize(width, height)),
        2 => (40..130_u16, 12..40_u16).prop_map(|(width, height)| Step::Resize(width, height)),
        2 => clusters().prop_map(|cluster| Step::Put(Box::new(cluster))),
        1 => (0..12_usize).prop_map(Step::Remove),
    ]
}

/// Checks each write against what the frames showed, and not against the dialog's own state.
fn press(screen: &mut Screen, key: &str, read: &mut String) -> usize {
    let (before, frame) = (screen.sent().len(), screen.text());
    if !frame.contains("Cancel") && !frame.contains("too") {
        read.clear();
    }
    read.push_str(&frame);
    let written = screen.press(key).sent().len() - before;
    if written > 0 {
        assert!(key == "enter" && frame.contains("[ Confirm ]"), "{key} wrote from:\n{frame}");
        assert!(screen.sent()[before..].iter().all(|name| read.contains(&format!("/{name})"))), "unseen:\n{frame}");
    }
    written
}

#[test]
fn no_input_panics_or_writes_unconfirmed() {
    let config = Config { cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() };
    let writes = Cell::new(0);
    let case = |(is_empty, steps): (bool, Vec<Step>)| {
        let start = if is_empty { Snapshot::default() } else { fleet::snapshot() };
        let (mut screen, mut read) = (Screen::of(start, Options::default(), 80, 24), String::new());
        let mut confirmed = 0;
        for step in steps {
            read.push_str(&screen.text());
            match step {
                Step::Keys(keys) => keys.split(' ').for_each(|key| confirmed += press(&mut screen, key, &mut read)),
                Step::Other(message) => _ = screen.send(message),
                Step::Resize(width, height) => _ = screen.resize(width, height),
                Step::DryRun => _ = screen.dry_run(),
                Step::Put(cluster) => _ = screen.change_fleet(|all| all.insert(Arc::from(cluster))),
                Step::Remove(index) => {
                    _ = screen.change_fleet(|all| {
                        all.clusters().get(index).cloned().and_then(|cluster| all.remove(&cluster.id));
                    });
                }
            }
        }
        let last_job_id: Vec<_> = screen
            .jobs()
            .filter_map(|job| if let Job::Send { job_id, .. } = job { Some(job_id) } else { None })
            .collect();
        prop_assert!(last_job_id.is_sorted_by(|a, b| a < b), "a preview was sent twice");
        prop_assert_eq!(screen.sent().len(), confirmed, "something other than a key wrote");
        writes.set(writes.get() + confirmed);
        Ok(())
    };
    TestRunner::new(config)
        .run(&(proptest::bool::weighted(0.2), proptest::collection::vec(steps(), 1..80)), case)
        .unwrap();
    assert!(writes.get() > 0, "no case came as far as a write, so the property was not tried");
}

#[test]
fn every_view_survives_the_smallest_sizes() {
    for keys in [
        "",
        "p",
        "t",
        "w",
        "v",
        "6",
        "j j enter",
        "j j enter tab tab",
        "j j enter shift-tab",
        "d",
        "?",
        "b",
        "/state:x",
        "space space r",
    ] {
        let mut screen = Screen::new(80, 24);
        screen.press(keys).dry_run().send(Msg::Notice(Some("a notice".into())));
        for (width, height) in [1, 2, 39, 40, 41, 120]
            .into_iter()
            .flat_map(|width| [1, 2, 11, 12, 13, 20, 36].map(|height| (width, height)))
        {
            let is_too_small = width < 40 || height < 12;
            assert_eq!(screen.resize(width, height).text().contains('╭'), !is_too_small, "{keys} at {width}x{height}");
        }
    }
}
