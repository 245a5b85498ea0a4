//! Asks a workload cluster for the few pods and the budgets that a drain depends on.

use std::path::Path;

use super::objects::{Budget, Pod, node_key};
use crate::model::Text;
use crate::store::{Answer, Kind, Need, Objects, Query, Read, Resource, SourceId};

pub static KINDS: &[&Kind] = &[&PODS, &BUDGETS];

pub static PODS: Kind = Kind { purpose: "the pod that holds a drain", ..on_demand::<Pod>("pods", "", "Pod", "pods") };

pub static BUDGETS: Kind = Kind {
    purpose: "the disruption budget that holds a drain",
    ..on_demand::<Budget>("poddisruptionbudgets", "policy", "PodDisruptionBudget", "poddisruptionbudgets")
};

const fn on_demand<R: Resource>(
    id: &'static str,
    group: &'static str,
    name: &'static str,
    plural: &'static str,
) -> Kind {
    Kind {
        need: Need::Detail,
        read: Read::OnDemand,
        in_all_namespaces: true,
        per_file: true,
        ..Kind::of::<R>(id, group, name, plural)
    }
}

/// The API of one workload cluster.
#[derive(Clone, Copy)]
pub struct Workload<'a> {
    pub objects: &'a Objects<'a>,
    pub source: SourceId,
    /// The folder of the cluster's files, since one source may hold several clusters. It is empty for a server.
    pub folder: &'a str,
}

impl<'a> Workload<'a> {
    pub fn pods_on(self, node: &str) -> Answer<'a, Pod> {
        self.ask(Query { field_selector: node_key(node), ..self.all(&PODS, "v1") })
    }

    pub fn budgets(self) -> Answer<'a, Budget> {
        self.ask(self.all(&BUDGETS, "policy/v1"))
    }

    /// Returns the pods that use up a budget. It returns none while they cannot be read.
    pub fn unhealthy_pods(self, budget: &Budget) -> Vec<&'a Pod> {
        let is_short = budget.status.current_healthy < budget.status.expected_pods;
        let Some(selector) = budget.spec.selector.as_ref().filter(|_| is_short) else { return Vec::new() };
        let (namespace, label_selector) = (budget.metadata.namespace.clone(), selector.to_string().into());
        let Answer::Listed(pods) = self.ask::<Pod>(Query { namespace, label_selector, ..self.all(&PODS, "v1") }) else {
            return Vec::new();
        };
        let pods = pods.into_iter().map(|found| found.resource);
        pods.filter(|pod| budget.selects(pod) && !pod.is_healthy() && !pod.is_finished()).collect()
    }

    fn all(self, kind: &'static Kind, api_version: &'static str) -> Query {
        let (namespace, label_selector, field_selector) = <(Text, Text, Text)>::default();
        Query { source: self.source, kind, api_version, namespace, label_selector, field_selector }
    }

    fn ask<R: Resource>(self, query: Query) -> Answer<'a, R> {
        let mut answer = self.objects.query::<R>(query);
        if let Answer::Listed(found) = &mut answer {
            found.retain(|object| Path::new(object.path.as_str()).starts_with(self.folder));
            // Several files of one dump may hold the same object, and a budget must not overlap with itself.
            found.dedup_by(|one, other| {
                (&one.meta().namespace, &one.meta().name) == (&other.meta().namespace, &other.meta().name)
            });
        }
        answer
    }
}
