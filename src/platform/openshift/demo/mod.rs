//! Adds three OpenShift clusters to the demo: one is upgrading, one is scheduled and one is up to date.

mod controllers;
pub mod samples;

use chrono::TimeDelta;

use crate::model::Time;
use crate::platform::world::{Simulation, World};
use controllers::{Controllers, DemoPool};

const OLD: &str = "4.17.9";
const NEW: &str = "4.17.12";
/// The operators, in the order in which a release applies them.
const OPERATORS: [&str; 16] = [
    "config-operator",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "machine-api",
    "openshift-apiserver",
    "authentication",
    "console",
    "image-registry",
    "ingress",
    "monitoring",
    "storage",
    "network",
    "dns",
    "machine-config",
];
/// How many seconds before the demo opens the running upgrade began.
const HEAD_START: i64 = 24;

pub fn populate(world: &mut World, now: Time) -> Vec<Box<dyn Simulation>> {
    let began = now - TimeDelta::seconds(HEAD_START);
    let mut upgrading = build(world, "ocp-retail", OLD, &[("master", 3), ("worker", 12), ("infra", 3)], now);
    upgrading.schedule(world, "OCM", began);
    for second in 0..=HEAD_START {
        upgrading.step(world, began + TimeDelta::seconds(second));
    }
    let mut scheduled = build(world, "ocp-payments", OLD, &[("master", 3), ("worker", 4)], now);
    scheduled.schedule(world, "LOCAL", now + TimeDelta::hours(9));
    let settled = build(world, "ocp-tools", NEW, &[("master", 3), ("worker", 3)], now);
    vec![Box::new(upgrading), Box::new(scheduled), Box::new(settled)]
}

/// Builds a cluster at rest, in a source with the same name.
fn build(
    world: &mut World,
    name: &'static str,
    version: &str,
    pools: &[(&'static str, usize)],
    now: Time,
) -> Controllers {
    let at = now - TimeDelta::days(12);
    let id = world.rng.u32(..);
    let mut put = |object| world.put(name, object);
    put(samples::infrastructure(name));
    let pools = pools.iter().map(|&(pool, size)| {
        put(samples::machine_config(pool, version));
        let nodes =
            (0..size).map(|index| put(samples::node(&format!("{pool}-{index:02}"), pool, version, at))).collect();
        DemoPool { name: pool, address: put(samples::pool(pool, version, size, at)), nodes }
    });
    Controllers {
        pools: pools.collect(),
        source: name,
        // The estimate is based on how long the previous update took.
        version: put(samples::cluster_version(id, version, NEW, at, TimeDelta::seconds(70))),
        operators: OPERATORS.iter().map(|operator| put(samples::operator(operator, version, at))).collect(),
        config: None,
        due: Time::default(),
    }
}
