//! Decides whether a cluster is up to date. A platform cannot claim that state, and can only offer evidence for it.
//!
//! A cluster is *at rest* when no upgrade is running or requested. A *doubt* describes something that a rule asked for
//! and that could not be read.

use crate::model::{Cluster, Match, NOT_PROVEN, NOT_VISIBLE, Rank, Reason, State, Text, VERSION_UNKNOWN};

/// How many things that could not be read are named in one message.
const MAX_DOUBTS: usize = 3;

/// What a platform says about a cluster. The `state` of `cluster` is ignored, and set from `claim`.
#[derive(Debug)]
pub struct Assessment {
    pub cluster: Cluster,
    pub claim: Claim,
}

/// The states that a platform may claim. There is no `UpToDate`, so a rule that is forgotten yields `unknown`.
#[derive(Debug)]
pub enum Claim {
    Failed,
    Upgrading,
    Pending,
    Creating,
    Deleting,
    Hibernated,
    /// The cluster's reasons say why.
    Unknown,
    /// No upgrade is running, but one is scheduled. The evidence is about the version that runs now.
    Scheduled(Evidence),
    /// No upgrade is running or requested.
    AtRest(Evidence),
}

/// The evidence that a cluster at rest is done. It has no `Default`, so a platform must consider each field.
#[derive(Debug)]
pub struct Evidence {
    /// The version that the cluster is asked to run.
    pub target: Option<Text>,
    pub control_plane: Observed,
    pub pools: Vec<Observed>,
    /// Signs of unfinished work, such as a condition that reports a rollout whose objects are not in view.
    pub contrary: Vec<Reason>,
}

/// What is known of the control plane or of one pool.
///
/// This is not `Pool::complete`: a pool that is scaling is incomplete, and yet its upgrade is done.
#[derive(Debug)]
pub enum Observed {
    /// Something reports the version that `part`, such as `pool general`, runs.
    Runs {
        part: Text,
        reported: Text,
        wanted: Text,
        compare: Match,
    },
    /// It has no machines that could run an old version.
    Empty,
    /// The platform reports that it has rolled out the current spec.
    RunSucceeded,
    Unseen(Reason),
}

impl Claim {
    /// Returns the state before the evidence is checked. A platform uses it to decide which actions to offer.
    pub fn state(&self) -> State {
        match self {
            Self::Failed => State::Failed,
            Self::Upgrading => State::Upgrading,
            Self::Pending | Self::Scheduled(_) => State::Pending,
            Self::Creating => State::Creating,
            Self::Deleting => State::Deleting,
            Self::Hibernated => State::Hibernated,
            Self::Unknown | Self::AtRest(_) => State::Unknown,
        }
    }
}

impl Assessment {
    /// Sets the cluster's state from the claim, and adds a reason if the evidence or the doubts rule out "done".
    pub(super) fn decide(self, doubts: &[Text]) -> Cluster {
        let Self { mut cluster, claim } = self;
        cluster.state = claim.state();
        let obstacle = match &claim {
            Claim::AtRest(evidence) | Claim::Scheduled(evidence) => {
                let obstacle = prove(evidence, doubts).err();
                cluster.at_rest = obstacle.is_none();
                obstacle
            }
            Claim::Unknown => not_visible_reason(doubts),
            // The state is known despite the doubts, so its own cause stays the first reason.
            _ => not_visible_reason(doubts).map(|reason| reason.ranked(Rank::Note)),
        };
        if cluster.at_rest && matches!(claim, Claim::AtRest(_)) {
            cluster.state = State::UpToDate;
        }
        if !doubts.is_empty() {
            cluster.routine_status = None;
        }
        if let Some(obstacle) = obstacle {
            cluster.reasons.retain(|reason| reason.code != obstacle.code);
            cluster.reasons.push(obstacle);
        }
        fill_objects(&mut cluster);
        cluster
    }
}

/// Points each reason that has no object yet at its pool's object, or else at its cluster's.
fn fill_objects(cluster: &mut Cluster) {
    for pool in &mut cluster.pools {
        let object = pool.object.as_ref().unwrap_or(&cluster.object);
        pool.reasons.iter_mut().for_each(|reason| reason.default_to(object));
    }
    cluster.reasons.iter_mut().for_each(|reason| reason.default_to(&cluster.object));
}

