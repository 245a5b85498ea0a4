//! The one lenient reading of versions. Kubernetes vendors and machine images do not keep to semver.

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

    /// The lowest of those that parse; failing that, the first.
    pub fn lowest<T: std::ops::Deref<Target = str>>(texts: impl IntoIterator<Item = &'a T>) -> Option<&'a T> {
        texts.into_iter().min_by_key(|text| Self::parse(text).ok_or(()))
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
        // Semver refuses a number with leading zeros, which sorts lowest here.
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
    fn other_text_is_no_version() {
        for text in ["", "v", "1.2.3.4", "1..2", "1.x", "latest", "1.2-", "1.2+", "1.+2", "99999999999999999999"] {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }
}
