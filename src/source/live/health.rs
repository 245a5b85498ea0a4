//! Summarizes the status of a source's lists as the state that the user sees.

use super::plan::WatchTarget;
use crate::model::{SourceState, Text};
use crate::platform::ALL;
use crate::store::{Event, ListError, Need, Read};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Listing,
    /// A request failed for this reason, which may be temporary. The resource will be listed again.
    Retrying(Text),
    Current,
    /// The resource cannot be watched for this reason, so it is listed repeatedly.
    Polling(Text),
    Failed(ListError),
}

impl Phase {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Listing | Self::Retrying(_))
    }
}

#[derive(Clone, Debug)]
pub struct ListStatus {
    pub target: WatchTarget,
    pub phase: Phase,
    pub watcher_id: Option<u64>,
    /// The latest `resourceVersion`, or `None` until the first list is complete.
    pub version: Option<String>,
    /// Whether it is read in the context's namespace because listing in all namespaces is forbidden.
    pub is_fallback: bool,
    /// Whether the server answered that it has no such resource.
    pub is_not_found: bool,
    /// Whether it has ever had an object that a rule reads.
    pub had_objects: bool,
}

impl ListStatus {
    pub fn new(target: WatchTarget, is_fallback: bool) -> Self {
        let phase = Phase::Listing;
        Self { target, phase, watcher_id: None, version: None, is_fallback, is_not_found: false, had_objects: false }
    }

    /// Sets the phase. If the new phase is `Failed`, this returns the event that reports the failure to the store.
    pub fn set_phase(&mut self, phase: Phase) -> Option<Event> {
        let event = match &phase {
            // Only a successful list ends a failure.
            Phase::Retrying(_) if self.has_failed() => return None,
            Phase::Failed(error) => Some(Event::ListFailed(self.target.key.clone(), error.clone())),
            _ => None,
        };
        self.phase = phase;
        event
    }

    fn is_root(&self) -> bool {
        self.target.key.kind.need == Need::Root
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.phase, Phase::Failed(_))
    }

    fn is_forbidden(&self) -> bool {
        matches!(self.phase, Phase::Failed(ListError { forbidden: true, .. }))
    }

    /// Whether this root list makes up for `other` being forbidden. A platform with two root kinds can find a cluster
    /// through either, and many users are allowed to read only one of them.
    fn substitutes_for(&self, other: &Self) -> bool {
        let kinds = [self.target.key.kind, other.target.key.kind];
        let was_never_allowed = other.version.is_none() && other.is_forbidden();
        let is_same_platform = ALL.iter().any(|platform| kinds.iter().all(|kind| platform.kinds().contains(kind)));
        other.is_root() && was_never_allowed && !self.has_failed() && kinds[0] != kinds[1] && is_same_platform
    }

    fn spans_namespaces(&self) -> bool {
        self.target.key.namespace.is_empty() && self.target.resource.as_ref().is_some_and(|it| it.namespaced)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub state: SourceState,
    pub partial: bool,
    pub message: Option<Text>,
    pub warnings: Vec<Text>,
}

/// Returns the health of a source. Until every list has been tried once since connecting, the caller passes an
/// `initial_state`, which is reported instead of the state that the lists would give.
pub fn summarize(lists: &[ListStatus], initial_state: Option<SourceState>) -> Health {
    let essential = || lists.iter().filter(|list| list.target.is_essential());
    let roots = || lists.iter().filter(|list| list.is_root());
    let is_relisting = essential().any(|list| list.phase.is_pending() && list.version.is_some());
    let all_roots_failed = roots().count() > 0 && roots().all(ListStatus::has_failed);
    let state = match initial_state {
        Some(state) => state,
        None if all_roots_failed && roots().all(ListStatus::is_forbidden) => SourceState::Forbidden,
        None if all_roots_failed && roots().all(|root| root.version.is_none()) => SourceState::Unreachable,
        None if all_roots_failed || is_relisting => SourceState::Stale,
        None => SourceState::Live,
    };

    // A kind that is read in one namespace says nothing about the clusters in other namespaces.
    let roots_span_namespaces = roots().any(|root| root.spans_namespaces() && !root.has_failed());
    let is_too_narrow = |list: &ListStatus| list.is_fallback && !list.is_root() && roots_span_namespaces;
    let is_unreadable = |list: &ListStatus| list.has_failed() && !roots().any(|root| root.substitutes_for(list));
    let is_incomplete = |list: &ListStatus| initial_state.is_none() && (list.phase.is_pending() || is_too_narrow(list));
    let warning = |list: &ListStatus| match &list.phase {
        // If a cluster needs the polled object, its own reasons report that the object is missing.
        _ if list.is_forbidden() && matches!(list.target.key.kind.read, Read::Polled(_)) => None,
        Phase::Retrying(why) | Phase::Polling(why) | Phase::Failed(ListError { why, .. }) => Some(why.clone()),
        _ if list.is_fallback && (list.is_root() || roots_span_namespaces) => {
            Some(format!("only {} may be listed", list.target.title()).into())
        }
        _ => None,
    };
    let (failed, pending) = (essential().filter(|it| it.has_failed()), essential().filter(|it| it.phase.is_pending()));
    Health {
        state,
        partial: essential().any(|list| is_unreadable(list) || is_incomplete(list)),
        message: failed.chain(pending).chain(essential()).find_map(warning),
        warnings: lists.iter().filter_map(warning).collect(),
    }
}

#[cfg(test)]
mod tests;
