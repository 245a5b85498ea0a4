//! Declares the objects of a workload cluster that only `check` reads. No source watches them.

use serde_json::json;

use super::macros::{parts, resource};
use super::world::World;
use crate::model::{Selector, Text, Time};
use crate::store::{Key, Kind, Need, Read, Resource};

const ADMISSION: &str = "admissionregistration.k8s.io";
pub const SERVICE_NAME_LABEL: &str = "kubernetes.io/service-name";

/// The kinds that are kept when files are read, in addition to the platforms' own.
pub static KINDS: &[&Kind] = &[&VALIDATING_WEBHOOKS, &MUTATING_WEBHOOKS, &ENDPOINT_SLICES, &REQUEST_COUNTS];

/// What `check` needs the right to read, besides Nodes, pods and budgets.
pub static READ_BY_CHECK: &[&Kind] =
    &[&VALIDATING_WEBHOOKS, &MUTATING_WEBHOOKS, &ENDPOINT_SLICES, &SERVICES, &REQUEST_COUNTS, &METRICS];

pub static VALIDATING_WEBHOOKS: Kind = kind::<WebhookConfiguration>(
    ADMISSION,
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    WEBHOOKS,
);
pub static MUTATING_WEBHOOKS: Kind =
    kind::<WebhookConfiguration>(ADMISSION, "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", WEBHOOKS);
pub static ENDPOINT_SLICES: Kind =
    kind::<EndpointSlice>("discovery.k8s.io", "EndpointSlice", "endpointslices", WEBHOOKS);
pub static SERVICES: Kind = kind::<Service>("", "Service", "services", WEBHOOKS);
pub static REQUEST_COUNTS: Kind =
    kind::<RequestCount>("apiserver.openshift.io", "APIRequestCount", "apirequestcounts", REMOVED_APIS);
/// The API server's metrics are no resource. This describes the right to read them.
pub static METRICS: Kind = Kind { read: Read::Polled("/metrics"), ..kind::<Service>("", "", "/metrics", REMOVED_APIS) };

const WEBHOOKS: &str = "finding dead webhooks with `check`";
const REMOVED_APIS: &str = "finding removed APIs in use with `check`";

const fn kind<R: Resource>(
    group: &'static str,
    name: &'static str,
    plural: &'static str,
    purpose: &'static str,
) -> Kind {
    Kind { need: Need::Detail, read: Read::OnDemand, purpose, ..Kind::of::<R>(plural, group, name, plural) }
}

resource! {
    /// A validating or a mutating webhook configuration.
    WebhookConfiguration { pub webhooks: Vec<Webhook> },
    keys: |_| vec![Key::Path]
}

resource! {
    EndpointSlice { endpoints: Option<Vec<Endpoint>> },
    keys: |_| vec![Key::Path]
}

resource! {
    Service { spec: ServiceSpec },
    keys: |_| vec![Key::Path]
}

resource! {
    /// OpenShift's count of the requests to one API. Its name is `RESOURCE.VERSION.GROUP`.
    RequestCount { pub status: RequestCountStatus },
    keys: |_| vec![Key::Path]
}

parts! {
    Webhook {
        pub name: Text,
        pub failure_policy: Text,
        pub client_config: ClientConfig,
        pub rules: Vec<AdmissionRule>,
        pub namespace_selector: Selector,
        pub object_selector: Selector,
        pub match_conditions: Vec<MatchCondition>,
    }
    /// The `url` is not decoded, since it may hold a secret.
    ClientConfig { pub service: Option<ServiceRef> }
    ServiceRef { pub namespace: Text, pub name: Text }
    MatchCondition {}
    AdmissionRule {
        pub api_groups: Vec<Text>,
        pub operations: Vec<Text>,
        pub resources: Vec<Text>,
        pub scope: Text,
    }
    Endpoint { conditions: EndpointConditions }
    EndpointConditions { ready: Option<bool> }
    ServiceSpec { external_name: Text }
    RequestCountStatus { pub removed_in_release: Text, pub request_count: u64, last24h: Vec<HourlyRequests> }
    HourlyRequests { by_node: Option<Vec<NodeRequests>> }
    NodeRequests { by_user: Option<Vec<UserRequests>> }
    UserRequests { pub username: Text, pub request_count: u64 }
}

impl EndpointSlice {
    /// An endpoint without the condition counts as ready, as it does for the API server.
    pub fn has_ready_endpoint(&self) -> bool {
        self.endpoints.iter().flatten().any(|endpoint| endpoint.conditions.ready != Some(false))
    }
}

impl Service {
    pub fn is_external(&self) -> bool {
        !self.spec.external_name.is_empty()
    }
}

impl RequestCountStatus {
    /// Returns the busiest users of each hour on each API server.
    pub fn users(&self) -> impl Iterator<Item = &UserRequests> {
        let nodes = self.last24h.iter().flat_map(|hour| hour.by_node.iter().flatten());
        nodes.flat_map(|node| node.by_user.iter().flatten())
    }
}

/// Gives two of the demo's clusters something for `check` to find.
pub fn demo(world: &mut World, now: Time) {
    for (source, namespace, name, healthy, desired) in
        [("ocp-tools", "ci", "artifact-cache", 1, 1), ("ocp-payments", "billing", "invoices", 2, 2)]
    {
        let expected = if desired == 1 { 1 } else { 3 };
        let budget = json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": {"namespace": namespace, "name": name, "creationTimestamp": now},
            "spec": {"minAvailable": desired, "selector": {"matchLabels": {"app": name}}},
            "status": {
                "observedGeneration": 1, "disruptionsAllowed": 0,
                "expectedPods": expected, "currentHealthy": healthy, "desiredHealthy": desired,
            },
        });
        world.put(source, budget);
        for index in 0..expected {
            let owner = json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "controller": true});
            let ready = json!({"type": "Ready", "status": if index < healthy { "True" } else { "False" }});
            let pod = json!({
                "apiVersion": "v1",
                "kind": "Pod",
                "metadata": {
                    "namespace": namespace, "name": format!("{name}-{index}"),
                    "labels": {"app": name}, "ownerReferences": [owner],
                },
                "spec": {"nodeName": "storage-00"},
                "status": {"phase": "Running", "conditions": [ready]},
            });
            world.put(source, pod);
        }
    }
    let webhook = json!({
        "name": "verify.images.example.com",
        "clientConfig": {"service": {"namespace": "policy", "name": "image-policy"}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let configuration = json!({
        "apiVersion": format!("{ADMISSION}/v1"),
        "kind": VALIDATING_WEBHOOKS.name,
        "metadata": {"name": "image-policy"},
        "webhooks": [webhook],
    });
    world.put("ocp-tools", configuration);
}
