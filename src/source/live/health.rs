//! Sums up how a source's shelves are doing, as the state that the user sees.

use super::plan::Target;
use crate::model::{SourceState, Text};
use crate::platform::ALL;
use crate::store::Need;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Phase {
    Listing,
    /// A failure that may pass; another list follows.
    Behind(Text),
    Current,
    /// Kept current by lists, since it cannot be watched.
    Polled(Text),
    Hidden {
        why: Text,
        is_forbidden: bool,
    },
}

impl Phase {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Listing | Self::Behind(_))
    }

    fn why(&self) -> Option<&Text> {
        match self {
            Self::Listing | Self::Current => None,
            Self::Behind(why) | Self::Polled(why) | Self::Hidden { why, .. } => Some(why),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Standing {
    pub target: Target,
    pub phase: Phase,
    /// The latest `resourceVersion`; `None` until it was first listed.
    pub version: Option<String>,
    /// It is read in the context's namespace, since all of them are forbidden.
    pub is_narrowed: bool,
}

impl Standing {
    fn is_root(&self) -> bool {
        self.target.list_key.kind.need == Need::Root
    }

    fn is_hidden(&self) -> bool {
        matches!(self.phase, Phase::Hidden { .. })
    }

    /// A platform with two kinds of root can tell a cluster from either, and many users may read only one.
    fn stands_in_for(&self, other: &Self) -> bool {
        let kinds = [self.target.list_key.kind, other.target.list_key.kind];
        let was_never_allowed =
            other.version.is_none() && matches!(other.phase, Phase::Hidden { is_forbidden: true, .. });
        let is_of_one_platform = ALL.iter().any(|platform| kinds.iter().all(|kind| platform.kinds().contains(kind)));
        other.is_root() && was_never_allowed && !self.is_hidden() && kinds[0] != kinds[1] && is_of_one_platform
    }

    /// Its clusters can be in any namespace.
    fn is_wide(&self) -> bool {
        self.target.list_key.namespace.is_empty() && self.target.served.as_ref().is_some_and(|served| served.namespaced)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    pub state: SourceState,
    pub partial: bool,
    pub message: Option<Text>,
    pub warnings: Vec<Text>,
}

/// `waiting` is the state to stay in until every shelf has been tried once since the server was reached.
pub fn judge(lists: &[&Standing], waiting: Option<SourceState>) -> Health {
    let essential = || lists.iter().filter(|list_key| list_key.target.is_essential());
    let roots = || lists.iter().filter(|list_key| list_key.is_root());
    let behind = essential().find(|list_key| list_key.phase.is_pending() && list_key.version.is_some());
    let is_blind = roots().count() > 0 && roots().all(|root| root.is_hidden());
    let is_forbidden = |root: &&Standing| matches!(root.phase, Phase::Hidden { is_forbidden: true, .. });
    let state = match waiting {
        Some(state) => state,
        None if is_blind && roots().all(is_forbidden) => SourceState::Forbidden,
        None if is_blind && roots().all(|root| root.version.is_none()) => SourceState::Unreachable,
        None if is_blind || behind.is_some() => SourceState::Stale,
        None => SourceState::Live,
    };

    // A kind that is read in one namespace says nothing about clusters in the others.
    let has_wide_root = roots().any(|root| root.is_wide() && !root.is_hidden());
    let is_too_narrow = |list_key: &&Standing| list_key.is_narrowed && !list_key.is_root() && has_wide_root;
    let is_missed = |list_key: &&Standing| list_key.is_hidden() && !roots().any(|root| root.stands_in_for(list_key));
    let is_lacking =
        |list_key: &&Standing| is_missed(list_key) || list_key.phase.is_pending() || is_too_narrow(list_key);
    let remark = |list_key: &&Standing| {
        let narrowed = || format!("only {} may be listed", list_key.target.title()).into();
        list_key
            .phase
            .why()
            .cloned()
            .or_else(|| (list_key.is_narrowed && (list_key.is_root() || has_wide_root)).then(narrowed))
    };
    let mut by_weight = (essential().filter(|list_key| list_key.is_hidden()))
        .chain(essential().filter(|list_key| list_key.phase.is_pending()))
        .chain(essential());
    Health {
        state,
        partial: essential().any(|list_key| if waiting.is_some() { is_missed(list_key) } else { is_lacking(list_key) }),
        message: by_weight.find_map(remark),
        warnings: lists.iter().filter_map(remark).collect(),
    }
}

#[cfg(test)]
mod tests;
