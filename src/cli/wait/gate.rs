//! Whether one cluster may pass the gate.

use crate::model::{Cluster, NOT_VISIBLE, Pool, Role, State, Text, Version};

/// Worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Failed,
    Unfinished,
    Unknown,
    Passed,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Gate<'a> {
    pub version: Option<&'a str>,
    pub fail_on_stall: bool,
    /// A server tells which kinds it lacks; files cannot tell that from kinds that were left out.
    pub reads_files: bool,
}

impl Gate<'_> {
    /// With the blocker, or with what the pass rests on.
    pub fn judge(&self, cluster: &Cluster) -> (Standing, String) {
        let why = || {
            let pool = cluster.slowest_pool().map(|pool| format!("pool {}: ", pool.name)).unwrap_or_default();
            format!("{pool}{}", cluster.why().map_or(cluster.state.as_str(), |why| &why.message))
        };
        if let Some(since) = cluster.stale_since {
            return (Standing::Unknown, format!("no data since {since}"));
        }
        // An upgrade that is set for later says nothing against the version that runs now.
        let is_only_scheduled = self.version.is_some() && cluster.schedule.is_some();
        match cluster.state {
            State::Failed => return (Standing::Failed, why()),
            _ if cluster.stalled && self.fail_on_stall => return (Standing::Failed, why()),
            State::Unknown | State::Hibernated => return (Standing::Unknown, why()),
            State::Pending if is_only_scheduled && !cluster.has(&NOT_VISIBLE) => {}
            State::Upgrading | State::Pending | State::Creating | State::Deleting => {
                return (Standing::Unfinished, why());
            }
            State::UpToDate => {}
        }
        let pools = cluster.pools.iter().filter_map(|pool| self.obstacle(pool, cluster.proven));
        if let Some(obstacle) =
            self.control_plane(cluster).into_iter().chain(pools).min_by_key(|(standing, _)| *standing)
        {
            return obstacle;
        }
        if cluster.pools.is_empty() {
            return (Standing::Unknown, "no pool is in view, so nothing is known of its machines".to_owned());
        }
        let is_bare = |pool: &Pool| pool.role == Role::ControlPlane && pool.machines.is_empty();
        if self.reads_files && !cluster.proven && cluster.pools.iter().all(is_bare) {
            return (
                Standing::Unknown,
                "the files hold none of its machines or worker pools; dump those too".to_owned(),
            );
        }
        (Standing::Passed, self.grounds(cluster))
    }

    fn control_plane(&self, cluster: &Cluster) -> Option<(Standing, String)> {
        let wanted = self.version?;
        match &cluster.current_version {
            None => Some((Standing::Unknown, "the control plane's version is not known".to_owned())),
            Some(current) if runs(current, wanted) => None,
            Some(current) => Some((Standing::Unfinished, format!("the control plane runs {current}, not {wanted}"))),
        }
    }

    fn obstacle(&self, pool: &Pool, is_proven: bool) -> Option<(Standing, String)> {
        let name = &pool.name;
        if let Some(wanted) = self.version {
            let other = |version: &Option<Text>| version.clone().filter(|version| !runs(version, wanted));
            let machine = pool.machines.iter().find_map(|machine| Some((&machine.name, other(&machine.version)?)));
            if let Some((machine, version)) = machine {
                return Some((Standing::Unfinished, format!("pool {name}: {machine} runs {version}, not {wanted}")));
            }
            if let Some(target) = other(&pool.target_version) {
                return Some((Standing::Unfinished, format!("pool {name} is set to {target}, not {wanted}")));
            }
        }
        let why = pool.why().map_or("not complete", |reason| &reason.message);
        match pool.complete {
            Some(false) => Some((Standing::Unfinished, format!("pool {name}: {why}"))),
            None if !is_proven => Some((Standing::Unknown, format!("pool {name}: {why}"))),
            _ if self.version.is_some() && pool.target_version.is_none() && is_unseen(pool) => {
                Some((Standing::Unknown, format!("pool {name}: its version is not known")))
            }
            _ => None,
        }
    }

    fn grounds(&self, cluster: &Cluster) -> String {
        let claim =
            self.version.map_or_else(|| "every pool is at its target".to_owned(), |version| format!("runs {version}"));
        let claim = match cluster.why().filter(|_| cluster.has_warnings()) {
            Some(warning) => format!("{claim} (warning: {})", warning.message),
            None => claim,
        };
        let unseen: Vec<_> =
            cluster.pools.iter().filter(|pool| is_unseen(pool)).map(|pool| pool.name.as_str()).collect();
        let proof = if cluster.proven { "its succeeded run" } else { "its controllers' status" };
        match unseen[..] {
            [] => claim,
            _ => format!(
                "{claim}; the machines of {} cannot be seen, so this rests on the platform's own proof, {proof}",
                unseen.join(", ")
            ),
        }
    }
}

fn is_unseen(pool: &Pool) -> bool {
    pool.total != Some(0) && (pool.machines.is_empty() || pool.machines.iter().any(|machine| machine.version.is_none()))
}

/// Whether `version` is the `wanted` one, in as much detail as that was written.
fn runs(version: &str, wanted: &str) -> bool {
    let (Some(have), Some(want)) = (Version::parse(version), Version::parse(wanted)) else { return version == wanted };
    // A vendor's suffix, such as `-eks-abc`, marks a build of the release; these mark a version before it.
    let is_early = ["alpha", "beta", "rc", "ec", "0"].iter().any(|mark| have.pre.starts_with(mark));
    have.series() == want.series()
        && (have.patch == want.patch || have.parts < 3 || want.parts < 3)
        && (have.pre == want.pre || want.pre.is_empty() && !is_early)
        && (want.build.is_empty() || have.build.is_empty() || have.build == want.build)
}

#[cfg(test)]
mod tests;
