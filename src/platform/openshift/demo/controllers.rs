//! Simulates the three operators that upgrade a cluster. Like the real ones, they keep their state in the objects.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::samples::{self, mco_annotation, set_annotations, set_condition, set_kubelet};
use super::{NEW, OLD};
use crate::model::Time;
use crate::platform::openshift::upgrade_config::{COMMENCED, CONTROL_PLANE_UPGRADED, STEPS, WORKERS_UPGRADED};
use crate::platform::world::{ObjectPath, Simulation, World};

const STEP_INTERVAL: TimeDelta = TimeDelta::seconds(3);

pub struct Controllers {
    pub source: &'static str,
    pub version: ObjectPath,
    pub operators: Vec<ObjectPath>,
    pub pools: Vec<DemoPool>,
    pub config: Option<ObjectPath>,
    pub due: Time,
}

pub struct DemoPool {
    pub name: &'static str,
    pub address: ObjectPath,
    pub nodes: Vec<ObjectPath>,
}

impl Simulation for Controllers {
    fn step(&mut self, world: &mut World, now: Time) {
        if now < self.due {
            return;
        }
        self.due = now + STEP_INTERVAL;
        for pool in &self.pools {
            pool.roll(world, now);
        }
        self.apply_release(world, now);
        self.run_steps(world, now);
    }
}

fn read(world: &World, address: &ObjectPath) -> Value {
    world.get(address).cloned().unwrap_or_default()
}

fn prepend(list: &mut Value, entry: Value) {
    *list = [entry].into_iter().chain(list.as_array().into_iter().flatten().cloned()).collect();
}

impl Controllers {
    pub fn schedule(&mut self, world: &mut World, config_source: &str, at: Time) {
        world.put(self.source, samples::operator_settings(config_source));
        self.config = Some(world.put(self.source, samples::upgrade_config(OLD, NEW, at)));
    }

    fn is_done(&self, world: &World, name: &str) -> bool {
        let is_new = |pool: &DemoPool| {
            read(world, &pool.address)["status"]["configuration"]["name"] == samples::rendered(name, NEW)
        };
        self.pools.iter().any(|pool| pool.name == name && is_new(pool))
    }

    /// Simulates the managed-upgrade-operator, which runs as many steps as it can in each pass.
    fn run_steps(&self, world: &mut World, now: Time) {
        let Some(address) = &self.config else { return };
        let mut config = read(world, address);
        let is_due =
            config["spec"]["upgradeAt"].as_str().and_then(|at| at.parse::<Time>().ok()).is_some_and(|at| at <= now);
        let attempt = &mut config["status"]["history"][0];
        if attempt["phase"] == "Pending" && is_due {
            (attempt["phase"], attempt["startTime"]) = (json!("Upgrading"), json!(now));
        }
        if attempt["phase"] != "Upgrading" {
            return;
        }
        let held = STEPS.iter().find(|&&step| {
            let passes = match step {
                COMMENCED => {
                    world.edit(&self.version, |version| version["spec"]["desiredUpdate"] = json!({"version": NEW}));
                    true
                }
                CONTROL_PLANE_UPGRADED => {
                    let latest = &read(world, &self.version)["status"]["history"][0];
                    latest["version"] == NEW && latest["state"] == "Completed"
                }
                WORKERS_UPGRADED => self.is_done(world, "worker"),
                _ => true,
            };
            record(&mut attempt["conditions"], step, passes, now);
            !passes
        });
        if held.is_none() {
            (attempt["phase"], attempt["completeTime"]) = (json!("Upgraded"), json!(now));
        }
        world.put(self.source, config);
    }

    /// Simulates the cluster version operator, which updates one operator after another.
    fn apply_release(&self, world: &mut World, now: Time) {
        let mut version = read(world, &self.version);
        if version["spec"]["desiredUpdate"]["version"] == NEW && version["status"]["desired"]["version"] != NEW {
            (version["status"]["desired"], version["status"]["availableUpdates"]) = (samples::release(NEW), json!([]));
            prepend(&mut version["status"]["history"], samples::update(NEW, now, None));
        }
        version["status"]["observedGeneration"] = version["metadata"]["generation"].clone();
        if version["status"]["history"][0]["state"] != "Partial" {
            return;
        }
        let is_applying = self.operators.iter().any(|operator| !self.update_operator(world, operator, now));
        if !is_applying {
            let latest = &mut version["status"]["history"][0];
            (latest["state"], latest["completionTime"]) = (json!("Completed"), json!(now));
        }
        set_condition(&mut version, "Progressing", is_applying, now);
        world.put(self.source, version);
    }

