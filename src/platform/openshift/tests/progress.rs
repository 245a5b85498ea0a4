//! Tests when an upgrade began and last made progress, and the estimate of its end.

use super::*;
use crate::model::{Now, StallClock, State};
use crate::platform::world::World;
use crate::store::Objects;

fn finish(fixture: Fixture, operator: &str, minutes: i64) -> Fixture {
    fixture
        .edit(&format!("ClusterOperator/{operator}"), |it| *it = samples::operator(operator, NEW, minutes_ago(minutes)))
}

#[test]
#[rustfmt::skip]
fn progress_comes_from_the_objects_own_times() {
    let scaled = Fixture::on_workers().condition("MachineConfigPool/master", "Updated", false, 30);
    let scaled = scaled.condition("MachineConfigPool/master", "Updated", true, 21).arrive("master-0", 1);
    let new_node =
        Fixture::on_workers().arrive("worker-1", 3).set("Node/worker-1", "/metadata/creationTimestamp", minutes_ago(6));
    let flapped =
        Fixture::on_workers().arrive("worker-1", 1).moving(&[]).condition("Node/worker-0", "Ready", false, 15);
    let last_waits = finish(finish(Fixture::applying(), "etcd", 35), "dns", 1);
    let last_waits = last_waits.condition("ClusterOperator/machine-config", "Progressing", true, 30);
    let worker = "MachineConfigPool/worker";
    let resumed =
        Fixture::on_workers().condition(worker, "Updated", false, 25).condition(worker, "Updating", false, 24);
    let resumed = resumed.condition(worker, "Updating", true, 4);
    assert_eq!(resumed.cluster().idle_since, Some(minutes_ago(4)));
    for (case, fixture, began, last) in [
        ("only the start", Fixture::applying(), 40, 40),
        ("an operator finished", finish(Fixture::applying(), "etcd", 12), 40, 12),
        ("an operator began", Fixture::applying().condition("ClusterOperator/dns", "Progressing", true, 2), 40, 40),
        ("the control plane finished", finish(Fixture::on_workers(), "etcd", 1), 40, 20),
        ("a node arrived", Fixture::on_workers().arrive("worker-1", 7), 40, 7),
        ("a node was created", new_node, 40, 20),
        ("a node flapped while another used up the pool's allowance", flapped, 40, 15),
        ("an operator flapped while the last one waits", last_waits, 40, 30),
        ("a pause ended", resumed.clone(), 40, 20),
        ("a node changed in a finished pool", scaled, 40, 20),
        (
            "a node rebooted before the upgrade commenced",
            Fixture::started(50)
                .edit("Node/worker-0", |it| *it = samples::node("worker-0", "worker", OLD, now()))
                .without("MachineConfigPool")
                .and(samples::pool("worker", OLD, 2, now())),
            50,
            50,
        ),
        ("a step passed", Fixture::started(50).config("/status/history/0/conditions/1/completeTime", minutes_ago(45)), 50, 45),
    ] {
        let cluster = fixture.cluster();
        assert_eq!(
            (cluster.began, cluster.last_progress),
            (Some(minutes_ago(began)), Some(minutes_ago(last))),
            "{case}"
        );
    }
    assert_eq!(Fixture::applying().pool("worker").began, None);
    assert_eq!(Fixture::on_workers().pool("worker").began, Some(minutes_ago(25)));
}

#[test]
fn flapping_under_a_watch_is_not_progress() {
    let fixture = finish(Fixture::applying(), "etcd", 35).render("worker").arrive("worker-0", 33);
    let mut store = fixture.store();
    let mut fixture = fixture;
    for (title, kind, at_rest) in [("ClusterOperator/etcd", "Progressing", false), ("Node/worker-0", "Ready", true)] {
        for (holds, minutes) in [(!at_rest, 2), (at_rest, 1)] {
            fixture = fixture.condition(title, kind, holds, minutes);
            testing::put(&mut store, 0, fixture.get(title), minutes_ago(minutes));
        }
    }
    assert_eq!(only(&store).last_progress, Some(minutes_ago(33)));
}

#[test]
#[rustfmt::skip]
fn the_stall_limit_is_longer_where_the_running_step_shows_nothing() {
    for (case, fixture, want) in [
        ("operators", Fixture::applying().without("Node"), StallClock::Progress),
        ("no operators", Fixture::applying().without("ClusterOperator"), StallClock::NoMachines),
        ("hosted", Fixture::applying().set("Infrastructure/cluster", "/status/controlPlaneTopology", "External"), StallClock::NoMachines),
        ("nodes", Fixture::on_workers(), StallClock::Progress),
        (
            "no nodes",
            Fixture::on_workers().without("Node").set("MachineConfigPool/worker", "/status/updatedMachineCount", 0),
            StallClock::NoMachines,
        ),
        ("a check", Fixture::started(5), StallClock::Progress),
    ] {
        assert_eq!(fixture.cluster().pace.clock, want, "{case}");
    }
}