/// Fails with the first doubt, contrary sign, version mismatch or part that is not visible.
fn prove(evidence: &Evidence, doubts: &[Text]) -> Result<(), Reason> {
    if let Some(obstacle) = not_visible_reason(doubts).or_else(|| evidence.contrary.first().cloned()) {
        return Err(obstacle);
    }
    std::iter::once(&evidence.control_plane).chain(&evidence.pools).try_for_each(check)?;
    match evidence {
        Evidence { target: None, .. } => Err(VERSION_UNKNOWN.because("nothing says which version is wanted")),
        Evidence { control_plane: Observed::Empty, .. } => {
            Err(NOT_PROVEN.because("the control plane has no machines, so nothing runs the target"))
        }
        _ => Ok(()),
    }
}

fn check(observed: &Observed) -> Result<(), Reason> {
    match observed {
        Observed::Empty | Observed::RunSucceeded => Ok(()),
        Observed::Unseen(reason) => Err(reason.clone()),
        Observed::Runs { part, reported, wanted, compare } => match compare.test(reported, wanted) {
            Some(true) => Ok(()),
            Some(false) => Err(NOT_PROVEN
                .because(format!("{part} reports {reported}, not {wanted}"))
                .summarized(format!("Runs {reported}, not {wanted}, in {part}"))),
            None => Err(VERSION_UNKNOWN.because(format!("`{reported}` cannot be compared with `{wanted}` ({part})"))),
        },
    }
}

fn not_visible_reason(doubts: &[Text]) -> Option<Reason> {
    let named: Vec<_> = doubts.iter().take(MAX_DOUBTS).map(Text::as_str).collect();
    Some(NOT_VISIBLE.because(named.join("; ")).summarized(*named.first()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runs(reported: &str) -> Observed {
        let (part, wanted) = ("pool general".into(), "1.33.5".into());
        Observed::Runs { part, reported: reported.into(), wanted, compare: Match::Exact }
    }

    fn complete_evidence() -> Evidence {
        let pools = vec![runs("1.33.5"), Observed::Empty, Observed::RunSucceeded];
        Evidence { target: Some("1.33.5".into()), control_plane: runs("1.33.5"), pools, contrary: Vec::new() }
    }

    fn decide(claim: Claim, doubts: &[Text]) -> (State, bool, Option<String>) {
        let cluster = Cluster { state: State::UpToDate, ..Cluster::default() };
        let cluster = Assessment { cluster, claim }.decide(doubts);
        (cluster.state, cluster.at_rest, cluster.why().map(|reason| reason.code.to_string()))
    }

    #[test]
    fn any_gap_in_the_evidence_yields_unknown() {
        let with_pool = |pool| Evidence { pools: vec![runs("1.33.5"), pool], ..complete_evidence() };
        for (case, evidence, code) in [
            ("no target", Evidence { target: None, ..complete_evidence() }, "version-unknown"),
            ("an old control plane", Evidence { control_plane: runs("1.32.9"), ..complete_evidence() }, "not-proven"),
            ("no control plane", Evidence { control_plane: Observed::Empty, ..complete_evidence() }, "not-proven"),
            ("an old pool", with_pool(runs("1.33.4")), "not-proven"),
            ("a release candidate", with_pool(runs("1.33.5-rc.1")), "not-proven"),
            ("text for a version", with_pool(runs("latest")), "version-unknown"),
            ("an unseen pool", with_pool(Observed::Unseen(NOT_VISIBLE.because(""))), "not-visible"),
            (
                "a contrary sign",
                Evidence { contrary: vec![NOT_PROVEN.because("")], ..complete_evidence() },
                "not-proven",
            ),
        ] {
            assert_eq!(decide(Claim::AtRest(evidence), &[]), (State::Unknown, false, Some(code.into())), "{case}");
        }
    }

    #[test]
    fn only_complete_evidence_from_complete_lists_proves_anything() {
        let (doubts, not_visible) = (["machines are forbidden".into()], || Some("not-visible".to_owned()));
        assert_eq!(decide(Claim::AtRest(complete_evidence()), &[]), (State::UpToDate, true, None));
        assert_eq!(decide(Claim::AtRest(complete_evidence()), &doubts), (State::Unknown, false, not_visible()));
        assert_eq!(decide(Claim::Scheduled(complete_evidence()), &[]), (State::Pending, true, None));
        assert_eq!(decide(Claim::Scheduled(complete_evidence()), &doubts), (State::Pending, false, not_visible()));
        assert_eq!(decide(Claim::Upgrading, &doubts), (State::Upgrading, false, not_visible()));
        assert_eq!(decide(Claim::Unknown, &[]), (State::Unknown, false, None));
    }
}
