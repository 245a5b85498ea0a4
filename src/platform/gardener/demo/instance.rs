//! Models the demo's machines.

use crate::model::{Text, Time, Version};
use crate::platform::gardener::objects::{Shoot, WorkerPool};

pub const QUOTA_MESSAGE: &str = "VcpuLimitExceeded: the account may run no more than 28 vCPUs of this instance family";

/// The settings that a pool's machines are created from.
#[derive(Clone, PartialEq)]
pub struct Template {
    pub pool: Text,
    pub size: u32,
    pub kubernetes: Text,
    pub image: (Text, Text),
}

impl Template {
    pub fn of(shoot: &Shoot, pool: &WorkerPool) -> Self {
        let image = (pool.machine.image.name.clone(), pool.machine.image.version.clone());
        Self { pool: pool.name.clone(), size: pool.minimum, kubernetes: shoot.version_of(pool).clone(), image }
    }

    /// Identifies the machine class. It ignores the patch version, because a patch update replaces no machine.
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

pub struct Instance {
    pub serial: u32,
    pub template: Template,
    pub phase: Phase,
    pub created: Time,
    /// When the instance entered its phase.
    pub since: Time,
    /// When the instance leaves its phase, unless it is `Running`.
    pub until: Time,
}