#[test]
fn the_control_planes_end_is_estimated_as_oc_does() {
    let seconds_left = |fixture: Fixture| fixture.cluster().pace.step_ends.map(|end| (end - now()).num_seconds());
    // The previous update took 50 minutes, of which 40 have passed: 10 minutes times 1.2.
    assert_eq!(seconds_left(Fixture::applying()), Some(720));
    // A third of the operators stands for 0.39113 of the time: (30 / 0.39113 - 40) minutes times 1.2.
    assert_eq!(seconds_left(finish(Fixture::applying(), "etcd", 10)), Some(2642));
    // (10 / 0.39113 - 40) minutes over 1.2.
    assert_eq!(seconds_left(finish(Fixture::applying(), "etcd", 30)), Some(-722));
    assert_eq!(seconds_left(Fixture::migrating()), None);
}

#[test]
fn a_rule_that_waits_for_a_time_registers_a_deadline() {
    let store = Fixture::settled().condition("ClusterOperator/dns", "Degraded", true, 2).store();
    let (root, clock) = (store.roots().next().unwrap(), Now::new(now()));
    crate::platform::assess(&root.object, &Objects::new(&store, root), &clock);
    assert_eq!(clock.next_deadline(), Some(minutes_ago(-3)));
}

#[test]
fn the_timeline_has_histories_steps_and_events() {
    let event = |kind: &str| {
        json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": kind, "namespace": "default"}, "type": "Normal",
            "involvedObject": {"kind": kind, "name": "worker-0"}, "lastTimestamp": null, "eventTime": minutes_ago(2)})
    };
    let fixture = Fixture::started(5)
        .config("/status/history/0/workerStartTime", minutes_ago(3))
        .and(event("Node"))
        .and(event("Pod"));
    let entries = fixture.cluster().timeline.entries();
    let lines: Vec<_> =
        entries.iter().map(|it| format!("{} {} {}", it.object, it.event.kind(), it.event.status())).collect();
    assert_eq!(lines[..2], ["ClusterVersion/version Update Started", "ClusterVersion/version Update Completed"]);
    assert!(lines.contains(&"ClusterOperator/dns Available True".into()));
    let latest: Vec<_> = lines[lines.len() - 6..]
        .iter()
        .map(|line| line.trim_start_matches("UpgradeConfig/managed-upgrade-config "))
        .collect();
    let want = [
        "Upgrade Started",
        "StartedNotificationSent False",
        "StartedNotificationSent True",
        "ClusterHealthyBeforeUpgrade False",
        "Workers Started",
        "Node/worker-0 Event Normal",
    ];
    assert_eq!(latest, want);
}

#[test]
fn the_demo_upgrades_to_the_end_and_obeys_a_pause_and_a_start() {
    let mut world = World::new(1);
    let mut simulations = super::super::demo::populate(&mut world, now());
    let mut time = now();
    let mut run = |world: &mut World, seconds| {
        for _ in 0..seconds {
            time = time + TimeDelta::seconds(1);
            for simulation in &mut simulations {
                simulation.step(world, time);
            }
        }
        ["ocp-payments", "ocp-retail", "ocp-tools"].map(|name| {
            let own: Vec<_> = world.objects().filter(|(at, _)| at.source == name).map(|(_, it)| it.clone()).collect();
            let cluster = testing::assess(&testing::load(&own), time).remove(0);
            (cluster.state, cluster.machines_done().unwrap().0)
        })
    };
    let set = |world: &mut World, source: &str, name: &str, field: &str, value: Value| {
        let address = world.objects().find(|(at, _)| at.source == source && at.name == name).unwrap().0.clone();
        world.edit(&address, |object| object["spec"][field] = value);
    };
    assert_eq!(run(&mut world, 1), [(State::Pending, 7), (State::Upgrading, 0), (State::UpToDate, 6)]);
    set(&mut world, "ocp-retail", "worker", "paused", json!(true));
    set(&mut world, "ocp-payments", "managed-upgrade-config", "upgradeAt", json!(now()));
    assert_eq!(run(&mut world, 150)[..2], [(State::UpToDate, 7), (State::Upgrading, 6)]);
    set(&mut world, "ocp-retail", "worker", "paused", json!(false));
    assert_eq!(run(&mut world, 150)[1], (State::UpToDate, 18));
}
