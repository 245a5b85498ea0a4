//! Assesses the demo's Shoots with the real rules.

use chrono::TimeDelta;

use super::*;
use crate::model::{State, Time};
use crate::platform::gardener::demo::populate;
use crate::platform::testing::{put, store};
use crate::platform::world::{Simulation, World};

const SOURCES: [&str; 4] = ["garden", "seed", "shoot-storefront", "shoot-invoicing"];

struct Demo {
    world: World,
    simulations: Vec<Box<dyn Simulation>>,
    time: Time,
}

impl Demo {
    fn new() -> Self {
        let mut world = World::new(1);
        Self { simulations: populate(&mut world, now()), world, time: now() }
    }

    fn cluster(&self, name: &str) -> Cluster {
        let mut store = store(&SOURCES);
        for (address, object) in self.world.objects() {
            put(&mut store, SOURCES.iter().position(|source| address.source == *source).unwrap(), object, self.time);
        }
        assess(&store, self.time).into_iter().find(|cluster| cluster.id.name == name).unwrap()
    }

    fn ask(&mut self, name: &str, verb: &str) {
        let shoot = self.world.objects().find(|(address, _)| address.kind == "Shoot" && address.name == name);
        let address = shoot.unwrap().0.clone();
        self.world.edit(&address, |shoot| *shoot = shoot.take().with(operation(verb)));
    }

    fn pass(&mut self, seconds: u32) {
        for _ in 0..seconds {
            self.time = self.time + TimeDelta::seconds(1);
            for simulation in &mut self.simulations {
                simulation.step(&mut self.world, self.time);
            }
        }
    }
}

#[test]
fn it_opens_with_each_scenario_running() {
    let demo = Demo::new();
    for (name, state, why) in [
        ("storefront", State::Upgrading, Some("rolling")),
        ("invoicing", State::Failed, Some("quota")),
        ("lakehouse", State::Failed, Some("credentials")),
        ("loyalty", State::UpToDate, None),
        ("dashboards", State::UpToDate, Some("version expiring")),
        ("training", State::UpToDate, Some("version expired")),
        ("playground", State::Hibernated, Some("hibernated")),
        ("tooling", State::Unknown, Some("reconciling")),
    ] {
        let cluster = demo.cluster(name);
        assert_eq!((cluster.state, cluster.why().map(|why| why.cause.as_str())), (state, why), "{name}");
    }
}

#[test]
fn the_upgrade_moves_within_seconds_and_ends() {
    let mut demo = Demo::new();
    let before = demo.cluster("storefront").machines_done().unwrap().0;
    demo.pass(15);
    assert!(demo.cluster("storefront").machines_done().unwrap().0 > before);
    demo.pass(330);
    let cluster = demo.cluster("storefront");
    assert_eq!((cluster.state, cluster.machines_done()), (State::UpToDate, Some((36, 36))));
}

#[test]
fn actions_have_their_real_effects() {
    let mut demo = Demo::new();
    for (name, verb) in
        [("invoicing", "retry"), ("lakehouse", "retry"), ("loyalty", "maintain"), ("training", "maintain")]
    {
        demo.ask(name, verb);
    }
    demo.ask("dashboards", "reconcile");
    demo.pass(3);
    let states = ["invoicing", "loyalty", "lakehouse", "dashboards"].map(|name| demo.cluster(name).state);
    assert_eq!(states, [State::Upgrading, State::Upgrading, State::Unknown, State::Unknown]);
    demo.pass(90);
    for (name, state, version) in [
        ("invoicing", State::UpToDate, Some("1.33.2")),
        ("loyalty", State::UpToDate, Some("1.32.7")),
        ("lakehouse", State::Failed, None),
        ("training", State::UpToDate, Some("1.30.14")),
    ] {
        let cluster = demo.cluster(name);
        assert_eq!((cluster.state, cluster.current_version.as_deref()), (state, version), "{name}");
    }
    assert!(codes(&demo.cluster("training").reasons).contains(&"maintenance-failed"));
}
