//! Checks for disruption budgets that would refuse a drain's evictions.

use std::collections::BTreeMap;

use futures::StreamExt;

use super::codes::{BUDGET_EXHAUSTED, BUDGET_NEVER, BUDGET_OVERLAP, BUDGET_STALE};
use super::workload::{Workload, reference};
use super::{CheckResult, RuleResult};
use crate::model::{Level, Reason, Text, Time};
use crate::platform::drain::eviction::{self, Refusal};
use crate::platform::drain::objects::{Budget, Pod};
use crate::platform::drain::{BUDGETS, PODS};
use crate::source::Scan;

/// How many namespaces of one cluster are read at a time.
const MAX_NAMESPACES: usize = 4;
const MAX_NAMED_PODS: usize = 3;
/// An owner of any other kind is taken to be an operator's custom resource.
const BUILT_IN_OWNERS: [&str; 7] =
    ["ConfigMap", "DaemonSet", "Deployment", "Job", "ReplicaSet", "ReplicationController", "StatefulSet"];

/// All that is kept of the pods that one budget selects.
#[derive(Clone, Default)]
struct Pods {
    selected: usize,
    /// The pods of daemon sets and mirror pods, which no drain evicts.
    staying: usize,
    /// Another budget, and a pod that both select.
    overlap: Option<(Text, Text)>,
    unhealthy: usize,
    /// The first few of them, each with its problem.
    named: Vec<String>,
}

pub async fn check(workload: Workload<'_>, now: Time) -> CheckResult {
    let budgets = workload.list::<Budget>(Scan::all(&BUDGETS)).await?;
    let mut namespaces: BTreeMap<&str, Vec<&Budget>> = BTreeMap::new();
    for budget in budgets.iter().filter(|budget| budget.spec.selector.is_some()) {
        namespaces.entry(&budget.metadata.namespace).or_default().push(budget);
    }
    let reads: Vec<_> = namespaces.iter().map(|(namespace, budgets)| read_pods(workload, namespace, budgets)).collect();
    let reads: Vec<_> = futures::stream::iter(reads).buffered(MAX_NAMESPACES).collect().await;
    let mut outcome = RuleResult::default();
    for (budgets, pods) in namespaces.values().zip(reads) {
        // The status is enough for every rule but the one about overlaps.
        let pods = pods.unwrap_or_else(|why| {
            if budgets.len() > 1 {
                outcome.add(Err(format!("overlaps: {why}").into()));
            }
            vec![Pods::default(); budgets.len()]
        });
        for (budget, pods) in budgets.iter().zip(&pods) {
            let about = |finding: Reason| finding.about(reference(&BUDGETS, &budget.metadata));
            outcome.add(first_finding(budget, pods, now).map(|finding| finding.map(about)));
        }
    }
    Ok(outcome)
}

/// Reads a namespace's pods only if they can change or explain a finding, and keeps none of them.
async fn read_pods(workload: Workload<'_>, namespace: &str, budgets: &[&Budget]) -> Result<Vec<Pods>, Text> {
    let mut all = vec![Pods::default(); budgets.len()];
    let needs_health = budgets.iter().any(|budget| allows_nothing(budget));
    if budgets.len() == 1 && !needs_health {
        return Ok(all);
    }
    let field_selector =
        if needs_health { "status.phase!=Succeeded,status.phase!=Failed" } else { "status.phase=Running" };
    let scan = Scan { namespace, field_selector, metadata_only: !needs_health, ..Scan::all(&PODS) };
    let each = workload.each::<Pod>(scan, |pod| {
        for (budget, pods) in budgets.iter().zip(&mut all) {
            if budget.selects(&pod) && !pod.is_finished() {
                pods.add(&pod, budget, budgets);
            }
        }
    });
    each.await?;
    Ok(all)
}

