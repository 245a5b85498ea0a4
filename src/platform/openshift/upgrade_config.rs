//! Declares the managed-upgrade-operator's objects: the UpgradeConfig with its steps, and the operator's settings.

use chrono::TimeDelta;
use serde::{Deserialize, Deserializer};

use super::objects::cluster_key_if;
use crate::model::{Condition, Step, Text, Time};
use crate::platform::macros::{parts, resource};
use crate::store::Key;

/// The operator ignores an UpgradeConfig with any other name.
pub const MANAGED_NAME: &str = "managed-upgrade-config";
pub const CONFIG_MAP_NAME: &str = "managed-upgrade-operator-config";

pub const COMMENCED: &str = "UpgradeCommenced";
pub const CONTROL_PLANE_UPGRADED: &str = "ControlPlaneUpgraded";
pub const WORKERS_UPGRADED: &str = "WorkerNodesUpgraded";
/// The steps of a managed upgrade, in the order in which they run.
pub const STEPS: [&str; 16] = [
    "StartedNotificationSent",
    "IsClusterUpgradable",
    "ClusterHealthyBeforeUpgrade",
    "ExternalDependenciesAvailable",
    "ComputeCapacityReserved",
    "ControlPlaneMaintenanceWindowCreated",
    COMMENCED,
    CONTROL_PLANE_UPGRADED,
    "ControlPlaneMaintenanceWindowRemoved",
    "WorkersMaintenanceWindowCreated",
    WORKERS_UPGRADED,
    "ComputeCapacityRemoved",
    "WorkersMaintenanceWindowRemoved",
    "ClusterHealthyAfterUpgrade",
    "PostUpgradeTasksCompleted",
    "CompletedNotificationSent",
];
const NOT_ON_ARO: [&str; 2] = ["IsClusterUpgradable", "PostUpgradeTasksCompleted"];

resource!(UpgradeConfig { pub spec: Spec, pub status: Status }, keys: |_| vec![Key::Cluster]);

resource!(ConfigMap { data: Data }, keys: |it| cluster_key_if(it.metadata.name == CONFIG_MAP_NAME));

parts! {
    Spec {
        #[serde(rename = "type")]
        pub upgrade_type: Text,
        pub desired: Desired,
        /// This is text, because the API server does not validate it.
        pub upgrade_at: Text,
        #[serde(rename = "PDBForceDrainTimeout")]
        pub drain_timeout: Option<i64>,
        pub capacity_reservation: bool,
    }
    Desired { pub version: Text, pub channel: Text, pub image: Text }
    Status { pub history: Vec<Attempt> }
    /// The upgrade to one version.
    Attempt {
        pub version: Text,
        pub preceding_version: Text,
        pub phase: Text,
        /// The newest condition comes first.
        pub conditions: Vec<StepCondition>,
        pub start_time: Option<Time>,
        pub complete_time: Option<Time>,
        pub worker_start_time: Option<Time>,
        pub worker_complete_time: Option<Time>,
    }
    StepCondition {
        #[serde(flatten)]
        pub condition: Condition,
        pub start_time: Option<Time>,
        pub complete_time: Option<Time>,
    }
    Data {
        #[serde(rename = "config.yaml", deserialize_with = "settings")]
        settings: Option<Settings>,
    }
    Settings { config_manager: Option<Manager>, upgrade_window: Option<Window> }
    Manager { source: Text, local_config_name: Text }
    /// The limits are in minutes, and 0 disables a limit.
    Window { time_out: i64, delay_trigger: i64 }
}

/// Returns `None` for text that the operator could not parse either.
fn settings<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Settings>, D::Error> {
    let yaml = String::deserialize(deserializer)?;
    Ok(serde_saphyr::from_str::<Option<Settings>>(&yaml).ok().map(Option::unwrap_or_default))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The operator's phase is `New` or `Pending`.
    Waiting,
    Upgrading,
    Upgraded,
    Failed,
    Unknown,
}

impl UpgradeConfig {
    pub fn is_managed(&self) -> bool {
        self.metadata.name == MANAGED_NAME
    }

    pub fn version(&self) -> Option<&Text> {
        self.spec.desired.version.non_empty()
    }

    /// Names the target for use in a message.
    pub fn version_label(&self) -> &str {
        self.version().map_or("the release image", Text::as_str)
    }

    /// Returns the history entry for the desired version, which is not always the first.
    pub fn attempt(&self) -> Option<&Attempt> {
        self.status.history.iter().find(|attempt| attempt.version == self.spec.desired.version)
    }

