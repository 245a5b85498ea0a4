//! Predicts the API server's answer to an eviction, so that none ever has to be sent.

use super::objects::{Budget, Pod};

/// The server refuses evictions while a budget has more unconfirmed ones than this.
const MAX_DISRUPTED_PODS: usize = 2000;

/// Why the server would refuse to evict a pod.
#[derive(Debug, PartialEq)]
pub enum Refusal<'a> {
    /// Two or more budgets select the pod. The server answers 500, whatever they allow.
    Overlap(Vec<&'a Budget>),
    /// The budget's controller has not seen its spec yet. The server answers 429.
    Unobserved(&'a Budget),
    /// The budget's status is negative or overfull. The server answers 403.
    Invalid(&'a Budget),
    /// The budget allows no disruption. The server answers 429.
    Exhausted(&'a Budget),
}

/// Returns why the server would refuse to evict `pod`, or `None` if it would evict it. The checks are in the server's
/// own order. `budgets` may include those of other namespaces.
pub fn refusal<'a>(pod: &Pod, budgets: impl IntoIterator<Item = &'a Budget>) -> Option<Refusal<'a>> {
    if pod.is_finished() || pod.phase == "Pending" || pod.metadata.is_deleting() {
        return None;
    }
    let selecting: Vec<_> = budgets.into_iter().filter(|budget| budget.selects(pod)).collect();
    let budget = match selecting[..] {
        [] => return None,
        [only] => only,
        _ => return Some(Refusal::Overlap(selecting)),
    };
    let status = &budget.status;
    let has_enough = status.current_healthy >= status.desired_healthy && status.desired_healthy > 0;
    if !pod.is_ready && (budget.spec.unhealthy_pod_eviction_policy == "AlwaysAllow" || has_enough) {
        None
    } else if budget.is_unobserved() {
        Some(Refusal::Unobserved(budget))
    } else if status.disruptions_allowed < 0 || status.disrupted_pods > MAX_DISRUPTED_PODS {
        Some(Refusal::Invalid(budget))
    } else if status.disruptions_allowed == 0 {
        Some(Refusal::Exhausted(budget))
    } else {
        None
    }
}
