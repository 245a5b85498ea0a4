//! Progress and stalls.

use super::*;
use crate::model::State;

const MINUTE: TimeDelta = TimeDelta::minutes(1);

#[test]
fn a_rollout_stalls_when_patience_runs_out_with_no_event() {
    let mut rig = Rig::rolling(3);
    assert_eq!((rig.pay().last_progress, rig.pay().oldest_version), (Some(rig.now), Some("1.32.9".into())));
    rig.pass(PATIENCE);
    assert!(!rig.pay().stalled);
    rig.pass(TimeDelta::seconds(1));
    assert_eq!((rig.pay().stalled, rig.pay().eta), (true, None));
    rig.replace(1, 60);
    assert_eq!((rig.pay().stalled, rig.pay().last_progress), (false, Some(rig.now)));
    rig.replace(2, 60);
    assert_eq!((rig.pay().state, rig.pay().last_progress, rig.pay().eta), (State::UpToDate, None, None));
}

#[test]
fn a_heartbeat_and_a_flapping_machine_are_no_progress() {
    let mut rig = Rig::rolling(3);
    let moved = rig.now;
    rig.pass(MINUTE * 90);
    rig.put(&with(
        PAY.worker("old-1", OLD),
        &json!({"metadata": {"resourceVersion": "9"}, "status": {"lastUpdated": rig.now}}),
    ));
    assert!(rig.settle().is_empty());
    for status in ["False", "True"] {
        let ready = condition("Ready", status, "Flap", &rig.now.to_string());
        let flap = json!({"metadata": {"creationTimestamp": moved}, "status": {"conditions": [ready]}});
        rig.put(&with(PAY.worker("new-0", NEW), &flap));
        assert_eq!((rig.pay().last_progress, rig.pay().stalled), (Some(moved), true), "{status}");
    }
}

#[test]
fn a_machine_that_goes_is_progress_which_only_a_watch_sees() {
    let mut rig = Rig::rolling(3);
    rig.pass(MINUTE * 20);
    rig.delete(&PAY.worker("old-1", OLD));
    let (seen, recalled) = (rig.now, rig.pay());
    assert_eq!(recalled.last_progress, Some(seen));

    let mut objects = PAY.steady(OLD, 0);
    let started = json!({"metadata": {"creationTimestamp": testing::now()}});
    objects.extend([PAY.pool(NEW, 3), PAY.worker("old-2", OLD), with(PAY.worker("new-0", NEW), &started)]);
    let mut restarted = Rig::with(&objects);
    restarted.pass(MINUTE * 40);
    assert!(restarted.pay().stalled, "by the objects' own times");
    restarted.engine.restore(RestoredState { clusters: vec![recalled.into()], ..RestoredState::default() });
    assert_eq!((restarted.pay().last_progress, restarted.pay().stalled), (Some(seen), false));
}

#[test]
fn a_pause_is_neither_idle_time_nor_progress() {
    for (paused, resumed) in [
        (with(PAY.cluster(), &json!({"spec": {"paused": true}})), PAY.cluster()),
        (with(PAY.pool(NEW, 3), &json!({"spec": {"paused": true}})), PAY.pool(NEW, 3)),
    ] {
        let mut rig = Rig::rolling(3);
        rig.replace(1, 60);
        let moved = rig.now;
        rig.pass(MINUTE * 20);
        rig.put(&paused);
        rig.settle();
        rig.pass(MINUTE * 600);
        assert_eq!((rig.pay().stalled, rig.pay().eta), (false, None));
        rig.put(&resumed);
        let pay = rig.pay();
        assert_eq!((pay.stalled, pay.last_progress, pay.idle(rig.now)), (false, Some(moved), Some("20m".into())));
        rig.pass(MINUTE * 11);
        assert!(rig.pay().stalled);
    }
}

#[test]
fn a_stale_source_starts_no_stall_and_ends_none() {
    let mut rig = Rig::rolling(3);
    rig.set_state(SourceState::Stale);
    rig.pass(MINUTE * 60);
    assert!(!rig.pay().stalled);
    rig.set_state(SourceState::Live);
    assert!(rig.pay().stalled);
    rig.set_state(SourceState::Stale);
    assert!(rig.pay().stalled);
}