    pub fn phase(&self) -> Phase {
        match self.attempt().map_or("New", |attempt| &attempt.phase) {
            "New" | "Pending" => Phase::Waiting,
            "Upgrading" => Phase::Upgrading,
            "Upgraded" => Phase::Upgraded,
            "Failed" => Phase::Failed,
            _ => Phase::Unknown,
        }
    }

    pub fn started(&self) -> Option<Time> {
        self.attempt()?.start_time
    }

    /// Parses as strictly as Go, which accepts neither a space nor a lowercase `t` or `z`.
    pub fn upgrade_at(&self) -> Option<Time> {
        let text = &self.spec.upgrade_at;
        text.parse().ok().filter(|_| text.contains('T') && !text.ends_with('z'))
    }

    /// Returns the mistake that keeps the operator from ever starting the upgrade, if there is one.
    pub fn validation_error(&self) -> Option<String> {
        let Desired { version, channel, image } = &self.spec.desired;
        if self.upgrade_at().is_none() {
            return Some(format!("upgradeAt `{}` is not an RFC 3339 time", self.spec.upgrade_at));
        }
        let lacks_target = image.is_empty() && (version.is_empty() || channel.is_empty());
        lacks_target.then(|| "spec.desired needs an image, or both a version and a channel".into())
    }

    pub fn has_passed(&self, step: &str) -> bool {
        self.condition(step).is_some_and(|found| found.condition.is_true())
    }

    fn condition(&self, step: &str) -> Option<&StepCondition> {
        self.attempt()?.conditions.iter().find(|found| found.condition.kind == step)
    }

    /// Returns the steps of this upgrade type in order, followed by any that older operators named differently.
    fn step_names(&self) -> Vec<&str> {
        let mut names: Vec<&str> =
            STEPS.into_iter().filter(|step| self.spec.upgrade_type != "ARO" || !NOT_ON_ARO.contains(step)).collect();
        for stored in self.attempt().into_iter().flat_map(|attempt| attempt.conditions.iter().rev()) {
            if !names.contains(&stored.condition.kind.as_str()) {
                names.push(&stored.condition.kind);
            }
        }
        names
    }

    pub fn steps(&self) -> Vec<Step> {
        let step = |name: &str| {
            let found = self.condition(name);
            Step {
                kind: name.into(),
                status: found.map_or_else(|| "Unknown".into(), |found| found.condition.status.clone()),
                start: found.and_then(|found| found.start_time),
                complete: found.and_then(|found| found.complete_time),
            }
        };
        self.step_names().into_iter().map(step).collect()
    }

    /// Returns the conditions of the steps that were reached, in order.
    pub fn step_conditions(&self) -> impl Iterator<Item = &Condition> {
        self.step_names().into_iter().filter_map(|name| Some(&self.condition(name)?.condition))
    }

    pub fn current_step(&self) -> Option<&Condition> {
        self.step_conditions().find(|condition| condition.is_false())
    }

    /// Returns the cluster's version according to the operator's history.
    pub fn current_version(&self) -> Option<&Text> {
        let has_arrived = self.phase() == Phase::Upgraded || self.has_passed(CONTROL_PLANE_UPGRADED);
        let is_earlier = |other: &&Attempt| other.version != self.spec.desired.version && other.phase == "Upgraded";
        let preceding = || self.attempt()?.preceding_version.non_empty();
        let earlier = || self.status.history.iter().find(is_earlier)?.version.non_empty();
        self.version().filter(|_| has_arrived).or_else(preceding).or_else(earlier)
    }
}

impl ConfigMap {
    pub fn settings(&self) -> Option<&Settings> {
        self.data.settings.as_ref()
    }
}

impl Settings {
    /// The values from the operator's documentation, which are used if the ConfigMap cannot be read.
    pub const ASSUMED: &Self =
        &Self { config_manager: None, upgrade_window: Some(Window { time_out: 120, delay_trigger: 30 }) };

    /// Returns how long after its start an OSD upgrade fails if it has not commenced.
    pub fn time_out(&self) -> Option<TimeDelta> {
        minutes(self.upgrade_window.as_ref()?.time_out)
    }

    pub fn delay_trigger(&self) -> Option<TimeDelta> {
        minutes(self.upgrade_window.as_ref()?.delay_trigger)
    }

    /// Returns where the operator fetches the UpgradeConfig from, in uppercase. It is empty if there is no source.
    pub fn source(&self) -> String {
        self.config_manager.as_ref().map(|manager| manager.source.to_uppercase()).unwrap_or_default()
    }

    pub fn is_local_source(&self) -> bool {
        self.source() == "LOCAL" && self.config_manager.as_ref().is_some_and(|it| it.local_config_name == MANAGED_NAME)
    }
}

fn minutes(count: i64) -> Option<TimeDelta> {
    TimeDelta::try_minutes(count).filter(|_| count > 0)
}
