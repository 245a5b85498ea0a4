//! When a version that runs counts as the one that was asked for, given all that vendors add to it.

use crate::model::{Text, Version};
use crate::platform::MOST_SKEW;

/// A test that cannot be made is skipped: see [`is_unreadable`] for what keeps that from reading as done.
pub fn matches(have: Option<&Text>, want: Option<&Text>) -> bool {
    let Some((have_text, want_text)) = have.zip(want).filter(|(have, want)| have != want) else { return true };
    let Some((have, want)) = Version::parse(have_text).zip(Version::parse(want_text)) else { return true };
    let eks_picks_patch = have_text.contains("-eks-") && !want_text.contains("-eks-");
    let extends = |long: &str, short: &str| {
        short.is_empty() || long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    have.series() == want.series()
        && (have.patch == want.patch || have.parts < 3 || want.parts < 3 || eks_picks_patch)
        && (extends(have.build, want.build) || extends(want.build, have.build))
}

pub fn or_unknown(version: Option<&Text>) -> &str {
    version.map_or("an unknown version", Text::as_str)
}

pub fn is_unreadable(version: &Text) -> bool {
    Version::parse(version).is_none()
}

/// Major, minor and patch, by which versions are ordered.
pub fn rank(version: Option<&Text>) -> Option<(u64, u64, u64)> {
    Some(Version::parse(version?)?.core())
}

pub fn is_higher(one: Option<&Text>, other: Option<&Text>) -> bool {
    rank(one).zip(rank(other)).is_some_and(|(one, other)| one > other)
}

pub fn minors_differ(one: Option<&Text>, other: Option<&Text>) -> bool {
    rank(one).zip(rank(other)).is_some_and(|(one, other)| (one.0, one.1) != (other.0, other.1))
}

/// Outside what Kubernetes supports between a kubelet and its API server.
pub fn is_skewed(worker: Option<&Text>, control_plane: Option<&Text>) -> bool {
    rank(worker).zip(rank(control_plane)).is_some_and(|(worker, control_plane)| {
        worker.0 != control_plane.0 || control_plane.1.checked_sub(worker.1).is_none_or(|gap| gap > MOST_SKEW)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_matches_through_what_vendors_add() {
        for (case, have, want, expected) in [
            ("equal", "1.31.4", "1.31.4", true),
            ("another minor", "1.30.4", "1.31.4", false),
            ("another patch", "1.31.3", "1.31.4", false),
            ("no patch reported", "1.31", "1.31.4", true),
            ("no patch asked for", "1.31.4", "1.31", true),
            ("EKS picks the patch", "1.31.7-eks-abc", "1.31.0", true),
            ("an EKS patch that was asked for", "1.31.7-eks-abc", "1.31.2-eks-abc", false),
            ("a suffix is not compared", "1.31.4-gke.100", "1.31.4-gke.200", true),
            ("a build on one side", "1.31.4+rke2r1", "1.31.4", true),
            ("another build", "1.31.4+rke2r1", "1.31.4+rke2r2", false),
            ("a build continued after a dot", "1.31.4+k0s", "1.31.4+k0s.0", true),
            ("a build that only starts alike", "1.31.4+rke2r1", "1.31.4+rke2r10", false),
            ("the next build", "1.31.4+k0s.1", "1.31.4+k0s.2", false),
        ] {
            assert_eq!(matches(Some(&have.into()), Some(&want.into())), expected, "{case}");
        }
    }

    #[test]
    fn workers_may_trail_by_three_minors_and_never_lead() {
        for (worker, expected) in [("1.34.0", true), ("1.33.9", false), ("1.30.0", false), ("1.29.9", true)] {
            assert_eq!(is_skewed(Some(&worker.into()), Some(&"1.33.2".into())), expected, "{worker}");
        }
    }
}