    /// Advances an operator's update by one step, and returns whether it is done.
    fn update_operator(&self, world: &mut World, address: &ObjectPath, now: Time) -> bool {
        let mut operator = read(world, address);
        if operator["status"]["versions"][0]["version"] == NEW {
            return true;
        }
        let conditions = operator["status"]["conditions"].as_array().into_iter().flatten();
        let mut is_done = conditions.filter(|it| it["type"] == "Progressing").any(|it| it["status"] == "True");
        if address.name == "machine-config" {
            for pool in &self.pools {
                world.put(self.source, samples::machine_config(pool.name, NEW));
                world.edit(&pool.address, |it| {
                    it["spec"]["configuration"]["name"] = json!(samples::rendered(pool.name, NEW));
                });
            }
            is_done = self.is_done(world, "master");
        }
        if is_done {
            operator["status"]["versions"][0]["version"] = json!(NEW);
        }
        set_condition(&mut operator, "Progressing", !is_done, now);
        world.put(self.source, operator);
        is_done
    }
}

/// Records a step's outcome. Conditions are stored newest first.
fn record(conditions: &mut Value, step: &str, passes: bool, now: Time) {
    if !conditions.as_array().into_iter().flatten().any(|condition| condition["type"] == step) {
        prepend(conditions, json!({"type": step, "status": "False", "startTime": now, "lastTransitionTime": now}));
    }
    let latest = &mut conditions[0];
    if passes && latest["type"] == step && latest["status"] == "False" {
        (latest["status"], latest["completeTime"], latest["lastTransitionTime"]) =
            (json!("True"), json!(now), json!(now));
    }
}

impl DemoPool {
    /// Simulates the Machine Config Operator, which updates one node at a time and starts none in a paused pool.
    fn roll(&self, world: &mut World, now: Time) {
        let mut pool = read(world, &self.address);
        let goal = pool["spec"]["configuration"]["name"].as_str().unwrap_or_default().to_owned();
        let is_paused = pool["spec"]["paused"] == true;
        let is_old =
            |world: &World, node| world.get(node).is_some_and(|node| mco_annotation(node, "currentConfig") != goal);
        if let Some(node) = self.nodes.iter().find(|node| is_old(world, node)) {
            world.edit(node, |node| advance(node, &goal, is_paused, now));
        }
        let left = self.nodes.iter().filter(|node| is_old(world, node)).count();
        pool["status"]["observedGeneration"] = pool["metadata"]["generation"].clone();
        pool["status"]["updatedMachineCount"] = json!(self.nodes.len() - left);
        if left == 0 {
            pool["status"]["configuration"]["name"] = json!(goal);
        }
        set_condition(&mut pool, "Updated", left == 0, now);
        set_condition(&mut pool, "Updating", left > 0 && !is_paused, now);
        world.put(&self.address.source, pool);
    }
}

fn advance(node: &mut Value, goal: &str, is_paused: bool, now: Time) {
    let (drain, uncordon) = (format!("drain-{goal}"), format!("uncordon-{goal}"));
    if mco_annotation(node, "desiredConfig") != goal {
        if !is_paused {
            set_annotations(node, &[("desiredConfig", goal), ("state", "Working"), ("desiredDrain", &drain)]);
            let cordon = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": now});
            node["spec"] = json!({"unschedulable": true, "taints": [cordon]});
        }
    } else if mco_annotation(node, "lastAppliedDrain") == drain {
        set_annotations(node, &[("currentConfig", goal), ("state", "Done"), ("post-config-action", "")]);
        set_annotations(node, &[("desiredDrain", &uncordon), ("lastAppliedDrain", &uncordon)]);
        node["spec"] = json!({});
        set_kubelet(node, goal);
        set_condition(node, "Ready", true, now);
    } else {
        set_annotations(node, &[("lastAppliedDrain", &drain), ("post-config-action", "Rebooting")]);
        set_condition(node, "Ready", false, now);
    }
}
