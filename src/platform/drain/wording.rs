//! Words the reason for a pod that holds a drain.

use super::codes::{DRAIN_BLOCKED, DRAIN_HELD, DRAINING};
use super::eviction::Refusal;
use super::hold::Hold;
use super::objects::{Budget, Pod};
use crate::model::{Code, ObjectRef, Reason, Text};
use crate::platform::wording::pluralize;
use crate::store::Resource;

/// How many pods, budgets or finalizers a message names.
const MAX_NAMES: usize = 3;

/// A pod that a drain waits for.
pub struct HeldPod<'a> {
    pub pod: &'a Pod,
    pub hold: Hold<'a>,
    /// The pods that use up the budget, if one refuses.
    pub unhealthy: Vec<&'a Pod>,
    pub is_node_ready: bool,
}

struct Wording {
    code: &'static Code,
    summary: String,
    /// It follows the pod and its place in the message.
    why: String,
    advice: Option<&'static str>,
    object: ObjectRef,
}

impl HeldPod<'_> {
    /// `place` is a phrase such as `Node node-1, pool general`, and `source` serves the pod.
    pub fn reason(&self, place: &str, source: &Text) -> Reason {
        let Wording { code, summary, why, advice, object } = self.wording();
        let (meta, controller) = (&self.pod.metadata, self.pod.controller.as_ref());
        let owner = controller.map_or_else(|| "no owner".to_owned(), |it| format!("{} {}", it.kind, it.name));
        let message = format!("pod {}/{} ({owner}) {why} ({place})", meta.namespace, meta.name);
        let reason = code.because(message).summarized(summary).about_in(source, object);
        Reason { advice: advice.map_or_else(|| reason.advice.clone(), Text::new), ..reason }
    }

    fn wording(&self) -> Wording {
        let (pod, name) = (self.pod, &self.pod.metadata.name);
        let held = |summary, why: &str, advice| Wording {
            code: &DRAIN_HELD,
            summary,
            why: why.to_owned(),
            advice: Some(advice),
            object: pod.reference(),
        };
        match &self.hold {
            Hold::Refused(refusal) => self.refusal(refusal),
            Hold::Finalizers => held(
                format!("A finalizer holds pod {name}"),
                &format!("is deleted, but held by finalizer {}", names(pod.finalizers.iter())),
                "Repair the controller that owns the finalizer. Remove it by hand only if its cleanup is not needed.",
            ),
            Hold::Kubelet if self.is_node_ready => held(
                format!("Pod {name} does not stop"),
                "is past its grace period, and its kubelet has not stopped it",
                "Look at the pod's Events for a container or volume that cannot be stopped, and then at the kubelet.",
            ),
            Hold::Kubelet => held(
                format!("A Node that is down holds pod {name}"),
                "is past its grace period, and its Node is not ready to confirm that it stopped",
                "Bring the Node back, or make sure that the machine is off and then delete the pod by force.",
            ),
            Hold::DoNotDisrupt => held(
                format!("Pod {name} forbids its disruption"),
                "has the annotation karpenter.sh/do-not-disrupt",
                "Wait for the pod to finish, or ask its owner to remove the annotation.",
            ),
            Hold::WaitCompleted => held(
                format!("The drain waits for pod {name} to complete"),
                "has the label cluster.x-k8s.io/drain=wait-completed, so it is never evicted",
                "Wait for the pod to finish, or ask its owner to remove the label.",
            ),
            Hold::Terminating(deadline) => Wording {
                code: &DRAINING,
                summary: format!("Waiting for pod {name} to stop"),
                why: format!("is terminating, with a grace period until {deadline}"),
                advice: None,
                object: pod.reference(),
            },
        }
    }

    fn refusal(&self, refusal: &Refusal) -> Wording {
        let pod = &self.pod.metadata.name;
        let by = |budget: &Budget, why: &str, advice| Wording {
            code: &DRAIN_BLOCKED,
            summary: format!("Budget {} holds pod {pod}", budget.metadata.name),
            why: format!("is held by budget {}, {why}", budget.metadata.name),
            advice,
            object: budget.reference(),
        };
        let check_controller = Some("Check that kube-controller-manager runs, since it keeps the budget's status.");
        match refusal {
            Refusal::Overlap(budgets) => Wording {
                code: &DRAIN_BLOCKED,
                summary: format!("{} budgets overlap on pod {pod}", budgets.len()),
                why: format!(
                    "can never be evicted, because several budgets select it: {}",
                    names(budgets.iter().map(|budget| &budget.metadata.name))
                ),
                advice: Some("Delete or narrow budgets until only one selects the pod."),
                object: budgets.first().map(|budget| budget.reference()).unwrap_or_default(),
            },
            Refusal::Unobserved(budget) if budget.sync_failure().is_none() => {
                by(budget, "which its controller has not seen yet", check_controller)
            }
            Refusal::Invalid(budget) => by(budget, "whose status is not valid", check_controller),
            // A controller that cannot count the pods does not mark the spec as seen.
            Refusal::Exhausted(budget) | Refusal::Unobserved(budget) => {
                let (why, advice) = self.shortage(budget);
                by(budget, &why, advice)
            }
        }
    }

    /// Says why a budget allows nothing, and what to do if that is not the code's own advice.
    fn shortage(&self, budget: &Budget) -> (String, Option<&'static str>) {
        if let Some(failure) = budget.sync_failure() {
            let advice = "Give the budget a whole number as minAvailable, or its pods an owner that can be scaled.";
            return (format!("whose pods cannot be counted: {}", failure.message()), Some(advice));
        }
        let status = &budget.status;
        let needs = format!(
            "which needs {} and has {}",
            pluralize(status.desired_healthy, "healthy pod"),
            status.current_healthy
        );
        let unhealthy = self.unhealthy.iter().map(|pod| {
            let name = &pod.metadata.name;
            match &pod.problem {
                _ if pod.metadata.is_deleting() => format!("{name} is terminating"),
                Some(problem) => format!("{name} is not ready: {problem}"),
                None => format!("{name} is not ready"),
            }
        });
        let never_allows = status.desired_healthy >= status.expected_pods;
        match (self.unhealthy.is_empty(), never_allows) {
            (true, true) => (format!("{needs}, so it never allows an eviction"), None),
            (true, false) => (needs, None),
            (false, _) => (
                format!("{needs}; {}", names(unhealthy)),
                (!never_allows)
                    .then_some("Repair the unhealthy pods, or ask the workload's owner for a looser budget."),
            ),
        }
    }
}

/// Returns a list such as `a, b, c and 4 more`.
fn names(all: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = all.len().saturating_sub(MAX_NAMES);
    let named = all.take(MAX_NAMES).map(|name| name.to_string()).collect::<Vec<_>>().join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}
