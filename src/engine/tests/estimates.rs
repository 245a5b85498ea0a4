//! Tests estimates, and measures their error on simulated rollouts.

use super::*;

fn started(size: usize) -> TestEngine {
    let mut engine = TestEngine::with(&PAY.steady(OLD, size));
    engine.put(&PAY.pool(NEW, size));
    engine
}

#[test]
fn an_even_pace_gives_the_exact_end_once_two_machines_are_done() {
    let mut engine = started(5);
    engine.replace(0, 300);
    assert_eq!(engine.pay().eta, None, "too early");
    engine.replace(1, 300);
    assert_eq!(engine.pay().eta, Some(engine.now + TimeDelta::seconds(900)));
    for _ in 0..19 {
        engine.advance(TimeDelta::minutes(1));
        assert!(engine.pay().eta.unwrap() > engine.now + TimeDelta::seconds(600), "two machines have not begun");
    }
}

#[test]
fn the_pace_of_the_last_rollout_is_used_until_a_new_one_is_known() {
    let mut engine = started(3);
    (0..3).for_each(|index| engine.replace(index, 240));
    assert_eq!(engine.pay().seconds_per_machine, Some(240));
    engine.advance(TimeDelta::days(30));
    engine.put(&PAY.pool("v1.33.6", 3));
    let provisioning = json!({"metadata": {"creationTimestamp": engine.now}, "status": null});
    engine.put(&with(PAY.worker("next", "v1.33.6"), &provisioning));
    assert_eq!(engine.pay().eta, Some(engine.now + TimeDelta::seconds(720)));
}

/// Returns the median error halfway through a rollout, as a fraction of the time left.
fn median_error(size: usize) -> f64 {
    let mut random = fastrand::Rng::with_seed(7);
    let mut rollout = || {
        // Three to seven minutes, and one machine in ten takes twice as long.
        let mut machine = || random.i64(180..=420) * if random.u8(..10) == 0 { 2 } else { 1 };
        let durations: Vec<i64> = (0..size).map(|_| machine()).collect();
        let (done, left) = durations.split_at(size / 2);
        let mut engine = started(size);
        done.iter().enumerate().for_each(|(index, seconds)| engine.replace(index, *seconds));
        let (guess, truth) = ((engine.pay().eta.unwrap() - engine.now).num_seconds(), left.iter().sum::<i64>());
        (guess - truth).abs() as f64 / truth as f64
    };
    let mut errors: Vec<f64> = (0..201).map(|_| rollout()).collect();
    errors.sort_by(f64::total_cmp);
    errors[errors.len() / 2]
}

#[test]
fn the_median_error_at_half_way_is_small() {
    for (size, limit) in [(6, 0.25), (12, 0.15), (20, 0.15)] {
        let error = median_error(size);
        println!("{size} machines: {:.1}%", error * 100.0);
        assert!(error < limit, "{size} machines: {error}");
    }
}

#[test]
fn an_estimate_is_dropped_once_a_machine_is_far_overdue() {
    let mut engine = TestEngine::rolling(5);
    engine.replace(1, 60);
    engine.replace(2, 60);
    engine.advance(TimeDelta::minutes(4));
    assert!(engine.pay().eta.is_some());
    engine.advance(TimeDelta::minutes(1));
    assert_eq!((engine.pay().eta, engine.pay().stalled), (None, false));
}
