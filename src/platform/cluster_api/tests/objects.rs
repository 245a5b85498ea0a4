//! Tests decoding: where conditions are found, heartbeats, invalid objects, and what is read as a control plane.

use serde_json::json;

use super::fixture::{V1BETA1, steady};
use crate::model::Now;
use crate::platform;
use crate::platform::cluster_api::kinds::CONTROL_PLANES;
use crate::platform::testing::{self, decode, minutes_ago, now};
use crate::store::{Event, Objects, SourceId};

#[test]
fn a_condition_is_the_first_of_its_type_and_the_first_list_is_shown() {
    let ready =
        |status| json!({"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": minutes_ago(3)}]});
    let fixture = steady().with("w-1", &json!({"apiVersion": V1BETA1, "status": {"v1beta2": ready("False")}}));
    assert_eq!(fixture.pool("md").updated, Some(1));
    assert_eq!(steady().status("w-1", &json!({"deprecated": {"v1beta1": ready("False")}})).pool("md").updated, Some(2));
    let unhealthy_node = steady().status("w-1", &json!({"v1beta2": ready("True")})).has("w-1", "NodeHealthy False");
    assert_eq!(unhealthy_node.pool("md").updated, Some(1));

    let cluster = fixture.has("tea", "Old True").status("tea", &json!({"v1beta2": ready("True")})).verdict();
    assert_eq!(cluster.conditions.iter().map(|condition| condition.kind.as_str()).collect::<Vec<_>>(), ["Ready"]);
    let recent: Vec<_> = cluster.timeline.entries().into_iter().filter(|entry| entry.at == minutes_ago(3)).collect();
    assert_eq!(recent.iter().map(|entry| entry.object.as_str()).collect::<Vec<_>>(), ["Cluster/tea", "Machine/w-1"]);
}

#[test]
fn a_heartbeat_dirties_no_cluster() {
    let mut store = steady().store();
    let id = store.take_dirty().into_iter().next().unwrap();
    let root = store.root(id).unwrap();
    let objects = Objects::new(&store, root);
    platform::assess(&root.object, &objects, &Now::new(now())).unwrap();
    store.subscribe(id, objects.into_dependencies());

    let updated =
        steady().with("w-1", &json!({"metadata": {"resourceVersion": "9"}, "status": {"lastUpdated": now()}}));
    testing::put(&mut store, 0, updated.get("w-1").unwrap(), now());
    assert!(store.take_dirty().is_empty());
    testing::put(&mut store, 0, updated.has("w-1", "Ready False").get("w-1").unwrap(), now());
    assert_eq!(store.take_dirty().len(), 1);
}

#[test]
fn a_damaged_object_casts_doubt_on_its_cluster() {
    for name in ["tea", "cp", "md", "set", "w-1"] {
        let mut store = steady().store();
        let (list_key, object) =
            decode(steady().status(name, &json!({"replicas": "many"})).get(name).unwrap()).remove(0);
        store.apply(SourceId(0), Event::Apply(list_key, object), now());
        let root = store.roots().next().unwrap();
        let objects = Objects::new(&store, root);
        platform::assess(&root.object, &objects, &Now::new(now())).unwrap();
        assert!(objects.doubts()[0].contains(&format!("/{name} in lab cannot be decoded")), "{name}");
    }
}

#[test]
fn a_cluster_asks_for_its_control_plane_in_either_style() {
    let old_style =
        json!({"controlPlaneRef": {"apiGroup": null, "apiVersion": "rke.cattle.io/v1", "kind": "RKEControlPlane"}});
    for (fixture, group, kind) in [
        (steady(), "controlplane.cluster.x-k8s.io", "KubeadmControlPlane"),
        (steady().spec("tea", &old_style), "rke.cattle.io", "RKEControlPlane"),
    ] {
        let wanted = decode(fixture.get("tea").unwrap())[0].1.references().unwrap();
        assert_eq!((wanted.group.as_str(), wanted.name.as_str()), (group, kind));
    }
}

#[test]
fn a_control_plane_of_another_group_is_not_the_one_named() {
    let fixture = steady().with("cp", &json!({"apiVersion": "other.example.com/v1"}));
    assert_eq!(fixture.pool("cp").complete, None);
}

#[test]
fn files_are_searched_for_any_providers_control_plane() {
    for (group, kind, want) in [
        ("controlplane.cluster.x-k8s.io", "K0sControlPlane", true),
        ("infrastructure.cluster.x-k8s.io", "AzureManagedControlPlane", true),
        ("infrastructure.cluster.x-k8s.io", "VCluster", true),
        ("rke.cattle.io", "RKEControlPlane", true),
        ("controlplane.cluster.x-k8s.io", "KubeadmControlPlaneTemplate", false),
        ("infrastructure.cluster.x-k8s.io", "AWSMachine", false),
        ("bootstrap.cluster.x-k8s.io", "KubeadmConfig", false),
        ("apps", "Deployment", false),
    ] {
        assert_eq!((CONTROL_PLANES.could_decode)(group, kind), want, "{kind}");
    }
}
