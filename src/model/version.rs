//! Lenient version parsing, because Kubernetes vendors and machine images do not follow semver.

use std::cmp::Ordering;

use semver::Prerelease;

/// An optional `v`, one to three numbers (leading zeros allowed), an optional `-PRE` and an optional `+BUILD`.
///
/// Ordered by the numbers, then by `PRE` as in semver. `BUILD` plays no part in order or equality.
#[derive(Clone, Copy, Debug)]
pub struct Version<'a> {
    pub major: u64,
    pub minor: u64,
    pub patch: u64,
    /// How many of the three numbers were written; the others are 0.
    pub parts: usize,
    pub pre: &'a str,
    pub build: &'a str,
}

impl<'a> Version<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (rest, build) = split_suffix(text.strip_prefix('v').unwrap_or(text), '+')?;
        let (core, pre) = split_suffix(rest, '-')?;
        let mut numbers = [0; 3];
        let mut parts = 0;
        for digits in core.split('.') {
            *numbers.get_mut(parts)? = digits.parse().ok()?;
            parts += 1;
        }
        let [major, minor, patch] = numbers;
        Some(Self { major, minor, patch, parts, pre, build })
    }

    pub fn core(&self) -> (u64, u64, u64) {
        (self.major, self.minor, self.patch)
    }

    pub fn series(&self) -> (u64, u64) {
        (self.major, self.minor)
    }

    /// Whether the suffix marks a pre-release. A vendor's suffix, such as `-eks-abc`, only marks a build of the
    /// release.
    pub fn is_prerelease(&self) -> bool {
        ["alpha", "beta", "rc", "ec.", "0."].iter().any(|mark| self.pre.starts_with(mark))
    }

    /// The lowest version among `texts`, or the first text if none is a version.
    pub fn lowest<T: std::ops::Deref<Target = str>>(texts: impl IntoIterator<Item = &'a T>) -> Option<&'a T> {
        texts.into_iter().min_by_key(|text| Self::parse(text).ok_or(()))
    }
}

/// How a version that runs is compared with one that is wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    /// The same version, in as much detail as both were written.
    Exact,
    /// Like `Exact`, but the provider may choose the `-suffix`, and EKS the patch too.
    Provider,
    /// The wanted version or a later one.
    AtLeast,
}

impl Match {
    /// `None` if either text is not a version. A release candidate never satisfies a release.
    pub fn test(self, reported: &str, wanted: &str) -> Option<bool> {
        let (have, want) = (Version::parse(reported)?, Version::parse(wanted)?);
        let is_lenient = self != Self::Exact;
        let eks_picks_patch = is_lenient && have.pre.starts_with("eks-") && !want.pre.starts_with("eks-");
        let is_same_suffix = have.pre == want.pre
            || !have.is_prerelease() && !want.is_prerelease() && (is_lenient || want.pre.is_empty());
        // k0s reports `+k0s` for the build `+k0s.0`.
        let extends = |long: &str, short: &str| {
            short.is_empty() || long.strip_prefix(short).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let is_same = have.series() == want.series()
            && (have.patch == want.patch || have.parts < 3 || want.parts < 3 || eks_picks_patch)
            && is_same_suffix
            && (extends(have.build, want.build) || extends(want.build, have.build));
        Some(is_same || self == Self::AtLeast && have.core() > want.core())
    }
}

fn split_suffix(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((head, suffix)) = text.split_once(mark) else { return Some((text, "")) };
    let is_part =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    suffix.split('.').all(is_part).then_some((head, suffix))
}

impl Ord for Version<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        // A suffix that semver rejects, such as a number with leading zeros, sorts lowest.
        let pre = |version: &Self| (Prerelease::new(version.pre).ok(), version.pre);
        self.core().cmp(&other.core()).then_with(|| pre(self).cmp(&pre(other)))
    }
}

impl PartialOrd for Version<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Version<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Version<'_> {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_by_numbers_then_as_in_semver() {
        let rising = ["1.2.2", "1.2.3-2", "1.2.3-gen10", "1.2.3-gen2", "v1.2.3", "1.10", "22.04", "1592.9"];
        for pair in rising.windows(2) {
            assert!(Version::parse(pair[0]).unwrap() < Version::parse(pair[1]).unwrap(), "{pair:?}");
        }
        assert_eq!(Version::parse("1592.9+a"), Version::parse("1592.9.0+b"));
    }

    #[test]
    fn a_reported_version_is_compared_through_what_vendors_add() {
        for (reported, wanted, [exact, provider, at_least]) in [
            ("1.33.5", "v1.33.5", [true; 3]),
            ("1.33.5", "1.33", [true; 3]),
            ("1.33", "1.33.5", [true; 3]),
            ("1.33.4", "1.33.5", [false; 3]),
            ("1.33.6", "1.33.5", [false, false, true]),
            ("1.3.5", "1.33", [false; 3]),
            ("1.33.5-eks-abc", "1.33.5", [true; 3]),
            ("1.33.7-eks-abc", "1.33.0", [false, true, true]),
            ("1.33.1-eks-abc", "1.33.2-eks-abc", [false; 3]),
            ("1.33.4-gke.100", "1.33.4-gke.200", [false, true, true]),
            ("4.15.0-rc.1", "4.15.0", [false; 3]),
            ("4.15.0-0.nightly-2026", "4.15.0", [false; 3]),
            ("4.15.0-rc.1", "4.15.0-rc.1", [true; 3]),
            ("4.15.0", "4.15.0-rc.1", [false; 3]),
            ("1.33.5+rke2r1", "1.33.5", [true; 3]),
            ("1.33.5+rke2r1", "1.33.5+rke2r2", [false; 3]),
            ("1.33.5+rke2r1", "1.33.5+rke2r10", [false; 3]),
            ("1.33.5+k0s", "1.33.5+k0s.0", [true; 3]),
            ("1.33.5+k0s.1", "1.33.5+k0s.2", [false; 3]),
        ] {
            let got = [Match::Exact, Match::Provider, Match::AtLeast].map(|compare| compare.test(reported, wanted));
            assert_eq!(got, [exact, provider, at_least].map(Some), "{reported} as {wanted}");
        }
        assert_eq!(Match::Exact.test("latest", "latest"), None);
    }

    #[test]
    fn other_text_is_no_version() {
        for text in ["", "v", "1.2.3.4", "1..2", "1.x", "latest", "1.2-", "1.2+", "1.+2", "99999999999999999999"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}
