//! Simulates the gardenlet, which reconciles one Shoot: first its control plane and then its workers.

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::{Value, json};

use super::garden::{operation, report_nodes};
use super::instance::QUOTA_MESSAGE;
use super::maintenance::consume_operation;
use super::workers::{Rollout, Workers};
use super::{Access, Behavior, ShootScenario};
use crate::model::Time;
use crate::platform::gardener::objects::Shoot;
use crate::platform::world::{ObjectPath, Simulation, World};

const ROUTINE_INTERVAL: TimeDelta = TimeDelta::seconds(60);
const CREDENTIALS_MESSAGE: &str = "AuthFailure: the access key of the cloud account is no longer valid";
const TASKS: [&str; 4] = [
    "Deploying the infrastructure",
    "Waiting until etcd is ready",
    "Waiting until the API server has rolled out",
    "Deploying the system components",
];

pub struct Gardenlet {
    scenario: &'static ShootScenario,
    shoot: ObjectPath,
    profile: ObjectPath,
    workers: Option<Workers>,
    run_started: Option<Time>,
}

impl Gardenlet {
    pub fn new(
        scenario: &'static ShootScenario,
        shoot: ObjectPath,
        profile: ObjectPath,
        world: &mut World,
        now: Time,
    ) -> Self {
        let spec = read(world, &shoot).filter(|_| scenario.access != Access::Garden);
        let workers = spec.map(|spec| Workers::new(scenario, &spec, world, now - TimeDelta::days(6)));
        Self { scenario, shoot, profile, workers, run_started: None }
    }

    fn is_due(&self, shoot: &Shoot, now: Time) -> bool {
        let is_interval_over =
            shoot.status.last_operation.last_update_time.is_some_and(|last| now - last > ROUTINE_INTERVAL);
        !shoot.is_observed()
            || matches!(self.scenario.behavior, Behavior::Routine | Behavior::Credentials)
                && shoot.run_state() == "Succeeded"
                && is_interval_over
    }

    fn start(&mut self, world: &mut World, shoot: &Shoot, now: Time) {
        if let Some(workers) = self.workers.as_mut().filter(|_| shoot.is_failed()) {
            workers.raise_quota();
        }
        self.run_started = Some(now);
        world.edit(&self.shoot, |object| {
            let status = &mut object["status"];
            status["observedGeneration"] = json!(shoot.metadata.generation);
            status["retryCycleStartTime"] = json!(now);
            status["lastErrors"] = json!([]);
            status["lastOperation"] = operation("Processing", 0, "Starting the reconciliation", now);
        });
    }

    fn advance(&mut self, world: &mut World, shoot: &Shoot, began: Time, now: Time) {
        let seconds_per_task = if self.scenario.behavior == Behavior::Routine { 12 } else { 2 };
        let task = (now - began).num_seconds() / seconds_per_task;
        if self.scenario.behavior == Behavior::Credentials && task > 1 {
            return self.fail(world, "ERR_INFRA_UNAUTHENTICATED", CREDENTIALS_MESSAGE, now);
        }
        if let Some(description) = usize::try_from(task).ok().and_then(|task| TASKS.get(task)) {
            let progress = (now - began).num_seconds() * 18 / seconds_per_task;
            return self.report(world, progress, description, now);
        }
        match self.workers.as_mut().map_or(Rollout::Done, |workers| workers.roll(shoot, world, now)) {
            Rollout::Moving => {
                self.report(world, 86, "Waiting until the worker pools have been reconciled", now);
                world.edit(&self.shoot, |object| report_nodes(object, "Progressing", "NodesRollOutScalingUp", now));
            }
            Rollout::OutOfQuota => {
                self.fail(world, "ERR_INFRA_QUOTA_EXCEEDED", QUOTA_MESSAGE, now);
                world.edit(&self.shoot, |object| report_nodes(object, "False", "NodesRollOutScalingUp", now));
            }
            Rollout::Done => self.end(world, |object| {
                object["status"]["lastOperation"] = operation("Succeeded", 100, "The cluster matches its spec.", now);
                report_nodes(object, "True", "EveryNodeReady", now);
            }),
        }
    }

    fn report(&self, world: &mut World, progress: i64, description: &str, now: Time) {
        world.edit(&self.shoot, |object| {
            let last = &mut object["status"]["lastOperation"];
            if last["progress"] != progress {
                *last = operation("Processing", progress, description, now);
            }
        });
    }

    fn fail(&mut self, world: &mut World, code: &str, message: &str, now: Time) {
        self.end(world, |object| {
            let status = &mut object["status"];
            let progress = status["lastOperation"]["progress"].as_i64().unwrap_or(0);
            status["lastOperation"] = operation("Failed", progress, message, now);
            status["lastErrors"] = json!([{"description": message, "codes": [code], "lastUpdateTime": now}]);
        });
    }

    fn end(&mut self, world: &mut World, outcome: impl FnOnce(&mut Value)) {
        self.run_started = None;
        world.edit(&self.shoot, |object| {
            outcome(object);
            if let Some(status) = object["status"].as_object_mut() {
                status.remove("retryCycleStartTime");
            }
        });
    }
}

impl Simulation for Gardenlet {
    fn step(&mut self, world: &mut World, now: Time) {
        let Some(shoot) = read(world, &self.shoot) else { return };
        if !shoot.waiting_operation().is_empty() {
            let profile = world.get(&self.profile).cloned().unwrap_or_default();
            world.edit(&self.shoot, |object| consume_operation(object, &profile, now));
        }
        match self.run_started {
            _ if self.is_due(&shoot, now) => self.start(world, &shoot, now),
            Some(began) => self.advance(world, &shoot, began, now),
            None => {}
        }
    }
}

fn read(world: &World, address: &ObjectPath) -> Option<Shoot> {
    Shoot::deserialize(world.get(address)?).ok()
}
