//! Simulates the machine controller: in each pool one new machine joins, and then an old one is drained.

use chrono::TimeDelta;

use super::instance::{Instance, Phase, Template};
use super::seed::SeedWriter;
use super::{Behavior, ShootScenario};
use crate::model::Time;
use crate::platform::gardener::objects::Shoot;
use crate::platform::world::World;

/// How many machines are replaced before the quota is used up.
const QUOTA: u32 = 2;

pub enum Rollout {
    Moving,
    OutOfQuota,
    Done,
}

pub struct Workers {
    writer: SeedWriter,
    pools: Vec<(Template, Vec<Instance>)>,
    last_serial: u32,
    quota: Option<u32>,
}

impl Workers {
    pub fn new(scenario: &'static ShootScenario, shoot: &Shoot, world: &mut World, created: Time) -> Self {
        let mut workers = Self { writer: SeedWriter::new(scenario), pools: Vec::new(), last_serial: 0, quota: None };
        for template in shoot.pools().iter().map(|pool| Template::of(shoot, pool)) {
            let instances =
                (0..template.size).map(|_| Instance { phase: Phase::Running, ..workers.create(&template, created) });
            let instances: Vec<_> = instances.collect();
            workers.writer.put_pool(world, &template, &instances);
            workers.pools.push((template, instances));
        }
        workers.quota = (scenario.behavior == Behavior::Quota).then_some(workers.last_serial + QUOTA);
        workers.writer.put_spec(world, shoot);
        workers
    }

    pub fn raise_quota(&mut self) {
        self.quota = None;
    }

    /// Takes each pool one step towards the Shoot's spec.
    pub fn roll(&mut self, shoot: &Shoot, world: &mut World, now: Time) -> Rollout {
        self.writer.put_spec(world, shoot);
        let mut pools = std::mem::take(&mut self.pools);
        for ((template, instances), pool) in pools.iter_mut().zip(shoot.pools()) {
            let older = std::mem::replace(template, Template::of(shoot, pool));
            if self.step(template, instances, world, now) || older != *template {
                self.writer.put_pool(world, template, instances);
            }
        }
        self.pools = pools;
        let mut instances = self
            .pools
            .iter()
            .flat_map(|(template, instances)| instances.iter().map(move |instance| (template, instance)));
        if instances.clone().any(|(_, instance)| instance.phase == Phase::CrashLoopBackOff) {
            Rollout::OutOfQuota
        } else if instances
            .all(|(template, instance)| instance.phase == Phase::Running && instance.template == *template)
        {
            Rollout::Done
        } else {
            Rollout::Moving
        }
    }

    /// Advances one pool, and returns whether anything changed.
    fn step(&mut self, template: &Template, instances: &mut Vec<Instance>, world: &mut World, now: Time) -> bool {
        let mut soon = |least: i64| now + TimeDelta::seconds(world.rng.i64(least..least * 2));
        if let Some(index) = instances.iter().position(|instance| instance.phase != Phase::Running) {
            let instance = &mut instances[index];
            let phase = match instance.phase {
                _ if now < instance.until => return false,
                Phase::Terminating => {
                    self.writer.remove(world, &instances.remove(index));
                    return true;
                }
                _ if self.quota.is_some_and(|quota| instance.serial > quota) => Phase::CrashLoopBackOff,
                Phase::CrashLoopBackOff => Phase::Pending,
                Phase::Pending | Phase::Running => Phase::Running,
            };
            (instance.phase, instance.since, instance.until) = (phase, now, soon(4));
            return true;
        }
        let is_surged = instances.len() > template.size as usize;
        let Some(old) = instances.iter_mut().find(|instance| instance.template != *template) else { return false };
        if old.template.hash() == template.hash() {
            old.template = template.clone();
        } else if is_surged {
            (old.phase, old.since, old.until) = (Phase::Terminating, now, soon(3));
        } else {
            instances.push(Instance { until: soon(4), ..self.create(template, now) });
        }
        true
    }

    fn create(&mut self, template: &Template, now: Time) -> Instance {
        self.last_serial += 1;
        let template = template.clone();
        Instance { serial: self.last_serial, template, phase: Phase::Pending, created: now, since: now, until: now }
    }
}
