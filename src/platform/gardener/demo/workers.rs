//! The demo's machine controller: in each pool one new machine joins, and then an old one drains.

use chrono::TimeDelta;

use super::seed::Stage;
use super::{Plot, Story};
use crate::model::{Text, Time, Version};
use crate::platform::gardener::objects::{Shoot, WorkerPool};
use crate::platform::world::World;

pub const QUOTA_MESSAGE: &str = "VcpuLimitExceeded: the account may run no more than 28 vCPUs of this instance family";
/// How many machines are replaced before the quota is used up.
const QUOTA: u32 = 2;

pub enum Rollout {
    Moving,
    OutOfQuota,
    Done,
}

/// What a machine is made from.
#[derive(Clone, PartialEq)]
pub struct Template {
    pub pool: Text,
    pub size: u32,
    pub kubernetes: Text,
    pub image: (Text, Text),
}

impl Template {
    fn of(shoot: &Shoot, pool: &WorkerPool) -> Self {
        let image = (pool.machine.image.name.clone(), pool.machine.image.version.clone());
        Self { pool: pool.name.clone(), size: pool.minimum, kubernetes: shoot.target_of(pool).clone(), image }
    }

    /// Tells machine classes apart. A patch version is no part of it, since it replaces no machine.
    pub fn hash(&self) -> String {
        let minor = Version::parse(&self.kubernetes).map_or(0, |version| version.minor);
        let sum = self.image.1.bytes().fold(minor, |sum, byte| sum.wrapping_mul(131).wrapping_add(byte.into()));
        format!("{:05x}", sum % 0xf_fffd)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Pending,
    CrashLoopBackOff,
    Running,
    Terminating,
}

pub struct Host {
    pub serial: u32,
    pub template: Template,
    pub phase: Phase,
    pub created: Time,
    /// When it entered its phase.
    pub since: Time,
    /// When it leaves a passing one.
    until: Time,
}

pub struct Workers {
    stage: Stage,
    pools: Vec<(Template, Vec<Host>)>,
    made: u32,
    quota: Option<u32>,
}

impl Workers {
    pub fn new(story: &'static Story, shoot: &Shoot, world: &mut World, created: Time) -> Self {
        let mut workers = Self { stage: Stage::new(story), pools: Vec::new(), made: 0, quota: None };
        for template in shoot.pools().iter().map(|pool| Template::of(shoot, pool)) {
            let hosts = (0..template.size).map(|_| Host { phase: Phase::Running, ..workers.make(&template, created) });
            let hosts: Vec<_> = hosts.collect();
            workers.stage.show_pool(world, &template, &hosts);
            workers.pools.push((template, hosts));
        }
        workers.quota = (story.plot == Plot::Quota).then_some(workers.made + QUOTA);
        workers.stage.show_spec(world, shoot);
        workers
    }

    pub fn raise_quota(&mut self) {
        self.quota = None;
    }

    /// Takes each pool one step towards the Shoot's spec.
    pub fn roll(&mut self, shoot: &Shoot, world: &mut World, now: Time) -> Rollout {
        self.stage.show_spec(world, shoot);
        let mut pools = std::mem::take(&mut self.pools);
        for ((template, hosts), pool) in pools.iter_mut().zip(shoot.pools()) {
            let older = std::mem::replace(template, Template::of(shoot, pool));
            if self.step(template, hosts, world, now) || older != *template {
                self.stage.show_pool(world, template, hosts);
            }
        }
        self.pools = pools;
        let mut hosts = self.pools.iter().flat_map(|(template, hosts)| hosts.iter().map(move |host| (template, host)));
        if hosts.clone().any(|(_, host)| host.phase == Phase::CrashLoopBackOff) {
            Rollout::OutOfQuota
        } else if hosts.all(|(template, host)| host.phase == Phase::Running && host.template == *template) {
            Rollout::Done
        } else {
            Rollout::Moving
        }
    }

    /// Says whether anything changed.
    fn step(&mut self, template: &Template, hosts: &mut Vec<Host>, world: &mut World, now: Time) -> bool {
        let mut soon = |least: i64| now + TimeDelta::seconds(world.rng.i64(least..least * 2));
        if let Some(index) = hosts.iter().position(|host| host.phase != Phase::Running) {
            let host = &mut hosts[index];
            let phase = match host.phase {
                _ if now < host.until => return false,
                Phase::Terminating => {
                    self.stage.remove(world, &hosts.remove(index));
                    return true;
                }
                _ if self.quota.is_some_and(|quota| host.serial > quota) => Phase::CrashLoopBackOff,
                Phase::CrashLoopBackOff => Phase::Pending,
                Phase::Pending | Phase::Running => Phase::Running,
            };
            (host.phase, host.since, host.until) = (phase, now, soon(4));
            return true;
        }
        let is_surged = hosts.len() > template.size as usize;
        let Some(old) = hosts.iter_mut().find(|host| host.template != *template) else { return false };
        if old.template.hash() == template.hash() {
            old.template = template.clone();
        } else if is_surged {
            (old.phase, old.since, old.until) = (Phase::Terminating, now, soon(3));
        } else {
            hosts.push(Host { until: soon(4), ..self.make(template, now) });
        }
        true
    }

    fn make(&mut self, template: &Template, now: Time) -> Host {
        self.made += 1;
        let template = template.clone();
        Host { serial: self.made, template, phase: Phase::Pending, created: now, since: now, until: now }
    }
}
