//! Pools and their machines.

use serde::{Deserialize, Serialize};

use super::{Code, ObjectRef, Reason, Text, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    #[default]
    Worker,
}

/// `None` always means that the value cannot be known.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pool {
    pub name: Text,
    pub role: Role,
    pub target_version: Option<Text>,
    pub desired: Option<u32>,
    pub total: Option<u32>,
    pub updated: Option<u32>,
    /// Machines that still have to be replaced or updated. A new one that is not ready yet is not among them.
    pub outdated: Option<u32>,
    pub complete: Option<bool>,
    pub reasons: Vec<Reason>,
    pub machines: Vec<Machine>,
    /// Paused, deferred, scheduled or waiting for a person: somebody chose this wait, so it is no stall.
    pub held: bool,
    /// When this pool's part of the running upgrade began; `None` until it is its turn.
    pub began: Option<Time>,
    pub object: Option<ObjectRef>,
}

impl Pool {
    pub fn has(&self, code: &Code) -> bool {
        self.reasons.iter().any(|reason| reason.is(code))
    }

    /// The number of machines that will be done in the end: a surge does not count.
    pub fn size(&self) -> Option<u32> {
        self.desired.or(self.total)
    }

    /// Machines still to go. An incomplete pool has at least one, such as a last old machine that drains.
    pub fn left(&self) -> Option<u32> {
        let left = self.size()?.saturating_sub(self.updated?);
        Some(if self.complete == Some(false) { left.max(1) } else { left })
    }
}

/// What a machine is doing in an upgrade, in words that fit every platform. The blocking ones sort first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Activity {
    Failed,
    Blocked,
    NotReady,
    Draining,
    /// Provisioning, rebooting or updating in place.
    Joining,
    Waiting,
    #[default]
    Unknown,
    Done,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    pub name: Text,
    pub version: Option<Text>,
    pub updated: Option<bool>,
    /// The platform's own word.
    pub phase: Option<Text>,
    pub activity: Activity,
    /// When the activity began, by the objects' own times. For `Done`, when the machine became done.
    pub since: Option<Time>,
    pub message: Option<Text>,
}
