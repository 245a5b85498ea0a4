//! Orders Kubernetes versions together with the build numbers that vendors add.

use crate::model::Version;

/// A version such as `1.33.4-gke.1200`. Compare two by their `order`.
#[derive(Clone, Copy, Debug)]
pub struct KubernetesVersion<'a> {
    /// The version without a leading `v`.
    pub text: &'a str,
    pub series: (u64, u64),
    /// Sorts by version number, then releases after pre-releases, then by vendor build. The hash of EKS is ignored.
    pub order: ((u64, u64, u64), bool, u64),
}

impl<'a> KubernetesVersion<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let version = Version::parse(text).filter(|version| version.parts > 1)?;
        let build = (version.pre.strip_prefix("gke."))
            .or_else(|| version.build.strip_prefix("rke2r"))
            .or_else(|| version.build.strip_prefix("k3s"));
        let order = (version.core(), !version.is_prerelease(), build.and_then(|it| it.parse().ok()).unwrap_or(0));
        Some(Self { text: text.trim_start_matches('v'), series: version.series(), order })
    }

    pub fn highest(releases: impl IntoIterator<Item = Self>) -> Option<Self> {
        releases.into_iter().max_by_key(|release| release.order)
    }

    pub fn lowest(releases: impl IntoIterator<Item = Self>) -> Option<Self> {
        releases.into_iter().min_by_key(|release| release.order)
    }

    /// Returns the major and minor version, such as `1.33`.
    pub fn minor(self) -> String {
        format!("{}.{}", self.series.0, self.series.1)
    }
}
