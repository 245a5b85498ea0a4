//! Tells the user of a dump which kinds it lacks.

use super::kinds::{CLUSTERS, CONTROL_PLANES, DEPLOYMENTS, EXP_MACHINE_POOLS, MACHINE_POOLS, MACHINES, SETS};
use super::objects::ClusterObject;
use crate::model::Text;
use crate::store::{Kind, ListKey, Object};

pub fn review(objects: &[(ListKey, Object)]) -> Option<Text> {
    let has = |kind: &Kind| objects.iter().any(|(list_key, _)| list_key.kind == kind);
    // Giant Swarm's vintage clusters refer to no control plane, and have none of these kinds.
    let mut clusters = objects.iter().filter(|(list_key, _)| *list_key.kind == CLUSTERS);
    clusters.find_map(|(_, object)| object.get::<ClusterObject>()?.control_plane_ref())?;
    let has_workers = [&DEPLOYMENTS, &SETS, &MACHINE_POOLS, &EXP_MACHINE_POOLS].into_iter().any(has);
    let expected = [
        (&CONTROL_PLANES, true),
        (&DEPLOYMENTS, !has_workers || has(&SETS)),
        (&MACHINE_POOLS, !has_workers),
        (&SETS, has(&DEPLOYMENTS)),
        (&MACHINES, true),
    ];
    let missing = expected.into_iter().filter(|(kind, is_expected)| *is_expected && !has(kind));
    let missing: Vec<_> = missing.map(|(kind, _)| kind.plural).collect();
    (!missing.is_empty())
        .then(|| format!("the files hold no {}; if the server has any, dump those too", missing.join(", ")).into())
}
