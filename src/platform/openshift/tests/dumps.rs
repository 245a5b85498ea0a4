//! Tests which objects from files make up one cluster, and how it is named.

use super::*;
use crate::model::{Source, SourceState, State};
use crate::platform::Platform;
use crate::store::{Event, SourceId};

/// Returns the name, state and machine count of each cluster in the files, and the source's warning.
fn read(files: &[(&str, &Fixture)]) -> (Vec<(String, State, usize)>, Option<Text>) {
    let mut objects = Vec::new();
    for (path, object) in files.iter().flat_map(|(path, fixture)| fixture.0.iter().map(move |object| (path, object))) {
        let field = |name: &str| object[name].as_str().unwrap();
        for (list_key, mut decoded) in
            crate::platform::decode(field("apiVersion"), field("kind"), object.to_string().as_bytes())
        {
            decoded.path = (*path).into();
            objects.push((list_key, decoded));
        }
    }
    let warning = super::super::OpenShift.review(&mut objects);
    let mut store = Store::new(vec![Source {
        name: ".".into(),
        folder: "dumps".into(),
        state: SourceState::File,
        ..Source::default()
    }]);
    for (list_key, object) in objects {
        store.apply(SourceId(0), Event::Apply(list_key, object), now());
    }
    let summary =
        |it: Cluster| (it.id.name.to_string(), it.state, it.pools.iter().map(|pool| pool.machines.len()).sum());
    (testing::assess(&store, now()).into_iter().map(summary).collect(), warning)
}

fn just(kind: &str) -> Fixture {
    Fixture(Fixture::scheduled().0.into_iter().filter(|object| object["kind"] == kind).collect())
}

#[test]
fn a_name_is_the_first_that_exists() {
    let unnamed = Fixture::settled().without("Infrastructure");
    assert_eq!(Fixture::settled().cluster().id.name, "harbor");
    assert_eq!(unnamed.cluster().id.name, "lab");
    assert_eq!(read(&[("all.yaml", &unnamed)]).0[0].0, "00000001-0000-4000-8000-000000000000");
    assert_eq!(read(&[("eu/west/namespaces/x/uc.yaml", &just("UpgradeConfig"))]).0[0].0, "west");
    assert_eq!(read(&[("uc.yaml", &just("UpgradeConfig"))]).0[0].0, "dumps");
}

#[test]
fn the_nearest_root_owns_an_object_and_equal_names_get_their_paths() {
    let (found, warning) = read(&[
        ("a/cluster-scoped-resources/all.yaml", &Fixture::settled().without("Node")),
        ("a/extra/config.yaml", &just("UpgradeConfig")),
        ("a/later/all.yaml", &Fixture::applying()),
        ("ab/nodes.yaml", &just("Node")),
    ]);
    assert_eq!(found, [("harbor@a".into(), State::Pending, 0), ("harbor@a/later".into(), State::Upgrading, 3)]);
    assert_eq!(warning, None);
}

#[test]
fn an_object_that_comes_twice_counts_once_and_the_last_wins() {
    assert_eq!(
        read(&[("1.yaml", &Fixture::settled()), ("2.yaml", &Fixture::applying())]).0,
        [("harbor".into(), State::Upgrading, 3)]
    );
}

#[test]
fn different_clusters_in_one_folder_or_file_are_shown_from_their_versions_alone() {
    let (one, two) =
        (Fixture::scheduled().version("/spec/clusterID", "one"), Fixture::applying().version("/spec/clusterID", "two"));
    for second_file in ["a.yaml", "b.yaml"] {
        let (found, warning) = read(&[("a.yaml", &one), (second_file, &two)]);
        assert_eq!(found, [("one".into(), State::Unknown, 0), ("two".into(), State::Upgrading, 0)]);
        assert!(warning.unwrap().contains("2 different clusterIDs"));
    }
}

#[test]
fn another_upgrade_config_serves_only_where_there_is_nothing_else() {
    let other =
        || just("UpgradeConfig").config("/status/history/0/phase", "Failed").config("/metadata/name", "a").0.remove(0);
    assert_eq!(Fixture(vec![other()]).cluster().state, State::Failed);
    assert_eq!(just("UpgradeConfig").and(other()).cluster().state, State::Pending);
    assert_eq!(Fixture::settled().and(other()).cluster().state, State::UpToDate);
}

#[test]
fn a_damaged_cluster_version_still_represents_its_cluster() {
    assert_eq!(
        read(&[("all.yaml", &Fixture::settled().version("/status/history", "text"))]).0[0],
        ("harbor".into(), State::Unknown, 0)
    );
}

#[test]
fn losing_the_outdated_nodes_from_a_file_does_not_finish_an_upgrade() {
    let mut fixture =
        Fixture::on_workers().arrive("worker-0", 5).set("MachineConfigPool/worker", "/status/updatedMachineCount", 1);
    fixture.0.retain(|object| object["metadata"]["name"] != "worker-1");
    assert_eq!(read(&[("all.yaml", &fixture)]).0, [("harbor".into(), State::Unknown, 2)]);
}

#[test]
#[rustfmt::skip]
fn files_that_leave_a_kind_out_say_so_and_prove_nothing_where_it_must_exist() {
    let mut cut_short = Fixture::settled();
    cut_short.0.truncate(cut_short.0.iter().position(|object| object["metadata"]["name"] == "worker").unwrap());
    let with_topology = just("ClusterVersion").and(samples::infrastructure("harbor"));
    let both = Some("MachineConfigPools or MachineConfigs:");
    for (fixture, state, lacks) in [
        (Fixture::settled().without("MachineConfig"), State::Unknown, Some("no MachineConfigs:")),
        (cut_short, State::Unknown, None),
        (with_topology.clone(), State::Unknown, both),
        (with_topology.set("Infrastructure/cluster", "/status/controlPlaneTopology", "External"), State::UpToDate, None),
        (just("ClusterVersion"), State::UpToDate, both),
    ] {
        let (found, warning) = read(&[("all.yaml", &fixture)]);
        assert_eq!((found[0].1, warning.is_some()), (state, lacks.is_some()), "{warning:?}");
        assert!(warning.unwrap_or_default().contains(lacks.unwrap_or_default()));
    }
}

#[test]
fn files_with_every_node_or_a_finished_pool_lack_nothing() {
    let rolling_a_config = Fixture::settled().set("MachineConfigPool/worker", "/status/updatedMachineCount", 1);
    assert_eq!(read(&[("all.yaml", &rolling_a_config)]).0[0].1, State::UpToDate);
    let mut finished = Fixture::settled();
    finished.0.retain(|object| object["metadata"]["name"] != "worker-1");
    assert_eq!(read(&[("all.yaml", &finished)]).0[0].1, State::UpToDate);
}
