//! Tests several processes that share one file.

use super::*;
use crate::model::NOT_VISIBLE;

fn two(file: &File) -> [Process; 2] {
    [(); 2].map(|()| file.watch(0, &[cluster("pay", None)]))
}

#[test]
fn a_flap_within_one_second_is_stored_once_and_in_order() {
    for keys in [["1", "2", "3"], ["", "", ""]] {
        let file = File::new();
        let [mut one, mut other] = two(&file);
        let flap = [("False", keys[0]), ("True", keys[1]), ("False", keys[2])]
            .map(|(status, key)| change(10, "Ready", status, key));
        one.note(10, &flap[..1]);
        other.note(10, &flap);
        one.note(10, &flap[1..]);
        assert_eq!(file.summary(10), "10 False, 10 True, 10 False", "{keys:?}");
    }
}

#[test]
fn a_change_that_is_stamped_a_little_later_is_the_same_change() {
    let file = File::new();
    let [mut one, mut other] = two(&file);
    one.note(10, &[change(10, "State", "upgrading", "")]);
    other.note(12, &[change(12, "State", "upgrading", "")]);
    one.note(13, &[change(13, "Action", "sent", "")]);
    other.note(13, &[change(13, "Action", "sent", "")]);
    assert_eq!(file.summary(13), "10 upgrading, 13 sent, 13 sent", "but two actions are two");
}

#[test]
fn what_a_returning_process_learns_from_its_list_is_no_news() {
    let file = File::new();
    let [mut recorder, mut laptop] = two(&file);
    laptop.list(20, Source { since: Some(at(10)), ..source(SourceState::Stale) }, &[]);
    recorder.note(100, &[change(100, "Ready", "False", "1"), change(100, "State", "failed", "")]);
    recorder.idle_until(500);
    let changes = vec![change(100, "Ready", "False", "7"), change(500, "State", "failed", "")];
    laptop.send(500, Update { changes, sources: Some([source(SourceState::Live)].into()), ..Update::default() });
    assert_eq!(file.summary(500), "100 False, 100 failed", "and its gap is none");
}

#[test]
fn the_same_change_after_a_restart_is_a_new_one() {
    let file = File::new();
    let mut first = file.watch(0, &[cluster("pay", None)]);
    first.note(5, &[change(5, "State", "failed", ""), change(5, "State", "upgrading", "")]);
    first.quit(6);
    file.watch(7, &[cluster("pay", None)]).note(11, &[change(11, "State", "failed", "")]);
    assert_eq!(file.summary(11), "5 failed, 5 upgrading, 6 lost, 7 live, 11 failed");
}

#[test]
fn a_flip_in_the_second_of_a_restart_is_not_taken_for_the_one_before() {
    let file = File::new();
    file.watch(0, &[cluster("pay", None)]).note(5, &[change(5, "Ready", "False", "1")]);
    file.watch(5, &[cluster("pay", None)])
        .note(5, &[change(5, "Ready", "True", "2"), change(5, "Ready", "False", "3")]);
    assert_eq!(file.summary(5), "5 False, 5 True, 5 False");
}

#[test]
fn frames_and_upgrades_are_not_repeated_by_a_process_that_lags() {
    let file = File::new();
    let [mut one, mut other] = two(&file);
    one.see(10, cluster("pay", Some(0)));
    other.see(11, cluster("pay", Some(0)));
    assert_eq!(file.rows("frames"), 2);
    one.see(20, cluster("pay", Some(20)));
    other.see(20, cluster("pay", Some(19)));
    other.see(21, cluster("pay", Some(20)));
    assert_eq!((file.rows("upgrades"), file.snapshot(21).clusters()[0].state), (1, State::UpToDate));
}

#[test]
fn processes_that_start_together_on_no_file_all_record() {
    let file = File::new();
    std::thread::scope(|scope| {
        for index in 0..6 {
            let file = &file;
            scope.spawn(move || {
                let mut process = file.watch(0, &[cluster("pay", None)]);
                process.note(5, &[change(5, "Ready", "True", &index.to_string())]);
                process.quit(6);
            });
        }
    });
    assert_eq!((file.rows("changes"), file.rows("frames")), (6, 1));
}

/// Returns `pay` as seen by a process that may not list machines.
fn without_machines() -> Cluster {
    let reasons = vec![NOT_VISIBLE.because("machines are forbidden")];
    Cluster { state: State::Unknown, reasons, pools: Vec::new(), ..cluster("pay", None) }
}

#[test]
fn the_fuller_view_stands_while_its_process_runs() {
    let file = File::new();
    // The frame is from an earlier run than the recorder's.
    file.watch(0, &[cluster("pay", None)]).quit(1);
    let mut recorder = file.watch(1, &[cluster("pay", None)]);
    recorder.idle_until(20);
    let mut limited = file.process(20, LARGE_LIMITS);
    let changes = vec![change(20, "State", "unknown", ""), change(20, "Action", "sent", "")];
    let sources = Some([Source { partial: true, ..source(SourceState::Live) }].into());
    limited.send(20, Update { changes, sources, ..update(&[without_machines()]) });
    limited.quit(22);
    recorder.idle_until(30);
    for second in [21, 30] {
        assert_eq!(file.snapshot(second).clusters()[0].pools, cluster("pay", None).pools, "at {second}");
    }
    assert_eq!(file.summary(30), "20 sent");
}

#[test]
fn the_poorer_view_takes_over_when_the_fuller_one_ends_or_loses_its_rights() {
    type End = fn(Process);
    let cases: [(&str, End); 3] = [
        ("it quits", |recorder| recorder.quit(10)),
        ("it is killed", drop),
        ("it loses its rights", |mut recorder| recorder.see(10, without_machines())),
    ];
    for (case, end) in cases {
        let file = File::new();
        let recorder = file.watch(0, &[cluster("pay", None)]);
        let mut limited = file.watch(5, &[without_machines()]);
        end(recorder);
        limited.idle_until(40);
        assert_eq!(
            [6, 40].map(|second| file.snapshot(second).clusters()[0].state),
            [State::UpToDate, State::Unknown],
            "{case}"
        );
    }
}

#[test]
fn a_process_that_wakes_up_does_not_write_what_it_knew_before() {
    let file = File::new();
    let [mut recorder, mut laptop] = two(&file);
    recorder.send(100, update(&[cluster("pay", Some(3)), cluster("new", None)]));
    recorder.quit(200);
    laptop.second = 300;
    laptop.recorder.flush(Vec::new(), at(300));
    assert_eq!((file.rows("frames"), file.rows("changes")), (3, 0));
}