#[test]
fn a_step_that_shows_no_machines_gets_four_times_as_long() {
    let mut cluster = Cluster { state: State::Upgrading, idle_since: Some(testing::now()), ..Cluster::default() };
    cluster.pace.clock = crate::model::StallClock::NoMachines;
    for (minutes, want) in [(120, false), (121, true)] {
        let now = crate::model::Now::new(testing::now() + MINUTE * minutes);
        crate::engine::progress::detect_stall(&mut cluster, false, PATIENCE, &now);
        assert_eq!(cluster.stalled, want, "{minutes}");
    }
}

#[test]
fn a_run_is_an_upgrade_if_a_process_that_still_watches_saw_it_begin() {
    type Doubt = fn(&mut Cluster);
    let cases: [(&str, &str, Doubt, State); 5] = [
        ("it saw it", "Processing", |_| {}, State::Upgrading),
        ("it saw no upgrade", "Processing", |witness| witness.state = State::Unknown, State::Unknown),
        ("it has stopped", "Processing", |witness| witness.stale_since = Some(Time::default()), State::Unknown),
        ("it saw another", "Processing", |witness| witness.target_version = None, State::Unknown),
        ("the run has failed since", "Failed", |_| {}, State::Failed),
    ];
    for (case, run, doubt, want) in cases {
        let mut rig = Rig::with(&[objects::shoot("garden", "pay", run)]);
        let mut witness = Cluster { state: State::Upgrading, ..rig.pay() };
        doubt(&mut witness);
        rig.engine.restore(RestoredState { clusters: vec![witness.into()], ..RestoredState::default() });
        assert_eq!(rig.pay().state, want, "{case}");
    }
}

#[test]
fn a_new_machine_that_replaces_another_new_one_is_no_progress() {
    let mut rig = Rig::rolling(3);
    let moved = rig.now;
    for attempt in 0..5 {
        let coming = json!({"metadata": {"creationTimestamp": rig.now}, "status": null});
        let machine = with(PAY.worker(&format!("attempt-{attempt}"), NEW), &coming);
        rig.put(&machine);
        rig.pass(MINUTE * 10);
        rig.delete(&machine);
        rig.settle();
    }
    assert_eq!((rig.pay().last_progress, rig.pay().stalled), (Some(moved), true));
    rig.replace(1, 60);
    assert_eq!((rig.pay().last_progress, rig.pay().stalled), (Some(rig.now), false));
}

#[test]
fn the_advice_for_a_stalled_cluster_is_never_to_wait() {
    let mut rig = Rig::rolling(3);
    assert!(rig.pay().why().unwrap().advice.starts_with("Wait."));
    rig.pass(MINUTE * 31);
    let why = rig.pay().why().unwrap().clone();
    assert_eq!((why.code.as_str(), why.rank), ("version-outdated", crate::model::Rank::Late));
    assert!(why.advice.starts_with("This has lasted too long"), "{why:?}");
}

#[test]
fn a_refused_drain_blocks_after_a_minute_and_has_no_estimate() {
    let mut rig = Rig::rolling(5);
    rig.replace(1, 60);
    rig.replace(3, 60);
    let mut refused = condition("Deleting", "True", "DrainingNode", &rig.now.to_string());
    refused["message"] = json!("* Pod shop/cart-0: it would violate the pod's disruption budget");
    let leaving = json!({"metadata": {"deletionTimestamp": rig.now}, "status": {"conditions": [refused]}});
    rig.put(&with(PAY.worker("old-2", OLD), &leaving));
    let seen = |pay: Cluster| (pay.why().unwrap().code.to_string(), pay.blocked, pay.eta.is_some());
    assert_eq!(seen(rig.pay()), ("drain-blocked".into(), false, true));
    rig.pass(MINUTE);
    assert_eq!(seen(rig.pay()), ("drain-blocked".into(), true, false));
}

#[test]
fn an_unhealthy_cluster_is_a_problem_after_five_minutes() {
    use crate::model::Attention;

    let mut rig = Rig::with(&PAY.steady(NEW, 1));
    let down = condition("Available", "False", "NotAvailable", &rig.now.to_string());
    rig.put(&with(PAY.cluster(), &json!({"status": {"conditions": [down]}})));
    assert_eq!((rig.pay().healthy, rig.pay().attention()), (Some(false), Attention::Warning));
    assert_eq!(rig.pay().short_status(), "unhealthy");
    rig.pass(MINUTE * 5);
    assert_eq!((rig.pay().state, rig.pay().attention()), (State::UpToDate, Attention::Unhealthy));
}
