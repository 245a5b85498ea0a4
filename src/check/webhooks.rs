//! Checks for admission webhooks that reject requests because nothing serves them.

use std::collections::BTreeMap;

use super::codes::WEBHOOK_DOWN;
use super::workload::{Workload, reference};
use super::{CheckResult, RuleResult};
use crate::model::{Level, Reason, Text};
use crate::platform::check_kinds::{
    AdmissionRule, ENDPOINT_SLICES, EndpointSlice, MUTATING_WEBHOOKS, SERVICE_NAME_LABEL, SERVICES, Service,
    ServiceRef, VALIDATING_WEBHOOKS, Webhook, WebhookConfiguration,
};
use crate::source::Scan;

/// A request that an upgrade cannot do without.
struct Request {
    group: &'static str,
    resource: &'static str,
    subresource: &'static str,
    operations: &'static [&'static str],
    scope: &'static str,
    /// What a dead webhook rejects.
    what: &'static str,
}

const POD: Request = Request {
    group: "",
    resource: "pods",
    subresource: "",
    operations: &["CREATE"],
    scope: "Namespaced",
    what: "new pods",
};
const NODE: Request =
    Request { resource: "nodes", operations: &["CREATE", "UPDATE"], scope: "Cluster", what: "Node writes", ..POD };
const ESSENTIAL: [Request; 5] = [
    POD,
    Request { subresource: "eviction", what: "evictions", ..POD },
    NODE,
    Request { subresource: "status", ..NODE },
    Request { group: "coordination.k8s.io", resource: "leases", scope: "Namespaced", what: "lease writes", ..NODE },
];

#[derive(Clone, Copy)]
enum Backend {
    Ready,
    /// The phrase says what is wrong with the Service.
    Down(&'static str),
    /// It is behind a URL or an `ExternalName` Service, which have no endpoints to look at.
    External,
}

pub async fn check(workload: Workload<'_>) -> CheckResult {
    let mut outcome = RuleResult::default();
    let mut backends = BTreeMap::new();
    for kind in [&VALIDATING_WEBHOOKS, &MUTATING_WEBHOOKS] {
        let configurations = workload.list::<WebhookConfiguration>(Scan::all(kind)).await.unwrap_or_else(|why| {
            outcome.add(Err(why));
            Vec::new()
        });
        for configuration in &configurations {
            for webhook in &configuration.webhooks {
                if webhook.failure_policy == "Ignore" || webhook.rules.is_empty() {
                    continue;
                }
                let mut found = Ok(Backend::External);
                if let Some(service) = &webhook.client_config.service {
                    let key = (service.namespace.clone(), service.name.clone());
                    found = match backends.get(&key).cloned() {
                        Some(known) => known,
                        None => backend(workload, service).await,
                    };
                    backends.insert(key, found.clone());
                }
                let about = |finding: Reason| finding.about(reference(kind, &configuration.metadata));
                outcome.add(found.and_then(|backend| Ok(webhook_down(webhook, backend)?.map(about))));
            }
        }
    }
    Ok(outcome)
}

async fn backend(workload: Workload<'_>, ServiceRef { namespace, name }: &ServiceRef) -> Result<Backend, Text> {
    let (by_label, by_name) = (format!("{SERVICE_NAME_LABEL}={name}"), format!("metadata.name={name}"));
    let scan = Scan { namespace, label_selector: &by_label, ..Scan::all(&ENDPOINT_SLICES) };
    let mut slices = workload.list::<EndpointSlice>(scan).await?;
    slices.retain(|slice| slice.metadata.labels.get(SERVICE_NAME_LABEL) == Some(name));
    if slices.iter().any(|slice| slice.has_ready_endpoint()) {
        return Ok(Backend::Ready);
    } else if !slices.is_empty() {
        return Ok(Backend::Down("has no ready endpoint"));
    } else if workload.is_files() {
        return Err(format!("the files hold no EndpointSlice of {namespace}/{name}").into());
    }
    let services = workload.list::<Service>(Scan { namespace, field_selector: &by_name, ..Scan::all(&SERVICES) }).await;
    Ok(match services.as_ref().map(|all| all.iter().find(|service| service.metadata.name == *name)) {
        Ok(Some(service)) if service.is_external() => Backend::External,
        Ok(Some(_)) => Backend::Down("has no endpoint"),
        Ok(None) => Backend::Down("does not exist"),
        // A deleted Service is far more common than an ExternalName, so the finding is worth the doubt.
        Err(_) => Backend::Down("has no endpoint (it could not be read, and may be an ExternalName)"),
    })
}

fn webhook_down(webhook: &Webhook, backend: Backend) -> Result<Option<Reason>, Text> {
    let name = &webhook.name;
    let rejected = ESSENTIAL.iter().find(|request| webhook.rules.iter().any(|rule| covers(rule, request)));
    let (problem, service) = match (backend, &webhook.client_config.service) {
        (Backend::Down(problem), Some(service)) => (problem, service),
        (Backend::External, _) if rejected.is_some() => {
            return Err(format!("webhook {name} is served outside the cluster's endpoints").into());
        }
        _ => return Ok(None),
    };
    let (level, what) = rejected.map_or((Level::Warning, "requests"), |request| (Level::Blocker, request.what));
    let is_narrowed = !(webhook.namespace_selector.is_empty()
        && webhook.object_selector.is_empty()
        && webhook.match_conditions.is_empty());
    let message = format!(
        "Service {}/{} {problem}, so webhook {name} rejects {what}{}",
        service.namespace,
        service.name,
        if is_narrowed { " that its selectors match" } else { "" }
    );
    let finding = WEBHOOK_DOWN.because(message).summarized(format!("dead webhook rejects {what}: {name}"));
    Ok(Some(Reason { level, ..finding }))
}

/// As in the API server, `*` covers no subresource, whereas `pods/*` covers pods themselves too.
fn covers(rule: &AdmissionRule, request: &Request) -> bool {
    let matches = |pattern: &str, value: &str| pattern == "*" || pattern == value;
    let is_resource = |pattern: &Text| {
        let (resource, subresource) = pattern.split_once('/').unwrap_or((pattern, ""));
        matches(resource, request.resource) && matches(subresource, request.subresource)
    };
    rule.api_groups.iter().any(|group| matches(group, request.group))
        && rule.operations.iter().any(|pattern| request.operations.iter().any(|operation| matches(pattern, operation)))
        && rule.resources.iter().any(is_resource)
        && (rule.scope.is_empty() || matches(&rule.scope, request.scope))
}
