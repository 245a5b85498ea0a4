//! Declares the Pod and the `PodDisruptionBudget`, each with only the fields that decide an eviction.

use serde::Deserialize;

use crate::model::{Condition, Conditions, Labels, Selector, Text, Time};
use crate::platform::identity;
use crate::platform::macros::{parts, resource};
use crate::store::{Key, Meta, Resource};

pub(super) const MIRROR: &str = "kubernetes.io/config.mirror";
pub(super) const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// Its containers are never decoded, so nothing of their environment is kept.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(from = "RawPod")]
pub struct Pod {
    api_version: Text,
    kind: Text,
    /// It has only the annotations that a drain reads, and no owners.
    pub metadata: Meta,
    pub controller: Option<Controller>,
    pub finalizers: Box<[Text]>,
    /// This is empty until the pod is scheduled.
    pub node_name: Text,
    pub phase: Text,
    pub is_ready: bool,
    pub started: Option<Time>,
    /// Why it does not run, such as `CrashLoopBackOff` or `Unschedulable`.
    pub problem: Option<Text>,
}

parts! {
    /// The workload that a pod belongs to.
    Controller { pub kind: Text, pub name: Text }
    RawPod { api_version: Text, kind: Text, metadata: RawMeta, spec: RawSpec, status: RawStatus }
    RawMeta {
        name: Text,
        namespace: Text,
        uid: Text,
        resource_version: Text,
        creation_timestamp: Option<Time>,
        deletion_timestamp: Option<Time>,
        labels: Labels,
        annotations: Labels,
        finalizers: Box<[Text]>,
        owner_references: Vec<RawOwner>,
    }
    RawOwner { kind: Text, name: Text, controller: bool }
    RawSpec { node_name: Text }
    RawStatus {
        phase: Text,
        start_time: Option<Time>,
        conditions: Conditions,
        init_container_statuses: Vec<RawContainer>,
        container_statuses: Vec<RawContainer>,
    }
    RawContainer { state: RawState }
    RawState { waiting: Option<RawWaiting> }
    RawWaiting { reason: Text }
}

impl From<RawPod> for Pod {
    fn from(RawPod { api_version, kind, metadata: meta, spec, status }: RawPod) -> Self {
        let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses);
        let waiting = containers.find_map(|container| container.state.waiting.as_ref()?.reason.non_empty());
        let unscheduled = status.conditions.get("PodScheduled").filter(|condition| condition.is_false());
        let problem = waiting.or(unscheduled.and_then(|condition| condition.reason.as_ref())).cloned();
        let owner = meta.owner_references.iter().find(|owner| owner.controller);
        let controller = owner.map(|owner| Controller::of(owner, &meta.labels));
        let annotations = meta.annotations.iter().filter(|(key, _)| [MIRROR, DO_NOT_DISRUPT].contains(&key.as_str()));
        let annotations = annotations.collect();
        Self {
            api_version,
            kind,
            metadata: Meta {
                name: meta.name,
                namespace: meta.namespace,
                uid: meta.uid,
                resource_version: meta.resource_version,
                creation_timestamp: meta.creation_timestamp,
                deletion_timestamp: meta.deletion_timestamp,
                labels: meta.labels,
                annotations,
                ..Meta::default()
            },
            controller,
            finalizers: meta.finalizers,
            node_name: spec.node_name,
            phase: status.phase,
            is_ready: status.conditions.is_true("Ready"),
            started: status.start_time,
            problem,
        }
    }
}

impl Controller {
    /// A Deployment names each `ReplicaSet` after itself and the hash that its pods carry as a label.
    fn of(owner: &RawOwner, labels: &Labels) -> Self {
        let hash = labels.get("pod-template-hash").filter(|_| owner.kind == "ReplicaSet");
        match hash.and_then(|hash| owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')) {
            Some(name) => Self { kind: "Deployment".into(), name: name.into() },
            None => Self { kind: owner.kind.clone(), name: owner.name.clone() },
        }
    }
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        self.phase == "Succeeded" || self.phase == "Failed"
    }

    /// Whether a budget counts it towards `currentHealthy`.
    pub fn is_healthy(&self) -> bool {
        self.is_ready && !self.metadata.is_deleting()
    }

    /// Whether every drain leaves it alone, because it would come back at once.
    pub fn stays_on_node(&self) -> bool {
        let is_of_daemon_set = self.controller.as_ref().is_some_and(|controller| controller.kind == "DaemonSet");
        self.metadata.annotations.has(MIRROR) || is_of_daemon_set && !self.is_finished()
    }
}

impl Resource for Pod {
    identity!();

    fn keys(&self) -> Vec<Key> {
        vec![Key::Local(node_key(&self.node_name)), Key::Local(self.metadata.namespace.clone())]
    }
}

/// The key of the pods on a Node. The other key of a pod is its namespace, which cannot contain `=`.
pub(super) fn node_key(node: &str) -> Text {
    format!("spec.nodeName={node}").into()
}

resource! {
    /// A `PodDisruptionBudget`. All budgets of a source have the empty key.
    Budget { pub spec: BudgetSpec, pub status: BudgetStatus },
    keys: |_| vec![Key::Local(Text::default())]
}

parts! {
    BudgetSpec {
        /// A missing selector matches no pod, and an empty one matches the whole namespace.
        pub selector: Option<Selector>,
        pub unhealthy_pod_eviction_policy: Text,
    }
    BudgetStatus {
        pub observed_generation: i64,
        pub disruptions_allowed: i32,
        pub current_healthy: i32,
        pub desired_healthy: i32,
        pub expected_pods: i32,
        /// How many evictions the budget's controller has yet to confirm.
        #[serde(deserialize_with = "count_entries")]
        pub disrupted_pods: usize,
        pub conditions: Conditions,
    }
}

impl Budget {
    pub fn selects(&self, pod: &Pod) -> bool {
        self.metadata.namespace == pod.metadata.namespace
            && self.spec.selector.as_ref().is_some_and(|selector| selector.matches(&pod.metadata.labels))
    }

    /// Whether its controller has yet to see the current spec.
    pub fn is_unobserved(&self) -> bool {
        self.status.observed_generation < self.metadata.generation
    }

    /// The condition that says since when, and why, it allows no disruption.
    pub fn refusal(&self) -> Option<&Condition> {
        self.status.conditions.get("DisruptionAllowed").filter(|condition| condition.is_false())
    }

    /// The error of a controller that cannot count the budget's pods. Nothing is allowed meanwhile.
    pub fn sync_failure(&self) -> Option<&Condition> {
        self.refusal().filter(|condition| condition.reason() == "SyncFailed")
    }
}

fn count_entries<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    Ok(std::collections::BTreeMap::<String, Option<Time>>::deserialize(deserializer)?.len())
}
