//! What shows that a cluster at rest runs its target.

use super::machine::{Machine, Phase};
use super::pool::{CountSource, Pool};
use super::survey::ClusterView;
use super::{pool_reasons, reasons, state};
use crate::model::{Match, NOT_PROVEN, NOT_VISIBLE, Now, Reason, Role, Text};
use crate::platform::{Evidence, Observed};

pub fn gather(survey: &ClusterView, now: &Now) -> Evidence {
    let target = survey.target();
    // The control plane is the first pool, and each pool gives at least one observation.
    let mut observed = survey.active_pools().flat_map(|pool| observe(pool, target, now));
    let control_plane = survey.active_pools().any(|pool| pool.role == Role::ControlPlane).then(|| observed.next());
    let unseen = || Observed::Unseen(NOT_VISIBLE.because("no control plane is in view"));
    let no_status = state::lacks_status(survey, now).then(|| reasons::no_status(survey.cluster));
    Evidence {
        target: target.cloned(),
        control_plane: control_plane.flatten().unwrap_or_else(unseen),
        pools: observed.collect(),
        contrary: reasons::not_listed(&survey.hidden)
            .into_iter()
            .chain(no_status)
            .chain(control_plane_down(survey, now))
            .collect(),
    }
}

/// The versions of Machines that have long been down are only a memory. Where the Cluster says so, it is unhealthy instead.
fn control_plane_down(survey: &ClusterView, now: &Now) -> Option<Reason> {
    let pool = survey.control_plane().filter(|pool| !pool.machines.is_empty() && survey.cluster.outage().is_none())?;
    let is_down = |machine: &Machine| match machine.phase {
        Phase::NotReady(condition) => condition.since.is_none_or(|since| now.reached(since + Reason::ROUTINE_ERROR)),
        life => life == Phase::Failed,
    };
    let message =
        || format!("no Machine of the control plane is ready, so nothing reports what runs (pool {})", pool.name);
    pool.machines.iter().all(is_down).then(|| NOT_PROVEN.because(message()))
}

/// One observation for each version that something in the pool reports.
fn observe(pool: &Pool, cluster_target: Option<&Text>, now: &Now) -> Vec<Observed> {
    if let Some(reason) = pool_reasons::missing_data(pool) {
        return vec![Observed::Unseen(reason)];
    }
    if let Some(machine) = pool.machines.iter().find(|it| !it.object.status.is_written && !it.is_young(now)) {
        let message = format!("a Machine has no status (pool {}, Machine {})", pool.name, machine.name());
        return vec![Observed::Unseen(NOT_VISIBLE.because(message))];
    }
    let of_machines = pool.machines.iter().filter(|machine| !machine.is_deleting());
    let of_machines = of_machines.filter_map(|machine| {
        Some((machine.object.version()?, pool.target.or(machine.object.spec.version.as_ref()).or(cluster_target)?))
    });
    let of_status = pool.reported.iter().filter_map(|reported| Some((*reported, pool.target.or(cluster_target)?)));
    let mut pairs: Vec<_> = of_machines.chain(of_status).collect();
    pairs.dedup();
    if pairs.is_empty() {
        // A MachineDeployment reports no version, only that all its Machines come from the present template.
        return vec![if pool.count_source == CountSource::Counters { Observed::RunSucceeded } else { Observed::Empty }];
    }
    // A Machine that is ahead of its pool makes the pool roll, so only a service that upgraded itself gets here.
    let runs = |(reported, wanted): (&Text, &Text)| Observed::Runs {
        part: pool.name.clone(),
        reported: reported.clone(),
        wanted: wanted.clone(),
        compare: Match::AtLeast,
    };
    pairs.into_iter().map(runs).collect()
}