impl Pods {
    fn add(&mut self, pod: &Pod, budget: &Budget, neighbours: &[&Budget]) {
        let name = &pod.metadata.name;
        self.selected += 1;
        if pod.stays_on_node() {
            self.staying += 1;
        } else if self.overlap.is_none()
            && let Some(Refusal::Overlap(all)) = eviction::refusal(pod, neighbours.iter().copied())
        {
            let other = all.iter().map(|other| &other.metadata.name).find(|other| **other != budget.metadata.name);
            self.overlap = other.map(|other| (other.clone(), name.clone()));
        }
        if !pod.is_healthy() {
            self.unhealthy += 1;
            if self.named.len() < MAX_NAMED_PODS {
                self.named.push(pod.problem.as_ref().map_or_else(|| name.to_string(), |why| format!("{name} ({why})")));
            }
        }
    }
}

fn allows_nothing(budget: &Budget) -> bool {
    let status = &budget.status;
    status.disruptions_allowed <= 0 && (status.expected_pods > 0 || status.current_healthy > 0)
}

fn title(budget: &Budget) -> String {
    format!("{}/{}", budget.metadata.namespace, budget.metadata.name)
}

fn first_finding(budget: &Budget, pods: &Pods, now: Time) -> Result<Option<Reason>, Text> {
    if pods.selected > 0 && pods.staying == pods.selected {
        return Ok(None);
    }
    let finding = overlap(budget, pods).or_else(|| stale(budget, now)).or_else(|| never(budget));
    let finding = finding.or_else(|| exhausted(budget, pods));
    // The budget is new, or is a manifest that no server has stored.
    if finding.is_none() && (budget.is_unobserved() || budget.status.observed_generation == 0) {
        return Err(format!("budget {} has no current status", title(budget)).into());
    }
    Ok(finding)
}

fn overlap(budget: &Budget, pods: &Pods) -> Option<Reason> {
    let (other, pod) = pods.overlap.as_ref()?;
    let message = format!("it and budget {other} both select pod {pod}, which can therefore never be evicted");
    Some(BUDGET_OVERLAP.because(message).summarized(format!("overlapping budgets: {} and {other}", title(budget))))
}

/// An object does not say when its spec last changed, so only a new budget gets time to be processed.
fn stale(budget: &Budget, now: Time) -> Option<Reason> {
    let meta = &budget.metadata;
    let is_new = meta.creation_timestamp.is_some_and(|created| now < created + Reason::ROUTINE_REFUSAL);
    let message = match budget.sync_failure() {
        Some(failure) => format!("its controller fails to count its pods: {}", failure.message()),
        None if budget.is_unobserved() && !is_new => {
            format!("its controller has not seen generation {}", meta.generation)
        }
        None => return None,
    };
    Some(BUDGET_STALE.because(message).summarized(format!("stale budget refuses evictions: {}", title(budget))))
}

fn never(budget: &Budget) -> Option<Reason> {
    let (desired, expected) = (budget.status.desired_healthy, budget.status.expected_pods);
    if !allows_nothing(budget) || desired < expected {
        return None;
    }
    let message = match expected {
        0 => "its pods have no owner whose scale it could count from".to_owned(),
        _ => format!("it needs {desired} of {expected} pods to stay healthy"),
    };
    let operator = budget.metadata.owner_references.iter().find(|owner| !BUILT_IN_OWNERS.contains(&&*owner.kind));
    let finding = match operator {
        None => BUDGET_NEVER.because(message),
        Some(owner) => Reason {
            level: Level::Warning,
            advice: "Check that the operator moves its pods when a Node is cordoned, and has a second instance to use."
                .into(),
            ..BUDGET_NEVER.because(format!("{message}; {}/{} owns it", owner.kind, owner.name))
        },
    };
    Some(finding.summarized(format!("budget never allows an eviction: {}", title(budget))))
}

fn exhausted(budget: &Budget, pods: &Pods) -> Option<Reason> {
    let status = allows_nothing(budget).then_some(&budget.status)?;
    let names = match (pods.named.join(", "), pods.unhealthy - pods.named.len()) {
        (named, _) if named.is_empty() => named,
        (named, 0) => format!("; not ready: {named}"),
        (named, more) => format!("; not ready: {named} and {more} more"),
    };
    let (healthy, expected, desired) = (status.current_healthy, status.expected_pods, status.desired_healthy);
    let finding =
        BUDGET_EXHAUSTED.because(format!("{healthy} of {expected} pods are healthy, and it needs {desired}{names}"));
    Some(finding.summarized(format!("unhealthy pods use up budget {}", title(budget))))
}
