//! Tests that nothing is written unless it was seen and confirmed, and that nothing is written twice.

use super::{Screen, fleet};
use crate::model::{Delivery, Records, Report, Request, RunMember, RunOptions, RunRecord, Stage, Verb};
use crate::ui::{Effect, Job, Msg, Options, update};

fn small() -> Screen {
    Screen::new(80, 24)
}

#[test]
fn only_the_right_keys_confirm() {
    for (ask, answer, want) in [
        ("r", "tab enter", "search"),
        ("r", "tab enter enter tab enter", "search"),
        ("r", "enter", ""),
        ("r", "y enter", ""),
        ("r", "r r r enter", ""),
        ("r", "tab tab enter", ""),
        ("r", "tab esc", ""),
        ("/docs enter m", "docs enter", "docs"),
        ("/docs enter m", "tab enter", ""),
        ("/docs enter m", "doc enter", ""),
        ("/docs enter m", "doc enter s enter", "docs"),
        ("space space r", "2 enter", "search ledger"),
        ("space space r", "tab enter", ""),
        ("space space space r", "3 enter", ""),
    ] {
        assert_eq!(small().press(ask).dry_run().press(answer).sent().join(" "), want, "{ask}, {answer}");
    }
}

#[test]
fn pasted_text_confirms_nothing() {
    let mut screen = small();
    screen.press("/docs enter m").dry_run().send(Msg::Paste("docs\n".into())).shows(&["Pasted text confirms nothing"]);
    assert!(screen.press("enter").sent().is_empty());
    assert!(screen.send(Msg::Paste("m docs\r".into())).dry_run().sent().is_empty());
}

#[test]
fn a_paste_that_arrives_as_keys_confirms_nothing_and_leaves_nothing_armed() {
    for (ask, pasted) in [("r", "tab enter"), ("/docs enter m", "d o c s enter"), ("space space r", "2 enter")] {
        let mut screen = small();
        screen.press(ask).dry_run();
        for key in pasted.split(' ') {
            screen.send(Msg::KeyInBurst(key.parse().unwrap()));
        }
        assert!(screen.shows(&["Pasted text confirms nothing"]).press("enter").sent().is_empty(), "{ask}");
    }
}

#[test]
fn the_phrase_is_that_for_the_clusters_which_are_not_skipped() {
    for (answer, want) in [("1 enter", ""), ("docs enter", "docs")] {
        let mut screen = small();
        screen.press("/docs enter space /pay enter space m").dry_run().shows(&["1 to do, 1 skipped"]);
        assert_eq!(screen.press(answer).sent().join(" "), want);
    }
}

#[test]
fn a_preview_that_was_not_drawn_yet_cannot_be_confirmed() {
    let mut screen = small();
    assert!(screen.press("r tab enter").shows(&["Wait for the dry run"]).sent().is_empty());
    let Some(Job::Preview { job_id, clusters, request }) = screen.jobs().next().cloned() else { panic!() };
    let result = Box::new(fleet::preview(&clusters[0], &request));
    update(&mut screen.app, Msg::Previewed { job_id, index: 0, result });
    assert!(screen.press("enter").sent().is_empty());
    assert_eq!(screen.press("enter").sent(), ["search"]);
}

#[test]
fn a_long_preview_must_be_scrolled_to_its_end() {
    let mut screen = small();
    screen.change("search", |search| search.reasons[0].message = format!("{} the end", "word ".repeat(600)).into());
    screen.press("r").dry_run().lacks("the end").press("tab enter").shows(&["Read to the end first"]);
    // Keys that outrun the frames do not count as reading.
    (0..10).for_each(|_| drop(update(&mut screen.app, Msg::Key("pgdn".parse().unwrap()))));
    assert!(screen.press("enter enter").sent().is_empty());
    assert_eq!(screen.press("pgdn pgdn").shows(&["the end"]).press("enter").sent(), ["search"]);
}

