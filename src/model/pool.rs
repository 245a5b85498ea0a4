//! Pools and their machines.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Code, ObjectRef, Reason, Text, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    ControlPlane,
    #[default]
    Worker,
}

/// A field is `None` if its value cannot be known.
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
    /// Shared with earlier verdicts while no machine of the pool changes.
    pub machines: Arc<[Machine]>,
    /// The pool is paused, deferred, scheduled or waits for a person. Such a wait is never a stall.
    pub held: bool,
    /// When this pool's part of the running upgrade began. It is `None` until then.
    pub began: Option<Time>,
    pub object: Option<ObjectRef>,
}

impl Pool {
    pub fn has(&self, code: &Code) -> bool {
        self.reasons.iter().any(|reason| reason.is(code))
    }

    /// The number of machines that the pool should end up with. Surge machines do not count.
    pub fn size(&self) -> Option<u32> {
        self.desired.or(self.total)
    }

    /// The number of machines left. An incomplete pool has at least one, such as a last old machine that is draining.
    pub fn left(&self) -> Option<u32> {
        let left = self.size()?.saturating_sub(self.updated?);
        Some(if self.complete == Some(false) { left.max(1) } else { left })
    }
}

/// What a machine is doing in an upgrade, on any platform. Activities that block it sort first.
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Machine {
    pub name: Text,
    pub version: Option<Text>,
    pub updated: Option<bool>,
    /// The phase as the platform names it.
    pub phase: Option<Text>,
    pub activity: Activity,
    /// When the activity began, by the objects' own times. For `Done`, when the machine became done.
    pub since: Option<Time>,
    pub message: Option<Text>,
    pub node: Option<Text>,
    #[serde(rename = "providerID")]
    pub provider_id: Option<Text>,
    pub zone: Option<Text>,
}