#[test]
fn a_late_dry_run_does_not_fill_another_dialog() {
    let mut screen = small();
    let Some(Job::Preview { job_id, clusters, request }) = screen.press("r").jobs().next().cloned() else { panic!() };
    let result = Box::new(fleet::preview(&clusters[0], &request));
    screen.press("esc j r").send(Msg::Previewed { job_id, index: 0, result }).lacks("Shoot/search");
    assert!(screen.press("tab enter").sent().is_empty());
}

#[test]
fn a_target_is_picked_for_one_cluster_and_never_in_bulk() {
    let target = |screen: &mut Screen| match screen.jobs().next_back() {
        Some(Job::Preview { request, .. }) => request.target.as_ref().map(ToString::to_string),
        other => panic!("{other:?}"),
    };
    assert_eq!(target(small().press("/pay enter m").shows(&["roll pool general"]).press("enter")).unwrap(), "general");
    assert_eq!(target(small().press("/pay enter enter m enter")).unwrap(), "batch");
    assert_eq!(target(small().press("/pay enter ctrl-a m")), None);
    small().press("/pay enter ctrl-a m").dry_run().shows(&["org-a/pay", "a pool or machine must be picked"]);
}

#[test]
fn an_unavailable_action_says_why() {
    small().press("/wiki enter r").dry_run().shows(&["retry is not available"]).shows(&["nothing has failed"]);
    let read_only = Options {
        read_only: Box::new(|source| (source == "garden").then(|| "it is read-only".into())),
        ..Options::default()
    };
    let mut screen = Screen::of(fleet::snapshot(), read_only, 80, 24);
    assert!(screen.press("r").shows(&["read-only"]).press("tab enter").effects.is_empty());
}

#[test]
fn a_bulk_run_lists_what_it_skips_and_is_followed_up() {
    let mut screen = Screen::new(160, 45);
    screen
        .press("space space space r")
        .dry_run()
        .shows(&["Skipped", "org-a/pay", "nothing has failed"])
        .press("left 2 enter");
    let Some(Job::Send { job_id, previews, options: RunOptions { at_once: 1, .. }, .. }) =
        screen.jobs().next_back().cloned()
    else {
        panic!()
    };
    let report =
        Report { cluster: previews[0].cluster.clone(), verb: Verb::Retry, stage: Stage::PickedUp, message: "".into() };
    screen.send(Msg::Reported(job_id, report)).shows(&["search", "picked up"]).shows(&["ledger", "queued"]);
    assert!(!screen.press("q q q").shows(&["1 action not sent yet"]).effects.contains(&Effect::Quit));
    assert_eq!(screen.press("ctrl-x").jobs().next_back(), Some(&Job::Stop(job_id)));
    screen.press("f").shows(&["search", "[retry picked up]"]);
    let summary = ["sent (1 cluster): dev/search", "not sent (1 cluster): prod/ledger"];
    let lines = [["retry dev/search: picked up", "retry prod/ledger: queued"], summary].concat();
    assert_eq!(screen.app.outcomes().collect::<Vec<_>>(), lines);
}

#[test]
fn the_past_lists_actions_as_they_stood_then() {
    let mut screen = Screen::new(160, 45);
    let Some(&Job::Send { job_id, .. }) = screen.press("r").dry_run().press("tab enter 7").jobs().next_back() else {
        panic!()
    };
    for (minutes, stage) in [(-1, Stage::Sent), (-8, Stage::Finished)] {
        let report = Report { cluster: screen.named("search").id, verb: Verb::Retry, stage, message: "".into() };
        screen.send(Msg::Tick(fleet::ago(minutes))).send(Msg::Reported(job_id, report));
    }
    for want in [&["search", "sent"][..], &["confirmed nothing here by then"]] {
        let Some(&Job::Past(job_id, at)) = screen.press("[").jobs().next_back() else { panic!() };
        let mut past = fleet::snapshot();
        past.taken_at = at;
        screen.send(Msg::Past(job_id, Ok(past.into()))).shows(want).lacks("finished");
    }
    screen.press(".").shows(&["search", "finished"]);
}

#[test]
fn a_reason_and_a_soak_are_set_in_the_preview_and_confirm_nothing() {
    let mut screen = small();
    screen.press("space space r").dry_run().press("2 ctrl-r").send(Msg::Paste("INC-12".into()));
    assert!(screen.press("3 enter ctrl-t ctrl-t ctrl-t").shows(&["soak: 10m", "reason: INC-123"]).sent().is_empty());
    let Some(Job::Send { options, .. }) = screen.press("2 enter").jobs().next_back() else { panic!() };
    assert_eq!(*options, RunOptions { at_once: 2, soak_seconds: Some(600), reason: Some("INC-123".into()) });
}

#[test]
fn a_small_screen_leads_with_the_effects_and_ends_with_the_patch() {
    let text = small().press("space space r").dry_run().text();
    let order = ["starts a new run", "Fix this first", "(Shoot/search)", "(Shoot/ledger)", "gardener.cloud/operation"];
    assert!(order.iter().all(|part| text.matches(part).count() == 1), "{text}");
    assert!(order.map(|part| text.find(part)).is_sorted(), "{text}");
}

/// A run that stopped at `wiki` and has yet to send `search` and `ledger`, behind a newer one on other clusters.
fn with_stopped_runs() -> Screen {
    let mut screen = small();
    screen.change("wiki", |wiki| wiki.healthy = Some(false));
    let clusters = [("wiki", Delivery::Sent), ("search", Delivery::Queued), ("ledger", Delivery::Queued)].map(
        |(name, delivery)| {
            let (cluster, end) = (screen.named(name), (delivery == Delivery::Sent).then_some(Stage::Unhealthy));
            RunMember { cluster: cluster.id, uid: cluster.object.uid, delivery, write: None, end }
        },
    );
    let here = RunRecord {
        version: 1,
        id: "aaaa1111bbbb2222".into(),
        at: fleet::ago(5),
        user: "anna".into(),
        request: Request { verb: Verb::Retry, target: None },
        options: RunOptions { at_once: 1, ..RunOptions::default() },
        clusters: clusters.to_vec(),
        stopped: Some(format!("the run stopped at wiki: {}", "a long cause ".repeat(12)).into()),
        is_live: false,
    };
    let others = clusters.map(|member| RunMember { uid: "elsewhere".into(), ..member }).to_vec();
    let elsewhere = RunRecord { id: "cccc3333".into(), clusters: others, ..here.clone() };
    screen.send(Msg::Records(Records { runs: vec![elsewhere, here], ..Records::default() }.into()));
    screen
}

#[test]
fn the_banner_and_its_commands_prefer_the_run_in_view() {
    let mut screen = with_stopped_runs();
    let text = screen.shows(&["run aaaa1111 (and 1 other)", "1 of 3 sent"]).text();
    assert!(text.lines().any(|line| line.contains("long cause") && line.trim_end().ends_with('…')), "{text}");
    assert_eq!(screen.press(":discard enter").jobs().next_back(), Some(&Job::Discard("aaaa1111bbbb2222".into())));
}

#[test]
fn a_preview_leads_with_the_unfinished_run_of_its_clusters() {
    for (keys, lead) in [
        (
            ":continue enter",
            ["Run aaaa1111bbbb2222 is unfinished: the run stopped", "wiki is still unhealthy", "2 to do"],
        ),
        ("/search enter space /ledger enter space r", ["run aaaa1111bbbb2222", "yet to send 2", "2 to do"]),
    ] {
        let text = with_stopped_runs().press(keys).dry_run().text();
        let places = lead.map(|part| text.find(part));
        assert!(places[0].is_some() && places.is_sorted(), "{text}");
    }
}
